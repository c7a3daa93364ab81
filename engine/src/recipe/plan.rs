//! The arguments of the `plan` and `choose` steps. Most keys are declared by the schemes that read them.

use super::{Memory, Target};
use crate::math::Name;
use crate::plan::{Key, NO_SPECIAL_SCHEME, all_keys, schemes_for};
use crate::{Error, Result, refuse};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// The choices that are left open when each nest is given a scheme. A key that is left out has its first guess.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, remote = "Self")]
#[schemars(transform = add_declared_keys)]
pub struct Plan {
    /// In `choose`, the main statement of the nest, as `tune inspect` shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nest: Option<Name>,
    /// The scheme to use where it applies. Where it does not, and with `none`, a nest gets one of the general schemes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheme: Option<String>,
    /// A size for each tiled loop, outermost first. If it is given, the tile sizes by role are not used.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tile: Vec<i64>,
    /// The blocks along each axis, x last; one for each tile if left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub grid: Vec<i64>,
    /// Overrides the choice of memory for these arrays.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub placement: BTreeMap<Name, Memory>,
    /// The declared keys that are given.
    #[serde(flatten)]
    #[schemars(skip)]
    pub values: Map<String, Value>,
}

static KEY_NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let own = ["nest", "scheme", "tile", "grid", "placement"];
    all_keys().map(|key| key.name).chain(own).collect::<BTreeSet<_>>().into_iter().collect()
});

static SCHEME_NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let all = [Target::Cpu, Target::Cuda].into_iter().flat_map(schemes_for).map(|scheme| scheme.name);
    all.chain([NO_SPECIAL_SCHEME]).collect::<BTreeSet<_>>().into_iter().collect()
});

impl Serialize for Plan {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        Plan::serialize(self, serializer)
    }
}

/// Refuses a key or a scheme that is not declared, and a value of the wrong kind.
impl<'de> Deserialize<'de> for Plan {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Plan, D::Error> {
        let plan = Plan::deserialize(deserializer)?;
        for (name, value) in &plan.values {
            let key =
                all_keys().find(|key| key.name == name).ok_or_else(|| D::Error::unknown_field(name, &KEY_NAMES))?;
            key.check(value).map_err(D::Error::custom)?;
        }
        match plan.scheme.as_deref().filter(|name| !SCHEME_NAMES.contains(name)) {
            Some(unknown) => Err(D::Error::unknown_variant(unknown, &SCHEME_NAMES)),
            None => Ok(plan),
        }
    }
}

/// Where schemes give one name several meanings, the description has them all.
fn add_declared_keys(schema: &mut Schema) {
    let mut generator: SchemaGenerator =
        schemars::generate::SchemaSettings::draft07().with(|it| it.inline_subschemas = true).into_generator();
    let mut properties = schema.remove("properties").unwrap_or_default();
    for key in all_keys() {
        let meanings: BTreeSet<&str> = all_keys().filter(|it| it.name == key.name).map(|it| it.meaning).collect();
        properties[key.name] = key.schema(&mut generator).to_value();
        properties[key.name]["description"] = Vec::from_iter(meanings).join("\n").into();
    }
    properties["scheme"]["enum"] = SCHEME_NAMES.clone().into();
    schema.insert("properties".to_owned(), properties);
    schema.insert("additionalProperties".to_owned(), false.into());
}

impl Plan {
    pub fn read(keys: Value) -> Result<Plan> {
        serde_json::from_value(keys).map_err(|error| Error::misread("in `plan`", &error))
    }

    /// One that keeps close to the original loops: no blocks and no tiles over time.
    pub fn conservative() -> Plan {
        let keys = serde_json::json!({"block_side": 0, "diamond": 0, "stream": 1, "rows": 4, "columns": 2});
        Plan::read(keys).expect("the keys are declared")
    }

    pub(crate) fn with(mut self, key: &Key, value: impl Into<Value>) -> Plan {
        self.values.insert(key.name.to_owned(), value.into());
        self
    }

    /// This plan, but for what `other` gives.
    pub fn overridden_by(mut self, other: &Plan) -> Plan {
        self.scheme = other.scheme.clone().or(self.scheme);
        for (own, theirs) in [(&mut self.tile, &other.tile), (&mut self.grid, &other.grid)] {
            if !theirs.is_empty() {
                own.clone_from(theirs);
            }
        }
        self.placement.extend(other.placement.clone());
        self.values.extend(other.values.clone());
        self
    }

    /// Refuses a number that is negative or beyond any use.
    pub fn check_ranges(&self) -> Result<()> {
        const MOST: u64 = 1 << 20;
        for (key, value) in serde_json::json!(self).as_object().into_iter().flatten() {
            let mut items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
            if let Some(bad) = items.find(|it| it.is_number() && it.as_u64().is_none_or(|number| number > MOST)) {
                refuse!("`{key}` takes whole numbers from 0 to {MOST}, not {bad}");
            }
        }
        Ok(())
    }
}
