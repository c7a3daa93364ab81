//! Sets of values for named integer variables. A variable that a set does not mention is free.

use super::convert::{isl_name, own_name, to_condition, to_index, to_integer, to_set, tuple};
use super::ffi::*;
use crate::math::{Cond, Index, Name, Values};
use std::ffi::{c_int, c_uint};

#[derive(Clone)]
pub struct Set(pub(super) Object);

/// The name of the extra variable that stands for an expression to optimise.
const OBJECTIVE: &str = "#objective";

impl Set {
    /// `condition` must be affine.
    pub fn new(condition: &Cond) -> Set {
        Set(to_set(condition))
    }

    pub(super) unsafe fn own(raw: Raw) -> Set {
        Set(unsafe { SET.own(raw) })
    }

    pub fn to_cond(&self) -> Cond {
        to_condition(&self.0)
    }

    pub fn is_empty(&self) -> bool {
        truth(unsafe { isl_set_is_empty(self.0.keep()) })
    }

    /// Whether it has not even a point with fractions, which is several times quicker to tell than [`Set::is_empty`].
    pub fn is_clearly_empty(&self) -> bool {
        let has_no_point = |piece: &Object| unsafe {
            let zero =
                AFF.own(isl_aff_zero_on_domain(isl_local_space_from_space(isl_basic_set_get_space(piece.keep()))));
            truth(isl_val_is_nan(VAL.own(isl_basic_set_min_lp_val(piece.keep(), zero.keep())).keep()))
        };
        let pieces = unsafe { self.0.items(isl_set_foreach_basic_set, &BASIC_SET) };
        pieces.iter().all(has_no_point)
    }

    pub fn is_subset(&self, other: &Set) -> bool {
        truth(unsafe { isl_set_is_subset(self.0.keep(), other.0.keep()) })
    }

    pub fn implies(&self, condition: &Cond) -> bool {
        condition.clone().conjuncts().into_iter().all(|part| self.and(&!part).is_empty())
    }

    pub fn and(&self, condition: &Cond) -> Set {
        self.intersect(&Set::new(condition))
    }

    pub fn intersect(&self, other: &Set) -> Set {
        unsafe { Set::own(isl_set_intersect(self.0.give(), other.0.give())) }
    }

    pub fn subtract(&self, other: &Set) -> Set {
        unsafe { Set::own(isl_set_subtract(self.0.give(), other.0.give())) }
    }

    pub fn union_of(sets: impl IntoIterator<Item = Set>) -> Set {
        let join = |all: Set, next: Set| unsafe { Set::own(isl_set_union(all.0.give(), next.0.give())) };
        sets.into_iter().reduce(join).map_or_else(|| Set::new(&Cond::FALSE), |all| all.coalesce())
    }

    pub fn coalesce(&self) -> Set {
        unsafe { Set::own(isl_set_coalesce(self.0.give())) }
    }

    /// Conditions without alternatives, of which each point of the set meets one.
    pub fn convex_pieces(&self) -> Vec<Cond> {
        unsafe { Set::own(isl_set_make_disjoint(self.coalesce().0.give())) }.to_cond().disjuncts()
    }

    /// A condition that selects the same points of `context` as this set, and is as short as isl can make it.
    pub fn given(&self, context: &Set) -> Cond {
        unsafe { Set::own(isl_set_gist(self.0.give(), context.0.give())) }.coalesce().to_cond()
    }

