//! C text and a recipe in, C or CUDA out. This crate starts no process, reads no file and knows no search.
//!
//! `docs/architecture.md` has the stages and what each may assume.

mod emit;
mod error;
mod frontend;
mod inspection;
mod interface;
mod ir;
mod isl;
mod legality;
mod lowering;
mod machine;
mod math;
mod model;
mod names;
mod normalise;
mod passes;
mod plan;
mod ppcg;
mod recipe;
mod schedule;
pub mod scheduling;
mod sparse;
mod steps;
mod survey;
pub mod syntax;
mod transform;

pub use emit::{Code, CudaCode, CudaKernel, KEEP_UNCHECKED, entry_point, keep_point, original_source, peer_source};
pub use emit::{SHAKE_SEED, SHAKE_ULPS, UNFUSED, shaken_math};
pub use error::{Cause, Error, Place, Result};
pub use frontend::{Choice, Edition, FileReader, MAX_BYTES, Preprocessor, Program, Reader, Region};
pub use inspection::Inspection;
pub use interface::{ArrayUse, Interface, Steers};
pub use ir::Type;
pub use isl::{Stage, Watch};
pub use machine::{CUDA, Gpu, Machine};
pub use math::{Cond, Index, Values};
pub use model::{Argument, Contents, Role};
pub use plan::{Key, NO_SPECIAL_SCHEME, NestSurvey, Offer, Parameter, Scheme, common_keys, schemes_for};
pub use ppcg::ppcg_sizes;
pub use recipe::{Action, Memory, Plan, Precision, Recipe, Rewrite, Step, Target, step_schema};
pub use sparse::MatrixNames;
pub use steps::check_isl_options;
pub use survey::Survey;

use serde::{Deserialize, Serialize};
use transform::Transformation;

/// The outcome of a legal recipe.
#[derive(Clone, Serialize, Deserialize)]
pub struct Generated {
    /// The same recipe in plain steps, which gives the same code on any machine.
    pub recipe: Recipe,
    pub code: Code,
    /// For each region and size, the most iterations that a tile spans along a loop that the size bounds; 0
    /// if the code is for one value of it.
    pub tile_spans: Vec<Values>,
}

/// A recipe whose steps have been chosen and applied. Its code, which takes longer, is yet to be generated.
pub struct Resolved<'a> {
    program: &'a Program,
    transformation: Transformation<'a>,
}

impl Resolved<'_> {
    /// In plain steps. Recipes that are equal in these give the same code.
    pub fn recipe(&self) -> Recipe {
        self.transformation.resolved()
    }

    pub fn generate(&self) -> Result<Generated> {
        let Resolved { program, transformation } = self;
        let (recipe, machine) = (&transformation.recipe, transformation.machine);
        let (first, regions) = (&program.regions[0].place, 0..program.regions.len());
        let lower = |at: usize| {
            let place = &program.regions[at].place;
            isl::stage("checking and generating loops", place, || {
                let (loops, model) = (transformation.lower(at)?, transformation.rules(at).model);
                passes::run(loops, model, recipe, machine).map_err(|error| error.at(place.clone()))
            })
        };
        let loops = regions.clone().map(lower).collect::<Result<Vec<_>>>()?;
        let code = isl::stage("writing the code", first, || {
            Ok(emit::emit(program, recipe, machine.gpu, &transformation.regions(), &loops, &transformation.executors))
        })?;
        let tile_spans = isl::stage("measuring the tiles", first, || {
            Ok(regions.map(|region| transformation.tile_spans(region)).collect())
        })?;
        Ok(Generated { recipe: self.recipe(), code, tile_spans })
    }
}

impl Program {
    pub fn resolve(&self, recipe: &Recipe, machine: Machine) -> Result<Resolved<'_>> {
        let apply = || Transformation::new(self, recipe, machine);
        Ok(Resolved {
            program: self,
            transformation: isl::stage("applying the recipe", &self.regions[0].place, apply)?,
        })
    }

    pub fn generate(&self, recipe: &Recipe, machine: Machine) -> Result<Generated> {
        self.resolve(recipe, machine)?.generate()
    }

    /// Applies the steps without checking legality, to find what is malformed or misspelt in them.
    pub fn check_steps(&self, recipe: &Recipe, machine: Machine) -> Result<()> {
        isl::stage("checking the recipe", &self.regions[0].place, || Transformation::check(self, recipe, machine))
    }

    /// Those that have the regions.
    pub fn functions(&self) -> Vec<String> {
        let mut names: Vec<String> = self.regions.iter().map(|region| region.function.clone()).collect();
        names.dedup();
        names
    }

    pub fn interfaces(&self) -> Result<Vec<Interface>> {
        self.regions
            .iter()
            .map(|region| {
                isl::stage("finding the inputs", &region.place, || Ok(Interface::of(&region.with_known_reach().region)))
            })
            .collect()
    }

    pub fn inspect(&self) -> Result<Vec<Inspection>> {
        self.regions
            .iter()
            .map(|region| isl::stage("finding the dependences", &region.place, || Ok(Inspection::of(region))))
            .collect()
    }

    /// The user's file, changed to record the inputs of each region when it runs.
    pub fn capture_source(&self) -> Result<Vec<u8>> {
        isl::stage("writing the code", &self.regions[0].place, || Ok(emit::capture_source(self)))
    }
}

impl Region {
    /// Why its guard fails at all sizes that were tried, small and large.
    pub fn hopeless_guard(&self) -> Option<String> {
        self.model.hopeless_layout()
    }
}
