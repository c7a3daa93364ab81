//! Statements.

use super::{Access, Expr, Intrinsic};
use crate::math::{Cond, Index, Name, Substitution};

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug, PartialEq)]
pub enum Stmt {
    /// The value has the type of the target. `origin` is an offset in the preprocessed text.
    Assign {
        target: Access,
        value: Expr,
        origin: usize,
    },
    If {
        test: Expr,
        then: Block,
        otherwise: Block,
    },
    For(For),
    /// Repeats `head`, then leaves unless `test` holds, then runs `body`.
    While {
        head: Block,
        test: Expr,
        body: Block,
        origin: usize,
    },
    /// A block that [`Stmt::Leave`] can end early: the target of `break`, `continue` and `return`.
    Scope {
        label: usize,
        body: Block,
    },
    Leave(usize),
    /// The array begins its life here, and lives to the end of the block.
    Declare(Name),
    /// A block that only limits the life of what it declares.
    Braces(Block),
    /// Each CPU thread runs the block, and shares the iterations of the parallel loop in it with the others.
    Team(Block),
    /// One thread at a time runs the block. On a GPU, or where data chooses the element, it is one update of a reduction.
    Critical(Block),
    /// The threads of a CUDA block wait for each other.
    Barrier,
    Call(Intrinsic, Vec<Expr>),
    /// What follows `#pragma` in front of a loop. It stands in the body of that loop, so that passes keep the two together.
    Pragma(String),
}

/// `var` counts up by one from `lower` to `upper`, inclusive.
#[derive(Clone, Debug, PartialEq)]
pub struct For {
    pub var: Name,
    pub lower: Index,
    pub upper: Index,
    pub kind: LoopKind,
    /// It counts a run: the neighbouring iterations of one CUDA thread, which vectors can load and store.
    pub is_run: bool,
    pub body: Block,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LoopKind {
    Sequential,
    /// On CPU threads.
    Parallel {
        dynamic: bool,
    },
    Unrolled,
    /// One iteration for each lane of a vector. The C compiler vectorises those that the engine does not.
    Vector {
        width: i64,
    },
    /// Of any length, in vectors that start where the first store is aligned. If it `streams`, what it only writes
    /// bypasses the caches.
    Simd {
        width: i64,
        streams: bool,
    },
    /// Over the blocks of a CUDA grid, of which there are `blocks` along `axis` (0 is x); `None` is one for each
    /// iteration, and is replaced by a count while scanning, which then `covers` the loop.
    Grid {
        axis: usize,
        blocks: Option<Index>,
        covers: bool,
    },
    /// One iteration for each thread of a CUDA block along `axis`.
    Thread {
        axis: usize,
        options: BlockOptions,
    },
    /// On the host, with the launches of so many iterations recorded as a CUDA graph, which is then replayed.
    Recorded {
        iterations: i64,
    },
    /// A perfect nest of these is dealt out to all threads of a CUDA block, the innermost loop fastest.
    Cooperative,
}

/// What all thread loops of a kernel agree on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BlockOptions {
    /// The lanes of a warp along x; the rest go along y. Without it, warps take the threads row by row.
    pub warp: Option<i64>,
    /// How many blocks a multiprocessor must have registers for.
    pub resident: Option<i64>,
    /// Threads and blocks may accumulate into the same elements.
    pub reduces: bool,
    /// Neighbouring lanes combine their updates of an element that data chooses.
    pub is_segmented: bool,
    pub tensor_cores: bool,
    /// Each four warps use the tensor cores together.
    pub warpgroups: bool,
}

impl LoopKind {
    /// Whether iterations run at the same time.
    pub fn is_concurrent(&self) -> bool {
        !matches!(self, LoopKind::Sequential | LoopKind::Unrolled | LoopKind::Recorded { .. })
    }

    pub fn is_one_vector(&self) -> bool {
        matches!(self, LoopKind::Vector { .. })
    }

    /// Whether iterations are the lanes of vectors.
    pub fn has_lanes(&self) -> bool {
        matches!(self, LoopKind::Vector { .. } | LoopKind::Simd { .. })
    }
}

impl For {
    pub fn sequential(var: &str, lower: impl Into<Index>, upper: impl Into<Index>, body: Block) -> Stmt {
        let (var, lower, upper) = (var.to_owned(), lower.into(), upper.into());
        Stmt::For(For { var, lower, upper, kind: LoopKind::Sequential, is_run: false, body })
    }

    /// A loop of one iteration, which gives `value` a name.
    pub fn binding(var: &str, value: Index, body: Block) -> Stmt {
        For::sequential(var, value.clone(), value, body)
    }

    pub fn is_binding(&self) -> bool {
        self.kind == LoopKind::Sequential && self.lower == self.upper
    }

    pub fn trips(&self) -> Index {
        self.upper.clone() - self.lower.clone() + 1
    }

    pub fn range(&self) -> Cond {
        Cond::between(self.lower.clone(), Index::var(&self.var), self.upper.clone()).without_extremes()
    }

    pub fn constant_trips(&self) -> Option<i64> {
        self.trips().as_constant()
    }
}

impl Stmt {
    pub fn assign(target: Access, value: Expr) -> Stmt {
        Stmt::Assign { value: value.cast(target.ty), target, origin: 0 }
    }

    pub fn is_grid(&self) -> bool {
        matches!(self, Stmt::For(For { kind: LoopKind::Grid { .. }, .. }))
    }

    /// The lanes of a warp wait for each other.
    pub fn warp_barrier() -> Stmt {
        Stmt::Call(Intrinsic::WarpBarrier, Vec::new())
    }

