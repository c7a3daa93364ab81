//! A schedule: for each statement, the loops around it and its counters as functions of those loops.
//!
//! It is the inverse of the usual map from instances to time, so a transformation is a substitution, and an instance
//! runs exactly once by construction. The tree is implicit: neighbouring statements share a loop while their
//! [`Loop`]s are equal.

use crate::ir::{Access, Block, BlockOptions, Expr, LoopKind, Reference, Stmt, for_each_stmt, references, substitute};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Substitution};
use crate::model::{Model, primed, priming};
use crate::recipe::Memory;
use std::ops::Range;

#[derive(Clone)]
pub struct Schedule {
    /// In the order in which they run within one iteration.
    pub leaves: Vec<Leaf>,
}

/// A statement, or a piece of one, in its loops: a leaf of the tree of loops.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    pub statement: usize,
    /// That of the statement, with a letter more for each time that it has been split.
    pub name: String,
    /// Outermost first, with distinct names.
    pub loops: Vec<Loop>,
    pub counters: Substitution,
    /// With the statement's domain, these select the values of the loops at which it runs.
    pub constraints: Cond,
    /// The statements that, on the user's word, do not depend on it.
    pub independent: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub name: Name,
    pub role: LoopRole,
    /// Keeps apart neighbouring loops of one name.
    pub serial: usize,
    pub kind: LoopKind,
    /// Its values are known to lie in `0..extent`.
    pub extent: Option<i64>,
    /// It is unrolled only to save loop overhead, which a partial tile can do without.
    pub may_roll: bool,
    /// The step that set its kind.
    pub marked_by: usize,
    pub copies: Vec<Copy>,
    pub prefetches: Vec<Prefetch>,
    pub pragmas: Vec<String>,
}

/// Which step made a loop, and from which loop of the same statement. Nothing may be read from a loop's name instead,
/// since users choose names too.
#[derive(Clone, Debug, PartialEq)]
pub enum LoopRole {
    /// It was not split from another loop: it is the user's, the scheduler's, or made by `wrap` or `block`.
    Plain,
    /// It counts the tiles of that loop, made by `tile` or `diamond`.
    TileOf(Name),
    /// It counts the copies that `unroll` makes.
    UnrollOf(Name),
    /// It counts the copies that `unroll_and_jam` makes.
    JamOf(Name),
    /// It counts the lanes of a vector, made by `vectorize`.
    LaneOf(Name),
    /// It counts the threads of a CUDA block, made by `map`.
    ThreadOf(Name),
    /// It counts the neighbouring iterations that `map` gives to one thread.
    RunOf(Name),
}

/// In each iteration of its loop, what the body uses of `array` is kept `into` other memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Copy {
    pub array: Name,
    pub into: Memory,
    pub pad: Option<i64>,
    pub stages: i64,
    /// The dimension of the array that comes last in the buffer.
    pub fastest: Option<usize>,
    pub shape: Option<BoxShape>,
    pub step: usize,
}

/// A buffer that is the box around some references, whatever the loops around them.
#[derive(Clone, Debug, PartialEq)]
pub struct BoxShape {
    /// Those to redirect; all if there are none.
    pub references: Vec<Access>,
    /// 0 keeps the elements that a stride skips, and above 1 is the distance between the elements of a row.
    pub stride: i64,
    /// Rows grow to a multiple of it, or if it is negative until they have no factor in common with it.
    pub align: i64,
    /// The loops that fill it and those that write it back, if steps have changed them. The counters are
    /// the [`copy_loop`]s.
    pub loops: [Option<Leaf>; 2],
}

/// The name that steps use for the loop along one dimension of a box.
pub fn copy_loop(dimension: usize) -> Name {
    format!("d{dimension}")
}

/// Each iteration of its loop asks the caches for what the iteration `ahead` of it uses of `array`.
#[derive(Clone, Debug, PartialEq)]
pub struct Prefetch {
    pub array: Name,
    pub ahead: i64,
    /// As for `__builtin_prefetch`.
    pub locality: i64,
    pub step: usize,
}

impl Copy {
    /// For a buffer that no step has asked for.
    pub fn plain(into: Memory) -> Copy {
        Copy { array: Name::new(), into, pad: None, stages: 1, fastest: None, shape: None, step: 0 }
    }
}

impl LoopRole {
    /// The loop that this one was split from.
    pub fn source(&self) -> Option<&Name> {
        use LoopRole::*;
        match self {
            Plain => None,
            TileOf(name) | UnrollOf(name) | JamOf(name) | LaneOf(name) | ThreadOf(name) | RunOf(name) => Some(name),
        }
    }

    fn source_mut(&mut self) -> Option<&mut Name> {
        use LoopRole::*;
        match self {
            Plain => None,
            TileOf(name) | UnrollOf(name) | JamOf(name) | LaneOf(name) | ThreadOf(name) | RunOf(name) => Some(name),
        }
    }

