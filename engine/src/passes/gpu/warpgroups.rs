//! Replaces the sums of products of four warps by `wgmma`, which reads its right operand straight from shared memory.
//!
//! Each warp holds its left operand and its results just as for `mma.sync`. One instruction takes a strip of 64
//! columns. It runs on while the threads start their next copies, until [`Intrinsic::AwaitProducts`].

use super::tensor_cores::{Product, at};
use super::{Version, call};
use crate::ir::{Access, Block, Expr, Intrinsic, SWIZZLED_ROW, Stmt, Storage, Type};
use crate::math::Index;

/// The terms of the sum in one instruction.
const DEPTH: i64 = 16;
/// A warp's lanes cover this many columns, for each iteration of a thread's loop over them.
const LANE_COLUMNS: i64 = 8;
const STRIP: i64 = SWIZZLED_ROW / LANE_COLUMNS;

impl Version {
    /// Starts the products, and leaves the wait to `await_products`.
    pub(super) fn warpgroup_instructions(&mut self, product: &Product) -> Option<Block> {
        let (rows, columns, terms) = (product.row.1, product.column.1, product.sum.1);
        let sum_runs_down = self.sum_runs_down(product)?;
        if self.block.threads[0] != 4 || columns % STRIP != 0 || !self.has_dense_results(product) {
            return None;
        }
        let operands = product.left.ty();
        let (mut loads, mut products) = (Vec::new(), Vec::new());
        for sum in (0..terms).step_by(DEPTH as usize) {
            let lefts = self.declare("left", Type::U32, 2 * rows, &mut loads);
            let left = |at: i64| Access::new(&lefts, [at.into()], Type::U32);
            let skipped = if sum_runs_down { 0 } else { sum % SWIZZLED_ROW };
            for row in (0..rows).step_by(2) {
                self.load_left(product, row, sum, &|at| left(2 * row + at), &mut loads)?;
                for column in (0..columns).step_by(STRIP as usize) {
                    let arguments = vec![
                        product.result(row, column, 0),
                        product.result(row + 1, column, 0),
                        Expr::Load(left(2 * row)),
                        right_at(product, [0, 0, column, sum - skipped]),
                    ];
                    products.push(Stmt::Call(Intrinsic::MmaStrip { operands, sum_runs_down, skipped }, arguments));
                }
            }
        }
        let begin = self.on_results(|results| Intrinsic::BeginProducts { results }, product.target);
        let commit = call(Intrinsic::CommitProducts, []);
        Some([loads, vec![begin], products, vec![commit]].concat())
    }

    /// Puts the wait for the products that `block[started]` has begun as late as it can be.
    pub(super) fn await_products(&self, block: &mut Block, started: usize, results: &Access) {
        let must_wait = |stmt: &Stmt| {
            stmt.reads(&results.array) || stmt.writes(&results.array) || stmt.any(&|it| *it == Stmt::Barrier)
        };
        let free = block[started + 1..].iter().take_while(|stmt| !must_wait(stmt)).count();
        block.insert(started + 1 + free, self.on_results(|results| Intrinsic::AwaitProducts { results }, results));
    }

    /// A call that takes the whole array of `results`.
    fn on_results(&self, intrinsic: fn(i64) -> Intrinsic, results: &Access) -> Stmt {
        let Storage::Local { size, .. } = self.arrays[&results.array].storage else {
            unreachable!("they are registers")
        };
        let first = Access::new(&results.array, results.subscripts.iter().map(|_| 0.into()), results.ty);
        call(intrinsic(size), [first])
    }

    /// Whether the sum runs down the right operand's rows, or along them. `None` unless that operand is a swizzled tile
    /// that the product takes whole strips of.
    fn sum_runs_down(&self, product: &Product) -> Option<bool> {
        let place = |values: [i64; 4]| -> Option<[i64; 2]> {
            let Expr::Load(access) = right_at(product, values) else { return None };
            let [.., row, column] = &access.affine()?[..] else { return None };
            if !self.arrays[&access.array].is_swizzled {
                return None;
            }
            Some([row.as_constant()?, column.as_constant()?])
        };
        let [row, column] = place([0; 4])?;
        let step = |values: [i64; 4]| place(values).map(|it| [it[0] - row, it[1] - column]);
        let steps = [step([1, 0, 0, 0])?, step([0, 1, 0, 0])?, step([0, 0, 1, 0])?, step([0, 0, 0, 1])?];
        match steps {
            _ if [row, column] != [0, 0] => None,
            [[0, 2], [0, 1], [0, LANE_COLUMNS], [1, 0]] => Some(true),
            [[2, 0], [1, 0], [LANE_COLUMNS, 0], [0, 1]] => Some(false),
            _ => None,
        }
    }

    /// Whether the results of each row are neighbours in their array, in the order of their columns.
    fn has_dense_results(&self, product: &Product) -> bool {
        let offset = |column: i64, run: i64| -> Option<i64> {
            let Expr::Load(access) = product.result(0, column, run) else { return None };
            self.arrays[&access.array].offset(access.affine()?).as_constant()
        };
        offset(0, 0).is_some_and(|first| [offset(0, 1), offset(1, 0)] == [Some(first + 1), Some(first + 2)])
    }
}

/// The right operand for the thread `x`, and those iterations of its loops.
fn right_at(product: &Product, [x, run, column, sum]: [i64; 4]) -> Expr {
    let values = [(product.x, x), (product.run, run), (product.column.0, column), (product.sum.0, sum)];
    at(&product.right, values.map(|(name, value)| (name, Index::from(value))))
}

/// Tensor cores see what a thread has put in shared memory only after a fence, so each barrier gets one.
pub fn fence_barriers(block: &mut Block) {
    for mut stmt in std::mem::take(block) {
        stmt.blocks_mut().into_iter().for_each(fence_barriers);
        if stmt == Stmt::Barrier {
            block.push(call(Intrinsic::ShowTiles, []));
        }
        block.push(stmt);
    }
}
