//! Divides a region's loops into kernels and the host function that queues them.
//!
//! Each outermost grid loop is a kernel. Loops and tests around grid loops run on the host. Whatever else there is
//! runs in kernels of one thread, so the data never leaves the device in between.

use super::kernel::Kernels;
use crate::emit::extents::touched_span;
use crate::emit::parameters::{address, parameter_list};
use crate::emit::printer::{Dialect, Printer};
use crate::emit::stem;
use crate::ir::{Expr, For, LoopKind, Stmt, Storage};
use crate::math::{Cond, Index, Names};
use crate::model::Role;
use crate::{Result, names, refuse};

/// The function that queues a region's kernels on the stream `loopsmith_on`, and returns 0 if that fails.
pub struct Queue {
    pub text: String,
    /// A call of it, in which each argument has the name of its parameter.
    pub call: String,
    /// The sizes and the caller's arrays that it takes.
    pub integers: Names,
    pub arrays: Names,
}

struct Host<'a, 'b> {
    kernels: &'b mut Kernels<'a>,
    out: Printer<'a>,
    /// The loop that is being recorded. A graph cannot branch, so the tests on its counter go into the kernels.
    recorded: Option<&'a For>,
    tests: Cond,
}

pub fn queue(kernels: &mut Kernels) -> Result<Queue> {
    let (region, arrays, loops) = (kernels.region, kernels.arrays, kernels.loops);
    let mut host = Host { kernels, out: Printer::new(arrays, Dialect::C), recorded: None, tests: Cond::TRUE };
    host.block(&loops.body)?;
    let (launches, mut out) = (std::mem::take(&mut host.out.text), host.out);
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
    Ok(Queue {
        text: format!("\nstatic int {name}({declarations}) {{\n{}}}\n", out.text),
        call,
        integers,
        arrays: outside,
    })
}

/// Fetches each array that kernels take by value, if it fits.
fn print_constants(out: &mut Printer, kernels: &Kernels) {
    let (model, room) = (&kernels.region.model, kernels.constant_bytes());
    for name in &kernels.by_value {
        let (array, footprint) = (&kernels.arrays[name], &model.footprints[name]);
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

impl<'a> Host<'a, '_> {
    fn block(&mut self, block: &'a [Stmt]) -> Result<()> {
        for run in block.chunk_by(|first, second| !first.any(&Stmt::is_grid) && !second.any(&Stmt::is_grid)) {
            match run {
                [only] if !only.is_grid() && only.any(&Stmt::is_grid) => self.control(only)?,
                _ if run.iter().all(|stmt| matches!(stmt, Stmt::Declare(_))) => {}
                _ => self.kernels.add(&Stmt::when(self.tests.clone(), run.to_vec()), self.recorded, &mut self.out)?,
            }
        }
        Ok(())
    }

    fn control(&mut self, stmt: &'a Stmt) -> Result<()> {
        let counter = self.recorded.map_or("", |each| &each.var);
        self.out.line(match stmt {
            Stmt::For(each @ For { kind: LoopKind::Recorded { iterations }, .. }) => {
                return self.record(each, *iterations);
            }
            Stmt::For(each) if each.range().mentions(counter) => {
                refuse!(
                    "`{counter}` cannot be a graph, since the bounds of the host's loop `{}` in it change with it",
                    each.var
                )
            }
            Stmt::For(For { var, lower, upper, .. }) => {
                let (var, lower, upper) = (names::integer(var), self.out.index(lower), self.out.index(upper));
                format!("for (long {var} = {lower}; loopsmith_ok && {var} <= {upper}; {var}++) {{")
            }
            Stmt::If { test: Expr::Test(test), then, otherwise } if test.mentions(counter) => {
                let outer = self.tests.clone();
                for (side, body) in [(test.clone(), then), (!test.clone(), otherwise)] {
                    self.tests = outer.clone() & side;
                    self.block(body)?;
                }
                self.tests = outer;
                return Ok(());
            }
            Stmt::If { test: Expr::Test(test), .. } => format!("if ({}) {{", self.out.cond(test)),
            _ => "{".to_owned(),
        });
        for (at, inner) in stmt.blocks().into_iter().enumerate().filter(|(_, inner)| !inner.is_empty()) {
            if at > 0 {
                self.out.line("} else {");
            }
            self.block(inner)?;
        }
        self.out.line("}");
        Ok(())
    }

    fn record(&mut self, each: &'a For, iterations: i64) -> Result<()> {
        let uses_counter = u8::from(each.body.iter().any(|stmt| stmt.mentions(&each.var)));
        let (first, last, counter) =
            (self.out.index(&each.lower), self.out.index(&each.upper), self.out.index(&Index::var(&each.var)));
        self.out.line(format!(
            "loopsmith_repeat({first}, {last}, {iterations}, {uses_counter}, loopsmith_on, loopsmith_ok, \
             [&](long {counter}, loopsmith_stream loopsmith_on, char *loopsmith_ahead) {{"
        ));
        self.kernels.has_graphs = true;
        self.recorded = Some(each);
        self.block(&each.body)?;
        self.recorded = None;
        self.out.line("});");
        Ok(())
    }
}
