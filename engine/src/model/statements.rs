//! Cuts raised IR into statements: counted loops and affine tests become domains, and the rest stays code.

use super::Statement;
use crate::ir::{Access, Array, Arrays, BinaryOp, Expr, Stmt, Storage, Type, UnaryOp, for_each_stmt, slice};
use crate::isl::Set;
use crate::math::{Cond, Name, fresh_name};
use std::collections::BTreeMap;

struct Extractor<'a> {
    arrays: &'a mut Arrays,
    line_of: &'a dyn Fn(usize) -> usize,
    /// The next statement, without its body.
    context: Statement,
    /// The tests on data that the next statement stands under.
    predicates: Vec<Expr>,
    loops: usize,
    statements: Vec<Statement>,
    declared_depths: BTreeMap<Name, usize>,
}

/// The statements, and for each variable declared in the region the number of loops around its declaration.
pub fn extract(
    body: &[Stmt],
    arrays: &mut Arrays,
    line_of: &dyn Fn(usize) -> usize,
) -> (Vec<Statement>, BTreeMap<Name, usize>) {
    let (counters, serials) = (Vec::new(), Vec::new());
    let context = Statement { name: String::new(), line: 0, counters, serials, domain: Cond::TRUE, body: Vec::new() };
    let (predicates, statements) = (Vec::new(), Vec::new());
    let mut extractor =
        Extractor { arrays, line_of, context, predicates, loops: 0, statements, declared_depths: BTreeMap::new() };
    extractor.block(body);
    (extractor.statements, extractor.declared_depths)
}

fn first_origin(stmt: &Stmt) -> usize {
    let mut first = 0;
    for_each_stmt(std::slice::from_ref(stmt), &mut |inner| match inner {
        Stmt::Assign { origin, .. } | Stmt::While { origin, .. } if first == 0 => first = *origin,
        _ => {}
    });
    first
}

impl Extractor<'_> {
    fn block(&mut self, block: &[Stmt]) {
        block.iter().for_each(|stmt| self.stmt(stmt));
    }

    fn block_where(&mut self, test: Cond, block: &[Stmt]) {
        let outer = self.context.domain.clone();
        self.context.domain = outer.clone() & test.without_extremes();
        self.block(block);
        self.context.domain = outer;
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Declare(name) => drop(self.declared_depths.insert(name.clone(), self.context.counters.len())),
            Stmt::For(each) => {
                self.loops += 1;
                self.context.counters.push(each.var.clone());
                self.context.serials.push(self.loops);
                self.block_where(each.range(), &each.body);
                self.context.counters.pop();
                self.context.serials.pop();
            }
            Stmt::If { test: Expr::Test(test), then, otherwise } => {
                self.block_where(test.clone(), then);
                self.block_where(!test.clone(), otherwise);
            }
            Stmt::If { test, then, otherwise }
                if [then, otherwise].into_iter().flatten().any(|it| matches!(it, Stmt::For(_))) =>
            {
                // The outcome goes into a variable, so that the loops under the test can be transformed.
                let name = fresh_name("taken", |name| self.arrays.contains_key(name));
                self.arrays.insert(name.clone(), Array::new(&name, Type::I32, Storage::Temporary));
                self.stmt(&Stmt::Declare(name.clone()));
                let (target, value) = (
                    Access::scalar(&name, Type::I32),
                    Expr::binary(BinaryOp::NotEqual, test.clone(), Expr::zero(Type::I32)),
                );
                let taken = Expr::Load(target.clone());
                self.add(Stmt::Assign { target, value, origin: first_origin(stmt) });
                for (predicate, block) in [(taken.clone(), then), (Expr::unary(UnaryOp::Not, taken), otherwise)] {
                    self.predicates.push(predicate);
                    self.block(block);
                    self.predicates.pop();
                }
            }
            _ => self.add(stmt.clone()),
        }
    }

    fn add(&mut self, stmt: Stmt) {
        for_each_stmt(std::slice::from_ref(&stmt), &mut |inner| {
            if let Stmt::Declare(name) = inner {
                self.declared_depths.insert(name.clone(), self.context.counters.len());
            }
        });
        let line = (self.line_of)(first_origin(&stmt));
        let body = slice(&[stmt], &|inner| !matches!(inner, Stmt::Declare(_)));
        let under = |then, test: &Expr| vec![Stmt::If { test: test.clone(), then, otherwise: Vec::new() }];
        let domain = Set::new(&self.context.domain);
        if !body.is_empty() && !domain.is_empty() {
            let is_plain = self.context.domain.clone().conjuncts().iter().all(|part| part.operands().len() == 1);
            let domain = if is_plain { self.context.domain.clone() } else { domain.coalesce().to_cond() };
            let body = self.predicates.iter().rev().fold(body, under);
            self.statements.push(Statement { line, body, domain, ..self.context.clone() });
        }
    }
}
