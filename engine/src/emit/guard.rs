//! The function that a region's place calls. It tests all that the model assumed, and returns 0, having changed
//! nothing, if the original loops must run instead.

use super::extents::{is_nested, is_nested_somehow, print_for_each_row};
use super::parameters::{address, pointer_type, signature};
use super::printer::{Dialect, Printer};
use super::stem;
use crate::frontend::{MAX_MAGNITUDE, Region};
use crate::ir::{Stmt, Storage, Type};
use crate::math::{Cond, Index, Name};
use crate::model::{Argument, Model, Role};
use crate::names;

/// Prints the start of a function with the region's parameters: typed pointers, derived sizes and the tests on sizes.
/// It runs the inspector if `inspect` is set.
pub fn print_prologue(out: &mut Printer, model: &Model, inspect: bool) {
    for argument in model.arguments.iter().filter(|argument| matches!(argument.role, Role::Array(_))) {
        let array = &model.arrays[&argument.name];
        let ty = pointer_type(array, array.element.c_name(), model.writes(&array.name));
        out.line(format!("{ty}{} = ({ty}){};", names::array(&array.name), address(&array.name)));
    }
    let late = print_size_tests(out, model);
    if let Some(inspector) = model.inspector.as_ref().filter(|_| inspect || !late.is_empty()) {
        let arrays = model.arrays.clone().into_iter().chain(inspector.variables.clone()).collect();
        let mut inner = Printer::new(&arrays, Dialect::C);
        inner.block(&inspector.body);
        out.text += &inner.text;
        inspector
            .results
            .iter()
            .for_each(|name| out.line(format!("const long {} = {};", names::integer(name), names::array(name))));
    }
    require(out, &Cond::all(late));
}

/// Leaves floating arithmetic to the original loops if the caller has changed the rounding mode or set traps.
pub fn print_arithmetic_test(out: &mut Printer, model: &Model) {
    let has_float = |stmt: &Stmt| stmt.exprs().into_iter().any(|expr| expr.any(&|it| !it.ty().is_integer()));
    if model.statements.iter().flat_map(|statement| &statement.body).any(|stmt| stmt.any(&has_float)) {
        out.line("if (!loopsmith_has_usual_arithmetic()) return 0;");
    }
}

/// Prints the derived sizes and the tests on sizes. Returns the tests that must wait for the inspector.
pub fn print_size_tests(out: &mut Printer, model: &Model) -> Vec<Cond> {
    for argument in &model.arguments {
        if let Role::Integer { ty: ty @ (Type::I64 | Type::U64), shapes_loops: true, .. } = argument.role {
            let least = if ty == Type::U64 { 0 } else { -MAX_MAGNITUDE };
            require(out, &Cond::between(least, Index::var(&argument.name), MAX_MAGNITUDE));
        }
    }
    for (name, definition) in &model.derived {
        out.line(format!("const long {} = {};", names::integer(name), out.index(definition)));
    }
    require(out, &model.unwrapped);
    let is_measured = |test: &Cond| model.inspector.iter().flat_map(|it| &it.results).any(|name| test.mentions(name));
    let (late, early): (Vec<Cond>, Vec<Cond>) =
        model.assumptions.clone().conjuncts().into_iter().partition(is_measured);
    require(out, &Cond::all(early));
    late
}

pub fn require(out: &mut Printer, test: &Cond) {
    if !test.is_true() {
        out.line(format!("if (!({})) return 0;", out.cond(test)));
    }
}

/// Prints the tests that strides are not negative, that no written array overlaps itself, and that none overlaps
/// another. `has_bounds` tells the arrays whose bounds are available.
pub fn print_memory_tests(out: &mut Printer, model: &Model, has_bounds: &dyn Fn(&Name) -> bool) {
    for (name, footprint) in
        model.footprints.iter().filter(|(name, _)| has_bounds(name) && model.arrays[*name].storage == Storage::Outside)
    {
        let array = &model.arrays[name];
        let is_declared = |stride: &&Index| {
            stride
                .vars()
                .iter()
                .all(|size| model.argument(size).is_some_and(|it| matches!(it.role, Role::Extent { .. })))
        };
        let mut tests: Vec<Cond> = array
            .strides
            .iter()
            .filter(|stride| !is_declared(stride))
            .map(|stride| Cond::at_most(0, stride.clone()))
            .collect();
        if model.writes(name) {
            let has_free_strides = array.rank() > 1 && tests.iter().any(|test| !test.is_true());
            tests.push(
                is_nested(array, footprint)
                    | if has_free_strides { is_nested_somehow(array, footprint) } else { Cond::FALSE },
            );
        }
        require(out, &(!footprint.is_used.clone() | Cond::all(tests)));
    }
    print_overlap_test(out, model, has_bounds);
}

