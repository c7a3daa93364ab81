//! The attributes that make a declaration mean more than its type says. They are read from the tokens, since clang may
//! not know all of the user's compiler's.

use super::unit::Unit;
use crate::syntax::{Function, Variable};

/// Whether a function is called with the address of `variable` when it goes out of scope.
pub fn has_cleanup(unit: &Unit, variable: &Variable) -> bool {
    declaration_has(unit, variable, &["cleanup", "__cleanup__"])
        && declaration_has(unit, variable, &["__attribute__", "__attribute", "gnu", "__gnu__"])
}

/// Whether the linker may put another function in its place.
pub fn is_weak(unit: &Unit, function: &Function) -> bool {
    let makes_weak = |at: usize| match unit.spelling(at) {
        "weak" | "__weak__" => declaration_around(unit, at).any(|word| word == function.name),
        _ => unit.pragma(at).starts_with(&["weak".to_owned(), function.name.clone()]),
    };
    !function.is_internal && (0..unit.tokens.len()).any(makes_weak)
}

/// Whether one of `words` stands in the declaration of `variable`.
pub fn declaration_has(unit: &Unit, variable: &Variable, words: &[&str]) -> bool {
    let Some(offset) = variable.offset else { return false };
    let name = unit.tokens.partition_point(|token| token.span.start < offset);
    declaration_around(unit, name).any(|text| words.contains(&text))
}

fn declaration_around(unit: &Unit, token: usize) -> impl Iterator<Item = &str> {
    let before = (0..token).rev().map(|at| unit.spelling(at)).take_while(|text| ![";", "{", "}"].contains(text));
    let after = (token..unit.tokens.len()).map(|at| unit.spelling(at)).take_while(|text| ![";", "{"].contains(text));
    before.chain(after)
}
