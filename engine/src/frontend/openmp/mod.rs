//! The user's OpenMP.
//!
//! A region is modelled as a team of one thread would run it. `lower::constructs` makes the private copies, and leaves
//! each construct as a [`Stmt::Scope`] whose label is in [`Constructs`]. `teams` shows that any number of threads would
//! give the same result, and `neighbours` finds what the export owes to the threads outside the region.

mod directive;
mod folds;
mod neighbours;
mod teams;

pub use directive::{Clause, Directive, goes_with_region};
pub use folds::Fold;

use super::lower::{Lowered, Lowering, Memory, obstacle};
use super::site::Site;
use crate::ir::{Access, Block, Stmt, Type, for_each_stmt};
use crate::math::{Name, Names, fresh_name};
use crate::model::Model;
use crate::recipe::{Action, Step};
use crate::syntax::CType;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// What the call of a region has to do about other threads.
#[derive(Clone, Default)]
pub struct Sharing {
    /// The region has an `omp for` without its `parallel`, so all threads of the caller's team enter it together.
    pub is_team_work: bool,
    /// For such a region, the scalars that it sets and that each thread has a copy of.
    pub broadcast: Names,
    /// The name of the `critical` that other threads may rely on, which is empty for the unnamed one.
    pub lock: Option<String>,
    /// The arrays that it only adds to, and that other threads may be adding to atomically.
    pub atomic_sums: Names,
    /// For each loop that the text shares out, its origin, and those of the assignments in it.
    pub(super) loops: Vec<(usize, BTreeSet<usize>)>,
}

