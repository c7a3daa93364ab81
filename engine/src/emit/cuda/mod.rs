//! A region's functions for CUDA: kernels, a launcher that moves the data and runs them, and the guard in C.

mod host;
mod transfers;

use super::guard::{self, INDEX_ARITHMETIC, parameter_list};
use super::printer::{Dialect, Printer};
use super::{CudaCode, comment_text, stem};
use crate::frontend::Region;
use crate::lowering::Loops;
use crate::model::Role;
use crate::recipe::Recipe;
use crate::{Result, names};

/// Returns the C for the drop-in, and adds the device code to `kernels` and the launcher to `host`.
pub fn functions(
    region: &Region,
    loops: &Loops,
    exact: bool,
    kernels: &mut String,
    host: &mut String,
) -> Result<String> {
    let (model, launcher) = (&region.model, format!("{}_launch", stem(region)));
    let sizes = model
        .arguments
        .iter()
        .filter(|it| matches!(it.role, Role::Integer { .. } | Role::Extent { .. }))
        .map(|it| &it.name);
    let mut parameters: Vec<(String, String)> = Vec::new();
    parameters.extend(
        sizes
            .chain(model.computed_sizes())
            .map(|name| (format!("long {}", names::integer(name)), names::integer(name))),
    );
    for argument in &model.arguments {
        // By address, since C and C++ do not agree on complex numbers.
        let (declaration, name) = (format!("const void *loopsmith_at_{}", argument.name), names::array(&argument.name));
        match argument.role {
            Role::Real(_) => parameters.push((declaration, format!("&{name}"))),
            Role::Array(_) => parameters.push((declaration, name)),
            _ => {}
        }
    }
    let (declarations, values): (Vec<String>, Vec<String>) = parameters.into_iter().unzip();
    let signature = format!("int {launcher}({})", parameter_list(declarations.into_iter()));
    *host += &format!("\nextern \"C\" {signature} {{\n{}}}\n", host::launcher_body(region, loops, exact, kernels)?);

    let mut out = Printer::new(&model.arrays, Dialect::C);
    guard::print_prologue(&mut out, model, true);
    guard::print_memory_tests(&mut out, model, &|_| true);
    out.line(format!("if (!{launcher}({})) return 0;", values.join(", ")));
    Ok(format!("\nextern {signature};\n{}", guard::finish(out, region)))
}

pub fn assemble(recipe: &Recipe, kernels: String, host: String) -> CudaCode {
    let complex = if kernels.contains("loopsmith_complex") { include_str!("complex.h") } else { "" };
    let kernels =
        format!("#define LOOPSMITH_INLINE static __host__ __device__ inline\n{INDEX_ARITHMETIC}{complex}{kernels}");
    let export = format!(
        "/* Kernels and launchers by Loopsmith. Build with:\n   {} */\n{}\n{kernels}{host}",
        comment_text(&recipe.build),
        include_str!("runtime.h")
    );
    let host =
        format!("#ifndef LOOPSMITH_INLINE\n#define LOOPSMITH_INLINE static inline\n{INDEX_ARITHMETIC}#endif\n{host}");
    CudaCode { kernels, host, export }
}
