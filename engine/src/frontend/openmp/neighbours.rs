//! The threads outside a region: those of a team that it stands in, and any that run at the same time.

use super::folds::{Fold, only_folds};
use super::teams::{arrays_written, check_constructs, check_team};
use super::{Construct, Directive, Kind, Sharing};
use crate::frontend::Edition;
use crate::frontend::attributes::declaration_has;
use crate::frontend::binding::goes_on_counting;
use crate::frontend::liveness::{Liveness, is_dead_after};
use crate::frontend::lower::{Lowered, Lowering, Memory, obstacle};
use crate::frontend::site::Site;
use crate::ir::{Stmt, for_each_stmt, is_set_first, references};
use crate::math::Names;
use crate::syntax::{CType, ExpressionKind, Variable};
use std::ops::Range;

pub struct Neighbours<'s, 'a, 'u> {
    site: &'s Site<'a, 'u>,
    /// The region's tokens.
    tokens: Range<usize>,
    /// The directives around the region in its function, outermost first.
    around: Vec<Directive>,
}

impl<'s, 'a, 'u> Neighbours<'s, 'a, 'u> {
    pub fn new(site: &'s Site<'a, 'u>, tokens: &Range<usize>) -> Self {
        let statements = site.tree.statements.iter().filter(|statement| statement.span.contains(&site.offset));
        let mut around = Vec::from_iter(statements.flat_map(|statement| Directive::of(site.unit, statement)));
        around.retain(|directive| directive.token < tokens.start && !directive.is("barrier"));
        around.sort_by_key(|directive| directive.token);
        Neighbours { site, tokens: tokens.clone(), around }
    }

    fn span(&self) -> Range<usize> {
        self.site.unit.span_of(&self.tokens)
    }

    /// The call passes the globals that inlined functions use, so the clauses around it must not change their meaning.
    pub fn check_call(&self, lowered: &Lowered) -> Lowering<()> {
        let tree = self.site.tree;
        let bodies = lowered.inlined.iter().flat_map(|function| tree.expressions_in(&tree[function.body]));
        for expression in bodies.filter(|_| !self.around.is_empty()) {
            let ExpressionKind::Variable(id) = expression else { continue };
            let Variable { name, persists, .. } = &tree[*id];
            let hides = |directive: &&Directive| {
                let needs_clause = directive.clause("default").is_some_and(|it| it.arguments != ["shared"]);
                directive.privatizes(name) || (needs_clause && !directive.lists(&["shared"], name))
            };
            if let Some(directive) = self.around.iter().find(hides).filter(|_| *persists) {
                let cause = format!("a called function uses the global `{name}`, which `{}` hides", directive.name());
                return obstacle(self.site.offset, format!("{cause}; list it as `shared`"));
            }
        }
        Ok(())
    }

    /// Checks all constructs of the region, and finds what its call has to do.
    pub fn sharing(&self, lowered: &mut Lowered<'a>) -> Lowering<Sharing> {
        let is_team_work = self.is_team_work(lowered)?;
        if is_team_work && lowered.openmp.swaps_once {
            // Each thread that makes the call does what is left of the swaps.
            return obstacle(self.site.offset, "one thread swaps pointers here; tune the `parallel` around it too");
        }
        let has_team = is_team_work || lowered.openmp.by_label.values().any(|it| matches!(it.kind, Kind::Team));
        let mut variables = lowered.named.values().filter_map(|path| path.root);
        if let Some(Variable { name, .. }) = variables.find(|it| has_team && self.is_thread_local(it)) {
            let cause = format!("each thread keeps a `{name}` of its own from one `parallel` to the next");
            return obstacle(self.site.offset, format!("{cause}; make it `private`, or declare it in the loop"));
        }
        let mut sharing = Sharing { is_team_work, ..Sharing::default() };
        self.find_exclusion(lowered, &mut sharing)?;
        let mut body = std::mem::take(&mut lowered.body);
        if has_team && self.site.edition > Edition::First {
            self.drop_idle_counts(&mut body, lowered);
        }
        check_constructs(&mut body, lowered)?;
        if is_team_work {
            sharing.broadcast = self.check_callers_team(&mut body, lowered)?;
        }
        lowered.body = body;
        Ok(sharing)
    }

