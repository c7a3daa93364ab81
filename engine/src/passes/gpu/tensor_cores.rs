//! Replaces a warp's unrolled sums of products by `mma.sync`.
//!
//! In a warp of 8 by 4 lanes, two rows of each thread and a run of two of its columns are just what one instruction
//! adds to. So the results stay in the registers that they have, and only the operands are loaded in another way.

use super::{THREAD, Version, call, remainder};
use crate::ir::{Access, BinaryOp, Block, Expr, For, Function, Intrinsic, LoopKind, Stmt, Storage, Type, UnaryOp};
use crate::machine::CUDA;
use crate::math::{Index, Name, Substitution};
use crate::recipe::Recipe;
use crate::{Gpu, Result, refuse};

/// The types of operand that tensor cores may take. In `double` they round as fused multiply-adds do.
pub fn tensor_types(recipe: &Recipe, gpu: Gpu) -> Vec<Type> {
    if recipe.exact {
        return Vec::new();
    }
    let is_allowed = |ty: &Type| *ty != Type::F32 || recipe.precision.is_some();
    gpu.instructions().mma_operands.iter().copied().filter(is_allowed).collect()
}

/// The two factors, if the statement adds their product to its target. One that is subtracted has its first factor
/// negated. They are either elements of 16-bit arrays, or any expressions of the target's type.
pub fn factors(stmt: &Stmt) -> Option<[Expr; 2]> {
    fn half_element(factor: &Expr) -> Option<&Expr> {
        match factor {
            Expr::Load(access) if access.ty.is_half() => Some(factor),
            Expr::Cast(narrow, _) if narrow.ty().is_half() => half_element(narrow),
            _ => None,
        }
    }
    let Stmt::Assign { target, value: Expr::Binary(op, left, right), .. } = stmt else { return None };
    let total = Expr::Load(target.clone());
    let product = match op {
        BinaryOp::Add | BinaryOp::Subtract if **left == total => right,
        BinaryOp::Add if **right == total => left,
        _ => return None,
    };
    let Expr::Binary(BinaryOp::Multiply, first, second) = &**product else { return None };
    let first = if *op == BinaryOp::Add { (**first).clone() } else { Expr::unary(UnaryOp::Negate, (**first).clone()) };
    match (half_element(&first), half_element(second)) {
        (Some(a), Some(b)) if target.ty == Type::F32 && a.ty() == b.ty() => Some([a.clone(), b.clone()]),
        _ => matches!(target.ty, Type::F32 | Type::F64).then(|| [first, (**second).clone()]),
    }
}

