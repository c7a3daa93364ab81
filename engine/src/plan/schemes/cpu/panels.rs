//! Factorisations whose every step makes several sweeps down each later column, as an orthogonalisation does.
//!
//! The rows cannot be tiled, since one sweep needs the whole of the last. So a *panel* of columns takes a run of steps
//! while it is in cache.

use super::product::PACK;
use crate::math::Index;
use crate::plan::cpu::plan_nest;
use crate::plan::description::Description;
use crate::plan::distribution::DISTRIBUTE;
use crate::plan::keys::{Key, Values};
use crate::plan::planner::{Carries, Fit, Nest, Planner, Unfit, require};
use crate::plan::scheme::{Rank, Scheme};
use crate::plan::threads::{PARALLEL, wavefront};
use crate::recipe::Action;

pub static SCHEME: Scheme = Scheme {
    name: "panels",
    summary: "For a factorisation whose every step sweeps each later column several times, as Gram and Schmidt's does. \
              A panel of columns takes a run of steps while it is in the cache.",
    keys: &[&BLOCK_SIDE, &PACK, &PARALLEL],
    rank: Rank::WithOwnTiles(&BLOCK_SIDE),
    plan,
};

static BLOCK_SIDE: Key = Key {
    name: "block_side",
    meaning: "Three times the columns of a panel; 0 turns the scheme off.",
    values: Values::Numbers(&[192, 48, 96, 288]),
};

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let shape = &about.shape;
    require(shape.loops.len() == 3 && about.sum.is_some(), "it is no sum in three loops")?;
    let is_other_sweep =
        |leaf: &crate::schedule::Leaf| leaf.loops.len() == nest.depth + 3 && leaf.loops != shape.leaf.loops;
    require(planner.leaves(nest).iter().any(is_other_sweep), "each step makes only one sweep")?;
    let [step] = &planner.shared_loops(nest)[..] else { return Err(Unfit("its sweeps share several loops")) };
    require(!planner.is_tiled(nest), "it has its tiles already")?;
    require(!planner.keys.is_zero(&BLOCK_SIDE), "`block_side` is 0")?;

    let width = planner.width(shape);
    let size = (planner.keys.number(&BLOCK_SIDE) / 3 / width).max(1) * width;
    let blocks = ["step_block", "panel"].map(|stem| planner.unused_name(nest, stem));
    for at in nest.leaves.clone() {
        let subscripts = planner.shape(&nest.only(at)).target.and_then(|target| target.affine());
        let column = match &subscripts.ok_or(Unfit("data chooses what it writes"))?[..] {
            [_, column] => column.clone(),
            _ => Index::var(step),
        };
        for (name, of) in blocks.iter().zip([step.clone(), column.to_string()]) {
            planner.apply([at], Action::Block { r#loop: name.clone(), of, size, around: step.clone() })?;
        }
    }
    require(planner.is_legal(nest), "its dependences do not allow panels")?;
    let waits = planner.carries(&nest.inside(1), &blocks[1..], &blocks[1]) == Carries::Dependences;
    require(waits, "its panels are independent, and need no blocks of steps")?;
    let is_threaded = nest.is_threaded || wavefront(planner, nest, &blocks);
    // The sweeps of a step are always better apart, so that is not searched.
    planner.keys.fix(&DISTRIBUTE, planner.keys.allows(&DISTRIBUTE));
    planner.each(planner.inner_nests(&nest.inside(2).threaded(is_threaded)), plan_nest);
    // In place, the prefetchers of threads on neighbouring panels would take lines from each other.
    for (access, _) in shape.accesses.iter().filter(|(it, _)| shape.loops[1..].iter().all(|name| it.mentions(name))) {
        if planner.keys.switch(&PACK) {
            let copy = Action::transposed_copy(planner.origin(&access.array), &blocks[1], 1);
            planner.take_with_storage(nest, vec![copy]);
        }
    }
    Ok(())
}
