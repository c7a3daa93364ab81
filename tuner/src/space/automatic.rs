//! The space that is searched when the user gives none. For each region it has the schemes of its nests with their
//! parameters, isl's scheduler under its options, and for a given sparse matrix the formats.

use super::Space;
use crate::yaml::{Node, flow};
use loopsmith_engine::{Cause, Machine, NO_SPECIAL_SCHEME, NestSurvey, Offer, Place, Program, Recipe, Region, Result};
use loopsmith_engine::{Parameter, Survey};
use serde_json::{Map, Value, json};

/// isl's scheduler takes too long on regions with more statements.
const MAX_STATEMENTS_TO_RESCHEDULE: usize = 30;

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

/// The steps that are being added for one region.
struct RegionPart<'a> {
    space: &'a mut Automatic,
    region: &'a Region,
    prefix: String,
    owner: String,
    /// The starts after the first guess, in three groups: other schemes, changes to all nests, and other loops.
    starts: [Vec<Map<String, Value>>; 3],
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
            let owner = format!("{}: {} at line {}", region.name, region.function, region.place.line);
            let prefix = region_prefix(program, region);
            let mut part = RegionPart { space: &mut space, region, prefix, owner, starts: Default::default() };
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

/// Those whose time may count. A nest that is much less deep than another, or only fills an array, keeps its first guess.
fn searched_nests(survey: &Survey) -> Vec<&NestSurvey> {
    let deepest = survey.nests.iter().map(|nest| nest.long_loops).max().unwrap_or(0);
    let may_count =
        |nest: &&NestSurvey| nest.long_loops == deepest || (nest.long_loops + 1 == deepest && !nest.only_fills);
    survey.nests.iter().filter(may_count).filter(|nest| !nest.offers.is_empty()).collect()
}

/// The values of a nest's `scheme`, the first guess first.
fn schemes_of(nest: &NestSurvey) -> Vec<&'static str> {
    let mut schemes: Vec<&str> = Vec::new();
    for scheme in nest.offers.iter().filter_map(|offer| offer.scheme) {
        if !schemes.contains(&scheme) {
            schemes.push(scheme);
        }
    }
    if !schemes.is_empty() && !nest.offers.iter().any(|offer| offer.is_general) {
        schemes.push(NO_SPECIAL_SCHEME);
    }
    let is_unasked =
        |scheme: &&str| nest.offers.iter().all(|offer| offer.scheme != Some(scheme) || !offer.is_on_request);
    schemes.sort_by_key(|scheme| !is_unasked(scheme));
    schemes
}

