//! The C that only the tuner compiles: entry points, the original behind the same interface, and data capture.

use super::drop_in::{call, splice};
use super::extents::{print_for_each_row, touched_span};
use super::intrinsics::Support;
use super::parameters::{parameter, parameter_list, signature};
use super::printer::{Dialect, Printer};
use super::support::with_support;
use super::{cpp, entry_point, guard, stem};
use crate::frontend::{Program, Region};
use crate::ir::{Storage, Type};
use crate::math::{Index, Name, Values};
use crate::model::Role;
use crate::names;
use std::collections::BTreeMap;

/// `int ENTRY(void **arguments)`, where each argument is the address of a number, or is itself the address to pass.
pub fn entry(region: &Region, function: &str) -> String {
    let arguments = region.model.arguments.iter().enumerate().map(|(at, argument)| match argument.role {
        Role::Array(_) | Role::Watched { .. } => format!("loopsmith_arguments[{at}]"),
        _ => format!("*({} *)loopsmith_arguments[{at}]", parameter(&region.model, argument).0),
    });
    let (entry, arguments) = (entry_point(&region.name), arguments.collect::<Vec<_>>().join(", "));
    format!(
        "\n#ifdef __cplusplus\nextern \"C\"\n#endif\nint {entry}(void **loopsmith_arguments) {{ return {function}({arguments}); }}\n"
    )
}

/// A C file with the region's own text behind its entry point, unless that text cannot be lifted out. The sizes
/// `constants` are constants in the user's program, and are so here too whenever they have those values.
pub fn original_source(region: &Region, constants: &Values) -> Option<String> {
    let (original, model, name) = (region.original.as_ref()?, &region.model, stem(region));
    let mut out = Printer::new(&model.arrays, Dialect::C);
    for array in model.footprints.keys().map(|name| &model.arrays[name]) {
        out.line(format!(
            "{0} *{1} = ({0} *)loopsmith_at_{2};",
            array.element.c_name(),
            names::array(&array.name),
            array.name
        ));
    }
    let pass = |fix: bool| {
        let value = |argument: &crate::model::Argument| {
            constants.get(&argument.name).filter(|_| fix).map_or(parameter(model, argument).1, i64::to_string)
        };
        model.arguments.iter().map(value).collect::<Vec<_>>().join(", ")
    };
    let are_fixed: String =
        constants.iter().map(|(name, value)| format!(" && {} == {value}", names::integer(name))).collect();
    Some(format!(
        "{}\n__attribute__((always_inline)) inline {} {{\n{}{}  return 1;\n}}\n{} {{\n  return {}{are_fixed} ? {name}_text({}) : {name}_text({});\n}}\n{}",
        original.declarations,
        signature(region, &format!("{name}_text")),
        out.text,
        original.body,
        signature(region, &name),
        u8::from(!constants.is_empty()),
        pass(true),
        pass(false),
        entry(region, &name),
    ))
}

/// A C file for other compilers to optimise, with the same entry points. It has each region's own text, with restricted
/// arrays, and with its integers and its floating scalars as constants. `None` if some text cannot be lifted out.
pub fn peer_source(regions: &[(&Region, Values, BTreeMap<Name, f64>)]) -> Option<String> {
    let headers = ["complex", "math", "stdint", "stdio", "stdlib"];
    let mut text = headers.map(|name| format!("#include <{name}.h>\n")).concat() + "#undef I\n";
    text += &regions.first()?.0.original.as_ref()?.marked.declarations;
    for (region, sizes, reals) in regions {
        let (marked, model, name) = (&region.original.as_ref()?.marked, &region.model, stem(region));
        let (mut parameters, mut unpacked) = (marked.parameters.clone(), String::new());
        for (at, argument) in model.arguments.iter().enumerate() {
            let (own, integer) = (names::array(&argument.name), names::integer(&argument.name));
            let ty = match argument.role {
                Role::Integer { .. } | Role::Extent { .. } => {
                    text += &format!("#undef {integer}\n#define {integer} {}\n", sizes.get(&argument.name)?);
                    continue;
                }
                Role::Real(ty @ (Type::F32 | Type::F64))
                    if reals.get(&argument.name).is_some_and(|it| it.is_finite()) =>
                {
                    text += &format!("#undef {own}\n#define {own} (({}){:e})\n", ty.c_name(), reals[&argument.name]);
                    continue;
                }
                Role::Real(ty) => {
                    unpacked += &format!("  {0} {own} = *({0} *)loopsmith_arguments[{at}];\n", ty.c_name());
                    ty.c_name().to_owned()
                }
                Role::Array(_) => {
                    let ty = format!("{} *", model.arrays[&argument.name].element.c_name());
                    unpacked += &format!("  {ty}{own} = loopsmith_arguments[{at}];\n");
                    ty
                }
                Role::Watched { .. } => continue,
            };
            if model.arrays.get(&argument.name).is_none_or(|array| array.rank() == 0) {
                parameters.push((format!("{ty} {own}"), own));
            }
        }
        let (declarations, values): (Vec<String>, Vec<String>) = parameters.into_iter().unzip();
        text += &format!(
            "\n__attribute__((__noinline__)) static void {name}({}) {{\n{}}}\n\nint {}(void **loopsmith_arguments) {{\n{unpacked}  {name}({});\n  return 1;\n}}\n",
            parameter_list(declarations.into_iter()),
            marked.body,
            entry_point(&region.name),
            values.join(", ")
        );
    }
    Some(text)
}

