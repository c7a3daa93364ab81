//! Shows that a team gives the result that one thread would, in whatever way its iterations are dealt out.
//!
//! Code in a team is either shared out, by `for` or `single`, or *replicated*: each thread runs all of it. Replicated
//! code gives each thread's private variables the same values. A private variable that a shared-out loop writes must
//! belong to one iteration, or else be a *partial result*: one that the loops only accumulate into, and that replicated
//! code only resets, and merges into shared memory.

use super::folds::{Fold, Update, only_folds, updates_of};
use super::{Construct, Kind, PrivateCopy, add_variable_like};
use crate::frontend::lower::{Lowered, Lowering, obstacle};
use crate::ir::{Block, Stmt, arrays_read, for_each_access, for_each_stmt, references, remove_dead_stores};
use crate::math::{Name, Names};
use std::collections::BTreeMap;

pub fn depends_on_threads<T>(offset: usize, variable: &str) -> Lowering<T> {
    let cause = format!("what the private `{variable}` holds may depend on which iterations a thread runs");
    obstacle(offset, format!("{cause}; set it in each iteration before it is read, or use `reduction`"))
}

pub fn arrays_written(block: &[Stmt]) -> Names {
    references(block).into_iter().filter(|it| it.writes).map(|it| it.access.array).collect()
}

fn declared_in(block: &[Stmt]) -> Names {
    let mut names = Names::new();
    for_each_stmt(block, &mut |stmt| {
        if let Stmt::Declare(name) = stmt {
            names.insert(name.clone());
        }
    });
    names
}

/// Checks each `parallel` and each reduction in `block`, innermost first.
pub fn check_constructs(block: &mut Block, lowered: &mut Lowered) -> Lowering<()> {
    for stmt in block {
        stmt.blocks_mut().into_iter().try_for_each(|inner| check_constructs(inner, lowered))?;
        let Stmt::Scope { label, body } = stmt else { continue };
        let Some(Construct { kind, offset, reductions }) = lowered.openmp.by_label.get(label) else { continue };
        if let Some((name, _)) = reductions.iter().find(|(name, fold)| !is_reduced(body, name, *fold)) {
            let variable = &lowered.memory[name].path.text;
            let cause = format!("`{variable}` is used otherwise than its `reduction` says");
            return obstacle(
                *offset,
                format!("{cause}, so the result depends on the threads; only accumulate into it"),
            );
        } else if matches!(kind, Kind::Team) {
            let (offset, reduced) = (*offset, reductions.iter().map(|(name, _)| name.clone()).collect());
            check_team(body, lowered, offset, &Names::new(), reduced)?;
        }
    }
    Ok(())
}

/// Whether `body` has the same effect on `name` as on copies of it that are folded in afterwards.
fn is_reduced(body: &[Stmt], name: &Name, fold: Fold) -> bool {
    if let Some(updates) = updates_of(body, name) {
        return updates.iter().all(|update| update.fold == fold);
    }
    // An extreme may be spelt in any way, as through a function, if its partial results reach nothing else.
    let others = &(&arrays_written(body) - &declared_in(body)) - &Names::from([name.clone()]);
    matches!(fold, Fold::Min | Fold::Max)
        && arrays_read(body).contains(name)
        && !arrays_read(&remove_dead_stores(body, others)).contains(name)
}

/// Checks the `body` of a team, and gives iterations their own variables. `outside` are the private variables that it
/// does not declare, and `reduced` those of the team's `reduction`. Returns those that differ by thread at the end.
pub fn check_team(
    body: &mut Block,
    lowered: &mut Lowered,
    offset: usize,
    outside: &Names,
    reduced: Names,
) -> Lowering<Names> {
    let mut uses = BTreeMap::new();
    references(body).into_iter().for_each(|it| *uses.entry(it.access.array).or_default() += 1);
    let (private, (partial, initialized, read_by_all, divergent)) = (outside | &declared_in(body), Default::default());
    let mut team =
        Team { lowered, offset, outside, private, reduced, uses, partial, initialized, read_by_all, divergent };
    team.survey(body);
    team.separate_iterations(body)?;
    team.check_replicated(body, false)?;
    let mut divergent = team.partial.keys().cloned().collect::<Names>();
    divergent.extend(team.divergent_after(body, Names::new())?);
    Ok(divergent)
}

struct Team<'t, 'a> {
    lowered: &'t mut Lowered<'a>,
    offset: usize,
    outside: &'t Names,
    private: Names,
    reduced: Names,
    /// How many references the team has to each array.
    uses: BTreeMap<Name, usize>,
    partial: BTreeMap<Name, Fold>,
    /// The variables that are written outside the shared-out loops.
    initialized: Names,
    /// The variables that replicated code reads.
    read_by_all: Names,
    /// For each shared-out loop, the private variables that differ by thread after it.
    divergent: BTreeMap<usize, Names>,
}

