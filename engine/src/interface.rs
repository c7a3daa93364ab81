//! What a caller must know to make arguments for a region's entry point: plain data, with no isl in it.

use crate::Place;
use crate::frontend::Region;
use crate::ir::{Expr, Function, Stmt, Storage, Type, for_each_stmt, is_correctly_rounded};
use crate::math::{Index, Name, Names, Values};
use crate::model::{Argument, Footprint, Instances, Requirement, Role, declared_dimension};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Serialize, Deserialize)]
pub struct Interface {
    pub name: String,
    pub function: String,
    pub place: Place,
    pub arguments: Vec<Argument>,
    pub arrays: BTreeMap<Name, ArrayUse>,
    pub derived: Vec<(Name, Index)>,
    /// The sizes that the inspector measures, each least subscript followed by the greatest.
    pub measured: Vec<Name>,
    /// The sizes that bound some loop.
    pub loop_sizes: Names,
    /// The narrowest floating type that the region computes in.
    pub precision: Type,
    /// The math functions that it calls.
    pub calls: Names,
    /// Whether a sum or a product may be reordered.
    pub has_reductions: bool,
    /// The original is right only for rows of the length that their declarations give.
    pub needs_declared_extents: bool,
    statements: Vec<Instances>,
    requirements: Vec<Requirement>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ArrayUse {
    pub element: Type,
    /// For row pointers, those of the box as a dense array.
    pub strides: Vec<Index>,
    pub has_row_pointers: bool,
    pub footprint: Footprint,
    /// The region may read what it holds on entry.
    pub is_input: bool,
    /// By generated code or by the original.
    pub is_written: bool,
    /// The region writes it, and it is read afterwards.
    pub is_output: bool,
    pub steers: Option<Steers>,
}

/// What the values in an array of integers decide.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Steers {
    Subscripts,
    /// Where loops start and end, as the row starts of a sparse matrix do.
    Loops,
}

impl Interface {
    pub fn of(region: &Region) -> Interface {
        let model = &region.model;
        let references: Vec<_> = model.statements.iter().flat_map(|statement| statement.references()).collect();
        let steers = |name: &str| {
            let bounds_loop = |stmt: &Stmt| matches!(stmt, Stmt::While { test, .. } if test.reads(name));
            let is_inspected = model.inspector.iter().flat_map(|it| &it.body).any(|stmt| stmt.reads(name));
            let is_subscript =
                references.iter().any(|it| it.access.subscripts.iter().any(|subscript| subscript.reads(name)));
            match is_inspected || is_subscript {
                _ if !model.arrays[name].element.is_integer() => None,
                true if model.statements.iter().flat_map(|it| &it.body).any(|stmt| stmt.any(&bounds_loop)) => {
                    Some(Steers::Loops)
                }
                steers => steers.then_some(Steers::Subscripts),
            }
        };
        let describe = |(name, footprint): (&Name, &Footprint)| {
            let array = &model.arrays[name];
            let has_row_pointers = array.storage == Storage::RowPointers;
            let own = ArrayUse {
                element: array.element,
                strides: if has_row_pointers { footprint.dense(array).strides } else { array.strides.clone() },
                has_row_pointers,
                footprint: footprint.clone(),
                is_input: model.is_live_in(name),
                is_written: model.writes(name) || region.original.as_ref().is_some_and(|it| it.written.contains(name)),
                is_output: model.writes(name) && model.live.contains(name),
                steers: steers(name),
            };
            (name.clone(), own)
        };
        let in_domains = model
            .statements
            .iter()
            .flat_map(|it| it.domain.vars())
            .chain(references.iter().flat_map(|it| it.when.vars()));
        let mut loop_sizes: Names = in_domains.filter(|name| model.is_size(name)).collect();
        for (name, definition) in model.derived.iter().rev() {
            if loop_sizes.remove(name) {
                definition.add_vars(&mut loop_sizes);
            }
        }
        let (mut calls, mut precision) = (Names::new(), Type::F64);
        let mut note = |expr: &Expr| {
            if expr.ty().part() == Type::F32 {
                precision = Type::F32;
            }
            if let Expr::Call(Function::Math(name), ..) = expr {
                calls.insert(name.clone());
            }
        };
        for statement in &model.statements {
            for_each_stmt(&statement.body, &mut |stmt| stmt.exprs().into_iter().for_each(|it| it.for_each(&mut note)));
        }
        Interface {
            name: region.name.clone(),
            function: region.function.clone(),
            place: region.place.clone(),
            arguments: model.arguments.clone(),
            arrays: model.footprints.iter().map(describe).collect(),
            derived: model.derived.clone(),
            measured: model.inspector.iter().flat_map(|inspector| inspector.results.clone()).collect(),
            loop_sizes,
            precision,
            calls,
            has_reductions: references.iter().any(|reference| reference.reduction.is_some()),
            needs_declared_extents: region.original.as_ref().is_some_and(|it| it.restates_extents),
            statements: model.statements.iter().map(Instances::of).collect(),
            requirements: model.requirements(),
        }
    }

    /// Whether it calls a math function that a GPU rounds differently.
    pub fn calls_inexact_math(&self) -> bool {
        self.calls.iter().any(|name| !is_correctly_rounded(name))
    }

    /// Whether it rounds to whole numbers in whichever direction is set.
    pub fn reads_rounding_direction(&self) -> bool {
        self.calls.iter().any(|name| ["rint", "lrint", "llrint", "nearbyint"].contains(&name.trim_end_matches('f')))
    }

    /// The greatest subscript that is used in a declared dimension of `array`, counted from the least if that is negative.
    pub fn greatest_subscript(&self, array: &str, dimension: usize) -> Index {
        let ArrayUse { strides, footprint, .. } = &self.arrays[array];
        let role =
            |name: &str| self.arguments.iter().find(|argument| argument.name == name).map(|argument| &argument.role);
        let without_extents =
            |stride: &Index| stride.map_vars(&|name| matches!(role(name), Some(Role::Extent { .. })).then(|| 1.into()));
        let widths = footprint.upper.iter().zip(&footprint.lower);
        let widths = widths.map(|(upper, lower)| upper.clone() - Index::least([lower.clone(), 0.into()]));
        let parts =
            widths.zip(strides).filter(|(_, stride)| declared_dimension(&self.arguments, array, stride) == dimension);
        let elements: Index = parts.map(|(width, stride)| Index::product([width, without_extents(stride)])).sum();
        elements.floor_div(if let Some(Role::Array(contents)) = role(array) { contents.item } else { 1 })
    }

    /// Why the guard leaves a call with these sizes to the original loops, if the sizes are why.
    pub fn unmet_requirement(&self, sizes: &Values) -> Option<&str> {
        let is_unmet =
            |it: &&Requirement| it.test.vars().iter().all(|name| sizes.contains_key(name)) && !it.test.holds(sizes);
        self.requirements.iter().find(is_unmet).map(|requirement| requirement.cause.as_str())
    }

    /// Adds the derived sizes to `sizes`.
    pub fn derive(&self, sizes: &mut Values) {
        for (name, definition) in &self.derived {
            sizes.extend(definition.evaluate(sizes).map(|value| (name.clone(), value)));
        }
    }

    /// Roughly how many statement instances run at these sizes.
    pub fn work(&self, sizes: &Values) -> f64 {
        self.statements.iter().map(|it| it.at(sizes)).sum()
    }

    /// Roughly how many arithmetic operations on data the text asks for at these sizes.
    pub fn operations(&self, sizes: &Values) -> f64 {
        self.statements.iter().map(|it| it.at(sizes) * it.operations as f64).sum()
    }
}
