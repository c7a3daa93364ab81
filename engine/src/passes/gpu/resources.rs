//! Decides where a kernel's arrays lie, and refuses what the device cannot do.

use super::{BlockShape, Launch, Version};
use crate::ir::{Arrays, BinaryOp, Expr, SWIZZLED_BYTES, Stmt, Storage, for_each_access};
use crate::machine::CUDA;
use crate::math::{Name, Names};
use crate::model::Model;
use crate::{Gpu, Result, refuse};
use std::collections::BTreeMap;

/// A block's shared memory, in bytes.
pub struct SharedLayout {
    pub offsets: BTreeMap<Name, i64>,
    pub bytes: i64,
}

pub fn check_rounding(body: &[Stmt], exact: bool) -> Result<()> {
    let divides = |it: &Expr| matches!(it, Expr::Binary(BinaryOp::Divide, _, divisor) if divisor.ty().is_complex());
    if exact && body.iter().any(|stmt| stmt.any_expr(&divides)) {
        refuse!("a GPU cannot round a division by a complex number as C does; drop --exact, or use --target cpu");
    }
    Ok(())
}

/// On the device, rows behind pointers are one dense array.
pub fn make_rows_dense(arrays: &mut Arrays, model: &Model) {
    for array in arrays.values_mut().filter(|array| array.storage == Storage::RowPointers) {
        *array = model.footprints[&array.name].dense(array);
    }
}

/// The bytes that each of `constants` may take among a kernel's arguments.
pub fn room_for_each_constant(constants: &Names) -> i64 {
    CUDA.constant_bytes / constants.len().max(1) as i64 / CUDA.access_bytes * CUDA.access_bytes - CUDA.access_bytes
}

impl Version {
    /// Those of the `wanted` arrays that can go through the read-only cache.
    pub(in crate::passes) fn choose_textures(&self, launch: &Launch, wanted: &Names) -> Names {
        wanted.iter().filter(|name| !launch.writes(name) && !self.constants.contains(*name)).cloned().collect()
    }
}

/// Gives a place to each array in shared memory that `body` uses.
pub fn lay_out_shared_memory(body: &mut [Stmt], arrays: &Arrays) -> SharedLayout {
    let mut used = Names::new();
    for_each_access(body, &mut |access| {
        if matches!(arrays[&access.array].storage, Storage::Shared { .. }) {
            used.insert(access.array.clone());
        }
    });
    let mut layout = SharedLayout { offsets: BTreeMap::new(), bytes: 0 };
    for array in used.iter().map(|name| &arrays[name]) {
        if array.is_swizzled {
            layout.bytes = (layout.bytes + SWIZZLED_BYTES - 1) / SWIZZLED_BYTES * SWIZZLED_BYTES;
        }
        layout.offsets.insert(array.name.clone(), layout.bytes);
        layout.bytes += array.shared_bytes();
    }
    layout
}

pub fn check_limits(block: BlockShape, shared: &SharedLayout, gpu: Gpu) -> Result<()> {
    if shared.bytes > gpu.shared_bytes {
        refuse!(
            "a kernel needs {} bytes of shared memory, over the limit of {}; use smaller tiles",
            shared.bytes,
            gpu.shared_bytes
        );
    }
    let are_too_many = |blocks: i64| blocks * block.count() > gpu.resident_threads || blocks > gpu.resident_blocks;
    if block.options.resident.is_some_and(are_too_many) {
        refuse!(
            "a multiprocessor holds at most {} blocks and {} threads; lower `resident`",
            gpu.resident_blocks,
            gpu.resident_threads
        );
    }
    Ok(())
}
