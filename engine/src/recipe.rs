//! A recipe: plain, serialisable steps. `docs/recipes.md` describes each for users.

use crate::math::Name;
use crate::{Error, Result, refuse};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    #[default]
    Cpu,
    Cuda,
}

/// What tensor cores may round `float` operands to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    Tf32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub target: Target,
    /// No reordered sums and no fused multiply-adds.
    pub exact: bool,
    pub precision: Option<Precision>,
    /// A condition on the sizes, in isl's notation, for which there is code of its own.
    pub context: Option<String>,
    /// For the kernels of each `plan`, in PPCG's notation.
    pub sizes: Option<String>,
    /// The command that builds the export, for its first comment.
    pub build: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    #[serde(flatten)]
    pub action: Action,
    /// The statements and regions to which it applies; all if there are none.
    #[serde(rename = "in", default, skip_serializing_if = "Vec::is_empty")]
    pub within: Vec<String>,
}

/// A factor for each of some loops.
pub type Factors = BTreeMap<Name, i64>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    /// Replaces the loops by those of an isl schedule tree, which isl computes under `isl` if there is none yet.
    Schedule {
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        isl: BTreeMap<String, Value>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tree: Option<String>,
    },
    /// Replaces the loops by those of a map from instances to times, in isl's notation.
    SetSchedule(String),
    /// A condition on the sizes, which the guard tests.
    Known(String),
    /// Discards the dependences between two statements, on the user's word.
    RemoveDep {
        from: String,
        to: String,
    },
    /// Stores a matrix of compressed rows in another way, and replaces the loops by those for that.
    Sparse(Sparse),
    Permute(Vec<Name>),
    Tile(Factors),
    Skew {
        r#loop: Name,
        by: Name,
        #[serde(default = "one")]
        factor: i64,
    },
    Shift {
        r#loop: Name,
        by: i64,
    },
    Reverse(Name),
    Scale {
        r#loop: Name,
        by: i64,
    },
    ShiftTo {
        r#loop: Name,
        start: i64,
    },
    Nonsingular {
        loops: Vec<Name>,
        matrix: Vec<Vec<i64>>,
    },
    /// For each of some loops, its new value as an expression of the old ones.
    Remap(BTreeMap<Name, String>),
    /// Has a loop count from 0 in steps of 1.
    Normalize(Name),
    /// Makes two loops of one, of which the `first` has the iterations that meet this condition.
    Cut {
        r#loop: Name,
        first: String,
    },
    /// Takes the first iterations out of a loop, or the last if `count` is negative.
    Peel {
        r#loop: Name,
        #[serde(default = "one")]
        count: i64,
    },
    Pragma {
        r#loop: Name,
        text: String,
    },
    Fuse(Vec<Name>),
    Distribute(Name),
    /// Makes two pieces of a statement, by a condition on its loops.
    Split(String),
    /// Reorders statements.
    Order(Vec<String>),
    Rename(BTreeMap<Name, Name>),
    /// Adds a loop of one iteration.
    Wrap {
        r#loop: Name,
        /// Left out, the new loop is outermost.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        inside: Name,
        value: i64,
    },
    /// Adds a loop over blocks of the values of an affine expression.
    Block {
        r#loop: Name,
        of: String,
        size: i64,
        around: Name,
    },
    Diamond {
        time: Name,
        space: Name,
        size: i64,
        #[serde(default = "one")]
        slope: i64,
        #[serde(default)]
        lag: i64,
    },
    Unroll(Factors),
    UnrollAndJam(Factors),
    #[serde(alias = "vectorise")]
    Vectorize {
        r#loop: Name,
        /// In lanes. Left out, it is the machine's.
        #[serde(default)]
        width: Option<i64>,
    },
    Simd {
        r#loop: Name,
        #[serde(default)]
        width: Option<i64>,
        /// Stores bypass the caches.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        stream: bool,
    },
    #[serde(alias = "parallelize", alias = "parallelise")]
    Parallel {
        r#loop: Name,
        #[serde(default)]
        dynamic: bool,
    },
    Copy {
        array: Name,
        at: Name,
        #[serde(default)]
        into: Memory,
        /// Elements to add to each row of a tile in shared memory. Left out, the accesses decide.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pad: Option<i64>,
        /// How many iterations' tiles are in shared memory or on their way at once.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stages: Option<i64>,
        /// The dimension of the array, from 0, that comes last in the buffer.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fastest: Option<usize>,
    },
    /// Makes the buffer of an earlier `copy` a box.
    Layout {
        array: Name,
        at: Name,
        /// For some statements, the positions of the references to copy.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        references: BTreeMap<String, Vec<usize>>,
        #[serde(default = "one")]
        stride: i64,
        #[serde(default = "one")]
        align: i64,
    },
    Prefetch {
        array: Name,
        at: Name,
        /// In iterations of that loop.
        #[serde(default = "one")]
        ahead: i64,
    },
    Map(Mapping),
    Graph {
        r#loop: Name,
        iterations: i64,
    },
    /// Resolves to `copy` steps, at loops chosen by reuse.
    Place(BTreeMap<Name, Memory>),
    /// Resolves to whole sequences of the other steps, chosen by analysis.
    Plan(Box<Plan>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    pub grid: Vec<Name>,
    pub block: Factors,
    /// The blocks along each grid loop; one for each iteration if left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<i64>,
    /// How many consecutive iterations of a block loop one thread takes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub run: Factors,
    /// The lanes of a warp along x.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warp: Option<i64>,
    /// How many blocks a multiprocessor must have registers for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resident: Option<i64>,
    /// Lets the mapped loops carry reductions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reduce: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tensor_cores: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sparse {
    pub format: Format,
    /// The rows and columns of a block, for `bcsr`.
    #[serde(default = "ones")]
    pub block: [i64; 2],
    /// How many iterations share a row, for `csr`.
    #[serde(default = "one")]
    pub lanes: i64,
    /// The entries in one iteration, for `coo`.
    #[serde(default = "one")]
    pub segment: i64,
    /// The name of the new loop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Csr,
    Coo,
    Bcsr,
    Ell,
    Dia,
    /// Searches the row for each column. It is the way from `csr` to the others in a script.
    Dense,
}