fn print_overlap_test(out: &mut Printer, model: &Model, has_bounds: &dyn Fn(&Name) -> bool) {
    let is_reachable = |argument: &&Argument| match &argument.role {
        Role::Array(contents) => contents.is_reachable && has_bounds(&argument.name),
        role => matches!(role, Role::Watched { .. }) && has_bounds(&argument.name),
    };
    let reachable: Vec<&Argument> = model.arguments.iter().filter(is_reachable).collect();
    let has_rows = |argument: &Argument| {
        model.arrays.get(&argument.name).is_some_and(|array| array.storage == Storage::RowPointers)
    };
    let has_pointer = reachable.iter().any(|it| matches!(&it.role, Role::Array(contents) if !contents.is_own_object));
    if !has_pointer
        || !reachable.iter().any(|it| model.writes(&it.name))
        || (reachable.len() == 1 && !has_rows(reachable[0]))
    {
        return;
    }
    let rows = |argument: &&Argument| match model.footprints.get(&argument.name).filter(|_| has_rows(argument)) {
        Some(footprint) => Index::select(
            footprint.is_used.clone(),
            Index::product(footprint.widths().into_iter().rev().skip(1)),
            0.into(),
        ),
        None => 1.into(),
    };
    let most: Index = reachable.iter().map(rows).sum();
    out.line("{");
    out.line("long loopsmith_count = 0;");
    match most.as_constant() {
        Some(most) => out.line(format!("struct loopsmith_span loopsmith_spans[{most}];")),
        None => {
            out.line(format!(
                "struct loopsmith_span *loopsmith_spans = (struct loopsmith_span *)__builtin_calloc({} + 1, sizeof *loopsmith_spans);",
                out.index(&most)
            ));
            out.line("if (!loopsmith_spans) return 0;");
        }
    }
    for argument in reachable {
        let add = |out: &Printer, pointer: &str, first: Index, last: Index, bytes: i64| {
            let (first, end, is_written) =
                (out.index(&(first * bytes)), out.index(&((last + 1) * bytes)), u8::from(model.writes(&argument.name)));
            format!("loopsmith_spans[loopsmith_count++] = loopsmith_span_of({pointer}, {first}, {end}, {is_written});")
        };
        if let Role::Watched { bytes } = argument.role {
            out.line(add(out, &address(&argument.name), 0.into(), 0.into(), bytes));
            continue;
        }
        let (array, footprint) = (&model.arrays[&argument.name], &model.footprints[&argument.name]);
        if has_rows(argument) {
            let elements = model.footprint_elements(&array.name);
            print_for_each_row(out, array, footprint, &elements, &|out, row| {
                add(out, &row.pointer, row.first.clone(), row.last.clone(), array.element.bytes())
            });
        } else {
            let last = footprint.last.clone() + model.overhang(&array.name);
            let span = add(out, &address(&array.name), footprint.first.clone(), last, array.element.bytes());
            out.line(format!("if ({}) {span}", out.cond(&footprint.is_used)));
        }
    }
    out.line("const int loopsmith_ok = loopsmith_are_apart(loopsmith_spans, loopsmith_count);");
    if most.as_constant().is_none() {
        out.line("__builtin_free(loopsmith_spans);");
    }
    out.line("if (!loopsmith_ok) return 0;");
    out.line("}");
}

/// Finishes the guard function of `region`, whose body so far `out` has.
pub fn finish(mut out: Printer, region: &Region) -> String {
    out.block(&region.model.finals);
    out.line("return 1;");
    format!("\n__attribute__((__noinline__)) {} {{\n{}}}\n", signature(region, &stem(region)), out.text)
}
