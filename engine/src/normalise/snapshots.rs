//! Floyd and Warshall's algorithm and its like, `for k, i, j: d[i][j] = f(d[i][j], d[i][k], d[k][j])`, in panels.
//!
//! Each step overwrites what the step before has read, so the steps cannot be blocked as they stand. But a *snapshot*,
//! a copy of the row `k` and of the column `k` as that step saw them, lets its other updates wait. Step `k` changes that
//! row and column itself, so the rows above and the columns to the left read a copy from before, and the others one
//! from after. Each element gets the same terms in the same order, negative cycles or not.

use super::loops::{self, Loop, add_array};
use super::panels::{Panels, Update};
use crate::ir::{Access, Array, Expr, Stmt, Storage};
use crate::isl::Set;
use crate::math::{Cond, Index, Name};
use crate::model::{Model, Statement};

pub fn rewrite(model: &Model) -> Option<Model> {
    for steps in loops::all(model).into_iter().filter(|steps| steps.statements.len() == 1) {
        if let Some(update) = Update::all_in(model, &steps).pop()
            && reads_row_and_column(&model.statements[update.at], &steps, &update)
            && is_box(&model.statements[update.at], steps.depth)
            && let Some(panels) = Panels::around(model, &steps)
        {
            let whole = panels.enclose(&model.statements[update.at]);
            return Some(Rewriter { panels, whole, update, step: steps.counter, statements: Vec::new() }.run());
        }
    }
    None
}

fn reads_row_and_column(statement: &Statement, steps: &Loop, update: &Update) -> bool {
    let wanted = [update.element(&update.row, &steps.counter), update.element(&steps.counter, &update.column)];
    let all = statement.references().into_iter().map(|it| it.access);
    let others: Vec<Access> = all.filter(|it| it.array == update.target.array && *it != update.target).collect();
    // A snapshot is taken whatever the data, so the original must read its elements whatever the data too.
    let is_read = |access: &Access| statement.references_to(access).iter().any(|it| it.certain && it.when.is_true());
    others.iter().all(|access| wanted.contains(access)) && wanted.iter().all(is_read)
}

/// Whether the range of each loop from `depth` on is the same whatever the others are at.
fn is_box(statement: &Statement, depth: usize) -> bool {
    let (domain, loops) = (Set::new(&statement.domain), &statement.counters[depth..]);
    let range = |name: &Name| domain.exists(loops.iter().filter(|other| *other != name)).to_cond();
    Set::new(&Cond::all(loops.iter().map(range))).is_subset(&domain)
}

struct Rewriter {
    panels: Panels,
    /// The update, in the loop over panels.
    whole: Statement,
    update: Update,
    step: Name,
    statements: Vec<Statement>,
}

impl Rewriter {
    fn run(mut self) -> Model {
        let (step, row, column) = (self.step.clone(), self.update.row.clone(), self.update.column.clone());
        let (of_row, of_column) = (self.update.element(&step, &column), self.update.element(&row, &step));
        let rows = ["row_before", "row_after"].map(|name| self.add_snapshot(name, &of_row));
        let columns = ["column_before", "column_after"].map(|name| self.add_snapshot(name, &of_column));

        // The rows of the panel need no others.
        let shared = [self.panels.new_loop()];
        let own_loops: Vec<Name> = self.whole.counters[self.whole.counters.len() - 3..].to_vec();
        self.add_copy(&rows[0], &of_row, &Cond::TRUE, [&step, &column], &shared);
        let is_in_panel = self.panels.contains(&Index::var(&row));
        self.add_update(&is_in_panel, &[], &Vec::from_iter(&own_loops), &shared);
        self.add_copy(&rows[1], &of_row, &Cond::TRUE, [&step, &column], &shared);

        for (row_side, row_copy) in self.sides(&row).into_iter().zip(&rows) {
            // In the columns of the panel, each row needs only itself and the snapshots of rows.
            let shared = [self.panels.new_loop(), self.panels.new_loop()];
            self.add_copy(&columns[0], &of_column, &row_side, [&row, &step], &shared);
            let is_in_panel = row_side.clone() & self.panels.contains(&Index::var(&column));
            self.add_update(&is_in_panel, &[(&of_row, row_copy)], &[&row, &step, &column], &shared);
            self.add_copy(&columns[1], &of_column, &row_side, [&row, &step], &shared);
            for (column_side, column_copy) in self.sides(&column).into_iter().zip(&columns) {
                let copies = [(&of_row, row_copy), (&of_column, column_copy)];
                self.add_update(&(row_side.clone() & column_side), &copies, &[&row, &column, &step], &[]);
            }
        }
        // Buffers are laid out by the loops, so the steps count from the start of their panel.
        let within_panel = [(step.clone(), self.panels.start() + Index::var(&step))].into();
        self.statements.iter_mut().for_each(|statement| statement.substitute(&within_panel));
        self.panels.finish(self.statements)
    }

    /// Where the loop `name` is before the panel, and where after it.
    fn sides(&self, name: &Name) -> [Cond; 2] {
        [Cond::less(Index::var(name), self.panels.start()), Cond::at_most(self.panels.end(), Index::var(name))]
    }

    /// The element of a new temporary that holds a copy of `source`. Each panel has its own.
    fn add_snapshot(&mut self, name: &str, source: &Access) -> Access {
        let outer = &self.whole.counters[..self.whole.counters.len() - 3];
        let within_panel = [(self.step.clone(), Index::var(&self.step) - self.panels.start())].into();
        let own = source.affine().unwrap_or_default().into_iter().map(|subscript| subscript.substitute(&within_panel));
        let subscripts: Vec<Index> = outer.iter().map(|counter| Index::var(counter)).chain(own).collect();
        let strides = vec![Index::default(); subscripts.len()];
        let array = |_: &Model| Array { strides: strides.clone(), ..Array::new(name, source.ty, Storage::Temporary) };
        Access::new(&add_array(&mut self.panels.model, name, array), subscripts, source.ty)
    }

    fn add_copy(&mut self, snapshot: &Access, source: &Access, place: &Cond, loops: [&Name; 2], shared: &[usize]) {
        let mut copy = self.whole.clone();
        let unused = [&self.update.row, &self.update.column].into_iter().filter(|name| !loops.contains(name));
        copy.domain = Set::new(&copy.domain).exists(unused).to_cond() & place.clone();
        copy.body = vec![Stmt::assign(snapshot.clone(), Expr::Load(source.clone()))];
        self.panels.place(&mut copy, &loops, shared);
        self.statements.push(copy);
    }

    /// The update where `place` holds, with each first access of `copies` replaced by the second.
    fn add_update(&mut self, place: &Cond, copies: &[(&Access, &Access)], loops: &[&Name], shared: &[usize]) {
        let mut piece = self.whole.clone();
        piece.restrict(place);
        for value in piece.body.iter_mut().flat_map(Stmt::exprs_mut) {
            for (source, snapshot) in copies {
                value.replace(&Expr::Load((*source).clone()), &Expr::Load((*snapshot).clone()));
            }
        }
        self.panels.place(&mut piece, loops, shared);
        self.statements.push(piece);
    }
}