impl Team<'_, '_> {
    fn kind(&self, stmt: &Stmt) -> Option<&Kind> {
        self.lowered.openmp.of(stmt).map(|construct| &construct.kind)
    }

    fn place(&self, stmt: &Stmt) -> usize {
        match (stmt, self.lowered.openmp.of(stmt)) {
            (_, Some(construct)) => construct.offset,
            (Stmt::Assign { origin, .. } | Stmt::While { origin, .. }, _) => *origin,
            _ => self.offset,
        }
    }

    fn depends_on_threads<T>(&self, stmt: &Stmt, name: &str) -> Lowering<T> {
        depends_on_threads(self.place(stmt), &self.lowered.memory[name].path.text)
    }

    /// The private variables that `block` writes, and that outlive it.
    fn changed_by(&self, block: &[Stmt]) -> Names {
        &(&arrays_written(block) & &self.private) - &declared_in(block)
    }

    /// Finds `partial`, `initialized` and `read_by_all`.
    fn survey(&mut self, block: &[Stmt]) {
        for stmt in block {
            match (stmt, self.kind(stmt)) {
                (Stmt::Scope { body, .. }, Some(Kind::Loop { .. })) => {
                    for name in self.changed_by(body) {
                        let first = updates_of(body, &name).and_then(|updates| updates.into_iter().next());
                        if let Some(Update { fold, .. }) = first.filter(|it| only_folds(body, &name, it.fold)) {
                            self.partial.insert(name, fold);
                        }
                    }
                }
                (_, Some(Kind::Team | Kind::Once { .. })) => {
                    self.initialized.extend(arrays_written(std::slice::from_ref(stmt)))
                }
                _ => {
                    if let Stmt::Assign { target, .. } = stmt {
                        self.initialized.insert(target.array.clone());
                    }
                    let is_read = |name: &&Name| stmt.exprs().iter().any(|expr| expr.reads(name));
                    self.read_by_all.extend(self.uses.keys().filter(is_read).cloned());
                    stmt.blocks().into_iter().for_each(|inner| self.survey(inner));
                }
            }
        }
    }

    /// Gives each iteration of a shared-out loop a variable of its own for each private one that it writes.
    fn separate_iterations(&mut self, block: &mut Block) -> Lowering<()> {
        for stmt in block {
            let offset = self.place(stmt);
            match (self.kind(stmt), stmt) {
                (Some(Kind::Team), _) => {}
                (Some(&Kind::Loop { is_pinned }), Stmt::Scope { label, body }) => {
                    let changed = self.changed_by(body);
                    self.separate(body, &changed, offset, is_pinned)?;
                    self.divergent.insert(*label, changed);
                }
                (_, stmt) => stmt.blocks_mut().into_iter().try_for_each(|inner| self.separate_iterations(inner))?,
            }
        }
        Ok(())
    }

    /// `whole` is a loop after the statements that start its counters.
    fn separate(&mut self, whole: &mut Block, changed: &Names, offset: usize, is_pinned: bool) -> Lowering<()> {
        let Some((Stmt::While { head, test, body, .. }, start)) = whole.split_last_mut() else { return Ok(()) };
        let inside = references(body);
        for name in changed - &arrays_written(start) {
            let is_tested = test.reads(&name) || head.iter().chain(&*start).any(|stmt| stmt.reads(&name));
            if self.partial.contains_key(&name) && !is_tested {
                continue;
            } else if is_tested {
                return depends_on_threads(offset, &self.lowered.memory[&name].path.text);
            }
            let is_own = !self.outside.contains(&name);
            let is_only_here = inside.iter().filter(|it| it.access.array == name).count() == self.uses[&name];
            let own = if is_own && is_only_here { name.clone() } else { add_variable_like(self.lowered, &name) };
            for_each_access(body, &mut |access| {
                if access.array == name {
                    access.array = own.clone();
                }
            });
            body.insert(0, Stmt::Declare(own.clone()));
            let starts_undefined = is_own && !is_pinned && !self.initialized.contains(&name);
            self.lowered.openmp.copies.push(PrivateCopy { name: own, offset, starts_undefined });
        }
        Ok(())
    }

