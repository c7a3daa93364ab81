//! Builds one region from a run of statements.

use super::binding::{Binding, macro_tests};
use super::liveness::Liveness;
use super::lower::{Lowered, Lowering, Obstacle, lower, obstacle};
use super::openmp;
use super::raise::{BLOCK_COUNTER, Sizes, delinearize, raise, reshape, uses_without_rows};
use super::site::Site;
use super::{Edition, Region};
use crate::ir::{
    Block, Expr, Intrinsic, Stmt, for_each_stmt, map_exprs, references, remove_dead_stores, split_off_final_values,
};
use crate::math::{Cond, Name, Names};
use crate::model::{Draft, Model};
use crate::syntax::{CType, Statement};
use std::collections::BTreeMap;

const MAX_STATEMENTS: usize = 500;
const MAX_LOOP_DEPTH: usize = 12;

/// A macro of at most this value is a shape, such as a filter's width, unless it bounds an outermost loop.
const SMALL_CONSTANT: i64 = 7;

impl<'a> Site<'a, '_> {
    pub fn region(&self, run: &[&'a Statement], number: usize, first_statement: usize) -> Lowering<Region> {
        let (start, last) = (self.offset, &run[run.len() - 1].span);
        let tokens = self.tokens_of(run)?;
        let source_tokens = self.in_source(self.unit.tokens_in(start..last.end), last.start)?;
        let mut lowered = lower(self, run, source_tokens.start)?;
        // What threads do between two loops may keep them apart, and each do well enough alone.
        let apart = |obstacle: Obstacle| match run.len() {
            2.. if !self.is_selected => Obstacle { reason: None, ..obstacle },
            _ => obstacle,
        };
        let sharing = openmp::resolve(self, &mut lowered, &tokens).map_err(apart)?;
        check_limits(&lowered.body, start).map_err(|it| if self.edition > Edition::First { apart(it) } else { it })?;
        let liveness = Liveness { unit: self.unit, around: self.around, region: self.unit.span_of(&tokens) };
        if let Some(path) =
            lowered.moved_pointers.iter().find(|path| liveness.repeats() || liveness.is_read_later(path))
        {
            return obstacle(
                start,
                format!("the pointer `{}` moves here and is used later; move a copy of it", path.text),
            );
        }
        let mut binding = Binding::new(self, &lowered, &liveness).or_else(|reason| obstacle(start, reason))?;
        let (body, mut sizes) = raise_with_fixed_constants(&lowered, &mut binding);
        let swaps = binding.swaps(&body).map_err(|()| Obstacle { offset: last.start, reason: None })?;
        check_assumptions(&body)?;
        if self.is_selected {
            let arrays = binding.arrays.values().filter(|array| array.rank() > 0 && array.is_outside());
            binding.live.extend(arrays.map(|array| array.name.clone()));
        }
        let mut body = remove_dead_stores(&body, binding.live.clone());
        let finals = split_off_final_values(&mut body);
        check_loops_are_visible(&body, start)?;
        if self.edition > Edition::First && !self.is_selected {
            reshape(&mut body, &mut sizes, &binding.suggested_sizes());
            for access in uses_without_rows(&body, &sizes) {
                let counters = access.affine().into_iter().flatten().flat_map(|subscript| subscript.vars());
                if run.len() > 1 {
                    return Err(Obstacle { offset: last.start, reason: None });
                } else if counters
                    .into_iter()
                    .any(|name| name.starts_with(BLOCK_COUNTER) && !sizes.names.contains(&name))
                {
                    let cause = format!(
                        "the size of a block of `{}` says nothing of its rows",
                        lowered.memory[&access.array].path.text
                    );
                    return obstacle(start, format!("{cause}; write it as a product of the loops' sizes"));
                }
            }
        }
        for array in
            binding.arrays.values_mut().filter(|array| array.storage == crate::ir::Storage::Outside && array.rank() > 0)
        {
            let is_bare = array.rank() == 1 && matches!(lowered.memory[&array.name].path.ty, CType::Pointer { .. });
            let may_follow_data = is_bare && self.edition > Edition::First && !self.is_selected;
            if !delinearize(array, &mut body, &mut sizes, may_follow_data) && run.len() > 1 && !self.is_selected {
                return Err(Obstacle { offset: last.start, reason: None });
            }
        }
        let unbounded = binding.declare_limits(&body, &sizes);
        let line_of = |offset: usize| self.unit.place(if offset == 0 { start } else { offset }).line;
        let draft = Draft {
            body,
            finals,
            arrays: binding.arrays.clone(),
            arguments: binding.arguments.clone(),
            live: binding.live.clone(),
            derived: sizes.derived,
            assumptions: Cond::all(sizes.assumptions),
            narrow_subscripts: sizes.narrow_subscripts,
            unbounded,
        };
        let mut model = Model::new(draft, first_statement, &line_of).or_else(|reason| match run.len() {
            // One nest may compute the subscripts of the next, and each do well enough alone.
            2.. if !self.is_selected => Err(Obstacle { offset: last.start, reason: None }),
            _ => obstacle(start, reason),
        })?;
        model.unwrapped = Cond::all(sizes.unwrapped);
        let needs_openmp = openmp::confirm(&lowered, &mut model).map_err(apart)?;
        let configuration = super::configuration::of(self, &lowered, tokens.clone(), source_tokens.clone());
        let static_tests = [
            binding.item_tests(&model).or_else(|reason| obstacle(start, reason))?,
            binding.static_tests(&configuration, needs_openmp),
            binding.swap_tests(),
        ];
        let span =
            self.source.tokens[source_tokens.start].span.start..self.source.tokens[source_tokens.end - 1].span.end;
        let mut declared_order: Vec<usize> = (0..model.arguments.len()).collect();
        declared_order.sort_by_key(|at| match self.tree.visible_variable(&model.arguments[*at].text, start) {
            Some(variable) => variable.offset.unwrap_or(0),
            None => usize::MAX,
        });
        Ok(Region {
            declared_order,
            own_threading: sharing.steps(&model, |origin| Some(sizes.counters.get(&origin)?.0.clone())),
            is_executor: false,
            normal_forms: Default::default(),
            settled_sizes: binding.settled_sizes(),
            counters: sizes
                .counters
                .into_iter()
                .map(|(offset, (name, value))| super::SpeltCounter { name, line: line_of(offset), value })
                .collect(),
            name: format!("R{number}"),
            function: self.around.function.clone(),
            file_tag: None,
            place: self.unit.place(start),
            span,
            starts_conditionally: !self.source.is_self_contained(source_tokens.clone()),
            static_tests: static_tests.concat(),
            swaps,
            opening_tests: macro_tests(&configuration.at_start),
            original: super::original::lift(self, &lowered, &binding, &model, &sharing, tokens, source_tokens.start),
            sharing,
            cpp: lowered.cpp.clone(),
            model,
        })
    }
}

