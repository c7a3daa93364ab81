//! `if (0 <= y + r - 1 < n) s += w[r] * in[y + r - 1]` ⇒ `p = in, with zeros around it`, then `s += w[r] * p[y + r]`.
//!
//! The sum is then one contraction without edges. It gains terms that are zero if the other factor is finite, so the
//! guard looks at all values of that, and leaves a call with an infinity or a NaN to the original loops. A sum of
//! nothing but -0 may become 0.

use super::loops::{self, add_array};
use super::partial_sums::{as_update, is_zero};
use super::scalars::loads;
use super::simplify::condition_for;
use crate::ir::{Access, Array, BinaryOp, Expr, For, Stmt, Storage, Type, map_exprs};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, fresh_name};
use crate::model::{Inspector, Model, Statement};

/// A sum of products, one factor of which is an element of an input that is there only under tests.
struct Window<'a> {
    statement: &'a Statement,
    /// That factor, as it stands in the statement.
    factor: &'a Expr,
    element: &'a Access,
    weight: &'a Expr,
    /// Where the element is read.
    inside: Cond,
    /// The same without the tests of its subscripts. Each part bounds at most one counter.
    loops: Cond,
}

pub fn rewrite(model: &Model) -> Option<Model> {
    (0..model.statements.len()).find_map(|at| {
        let Expr::Binary(BinaryOp::Multiply, left, right) = as_update(&model.statements[at])?.1 else { return None };
        let windows = [(left, right), (right, left)].map(|(factor, weight)| Window::of(model, at, factor, weight));
        windows.into_iter().flatten().find_map(|window| window.padded(model, at))
    })
}

/// The element that `factor` is where a test holds, being zero elsewhere, and that test.
fn as_tested(factor: &Expr) -> Option<(&Access, Cond)> {
    match factor {
        Expr::Load(access) => Some((access, Cond::TRUE)),
        Expr::Select(test, then, otherwise) => match (&**test, &**then, &**otherwise) {
            (Expr::Test(test), Expr::Load(access), other) if is_zero(other) => Some((access, test.clone())),
            (Expr::Test(test), other, Expr::Load(access)) if is_zero(other) => Some((access, !test.clone())),
            _ => None,
        },
        _ => None,
    }
}

impl<'a> Window<'a> {
    fn of(model: &'a Model, at: usize, factor: &'a Expr, weight: &'a Expr) -> Option<Self> {
        let (statement, (element, test)) = (&model.statements[at], as_tested(factor)?);
        let (counters, subscripts) = (&statement.counters, element.affine()?);
        let moving = |value: &Index| value.partition(|atom, _| atom.any_var(&|name| counters.contains(name))).0;
        let counters_in = |value: &Index| counters.iter().filter(|name| value.mentions(name)).count();
        let inside = statement.domain.clone() & test.clone();
        let (mut kept, mut has_test) = (Vec::new(), false);
        for part in inside.clone().conjuncts() {
            let Cond::NonNegative(value) = &part else { return None };
            let is_tested = |it: &Index| moving(it) == moving(value) || moving(it) == -moving(value);
            if counters_in(value) < 2 && statement.domain.clone().conjuncts().contains(&part) {
                kept.push(part);
            } else if subscripts.iter().any(is_tested) {
                has_test = true;
            } else {
                return None;
            }
        }
        // The copy and the look at the weights pay if several results use each.
        let total = statement.assignment()?.0;
        let is_shared =
            [factor, weight].iter().all(|it| counters.iter().any(|name| total.mentions(name) && !it.mentions(name)));
        let is_input =
            |it: &Access| model.arrays[&it.array].is_outside() && !model.writes(&it.array) && it.affine().is_some();
        let is_plain = !weight.any(&|it| matches!(it, Expr::Call(..) | Expr::Select(..) | Expr::Index(_, Type::I32)));
        let are_inputs = is_input(element) && loads(weight).iter().all(is_input);
        if !has_test || !is_shared || !are_inputs || !is_plain || !subscripts.iter().all(Index::is_linear) {
            return None;
        }
        Some(Window { statement, factor, element, weight, inside, loops: Cond::all(kept) })
    }

    /// The first and the last value of a counter.
    fn range(&self, counter: &str) -> Option<(Index, Index)> {
        let (lower, upper, _) = self.loops.bounds_on(counter);
        if lower.is_empty() || upper.is_empty() { None } else { Some((Index::greatest(lower), Index::least(upper))) }
    }

    /// The least value of `subscript` without the tests, or for `sign` -1 the greatest.
    fn end(&self, subscript: &Index, sign: i64) -> Option<Index> {
        let mut value = subscript.clone();
        for counter in &self.statement.counters {
            let (first, last) = self.range(counter)?;
            let end = if subscript.coefficient(counter)? * sign > 0 { first } else { last };
            value = value.substitute(&[(counter.clone(), end)].into());
        }
        Some(value)
    }

    /// The iterations at which the original uses `access`, as a condition on the counters that it mentions.
    fn reached(&self, access: &Access) -> Cond {
        let others = self.statement.counters.iter().filter(|name| !access.mentions(name));
        let loops = Set::new(&self.loops);
        Set::new(&self.statement.domain).exists(others).given(&loops)
    }

