//! Replaces a local array by one variable for each element or vector, wherever only constants index it.
//!
//! If that holds only inside a loop, the variables are loaded before that loop and stored after it.

use crate::ir::{Access, Array, Arrays, Block, Expr, LoopKind, Stmt, Storage, for_each_access, references};
use crate::math::Name;
use std::collections::BTreeMap;

/// One access for each part of an array, by its offset.
type Parts = BTreeMap<i64, Access>;

pub fn replace_by_scalars(block: &mut Block, arrays: &mut Arrays) {
    for at in (0..block.len()).rev() {
        block[at].blocks_mut().into_iter().for_each(|inner| replace_by_scalars(inner, arrays));
        let Stmt::Declare(name) = &block[at] else { continue };
        let array = arrays[name].clone();
        if !matches!(array.storage, Storage::Local { .. }) || array.rank() == 0 {
            continue;
        }
        match constant_parts(&block[at..], &array) {
            Some(parts) => {
                let variables = redirect(&mut block[at..], &array, &parts, arrays);
                block.splice(at..=at, variables.into_iter().map(|variable| Stmt::Declare(variable.array)));
            }
            None => promote_in_loops(&mut block[at..], &array, arrays),
        }
    }
}

fn offset(array: &Array, access: &Access) -> Option<i64> {
    array.offset(access.affine()?).as_constant()
}

/// The parts of `array` that `block` uses, if they are fixed and no two overlap.
fn constant_parts(block: &[Stmt], array: &Array) -> Option<Parts> {
    let mut parts = Parts::new();
    for access in
        references(block).into_iter().map(|reference| reference.access).filter(|access| access.array == array.name)
    {
        let lanes = access.lanes;
        if parts.entry(offset(array, &access)?).or_insert(access).lanes != lanes {
            return None;
        }
    }
    let ends = parts.iter().map(|(start, part)| start + part.lanes);
    // An unrolled copy under a test that never holds may lie outside the array.
    let size = if let Storage::Local { size, .. } = array.storage { size } else { 0 };
    let is_inside = parts.keys().all(|start| *start >= 0);
    (is_inside && ends.zip(parts.keys().skip(1).chain([&size])).all(|(end, next)| end <= *next)).then_some(parts)
}

fn redirect(block: &mut [Stmt], array: &Array, parts: &Parts, arrays: &mut Arrays) -> Vec<Access> {
    let variable = |start: i64, part: &Access| {
        let name: Name = format!("{}x{start}_{}", part.lanes, array.name);
        Access { lanes: part.lanes, ..Access::scalar(&name, part.ty) }
    };
    for_each_access(block, &mut |access| {
        if let Some(start) = (access.array == array.name).then(|| offset(array, access)).flatten() {
            *access = variable(start, access);
        }
    });
    let variables: Vec<Access> = parts.iter().map(|(start, part)| variable(*start, part)).collect();
    for each in &variables {
        let storage = Storage::Local { size: 1, zeroed: false };
        arrays.insert(each.array.clone(), Array { lanes: each.lanes, ..Array::new(&each.array, each.ty, storage) });
    }
    variables
}

fn promote_in_loops(block: &mut [Stmt], array: &Array, arrays: &mut Arrays) {
    for stmt in block {
        let is_shared_out =
            stmt.any(&|inner| matches!(inner, Stmt::For(each) if matches!(each.kind, LoopKind::Parallel { .. })));
        let whole = std::slice::from_mut(stmt);
        match constant_parts(whole, array)
            .filter(|parts| !parts.is_empty() && !is_shared_out && matches!(whole[0], Stmt::For(_)))
        {
            Some(parts) => {
                let is_written = whole[0].writes(&array.name);
                let (mut before, mut after) = (Vec::new(), Vec::new());
                for (variable, part) in redirect(whole, array, &parts, arrays).into_iter().zip(parts.into_values()) {
                    before.extend([
                        Stmt::Declare(variable.array.clone()),
                        Stmt::assign(variable.clone(), Expr::Load(part.clone())),
                    ]);
                    after.extend(is_written.then(|| Stmt::assign(part, Expr::Load(variable))));
                }
                *stmt = Stmt::Braces([before, vec![stmt.clone()], after].concat());
            }
            None => stmt.blocks_mut().into_iter().for_each(|inner| promote_in_loops(inner, array, arrays)),
        }
    }
}
