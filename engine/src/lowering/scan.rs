//! Finds the bounds of each loop and the guard of each statement, and sets full tiles apart from partial ones.
//!
//! A loop may run over more values than it needs: each statement is guarded by whatever part of its domain the loops
//! and tests around it do not ensure. Where a subtree has a barrier, nothing around it depends on the thread.

use super::nest::{Leaf, Node, Purpose, for_each_leaf};
use crate::ir::{Block, Expr, For, LoopKind, Stmt, substitute};
use crate::isl::Set;
use crate::math::{Atom, Cond, Index, Name, Names, Substitution};
use crate::recipe::Target;
use crate::schedule::{Loop, LoopRole};
use crate::{Error, Result};

/// After this many nested partial versions, nothing more is set apart, which bounds the size of the code.
const MAX_PARTIAL_VERSIONS: usize = 3;

/// A statement that unrolls to so many assignments on a GPU is a long product. It takes most of the time to compile.
const LONG_PRODUCT: i64 = 256;

#[derive(Clone)]
struct Scanner<'a> {
    target: Target,
    /// What the loops and tests around the current node ensure.
    context: Set,
    outer: Vec<&'a Loop>,
    /// The tile loops that have been given up on in this version.
    rolled: Names,
    partial_versions: usize,
    /// Full and partial tiles share the kernel's long products, which are padded, and only what is around those has
    /// versions.
    shares_products: bool,
}

/// A test that a tile is full.
struct Version {
    is_full: Cond,
    /// The tile loops to give up on where it is not.
    rolled: Names,
}

pub fn scan(nodes: &[Node], target: Target, context: &Cond) -> Result<Block> {
    let context = Set::new(context);
    Scanner { target, context, outer: Vec::new(), rolled: Names::new(), partial_versions: 0, shares_products: false }
        .nodes(nodes)
}

/// Whether the loop runs over its whole extent or is better off so.
fn is_tile(each: &Loop) -> bool {
    matches!(each.kind, LoopKind::Unrolled | LoopKind::Vector { .. } | LoopKind::Thread { .. } | LoopKind::Cooperative)
}

fn is_grid_loop(node: &Node) -> bool {
    matches!(node, Node::Loop { header, .. } if header.is_grid())
}

/// What makes `test` hold for all values of the loops `tile`; false if that cannot be said.
fn for_whole_tile(test: &Cond, tile: &[&Loop]) -> Cond {
    let counts = tile.iter().filter(|each| test.mentions(&each.name)).map(|each| Some((&each.name, each.extent?)));
    counts.collect::<Option<Vec<_>>>().map_or(Cond::FALSE, |counts| test.for_all(&counts))
}

/// Whether `leaf`, which stands under the loops `path` within a block of threads, is a long product.
fn is_long_product(leaf: &Leaf, path: &[&Loop]) -> bool {
    let unrolled = path.iter().filter(|each| each.kind == LoopKind::Unrolled);
    leaf.purpose == Purpose::Compute && unrolled.filter_map(|each| each.extent).product::<i64>() >= LONG_PRODUCT
}

/// Whether `node` holds neither a declaration nor a barrier of its own level, nor a long product.
fn is_beside_products(node: &Node) -> bool {
    let mut has_product = false;
    for_each_leaf(std::slice::from_ref(node), &mut Vec::new(), &mut |leaf, path| {
        has_product |= is_long_product(leaf, path)
    });
    !has_product && !matches!(node, Node::Plain(_)) && !node.has(&Stmt::Barrier) && !node.has(&Stmt::warp_barrier())
}