    fn padded(&self, model: &Model, at: usize) -> Option<Model> {
        let subscripts = self.element.affine()?;
        let axes: Vec<usize> = (0..subscripts.len()).filter(|at| subscripts[*at].as_constant().is_none()).collect();
        let starts: Vec<Index> = axes.iter().map(|at| self.end(&subscripts[*at], 1)).collect::<Option<_>>()?;
        let extent = |(at, start): (&usize, &Index)| Some(self.end(&subscripts[*at], -1)? - start.clone() + 1);
        let extents: Vec<Index> = axes.iter().zip(&starts).map(extent).collect::<Option<_>>()?;

        let (mut result, ty) = (model.for_other_statements(), self.element.ty);
        let runs = condition_for(&Set::new(&self.loops).exists(&self.statement.counters));
        let (strides, size) = Array::dense(&extents);
        let storage = Storage::Heap { size: Index::select(runs.clone(), size, 0.into()), per_thread: false };
        let wanted = format!("{}_padded", self.element.array);
        let name = add_array(&mut result, &wanted, |_| Array {
            strides: strides.clone(),
            ..Array::new(&wanted, ty, storage.clone())
        });
        let cells: Vec<Index> =
            axes.iter().zip(&starts).map(|(at, start)| subscripts[*at].clone() - start.clone()).collect();

        // Neither a weight nor a result may be touched that the original leaves alone.
        let touched = loads(self.weight).into_iter().chain([self.statement.assignment()?.0.clone()]);
        let outside = touched.filter(|access| model.arrays[&access.array].is_outside());
        let domain = self.loops.clone() & Cond::all(outside.map(|access| self.reached(&access)));
        self.require_finite_weights(&mut result, &domain)?;
        let sum = &mut result.statements[at];
        sum.domain = domain;
        map_exprs(&mut sum.body, &mut |expr| {
            expr.replace(self.factor, &Expr::Load(Access::new(&name, cells.clone(), ty)))
        });

        let is_taken = |name: &str| model.is_size(name) || self.statement.counters.iter().any(|it| it == name);
        let counters: Vec<Name> = (0..axes.len()).map(|axis| fresh_name(&format!("cell{axis}"), is_taken)).collect();
        let (places, cell) = (
            counters.iter().map(|it| Index::var(it)),
            Access::new(&name, counters.iter().map(|it| Index::var(it)), ty),
        );
        let mut source = subscripts.clone();
        axes.iter().zip(places.clone().zip(starts)).for_each(|(at, (place, start))| source[*at] = place + start);
        let is_read =
            self.inside.clone() & Cond::all(places.clone().zip(cells).map(|(place, cell)| Cond::equal(place, cell)));
        let whole = runs & Cond::all(places.zip(extents).map(|(place, extent)| Cond::between(0, place, extent - 1)));
        let copied = condition_for(&Set::new(&is_read).exists(&self.statement.counters));
        let unused = loops::unused_serial(model);
        let fill = |first: usize, domain: Cond, value: Expr| Statement {
            counters: counters.clone(),
            serials: (first..first + counters.len()).collect(),
            domain,
            body: vec![Stmt::assign(cell.clone(), value)],
            ..self.statement.clone()
        };
        let copy = Expr::Load(Access::new(&self.element.array, source, ty));
        let start = loops::sharing(model, at, 1).start;
        result
            .statements
            .splice(start..start, [fill(unused, whole, Expr::zero(ty)), fill(unused + counters.len(), copied, copy)]);
        Some(result)
    }

    /// Has the inspector count the weights in `domain` that are not finite, and the guard require that there are none.
    fn require_finite_weights(&self, model: &mut Model, domain: &Cond) -> Option<()> {
        let is_taken =
            |name: &str| model.arrays.contains_key(name) || model.is_size(name) || model.argument(name).is_some();
        let name = fresh_name("not_finite", is_taken);
        let found = Access::scalar(&name, Type::I64);
        let (own, others): (Vec<&Name>, Vec<&Name>) =
            self.statement.counters.iter().partition(|it| self.weight.mentions(it));
        let difference = Expr::binary(BinaryOp::Subtract, self.weight.clone(), self.weight.clone());
        let is_bad = Expr::binary(BinaryOp::NotEqual, difference, Expr::zero(self.weight.ty()));
        let count = Stmt::assign(found.clone(), Expr::binary(BinaryOp::Add, Expr::Load(found.clone()), is_bad));
        let mut body = Stmt::when(condition_for(&Set::new(domain).exists(others)), vec![count]);
        for counter in own.into_iter().rev() {
            let (first, last) = self.range(counter)?;
            body = vec![For::sequential(counter, first, last, body)];
        }
        let inspector = model.inspector.get_or_insert_with(Inspector::default);
        inspector.body.extend([Stmt::Declare(name.clone()), Stmt::assign(found, Expr::zero(Type::I64))]);
        inspector.body.extend(body);
        inspector
            .variables
            .insert(name.clone(), Array::new(&name, Type::I64, Storage::Local { size: 1, zeroed: false }));
        inspector.results.push(name.clone());
        model.assumptions = model.assumptions.clone() & Cond::equal(Index::var(&name), 0);
        Some(())
    }
}
