//! Has clang read the preprocessed unit, and brings the places of its tree back to that unit.

mod instances;

use super::tokens::Kind;
use super::unit::Unit;
use crate::ir::Type;
use crate::syntax::{Dialect, Input, Language, Tree};
use crate::{Error, Result};
use std::borrow::Cow;
use std::ops::Range;

/// Runs clang.
pub type Reader<'a> = &'a dyn Fn(&Input) -> Result<Tree>;

pub fn read(unit: &Unit, reader: Reader) -> Result<Tree> {
    let (input, starts) = input(unit);
    let mut tree = reader(&input)?;
    if starts.is_empty() {
        return Ok(Tree { language: tree.language, ..Tree::default() });
    }
    let token_at = |offset: usize| {
        let (_, token) = starts[starts.partition_point(|(start, _)| *start <= offset).saturating_sub(1)];
        &unit.tokens[token].span
    };
    tree.relocate(&|offset| token_at(offset).start, &|offset| token_at(offset.saturating_sub(1)).end);
    Ok(tree)
}

/// Why clang has not read the text of `span`.
pub fn complaint(tree: &Tree, span: &Range<usize>) -> String {
    let said = match tree.errors.iter().find(|(offset, _)| span.contains(offset)) {
        Some((_, message)) => message,
        None => "it uses a declaration that clang refuses",
    };
    format!("clang cannot read this ({said}); write it in a way that both compilers take, or install a newer clang")
}

/// An error for each function of the user's file that the tree lacks altogether, with the function's span.
pub fn unread_functions(unit: &Unit, tree: &Tree) -> Vec<(Range<usize>, Error)> {
    if tree.is_cpp() {
        return super::cpp::passed_over(unit, tree);
    }
    let mut unread = Vec::new();
    for item in unit.items() {
        let (Some(body), span) = (item.body, unit.span_of(&item.tokens)) else { continue };
        let brace = unit.tokens[body].span.start;
        if unit.in_main_file(brace) && !tree.functions.iter().any(|function| function.span.contains(&brace)) {
            unread.push((span.clone(), Error::refused(complaint(tree, &span)).at(unit.place(span.start))));
        }
    }
    unread
}

/// What clang is to read, and for each of the user's tokens in it the offset there and the position in the unit.
fn input(unit: &Unit) -> (Input, Vec<(usize, usize)>) {
    let (dialect, uses) = (dialect(unit), instances::uses(unit));
    let (mut text, mut system_parts, mut starts) = (String::new(), Vec::<String>::new(), Vec::new());
    let (mut was_system, mut previous_end) = (false, 0);
    for (number, token) in unit.tokens.iter().enumerate() {
        let is_pragma = token.kind == Kind::Directive;
        if is_pragma && unit.pragma(number).first().is_none_or(|word| word != "pack") {
            continue;
        }
        let is_system = unit.in_system_header(token.span.start);
        if is_system && !was_system {
            text += &format!("\n#include \"{}\"\n", Input::part_name(system_parts.len()));
            system_parts.push(String::new());
        }
        let out = system_parts.last_mut().filter(|_| is_system).unwrap_or(&mut text);
        if is_pragma {
            out.push('\n');
        } else if token.span.start > previous_end {
            out.push(' ');
        }
        if !is_system {
            starts.push((out.len(), number));
        }
        out.push_str(&spelling(unit, number, &dialect));
        out.extend(uses.get(&number).map(String::as_str));
        if is_pragma {
            out.push('\n');
        }
        (was_system, previous_end) = (is_system, token.span.end);
    }
    (Input { text, system_parts, dialect }, starts)
}

/// The token as every clang takes it.
fn spelling<'u>(unit: &'u Unit, token: usize, dialect: &Dialect) -> Cow<'u, str> {
    let own = unit.spelling(token);
    if let Some((value, ty)) = unit.tokens[token].size {
        let (unsigned, long) = (if ty.is_unsigned() { "u" } else { "" }, if ty >= Type::I64 { "l" } else { "" });
        return format!("{}{own}*/{value}{unsigned}{long})", Input::SIZE_MARK).into();
    }
    let infers_type = || token + 2 < unit.tokens.len() && unit.spelling(token + 2) == "=";
    if own == "auto" && dialect.language == Language::C && dialect.year >= 2023 && infers_type() {
        "__auto_type".into()
    } else if own.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        own.replace('\'', "").into()
    } else {
        own.into()
    }
}

fn dialect(unit: &Unit) -> Dialect {
    let is_set = |name: &str| unit.macros.predefined(name).is_some();
    let year = |name: &str| unit.macros.predefined(name).and_then(|it| it.get(..4)?.parse::<u32>().ok());
    let (language, year) = match (year("__cplusplus"), year("__STDC_VERSION__")) {
        (Some(year), _) => (Language::Cpp, year),
        // The drafts of C23 called themselves 2020.
        (None, Some(year @ 2020..)) => (Language::C, year.max(2023)),
        (None, year) => (Language::C, year.unwrap_or(1989)),
    };
    Dialect {
        language,
        year,
        has_gnu_keywords: !is_set("__STRICT_ANSI__"),
        is_clang: is_set("__clang__"),
        is_char_unsigned: is_set("__CHAR_UNSIGNED__"),
    }
}
