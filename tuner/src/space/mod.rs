//! A search space: parameters, constraints, and a recipe with holes. The short form and the automatic space lower to it.

pub mod automatic;
mod circuit;

mod load;
mod parts;
mod points;
mod scripted;

pub use parts::Part;
pub use points::Points;
pub use scripted::Scripted;

use crate::expression::Expression;
use crate::input::Input;
use loopsmith_engine::{Action, Error, Interface, Place, Result, Step, Values};
use loopsmith_search::{Parameter, Point};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

pub struct Space {
    pub sizes: Vec<(String, i64, Place)>,
    pub inputs: Vec<(String, Input, Place)>,
    pub parameters: Vec<Parameter>,
    constraints: Vec<Constraint>,
    steps: Vec<Template>,
    /// If there is one, it gives the steps.
    pub script: Option<Scripted>,
    /// The points to try first.
    pub starts: Vec<Point>,
    /// The values of the sizes, which expressions may use.
    pub known: Values,
    /// Options for every `schedule` step, over its own.
    pub isl: BTreeMap<String, Value>,
    /// The space as written, without comments and layout.
    pub content: Value,
    pub is_automatic: bool,
    /// What each parameter does, where the space says so.
    pub meanings: BTreeMap<String, String>,
}

#[derive(Clone)]
struct Constraint {
    test: Expression,
    place: Place,
}

struct Template {
    step: Value,
    /// The parameters that `step` uses.
    holes: Vec<usize>,
    when: Option<Expression>,
    place: Place,
}

/// The steps at one point, each with its place in the space's file.
pub struct Instance {
    pub steps: Vec<Step>,
    pub places: Vec<Place>,
}

impl Instance {
    /// Keeps the steps off those of `regions` that never run, since nothing could check them there.
    pub fn confined_to(mut self, running: &[String], regions: &[Interface]) -> Instance {
        let is_idle = |name: &String| regions.iter().any(|region| region.name == *name && !running.contains(name));
        for step in self.steps.iter_mut().filter(|_| running.len() < regions.len()) {
            if step.within.is_empty() {
                step.within = running.to_vec();
            } else if step.within.iter().all(is_idle) {
                step.action = Action::Permute(Vec::new());
            }
        }
        self
    }
}

/// `error`, at the place of the step that it blames.
pub fn at_step(error: Error, places: &[Place]) -> Error {
    match error.step.and_then(|step| places.get(step)) {
        Some(place) => Error { place: Some(place.clone()), ..error },
        None => error,
    }
}

fn value_of(parameters: &[Parameter], known: &Values, point: &Point, name: &str) -> Option<Value> {
    match parameters.iter().zip(point).find(|(parameter, _)| parameter.name == name) {
        Some((parameter, choice)) => Some(parameter.values[*choice].clone()),
        None => known.get(name).map(|size| (*size).into()),
    }
}

impl Space {
    fn value_of(&self, point: &Point, name: &str) -> Option<Value> {
        value_of(&self.parameters, &self.known, point, name)
    }

    /// The space's own sizes, overridden by `given`.
    pub fn sizes_with(&self, given: &[(String, i64)]) -> Values {
        self.sizes.iter().map(|(name, value, _)| (name.clone(), *value)).chain(given.to_vec()).collect()
    }

    pub fn describe(&self, point: &Point) -> Map<String, Value> {
        self.parameters
            .iter()
            .zip(point)
            .map(|(parameter, choice)| (parameter.name.clone(), parameter.values[*choice].clone()))
            .collect()
    }

    /// The inverse of [`Space::describe`].
    pub fn find(&self, values: &Map<String, Value>) -> Option<Point> {
        self.parameters
            .iter()
            .map(|parameter| parameter.values.iter().position(|value| Some(value) == values.get(&parameter.name)))
            .collect()
    }

    pub fn instantiate(&self, point: &Point) -> Result<Instance> {
        if let Some(script) = &self.script {
            return script.instance(&self.describe(point));
        }
        let mut instance = Instance { steps: Vec::new(), places: Vec::new() };
        for template in &self.steps {
            let is_on = template.when.as_ref().map_or(Ok(true), |test| test.holds(&|name| self.value_of(point, name)));
            if is_on.map_err(|why| Error::refused(format!("in `when`: {why}")).at(template.place.clone()))? {
                instance.steps.push(self.step(template, point)?);
                instance.places.push(template.place.clone());
            }
        }
        Ok(instance)
    }

    fn step(&self, template: &Template, point: &Point) -> Result<Step> {
        let filled = self.fill(&template.step, point).map_err(Error::refused);
        let read = filled
            .and_then(Step::from_value)
            .map_err(|error| self.misspelling_in(&template.step, &error).unwrap_or(error));
        let mut step = read.map_err(|error| error.at(template.place.clone()))?;
        if let Action::Schedule { isl, .. } = &mut step.action {
            isl.extend(self.isl.clone());
        }
        Ok(step)
    }

    /// The unknown parameter, if `error` is about text that stands where `template` cannot take any.
    fn misspelling_in(&self, template: &Value, error: &Error) -> Option<Error> {
        match template {
            Value::String(text) if error.message.contains(&format!("string {template}")) => {
                let (hole, known) = (Expression::parse(text).ok()?, self.parameters.iter().map(|it| &it.name));
                let unknown = hole.names().into_iter().find(|name| !self.known.contains_key(*name))?;
                Some(Error::unknown("parameter", unknown, known))
            }
            Value::Array(items) => items.iter().find_map(|item| self.misspelling_in(item, error)),
            Value::Object(entries) => entries.values().find_map(|value| self.misspelling_in(value, error)),
            _ => None,
        }
    }

    /// `template`, with each text that is an expression of parameters replaced by its value.
    fn fill(&self, template: &Value, point: &Point) -> std::result::Result<Value, String> {
        let is_parameter = |name: &&str| self.parameters.iter().any(|parameter| parameter.name == *name);
        Ok(match template {
            Value::String(text) => match Expression::parse(text) {
                Ok(hole) if hole.names().iter().any(is_parameter) => {
                    hole.evaluate(&|name| self.value_of(point, name)).map_err(|why| format!("in `{text}`: {why}"))?
                }
                _ => template.clone(),
            },
            Value::Array(items) => {
                items.iter().map(|item| self.fill(item, point)).collect::<std::result::Result<_, _>>()?
            }
            Value::Object(entries) => {
                let entry = |(key, value): (&String, &Value)| {
                    let chosen =
                        self.fill(&key.as_str().into(), point).ok().and_then(|name| name.as_str().map(str::to_owned));
                    Ok((chosen.unwrap_or_else(|| key.clone()), self.fill(value, point)?))
                };
                entries.iter().map(entry).collect::<std::result::Result<_, String>>()?
            }
            _ => template.clone(),
        })
    }
}
