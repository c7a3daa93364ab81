//! The function that a region's place calls. It tests all that the model assumed, and returns 0, having changed
//! nothing, if the original loops must run instead.

use super::extents::print_for_each_row;
use super::intrinsics::Support;
use super::parameters::{address, pointer_type, signature};
use super::printer::{Dialect, Printer};
use super::{same_arrays, stem};
use crate::frontend::Region;
use crate::ir::{Stmt, Storage};
use crate::math::{Cond, Index, Name};
use crate::model::{Argument, Footprint, Model, Requirement, Role, SameArrays};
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
    late.iter().for_each(|each| print_requirement(out, each));
}

/// Adds what the guards for `model` need, apart from the loops that they call.
pub fn add_support(support: &mut Support, model: &Model) {
    if let Some(inspector) = &model.inspector {
        support.add(&inspector.body, &model.arrays);
    }
    support.add(&model.finals, &model.arrays);
}

/// Leaves floating arithmetic to the original loops if the caller has changed the rounding mode or set traps.
pub fn print_arithmetic_test(out: &mut Printer, model: &Model) {
    let has_float = |stmt: &Stmt| stmt.any_expr(&|it| !it.ty().is_integer());
    if model.statements.iter().flat_map(|statement| &statement.body).any(has_float) {
        out.line("if (!loopsmith_has_usual_arithmetic()) return 0;");
    }
}

/// Prints the derived sizes and the tests on sizes. Returns the tests that must wait for the inspector.
pub fn print_size_tests(out: &mut Printer, model: &Model) -> Vec<Requirement> {
    model.magnitude_requirements().iter().for_each(|each| print_requirement(out, each));
    for (name, definition) in &model.derived {
        out.line(format!("const long {} = {};", names::integer(name), out.index(definition)));
    }
    let is_measured =
        |each: &Requirement| model.inspector.iter().flat_map(|it| &it.results).any(|name| each.test.mentions(name));
    let (late, early): (Vec<_>, Vec<_>) = model.assumed_requirements().into_iter().partition(is_measured);
    early.iter().for_each(|each| print_requirement(out, each));
    late
}

pub fn require(out: &mut Printer, test: &Cond) {
    print_requirement(out, &Requirement::on_sizes(test.clone()));
}

fn print_requirement(out: &mut Printer, Requirement { test, cause }: &Requirement) {
    if !test.is_true() {
        let result = if out.tells_causes {
            format!("loopsmith_capture_refuse({}, \"\", \"\")", literal(cause))
        } else {
            "0".into()
        };
        out.line(format!("if (!({})) return {result};", out.cond(test)));
    }
}

fn literal(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('?', "\\?"))
}

/// Prints the tests that strides are not negative, that no written array overlaps itself, and that none overlaps
/// another, unless the two are one of the `same` pairs. `has_bounds` tells the arrays whose bounds are available.
pub fn print_memory_tests(out: &mut Printer, model: &Model, has_bounds: &dyn Fn(&Name) -> bool, same: &[SameArrays]) {
    for name in model.footprints.keys().filter(|name| has_bounds(name)) {
        model.layout_requirements(name).iter().for_each(|each| print_requirement(out, each));
    }
    same.iter().for_each(|pair| same_arrays::print_flag(out, model, pair));
    print_overlap_test(out, model, has_bounds, same);
}

/// Where the argument `name` has a span, and the offsets of its ends. A written array's covers those that are the same.
fn span_of(model: &Model, name: &Name, same: &[SameArrays]) -> (Cond, Index, Index) {
    let Footprint { mut is_used, mut first, mut last, .. } = model.footprints[name].clone();
    let own = (first.clone(), last.clone());
    for pair in same {
        let (is_same, read) = (same_arrays::is_same(pair), &model.footprints[&pair.read]);
        if pair.read == *name {
            is_used = is_used & !is_same;
        } else if pair.written == *name {
            first = Index::least([first, Index::select(is_same.clone(), read.first.clone(), own.0.clone())]);
            last = Index::greatest([last, Index::select(is_same, read.last.clone(), own.1.clone())]);
        }
    }
    (is_used, first, last + model.overhang(name))
}

fn print_overlap_test(out: &mut Printer, model: &Model, has_bounds: &dyn Fn(&Name) -> bool, same: &[SameArrays]) {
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
    for (number, argument) in reachable.iter().enumerate() {
        let add = |out: &Printer, pointer: &str, first: Index, last: Index, bytes: i64| {
            let (first, end, is_written) =
                (out.index(&(first * bytes)), out.index(&((last + 1) * bytes)), u8::from(model.writes(&argument.name)));
            format!(
                "loopsmith_spans[loopsmith_count++] = loopsmith_span_of({pointer}, {first}, {end}, {is_written}, {number});"
            )
        };
        if let Role::Watched { bytes } = argument.role {
            out.line(add(out, &address(&argument.name), 0.into(), 0.into(), bytes));
            continue;
        }
        let (array, footprint) = (&model.arrays[&argument.name], &model.footprints[&argument.name]);
        if has_rows(argument) {
            let elements = model.footprint_elements(&array.name);
            let footprint = Footprint { is_used: span_of(model, &array.name, same).0, ..footprint.clone() };
            print_for_each_row(out, array, &footprint, &elements, &|out, row| {
                add(out, &row.pointer, row.first.clone(), row.last.clone(), array.element.bytes())
            });
        } else {
            let (is_used, first, last) = span_of(model, &array.name, same);
            let span = add(out, &address(&array.name), first, last, array.element.bytes());
            out.line(format!("if ({}) {span}", out.cond(&is_used)));
        }
    }
    out.line("const int loopsmith_ok = loopsmith_are_apart(loopsmith_spans, loopsmith_count);");
    if out.tells_causes {
        let texts = Vec::from_iter(reachable.iter().map(|it| literal(&format!("`{}`", model.spelling(&it.name)))));
        out.line(format!("static const char *const loopsmith_texts[] = {{{}}};", texts.join(", ")));
        out.line("if (!loopsmith_ok) loopsmith_capture_overlap(loopsmith_spans, loopsmith_count, loopsmith_texts);");
    }
    if most.as_constant().is_none() {
        out.line("__builtin_free(loopsmith_spans);");
    }
    out.line("if (!loopsmith_ok) return 0;");
    out.line("}");
}

/// Finishes the guard function of `region`, whose body so far `out` has.
pub fn finish(mut out: Printer, region: &Region) -> String {
    out.block(&region.model.finals);
    let phase = region.swaps.as_ref().map_or(0.into(), |swaps| swaps.phase.clone());
    out.line(format!("return {};", out.index(&(phase + 1))));
    format!("\n__attribute__((__noinline__)) {} {{\n{}}}\n", signature(region, &stem(region)), out.text)
}
