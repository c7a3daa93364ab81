//! Prints C and CUDA. `printer` prints the IR; the rest puts functions and files around what it prints.

mod cpp;
mod cpu;
mod cuda;
mod drop_in;
mod extents;
mod guard;
mod harness;
mod header;
mod intrinsics;
mod parameters;
mod printer;
mod same_arrays;
mod shaking;
mod sharing;
mod sparse;
mod support;

pub use harness::{capture_source, original_source, peer_source};
pub use shaking::{SHAKE_SEED, SHAKE_ULPS, shaken_math};
pub use support::UNFUSED;

use crate::Gpu;
use crate::frontend::{Program, Region};
use crate::passes::Optimized;
use crate::recipe::{Action, Recipe, Target};
use crate::sparse::Executor;
use intrinsics::Support;
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// A macro that only the harness defines. It has no original loops to leave a call to, and must time the inspector.
const HARNESS: &str = "LOOPSMITH_HARNESS";

/// All that is generated for one recipe.
#[derive(Clone, Serialize, Deserialize)]
pub struct Code {
    /// The user's file with its regions replaced; for a recipe without steps, as it is.
    pub drop_in: Vec<u8>,
    /// Declares the external functions of `drop_in` and of the CUDA file.
    pub header: String,
    /// The functions that `drop_in` adds, alone, with an entry point for each region: `int NAME(void **arguments)`.
    pub harness: String,
    pub cuda: Option<CudaCode>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CudaCode {
    /// Device code that needs no header, and that each kernel needs before it.
    pub prelude: String,
    pub kernels: Vec<CudaKernel>,
    /// The launchers, in C++, against the calls of `runtime.h`.
    pub host: String,
    /// All of it, bound to the CUDA runtime: the file to ship.
    pub export: String,
    /// The kernels have instructions that only sm_90a has, and slower stand-ins for any other architecture.
    pub needs_90a: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CudaKernel {
    pub name: String,
    pub text: String,
    /// It is the second version of a kernel, which is launched only where the first does not apply.
    pub is_general: bool,
}

impl CudaCode {
    /// Device code that has these `kernels`, and compiles by itself.
    pub fn text_of<'a>(&self, kernels: impl IntoIterator<Item = &'a CudaKernel>) -> String {
        kernels.into_iter().fold(self.prelude.clone(), |text, kernel| text + &kernel.text)
    }

    pub fn device_text(&self) -> String {
        self.text_of(&self.kernels)
    }
}

/// The name of the harness's entry point for the region `name`.
pub fn entry_point(name: &str) -> String {
    format!("loopsmith_entry_{name}")
}

/// What the names of a region's generated functions start with.
fn stem(region: &Region) -> String {
    stem_of(&region.function, &region.name) + if region.is_executor { "_execute" } else { "" }
}

/// The argument of [`keep_point`] by which a caller promises not to change the matrix.
pub const KEEP_UNCHECKED: i32 = 2;

/// The name of `void NAME(int keeps)`, which an export has for each region with a sparse format.
pub fn keep_point(function: &str, region: &str) -> String {
    stem_of(function, region) + "_keep"
}

fn stem_of(function: &str, region: &str) -> String {
    format!("loopsmith_{}_{region}", identifier(function))
}

/// The name of a function, which may be that of an operator, as a part of another.
fn identifier(function: &str) -> String {
    function.chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_').collect()
}

/// `text` as it can stand inside a C comment.
fn comment_text(text: &str) -> String {
    text.replace("*/", "* /").replace("/*", "/ *").replace(['\n', '\r'], " ").replace("??", "? ?")
}

/// A comment for each step that nothing has checked.
fn unchecked_claims(recipe: &Recipe) -> String {
    let claims = recipe.steps.iter().filter(|step| matches!(step.action, Action::RemoveDep { .. }));
    claims
        .map(|step| {
            format!(
                "/* Right only if, as the recipe says, there is no such dependence: {} */\n",
                comment_text(&step.to_string())
            )
        })
        .collect()
}

/// `regions` has the loops of each region of `program`, and `modelled` the region or its stand-in that they are of.
pub fn emit(
    program: &Program,
    recipe: &Recipe,
    gpu: Gpu,
    modelled: &[&Region],
    regions: &[Optimized],
    executors: &[Option<Rc<Executor>>],
) -> Code {
    let (mut functions, mut device) = (String::new(), cuda::File::new(program, recipe, gpu));
    let mut support = Support::default();
    for (((written, region), optimized), executor) in program.regions.iter().zip(modelled).zip(regions).zip(executors) {
        guard::add_support(&mut support, &written.model);
        guard::add_support(&mut support, &region.model);
        functions += &match optimized {
            Optimized::Cpu(loops) => cpu::functions(region, loops, &mut support),
            Optimized::Cuda(code) => device.add(region, code),
        };
        functions.extend(executor.iter().map(|executor| sparse::functions(written, executor, &mut support)));
        functions += &sharing::functions(written);
    }
    let stand_ins = drop_in::stand_ins(program, executors);
    let helpers =
        support::with_support(&cpp::with_c_linkage(program.language, &functions), &support, &stand_ins, recipe.exact);
    let header = header::text(program, recipe, executors, &device.prototypes);
    let cuda = (recipe.target == Target::Cuda).then(|| device.finish());
    // A GPU's times are those of its kernels, on the arrays that the tuner has put there.
    let timed = if recipe.target == Target::Cpu { sharing::worker } else { stem };
    let entries: String = program.regions.iter().map(|region| harness::entry(region, &timed(region))).collect();
    let harness = format!("#define {HARNESS}\n{helpers}{entries}");
    let drop_in = if recipe.steps.is_empty() {
        program.source.clone()
    } else {
        drop_in::rewrite(program, recipe, executors, &helpers)
    };
    Code { drop_in, header, harness, cuda }
}
