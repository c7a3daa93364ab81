//! The function that a region's place calls. It tests all that the model assumed, and returns 0, having changed
//! nothing, if the original loops must run instead.

use super::printer::{Dialect, Printer};
use super::stem;
use crate::frontend::{MAX_MAGNITUDE, Region};
use crate::ir::TRANSPOSE;
use crate::ir::{Array, Storage, Type};
use crate::isl::Set;
use crate::math::{Cond, Index, Name};
use crate::model::{Argument, Footprint, Model, Role, element_names};
use crate::names;
use crate::passes::SPECIAL_STORE;

pub const INDEX_ARITHMETIC: &str = include_str!("index_arithmetic.h");
pub const SPANS: &str = include_str!("spans.h");

/// `functions` with what they call, and with the warnings off that only machine-made code would raise.
pub fn with_support(functions: &str, exact: bool) -> String {
    let quiet = [
        "unused-variable",
        "unused-parameter",
        "unused-label",
        "unknown-pragmas",
        "cast-qual",
        "cast-align",
        "conversion",
        "sign-conversion",
        "float-equal",
        "redundant-decls",
        "tautological-compare",
        "shadow",
        "strict-aliasing",
    ];
    let gcc_only = [
        "maybe-uninitialized",
        "unused-but-set-variable",
        "array-bounds",
        "stringop-overflow",
        "aggressive-loop-optimizations",
        "bool-compare",
        "type-limits",
    ];
    let ignore = |warnings: &[&str]| {
        warnings.iter().map(|it| format!("#pragma GCC diagnostic ignored \"-W{it}\"\n")).collect::<String>()
    };
    let clang_only = [
        "pragmas",
        "unknown-warning-option",
        "pass-failed",
        "parentheses-equality",
        "self-assign",
        "constant-logical-operand",
        "unused-but-set-variable",
    ];
    let unfused =
        "#ifdef __clang__\n#pragma clang fp contract(off)\n#else\n#pragma GCC optimize(\"fp-contract=off\")\n#endif\n";
    format!(
        "#pragma GCC diagnostic push\n{}#ifdef __clang__\n{}#else\n{}#endif\n{}\
         #ifndef LOOPSMITH_INLINE\n#define LOOPSMITH_INLINE static inline __attribute__((__unused__))\n{INDEX_ARITHMETIC}\n{}{SPANS}#endif\n\
         {}{functions}#pragma GCC diagnostic pop\n",
        ignore(&quiet),
        ignore(&clang_only),
        ignore(&gcc_only),
        if exact { unfused } else { "" },
        include_str!("support.h"),
        vector_headers(functions),
    )
}

/// Those that `functions` use.
fn vector_headers(functions: &str) -> String {
    let in_vectors =
        ["loopsmith_permuted", "loopsmith_load_", SPECIAL_STORE, "loopsmith_finish_", "loopsmith_prefetch", TRANSPOSE];
    let headers = [
        ("VECTORS", include_str!("vectors.h"), &in_vectors[..]),
        ("TRANSPOSES", include_str!("transpose.h"), &[TRANSPOSE]),
    ];
    let used = headers.into_iter().filter(|(.., names)| names.iter().any(|name| functions.contains(name)));
    used.map(|(name, text, _)| format!("#ifndef LOOPSMITH_{name}\n#define LOOPSMITH_{name}\n{text}#endif\n")).collect()
}

/// The C type in which an argument is passed, and its name.
pub fn parameter(model: &Model, argument: &Argument) -> (String, String) {
    match &argument.role {
        Role::Integer { .. } | Role::Extent { .. } => ("long".to_owned(), names::integer(&argument.name)),
        Role::Real(ty) => (ty.c_name().to_owned(), names::array(&argument.name)),
        Role::Array(_) if model.writes(&argument.name) && model.arrays[&argument.name].storage == Storage::Outside => {
            ("void *".to_owned(), address(&argument.name))
        }
        Role::Array(_) | Role::Watched { .. } => ("const void *".to_owned(), address(&argument.name)),
    }
}

pub fn address(name: &str) -> String {
    format!("loopsmith_at_{name}")
}

pub fn signature(region: &Region, name: &str) -> String {
    let parameters = region.model.arguments.iter().map(|argument| parameter(&region.model, argument));
    format!(
        "static int {name}({})",
        parameter_list(parameters.map(|(ty, name)| format!("{ty} {name}").replace("* ", "*")))
    )
}

pub fn parameter_list(parameters: impl Iterator<Item = String>) -> String {
    parameters.reduce(|all, next| format!("{all}, {next}")).unwrap_or_else(|| "void".to_owned())
}

/// The type of a pointer to the array, such as `const float *const *`.
pub fn pointer_type(array: &Array, element: &str, is_written: bool) -> String {
    let tables = if array.storage == Storage::RowPointers { array.rank() - 1 } else { 0 };
    format!("{}{element} *{}", if is_written { "" } else { "const " }, "const *".repeat(tables))
}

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

