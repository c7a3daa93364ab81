//! The inspector of a sparse region, and the function that runs it, or finds its result kept, and then the executor.

use super::guard;
use super::intrinsics::Support;
use super::parameters::{parameter, parameter_list, signature};
use super::printer::{Dialect, Printer};
use super::{HARNESS, KEEP_UNCHECKED, keep_point, stem};
use crate::frontend::Region;
use crate::ir::{Expr, Stmt, Storage, arrays_read, references};
use crate::math::{Index, Name, Names, Substitution};
use crate::model::{Model, Role};
use crate::names;
use crate::recipe::Format;
use crate::sparse::{Executor, Product};

/// The comment on the function that keeps an inspection.
pub fn keep_comment(region: &Region, executor: &Executor) -> String {
    let otherwise = if executor.storage.only_kept { "runs the original loops" } else { "inspects it" };
    format!(
        "/* With 1, this thread's calls of {} compare the matrix with a copy, and inspect it when it has changed.\n   \
         With {KEEP_UNCHECKED}, you promise that it is unchanged wherever the sizes and addresses are, and it is not compared.\n   \
         With 0, each call {otherwise}. Each frees what was kept. */",
        region.function
    )
}

/// The arrays whose contents decide what the inspector makes, each after those that decide how long it is. `None` if
/// they have no such order, or more than arrays decide.
fn deciding_arrays(model: &Model, executor: &Executor) -> Option<Vec<Name>> {
    let (inspector, rows) = (model.inspector.as_ref()?, &executor.rows);
    let product = rows.product(model).ok().filter(Product::may_pad)?;
    let read_by = |exprs: &[&Expr]| {
        let mut all: Names = exprs.iter().flat_map(|expr| expr.arrays_read()).collect();
        all.remove(&rows.position.array);
        all
    };
    let (column, value) = (read_by(&[&product.column]).pop_first()?, read_by(&[&product.value]).pop_first()?);
    let mut first = read_by(&[&rows.start, &rows.end]);
    first.extend(
        arrays_read(&inspector.body).into_iter().filter(|it| *it != column && model.footprints.contains_key(it)),
    );

    let is_measured = |name: &Name| inspector.arrays.contains(name);
    let is_flat = |name: &Name| model.arrays[name].storage == Storage::Outside && model.arrays[name].rank() == 1;
    let has_input = |stmt: &Stmt| stmt.exprs().iter().any(|expr| expr.any(&|it| matches!(it, Expr::Input(..))));
    let mut column_uses = references(&inspector.body).into_iter().filter(|it| it.access.array == column);
    let is_ordered = !first.iter().any(is_measured) && column_uses.all(|it| !it.access.subscripts[0].reads(&column));
    let all: Vec<Name> = first.into_iter().chain([column]).chain(executor.product.is_some().then_some(value)).collect();
    (is_ordered && all.iter().all(is_flat) && !inspector.body.iter().any(|stmt| stmt.any(&has_input))).then_some(all)
}

/// They go after the executor's own functions.
pub fn functions(region: &Region, executor: &Executor, support: &mut Support) -> String {
    // The inspector evaluates parts of the statements.
    region.model.statements.iter().for_each(|statement| support.add(&statement.body, &region.model.arrays));
    let (model, name, keep) = (&region.model, stem(region), keep_point(&region.function, &region.name));
    let values = |model: &Model| {
        let value = |it: &crate::model::Argument| {
            executor.fields.get(&it.name).map_or(parameter(model, it).1, |field| format!("ls_1m->{field}"))
        };
        model.arguments.iter().map(value).collect::<Vec<_>>()
    };
    let deciding = deciding_arrays(model, executor).unwrap_or_default();
    let is_of_matrix = |array: &str| {
        model.arrays[array].element.is_integer() || executor.product.iter().any(|it| it.value.reads(array))
    };
    let key = model.arguments.iter().filter(|it| match it.role {
        Role::Array(_) if deciding.contains(&it.name) => true,
        Role::Array(_) => is_of_matrix(&it.name) && model.arrays[&it.name].rank() > 0 && !model.writes(&it.name),
        _ => model.is_size(&it.name),
    });
    let key: Vec<String> = key.map(|it| format!("(long){}", parameter(model, it).1)).chain(["0".to_owned()]).collect();

    format!(
        "\n#ifndef LOOPSMITH_MAKE\n{header}#endif\n\nstatic __thread struct loopsmith_matrix {name}_kept;\n\
         static __thread long {name}_key[{length}];\nstatic __thread int {name}_keeps;\n\n\
         {inspector} {{\n  struct loopsmith_matrix *const ls_1m = &{name}_kept;\n{body}}}\n\n\
         {comment}\n\
         void {keep}(int);\nvoid {keep}(int ls_1keeps) {{ loopsmith_forget(&{name}_kept), {name}_keeps = ls_1keeps; }}\n\n\
         __attribute__((__noinline__)) {wrapper} {{\n{gate}  \
           struct loopsmith_matrix *const ls_1m = &{name}_kept;\n  \
           const long ls_1key[] = {{{key}}};\n  \
           if (!ls_1m->ls_state || __builtin_memcmp(ls_1key, {name}_key, sizeof ls_1key) ||\n      \
               ({name}_keeps != {KEEP_UNCHECKED} && !loopsmith_is_unchanged(ls_1m))) {{\n    \
             loopsmith_forget(ls_1m), __builtin_memcpy({name}_key, ls_1key, sizeof ls_1key);\n    \
             ls_1m->ls_state = {name}_inspect({own}) ? 1 : -1;\n  }}\n  \
           const int ls_1done = ls_1m->ls_state > 0 ? {run}({theirs}) : 0;\n  \
           if (!{name}_keeps) loopsmith_forget(ls_1m);\n  return ls_1done;\n}}\n",
        header = include_str!("sparse.h"),
        inspector = signature(region, &format!("{name}_inspect")),
        body = inspector(region, executor, &deciding),
        comment = keep_comment(region, executor),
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

/// Takes the snapshots that tell whether a later call has the same matrix.
fn print_snapshots(out: &mut Printer, region: &Region, deciding: &[Name]) {
    for name in deciding.iter().rev() {
        let (footprint, array) = (&region.model.footprints[name], &region.model.arrays[name]);
        let count = footprint.last.clone() - footprint.first.clone() + 1 + region.model.overhang(name);
        out.line(format!(
            "if ({0}_keeps && {0}_keeps != {KEEP_UNCHECKED} && ({1}) && !loopsmith_remember(ls_1m, {2} + ({3}), {4})) return 0;",
            stem(region),
            out.cond(&footprint.is_used),
            names::array(name),
            out.index(&footprint.first),
            out.index(&(count * array.element.bytes())),
        ));
    }
}

fn inspector(region: &Region, executor: &Executor, deciding: &[Name]) -> String {
    let (model, rows, mut out) = (&region.model, &executor.rows, Printer::new(&region.model.arrays, Dialect::C));
    guard::print_prologue(&mut out, model, true);
    // Where the loops around the rows never run, the caller need not have a matrix.
    for (_, starts) in model.footprints.iter().filter(|(name, _)| rows.start.reads(name)) {
        guard::require(&mut out, &starts.is_used);
    }
    print_snapshots(&mut out, region, deciding);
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
