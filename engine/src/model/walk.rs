//! Finds the elements that a region touches where tests beyond isl decide, by making those tests before it runs.
//!
//! A walk is the region's own control flow around the accesses to one array, without its other work.

use super::Model;
use super::inspector::instrumented;
use crate::ir::{Access, Block, Expr, Stmt, Storage, Type, slice};
use crate::math::Cond;

/// Until the walk is finished, a visit is a store to the array of this name.
const VISITED: &str = "#visited";

impl Model {
    /// A walk that runs the statement from `visit` for each access to `array`, or for each write. `None` if its tests
    /// need what the region computes, or floating numbers, which a GPU may round otherwise; or if it has more loops
    /// than subscripts, and so may take as long as the region.
    pub fn walk(&self, array: &str, only_writes: bool, visit: &dyn Fn(&Access) -> Stmt) -> Option<Block> {
        let mark = |access: &Access, writes: bool| {
            let target = Access { array: VISITED.to_owned(), ..access.clone() };
            let is_wanted = access.array == array && (writes || !only_writes);
            Block::from_iter(is_wanted.then(|| Stmt::Assign { target, value: Expr::zero(Type::I32), origin: 0 }))
        };
        let marked = slice(&instrumented(self.body.as_ref()?, &mark), &|stmt| stmt.writes(VISITED));
        self.finish_walk(marked, 0, visit)
    }

    fn finish_walk(&self, mut block: Block, loops: usize, visit: &dyn Fn(&Access) -> Stmt) -> Option<Block> {
        block.dedup();
        for stmt in &mut block {
            if let Stmt::For(each) = stmt
                && !each.body.iter().any(|inner| inner.mentions(&each.var))
            {
                // Its iterations all visit the same elements.
                let test = Expr::Test(Cond::at_most(each.lower.clone(), each.upper.clone()));
                *stmt = Stmt::If { test, then: std::mem::take(&mut each.body), otherwise: Vec::new() };
            }
            match stmt {
                Stmt::While { .. } => return None,
                Stmt::If { test, .. } if test.any(&|part| !self.is_known_on_entry(part)) => return None,
                Stmt::Assign { target, .. } => {
                    let moving = target.affine()?.iter().filter(|it| it.as_constant().is_none()).count();
                    *stmt = (loops <= moving).then(|| visit(target))?;
                }
                _ => {}
            }
            let loops = loops + usize::from(matches!(stmt, Stmt::For(_)));
            for inner in stmt.blocks_mut() {
                *inner = self.finish_walk(std::mem::take(inner), loops, visit)?;
            }
        }
        Some(block)
    }

    fn is_known_on_entry(&self, part: &Expr) -> bool {
        let is_input = |name: &str| {
            self.arrays[name].storage == Storage::Outside
                && !self.body.iter().flat_map(|body| body.iter()).any(|it| it.writes(name))
        };
        part.ty().is_integer() && !matches!(part, Expr::Load(access) if !is_input(&access.array))
    }
}