    /// `body`, under a test unless that is known to hold.
    pub fn when(test: Cond, body: Block) -> Block {
        match test {
            _ if test.is_true() => body,
            _ if test.is_false() || body.is_empty() => Vec::new(),
            _ => vec![Stmt::If { test: Expr::Test(test), then: body, otherwise: Vec::new() }],
        }
    }

    /// `body`, in braces if it declares anything.
    pub fn braced(body: Block) -> Block {
        if body.iter().any(|stmt| matches!(stmt, Stmt::Declare(_))) { vec![Stmt::Braces(body)] } else { body }
    }

    pub fn blocks(&self) -> Vec<&Block> {
        match self {
            Stmt::Assign { .. } | Stmt::Leave(_) | Stmt::Declare(_) | Stmt::Barrier => Vec::new(),
            Stmt::Call(..) | Stmt::Pragma(_) => Vec::new(),
            Stmt::If { then: first, otherwise: second, .. } | Stmt::While { head: first, body: second, .. } => {
                vec![first, second]
            }
            Stmt::For(For { body, .. }) | Stmt::Scope { body, .. } => vec![body],
            Stmt::Braces(body) | Stmt::Team(body) | Stmt::Critical(body) => vec![body],
        }
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        match self {
            Stmt::Assign { .. } | Stmt::Leave(_) | Stmt::Declare(_) | Stmt::Barrier => Vec::new(),
            Stmt::Call(..) | Stmt::Pragma(_) => Vec::new(),
            Stmt::If { then: first, otherwise: second, .. } | Stmt::While { head: first, body: second, .. } => {
                vec![first, second]
            }
            Stmt::For(For { body, .. }) | Stmt::Scope { body, .. } => vec![body],
            Stmt::Braces(body) | Stmt::Team(body) | Stmt::Critical(body) => vec![body],
        }
    }

    /// The expressions of this statement itself, not those of the statements inside it.
    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Stmt::Assign { target, value, .. } => target.subscripts.iter().chain([value]).collect(),
            Stmt::Call(_, arguments) => arguments.iter().collect(),
            Stmt::If { test, .. } | Stmt::While { test, .. } => vec![test],
            _ => Vec::new(),
        }
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Stmt::Assign { target, value, .. } => target.subscripts.iter_mut().chain([value]).collect(),
            Stmt::Call(_, arguments) => arguments.iter_mut().collect(),
            Stmt::If { test, .. } | Stmt::While { test, .. } => vec![test],
            _ => Vec::new(),
        }
    }

    /// Whether `test` holds for this statement or any inside it.
    pub fn any(&self, test: &dyn Fn(&Stmt) -> bool) -> bool {
        test(self) || self.blocks().into_iter().flatten().any(|inner| inner.any(test))
    }

    /// Whether `test` holds for any expression in it, at any depth.
    pub fn any_expr(&self, test: &dyn Fn(&Expr) -> bool) -> bool {
        self.any(&|stmt| stmt.exprs().into_iter().any(|expr| expr.any(test)))
    }

    pub fn writes(&self, array: &str) -> bool {
        self.any(&|stmt| match stmt {
            Stmt::Assign { target, .. } => target.array == array,
            Stmt::Call(intrinsic, arguments) => {
                arguments[intrinsic.written()].iter().any(|it| matches!(it, Expr::Load(place) if place.array == array))
            }
            _ => false,
        })
    }

    pub fn reads(&self, array: &str) -> bool {
        self.any(&|stmt| stmt.exprs().into_iter().any(|expr| expr.reads(array)))
    }

    /// Whether an expression or a bound in it has the integer variable `name`.
    pub fn mentions(&self, name: &str) -> bool {
        self.any(&|stmt| match stmt {
            Stmt::For(each) => each.lower.mentions(name) || each.upper.mentions(name),
            _ => stmt.exprs().into_iter().any(|expr| expr.mentions(name)),
        })
    }

    /// Whether control can jump out of this statement.
    pub fn escapes(&self) -> bool {
        let owns = |label: usize| self.any(&|stmt| matches!(stmt, Stmt::Scope { label: own, .. } if *own == label));
        self.any(&|stmt| matches!(stmt, Stmt::Leave(label) if !owns(*label)))
    }
}

/// Calls `visit` on every statement, in the order of the text.
pub fn for_each_stmt<'a>(block: &'a [Stmt], visit: &mut dyn FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        stmt.blocks().into_iter().for_each(|inner| for_each_stmt(inner, visit));
    }
}

/// Calls `change` on each outermost expression of every statement.
pub fn map_exprs(block: &mut [Stmt], change: &mut dyn FnMut(&mut Expr)) {
    for stmt in block {
        stmt.exprs_mut().into_iter().for_each(&mut *change);
        stmt.blocks_mut().into_iter().for_each(|inner| map_exprs(inner, change));
    }
}

/// Calls `change` on every access, read or written.
pub fn for_each_access(block: &mut [Stmt], change: &mut dyn FnMut(&mut Access)) {
    for stmt in block {
        for expr in stmt.exprs_mut() {
            expr.rewrite(&mut |expr| {
                if let Expr::Load(access) = expr {
                    change(access);
                }
            });
        }
        if let Stmt::Assign { target, .. } = stmt {
            change(target);
        }
        stmt.blocks_mut().into_iter().for_each(|inner| for_each_access(inner, change));
    }
}

/// Replaces integer variables. None that `substitution` names or brings in may be the variable of a loop in `block`.
pub fn substitute(block: &mut [Stmt], substitution: &Substitution) {
    for stmt in block {
        stmt.exprs_mut().into_iter().for_each(|expr| expr.substitute(substitution));
        if let Stmt::For(For { lower, upper, .. }) = stmt {
            (*lower, *upper) = (lower.substitute(substitution), upper.substitute(substitution));
        }
        stmt.blocks_mut().into_iter().for_each(|inner| substitute(inner, substitution));
    }
}
