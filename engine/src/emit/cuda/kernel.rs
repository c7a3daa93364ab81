//! Prints a kernel in two versions, and the host's choice between them.
//!
//! The first counts on what the host has tested: aligned rows, integers that fit 32 bits, a grid that covers its loops,
//! and constants that fit among the arguments. The other is right whatever the sizes and addresses.

use super::magnitudes::fits_32_bits;
use super::symbol;
use crate::emit::CudaKernel;
use crate::emit::intrinsics::Support;
use crate::emit::parameters::{address, parameter_list, pointer_type};
use crate::emit::printer::{Device, Dialect, Printer};
use crate::frontend::Region;
use crate::ir::{Arrays, BinaryOp, Expr, For, LoopKind, SWIZZLED_BYTES, Stmt, Storage, VECTOR_BYTES, for_each_stmt};
use crate::lowering::Loops;
use crate::math::{Cond, Index, Names, Substitution};
use crate::passes::gpu::{Need, THREAD, Version, distrust_grid, tensor_types};
use crate::recipe::Recipe;
use crate::{Gpu, Result, names, refuse};

/// Ends the name of a kernel's second version.
const FALLBACK_SUFFIX: &str = "_any";
const MAX_BLOCKS: [i64; 3] = [i32::MAX as i64, 65535, 65535];
/// Of the 4 KiB that a kernel's arguments may take.
const CONSTANT_BYTES: i64 = 3072;

/// The kernels of one region.
pub struct Kernels<'a> {
    pub region: &'a Region,
    pub loops: &'a Loops,
    /// As the device sees them.
    pub arrays: &'a Arrays,
    recipe: &'a Recipe,
    gpu: Gpu,
    pub printed: Vec<CudaKernel>,
    count: usize,
    support: &'a mut Support,
    pub has_graphs: bool,
    /// What some kernel takes: arrays in global memory, and arrays by value.
    pub on_device: Names,
    pub by_value: Names,
}

/// One kernel, on its way to the printer.
struct Launch<'a> {
    name: String,
    body: Vec<Stmt>,
    grid: [Index; 3],
    /// The recorded loop around it, if it uses that loop's counter.
    counted: Option<&'a For>,
}

impl<'a> Kernels<'a> {
    pub fn new(
        region: &'a Region,
        loops: &'a Loops,
        arrays: &'a Arrays,
        recipe: &'a Recipe,
        gpu: Gpu,
        support: &'a mut Support,
    ) -> Self {
        let (printed, on_device, by_value) = Default::default();
        Kernels {
            region,
            loops,
            arrays,
            recipe,
            gpu,
            printed,
            count: 0,
            support,
            has_graphs: false,
            on_device,
            by_value,
        }
    }

    /// The room for each array in constant memory.
    pub fn constant_bytes(&self) -> i64 {
        CONSTANT_BYTES / self.loops.constants.len().max(1) as i64 / VECTOR_BYTES * VECTOR_BYTES - VECTOR_BYTES
    }

