//! A matrix product on tensor cores, with one instruction for each warp.

use super::product::{self, COLUMNS, RESIDENT, ROWS};
use crate::ir::Type;
use crate::lowering::{Loops, lower};
use crate::math::Cond;
use crate::passes::gpu::{Version, factors, tensor_types};
use crate::plan::band::multiple;
use crate::plan::description::Description;
use crate::plan::kernel::{self, Axis, BLOCK, SPLIT_SUM, TILE_SUM, sum_tiles};
use crate::plan::keys::{Key, Values};
use crate::plan::placement::{PACK, STAGES};
use crate::plan::planner::{Fit, Nest, Planner, Unfit, require};
use crate::plan::scheme::{Rank, Scheme};
use crate::plan::shape::Shape;
use crate::recipe::{Factors, Mapping};
use crate::schedule::Schedule;

pub static SCHEME: Scheme = Scheme {
    name: "tensor_product",
    summary: "As `product`, on tensor cores. It takes matrices of 16-bit floats and of doubles, and those of floats if \
              the space has `precision: tf32`. The block needs multiples of 8 by 4 threads, and a thread multiples of 2 \
              rows and 4 columns.",
    keys: &[&BLOCK, &ROWS, &COLUMNS, &TILE_SUM, &RESIDENT, &STAGES, &SPLIT_SUM, &TENSOR_CORES],
    rank: Rank::Special,
    plan,
};

static TENSOR_CORES: Key = Key { name: "tensor_cores", meaning: "Allow tensor cores.", values: Values::Switch(true) };

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let ty = operand_type(planner, about)?;
    let ([x, y], mut sums) = layout(planner, nest, about)?;
    require([x.threads % 4, y.threads % 8, x.own % 4, y.own % 2] == [0; 4], "its tiles do not suit tensor cores")?;
    // At least as many bytes of the sum in a tile as `float` would take.
    let factor = if ty.is_half() && !planner.keys.has_tile_list() { 2 } else { 1 };
    sums.values_mut().for_each(|size| *size = multiple(*size * factor, 16));
    let mapping = Mapping { tensor_cores: true, ..product::options(planner) };
    map(planner, nest, &about.shape, &[Axis { run: 2, ..x }, y], &sums, mapping)
}

/// The type of the two factors, if tensor cores can multiply them.
pub fn operand_type(planner: &Planner, about: &Description) -> Fit<Type> {
    let body = about.shape.leaf.body(planner.rules.model);
    let pair = if let [only] = &body[..] { factors(only) } else { None };
    let [first, _] = pair.ok_or(Unfit("it is no sum of products"))?;
    require(types(planner).contains(&first.ty()), "tensor cores do not take its type")?;
    require(planner.keys.allows(&TENSOR_CORES), "`tensor_cores` is off")?;
    require(planner.keys.allows(&PACK), "`pack` is off")?;
    Ok(first.ty())
}

fn types(planner: &Planner) -> Vec<Type> {
    tensor_types(planner.setting.recipe, planner.setting.machine.gpu)
}

/// The axes, x first, and the tile of the sum, as a `product` would have them.
pub fn layout(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit<([Axis; 2], Factors)> {
    planner.keys.fix(&PACK, true);
    planner.keys.fix(&kernel::VECTORIZE, true);
    let mapped = product::result_loops(planner, nest, about)?;
    require(mapped.len() == 2, "it has more than two parallel loops")?;
    let axes = product::axes(planner, nest, &about.shape, &mapped);
    let sums = sum_tiles(planner, nest, &about.shape, &mapped);
    require(sums.len() == 1, "it does not have one long sum")?;
    Ok(([axes[0].clone(), axes[1].clone()], sums))
}

/// As [`kernel::map`], but fails if the tensor cores would take none of the work.
pub fn map(planner: &mut Planner, nest: &Nest, shape: &Shape, axes: &[Axis], sums: &Factors, mapping: Mapping) -> Fit {
    const UNUSED: Unfit = Unfit("its operands do not suit tensor cores");
    kernel::map(planner, nest, shape, axes, sums, mapping)?;
    let alone = Schedule { leaves: planner.leaves(nest).to_vec() };
    let carried = planner.rules.check_dependences(&alone, alone.all()).or(Err(UNUSED))?;
    let Loops { body, arrays, .. } =
        lower(planner.rules, &alone, &carried, &Cond::TRUE, &Cond::TRUE).or(Err(UNUSED))?;
    require(Version::general(&body, arrays, types(planner)).suits_tensor_cores(body), UNUSED.0)
}
