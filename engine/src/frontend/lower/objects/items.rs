//! A fixed item of an array of structs, as in `world->zones[z].cells[i]`. It is given a name, so that the pointers and
//! sizes in it become arguments.

use super::{Path, Pointer, ZERO};
use crate::frontend::lower::Lowerer;
use crate::ir::{BinaryOp, Expr};
use crate::math::Names;
use crate::syntax::{CType, Tree};

/// An item that the call in an export reads.
pub struct Item {
    pub text: String,
    /// The variables in its subscript.
    pub variables: Names,
}

fn holds_pointer(tree: &Tree, ty: &CType) -> bool {
    match ty {
        CType::Pointer { .. } => true,
        CType::Array { of, .. } => holds_pointer(tree, of),
        CType::Struct(record) => tree[*record].fields.iter().any(|field| holds_pointer(tree, &field.ty)),
        _ => false,
    }
}

impl<'a> Lowerer<'a, '_> {
    /// The struct at `pointer`, if it holds a pointer and is the same throughout the region.
    pub(super) fn fixed_item(&mut self, pointer: &Pointer<'a>) -> Option<Path<'a>> {
        let (base, [subscript]) = (&pointer.base, &pointer.subscripts[..]) else { return None };
        let is_named_already = *subscript == ZERO && base.is_pointer();
        if base.root.is_none() || pointer.word.is_some() || is_named_already || !holds_pointer(self.tree, &pointer.to) {
            return None;
        }
        let at = self.spelt(subscript)?;
        let text = format!("{}[{at}]", base.text);
        if !self.done.items.iter().any(|item| item.text == text) {
            let variables = subscript.arrays_read();
            self.done.items.push(Item { text: text.clone(), variables });
        }
        Some(Path {
            key: format!("{}[{at}]", base.key),
            text,
            ty: pointer.to.clone(),
            through: [&base.through[..], std::slice::from_ref(&base.text)].concat(),
            is_open_ended: false,
            is_parameter: false,
            ..base.clone()
        })
    }

    /// Whether `value` is arithmetic on constants and on variables from outside that the region does not assign to.
    pub(super) fn is_invariant(&self, value: &Expr) -> bool {
        self.spelt(value).is_some()
    }

    /// Such a value in C, for the place of the region.
    fn spelt(&self, value: &Expr) -> Option<String> {
        Some(match value {
            Expr::Int(value, _) => value.to_string(),
            Expr::Index(value, _) => self.done.constants.get(value.as_var()?)?.spelling.clone(),
            Expr::Load(access) => {
                let path = &self.done.memory[&access.array].path;
                if !path.is_plain() || !access.subscripts.is_empty() || self.assigned.contains(&path.text) {
                    return None;
                }
                path.text.clone()
            }
            Expr::Cast(inner, ty) if ty.is_integer() => format!("({}){}", ty.c_name(), self.spelt(inner)?),
            Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply), left, right) => {
                format!("({} {} {})", self.spelt(left)?, op.symbol(), self.spelt(right)?)
            }
            _ => return None,
        })
    }
}
