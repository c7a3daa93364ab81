//! What a space may say about the data in an array or a scalar.

mod numpy;

pub use numpy::NumPyArray;

use crate::expression::Expression;
use crate::yaml::Node;
use loopsmith_engine::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::{Path, PathBuf};

#[derive(Clone, Serialize, Deserialize)]
pub enum Input {
    Range(f64, f64),
    Symmetric,
    DiagonallyDominant,
    /// Symmetric and diagonally dominant.
    PositiveDefinite,
    /// Of the sizes, `random`, and the subscripts under [`SUBSCRIPT_NAMES`].
    Expression(Expression),
    File(PathBuf),
}

pub const SUBSCRIPT_NAMES: [&str; 6] = ["i", "j", "k", "l", "i4", "i5"];

impl Input {
    /// A file is looked for from `directory`.
    pub fn read(node: &Node, directory: &Path) -> Result<Input> {
        let text = match node.value() {
            Value::Array(_) => {
                let (low, high): (f64, f64) = node.read("a range is [low, high]")?;
                return if low <= high {
                    Ok(Input::Range(low, high))
                } else {
                    Err(node.error("a range is [low, high]"))
                };
            }
            Value::String(text) => text,
            other => other.to_string(),
        };
        Ok(match text.replace([' ', '-'], "_").as_str() {
            "positive" => Input::Range(0.1, 1.0),
            "symmetric" => Input::Symmetric,
            "diagonally_dominant" => Input::DiagonallyDominant,
            "positive_definite" => Input::PositiveDefinite,
            _ if text.ends_with(".npy") => Input::File(directory.join(text)),
            _ => Input::Expression(Expression::parse(&text).map_err(|why| node.error(format!("in `{text}`: {why}")))?),
        })
    }

    /// Checks the names in an expression, and that a file can be read.
    pub fn validate(&self, sizes: &[&str]) -> Result<()> {
        let properties = ["random", "positive", "symmetric", "diagonally_dominant", "positive_definite"];
        match self {
            Input::Expression(expression) => {
                let known = [sizes, &SUBSCRIPT_NAMES, &properties[..1]].concat();
                let unknown = expression.names().into_iter().find(|name| !known.contains(name));
                unknown.map_or(Ok(()), |name| Err(Error::unknown("name", name, known.iter().chain(&properties))))
            }
            Input::File(path) => NumPyArray::open(path).map(drop).map_err(|error| Error::refused(format!("{error:#}"))),
            _ => Ok(()),
        }
    }
}
