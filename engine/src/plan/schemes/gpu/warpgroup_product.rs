//! A product of 16-bit matrices on sm_90, where a *warpgroup* of four warps uses the tensor cores together.

use super::product::{self, RESIDENT, ROWS};
use super::tensor_product::{layout, map, operand_type};
use crate::ir::SWIZZLED_ROW;
use crate::machine::CUDA;
use crate::plan::band::multiple;
use crate::plan::description::Description;
use crate::plan::kernel::{Axis, BLOCK, SPLIT_SUM};
use crate::plan::keys::{Key, Values};
use crate::plan::planner::{Fit, Nest, Planner, require};
use crate::plan::scheme::{Rank, Scheme};
use crate::recipe::Mapping;

pub static SCHEME: Scheme = Scheme {
    name: "warpgroup_product",
    summary: "As `tensor_product`, for 16-bit floats on sm_90, by `wgmma`. The block needs a multiple of 128 threads, \
              and `rows` times `columns` must be a multiple of 32.",
    keys: &[&BLOCK, &ROWS, &COLUMNS, &RESIDENT, &STAGES, &SPLIT_SUM, &WARPGROUPS],
    rank: Rank::OnRequest(&WARPGROUPS),
    plan,
};

static WARPGROUPS: Key = Key { name: "warpgroups", meaning: "Ask for this scheme.", values: Values::Switch(true) };
static COLUMNS: Key = Key {
    name: "columns",
    meaning: "With `rows`, the results that a thread keeps.",
    values: Values::Numbers(&[16, 4, 8]),
};
static STAGES: Key = Key {
    name: "stages",
    meaning: "The tiles that are in shared memory or on their way at once.",
    values: Values::Numbers(&[4, 2, 3]),
};

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    require(operand_type(planner, about)?.is_half(), "its operands are no 16-bit floats")?;
    require(planner.setting.machine.gpu.instructions().has_wgmma, "the device has no `wgmma`")?;
    require(planner.keys.allows(&WARPGROUPS), "`warpgroups` is off")?;
    require(!planner.keys.has_tile_list(), "it has its tiles already")?;
    // Fixed, these stand for the keys of the same names in what this scheme shares with the others.
    for key in [&COLUMNS, &STAGES] {
        planner.keys.fix(key, planner.keys.number(key));
    }
    planner.keys.fix(&crate::plan::kernel::TILE_SUM, SWIZZLED_ROW);
    let ([x, y], mut sums) = layout(planner, nest, about)?;
    let (threads, results) = (x.threads * y.threads, x.own * y.own);
    require(threads % CUDA.warpgroup == 0 && results % 32 == 0, "its tiles do not suit `wgmma`")?;
    sums.values_mut().for_each(|size| *size = multiple(*size, SWIZZLED_ROW));
    // A warp of a warpgroup spans all columns. The block keeps its threads, and each thread its number of results.
    let axes = [Axis { threads: 4, own: results / 2, run: 2, ..x }, Axis { threads: threads / 4, own: 2, ..y }];
    let mapping = Mapping { tensor_cores: true, warpgroups: true, ..product::options(planner) };
    map(planner, nest, &about.shape, &axes, &sums, mapping)
}
