//! `for at < m * n: S(at / n, at % n)` ⇒ `for at_row < m, for at < n: S(at_row, at)`, and likewise for more loops.
//!
//! The counter is read as a number with mixed bases. The weight of a digit is the product of the extents after it, so a
//! division by a weight drops digits at the end, and a remainder keeps only those.

use super::loops::{self, Loop};
use super::raising;
use crate::frontend::Sizes;
use crate::ir::{BinaryOp, Expr, Type, for_each_access, for_each_stmt, map_exprs};
use crate::isl::Set;
use crate::math::{Atom, Cond, Index, Name, fresh_name};
use crate::model::{Model, Statement};

/// A shorter row of a constant length is rather an item with some components, or a cycle of buffers.
const MIN_CONSTANT_ROW: i64 = 16;

/// The digits from the weight `low` up to below the weight `high`, or to the first one.
struct Digits {
    low: Index,
    high: Option<Index>,
}

/// All flat loops go at once, since their arrays get rows. One that only runs along them takes the digits of another of
/// its length.
pub fn rewrite(model: &Model) -> Option<Model> {
    let all = loops::all(model);
    let divided = Vec::from_iter(all.iter().filter_map(|each| Some((last(model, each)?, weights(model, each)?))));
    if divided.is_empty() {
        return None;
    }
    let (mut result, mut sizes) = (model.for_other_statements(), raising::sizes(model));
    // From the back and from inside, so that the others stay where they are.
    for each in all.iter().rev() {
        let Some(last) = last(model, each) else { continue };
        let alike = divided.iter().find(|(other, _)| *other == last).map(|(_, weights)| weights.clone());
        if let Some(weights) = weights(model, each).or(alike) {
            unflatten(&mut result, each, &last, &weights, &mut sizes)?;
        }
    }
    raising::all_affine(result, sizes)
}

/// The last iteration of a loop that starts at 0.
fn last(model: &Model, each: &Loop) -> Option<Index> {
    let (lower, upper, _) = each.body(model)[0].domain.bounds_on(&each.counter);
    let [last] = <[Index; 1]>::try_from(upper).ok()?;
    if lower == [0.into()] && !last.any_var(&|name| !model.is_size(name)) { Some(last) } else { None }
}

fn unflatten(model: &mut Model, each: &Loop, last: &Index, weights: &[Index], sizes: &mut Sizes) -> Option<()> {
    let ends = [&[defined(model, &(last.clone() + 1))], weights].concat();
    let extent = |pair: &[Index]| sizes.linearized(&ratio(&pair[0], &pair[1])?);
    let extents: Vec<Index> = ends.windows(2).map(extent).collect::<Option<_>>()?;
    // Two negative extents would make a loop of a positive length.
    sizes.assumptions.extend(extents[1..].iter().map(|extent| Cond::at_most(0, extent.clone())));
    let counters = digit_names(model, each, weights.len(), sizes);
    let bounds =
        Cond::all(counters.iter().zip(extents).map(|(name, extent)| Cond::between(0, Index::var(name), extent - 1)));
    let (range, private) = (Cond::between(0, each.var(), last.clone()), each.private_temporaries(model));
    let serial = loops::unused_serial(model);
    for statement in &mut model.statements[each.statements.clone()] {
        if !Set::new(&statement.domain).implies(&range) {
            return None;
        }
        let mut others = statement.domain.clone().conjuncts();
        others.retain(|part| !range.clone().conjuncts().contains(part));
        statement.domain = Cond::all(others);
        in_digits(statement, each, &counters, weights)?;
        statement.domain = bounds.clone() & statement.domain.clone();
        statement.counters.splice(each.depth..=each.depth, counters.clone());
        statement.serials.splice(each.depth..=each.depth, serial..serial + counters.len());
        for_each_access(&mut statement.body, &mut |access| {
            if private.contains(&access.array) {
                access
                    .subscripts
                    .splice(each.depth..=each.depth, counters.iter().map(|name| Expr::index(Index::var(name))));
            }
        });
    }
    for array in model.arrays.values_mut().filter(|array| private.contains(&array.name)) {
        array.strides.resize(array.rank() + counters.len() - 1, Index::default());
    }
    Some(())
}

fn digit_names(model: &Model, each: &Loop, count: usize, sizes: &Sizes) -> Vec<Name> {
    let mut names = vec![each.counter.clone()];
    while names.len() < count {
        let is_counter =
            |name: &str| each.body(model).iter().flat_map(|it| &it.counters).chain(&names).any(|it| it == name);
        let name = fresh_name(&format!("{}_row", each.counter), |name| is_counter(name) || sizes.names.contains(name));
        names.insert(0, name);
    }
    names
}

