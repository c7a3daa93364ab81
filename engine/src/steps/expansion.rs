//! Scalar expansion: a part of an assignment goes through a temporary.
//!
//! The temporary has an element for each instance, so the two pieces can be moved apart. Lowering shrinks it again as
//! far as the schedule allows.

use super::Selection;
use crate::ir::{Access, Array, Expr, Stmt, Storage, map_exprs, references};
use crate::math::{Index, fresh_name};
use crate::model::{Model, Statement};
use crate::recipe::Expansion;
use crate::schedule::Leaf;
use crate::{Result, refuse};

const MAX_ALIGN: i64 = 1024;

impl Selection<'_> {
    /// `S: a += e` ⇒ `Sa: t = e; Sb: a += t`. Returns the model that the leaves then refer to.
    pub fn expand(self, expansion: &Expansion) -> Result<Model> {
        if !(1..=MAX_ALIGN).contains(&expansion.align) {
            refuse!("`align` is from 1 to {MAX_ALIGN}");
        }
        let (mut model, leaves) = (self.model.for_other_statements(), &mut self.schedule.leaves);
        for at in self.chosen.iter().rev().copied() {
            let (leaf, place) = (leaves[at].clone(), leaves[at].statement);
            let whole = model.statements[place].clone();
            let Some((value, origin)) = expanded_part(&model, &whole, expansion) else { continue };
            let stem = format!("{}_expanded", expansion.array.as_deref().unwrap_or("value"));
            let name = fresh_name(&stem, |name| model.arrays.contains_key(name) || model.argument(name).is_some());
            let strides = vec![Index::default(); whole.counters.len()];
            model.arrays.insert(name.clone(), Array { strides, ..Array::new(&name, value.ty(), Storage::Temporary) });
            model.expansions.insert(name.clone(), expansion.clone());
            let target = Access::new(&name, whole.counters.iter().map(|it| Index::var(it)), value.ty());
            let mut rest = whole.body.clone();
            map_exprs(&mut rest, &mut |expr| expr.replace(&value, &Expr::Load(target.clone())));
            let pieces = [("a", vec![Stmt::Assign { target, value, origin }]), ("b", rest)]
                .map(|(letter, body)| Statement { name: leaf.name.clone() + letter, body, ..whole.clone() });
            // The statement stays for its other pieces, if it has any.
            let first = place + usize::from(leaves.iter().filter(|it| it.statement == place).count() > 1);
            leaves.iter_mut().filter(|it| it.statement > place).for_each(|it| it.statement += first + 1 - place);
            let own = [0, 1].map(|it| Leaf { statement: first + it, name: pieces[it].name.clone(), ..leaf.clone() });
            leaves.splice(at..=at, own);
            model.statements.splice(first..place + 1, pieces);
        }
        if model.expansions.len() == self.model.expansions.len() {
            refuse!("no statement here is one assignment that reads this whenever it runs");
        }
        Ok(model)
    }
}

/// The expression that goes into the temporary, and the origin of its assignment.
fn expanded_part(model: &Model, statement: &Statement, expansion: &Expansion) -> Option<(Expr, usize)> {
    let [Stmt::Assign { target, value, origin }] = &statement.body[..] else { return None };
    let is_target = |expr: &Expr| matches!(expr.uncast(), Expr::Load(own) if own == target);
    let part = match (&expansion.array, value.uncast()) {
        (Some(array), _) => {
            let mut sure = references(&statement.body).into_iter().filter(|it| it.certain && it.when.is_true());
            Expr::Load(sure.find(|it| !it.writes && model.arrays[&it.access.array].origin == *array)?.access)
        }
        (None, Expr::Binary(op, old, term) | Expr::Binary(op, term, old)) if !op.is_test() && is_target(old) => {
            (**term).clone()
        }
        (None, _) => value.clone(),
    };
    Some((part, *origin))
}