    /// What recipes call a new loop with this role. A number follows if the name is taken.
    pub fn usual_name(&self) -> Name {
        let suffix = match self {
            LoopRole::Plain => unreachable!("a plain loop is named by whoever makes it"),
            LoopRole::TileOf(_) => "tile",
            LoopRole::UnrollOf(_) => "unroll",
            LoopRole::JamOf(_) => "jam",
            LoopRole::LaneOf(_) => "lane",
            LoopRole::ThreadOf(_) => "thread",
            LoopRole::RunOf(_) => "run",
        };
        format!("{}_{suffix}", self.source().expect("only a plain loop has no source"))
    }
}

/// Whether neighbouring statements share the loop. The role does not count: after `fuse`, one loop may be the tile of
/// `i` in one statement and of `p` in the next.
impl PartialEq for Loop {
    fn eq(&self, other: &Loop) -> bool {
        let Loop { name, role: _, serial, kind, extent, may_roll, marked_by, copies, prefetches, pragmas } = self;
        (name, serial, kind, extent) == (&other.name, &other.serial, &other.kind, &other.extent)
            && (may_roll, marked_by) == (&other.may_roll, &other.marked_by)
            && (copies, prefetches, pragmas) == (&other.copies, &other.prefetches, &other.pragmas)
    }
}

impl Loop {
    pub fn new(name: &str, serial: usize) -> Loop {
        Loop {
            name: name.to_owned(),
            role: LoopRole::Plain,
            serial,
            kind: LoopKind::Sequential,
            extent: None,
            may_roll: false,
            marked_by: 0,
            copies: Vec::new(),
            prefetches: Vec::new(),
            pragmas: Vec::new(),
        }
    }

    /// Changes its name, and that of the loop that it was split from.
    pub fn rename(&mut self, new_name: &dyn Fn(&Name) -> Name) {
        self.name = new_name(&self.name);
        if let Some(source) = self.role.source_mut() {
            *source = new_name(source);
        }
    }

    pub fn is_parallel(&self) -> bool {
        matches!(self.kind, LoopKind::Parallel { .. })
    }

    pub fn is_grid(&self) -> bool {
        matches!(self.kind, LoopKind::Grid { .. })
    }

    pub fn is_thread(&self) -> bool {
        matches!(self.kind, LoopKind::Thread { .. })
    }

    pub fn block_options(&self) -> Option<BlockOptions> {
        if let LoopKind::Thread { options, .. } = self.kind { Some(options) } else { None }
    }

    pub fn is_in_register_tile(&self) -> bool {
        matches!(self.kind, LoopKind::Unrolled | LoopKind::Vector { .. })
    }

    pub fn within_extent(&self) -> Option<Cond> {
        Some(Cond::between(0, Index::var(&self.name), self.extent? - 1))
    }
}

impl Leaf {
    /// With a loop for each of `counters`.
    pub fn plain(statement: usize, name: &str, counters: &[Name], serials: &[usize]) -> Leaf {
        Leaf {
            statement,
            name: name.to_owned(),
            loops: counters.iter().zip(serials).map(|(name, serial)| Loop::new(name, *serial)).collect(),
            counters: counters.iter().map(|name| (name.clone(), Index::var(name))).collect(),
            constraints: Cond::TRUE,
            independent: Vec::new(),
        }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.loops.iter().position(|each| each.name == name)
    }

    /// Whether it is the statement `name`, or a piece of it.
    pub fn is_called(&self, name: &str) -> bool {
        self.name.strip_prefix(name).is_some_and(|rest| rest.bytes().all(|letter| letter.is_ascii_lowercase()))
    }

    pub fn names(&self) -> Vec<Name> {
        self.loops.iter().map(|each| each.name.clone()).collect()
    }

    /// Changes variables: what was the value of each loop in `old` is now the given function of the loops.
    pub fn substitute(&mut self, old: &Substitution) {
        self.counters.values_mut().for_each(|value| *value = value.substitute(old));
        self.constraints = self.constraints.substitute(old);
    }

    /// Renames all loops at once, wherever they are mentioned.
    pub fn rename_loops(&mut self, new_name: &dyn Fn(&Name) -> Name) {
        self.substitute(
            &self.loops.iter().map(|each| (each.name.clone(), Index::var(&new_name(&each.name)))).collect(),
        );
        self.loops.iter_mut().for_each(|each| each.rename(new_name));
    }

    /// The values of the loops at which it runs.
    pub fn domain(&self, model: &Model) -> Cond {
        model.statements[self.statement].domain.substitute(&self.counters) & self.constraints.clone()
    }

