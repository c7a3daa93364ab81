//! The two ways in which the engine fails: it refuses the input, or it has a fault of its own.

use serde::{Deserialize, Serialize};
use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// A line in one of the user's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The input is malformed, or asks for something that cannot be done.
    Refused,
    /// A recipe names a loop, array or statement that does not exist.
    UnknownName,
    /// A fault in Loopsmith.
    Internal,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    pub cause: Cause,
    pub message: String,
    pub place: Option<Place>,
    /// The position in the recipe of the step to blame.
    pub step: Option<usize>,
}

impl Error {
    fn new(cause: Cause, message: String) -> Self {
        Error { cause, message, place: None, step: None }
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Error::new(Cause::Refused, message.into())
    }

    /// The input asks for a part of the program that is not there.
    pub fn missing(message: impl Into<String>) -> Self {
        Error::new(Cause::UnknownName, message.into())
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Error::new(Cause::Internal, format!("internal fault: {}", message.into()))
    }

    /// `name` is no `what` (loop, array, key…); `known` are those that exist.
    pub fn unknown<S: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = S>) -> Self {
        let mut known: Vec<String> = known.into_iter().map(|each| each.as_ref().to_owned()).collect();
        known.sort();
        known.dedup();
        let likeness = |other: &&String| (strsim::jaro_winkler(name, other) * 100.0) as u32;
        let advice = match known.iter().max_by_key(likeness) {
            Some(nearest) if likeness(&nearest) > 85 => format!("did you mean `{nearest}`?"),
            Some(_) => format!("choose from {}", known.join(", ")),
            None => "there are none".to_owned(),
        };
        Error::missing(format!("unknown {what} `{name}`; {advice}"))
    }

    /// A value is not what `what` must be. A key or a choice that serde does not know gets the nearest that it does.
    pub fn misread(what: &str, error: &serde_json::Error) -> Self {
        let text = error.to_string();
        let kinds = [("unknown field ", "key"), ("unknown variant ", "name")];
        let mut quoted = text.split('`').skip(1).step_by(2);
        let cause = match (kinds.iter().find(|(start, _)| text.starts_with(start)), quoted.next()) {
            (Some((_, kind)), Some(name)) => Error::unknown(kind, name, quoted).message,
            _ => ["i64", "usize"]
                .iter()
                .fold(text.clone(), |text, ty| text.replace(&format!("expected {ty}"), "expected a whole number")),
        };
        Error::refused(format!("{what}: {cause}"))
    }

    /// Sets the place, unless a more exact one is known already.
    pub fn at(mut self, place: Place) -> Self {
        self.place.get_or_insert(place);
        self
    }

    /// Blames a step, unless one is blamed already.
    pub fn in_step(mut self, step: usize) -> Self {
        self.step.get_or_insert(step);
        self
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(out, "{place}: ")?;
        }
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Returns from the function with a refusal, formatted as by `format!`.
#[macro_export]
macro_rules! refuse {
    ($($argument:tt)*) => { return Err($crate::Error::refused(format!($($argument)*)).into()) };
}
