//! The choices that schemes leave open: how one is declared, and how it gets its value for a nest.

use crate::Machine;
use crate::ir::Type;
use crate::math::Name;
use crate::recipe::{Memory, Plan};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::cell::RefCell;
use std::rc::Rc;

/// A key of the `plan` step. The automatic space, the schema and the manual are made from these declarations.
pub struct Key {
    /// Several schemes may declare one name, for values of the same kind.
    pub name: &'static str,
    /// One sentence, for the user.
    pub meaning: &'static str,
    pub values: Values,
}

/// What the search tries for a key, the first guess first.
pub enum Values {
    /// True and false, with this one first.
    Switch(bool),
    Numbers(&'static [i64]),
    /// The first guess follows from the machine and the nest's widest type.
    Guessed(fn(&Machine, Type) -> i64, &'static [i64]),
    Pairs(&'static [[i64; 2]]),
    Memories(&'static [Memory]),
}

/// A key that has a say in the plan of one nest.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Parameter {
    pub key: &'static str,
    pub meaning: &'static str,
    /// The first guess first.
    pub values: Vec<Value>,
}

/// The parameters that have been read so far. Copies of a planner share one list.
pub type Readings = Rc<RefCell<Vec<Parameter>>>;

/// The values of the keys for one nest.
///
/// The automatic space offers the keys that were read, and no others. So read a key only where its value will change
/// the code, after the tests that do not depend on it.
#[derive(Clone)]
pub struct Keys {
    machine: Machine,
    element: Type,
    given: Rc<Plan>,
    pub readings: Readings,
}

impl Key {
    /// `None` stands for a first guess that depends on the machine.
    pub fn fixed_first_guess(&self) -> Option<Value> {
        match self.values {
            Values::Guessed(..) => None,
            _ => Some(self.choices(&Machine::default(), Type::F64).remove(0)),
        }
    }

    fn choices(&self, machine: &Machine, element: Type) -> Vec<Value> {
        match self.values {
            Values::Switch(first) => vec![json!(first), json!(!first)],
            Values::Numbers(all) => all.iter().map(|it| json!(it)).collect(),
            Values::Guessed(guess, others) => {
                let first = guess(machine, element);
                std::iter::once(&first).chain(others.iter().filter(|it| **it != first)).map(|it| json!(it)).collect()
            }
            Values::Pairs(all) => all.iter().map(|it| json!(it)).collect(),
            Values::Memories(all) => all.iter().map(|it| json!(it)).collect(),
        }
    }

    /// Refuses a value of another kind, and a number that is negative or beyond any use.
    pub fn check(&self, value: &Value) -> serde_json::Result<()> {
        match self.values {
            Values::Switch(_) => serde_json::from_value::<bool>(value.clone()).map(drop),
            Values::Numbers(_) | Values::Guessed(..) => serde_json::from_value::<i64>(value.clone()).map(drop),
            Values::Pairs(_) => serde_json::from_value::<Vec<i64>>(value.clone()).map(drop),
            Values::Memories(_) => serde_json::from_value::<Memory>(value.clone()).map(drop),
        }
    }

    /// The JSON Schema of its values.
    pub fn schema(&self, generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        match self.values {
            Values::Switch(_) => generator.subschema_for::<bool>(),
            Values::Numbers(_) | Values::Guessed(..) => generator.subschema_for::<i64>(),
            Values::Pairs(_) => generator.subschema_for::<Vec<i64>>(),
            Values::Memories(_) => generator.subschema_for::<Memory>(),
        }
    }
}

impl Keys {
    pub fn new(machine: Machine, given: Plan) -> Keys {
        Keys { machine, element: Type::F64, given: Rc::new(given), readings: Readings::default() }
    }

    pub fn for_element(self, element: Type) -> Keys {
        Keys { element, ..self }
    }

    /// What the recipe has said, and what schemes have fixed.
    pub fn given(&self) -> &Plan {
        &self.given
    }

    pub fn given_mut(&mut self) -> &mut Plan {
        Rc::make_mut(&mut self.given)
    }

    /// Sets a key for the nests that a scheme makes, whatever the recipe says. It is then not searched.
    pub fn fix(&mut self, key: &Key, value: impl Into<Value>) {
        self.given_mut().values.insert(key.name.to_owned(), value.into());
    }

    pub fn number(&self, key: &Key) -> i64 {
        self.read(key)
    }

    pub fn switch(&self, key: &Key) -> bool {
        self.read(key)
    }

    /// The value of a key, which the search is then offered.
    pub fn read<T: DeserializeOwned>(&self, key: &Key) -> T {
        self.offer_all(key);
        self.peek(key)
    }

    /// Offers the search a key whose value has turned out to count.
    pub fn offer_all(&self, key: &Key) {
        self.offer(key, key.choices(&self.machine, self.element));
    }

    /// The value of a key that picks one of `count` things by its position.
    pub fn position(&self, key: &Key, count: usize) -> usize {
        self.offer(key, key.choices(&self.machine, self.element).into_iter().take(count).collect());
        self.peek(key)
    }

    /// The value of a key that is not worth a search here.
    pub fn peek<T: DeserializeOwned>(&self, key: &Key) -> T {
        let first_guess = || key.choices(&self.machine, self.element).remove(0);
        let value = self.given.values.get(key.name).cloned().unwrap_or_else(first_guess);
        serde_json::from_value(value).expect("a plan's values are checked when it is read")
    }

    /// Whether a switch that is not worth a search here is on.
    pub fn allows(&self, key: &Key) -> bool {
        self.peek(key)
    }

    /// Whether the recipe has turned a scheme off, by giving 0 for this key of it.
    pub fn is_zero(&self, key: &Key) -> bool {
        self.peek::<i64>(key) == 0
    }

    pub fn placement(&self, array: &Name) -> Option<Memory> {
        self.given.placement.get(array).copied()
    }

    pub fn has_tile_list(&self) -> bool {
        !self.given.tile.is_empty()
    }

    /// The size that `tile` gives the loop at `position` of `count`, if there is such a list. A list that is longer than
    /// the loops here, but fits when the `depth` loops outside are counted, starts with those.
    pub fn listed_tile(&self, depth: usize, position: usize, count: usize) -> Option<i64> {
        let list = &self.given.tile;
        let skipped = if list.len() == depth + count { depth } else { 0 };
        if list.is_empty() { None } else { Some(list.get(skipped + position).copied().unwrap_or(0)) }
    }

    fn offer(&self, key: &Key, values: Vec<Value>) {
        if values.len() > 1 && !self.given.values.contains_key(key.name) {
            self.add_readings([Parameter { key: key.name, meaning: key.meaning, values }]);
        }
    }

    pub fn add_readings(&self, parameters: impl IntoIterator<Item = Parameter>) {
        let mut readings = self.readings.borrow_mut();
        for parameter in parameters {
            if readings.iter().all(|known| known.key != parameter.key) {
                readings.push(parameter);
            }
        }
    }
}
