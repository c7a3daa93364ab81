//! Splits a flat subscript such as `(i * m + j) * n + k` into one affine subscript for each stride.
//!
//! The split is an identity, so the address never changes. That different subscripts are different elements is
//! not proven here: the guard tests it for the sizes of each call.

use super::Sizes;
use super::unknowns::Unknowns;
use crate::frontend::Edition;
use crate::ir::{Array, Block, Expr, for_each_access, references};
use crate::isl::Set;
use crate::math::{Atom, Cond, Index, Names, Values, gcd};

/// A stride, as its sorted factors.
pub(super) type Factors = Vec<Index>;

/// Splits each dimension of `array` in `body`. Returns false if one stays as it is because that cannot be done.
/// If it `may_follow_data`, it has one dimension and no declared extent, and subscripts from data are split too.
pub fn delinearize(array: &mut Array, body: &mut Block, sizes: &mut Sizes, may_follow_data: bool) -> bool {
    let mut trial = sizes.clone();
    if may_follow_data && split_dimension(array, 0, body, &mut trial, true) {
        *sizes = trial;
        return true;
    }
    let failures = (0..array.rank()).rev().filter(|at| !split_dimension(array, *at, body, sizes, false));
    failures.count() == 0
}

/// One way in which a reference may go, with a subscript for each stride.
#[derive(Clone)]
struct Use {
    when: Cond,
    split: Vec<Index>,
}

fn split_dimension(
    array: &mut Array,
    dimension: usize,
    body: &mut Block,
    sizes: &mut Sizes,
    follows_data: bool,
) -> bool {
    let all = references(body);
    let own: Vec<_> = all.iter().filter(|reference| reference.access.array == array.name).collect();
    let written: Vec<&Expr> = own.iter().map(|reference| &reference.access.subscripts[dimension]).collect();
    let mut unknowns = Unknowns::default();
    let flat = |subscript: &&Expr| match subscript {
        Expr::Index(value, _) => Some(value.clone()),
        _ if follows_data && !subscript.reads(&array.name) => Some(unknowns.polynomial(subscript)),
        _ => None,
    };
    let subscripts: Vec<Option<Index>> = written.iter().map(flat).collect();
    if subscripts.iter().flatten().all(Index::is_affine) {
        return true;
    }
    let Some(subscripts) = subscripts.into_iter().collect::<Option<Vec<Index>>>() else { return false };
    let (mut strides, mut cases): (Vec<Factors>, Vec<(Cond, Index)>) = Default::default();
    for (reference, subscript) in own.iter().zip(&subscripts) {
        let Some(found) = strides_of(subscript, sizes) else { return false };
        for (factors, _) in found {
            if !strides.contains(&factors) {
                strides.push(factors);
            }
        }
        cases.extend(cases_of(subscript, reference.when.clone()));
    }
    if cases.len() > subscripts.len() && sizes.edition == Edition::First {
        return false;
    }
    strides.sort_by_key(|factors| std::cmp::Reverse(factors.len()));
    strides.push(Vec::new());

    let bounding: Names = all.iter().flat_map(|reference| reference.when.vars()).collect();
    let sample = sample_sizes(sizes, &bounding);
    let mut uses = Vec::new();
    for (when, subscript) in cases {
        let Some(mut split) = split(&subscript, &strides, sizes) else { return false };
        carry_named_strides(&mut split, &strides, &bounding);
        if !unknowns.are_positions(&split, sizes) {
            return false;
        }
        uses.push(Use { when, split });
    }
    let crossing = fit_into_rows(&mut uses, &mut strides, &sample);
    let has_blocks = own.iter().any(|reference| reference.writes) && set_blocks_apart(&mut uses, &mut strides, sizes);
    if !has_blocks && crossing.iter().any(|when| sizes.derived.iter().any(|(name, _)| when.mentions(name))) {
        return false;
    }
    if strides.len() > 1 && uses.iter().all(|it| it.split.last() == Some(&0.into())) {
        strides.pop();
    }
    let outer = array.strides.remove(dimension);
    array.strides.splice(
        dimension..dimension,
        strides.iter().map(|factors| Index::product(factors.iter().cloned().chain([outer.clone()]))),
    );
    let mut parts = uses.into_iter().map(|it| it.split);
    let splits: Vec<Vec<Index>> = subscripts.iter().map(|subscript| rejoined(subscript, &mut parts)).collect();
    for_each_access(body, &mut |access| {
        let own = written.iter().position(|it| access.subscripts.get(dimension) == Some(it));
        if let (Some(at), true) = (own, access.array == array.name) {
            let split = splits[at][..strides.len()].iter();
            access.subscripts.splice(dimension..=dimension, split.map(|value| unknowns.subscript(value)));
        }
    });
    true
}