impl Sharing {
    /// Steps that put threads on the loops that have them in the text. `counter` names the loop at an origin.
    pub(super) fn steps(&self, model: &Model, counter: impl Fn(usize) -> Option<Name>) -> Vec<Step> {
        let mut steps = Vec::new();
        for (origin, assignments) in &self.loops {
            let Some(name) = counter(*origin) else { continue };
            let is_inside = |stmt: &Stmt| matches!(stmt, Stmt::Assign { origin, .. } if assignments.contains(origin));
            let inside = model.statements.iter().filter(|statement| {
                statement.counters.contains(&name) && statement.body.iter().any(|stmt| stmt.any(&is_inside))
            });
            let within: Vec<Name> = inside.map(|statement| statement.name.clone()).collect();
            if !within.is_empty() {
                steps.push(Step { action: Action::Parallel { r#loop: name, dynamic: false }, within });
            }
        }
        steps
    }
}

/// What lowering has found of OpenMP.
#[derive(Default)]
pub struct Constructs {
    pub by_label: BTreeMap<usize, Construct>,
    /// The variables that stand for private copies.
    pub copies: Vec<PrivateCopy>,
    /// The tokens of the pragmas that are accounted for.
    pub pragmas: BTreeSet<usize>,
    /// In a build that ignores the pragmas, the region would mean something else.
    pub needs_openmp: bool,
    /// One thread swaps pointers for its team.
    pub swaps_once: bool,
    /// The variables from outside that each thread of the caller's team has its own of.
    pub private_to_callers: Vec<String>,
}

pub struct Construct {
    pub kind: Kind,
    /// The place to blame.
    pub offset: usize,
    pub reductions: Vec<(Name, Fold)>,
}

pub enum Kind {
    /// `parallel`.
    Team,
    /// `for`. It is pinned if its clauses tell which iterations one thread runs in a row.
    Loop {
        is_pinned: bool,
    },
    /// `simd`.
    Lanes,
    /// `single` or `master`, with the variables of `copyprivate`.
    Once {
        broadcast: Names,
    },
    Barrier,
    Critical(String),
    Atomic {
        is_update: bool,
    },
}

/// A variable that the model gives no value at the start of a construct, or of an iteration.
pub struct PrivateCopy {
    pub name: Name,
    pub offset: usize,
    /// Under OpenMP it has none there either, so a correct program does not read it before setting it.
    pub starts_undefined: bool,
}

impl Constructs {
    fn of(&self, stmt: &Stmt) -> Option<&Construct> {
        if let Stmt::Scope { label, .. } = stmt { self.by_label.get(label) } else { None }
    }

    /// Whether a construct that `is_wanted` is in `block` outside any `parallel`.
    fn find_orphan(&self, block: &[Stmt], is_wanted: &dyn Fn(&Kind) -> bool) -> Option<&Construct> {
        block.iter().find_map(|stmt| match self.of(stmt) {
            Some(construct) if is_wanted(&construct.kind) => Some(construct),
            Some(Construct { kind: Kind::Team, .. }) => None,
            _ => stmt.blocks().into_iter().find_map(|inner| self.find_orphan(inner, is_wanted)),
        })
    }
}

/// Takes the constructs out of `lowered`, or says why the result may depend on the threads. `tokens` are the region's.
pub fn resolve<'a>(site: &Site<'a, '_>, lowered: &mut Lowered<'a>, tokens: &Range<usize>) -> Lowering<Sharing> {
    let inlined = lowered.inlined.iter().map(|function| site.unit.tokens_in(site.tree[function.body].span.clone()));
    let mut all = inlined.chain([tokens.clone()]).flat_map(|tokens| Directive::among(site.unit, tokens));
    if let Some(stray) = all.find(|directive| !lowered.openmp.pragmas.contains(&directive.token)) {
        return obstacle(site.offset, format!("`{}` stands where it cannot be tuned; move it", stray.name()));
    }
    let neighbours = neighbours::Neighbours::new(site, tokens);
    neighbours.check_call(lowered)?;
    if lowered.openmp.by_label.is_empty() {
        return Ok(Sharing::default());
    }
    let sharing = Sharing { loops: shared_loops(lowered), ..neighbours.sharing(lowered)? };
    let body = std::mem::take(&mut lowered.body);
    lowered.body = flatten(body, lowered);
    Ok(sharing)
}

fn shared_loops(lowered: &Lowered) -> Vec<(usize, BTreeSet<usize>)> {
    let mut loops = Vec::new();
    for_each_stmt(&lowered.body, &mut |stmt| {
        if !matches!(lowered.openmp.of(stmt), Some(Construct { kind: Kind::Loop { .. }, .. })) {
            return;
        }
        let (mut outermost, mut assignments) = (None, BTreeSet::new());
        for_each_stmt(std::slice::from_ref(stmt), &mut |inner| match inner {
            Stmt::While { origin, .. } => outermost = outermost.or(Some(*origin)),
            Stmt::Assign { origin, .. } => drop(assignments.insert(*origin)),
            _ => {}
        });
        loops.extend(outermost.map(|origin| (origin, assignments)));
    });
    loops
}

fn flatten(block: Block, lowered: &mut Lowered) -> Block {
    let mut flat = Vec::new();
    for mut stmt in block {
        for inner in stmt.blocks_mut() {
            *inner = flatten(std::mem::take(inner), lowered);
        }
        let reductions = lowered.openmp.of(&stmt).map(|construct| construct.reductions.clone());
        let (Some(reductions), Stmt::Scope { body, .. }) = (reductions, &mut stmt) else {
            flat.push(stmt);
            continue;
        };
        let mut body = std::mem::take(body);
        for (name, fold) in reductions {
            if let (Fold::Logic(op), Memory { rank: 0, element, .. }) = (fold, &lowered.memory[&name]) {
                let (target, truth) = (Access::scalar(&name, *element), add_variable_like(lowered, &name));
                lowered.memory.entry(truth.clone()).and_modify(|memory| {
                    (memory.element, memory.path.ty) = (Type::I32, CType::scalar(Type::I32));
                });
                body = folds::with_logic_as_extreme(body, &target, op, &truth);
                lowered.openmp.needs_openmp = true;
            }
        }
        flat.extend(body);
    }
    flat
}

/// A new variable of the region with the type of `name`.
fn add_variable_like(lowered: &mut Lowered, name: &Name) -> Name {
    let fresh = fresh_name(name, |it| lowered.memory.contains_key(it) || lowered.constants.contains_key(it));
    let like = &lowered.memory[name];
    let mut memory = Memory { path: like.path.clone(), ..*like };
    memory.path.root = None;
    lowered.memory.insert(fresh.clone(), memory);
    fresh
}

/// Makes the tests that need the model. Returns whether the region means something else without OpenMP.
pub fn confirm(lowered: &Lowered, model: &mut Model) -> Lowering<bool> {
    let mut needs_openmp = lowered.openmp.needs_openmp;
    for PrivateCopy { name, offset, starts_undefined } in &lowered.openmp.copies {
        if crate::ir::is_set_first(&lowered.body, name) && lowered.memory[name].rank == 0 {
            continue;
        } else if model.arrays.contains_key(name) && model.is_live_in(name) {
            if !starts_undefined {
                return teams::depends_on_threads(*offset, &lowered.memory[name].path.text);
            }
            needs_openmp = true;
        }
    }
    let adds_to_shared_array = |construct: &Construct| {
        matches!(construct.kind, Kind::Atomic { .. } | Kind::Critical(_))
            || construct.reductions.iter().any(|(name, _)| lowered.memory[name].rank > 0)
    };
    model.allows_atomics = lowered.openmp.by_label.values().any(adds_to_shared_array);
    Ok(needs_openmp)
}
