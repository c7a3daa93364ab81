//! Replaces a warp's unrolled sums of products by `mma.sync`.
//!
//! In a warp of 8 by 4 lanes, two rows of each thread and a run of two of its columns are just what one instruction
//! adds to. So the results stay in the registers that they have, and only the operands are loaded in another way.

use super::{THREAD, Version, call, remainder};
use crate::Gpu;
use crate::ir::{Access, BinaryOp, Block, Expr, For, LoopKind, Stmt, Storage, Type, VECTOR_BYTES, WARP};
use crate::math::{Index, Name, Substitution};
use crate::recipe::Recipe;

/// The types of operand that tensor cores may take.
pub fn tensor_types(recipe: &Recipe, gpu: Gpu) -> Vec<Type> {
    let all = [Type::F16, Type::BF16].into_iter().chain(recipe.precision.map(|_| Type::F32));
    all.filter(|_| gpu.has_tensor_cores() && !recipe.exact).collect()
}

/// The two factors, if the statement is `target = target + first * second` in `float`.
pub fn factors(stmt: &Stmt) -> Option<[&Access; 2]> {
    fn operand(factor: &Expr) -> Option<&Access> {
        match factor {
            Expr::Load(access) => Some(access),
            Expr::Cast(narrow, _) if narrow.ty().is_half() => operand(narrow),
            _ => None,
        }
    }
    let Stmt::Assign { target, value: Expr::Binary(BinaryOp::Add, left, right), .. } = stmt else { return None };
    let total = Expr::Load(target.clone());
    let product = [(left, right), (right, left)].into_iter().find(|(own, _)| ***own == total)?.1;
    let Expr::Binary(BinaryOp::Multiply, first, second) = &**product else { return None };
    let both = [operand(first)?, operand(second)?];
    (target.ty == Type::F32 && both[0].ty == both[1].ty).then_some(both)
}