impl RegionPart<'_> {
    /// Returns its name, which is also the text of a hole for it.
    fn add_parameter(&mut self, name: String, meaning: &str, values: Vec<Value>) -> String {
        let (owner, meaning) = (self.owner.clone(), meaning.to_owned());
        self.space.parameters.push(Entry { name: name.clone(), owner, meaning, values });
        name
    }

    fn add_own_parameter(&mut self, key: &str, meaning: &str, values: Value) -> String {
        let values = values.as_array().cloned().unwrap_or_default();
        self.add_parameter(format!("{}{}", self.prefix, upper_case(key)), meaning, values)
    }

    fn add_step(&mut self, name: &str, arguments: Value, conditions: &[String]) {
        let mut step = json!({name: arguments, "in": self.region.name});
        if !conditions.is_empty() {
            step["when"] = conditions.join(" and ").into();
        }
        self.space.steps.push(step);
    }

    /// Sets a parameter in the start at `place` of `group`.
    fn set_start(&mut self, group: usize, place: usize, name: &str, value: impl Into<Value>) {
        let starts = &mut self.starts[group];
        starts.resize(starts.len().max(place + 1), Map::new());
        starts[place].insert(name.to_owned(), value.into());
    }

    fn merge_starts(self) {
        for (place, start) in (1..).zip(self.starts.concat()) {
            self.space.starts.resize(self.space.starts.len().max(place + 1), Map::new());
            self.space.starts[place].extend(start);
        }
    }

    fn add_survey(&mut self, survey: &Survey, has_one_nest: bool) {
        let mut conditions = Vec::new();
        if !survey.rewrites.is_empty() {
            let meaning = "Rewrite the statements into the spelling that schemes know best.";
            let switch = self.add_own_parameter("normalise", meaning, json!([true, false]));
            self.add_step("normalise", json!(survey.rewrites), std::slice::from_ref(&switch));
            self.add_step("normalise", json!([]), &[format!("not {switch}")]);
            self.set_start(2, 0, &switch, false);
            conditions.push(switch);
        }
        if survey.statement_count <= MAX_STATEMENTS_TO_RESCHEDULE {
            self.add_scheduler(survey.statement_count);
        }
        let searched = searched_nests(survey);
        let prefix_of = |name: &str| if has_one_nest { String::new() } else { format!("{name}_") };
        for nest in &searched {
            // What counts only when another nest has another scheme never counts if that nest is not searched.
            let is_reached =
                |offer: &&Offer| offer.unless.iter().all(|(name, _)| searched.iter().any(|it| it.name == *name));
            let mut offers: Vec<&Offer> = nest.offers.iter().filter(is_reached).collect();
            offers.sort_by_key(|offer| offer.is_on_request);
            self.add_nest(nest, &offers, &prefix_of, &conditions);
        }
        self.add_step("plan", json!({}), &[]);
    }

    fn add_scheduler(&mut self, statement_count: usize) {
        let meaning = "Have isl's scheduler replace the loops before they are planned.";
        let switch = self.add_own_parameter("reschedule", meaning, json!([false, true]));
        let place = self.starts[2].len();
        self.set_start(2, place, &switch, true);
        let mut options = Map::new();
        for (option, meaning, values) in scheduler_options() {
            let is_about_fusion = matches!(option, "schedule-serialize-sccs" | "schedule-maximize-band-depth");
            if statement_count > 1 || !is_about_fusion {
                options.insert(option.to_owned(), self.add_own_parameter(option, meaning, values).into());
            }
        }
        if let Some(Value::String(apart)) = options.get("schedule-serialize-sccs") {
            self.set_start(2, place + 1, &switch, true);
            self.set_start(2, place + 1, apart, true);
        }
        self.add_step("schedule", json!({"isl": options}), &[switch]);
    }

    fn add_nest(&mut self, nest: &NestSurvey, offers: &[&Offer], prefix_of: &dyn Fn(&str) -> String, outer: &[String]) {
        let prefix = prefix_of(&nest.name);
        let what = nest.description.as_deref().map_or(String::new(), |words| format!(": {words}"));
        self.owner = format!("{}, line {}{what}", nest.name, nest.line);
        let conditions_of = |offer: &Offer, is_own: bool| -> Vec<String> {
            let tests = offer.unless.iter().filter(|(name, _)| is_own || *name != nest.name);
            let tests = tests.map(|(name, scheme)| format!("{}SCHEME != '{scheme}'", prefix_of(name)));
            outer.iter().cloned().chain(tests).collect()
        };
        let schemes = schemes_of(nest);
        if let (Some(first), true) = (offers.first(), schemes.len() > 1) {
            let meaning = "The scheme of the nest. `tune inspect` says why no other applies.";
            let name =
                self.add_parameter(format!("{prefix}SCHEME"), meaning, schemes.iter().map(|it| json!(it)).collect());
            for (place, scheme) in schemes[1..].iter().enumerate() {
                self.set_start(0, place, &name, *scheme);
            }
            self.add_step("choose", json!({"nest": nest.name, "scheme": name}), &conditions_of(first, false));
        }
        for offer in offers.iter().filter(|offer| !offer.parameters.is_empty()) {
            let mut keys = json!({"nest": nest.name});
            for parameter in &offer.parameters {
                keys[parameter.key] = self.add_key(&prefix, offer.scheme, parameter).into();
            }
            let mut conditions = conditions_of(offer, offer.scheme.is_none());
            if let (Some(scheme), true) = (offer.scheme, schemes.len() > 1) {
                conditions.push(format!("{prefix}SCHEME == '{scheme}'"));
            }
            self.add_step("choose", keys, &conditions);
        }
    }

    /// The schemes of a nest share a parameter that they declare alike. Otherwise a later one has its name in it.
    fn add_key(&mut self, prefix: &str, scheme: Option<&str>, parameter: &Parameter) -> String {
        let (key, scheme) = (upper_case(parameter.key), upper_case(scheme.unwrap_or("outer")));
        let name = format!("{prefix}{key}");
        let is_same = |it: &Entry| it.name == name && it.values == parameter.values && it.meaning == parameter.meaning;
        let name = if self.space.has(&name) && !self.space.parameters.iter().any(is_same) {
            format!("{prefix}{scheme}_{key}")
        } else {
            name
        };
        if !self.space.has(&name) {
            self.add_parameter(name.clone(), parameter.meaning, parameter.values.clone());
        }
        if parameter.key == "parallel" {
            self.set_start(1, 0, &name, false);
        }
        name
    }

    /// Each format has nests of its own, so the keys are those of the whole `plan`.
    fn add_formats(&mut self, parameters: &[Parameter]) {
        let format =
            self.add_own_parameter("format", "How the matrix is stored.", json!(["none", "csr", "bcsr", "ell", "dia"]));
        let sides = json!([1, 2, 3, 4, 6, 8]);
        let rows = self.add_own_parameter("block_rows", "The rows of a block of `bcsr`.", sides.clone());
        let columns = self.add_own_parameter("block_columns", "The columns of a block of `bcsr`.", sides);
        // An export that inspected the matrix in every call would be far slower than the original, hence `only_kept`.
        let blocked = json!({"format": "bcsr", "block": [rows, columns], "only_kept": true});
        self.add_step("sparse", blocked, &[format!("{format} == 'bcsr'")]);
        self.add_step(
            "sparse",
            json!({"format": format, "only_kept": true}),
            &[format!("{format} not in ['bcsr', 'none']")],
        );
        let mut keys = json!({});
        for parameter in parameters {
            keys[parameter.key] = self.add_key(&self.prefix.clone(), None, parameter).into();
        }
        self.add_step("plan", keys.clone(), &[]);

        let starts = [("bcsr", 3), ("bcsr", 2), ("bcsr", 4), ("bcsr", 6), ("csr", 1), ("ell", 1), ("dia", 1)];
        for (place, (name, side)) in starts.into_iter().enumerate() {
            self.set_start(0, place, &format, name);
            self.set_start(0, place, &rows, side);
            self.set_start(0, place, &columns, side);
            // Rows are much work each, so their tiles are short.
            for (key, value) in [("vectorize", json!(false)), ("tile_inner", json!(32))] {
                if let Some(parameter) = keys[key].as_str().filter(|_| name.ends_with("csr")) {
                    self.set_start(0, place, parameter, value);
                }
            }
        }
    }
}

