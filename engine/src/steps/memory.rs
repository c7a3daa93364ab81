//! Steps that attach data movement to a loop. Lowering works out which elements move.

use super::Selection;
use crate::recipe::Memory;
use crate::schedule::{Copy, Prefetch};
use crate::{Result, refuse};

const MAX_PAD: i64 = 1024;
const MAX_STAGES: i64 = 8;
const MAX_AHEAD: i64 = 1 << 16;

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

    /// `for i: S(a[i])` ⇒ `for i: {prefetch(a[i + ahead]); S(a[i])}`.
    pub(super) fn prefetch(&mut self, array: &str, at: &str, ahead: i64) -> Result<()> {
        if !(0..=MAX_AHEAD).contains(&ahead) {
            refuse!("`ahead` is from 0 to {MAX_AHEAD} iterations");
        }
        let prefetch = Prefetch { array: array.to_owned(), ahead, step: self.step };
        self.each_with(at, |leaf, at| {
            leaf.loops[at].prefetches.push(prefetch.clone());
            Ok(())
        })
    }
}
