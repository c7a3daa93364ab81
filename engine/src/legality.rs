//! The one legality check: every dependence must run forwards, and no loop whose iterations run at once may carry one.

use crate::ir::{LoopKind, Reduction, Stmt};
use crate::isl::Set;
use crate::math::{Cond, Name, Values};
use crate::model::{Dependence, DependenceKind, Model, primed};
use crate::recipe::Target;
use crate::schedule::{Leaf, Loop, Schedule};
use crate::{Error, Result, refuse};
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub model: &'a Model,
    pub target: Target,
    pub exact: bool,
}

/// The reductions that a concurrent loop carries, and that so need private or atomic updates: for each, a leaf in
/// the loop, the loop's depth and the array.
pub type CarriedReductions = BTreeSet<(usize, usize, Name)>;

/// Pairs of instances that a schedule would run in the wrong order, or at once.
pub struct Violation {
    source: usize,
    sink: usize,
    array: Name,
    kind: DependenceKind,
    pairs: Set,
    /// The loop that would run them at once.
    concurrent_in: Option<Name>,
}

impl Rules<'_> {
    pub fn may_reorder(&self, reduction: Reduction, array: &str) -> bool {
        let is_integer = self.model.arrays.get(array).is_some_and(|array| array.element.is_integer());
        let has_one_type = self.model.argument(array).is_none_or(|it| it.role.has_one_type());
        !self.exact || (is_integer && has_one_type) || (!reduction.rounds() && self.has_one_zero(array))
    }

    /// Whether no extreme that is kept in `array`, or in a copy of it, can meet both zeros. They compare equal, so the
    /// order decides which of them is the result.
    fn has_one_zero(&self, array: &str) -> bool {
        let origin = |name: &str| self.model.arrays.get(name).map(|array| &array.origin);
        let may_meet_both = |stmt: &Stmt| {
            matches!(stmt, Stmt::Assign { target, value, .. }
                if origin(&target.array) == origin(array) && Reduction::may_meet_both_zeros(target, value))
        };
        let mut bodies = self.model.statements.iter().flat_map(|statement| &statement.body);
        origin(array).is_some() && !bodies.any(|stmt| stmt.any(&may_meet_both))
    }

    /// Checks the whole schedule, and explains what is wrong with it.
    pub fn check(&self, schedule: &Schedule) -> Result<CarriedReductions> {
        self.check_mapping(schedule, schedule.all())?;
        self.check_dependences(schedule, schedule.all()).map_err(|violation| self.explain(schedule, &violation))
    }

    /// Checks that the kinds of the loops around `leaves` suit the target, and form whole kernels on a GPU.
    pub fn check_mapping(&self, schedule: &Schedule, leaves: Range<usize>) -> Result<()> {
        schedule.leaves[leaves.clone()].iter().try_for_each(|leaf| self.check_shape(leaf))?;
        leaves.skip(1).try_for_each(|second| self.check_same_block(schedule, second - 1..second + 1))
    }

    fn check_shape(&self, leaf: &Leaf) -> Result<()> {
        let letter = |kind: &LoopKind| match kind {
            LoopKind::Grid { .. } => 'g',
            LoopKind::Thread { .. } => 't',
            LoopKind::Parallel { .. } | LoopKind::Vector { .. } | LoopKind::Simd { .. } => 'c',
            LoopKind::Recorded { .. } => 'r',
            _ => '.',
        };
        let shape: String = leaf.loops.iter().map(|each| letter(&each.kind)).collect();
        let (name, mapped) = (&leaf.name, shape.trim_start_matches(['.', 'r']).trim_end_matches('.'));
        let axes: Vec<_> =
            leaf.loops.iter().filter(|each| matches!(each.kind, LoopKind::Grid { axis: 0, .. })).collect();
        match self.target {
            Target::Cpu if shape.contains(['g', 't', 'r']) => refuse!("`map` and `graph` are for --target cuda"),
            Target::Cuda if mapped.contains('r') || shape.matches('r').count() > 1 => {
                refuse!("around {name}, only one loop can be a graph, and it must be outside the grid loops")
            }
            Target::Cuda if shape.contains('c') => {
                refuse!("`parallel`, `vectorize` and `simd` are for --target cpu; use `map`")
            }
            Target::Cuda if axes.len() > 1 => refuse!("{name} is mapped twice"),
            Target::Cuda if !mapped.is_empty() => {
                let after_grid = mapped.trim_start_matches('g');
                if after_grid.len() == mapped.len() || after_grid.trim_start_matches('.').contains(['g', '.']) {
                    refuse!(
                        "around {name}, the grid loops must come first and together, and the thread loops together"
                    );
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Two neighbours in one kernel must agree on its grid and its block.
    fn check_same_block(&self, schedule: &Schedule, pair: Range<usize>) -> Result<()> {
        let (first, second) = (&schedule.leaves[pair.start], &schedule.leaves[pair.end - 1]);
        let shared = schedule.shared_depth(pair);

        let block = |leaf: &Leaf| {
            leaf.loops.iter().filter(|it| it.is_thread()).map(|it| (it.kind.clone(), it.extent)).collect::<Vec<_>>()
        };
        let splits = |is_mapped: &dyn Fn(&Loop) -> bool| {
            first.loops[..shared].iter().any(is_mapped)
                && [first, second].iter().any(|leaf| leaf.loops[shared..].iter().any(is_mapped))
        };
        if splits(&Loop::is_grid)
            || splits(&Loop::is_thread)
            || (first.loops[..shared].iter().any(Loop::is_grid) && block(first) != block(second))
        {
            let [first, second] = [first, second].map(|leaf| &leaf.name);
            refuse!(
                "{first} and {second} share some of their grid or thread loops and not others; fuse or distribute them"
            );
        }
        Ok(())
    }

    /// Checks the dependences among `leaves`.
    pub fn check_dependences(
        &self,
        schedule: &Schedule,
        leaves: Range<usize>,
    ) -> std::result::Result<CarriedReductions, Box<Violation>> {
        let mut carried = CarriedReductions::new();
        let with_next: Vec<usize> =
            leaves.clone().skip(1).map(|next| schedule.shared_depth(next - 1..next + 1)).collect();
        for source in leaves.clone() {
            let first = &schedule.leaves[source];
            for (sink, depth) in leaves.clone().zip(depths_from(source - leaves.start, first.loops.len(), &with_next)) {
                if depth == 0 && source <= sink {
                    continue;
                }
                for dependence in self.model.dependences(first.statement, schedule.leaves[sink].statement).iter() {
                    self.check_pair(schedule, (source, sink), depth, dependence, &mut carried)?;
                }
            }
        }
        Ok(carried)
    }

    /// Whether the dependences from the leaf `source` to the leaf `sink` hold.
    pub fn keeps_order(&self, schedule: &Schedule, source: usize, sink: usize) -> bool {
        let depth = schedule.shared_depth(source.min(sink)..source.max(sink) + 1);
        let dependences = self.model.dependences(schedule.leaves[source].statement, schedule.leaves[sink].statement);
        dependences
            .iter()
            .all(|it| self.check_pair(schedule, (source, sink), depth, it, &mut CarriedReductions::new()).is_ok())
    }

    fn check_pair(
        &self,
        schedule: &Schedule,
        (source, sink): (usize, usize),
        depth: usize,
        dependence: &Dependence,
        carried: &mut CarriedReductions,
    ) -> std::result::Result<(), Box<Violation>> {
        let check = |pairs: &Cond, carried: &mut CarriedReductions| {
            self.check_instances(schedule, (source, sink), depth, (dependence, pairs), carried)
        };
        let mut in_outline = CarriedReductions::new();
        if dependence.outline.as_ref().is_some_and(|it| check(it, &mut in_outline).is_ok()) && in_outline.is_empty() {
            return Ok(());
        }
        check(&dependence.pairs, carried)
    }

    /// Checks `dependence` as if it had the pairs `instances`.
    fn check_instances(
        &self,
        schedule: &Schedule,
        (source, sink): (usize, usize),
        depth: usize,
        (dependence, instances): (&Dependence, &Cond),
        carried: &mut CarriedReductions,
    ) -> std::result::Result<(), Box<Violation>> {
        let first = &schedule.leaves[source];
        let is_relaxed = dependence.reduction.is_some_and(|reduction| self.may_reorder(reduction, &dependence.array));
        let is_extreme = dependence.reduction.is_some_and(|reduction| !reduction.rounds());
        let may_reduce =
            self.target == Target::Cpu || first.loops.iter().filter_map(Loop::block_options).any(|it| it.reduces);
        let is_in_order = !first.loops[..depth].iter().any(|each| each.kind.is_concurrent());
        // The user's word is about the arrays of the text.
        let is_removed =
            first.is_independent_of(&schedule.leaves[sink]) && !self.model.expansions.contains_key(&dependence.array);
        if (is_relaxed && is_in_order) || is_removed {
            return Ok(());
        }

        let violation = |pairs: Set, concurrent_in: Option<Name>| {
            Box::new(Violation {
                source,
                sink,
                array: dependence.array.clone(),
                kind: dependence.kind,
                pairs,
                concurrent_in,
            })
        };
        'pieces: for piece in first.pairs_with(&schedule.leaves[sink], instances) {
            let mut pairs = self.model.directions(piece);
            for (level, each) in first.loops[..depth].iter().enumerate() {
                // Vector code runs one statement for all lanes before the next, so it keeps a dependence that runs down.
                let runs_down = each.kind.has_lanes() && source < sink && level + 1 == depth && !is_relaxed;
                let at_once = each.kind.is_concurrent() && !runs_down;
                let wrong = [(Ordering::Greater, at_once || !is_relaxed), (Ordering::Less, at_once)];
                match wrong.into_iter().find(|(order, is_wrong)| *is_wrong && pairs.has(&each.name, *order)) {
                    None => {}
                    Some(_) if is_relaxed && may_reduce && !matches!(each.kind, LoopKind::Simd { .. }) => {
                        carried.extend([source, sink].map(|leaf| (leaf, level, dependence.array.clone())));
                    }
                    // Lowering runs the lanes of such an extreme one after the other.
                    Some((Ordering::Less, _)) if is_extreme && each.kind.is_one_vector() => {
                        carried.extend([source, sink].map(|leaf| (leaf, level, dependence.array.clone())));
                    }
                    Some((order, _)) => {
                        return Err(violation(pairs.with(&each.name, order), at_once.then(|| each.name.clone())));
                    }
                }
                if !pairs.pass(&each.name) {
                    continue 'pieces;
                }
            }
            if source > sink && !is_relaxed && !pairs.set().is_empty() {
                return Err(violation(pairs.set(), None));
            }
        }
        Ok(())
    }

    fn explain(&self, schedule: &Schedule, violation: &Violation) -> Error {
        let (source, sink) = (&schedule.leaves[violation.source], &schedule.leaves[violation.sink]);
        let sample = violation.pairs.sample().unwrap_or_default();
        let instance = |leaf: &Leaf, rename: &dyn Fn(&str) -> Name| {
            let statement = &self.model.statements[leaf.statement];
            let mut values: Values = sample.clone();
            values.extend(
                leaf.loops
                    .iter()
                    .map(|each| (each.name.clone(), sample.get(&rename(&each.name)).copied().unwrap_or(0))),
            );
            let counter = |name: &Name| format!("{name}={}", leaf.counters[name].evaluate(&values).unwrap_or(0));
            format!(
                "{}({}) on line {}",
                leaf.name,
                statement.counters.iter().map(counter).collect::<Vec<_>>().join(", "),
                statement.line
            )
        };
        let (first, second, array) =
            (instance(source, &str::to_owned), instance(sink, &primed), &self.model.arrays[&violation.array].origin);
        let conflict = match violation.kind {
            DependenceKind::Flow => format!("{first} writes an element of `{array}` that {second} then reads"),
            DependenceKind::Anti => format!("{first} reads an element of `{array}` that {second} then overwrites"),
            DependenceKind::Output => format!("{first} writes an element of `{array}` that {second} then overwrites"),
        };
        Error::refused(match &violation.concurrent_in {
            Some(name) => format!("{conflict}, but the loop `{name}` would run them at once"),
            None => format!("{conflict}, but they would swap"),
        })
    }
}

/// How many loops each of some leaves shares with the one at `own`, which has `depth`, given how many each shares with
/// the next.
fn depths_from(own: usize, depth: usize, with_next: &[usize]) -> Vec<usize> {
    let mut depths = vec![depth; with_next.len() + 1];
    for at in (0..own).rev() {
        depths[at] = depths[at + 1].min(with_next[at]);
    }
    for at in own..with_next.len() {
        depths[at + 1] = depths[at].min(with_next[at]);
    }
    depths
}
