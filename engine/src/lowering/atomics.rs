//! Reductions that the threads or blocks of a kernel carry. Their updates of global memory become atomic, so they
//! are worth accumulating in registers first, which the lanes of a warp then fold by shuffles.

use super::Stager;
use super::nest::{Leaf, Node, for_each_leaf_mut, uses};
use crate::ir::{Access, Array, BinaryOp, Block, Expr, Function, LoopKind, Reduction, Stmt, Storage, Type};
use crate::isl::Set;
use crate::machine::CUDA;
use crate::math::{Cond, Name, Names};
use crate::schedule::Loop;
use crate::{Result, refuse};

/// Runs of `width` threads along the loop `x`, each within one warp.
pub struct Lanes {
    pub x: Name,
    pub width: i64,
    /// All thread loops.
    pub threads: Vec<Name>,
}

fn reduced(node: &Node) -> Names {
    let own = if let Node::Loop { reduces, .. } = node { reduces.clone() } else { Names::new() };
    node.children().iter().flat_map(reduced).chain(own).collect()
}

impl Stager<'_> {
    /// `kernel` is its outermost grid loop.
    pub(super) fn enter_kernel(&mut self, kernel: &Node) {
        let all = uses(kernel.children(), &|_| true);
        let written = all.iter().filter(|each| each.reference.writes);
        self.written = written.map(|each| self.arrays[&each.access().array].origin.clone()).collect();
        self.contended = reduced(kernel);
    }

    /// The lanes that accumulate into the same `element`, if the thread loops among `outer` make whole warps of them.
    pub(super) fn lanes_that_share(&self, element: &Access, outer: &[Loop]) -> Option<Lanes> {
        let threads: Vec<&Loop> = outer.iter().filter(|each| each.is_thread()).collect();
        let x = threads.iter().find(|each| matches!(each.kind, LoopKind::Thread { axis: 0, .. }))?;
        let width = x.block_options()?.warp.unwrap_or(x.extent?.min(CUDA.warp));
        let count: i64 = threads.iter().filter_map(|each| each.extent).product();
        let are_whole = width > 1 && CUDA.warp % width == 0 && x.extent? % width == 0 && count % CUDA.warp == 0;
        let threads = threads.iter().map(|each| each.name.clone()).collect();
        (are_whole && self.contended.contains(&element.array) && !element.mentions(&x.name)).then(|| Lanes {
            x: x.name.clone(),
            width,
            threads,
        })
    }

    pub(super) fn make_atomic(&mut self, nodes: &mut Vec<Node>) -> Result<()> {
        for each in uses(nodes, &|array| self.contended.contains(array)) {
            let (ty, name) = (each.access().ty, &self.arrays[&each.access().array].origin);
            if each.reference.reduction.is_some() && (ty.bytes() < 4 || ty.is_complex()) {
                refuse!(
                    "threads add to the same elements of `{name}`, and atomics take only real numbers of 4 or 8 bytes"
                );
            }
        }
        self.fold_segments(nodes, &[]);
        guard_updates(nodes, &self.contended, &|_, value| value.clone());
        Ok(())
    }

    /// Has each run of lanes that update one element, which data chooses, leave the update to its last lane.
    /// `threads` are the thread loops around `nodes`.
    fn fold_segments(&mut self, nodes: &mut Vec<Node>, threads: &[Loop]) {
        let is_segmented = threads.iter().filter_map(Loop::block_options).any(|it| it.is_segmented);
        for at in (0..nodes.len()).rev() {
            match &mut nodes[at] {
                Node::Loop { header, body, .. } => {
                    let own = Some(header.clone()).filter(Loop::is_thread);
                    self.fold_segments(body, &[threads, own.as_slice()].concat());
                }
                Node::Leaf(leaf) if is_segmented => {
                    let folded = self.in_segments(leaf, threads);
                    folded.into_iter().for_each(|own| drop(nodes.splice(at..=at, own)));
                }
                _ => {}
            }
        }
    }

    fn in_segments(&mut self, leaf: &Leaf, threads: &[Loop]) -> Option<Vec<Node>> {
        let [Stmt::Assign { target, value, origin }] = &leaf.body[..] else { return None };
        let (reduction, [subscript]) = (Reduction::of(target, value).filter(|it| it.1)?.0, &target.subscripts[..])
        else {
            return None;
        };
        if !self.contended.contains(&target.array) || subscript.as_affine().is_some() {
            return None;
        }
        let [key, part] = [("key", Type::I64), ("part", target.ty)].map(|(suffix, element)| {
            let like = Array { element, ..self.arrays[&target.array].clone() };
            Access::scalar(&self.add_buffer(&like, suffix, &[], |_| Storage::Local { size: 1, zeroed: false }), element)
        });
        // A lane without an update has the key 0, and any other an odd one.
        let [one, two] = [1, 2].map(|it| Expr::Int(it, Type::I64));
        let odd = Expr::binary(BinaryOp::Add, Expr::binary(BinaryOp::Multiply, subscript.clone(), two), one);
        let (own_key, own_part) = (Expr::Load(key.clone()), Expr::Load(part.clone()));
        let across = Function::AcrossSegment(reduction);
        let folds = vec![
            Stmt::assign(part.clone(), Expr::Call(across, vec![own_key.clone(), own_part.clone()], part.ty)),
            Stmt::assign(key.clone(), Expr::Call(Function::IfLast, vec![own_key.clone()], key.ty)),
        ];
        let total = reduction.combine(Expr::Load(target.clone()), own_part);
        let update = Stmt::Assign { target: target.clone(), value: total, origin: *origin };
        let all_lanes = Set::new(&leaf.domain).shadow(threads.iter().map(|each| &each.name)).to_cond();
        let node = |domain: &Cond, body: Block| Node::Leaf(Leaf { domain: domain.clone(), body, ..*leaf });
        Some(vec![
            Node::Plain(Stmt::Declare(key.array.clone())),
            Node::Plain(Stmt::Declare(part.array.clone())),
            node(&all_lanes, [&key, &part].map(|it| Stmt::assign(it.clone(), Expr::zero(it.ty))).to_vec()),
            node(&leaf.domain, vec![Stmt::assign(key, odd), Stmt::assign(part, reduction.part(target, value))]),
            Node::Plain(Stmt::warp_barrier()),
            node(&all_lanes, folds),
            node(&leaf.domain, vec![Stmt::If { test: own_key, then: vec![update], otherwise: Vec::new() }]),
        ])
    }
}

/// Makes each update of a reduction into one of `arrays` critical. `spell` gives its value from its target and value.
pub fn guard_updates(nodes: &mut [Node], arrays: &Names, spell: &dyn Fn(&Access, &Expr) -> Expr) {
    fn guard(block: &mut Block, arrays: &Names, spell: &dyn Fn(&Access, &Expr) -> Expr) {
        for stmt in block {
            match stmt {
                Stmt::Assign { target, value, .. } if arrays.contains(&target.array) => {
                    if let Some((_, true)) = Reduction::of(target, value) {
                        *value = spell(target, value);
                        *stmt = Stmt::Critical(vec![stmt.clone()]);
                    }
                }
                _ => stmt.blocks_mut().into_iter().for_each(|inner| guard(inner, arrays, spell)),
            }
        }
    }
    for_each_leaf_mut(nodes, &mut Vec::new(), &mut |leaf, _| guard(&mut leaf.body, arrays, spell));
}
