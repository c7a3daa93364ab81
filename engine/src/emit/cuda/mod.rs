//! The CUDA file. For each region it has kernels, a function that queues them on data in the device's memory, and two
//! ways in: a launcher that the guard in C calls and that moves the data, and an entry for the user's own device code.

mod device_entry;
mod host;
mod kernel;
mod pieces;
mod transfers;

use super::guard;
use super::intrinsics::{Header, Support};
use super::parameters::{address, parameter_list};
use super::printer::{Dialect, Printer};
use super::support::{INDEX_ARITHMETIC, SPANS};
use super::{CudaCode, CudaKernel, comment_text, stem};
use crate::frontend::{Program, Region};
use crate::model::Role;
use crate::passes::gpu::DeviceCode;
use crate::recipe::Recipe;
use crate::{Gpu, names};
use kernel::Kernels;
use transfers::Transfers;

const ADVANCE: &str =
    "\nextern \"C\" __global__ void loopsmith_advance(long *ahead, long by) { *ahead = by ? *ahead + by : 0; }\n";

/// What follows a name that comes from the region's function, so that no other file exports the same.
fn file_suffix(region: &Region) -> String {
    region.file_tag.iter().map(|tag| format!("_{tag}")).collect()
}

/// What the names that the linker sees start with.
fn symbol(region: &Region) -> String {
    stem(region) + &file_suffix(region)
}

pub struct File<'a> {
    program: &'a Program,
    recipe: &'a Recipe,
    gpu: Gpu,
    kernels: Vec<CudaKernel>,
    host: String,
    entries: String,
    support: Support,
    has_graphs: bool,
    /// Those of `entries`.
    pub prototypes: Vec<String>,
}

impl<'a> File<'a> {
    pub fn new(program: &'a Program, recipe: &'a Recipe, gpu: Gpu) -> Self {
        let (kernels, host, entries, prototypes) = Default::default();
        File {
            program,
            recipe,
            gpu,
            kernels,
            host,
            entries,
            prototypes,
            support: Support::default(),
            has_graphs: false,
        }
    }

    /// Returns the region's C for the drop-in.
    pub fn add(&mut self, region: &Region, code: &DeviceCode) -> String {
        let (model, launcher) = (&region.model, format!("{}_launch", symbol(region)));
        let mut kernels = Kernels::new(region, code, self.recipe.exact, &mut self.support);
        let queue = host::queue(&mut kernels);
        self.kernels.append(&mut kernels.printed);
        self.has_graphs |= kernels.has_graphs;

        let sizes =
            model.arguments.iter().map(|it| &it.name).filter(|name| model.is_size(name)).chain(model.computed_sizes());
        let mut parameters: Vec<_> =
            sizes.map(|name| names::integer(name)).map(|name| (format!("long {name}"), name)).collect();
        for argument in &model.arguments {
            // By address, since C and C++ do not agree on complex numbers.
            let (declaration, name) =
                (format!("const void *{}", address(&argument.name)), names::array(&argument.name));
            match argument.role {
                Role::Real(_) => parameters.push((declaration, format!("&{name}"))),
                Role::Array(_) => parameters.push((declaration, name)),
                _ => {}
            }
        }
        let (declarations, values): (Vec<String>, Vec<String>) = parameters.into_iter().unzip();
        let signature = format!("int {launcher}({})", parameter_list(declarations.into_iter()));
        let body = Transfers { model, arrays: &code.arrays, on_device: &queue.arrays }.around(&queue.call);
        self.host += &format!("{}\nextern \"C\" {signature} {{\n{body}}}\n", queue.text);
        let is_alone = self.program.regions.iter().filter(|other| other.function == region.function).count() == 1;
        if let Some((prototype, definition)) = device_entry::text(region, &code.assumed, &queue, is_alone) {
            self.prototypes.push(prototype);
            self.entries += &definition;
        }

        let mut out = Printer::new(&model.arrays, Dialect::C);
        guard::require(&mut out, &code.assumed);
        guard::print_arithmetic_test(&mut out, model);
        guard::print_prologue(&mut out, model, true);
        // The device has a copy of each argument. But to find unsure stores, the host reads arrays while it takes results.
        let mut references = model.statements.iter().flat_map(|statement| statement.references());
        let has_unsure_store =
            references.any(|it| it.writes && !it.is_sure() && model.arrays[&it.access.array].is_outside());
        let same = if has_unsure_store { &[] } else { super::same_arrays::pairs(region) };
        guard::print_memory_tests(&mut out, model, &|_| true, same);
        out.line("loopsmith_watch_errno();");
        out.line(format!("const int loopsmith_has_run = {launcher}({});", values.join(", ")));
        out.line("loopsmith_publish_errno();");
        out.line("if (!loopsmith_has_run) return 0;");
        format!("\nextern {signature};\n{}", guard::finish(out, region))
    }

    pub fn finish(self) -> CudaCode {
        let only_if = |is_needed: bool, text: &'static str| if is_needed { text } else { "" };
        let (has_graphs, has_warpgroups) = (self.has_graphs, self.support.needs(Header::Warpgroups));
        let prelude = [
            "#define LOOPSMITH_INLINE static __host__ __device__ inline\n",
            INDEX_ARITHMETIC,
            only_if(self.recipe.exact, "#define LOOPSMITH_EXACT\n"),
            include_str!("ptx.h"),
            include_str!("device.h"),
            only_if(self.support.needs(Header::Complex), include_str!("complex.h")),
            only_if(has_warpgroups, include_str!("warpgroups.h")),
        ]
        .concat();
        let mut kernels = self.kernels;
        if has_graphs {
            kernels.insert(
                0,
                CudaKernel { name: "loopsmith_advance".to_owned(), text: ADVANCE.to_owned(), is_general: false },
            );
        }
        let definitions: String = kernels.iter().map(|kernel| kernel.text.as_str()).collect();
        let host = [include_str!("mover.h"), only_if(has_graphs, include_str!("graphs.h")), &self.host].concat();
        // Several exports may be linked into one program.
        let own_advance = format!("#define loopsmith_advance {}_advance\n", symbol(&self.program.regions[0]));
        let own_advance = if has_graphs { &own_advance } else { "" };
        let needs_90a = has_warpgroups && self.gpu.instructions().has_wgmma;
        let arch = if needs_90a { "-gencode=arch=compute_90a,code=sm_90a " } else { "-arch=sm_90 " };
        let export = format!(
            "/* Kernels and launchers by Loopsmith. Build with:\n   {} */\n{}{own_advance}\n{prelude}{definitions}{host}\n{SPANS}{}",
            comment_text(&self.recipe.build.replace("-arch=sm_90 ", arch)),
            include_str!("runtime.h"),
            self.entries
        );
        let host = format!(
            "#ifndef LOOPSMITH_INLINE\n#define LOOPSMITH_INLINE static inline\n{INDEX_ARITHMETIC}#endif\n{host}"
        );
        CudaCode { prelude, kernels, host, export, needs_90a }
    }
}
