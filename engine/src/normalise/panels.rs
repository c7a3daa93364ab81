//! What the rewrites share that take the steps of an elimination a *panel* at a time: a run of steps whose updates to
//! the rest of the matrix are put off, and then made together as one product.

use super::loops::{self, Loop};
use crate::ir::Access;
use crate::math::{Cond, Index, Name, fresh_name};
use crate::model::{Model, Statement, primed, priming};

/// The steps in a panel. More would make the product faster, and the work within the panel greater.
const STEPS: i64 = 48;

/// A new model, in which a loop over panels goes around the loop over the steps.
pub struct Panels {
    pub model: Model,
    /// The loop over the steps, as it was.
    steps: Loop,
    pub counter: Name,
    /// Those of the loop over panels and of the loops around it.
    outer_serials: Vec<usize>,
    unused_serial: usize,
}

impl Panels {
    /// `None` if the loop never has more steps than one panel.
    pub fn around(model: &Model, steps: &Loop) -> Option<Panels> {
        let values = steps.values(model);
        let later = values.to_cond().substitute(&priming([&steps.counter]));
        let far_apart = Cond::at_most(steps.var() + STEPS, Index::var(&primed(&steps.counter)));
        if values.and(&(later & far_apart)).is_empty() {
            return None;
        }
        let is_counter = |name: &str| model.statements.iter().flat_map(|it| &it.counters).any(|own| own == name);
        let serial = model.statements.iter().flat_map(|it| &it.serials).max().map_or(0, |highest| highest + 1);
        Some(Panels {
            counter: fresh_name("panel", |name| model.is_size(name) || is_counter(name)),
            outer_serials: [&steps.body(model)[0].serials[..steps.depth], &[serial]].concat(),
            unused_serial: serial + 1,
            model: model.for_other_statements(),
            steps: steps.clone(),
        })
    }

    /// The first step of the panel.
    pub fn start(&self) -> Index {
        Index::var(&self.counter) * STEPS
    }

    /// The first step of the next panel.
    pub fn end(&self) -> Index {
        self.start() + STEPS
    }

    pub fn contains(&self, value: &Index) -> Cond {
        Cond::between(self.start(), value.clone(), self.end() - 1)
    }

    /// A statement of the loop over the steps, in the loop over panels and with the loops that it had.
    pub fn enclose(&self, statement: &Statement) -> Statement {
        let mut enclosed = statement.clone();
        enclosed.counters.insert(self.steps.depth, self.counter.clone());
        enclosed.serials.insert(self.steps.depth, self.outer_serials[self.steps.depth]);
        enclosed.restrict(&self.contains(&self.steps.var()));
        enclosed
    }

    /// The serial of a loop that no statement has yet.
    pub fn new_loop(&mut self) -> usize {
        self.unused_serial += 1;
        self.unused_serial - 1
    }

    /// Gives an enclosed statement these loops inside the panel's: the `shared` ones, and new ones for the rest.
    pub fn place(&mut self, statement: &mut Statement, counters: &[&Name], shared: &[usize]) {
        statement.counters.truncate(self.outer_serials.len());
        statement.counters.extend(counters.iter().copied().cloned());
        statement.serials = [&self.outer_serials[..], shared].concat();
        while statement.serials.len() < statement.counters.len() {
            statement.serials.push(self.new_loop());
        }
    }

    /// The model with those of `statements` that ever run in the place of the loop over the steps.
    pub fn finish(mut self, mut statements: Vec<Statement>) -> Model {
        statements.retain(|statement| !crate::isl::Set::new(&statement.domain).is_empty());
        self.model.statements.splice(self.steps.statements, statements);
        loops::renumber(&mut self.model.statements);
        self.model
    }
}

/// A statement in two loops inside the loop over the steps, which assigns the element `[row][column]` of a matrix.
pub struct Update {
    /// Its place in the model.
    pub at: usize,
    pub target: Access,
    pub row: Name,
    pub column: Name,
}

impl Update {
    /// Those that accumulate into their element.
    pub fn all_in(model: &Model, steps: &Loop) -> Vec<Update> {
        steps.statements.clone().filter_map(|at| Update::at(model, at, steps.depth)).collect()
    }

    fn at(model: &Model, at: usize, depth: usize) -> Option<Update> {
        let statement = &model.statements[at];
        let (target, _) = statement.assignment()?;
        let subscripts = target.affine()?;
        let ([row, column], [first, second]) = (&subscripts[..], &statement.counters[depth + 1..]) else { return None };
        let (row, column) = (row.as_var()?, column.as_var()?);
        let is_element_of_loops = [row, column] == [first, second] || [row, column] == [second, first];
        let accumulates = statement.references().iter().any(|it| it.reduction.is_some());
        let is_plain = model.arrays[&target.array].is_outside() && model.overhang(&target.array) == 0;
        if !is_element_of_loops || !accumulates || !is_plain {
            return None;
        }
        Some(Update { at, target: target.clone(), row: row.clone(), column: column.clone() })
    }

    /// The element `[row][column]` of the same matrix.
    pub fn element(&self, row: &str, column: &str) -> Access {
        Access::new(&self.target.array, [Index::var(row), Index::var(column)], self.target.ty)
    }
}