/// `target[row, column, run] += left[y, row, sum] * right[x, column, run, sum]`, with the threads `x` and `y`.
pub(super) struct Product<'a> {
    pub target: &'a Access,
    pub left: Expr,
    pub right: Expr,
    pub x: &'a Name,
    y: &'a Name,
    /// Each with its number of iterations.
    pub sum: (&'a Name, i64),
    pub row: (&'a Name, i64),
    pub column: (&'a Name, i64),
    pub run: &'a Name,
}

pub(super) fn at<const N: usize>(expr: &Expr, values: [(&Name, Index); N]) -> Expr {
    let mut own = expr.clone();
    own.substitute(&Substitution::from(values.map(|(name, value)| (name.clone(), value))));
    own
}

/// The step along the row for each iteration of `name`, if it stays in one.
fn step(element: &Expr, name: &str) -> Option<i64> {
    let Expr::Load(access) = element else { return None };
    let (last, others) = access.subscripts.split_last()?;
    if others.iter().any(|subscript| subscript.mentions(name)) {
        return None;
    }
    last.as_affine()?.coefficient(name)
}

impl<'a> Product<'a> {
    fn of(outermost: &'a For, threads: &'a [Name]) -> Option<Product<'a>> {
        let (mut loops, mut each) = (Vec::new(), outermost);
        let stmt = loop {
            if each.kind != LoopKind::Unrolled || each.lower != 0.into() {
                return None;
            }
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
                .filter(|(name, _)| [target.mentions(name), left.mentions(name), right.mentions(name)] == users)
                .collect()
        };
        let [sums, rows, columns] = [[false, true, true], [true, true, false], [true, false, true]].map(used_by);
        let (&[sum], &[row], &[column, (run, 2)]) = (&sums[..], &rows[..], &columns[..]) else { return None };
        let is_outer_product = loops.len() == 4 && !left.mentions(x) && !right.mentions(y);
        if !is_outer_product || row.1 % 2 != 0 || column.1 % 2 != 0 {
            return None;
        }
        Some(Product { target, left, right, x, y, sum, row, column, run })
    }

    pub fn result(&self, row: i64, column: i64, run: i64) -> Expr {
        let values = [(self.row.0, row), (self.column.0, column), (self.run, run)];
        at(&Expr::Load(self.target.clone()), values.map(|(name, value)| (name, value.into())))
    }

    /// The left operand in the row `lane` of the warp's 8, the thread's own `row`, and at `sum`.
    fn left(&self, lane: Index, row: Index, sum: Index) -> Expr {
        at(&self.left, [(self.y, Index::var(self.y).floor_div(8) * 8 + lane), (self.row.0, row), (self.sum.0, sum)])
    }

    /// The right operand in the column `across` of the warp's 8, which go by lanes and then along their runs.
    fn right(&self, across: Index, column: Index, sum: Index) -> Expr {
        let x = Index::var(self.x).floor_div(4) * 4 + across.floor_div(2);
        at(&self.right, [(self.x, x), (self.run, remainder(&across, 2)), (self.column.0, column), (self.sum.0, sum)])
    }
}

impl Version {
    /// Puts the products of `body` on tensor cores, and refuses it if it has none that they can take.
    pub(in crate::passes) fn require_tensor_cores(&mut self, body: &mut Block) -> Result<()> {
        if self.use_tensor_cores(body, &mut Vec::new()) == 0 {
            refuse!(
                "tensor cores take a sum of products of two tiles in shared memory, into registers, on sm_80 or later and not \
                 under --exact. The operands are `double`, 16-bit with a `float` sum, or `float` under `precision: tf32`. Unroll the \
                 sum by a multiple of 16, and give each thread an even number of rows, and of columns in runs of 2. `warpgroups` also needs \
                 16-bit tiles without `pad`, whose rows have a multiple of 64 elements"
            );
        }
        Ok(())
    }

    /// Returns how many nests it has replaced. `threads` are the thread loops around `block`.
    pub(super) fn use_tensor_cores(&mut self, block: &mut Block, threads: &mut Vec<Name>) -> usize {
        let (mut replaced, mut started) = (0, Vec::new());
        for (position, stmt) in block.iter_mut().enumerate() {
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
                    if let Some(product) = Product::of(each, threads)
                        && let Some(body) = self.instructions(&product)
                    {
                        started.push((position, product.target.clone()));
                        (*stmt, replaced) = (Stmt::Braces(body), replaced + 1);
                        continue;
                    }
                }
                _ => {}
            }
            replaced += stmt.blocks_mut().into_iter().map(|inner| self.use_tensor_cores(inner, threads)).sum::<usize>();
            threads.truncate(outer);
        }
        if self.block.options.warpgroups {
            started.iter().rev().for_each(|(position, results)| self.await_products(block, *position, results));
        }
        replaced
    }

    /// Whether a factor comes from shared memory, and from nothing that only the lane which names it could read.
    fn is_staged(&self, factor: &Expr) -> bool {
        let reads = |test: fn(&Storage) -> bool| {
            factor.any(&|it| matches!(it, Expr::Load(access) if test(&self.arrays[&access.array].storage)))
        };
        reads(|it| matches!(it, Storage::Shared { .. })) && !reads(|it| matches!(it, Storage::Local { .. }))
    }

    fn instructions(&mut self, product: &Product) -> Option<Block> {
        let ty = product.left.ty();
        let (depth, held_as) = match ty {
            Type::F16 | Type::BF16 => (16, Type::U32),
            Type::F32 => (8, Type::U32),
            _ => (8, Type::F64),
        };
        let is_placed = matches!(self.arrays[&product.target.array].storage, Storage::Local { .. })
            && self.is_staged(&product.left)
            && self.is_staged(&product.right);
        if !is_placed || !self.tensor_types.contains(&ty) || product.sum.1 % depth != 0 {
            return None;
        }
        if self.block.options.warpgroups {
            return self.warpgroup_instructions(product);
        }
        let mut block = Vec::new();
        for sum in (0..product.sum.1).step_by(depth as usize) {
            let lefts = self.declare("left", held_as, 2 * product.row.1, &mut block);
            let rights = self.declare("right", held_as, 2 * product.column.1, &mut block);
            let register = |name: &Name, at: i64| Access::new(name, [at.into()], held_as);
            for row in (0..product.row.1).step_by(2) {
                self.load_left(product, row, sum, &|at| register(&lefts, 2 * row + at), &mut block)?;
            }
            for column in (0..product.column.1).step_by(2) {
                self.load_right(product, column, sum, &|at| register(&rights, 2 * column + at), &mut block)?;
            }
            for (row, column) in
                (0..product.row.1).step_by(2).flat_map(|row| (0..product.column.1).map(move |it| (row, it)))
            {
                let result = |part: i64| product.result(row + part / 2, column, part % 2);
                let operands = [register(&lefts, 2 * row), register(&rights, 2 * column)].map(Expr::Load);
                block.push(Stmt::Call(Intrinsic::Mma(ty), (0..4).map(result).chain(operands).collect()));
            }
        }
        Some(block)
    }

    /// Four registers: the thread's `row` and the next, for the first half of the depth and then for the second.
    pub(super) fn load_left(
        &self,
        product: &Product,
        row: i64,
        sum: i64,
        register: &dyn Fn(i64) -> Access,
        block: &mut Block,
    ) -> Option<()> {
        let lane = remainder(&Index::var(THREAD), CUDA.warp);
        if !product.left.ty().is_half() {
            let element = |at: i64| {
                product.left(lane.floor_div(4), (row + at % 2).into(), remainder(&lane, 4) + (sum + at / 2 * 4))
            };
            block.extend((0..4).map(|at| load_one(register(at), element(at))));
            return Some(());
        }
        let (line, own_row, half) =
            (remainder(&lane, 8), remainder(&lane.floor_div(8), 2) + row, lane.floor_div(16) * 8 + sum);
        block.push(match (step(&product.left, product.sum.0), step(&product.left, product.y)) {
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
        let lane = remainder(&Index::var(THREAD), CUDA.warp);
        if !product.right.ty().is_half() {
            let element = |at: i64| {
                product.right(lane.floor_div(4), (column + at / 2).into(), remainder(&lane, 4) + (sum + at % 2 * 4))
            };
            block.extend((0..4).map(|at| load_one(register(at), element(at))));
            return Some(());
        }
        let (line, own_column, half) =
            (remainder(&lane, 8), lane.floor_div(16) + column, remainder(&lane.floor_div(8), 2) * 8 + sum);
        block.push(match [product.sum.0, product.x, product.run].map(|name| step(&product.right, name)) {
            [Some(1), ..] => self.load_matrices(register(0), product.right(line, own_column, half), false)?,
            [_, Some(2), Some(1)] => {
                self.load_matrices(register(0), product.right(0.into(), own_column, half + line), true)?
            }
            _ => return None,
        });
        Some(())
    }

    fn load_matrices(&self, first: Access, line: Expr, transposes: bool) -> Option<Stmt> {
        let Expr::Load(line) = line else { return None };
        self.aligned(&line, CUDA.access_bytes / line.ty.bytes())?;
        Some(call(Intrinsic::LoadMatrices { transposes }, [first, line]))
    }
}

/// A `float` is rounded to TF32.
fn load_one(register: Access, value: Expr) -> Stmt {
    match value.ty() {
        Type::F32 => Stmt::assign(register, Expr::Call(Function::ToTf32, vec![value], Type::U32)),
        _ => Stmt::assign(register, value),
    }
}
