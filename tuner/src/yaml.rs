//! YAML as a tree whose nodes know their lines, and the flow style in which Loopsmith writes values.

use crate::files::read_text;
use loopsmith_engine::{Error, Place, Result};
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, MapAccess, SeqAccess};
use serde_json::Value;
use serde_saphyr::Spanned;
use std::path::Path;

const MAX_MEBIBYTES: usize = 1;

#[derive(Clone)]
pub struct Node {
    pub place: Place,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Scalar(Value),
    List(Vec<Node>),
    /// Each value has the place of its key.
    Map(Vec<(String, Node)>),
}

pub fn load(path: &Path) -> Result<Node> {
    parse(&path.to_string_lossy(), &read_text(path, MAX_MEBIBYTES)?)
}

pub fn parse(file: &str, text: &str) -> Result<Node> {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    match serde_saphyr::from_str_with_options::<Spanned<Raw>>(text, options) {
        Ok(root) => {
            let root = place(file, root);
            root.check_colons().map(|()| root)
        }
        Err(error) => {
            let line = error.location().map_or(1, |location| location.line() as usize);
            Err(Error::refused(format!("this is not valid YAML: {error}")).at(Place { file: file.to_owned(), line }))
        }
    }
}

fn place(file: &str, raw: Spanned<Raw>) -> Node {
    let at = |line: u64| Place { file: file.to_owned(), line: (line as usize).max(1) };
    let entry = |(key, value): (Spanned<String>, _)| {
        (key.value, Node { place: at(key.referenced.line()), ..place(file, value) })
    };
    let content = match raw.value {
        Raw::Scalar(value) => Content::Scalar(value),
        Raw::List(items) => Content::List(items.into_iter().map(|item| place(file, item)).collect()),
        Raw::Map(entries) => Content::Map(entries.into_iter().map(entry).collect()),
    };
    Node { place: at(raw.referenced.line()), content }
}

impl Node {
    /// `value`, with all its parts at one `place`.
    pub fn of(value: Value, place: &Place) -> Node {
        let content = match value {
            Value::Array(items) => Content::List(items.into_iter().map(|item| Node::of(item, place)).collect()),
            Value::Object(entries) => {
                Content::Map(entries.into_iter().map(|(key, it)| (key, Node::of(it, place))).collect())
            }
            scalar => Content::Scalar(scalar),
        };
        Node { place: place.clone(), content }
    }

    /// YAML reads `{i:4}` as a key without a value.
    fn check_colons(&self) -> Result<()> {
        match &self.content {
            Content::Scalar(_) => Ok(()),
            Content::List(items) => items.iter().try_for_each(Node::check_colons),
            Content::Map(entries) => entries.iter().try_for_each(|(key, node)| match node.content {
                Content::Scalar(Value::Null) if key.contains(':') => {
                    Err(node.error(format!("`{key}` needs a space after its colon")))
                }
                _ => node.check_colons(),
            }),
        }
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::refused(message).at(self.place.clone())
    }

    pub fn value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Node::value).collect(),
            Content::Map(entries) => entries.iter().map(|(key, node)| (key.clone(), node.value())).collect(),
        }
    }

    /// The value as a `T`; `what` names it in the error.
    pub fn read<T: DeserializeOwned>(&self, what: &str) -> Result<T> {
        serde_json::from_value(self.value()).map_err(|error| Error::misread(what, &error).at(self.place.clone()))
    }

    /// The items of a list. Nothing is an empty list, and anything else is its own only item.
    pub fn items(&self) -> &[Node] {
        match &self.content {
            Content::List(items) => items,
            Content::Scalar(Value::Null) => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn entries(&self, what: &str) -> Result<&[(String, Node)]> {
        match &self.content {
            Content::Map(entries) => Ok(entries),
            Content::Scalar(Value::Null) => Ok(&[]),
            _ => Err(self.error(format!("{what} must be a mapping of `name: value` pairs"))),
        }
    }

    /// Checks that this is a mapping with no keys but `known`.
    pub fn with_keys(&self, what: &str, known: &[impl AsRef<str>]) -> Result<&Node> {
        match self.entries(what)?.iter().find(|(key, _)| !known.iter().any(|it| it.as_ref() == key)) {
            Some((key, node)) => Err(Error::unknown("key", key, known).at(node.place.clone())),
            None => Ok(self),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries("").ok()?.iter().find(|(own, _)| own == key).map(|(_, node)| node)
    }
}

/// `value` on one line.
pub fn flow(value: &Value) -> String {
    let text = |text: &str| {
        let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
        let is_reserved = ["true", "false", "null", "inf", "nan", "infinity"].contains(&text.to_lowercase().as_str());
        if is_word && !is_reserved { text.to_owned() } else { Value::from(text).to_string() }
    };
    match value {
        Value::String(own) => text(own),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(entries) => {
            format!(
                "{{{}}}",
                entries
                    .iter()
                    .map(|(key, value)| format!("{}: {}", text(key), flow(value)))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        other => other.to_string(),
    }
}

enum Raw {
    Scalar(Value),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<String>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Raw, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! scalars {
    ($($method:ident $ty:ty),*) => {$(
        fn $method<E>(self, value: $ty) -> std::result::Result<Raw, E> {
            Ok(Raw::Scalar(value.into()))
        }
    )*};
}

impl<'de> de::Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a YAML value")
    }

    scalars!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64, visit_str &str);

    fn visit_unit<E>(self) -> std::result::Result<Raw, E> {
        Ok(Raw::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<Raw, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<std::result::Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> std::result::Result<Raw, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<std::result::Result<_, _>>().map(Raw::Map)
    }
}
