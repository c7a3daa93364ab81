//! Which parameters have an effect on what: the conditions of each, and the parts of a space that are independent.

use super::circuit::used_by;
use super::{Points, Space, Template};
use crate::expression::Expression;
use loopsmith_engine::{Program, Region};
use serde_json::Value;
use std::collections::BTreeSet;

/// Some regions, with the parameters that decide their code and no other's.
pub struct Part {
    /// Positions among the space's parameters.
    pub parameters: Vec<usize>,
    /// The regions, and their statements.
    pub names: Vec<String>,
    pub points: Points,
}

fn names_of(region: &Region) -> impl Iterator<Item = &String> {
    region.model.statements.iter().map(|statement| &statement.name).chain([&region.name])
}

impl Space {
    /// The parameters that fill holes in `template`.
    pub(super) fn holes(&self, template: &Value) -> Vec<usize> {
        let in_text = |text: &str| Expression::parse(text).map_or(Vec::new(), |hole| used_by(&hole, &self.parameters));
        match template {
            Value::String(text) => in_text(text),
            Value::Array(items) => items.iter().flat_map(|item| self.holes(item)).collect(),
            Value::Object(entries) => {
                entries.iter().flat_map(|(key, it)| [in_text(key), self.holes(it)].concat()).collect()
            }
            _ => Vec::new(),
        }
    }

    fn switches(&self, template: &Template) -> Vec<usize> {
        template.when.iter().flat_map(|test| used_by(test, &self.parameters)).collect()
    }

    /// The conditions of the steps that use a parameter; `None` if it may have an effect anywhere.
    pub(super) fn conditions_of(&self, parameter: usize) -> Option<Vec<Expression>> {
        let is_switch = self.steps.iter().any(|template| self.switches(template).contains(&parameter));
        let users = self.steps.iter().filter(|template| template.holes.contains(&parameter));
        users
            .map(|template| template.when.clone())
            .collect::<Option<Vec<_>>>()
            .filter(|all| !is_switch && !all.is_empty())
    }

    /// At least one part, and each parameter in exactly one.
    pub fn parts(&self, program: &Program) -> Vec<Part> {
        // A region counts as one more parameter, which each step that applies to it uses.
        let first_region = self.parameters.len();
        let of_step = |template: &Template| {
            let within = &template.step["in"];
            let names = within.as_array().map_or(std::slice::from_ref(within), Vec::as_slice);
            let is_open = within.is_null() || names.is_empty() || !self.holes(within).is_empty();
            let applies = |region: &Region| is_open || names_of(region).any(|own| names.iter().any(|it| it == own));
            let regions = program.regions.iter().zip(first_region..).filter(|(it, _)| applies(it)).map(|(_, at)| at);
            let parameters = [self.switches(template), template.holes.clone()].concat();
            if parameters.is_empty() { parameters } else { parameters.into_iter().chain(regions).collect() }
        };
        let of_constraints = self.constraints.iter().map(|constraint| used_by(&constraint.test, &self.parameters));
        let mut groups: Vec<BTreeSet<usize>> = (0..first_region).map(|at| [at].into()).collect();
        for tied in self.steps.iter().map(of_step).chain(of_constraints).filter(|tied| !tied.is_empty()) {
            let joined = groups.extract_if(.., |group| tied.iter().any(|it| group.contains(it))).flatten();
            let joined = joined.chain(tied.iter().copied()).collect();
            groups.push(joined);
        }
        groups.sort();
        let idle: Vec<_> = groups.extract_if(.., |group| group.last() < Some(&first_region)).flatten().collect();
        if groups.len() < 2 {
            groups = vec![(0..first_region + program.regions.len()).collect()];
        }
        groups[0].extend(idle);
        let part = |group: BTreeSet<usize>| {
            let parameters: Vec<usize> = group.range(..first_region).copied().collect();
            let names = group.range(first_region..).flat_map(|at| names_of(&program.regions[at - first_region]));
            Part { points: self.points_of(&parameters), names: names.cloned().collect(), parameters }
        };
        groups.into_iter().map(part).collect()
    }
}

impl Part {
    /// Its share of a point of the whole space.
    pub fn of(&self, point: &[usize]) -> Vec<usize> {
        self.parameters.iter().map(|at| point[*at]).collect()
    }
}
