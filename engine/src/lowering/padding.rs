//! Lets a partial register tile run as a full one.
//!
//! A statement that only reads buffers and only writes registers may as well run for the cells beyond the edge, as
//! long as nothing reads those. Its loops then need no bounds tests, and only the copies see that the tile is partial.

use super::Stager;
use super::nest::{Leaf, Node, Purpose, Use, for_each_leaf_mut, uses};
use crate::ir::{BinaryOp, Expr, Stmt, Storage, references};
use crate::isl::Set;
use crate::math::{Cond, Index, Name};
use crate::model::element_names;
use crate::recipe::Target;
use crate::schedule::Loop;

impl Stager<'_> {
    pub(super) fn pad_register_tiles(&mut self, nodes: &mut [Node], outer: &mut Vec<Loop>) {
        let declared = nodes
            .iter()
            .filter_map(|node| if let Node::Plain(Stmt::Declare(name)) = node { Some(name.clone()) } else { None });
        for buffer in declared.collect::<Vec<_>>() {
            if let (Storage::Local { size, .. }, true) =
                (self.arrays[&buffer].storage.clone(), self.holding_full_tiles.contains(&buffer))
            {
                let (all, mut is_padded) = (uses(nodes, &|array| array == buffer), false);
                for_each_leaf_mut(nodes, &mut Vec::new(), &mut |leaf, path| {
                    is_padded |= self.pad(leaf, &buffer, outer, path, &all)
                });
                if is_padded {
                    self.arrays.entry(buffer).and_modify(|array| array.storage = Storage::Local { size, zeroed: true });
                }
            }
        }
        for node in nodes {
            match node {
                Node::Loop { header, body, .. } => {
                    outer.push(header.clone());
                    self.pad_register_tiles(body, outer);
                    outer.pop();
                }
                Node::Team(body) => self.pad_register_tiles(body, outer),
                _ => {}
            }
        }
    }

    /// Widens the domain of `leaf`, which stands under `path` in the scope of `buffer`. `all` are the buffer's uses.
    fn pad(&self, leaf: &mut Leaf, buffer: &Name, outer: &[Loop], path: &[Loop], all: &[Use]) -> bool {
        let [Stmt::Assign { target, value, .. }] = &leaf.body[..] else { return false };
        let may_trap_or_stall = |expr: &Expr| match expr {
            Expr::Binary(BinaryOp::Divide | BinaryOp::Remainder, _, divisor) if divisor.reads_memory() => true,
            Expr::Call(function, ..) => !function.is_one_of(&["fabs", "fmin", "fmax", "abs"]),
            // An integer may overflow on what the padding holds, which only a GPU lets pass.
            Expr::Binary(op, ..) if op.is_test() => false,
            Expr::Cast(..) | Expr::Binary(..) => !expr.ty().is_real() && self.rules.target == Target::Cpu,
            _ => false,
        };
        if target.array != *buffer || leaf.purpose != Purpose::Compute || value.any(&may_trap_or_stall) {
            return false;
        }
        let (accesses, cell) = (references(&leaf.body), element_names(target.subscripts.len()));
        let Some(own) = accesses.last().filter(|_| accesses.iter().all(|each| each.access.affine().is_some())) else {
            return false;
        };
        let stays_in_buffers = |each: &&Loop| {
            accesses
                .iter()
                .all(|it| !it.access.mentions(&each.name) || self.holding_full_tiles.contains(&it.access.array))
        };
        let in_tile = path.iter().filter(|each| each.is_in_register_tile() && target.mentions(&each.name));
        let candidates: Vec<&Loop> =
            outer.iter().filter(|each| each.is_thread()).chain(in_tile).filter(stays_in_buffers).collect();
        if candidates.is_empty() {
            return false;
        }
        let wanted =
            Set::union_of(all.iter().filter(|each| each.purpose != Purpose::Fill).map(|each| each.elements(&cell)));
        let (original, mut domain, mut is_padded) = (Set::new(&leaf.domain), Set::new(&leaf.domain), false);
        // Loops that belong to one subscript only come free together, so try the longest run from the inside first.
        let mut rest = &candidates[..];
        while let Some((_, shorter)) = rest.split_last() {
            let widened = (0..rest.len()).find_map(|from| {
                let ranges = rest[from..].iter().filter_map(|each| each.within_extent());
                let wider = domain.exists(rest[from..].iter().rev().map(|each| &each.name)).and(&Cond::all(ranges));
                let added = wider.subtract(&original).and(&own.touches(cell.iter().map(|name| Index::var(name))));
                added.exists(path.iter().map(|each| &each.name)).intersect(&wanted).is_empty().then_some((wider, from))
            });
            rest = widened.as_ref().map_or(shorter, |(_, from)| &rest[..*from]);
            if let Some((wider, _)) = widened {
                (domain, is_padded) = (wider, true);
            }
        }
        if is_padded {
            leaf.domain = domain.coalesce().to_cond();
        }
        is_padded
    }
}
