//! What other files need in order to call the external functions of the user's file.

use super::scope::declared_name;
use super::source::Source;
use super::tokens::Kind;
use super::unit::{Item, Unit};
use lang_c::ast::{Declaration, DeclarationSpecifier, ExternalDeclaration, StorageClassSpecifier, TranslationUnit};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

/// Those that a parameter in C may well be called.
const CPP_KEYWORDS: &str = "and catch class compl concept delete explicit export friend mutable namespace new not \
    operator or private protected public requires template this throw try typename using virtual xor";

/// Macros are expanded in all of it.
pub struct Prototypes {
    /// The `#include` lines and the declarations for the types in them, in the order of the file.
    pub types: Vec<String>,
    pub in_c: Vec<String>,
    /// C++ has no arrays of variable length, so there each is a pointer to its first element.
    pub in_cpp: Vec<String>,
}

pub fn of(source: &Source, unit: &Unit, tree: &TranslationUnit) -> Prototypes {
    let items = unit.items();
    let is_external = |head: &Range<usize>| {
        let is_own = unit.in_main_file(unit.tokens[head.start].span.start);
        // In brackets, `static` is about a parameter.
        let mut words = head.clone().map(|at| unit.spelling(at)).take_while(|word| *word != "[");
        is_own && !words.any(|word| matches!(word, "static" | "inline" | "__inline" | "__inline__" | "main"))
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
fn needed_items(unit: &Unit, items: &[Item], tree: &TranslationUnit, heads: &[Range<usize>]) -> BTreeSet<usize> {
    let mut definitions: HashMap<&str, Vec<usize>> = HashMap::new();
    for external in &tree.0 {
        let ExternalDeclaration::Declaration(declaration) = &external.node else { continue };
        let tokens = unit.tokens_in(declaration.span.start..declaration.span.end);
        let item = items.partition_point(|item| item.tokens.end <= tokens.start);
        for name in defined_names(unit, &declaration.node, tokens) {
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

/// The types, tags and enumerators of a declaration that declares no variable.
fn defined_names<'a>(unit: &'a Unit, declaration: &'a Declaration, tokens: Range<usize>) -> Vec<&'a str> {
    let is_typedef = declaration.specifiers.iter().any(|specifier| {
        matches!(&specifier.node, DeclarationSpecifier::StorageClass(it) if it.node == StorageClassSpecifier::Typedef)
    });
    if !is_typedef && !declaration.declarators.is_empty() {
        return Vec::new();
    }
    let has_enumerators = tokens.clone().any(|at| unit.spelling(at) == "enum");
    let is_defined = |at: &usize| match (unit.spelling(at - 1), unit.spelling(at + 1)) {
        ("struct" | "union" | "enum", "{" | ";") => true,
        ("{" | ",", "," | "=" | "}") => has_enumerators,
        _ => false,
    };
    let inner = (tokens.start + 1..tokens.end.saturating_sub(1)).filter(is_defined).map(|at| unit.spelling(at));
    declaration.declarators.iter().filter_map(|it| declared_name(&it.node.declarator.node)).chain(inner).collect()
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
