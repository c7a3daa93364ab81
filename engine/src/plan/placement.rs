//! Chooses a memory for each array of a kernel, by reuse and coalescing.

use super::keys::{Key, Values};
use super::planner::{Nest, Planner};
use super::shape::Shape;
use crate::ir::{Access, LoopKind, Type};
use crate::recipe::{Action, Memory};
use crate::schedule::{Loop, LoopRole};

pub static PACK: Key = Key {
    name: "pack",
    meaning: "Keep what a block reuses in shared memory, and the sums of a thread in registers.",
    values: Values::Switch(true),
};
pub static STAGES: Key = Key {
    name: "stages",
    meaning: "The tiles that are in shared memory or on their way at once. With a `tile` list it is 1 unless you give it.",
    values: Values::Numbers(&[3, 1, 2, 4]),
};
pub static BROADCAST: Key = Key {
    name: "broadcast",
    meaning: "The memory for read-only arrays that all threads read alike.",
    values: Values::Memories(&[Memory::Global, Memory::Constant, Memory::Texture]),
};

/// Copies arrays as the plan's placement says. For those that it leaves open, reuse and coalescing decide.
pub fn place_arrays(planner: &mut Planner, nest: &Nest) {
    let (shape, model) = (planner.shape(nest), planner.rules.model);
    let Some(last_thread) = shape.leaf.loops.iter().rposition(Loop::is_thread) else { return };
    // Tiles that the user has sized to fit shared memory would not fit several times.
    if planner.keys.has_tile_list() && !planner.keys.given().values.contains_key(STAGES.name) {
        planner.keys.fix(&STAGES, 1);
    }
    let inside = &shape.leaf.loops[last_thread..];
    let options = inside[0].block_options().unwrap_or_default();
    let mut accesses = shape.accesses.clone();
    let temporaries = shape.accumulators.iter().chain(&shape.target).filter(|it| !model.arrays[&it.array].is_outside());
    accesses.extend(temporaries.map(|target| (target.clone(), true)));
    let mut copies: Vec<Action> = Vec::new();
    for (at, (access, is_written)) in accesses.iter().enumerate() {
        let array = planner.origin(&access.array);
        let into = match planner.keys.placement(array) {
            Some(Memory::Buffer) => Memory::Shared,
            Some(memory) => memory,
            None if *is_written => memory_for_result(planner, access, inside),
            None => memory_for_operand(planner, &shape, at, inside),
        };
        // As far out as the copy has a fixed size: at the last loop of unknown length along which the access moves.
        let limits = |each: &Loop| each.extent.is_none() || (into == Memory::Shared && is_tile(each));
        let depth = inside.iter().rposition(|each| limits(each) && access.mentions(&each.name)).unwrap_or(0);
        let is_changed = accesses.iter().any(|(other, writes)| *writes && other.array == access.array);
        let stages = if into == Memory::Shared && depth > 0 && !is_changed { planner.keys.number(&STAGES) } else { 1 };
        let is_for_tensor_cores = into == Memory::Shared && options.tensor_cores && !options.warpgroups;
        let copy = Action::Copy {
            array: array.clone(),
            at: inside[depth].name.clone(),
            into,
            pad: is_for_tensor_cores.then(|| tensor_padding(access, inside)),
            stages: Some(stages).filter(|count| *count > 1),
            fastest: None,
        };
        if into != Memory::Global && !copies.contains(&copy) {
            copies.push(copy);
        }
    }
    for copy in copies {
        let is_by_reuse = match &copy {
            Action::Copy { into: Memory::Registers, .. } => !options.reduces,
            Action::Copy { into, .. } => *into == Memory::Shared,
            _ => false,
        };
        if planner.take_with_storage(nest, vec![copy]) && is_by_reuse {
            planner.keys.offer_all(&PACK);
        }
    }
}

fn is_tile(each: &Loop) -> bool {
    matches!(each.role, LoopRole::TileOf(_))
}

/// `inside` has the loop of the x threads, and the loops in it.
fn memory_for_result(planner: &Planner, access: &Access, inside: &[Loop]) -> Memory {
    let is_shared_sum = inside[0].block_options().is_some_and(|options| options.reduces);
    let is_summed = inside[1..].iter().any(|each| !access.mentions(&each.name) && each.extent != Some(1));
    if is_shared_sum || (is_summed && planner.keys.allows(&PACK)) { Memory::Registers } else { Memory::Global }
}

/// For the access at `at`, which is only read.
fn memory_for_operand(planner: &Planner, shape: &Shape, at: usize, inside: &[Loop]) -> Memory {
    let access = &shape.accesses[at].0;
    let threads: Vec<&Loop> =
        shape.leaf.loops.iter().filter(|each| each.is_thread() && each.extent > Some(1)).collect();
    if threads.iter().all(|each| !access.mentions(&each.name)) && !planner.rules.model.writes(&access.array) {
        let memory: Memory = planner.keys.read(&BROADCAST);
        if memory != Memory::Global {
            return memory;
        }
    }
    let run_along = |thread: &Loop| {
        let is_its_run = |each: &&Loop| matches!(&each.role, LoopRole::RunOf(of) if Some(of) == thread.role.source());
        inside.iter().find(is_its_run).and_then(|each| each.extent).unwrap_or(1)
    };
    let is_coalesced = shape.stride(at, &inside[0].name).is_some_and(|stride| stride.abs() <= run_along(&inside[0]));
    // A thread that takes a run of rows has their neighbours in its registers.
    let takes_rows = threads.iter().any(|each| each.name != inside[0].name && run_along(each) > 1);
    let shares_neighbours = shape.has_neighbours(&access.array) && !takes_rows;
    let is_shared_in_sum = threads.iter().any(|each| !access.mentions(&each.name)) && inside.iter().any(is_tile);
    let gains = !access.subscripts.is_empty() && (!is_coalesced || shares_neighbours || is_shared_in_sum);
    if gains && planner.keys.allows(&PACK) { Memory::Shared } else { Memory::Global }
}

/// What keeps the eight rows of a matrix, or the four that a wider operand reads at once, in different banks.
fn tensor_padding(access: &Access, inside: &[Loop]) -> i64 {
    let is_sum = |each: &&Loop| each.kind == LoopKind::Unrolled && each.may_roll;
    let sums_along_rows =
        inside.iter().filter(is_sum).any(|sum| access.subscripts.last().is_some_and(|it| it.mentions(&sum.name)));
    let bytes = if access.ty.is_half() || (access.ty == Type::F32 && sums_along_rows) { 16 } else { 32 };
    (bytes / access.ty.bytes()).max(1)
}
