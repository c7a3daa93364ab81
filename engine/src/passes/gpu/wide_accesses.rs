//! In each stretch of code without branches, loads every element once and stores it once, by vectors where the stretch
//! uses all of one. That gives register tiles their 128-bit accesses, and lets the rows of a stencil share their loads.

use super::alignment::widths;
use super::{Version, call, wide_move};
use crate::ir::{Access, Block, Expr, Function, Intrinsic, Reference, Stmt, Storage, for_each_access, references};
use crate::isl::Set;
use crate::math::{Cond, Index, Name};
use std::collections::{BTreeMap, BTreeSet};

/// An array that is written is left alone if it has more.
const MAX_BASES: usize = 6;

/// An array, and subscripts without their constants. Accesses that share it are known to be equal or apart.
type Base = (Name, Vec<Index>);
/// By the constants of their subscripts.
type Elements = BTreeMap<Vec<i64>, Element>;

struct Element {
    access: Access,
    /// The statements that use it first and write it last.
    first_use: usize,
    last_write: Option<usize>,
    is_loaded: bool,
    uses: usize,
}

fn is_straight(stmt: &Stmt) -> bool {
    !stmt.any(&|inner| !matches!(inner, Stmt::Assign { .. } | Stmt::Declare(_) | Stmt::Braces(_)))
}

/// Such a load must stay a peek when it moves, or the emulator would take it for a race.
fn peeks_at(stmt: &Stmt, element: &Access) -> bool {
    let is_peek = |expr: &Expr| matches!(expr, Expr::Call(Function::Peek, of, _) if matches!(&of[..], [Expr::Load(it)] if it == element));
    stmt.any_expr(&is_peek)
}

fn key(access: &Access) -> Option<(Base, Vec<i64>)> {
    let (bases, constants) = access.affine()?.into_iter().map(|it| (it.clone() - it.constant(), it.constant())).unzip();
    Some(((access.array.clone(), bases), constants))
}

/// Whether the boxes around two sets of elements may meet, and one of them is written.
fn may_collide(first: (&Base, &Elements), second: (&Base, &Elements), known: &Cond) -> bool {
    let ends = |((_, base), elements): (&Base, &Elements), dimension: usize| {
        let constants = || elements.keys().map(|key| key[dimension]);
        [constants().min(), constants().max()].map(|end| base[dimension].clone() + end.unwrap_or(0))
    };
    let meet = |dimension: usize| {
        let ([low, high], [their_low, their_high]) = (ends(first, dimension), ends(second, dimension));
        Cond::at_most(low, their_high) & Cond::at_most(their_low, high)
    };
    first.1.values().chain(second.1.values()).any(|element| element.last_write.is_some())
        && !Set::new(&(known.clone() & Cond::all((0..first.0.1.len()).map(meet)))).is_empty()
}

impl Version {
    /// `known` holds wherever `block` runs.
    pub(in crate::passes) fn widen_accesses(&mut self, block: &mut Block, known: &Cond) {
        for stretch in std::mem::take(block).chunk_by_mut(|first, second| is_straight(first) && is_straight(second)) {
            match stretch {
                [update @ Stmt::Critical(_)] => block.push(update.clone()),
                [only] if !is_straight(only) => {
                    let own = match only {
                        Stmt::For(each) => each.range(),
                        Stmt::If { test: Expr::Test(test), .. } => test.clone(),
                        _ => Cond::TRUE,
                    };
                    let sides = [known.clone() & own.linear_part(), known.clone()];
                    only.blocks_mut()
                        .into_iter()
                        .zip(&sides)
                        .for_each(|(inner, known)| self.widen_accesses(inner, known));
                    block.push(only.clone());
                }
                _ => self.widen(stretch, known, block),
            }
        }
    }