    /// Adds a kernel that runs `body`, and prints its launch on the `host`, perhaps within a `recorded` loop.
    pub fn add(&mut self, body: &[Stmt], recorded: Option<&For>, host: &mut Printer) -> Result<()> {
        let divides = |it: &Expr| matches!(it, Expr::Binary(BinaryOp::Divide, _, divisor) if divisor.ty().is_complex());
        if self.recipe.exact
            && body.iter().any(|stmt| stmt.any(&|it| it.exprs().into_iter().any(|expr| expr.any(&divides))))
        {
            refuse!("a GPU cannot round a division by a complex number as C does; drop --exact, or use --target cpu");
        }
        let mut launch = Launch {
            name: format!("{}_kernel{}", symbol(self.region), self.count),
            body: body.to_vec(),
            grid: [1; 3].map(Index::from),
            counted: recorded.filter(|each| body.iter().any(|stmt| stmt.mentions(&each.var))),
        };
        self.count += 1;
        let mut covered = Cond::TRUE;
        for_each_stmt(body, &mut |stmt| {
            let Stmt::For(For { kind: LoopKind::Grid { axis, blocks: Some(count), .. }, .. }) = stmt else { return };
            // A graph keeps the grids of its first run, so they are at least those of the last iteration.
            let last: Substitution = launch.counted.iter().map(|each| (each.var.clone(), each.upper.clone())).collect();
            launch.grid[*axis] = Index::greatest([count.clone(), count.substitute(&last), 1.into()]);
            covered = covered.clone() & Cond::at_most(count.clone(), MAX_BLOCKS[*axis]);
        });
        if launch.counted.is_some() {
            distrust_grid(&mut launch.body);
            covered = Cond::TRUE;
        }
        let (guarded, fast) = self.optimize(&launch.body, true)?;
        let (general, slow) = self.optimize(&launch.body, false)?;
        let is_serial = !body.iter().any(|stmt| stmt.any(&Stmt::is_grid));
        let Some(fits) = fits_32_bits(&fast, &guarded.arrays, launch.counted).filter(|_| !is_serial) else {
            return self.print(&launch, &launch.name, &general, &slow, host);
        };
        let need = |need: &Need| match need {
            Need::Address(array, bytes) => format!("(unsigned long)loopsmith_device_{array} % {bytes} == 0"),
            Need::Multiple(stride, width) => format!("({}) % {width} == 0", host.index(stride)),
        };
        let constants = guarded.constants.iter().map(|name| format!("loopsmith_fits_{name}"));
        let tests: Vec<String> =
            guarded.needs.iter().map(need).chain(constants).chain([host.cond(&covered), fits]).collect();
        host.line(format!("if (LOOPSMITH_SUITS({})) {{", tests.join(" && ")));
        self.print(&launch, &launch.name, &guarded, &fast, host)?;
        host.line("} else {");
        self.print(&launch, &format!("{}{FALLBACK_SUFFIX}", launch.name), &general, &slow, host)?;
        host.line("}");
        Ok(())
    }

    fn optimize(&self, body: &[Stmt], is_guarded: bool) -> Result<(Version, Vec<Stmt>)> {
        let is_constant = |name: &&String| is_guarded && body.iter().any(|stmt| stmt.reads(name));
        let mut version = Version {
            is_guarded,
            constants: self.loops.constants.iter().filter(is_constant).cloned().collect(),
            ..Version::general(body, self.arrays.clone(), tensor_types(self.recipe, self.gpu))
        };
        let mut body = body.to_vec();
        version.optimize(&mut body).map(|()| (version, body))
    }

