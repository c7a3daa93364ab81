//! The inspector of a sparse region, and the function that runs it, or finds its result kept, and then the executor.

use super::guard;
use super::parameters::{parameter, parameter_list, signature};
use super::printer::{Dialect, Printer};
use super::{HARNESS, keep_point, stem};
use crate::frontend::Region;
use crate::ir::Expr;
use crate::math::{Index, Substitution};
use crate::model::Role;
use crate::names;
use crate::recipe::Format;
use crate::sparse::{Executor, Product};

/// What a call does with a matrix whose inspection is not kept, for comments.
pub fn unless_kept(executor: &Executor) -> &'static str {
    if executor.storage.only_kept { "runs the original loops" } else { "inspects it" }
}

/// They go after the executor's own functions.
pub fn functions(region: &Region, executor: &Executor) -> String {
    let (model, name, keep) = (&region.model, stem(region), keep_point(&region.function, &region.name));
    let values = |model: &crate::model::Model| {
        let value = |it: &crate::model::Argument| {
            executor.fields.get(&it.name).map_or(parameter(model, it).1, |field| format!("ls_1m->{field}"))
        };
        model.arguments.iter().map(value).collect::<Vec<_>>()
    };
    let is_of_matrix = |array: &str| {
        model.arrays[array].element.is_integer() || executor.product.iter().any(|it| it.value.reads(array))
    };
    let key = model.arguments.iter().filter(|it| match it.role {
        Role::Array(_) => is_of_matrix(&it.name) && model.arrays[&it.name].rank() > 0 && !model.writes(&it.name),
        _ => model.is_size(&it.name),
    });
    let key: Vec<String> = key.map(|it| format!("(long){}", parameter(model, it).1)).chain(["0".to_owned()]).collect();

    format!(
        "\n#ifndef LOOPSMITH_MAKE\n{header}#endif\n\nstatic __thread struct loopsmith_matrix {name}_kept;\n\n\
         {inspector} {{\n  struct loopsmith_matrix *const ls_1m = &{name}_kept;\n{body}}}\n\n\
         static __thread long {name}_key[{length}];\nstatic __thread int {name}_keeps;\n\n\
         /* With 1, this thread's next call inspects the matrix, and later calls with the same sizes and addresses count on\n   \
         its being unchanged. With 0, each call {otherwise}. Either frees what was kept. */\n\
         void {keep}(int);\nvoid {keep}(int ls_1keeps) {{ loopsmith_forget(&{name}_kept), {name}_keeps = ls_1keeps; }}\n\n\
         __attribute__((__noinline__)) {wrapper} {{\n{gate}  \
           struct loopsmith_matrix *const ls_1m = &{name}_kept;\n  \
           const long ls_1key[] = {{{key}}};\n  \
           if (!ls_1m->ls_state || __builtin_memcmp(ls_1key, {name}_key, sizeof ls_1key)) {{\n    \
             loopsmith_forget(ls_1m), __builtin_memcpy({name}_key, ls_1key, sizeof ls_1key);\n    \
             ls_1m->ls_state = {name}_inspect({own}) ? 1 : -1;\n  }}\n  \
           const int ls_1done = ls_1m->ls_state > 0 && {run}({theirs});\n  \
           if (!{name}_keeps) loopsmith_forget(ls_1m);\n  return ls_1done;\n}}\n",
        header = include_str!("sparse.h"),
        inspector = signature(region, &format!("{name}_inspect")),
        body = inspector(region, executor),
        otherwise = unless_kept(executor),
        gate = if executor.storage.only_kept {
            format!("#ifndef {HARNESS}\n  if (!{name}_keeps) return 0;\n#endif\n")
        } else {
            String::new()
        },
        length = key.len(),
        key = key.join(", "),
        wrapper = signature(region, &name),
        own = values(model).join(", "),
        run = stem(&executor.region),
        theirs = parameter_list(values(&executor.region.model).into_iter()),
    )
}

fn inspector(region: &Region, executor: &Executor) -> String {
    let (model, rows, mut out) = (&region.model, &executor.rows, Printer::new(&region.model.arrays, Dialect::C));
    guard::print_prologue(&mut out, model, true);
    // Where the loops around the rows never run, the caller need not have a matrix.
    for (_, starts) in model.footprints.iter().filter(|(name, _)| rows.start.reads(name)) {
        guard::require(&mut out, &starts.is_used);
    }
    let measured: Vec<&String> = model.inspector.iter().flat_map(|it| &it.results).collect();
    out.line(format!("LOOPSMITH_MAKE(ls_measured, {}, long);", measured.len()));
    measured
        .iter()
        .enumerate()
        .for_each(|(at, name)| out.line(format!("ls_1m->ls_measured[{at}] = {};", names::integer(name))));
    let spell = |expr: &Expr| {
        let mut own = expr.clone();
        own.substitute(&Substitution::from([(rows.each.var.clone(), Index::var("1row"))]));
        own.replace(&Expr::Load(rows.position.clone()), &Expr::Index(Index::var("1at"), rows.position.ty));
        out.expr(&own)
    };
    let (start, end) = (spell(&rows.start), spell(&rows.end));
    let range = format!("LOOPSMITH_ROWS, {}, {}", out.index(&rows.each.lower), out.index(&rows.each.upper));
    let column = executor.product.as_ref().map_or("0".to_owned(), |it| format!("(long){}", spell(&it.column)));
    let entries = executor.product.iter().map(|it| {
        format!("{range}, {column}, {}, {}, {}", spell(&it.value), it.column.ty().c_name(), it.value.ty().c_name())
    });
    let (entries, [height, width]) = (entries.collect::<String>(), executor.storage.block);
    let merges = u8::from(executor.product.iter().all(Product::may_merge));
    let build = match executor.storage.format {
        Format::Csr => return out.text + "  return 1;\n",
        Format::Dense => String::new(),
        Format::Coo => format!("LOOPSMITH_COO({range});"),
        Format::Ell => format!("LOOPSMITH_ELL({entries})"),
        Format::Dia => format!("LOOPSMITH_DIA({entries}, {merges})"),
        Format::Bcsr => format!("LOOPSMITH_BCSR({entries}, {merges}, {height}, {width})"),
    };
    format!(
        "{}#define LOOPSMITH_ROWS(first, last) for (long ls_1row = (first); ls_1row <= (last); ls_1row++) \\\n    \
         for (long ls_1at = {start}; ls_1at < {end}; ls_1at++)\n  LOOPSMITH_SURVEY({range}, {column});\n  {build}\n#undef LOOPSMITH_ROWS\n  return 1;\n",
        out.text
    )
}
