//! Prints the host function that queues a region's kernels.

use super::kernel::Kernels;
use crate::emit::extents::touched_span;
use crate::emit::parameters::{address, parameter_list};
use crate::emit::printer::{Dialect, Printer};
use crate::emit::stem;
use crate::ir::Storage;
use crate::math::{Cond, Names};
use crate::model::Role;
use crate::names;
use crate::passes::gpu::{Host, HostLoop};

/// The function that queues a region's kernels on the stream `loopsmith_on`, and returns 0 if that fails.
pub struct Queue {
    pub text: String,
    /// A call of it, in which each argument has the name of its parameter.
    pub call: String,
    /// The sizes and the caller's arrays that it takes.
    pub integers: Names,
    pub arrays: Names,
}

pub fn queue(kernels: &mut Kernels) -> Queue {
    let (region, code) = (kernels.region, kernels.code);
    let (arrays, mut out) = (&code.arrays, Printer::new(&code.arrays, Dialect::C));
    print_block(&mut out, &code.host, kernels);
    let launches = std::mem::take(&mut out.text);
    out.line("int loopsmith_ok = 1;");
    print_constants(&mut out, kernels);
    let (outside, temporaries): (Names, Names) =
        kernels.on_device.iter().cloned().partition(|name| arrays[name].is_outside());
    for name in &temporaries {
        let Storage::Heap { size, .. } = &arrays[name].storage else { continue };
        let bytes = out.index(&(size.clone() * arrays[name].element.bytes()));
        out.line(format!("char *loopsmith_device_{name} = loopsmith_allocate({bytes}, loopsmith_on);"));
        out.line(format!("loopsmith_ok = loopsmith_ok && loopsmith_device_{name};"));
    }
    out.text += &launches;
    temporaries.iter().for_each(|name| out.line(format!("loopsmith_release(loopsmith_device_{name}, loopsmith_on);")));
    out.line("return loopsmith_ok;");

    let (name, model) = (format!("{}_queue", stem(region)), &region.model);
    let integers: Names = out.used.take().integers.into_iter().filter(|name| model.is_size(name)).collect();
    let reals = model.arguments.iter().filter(|argument| matches!(argument.role, Role::Real(_)));
    let parameters: Vec<(&str, String)> = (integers.iter().map(|name| ("long ", names::integer(name))))
        .chain(reals.map(|argument| ("const void *", address(&argument.name))))
        .chain(outside.iter().map(|name| ("char *", format!("loopsmith_device_{name}"))))
        .chain([("loopsmith_stream ", "loopsmith_on".to_owned())])
        .collect();
    let declarations = parameter_list(parameters.iter().map(|(ty, name)| format!("{ty}{name}")));
    let call = format!("{name}({})", parameter_list(parameters.into_iter().map(|(_, name)| name)));
    Queue { text: format!("\nstatic int {name}({declarations}) {{\n{}}}\n", out.text), call, integers, arrays: outside }
}

/// Fetches each array that kernels take by value, if it fits.
fn print_constants(out: &mut Printer, kernels: &Kernels) {
    let (model, room) = (&kernels.region.model, kernels.code.constant_bytes);
    for name in &kernels.by_value {
        let (array, footprint) = (&kernels.code.arrays[name], &model.footprints[name]);
        let (first, last) = match model.arrays[name].storage {
            Storage::RowPointers => (array.offset(footprint.lower.clone()), array.offset(footprint.upper.clone())),
            _ => touched_span(array, footprint, &model.footprint_elements(name)),
        };
        let overhang = model.overhang(name);
        let bytes = (last - first.clone() + 1 + overhang) * array.element.bytes();
        let fits = footprint.is_used.clone() & Cond::between(1, bytes.clone(), room);
        out.line(format!(
            "struct alignas(16) {{ char at[{room}]; long first; }} loopsmith_value_{name} = {{{{0}}, {}}};",
            out.index(&first)
        ));
        out.line(format!("const int loopsmith_fits_{name} = {};", out.cond(&fits)));
        let source = format!("loopsmith_device_{name} + ({})", out.index(&(first * array.element.bytes())));
        let fetch = format!("loopsmith_copy(loopsmith_value_{name}.at, {source}, {}, 1, 0, 0)", out.index(&bytes));
        out.line(format!(
            "if (loopsmith_fits_{name}) loopsmith_ok = loopsmith_ok && loopsmith_wait(loopsmith_on) && {fetch};"
        ));
    }
}

fn print_block(out: &mut Printer, block: &[Host], kernels: &mut Kernels) {
    block.iter().for_each(|stmt| print_stmt(out, stmt, kernels));
}

fn print_stmt(out: &mut Printer, stmt: &Host, kernels: &mut Kernels) {
    match stmt {
        Host::Launch(number) => kernels.add(*number, out),
        Host::Loop(HostLoop { var, lower, upper }, body) => {
            let (var, lower, upper) = (names::integer(var), out.index(lower), out.index(upper));
            out.line(format!("for (long {var} = {lower}; loopsmith_ok && {var} <= {upper}; {var}++) {{"));
            print_block(out, body, kernels);
            out.line("}");
        }
        Host::Recorded { each, iterations, uses_counter, body } => {
            let (first, last, counter) = (out.index(&each.lower), out.index(&each.upper), names::integer(&each.var));
            out.line(format!(
                "loopsmith_repeat({first}, {last}, {iterations}, {}, loopsmith_on, loopsmith_ok, \
                 [&](long {counter}, loopsmith_stream loopsmith_on, char *loopsmith_ahead) {{",
                u8::from(*uses_counter)
            ));
            kernels.has_graphs = true;
            print_block(out, body, kernels);
            out.line("});");
        }
        Host::If { test, then, otherwise } => {
            out.line(format!("if ({}) {{", out.cond(test)));
            print_block(out, then, kernels);
            if !otherwise.is_empty() {
                out.line("} else {");
                print_block(out, otherwise, kernels);
            }
            out.line("}");
        }
        Host::Braces(body) => {
            out.line("{");
            print_block(out, body, kernels);
            out.line("}");
        }
    }
}