    /// Checks what each thread does to shared memory and to partial results. `is_exclusive` in `critical` and `atomic`.
    fn check_replicated(&self, block: &[Stmt], is_exclusive: bool) -> Lowering<()> {
        for stmt in block {
            let whole = std::slice::from_ref(stmt);
            let misused = |allows: &dyn Fn(&Name, Fold) -> bool| {
                let mut parts = self.partial.iter();
                let found = parts.find(|(name, fold)| !allows(name, **fold));
                found.map_or(Ok(()), |(name, _)| self.depends_on_threads(stmt, name))
            };
            let merge = Update::of(stmt).filter(|it| self.is_merge(it, is_exclusive));
            match (stmt, self.kind(stmt)) {
                (_, Some(Kind::Loop { .. } | Kind::Once { .. })) => {
                    misused(&|name, fold| only_folds(whole, name, fold))?
                }
                (_, Some(Kind::Team)) => {
                    return obstacle(
                        self.place(stmt),
                        "each thread of a team starts a team here; remove one `parallel`",
                    );
                }
                (Stmt::Scope { body, .. }, Some(Kind::Critical(_) | Kind::Atomic { .. })) => {
                    self.check_replicated(body, true)?
                }
                _ if merge.is_some() => {}
                (Stmt::Assign { target, value, .. }, _) => {
                    misused(&|name, fold| !stmt.reads(name) && (target.array != *name || fold.may_start_from(value)))?;
                    let name = &target.array;
                    // All threads may store the same number, if it cannot follow from what another has stored.
                    let may_race = target.subscripts.is_empty()
                        && !is_exclusive
                        && !self.reduced.contains(name)
                        && !self.read_by_all.contains(name);
                    if !self.private.contains(name) && !may_race {
                        let variable = &self.lowered.memory[name].path.text;
                        let cause = format!("each thread changes `{variable}` here, so their number may matter");
                        return obstacle(
                            self.place(stmt),
                            format!("{cause}; put this under `omp for` or `omp single`"),
                        );
                    }
                }
                _ => {
                    misused(&|name, _| !stmt.exprs().iter().any(|expr| expr.reads(name)))?;
                    stmt.blocks().into_iter().try_for_each(|inner| self.check_replicated(inner, is_exclusive))?;
                }
            }
        }
        Ok(())
    }

    /// Whether the threads' updates of shared memory add up to that of one thread which has done all the work.
    fn is_merge(&self, update: &Update, is_exclusive: bool) -> bool {
        let name = &update.target.array;
        if self.private.contains(name) || !(is_exclusive || self.reduced.contains(name)) {
            return false;
        }
        let reads = |part: &str| update.target.subscripts.iter().chain([&update.operand]).any(|it| it.reads(part));
        match Vec::from_iter(self.partial.iter().filter(|(part, _)| reads(part)))[..] {
            [] => update.fold.ignores_repeats(),
            [(part, fold)] => *fold == update.fold && update.distributes_over(part),
            _ => false,
        }
    }

    /// The private variables that differ by thread after `block`, given those before it. None may be read while it does.
    fn divergent_after(&self, block: &[Stmt], mut divergent: Names) -> Lowering<Names> {
        for stmt in block {
            if let Some(name) = divergent.iter().find(|name| stmt.exprs().iter().any(|expr| expr.reads(name))) {
                return self.depends_on_threads(stmt, name);
            }
            match (stmt, self.kind(stmt)) {
                (Stmt::Assign { target, .. }, _) if target.subscripts.is_empty() => _ = divergent.remove(&target.array),
                (Stmt::Declare(name), _) => _ = divergent.remove(name),
                (Stmt::Scope { label, body }, Some(Kind::Loop { .. })) => {
                    self.divergent_after(body, divergent.clone())?;
                    let changed = self.divergent.get(label).into_iter().flatten();
                    divergent.extend(changed.filter(|name| !self.partial.contains_key(*name)).cloned());
                }
                (Stmt::Scope { body, .. }, Some(Kind::Once { broadcast })) => {
                    let inside = self.divergent_after(body, divergent.clone())?;
                    divergent.extend(self.changed_by(body));
                    divergent.retain(|name| !broadcast.contains(name) || inside.contains(name));
                }
                (Stmt::If { then, otherwise, .. }, _) => {
                    let after_then = self.divergent_after(then, divergent.clone())?;
                    divergent = &after_then | &self.divergent_after(otherwise, divergent)?;
                }
                _ => {
                    // A loop may run again, or not at all, and a scope may be left at any point.
                    let mut known = None;
                    while known != Some(divergent.len()) {
                        known = Some(divergent.len());
                        for inner in stmt.blocks() {
                            divergent.extend(self.divergent_after(inner, divergent.clone())?);
                        }
                    }
                }
            }
        }
        Ok(divergent)
    }
}
