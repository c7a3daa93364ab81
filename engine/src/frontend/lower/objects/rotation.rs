//! An outermost loop that swaps or rotates pointers, as time loops do with their buffers.
//!
//! The body is lowered once for each turn, with each pointer standing for the array that it has then, until all are
//! back where they began. A count of the turns chooses among those bodies.

use super::{Path, Pointer, ZERO};
use crate::frontend::lower::statements::scoped;
use crate::frontend::lower::{Lowerer, Lowering};
use crate::ir::{BinaryOp, Block, Expr, Intrinsic, Stmt, Type};
use crate::math::Name;
use crate::syntax::{ExpressionId, Statement};

const MOST_TURNS: usize = 4;

/// What the region leaves in pointers from outside.
pub struct Rotation<'a> {
    /// The variable that counts the turns.
    pub counter: Name,
    /// After 1, 2… turns of a cycle: each pointer, with the array that it then has.
    pub states: Vec<Vec<(Path<'a>, Path<'a>)>>,
}

/// The pointers whose values pass from one turn to the next, each with its value before the loop.
pub type Carried<'a> = Vec<(Path<'a>, Pointer<'a>)>;

fn is_repointing(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Call(Intrinsic::Repointed, _))
}

/// Takes from `bodies` the statements that all of them begin with, or end with. A counter's step is then one statement.
pub(super) fn take_common(bodies: &mut [Block], from_end: bool) -> Block {
    let at = |body: &Block| if from_end { body.len().saturating_sub(1) } else { 0 };
    let mut common = Vec::new();
    while let Some(stmt @ Stmt::Assign { .. }) = bodies[0].get(at(&bodies[0])).cloned()
        && bodies.iter().all(|body| body.get(at(body)) == Some(&stmt))
    {
        bodies.iter_mut().for_each(|body| drop(body.remove(at(body))));
        common.insert(if from_end { 0 } else { common.len() }, stmt);
    }
    common
}

impl<'a> Lowerer<'a, '_> {
    /// `path = pointer`, for a pointer that only ever takes the value of another.
    pub(super) fn repoint(&mut self, path: &Path<'a>, mut pointer: Pointer<'a>) -> Lowering<()> {
        let is_whole = pointer.subscripts == [ZERO] && pointer.word.is_none() && pointer.viewed_extents.is_empty();
        let (Some(carried), true) = (&mut self.carried, is_whole) else {
            return self.unsupported(&format!(
                "pointing `{}` at another array, unless an outermost loop swaps whole arrays,",
                path.text
            ));
        };
        match self.pointers.get(&path.key) {
            Some(Some(known)) => {
                pointer.is_block_scoped = known.is_block_scoped;
                if !carried.iter().any(|(own, _)| own.key == path.key) {
                    carried.push((path.clone(), known.clone()));
                }
            }
            _ => {
                pointer.is_block_scoped = true;
                self.done.moved_pointers.push(path.clone());
            }
        }
        self.pointers.insert(path.key.clone(), Some(pointer));
        self.block.push(Stmt::Call(Intrinsic::Repointed, Vec::new()));
        Ok(())
    }

    /// Takes the swaps out of the `body` of a `single`, if they are of pointers from outside, which its team shares.
    pub fn take_shared_swaps(&self, body: &mut Block) -> Block {
        let are_shared = self.carried.iter().flatten().all(|(path, _)| path.root.is_some());
        body.extract_if(.., |stmt| are_shared && is_repointing(stmt)).collect()
    }

    /// The body of an outermost loop, whose `continue` has the given label.
    pub fn rotating_body(&mut self, body: &'a Statement, label: usize, test: Option<ExpressionId>) -> Lowering<Block> {
        let (origin, mut bodies, mut states) = (self.offset, Vec::new(), Vec::new());
        self.carried = Some(Vec::new());
        loop {
            let mut turn = scoped(label, self.nested(|this| this.piece(body))?.0);
            self.offset = origin;
            turn.retain(|stmt| !is_repointing(stmt));
            if turn.iter().any(|stmt| stmt.any(&is_repointing)) {
                return self.unsupported("a swap of pointers that is under a test, or in an inner loop,");
            }
            bodies.push(turn);
            let Some(state) = self.rotated_state()? else { break };
            if bodies.len() == MOST_TURNS {
                return self
                    .unsupported(&format!("a change of pointers that does not repeat within {MOST_TURNS} turns"));
            }
            states.push(state);
        }
        let carried = self.carried.take().unwrap_or_default();
        if states.is_empty() {
            return Ok(bodies.remove(0));
        }
        // Which array they have is no longer known, so the test and the step cannot use them.
        self.pointers.extend(carried.into_iter().map(|(path, _)| (path.key, None)));
        self.nested(|this| test.map(|test| this.numeric(test)).transpose())?;

        let counter = self.temporary("turn", Type::I64)?;
        self.assign(counter.clone(), ZERO);
        self.done.rotation = Some(Rotation { counter: counter.array.clone(), states });
        let (turn, number) = (Expr::Load(counter.clone()), |value: usize| Expr::Int(value as i128, Type::I64));
        let phase = Expr::binary(BinaryOp::Remainder, turn.clone(), number(bodies.len()));
        let (first, last) = (take_common(&mut bodies, false), take_common(&mut bodies, true));
        let chosen = bodies.into_iter().enumerate().map(|(at, then)| Stmt::If {
            test: Expr::binary(BinaryOp::Equal, phase.clone(), number(at)),
            then,
            otherwise: Vec::new(),
        });
        let next = Stmt::Assign { target: counter, value: Expr::binary(BinaryOp::Add, turn, number(1)), origin };
        Ok(first.into_iter().chain(chosen).chain(last).chain([next]).collect())
    }

    /// The array of each pointer from outside; `None` once all pointers are where they began.
    fn rotated_state(&self) -> Lowering<Option<Vec<(Path<'a>, Path<'a>)>>> {
        let (mut state, mut is_back) = (Vec::new(), true);
        for (path, before) in self.carried.iter().flatten() {
            let Some(now) = &self.pointers[&path.key] else { continue };
            is_back &= now.base.key == before.base.key && now.subscripts == before.subscripts;
            if path.root.is_some() && now.base.root.is_none() {
                return self.unsupported(&format!("pointing `{}` at an array of the region's own", path.text));
            } else if path.root.is_some() {
                state.push((path.clone(), now.base.clone()));
            }
        }
        Ok(if is_back { None } else { Some(state) })
    }
}