/// The steps of a trial in the automatic space of release 0.1.0, which had one `plan` for each region. Its parameters
/// were the keys of that, the options of isl and the sparse format, in capitals.
pub fn released_steps(program: &Program, trial: &Map<String, Value>) -> Vec<Value> {
    let mut steps = Vec::new();
    for region in &program.regions {
        let prefix = region_prefix(program, region);
        let own =
            trial.iter().filter_map(|(name, value)| Some((name.strip_prefix(&prefix)?.to_lowercase(), value.clone())));
        let mut keys: Map<String, Value> = own.collect();
        let [format, rows, columns] = ["format", "block_rows", "block_columns"].map(|key| keys.shift_remove(key));
        if let Some(format) = format.filter(|format| format != "none") {
            let block = if format == "bcsr" { json!([rows, columns]) } else { json!([1, 1]) };
            steps.push(json!({"sparse": {"format": format, "block": block, "only_kept": true}, "in": region.name}));
        }
        let mut options = Map::new();
        for (option, ..) in scheduler_options() {
            options
                .extend(keys.shift_remove(&upper_case(option).to_lowercase()).map(|value| (option.to_owned(), value)));
        }
        if keys.shift_remove("reschedule") == Some(json!(true)) {
            steps.push(json!({"schedule": {"isl": options}, "in": region.name}));
        }
        // The space left out the keys of these schemes where it had no use for them, and they were then off.
        for key in ["diamond", "block_side", "transpose"] {
            keys.entry(key).or_insert(json!(0));
        }
        steps.push(json!({"plan": keys, "in": region.name}));
    }
    steps
}
