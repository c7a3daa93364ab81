//! Tile, block and grid sizes in the notation of PPCG's `--sizes`.

use crate::recipe::{Action, Factors, Plan, Step};
use crate::schedule::LoopRole;
use crate::{Result, isl, refuse};
use serde_json::json;

/// `plan`, with what `sizes` says about the kernel `number`.
pub fn with_sizes(plan: &Plan, sizes: &str, number: usize) -> Result<Plan> {
    let mut own = plan.clone();
    for (what, values) in isl::read_lists(sizes, &format!("kernel[{number}]"))? {
        let most = match what.as_str() {
            "tile" => usize::MAX,
            "block" | "grid" => 3,
            _ => refuse!("--sizes has `{what}`; a kernel has `tile`, `block` and `grid`"),
        };
        if !(1..=most).contains(&values.len()) || values.iter().any(|size| !(1..=1 << 20).contains(size)) {
            refuse!(
                "--sizes gives kernel {number} the {what} {values:?}; sizes are from 1 to 2^20, and axes at most 3"
            );
        }
        own = own.overridden_by(&Plan::read(json!({what: values, "reduce": false, "split_sum": 0}))?);
    }
    Ok(own)
}

/// The sizes of the kernels in a resolved recipe, in the order of their `map` steps.
pub fn ppcg_sizes(steps: &[Step]) -> Result<String> {
    let mut entries: Vec<String> = Vec::new();
    let kernels = steps.iter().enumerate().filter_map(|(at, step)| match &step.action {
        Action::Map(mapping) => Some((&steps[..at], &step.within, mapping)),
        _ => None,
    });
    for (number, (before, within, mapping)) in kernels.enumerate() {
        let applies = |step: &&Step| step.within.is_empty() || within.iter().all(|name| step.within.contains(name));
        let (mut tiles, mut order) = (Factors::new(), Vec::new());
        for step in before.iter().filter(applies) {
            match &step.action {
                Action::Tile(sizes) => tiles.extend(sizes.clone()),
                Action::Permute(loops) if tiles.is_empty() => order.clone_from(loops),
                Action::Diamond { .. } => refuse!("kernel {number} has diamond tiles, for which PPCG has no sizes"),
                _ => {}
            }
        }
        // Only the recipe is at hand, which calls the loop that a `tile` step makes by its usual name.
        let tiled_by =
            |tile: &String| tiles.keys().find(|name| LoopRole::TileOf((*name).clone()).usual_name() == *tile);
        let mapped: Vec<&str> = mapping.grid.iter().filter_map(tiled_by).map(String::as_str).collect();
        let is_banded =
            mapped.len() == mapping.grid.len() && mapping.block.keys().all(|name| mapped.contains(&name.as_str()));
        if mapping.reduce || !is_banded {
            refuse!("kernel {number} is not one tiled band of parallel loops, so it has no sizes in PPCG's form");
        }
        let mut inner: Vec<&str> = tiles.keys().map(String::as_str).filter(|name| !mapped.contains(name)).collect();
        inner.sort_by_key(|name| order.iter().position(|own| own == name));
        let tile = mapped.iter().chain(&inner).map(|name| tiles[*name]).collect();
        let block = mapped.iter().map(|name| mapping.block.get(*name).copied().unwrap_or(1)).collect();
        let lists: [(&str, Vec<i64>); 3] = [("tile", tile), ("block", block), ("grid", mapping.blocks.clone())];
        let entry = |(what, sizes): (&str, Vec<i64>)| format!("kernel[{number}]->{what}{sizes:?}").replace(' ', "");
        entries.extend(lists.into_iter().filter(|(_, sizes)| !sizes.is_empty()).map(entry));
    }
    if entries.is_empty() {
        refuse!("the recipe maps no loop to a grid, so it has no sizes in PPCG's form");
    }
    Ok(format!("{{{}}}", entries.join("; ")))
}