impl<'a> Scanner<'a> {
    fn given(&self, test: &Cond) -> Scanner<'a> {
        Scanner { context: self.context.and(&test.clone().linear_part()), ..self.clone() }
    }

    fn nodes(&self, nodes: &'a [Node]) -> Result<Block> {
        if !self.shares_products {
            return self.in_turn(nodes);
        }
        let mut block = Vec::new();
        for run in nodes.chunk_by(|first, second| is_beside_products(first) && is_beside_products(second)) {
            if is_beside_products(&run[0]) {
                block.extend(Scanner { shares_products: false, ..self.clone() }.in_versions(run)?);
            } else {
                block.extend(self.in_turn(run)?);
            }
        }
        Ok(block)
    }

    /// `nodes`, once for full tiles and once for the others if they have both.
    fn in_versions(&self, nodes: &'a [Node]) -> Result<Block> {
        let Some(version) = self.version_by(nodes, &|_, _, _| true) else { return self.in_turn(nodes) };
        let (then, otherwise) = self.both_sides(&version, nodes)?;
        Ok(vec![Stmt::If { test: Expr::Test(version.is_full), then, otherwise }])
    }

    /// `nodes` for full tiles, and for the others.
    fn both_sides(&self, Version { is_full, rolled }: &Version, nodes: &'a [Node]) -> Result<(Block, Block)> {
        let mut partial = Scanner { partial_versions: self.partial_versions + 1, ..self.clone() };
        partial.rolled.extend(rolled.iter().cloned());
        if let Cond::NonNegative(_) = is_full {
            partial = partial.given(&!is_full.clone());
        }
        Ok((self.given(is_full).nodes(nodes)?, partial.nodes(nodes)?))
    }

    fn in_turn(&self, nodes: &'a [Node]) -> Result<Block> {
        let mut block: Block = Vec::new();
        for node in nodes {
            for stmt in self.node(node)? {
                match (block.last_mut(), stmt) {
                    (
                        Some(Stmt::If { test: last @ Expr::Test(_), then: body, otherwise: none }),
                        Stmt::If { test, then, otherwise },
                    ) if *last == test && none.is_empty() && otherwise.is_empty() => body.extend(then),
                    (_, stmt) => block.push(stmt),
                }
            }
        }
        Ok(block)
    }

    fn node(&self, node: &'a Node) -> Result<Block> {
        Ok(match node {
            Node::Leaf(leaf) => {
                let domain = Set::new(&leaf.domain);
                let is_reached = !domain.intersect(&self.context).is_empty();
                Stmt::when(if is_reached { domain.given(&self.context) } else { Cond::FALSE }, leaf.body.clone())
            }
            Node::Loop { header, body, .. } => {
                self.bounded_loop(header, body, node.has(&Stmt::Barrier) || node.has(&Stmt::warp_barrier()))?
            }
            Node::Plain(stmt) => vec![stmt.clone()],
            Node::Team(body) => vec![Stmt::Team(self.nodes(body)?)],
            Node::Critical(body) => vec![Stmt::Critical(self.nodes(body)?)],
        })
    }

    /// A superset of the values of this loop and those around it at which some statement of `body` runs.
    fn reach(&self, header: &Loop, body: &'a [Node], is_uniform: bool) -> Set {
        self.reach_of(header, body, is_uniform, |_| true)
    }

    /// The same, for the statements whose purpose `counts`.
    fn reach_of(&self, header: &Loop, body: &'a [Node], is_uniform: bool, counts: fn(Purpose) -> bool) -> Set {
        let threads = self.outer.iter().copied().chain([header]).filter(|each| is_uniform && each.is_thread());
        let threads: Vec<&Name> = threads.map(|each| &each.name).collect();
        let mut domains: Vec<(&Cond, Vec<&Name>)> = Vec::new();
        for_each_leaf(body, &mut Vec::new(), &mut |leaf, path| {
            let own = (&leaf.domain, path.iter().rev().map(|each| &each.name).chain(threads.iter().copied()).collect());
            if counts(leaf.purpose) && !domains.contains(&own) {
                domains.push(own);
            }
        });
        let reached = domains
            .into_iter()
            .map(|(domain, inner)| (self.context.and(domain), inner))
            .filter(|(set, _)| !set.is_empty());
        Set::union_of(reached.map(|(set, inner)| set.shadow(inner)))
    }

    fn bounded_loop(&self, header: &'a Loop, body: &'a [Node], has_barrier: bool) -> Result<Block> {
        let (var, reach) = (&header.name, self.reach(header, body, has_barrier));
        if reach.is_empty() {
            return Ok(Vec::new());
        }
        let (mut lower, mut upper, guard) = reach.hull().given(&self.context).linear_part().bounds_on(var);
        let is_rolled = header.may_roll && self.rolled.contains(var);
        // Registers need constant subscripts, and threads a block of one shape, so on a GPU the tests go inside.
        if let (Some(extent), true) = (header.extent, self.target == Target::Cuda && is_tile(header) && !is_rolled) {
            (lower, upper) = (vec![0.into()], vec![(extent - 1).into()]);
        }
        let in_range = lower.iter().map(|low| Cond::at_most(low.clone(), Index::var(var)));
        let in_range = in_range.chain(upper.iter().map(|high| Cond::at_most(Index::var(var), high.clone())));
        let mut inside = Scanner {
            context: self.context.and(&guard).and(&Cond::all(in_range.map(without_rounding))),
            ..self.clone()
        };
        inside.outer.push(header);
        if lower.is_empty() || upper.is_empty() {
            // The statements have no bound in common, as with `i < n` beside `i < m`. A copy runs in the hull of those
            // that use it, which then has no bound at all, so only they count.
            let computing = self.reach_of(header, body, has_barrier, |purpose| purpose == Purpose::Compute);
            let needed = if computing.is_empty() { &reach } else { &computing };
            let pieces: Vec<_> =
                needed.shadow([]).to_cond().disjuncts().iter().map(|piece| piece.bounds_on(var)).collect();
            if pieces.iter().any(|(low, high, _)| low.is_empty() || high.is_empty()) {
                return Err(Error::internal(format!("the loop `{var}` has no bound")));
            }
            lower.push(Index::least(pieces.iter().map(|(low, ..)| Index::greatest(low.clone()))));
            upper.push(Index::greatest(pieces.iter().map(|(_, high, _)| Index::least(high.clone()))));
        }
        let mut whole = For {
            var: var.clone(),
            lower: Index::greatest(lower),
            upper: Index::least(upper),
            kind: if is_rolled { LoopKind::Sequential } else { header.kind.clone() },
            is_run: matches!(header.role, LoopRole::RunOf(_)),
            body: Vec::new(),
        };
        let trips = whole.trips();
        if let LoopKind::Grid { blocks: blocks @ None, covers, .. } = &mut whole.kind {
            *covers = true;
            let grid: Vec<&Name> = inside.outer.iter().filter(|each| each.is_grid()).map(|each| &each.name).collect();

            *blocks = Some(match grid.iter().any(|name| trips.mentions(name)) {
                true => {
                    let (low, high) = reach.range(&Index::var(var), grid);
                    high - low + 1
                }
                false => trips,
            });
        }
        inside.shares_products |= header.is_grid() && inside.can_share_products(body);
        let mut versions = inside.versions(whole, body)?;
        for stmt in &mut versions {
            if let Stmt::For(each) = stmt
                && each.var == *var
            {
                each.body.splice(0..0, header.pragmas.iter().cloned().map(Stmt::Pragma));
            }
        }
        Ok(Stmt::when(guard, versions))
    }

    /// The loop `whole` around `body`, once for full tiles and once for the others if it has both.
    fn versions(&self, whole: For, body: &'a [Node]) -> Result<Block> {
        let Some(version) = self.version(body) else {
            return Ok(finish(For { body: self.nodes(body)?, ..whole }));
        };
        let ((then, otherwise), is_full) = (self.both_sides(&version, body)?, version.is_full);
        let (lower, upper, rest) = is_full.bounds_on(&whole.var);
        // Full tiles in the middle get a loop of their own only where the test would be a good part of an iteration.
        let is_innermost =
            !then.iter().any(|stmt| stmt.any(&|it| matches!(it, Stmt::For(each) if each.constant_trips().is_none())));
        let is_cut = lower.is_empty() || (is_innermost && self.target == Target::Cpu);
        if is_cut && lower.len() + upper.len() > 0 && rest.is_true() && whole.kind == LoopKind::Sequential {
            let part = |lower: Index, upper: Index, body: &Block| {
                finish(For { lower, upper, body: body.clone(), ..whole.clone() })
            };
            let first_full = Index::greatest(lower.iter().cloned().chain([whole.lower.clone()]));
            let last_full = Index::least(upper.iter().cloned().chain([whole.upper.clone()]));
            let mut parts = Vec::new();
            if !lower.is_empty() {
                parts =
                    part(whole.lower.clone(), Index::least([first_full.clone() - 1, whole.upper.clone()]), &otherwise);
            }
            parts.extend(part(first_full.clone(), last_full, &then));
            if !upper.is_empty() {
                parts.extend(part(
                    Index::greatest([Index::least(upper) + 1, first_full]),
                    whole.upper.clone(),
                    &otherwise,
                ));
            }
            return Ok(parts);
        }
        Ok(finish(For { body: vec![Stmt::If { test: Expr::Test(is_full), then, otherwise }], ..whole }))
    }

    /// Whether the kernel with this `body` has long products, and those are the same in a partial block as in a full one.
    /// Those on tensor cores come to few instructions.
    fn can_share_products(&self, body: &'a [Node]) -> bool {
        let mut has_product = false;
        for_each_leaf(body, &mut Vec::new(), &mut |leaf, path| {
            let is_on_tensor_cores = path.iter().filter_map(|each| each.block_options()).any(|it| it.tensor_cores);
            has_product |= is_long_product(leaf, path) && !is_on_tensor_cores;
        });
        let is_innermost = !body.iter().any(is_grid_loop);
        has_product && is_innermost && self.version_by(body, &|leaf, path, _| is_long_product(leaf, path)).is_none()
    }

    /// The test, on the loops so far, that the tiles in `body` are full; `None` if it is known already.
    fn version(&self, body: &'a [Node]) -> Option<Version> {
        let innermost = self.outer.last()?;
        // A kernel's grid and thread loops stay a perfect nest.
        if (is_tile(innermost) && self.target == Target::Cuda) || body.iter().any(is_grid_loop) {
            return None;
        }
        if !self.shares_products {
            return self.version_by(body, &|_, _, _| true);
        }
        // The loop over the tiles of a sum still sets its last one apart.
        let is_along_sum = |test: &Cond| !innermost.is_grid() && test.mentions(&innermost.name);
        self.version_by(body, &|leaf, path, test| is_long_product(leaf, path) || is_along_sum(test))
    }

    /// The same, of only those tests of leaves that are `wanted`.
    fn version_by(&self, body: &'a [Node], wanted: &dyn Fn(&Leaf, &[&Loop], &Cond) -> bool) -> Option<Version> {
        let limit = if self.target == Target::Cuda { 2 } else { MAX_PARTIAL_VERSIONS };
        if self.partial_versions >= limit {
            return None;
        }
        let mut tests: Vec<(Cond, Name)> = Vec::new();
        let (mut plain_unrolls, mut computes) = (Names::new(), false);
        for_each_leaf(body, &mut Vec::new(), &mut |leaf, _| computes |= leaf.purpose == Purpose::Compute);
        for_each_leaf(body, &mut Vec::new(), &mut |leaf, path| {
            // Copies get versions of their own, so that a padded register tile is compiled only once.
            if computes && leaf.purpose != Purpose::Compute && self.target == Target::Cpu {
                return;
            }
            let threads = self.outer.iter().copied().filter(|each| each.is_thread());
            let tile: Vec<&Loop> = threads
                .chain(path.iter().copied().filter(|each| is_tile(each) && !self.rolled.contains(&each.name)))
                .collect();
            // A launch lasts as long as its slowest block, so on a GPU the blocks at the edge stay unrolled.
            plain_unrolls.extend(
                tile.iter().filter(|each| each.may_roll && self.target == Target::Cpu).map(|each| each.name.clone()),
            );
            for part in leaf.domain.without_extremes().conjuncts() {
                let Some(outermost) = tile.iter().find(|each| part.mentions(&each.name)) else { continue };
                let test = (for_whole_tile(&part, &tile), outermost.name.clone());
                if !test.0.is_true()
                    && !test.0.is_false()
                    && !path.iter().any(|each| test.0.mentions(&each.name))
                    && !tests.contains(&test)
                    && wanted(leaf, path, &test.0)
                {
                    tests.push(test);
                }
            }
        });
        tests.retain(|(test, _)| !self.context.implies(test) && !self.context.and(test).is_empty());
        let (all, rolled): (Vec<Cond>, Names) = tests.into_iter().unzip();
        let full = Set::new(&Cond::all(all));
        let is_possible = !rolled.is_empty() && !full.intersect(&self.context).is_empty();
        is_possible.then(|| Version { is_full: full.given(&self.context), rolled: &rolled | &plain_unrolls })
    }
}

