//! libclang shows an instance of a template only where something names it, and an explicit instantiation does not.
//! So each is followed by text that does.

use crate::frontend::tokens::Kind;
use crate::frontend::unit::{Item, Unit};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// By the token that ends each explicit instantiation in the user's text, the declarations to put after it.
pub fn uses(unit: &Unit) -> BTreeMap<usize, String> {
    let mut items = if unit.is_cpp() { unit.items() } else { Vec::new() };
    items.retain(|item| !unit.in_system_header(unit.tokens[item.tokens.start].span.start));
    let names: BTreeSet<&str> = items.iter().filter_map(|item| name_if_it_has_loops(unit, item)).collect();
    let mut uses = BTreeMap::new();
    for Item { tokens, .. } in items.iter().filter(|item| item.tokens.len() > 3) {
        let (rest, end) = (tokens.start + 1, tokens.end - 1);
        if unit.spelling(tokens.start) != "template" || unit.spelling(rest) == "<" {
            continue;
        }
        let addresses = match unit.spelling(rest) {
            // A name that is no member of this class gives an error, which does no harm.
            "class" | "struct" => names.iter().map(|name| format!("&{}::{name}", text(unit, rest + 1..end))).collect(),
            _ => Vec::from_iter(use_of_function(unit, rest..end)),
        };
        let declare =
            |(number, address): (usize, String)| format!(" static auto __loopsmith_{end}_{number} = {address};");
        uses.insert(end, addresses.into_iter().enumerate().map(declare).collect());
    }
    uses
}

fn text(unit: &Unit, tokens: Range<usize>) -> &str {
    &unit.text[unit.span_of(&tokens)]
}

fn name_if_it_has_loops<'u>(unit: &'u Unit, item: &Item) -> Option<&'u str> {
    let has_loop = (item.body?..item.tokens.end).any(|at| matches!(unit.spelling(at), "for" | "while"));
    let name = item.tokens.clone().take_while(|at| unit.spelling(*at) != "(").last()?;
    let name = if unit.spelling(name) == "operator" { "operator()" } else { unit.spelling(name) };
    Some(name).filter(|_| has_loop)
}

/// For `RESULT NAME(PARAMETERS)`, a call that chooses among the overloads of the name by that type.
fn use_of_function(unit: &Unit, tokens: Range<usize>) -> Option<String> {
    let parameters = tokens.clone().find(|at| unit.spelling(*at) == "(")?;
    let (mut name, mut depth) = (parameters, 0);
    while name > tokens.start + 1 {
        name -= 1;
        depth += i32::from(unit.spelling(name) == ">") - i32::from(unit.spelling(name) == "<");
        if depth == 0 && unit.tokens[name].kind == Kind::Word && unit.spelling(name - 1) != ":" {
            let (result, rest) = (text(unit, tokens.start..name), text(unit, parameters..tokens.end));
            return Some(format!("__loopsmith_choose<{result} {rest} >(&{})", text(unit, name..parameters)));
        }
    }
    None
}