    /// The values of the other variables for which some integer values of `names` are in the set.
    pub fn exists<'a>(&self, names: impl IntoIterator<Item = &'a Name>) -> Set {
        self.drop_each(names, isl_set_project_out)
    }

    /// A superset of [`Set::exists`] that has linear constraints alone and is cheaper to get.
    pub fn shadow<'a>(&self, names: impl IntoIterator<Item = &'a Name>) -> Set {
        unsafe { Set::own(isl_set_remove_divs(self.0.give())) }.drop_each(names, isl_set_remove_dims)
    }

    fn drop_each<'a>(
        &self,
        names: impl IntoIterator<Item = &'a Name>,
        drop: unsafe extern "C" fn(Raw, c_int, c_uint, c_uint) -> Raw,
    ) -> Set {
        names.into_iter().fold(self.clone(), |set, name| unsafe {
            match c_uint::try_from(isl_set_find_dim_by_name(set.0.keep(), PARAMETER, isl_name(name).as_ptr())) {
                Ok(at) => Set::own(drop(set.0.give(), PARAMETER, at, 1)),
                Err(_) => set,
            }
        })
    }

    /// A convex superset: those linear constraints of the pieces that hold for all of them.
    pub fn hull(&self) -> Set {
        unsafe { Set::own(isl_set_from_basic_set(isl_set_unshifted_simple_hull(isl_set_remove_divs(self.0.give())))) }
    }

    /// The lexicographically first values of `names`, as functions of the other variables. They mean nothing
    /// where there is no such point, and the result is `None` if there is none anywhere.
    pub fn first(&self, names: &[Name]) -> Option<Vec<Index>> {
        self.optimum(names, isl_set_lexmin_pw_multi_aff)
    }

    /// As [`Set::first`], from the other end.
    pub fn last(&self, names: &[Name]) -> Option<Vec<Index>> {
        self.optimum(names, isl_set_lexmax_pw_multi_aff)
    }

    /// As [`Set::first`], if the other variables determine `names`.
    pub fn solve(&self, names: &[Name]) -> Option<Vec<Index>> {
        let others: Vec<Name> = names.iter().map(|name| format!("#other {name}")).collect();
        let pairs = || names.iter().zip(&others).map(|(own, other)| (own.clone(), Index::var(other)));
        let second = self.to_cond().substitute(&pairs().collect());
        let differs = Cond::any(pairs().map(|(own, other)| Cond::less(Index::var(&own), other)));
        if self.and(&(second & differs)).is_empty() { self.first(names) } else { None }
    }

    fn optimum(&self, names: &[Name], solve: unsafe extern "C" fn(Raw) -> Raw) -> Option<Vec<Index>> {
        unsafe extern "C" fn push(domain: Raw, value: Raw, list: Raw) -> c_int {
            unsafe { (*list.cast::<Vec<(Raw, Raw)>>()).push((domain, value)) };
            0
        }
        let mut raw: Vec<(Raw, Raw)> = Vec::new();
        let pieces: Vec<(Set, Object)> = unsafe {
            let function = PW_MULTI_AFF.own(solve(isl_set_unbind_params(self.0.give(), tuple(None, names))));
            checked(isl_pw_multi_aff_foreach_piece(function.keep(), push, (&raw mut raw).cast()));
            raw.into_iter().map(|(domain, value)| (Set::own(domain), MULTI_AFF.own(value))).collect()
        };
        let components = |value: &Object| -> Vec<Index> {
            let component = |at: usize| unsafe { to_index(&AFF.own(isl_multi_aff_get_aff(value.keep(), at as c_int))) };
            (0..names.len()).map(component).collect()
        };
        let ((_, value), earlier) = pieces.split_last()?;
        let defined = Set::union_of(pieces.iter().map(|(domain, _)| domain.clone())).hull();
        Some(earlier.iter().rev().fold(components(value), |otherwise, (domain, value)| {
            let test = domain.given(&defined);
            let pairs = components(value).into_iter().zip(otherwise);
            pairs.map(|(then, otherwise)| Index::select(test.clone(), then, otherwise)).collect()
        }))
    }

    /// The least and the greatest `value` over all values of `names`, as functions of the other variables.
    /// `value` must be bounded. The result means nothing where the set is empty.
    pub fn range<'a>(&self, value: &Index, names: impl IntoIterator<Item = &'a Name>) -> (Index, Index) {
        let image = self.and(&Cond::equal(Index::var(OBJECTIVE), value.clone())).exists(names).coalesce();
        let only = |found: Option<Vec<Index>>| found.map_or(0.into(), |mut values| values.remove(0));
        let objective = [OBJECTIVE.to_owned()];
        (only(image.first(&objective)), only(image.last(&objective)))
    }

    /// The least and the greatest `value` anywhere in the set, if there are both.
    pub fn constant_range(&self, value: &Index) -> Option<(i64, i64)> {
        Some((-self.greatest(&-value.clone())?, self.greatest(value)?))
    }

    /// `None` if the set is empty or `value` has no bound in it.
    pub fn greatest(&self, value: &Index) -> Option<i64> {
        let set = self.and(&Cond::equal(Index::var(OBJECTIVE), value.clone()));
        unsafe {
            to_integer(isl_set_dim_max_val(isl_set_unbind_params(set.0.give(), tuple(None, &[OBJECTIVE.into()])), 0))
        }
    }

    /// A step and an offset such that `name` is always the offset plus a multiple of the step.
    pub fn stride(&self, name: &str) -> (i64, Index) {
        let (step, offset) = unsafe {
            let line = Set::own(isl_set_unbind_params(self.0.give(), tuple(None, &[name.to_owned()])));
            let found = STRIDE.own(isl_set_get_stride_info(line.0.keep(), 0));
            let offset = to_index(&AFF.own(isl_stride_info_get_offset(found.keep())));
            (to_integer(isl_stride_info_get_stride(found.keep())).unwrap_or(1), offset)
        };
        let distance = Index::var(name) - offset.clone();
        let holds = step > 1 && self.implies(&Cond::equal(distance.floor_div(step) * step, distance));
        if holds { (step, offset) } else { (1, 0.into()) }
    }

    /// One or more lower bounds of `name`, and upper ones, in terms of the other variables. They need not be tight.
    pub fn bounds(&self, name: &str) -> (Vec<Index>, Vec<Index>) {
        let (mut lower, mut upper, _) = self.hull().to_cond().bounds_on(name);
        let pieces: Vec<_> = self.shadow([]).to_cond().disjuncts().iter().map(|it| it.bounds_on(name)).collect();
        let is_bounded = !pieces.is_empty() && pieces.iter().all(|(low, high, _)| !low.is_empty() && !high.is_empty());
        let starts = pieces.iter().map(|(low, ..)| Index::greatest(low.clone()));
        let ends = pieces.iter().map(|(_, high, _)| Index::least(high.clone()));
        if lower.is_empty() {
            lower.push(if is_bounded { Index::least(starts) } else { 0.into() });
        }
        if upper.is_empty() {
            upper.push(if is_bounded { Index::greatest(ends) } else { 0.into() });
        }
        (self.tightest(lower, 1), self.tightest(upper, -1))
    }

    /// `bounds` without those that another always passes, upwards for `sign` 1.
    fn tightest(&self, mut bounds: Vec<Index>, sign: i64) -> Vec<Index> {
        for at in (0..bounds.len()).rev() {
            let passes =
                |other: usize| self.implies(&Cond::at_most(bounds[at].clone() * sign, bounds[other].clone() * sign));
            if (0..bounds.len()).any(|other| other != at && passes(other)) {
                bounds.remove(at);
            }
        }
        bounds
    }

    /// One point of the set.
    pub fn sample(&self) -> Option<Values> {
        unsafe {
            let point = POINT.own(isl_set_sample_point(self.0.give()));
            if truth(isl_point_is_void(point.keep())) {
                return None;
            }
            let coordinate = |at: c_int| {
                let name = own_name(isl_set_get_dim_name(self.0.keep(), PARAMETER, at as c_uint));
                Some((name, to_integer(isl_point_get_coordinate_val(point.keep(), PARAMETER, at))?))
            };
            (0..checked(isl_set_dim(self.0.keep(), PARAMETER))).map(coordinate).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn triangle() -> Set {
        let (i, j, n) = (Index::var("i"), Index::var("j"), Index::var("n"));
        Set::new(&(Cond::between(0, i.clone(), n - 1) & Cond::between(0, j, i.floor_div(2))))
    }

    #[test]
    fn a_range_is_a_function_of_the_remaining_variables() {
        let (low, high) = triangle().range(&(Index::var("i") + Index::var("j")), &["i".into(), "j".into()]);
        for n in 1..9 {
            let values = Values::from([("n".into(), n)]);
            assert_eq!((low.evaluate(&values), high.evaluate(&values)), (Some(0), Some(n - 1 + (n - 1) / 2)));
        }
    }

    #[test]
    fn a_constant_range_needs_a_bound_on_the_sizes() {
        assert_eq!(triangle().constant_range(&Index::var("j")), None);
        assert_eq!(triangle().and(&Cond::at_most(Index::var("n"), 9)).constant_range(&Index::var("j")), Some((0, 4)));
    }
}
