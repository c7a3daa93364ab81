//! Gives rows and columns to a flat loop, such as that of `memcpy(a, b, n * m * sizeof *a)`, where an enclosing loop
//! also reaches its arrays as `a[i * m + j]`.

use super::Sizes;
use super::delinearize::{Factors, around, divide, strides_of};
use crate::ir::{Access, Block, Expr, For, Reference, Stmt, references, substitute};
use crate::math::{Cond, Index, Name, Names, Substitution, fresh_name};
use std::collections::BTreeMap;

/// The variable of the loops that stand for `memset`, `memcpy` and `memmove`.
pub const BLOCK_COUNTER: &str = "element";

/// `initial` has what declarations suggest for some sizes, in terms of the others.
pub fn reshape(body: &mut Block, sizes: &mut Sizes, initial: &Substitution) {
    // An array that one loop has given rows may do so for the next.
    loop {
        let all = references(body);
        let mut reshaper = Reshaper { all: &all, sizes, initial };
        if !body.iter_mut().flat_map(Stmt::blocks_mut).any(|inner| reshaper.first_in(inner)) {
            return;
        }
    }
}

/// The uses of written arrays with rows that run along the whole array, up to a size that says nothing of those rows.
/// The guard would take them to stay within one.
pub fn uses_without_rows(body: &[Stmt], sizes: &Sizes) -> Vec<Access> {
    let all = references(body);
    let counters = |subscript: &Index| &subscript.vars() - &sizes.names;
    let bounds = |own: &Reference, subscript: &Index| {
        &(&around(&own.when, subscript, &sizes.names).vars() | &subscript.vars()) & &sizes.names
    };
    let flat = |own: &Reference| match &own.access.subscripts[..] {
        [Expr::Index(subscript, _)] => Some(subscript.clone()),
        _ => None,
    };
    let mut known: BTreeMap<&Name, Names> = BTreeMap::new();
    for own in &all {
        if let Some(subscript) = flat(own).filter(|it| strides_of(it, sizes).is_some_and(|found| !found.is_empty())) {
            known.entry(&own.access.array).or_default().extend(bounds(own, &subscript));
        }
    }
    known.retain(|array, _| body.iter().any(|stmt| stmt.writes(array)));
    let has_no_rows = |own: &&Reference| {
        let (Some(subscript), Some(known)) = (flat(own), known.get(&own.access.array)) else { return false };
        let reach = &around(&own.when, &subscript, &sizes.names).vars() & &sizes.names;
        subscript.is_affine() && !counters(&subscript).is_empty() && !reach.is_subset(known)
    };
    all.iter().filter(has_no_rows).map(|own| own.access.clone()).collect()
}

/// The strides in the flat subscripts of `array`, each with the constant that its steps are multiples of.
fn strides_in(all: &[Reference], array: &str, sizes: &Sizes) -> Vec<(Factors, i64)> {
    let own = all.iter().filter(|it| it.access.array == array);
    let subscripts =
        own.filter_map(|it| if let [Expr::Index(flat, _)] = &it.access.subscripts[..] { Some(flat) } else { None });
    subscripts.filter_map(|flat| strides_of(flat, sizes)).flatten().collect()
}

struct Reshaper<'a> {
    all: &'a [Reference],
    sizes: &'a mut Sizes,
    initial: &'a Substitution,
}

impl Reshaper<'_> {
    /// Reshapes one loop, if there is any.
    fn first_in(&mut self, block: &mut Block) -> bool {
        block.iter_mut().any(|stmt| {
            if let Stmt::For(each) = stmt
                && let Some(rows) = self.in_rows(each)
            {
                *each = rows;
                return true;
            }
            stmt.blocks_mut().into_iter().any(|inner| self.first_in(inner))
        })
    }

    fn defined(&self, value: &Index) -> Index {
        value.map_vars(&|name| self.sizes.derived.iter().find(|(own, _)| own == name).map(|(_, it)| self.defined(it)))
    }

    fn in_rows(&mut self, flat: &For) -> Option<For> {
        let (var, own) = (&flat.var, references(&flat.body));
        let is_linear =
            |subscript: &Expr| !subscript.mentions(var) || subscript.as_affine().is_some_and(Index::is_linear);
        let tests = |expr: &Expr| matches!(expr, Expr::Test(test) if test.mentions(var));
        let is_in_the_way = |stmt: &Stmt| matches!(stmt, Stmt::For(_)) || stmt.exprs().iter().any(|it| it.any(&tests));
        if flat.lower != 0.into() || flat.body.iter().any(|stmt| stmt.any(&is_in_the_way)) {
            return None;
        }
        let is_flat = |subscript: &Expr| matches!(subscript, Expr::Index(value, _) if value.coefficient(var).is_some());
        if !own.iter().flat_map(|it| &it.access.subscripts).all(|it| is_linear(it) || is_flat(it)) {
            return None;
        }
        let exact = self.defined(&flat.trips());
        let suggested = exact.substitute(self.initial);
        let ([(product, constant @ 1..)], 0) = (suggested.terms(), suggested.constant()) else { return None };
        let strides = own
            .iter()
            .filter(|it| it.access.mentions(var))
            .flat_map(|it| strides_in(self.all, &it.access.array, self.sizes));
        let shapes = strides.filter_map(|(stride, multiple)| {
            let rest = divide(&product.factors(), &stride)?;
            let inner = if constant % multiple == 0 { multiple } else { 1 };
            let rows = Index::product(rest) * (constant / inner);
            (rows != 1.into()).then(|| (stride.len(), rows, Index::product(stride) * inner))
        });
        let (_, rows, length) = shapes.max_by_key(|(factors, ..)| *factors)?;
        let (rows, columns) = (self.sizes.linearized(&rows)?, self.sizes.linearized(&length)?);
        let as_suggested = Cond::equal(self.sizes.linearized(&exact)?, self.sizes.linearized(&suggested)?);
        self.sizes.assumptions.push(Cond::at_most(0, columns.clone()) & as_suggested);

        let is_taken = |name: &str| {
            self.sizes.names.contains(name) || self.all.iter().any(|it| it.inner.iter().any(|own| own == name))
        };
        let row = fresh_name(&format!("{var}_row"), is_taken);
        let mut body = flat.body.clone();
        substitute(
            &mut body,
            &Substitution::from([(var.clone(), Index::product([Index::var(&row), length]) + Index::var(var))]),
        );
        Some(For { var: row, upper: rows - 1, body: vec![For::sequential(var, 0, columns - 1, body)], ..flat.clone() })
    }
}