/// Holds where a step in any dimension goes further than the box reaches along those for which `is_inside` holds.
/// Different subscripts are then different elements.
fn steps_clear(array: &Array, footprint: &Footprint, is_inside: impl Fn(usize, usize) -> Cond) -> Cond {
    let width = |at: usize| footprint.upper[at].clone() - footprint.lower[at].clone();
    Cond::all((0..array.rank()).map(|outer| {
        let reach = |inner: usize| {
            Index::select(
                is_inside(inner, outer),
                Index::product([width(inner), array.strides[inner].clone()]),
                0.into(),
            )
        };
        let inside: Index = (0..array.rank()).filter(|inner| *inner != outer).map(reach).sum();
        Cond::less(inside, array.strides[outer].clone()) | Cond::equal(width(outer), 0)
    }))
}

/// Each dimension lies inside the one before it.
fn is_nested(array: &Array, footprint: &Footprint) -> Cond {
    steps_clear(array, footprint, |inner, outer| (inner > outer).into())
}

/// The dimensions are nested in the order of their strides, as in a matrix that is stored by rows or by columns.
fn is_nested_somehow(array: &Array, footprint: &Footprint) -> Cond {
    steps_clear(array, footprint, |inner, outer| {
        Cond::at_most(array.strides[inner].clone(), array.strides[outer].clone())
    })
}

/// The offsets of the first and the last of `elements`. The corners of their box may lie outside the user's memory.
pub fn touched_span(array: &Array, footprint: &Footprint, elements: &Set) -> (Index, Index) {
    let names = element_names(array.rank());
    let end = |found: Option<Vec<Index>>, corner: &Index| {
        Index::select(is_nested(array, footprint), array.offset(found.unwrap_or_default()), corner.clone())
    };
    if array.rank() < 2 {
        (footprint.first.clone(), footprint.last.clone())
    } else {
        (end(elements.first(&names), &footprint.first), end(elements.last(&names), &footprint.last))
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
        Some(Footprint { is_used, lower, upper, .. }) => {
            let widths = upper.iter().zip(lower).rev().skip(1).map(|(high, low)| high.clone() - low.clone() + 1);
            Index::select(is_used.clone(), Index::product(widths), 0.into())
        }
        None => 1.into(),
    };
    let most: Index = reachable.iter().map(rows).sum();
    out.line("{");
    out.line("long loopsmith_count = 0;");
    match most.as_constant() {
        Some(most) => out.line(format!("struct loopsmith_span loopsmith_spans[{most}];")),
        None => {
            out.line(format!(
                "struct loopsmith_span *loopsmith_spans = __builtin_calloc({} + 1, sizeof *loopsmith_spans);",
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
            let last = footprint.last.clone() + argument.role.overhang(array.element);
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

/// The part of one row of an array of row pointers that is used.
pub struct Row {
    /// The C expression for the row's pointer.
    pub pointer: String,
    pub leading: Vec<Index>,
    pub first: Index,
    pub last: Index,
}

/// Prints loops over the rows in which `elements` lie, around the line that `statement` makes for one.
pub fn print_for_each_row(
    out: &mut Printer,
    array: &Array,
    footprint: &Footprint,
    elements: &Set,
    statement: &dyn Fn(&Printer, &Row) -> String,
) {
    let (names, last) = (element_names(array.rank()), array.rank() - 1);
    let leading: Vec<Index> = (0..last).map(|at| Index::var(&format!("{at}_row"))).collect();
    let renaming = names.iter().cloned().zip(leading.iter().cloned()).collect();
    let (first, end) = elements.range(&Index::var(&names[last]), &names[last..]);
    let is_used = elements.exists(&names[last..]).coalesce().to_cond().substitute(&renaming);
    let pointer =
        names::array(&array.name) + &leading.iter().map(|at| format!("[{}]", out.index(at))).collect::<String>();
    out.line(format!("if ({}) {{", out.cond(&footprint.is_used)));
    for (at, var) in leading.iter().enumerate() {
        let var = out.index(var);
        out.line(format!(
            "for (long {var} = {}; {var} <= {}; {var}++) {{",
            out.index(&footprint.lower[at]),
            out.index(&footprint.upper[at])
        ));
    }
    let row = Row { pointer, leading, first: first.substitute(&renaming), last: end.substitute(&renaming) };
    out.line(format!("if ({}) {}", out.cond(&is_used), statement(out, &row)));
    (0..=last).for_each(|_| out.line("}"));
}

/// Finishes the guard function of `region`, whose body so far `out` has.
pub fn finish(mut out: Printer, region: &Region) -> String {
    out.block(&region.model.finals);
    out.line("return 1;");
    format!("\n__attribute__((__noinline__)) {} {{\n{}}}\n", signature(region, &stem(region)), out.text)
}
