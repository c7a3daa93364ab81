//! Divides a region's loops into kernels and the host code that launches them.
//!
//! Each outermost grid loop is a kernel. Loops and tests around grid loops run on the host. Whatever else there is
//! runs in kernels of one thread, so the data never leaves the device in between.

use super::transfers::Transfers;
use crate::emit::guard::{parameter_list, pointer_type};
use crate::emit::printer::{Dialect, Printer};
use crate::emit::stem;
use crate::frontend::Region;
use crate::ir::{Arrays, Expr, For, LoopKind, MAX_SHARED_BYTES, Stmt, Storage, for_each_stmt};
use crate::lowering::Loops;
use crate::math::{Index, Names};
use crate::{Result, names, refuse};

const MAX_BLOCKS: [i64; 3] = [i32::MAX as i64, 65535, 65535];

struct Launcher<'a> {
    region: &'a Region,
    loops: &'a Loops,
    /// As the device sees them.
    arrays: &'a Arrays,
    exact: bool,
    out: Printer<'a>,
    kernels: &'a mut String,
    launches: usize,
    /// The arrays that some kernel takes.
    on_device: Names,
}

pub fn launcher_body(region: &Region, loops: &Loops, exact: bool, kernels: &mut String) -> Result<String> {
    let mut arrays = loops.arrays.clone();
    for array in arrays.values_mut().filter(|array| array.storage == Storage::RowPointers) {
        *array = region.model.footprints[&array.name].dense(array);
    }
    let out = Printer::new(&arrays, Dialect::C);
    let mut launcher =
        Launcher { region, loops, arrays: &arrays, exact, out, kernels, launches: 0, on_device: Names::new() };
    launcher.block(&loops.body)?;
    let transfers = Transfers { model: &region.model, arrays: &arrays, on_device: &launcher.on_device };
    Ok(transfers.around(&launcher.out.text))
}

fn is_grid(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::For(For { kind: LoopKind::Grid { .. }, .. }))
}

impl Launcher<'_> {
    fn block(&mut self, block: &[Stmt]) -> Result<()> {
        for run in block.chunk_by(|first, second| !first.any(&is_grid) && !second.any(&is_grid)) {
            match run {
                [only] if is_grid(only) => self.kernel(run)?,
                [only] if only.any(&is_grid) => self.control(only)?,
                _ if run.iter().all(|stmt| matches!(stmt, Stmt::Declare(_))) => {}
                _ => self.kernel(run)?,
            }
        }
        Ok(())
    }

    fn control(&mut self, stmt: &Stmt) -> Result<()> {
        self.out.line(match stmt {
            Stmt::For(For { var, lower, upper, .. }) => {
                let var = names::integer(var);
                format!(
                    "for (long {var} = {}; loopsmith_ok && {var} <= {}; {var}++) {{",
                    self.out.index(lower),
                    self.out.index(upper)
                )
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

    fn kernel(&mut self, body: &[Stmt]) -> Result<()> {
        let (mut grid, mut block) = ([1, 1, 1].map(Index::from), [1; 3]);
        for_each_stmt(body, &mut |stmt| match stmt {
            Stmt::For(For { kind: LoopKind::Grid { axis, blocks: Some(count) }, .. }) => grid[*axis] = count.clone(),
            Stmt::For(each @ For { kind: LoopKind::Thread { axis }, .. }) => {
                block[*axis] = each.constant_trips().unwrap_or(1)
            }
            _ => {}
        });
        let mut device = Printer::new(self.arrays, Dialect::Cuda { exact: self.exact, block });
        device.textures = self.loops.textures.clone();
        device.block(body);
        let used = device.used.take();

        // Each parameter, with the address of its value on the host.
        let mut parameters: Vec<(String, String)> = Vec::new();
        parameters.extend(
            used.integers
                .iter()
                .map(|name| names::integer(name))
                .map(|name| (format!("long {name}"), format!("(void *)&{name}"))),
        );
        let input = |(name, ty): &(String, _)| {
            (format!("{} {}", device.type_name(*ty, 1), names::array(name)), format!("(void *)loopsmith_at_{name}"))
        };
        parameters.extend(used.inputs.iter().map(input));
        let (mut declarations, mut shared_bytes) = (String::new(), 0);
        for array in used.arrays.iter().map(|name| &self.arrays[name]) {
            let (element, name) = (device.type_name(array.element, 1), names::array(&array.name));
            match array.storage {
                Storage::Shared { size } => {
                    declarations += &format!("  __shared__ {element} {name}[{size}];\n");
                    shared_bytes += array.shared_bytes();
                }
                Storage::Local { .. } => {}
                _ => {
                    let is_written = body.iter().any(|stmt| stmt.writes(&array.name));
                    // A barrier need not order accesses through a restricted pointer, so only what is read gets one.
                    let restrict = if is_written && body.iter().any(|it| it.any(&|it| *it == Stmt::Barrier)) {
                        ""
                    } else {
                        "__restrict__ "
                    };
                    parameters.push((
                        format!("{}{restrict}{name}", pointer_type(array, &element, is_written)),
                        format!("&loopsmith_device_{}", array.name),
                    ));
                    self.on_device.insert(array.name.clone());
                }
            }
        }
        if shared_bytes > MAX_SHARED_BYTES {
            refuse!(
                "a kernel needs {shared_bytes} bytes of shared memory, over the limit of {MAX_SHARED_BYTES}; use smaller tiles"
            );
        } else if shared_bytes > 0 {
            declarations += &format!(
                "  const unsigned loopsmith_thread = threadIdx.x + {} * (threadIdx.y + {} * threadIdx.z);\n",
                block[0], block[1]
            );
        }
        let (name, threads) = (format!("{}_kernel{}", stem(self.region), self.launches), block.iter().product::<i64>());
        let (parameters, addresses): (Vec<String>, Vec<String>) = parameters.into_iter().unzip();
        let parameters = parameter_list(parameters.into_iter());
        *self.kernels += &format!(
            "\nextern \"C\" __global__ void __launch_bounds__({threads}) {name}({parameters}) {{\n{declarations}{}}}\n",
            device.text
        );
        self.launches += 1;

        // Grid loops stride by the grid, so any positive number of blocks is right.
        let clamped = grid
            .into_iter()
            .zip(MAX_BLOCKS)
            .map(|(count, most)| self.out.index(&Index::least([Index::greatest([count, 1.into()]), most.into()])));
        let shape: Vec<String> = clamped.chain(block.map(|count| count.to_string())).collect();
        self.out.line("{");
        self.out.line(format!(
            "void *loopsmith_arguments[] = {{{}}};",
            addresses.into_iter().chain(["0".to_owned()]).collect::<Vec<_>>().join(", ")
        ));
        self.out.line(format!(
            "loopsmith_ok = loopsmith_ok && LOOPSMITH_LAUNCH({name}, {}, loopsmith_arguments);",
            shape.join(", ")
        ));
        self.out.line("}");
        Ok(())
    }
}
