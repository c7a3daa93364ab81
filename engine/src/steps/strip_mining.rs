//! Steps that split a loop in two: tiling, unrolling, jamming and vectorising.
//!
//! The inner of the two loops counts from 0, so it has a constant extent however the outer one is bounded.

use super::{Selection, require_plain};
use crate::ir::LoopKind;
use crate::math::{Cond, Index, Name, Substitution};
use crate::recipe::Factors;
use crate::schedule::{Leaf, Loop, LoopRole};
use crate::{Error, Result, isl, refuse};

pub const MAX_TILE: i64 = 1 << 20;
pub const MAX_UNROLLED_COPIES: i64 = 2048;

/// Which of the two loops of a split is the new one.
#[derive(Clone, Copy)]
enum Side {
    Outer,
    Inner,
}

/// Makes two loops of the one at `at`, of which the inner has `factor` iterations. One of them is `new`, and the other
/// keeps the name and all else that the old loop had.
fn split(leaf: &mut Leaf, at: usize, new: &Loop, side: Side, factor: i64) -> Result<()> {
    let old = leaf.loops[at].clone();
    if !(1..=MAX_TILE).contains(&factor) {
        refuse!("the factor for `{}` is {factor}, and must be from 1 to {MAX_TILE}", old.name);
    } else if !matches!(old.kind, LoopKind::Parallel { .. }) {
        require_plain(&old)?;
    }
    let new = Loop { serial: old.serial, ..new.clone() };
    let (mut outer, mut inner) = match side {
        Side::Outer => (new, old.clone()),
        Side::Inner => (old.clone(), new),
    };
    outer.extent = old.extent.map(|extent| (extent + factor - 1) / factor);
    inner.extent = Some(factor);
    leaf.substitute(&Substitution::from([(old.name, Index::var(&outer.name) * factor + Index::var(&inner.name))]));
    leaf.constraints = leaf.constraints.clone() & Cond::between(0, Index::var(&inner.name), factor - 1);
    leaf.loops.splice(at..=at, [outer, inner]);
    Ok(())
}

