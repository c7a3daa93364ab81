//! How the IR's calls are spelt, and what support text a piece of IR needs.

use crate::ir::{Arrays, Expr, Function, Intrinsic, Reduction, Stmt, Type, for_each_stmt};
use crate::math::Names;
use std::collections::BTreeSet;

/// The headers that only some code needs. All other helpers are in every export.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Header {
    Vectors,
    /// It builds on `Vectors`.
    Transposes,
    /// For a GPU, which lacks C's complex types.
    Complex,
    Warpgroups,
}

/// What must come before some code for it to compile.
#[derive(Default)]
pub struct Support {
    headers: BTreeSet<Header>,
    /// The functions of C's library that it calls.
    pub math: Names,
}

impl Support {
    /// Adds what `block` needs.
    pub fn add(&mut self, block: &[Stmt], arrays: &Arrays) {
        for_each_stmt(block, &mut |stmt| {
            match stmt {
                Stmt::Call(intrinsic, _) => self.headers.extend(intrinsic_headers(intrinsic)),
                Stmt::Declare(name) if arrays.get(name).is_some_and(|array| array.element.is_complex()) => {
                    self.headers.insert(Header::Complex);
                }
                _ => {}
            }
            for expr in stmt.exprs() {
                expr.for_each(&mut |inner| self.add_expr(inner));
            }
        });
    }

    fn add_expr(&mut self, expr: &Expr) {
        if expr.ty().is_complex() {
            self.headers.insert(Header::Complex);
        }
        match expr {
            Expr::Call(Function::Math(name), ..) => {
                self.math.insert(name.clone());
            }
            Expr::Call(function, ..) => self.headers.extend(function_header(function)),
            _ => {}
        }
    }

    pub fn needs(&self, header: Header) -> bool {
        self.headers.contains(&header)
    }
}

fn function_header(function: &Function) -> Option<Header> {
    use Function::*;
    match function {
        Permuted | Shuffled | Joined | InRegister | LoadLanes | StoreLanes | StorePastCaches => Some(Header::Vectors),
        Math(_) | VectorMath(_) | Pair | Differs => None,
        Peek | AcrossLanes { .. } | AcrossSegment(_) | IfLast | ToTf32 => None,
    }
}

fn intrinsic_headers(intrinsic: &Intrinsic) -> &'static [Header] {
    use Intrinsic::*;
    match intrinsic {
        Transpose => &[Header::Vectors, Header::Transposes],
        Prefetch | FinishStores => &[Header::Vectors],
        MmaStrip { .. } | BeginProducts { .. } | CommitProducts | AwaitProducts { .. } | ShowTiles => {
            &[Header::Warpgroups]
        }
        WatchErrno | ClearErrno | CollectErrno | PublishErrno => &[],
        WarpBarrier | Atomic(_) | Move { .. } | PeekInto { .. } | LoadMatrices { .. } | Mma(_) => &[],
        CopyAsync { .. } | CommitCopies | AwaitCopies { .. } => &[],
        Visit | Assume | Repointed | Listed(_) => &[],
    }
}

/// The name of the function that yields a `result`. In C, the library's functions need no header as built-ins.
pub fn function_name(function: &Function, result: Type, is_cuda: bool) -> String {
    let own = match function {
        Function::Math(name) if is_cuda => return name.clone(),
        Function::Math(name) => return format!("__builtin_{name}"),
        Function::VectorMath(name) => name,
        Function::Pair if result.part() == Type::F32 => "pairf",
        Function::Pair => "pair",
        Function::Differs => "differs",
        Function::Permuted => "permuted",
        Function::Shuffled => "shuffled",
        Function::Joined => "joined",
        Function::InRegister => "in_register",
        Function::LoadLanes => "load_lanes",
        Function::StoreLanes => "store_lanes",
        Function::StorePastCaches => "store_past_caches",
        Function::Peek => "peek",
        Function::AcrossLanes { reduction, width } => &format!("across_lanes<{}, {width}>", fold_class(*reduction)),
        Function::AcrossSegment(reduction) => &format!("across_segment<{}>", fold_class(*reduction)),
        Function::IfLast => "if_last",
        Function::ToTf32 => "to_tf32",
    };
    format!("loopsmith_{own}")
}

pub fn intrinsic_name(intrinsic: &Intrinsic) -> String {
    let own = match intrinsic {
        Intrinsic::Transpose => "transpose",
        Intrinsic::Prefetch => "prefetch",
        Intrinsic::FinishStores => "finish_stores",
        Intrinsic::WatchErrno => "watch_errno",
        Intrinsic::ClearErrno => "clear_errno",
        Intrinsic::CollectErrno => "collect_errno",
        Intrinsic::PublishErrno => "publish_errno",
        Intrinsic::WarpBarrier => return "__syncwarp".to_owned(),
        Intrinsic::Atomic(reduction) => &format!("atomic<{}>", fold_class(*reduction)),
        Intrinsic::Move { width } => &format!("move<{width}>"),
        Intrinsic::PeekInto { width } => &format!("peek_into<{width}>"),
        Intrinsic::CopyAsync { width } => &format!("copy_async<{width}>"),
        Intrinsic::CommitCopies => "commit",
        Intrinsic::AwaitCopies { pending } => &format!("await<{pending}>"),
        Intrinsic::LoadMatrices { transposes } => &format!("load_matrices<{transposes}>"),
        Intrinsic::Mma(Type::F64) => "mma_double",
        Intrinsic::Mma(operands) => &format!("mma<{}>", fraction_bits(*operands)),
        Intrinsic::MmaStrip { operands, sum_runs_down, skipped } => {
            &format!("mma_strip<{}, {sum_runs_down}, {skipped}>", fraction_bits(*operands))
        }
        Intrinsic::BeginProducts { results } => &format!("begin_products<{results}>"),
        Intrinsic::CommitProducts => "commit_products",
        Intrinsic::AwaitProducts { results } => &format!("await_products<{results}>"),
        Intrinsic::ShowTiles => "show_tiles",
        Intrinsic::Visit => "visit",
        Intrinsic::Assume | Intrinsic::Repointed | Intrinsic::Listed(_) => {
            unreachable!("{intrinsic:?} is never in code that is compiled")
        }
    };
    format!("loopsmith_{own}")
}

/// How the device's headers tell the 16-bit types apart. 0 stands for TF32.
pub fn fraction_bits(ty: Type) -> i64 {
    match ty {
        Type::F16 => 10,
        Type::BF16 => 7,
        _ => 0,
    }
}

/// The class of device.h that folds as [`Reduction::combine`] does.
fn fold_class(reduction: Reduction) -> String {
    format!("loopsmith_fold_{reduction:?}").to_lowercase()
}
