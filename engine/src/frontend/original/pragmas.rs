//! The user's OpenMP in the lifted text, which has only the variables that the region uses.

use crate::frontend::lower::Lowered;
use crate::frontend::openmp::{Clause, Directive};
use crate::frontend::site::Site;
use crate::model::Model;
use std::ops::Range;

/// The text of `tokens`, without the clauses that are hints and name what is not there. `None` if another clause does.
/// `at` is a token of the user's file in the region.
pub fn text(site: &Site, lowered: &Lowered, model: &Model, tokens: Range<usize>, at: usize) -> Option<String> {
    let (unit, whole) = (site.unit, site.unit.span_of(&tokens));
    let (mut text, mut copied) = (String::new(), whole.start);
    for directive in Directive::among(unit, tokens) {
        let span = &unit.tokens[directive.token].span;
        text += &unit.text[copied..span.start];
        text += &format!("#pragma {}", directive.name());
        for Clause { name, arguments } in &directive.clauses {
            let is_hint = ["if", "num_threads", "schedule", "aligned", "nontemporal"].contains(&name.as_str());
            let is_missing = |word: &String| match site.tree.visible_variable(word, span.end) {
                Some(variable) if variable.offset > Some(whole.start) => false,
                Some(_) if is_hint => !model.arguments.iter().any(|argument| argument.text == *word),
                Some(variable) => !lowered.named.contains_key(&variable.id),
                None => false,
            };
            if name == "shared" || name == "default" || (is_hint && arguments.iter().any(is_missing)) {
                continue;
            } else if arguments.iter().any(is_missing) {
                return None;
            }
            let spelt = |word: &String| match unit.macros.integer(word, at) {
                Some((value, _)) if !lowered.constants.values().any(|it| it.spelling == *word) => value.to_string(),
                _ => word.clone(),
            };
            if !directive.is(name) {
                text += &format!(" {name}");
            }
            if !arguments.is_empty() {
                text += &format!("({})", joined(arguments.iter().map(spelt)));
            }
        }
        copied = span.end;
    }
    Some(text + &unit.text[copied..whole.end])
}

/// With spaces only between words, since each byte of an operator is a token of its own.
fn joined(tokens: impl Iterator<Item = String>) -> String {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    tokens.fold(String::new(), |text, token| {
        let gap = if text.ends_with(is_in_word) && token.starts_with(is_in_word) { " " } else { "" };
        format!("{text}{gap}{token}")
    })
}

/// `text` as all threads of a team run it, each with its own `private` variables, and then `after` on one of them.
pub fn in_team(text: &str, after: &str, private: &[String]) -> String {
    let clause = if private.is_empty() { String::new() } else { format!(" firstprivate({})", private.join(", ")) };
    format!(
        "#pragma omp parallel{clause}\n  {{\n{text}\n#pragma omp barrier\n#pragma omp master\n  {{\n{after}  }}\n  }}\n"
    )
}