/// The user's file, changed to write the inputs of each region's largest call to `$LOOPSMITH_CAPTURE/REGION`.
///
/// That file has each integer and real argument in order, the derived and measured sizes, and then for each array
/// that is used the elements of its box, with zeros for those outside the user's memory. The cause of the first
/// guard that fails goes to `REGION.refused`.
pub fn capture_source(program: &Program) -> Vec<u8> {
    let name = |region: &Region| format!("{}_capture", stem(region));
    let forms = Vec::from_iter(program.regions.iter().map(Region::with_known_reach));
    let functions: String = forms.iter().map(|form| capture_function(&form.region, &name(&form.region))).collect();
    let mut support = Support::default();
    forms.iter().for_each(|form| guard::add_support(&mut support, &form.region.model));
    let functions = with_support(
        &cpp::with_c_linkage(program.language, &format!("{}{functions}", include_str!("capture.h"))),
        &support,
        "",
        false,
    );
    let record = |region: &&Region| {
        let once = if region.sharing.is_team_work { "\n#pragma omp barrier\n#pragma omp single\n" } else { "" };
        cpp::in_instance(&region.cpp, &format!("{once}(void)({});", call(program, region, &name(region))))
    };
    let opening = |instances: &[&Region]| format!("{{\n{}", String::from_iter(instances.iter().map(record)));
    splice(
        program,
        "",
        &|region| signature(region, &name(region)),
        &|instances, _| opening(instances),
        "\n}",
        &functions,
    )
}

fn capture_function(region: &Region, name: &str) -> String {
    let model = &region.model;
    let mut out = Printer::new(&model.arrays, Dialect::C);
    out.tells_causes = true;
    out.line("static int ls_0has_refused;");
    out.line(format!("const char *const ls_0region = \"{}\";", region.name));
    guard::print_prologue(&mut out, model, true);
    guard::print_memory_tests(&mut out, model, &|_| true, model.same_arrays());
    let arrays: Vec<&Name> = model
        .arguments
        .iter()
        .map(|argument| &argument.name)
        .filter(|name| model.footprints.contains_key(*name))
        .collect();

    let size = |name: &&Name| {
        Index::select(
            model.footprints[*name].is_used.clone(),
            Index::product(model.footprints[*name].widths()),
            0.into(),
        )
    };
    out.line("static long loopsmith_largest;");
    out.line(format!("const long loopsmith_size = {};", out.index(&arrays.iter().map(size).sum())));
    out.line("if (loopsmith_size <= loopsmith_largest) return 0;");
    out.line("loopsmith_largest = loopsmith_size;");
    out.line("loopsmith_capture_open(ls_0region);");
    let numbers = model
        .arguments
        .iter()
        .filter(|it| !matches!(it.role, Role::Array(_) | Role::Watched { .. }))
        .map(|it| parameter(model, it).1);
    for number in numbers.chain(model.computed_sizes().map(|name| names::integer(name))) {
        out.line(format!("loopsmith_capture_write(&{number}, sizeof {number}, 0);"));
        out.line(format!("loopsmith_capture_advance(sizeof {number});"));
    }
    for name in arrays {
        let (array, footprint, elements) =
            (&model.arrays[name], &model.footprints[name], model.footprint_elements(name));
        let bytes = array.element.bytes();
        let write = |out: &Printer, pointer: &str, first: &Index, last: Index, place: Index| {
            let (length, place) = (out.index(&((last - first.clone() + 1) * bytes)), out.index(&(place * bytes)));
            format!("loopsmith_capture_write({pointer} + ({}), {length}, {place});", out.index(first))
        };
        let length = if array.storage == Storage::RowPointers {
            let dense = footprint.dense(array);
            print_for_each_row(&mut out, array, footprint, &elements, &|out, row| {
                let place = dense.offset(row.leading.iter().cloned().chain([row.first.clone()]))
                    - dense.offset(footprint.lower.clone());
                write(out, &row.pointer, &row.first, row.last.clone(), place)
            });
            Index::product(footprint.widths())
        } else {
            let overhang = model.overhang(name);
            let (first, last) = touched_span(array, footprint, &elements);
            let line =
                write(&out, &names::array(name), &first, last + overhang, first.clone() - footprint.first.clone());
            out.line(format!("if ({}) {line}", out.cond(&footprint.is_used)));
            footprint.last.clone() - footprint.first.clone() + 1 + overhang
        };
        out.line(format!(
            "if ({}) loopsmith_capture_advance({});",
            out.cond(&footprint.is_used),
            out.index(&(length * bytes))
        ));
    }
    out.line("loopsmith_capture_close();");
    out.line("return 0;");
    format!("\n{} {{\n{}}}\n", signature(region, name), out.text)
}
