//! Fuses neighbouring nests that each read all of one array once, so that it comes from memory only once.

use super::description::streams;
use super::keys::{Key, Values};
use super::planner::{Fit, Nest, Planner, Unfit, require};
use crate::ir::Access;
use crate::math::Name;
use crate::recipe::Action;

pub static FUSE: Key = Key {
    name: "fuse",
    meaning: "Put or keep in one loop the statements that pass over the same array, and those of one item of a batch.",
    values: Values::Switch(true),
};

/// Returns the outermost nests afterwards.
pub fn fuse_streams(planner: &mut Planner, nests: Vec<Nest>) -> Vec<Nest> {
    let mut fused: Vec<Nest> = Vec::new();
    for nest in nests {
        match fused.last_mut() {
            Some(last) if planner.attempt(|planner| fuse_pair(planner, last, &nest)) => {
                last.leaves.end = nest.leaves.end
            }
            _ => fused.push(nest),
        }
    }
    fused
}

fn fuse_pair(planner: &mut Planner, first: &Nest, second: &Nest) -> Fit {
    require(first.leaves.end == second.leaves.start, "the nests are no neighbours")?;
    let (model, shapes) = (planner.rules.model, [first, second].map(|nest| planner.shape(nest)));
    let theirs = streams(model, &shapes[1].leaf);
    let in_both = |own: Access| Some((loops_of(&own)?, loops_of(theirs.iter().find(|it| it.array == own.array)?)?));
    let common = streams(model, &shapes[0].leaf).into_iter().find_map(in_both);
    let (order, names) = common.ok_or(Unfit("the nests pass over no common array"))?;
    let is_perfect = |nest: &Nest| planner.shared_loops(nest).len() == order.len();
    require(is_perfect(first) && is_perfect(second), "a nest is not perfect")?;
    require(shapes.iter().any(|shape| !shape.accumulators.is_empty()), "neither nest has a sum")?;

    let both = first.with_leaves(first.leaves.start..second.leaves.end);
    if names != order {
        planner.apply(second.leaves.clone(), Action::Rename(names.into_iter().zip(order.clone()).collect()))?;
    }
    planner.apply(both.leaves.clone(), Action::Permute(order.clone()))?;
    require(planner.take(&both, vec![Action::Fuse(order[..1].to_vec())]), "the nests cannot be fused")?;
    for name in &order[1..] {
        if !planner.take(&both, vec![Action::Fuse(vec![name.clone()])]) {
            break;
        }
    }
    planner.enter(&both);
    require(planner.keys.switch(&FUSE), "`fuse` is off")
}

/// The loop along each dimension, if each subscript is just one.
fn loops_of(access: &Access) -> Option<Vec<Name>> {
    access.affine()?.iter().map(|subscript| subscript.as_var().cloned()).collect()
}
