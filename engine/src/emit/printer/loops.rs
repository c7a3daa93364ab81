//! Counted loops, with the pragmas of OpenMP and the indices of CUDA that their kinds stand for.

use super::{Dialect, Printer};
use crate::ir::{For, LoopKind, Stmt};
use crate::machine::CUDA;
use crate::math::Name;
use crate::names;
use crate::passes::gpu::{BlockShape, THREAD};

impl Printer<'_> {
    pub(super) fn counted_loop(&mut self, each: &For) {
        let was_parallel = self.in_parallel_loop;
        self.open_loop(each);
        self.in_parallel_loop |= matches!(each.kind, LoopKind::Parallel { .. });
        self.loops.push(each.var.clone());
        match self.outline_body(each) {
            Some(call) => self.line(call),
            None => self.block(&each.body),
        }
        self.loops.pop();
        self.line("}");
        self.in_parallel_loop = was_parallel;
    }

    /// Prints all that comes before the body, which leaves one brace open.
    fn open_loop(&mut self, each: &For) {
        let (var, lower, upper) = (names::integer(&each.var), self.index(&each.lower), self.index(&each.upper));
        let integer = self.integer_type();
        let counting = |ty: &str| format!("for ({ty} {var} = {lower}; {var} <= {upper}; {var}++) {{");
        match (&each.kind, self.dialect) {
            (LoopKind::Sequential, _) => {
                self.users_pragmas(each);
                self.line(counting(integer));
            }
            (LoopKind::Parallel { dynamic }, _) if !self.in_parallel_loop && self.uses_tasks => {
                let header = self.loop_of_tasks(each, *dynamic, counting(integer));
                self.line(header);
            }
            (LoopKind::Parallel { dynamic }, _) if !self.in_parallel_loop => {
                self.line(self.worksharing_pragma(each, *dynamic));
                self.line(counting(integer));
            }
            (LoopKind::Vector { .. } | LoopKind::Simd { .. }, _) if !jumps(&each.body) => {
                self.line("#pragma omp simd");
                self.line(counting(integer));
            }
            (LoopKind::Unrolled, Dialect::Cuda { .. }) => {
                self.line("#pragma unroll");
                self.line(counting("int"));
            }
            (LoopKind::Grid { axis, covers, .. }, _) => {
                let axis = ["x", "y", "z"][*axis];
                let start = format!("{integer} {var} = {lower} + ({integer})blockIdx.{axis}; {var} <= {upper}");
                if *covers {
                    self.line(format!("if (const {start}) {{"));
                } else {
                    self.line(format!("for ({start}; {var} += gridDim.{axis}) {{"));
                }
            }
            (LoopKind::Thread { axis, .. }, Dialect::Cuda(device)) => {
                self.line("{");
                self.line(format!("const int {var} = {};", thread_coordinate(device.block, *axis)));
            }
            _ => self.line(counting(integer)),
        }
    }

    fn users_pragmas(&mut self, each: &For) {
        for stmt in &each.body {
            if let Stmt::Pragma(text) = stmt {
                self.line(format!("#pragma {text}"));
            }
        }
    }

    fn worksharing_pragma(&self, each: &For, is_dynamic: bool) -> String {
        let threads = self.threads_for(&[Stmt::For(each.clone())]);
        let opening =
            if self.in_team { "for nowait".to_owned() } else { format!("parallel for num_threads({threads})") };
        let schedule = if is_dynamic { "dynamic" } else { "static" };
        let collapse = match collapsible(each, &[]) {
            1 => String::new(),
            depth => format!(" collapse({depth})"),
        };
        format!("#pragma omp {opening} schedule({schedule}){collapse}")
    }

    /// Makes a function of the body of an innermost parallel loop if it can, and returns the call.
    fn outline_body(&mut self, each: &For) -> Option<String> {
        if !matches!(each.kind, LoopKind::Parallel { .. }) || collapsible(each, &[]) > 1 {
            return None;
        }
        let (call, mut used) = self.outlined.as_mut()?.add(&each.body, self.arrays)?;
        used.integers.retain(|name| !self.loops.contains(name));
        self.used.get_mut().extend(used);
        Some(call)
    }
}

/// Whether `block` has a `goto` or a `break`, which `omp simd` forbids.
fn jumps(block: &[Stmt]) -> bool {
    block.iter().any(|stmt| stmt.any(&|it| matches!(it, Stmt::Leave(_) | Stmt::While { .. })))
}

/// Blocks are launched with one axis. This is where a thread stands along `axis` of the block that the loops see.
fn thread_coordinate(block: BlockShape, axis: usize) -> String {
    let (thread, [x, y, _]) = (format!("(unsigned){}", names::integer(THREAD)), block.threads);
    let warp = CUDA.warp;
    match (block.options.warp, axis) {
        (Some(width), 0) => format!("{thread} / {warp} % {} * {width} + {thread} % {width}", x / width),
        (Some(width), 1) => {
            let height = warp / width;
            format!("{thread} / {} % {} * {height} + {thread} % {warp} / {width}", x * height, y / height)
        }
        _ => format!("{thread} / {} % {}", [1, x, x * y][axis], block.threads[axis]),
    }
}

/// How many parallel loops, from `each` inwards, are perfectly nested and have bounds free of each other.
pub(super) fn collapsible(each: &For, outer: &[&Name]) -> usize {
    let outer = [outer, &[&each.var]].concat();
    match &each.body[..] {
        [Stmt::For(inner)]
            if matches!(inner.kind, LoopKind::Parallel { .. })
                && !outer.iter().any(|name| inner.range().mentions(name) && **name != inner.var) =>
        {
            1 + collapsible(inner, &outer)
        }
        _ => 1,
    }
}
