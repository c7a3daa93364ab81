//! The schemes of each target. To add one, write its file and put it in one of the lists in `cpu` or `gpu`.

pub mod cpu;
pub mod gpu;

use super::{Key, Scheme, distribution, fusion, threads};
use crate::recipe::Target;

/// In the order in which a nest is offered to them.
pub fn schemes_for(target: Target) -> Vec<&'static Scheme> {
    match target {
        Target::Cpu => [cpu::FOR_CONSUMERS, cpu::FOR_WHOLE_NESTS, cpu::FOR_PARTS, cpu::FOR_BANDS].concat(),
        Target::Cuda => [gpu::FOR_WHOLE_NESTS, gpu::FOR_KERNELS, gpu::FOR_SEQUENTIAL_NESTS].concat(),
    }
}

/// The keys that belong to no scheme: they divide a nest, and deal with the loops around the parts.
pub fn common_keys(target: Target) -> Vec<&'static Key> {
    match target {
        Target::Cpu => vec![&distribution::DISTRIBUTE, &fusion::FUSE, &threads::PARALLEL, &super::cpu::TILE_OUTER],
        Target::Cuda => vec![&distribution::DISTRIBUTE, &super::gpu::GRAPH],
    }
}

/// Every declaration of a key, for both targets.
pub fn all_keys() -> impl Iterator<Item = &'static Key> {
    [Target::Cpu, Target::Cuda].into_iter().flat_map(|target| {
        let of_schemes = schemes_for(target).into_iter().flat_map(|scheme| scheme.keys.iter().copied());
        common_keys(target).into_iter().chain(of_schemes)
    })
}
