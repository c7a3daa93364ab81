//! What the sizes of a call must meet for generated code to run, each with what it means if they do not.

use super::{Footprint, Model, Role};
use crate::frontend::MAX_MAGNITUDE;
use crate::ir::{Array, Storage, Type};
use crate::math::{Cond, Index, Name, Names, Values};
use serde::{Deserialize, Serialize};

/// The values that are tried for a size, when looking for any at which a layout passes. Sizes that bound loops start
/// at the third, since every layout passes with a single row.
const SAMPLE_SIZES: [i64; 8] = [0, 1, 8, 9, 24, 200, 5000, 150_000];
const MOST_SAMPLES: u64 = 3000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Requirement {
    pub test: Cond,
    /// Completes "the original loops run, since …".
    pub cause: String,
}

impl Requirement {
    pub fn on_sizes(test: Cond) -> Requirement {
        Requirement { cause: format!("the sizes do not meet `{test}`"), test }
    }
}

/// Holds where a step in any dimension goes further than the box reaches along those for which `is_inside` holds.
/// Different subscripts are then different elements.
fn steps_clear(array: &Array, footprint: &Footprint, is_inside: impl Fn(usize, usize) -> Cond) -> Cond {
    let width = |at: usize| footprint.upper[at].clone() - footprint.lower[at].clone();
    Cond::all((0..array.rank()).map(|outer| {
        let reach = |inner: usize| {
            Index::select(
                is_inside(inner, outer),
                Index::product([width(inner), array.strides[inner].clone()]),
                0.into(),
            )
        };
        let inside: Index = (0..array.rank()).filter(|inner| *inner != outer).map(reach).sum();
        Cond::less(inside, array.strides[outer].clone()) | Cond::equal(width(outer), 0)
    }))
}

impl Footprint {
    /// Each dimension lies inside the one before it.
    pub fn is_nested(&self, array: &Array) -> Cond {
        steps_clear(array, self, |inner, outer| (inner > outer).into())
    }

    /// The dimensions are nested in the order of their strides, as in a matrix that is stored by rows or by columns.
    fn is_nested_somehow(&self, array: &Array) -> Cond {
        steps_clear(array, self, |inner, outer| {
            Cond::at_most(array.strides[inner].clone(), array.strides[outer].clone())
        })
    }
}

impl Model {
    /// The array or the size `name`, as the user's text has it.
    pub fn spelling<'m>(&'m self, name: &'m str) -> &'m str {
        self.argument(name).map_or(name, |argument| argument.text.trim_start_matches('&'))
    }

    /// That 64-bit sizes leave room for arithmetic. These come before the derived sizes are computed.
    pub fn magnitude_requirements(&self) -> Vec<Requirement> {
        let mut all = Vec::new();
        for argument in &self.arguments {
            if let Role::Integer { ty: ty @ (Type::I64 | Type::U64), shapes_loops: true, .. } = argument.role {
                let least = if ty == Type::U64 { 0 } else { -MAX_MAGNITUDE };
                let test = Cond::between(least, Index::var(&argument.name), MAX_MAGNITUDE);
                all.push(Requirement { test, cause: format!("`{}` is beyond 2^40", argument.text) });
            }
        }
        all
    }

    pub fn assumed_requirements(&self) -> Vec<Requirement> {
        let explained = |test: Cond| {
            let spelt = self
                .derived
                .iter()
                .rev()
                .fold(test.clone(), |test, (name, value)| test.substitute(&[(name.clone(), value.clone())].into()));
            let purpose = "without which an integer may wrap, or a subscript leave its row";
            Requirement { cause: format!("the sizes do not meet `{spelt}`, {purpose}"), test }
        };
        (self.unwrapped.clone() & self.assumptions.clone()).conjuncts().into_iter().map(explained).collect()
    }

    /// That no stride of the argument `name` is negative, and that it does not overlap itself if it is written.
    pub fn layout_requirements(&self, name: &str) -> Vec<Requirement> {
        let (array, footprint, text) = (&self.arrays[name], &self.footprints[name], self.spelling(name));
        if array.storage != Storage::Outside {
            return Vec::new();
        }
        let if_used = |test: Cond, cause: String| Requirement { test: !footprint.is_used.clone() | test, cause };
        let mut all = vec![if_used(self.has_no_negative_stride(array), format!("a stride of `{text}` is negative"))];
        if self.writes(name) {
            let strides = Vec::from_iter(array.strides.iter().map(Index::to_string)).join(", ");
            let cause = format!("`{text}` is written, and its subscripts reach further than its strides ({strides})");
            all.push(if_used(self.has_distinct_elements(array, footprint), cause));
        }
        all
    }

    fn has_no_negative_stride(&self, array: &Array) -> Cond {
        let is_extent = |size: &Name| self.argument(size).is_some_and(|it| matches!(it.role, Role::Extent { .. }));
        let free = array.strides.iter().filter(|stride| !stride.vars().iter().all(is_extent));
        Cond::all(free.map(|stride| Cond::at_most(0, stride.clone())))
    }

    /// Holds where different subscripts in `footprint` are different elements.
    pub fn has_distinct_elements(&self, array: &Array, footprint: &Footprint) -> Cond {
        let has_free_strides = array.rank() > 1 && !self.has_no_negative_stride(array).is_true();
        footprint.is_nested(array) | if has_free_strides { footprint.is_nested_somehow(array) } else { Cond::FALSE }
    }

    /// All but those on what the inspector measures.
    pub fn requirements(&self) -> Vec<Requirement> {
        let is_measured = |name: &Name| self.inspector.iter().any(|inspector| inspector.results.contains(name));
        let layouts = self.footprints.keys().flat_map(|name| self.layout_requirements(name));
        let all = self.magnitude_requirements().into_iter().chain(self.assumed_requirements()).chain(layouts);
        all.filter(|requirement| !requirement.test.vars().iter().any(is_measured)).collect()
    }

    /// The cause of a requirement on a layout that no sizes were found to meet, of those at which the array is used.
    pub fn hopeless_layout(&self) -> Option<String> {
        let mut bounding: Names = self.statements.iter().flat_map(|statement| statement.domain.vars()).collect();
        for (name, definition) in self.derived.iter().rev() {
            if bounding.contains(name) {
                definition.add_vars(&mut bounding);
            }
        }
        for (name, footprint) in &self.footprints {
            for Requirement { test, cause } in self.layout_requirements(name) {
                let samples = (0..MOST_SAMPLES).map(|number| self.sample(number, &bounding));
                let mut in_use = samples.filter(|sizes| footprint.is_used.holds(sizes)).peekable();
                if in_use.peek().is_some() && !in_use.any(|sizes| test.holds(&sizes)) {
                    return Some(cause);
                }
            }
        }
        None
    }

    fn sample(&self, number: u64, bounding: &Names) -> Values {
        let (mut state, mut sizes) = (number, Values::new());
        let given = self.arguments.iter().map(|it| &it.name).filter(|name| self.is_size(name));
        for name in given.chain(self.inspector.iter().flat_map(|inspector| &inspector.results)) {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            let choices = if bounding.contains(name) { &SAMPLE_SIZES[2..6] } else { &SAMPLE_SIZES[..] };
            sizes.insert(name.clone(), choices[(state >> 33) as usize % choices.len()]);
        }
        for (name, definition) in &self.derived {
            sizes.insert(name.clone(), definition.evaluate(&sizes).unwrap_or(0));
        }
        sizes
    }
}
