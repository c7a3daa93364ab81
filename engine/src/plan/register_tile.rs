//! The inside of a cache tile on the CPU: vectors, jammed rows, and the copies that feed them.

use super::planner::{Nest, Planner};
use crate::ir::Access;
use crate::math::Name;
use crate::recipe::{Action, Factors, Memory};

pub fn factor(name: &Name, factor: i64) -> Factors {
    Factors::from([(name.clone(), factor)])
}

/// Unrolls the loop `name` and jams its copies, if there are to be several and that is legal.
pub fn jam(planner: &mut Planner, nest: &Nest, name: &Name, copies: i64) -> bool {
    copies > 1 && planner.take(nest, vec![Action::UnrollAndJam(factor(name, copies))])
}

/// Takes `lanes`, a step that vectorises the loop `name`. If need be, each statement first gets a copy of that loop.
pub fn vectorize(planner: &mut Planner, nest: &Nest, name: &Name, lanes: Action) -> bool {
    planner.take(nest, vec![lanes.clone()])
        || (nest.leaves.len() > 1 && planner.take(nest, vec![Action::Distribute(name.clone()), lanes]))
}

/// Packs each operand into a buffer that the plan places there, or of which it says nothing and `is_worth_packing`
/// holds. That is given the operand's position among the accesses. The copy is made in the innermost of `tiles` along
/// which the operand moves.
pub fn packed_operands(
    planner: &Planner,
    nest: &Nest,
    tiles: &[Name],
    is_worth_packing: impl Fn(usize, &Access) -> bool,
) -> Vec<Action> {
    let mut copies = Vec::new();
    for (position, (access, is_written)) in planner.shape(nest).accesses.iter().enumerate() {
        let Some(at) = tiles.iter().rfind(|tile| !is_written && access.mentions(tile)) else { continue };
        let array = planner.origin(&access.array);
        let is_wanted = match planner.keys.placement(array) {
            Some(memory) => matches!(memory, Memory::Buffer | Memory::Shared),
            None => is_worth_packing(position, access),
        };
        if is_wanted {
            copies.push(Action::copy(array, at, Memory::Buffer));
        }
    }
    copies.dedup();
    copies
}

/// The array of the results, and the loop in which they can stay in registers: the one around the innermost run of
/// loops along which they do not move.
pub fn place_for_results(planner: &Planner, nest: &Nest) -> Option<(Name, Name)> {
    let shape = planner.shape(nest);
    let rolled: Vec<&Name> =
        shape.leaf.loops.iter().filter(|it| !it.is_in_register_tile()).map(|it| &it.name).collect();
    let at = rolled.iter().rposition(|name| !shape.sums_over(name))?;
    let array = planner.origin(&shape.target.as_ref()?.array);
    let is_kept_out = planner.keys.placement(array).is_some_and(|memory| memory != Memory::Registers);
    if at + 1 == rolled.len() || at < nest.depth || is_kept_out {
        return None;
    }
    Some((array.clone(), rolled[at].clone()))
}

/// Takes each of `copies` that can be made.
pub fn take_copies(planner: &mut Planner, nest: &Nest, copies: Vec<Action>) {
    for copy in copies {
        planner.take_with_storage(nest, vec![copy]);
    }
}

/// Packs the operands that the plan places in buffers, and keeps the results in registers while they do not move.
pub fn take_usual_copies(planner: &mut Planner, nest: &Nest, tiles: &[Name]) {
    let mut copies = packed_operands(planner, nest, tiles, |_, _| false);
    copies.extend(place_for_results(planner, nest).map(|(array, at)| Action::copy(&array, &at, Memory::Registers)));
    take_copies(planner, nest, copies);
}