/// The strides along which counters move in `subscript`, each with the constant that its steps are multiples of.
pub(super) fn strides_of(subscript: &Index, sizes: &Sizes) -> Option<Vec<(Factors, i64)>> {
    let mut strides = Vec::new();
    for (_, case) in cases_of(subscript, Cond::TRUE) {
        let moving =
            expand(&case, sizes)?.into_iter().filter(|(factors, by)| !factors.is_empty() && !is_fixed(by, sizes));
        strides.extend(moving.map(|(factors, multiple)| (factors, multiple.content())));
    }
    Some(strides)
}

/// The test and the two values of a subscript such as `y == 0 ? at : at - width`, where `at` is not affine.
fn choice_in(subscript: &Index) -> Option<(Cond, Index, Index)> {
    subscript.terms().iter().find_map(|(atom, coefficient)| {
        let Atom::Select(test, then, otherwise) = atom else { return None };
        let with = |arm: &Index| subscript.clone() + (arm.clone() - atom.clone()) * *coefficient;
        (!then.is_affine() || !otherwise.is_affine()).then(|| ((**test).clone(), with(then), with(otherwise)))
    })
}

/// The values without such a choice that `subscript` has where `when` holds, each with where it has it.
fn cases_of(subscript: &Index, when: Cond) -> Vec<(Cond, Index)> {
    match choice_in(subscript) {
        Some((test, then, otherwise)) => {
            [cases_of(&then, when.clone() & test.clone()), cases_of(&otherwise, when & !test)].concat()
        }
        None => vec![(when, subscript.clone())],
    }
}

/// The split of `subscript`, from those of its cases.
fn rejoined(subscript: &Index, cases: &mut dyn Iterator<Item = Vec<Index>>) -> Vec<Index> {
    let Some((test, then, otherwise)) = choice_in(subscript) else { return cases.next().unwrap_or_default() };
    let pairs = rejoined(&then, cases).into_iter().zip(rejoined(&otherwise, cases));
    pairs.map(|(then, otherwise)| Index::select(test.clone(), then, otherwise)).collect()
}

/// Carries between subscripts, and lets each stride take the constant that all steps along it share, as the 3 in
/// `(y * w + x) * 3 + c`. Returns where the uses happen that still run across rows.
fn fit_into_rows(uses: &mut Vec<Use>, strides: &mut [Factors], sample: &Values) -> Vec<Cond> {
    let carry_all = |uses: &mut [Use], strides: &[Factors]| {
        let crossing = |it: &mut Use| (!carry(&mut it.split, strides, &it.when, sample)).then(|| it.when.clone());
        uses.iter_mut().filter_map(crossing).collect::<Vec<Cond>>()
    };
    let mut scaled = uses.clone();
    let crossing = carry_all(uses, strides);
    if crossing.is_empty() {
        scaled.clone_from(uses);
    }
    let mut has_scale = false;
    for at in 0..strides.len() - 1 {
        let scale = scaled.iter().fold(0, |all, it| gcd(all, gcd(it.split[at].content(), it.split[at].constant())));
        if scale > 1 {
            scaled.iter_mut().for_each(|it| it.split[at] = it.split[at].floor_div(scale));
            strides[at].push(scale.into());
            has_scale = true;
        }
    }
    if !has_scale {
        return crossing;
    }
    *uses = scaled;
    carry_all(uses, strides)
}

/// In `a[h * size + i]` and `a[h * size + width + i]`, `i` alone fills a row, so `width` can only lead to another block.
/// Gives each such size a dimension of its own, and returns whether there was any.
fn set_blocks_apart(uses: &mut [Use], strides: &mut Vec<Factors>, sizes: &Sizes) -> bool {
    let rank = strides.len();
    for size in &sizes.names {
        let last = strides.len() - 1;
        let Some(steps) = uses.iter().map(|it| it.split[last].coefficient(size)).collect::<Option<Vec<i64>>>() else {
            continue;
        };
        let fills = |stride: &Factors| {
            let end = Index::product(stride.iter().cloned()) - 1;
            let fills_row = |(own, step): (&Use, &i64)| {
                let (rest, domain) = (own.split[last].clone() - Index::var(size) * *step, Set::new(&own.when));
                domain.implies(&Cond::between(0, rest.clone(), end.clone()))
                    && !domain.and(&(Cond::equal(rest, end.clone()) & Cond::less(1, end.clone()))).is_empty()
            };
            end.is_affine()
                && !end.mentions(size)
                && uses.iter().zip(&steps).filter(|(_, step)| **step != 0).all(fills_row)
        };
        if steps.iter().any(|step| *step != steps[0])
            && let Some(at) = strides[..last].iter().position(fills)
        {
            for (own, step) in uses.iter_mut().zip(steps) {
                own.split[last] = own.split[last].clone() - Index::var(size) * step;
                own.split.insert(at, step.into());
            }
            strides.insert(at, vec![Index::var(size)]);
        }
    }
    strides.len() > rank
}

fn is_fixed(value: &Index, sizes: &Sizes) -> bool {
    !value.any_var(&|name| !sizes.names.contains(name))
}

