//! The tree of loops, with each statement as a set of values of the loops around it. Bounds are not known yet.

use crate::ir::{Access, Block, LoopKind, Reference, Stmt, for_each_access, references};
use crate::isl::Set;
use crate::legality::CarriedReductions;
use crate::math::{Cond, Index, Name, Names};
use crate::model::{Model, primed, priming};
use crate::schedule::{Loop, Schedule};
use std::ops::Range;

#[derive(Clone)]
pub enum Node {
    Leaf(Leaf),
    /// `reduces` are the arrays into which different iterations accumulate, although they run at once.
    Loop {
        header: Loop,
        reduces: Names,
        body: Vec<Node>,
    },
    /// A declaration or a barrier, which needs no guard.
    Plain(Stmt),
    Team(Vec<Node>),
    Critical(Vec<Node>),
}

#[derive(Clone)]
pub struct Leaf {
    pub domain: Cond,
    pub body: Block,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Compute,
    Fill,
    WriteBack,
}

/// A reference somewhere in a subtree.
#[derive(Clone)]
pub struct Use {
    pub reference: Reference,
    /// The values of all loops at which it may happen.
    pub domain: Cond,
    /// The loops between the subtree's root and the reference, those of its own statement included.
    pub loops: Vec<Loop>,
    /// The addresses of those that are nodes, since two loops that are no neighbours may be equal and yet two.
    nodes: Vec<*const Loop>,
    pub purpose: Purpose,
}

impl Use {
    pub fn access(&self) -> &Access {
        &self.reference.access
    }

    pub fn loop_names(&self) -> impl Iterator<Item = &Name> {
        self.loops.iter().map(|each| &each.name)
    }

    /// The elements that it may touch in one run of the subtree, named by `element`.
    pub fn elements(&self, element: &[Name]) -> Set {
        let touches = self.reference.touches(element.iter().map(|name| Index::var(name)));
        Set::new(&(self.domain.clone() & touches)).exists(self.loop_names())
    }

    /// Whether it may touch an element before `other`, of the same subtree, does.
    /// `wins_tie` says that it comes first in the text.
    pub fn may_precede(&self, other: &Use, wins_tie: bool) -> bool {
        let prime = priming(other.loop_names());
        let theirs = other.access().affine().unwrap_or_default().into_iter().map(|it| it.substitute(&prime));
        let mut pairs =
            Set::new(&(self.domain.clone() & other.domain.substitute(&prime) & self.reference.touches(theirs)));
        let shared = self.nodes.iter().zip(&other.nodes).take_while(|(own, theirs)| own == theirs).count();
        for each in &self.loops[..shared] {
            let (own, theirs) = (Index::var(&each.name), Index::var(&primed(&each.name)));
            if !pairs.and(&Cond::less(own.clone(), theirs.clone())).is_empty() {
                return true;
            }
            pairs = pairs.and(&Cond::equal(own, theirs));
        }
        (wins_tie || !self.reference.inner.is_empty()) && !pairs.is_empty()
    }
}

impl Node {
    /// `leaf` inside a perfect nest of `loops`.
    pub fn nest(loops: Vec<Loop>, leaf: Leaf) -> Node {
        loops.into_iter().rev().fold(Node::Leaf(leaf), |inner, header| Node::Loop {
            header,
            reduces: Names::new(),
            body: vec![inner],
        })
    }

    pub fn children(&self) -> &[Node] {
        match self {
            Node::Loop { body, .. } | Node::Team(body) | Node::Critical(body) => body,
            Node::Leaf(_) | Node::Plain(_) => &[],
        }
    }

    /// Whether this declaration or barrier is in the subtree.
    pub fn has(&self, plain: &Stmt) -> bool {
        matches!(self, Node::Plain(own) if own == plain) || self.children().iter().any(|child| child.has(plain))
    }
}

