//! The passes on the loop IR, for both targets, in the order in which they run. None changes the order of dependent
//! statements. What they return is final: `emit` only prints it.

mod errno;
pub mod gpu;
mod scalar_replacement;
mod transposes;
mod unroll;
mod vectorize;
mod widen;

pub use unroll::unroll;

use crate::lowering::Loops;
use crate::math::Cond;
use crate::model::Model;
use crate::recipe::{Recipe, Target};
use crate::{Gpu, Machine, Result};
use gpu::{DeviceCode, Finished, Guarded, Kernel, Launch, Version};

/// A region after all passes.
pub enum Optimized {
    Cpu(Loops),
    Cuda(DeviceCode),
}

pub fn run(loops: Loops, model: &Model, recipe: &Recipe, machine: Machine) -> Result<Optimized> {
    match recipe.target {
        Target::Cpu => Ok(Optimized::Cpu(for_cpu(loops, recipe))),
        Target::Cuda => Ok(Optimized::Cuda(for_cuda(loops, model, recipe, machine.gpu)?)),
    }
}

fn for_cpu(mut loops: Loops, recipe: &Recipe) -> Loops {
    let Loops { body, arrays, .. } = &mut loops;
    transposes::use_transposes(body, arrays);
    vectorize::vectorize(body, arrays, recipe.exact);
    unroll::unroll(body);
    scalar_replacement::replace_by_scalars(body, arrays);
    errno::carry_errno(body);
    loops
}

fn for_cuda(mut loops: Loops, model: &Model, recipe: &Recipe, gpu: Gpu) -> Result<DeviceCode> {
    gpu::check_rounding(&loops.body, recipe.exact)?;
    gpu::make_rows_dense(&mut loops.arrays, model);
    let (host, launches) = gpu::split_into_kernels(&loops.body)?;
    let kernels = launches.into_iter().map(|launch| for_kernel(launch, &loops, recipe, gpu)).collect::<Result<_>>()?;
    let constant_bytes = gpu::room_for_each_constant(&loops.constants);
    Ok(DeviceCode { host, kernels, arrays: loops.arrays, constant_bytes, assumed: loops.assumed })
}

fn for_kernel(launch: Launch, loops: &Loops, recipe: &Recipe, gpu: Gpu) -> Result<Kernel> {
    let general = || Version::general(&launch.body, loops.arrays.clone(), gpu::tensor_types(recipe, gpu));
    let mut guarded = None;
    if !launch.is_serial() {
        let code = for_version(general().guarded(&launch.body, &loops.constants), &launch, loops, gpu)?;
        if let Some(magnitude) = gpu::bound_integers(&code.body, &code.version.arrays, launch.counted.as_ref()) {
            guarded = Some(Guarded { code, magnitude });
        }
    }
    let general = for_version(general(), &launch, loops, gpu)?;
    Ok(Kernel { launch, guarded, general })
}

fn for_version(mut version: Version, launch: &Launch, loops: &Loops, gpu: Gpu) -> Result<Finished> {
    let mut body = launch.body.clone();
    if !version.is_guarded {
        gpu::distrust_grid(&mut body);
    }
    version.pipeline(&mut body);
    version.share_out(&mut body);
    if version.block.options.tensor_cores {
        version.require_tensor_cores(&mut body)?;
    }
    version.roll_long_sums(&mut body);
    if version.is_guarded {
        gpu::set_whole_runs_apart(&mut body);
    }
    unroll::unroll_where(&mut body, &|each| !gpu::branches(&each.body));
    version.widen_accesses(&mut body, &Cond::TRUE);
    gpu::call_atomics(&mut body);
    version.name_registers(&mut body);
    gpu::remove_needless_barriers(&mut body);
    if version.block.options.warpgroups {
        gpu::fence_barriers(&mut body);
    }
    let textures = version.choose_textures(launch, &loops.textures);
    let shared = gpu::lay_out_shared_memory(&mut body, &version.arrays);
    gpu::check_limits(version.block, &shared, gpu)?;
    Ok(Finished { version, body, shared, textures })
}