    fn print(
        &mut self,
        launch: &Launch,
        name: &str,
        version: &Version,
        body: &[Stmt],
        host: &mut Printer,
    ) -> Result<()> {
        let is_written = |array: &str| launch.body.iter().any(|stmt| stmt.writes(array));
        let mut device = Printer::new(
            &version.arrays,
            Dialect::Cuda(Device { exact: self.recipe.exact, block: version.block, is_narrow: version.is_guarded }),
        );
        device.textures = self
            .loops
            .textures
            .iter()
            .filter(|it| !is_written(it) && !version.constants.contains(*it))
            .cloned()
            .collect();
        device.block(body);
        self.support.add(body, &version.arrays);
        let (mut used, integer) = (device.used.take(), device.integer_type());
        used.integers.remove(THREAD);
        let mut prologue = format!("  const int {} = threadIdx.x;\n", names::integer(THREAD));
        // Each parameter, with the address of its value on the host.
        let mut parameters: Vec<(String, String)> = Vec::new();
        let values: Vec<String> =
            used.integers.iter().map(|name| format!("({integer}){}", host.index(&Index::var(name)))).collect();
        for (at, name) in used.integers.iter().enumerate() {
            parameters.push((format!("{integer} {}", names::integer(name)), format!("loopsmith_integers + {at}")));
        }
        if let Some(each) = launch.counted.filter(|each| used.integers.contains(&each.var)) {
            parameters.push(("const long *loopsmith_ahead".to_owned(), "&loopsmith_ahead".to_owned()));
            prologue += &format!("  if (loopsmith_ahead) {} += *loopsmith_ahead;\n", names::integer(&each.var));
        }
        for (name, ty) in &used.inputs {
            parameters.push((
                format!("{} {}", device.type_name(*ty, 1), names::array(name)),
                format!("(void *){}", address(name)),
            ));
        }
        let (mut shared_bytes, has_barrier) = (0, launch.body.iter().any(|stmt| stmt.any(&|it| *it == Stmt::Barrier)));
        for array in used.arrays.iter().map(|name| &version.arrays[name]) {
            let (element, own) = (device.type_name(array.element, 1), names::array(&array.name));
            match array.storage {
                Storage::Local { .. } => continue,
                Storage::Shared { .. } => {
                    if array.is_swizzled {
                        shared_bytes = (shared_bytes + SWIZZLED_BYTES - 1) / SWIZZLED_BYTES * SWIZZLED_BYTES;
                    }
                    let length = array.shared_bytes() / array.element.bytes();
                    prologue +=
                        &format!("  auto &{own} = *({element}(*)[{length}])(loopsmith_shared + {shared_bytes});\n");
                    shared_bytes += array.shared_bytes();
                    continue;
                }
                _ if version.constants.contains(&array.name) => {
                    let ty =
                        format!("const __grid_constant__ loopsmith_constant<{element}, {}>", self.constant_bytes());
                    parameters.push((format!("{ty} {own}"), format!("&loopsmith_value_{}", array.name)));
                    self.by_value.insert(array.name.clone());
                }
                _ => {
                    // A barrier need not order accesses through a restricted pointer, so only what is read gets one.
                    let restrict = if is_written(&array.name) && has_barrier { "" } else { "__restrict__ " };
                    let ty = pointer_type(array, &element, is_written(&array.name));
                    parameters.push((format!("{ty}{restrict}{own}"), format!("&loopsmith_device_{}", array.name)));
                }
            }
            self.on_device.insert(array.name.clone());
        }
        let (threads, resident, gpu) = (version.block.count(), version.block.options.resident, self.gpu);
        if shared_bytes > gpu.shared_bytes {
            refuse!(
                "a kernel needs {shared_bytes} bytes of shared memory, over the limit of {}; use smaller tiles",
                gpu.shared_bytes
            );
        } else if resident.is_some_and(|blocks| blocks * threads > gpu.resident_threads || blocks > gpu.resident_blocks)
        {
            refuse!(
                "a multiprocessor holds at most {} blocks and {} threads; lower `resident`",
                gpu.resident_blocks,
                gpu.resident_threads
            );
        }
        let (parameters, addresses): (Vec<String>, Vec<String>) = parameters.into_iter().unzip();
        let (parameters, resident) = (parameter_list(parameters.into_iter()), resident.unwrap_or(1));
        let text = format!(
            "\nextern \"C\" __global__ void __launch_bounds__({threads}, {resident}) {name}({parameters}) {{\n{prologue}{}}}\n",
            device.text
        );
        self.printed.push(CudaKernel { name: name.to_owned(), text });
        let clamped = |(count, most): (&Index, i64)| host.index(&Index::least([count.clone(), most.into()]));
        let grid = launch.grid.iter().zip(MAX_BLOCKS).map(clamped).collect::<Vec<_>>().join(", ");
        let ended = |all: Vec<String>| parameter_list(all.into_iter().chain(["0".to_owned()]));
        host.line("{");
        host.line(format!("{integer} loopsmith_integers[] = {{{}}};", ended(values)));
        host.line(format!("void *loopsmith_arguments[] = {{{}}};", ended(addresses)));
        host.line(format!("loopsmith_ok = loopsmith_ok && LOOPSMITH_LAUNCH({name}, {grid}, {threads}, {shared_bytes}, loopsmith_on, loopsmith_arguments);"));
        host.line("}");
        Ok(())
    }
}
