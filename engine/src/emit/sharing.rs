//! The functions that stand between a region's place and its guard, where the user's OpenMP involves other threads.

use super::parameters::{address, parameter, signature};
use super::printer::{Dialect, Printer};
use super::{guard, stem};
use crate::frontend::Region;
use crate::model::Role;
use crate::names;

/// The function that does all the work of a call, on one thread's arguments.
pub fn worker(region: &Region) -> String {
    stem(region) + if region.sharing.atomic_sums.is_empty() { "" } else { "_adding" }
}

/// The function that the region's place calls.
pub fn entrance(region: &Region) -> String {
    match (region.sharing.is_team_work, &region.sharing.lock) {
        (true, _) => stem(region) + "_together",
        (false, Some(_)) => stem(region) + "_locked",
        (false, None) => worker(region),
    }
}

pub fn functions(region: &Region) -> String {
    let mut text = if region.sharing.atomic_sums.is_empty() { String::new() } else { adding(region) };
    let mut work = format!("loopsmith_done = {}({});", worker(region), arguments(region, &|_| None));
    match region.sharing.lock.as_deref() {
        Some("") => work = format!("\n#pragma omp critical\n  {work}"),
        Some(name) => work = format!("\n#pragma omp critical({name})\n  {work}"),
        None => {}
    }
    if region.sharing.is_team_work {
        text += &together(region, &work);
    } else if region.sharing.lock.is_some() {
        // The lock is held for the whole call, so callers that run side by side are better off with their own loops.
        text += &format!(
            "\n{} {{\n  int loopsmith_done;\n  if (loopsmith_has_neighbours()) return 0;{work}\n  return loopsmith_done;\n}}\n",
            signature(region, &entrance(region))
        );
    }
    text
}

fn arguments(region: &Region, replaced: &dyn Fn(&str) -> Option<String>) -> String {
    let model = &region.model;
    let all = model.arguments.iter().map(|it| replaced(&it.name).unwrap_or(parameter(model, it).1));
    all.collect::<Vec<_>>().join(", ")
}

/// Has the loops add to arrays of zeros, and then adds those to the user's atomically.
fn adding(region: &Region) -> String {
    let model = &region.model;
    let sums = Vec::from_iter(region.sharing.atomic_sums.iter().filter(|name| model.footprints.contains_key(*name)));
    let mut out = Printer::new(&model.arrays, Dialect::C);
    guard::print_prologue(&mut out, model, true);
    guard::print_memory_tests(&mut out, model, &|_| true, &[]);
    let mut has_memory = String::new();
    for name in &sums {
        let (footprint, element) = (&model.footprints[*name], model.arrays[*name].element.c_name());
        let (is_used, first) = (out.cond(&footprint.is_used), out.index(&footprint.first));
        let count = out.index(&(footprint.last.clone() - footprint.first.clone() + 1));
        out.line(format!("const long loopsmith_first_{name} = ({is_used}) ? {first} : 0;"));
        out.line(format!("const long loopsmith_count_{name} = ({is_used}) ? {count} : 0;"));
        out.line(format!(
            "{element} *loopsmith_sum_{name} = ({element} *)__builtin_calloc(loopsmith_count_{name} + 1, sizeof({element}));"
        ));
        has_memory += &format!("loopsmith_sum_{name} && ");
    }
    let origin = |name: &str| {
        let offset = format!("loopsmith_first_{name} * sizeof *loopsmith_sum_{name}");
        sums.iter()
            .find(|own| **own == name)
            .map(|_| format!("(void *)((unsigned long)loopsmith_sum_{name} - {offset})"))
    };
    out.line(format!(
        "const int loopsmith_done = {has_memory}1 ? {}({}) : 0;",
        stem(region),
        arguments(region, &origin)
    ));
    for name in &sums {
        out.line(format!("for (long ls_0at = 0; loopsmith_done && ls_0at < loopsmith_count_{name}; ls_0at++) {{"));
        out.line(format!("if (loopsmith_sum_{name}[ls_0at] == 0) continue;"));
        out.line("#pragma omp atomic");
        out.line(format!("{}[loopsmith_first_{name} + ls_0at] += loopsmith_sum_{name}[ls_0at];", names::array(name)));
        out.line("}");
        out.line(format!("__builtin_free(loopsmith_sum_{name});"));
    }
    format!("\n{} {{\n{}  return loopsmith_done;\n}}\n", signature(region, &worker(region)), out.text)
}

/// Every thread of a team calls this. If all have the same arguments, one does `work`, whose parallel loops are tasks,
/// and the others run those tasks while they wait for it.
fn together(region: &Region, work: &str) -> String {
    let model = &region.model;
    let (mut fields, mut values, mut differs) = (String::new(), String::new(), String::new());
    let (mut copied, mut results, mut collect, mut publish) =
        (String::new(), String::new(), String::new(), String::new());
    for argument in model.arguments.iter().filter(|argument| !matches!(argument.role, Role::Watched { .. })) {
        let (ty, name) = parameter(model, argument);
        if !region.sharing.broadcast.contains(&argument.name) {
            fields += &format!(" {ty} {name};");
            values += &format!(", {name}");
            differs += &format!(" ||\n      loopsmith_differs({name}, loopsmith_first->{name})");
        } else if matches!(argument.role, Role::Array(_)) && model.writes(&argument.name) {
            let (ty, result) = (model.arrays[&argument.name].element.c_name(), names::array(&argument.name));
            let variable = format!("*({ty} *){}", address(&argument.name));
            results += &format!("  {ty} {result} = 0;\n");
            copied += &format!(", {result}");
            collect += &format!("  if (loopsmith_done) {result} = {variable};\n");
            publish += &format!("  if (loopsmith_done) {variable} = {result};\n");
        }
    }
    format!(
        "\n{signature} {{\n  \
           struct {{ int loopsmith_declined;{fields} }} loopsmith_own = {{0{values}}}, *loopsmith_first;\n  \
           int loopsmith_done = 0;\n{results}  \
           loopsmith_watch_errno();\n\
         #pragma omp single copyprivate(loopsmith_first)\n  \
           loopsmith_first = &loopsmith_own;\n  \
           if (!loopsmith_has_usual_arithmetic(){differs})\n    \
             __atomic_store_n(&loopsmith_first->loopsmith_declined, 1, __ATOMIC_RELAXED);\n\
         #pragma omp barrier\n\
         #pragma omp single copyprivate(loopsmith_done{copied})\n  \
           if (!loopsmith_first->loopsmith_declined) {{\n  \
           loopsmith_publish_errno();\n  \
           {work}\n  \
           loopsmith_collect_errno();\n{collect}  \
           }}\n{publish}  \
           loopsmith_publish_errno();\n  \
           return loopsmith_done;\n}}\n",
        signature = signature(region, &entrance(region)),
    )
}