/// `x <= floor(y / d)` as `d * x <= y`, which isl handles without a division.
fn without_rounding(bound: Cond) -> Cond {
    let Cond::NonNegative(value) = &bound else { return bound };
    let (rounded, rest) = value.partition(|atom, _| atom.as_var().is_none());
    match rounded.terms() {
        [(Atom::Floor(dividend, divisor), 1)] => Cond::non_negative(rest * *divisor + dividend.clone()),
        [(Atom::Floor(dividend, divisor), -1)] => {
            Cond::non_negative(rest * *divisor - dividend.clone() + (divisor - 1))
        }
        _ => bound,
    }
}

/// Drops a loop that has nothing to do, or a single iteration.
fn finish(mut each: For) -> Block {
    let is_mapped = matches!(
        each.kind,
        LoopKind::Grid { .. } | LoopKind::Thread { .. } | LoopKind::Cooperative | LoopKind::Parallel { .. }
    );
    let does_work = |stmt: &Stmt| match stmt {
        Stmt::Call(intrinsic, _) => !intrinsic.only_orders(),
        _ => matches!(stmt, Stmt::Assign { .. }),
    };
    match each.constant_trips() {
        _ if !each.body.iter().any(|stmt| stmt.any(&does_work)) => Vec::new(),
        Some(..=0) => Vec::new(),
        Some(1) if !is_mapped => {
            substitute(&mut each.body, &Substitution::from([(each.var, each.lower)]));
            Stmt::braced(each.body)
        }
        _ => vec![Stmt::For(each)],
    }
}