/// `value` as a sum of terms, each a product of sizes times something in which counters are affine.
fn expand(value: &Index, sizes: &Sizes) -> Option<Vec<(Factors, Index)>> {
    let (products, rest) = value.partition(|atom, _| matches!(atom, Atom::Product(_)));
    let mut terms = vec![(Vec::new(), rest)];
    for (product, coefficient) in products.terms() {
        let (mut fixed, mut moving): (Factors, Factors) =
            product.factors().into_iter().partition(|it| is_fixed(it, sizes));
        // In `(row0 * m + j) * n` with fixed `row0` and `j`, the sum must still be taken apart.
        if let (true, Some(at)) = (moving.is_empty(), fixed.iter().position(|factor| !factor.is_affine())) {
            moving.push(fixed.remove(at));
        }
        match &moving[..] {
            [] => terms.push((fixed, (*coefficient).into())),
            [only] => {
                for (inner, multiple) in expand(only, sizes)? {
                    let mut factors = [inner, fixed.clone()].concat();
                    factors.sort();
                    terms.push((factors, multiple * *coefficient));
                }
            }
            _ => return None,
        }
    }
    Some(terms)
}

/// The factors of `product` that are left after dividing by `stride`, if it divides.
pub(super) fn divide(product: &Factors, stride: &Factors) -> Option<Factors> {
    stride.iter().try_fold(product.clone(), |mut rest, factor| {
        rest.remove(rest.iter().position(|it| it == factor)?);
        Some(rest)
    })
}

fn split(subscript: &Index, strides: &[Factors], sizes: &mut Sizes) -> Option<Vec<Index>> {
    let mut split = vec![Index::default(); strides.len()];
    for (factors, multiple) in expand(subscript, sizes)? {
        let (at, rest) = strides.iter().enumerate().find_map(|(at, stride)| Some((at, divide(&factors, stride)?)))?;
        split[at] = split[at].clone() + sizes.linearized(&Index::product(rest.into_iter().chain([multiple])))?;
    }
    Some(split)
}

/// In `a[i * stride + j + stride]`, a size that is a stride and bounds no loop is a step along its own dimension.
fn carry_named_strides(split: &mut [Index], strides: &[Factors], bounding: &Names) {
    let last = split.len() - 1;
    for (at, stride) in strides.iter().enumerate() {
        let [only] = &stride[..] else { continue };
        if let Some(steps) =
            only.as_var().filter(|name| !bounding.contains(*name)).and_then(|name| split[last].coefficient(name))
        {
            split[last] = split[last].clone() - only.clone() * steps;
            split[at] = split[at].clone() + steps;
        }
    }
}

/// Ordinary values for the sizes: modest for those that bound loops, larger for leading dimensions.
fn sample_sizes(sizes: &Sizes, bounding: &Names) -> Values {
    let in_a_bound = |name: &String| {
        bounding.contains(name)
            || sizes.derived.iter().any(|(own, value)| bounding.contains(own) && value.mentions(name))
    };
    let mut values: Values =
        sizes.names.iter().map(|name| (name.clone(), if in_a_bound(name) { 40 } else { 1000 })).collect();
    for (name, definition) in &sizes.derived {
        values.insert(name.clone(), definition.evaluate(&values).unwrap_or(0));
    }
    values
}

/// The part of `domain` that bears on the counters in `value`.
pub(super) fn around(domain: &Cond, value: &Index, sizes: &Names) -> Cond {
    let (mut counters, mut rest, mut kept) = (&value.vars() - sizes, domain.clone().conjuncts(), Vec::new());
    while let Some(at) = rest.iter().position(|part| !part.vars().is_disjoint(&counters)) {
        counters.extend(&rest[at].vars() - sizes);
        kept.push(rest.remove(at));
    }
    Cond::all(kept)
}

/// Moves whole rows from inner subscripts to outer ones, as in `a[i * n + j + n]`, judging by the sizes `sample`.
/// Returns whether all inner subscripts then stay within their rows.
fn carry(split: &mut [Index], strides: &[Factors], domain: &Cond, sample: &Values) -> bool {
    let at_sample = |value: &Index| value.map_vars(&|name| sample.get(name).map(|value| (*value).into()));
    let (mut fits, sizes) = (true, sample.keys().cloned().collect());
    for inner in (1..split.len()).rev() {
        // Other loops may not run at all at the sample.
        let domain = Set::new(&around(domain, &split[inner], &sizes).map(&mut |value| at_sample(value)));
        let Some(row) = divide(&strides[inner - 1], &strides[inner]).map(Index::product) else { continue };
        let (Some(length @ 1..), Some((low, high))) =
            (row.evaluate(sample), domain.constant_range(&at_sample(&split[inner])))
        else {
            continue;
        };
        let rows = low.div_euclid(length);
        fits &= rows == high.div_euclid(length);
        if rows == high.div_euclid(length) && row.is_affine() && row.any_var(&|name| split[inner].mentions(name)) {
            split[inner] = split[inner].clone() - row * rows;
            split[inner - 1] = split[inner - 1].clone() + rows;
        }
    }
    fits
}
