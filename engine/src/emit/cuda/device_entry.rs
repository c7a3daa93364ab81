//! The function for callers whose data is on the device already.

use super::file_suffix;
use super::host::Queue;
use crate::emit::guard::{print_memory_tests, print_size_tests};
use crate::emit::parameters::{address, parameter_list};
use crate::emit::printer::{Dialect, Printer};
use crate::emit::{identifier, stem};
use crate::frontend::Region;
use crate::ir::{Storage, Type};
use crate::math::Name;
use crate::model::Role;
use crate::names;

/// Its prototype and its definition. `None` if the host would have to read the data: to follow row pointers, or for
/// sizes that the inspector measures.
pub fn text(region: &Region, assumed: &crate::math::Cond, queue: &Queue, is_alone: bool) -> Option<(String, String)> {
    let model = &region.model;
    let (mut out, inspector) = (Printer::new(&model.arrays, Dialect::C), model.inspector.as_ref());
    let has_rows = queue.arrays.iter().any(|name| model.arrays[name].storage == Storage::RowPointers);
    let is_measured = inspector.is_some_and(|it| it.results.iter().any(|name| queue.integers.contains(name)));
    if has_rows || region.is_executor || is_measured || !print_size_tests(&mut out, model).is_empty() {
        return None;
    }
    crate::emit::guard::require(&mut out, assumed);
    let has_bounds = |name: &Name| queue.arrays.contains(name) && !inspector.is_some_and(|it| it.arrays.contains(name));
    print_memory_tests(&mut out, model, &has_bounds, &[]);
    let spell = |ty: Type| (!ty.is_complex() && !ty.is_half() && ty != Type::Bool).then(|| ty.c_name());
    let (mut parameters, mut locals) = (Vec::new(), String::new());
    for argument in region.declared_order.iter().map(|at| &model.arguments[*at]) {
        let (name, own, at) = (&argument.name, names::array(&argument.name), address(&argument.name));
        let is_used = queue.integers.contains(name) || out.used.borrow().integers.contains(name);
        match argument.role {
            Role::Integer { .. } => parameters.push(("long ".to_owned(), names::integer(name))),
            Role::Extent { .. } if is_used => parameters.push(("long ".to_owned(), names::integer(name))),
            Role::Real(ty) => {
                locals += &format!("  const void *{at} = {}{own};\n", spell(ty).map_or("", |_| "&"));
                parameters.push((spell(ty).map_or("const void *".to_owned(), |ty| format!("{ty} ")), own));
            }
            Role::Array(_) if queue.arrays.contains(name) => {
                locals += &format!("  const void *{at} = {own};\n  char *loopsmith_device_{name} = (char *){own};\n");
                let element =
                    spell(model.arrays[name].element).filter(|_| argument.role.has_one_type()).unwrap_or("void");
                parameters.push((format!("{}{element} *", if model.writes(name) { "" } else { "const " }), own));
            }
            _ => {}
        }
    }
    parameters.push(("cudaStream_t ".to_owned(), "loopsmith_on".to_owned()));
    let declarations = parameter_list(parameters.iter().map(|(ty, name)| format!("{ty}{name}")));
    let values = parameter_list(parameters.into_iter().map(|(_, name)| name));
    let (tested, suffix) =
        (format!("{}_tested", stem(region)), if is_alone { String::new() } else { format!("_{}", region.name) });
    let head = format!(
        "cudaError_t {}_on_device{suffix}{}({declarations})",
        identifier(&region.function),
        file_suffix(region)
    );
    let definition = format!(
        "\nstatic int {tested}({declarations}) {{\n{locals}{}  return {};\n}}\n\n\
         /* Queues the loops on the stream, with the arrays in the device's memory. If they overlap, or the sizes are not\n   \
         as the code assumes, it does nothing and returns cudaErrorInvalidValue. */\n\
         extern \"C\" {head} {{\n  \
         loopsmith_error = cudaErrorInvalidValue;\n  return {tested}({values}) ? cudaSuccess : loopsmith_error;\n}}\n",
        out.text, queue.call
    );
    Some((head + ";", definition))
}
