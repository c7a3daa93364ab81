//! The loops that compute with each format.
//!
//! Padding adds zeros, or a NaN where it meets an infinity or a NaN that the original never read. A row whose sum is a
//! NaN is therefore computed again from the compressed rows.

use super::{Builder, Product};
use crate::ir::{
    Access, Array, BinaryOp, Block, Expr, For, Stmt, Storage, Type, for_each_access, map_exprs, references, substitute,
};
use crate::math::{Cond, Index, Name, Substitution};
use crate::recipe::{Format, Sparse};
use crate::{Result, names, refuse};

fn load(access: &Access) -> Expr {
    Expr::Load(access.clone())
}

fn plus(expr: Expr, amount: impl Into<Index>) -> Expr {
    Expr::binary(BinaryOp::Add, expr, Expr::index(amount.into()))
}

fn element(array: &str, ty: Type, subscripts: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::Load(Access { subscripts: subscripts.into_iter().collect(), ..Access::scalar(array, ty) })
}

fn when(test: Expr, then: Block, otherwise: Block) -> Stmt {
    Stmt::If { test, then, otherwise }
}

impl Builder<'_> {
    /// What stands in place of the loop over the rows.
    pub(super) fn loops(&mut self, storage: &Sparse, product: Option<&Product>) -> Result<Block> {
        let (rows, index) = (self.rows, self.unused_name(storage.index.as_deref().unwrap_or("entry")));
        if !names::is_identifier(&index) {
            refuse!("`{index}` cannot name a loop");
        }
        let row = match (storage.format, product) {
            (Format::Coo, _) => return self.coordinates(&index, storage.segment, product),
            (Format::Bcsr, Some(product)) => return Ok(self.blocks(storage.block, product)),
            (Format::Csr, Some(product)) => self.in_lanes(&index, storage.lanes, product),
            (Format::Dense, Some(product)) => self.dense(&index, product),
            (_, Some(product)) => self.padded(&index, storage.format, product),
            (_, None) => rows.each.body.clone(),
        };
        Ok(vec![Stmt::For(For { body: row, ..rows.each.clone() })])
    }

    /// Declares a variable in `block`.
    fn variable(&mut self, wanted: &str, value: Expr, block: &mut Block) -> Access {
        let name = self.unused_name(wanted);
        self.draft.arrays.insert(name.clone(), Array::new(&name, value.ty(), Storage::Temporary));
        let access = Access::scalar(&name, value.ty());
        block.extend([Stmt::Declare(name), Stmt::assign(access.clone(), value)]);
        access
    }

    /// Runs `body` on every `step`th entry of the row, from the entry `first`.
    fn over_entries(&mut self, first: Index, step: i64, mut body: Block) -> Block {
        let (rows, mut block) = (self.rows, Vec::new());
        let position = self.variable("position", plus(rows.start.clone(), first), &mut block);
        map_exprs(&mut body, &mut |expr| expr.replace(&load(&rows.position), &load(&position).cast(rows.position.ty)));
        body.push(Stmt::assign(position.clone(), plus(load(&position), step)));
        let test = Expr::binary(BinaryOp::Less, load(&position), rows.end.clone());
        block.push(Stmt::While { head: Vec::new(), test, body, origin: 0 });
        block
    }

    fn in_row(&self, middle: Block) -> Block {
        [&self.rows.before[..], &middle, &self.rows.after].concat()
    }

    /// The rest of a row, given the `sum` of its terms and its padding.
    fn finish_row(&mut self, sum: &Access, product: &Product) -> Block {
        let mut add = product.add(&product.target, load(sum));
        if !sum.ty.is_integer() {
            let again = self.over_entries(0.into(), 1, self.rows.body.clone());
            add = when(Expr::binary(BinaryOp::Equal, load(sum), load(sum)), vec![add], again);
        }
        self.in_row(vec![add])
    }

    fn in_lanes(&mut self, lane: &str, lanes: i64, product: &Product) -> Block {
        let mut body = Vec::new();
        let sum = self.variable("partial", Expr::zero(product.term.ty()), &mut body);
        body.extend(self.over_entries(Index::var(lane), lanes, vec![product.add(&sum, product.term.clone())]));
        body.push(product.add(&product.target, load(&sum)));
        self.in_row(vec![For::sequential(lane, 0, lanes - 1, body)])
    }

    fn dense(&mut self, index: &str, product: &Product) -> Block {
        let column = Expr::index(Index::var(index));
        let mut add = vec![product.add(&product.target, product.term_with(product.value.clone(), column.clone()))];
        for_each_access(&mut add, &mut |access| {
            let is_column =
                |it: &&mut Expr| **it == Expr::Cast(Box::new(column.clone().cast(product.column.ty())), Type::I64);
            access.subscripts.iter_mut().filter(is_column).for_each(|it| *it = column.clone());
        });
        let body = self.over_entries(
            0.into(),
            1,
            vec![when(Expr::binary(BinaryOp::Equal, column, product.column.clone()), add, Vec::new())],
        );
        let (low, high) = (self.size("lb"), self.size("ub"));
        self.in_row(vec![For::sequential(index, low, high, vec![Stmt::Braces(body)])])
    }

    /// ELL and diagonal storage, in which neighbouring rows are next to each other.
    fn padded(&mut self, index: &str, format: Format, product: &Product) -> Block {
        let (each, mut row) = (&self.rows.each, Vec::new());
        let (shape, column_type) = ([self.size("width"), self.size("height")], product.column.ty());
        let at = [Index::var(index), Index::var(&each.var) - each.lower.clone()].map(Expr::index);
        let value = element(&self.array("values", product.value.ty(), &shape), product.value.ty(), at.clone());
        let sum = self.variable("partial", Expr::zero(product.term.ty()), &mut row);
        let add = if format == Format::Ell {
            product.add(
                &sum,
                product.term_with(value, element(&self.array("columns", column_type, &shape), column_type, at)),
            )
        } else {
            let offset = element(&self.array("offsets", Type::I64, &shape[..1]), Type::I64, [at[0].clone()]);
            let (column, low, high) =
                (plus(offset, Index::var(&each.var)), Expr::index(self.size("lb")), Expr::index(self.size("ub")));
            let is_inside = Expr::binary(
                BinaryOp::And,
                Expr::binary(BinaryOp::AtMost, low, column.clone()),
                Expr::binary(BinaryOp::AtMost, column.clone(), high),
            );
            when(is_inside, vec![product.add(&sum, product.term_with(value, column))], Vec::new())
        };
        row.push(For::sequential(index, 0, shape[0].clone() - 1, vec![add]));
        [row, self.finish_row(&sum, product)].concat()
    }

    /// The loop keeps its name, and runs over rows of blocks.
    fn blocks(&mut self, [height, width]: [i64; 2], product: &Product) -> Block {
        let (each, count, mut body) = (&self.rows.each, self.size("count"), Vec::new());
        let (last, var) = ((each.upper.clone() - each.lower.clone()).floor_div(height), Index::var(&each.var));
        let offsets = self.array("offsets", Type::I64, &[last.clone() + 2]);
        let (value_type, column_type) = (product.value.ty(), product.column.ty());
        let (values, columns) = (
            self.array("values", value_type, &[count.clone(), (height * width).into()]),
            self.array("columns", column_type, &[count]),
        );
        let offset = |ahead: i64| element(&offsets, Type::I64, [Expr::index(var.clone() + ahead)]);
        let sums: Vec<Access> =
            (0..height).map(|_| self.variable("partial", Expr::zero(product.term.ty()), &mut body)).collect();
        let block = self.variable("block", offset(0), &mut body);
        let at_row = |row: i64, mut statements: Block, is_tested: bool| {
            let own = each.lower.clone() + var.clone() * height + row;
            substitute(&mut statements, &Substitution::from([(each.var.clone(), own.clone())]));
            Stmt::when(
                if is_tested && row > 0 { Cond::at_most(own, each.upper.clone()) } else { Cond::TRUE },
                statements,
            )
        };
        let mut terms = Vec::new();
        for (column, (sum, row)) in (0..width).flat_map(|column| sums.iter().zip(0..).map(move |it| (column, it))) {
            let value = element(&values, value_type, [load(&block), Expr::index((row * width + column).into())]);
            let first = element(&columns, column_type, [load(&block)]);
            let term = product.term_with(value, plus(first, column));
            terms.extend(at_row(row, vec![product.add(sum, term.clone())], term.mentions(&each.var)));
        }
        terms.push(Stmt::assign(block.clone(), plus(load(&block), 1)));
        body.push(Stmt::While {
            head: Vec::new(),
            test: Expr::binary(BinaryOp::Less, load(&block), offset(1)),
            body: terms,
            origin: 0,
        });
        for (sum, row) in sums.iter().zip(0..) {
            body.extend(at_row(row, self.finish_row(sum, product), true));
        }
        vec![For::sequential(&each.var, 0, last, body)]
    }

    /// One loop over all entries, or over runs of `segment` entries that each add once to each of their rows.
    fn coordinates(&mut self, index: &Name, segment: i64, product: Option<&Product>) -> Result<Block> {
        let (rows, count) = (self.rows, self.size("count"));
        let rest = |block: &Block| block.iter().any(|it| !matches!(it, Stmt::Declare(_)));
        if (rest(&rows.before) || rest(&rows.after)) && !rows.are_apart() {
            refuse!(
                "the rest of each row cannot be moved away from its entries; add straight to the row's own element"
            );
        }
        let [row_of, position_of] =
            ["offsets", "positions"].map(|field| self.array(field, Type::I64, std::slice::from_ref(&count)));
        let entry = if segment == 1 { index.clone() } else { self.unused_name(&format!("{index}_step")) };
        let of_entry = |array: &str, ahead: i64| element(array, Type::I64, [Expr::index(Index::var(&entry) + ahead)]);
        let (mut body, mut around) = (rows.body.clone(), Vec::new());
        let (first, last) = (
            Index::var(index) * segment,
            Index::least([Index::var(index) * segment + (segment - 1), count.clone() - 1]),
        );
        if let Some(product) = product {
            let sum = self.variable("partial", Expr::zero(product.term.ty()), &mut around);
            let is_last = Expr::Test(Cond::at_most(last.clone(), Index::var(&entry)).without_extremes());
            let ends_row = Expr::binary(
                BinaryOp::Or,
                is_last,
                Expr::binary(BinaryOp::NotEqual, of_entry(&row_of, 0), of_entry(&row_of, 1)),
            );
            let flush = vec![product.add(&product.target, load(&sum)), Stmt::assign(sum.clone(), Expr::zero(sum.ty))];
            body = vec![product.add(&sum, product.term.clone()), when(ends_row, flush, Vec::new())];
        }
        self.take_row_from(&of_entry(&row_of, 0), &mut body)?;
        map_exprs(&mut body, &mut |expr| {
            expr.replace(&load(&rows.position), &of_entry(&position_of, 0).cast(rows.position.ty))
        });
        if product.is_some() {
            body = [around, vec![Stmt::Braces(vec![For::sequential(&entry, first, last, body)])]].concat();
        }
        let over_rows = |block: &Block| {
            Vec::from_iter(rest(block).then(|| Stmt::For(For { body: block.clone(), ..rows.each.clone() })))
        };
        Ok([
            over_rows(&rows.before),
            vec![For::sequential(index, 0, (count - 1).floor_div(segment), body)],
            over_rows(&rows.after),
        ]
        .concat())
    }

    /// Has `body` read the number of its row from memory. Its subscripts then have the limits that the original's had.
    fn take_row_from(&mut self, row: &Expr, body: &mut Block) -> Result<()> {
        let (name, mut is_linear) = (&self.rows.each.var, true);
        for reference in references(body) {
            for (at, _) in reference
                .access
                .subscripts
                .iter()
                .enumerate()
                .filter(|(_, it)| it.as_affine().is_some() && it.mentions(name))
            {
                let (array, footprint) = (
                    self.draft.arrays.get_mut(&reference.access.array),
                    self.base.footprints.get(&reference.access.array),
                );
                is_linear &= array
                    .zip(footprint)
                    .map(|(array, own)| array.limits.insert(at, (own.lower[at].clone(), own.upper[at].clone())))
                    .is_some();
            }
            is_linear &= !reference.when.mentions(name);
        }
        map_exprs(body, &mut |expr| {
            expr.rewrite(&mut |inner| match inner {
                Expr::Index(value, ty) if value.mentions(name) => {
                    let factor = value.coefficient(name).unwrap_or(0);
                    is_linear &= factor != 0;
                    let scaled = Expr::binary(BinaryOp::Multiply, row.clone(), Expr::index(factor.into()));
                    *inner = plus(scaled, value.clone() - Index::var(name) * factor).cast(*ty);
                }
                Expr::Test(test) => is_linear &= !test.mentions(name),
                _ => {}
            })
        });
        if !is_linear {
            refuse!("the entries may use `{name}` only in sums, and as a subscript of the caller's arrays");
        }
        Ok(())
    }
}
