//! How users write a step: reading it, showing it, and its JSON Schema.

use super::{Action, Step};
use crate::{Error, Result, refuse};
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

const OTHER_SPELLINGS: [(&str, &str); 3] =
    [("vectorise", "vectorize"), ("parallelize", "parallel"), ("parallelise", "parallel")];
/// The steps in which a name alone stands for `{loop: name}`.
const OF_ONE_LOOP: [&str; 3] = ["vectorize", "simd", "parallel"];
/// The keys in which a name alone stands for a list.
const OF_NAMES: [&str; 2] = ["fuse", "in"];

impl Step {
    /// Reads `{name: arguments}`, perhaps with `in`.
    pub fn from_value(value: Value) -> Result<Step> {
        let Value::Object(entries) = value else {
            refuse!("a step is a name with its arguments, as in `tile: {{i: 32}}`")
        };
        let mut entries: Map<String, Value> = entries.into_iter().map(in_full).collect();
        let within = entries.shift_remove("in").map_or(Ok(Vec::new()), |names| read("`in`", names))?;
        let [name] = &entries.keys().collect::<Vec<_>>()[..] else {
            let keys = entries.keys().map(|key| format!("`{key}`")).collect::<Vec<_>>().join(", ");
            refuse!("a step has one name, and perhaps `in` and `when`, but this one has the keys {keys}");
        };
        Ok(Step { action: read(&format!("in `{name}`"), Value::Object(entries))?, within })
    }
}

fn in_full((key, value): (String, Value)) -> (String, Value) {
    let key = OTHER_SPELLINGS.iter().find(|(other, _)| *other == key).map_or(key, |(_, usual)| (*usual).to_owned());
    let value = match value {
        Value::String(name) if OF_ONE_LOOP.contains(&key.as_str()) => json!({"loop": name}),
        Value::String(name) if OF_NAMES.contains(&key.as_str()) => json!([name]),
        other => other,
    };
    (key, value)
}

fn read<T: serde::de::DeserializeOwned>(what: &str, value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|error| Error::misread(what, &error))
}

/// The JSON Schema of what `Step::from_value` reads. It has no references.
pub fn step_schema() -> Value {
    let generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    let actions = generator.into_root_schema_for::<Action>().to_value();
    let within = json!({"type": "array", "items": {"type": "string"}});
    let within =
        json!({"description": "Limits the step to these statements and regions.", "properties": {"in": within}});
    let mut keys = Map::new();
    for entry in actions["oneOf"].as_array().into_iter().flatten().chain([&within]) {
        for (key, arguments) in entry["properties"].as_object().into_iter().flatten() {
            let has_short_form = OF_ONE_LOOP.iter().chain(&OF_NAMES).any(|name| name == key);
            let mut schema =
                if has_short_form { json!({"anyOf": [{"type": "string"}, arguments]}) } else { arguments.clone() };
            schema["description"] = entry["description"].clone();
            keys.insert(key.clone(), schema);
        }
    }
    for (other, usual) in OTHER_SPELLINGS {
        keys.insert(other.to_owned(), keys[usual].clone());
    }
    json!({"type": "object", "properties": keys, "additionalProperties": false, "minProperties": 1})
}

impl std::fmt::Display for Step {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let json = serde_json::to_string(&self.action).map_err(|_| std::fmt::Error)?;
        let plain = json[1..json.len() - 1].replace('"', "").replace(':', ": ").replace(',', ", ");
        out.write_str(match self.action {
            Action::Schedule { .. } => "schedule",
            Action::Plan(_) => "plan",
            Action::Choose(_) => "choose",
            _ => &plain,
        })
    }
}
