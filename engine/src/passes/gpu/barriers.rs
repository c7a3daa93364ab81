//! Removes the barriers that follow another, and those after which a block no longer touches memory that it shares.

use crate::ir::{Block, LoopKind, Stmt};

pub fn remove_needless_barriers(block: &mut Block) {
    remove_repeats(block);
    remove_last(block);
}

fn remove_repeats(block: &mut Block) {
    let mut is_in_step = false;
    block.retain_mut(|stmt| {
        stmt.blocks_mut().into_iter().for_each(remove_repeats);
        let is_repeat = is_in_step && *stmt == Stmt::Barrier;
        is_in_step = *stmt == Stmt::Barrier || (is_in_step && matches!(stmt, Stmt::Declare(_)));
        !is_repeat
    });
}

fn remove_last(block: &mut Block) {
    block.pop_if(|last| *last == Stmt::Barrier);
    let Some(last) = block.last_mut() else { return };
    let runs_once = match &*last {
        Stmt::For(each) => matches!(each.kind, LoopKind::Thread { .. } | LoopKind::Grid { covers: true, .. }),
        other => matches!(other, Stmt::If { .. } | Stmt::Braces(_)),
    };
    if runs_once {
        last.blocks_mut().into_iter().for_each(remove_last);
    }
}
