//! Steps that attach data movement to a loop. Lowering works out which elements move.

use super::Selection;
use crate::math::Name;
use crate::recipe::{Action, Memory, Step};
use crate::schedule::{BoxShape, Copy, Leaf, Prefetch, Schedule, copy_loop};
use crate::{Error, Result, refuse};
use serde_json::Value;
use std::collections::BTreeMap;

const MAX_PAD: i64 = 1024;
const MAX_STAGES: i64 = 8;
const MAX_AHEAD: i64 = 1 << 16;
const MAX_LOCALITY: i64 = 3;

impl Selection<'_> {
    /// `for i: S(a)` ⇒ `for i: {buffer = a; S(buffer); a = buffer}`.
    pub(super) fn copy(&mut self, at: &str, copy: Copy) -> Result<()> {
        let is_in_range =
            copy.pad.is_none_or(|it| (0..=MAX_PAD).contains(&it)) && (1..=MAX_STAGES).contains(&copy.stages);
        if !is_in_range || (copy.into != Memory::Shared && (copy.pad.is_some() || copy.stages > 1)) {
            refuse!("`pad`, from 0 to {MAX_PAD}, and `stages`, from 1 to {MAX_STAGES}, are for `into: shared`");
        } else if copy.fastest.is_some() && copy.into != Memory::Buffer {
            refuse!("`fastest` is for `into: buffer`");
        }
        self.each_with(at, |leaf, at| {
            leaf.loops[at].copies.push(copy.clone());
            Ok(())
        })
    }

    /// Makes the latest copy of `array` at the loop `at` a box. `chosen` has the positions of the references to copy.
    pub(super) fn layout(
        &mut self,
        array: &str,
        at: &str,
        chosen: &BTreeMap<String, Vec<usize>>,
        stride: i64,
        align: i64,
    ) -> Result<()> {
        if !(0..=MAX_PAD).contains(&stride) || !(-MAX_PAD..=MAX_PAD).contains(&align) || matches!(align, 0 | -1) {
            refuse!("`stride` is from 0 to {MAX_PAD}, and `align` from 1 to {MAX_PAD} or from -2 to -{MAX_PAD}");
        }
        let (model, mut references) = (self.model, Vec::new());
        for leaf in self.leaves() {
            let all = leaf.spelt_references(model);
            for position in chosen.iter().filter(|(name, _)| leaf.is_called(name)).flat_map(|(_, positions)| positions)
            {
                match all.get(*position).filter(|access| model.arrays[&access.array].origin == array) {
                    Some(access) => references.push(access.clone()),
                    None => refuse!("reference {position} of {}, counting from 0, is not to `{array}`", leaf.name),
                }
            }
        }
        self.each_with(at, |leaf, depth| {
            let is_boxed =
                |copy: &&mut Copy| copy.array == array && matches!(copy.into, Memory::Buffer | Memory::Shared);
            let Some(copy) = leaf.loops[depth].copies.iter_mut().rfind(is_boxed) else {
                refuse!("no earlier step copies `{array}` at `{at}` into a buffer or shared memory")
            };
            copy.shape = Some(BoxShape { references: references.clone(), stride, align, loops: [None, None] });
            Ok(())
        })
    }

    /// Applies `step` to the loops that fill the latest box of `array` at the loop `at`, or that write it `back`. Their
    /// iterations touch different elements, so every order is legal.
    pub(super) fn change_copy_loops(&mut self, array: &str, at: &str, back: bool, step: &Value) -> Result<()> {
        use Action::{Parallel, Permute, Pragma, Tile, Unroll, UnrollAndJam};
        let (Step { action, within }, model, number) = (Step::from_value(step.clone())?, self.model, self.step);
        let is_plain =
            matches!(action, Permute(_) | Tile(_) | Unroll(_) | UnrollAndJam(_) | Parallel { .. } | Pragma { .. });
        if !is_plain || !within.is_empty() {
            refuse!(
                "copy loops take `permute`, `tile`, `unroll`, `unroll_and_jam`, `parallel` and `pragma`, without `in`"
            );
        }
        let Some(rank) = model.arrays.get(array).filter(|it| it.is_outside()).map(|it| it.rank()) else {
            refuse!("`{array}` is a temporary, whose copies cannot be changed")
        };
        self.each_with(at, |leaf, depth| {
            let copies =
                leaf.loops[depth].copies.iter_mut().filter(|it| it.array == array && it.into == Memory::Buffer);
            let Some(shape) = copies.filter_map(|copy| copy.shape.as_mut()).next_back() else {
                refuse!("no earlier `layout` makes a box of a buffer for `{array}` at `{at}`")
            };
            let names: Vec<Name> = (0..rank).map(copy_loop).collect();
            let own = &mut shape.loops[usize::from(back)];
            let nest = own.take().unwrap_or_else(|| Leaf::plain(0, array, &names, &vec![0; rank]));
            if let Some(name) = action.loops().into_iter().find(|name| nest.position(name).is_none()) {
                return Err(Error::unknown("copy loop", name, nest.names()));
            }
            let mut schedule = Schedule { leaves: vec![nest] };
            Selection { model, schedule: &mut schedule, chosen: vec![0], step: number }.apply(&action)?;
            *own = schedule.leaves.pop();
            Ok(())
        })
    }

    /// `for i: S(a[i])` ⇒ `for i: {prefetch(a[i + ahead]); S(a[i])}`.
    pub(super) fn prefetch(&mut self, array: &str, at: &str, ahead: i64, locality: Option<i64>) -> Result<()> {
        let locality = locality.unwrap_or(MAX_LOCALITY);
        if !(0..=MAX_AHEAD).contains(&ahead) || !(0..=MAX_LOCALITY).contains(&locality) {
            refuse!("`ahead` is from 0 to {MAX_AHEAD} iterations, and `locality` from 0 to {MAX_LOCALITY}");
        }
        let prefetch = Prefetch { array: array.to_owned(), ahead, locality, step: self.step };
        self.each_with(at, |leaf, at| {
            leaf.loops[at].prefetches.push(prefetch.clone());
            Ok(())
        })
    }
}
