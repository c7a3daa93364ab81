//! What other files need in order to call the external functions of the user's file.

use super::source::Source;
use super::tokens::Kind;
use super::unit::{Item, Unit};
use crate::syntax::{Meaning, Tree};
use sha2::{Digest, Sha256};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

/// Those that a parameter in C may well be called.
const CPP_KEYWORDS: &str = "and catch class compl concept delete explicit export friend mutable namespace new not \
    operator or private protected public requires template this throw try typename using virtual xor";

/// Macros are expanded in all of it.
#[derive(Default)]
pub struct Prototypes {
    /// The `#include` lines and the declarations for the types in them, in the order of the file.
    pub types: Vec<String>,
    pub in_c: Vec<String>,
    /// C++ has no arrays of variable length, so there each is a pointer to its first element.
    pub in_cpp: Vec<String>,
}

impl Prototypes {
    /// What keeps the symbols for a file's internal functions apart from those of other files. It is the same wherever
    /// the file lies, and the heads of its external functions tell apart builds of one text that are linked together.
    pub fn file_tag(&self, source: &[u8]) -> String {
        let digest = Sha256::new().chain_update(source).chain_update(self.in_c.concat()).finalize();
        digest[..4].iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

pub fn of(source: &Source, unit: &Unit, tree: &Tree) -> Prototypes {
    let items = unit.items();
    let is_external = |head: &Range<usize>| {
        let is_own = unit.in_main_file(unit.tokens[head.start].span.start);
        // In brackets, `static` is about a parameter.
        let mut words = head.clone().map(|at| unit.spelling(at)).take_while(|word| *word != "[");
        let has_prototype = !head.is_empty() && unit.spelling(head.end - 1) != ";";
        is_own
            && has_prototype
            && !words.any(|word| matches!(word, "static" | "inline" | "__inline" | "__inline__" | "main"))
    };
    let heads: Vec<Range<usize>> =
        items.iter().filter_map(|item| Some(item.tokens.start..item.body?)).filter(is_external).collect();
    let mut types = Vec::new();
    let mut add = |text: Option<String>| types.extend(text.filter(|text| !types.contains(text)));
    for tokens in needed_items(unit, &items, tree, &heads).into_iter().map(|at| items[at].tokens.clone()) {
        let text = match unit.including_line(tokens.start) {
            Some(line) => source.include_before(line),
            None => {
                let has_bool = tokens.clone().any(|at| unit.spelling(at) == "_Bool");
                add(has_bool.then(|| "#include <stdbool.h>".to_owned()));
                Some(spell(unit, tokens, in_both))
            }
        };
        add(text);
    }
    let in_c = heads.iter().map(|head| spell(unit, head.clone(), str::to_owned) + ";").collect();
    Prototypes { types, in_c, in_cpp: heads.into_iter().map(|head| in_cpp(unit, head) + ";").collect() }
}

/// The positions of the items that define the names in `heads`, and in turn those in such items of the file itself.
fn needed_items(unit: &Unit, items: &[Item], tree: &Tree, heads: &[Range<usize>]) -> BTreeSet<usize> {
    let mut definitions: HashMap<&str, Vec<usize>> = HashMap::new();
    let is_shared = |meaning: &Meaning| matches!(meaning, Meaning::Type(_) | Meaning::Enumerator(_));
    for declared in tree.names.iter().filter(|it| it.scope_end.is_none() && is_shared(&it.meaning)) {
        let name = declared.name.rsplit(' ').next().unwrap_or_default();
        let token = match declared.offset {
            Some(offset) => Some(unit.tokens_in(offset..unit.text.len()).start),
            None => (0..unit.tokens.len()).find(|token| unit.spelling(*token) == name),
        };
        let Some(token) = token else { continue };
        let item = items.partition_point(|item| item.tokens.end <= token);
        let declares_variable = |item: &Item| {
            let span = unit.span_of(&item.tokens);
            tree.variables.iter().any(|it| it.offset.is_some_and(|offset| span.contains(&offset)))
        };
        if items.get(item).is_some_and(|item| item.body.is_none() && !declares_variable(item)) {
            definitions.entry(name).or_default().push(item);
        }
    }
    let (mut needed, mut open) = (BTreeSet::new(), heads.to_vec());
    while let Some(tokens) = open.pop() {
        for item in tokens.filter_map(|at| definitions.get(unit.spelling(at))).flatten() {
            let tokens = &items[*item].tokens;
            if needed.insert(*item) && unit.including_line(tokens.start).is_none() {
                open.push(tokens.clone());
            }
        }
    }
    needed
}

/// A keyword of C, as both C and C++ take it.
fn in_both(word: &str) -> String {
    match word {
        "restrict" => "__restrict",
        "_Bool" => "bool",
        _ => word,
    }
    .to_owned()
}

/// A word of a parameter, for C++.
fn as_cpp(word: &str) -> String {
    match word {
        "register" => String::new(),
        _ if CPP_KEYWORDS.split(' ').any(|it| it == word) => format!("{word}_"),
        _ => in_both(word),
    }
}

fn spell(unit: &Unit, tokens: Range<usize>, respell: fn(&str) -> String) -> String {
    let word = |at: usize| {
        let is_apart = at > tokens.start && unit.tokens[at - 1].span.end < unit.tokens[at].span.start;
        let has_gap = is_apart && !matches!(unit.spelling(at), ";" | "," | ")" | "]");
        format!("{}{}", if has_gap { " " } else { "" }, respell(unit.spelling(at)))
    };
    tokens.clone().map(word).collect()
}

fn in_cpp(unit: &Unit, head: Range<usize>) -> String {
    let (mut parts, mut start, mut depth) = (Vec::new(), head.start, 0);
    for at in head.clone() {
        let text = unit.spelling(at);
        depth += i32::from(matches!(text, "(" | "["));
        if depth == 1 && matches!(text, "(" | "," | ")") {
            parts.push(parameter_in_cpp(unit, start..at) + if text == "," { ", " } else { text });
            start = at + 1;
        }
        depth -= i32::from(matches!(text, ")" | "]"));
    }
    parts.concat() + &spell(unit, start..head.end, in_both)
}

fn parameter_in_cpp(unit: &Unit, tokens: Range<usize>) -> String {
    let spelt = |tokens| spell(unit, tokens, as_cpp);
    let find = |mark: &str| tokens.clone().find(|at| unit.spelling(*at) == mark);
    let is_word = |at: &usize| unit.tokens[*at].kind == Kind::Word;
    let variable = find("[").filter(|bracket| (*bracket..tokens.end).any(|at| is_word(&at)));
    match variable.and_then(|bracket| (tokens.start..bracket).rfind(is_word)) {
        Some(name) => {
            format!("{} *{}", spelt(tokens.start..find("(").map_or(name, |at| at.min(name))), spelt(name..name + 1))
        }
        None => spelt(tokens),
    }
}
