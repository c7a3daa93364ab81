//! CHiLL's `tile`, which adds a control level and leaves the values of the others as they are.

use super::levels::{level_name, to_loops};
use super::{Arguments, Level, Script};
use loopsmith_engine::scheduling::{Atom, LoopRole, MAX_TILE, Name, Set};
use loopsmith_engine::{Action, Index, Result, refuse};

/// One call of `tile`.
pub struct Tiling {
    pub level: usize,
    pub size: i64,
    /// Where the control level goes.
    pub outer: usize,
    pub is_counted: bool,
    /// The levels around `level` on which the start of the first tile must not depend.
    pub crossed: Vec<usize>,
    pub offset: i64,
    pub multiple: i64,
}

impl Tiling {
    pub fn new(level: usize, size: i64, outer: usize, method: i64) -> Tiling {
        Tiling {
            level,
            size,
            outer,
            is_counted: method != 0,
            crossed: (outer..level).collect(),
            offset: 0,
            multiple: 1,
        }
    }
}

/// Linear bounds miss a start such as that of a remainder, `8 * floor(n / 8)`, so the exact one is taken if it has no cases.
fn first_value(values: &Set, name: &Name) -> Index {
    let linear = values.bounds(name).0;
    let has_no_cases = |it: &Index| {
        it.terms().iter().all(|(atom, _)| {
            matches!(atom, Atom::Var(_) | Atom::Floor(..)) && atom.operands().iter().all(|it| it.is_linear())
        })
    };
    let exact =
        if linear.len() > 1 { values.first(std::slice::from_ref(name)).and_then(|mut it| it.pop()) } else { None };
    exact.filter(has_no_cases).unwrap_or_else(|| Index::greatest(linear))
}

impl Script<'_> {
    pub(super) fn tile_any(&mut self, given: &Arguments) -> Result<()> {
        let tiling = Tiling::new(given.get("l")?, given.get("size")?, given.get("outer_level")?, given.get("method")?);
        let (offset, multiple) = (given.get("alignment_offset")?, given.get("alignment_multiple")?);
        self.tile(given.get("s")?, &Tiling { offset, multiple, ..tiling }).map(drop)
    }

    /// Returns the leaves under the new level, and the start of each tile in terms of their loops.
    pub(super) fn tile(&mut self, number: usize, tiling: &Tiling) -> Result<(Vec<usize>, Index)> {
        let Tiling { level, size, outer, offset, multiple, .. } = *tiling;
        self.check_level(level)?;
        if !(1..=level).contains(&outer) || !(0..=MAX_TILE).contains(&size) {
            refuse!("the control level is from 1 to {level}, and the size from 0 to {MAX_TILE}");
        } else if !(0..=MAX_TILE).contains(&offset) || !(1..=MAX_TILE).contains(&multiple) {
            refuse!("the alignment's offset is from 0, and its multiple from 1, to {MAX_TILE}");
        }
        let leaves = Vec::from_iter(self.loop_of(number, outer)?);
        if size == 0 {
            return self.insert_constant(&leaves, outer - 1).map(|()| (leaves, 0.into()));
        }
        let names = self.unify(&leaves, level)?;
        let values = self.space(leaves.clone(), |it| it <= level && !tiling.crossed.contains(&it), &[].into());
        let lowest = first_value(&values, &level_name(level));
        let base = ((lowest - offset).floor_div(multiple) * multiple).substitute(&to_loops(self.leaf(leaves[0])));
        let (name, control) =
            (&names[level - 1], self.unused_name(&LoopRole::TileOf(names[level - 1].clone()).usual_name()));
        let of = (Index::var(name) - base.clone()).to_string();
        self.apply(
            Action::Block { r#loop: control.clone(), of, size, around: names[outer - 1].clone() },
            leaves.clone(),
        )?;
        let mut start = base + Index::var(&control) * size;
        if !tiling.is_counted && start.as_var().is_none() {
            self.apply(Action::Remap([(control.clone(), start.to_string())].into()), leaves.clone())?;
            start = Index::var(&control);
        }
        self.insert_level(
            &leaves,
            outer - 1,
            Level { label: control, is_control: true, is_rebased: true, marks: Vec::new() },
        );
        self.rebase(leaves.clone(), level + 1);
        Ok((leaves, start))
    }
}
