//! The JSON Schemas of the YAML files, for editors. The readers take their keys from here, so the two agree.

use crate::yaml;
use clap::ValueEnum;
use loopsmith_engine::step_schema;
use serde_json::{Value, json};
use std::sync::OnceLock;

#[derive(Clone, Copy, ValueEnum)]
pub enum Schema {
    Space,
    Recipe,
    Jobs,
}

impl Schema {
    /// Without the steps, which the engine describes.
    fn outline(self) -> &'static Value {
        static PARSED: [OnceLock<Value>; 3] = [const { OnceLock::new() }; 3];
        let text = [include_str!("space.yaml"), include_str!("recipe.yaml"), include_str!("jobs.yaml")][self as usize];
        PARSED[self as usize].get_or_init(|| yaml::parse("schema", text).expect("the schemas are YAML").value())
    }

    pub fn keys(self) -> Vec<String> {
        self.keys_at("")
    }

    /// Those of the mapping whose schema is at this JSON pointer.
    pub fn keys_at(self, pointer: &str) -> Vec<String> {
        let keys = self.outline().pointer(pointer).and_then(|schema| schema["properties"].as_object());
        keys.expect("the pointer leads to a mapping").keys().cloned().collect()
    }

    pub fn whole(self) -> Value {
        let (mut schema, mut step) = (self.outline().clone(), step_schema());
        match self {
            Schema::Jobs => return schema,
            Schema::Recipe => {}
            Schema::Space => {
                allow_holes(&mut step);
                let when = "An expression of the parameters. The step is left out where it is false.";
                step["properties"]["when"] = json!({"description": when, "type": ["string", "boolean"]});
            }
        }
        schema["definitions"]["step"] = step;
        schema
    }
}

/// Lets text, which may be an expression of the parameters, stand for each value inside `schema`.
fn allow_holes(schema: &mut Value) {
    let open = |inner: &mut Value| {
        allow_holes(inner);
        if let Some(keywords) =
            inner.as_object_mut().filter(|it| it.get("type").is_none_or(|ty| ty != "string") || it.contains_key("enum"))
        {
            let description = keywords.shift_remove("description");
            *inner = json!({"anyOf": [inner.take(), {"type": "string"}]});
            description.into_iter().for_each(|text| inner["description"] = text);
        }
    };
    for (keyword, inner) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(each)) => each.values_mut().for_each(open),
            ("items" | "additionalProperties", inner) => open(inner),
            ("anyOf", Value::Array(each)) => each.iter_mut().for_each(allow_holes),
            _ => {}
        }
    }
}
