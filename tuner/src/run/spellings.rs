//! Finds the point of a trial in the text of its parameters, without parsing that.

use crate::space::Space;
use loopsmith_search::{Parameter, Point};
use rustc_hash::FxHashMap;
use serde_json::Value;

pub struct Spellings<'a> {
    space: &'a Space,
    /// For each parameter, the text before its value, and the position of each value by its text.
    parameters: Vec<(String, FxHashMap<String, usize>)>,
}

impl<'a> Spellings<'a> {
    pub fn of(space: &'a Space) -> Self {
        let spell = |(at, Parameter { name, values }): (usize, &Parameter)| {
            let key = format!("{}{}:", if at == 0 { '{' } else { ',' }, Value::from(name.as_str()));
            (key, values.iter().enumerate().rev().map(|(choice, value)| (value.to_string(), choice)).collect())
        };
        Spellings { space, parameters: space.parameters.iter().enumerate().map(spell).collect() }
    }

    /// `text` is a JSON object. Only one that has been laid out anew is parsed.
    pub fn find(&self, text: &str) -> Option<Point> {
        self.find_as_written(text).or_else(|| self.space.find(&serde_json::from_str(text).ok()?))
    }

    fn find_as_written(&self, mut rest: &str) -> Option<Point> {
        let mut point = Point::with_capacity(self.parameters.len());
        for (key, choices) in &self.parameters {
            rest = rest.strip_prefix(key.as_str())?;
            // A list or a string may have commas of its own.
            let mut ends = rest.bytes().enumerate().filter(|(_, byte)| matches!(byte, b',' | b'}'));
            let (end, choice) = ends.find_map(|(end, _)| Some((end, *choices.get(&rest[..end])?)))?;
            point.push(choice);
            rest = &rest[end..];
        }
        Some(point)
    }
}
