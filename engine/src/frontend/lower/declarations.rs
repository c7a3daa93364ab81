//! Variables that the region declares, and their initializers.

use super::objects::{Object, Value};
use super::{Lowerer, Lowering};
use crate::frontend::attributes::has_cleanup;
use crate::ir::{Expr, Type};
use crate::syntax::{CType, Designator, ExpressionId, ExpressionKind, Extent, Variable};

const MAX_INITIALIZED_ELEMENTS: i64 = 128;

impl<'a> Lowerer<'a, '_> {
    pub(super) fn bind(&mut self, variable: &Variable, object: &Object<'a>) {
        if let Object::Named(path) = object {
            self.locals.insert(variable.id, path.clone());
        }
    }

    /// Has the reference `variable` stand for what is at `address`.
    pub(super) fn refer(&mut self, variable: &Variable, address: Value<'a>) -> Lowering<()> {
        let Value::Pointer(address) = address else {
            return self.unsupported(&format!("the reference `{}`", variable.name));
        };
        self.references.insert(variable.id, address.target());
        Ok(())
    }

    pub(super) fn declare(&mut self, variable: &'a Variable) -> Lowering<()> {
        if variable.persists && !(variable.is_const && variable.initializer.is_some()) {
            return self.refuse(format!("the static variable `{}` keeps state; declare it outside", variable.name));
        }
        if has_cleanup(self.unit, variable) {
            return self.unsupported(&format!("the cleanup handler of `{}`", variable.name));
        }
        if let (Some(initializer), true) = (variable.initializer, variable.cpp.is_reference) {
            let address = self.value(initializer)?;
            return self.refer(variable, address);
        }
        // What an extent names belongs to the region, even if nothing else there does.
        for level in variable.ty.levels() {
            if let CType::Array { extent: Extent { text: Some(text), value: None }, .. } = level {
                self.numeric(*text)?;
            }
        }
        let object = self.local(&variable.name, variable.ty.clone())?;
        self.bind(variable, &object);
        variable.initializer.into_iter().try_for_each(|initializer| self.initialize(&object, initializer))
    }

    pub(super) fn initialize(&mut self, object: &Object<'a>, initializer: ExpressionId) -> Lowering<()> {
        if let ExpressionKind::List(items) = &self.tree[initializer].kind {
            return self.initialize_from_list(object, items);
        }
        match (self.value(initializer)?, object.ty()) {
            (Value::Number(_), CType::Array { .. } | CType::Struct(_)) => {
                self.unsupported("an initializer that leaves out inner braces")
            }
            (value, _) => self.store(object, value),
        }
    }

    /// The length of an array with an initializer. If that is a size macro, it must keep its value.
    fn length(&mut self, extent: &Extent) -> Option<i64> {
        if let Some(ExpressionKind::SizeMacro { name, value, .. }) = extent.text.map(|text| &self.tree[text].kind) {
            self.done.tests.push(format!("({name}) == {value}"));
            return Some(*value);
        }
        extent.value
    }

    /// The parts that `items` leave out are zero.
    fn initialize_from_list(&mut self, object: &Object<'a>, items: &[(Designator, ExpressionId)]) -> Lowering<()> {
        let is_zero = |item: &ExpressionId| matches!(self.tree[*item].kind, ExpressionKind::Integer(0, _));
        let items = if matches!(items, [(Designator::Next, only)] if is_zero(only)) { &[] } else { items };
        let (mut parts, mut names) = (Vec::new(), Vec::new());
        match object.ty() {
            CType::Struct(record) => {
                names = self.tree[*record].fields.iter().map(|field| &field.name).collect();
                parts = names.iter().map(|name| self.member(object.clone(), name)).collect::<Lowering<_>>()?;
            }
            CType::Array { extent, .. } => {
                let (Some(count @ ..=MAX_INITIALIZED_ELEMENTS), Value::Pointer(start)) =
                    (self.length(extent), self.load(Value::Object(object.clone()))?)
                else {
                    return self.unsupported(&format!(
                        "an initializer for an array of variable length, or of over {MAX_INITIALIZED_ELEMENTS} elements,"
                    ));
                };
                for at in 0..count {
                    parts.push(self.advance(start.clone(), Expr::Int(at.into(), Type::I32))?.target());
                }
            }
            _ if items.is_empty() => return self.store(object, Value::Number(Expr::zero(Type::I32))),
            _ => parts.push(object.clone()),
        }
        let (mut initializers, mut next) = (vec![None; parts.len()], 0);
        for (designator, item) in items {
            let at = match designator {
                Designator::Next => next,
                Designator::Member(field) => names.iter().position(|name| *name == field).unwrap_or(parts.len()),
                Designator::Element(at) => *at,
            };
            let Some(slot) = initializers.get_mut(at) else {
                return self.unsupported("an initializer that leaves out inner braces");
            };
            (*slot, next) = (Some(*item), at + 1);
        }
        parts.iter().zip(initializers).try_for_each(|(part, initializer)| match initializer {
            Some(initializer) => self.initialize(part, initializer),
            None => self.initialize_from_list(part, &[]),
        })
    }
}