/// The nodes for `leaves`, which share `depth` loops.
pub fn build(
    model: &Model,
    schedule: &Schedule,
    carried: &CarriedReductions,
    leaves: Range<usize>,
    depth: usize,
) -> Vec<Node> {
    let children = schedule.children(leaves, depth);
    let mut nodes = Vec::new();
    for child in &children {
        let leaf = &schedule.leaves[child.start];
        let Some(mut header) = leaf.loops.get(depth).cloned() else {
            nodes.push(Node::Leaf(Leaf {
                domain: leaf.domain(model),
                body: leaf.body(model),
                purpose: Purpose::Compute,
            }));
            continue;
        };
        let reduces: Names = carried
            .iter()
            .filter(|(at, level, _)| child.contains(at) && *level == depth)
            .map(|it| it.2.clone())
            .collect();

        let parent = depth.checked_sub(1).map(|at| &leaf.loops[at]);
        // Threads are dealt out once. Only a loop that can be collapsed with the first stays parallel.
        let can_collapse = children.len() == 1 && reduces.is_empty() && parent.is_some_and(Loop::is_parallel);
        if header.is_parallel() && leaf.loops[..depth].iter().any(Loop::is_parallel) && !can_collapse {
            header.kind = LoopKind::Sequential;
        }
        let is_first_thread_loop = header.is_thread() && !parent.is_some_and(Loop::is_thread);
        let is_whole_kernel = children.len() == 1 && parent.is_some_and(|it| it.is_grid());
        nodes.push(Node::Loop { header, reduces, body: build(model, schedule, carried, child.clone(), depth + 1) });
        if is_first_thread_loop && !is_whole_kernel {
            nodes.push(Node::Plain(Stmt::Barrier));
        }
    }
    nodes
}

/// Calls `visit` on each leaf, with the loops between `nodes` and it.
pub fn for_each_leaf<'a>(nodes: &'a [Node], path: &mut Vec<&'a Loop>, visit: &mut dyn FnMut(&'a Leaf, &[&'a Loop])) {
    for node in nodes {
        match node {
            Node::Leaf(leaf) => visit(leaf, path),
            Node::Loop { header, body, .. } => {
                path.push(header);
                for_each_leaf(body, path, visit);
                path.pop();
            }
            _ => for_each_leaf(node.children(), path, visit),
        }
    }
}

pub fn for_each_leaf_mut(nodes: &mut [Node], path: &mut Vec<Loop>, visit: &mut dyn FnMut(&mut Leaf, &[Loop])) {
    for node in nodes {
        match node {
            Node::Leaf(leaf) => visit(leaf, path),
            Node::Loop { header, body, .. } => {
                path.push(header.clone());
                for_each_leaf_mut(body, path, visit);
                path.pop();
            }
            Node::Team(body) | Node::Critical(body) => for_each_leaf_mut(body, path, visit),
            Node::Plain(_) => {}
        }
    }
}

/// The references in `nodes` to the arrays that `wanted` accepts.
pub fn uses(nodes: &[Node], wanted: &dyn Fn(&str) -> bool) -> Vec<Use> {
    let mut found = Vec::new();
    for_each_leaf(nodes, &mut Vec::new(), &mut |leaf, path| {
        for reference in references(&leaf.body).into_iter().filter(|reference| wanted(&reference.access.array)) {
            let loops = path
                .iter()
                .map(|each| (*each).clone())
                .chain(reference.inner.iter().map(|name| Loop::new(name, 0)))
                .collect();
            found.push(Use {
                domain: leaf.domain.clone() & reference.when.clone(),
                reference,
                loops,
                nodes: path.iter().map(|each| std::ptr::from_ref(*each)).collect(),
                purpose: leaf.purpose,
            });
        }
    });
    found
}

pub fn rewrite_accesses(nodes: &mut [Node], change: &mut dyn FnMut(&mut Access)) {
    for_each_leaf_mut(nodes, &mut Vec::new(), &mut |leaf, _| for_each_access(&mut leaf.body, change));
}
