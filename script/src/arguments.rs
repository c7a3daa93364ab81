//! The arguments of a command, as a script gives them and as the command reads them.

use loopsmith_engine::{Error, Result, refuse};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

#[derive(Clone, Default, Deserialize)]
pub struct Arguments {
    pub listed: Vec<Value>,
    #[serde(default)]
    pub named: Map<String, Value>,
}

/// Lua computes whole numbers as floats.
fn with_integers(value: &Value) -> Value {
    match value {
        Value::Number(number) => number
            .as_f64()
            .filter(|it| number.is_f64() && it.fract() == 0.0)
            .map_or(value.clone(), |it| json!(it as i64)),
        Value::Array(items) => items.iter().map(with_integers).collect(),
        Value::Object(entries) => entries.iter().map(|(key, value)| (key.clone(), with_integers(value))).collect(),
        _ => value.clone(),
    }
}

impl Arguments {
    pub fn of(listed: Vec<Value>) -> Arguments {
        Arguments { listed, named: Map::new() }
    }

    /// Names the arguments after `parameters`, as in `s l size=1`. A leading `s?` is 0 unless a number comes first, and
    /// `*` takes anything.
    pub fn bind(mut self, parameters: &str) -> Result<Arguments> {
        self.listed = self.listed.iter().map(with_integers).collect();
        if parameters == "*" {
            return Ok(self);
        } else if parameters.starts_with("s?")
            && !self.listed.first().is_some_and(|it| it.is_number() || it.is_null())
            && !self.named.contains_key("s")
        {
            self.listed.insert(0, 0.into());
        }
        let parameters = parameters.replace('?', "=0");
        let all: Vec<(&str, &str)> =
            parameters.split_whitespace().map(|it| it.split_once('=').unwrap_or((it, ""))).collect();
        let usage = || format!("the arguments are ({})", parameters.replace(' ', ", "));
        if let Some(key) =
            self.named.keys().find(|key| !all.iter().skip(self.listed.len()).any(|(name, _)| name == key))
        {
            refuse!("`{key}` is unknown or given twice; {}", usage());
        } else if self.listed.len() > all.len() {
            refuse!("{} arguments are too many; {}", self.listed.len(), usage());
        }
        for (at, (name, default)) in all.iter().enumerate() {
            let given = self.listed.get(at).or(self.named.get(*name)).filter(|it| !it.is_null()).map(with_integers);
            let Some(value) = given.or_else(|| serde_json::from_str(default).ok()) else {
                refuse!("`{name}` is missing; {}", usage())
            };
            self.named.insert((*name).to_owned(), value);
        }
        Ok(self)
    }

    /// One item may stand for a list, 0 and 1 for truths, and an empty table for an empty list or the reverse.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let value = self.named.get(name).cloned().unwrap_or_default();
        let other = match &value {
            Value::Object(entries) if entries.is_empty() => json!([]),
            Value::Array(items) if items.is_empty() => json!({}),
            Value::Number(number) => json!(number.as_i64() != Some(0)),
            _ => value.clone(),
        };
        T::deserialize(&value).or_else(|error| {
            let second = T::deserialize(&other).or_else(|_| T::deserialize(json!([value])));
            second.map_err(|_| Error::refused(format!("the argument `{name}` cannot be {value}: {error}")))
        })
    }
}