impl Selection<'_> {
    /// `for i, for j` ⇒ `for i_tile, for j_tile, for i, for j`. Tiling `i` again adds `i_tile2`.
    pub(super) fn tile(&mut self, sizes: &Factors) -> Result<()> {
        let tiles: Vec<Loop> = sizes.keys().map(|name| self.new_loop(LoopRole::TileOf(name.clone()))).collect();
        for leaf in self.leaves() {
            let Some(first) = sizes.keys().filter_map(|name| leaf.position(name)).min() else { continue };
            for ((name, size), tile) in sizes.iter().zip(&tiles) {
                if let Some(at) = leaf.position(name) {
                    split(leaf, at, tile, Side::Outer, *size)?;
                }
            }
            leaf.loops[first..].sort_by_key(|each| !tiles.iter().any(|tile| tile.name == each.name));
        }
        Ok(())
    }

    /// `for i: S(i)` ⇒ `for b, for i: if (b == floor(of / size)) S(i)`. Unlike a tile, it leaves the loops inside as
    /// they are, so statements can go by the element that they write, whatever loops they have.
    pub(super) fn block(&mut self, name: &str, of: &str, size: i64, around: &str) -> Result<()> {
        self.check_new_name(name)?;
        let value = isl::read_expression(of)?;
        let (model, start) = (self.model, Index::var(name) * size);
        self.each_with(around, |leaf, at| {
            if !(1..=MAX_TILE).contains(&size) || leaf.position(name).is_some() {
                refuse!("`size` is from 1 to {MAX_TILE}, and {} must not have a loop `{name}` yet", leaf.name);
            } else if let Some(unknown) =
                value.vars().iter().find(|it| !model.is_size(it) && leaf.position(it).is_none())
            {
                return Err(Error::unknown("loop or size", unknown, leaf.names()));
            }
            leaf.loops.insert(at, Loop::new(name, leaf.loops[at].serial));
            leaf.constraints =
                leaf.constraints.clone() & Cond::between(start.clone(), value.clone(), start.clone() + (size - 1));
            Ok(())
        })
    }

    /// Splits off an inner loop of the given role and kind from each loop `name`, and returns its name.
    pub(super) fn split_off(
        &mut self,
        name: &str,
        role: fn(Name) -> LoopRole,
        factor: i64,
        kind: LoopKind,
    ) -> Result<Name> {
        let inner = self.new_loop(role(name.to_owned()));
        self.each_with(name, |leaf, at| split(leaf, at, &inner, Side::Inner, factor))?;
        self.mark(&inner.name, kind)?;
        for leaf in self.leaves() {
            let unrolled = leaf.loops.iter().filter(|each| each.kind == LoopKind::Unrolled);
            // One instruction of a tensor core stands for many copies.
            let on_tensor_cores = leaf.loops.iter().any(|each| each.block_options().is_some_and(|it| it.tensor_cores));
            let most = if on_tensor_cores { 4 * MAX_UNROLLED_COPIES } else { MAX_UNROLLED_COPIES };
            if unrolled.filter_map(|each| each.extent).fold(1, i64::saturating_mul) > most {
                refuse!("unrolling would make more than {most} copies of a statement; use smaller factors");
            }
        }
        Ok(inner.name)
    }

    /// `for k: S(k)` ⇒ `for k: {S(4k); … S(4k + 3)}`.
    pub(super) fn unroll(&mut self, factors: &Factors) -> Result<()> {
        for (name, factor) in factors {
            let inner = self.split_off(name, LoopRole::UnrollOf, *factor, LoopKind::Unrolled)?;
            self.leaves()
                .flat_map(|leaf| &mut leaf.loops)
                .filter(|each| each.name == inner)
                .for_each(|each| each.may_roll = true);
        }
        Ok(())
    }

    /// `for i, for k: S(i, k)` ⇒ `for i, for k: {S(4i, k); … S(4i + 3, k)}`.
    pub(super) fn unroll_and_jam(&mut self, factors: &Factors) -> Result<()> {
        let mut jammed = Vec::new();
        for (name, factor) in factors {
            jammed.push(self.split_off(name, LoopRole::JamOf, *factor, LoopKind::Unrolled)?);
        }
        self.sink(&jammed);
        Ok(())
    }

    /// `for j, for k: S(j, k)` ⇒ `for j, for k: S(4j to 4j + 3, k)`, on vectors.
    pub(super) fn vectorize(&mut self, name: &str, width: i64) -> Result<()> {
        self.check_lanes(name, width)?;
        self.split_off(name, LoopRole::LaneOf, width, LoopKind::Vector { width })?;
        self.sink(&[]);
        Ok(())
    }

    /// `for j, for k: S(j, k)` ⇒ the same on vectors along `j`, which start where the first store is aligned.
    pub(super) fn simd(&mut self, name: &str, width: i64, streams: bool) -> Result<()> {
        self.check_lanes(name, width)?;
        self.mark(name, LoopKind::Simd { width, streams })
    }

    fn check_lanes(&mut self, name: &str, width: i64) -> Result<()> {
        if width > 64 || width.count_ones() != 1 {
            refuse!("the width is {width}, and must be a power of two up to 64");
        }
        if self.leaves().any(|leaf| leaf.position(name).is_some() && leaf.loops.iter().any(|it| it.kind.has_lanes())) {
            refuse!("a statement in `{name}` is vectorised already; limit one of the two steps with `in`");
        }
        Ok(())
    }

    /// Moves the loops `names` innermost, and the vector lanes inside those. Copies of the vectorised loop go next to
    /// its lanes: a register tile then keeps its few vectors live, and broadcasts its scalars one at a time.
    fn sink(&mut self, names: &[Name]) {
        for leaf in self.leaves() {
            let lanes = leaf.loops.iter().find(|each| each.kind.is_one_vector());
            let vectorized = lanes.and_then(|lanes| lanes.role.source()).cloned();
            let is_beside_lanes =
                |each: &Loop| matches!(&each.role, LoopRole::JamOf(source) if Some(source) == vectorized.as_ref());
            leaf.loops
                .sort_by_key(|each| (each.kind.is_one_vector(), is_beside_lanes(each), names.contains(&each.name)));
        }
    }
}