fn check_limits(body: &[Stmt], start: usize) -> Lowering<()> {
    fn depth(block: &[Stmt]) -> usize {
        let of = |stmt: &Stmt| {
            usize::from(matches!(stmt, Stmt::While { .. }))
                + stmt.blocks().into_iter().map(|it| depth(it)).max().unwrap_or(0)
        };
        block.iter().map(of).max().unwrap_or(0)
    }
    let mut assignments = 0;
    for_each_stmt(body, &mut |stmt| assignments += usize::from(matches!(stmt, Stmt::Assign { .. })));
    if assignments > MAX_STATEMENTS {
        return obstacle(start, format!("the region has over {MAX_STATEMENTS} assignments; mark smaller parts of it"));
    } else if depth(body) > MAX_LOOP_DEPTH {
        return obstacle(start, format!("loops are nested more than {MAX_LOOP_DEPTH} deep; mark the inner ones"));
    }
    Ok(())
}

/// Refuses the raised `body` if it still has an assumption that the guard cannot test.
fn check_assumptions(body: &[Stmt]) -> Lowering<()> {
    let mut first = None;
    for_each_stmt(body, &mut |stmt| {
        if let Stmt::Call(Intrinsic::Assume, arguments) = stmt {
            first = first.or(arguments[1].as_int());
        }
    });
    let reason = "these bytes need not be whole elements of one row; write them as a count times `sizeof`";
    first.map_or(Ok(()), |offset| obstacle(offset as usize, reason))
}

