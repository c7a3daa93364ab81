//! What a name in the region stands for. The call in an export must be able to pass it, so it has to mean the same at
//! the start of the region.

use super::objects::{Object, Path, Value};
use super::{Constant, Lowerer, Lowering};
use crate::frontend::cpp::Probe;
use crate::ir::{Expr, Type};
use crate::math::Index;
use crate::syntax::{CType, Declared, Meaning, THIS, Variable};
use std::ops::Range;

impl<'a> Lowerer<'a, '_> {
    pub(super) fn variable(&mut self, variable: &'a Variable) -> Lowering<Value<'a>> {
        if let Some(value) = self.aliases.get(&variable.id) {
            return Ok(Value::Number(value.clone()));
        } else if let Some(path) = self.locals.get(&variable.id) {
            return Ok(Value::Object(Object::Named(path.clone())));
        } else if let Some(object) = self.references.get(&variable.id) {
            return Ok(Value::Object(object.clone()));
        }
        let Variable { name, id, cpp, ty, .. } = variable;
        let constant =
            if let (Some(value), CType::Scalar(ty, _)) = (cpp.value, ty) { Some((value, *ty)) } else { None };
        if let Some(spelling) = cpp.private.as_ref().filter(|_| cpp.class != self.own_class()) {
            let Some((value, ty)) = constant else {
                return self.unsupported(&format!("the private static member `{name}`, which is no constant integer,"));
            };
            let answer = self.probe(name, Probe::Value(spelling.clone()));
            self.done.tests.push(format!("{answer} == {value}"));
            return Ok(Value::Number(Expr::Int(value.into(), ty)));
        }
        let seen = self.as_seen_here(variable)?;
        if let Some((value, ty)) = constant {
            return Ok(self.constant(name, seen.spelling(), value, ty));
        }
        self.done.needs_its_context |= self.call_depth > 0;
        self.done.named.insert(*id, Path::outside(seen));
        Ok(Value::Object(Object::Named(Path::outside(seen))))
    }

    /// The declaration by which the place of the region can name `variable`.
    fn as_seen_here(&self, variable: &'a Variable) -> Lowering<&'a Variable> {
        let (tree, Variable { name, id, cpp, .. }) = (self.tree, variable);
        let is_parameter = tree.outermost_function().is_some_and(|it| tree[it].parameters.contains(id));
        let is_declared = tree[*id].offset < Some(self.start) || (cpp.class.is_some() && cpp.class == self.own_class());
        let seen = match cpp.qualified {
            Some(_) if name == THIS => Some(variable).filter(|_| is_parameter),
            Some(_) => Some(variable).filter(|_| is_declared),
            None => tree.visible_variable(name, self.start).filter(|seen| seen.id == *id),
        };
        match seen {
            Some(seen) => Ok(seen),
            None if tree.is_cpp() && !variable.persists && cpp.value.is_none() => self.refuse(format!(
                "a lambda has captured `{name}`, which is hidden here or may have changed since; define the lambda in the loop"
            )),
            None => self.refuse(format!(
                "a called function uses the global `{name}`, which is hidden or not yet declared here; rename or move one"
            )),
        }
    }

    pub(super) fn enumerator(&mut self, declared: &Declared) -> Lowering<Value<'a>> {
        let Meaning::Enumerator(Some(value)) = declared.meaning else {
            let name = &declared.name;
            return self.unsupported(&format!("the enumerator `{name}`, which is no `int` or follows a size macro,"));
        };
        if self.tree.visible(&declared.name, self.start).is_some_and(|seen| std::ptr::eq(seen, declared)) {
            return Ok(self.constant(&declared.name, &declared.name, value, Type::I32));
        }
        Ok(Value::Number(Expr::Int(value.into(), Type::I32)))
    }

    pub(super) fn size_macro(&mut self, name: &str, value: i64, ty: Type) -> Lowering<Value<'a>> {
        self.check_size_macro(name, value, ty)?;
        Ok(self.constant(name, name, value, ty))
    }

    pub(super) fn check_size_macro(&self, name: &str, value: i64, ty: Type) -> Lowering<()> {
        if self.unit.macros.integer(name, self.source_token) != Some((value, ty)) {
            return self.refuse(format!("a called function uses the macro `{name}`, which differs here; rename one"));
        }
        Ok(())
    }

    fn constant(&mut self, name: &str, spelling: &str, value: i64, ty: Type) -> Value<'a> {
        self.done.needs_its_context |= self.call_depth > 0;
        let own = self.name(&format!("={spelling}"), name);
        self.done
            .constants
            .insert(own.clone(), Constant { name: name.to_owned(), spelling: spelling.to_owned(), value, ty });
        Value::Number(Expr::Index(Index::var(&own), ty))
    }

    /// The `value` of text such as `sizeof(real)`, with a test that it stays so wherever the text names anything.
    pub(super) fn of_types(&mut self, span: &Range<usize>, value: i128, ty: Type) -> Lowering<Value<'a>> {
        let (unit, text) = (self.unit, &self.unit.text[span.clone()]);
        let mut can_change = false;
        for token in unit.tokens_in(span.clone()) {
            can_change |= unit.tokens[token].size.is_some();
            for name in
                [unit.spelling(token).to_owned(), format!("{} {}", unit.spelling(token - 1), unit.spelling(token))]
            {
                let Some(meant) = self.tree.visible(&name, span.start) else { continue };
                if !self.tree.visible(&name, self.start).is_some_and(|seen| std::ptr::eq(seen, meant)) {
                    return self.unsupported(&format!("`{text}`, whose `{name}` is not declared before the loops,"));
                }
                can_change = true;
            }
        }
        if can_change {
            self.done.needs_its_context |= unit.tokens_in(span.clone()).any(|token| unit.tokens[token].size.is_some());
            self.done.tests.push(format!("({text}) == {value}"));
        }
        Ok(Value::Number(Expr::Int(value, ty)))
    }
}
