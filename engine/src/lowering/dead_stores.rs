//! Leaves out the write-backs to an array that nothing reads, where the next time step would only overwrite them.
//!
//! That is the fate of a workspace that the caller passes in, once each tile has a copy of its own to work in.

use super::Stager;
use super::nest::{Leaf, Node, Purpose, for_each_leaf_mut, uses};
use crate::ir::{LoopKind, Stmt};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Names, Substitution};
use crate::model::element_names;
use crate::schedule::Loop;

impl Stager<'_> {
    pub(super) fn drop_dead_write_backs(&self, nodes: &mut [Node]) {
        for node in nodes {
            let Node::Loop { header, .. } = &node else { continue };
            if header.kind != LoopKind::Sequential {
                continue;
            }
            let time = std::slice::from_mut(node);
            let all = uses(time, &|array| self.arrays[array].is_outside());
            let read: Names =
                all.iter().filter(|it| !it.reference.writes).map(|it| it.access().array.clone()).collect();
            for_each_leaf_mut(time, &mut Vec::new(), &mut |leaf, path| {
                let [Stmt::Assign { target, .. }] = &leaf.body[..] else { return };
                let is_unread = self.arrays[&target.array].is_outside() && !read.contains(&target.array);
                if let (Purpose::WriteBack, true, Some(element)) = (leaf.purpose, is_unread, target.affine()) {
                    leaf.domain = leaf.domain.clone() & !is_written_again(leaf, &element, path);
                }
            });
        }
    }
}

/// That the outermost loop of `path` has a next iteration, if `leaf` then writes all that it does in this one; or false.
fn is_written_again(leaf: &Leaf, element: &[Index], path: &[Loop]) -> Cond {
    let names = element_names(element.len());
    let is_element = names.iter().zip(element).map(|(name, own)| Cond::equal(Index::var(name), own.clone()));
    let inner: Vec<&Name> = path[1..].iter().map(|each| &each.name).collect();
    let time = &path[0].name;
    let written = Set::new(&(leaf.domain.clone() & Cond::all(is_element))).exists(inner);
    let step = Substitution::from([(time.clone(), Index::var(time) + 1)]);
    let written_next = Set::new(&written.to_cond().substitute(&step));
    let goes_on = written_next.exists(&names).given(&written.exists(&names));
    let is_covered = written.and(&goes_on).is_subset(&written_next);
    if is_covered && matches!(goes_on, Cond::NonNegative(_)) { goes_on } else { Cond::FALSE }
}
