//! A region's functions for the CPU: the transformed loops, and the guard that allocates their buffers and calls them.

use super::intrinsics::Support;
use super::parameters::{parameter_list, pointer_type};
use super::printer::{Dialect, Outlined, Printer, Used};
use super::{guard, same_arrays, stem};
use crate::frontend::Region;
use crate::ir::{For, LoopKind, Stmt, Storage};
use crate::lowering::Loops;
use crate::machine::CACHE_LINE;
use crate::math::Name;
use crate::model::{Model, Role};
use crate::names;

pub fn functions(region: &Region, loops: &Loops, support: &mut Support) -> String {
    support.add(&loops.body, &loops.arrays);
    let (model, name) = (&region.model, format!("{}_loops", stem(region)));
    let mut body = Printer::new(&loops.arrays, Dialect::C);
    body.outlined = Some(Outlined::new(&name));
    body.uses_tasks = region.sharing.is_team_work;
    body.block(&loops.body);
    let used = body.used.take();

    let mut out = Printer::new(&model.arrays, Dialect::C);
    print_tests(&mut out, region, loops, &used);
    let copied = same_arrays::pairs(region).iter().filter(|pair| pair.needs_copy);
    let mut allocations = Vec::from_iter(copied.map(|pair| same_arrays::print_copy(&mut out, model, pair)));
    let of_caller = if body.uses_tasks { "loopsmith_team_size() > 1 ? loopsmith_team_size() : " } else { "" };
    out.line(format!("const int loopsmith_threads = {of_caller}loopsmith_thread_count();"));
    for array in model.arrays.values().filter(|array| used.integers.contains(&names::phase(&array.name))) {
        let (phase, name) = (names::integer(&names::phase(&array.name)), names::array(&array.name));
        out.line(format!("const long {phase} = (unsigned long){name} % {CACHE_LINE} / {};", array.element.bytes()));
    }

    let parameters = parameters(&mut out, model, loops, &used, &mut allocations);
    let (declarations, values): (Vec<String>, Vec<String>) = parameters.into_iter().unzip();
    let mut call = format!("{name}({});", values.join(", "));
    if body.uses_tasks && loops.body.iter().any(|stmt| stmt.any(&is_parallel)) {
        call = in_a_team(&call);
    }
    print_call(&mut out, &call, &allocations);
    // `long long` data is reached as `long`, so the caller must not assume that the call leaves it alone.
    out.line("__asm__ __volatile__(\"\" ::: \"memory\");");

    let (typedefs, parameters) = (used.typedefs(), parameter_list(declarations.into_iter()));
    let outlined = body.outlined.map_or(String::new(), |functions| functions.text);
    format!(
        "{outlined}\n__attribute__((__noinline__)) static void {name}({parameters}) {{\n{typedefs}{}}}\n{}",
        body.text,
        guard::finish(out, region)
    )
}

/// A pointer to free, with the C test that there was memory for it.
type Allocation = (String, String);

/// Prints all that sends a call to the original loops, apart from a lack of memory.
fn print_tests(out: &mut Printer, region: &Region, loops: &Loops, used: &Used) {
    let model = &region.model;
    let needs_inspector = model.inspector.iter().any(|inspector| {
        inspector.results.iter().any(|name| used.integers.contains(name) || heap_size_mentions(loops, name))
            || inspector.arrays.iter().any(|array| may_overlap(model, array))
    });
    guard::require(out, &loops.assumed);
    guard::print_arithmetic_test(out, model);
    guard::print_prologue(out, model, needs_inspector);
    let has_bounds =
        |array: &Name| needs_inspector || !model.inspector.iter().any(|inspector| inspector.arrays.contains(array));
    guard::print_memory_tests(out, model, &has_bounds, same_arrays::pairs(region));
}

/// Each parameter of the loops, with the value that the guard passes for it. Prints the allocation of each buffer.
fn parameters(
    out: &mut Printer,
    model: &Model,
    loops: &Loops,
    used: &Used,
    allocations: &mut Vec<Allocation>,
) -> Vec<(String, String)> {
    let mut parameters = vec![("int loopsmith_threads".to_owned(), "loopsmith_threads".to_owned())];
    parameters
        .extend(used.integers.iter().map(|name| (format!("long {}", names::integer(name)), names::integer(name))));
    parameters.extend(
        used.inputs.iter().map(|(name, ty)| (format!("{} {}", ty.c_name(), names::array(name)), names::array(name))),
    );
    for array in used.arrays.iter().map(|name| &loops.arrays[name]) {
        let (name, element) = (names::array(&array.name), array.element.c_name());
        match &array.storage {
            Storage::Outside | Storage::RowPointers => {
                parameters.push((
                    format!("{}__restrict {name}", pointer_type(array, element, model.writes(&array.name))),
                    name,
                ));
            }
            Storage::Heap { size, per_thread } => {
                let (threads, suffix) = if *per_thread { ("loopsmith_threads * ", "_all") } else { ("", "") };
                out.line(format!(
                    "void *{name} = __builtin_calloc({threads}loopsmith_share({}) + 64, sizeof({element}));",
                    out.index(size)
                ));
                parameters.push((
                    format!("{element} *__restrict {name}{suffix}"),
                    format!("({element} *)loopsmith_aligned({name})"),
                ));
                allocations.push((name.clone(), format!("{name} != 0")));
            }
            _ => {}
        }
    }
    parameters
}

/// Tasks need a team. A caller that has none gets one for `call`, and keeps its errno unless the loops set it.
fn in_a_team(call: &str) -> String {
    format!(
        "{{\n  if (loopsmith_team_size() > 1) {call} else {{\n    loopsmith_watch_errno();\n\
             #pragma omp parallel num_threads(loopsmith_threads)\n#pragma omp master\n    \
             {{ loopsmith_clear_errno(); {call} loopsmith_collect_errno(); }}\n    loopsmith_publish_errno();\n  }} }}"
    )
}

/// Makes `call` if all `allocations` have succeeded, and frees them.
fn print_call(out: &mut Printer, call: &str, allocations: &[Allocation]) {
    if allocations.is_empty() {
        return out.line(call);
    }
    let tests: Vec<&str> = allocations.iter().map(|(_, test)| test.as_str()).collect();
    out.line(format!("const int loopsmith_has_memory = {};", tests.join(" && ")));
    out.line(format!("if (loopsmith_has_memory) {call}"));
    allocations.iter().for_each(|(name, _)| out.line(format!("__builtin_free({name});")));
    out.line("if (!loopsmith_has_memory) return 0;");
}

fn is_parallel(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::For(For { kind: LoopKind::Parallel { .. }, .. }))
}

fn heap_size_mentions(loops: &Loops, name: &str) -> bool {
    loops.arrays.values().any(|array| matches!(&array.storage, Storage::Heap { size, .. } if size.mentions(name)))
}

/// Whether only a test at run time can tell that `array` overlaps neither itself nor anything that is written.
fn may_overlap(model: &Model, array: &Name) -> bool {
    let is_restrict = |name: &str| matches!(model.argument(name).map(|it| &it.role), Some(Role::Array(contents)) if contents.is_restrict);
    let conflicts =
        |other: &Name| other != array && (model.writes(array) || model.writes(other)) && !is_restrict(other);
    model.arrays[array].rank() > 1
        || (!is_restrict(array)
            && model
                .arguments
                .iter()
                .any(|other| matches!(other.role, Role::Array(_) | Role::Watched { .. }) && conflicts(&other.name)))
}
