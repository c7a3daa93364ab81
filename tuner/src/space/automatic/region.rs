//! Adds the parameters, steps and starts of one region to the automatic space.

use super::{Automatic, Entry, region_prefix, scheduler_options, upper_case};
use loopsmith_engine::{NO_SPECIAL_SCHEME, NestSurvey, Offer, Parameter, Program, Region, Survey};
use serde_json::{Map, Value, json};

/// isl's scheduler takes too long on regions with more statements.
const MAX_STATEMENTS_TO_RESCHEDULE: usize = 30;

/// The groups of the starts after the first guess, in the order in which they are tried.
const OTHER_SCHEMES: usize = 0;
const NO_THREADS: usize = 1;
const OTHER_LOOPS: usize = 2;

/// The steps that are being added for one region.
pub struct RegionPart<'a> {
    space: &'a mut Automatic,
    region: &'a Region,
    prefix: String,
    owner: String,
    /// The starts after the first guess, by group.
    starts: [Vec<Map<String, Value>>; 3],
}

/// Those whose time may count. A nest that is much less deep than another, or only fills an array, keeps its first guess.
pub fn searched_nests(survey: &Survey) -> Vec<&NestSurvey> {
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

impl<'a> RegionPart<'a> {
    pub fn new(space: &'a mut Automatic, program: &Program, region: &'a Region) -> Self {
        let owner = format!("{}: {} at line {}", region.name, region.function, region.place.line);
        RegionPart { space, region, prefix: region_prefix(program, region), owner, starts: Default::default() }
    }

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

    pub fn add_step(&mut self, name: &str, arguments: Value, conditions: &[String]) {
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

    pub fn merge_starts(self) {
        for (place, start) in (1..).zip(self.starts.concat()) {
            self.space.starts.resize(self.space.starts.len().max(place + 1), Map::new());
            self.space.starts[place].extend(start);
        }
    }

    pub fn add_survey(&mut self, survey: &Survey, has_one_nest: bool) {
        let mut conditions = Vec::new();
        if !survey.rewrites.is_empty() {
            let meaning = "Rewrite the statements into the spelling that schemes know best.";
            let switch = self.add_own_parameter("normalise", meaning, json!([true, false]));
            self.add_step("normalise", json!(survey.rewrites), std::slice::from_ref(&switch));
            self.add_step("normalise", json!([]), &[format!("not {switch}")]);
            self.set_start(OTHER_LOOPS, 0, &switch, false);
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
        let place = self.starts[OTHER_LOOPS].len();
        self.set_start(OTHER_LOOPS, place, &switch, true);
        let mut options = Map::new();
        for (option, meaning, values) in scheduler_options() {
            let is_about_fusion = matches!(option, "schedule-serialize-sccs" | "schedule-maximize-band-depth");
            if statement_count > 1 || !is_about_fusion {
                options.insert(option.to_owned(), self.add_own_parameter(option, meaning, values).into());
            }
        }
        if let Some(Value::String(apart)) = options.get("schedule-serialize-sccs") {
            self.set_start(OTHER_LOOPS, place + 1, &switch, true);
            self.set_start(OTHER_LOOPS, place + 1, apart, true);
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
                self.set_start(OTHER_SCHEMES, place, &name, *scheme);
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
            self.set_start(NO_THREADS, 0, &name, false);
        }
        name
    }

    /// Each format has nests of its own, so the keys are those of the whole `plan`.
    pub fn add_formats(&mut self, parameters: &[Parameter]) {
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
            self.set_start(OTHER_SCHEMES, place, &format, name);
            self.set_start(OTHER_SCHEMES, place, &rows, side);
            self.set_start(OTHER_SCHEMES, place, &columns, side);
            // Rows are much work each, so their tiles are short.
            for (key, value) in [("vectorize", json!(false)), ("tile_inner", json!(32))] {
                if let Some(parameter) = keys[key].as_str().filter(|_| name.ends_with("csr")) {
                    self.set_start(OTHER_SCHEMES, place, parameter, value);
                }
            }
        }
    }
}
