//! Fills a tile's buffer by running the producer of an array again, for just the elements that the tile reads.
//!
//! `for p: a[p] = f(p); for tile: g(a)` becomes `for tile: {for p in the tile: buffer[p] = f(p); g(buffer)}`. The
//! first loop stays only if something else needs `a`.

use super::Stager;
use super::buffers::Transfers;
use super::groups::{Group, Merge};
use super::layout::Layout;
use super::nest::{Leaf, Node, Use, for_each_leaf_mut, rewrite_accesses, uses};
use super::temporaries::is_private_to;
use crate::ir::{Array, Expr, LoopKind, Stmt, Storage, references, substitute};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Names, Substitution, fresh_name};
use crate::model::element_names;
use crate::recipe::{Memory, Target};
use crate::schedule::{Copy, Loop};
use crate::{Error, Result};

/// The statements that compute an array, and the temporaries that they need on the way.
struct Producer {
    /// The loops around all stores to the array.
    loops: Vec<Loop>,
    body: Vec<Node>,
    temporaries: Names,
}

fn written(nodes: &[Node]) -> Names {
    uses(nodes, &|_| true)
        .into_iter()
        .filter(|each| each.reference.writes)
        .map(|each| each.reference.access.array)
        .collect()
}

/// Drops the leaves that `keeps` does not accept, and the loops that are then empty.
fn retain_leaves(nodes: &mut Vec<Node>, keeps: &dyn Fn(&Leaf) -> bool) {
    nodes.retain_mut(|node| match node {
        Node::Leaf(leaf) => keeps(leaf),
        Node::Loop { body, .. } => {
            retain_leaves(body, keeps);
            !body.is_empty()
        }
        _ => true,
    });
}

fn for_each_loop(nodes: &mut [Node], visit: &mut dyn FnMut(&mut Loop, &Names)) {
    for node in nodes {
        if let Node::Loop { header, reduces, body } = node {
            visit(header, reduces);
            for_each_loop(body, visit);
        }
    }
}

