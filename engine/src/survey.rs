//! What `plan` would do with a region, and what it leaves open. `tune inspect` and the automatic space are made from it.

use crate::frontend::Region;
use crate::legality::Rules;
use crate::model::Model;
use crate::plan::{self, NestSurvey, Parameter, Setting};
use crate::recipe::{Format, Recipe, Rewrite, Sparse, Step};
use crate::schedule::Schedule;
use crate::sparse::Executor;
use crate::{Machine, Result, isl};
use serde::Serialize;

#[derive(Serialize)]
pub struct Survey {
    /// Those that give the region its normal form, to which the nests belong.
    pub rewrites: Vec<Rewrite>,
    /// In the order of the text.
    pub nests: Vec<NestSurvey>,
    /// What `plan: {}` resolves to after the rewrites.
    pub steps: Vec<Step>,
    /// Those of the normal form.
    #[serde(skip)]
    pub statement_count: usize,
}

impl Region {
    /// `blank` has the target and the other settings. Its steps do not count. A survey that `is_sketch` is quicker, and
    /// its steps may be incomplete.
    pub fn survey(&self, blank: &Recipe, machine: Machine, is_sketch: bool) -> Result<Survey> {
        isl::stage("choosing the schemes", &self.place, || {
            let form = self.normalised(blank);
            let (nests, steps) = plan_of(&form.region.model, blank, machine, is_sketch);
            Ok(Survey { rewrites: form.rewrites.clone(), nests, steps, statement_count: form.region.statement_count() })
        })
    }

    /// The parameters of the loops that a `sparse` step would put in the region's place, each key once.
    pub fn sparse_parameters(&self, blank: &Recipe, machine: Machine) -> Result<Vec<Parameter>> {
        isl::stage("choosing the schemes", &self.place, || {
            let mut parameters: Vec<Parameter> = Vec::new();
            let executors =
                [Format::Csr, Format::Ell].map(|it| Executor::new(self, &Sparse::plain(it), blank.exact, 0));
            let nests = executors.iter().flatten().flat_map(|it| plan_of(&it.region.model, blank, machine, true).0);
            for parameter in nests.flat_map(|nest| nest.offers).flat_map(|offer| offer.parameters) {
                if parameters.iter().all(|known| known.key != parameter.key) {
                    parameters.push(parameter);
                }
            }
            Ok(parameters)
        })
    }
}

fn plan_of(model: &Model, blank: &Recipe, machine: Machine, is_sketch: bool) -> (Vec<NestSurvey>, Vec<Step>) {
    let rules = Rules { model, target: blank.target, exact: blank.exact };
    plan::survey(Setting { rules, machine, recipe: blank, first_kernel: 0, is_sketch }, &Schedule::original(model))
}
