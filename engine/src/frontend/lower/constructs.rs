//! OpenMP's constructs, as a team of one thread runs them. `openmp` then checks that more threads would do the same.

use super::objects::{Object, Path, Value};
use super::survey::assigned_names;
use super::{Lowerer, Lowering};
use crate::frontend::liveness::is_dead_after;
use crate::frontend::openmp::{Clause, Construct, Directive, Fold, Kind, PrivateCopy};
use crate::ir::{BinaryOp, Block, Expr, Stmt, Type, is_set_first};
use crate::math::{Name, Names};
use crate::syntax::{CType, ExpressionKind, Statement, StatementKind, Variable, VariableId};

/// The clauses that do not change what a correct program computes.
const HINTS: &str = "shared schedule collapse nowait if num_threads proc_bind ordered order safelen simdlen aligned \
    nontemporal hint critical flush depend doacross threads simd read write update capture compare weak fail seq_cst \
    acq_rel acquire release relaxed";
const DATA_CLAUSES: [&str; 6] = ["private", "firstprivate", "lastprivate", "linear", "reduction", "copyprivate"];

/// The bindings to put back at the end of a construct.
type Shadowed<'a> = Vec<(VariableId, Option<Path<'a>>)>;

impl<'a> Lowerer<'a, '_> {
    /// `statement` under the directives before it.
    pub(super) fn governed(&mut self, statement: &'a Statement) -> Lowering<()> {
        let mut directives = Directive::of(self.unit, statement);
        if self.call_depth == 0 {
            directives.retain(|directive| directive.token >= self.first_token);
        }
        self.under(&directives, &mut |this| this.statement(statement), statement)
    }

    /// The directives at the end of the block `statement`, which govern nothing.
    pub(super) fn trailing_directives(&mut self, statement: &'a Statement) -> Lowering<()> {
        let brace = self.unit.tokens_in(statement.span.clone()).end - 1;
        self.under(&Directive::before(self.unit, brace), &mut |_| Ok(()), statement)
    }

    fn under(
        &mut self,
        directives: &[Directive],
        lower: &mut dyn FnMut(&mut Self) -> Lowering<()>,
        statement: &'a Statement,
    ) -> Lowering<()> {
        let Some((directive, inner)) = directives.split_first() else { return lower(self) };
        self.check_clauses(directive)?;
        self.done.openmp.pragmas.insert(directive.token);
        let kinds = self.kinds(directive)?;
        if matches!(kinds[..], [] | [Kind::Barrier]) {
            let marks = Vec::from_iter(kinds.into_iter().map(|kind| self.mark(kind, Vec::new(), Vec::new())));
            self.block.extend(marks);
            return self.under(inner, lower, statement);
        }
        let (offset, calls, mut shadowed) = (self.offset, self.done.inlined.len(), Vec::new());
        let reductions = self.reductions(directive, statement)?;
        let first = self.block.len();
        self.make_copies(directive, statement, &mut shadowed)?;
        let copies = self.block.split_off(first);
        // Every thread of a team runs its block, so a loop there may rotate pointers as an outermost one does.
        let passed = usize::from(matches!(kinds[..], [Kind::Team]));
        let (mut body, ()) = self.nested(|this| {
            this.nesting -= passed;
            let result = this.under(inner, lower, statement);
            this.nesting += passed;
            result
        })?;
        self.offset = offset;
        for (variable, path) in shadowed.into_iter().rev() {
            self.locals.remove(&variable);
            self.locals.extend(path.map(|path| (variable, path)));
        }
        self.check_uses(directive, statement, &body, calls)?;
        self.check_linear(directive, statement, &body)?;
        let swaps =
            if matches!(kinds[..], [Kind::Once { .. }]) { self.take_shared_swaps(&mut body) } else { Vec::new() };
        self.done.openmp.swaps_once |= !swaps.is_empty();

        // The copies belong to the team, so they stand inside its mark and outside any other.
        let (mut kinds, mut reductions) = (kinds.into_iter().rev().peekable(), reductions);
        while let Some(kind) = kinds.next_if(|kind| !matches!(kind, Kind::Team)) {
            body = vec![self.mark(kind, std::mem::take(&mut reductions), body)];
        }
        body.splice(0..0, copies);
        if let Some(team) = kinds.next() {
            body = vec![self.mark(team, reductions, body)];
        }
        self.block.extend(body.into_iter().chain(swaps));
        Ok(())
    }

    fn mark(&mut self, kind: Kind, reductions: Vec<(Name, Fold)>, body: Block) -> Stmt {
        let label = self.number();
        self.done.openmp.by_label.insert(label, Construct { kind, offset: self.offset, reductions });
        Stmt::Scope { label, body }
    }

    /// The constructs that `directive` combines, outermost first.
    fn kinds(&self, directive: &Directive) -> Lowering<Vec<Kind>> {
        let has = |clause: &str| directive.clause(clause).is_some();
        let has_chunks = directive.clause("schedule").is_some_and(|it| it.arguments.iter().any(|word| word == ","));
        let mut kinds = Vec::new();
        for construct in &directive.constructs {
            kinds.push(match construct.as_str() {
                _ if directive.is_openacc => return self.unsupported(&format!("`{}`", directive.name())),
                "flush" | "ordered" => return Ok(Vec::new()),
                "parallel" => Kind::Team,
                "loop" if !directive.is("parallel") => return self.unsupported("`omp loop` without `parallel`"),
                "for" | "loop" => Kind::Loop { is_pinned: has_chunks || has("num_threads") || has("if") },
                "simd" if directive.is("for") => continue,
                "simd" => Kind::Lanes,
                "single" | "master" | "masked" => Kind::Once { broadcast: self.broadcast(directive) },
                "barrier" => Kind::Barrier,
                "critical" => {
                    Kind::Critical(directive.clause("critical").map_or(String::new(), |it| it.arguments.concat()))
                }
                "atomic" => Kind::Atomic { is_update: !["read", "write", "capture", "compare"].into_iter().any(has) },
                _ => return self.unsupported(&format!("`{}`", directive.name())),
            });
        }
        Ok(kinds)
    }

    fn check_clauses(&self, directive: &Directive) -> Lowering<()> {
        self.kinds(directive)?;
        for clause in &directive.clauses {
            let is_known = match clause.name.as_str() {
                "default" => clause.arguments == ["shared"] || clause.arguments == ["none"],
                "linear" => directive.clause("collapse").is_none(),
                name => DATA_CLAUSES.contains(&name) || HINTS.split(' ').any(|hint| hint == name),
            };
            if !is_known || (clause.name != "reduction" && clause.has_side_effects()) {
                return self.unsupported_clause(clause);
            }
        }
        Ok(())
    }

    fn unsupported_clause<T>(&self, clause: &Clause) -> Lowering<T> {
        self.unsupported(&format!("OpenMP's `{}({})`", clause.name, clause.arguments.concat()))
    }

    /// The variables in the clauses called `name`, each with its clause.
    fn listed<'d>(
        &self,
        directive: &'d Directive,
        name: &str,
        statement: &Statement,
    ) -> Lowering<Vec<(&'d Clause, &'a Variable)>> {
        let mut all = Vec::new();
        for clause in directive.clauses.iter().filter(|clause| clause.name == name) {
            for word in clause.variables() {
                let Some(variable) = self.tree.visible_variable(word, statement.span.start) else {
                    return self.unsupported_clause(clause);
                };
                if let CType::Struct(record) = variable.ty
                    && (self.tree[record].cpp.container.is_some() || self.tree[record].cpp.obstacle.is_some())
                {
                    return self.unsupported(&format!("a copy of the object `{word}` for each thread"));
                }
                all.push((clause, variable));
            }
        }
        Ok(all)
    }

    /// The arrays that hold the variable `name` itself, or its fields, and that `body` does not declare.
    fn storage_of(&self, name: &str, body: &[Stmt]) -> Names {
        let is_declared = |own: &Name| body.iter().any(|stmt| stmt.any(&|it| *it == Stmt::Declare(own.clone())));
        let holds = |path: &Path| !path.is_pointer() && path.text.split('.').next() == Some(name);
        let found = self.done.memory.iter().filter(|(own, memory)| holds(&memory.path) && !is_declared(own));
        found.map(|(own, _)| own.clone()).collect()
    }

    fn broadcast(&self, directive: &Directive) -> Names {
        let listed = directive.clauses.iter().filter(|it| it.name == "copyprivate").flat_map(Clause::variables);
        listed.flat_map(|name| self.storage_of(name, &[])).collect()
    }

    /// The arrays that `directive` reduces. They stay in place, since a team of one has nothing to combine.
    fn reductions(&mut self, directive: &Directive, statement: &Statement) -> Lowering<Vec<(Name, Fold)>> {
        let mut reductions = Vec::new();
        for (clause, variable) in self.listed(directive, "reduction", statement)? {
            let Some(fold) = Fold::named(&clause.halves().0.concat()) else { return self.unsupported_clause(clause) };
            let mut value = self.variable(variable)?;
            let array = loop {
                match self.load(value)? {
                    Value::Pointer(pointer) => value = Value::Object(pointer.target()),
                    Value::Number(Expr::Load(element)) => break element.array,
                    _ => return self.unsupported_clause(clause),
                }
            };
            reductions.push((array, fold));
        }
        Ok(reductions)
    }

    /// Binds each variable that is private in `statement` to a copy. One that is only read, or whose last value is
    /// kept, needs none.
    fn make_copies(
        &mut self,
        directive: &Directive,
        statement: &'a Statement,
        shadowed: &mut Shadowed<'a>,
    ) -> Lowering<()> {
        let keeps_last = |variable: &Variable| directive.lists(&["lastprivate"], &variable.name);
        let counters = self.counters(directive, statement);
        let mut private = Vec::from_iter(self.listed(directive, "private", statement)?.into_iter().map(|(_, it)| it));
        if !directive.is("simd") {
            let implied = counters.iter().filter(|it| !keeps_last(it) && !directive.privatizes(&it.name));
            private.extend(implied);
        }
        for variable in private {
            self.copy(variable, statement, shadowed)?;
        }
        let assigned = assigned_names(self.tree, statement);
        for (_, variable) in self.listed(directive, "firstprivate", statement)? {
            let (is_pointer, first) = (Path::outside(variable).is_pointer(), self.variable(variable)?);
            if !assigned.contains(&variable.name) {
                continue;
            } else if is_pointer && keeps_last(variable) {
                return self
                    .unsupported(&format!("moving `{}`, which is `firstprivate` and `lastprivate`,", variable.name));
            } else if is_pointer || (matches!(variable.ty, CType::Scalar(..)) && !keeps_last(variable)) {
                let copy = self.copy(variable, statement, shadowed)?;
                self.store(&copy, first)?;
                self.done.openmp.needs_openmp = true;
            }
        }
        Ok(())
    }

    /// The variables from outside that the loops which `directive` shares out count in.
    fn counters(&self, directive: &Directive, statement: &'a Statement) -> Vec<&'a Variable> {
        let (tree, mut counters, mut each) = (self.tree, Vec::new(), statement);
        let depth = match directive.clause("collapse").map(|clause| clause.arguments.concat()) {
            Some(text) => match self.unit.macros.integer(&text, self.source_token) {
                Some((value, _)) => value,
                None => text.trim_matches(['(', ')']).parse().unwrap_or(1),
            },
            None => i64::from(["for", "loop", "simd"].into_iter().any(|construct| directive.is(construct))),
        };
        for _ in 0..depth {
            let StatementKind::Loop(head) = &each.kind else { break };
            if let Some(start) = head.start.filter(|start| !tree[*start].is_declaration()) {
                let names = assigned_names(tree, &tree[start]);
                counters.extend(names.iter().filter_map(|name| tree.visible_variable(name, statement.span.start)));
            }
            let Some(inner) = tree.items_of(&tree[head.body]).into_iter().find(|it| it.is_loop()) else { break };
            each = inner;
        }
        counters
    }

    fn copy(
        &mut self,
        variable: &'a Variable,
        statement: &Statement,
        shadowed: &mut Shadowed<'a>,
    ) -> Lowering<Object<'a>> {
        self.variable(variable)?;
        // A build without OpenMP leaves the last value in the variable itself.
        self.done.openmp.needs_openmp |= !is_dead_after(self.unit, self.tree, variable, &statement.span);
        shadowed.push((variable.id, self.locals.get(&variable.id).cloned()));
        let ty = match (&variable.ty, variable.is_parameter) {
            (CType::Array { of, .. }, true) => CType::Pointer { to: of.clone(), restrict: false },
            (ty, _) => ty.clone(),
        };
        let (first, offset) = (self.block.len(), self.offset);
        let own = self.local(&variable.name, ty)?;
        for stmt in &self.block[first..] {
            if let Stmt::Declare(name) = stmt {
                self.done.openmp.copies.push(PrivateCopy { name: name.clone(), offset, starts_undefined: true });
            }
        }
        self.bind(variable, &own);
        Ok(own)
    }

    /// Compilers agree on `linear` only where the loop that ends `whole` itself moves the variable by the clause's step.
    fn check_linear(&mut self, directive: &Directive, statement: &Statement, whole: &[Stmt]) -> Lowering<()> {
        for (clause, variable) in self.listed(directive, "linear", statement)? {
            let step = clause.halves().1.map_or(Ok(1), |step| step.concat().parse::<i128>());
            let value = self.variable(variable)?;
            let (Ok(step), Value::Number(Expr::Load(own)), Some(Stmt::While { body, .. })) =
                (step, self.load(value)?, whole.last())
            else {
                return self.unsupported_clause(clause);
            };
            let moved = |op: BinaryOp, by: i128| {
                Expr::binary(op, Expr::Load(own.clone()), Expr::Int(by, Type::I32)).cast(own.ty)
            };
            let is_step = |value: &Expr| [moved(BinaryOp::Add, step), moved(BinaryOp::Subtract, -step)].contains(value);
            let writes = Vec::from_iter(body.iter().filter(|stmt| stmt.writes(&own.array)));
            if !matches!(writes[..], [Stmt::Assign { value, .. }] if is_step(value)) {
                let name = &variable.name;
                return self.refuse(format!("`{name}` is `linear`, but the loop does not move it by {step}; add that"));
            }
        }
        Ok(())
    }

    /// Refuses a `body` that needs a copy where none was made. `calls` were inlined before it.
    fn check_uses(&self, directive: &Directive, statement: &Statement, body: &[Stmt], calls: usize) -> Lowering<()> {
        let tree = self.tree;
        self.listed(directive, "lastprivate", statement)?;
        for (_, Variable { name, .. }) in self.listed(directive, "firstprivate", statement)? {
            let keeps_last = directive.lists(&["lastprivate"], name);
            let is_carried = |own: &Name| {
                let is_set_anew = keeps_last && self.done.memory[own].rank == 0 && is_set_first(body, own);
                body.iter().any(|stmt| stmt.writes(own)) && !is_set_anew
            };
            let has_copy = !keeps_last && assigned_names(tree, statement).contains(name);
            let is_number = |own: &Name| self.done.memory[own].path.text == *name && self.done.memory[own].rank == 0;
            if self.storage_of(name, body).iter().any(|own| !(has_copy && is_number(own)) && is_carried(own)) {
                return self.unsupported(&format!("a change to `{name}`, which is `firstprivate`,"));
            }
        }
        for expression in self.done.inlined[calls..].iter().flat_map(|it| tree.expressions_in(&tree[it.body])) {
            if let ExpressionKind::Variable(id) = expression
                && let Variable { name, persists: true, .. } = &tree[*id]
                && directive.privatizes(name)
            {
                return self
                    .refuse(format!("a called function uses the global `{name}`, which is private here; pass it"));
            }
        }
        Ok(())
    }
}
