//! Turns a `while` whose test follows affine counters into a counted loop.

use super::Raiser;
use crate::frontend::Edition;
use crate::ir::{Access, BinaryOp, Block, Expr, For, LoopKind, Stmt, Type, for_each_stmt, substitute};
use crate::math::{Cond, Index, Name, Substitution, fresh_name};

/// A variable that one statement, run in every iteration, moves by a fixed amount.
struct Counter {
    variable: Access,
    start: Index,
    step: Index,
}

impl Counter {
    fn after(&self, iterations: &Index) -> Expr {
        Expr::Index(self.start.clone() + Index::product([self.step.clone(), iterations.clone()]), self.variable.ty)
    }
}

impl Raiser<'_> {
    pub(super) fn counted_loop(&mut self, whole: &Stmt) -> Option<Block> {
        let raised = self.counted_loop_with(whole, 0);
        match whole {
            // The test of a `do` loop is also the test before each iteration but the first.
            Stmt::While { head, test, body, origin }
                if raised.is_none() && body.is_empty() && self.sizes.edition > Edition::First =>
            {
                let (head, test, body) = (Vec::new(), test.clone(), head.clone());
                self.counted_loop_with(&Stmt::While { head, test, body, origin: *origin }, 1)
            }
            _ => raised,
        }
    }

    /// The first `untested` iterations run whatever the test says.
    fn counted_loop_with(&mut self, whole: &Stmt, untested: i64) -> Option<Block> {
        let (values, assumptions) = (self.values.clone(), self.sizes.assumptions.len());
        let raised = self.try_counted_loop(whole, untested);
        if raised.is_none() {
            self.values = values;
            self.sizes.assumptions.truncate(assumptions);
        }
        raised
    }

    fn try_counted_loop(&mut self, whole: &Stmt, untested: i64) -> Option<Block> {
        let Stmt::While { head, test, body, origin } = whole else { return None };
        let mut counters: Vec<Counter> = head.iter().chain(body).filter_map(|stmt| self.counter(stmt, whole)).collect();
        let nested = self.nested_counters(whole, &counters);
        counters.extend(nested);
        let is_tested =
            |it: &&Counter| test.reads(&it.variable.array) || head.iter().any(|stmt| stmt.reads(&it.variable.array));
        let leader = counters.iter().find(is_tested)?;
        let taken = |name: &str| self.counters.iter().any(|it| it == name) || self.sizes.names.contains(name);
        let var: Name = fresh_name(&(self.spelling)(&leader.variable.array), taken);
        // With a step of one the loop's variable is the counter itself, or its negative.
        let lower = match (leader.step.as_constant(), self.sizes.linearized(&leader.start)) {
            (Some(step @ (1 | -1)), Some(start)) => start * step,
            _ => 0.into(),
        };
        let at = Index::var(&var);

        self.forget_written_by(whole);
        self.counters.push(var.clone());
        let strided = if untested == 0 { self.strided_bound(leader, head, test, &var) } else { None };
        for counter in &counters {
            self.values.insert(counter.variable.array.clone(), counter.after(&(at.clone() - lower.clone())));
        }
        let is_strided = strided.is_some();
        let bounded = strided.map(|upper| (Vec::new(), upper)).or_else(|| {
            let first = lower.clone() + untested;
            let (head, upper) =
                self.assuming(Cond::at_most(first.clone(), at.clone()), |this| this.bound(head, test, &var, &first))?;
            Some((head, if untested == 0 { upper } else { Index::greatest([first - 1, upper]) }))
        });
        let raised = bounded.map(|(head, upper)| {
            let at_exit = self.values.clone();
            let inside = self.block_where(Cond::between(lower.clone(), at.clone(), upper.clone()), body);
            self.values = at_exit;
            (head, inside, upper)
        });
        self.counters.pop();
        let (mut head, mut body, upper) = raised?;
        // Loops inside that start from such a counter, as hand-made tiles do, are better off as regions of their own.
        if is_strided && body.iter().any(|stmt| stmt.any(&|inner| matches!(inner, Stmt::While { .. }))) {
            return None;
        }

        // The last, failing test runs the head once more, and leaves the counters' final values.
        let exit = Substitution::from([(var.clone(), Index::greatest([lower.clone(), upper.clone() + 1]))]);
        self.values.values_mut().for_each(|value| value.substitute(&exit));
        let is_counter = |stmt: &Stmt| matches!(stmt, Stmt::Assign { target, .. } if counters.iter().any(|it| it.variable == *target));
        let mut after: Block = head.iter().filter(|stmt| !is_counter(stmt)).cloned().collect();
        substitute(&mut after, &exit);
        let is_declared_here =
            |stmt: &Stmt| head.iter().any(|it| matches!(it, Stmt::Declare(name) if stmt.writes(name) || stmt == it));
        after.retain(|stmt| !is_declared_here(stmt));
        for Counter { variable, .. } in &counters {
            after.push(Stmt::Assign {
                target: variable.clone(),
                value: self.values.get(&variable.array)?.clone(),
                origin: *origin,
            });
        }
        // A jump out of the loop skips those stores, so then the counters must be up to date all along.
        if !whole.escapes() {
            head.retain(|stmt| !is_counter(stmt));
            body.retain(|stmt| !is_counter(stmt));
            if counters.iter().any(|counter| body.iter().any(|stmt| stmt.reads(&counter.variable.array))) {
                return None;
            }
        }
        let spelt = match leader.step.as_constant() {
            Some(step) if step.abs() > 1 && leader.start.is_affine() => {
                leader.start.clone() * step.signum() + at * step.abs()
            }
            _ => at,
        };
        self.sizes.counters.insert(*origin, (var.clone(), spelt));
        let counted = For { var, lower, upper, kind: LoopKind::Sequential, is_run: false, body: [head, body].concat() };
        Some([vec![Stmt::For(counted)], after].concat())
    }

    /// For a step that is a size, as in `i += stride`: the last iteration, counting from 0, as a size of its own.
    fn strided_bound(&mut self, leader: &Counter, head: &[Stmt], test: &Expr, var: &str) -> Option<Index> {
        let sign = leader
            .step
            .terms()
            .first()
            .filter(|_| head.is_empty() && leader.step.vars().is_disjoint(&self.sizes.fixable))?
            .1
            .signum();
        let (stride, first) = (
            self.sizes.linearized(&(leader.step.clone() * sign))?,
            self.sizes.linearized(&(leader.start.clone() * sign))?,
        );
        self.values.insert(leader.variable.array.clone(), Expr::Index(Index::var(var) * sign, leader.variable.ty));
        let (_, last) =
            self.assuming(Cond::at_most(first.clone(), Index::var(var)), |this| this.bound(head, test, var, &first))?;
        // A test with `!=` could be stepped over, and a counter that wraps could step past its bound.
        let is_plain = !test.any(&|it| matches!(it, Expr::Binary(BinaryOp::NotEqual, ..)));
        let fits = super::affine::in_range(&((last.clone() + stride.clone()) * sign), leader.variable.ty);
        let trips = self.sizes.linearized(&Index::quotient(last - first + stride.clone(), stride.clone()))?;
        (is_plain && self.assume(Cond::at_most(1, stride) & fits, self.domain.clone())).then_some(trips - 1)
    }

    /// The raised head, and the last value of `var` before `test` first fails.
    fn bound(&mut self, head: &[Stmt], test: &Expr, var: &str, lower: &Index) -> Option<(Block, Index)> {
        let head = self.block(head);
        let is_symbolic = |stmt: &Stmt| match stmt {
            Stmt::Assign { target, .. } => self.values.contains_key(&target.array),
            other => matches!(other, Stmt::Declare(_)),
        };
        if !head.iter().all(is_symbolic) {
            return None;
        }
        self.pending.clear();
        self.signed.clear();
        let mut uppers = Vec::new();
        for part in self.condition(&self.substituted(test))?.without_extremes().conjuncts() {
            uppers.push(self.last_iteration(part, var, lower)?);
        }
        let upper = (!uppers.is_empty()).then(|| Index::least(uppers))?;
        let tested = Cond::at_most(Index::var(var), Index::greatest([lower.clone(), upper.clone() + 1]));
        let needed = Cond::all(std::mem::take(&mut self.pending));
        self.assume(needed, self.domain.clone() & tested).then_some((head, upper))
    }

    /// The last value of `var`, counting up from `lower`, before `test` first fails.
    fn last_iteration(&mut self, test: Cond, var: &str, lower: &Index) -> Option<Index> {
        let sides = test.disjuncts();
        let bounds: Vec<_> = sides.iter().map(|side| side.bounds_on(var)).collect();
        if !sides.is_empty()
            && bounds.iter().all(|(low, high, rest)| low.is_empty() && high.len() == 1 && rest.is_true())
        {
            return Some(Index::greatest(bounds.into_iter().flat_map(|(_, high, _)| high)));
        }
        // `var != end`: the loop is assumed to start no later than there.
        let (low, high): (Vec<_>, Vec<_>) = bounds.into_iter().map(|(low, high, _)| (low, high)).unzip();
        match (sides.len(), &low.concat()[..], &high.concat()[..]) {
            (2, [above], [below]) if below.clone() + 2 == *above => {
                self.pending.push(Cond::at_most(lower.clone(), below.clone() + 1));
                Some(below.clone())
            }
            _ => None,
        }
    }

    /// The counter that `stmt`, which stands directly in the loop `whole`, steps.
    fn counter(&mut self, stmt: &Stmt, whole: &Stmt) -> Option<Counter> {
        let Stmt::Assign { target, value, .. } = stmt else { return None };
        let start = self.values.get(&target.array)?.clone();
        let mut writes = 0;
        for_each_stmt(std::slice::from_ref(whole), &mut |it| {
            writes += usize::from(matches!(it, Stmt::Assign { target: own, .. } if own == target));
        });
        let is_variable = |expr: &Expr| *expr == Expr::Load(target.clone()).cast(expr.ty()) && expr.ty().is_integer();
        let (amount, sign) = match if let Expr::Cast(wide, _) = value { wide } else { value } {
            Expr::Binary(BinaryOp::Add, left, right) if is_variable(left) => (right, 1),
            Expr::Binary(BinaryOp::Add, left, right) if is_variable(right) => (left, 1),
            Expr::Binary(BinaryOp::Subtract, left, right) if is_variable(left) => (right, -1),
            _ => return None,
        };
        if writes != 1
            || target.ty == Type::Bool
            || amount.any(&|it| matches!(it, Expr::Load(read) if whole.writes(&read.array)))
        {
            return None;
        }
        let amount = self.substituted(amount);
        let (start, step) = self.attempt(|this| Some((this.start(&start)?, this.exact(&amount)? * sign)))?;
        Some(Counter { variable: target.clone(), start, step })
    }

    /// The variables that inner loops move by the same amount in every iteration, as `*out++` does in a nest. They are
    /// found by running the body once from unknown values.
    fn nested_counters(&mut self, whole: &Stmt, direct: &[Counter]) -> Vec<Counter> {
        let Stmt::While { head, body, .. } = whole else { return Vec::new() };
        let is_candidate = |name: &Name| {
            let is_set_directly = |stmt: &Stmt| matches!(stmt, Stmt::Assign { target, .. } if target.array == *name);
            whole.writes(name)
                && !head.iter().any(|stmt| stmt.writes(name))
                && !body.iter().any(is_set_directly)
                && !direct.iter().any(|it| it.variable.array == *name)
        };
        let starts: Vec<(Name, Expr)> = self
            .values
            .iter()
            .filter(|(name, _)| is_candidate(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        if starts.is_empty() || whole.escapes() {
            return Vec::new();
        }
        let (values, sizes, unknown) = (self.values.clone(), self.sizes.clone(), |name: &str| format!("#{name}"));
        self.forget_written_by(whole);
        for (name, start) in &starts {
            self.sizes.names.insert(unknown(name));
            self.values.insert(name.clone(), Expr::Index(Index::var(&unknown(name)), start.ty()));
        }
        self.block(body);
        let ends = std::mem::replace(&mut self.values, values);
        *self.sizes = sizes;
        let counter = |(name, start): (Name, Expr)| {
            let Expr::Index(end, ty) = ends.get(&name)? else { return None };
            let step = end.clone() - Index::var(&unknown(&name));
            let is_fixed = step.vars().is_subset(&self.sizes.names);
            let start = self.attempt(|this| this.start(&start)).filter(|_| is_fixed)?;
            Some(Counter { variable: Access::scalar(&name, *ty), start, step })
        };
        starts.into_iter().filter_map(counter).collect()
    }

    fn start(&mut self, value: &Expr) -> Option<Index> {
        match value {
            Expr::Cast(wide, ty) if *ty < Type::I32 => self.exact(wide),
            _ => self.exact(value),
        }
    }
}