impl Stager<'_> {
    pub(super) fn recompute_in_tiles(&mut self, nodes: &mut Vec<Node>) -> Result<()> {
        let mut is_asked_for = false;
        for_each_loop(nodes, &mut |each, _| is_asked_for |= each.copies.iter().any(|it| it.into == Memory::Recomputed));
        if !is_asked_for || self.rules.target != Target::Cpu {
            return Ok(());
        }
        let (mut sources, whole) = (Names::new(), nodes.clone());
        self.recompute_below(nodes, &mut Vec::new(), &[], &whole, &mut sources)?;
        // What fed only a statement that is dropped is dropped in the next round.
        for _ in 0..sources.len() {
            let mut read = self.rules.model.live.clone();
            for_each_leaf_mut(nodes, &mut Vec::new(), &mut |leaf, _| {
                let all = references(&leaf.body);
                let is_own = |name: &Name| all.iter().all(|it| !it.writes || it.access.array == *name);
                read.extend(all.iter().map(|it| it.access.array.clone()).filter(|name| !is_own(name)));
            });
            let is_dead = |name: &Name| sources.contains(name) && !read.contains(name);
            retain_leaves(nodes, &|leaf| {
                references(&leaf.body).iter().any(|it| it.writes && !is_dead(&it.access.array))
            });
        }
        Ok(())
    }

    /// `earlier` has, for each of the loops `outer`, the nodes beside it up to and with itself.
    fn recompute_below(
        &mut self,
        nodes: &mut [Node],
        outer: &mut Vec<Loop>,
        earlier: &[&[Node]],
        original: &[Node],
        sources: &mut Names,
    ) -> Result<()> {
        for (at, node) in nodes.iter_mut().enumerate() {
            let Node::Loop { header, body, .. } = node else { continue };
            let earlier = [earlier, &[&original[..=at]]].concat();
            outer.push(header.clone());
            self.recompute_below(body, outer, &earlier, original[at].children(), sources)?;
            for copy in header.copies.extract_if(.., |copy| copy.into == Memory::Recomputed) {
                let is_it = |array: &str| self.arrays[array].origin == copy.array && !self.copies.contains(array);
                for reads in Merge::All.divide(uses(body, &is_it)) {
                    let done = self.recompute(Group { uses: reads, reduction: None }, &copy, body, outer, &earlier);
                    sources.extend(done.ok_or_else(|| {
                        let (name, at) = (&copy.array, &header.name);
                        Error::refused(format!(
                            "`{name}` cannot be recomputed at `{at}`: one earlier nest must compute each element that is read \
                             in an iteration of its own, from what stays unchanged until then, and `{at}` must only read it"
                        ))
                        .in_step(copy.step)
                    })?);
                }
            }
            outer.pop();
        }
        Ok(())
    }

    /// Returns the arrays whose statements were copied.
    fn recompute(
        &mut self,
        reads: Group,
        copy: &Copy,
        body: &mut Vec<Node>,
        outer: &[Loop],
        earlier: &[&[Node]],
    ) -> Option<Names> {
        let array = self.arrays[&reads.uses[0].access().array].clone();
        let is_plain = |each: &Use| each.access().affine().is_some() && each.access().ty == array.element;
        if reads.is_written() || !reads.uses.iter().all(is_plain) || outer.iter().any(|it| it.kind.has_lanes()) {
            return None;
        }
        let writes_it = |node: &Node| written(std::slice::from_ref(node)).contains(&array.name);
        let span = earlier.iter().rev().find_map(|nodes| Some(&nodes[nodes.iter().rposition(writes_it)?..]))?;
        if span.len() == 1 {
            return None;
        }
        let producer = self.producer(&array.name, span, earlier[0])?;
        let temporaries = producer.temporaries.clone();
        let mut clone = self.relocate(producer, &array, outer);

        let (names, own) = (element_names(array.rank()), uses(&clone, &|it| it == array.name));
        let (store, needed) = (own[0].clone(), Set::union_of(reads.uses.iter().map(|each| each.elements(&names))));
        if !own.iter().all(|each| is_plain(each) && each.access() == store.access()) {
            return None;
        }
        let shared = |name: &Name| own.iter().all(|each| each.loop_names().any(|it| it == name));
        let is_fixed = |each: &Use| each.loop_names().all(|name| shared(name) || !store.access().mentions(name));
        if !own.iter().all(is_fixed) || !needed.is_subset(&Group { uses: own, reduction: None }.overwritten(&names)) {
            return None;
        }

        let layout = Layout::by_subscripts(self.rules.model, &reads.uses, &array);
        let (subscripts, buffer) = (store.access().affine()?, self.allocate(&reads, &layout, copy, outer));
        // The outline of a stencil costs less than the tests that would leave out its corners.
        let is_in_box = |((at, start), extent): ((&Index, &Index), &Index)| {
            Cond::between(start.clone(), at.clone(), start.clone() + extent.clone() - 1)
        };
        if layout.steps.iter().any(|step| *step != 1) {
            return None;
        }
        let in_box = Cond::all(subscripts.iter().zip(&layout.starts).zip(&layout.extents).map(is_in_box));
        let wanted = needed.hull().to_cond().substitute(&names.into_iter().zip(subscripts.clone()).collect()) & in_box;
        // Counting from the tile's corner lets the producer's own inputs be copied in boxes of a fixed size.
        let from_corner = |(at, start): (&Index, &Index)| {
            let name =
                (at.clone() - at.constant()).as_var().filter(|it| store.loop_names().any(|own| own == *it))?.clone();
            Some((name.clone(), Index::var(&name) + start.clone() - at.constant()))
        };
        let shifts: Substitution = subscripts.iter().zip(&layout.starts).filter_map(from_corner).collect();
        for_each_loop(&mut clone, &mut |each, _| {
            each.extent = each.extent.filter(|_| !shifts.contains_key(&each.name))
        });
        for_each_leaf_mut(&mut clone, &mut Vec::new(), &mut |leaf, _| {
            leaf.domain = (leaf.domain.clone() & wanted.clone()).substitute(&shifts);
            substitute(&mut leaf.body, &shifts);
        });
        let before = [Node::Plain(Stmt::Declare(buffer.clone()))].into_iter().chain(clone).collect();
        Transfers { before, after: Vec::new() }.wrap(body);
        rewrite_accesses(body, &mut |access| {
            if access.array == array.name {
                *access = layout.cell(&buffer, access);
            }
        });
        Some(temporaries.into_iter().chain([array.name]).collect())
    }

    /// What computes `name` in the first node of `span`, if nothing else there changes its inputs. `region` has all
    /// nodes that come before or around the reads.
    fn producer(&self, name: &Name, span: &[Node], region: &[Node]) -> Option<Producer> {
        let (mut loops, mut body) = (Vec::new(), &span[..1]);
        let writers = |nodes: &'_ [Node]| -> Vec<usize> {
            (0..nodes.len()).filter(|at| written(&nodes[*at..=*at]).contains(name)).collect()
        };
        while let [only] = writers(body)[..]
            && let Node::Loop { header, body: inner, .. } = &body[only]
        {
            loops.push(header.clone());
            body = inner;
        }
        let (mut computed, mut slice, changed) = (Names::from([name.clone()]), Vec::new(), written(span));
        for _ in 0..=written(body).len() {
            slice = body.to_vec();
            retain_leaves(&mut slice, &|leaf| computed.iter().any(|it| leaf.body.iter().any(|stmt| stmt.writes(it))));
            computed.extend(uses(&slice, &|it| changed.contains(it)).into_iter().map(|it| it.reference.access.array));
        }
        computed.remove(name);
        let is_private = |temporary: &Name| {
            let inside = uses(body, &|it| it == temporary);
            let is_private_at = |depth: usize| {
                let with_loops = |each: &Use| {
                    let mut own = each.clone();
                    own.loops.splice(0..0, loops[depth + 1..].iter().cloned());
                    own
                };
                is_private_to(&loops[depth].name, &inside.iter().map(with_loops).collect::<Vec<_>>())
            };
            self.arrays[temporary].storage == Storage::Temporary
                && inside.len() == uses(region, &|it| it == temporary).len()
                && (0..loops.len()).all(is_private_at)
        };
        let mut is_plain = true;
        for_each_loop(&mut span[..1].to_vec(), &mut |each, reduces| {
            is_plain &= reduces.is_empty() && each.copies.is_empty() && each.prefetches.is_empty()
        });
        (is_plain && computed.iter().all(is_private)).then_some(Producer { loops, body: slice, temporaries: computed })
    }

    /// The producer with loops and temporaries of its own, to run on one thread inside `outer`.
    fn relocate(&mut self, producer: Producer, array: &Array, outer: &[Loop]) -> Vec<Node> {
        let around = |body: Vec<Node>, header: Loop| vec![Node::Loop { header, reduces: Names::new(), body }];
        let (mut nodes, mut renaming) =
            (producer.loops.into_iter().rev().fold(producer.body, around), Substitution::new());
        for_each_loop(&mut nodes, &mut |each, _| {
            let old = each.name.clone();
            each.rename(&|name| format!("{}{}_{name}", self.arrays.len(), array.origin));
            renaming.insert(old, Index::var(&each.name));
            if each.is_parallel() {
                each.kind = LoopKind::Sequential;
            }
        });
        for_each_leaf_mut(&mut nodes, &mut Vec::new(), &mut |leaf, _| {
            leaf.domain = leaf.domain.substitute(&renaming);
            substitute(&mut leaf.body, &renaming);
        });
        for temporary in producer.temporaries {
            let mut own = self.arrays[&temporary].clone();
            own.name = fresh_name(&temporary, |name| self.arrays.contains_key(name));
            own.strides.extend(outer.iter().map(|_| Index::default()));
            rewrite_accesses(&mut nodes, &mut |access| {
                if access.array == temporary {
                    access.array = own.name.clone();
                    access.subscripts.extend(outer.iter().map(|each| Expr::index(Index::var(&each.name))));
                }
            });
            self.arrays.insert(own.name.clone(), own);
        }
        nodes
    }
}
