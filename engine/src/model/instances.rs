//! Estimates how often a statement runs, without isl.

use super::Statement;
use crate::ir::{Expr, Reduction, Stmt, for_each_stmt};
use crate::math::{Cond, Index, Name, Values};
use serde::{Deserialize, Serialize};

/// What the work of a statement is estimated from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Instances {
    counters: Vec<Name>,
    domain: Cond,
    /// The arithmetic on data in one instance.
    pub operations: usize,
}

/// The values at which a loop is sampled if those inside depend on it, and how many loops are.
const SAMPLES: i64 = 8;
const SAMPLED_LOOPS: usize = 3;

impl Instances {
    pub fn of(statement: &Statement) -> Instances {
        /// What stays the same along one of the loops `moving` need not be computed for each instance.
        fn count(expr: &Expr, moving: &[&Name]) -> usize {
            match expr {
                _ if !moving.iter().all(|name| expr.mentions(name)) => 0,
                Expr::Load(_) => 0,
                _ => {
                    let inside = expr.operands().into_iter().map(|operand| count(operand, moving));
                    inside.sum::<usize>() + usize::from(matches!(expr, Expr::Binary(..) | Expr::Call(..)))
                }
            }
        }
        let count =
            |expr: &Expr| count(expr, &statement.counters.iter().filter(|it| expr.mentions(it)).collect::<Vec<_>>());
        let mut operations = 0;
        for_each_stmt(&statement.body, &mut |stmt| {
            operations += match stmt {
                // The choice in a minimum only repeats the operands of its test.
                Stmt::Assign { target, value: value @ Expr::Select(test, ..), .. }
                    if Reduction::of(target, value).is_some() =>
                {
                    count(test)
                }
                Stmt::Assign { value, .. } => count(value),
                _ => 0,
            }
        });
        let domain = statement.domain.clone().disjuncts().into_iter().next().unwrap_or(Cond::TRUE);
        Instances { counters: statement.counters.clone(), domain, operations }
    }

    pub fn at(&self, sizes: &Values) -> f64 {
        self.count(0, sizes, 0)
    }

    /// How many there are from the loop at `depth` inwards, for the sizes and outer counters in `values`.
    fn count(&self, depth: usize, values: &Values, sampled: usize) -> f64 {
        let Some(counter) = self.counters.get(depth) else { return 1.0 };
        let (lower, upper, _) = self.domain.bounds_on(counter);
        let known = |bounds: Vec<Index>| bounds.into_iter().filter_map(|bound| bound.evaluate(values));
        let low = known(lower).max().unwrap_or(0);
        let trips = (known(upper).min().unwrap_or(0) as f64 - low as f64 + 1.0).max(1.0);
        let bounds_inner =
            |part: &Cond| part.mentions(counter) && self.counters[depth + 1..].iter().any(|it| part.mentions(it));
        let is_sampled = sampled < SAMPLED_LOOPS && self.domain.clone().conjuncts().iter().any(bounds_inner);
        let samples = if is_sampled { SAMPLES } else { 1 };
        let inside = |sample: i64| {
            let value = low.saturating_add((trips * (sample as f64 + 0.5) / samples as f64) as i64);
            let values = values.clone().into_iter().chain([(counter.clone(), value)]).collect();
            self.count(depth + 1, &values, sampled + usize::from(is_sampled))
        };
        trips * (0..samples).map(inside).sum::<f64>() / samples as f64
    }
}
