//! What a nest computes. It is found once, and each scheme decides by it whether it applies.

use super::planner::{Carries, Nest, Planner};
use super::shape::Shape;
use super::stencil::Stencil;
use crate::ir::{Access, BinaryOp, Expr, Stmt, for_each_stmt};
use crate::math::Name;
use crate::model::Model;
use crate::schedule::Leaf;
use std::cell::OnceCell;

pub struct Description {
    pub shape: Shape,
    pub sum: Option<Sum>,
    pub stencil: Option<Stencil>,
    /// The main statement is a sum over other elements of an array that the nest writes, as in a solver or a table.
    pub feeds_itself: bool,
    /// The loops that could be the lanes of vectors, the best first. `band` finds them when a scheme first asks.
    pub lanes: OnceCell<Vec<Name>>,
    parallel_loops: OnceCell<Vec<Name>>,
}

/// A reduction of any kind: a sum, a product, a minimum or a maximum.
pub struct Sum {
    /// The loops along which the result stays the same.
    pub over: Vec<Name>,
    /// The elements that change from term to term.
    pub operands: Vec<Access>,
    /// The scalars in each term, such as the `alpha` of `c += alpha * a * b`.
    pub scales: Vec<Name>,
    pub is_subtracted: bool,
    /// The long loops of the results along which some operand stays the same, so that neighbouring results share it.
    pub sharing: Vec<Name>,
    /// The statements of the nest that set the result before the sum, and those that use it afterwards.
    pub before: Vec<String>,
    pub after: Vec<String>,
}

impl Description {
    pub fn of(planner: &Planner, nest: &Nest) -> Description {
        let shape = planner.shape(nest);
        let references: Vec<_> = planner.references(nest).collect();
        let is_written = |access: &Access| references.iter().any(|it| it.writes && it.access.array == access.array);
        // A sum over the outermost loop whose terms need none of the results is a contraction, not a stencil.
        let reads_results = references.iter().any(|it| !it.writes && it.reduction.is_none() && is_written(&it.access));
        // Subscripts only suggest this. The dependences may show that it reads and writes different parts of an array.
        let waits = |name: &Name| planner.carries(nest, &shape.loops, name) == Carries::Dependences;
        let reads_itself = shape.accesses.iter().any(|(access, writes)| !writes && is_written(access));
        Description {
            sum: Sum::of(planner.rules.model, planner.leaves(nest), &shape),
            stencil: if reads_results && shape.loops.first().is_some_and(waits) {
                Stencil::of(planner, nest)
            } else {
                None
            },
            feeds_itself: reads_itself && !shape.accumulators.is_empty() && shape.loops.iter().any(waits),
            lanes: OnceCell::new(),
            parallel_loops: OnceCell::new(),
            shape,
        }
    }

    /// Whether it is a sum in which neighbouring results share operands in two directions, as in a matrix product.
    pub fn is_contraction(&self) -> bool {
        self.sum.as_ref().is_some_and(|sum| sum.sharing.len() > 1)
    }

    /// The loops that all statements have and that can run at once, those with the best strides first.
    pub fn parallel_loops(&self, planner: &Planner, nest: &Nest) -> &[Name] {
        self.parallel_loops.get_or_init(|| super::kernel::parallel_loops(planner, nest, Carries::Nothing))
    }

    pub fn in_words(&self, planner: &Planner, nest: &Nest) -> String {
        let (model, loops) = (planner.rules.model, &self.shape.loops);
        let mut parts = Vec::new();
        if let Some(Stencil { time, axes, .. }) = self.stencil.as_ref().filter(|_| !self.is_contraction()) {
            parts.push(format!("steps along {time}, each a sweep over {}", axes.join(", ")));
        }
        if let Some(sum) = self.sum.as_ref().filter(|sum| !sum.over.is_empty()) {
            parts.push(sum.in_words(model, if self.is_contraction() { "contraction" } else { "reduction" }));
        }
        let waits = |name: &&Name| planner.carries(nest, std::slice::from_ref(name), name) == Carries::Dependences;
        let recurrences: Vec<&str> = loops.iter().filter(waits).map(String::as_str).collect();
        if !recurrences.is_empty() && (self.stencil.is_none() || self.is_contraction()) {
            parts.push(format!("a recurrence along {}", recurrences.join(", ")));
        }
        let streamed = names(model, &streams(model, &self.shape.leaf));
        if !streamed.is_empty() {
            parts.push(format!("one pass over {streamed}"));
        }
        if parts.is_empty() { format!("independent results along {}", loops.join(", ")) } else { parts.join("; ") }
    }
}

impl Sum {
    fn of(model: &Model, leaves: &[Leaf], shape: &Shape) -> Option<Sum> {
        let result = shape.accumulators.first()?;
        let over: Vec<Name> = shape.loops.iter().filter(|name| shape.sums_over(name)).cloned().collect();
        let reads = shape.accesses.iter().filter(|(_, is_written)| !is_written).map(|(access, _)| access);
        let operands = reads.filter(|access| over.iter().any(|name| access.mentions(name))).cloned().collect();
        let is_sharing = |name: &&Name| {
            !over.contains(name) && !shape.is_short(name) && over.iter().any(|sum| shape.reuse(name, sum) > 0)
        };
        let (mut scales, mut is_subtracted) = (Vec::new(), false);
        for_each_stmt(&model.statements[shape.leaf.statement].body, &mut |stmt| {
            let Stmt::Assign { value, .. } = stmt else { return };
            is_subtracted |= matches!(value, Expr::Binary(BinaryOp::Subtract, ..));
            value.for_each(&mut |expr| {
                if let Expr::Input(name, _) = expr {
                    scales.push(name.clone());
                }
            });
        });
        let place = leaves.iter().position(|leaf| *leaf == shape.leaf)?;
        let users = |leaves: &[Leaf]| -> Vec<String> {
            let uses_result = |leaf: &&Leaf| leaf.references(model).iter().any(|it| it.access.array == result.array);
            leaves.iter().filter(uses_result).map(|leaf| leaf.name.clone()).collect()
        };
        Some(Sum {
            sharing: shape.loops.iter().filter(is_sharing).cloned().collect(),
            before: users(&leaves[..place]),
            after: users(&leaves[place + 1..]),
            over,
            operands,
            scales,
            is_subtracted,
        })
    }

    fn in_words(&self, model: &Model, kind: &str) -> String {
        let clauses = [
            (" of ", names(model, &self.operands)),
            (" over ", self.over.join(", ")),
            (", scaled by ", self.scales.join(", ")),
            (", after ", self.before.join(", ")),
            (", before ", self.after.join(", ")),
        ];
        let mut words = format!("a {}{kind}", if self.is_subtracted { "subtracted " } else { "" });
        for (opening, list) in clauses.into_iter().filter(|(_, list)| !list.is_empty()) {
            words += &format!("{opening}{list}");
        }
        words
    }
}

/// The *streams* of a leaf with several loops: its accesses that have a different element in each iteration. They get
/// no help from the caches, so all that counts is how often they are passed over.
pub fn streams(model: &Model, leaf: &Leaf) -> Vec<Access> {
    let is_stream = |access: &Access| leaf.loops.len() > 1 && leaf.loops.iter().all(|it| access.mentions(&it.name));
    leaf.references(model).into_iter().map(|it| it.access).filter(is_stream).collect()
}

/// The arrays of `accesses` as the user knows them, each once.
fn names(model: &Model, accesses: &[Access]) -> String {
    let all: crate::math::Names = accesses.iter().map(|it| model.arrays[&it.array].origin.clone()).collect();
    Vec::from_iter(all).join(", ")
}
