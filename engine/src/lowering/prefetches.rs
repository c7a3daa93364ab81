//! Asks the caches for each line that a later iteration of a loop will use of an array.

use super::Stager;
use super::groups::Merge;
use super::layout::Layout;
use super::nest::{Leaf, Node, Purpose, uses};
use crate::ir::{Access, Expr, Intrinsic, LoopKind, Stmt, Storage, Type};
use crate::isl::Set;
use crate::math::{Cond, Index, Substitution};
use crate::recipe::Target;
use crate::schedule::{Loop, Prefetch};
use crate::{Error, Result};

/// More would only evict each other.
const MAX_LINES: i64 = 1 << 12;
const MAX_UNROLLED: i64 = 8;

impl Stager<'_> {
    /// What goes in front of the `body` of the loop `header`.
    pub(super) fn prefetches(&self, header: &Loop, body: &[Node]) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        for Prefetch { array: name, ahead, locality, step } in &header.prefetches {
            let refusal = |text: String| Error::refused(text).in_step(*step);
            if self.rules.target != Target::Cpu {
                return Err(refusal("`prefetch` is for --target cpu; use `stages` in a copy".to_owned()));
            }
            let later = Substitution::from([(header.name.clone(), Index::var(&header.name) + *ahead)]);
            let is_it =
                |array: &str| self.arrays[array].origin == *name && self.arrays[array].storage == Storage::Outside;
            let affine: Vec<_> = uses(body, &is_it).into_iter().filter(|it| it.access().affine().is_some()).collect();
            for group in Merge::Near.divide(affine) {
                let array = &self.arrays[&group[0].access().array];
                let mut layout = Layout::by_subscripts(self.rules.model, &group, array);
                if let (Some(extent), Some(step)) = (layout.extents.last_mut(), layout.steps.last_mut()) {
                    let apart = array.line().max(*step);
                    (*extent, *step) = (((extent.clone() - 1) * *step).ceil_div(apart) + 1, apart);
                }
                if layout.constant_size().is_none_or(|lines| lines > MAX_LINES) {
                    let at = &header.name;
                    return Err(refusal(format!(
                        "what one iteration of `{at}` uses of `{name}` is too large or of no fixed size; prefetch further in"
                    )));
                }
                let over = |(at, extent): (usize, &Index)| {
                    let extent = extent.as_constant();
                    let kind = if extent <= Some(MAX_UNROLLED) { LoopKind::Unrolled } else { LoopKind::Sequential };
                    Loop { extent, kind, ..Loop::new(&format!("{at}_line"), 0) }
                };
                let loops: Vec<Loop> = layout.extents.iter().enumerate().map(over).collect();
                let subscript = |(at, each): (usize, &Loop)| {
                    layout.starts[at].substitute(&later) + Index::var(&each.name) * layout.steps[at]
                };
                let line = Access::new(&array.name, loops.iter().enumerate().map(subscript), array.element);
                // A prefetch never faults, so it may pass the end of the array.
                let runs = Set::new(&group[0].domain).shadow(group[0].loop_names()).hull().to_cond();
                let domain = runs & Cond::all(loops.iter().filter_map(Loop::within_extent));
                let arguments = vec![Expr::Load(line), Expr::Int((*locality).into(), Type::I32)];
                let body = vec![Stmt::Call(Intrinsic::Prefetch, arguments)];
                nodes.push(Node::nest(loops, Leaf { domain, body, purpose: Purpose::Fill }));
            }
        }
        Ok(nodes)
    }
}
