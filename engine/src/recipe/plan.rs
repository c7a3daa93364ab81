//! The keys of a `plan` step.

use super::Memory;
use crate::math::Name;
use crate::{Result, refuse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The choices left open when each nest is tiled, parallelised and vectorised or mapped by analysis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    /// Split loops around several inner loops where that is legal.
    pub distribute: bool,
    /// Which loop gets the vector lanes or the x threads: 0 is the one with the best strides, 1 the next.
    pub inner: usize,
    /// A size for each tiled loop, outermost first. If it is given, the three sizes by role are not used.
    pub tile: Vec<i64>,
    /// The tile size of the loop that gets the lanes or the x threads.
    pub tile_inner: i64,
    /// The tile size of the next loop outside it.
    pub tile_outer: i64,
    /// The tile size of the loops that a sum runs over.
    pub tile_sum: i64,
    /// The tile size of the further loops of a contraction in many dimensions.
    pub tile_other: i64,
    /// The iterations of the outer loop in a register tile.
    pub rows: i64,
    /// The vectors or elements of the register tile along the inner loop.
    pub columns: i64,
    /// How far the sum in a register tile is unrolled.
    pub unroll: i64,
    /// Use vectors.
    pub vectorize: bool,
    /// Use threads.
    pub parallel: bool,
    /// Copy reused operands into packed buffers or shared memory.
    pub pack: bool,
    /// Put the tiles of the outer loop outermost, so that each thread packs its own operands.
    pub outer_first: bool,
    /// The threads along each axis, x last.
    pub block: Vec<i64>,
    /// The blocks along each axis, x last; one for each tile if left out.
    pub grid: Vec<i64>,
    /// As in `map`; 0 leaves it out.
    pub warp: i64,
    /// As in `map`; 0 leaves it out.
    pub resident: i64,
    /// The stages of the pipeline that fills shared memory.
    pub stages: i64,
    /// Spread sums over threads and blocks where the other loops offer too few.
    pub reduce: bool,
    /// Above 0, each block of a contraction takes only so many iterations of the sum.
    pub split_sum: i64,
    /// The consecutive rows that a thread takes where there is no sum, which share their neighbours in registers.
    pub stream: i64,
    /// Use tensor cores where the types allow.
    pub tensor_cores: bool,
    /// On sm_90, have each four warps multiply 16-bit tiles together.
    pub warpgroups: bool,
    /// Where read-only arrays go that all threads read alike.
    pub broadcast: Memory,
    /// Above 0, the iterations of a host loop in one CUDA graph.
    pub graph: i64,
    /// Above 0, the width of diamond tiles over the time loop of a stencil.
    pub diamond: i64,
    /// Above 0, the side of the blocks of results in a factorisation or a table.
    pub block_side: i64,
    /// Keep or put in one loop the statements that stream through the same array.
    pub fuse: bool,
    /// How many rows of a recurrence run interleaved.
    pub chains: i64,
    /// Above 0, the vectors side by side that take the rows of a recurrence through a transposed tile.
    pub transpose: i64,
    /// Compute temporaries in the tiles that read them.
    pub recompute: bool,
    /// Fetch the results of a register tile while its sum runs.
    pub prefetch: bool,
    /// Store past the caches where a nest only writes an array.
    pub bypass: bool,
    /// Split off the rows and columns that keep the rest of a nest from running at once.
    pub split: bool,
    /// Overrides the choice for these arrays.
    pub placement: BTreeMap<Name, Memory>,
}

impl Default for Plan {
    fn default() -> Plan {
        Plan {
            distribute: true,
            inner: 0,
            tile: Vec::new(),
            tile_inner: 512,
            tile_outer: 48,
            tile_sum: 256,
            tile_other: 8,
            rows: 4,
            columns: 2,
            unroll: 1,
            vectorize: true,
            parallel: true,
            pack: true,
            outer_first: false,
            block: vec![8, 32],
            grid: Vec::new(),
            warp: 0,
            resident: 0,
            stages: 1,
            reduce: true,
            split_sum: 0,
            stream: 1,
            tensor_cores: true,
            warpgroups: false,
            broadcast: Memory::Global,
            graph: 0,
            diamond: 0,
            block_side: 0,
            fuse: true,
            chains: 8,
            transpose: 0,
            recompute: true,
            prefetch: false,
            bypass: false,
            split: true,
            placement: BTreeMap::new(),
        }
    }
}

impl Plan {
    /// Refuses a number that is negative or beyond any use.
    pub fn check_ranges(&self) -> Result<()> {
        const MOST: u64 = 1 << 20;
        for (key, value) in serde_json::json!(self).as_object().into_iter().flatten() {
            let mut items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
            if let Some(bad) = items.find(|it| it.is_number() && it.as_u64().is_none_or(|number| number > MOST)) {
                refuse!("`{key}` takes whole numbers from 0 to {MOST}, not {bad}");
            }
        }
        Ok(())
    }
}
