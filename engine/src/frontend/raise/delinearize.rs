//! Splits a flat subscript such as `(i * m + j) * n + k` into one affine subscript for each stride.
//!
//! The split is an identity, so the address never changes. That different subscripts are different elements is
//! not proven here: the guard tests it for the sizes of each call.

use super::Sizes;
use crate::ir::{Array, Block, Expr, for_each_access, references};
use crate::isl::Set;
use crate::math::{Atom, Cond, Index, Names, Values};

/// A stride, as its sorted factors.
type Factors = Vec<Index>;

/// Splits each dimension of `array` in `body`. Returns false if one stays as it is because that cannot be done.
pub fn delinearize(array: &mut Array, body: &mut Block, sizes: &mut Sizes) -> bool {
    let failures = (0..array.rank()).rev().filter(|dimension| !split_dimension(array, *dimension, body, sizes));
    failures.count() == 0
}

fn split_dimension(array: &mut Array, dimension: usize, body: &mut Block, sizes: &mut Sizes) -> bool {
    let all = references(body);
    let uses: Vec<_> = all.iter().filter(|reference| reference.access.array == array.name).collect();
    let flat = |subscripts: &[Expr]| {
        if let Some(Expr::Index(value, _)) = subscripts.get(dimension) { Some(value.clone()) } else { None }
    };
    let subscripts: Vec<Option<Index>> = uses.iter().map(|reference| flat(&reference.access.subscripts)).collect();
    let mut strides: Vec<Factors> = Vec::new();
    for subscript in subscripts.iter().flatten() {
        let Some(terms) = expand(subscript, sizes) else { return false };
        for (factors, multiple) in terms {
            if !factors.is_empty() && !is_fixed(&multiple, sizes) && !strides.contains(&factors) {
                strides.push(factors);
            }
        }
    }
    if subscripts.iter().flatten().all(Index::is_affine) {
        return true;
    }
    strides.sort_by_key(|factors| std::cmp::Reverse(factors.len()));
    strides.push(Vec::new());

    let bounding: Names = all.iter().flat_map(|reference| reference.when.vars()).collect();
    let sample = sample_sizes(sizes, &bounding);
    let mut splits: Vec<(Index, Vec<Index>)> = Vec::new();
    for (reference, subscript) in uses.iter().zip(subscripts) {
        let split = subscript.as_ref().and_then(|it| split(it, &strides, sizes));
        let (Some(subscript), Some(mut split)) = (subscript, split) else { return false };
        carry_named_strides(&mut split, &strides, &bounding);
        let runs_across_rows = !carry(&mut split, &strides, &reference.when, &sample);
        if runs_across_rows && sizes.derived.iter().any(|(name, _)| reference.when.mentions(name)) {
            return false;
        }
        splits.push((subscript, split));
    }
    if strides.len() > 1 && splits.iter().all(|(_, split)| split.last() == Some(&0.into())) {
        strides.pop();
    }
    let outer = array.strides.remove(dimension);
    array.strides.splice(
        dimension..dimension,
        strides.iter().map(|factors| Index::product(factors.iter().cloned().chain([outer.clone()]))),
    );
    for_each_access(body, &mut |access| {
        let own = splits
            .iter()
            .find(|(subscript, _)| access.array == array.name && flat(&access.subscripts).as_ref() == Some(subscript));
        if let Some((_, split)) = own {
            access.subscripts.splice(dimension..=dimension, split[..strides.len()].iter().cloned().map(Expr::index));
        }
    });
    true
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
fn divide(product: &Factors, stride: &Factors) -> Option<Factors> {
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

/// Ordinary values for the sizes: modest for those that bound loops, roomy for leading dimensions.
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

/// Moves whole rows from inner subscripts to outer ones, as in `a[i * n + j + n]`, judging by the sizes `sample`.
/// Returns whether all inner subscripts then stay within their rows.
fn carry(split: &mut [Index], strides: &[Factors], domain: &Cond, sample: &Values) -> bool {
    let at_sample = |value: &Index| value.map_vars(&|name| sample.get(name).map(|value| (*value).into()));
    let domain = Set::new(&domain.map(&mut |value| at_sample(value)));
    let mut fits = true;
    for inner in (1..split.len()).rev() {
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