    /// Leaves out the `static` scalars of the function that nothing ever looks at, such as a count of calls. Each thread
    /// may be changing one, which would otherwise make the result depend on their number.
    fn drop_idle_counts(&self, body: &mut Vec<Stmt>, lowered: &mut Lowered) {
        let (unit, function) = (self.site.unit, &self.site.around.body);
        let is_only_here = |variable: &Variable| {
            let elsewhere = unit.tokens_in(function.clone()).filter(|at| !self.tokens.contains(at));
            variable.offset.is_some_and(|offset| function.contains(&offset))
                && declaration_has(unit, variable, &["static"])
                && elsewhere.filter(|at| unit.spelling(*at) == variable.name).count() == 1
        };
        let reduced: Names =
            lowered.openmp.by_label.values().flat_map(|it| &it.reductions).map(|(name, _)| name.clone()).collect();
        lowered.memory.retain(|name, Memory { path, rank, .. }| {
            let is_candidate = *rank == 0 && path.is_plain() && path.root.is_some_and(is_only_here);
            if !is_candidate || reduced.contains(name) || !only_folds(body, name, Fold::Sum) {
                return true;
            }
            remove_stores(body, name);
            false
        });
    }

    /// Whether the region shares out work among the threads of its caller.
    fn is_team_work(&self, lowered: &Lowered) -> Lowering<bool> {
        // The call waits for the whole team, which is only right if the original is sure to need it.
        fn surely_shares_out(block: &[Stmt], lowered: &Lowered) -> bool {
            block.iter().take_while(|stmt| !stmt.escapes()).any(|stmt| match (stmt, lowered.openmp.of(stmt)) {
                (_, Some(construct)) => matches!(construct.kind, Kind::Loop { .. }),
                (Stmt::While { .. } | Stmt::Scope { .. }, _) => {
                    stmt.blocks().into_iter().any(|body| surely_shares_out(body, lowered))
                }
                // The turns of a rotation all have the same constructs.
                (Stmt::If { test, then, .. }, _) if lowered.rotation.iter().any(|it| test.reads(&it.counter)) => {
                    surely_shares_out(then, lowered)
                }
                _ => false,
            })
        }
        if surely_shares_out(&lowered.body, lowered) {
            return Ok(true);
        }
        match lowered.openmp.find_orphan(&lowered.body, &|kind| !matches!(kind, Kind::Team | Kind::Lanes)) {
            Some(Construct { offset, .. }) => obstacle(
                *offset,
                "this OpenMP involves threads that may be anywhere outside the loop; tune the `parallel` around it too",
            ),
            None => Ok(false),
        }
    }

    fn is_thread_local(&self, variable: &Variable) -> bool {
        let unit = self.site.unit;
        let is_listed = |directive: Directive| directive.lists(&["threadprivate"], &variable.name);
        variable.persists
            && (declaration_has(unit, variable, &["__thread", "_Thread_local", "thread_local"])
                || Directive::among(unit, 0..self.tokens.end).any(is_listed))
    }

    /// Whether each thread of the team around the region has a `variable` of its own.
    fn is_private(&self, variable: &Variable) -> bool {
        let is_automatic = !variable.persists && !variable.cpp.is_reference;
        let Some(team) = self.around.iter().rfind(|directive| directive.is("parallel")) else {
            return is_automatic;
        };
        let is_declared_inside = variable.offset > Some(self.site.unit.tokens[team.token].span.start);
        let is_private_by_default = team.clause("default").is_some_and(|it| it.arguments.concat().ends_with("private"));
        team.privatizes(&variable.name)
            || (is_declared_inside && is_automatic)
            || (is_private_by_default && !team.lists(&["shared"], &variable.name))
    }