    /// The elements that `stretch` surely uses and that no other of its accesses can be.
    fn elements(&self, stretch: &[Stmt], known: &Cond) -> BTreeMap<Base, Elements> {
        let (mut found, mut unclear, mut written) = (BTreeMap::<Base, Elements>::new(), Vec::new(), BTreeSet::new());
        for (at, stmt) in stretch.iter().enumerate() {
            for each in references(std::slice::from_ref(stmt)) {
                let array = &self.arrays[&each.access.array];
                if matches!(array.storage, Storage::Local { .. }) || self.constants.contains(&array.name) {
                    continue;
                }
                if each.writes {
                    written.insert(&array.name);
                }
                let is_plain = each.certain && each.when.is_true() && each.access.ty == array.element;
                let Some((base, constants)) = key(&each.access).filter(|_| is_plain) else {
                    unclear.push(each);
                    continue;
                };
                let fresh =
                    Element { access: each.access, first_use: at, last_write: None, is_loaded: !each.writes, uses: 0 };
                let element = found.entry(base).or_default().entry(constants).or_insert(fresh);
                element.uses += 1;
                if each.writes {
                    element.last_write = Some(at);
                }
            }
        }
        let is_known = |each: &Reference| {
            let element = key(&each.access).and_then(|(base, constants)| found.get(&base)?.get(&constants));
            !each.writes && element.is_some_and(|element| element.access == each.access)
        };
        let is_ambiguous = |array: &&Name| {
            let own: Vec<_> = found.iter().filter(|((name, _), _)| name == *array).collect();
            let mut pairs =
                own.iter().enumerate().flat_map(|(at, first)| own[..at].iter().map(move |second| (*first, *second)));
            unclear.iter().any(|each| each.access.array == **array && !is_known(each))
                || own.len() > MAX_BASES
                || pairs.any(|(first, second)| may_collide(first, second, known))
        };
        let ambiguous: Vec<&Name> = written.into_iter().filter(is_ambiguous).collect();
        found.retain(|(array, _), _| !ambiguous.contains(&array));
        found
    }

    /// Takes from `elements` the first with those that make a vector with it, or alone if none do.
    fn take_group(&mut self, elements: &mut Elements) -> Option<Vec<Element>> {
        let (constants, first) = elements.first_key_value()?;
        let keys = |width: i64| -> Vec<Vec<i64>> {
            let shifted = |by: i64| {
                constants.iter().enumerate().map(move |(at, it)| it + by * i64::from(at + 1 == constants.len()))
            };
            (0..width).map(|by| shifted(by).collect()).collect()
        };
        let is_vector = |width: &i64| {
            let all = |test: fn(&Element) -> bool| keys(*width).iter().all(|key| elements.get(key).is_some_and(test));
            all(|element| element.is_loaded) || all(|element| element.last_write.is_some())
        };
        let aligned = |width: i64| Some((width, self.aligned(&first.access, width)?));
        let (width, needs) = widths(first.access.ty).filter(is_vector).find_map(aligned).unwrap_or((1, Vec::new()));
        self.needs.extend(needs);
        Some(keys(width).iter().filter_map(|key| elements.remove(key)).collect())
    }

    fn widen(&mut self, stretch: &mut [Stmt], known: &Cond, block: &mut Block) {
        let (mut before, mut after) = (vec![Block::new(); stretch.len()], vec![Block::new(); stretch.len()]);
        let mut registers = BTreeMap::new();
        for (_, mut elements) in self.elements(stretch, known) {
            while let Some(group) = self.take_group(&mut elements) {
                let (first, width) = (&group[0], group.len() as i64);
                if width == 1 && first.uses <= usize::from(first.is_loaded) + usize::from(first.last_write.is_some()) {
                    continue;
                }
                let start = group.iter().map(|element| element.first_use).min().unwrap_or(0);
                let end = group.iter().filter_map(|element| element.last_write).max().unwrap_or(0);
                let origin = self.arrays[&first.access.array].origin.clone();
                let name = self.declare(&origin, first.access.ty, width, &mut before[start]);
                let register = |lane: usize| Access::new(&name, [(lane as i64).into()], first.access.ty);
                // The whole group at once if `test` holds for all of it, and else each element for which it does.
                let parts = |test: fn(&Element) -> bool| -> Vec<(usize, i64)> {
                    let lanes: Vec<usize> = (0..group.len()).filter(|lane| test(&group[*lane])).collect();
                    if lanes.len() == group.len() {
                        vec![(0, width)]
                    } else {
                        lanes.into_iter().map(|lane| (lane, 1)).collect()
                    }
                };
                let is_peek = group.iter().any(|element| stretch.iter().any(|stmt| peeks_at(stmt, &element.access)));
                let load = |(lane, width): (usize, i64)| {
                    let (to, from) = (register(lane), group[lane].access.clone());
                    if is_peek { call(Intrinsic::PeekInto { width }, [to, from]) } else { wide_move(to, from, width) }
                };
                let store = |(lane, width): (usize, i64)| wide_move(group[lane].access.clone(), register(lane), width);
                before[start].extend(parts(|element| element.is_loaded).into_iter().map(load));
                after[end].extend(parts(|element| element.last_write.is_some()).into_iter().map(store));
                registers.extend(
                    group.iter().enumerate().map(|(lane, element)| (key(&element.access), (start, register(lane)))),
                );
            }
        }
        for (at, stmt) in stretch.iter_mut().enumerate() {
            for_each_access(std::slice::from_mut(stmt), &mut |access| match registers.get(&key(access)) {
                Some((start, register)) if *start <= at && register.ty == access.ty => *access = register.clone(),
                _ => {}
            });
            block.extend(before[at].drain(..).chain([stmt.clone()]).chain(after[at].drain(..)));
        }
    }
}