impl Sparse {
    pub fn plain(format: Format) -> Sparse {
        Sparse { format, block: ones(), lanes: 1, segment: 1, index: None }
    }
}

fn ones() -> [i64; 2] {
    [1, 1]
}

impl Action {
    pub fn copy(array: &str, at: &str, into: Memory) -> Action {
        Action::Copy { array: array.to_owned(), at: at.to_owned(), into, pad: None, stages: None, fastest: None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Memory {
    /// No copy.
    Global,
    /// A packed buffer on the CPU.
    #[default]
    Buffer,
    /// A buffer on the CPU that is filled by running again the statements that computed the elements.
    Recomputed,
    Shared,
    Registers,
    /// No copy, but loads through the GPU's read-only cache.
    Texture,
    /// Among the arguments of the kernel, which the GPU keeps in constant memory.
    Constant,
}

/// The choices left open when each nest is tiled, parallelised and vectorised or mapped by analysis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    /// Split loops around several inner loops where that is legal.
    pub distribute: bool,
    /// Which loop gets the vector lanes or the x threads: 0 is the one with the best strides, 1 the next.
    pub inner: usize,
    /// A size for each tiled loop, outermost first. If it is given, the three sizes by role are not used.
    pub tile: Vec<i64>,
    pub tile_inner: i64,
    pub tile_outer: i64,
    /// For the loops that a sum runs over.
    pub tile_sum: i64,
    /// For the further loops of a contraction in many dimensions.
    pub tile_other: i64,
    /// The register tile: iterations of the outer loop, and vectors or elements along the inner one.
    pub rows: i64,
    pub columns: i64,
    pub unroll: i64,
    pub vectorize: bool,
    pub parallel: bool,
    /// Copy reused operands into packed buffers or shared memory.
    pub pack: bool,
    /// Put the tiles of the outer loop outermost, so that each thread packs its own operands.
    pub outer_first: bool,
    pub block: Vec<i64>,
    pub grid: Vec<i64>,
    /// As in `map`; 0 leaves them out.
    pub warp: i64,
    pub resident: i64,
    /// Of the pipeline that fills shared memory.
    pub stages: i64,
    /// Spread sums over threads and blocks where the other loops offer too few.
    pub reduce: bool,
    /// Above 0, each block of a contraction takes only so many iterations of the sum.
    pub split_sum: i64,
    /// The consecutive rows that a thread takes where there is no sum, which share their neighbours in registers.
    pub stream: i64,
    pub tensor_cores: bool,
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

fn one() -> i64 {
    1
}

impl Step {
    /// Reads `{name: arguments}`, perhaps with `in`, where one name may stand for a list or for `{loop: name}`.
    pub fn from_value(value: Value) -> Result<Step> {
        let Value::Object(mut entries) = value else {
            refuse!("a step is a name with its arguments, as in `tile: {{i: 32}}`")
        };
        let as_list = |value: Value| if value.is_array() { value } else { Value::Array(vec![value]) };
        let within = entries.remove("in").map_or(Ok(Vec::new()), |names| from_value("in", as_list(names)))?;
        let [name] = &entries.keys().cloned().collect::<Vec<_>>()[..] else {
            let keys = entries.keys().map(|key| format!("`{key}`")).collect::<Vec<_>>().join(", ");
            refuse!("a step has one name, and perhaps `in` and `when`, but this one has the keys {keys}");
        };
        let arguments = match entries.remove(name).unwrap_or_default() {
            only @ Value::String(_) if name.starts_with("vector") || name.starts_with("parallel") || name == "simd" => {
                Value::Object(Map::from_iter([("loop".to_owned(), only)]))
            }
            names if name == "fuse" => as_list(names),
            other => other,
        };
        Ok(Step { action: from_value(name, Value::Object(Map::from_iter([(name.clone(), arguments)])))?, within })
    }
}

fn from_value<T: serde::de::DeserializeOwned>(key: &str, value: Value) -> Result<T> {
    serde_json::from_value(value)
        .map_err(|error| Error::refused(format!("in `{key}`: {}", error.to_string().replace("variant", "name"))))
}

impl std::fmt::Display for Step {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let json = serde_json::to_string(&self.action).map_err(|_| std::fmt::Error)?;
        let plain = json[1..json.len() - 1].replace('"', "").replace(':', ": ").replace(',', ", ");
        out.write_str(match self.action {
            Action::Schedule { .. } => "schedule",
            Action::Plan(_) => "plan",
            _ => &plain,
        })
    }
}
