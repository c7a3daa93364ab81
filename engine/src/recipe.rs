//! A recipe: plain, serialisable steps. Editors show the comments on them, through the JSON Schema.

mod notation;
mod plan;

pub use notation::step_schema;
pub use plan::Plan;

use crate::math::Name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    #[default]
    Cpu,
    Cuda,
}

/// What tensor cores may round `float` operands to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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

pub fn count_kernels<'a>(steps: impl IntoIterator<Item = &'a Step>) -> usize {
    steps.into_iter().filter(|step| matches!(step.action, Action::Map(_))).count()
}

/// A factor for each of some loops.
pub type Factors = BTreeMap<Name, i64>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    RemoveDep { from: String, to: String },
    /// Stores a matrix of compressed rows in another way, and replaces the loops by those for that.
    Sparse(Sparse),
    /// Rewrites the statements of a region in these ways, in order. A `plan` does so by itself if it comes first.
    Normalise(Vec<Rewrite>),
    /// Puts these loops in this order, outermost first.
    Permute(Vec<Name>),
    /// Tiles each loop by its size, and adds `NAME_tile` loops around them.
    Tile(Factors),
    /// Adds a multiple of an outer loop to a loop.
    Skew {
        r#loop: Name,
        by: Name,
        #[serde(default = "one")]
        factor: i64,
    },
    /// Adds a constant to a loop.
    Shift { r#loop: Name, by: i64 },
    /// Runs a loop backwards.
    Reverse(Name),
    /// Multiplies a loop by a constant.
    Scale { r#loop: Name, by: i64 },
    /// Shifts a loop so that it begins at `start`.
    ShiftTo { r#loop: Name, start: i64 },
    /// The loops become the matrix times the old ones.
    Nonsingular { loops: Vec<Name>, matrix: Vec<Vec<i64>> },
    /// For each of some loops, its new value as an expression of the old ones.
    Remap(BTreeMap<Name, String>),
    /// Has a loop count from 0 in steps of 1.
    Normalize(Name),
    /// Makes two loops of one, of which the `first` has the iterations that meet this condition.
    Cut { r#loop: Name, first: String },
    /// Takes the first iterations out of a loop, or the last if `count` is negative.
    Peel {
        r#loop: Name,
        #[serde(default = "one")]
        count: i64,
    },
    /// Puts `#pragma TEXT` before a loop.
    Pragma { r#loop: Name, text: String },
    /// Merges the loops of these names.
    Fuse(Vec<Name>),
    /// Gives each statement a loop of its own, or those under `in` one together.
    Distribute(Name),
    /// Makes two pieces of a statement, by a condition on its loops.
    Split(String),
    /// Reorders statements.
    Order(Vec<String>),
    /// Gives loops new names.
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
    Block { r#loop: Name, of: String, size: i64, around: Name },
    /// Tiles a time loop and a space loop by diamonds, which can run at once.
    Diamond {
        time: Name,
        space: Name,
        size: i64,
        #[serde(default = "one")]
        slope: i64,
        #[serde(default)]
        lag: i64,
    },
    /// Unrolls each loop by its factor.
    Unroll(Factors),
    /// Unrolls each loop by its factor, and merges the copies of the loops inside.
    UnrollAndJam(Factors),
    /// Runs neighbouring iterations of a loop in the lanes of vectors, innermost.
    Vectorize {
        r#loop: Name,
        /// In lanes. Left out, it is the machine's.
        #[serde(default)]
        width: Option<i64>,
    },
    /// Runs an innermost loop on vectors that start where its first store is aligned.
    Simd {
        r#loop: Name,
        #[serde(default)]
        width: Option<i64>,
        /// Stores bypass the caches.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        stream: bool,
    },
    /// Makes an OpenMP loop.
    Parallel {
        r#loop: Name,
        #[serde(default)]
        dynamic: bool,
    },
    /// Copies what each iteration of the loop `at` uses of an array into other memory.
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
    /// Applies a step to the loops that fill the box of an earlier `layout`.
    CopyLoops {
        array: Name,
        at: Name,
        /// Applies it to the loops that write the box back instead.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        back: bool,
        /// A `permute`, `tile`, `unroll`, `unroll_and_jam`, `parallel` or `pragma`. The loops are `d0`, `d1`… by dimension.
        step: Value,
    },
    /// Makes two pieces of an assignment, of which the first computes a part of it into a temporary.
    Expand(Expansion),
    /// Fetches what a later iteration of the loop `at` uses of an array.
    Prefetch {
        array: Name,
        at: Name,
        /// In iterations of that loop.
        #[serde(default = "one")]
        ahead: i64,
        /// From 0, for data that is used once, to 3, for all caches. Left out, it is 3.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        locality: Option<i64>,
    },
    /// Makes a CUDA kernel, with these loops as blocks and threads.
    Map(Mapping),
    /// Launches so many iterations of a host loop as one CUDA graph.
    Graph { r#loop: Name, iterations: i64 },
    /// Resolves to `copy` steps, at loops chosen by reuse.
    Place(BTreeMap<Name, Memory>),
    /// Resolves to whole sequences of the other steps, chosen by analysis.
    Plan(Box<Plan>),
    /// Gives keys to one nest, for the `plan` steps that follow.
    Choose(Box<Plan>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rewrite {
    /// Makes two comparisons of one in which a negative value passes for a large one.
    UnsignedTests,
    /// Makes loops of the terms of a filter that are written out.
    WrittenOut,
    /// Applies the sign of a product of 16-bit matrices after its sum.
    Signs,
    /// Applies the sign and the scale of a product of 16-bit matrices after its sum.
    Scales,
    /// Writes out the loops over the neighbours of a point in a stencil with a time loop.
    ShortLoops,
    /// Makes several loops of one whose counter is divided into rows and columns.
    FlatLoops,
    /// Makes a choice of each remainder that wraps a subscript around.
    Wraps,
    /// Gives a convolution a nest of its own for calls whose strides are 1.
    UnitStrides,
    /// Moves out of a sum's loop what runs only in its first or its last iteration.
    EndTests,
    /// Reads an input in the place of the region's own copy of it.
    LocalCopies,
    /// Gives a solver's multipliers or sums a matrix of their own.
    Matrices,
    /// Replaces the tests in a convolution by a copy of its input with zeros around it.
    Padding,
    /// Puts the value of a scalar temporary in the place of its name.
    Temporaries,
    /// Makes one sum of partial sums, or of a sum and the element that it is added to.
    PartialSums,
    /// Keeps a scalar in the array element that it ends in.
    Accumulators,
    /// Rolls up a loop that was unrolled by hand.
    Unrolling,
    /// Removes the loops over tiles that were made by hand.
    Tiling,
    /// Makes one iteration of each cycle of a loop that swaps its buffers.
    Parity,
    /// Lets arrays take turns where each step copies one to the other.
    CopyBack,
    /// Cuts off the iterations at which subscripts are clamped or wrap, or tests differ.
    Edges,
    /// Puts off the updates of an elimination that swaps rows, so that those of many steps become one product.
    RowSwaps,
    /// Copies the row and the column that each step reads, so that the updates of many steps become products.
    Snapshots,
}

impl Rewrite {
    /// Whether it may change how a sum is rounded, or the sign of one that is zero.
    pub fn changes_sums(&self) -> bool {
        matches!(self, Rewrite::PartialSums | Rewrite::WrittenOut | Rewrite::Signs | Rewrite::Scales | Rewrite::Padding)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    /// The loops that become blocks, x last.
    pub grid: Vec<Name>,
    /// The loops that become threads, and how many threads each gets.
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
    /// Where data chooses the element of a reduction, neighbouring lanes that have the same one update it once.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub segmented: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tensor_cores: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub warpgroups: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expansion {
    /// The array whose first read goes into the temporary. Left out, the right-hand side does: the `e` of `a += e`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub array: Option<Name>,
    /// The temporary is in shared memory where it has a fixed size within one block of threads.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    /// Its rows grow to a multiple of this.
    #[serde(default = "one")]
    pub align: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// Calls run the original loops unless the caller has asked to keep the inspection.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_kept: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
        Sparse { format, block: ones(), lanes: 1, segment: 1, index: None, only_kept: false }
    }
}

fn ones() -> [i64; 2] {
    [1, 1]
}

impl Action {
    pub fn copy(array: &str, at: &str, into: Memory) -> Action {
        Action::Copy { array: array.to_owned(), at: at.to_owned(), into, pad: None, stages: None, fastest: None }
    }

    /// A copy into a buffer in which the dimension `fastest` comes last.
    pub fn transposed_copy(array: &str, at: &str, fastest: usize) -> Action {
        let (array, at, fastest) = (array.to_owned(), at.to_owned(), Some(fastest));
        Action::Copy { array, at, into: Memory::Buffer, pad: None, stages: None, fastest }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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

fn one() -> i64 {
    1
}
