//! A stencil with a time loop. A block runs each diamond, with a barrier after each sweep of it.

use crate::math::Name;
use crate::plan::description::Description;
use crate::plan::diamonds::tile_time;
use crate::plan::gpu::{GRAPH, record_as_graph};
use crate::plan::kernel::{BLOCK, require_one_kernel, threads};
use crate::plan::keys::{Key, Values};
use crate::plan::placement::PACK;
use crate::plan::planner::{Fit, Nest, Planner, Unfit, require};
use crate::plan::scheme::{Rank, Scheme};
use crate::recipe::{Action, Factors, Mapping, Memory};

pub static SCHEME: Scheme = Scheme {
    name: "time_tiles",
    summary: "For a stencil with a time loop. A block takes many steps of a tile in the shape of a diamond, in shared \
              memory.",
    keys: &[&DIAMOND, &BLOCK, &COLUMNS, &PACK, &GRAPH],
    rank: Rank::OnRequest(&DIAMOND),
    plan,
};

static DIAMOND: Key = Key {
    name: "diamond",
    meaning: "The width of a diamond. A value above 0 asks for this scheme.",
    values: Values::Numbers(&[32, 16, 64]),
};
static COLUMNS: Key = Key {
    name: "columns",
    meaning: "The points along the last axis that a thread takes.",
    values: Values::Numbers(&[4, 1, 2, 8]),
};

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let stencil = about.stencil.as_ref().ok_or(Unfit("it has no time loop"))?;
    require(!planner.keys.is_zero(&DIAMOND), "`diamond` is 0")?;
    let (keys, counts) = (planner.keys.clone(), threads(planner, 2));
    let size = |after: usize| match after {
        0 => counts[0].saturating_mul(keys.number(&COLUMNS)),
        1 => counts[1],
        _ => 0,
    };
    let tiles = tile_time(planner, nest, stencil, keys.number(&DIAMOND), size)?;
    let mapped = &stencil.axes[stencil.axes.len().saturating_sub(2)..];
    let block: Factors = mapped.iter().rev().cloned().zip(threads(planner, mapped.len())).collect();
    let mapping = Mapping { grid: vec![tiles.side_by_side], block, ..Mapping::default() };
    planner.apply(nest.leaves.clone(), Action::Map(mapping))?;
    put_threads_inside(planner, nest, &stencil.time)?;
    require_one_kernel(planner, nest)?;

    let mut arrays: Vec<&Name> = Vec::new();
    for reference in planner.references(nest).filter(|it| it.writes) {
        let array = planner.origin(&reference.access.array);
        let is_wanted = keys.placement(array).map_or_else(|| keys.switch(&PACK), |memory| memory == Memory::Shared);
        if is_wanted && !arrays.contains(&array) {
            arrays.push(array);
        }
    }
    for array in arrays {
        planner.take_with_storage(nest, vec![Action::copy(array, &tiles.last_tile, Memory::Shared)]);
    }
    record_as_graph(planner, nest);
    Ok(())
}

/// Moves the loops of the threads directly inside the loop `time`.
fn put_threads_inside(planner: &mut Planner, nest: &Nest, time: &Name) -> Fit {
    let loops = planner.shape(nest).leaf.loops.split_off(nest.depth + 2);
    let (threads, others): (Vec<_>, Vec<_>) = loops.into_iter().partition(|each| each.is_thread());
    let depth = others.iter().position(|each| each.name == *time).ok_or(Unfit("it has no time loop"))?;
    let (outer, inner) = others.split_at(depth + 1);
    let order = Action::Permute(outer.iter().chain(&threads).chain(inner).map(|each| each.name.clone()).collect());
    require(planner.take(nest, vec![order]), "its sweeps cannot run at once")
}