/// `target[row, column, run] += left[y, row, sum] * right[x, column, run, sum]`, with the threads `x` and `y`.
struct Product<'a> {
    target: &'a Access,
    left: &'a Access,
    right: &'a Access,
    x: &'a Name,
    y: &'a Name,
    /// Each with its number of iterations.
    sum: (&'a Name, i64),
    row: (&'a Name, i64),
    column: (&'a Name, i64),
    run: &'a Name,
}

fn at<const N: usize>(access: &Access, values: [(&Name, Index); N]) -> Access {
    let (mut own, values) = (access.clone(), Substitution::from(values.map(|(name, value)| (name.clone(), value))));
    own.subscripts.iter_mut().for_each(|subscript| subscript.substitute(&values));
    own
}

/// The step along the row for each iteration of `name`, if it stays in one.
fn step(access: &Access, name: &str) -> Option<i64> {
    let (last, others) = access.subscripts.split_last()?;
    last.as_affine()?.coefficient(name).filter(|_| !others.iter().any(|subscript| subscript.mentions(name)))
}

impl<'a> Product<'a> {
    fn of(outermost: &'a For, threads: &'a [Name]) -> Option<Product<'a>> {
        let (mut loops, mut each) = (Vec::new(), outermost);
        let stmt = loop {
            (each.kind == LoopKind::Unrolled && each.lower == 0.into()).then_some(())?;
            loops.push((&each.var, each.constant_trips()?));
            match &each.body[..] {
                [Stmt::For(inner)] => each = inner,
                [only] => break only,
                _ => return None,
            }
        };
        let (Stmt::Assign { target, .. }, Some([first, second]), [y, x]) = (stmt, factors(stmt), threads) else {
            return None;
        };
        let (left, right) = if first.mentions(y) { (first, second) } else { (second, first) };
        let used_by = |users: [bool; 3]| -> Vec<_> {
            loops
                .iter()
                .copied()
                .filter(|(name, _)| [target, left, right].map(|it| it.mentions(name)) == users)
                .collect()
        };
        let [sums, rows, columns] = [[false, true, true], [true, true, false], [true, false, true]].map(used_by);
        let (&[sum], &[row], &[column, (run, 2)]) = (&sums[..], &rows[..], &columns[..]) else { return None };
        let is_outer_product = loops.len() == 4 && !left.mentions(x) && !right.mentions(y);
        (is_outer_product && row.1 % 2 == 0 && column.1 % 2 == 0).then_some(Product {
            target,
            left,
            right,
            x,
            y,
            sum,
            row,
            column,
            run,
        })
    }

    /// The left operand in the row `lane` of the warp's 8, the thread's own `row`, and at `sum`.
    fn left(&self, lane: Index, row: Index, sum: Index) -> Access {
        at(self.left, [(self.y, Index::var(self.y).floor_div(8) * 8 + lane), (self.row.0, row), (self.sum.0, sum)])
    }

    /// The right operand in the column `across` of the warp's 8, which go by lanes and then along their runs.
    fn right(&self, across: Index, column: Index, sum: Index) -> Access {
        let x = Index::var(self.x).floor_div(4) * 4 + across.floor_div(2);
        at(self.right, [(self.x, x), (self.run, remainder(&across, 2)), (self.column.0, column), (self.sum.0, sum)])
    }
}

impl Version {
    /// Returns how many nests it has replaced. `threads` are the thread loops around `block`.
    pub(super) fn use_tensor_cores(&mut self, block: &mut Block, threads: &mut Vec<Name>) -> usize {
        let mut replaced = 0;
        for stmt in block {
            let outer = threads.len();
            match stmt {
                Stmt::For(For { var, kind: LoopKind::Thread { .. }, .. }) => threads.push(var.clone()),
                // All lanes must take part.
                Stmt::For(each)
                    if threads.iter().any(|name| each.lower.mentions(name) || each.upper.mentions(name)) =>
                {
                    continue;
                }
                Stmt::If { test, .. } if test.reads_memory() || threads.iter().any(|name| test.mentions(name)) => {
                    continue;
                }
                Stmt::While { .. } | Stmt::Scope { .. } => continue,
                Stmt::For(each) => {
                    if let Some(body) = Product::of(each, threads).and_then(|product| self.instructions(&product)) {
                        (*stmt, replaced) = (Stmt::Braces(body), replaced + 1);
                        continue;
                    }
                }
                _ => {}
            }
            replaced += stmt.blocks_mut().into_iter().map(|inner| self.use_tensor_cores(inner, threads)).sum::<usize>();
            threads.truncate(outer);
        }
        replaced
    }

    fn instructions(&mut self, product: &Product) -> Option<Block> {
        let (ty, storage) = (product.left.ty, |access: &Access| self.arrays[&access.array].storage.clone());
        let (depth, fraction) = if ty.is_half() { (16, if ty == Type::F16 { 10 } else { 7 }) } else { (8, 0) };
        let places = (storage(product.target), storage(product.left), storage(product.right));
        let is_placed = matches!(places, (Storage::Local { .. }, Storage::Shared { .. }, Storage::Shared { .. }));
        (is_placed && self.tensor_types.contains(&ty) && product.sum.1 % depth == 0).then_some(())?;
        let mut block = Vec::new();
        for sum in (0..product.sum.1).step_by(depth as usize) {
            let lefts = self.declare("left", Type::U32, 2 * product.row.1, &mut block);
            let rights = self.declare("right", Type::U32, 2 * product.column.1, &mut block);
            let register = |name: &Name, at: i64| Access::new(name, [at.into()], Type::U32);
            for row in (0..product.row.1).step_by(2) {
                self.load_left(product, row, sum, &|at| register(&lefts, 2 * row + at), &mut block)?;
            }
            for column in (0..product.column.1).step_by(2) {
                self.load_right(product, column, sum, &|at| register(&rights, 2 * column + at), &mut block)?;
            }
            for (row, column) in
                (0..product.row.1).step_by(2).flat_map(|row| (0..product.column.1).map(move |it| (row, it)))
            {
                let result = |part: i64| {
                    let (row, run) = ((product.row.0, (row + part / 2).into()), (product.run, (part % 2).into()));
                    at(product.target, [row, (product.column.0, column.into()), run])
                };
                let operands = [register(&lefts, 2 * row), register(&rights, 2 * column)];
                block.push(call(format!("loopsmith_mma<{fraction}>"), (0..4).map(result).chain(operands)));
            }
        }
        Some(block)
    }

    /// Four registers: the thread's `row` and the next, for the first half of the depth and then for the second.
    fn load_left(
        &self,
        product: &Product,
        row: i64,
        sum: i64,
        register: &dyn Fn(i64) -> Access,
        block: &mut Block,
    ) -> Option<()> {
        let lane = remainder(&Index::var(THREAD), WARP);
        if !product.left.ty.is_half() {
            let element = |at: i64| {
                product.left(lane.floor_div(4), (row + at % 2).into(), remainder(&lane, 4) + (sum + at / 2 * 4))
            };
            block.extend((0..4).map(|at| rounded(register(at), element(at))));
            return Some(());
        }
        let (line, own_row, half) =
            (remainder(&lane, 8), remainder(&lane.floor_div(8), 2) + row, lane.floor_div(16) * 8 + sum);
        block.push(match (step(product.left, product.sum.0), step(product.left, product.y)) {
            (Some(1), _) => self.load_matrices(register(0), product.left(line, own_row, half), false)?,
            (_, Some(1)) => self.load_matrices(register(0), product.left(0.into(), own_row, half + line), true)?,
            _ => return None,
        });
        Some(())
    }

    /// Four registers: the two halves of the depth, for the thread's `column` and then for the next.
    fn load_right(
        &self,
        product: &Product,
        column: i64,
        sum: i64,
        register: &dyn Fn(i64) -> Access,
        block: &mut Block,
    ) -> Option<()> {
        let lane = remainder(&Index::var(THREAD), WARP);
        if !product.right.ty.is_half() {
            let element = |at: i64| {
                product.right(lane.floor_div(4), (column + at / 2).into(), remainder(&lane, 4) + (sum + at % 2 * 4))
            };
            block.extend((0..4).map(|at| rounded(register(at), element(at))));
            return Some(());
        }
        let (line, own_column, half) =
            (remainder(&lane, 8), lane.floor_div(16) + column, remainder(&lane.floor_div(8), 2) * 8 + sum);
        block.push(match [product.sum.0, product.x, product.run].map(|name| step(product.right, name)) {
            [Some(1), ..] => self.load_matrices(register(0), product.right(line, own_column, half), false)?,
            [_, Some(2), Some(1)] => {
                self.load_matrices(register(0), product.right(0.into(), own_column, half + line), true)?
            }
            _ => return None,
        });
        Some(())
    }

    fn load_matrices(&self, first: Access, line: Access, transposes: bool) -> Option<Stmt> {
        self.aligned(&line, VECTOR_BYTES / line.ty.bytes())?;
        Some(call(format!("loopsmith_load_matrices<{transposes}>"), [first, line]))
    }
}

fn rounded(register: Access, element: Access) -> Stmt {
    Stmt::assign(register, Expr::Call("loopsmith_to_tf32".to_owned(), vec![Expr::Load(element)], Type::U32))
}
