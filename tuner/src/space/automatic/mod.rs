//! The space that is searched when the user gives none. For each region it has the schemes of its nests with their
//! parameters, isl's scheduler under its options, and for a given sparse matrix the formats.

mod region;
mod released;

pub use released::released_steps;

use super::Space;
use crate::yaml::{Node, flow};
use loopsmith_engine::{Cause, Machine, Place, Program, Recipe, Region, Result, Survey};
use region::{RegionPart, searched_nests};
use serde_json::{Map, Value, json};

/// Each option of isl's scheduler that is searched, with its meaning and its values.
fn scheduler_options() -> [(&'static str, &'static str, Value); 5] {
    [
        ("schedule-algorithm", "The algorithm of isl's scheduler.", json!(["isl", "feautrier"])),
        ("schedule-serialize-sccs", "isl fuses no statements that it can keep apart.", json!([false, true])),
        ("schedule-outer-coincidence", "isl makes the outermost loop of each band parallel.", json!([false, true])),
        ("schedule-maximize-band-depth", "isl prefers deep bands to fusion.", json!([true, false])),
        ("schedule-max-coefficient", "The greatest factor by which isl may skew a loop.", json!([4, 1])),
    ]
}

/// The key of a `plan`, or the option of isl, as the name of a parameter.
fn upper_case(key: &str) -> String {
    key.trim_start_matches("schedule-").replace('-', "_").to_uppercase()
}

/// What the names of a region's own parameters start with.
fn region_prefix(program: &Program, region: &Region) -> String {
    if program.regions.len() > 1 { format!("{}_", region.name) } else { String::new() }
}

#[derive(Default)]
pub struct Automatic {
    parameters: Vec<Entry>,
    steps: Vec<Value>,
    /// By their place in line. Those of all regions are tried together.
    starts: Vec<Map<String, Value>>,
}

struct Entry {
    name: String,
    /// The region or the nest, for the reader.
    owner: String,
    meaning: String,
    values: Vec<Value>,
}

impl Automatic {
    /// `blank` has the target and the other settings. With `has_matrix`, sparse formats are searched too.
    pub fn of(program: &Program, blank: &Recipe, machine: Machine, has_matrix: bool) -> Result<Automatic> {
        let sparse = program.regions.iter().position(|region| has_matrix && region.matrix_names().is_some());
        let surveys = program.regions.iter().map(|region| match region.survey(blank, machine, true) {
            // Analysis that is too slow for a survey may still give a plan, or else its trials say why not.
            Err(error) if error.cause != Cause::Internal => Ok(None),
            result => result.map(Some),
        });
        let surveys: Vec<Option<Survey>> = surveys.collect::<Result<_>>()?;
        let has_one_nest = surveys.iter().flatten().map(|survey| searched_nests(survey).len()).sum::<usize>() == 1;
        let mut space = Automatic { starts: vec![Map::new()], ..Automatic::default() };
        for (at, (region, survey)) in program.regions.iter().zip(&surveys).enumerate() {
            let mut part = RegionPart::new(&mut space, program, region);
            match survey {
                _ if Some(at) == sparse => part.add_formats(&region.sparse_parameters(blank, machine)?),
                Some(survey) => part.add_survey(survey, has_one_nest),
                None => part.add_step("plan", json!({}), &[]),
            }
            part.merge_starts();
        }
        Ok(space)
    }

    pub fn node(&self) -> Node {
        let parameters: Map<String, Value> =
            self.parameters.iter().map(|it| (it.name.clone(), json!(it.values))).collect();
        let whole = json!({"parameters": parameters, "recipe": self.steps, "start": self.starts});
        Node::of(whole, &Place { file: "the automatic space".to_owned(), line: 1 })
    }

    /// `data` has the sizes, inputs and constraints, if the user has given any.
    pub fn read(&self, data: Option<&Node>, blank: &Recipe) -> Result<Space> {
        let root = self.node();
        let mut space = Space::read(&root, data.unwrap_or(&root), blank.target)?;
        space.meanings = self.parameters.iter().map(|it| (it.name.clone(), it.meaning.clone())).collect();
        space.is_automatic = true;
        Ok(space)
    }

    fn has(&self, name: &str) -> bool {
        self.parameters.iter().any(|entry| entry.name == name)
    }
}

/// As YAML to edit, with the meaning of each parameter.
impl std::fmt::Display for Automatic {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        writeln!(out, "parameters:")?;
        for entries in self.parameters.chunk_by(|first, second| first.owner == second.owner) {
            writeln!(out, "  # {}", entries[0].owner.replace(char::is_control, " "))?;
            for Entry { name, meaning, values, .. } in entries {
                writeln!(out, "  {:<48} # {meaning}", format!("{name}: {}", flow(&json!(values))))?;
            }
        }
        writeln!(out, "recipe:")?;
        for step in self.steps.iter().filter_map(Value::as_object) {
            for (at, (key, value)) in step.iter().enumerate() {
                writeln!(out, "  {} {key}: {}", if at == 0 { '-' } else { ' ' }, flow(value))?;
            }
        }
        writeln!(out, "# Tried first. A parameter that is left out takes its first value.\nstart:")?;
        self.starts.iter().try_for_each(|start| writeln!(out, "  - {}", flow(&json!(start))))
    }
}
