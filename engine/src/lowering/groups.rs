//! Divides the references to an array in a subtree into groups that can each be redirected to a buffer.

use super::Stager;
use super::nest::{Node, Purpose, Use, for_each_leaf, uses};
use crate::ir::{BinaryOp, Expr, Reduction, Stmt, UnaryOp, for_each_stmt};
use crate::isl::Set;
use crate::math::Name;
use crate::model::element_names;
use crate::schedule::Loop;

/// Which references to an array go in one group.
#[derive(Clone, Copy, PartialEq)]
pub enum Merge {
    Equal,
    /// Those whose subscripts differ by constants.
    Near,
    All,
}

impl Merge {
    pub fn divide(self, uses: Vec<Use>) -> Vec<Vec<Use>> {
        let mut all: Vec<Vec<Use>> = Vec::new();
        for each in uses {
            let belongs_with = |other: &Use| match (self, each.access().affine(), other.access().affine()) {
                _ if each.access().array != other.access().array => false,
                (Merge::All, ..) => true,
                (Merge::Near, Some(own), Some(theirs)) => {
                    own.into_iter().zip(theirs).all(|(own, theirs)| (own - theirs).as_constant().is_some())
                }
                _ => each.access() == other.access(),
            };
            match all.iter_mut().find(|group| belongs_with(&group[0])) {
                Some(group) => group.push(each),
                None => all.push(vec![each]),
            }
        }
        all
    }
}

/// References that share a buffer.
pub struct Group {
    pub uses: Vec<Use>,
    /// All of them accumulate with this operation, so the buffer may start from its identity.
    pub reduction: Option<Reduction>,
}

impl Group {
    pub fn is_written(&self) -> bool {
        self.uses.iter().any(|each| each.reference.writes)
    }

    pub fn contains(&self, access: &crate::ir::Access) -> bool {
        self.uses.iter().any(|each| each.access() == access)
    }

    /// The elements, named by `element`, that are sure to be written before anything here reads them.
    pub fn overwritten(&self, element: &[Name]) -> Set {
        let is_first = |(at, write): &(usize, &Use)| {
            let mut reads = self.uses.iter().enumerate().filter(|(_, each)| !each.reference.writes);
            write.reference.surely_writes() && !reads.any(|(other, read)| read.may_precede(write, other < *at))
        };
        Set::union_of(self.uses.iter().enumerate().filter(is_first).map(|(_, write)| write.elements(element)))
    }

    /// A copy must not touch an element that only a test on data would have let the original touch.
    fn is_safe_to_touch(&self, is_outside: bool) -> bool {
        let is_covered = |each: &Use| {
            self.uses
                .iter()
                .any(|other| other.reference.certain && other.access() == each.access() && other.domain == each.domain)
        };
        !is_outside || self.uses.iter().all(|each| each.access().subscripts.is_empty() || is_covered(each))
    }

    /// Whether data decides if some of its elements are written at all.
    pub fn may_leave_unwritten(&self) -> bool {
        let writes = || self.uses.iter().filter(|each| each.reference.writes);
        let is_covered = |each: &Use| {
            writes().any(|sure| sure.reference.certain && sure.access() == each.access() && sure.domain == each.domain)
        };
        !writes().all(is_covered)
    }

    /// The largest expression that all uses stand in, and whose other operands are the same all through the region.
    /// Storing that, as `alpha * a[i][k]`, takes it out of the inner loop. If the buffer `may_widen`, so are conversions.
    pub fn widest_invariant_expression(&self, nodes: &[Node], may_widen: bool) -> Expr {
        let load = Expr::Load(self.uses[0].access().clone());
        fn is_foldable(expr: &Expr, load: &Expr, may_widen: bool) -> bool {
            let is_arithmetic = matches!(
                expr,
                Expr::Binary(BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::Divide, ..)
                    | Expr::Unary(UnaryOp::Negate, _)
                    | Expr::Input(..)
                    | Expr::Float(..)
            );
            let is_allowed = match expr {
                Expr::Cast(narrow, wide) => may_widen && wide.bytes() > narrow.ty().bytes() && !wide.is_complex(),
                _ => is_arithmetic && expr.ty().is_real() && (may_widen || expr.ty() == load.ty()),
            };
            expr == load || (is_allowed && expr.operands().into_iter().all(|it| is_foldable(it, load, may_widen)))
        }
        fn collect<'a>(expr: &'a Expr, is_foldable: &dyn Fn(&Expr) -> bool, found: &mut Vec<&'a Expr>) {
            if !is_foldable(expr) {
                expr.operands().into_iter().for_each(|operand| collect(operand, is_foldable, found));
            } else if expr.reads_memory() {
                found.push(expr);
            }
        }
        let (mut found, is_foldable) = (Vec::new(), |expr: &Expr| is_foldable(expr, &load, may_widen));
        for_each_leaf(nodes, &mut Vec::new(), &mut |leaf, _| {
            for_each_stmt(&leaf.body, &mut |stmt| {
                stmt.exprs().into_iter().for_each(|expr| collect(expr, &is_foldable, &mut found))
            });
        });
        let is_uniform = self.uses.iter().all(|each| each.access() == self.uses[0].access())
            && found.iter().all(|it| *it == found[0]);
        if is_uniform && !self.is_written() { found[0].clone() } else { load }
    }
}

impl Stager<'_> {
    /// The groups in `nodes`, of the arrays that `wanted` accepts and that are declared outside, with which no other
    /// reference there interferes.
    /// Each use gets `threads` as loops of its own.
    pub(super) fn groups(
        &self,
        nodes: &[Node],
        threads: &[Loop],
        merge: Merge,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Vec<Group> {
        let mut all = uses(nodes, wanted);
        all.iter_mut().for_each(|each| drop(each.loops.splice(0..0, threads.iter().cloned())));
        let group = |uses: Vec<Use>| {
            let (first, array) = (uses[0].reference.reduction, &self.arrays[&uses[0].access().array]);
            let is_allowed =
                |reduction: &Reduction| self.rules.may_reorder(*reduction, &array.origin) || array.element.is_integer();
            Group {
                reduction: first
                    .filter(|it| is_allowed(it) && uses.iter().all(|each| each.reference.reduction == first)),
                uses,
            }
        };
        let all: Vec<Group> = merge.divide(all).into_iter().map(group).collect();
        let elements = |group: &Group| {
            let names = element_names(group.uses[0].access().subscripts.len());
            Set::union_of(group.uses.iter().map(|each| each.elements(&names)))
        };
        let interferes = |own: &Group, other: &Group| {
            own.uses[0].access().array == other.uses[0].access().array
                && (own.is_written() || other.is_written())
                && !elements(own).intersect(&elements(other)).is_empty()
        };
        let is_movable = |at: usize| {
            let (group, array) = (&all[at], &self.arrays[&all[at].uses[0].access().array]);
            let is_plain = |each: &Use| {
                each.access().affine().is_some()
                    && each.access().ty == array.element
                    && each.purpose == Purpose::Compute
            };
            !nodes.iter().any(|node| node.has(&Stmt::Declare(array.name.clone())))
                && group.uses.iter().all(is_plain)
                && group.is_safe_to_touch(array.is_outside())
                && !all.iter().enumerate().any(|(other, theirs)| other != at && interferes(group, theirs))
        };
        let movable: Vec<bool> = (0..all.len()).map(is_movable).collect();
        all.into_iter().zip(movable).filter(|(_, is_movable)| *is_movable).map(|(group, _)| group).collect()
    }
}