    /// The statement in terms of the loops.
    pub fn body(&self, model: &Model) -> Block {
        let mut body = model.statements[self.statement].body.clone();
        // The statement's own loops get names that no step can have used.
        rename_inner_loops(&mut body);
        substitute(&mut body, &self.counters);
        body
    }

    pub fn references(&self, model: &Model) -> Vec<Reference> {
        references(&self.body(model))
    }

    /// Its references to arrays as the text has them, from left to right. An update `a += b` is `a = a + b`.
    pub fn spelt_references(&self, model: &Model) -> Vec<Access> {
        fn loads(expr: &Expr, found: &mut Vec<Access>) {
            if let Expr::Load(access) = expr {
                found.push(access.clone());
            }
            expr.operands().into_iter().for_each(|operand| loads(operand, found));
        }
        let mut found = Vec::new();
        for_each_stmt(&self.body(model), &mut |stmt| {
            if let Stmt::Assign { target, .. } = stmt {
                found.push(target.clone());
            }
            stmt.exprs().into_iter().for_each(|expr| loads(expr, &mut found));
        });
        found.retain(|access| model.arrays[&access.array].is_outside() && !access.subscripts.is_empty());
        found
    }

    /// Whether the user has said that `sink` does not depend on it.
    pub fn is_independent_of(&self, sink: &Leaf) -> bool {
        self.independent.iter().any(|name| sink.is_called(name))
    }

    /// The `pairs` of a dependence, over the loops of this leaf and the primed loops of `sink`. They come in pieces, since
    /// isl is much faster on a convex set than on a union.
    pub fn pairs_with(&self, sink: &Leaf, pairs: &Cond) -> Vec<Cond> {
        let prime = priming(&sink.names());
        let theirs = sink.counters.iter().map(|(name, value)| (primed(name), value.substitute(&prime)));
        let counters: Substitution = self.counters.clone().into_iter().chain(theirs).collect();
        let runs = self.constraints.clone() & sink.constraints.substitute(&prime);
        pairs.clone().disjuncts().iter().map(|piece| piece.substitute(&counters) & runs.clone()).collect()
    }
}

fn rename_inner_loops(block: &mut Block) {
    for stmt in block {
        if let Stmt::For(each) = stmt {
            let own = format!("0{}", each.var);
            substitute(&mut each.body, &Substitution::from([(each.var.clone(), Index::var(&own))]));
            each.var = own;
        }
        stmt.blocks_mut().into_iter().for_each(rename_inner_loops);
    }
}

impl Schedule {
    /// The order of the user's text.
    pub fn original(model: &Model) -> Schedule {
        let leaf = |(statement, own): (usize, &crate::model::Statement)| {
            Leaf::plain(statement, &own.name, &own.counters, &own.serials)
        };
        Schedule { leaves: model.statements.iter().enumerate().map(leaf).collect() }
    }

    pub fn all(&self) -> Range<usize> {
        0..self.leaves.len()
    }

    /// How many loops are around all of `leaves`.
    pub fn shared_depth(&self, leaves: Range<usize>) -> usize {
        let first = &self.leaves[leaves.start].loops;
        self.leaves[leaves]
            .iter()
            .map(|leaf| first.iter().zip(&leaf.loops).take_while(|(a, b)| a == b).count())
            .min()
            .unwrap_or(0)
    }

    /// Divides `leaves`, which share `depth` loops, into the loops and the single statements at that depth.
    pub fn children(&self, leaves: Range<usize>, depth: usize) -> Vec<Range<usize>> {
        let loop_of = |at: usize| self.leaves[at].loops.get(depth);
        let mut children: Vec<Range<usize>> = Vec::new();
        for at in leaves {
            match children.last_mut() {
                Some(last) if loop_of(at).is_some() && loop_of(last.start) == loop_of(at) => last.end = at + 1,
                _ => children.push(at..at + 1),
            }
        }
        children
    }

    /// The leaves that share `depth` loops with the leaf `at`.
    pub fn sharing(&self, at: usize, depth: usize) -> Range<usize> {
        let shares = |other: &usize| self.shared_depth(at.min(*other)..at.max(*other) + 1) >= depth;
        (0..at).rev().take_while(shares).last().unwrap_or(at)
            ..(at + 1..self.leaves.len()).take_while(shares).last().unwrap_or(at) + 1
    }

    /// The values of the loop at `depth` and of those around it at which some of `leaves` run.
    pub fn values_of(&self, model: &Model, leaves: Range<usize>, depth: usize) -> Set {
        let own = |leaf: &Leaf| Set::new(&leaf.domain(model)).exists(&leaf.names()[depth + 1..]);
        Set::union_of(self.leaves[leaves].iter().map(own))
    }

    pub fn unused_serial(&self) -> usize {
        self.leaves.iter().flat_map(|leaf| &leaf.loops).map(|each| each.serial + 1).max().unwrap_or(0)
    }
}