/// Raises the body with size macros as symbols, except those that are small, name components or keep something from
/// being affine.
fn raise_with_fixed_constants(lowered: &Lowered, binding: &mut Binding) -> (Block, Sizes) {
    let bounds_outer_loop =
        |name: &str| lowered.body.iter().any(|it| matches!(it, Stmt::While { test, .. } if test.mentions(name)));
    let small = lowered.constants.iter().filter(|(name, it)| it.value <= SMALL_CONSTANT && !bounds_outer_loop(name));
    let mut fixed: Names = small.map(|(name, _)| name.clone()).collect();
    loop {
        let mut body = binding.with_inputs(&lowered.body);
        map_exprs(&mut body, &mut |expr| {
            expr.rewrite(&mut |inner| {
                let name = inner.as_affine().and_then(|value| value.as_var()).filter(|name| fixed.contains(*name));
                if let Some(constant) = name.map(|name| &lowered.constants[name]) {
                    *inner = Expr::Int(constant.value.into(), constant.ty);
                }
            });
        });
        let mut sizes = binding.sizes();
        sizes.fixable = lowered.constants.keys().filter(|name| !fixed.contains(*name)).cloned().collect();
        let body = raise(&body, &mut sizes, &|name| lowered.memory[name].path.text.clone());
        sizes.in_the_way.extend(component_names(&body, &sizes.fixable));
        if sizes.in_the_way.is_empty() {
            binding.fix(&fixed);
            return (body, sizes);
        }
        fixed.extend(sizes.in_the_way);
    }
}

/// The `macros` that name the components of an array, as in `f[i][EAST]` beside `f[i][WEST]`: each is a whole subscript
/// and bounds no loop. As symbols they might be equal, and isl would go through all of their orders.
fn component_names(body: &[Stmt], macros: &Names) -> Names {
    let bounds_loop = |name: &str| {
        body.iter().any(|stmt| stmt.any(&|it| matches!(it, Stmt::For(each) if each.range().mentions(name))))
    };
    let mut by_array: BTreeMap<Name, Names> = BTreeMap::new();
    for access in references(body).into_iter().map(|reference| reference.access) {
        let alone = access.subscripts.iter().filter_map(|subscript| subscript.as_affine()?.as_var());
        let names = alone.filter(|name| macros.contains(*name) && !bounds_loop(name)).cloned();
        by_array.entry(access.array.clone()).or_default().extend(names);
    }
    by_array.into_values().filter(|names| names.len() > 1).flatten().collect()
}

/// An outermost statement that stays opaque would hide the loops in it, which then make better regions.
fn check_loops_are_visible(body: &[Stmt], start: usize) -> Lowering<()> {
    fn hides_loops(block: &[Stmt]) -> Option<usize> {
        block.iter().find_map(|stmt| match stmt {
            Stmt::If { then, otherwise, .. } => hides_loops(then).or(hides_loops(otherwise)),
            Stmt::While { .. } | Stmt::Scope { .. } if stmt.any(&|inner| matches!(inner, Stmt::For(_))) => {
                let mut first = None;
                for_each_stmt(std::slice::from_ref(stmt), &mut |inner| {
                    if let Stmt::Assign { origin, .. } | Stmt::While { origin, .. } = inner {
                        first.get_or_insert(*origin);
                    }
                });
                first
            }
            _ => None,
        })
    }
    let has_loop = body.iter().any(|stmt| stmt.any(&|inner| matches!(inner, Stmt::For(_))));
    match hides_loops(body).or((!has_loop).then_some(start)) {
        Some(offset) => Err(Obstacle { offset, reason: None }),
        None => Ok(()),
    }
}