/// Replaces the flat counter. Fails if the domain is then not affine.
fn in_digits(statement: &mut Statement, each: &Loop, counters: &[Name], weights: &[Index]) -> Option<()> {
    // The last digit has the old counter's name, which must first be gone.
    const LAST: &str = "#last";
    let names: Vec<&str> = counters[..counters.len() - 1].iter().map(String::as_str).chain([LAST]).collect();
    let value = |digits: &Digits| -> Index {
        let is_kept = |weight: &Index| digits.high.as_ref().is_none_or(|high| ratio(weight, high).is_none());
        let kept = names.iter().zip(weights).filter(|(_, weight)| is_kept(weight));
        kept.filter_map(|(name, weight)| Some(Index::product([Index::var(name), ratio(weight, &digits.low)?]))).sum()
    };
    fn replace(expr: &mut Expr, each: &Loop, value: &dyn Fn(&Digits) -> Index) {
        match digits(expr, each) {
            Some(found) => *expr = Expr::Index(value(&found), expr.ty()),
            None => expr.operands_mut().into_iter().for_each(|operand| replace(operand, each, value)),
        }
    }
    map_exprs(&mut statement.body, &mut |expr| replace(expr, each, &value));
    statement.substitute(&each.at(value(&Digits { low: 1.into(), high: None })));
    statement.substitute(&[(LAST.to_owned(), each.var())].into());
    let mut is_affine = statement.domain.is_affine();
    for_each_stmt(&statement.body, &mut |stmt| {
        is_affine &=
            !stmt.exprs().iter().any(|expr| expr.any(&|it| matches!(it, Expr::Test(test) if !test.is_affine())));
    });
    if is_affine { Some(()) } else { None }
}

/// The weights of all digits, the greatest first, if the loop divides its counter and each is a multiple of the next.
fn weights(model: &Model, each: &Loop) -> Option<Vec<Index>> {
    let mut found = vec![Index::from(1)];
    for statement in each.body(model) {
        for_each_stmt(&statement.body, &mut |stmt| {
            for expr in stmt.exprs() {
                expr.for_each(&mut |inner| {
                    found.extend(digits(inner, each).into_iter().flat_map(|it| it.high.into_iter().chain([it.low])));
                    found.extend(constant_divisors(inner, each));
                });
            }
        });
    }
    found.sort();
    found.dedup();
    let all = found.clone();
    found.sort_by_key(|weight| all.iter().filter(|other| ratio(other, weight).is_some()).count());
    let is_chain = found.windows(2).all(|pair| ratio(&pair[0], &pair[1]).is_some());
    if found.len() > 1 && is_chain { Some(found) } else { None }
}

/// The front end has made those affine.
fn constant_divisors(expr: &Expr, each: &Loop) -> Vec<Index> {
    let Expr::Index(value, _) = expr else { return Vec::new() };
    let divisors = value.terms().iter().filter_map(|(atom, _)| match atom {
        Atom::Floor(dividend, divisor) if *dividend == each.var() && *divisor >= MIN_CONSTANT_ROW => Some(divisor),
        _ => None,
    });
    divisors.map(|divisor| Index::from(*divisor)).collect()
}

fn digits(expr: &Expr, each: &Loop) -> Option<Digits> {
    match expr {
        _ if !is_exact(expr.ty()) => None,
        Expr::Index(value, _) if *value == each.var() => Some(Digits { low: 1.into(), high: None }),
        Expr::Cast(inner, ty) if ty.bytes() >= inner.ty().bytes() => digits(inner, each),
        Expr::Binary(op @ (BinaryOp::Divide | BinaryOp::Remainder), dividend, divisor) => {
            let Digits { low, high } = digits(dividend, each)?;
            let weight = Index::product([low.clone(), polynomial(divisor).filter(|it| !it.mentions(&each.counter))?]);
            let is_inside = high.as_ref().is_none_or(|high| ratio(high, &weight).is_some());
            match op {
                _ if !is_inside => None,
                BinaryOp::Divide => Some(Digits { low: weight, high }),
                _ => Some(Digits { low, high: Some(weight) }),
            }
        }
        _ => None,
    }
}

/// Whether arithmetic in `ty` is that of integers, for the values that a loop can count through.
fn is_exact(ty: Type) -> bool {
    matches!(ty, Type::I32 | Type::I64 | Type::U64)
}

fn polynomial(expr: &Expr) -> Option<Index> {
    match expr {
        _ if !is_exact(expr.ty()) => None,
        Expr::Int(value, _) => Some(i64::from(i32::try_from(*value).ok()?).into()),
        Expr::Index(value, _) => Some(value.clone()),
        Expr::Cast(inner, ty) if ty.bytes() >= inner.ty().bytes() => polynomial(inner),
        Expr::Binary(BinaryOp::Add, left, right) => Some(polynomial(left)? + polynomial(right)?),
        Expr::Binary(BinaryOp::Subtract, left, right) => Some(polynomial(left)? - polynomial(right)?),
        Expr::Binary(BinaryOp::Multiply, left, right) => Some(Index::product([polynomial(left)?, polynomial(right)?])),
        _ => None,
    }
}

/// `value` with the definitions of the derived sizes in it.
fn defined(model: &Model, value: &Index) -> Index {
    value.map_vars(&|name| model.derived.iter().find(|(own, _)| own == name).map(|(_, it)| defined(model, it)))
}

/// The constant and the other factors of a product.
fn factors(product: &Index) -> (i64, Vec<Index>) {
    match (product.terms(), product.constant()) {
        ([], constant) => (constant, Vec::new()),
        ([(atom, constant)], 0) => (*constant, atom.factors()),
        _ => (1, vec![product.clone()]),
    }
}

/// What is left of `product` without the factors of `divisor`, if it has them all.
fn ratio(product: &Index, divisor: &Index) -> Option<Index> {
    let ((constant, mut left), (own, taken)) = (factors(product), factors(divisor));
    for factor in taken {
        left.remove(left.iter().position(|it| *it == factor)?);
    }
    if own > 0 && constant % own == 0 { Some(Index::product(left) * (constant / own)) } else { None }
}
