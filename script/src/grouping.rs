//! Which statements share which loops, and in which order: fusion, distribution and regrouping.

use super::Script;
use super::levels::{in_same_iteration, level_name, level_value, to_levels};
use loopsmith_engine::scheduling::{DependenceKind, Name, Names, Set, components, primed};
use loopsmith_engine::{Action, Cond, Index, Result, refuse};
use std::collections::BTreeMap;
use std::ops::Range;

/// Leaves in a new order, each with the number of loops that it shares with the one before.
type Arrangement = Vec<(usize, usize)>;

/// By source and sink, all dependent pairs of instances, over their levels.
type Graph = BTreeMap<(usize, usize), Set>;

impl Script<'_> {
    /// The pairs of instances that must keep their order, over the levels of `source` and the primed ones of `sink`.
    pub(super) fn dependences(&self, source: usize, sink: usize) -> Vec<(Name, DependenceKind, Set)> {
        let (first, second, model) = (self.leaf(source), self.leaf(sink), self.model());
        let levels = to_levels(first, str::to_owned).into_iter().chain(to_levels(second, primed)).collect();
        let all = model.dependences(first.statement, second.statement);
        let found = all.iter().filter(|_| !first.is_independent_of(second)).map(|each| {
            let pairs = Set::new(&Cond::any(first.pairs_with(second, &each.pairs)).substitute(&levels));
            (model.arrays[&each.array].origin.clone(), each.kind, pairs)
        });
        found.filter(|(.., pairs)| !pairs.is_empty()).collect()
    }

    fn graph(&self, leaves: Range<usize>) -> Graph {
        let pairs = leaves.clone().flat_map(|a| leaves.clone().map(move |b| (a, b))).filter(|(a, b)| a != b);
        pairs
            .map(|(a, b)| ((a, b), Set::union_of(self.dependences(a, b).into_iter().map(|(.., pairs)| pairs))))
            .collect()
    }

    /// The cycles among `nodes` within one iteration of the first `depth` levels. A statement stays whole.
    fn cycles(&self, nodes: Vec<Vec<usize>>, graph: &Graph, depth: usize) -> Vec<Vec<usize>> {
        let identity = |at: usize| (self.part(at).number, self.leaf(at).loops.len());
        components(nodes, |a, b| {
            identity(a) == identity(b) || !graph[&(a, b)].and(&in_same_iteration(depth)).is_empty()
        })
    }

    /// Fuses the loops of `leaves` wherever dependences allow, inside the `depth` loops that they share.
    pub(super) fn regroup(&mut self, leaves: Range<usize>, depth: usize) -> Result<()> {
        let arrangement = self.fused(leaves.clone().collect(), &self.graph(leaves), depth);
        self.arrange(arrangement, depth)
    }

    fn fused(&self, leaves: Vec<usize>, graph: &Graph, depth: usize) -> Arrangement {
        if let [only] = leaves[..] {
            return vec![(only, depth)];
        }
        let has_loop = |at: &usize| self.leaf(*at).loops.len() > depth;
        // Padding has no loop to share, and would only put a test into one.
        let is_padding =
            |at: &usize| self.part(*at).levels.iter().skip(depth).all(|it| it.label.is_empty() && !it.is_rebased);
        let kind = |at: &usize| self.part(*at).levels.get(depth).map(|level| level.is_control);
        let level = level_name(depth + 1);
        let backwards = in_same_iteration(depth) & Cond::less(Index::var(&primed(&level)), Index::var(&level));
        let may_share = |a: &usize, b: &usize| kind(a) == kind(b) && graph[&(*a, *b)].and(&backwards).is_empty();
        let is_loop = |group: &[usize]| group.iter().all(has_loop) && !group.iter().all(is_padding);
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for cycle in self.cycles(leaves.into_iter().map(|at| vec![at]).collect(), graph, depth) {
            match groups.last_mut() {
                Some(last)
                    if is_loop(last)
                        && is_loop(&cycle)
                        && last.iter().all(|a| cycle.iter().all(|b| may_share(a, b))) =>
                {
                    last.extend(cycle)
                }
                _ => groups.push(cycle),
            }
        }
        let inside = |group: Vec<usize>| match group.iter().all(has_loop) {
            true => {
                let mut inner = self.fused(group, graph, depth + 1);
                inner[0].1 = depth;
                inner
            }
            false => group.into_iter().map(|at| (at, depth)).collect(),
        };
        groups.into_iter().flat_map(inside).collect()
    }

    /// Each group becomes one loop inside `depth` others. Further in, leaves share what they do now.
    fn as_loops(&self, groups: Vec<Vec<usize>>, depth: usize) -> Arrangement {
        let shared = |a: usize, b: usize| {
            let has_loops = [a, b].iter().all(|at| self.leaf(*at).loops.len() > depth);
            self.schedule().shared_depth(a.min(b)..a.max(b) + 1).max(depth + usize::from(has_loops))
        };
        let of_group = |group: &Vec<usize>| {
            std::iter::once((group[0], depth))
                .chain(group.windows(2).map(|pair| (pair[1], shared(pair[0], pair[1]))))
                .collect::<Vec<_>>()
        };
        groups.iter().flat_map(of_group).collect()
    }

    pub(super) fn fuse(&mut self, numbers: &[usize], level: usize) -> Result<()> {
        let (chosen, depth) = (self.leaves_of(numbers)?, level.saturating_sub(1));
        self.pad(&chosen, level)?;
        let Some(parent) = chosen.first().map(|at| self.schedule().sharing(*at, depth)) else { return Ok(()) };
        if !chosen.iter().all(|at| parent.contains(at)) {
            refuse!("these statements do not share the loops around level {level}; fuse those first");
        }
        let mut nodes: Vec<Vec<usize>> =
            self.schedule().children(parent.clone(), depth).into_iter().map(Vec::from_iter).collect();
        let is_chosen = |node: &Vec<usize>| node.iter().any(|at| chosen.contains(at));
        let (first, merged) =
            (nodes.iter().position(is_chosen), nodes.extract_if(.., |it| is_chosen(it)).flatten().collect::<Vec<_>>());
        nodes.insert(first.unwrap_or(0), merged.clone());
        let groups = self.cycles(nodes, &self.graph(parent), depth);
        let is_caught = |at: &&usize| {
            !chosen.iter().any(|own| self.part(*own).number == self.part(**at).number) && !merged.contains(at)
        };
        if let Some(between) = groups.iter().filter(|group| group.contains(&merged[0])).flatten().find(is_caught) {
            refuse!("statement {} must run between these loops; list it too", self.part(*between).number);
        }
        self.arrange(self.as_loops(groups, depth), depth)
    }

    pub(super) fn distribute(&mut self, numbers: &[usize], level: usize) -> Result<()> {
        let (chosen, depth) = (self.leaves_of(numbers)?, level.saturating_sub(1));
        self.check_level(level)?;
        for at in chosen.iter().copied() {
            let leaves = self.schedule().sharing(at, level);
            let listed = |leaves: &[usize]| {
                leaves
                    .iter()
                    .filter(|it| chosen.contains(it))
                    .map(|it| self.part(*it).number)
                    .collect::<std::collections::BTreeSet<_>>()
                    .len()
            };
            if listed(&Vec::from_iter(leaves.clone())) < 2 {
                continue;
            }
            let mut groups: Vec<Vec<usize>> = Vec::new();
            for cycle in self.cycles(leaves.clone().map(|at| vec![at]).collect(), &self.graph(leaves), depth) {
                match groups.last_mut() {
                    Some(last) if listed(last) == 0 || listed(&cycle) == 0 => last.extend(cycle),
                    _ => groups.push(cycle),
                }
            }
            if groups.len() == 1 {
                refuse!(
                    "these statements depend on each other in a cycle, so they cannot get a loop each at level {level}"
                );
            }
            let others = self.leaves_of(numbers)?.iter().any(|it| !groups.iter().flatten().any(|own| own == it));
            self.arrange(self.as_loops(groups, depth), depth)?;
            return if others { self.distribute_rest(numbers, level) } else { Ok(()) };
        }
        Ok(())
    }

    /// Goes on with the other loops that `numbers` are in. What is one cycle by now stays so.
    fn distribute_rest(&mut self, numbers: &[usize], level: usize) -> Result<()> {
        let mut next = self.clone();
        if next.distribute(numbers, level).is_ok() {
            *self = next;
        }
        Ok(())
    }

    /// Brings about an `arrangement` of neighbouring leaves, which share `depth` loops and no more with any others.
    fn arrange(&mut self, arrangement: Arrangement, depth: usize) -> Result<()> {
        let start = arrangement.iter().map(|(at, _)| *at).min().unwrap_or(0);
        let leaves = start..start + arrangement.len();
        let shared =
            |script: &Self, at: usize| at.checked_sub(1).map_or(0, |last| script.schedule().shared_depth(last..at + 1));
        let mut wanted: Vec<usize> = self.schedule().all().map(|at| shared(self, at)).collect();
        for edge in [leaves.start, leaves.end] {
            wanted.get_mut(edge).into_iter().for_each(|own| *own = depth.min(*own));
        }
        arrangement.iter().zip(leaves.clone()).skip(1).for_each(|((_, own), at)| wanted[at] = *own);
        if !arrangement.is_sorted() {
            self.apply(Action::Order(arrangement.iter().map(|(at, _)| self.leaf(*at).name.clone()).collect()), leaves)?;
        }
        let separate = |script: &mut Self, depth: usize| {
            script.schedule().all().rev().filter(|at| wanted[*at] == depth).try_for_each(|at| {
                match shared(script, at) > depth {
                    true => script.apply(
                        Action::Distribute(script.loop_name(at, depth + 1)),
                        at..script.schedule().sharing(at, depth + 1).end,
                    ),
                    false => Ok(()),
                }
            })
        };
        for depth in depth..self.depth() {
            separate(self, depth)?;
            for run in Vec::from_iter(self.schedule().all()).chunk_by(|_, next| wanted[*next] > depth) {
                if run[1..].iter().any(|at| shared(self, *at) <= depth) {
                    let names: Names = run.iter().map(|at| self.loop_name(*at, depth + 1)).collect();
                    self.apply(Action::Fuse(names.into_iter().collect()), run.to_vec())?;
                }
            }
            separate(self, depth)?;
        }
        Ok(())
    }

    /// The least and the greatest distance of `pairs` along a level.
    pub(super) fn distances(pairs: &Set, level: usize) -> (Option<i64>, Option<i64>) {
        let distance = Index::var(&primed(&level_name(level))) - level_value(level);
        (pairs.greatest(&-distance.clone()).map(|it| -it), pairs.greatest(&distance))
    }
}