    /// Checks the region as the body of its caller's team. One thread will do its work, with that thread's private
    /// variables. Returns the scalars among them that the other threads must be given afterwards.
    fn check_callers_team(&self, body: &mut Vec<Stmt>, lowered: &mut Lowered<'a>) -> Lowering<Names> {
        let Site { unit, tree, offset, .. } = *self.site;
        let is_private = |Memory { path, .. }: &Memory| {
            let is_own_storage = path.through.is_empty() && !path.is_pointer() && path.computed.is_none();
            is_own_storage && path.root.is_some_and(|root| self.is_private(root))
        };
        let private: Names = lowered.memory.iter().filter(|(_, it)| is_private(it)).map(|(it, _)| it.clone()).collect();
        let named = lowered.named.values().filter(|path| path.root.is_some_and(|root| self.is_private(root)));
        lowered.openmp.private_to_callers = named.map(|path| path.text.clone()).collect();
        let written = &arrays_written(body) & &private;
        let divergent = check_team(body, lowered, offset, &private, Names::new())?;
        let mut broadcast = Names::new();
        for name in private {
            let Memory { path, rank, .. } = &lowered.memory[&name];
            let is_used = body.iter().any(|stmt| stmt.reads(&name) || stmt.writes(&name));
            let is_dead = || path.root.is_some_and(|root| is_dead_after(unit, tree, root, &self.span()));
            let is_set = |stmt: &Stmt| matches!(stmt, Stmt::Assign { target, .. } if target.array == name);
            let ends_alike = !divergent.contains(&name) && body.iter().any(is_set);
            // The call compares the threads' first values of a counter, so all count alike.
            let counts_alike = !divergent.contains(&name) && goes_on_counting(lowered, body, &name);
            if written.contains(&name) && !counts_alike && !(is_set_first(body, &name) && (ends_alike || is_dead())) {
                return super::teams::depends_on_threads(offset, &path.text);
            } else if is_used && *rank > 0 {
                let cause = format!("each thread that shares this loop has an array `{}` of its own", path.text);
                return obstacle(offset, format!("{cause}; make it `static`, or declare it in the loop"));
            } else if !is_used && written.contains(&name) {
                lowered.memory.remove(&name);
            } else if written.contains(&name) {
                broadcast.insert(name);
            }
        }
        Ok(broadcast)
    }

    /// Finds the `critical` and the `atomic` updates whose memory threads outside the region may use too.
    fn find_exclusion(&self, lowered: &Lowered, sharing: &mut Sharing) -> Lowering<()> {
        let liveness = Liveness { unit: self.site.unit, around: self.site.around, region: self.span() };
        let shares_locals = !self.around.is_empty() && !sharing.is_team_work;
        let is_reachable = |name: &String| {
            let path = &lowered.memory[name].path;
            path.root.is_some() && (shares_locals || path.is_pointer() || liveness.is_exposed(path))
        };
        let mut exclusive = Vec::new();
        for_each_stmt(&lowered.body, &mut |stmt| exclusive.extend(lowered.openmp.of(stmt).map(|it| (it, stmt))));
        for (Construct { kind, offset, .. }, stmt) in exclusive {
            let touched = || references(std::slice::from_ref(stmt)).into_iter().map(|it| it.access.array);
            match kind {
                Kind::Critical(lock) if touched().any(|name| is_reachable(&name)) => {
                    if sharing.lock.get_or_insert(lock.clone()) != lock {
                        return obstacle(*offset, "a region can have only one name for `critical`; use the same");
                    } else if may_wait(&lowered.body, stmt) {
                        return obstacle(*offset, "a loop may wait for another thread to enter this `critical`");
                    }
                }
                Kind::Atomic { is_update } => {
                    // The store of an update comes last.
                    let targets = touched().rev().take(if *is_update { 1 } else { usize::MAX });
                    for name in targets.filter(is_reachable) {
                        let memory = &lowered.memory[&name];
                        if !is_plain_array(memory) || !only_folds(&lowered.body, &name, Fold::Sum) {
                            let cause = format!("other threads may rely on `atomic` for `{}`", memory.path.text);
                            let limit =
                                "which is kept only for an array of numbers that the loops do nothing but add to";
                            return obstacle(*offset, format!("{cause}, {limit}; use `reduction` or `critical`"));
                        }
                        sharing.atomic_sums.insert(name);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn remove_stores(block: &mut Vec<Stmt>, name: &str) {
    block.retain(|stmt| !matches!(stmt, Stmt::Assign { target, .. } if target.array == name));
    block.iter_mut().flat_map(Stmt::blocks_mut).for_each(|inner| remove_stores(inner, name));
}

/// Whether a loop around `exclusive` goes on for as long as what that sets or reads says so.
fn may_wait(body: &[Stmt], exclusive: &Stmt) -> bool {
    let learnt = arrays_written(std::slice::from_ref(exclusive));
    let waits = |stmt: &Stmt| match stmt {
        Stmt::While { test, .. } if stmt.any(&|inner| std::ptr::eq(inner, exclusive)) => {
            stmt.escapes() || learnt.iter().any(|name| test.reads(name))
        }
        _ => false,
    };
    body.iter().any(|stmt| stmt.any(&waits))
}

/// Whether it is real numbers or integers in one piece.
fn is_plain_array(memory: &Memory) -> bool {
    let has_tables = memory.path.ty.levels().iter().skip(1).any(|level| matches!(level, CType::Pointer { .. }));
    let is_number = matches!(memory.path.ty.leaf(), CType::Scalar(ty, _) if !ty.is_complex() && !ty.is_half());
    is_number && !has_tables
}
