//! Tiles that span several steps of a time loop, and can all start at once.

use super::strip_mining::MAX_TILE;
use super::{Selection, require_plain};
use crate::math::{Cond, Index, Substitution};
use crate::schedule::{Loop, LoopRole};
use crate::{Result, refuse};

pub const MAX_DIAMOND: i64 = 1 << 14;

impl Selection<'_> {
    /// `for t, for i` ⇒ `for t_tile, for i_tile, for t, for i`, where a tile spans `size` values of `i + slope * t` and
    /// as many of `slope * t - i + lag`. The tiles of one `t_tile` lie side by side.
    pub(super) fn diamond(&mut self, time: &str, space: &str, size: i64, slope: i64, lag: i64) -> Result<()> {
        let is_small = |value: i64| value.unsigned_abs() <= MAX_TILE as u64;
        if time == space
            || ![size, slope, lag].into_iter().all(is_small)
            || !(1..=MAX_DIAMOND).contains(&size)
            || slope < 1
            || size % (2 * slope) != 0
        {
            refuse!(
                "a diamond is over two loops, with a positive `slope`, and a `size` of at most {MAX_DIAMOND} that is a multiple of twice that"
            );
        }
        // Statements with different lags get their tiles by steps of their own, and must still share them.
        let new_loops = [time, space].map(|name| self.new_loop(LoopRole::TileOf(name.to_owned())));
        let [front, tile] = new_loops.each_ref().map(|each| &each.name);
        let (t, i) = (Index::var(time), Index::var(space));
        let old_time = Index::var(front) * (size / (2 * slope)) + t.clone();
        let old_space = Index::var(tile) * size + i.clone() - old_time.clone() * slope;
        let inside = Cond::between(0, i.clone(), size - 1) & Cond::between(0, t * (2 * slope) - i + lag, size - 1);
        self.each_with(time, |leaf, at| {
            let Some(across) = leaf.position(space) else {
                refuse!("{} has no loop `{space}`; give it one with `wrap`", leaf.name)
            };
            [at, across].into_iter().try_for_each(|depth| require_plain(&leaf.loops[depth]))?;
            leaf.substitute(&Substitution::from([(time.into(), old_time.clone()), (space.into(), old_space.clone())]));
            leaf.constraints = leaf.constraints.clone() & inside.clone();
            (leaf.loops[at].extent, leaf.loops[across].extent) = (None, Some(size));
            let (first, serial) = (at.min(across), leaf.loops[at.min(across)].serial);
            leaf.loops.splice(first..first, new_loops.clone().map(|each| Loop { serial, ..each }));
            Ok(())
        })
    }
}
