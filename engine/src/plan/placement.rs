//! Chooses a memory for each array of a kernel, by reuse and coalescing.

use super::{Lead, Nest, Planner};
use crate::ir::{Access, LoopKind, Type};
use crate::recipe::{Action, Memory};
use crate::schedule::Loop;

impl Planner<'_> {
    /// Copies arrays as the plan's placement says. For those it leaves open, `by_reuse` lets reuse and coalescing decide.
    pub(super) fn place_arrays(&mut self, nest: &Nest, by_reuse: bool) {
        let (lead, model) = (self.lead(nest), self.rules.model);
        let Some(last_thread) = lead.leaf.loops.iter().rposition(Loop::is_thread) else { return };
        let inside = &lead.leaf.loops[last_thread..];
        let options = inside[0].block_options().unwrap_or_default();
        let mut accesses = lead.accesses.clone();
        let temporaries =
            lead.accumulators.iter().chain(&lead.target).filter(|it| !model.arrays[&it.array].is_outside());
        accesses.extend(temporaries.map(|target| (target.clone(), true)));
        let mut copies: Vec<Action> = Vec::new();
        for (at, (access, is_written)) in accesses.iter().enumerate() {
            let array = &model.arrays[&access.array].origin;
            let is_summed = inside[1..].iter().any(|each| !access.mentions(&each.name) && each.extent != Some(1));
            let is_uniform = !lead
                .leaf
                .loops
                .iter()
                .any(|each| each.is_thread() && each.extent > Some(1) && access.mentions(&each.name));
            let into = match self.plan.placement.get(array) {
                Some(Memory::Buffer) => Memory::Shared,
                Some(memory) => *memory,
                None if *is_written && (options.reduces || (by_reuse && is_summed)) => Memory::Registers,
                None if *is_written => Memory::Global,
                None if is_uniform && self.plan.broadcast != Memory::Global && !model.writes(&access.array) => {
                    self.plan.broadcast
                }
                None if by_reuse && self.gains_by_sharing(&lead, at, inside) => Memory::Shared,
                None => Memory::Global,
            };
            // As far out as the copy has a fixed size: at the last loop of unknown length along which the access moves.
            let unbounded = inside.iter().rposition(|each| each.extent.is_none() && access.mentions(&each.name));
            let chunked = inside
                .iter()
                .rposition(|each| into == Memory::Shared && each.name.contains("_tile") && access.mentions(&each.name));
            let depth = unbounded.max(chunked).unwrap_or(0);
            let is_staged = into == Memory::Shared
                && depth > 0
                && self.plan.stages > 1
                && !accesses.iter().any(|(it, writes)| *writes && it.array == access.array);
            let pad = (into == Memory::Shared && options.tensor_cores && !options.warpgroups)
                .then(|| tensor_padding(access, inside));
            let copy = Action::Copy {
                array: array.clone(),
                at: inside[depth].name.clone(),
                into,
                pad,
                stages: is_staged.then_some(self.plan.stages),
                fastest: None,
            };
            copies.extend((into != Memory::Global && !copies.contains(&copy)).then_some(copy));
        }
        for copy in copies {
            self.take_with_storage(nest, copy);
        }
    }

    /// Whether the block reads the lead's access at `at` more than once, or would read it in pieces.
    fn gains_by_sharing(&self, lead: &Lead, at: usize, inside: &[Loop]) -> bool {
        let (access, mut threads) = (&lead.accesses[at].0, lead.leaf.loops.iter().filter(|each| each.is_thread()));
        let is_broadcast = threads.any(|each| each.extent > Some(1) && !access.mentions(&each.name));
        let has_neighbours =
            self.plan.stream == 1 && lead.accesses.iter().filter(|(other, _)| other.array == access.array).count() > 2;
        let run = inside
            .iter()
            .find(|each| each.name == inside[0].name.replace("_thread", "_run"))
            .and_then(|each| each.extent);
        let is_coalesced = lead.stride(at, &inside[0].name).is_some_and(|stride| stride.abs() <= run.unwrap_or(1));
        let is_tiled_sum = inside.iter().any(|each| each.name.contains("_tile"));
        !access.subscripts.is_empty() && (!is_coalesced || has_neighbours || (is_broadcast && is_tiled_sum))
    }
}

/// What keeps the eight rows of a matrix, or the four that a wider operand reads at once, in different banks.
fn tensor_padding(access: &Access, inside: &[Loop]) -> i64 {
    let is_sum = |each: &&Loop| each.kind == LoopKind::Unrolled && each.may_roll;
    let sums_along_rows =
        inside.iter().filter(is_sum).any(|sum| access.subscripts.last().is_some_and(|it| it.mentions(&sum.name)));
    let bytes = if access.ty.is_half() || (access.ty == Type::F32 && sums_along_rows) { 16 } else { 32 };
    (bytes / access.ty.bytes()).max(1)
}
