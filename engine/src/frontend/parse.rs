//! Parses the unit, leaving out what the parser cannot read and no region needs.

use super::unit::Unit;
use crate::{Error, Result};
use lang_c::ast::TranslationUnit;
use lang_c::driver::{Config, Flavor, parse_preprocessed};
use std::ops::Range;

/// The parts of the user's own file that are missing from the syntax tree, each with the reason.
pub type Unread = Vec<(Range<usize>, Error)>;

pub fn parse(unit: &Unit) -> Result<(TranslationUnit, Unread)> {
    let config = Config { flavor: Flavor::GnuC11, ..Config::default() };
    let (mut text, mut items, mut unread) = (unit.text.clone(), Vec::new(), Vec::new());
    let blank = |text: &mut String, span: Range<usize>| text.replace_range(span.clone(), &" ".repeat(span.len()));
    for item in unit.items() {
        let span = unit.span_of(&item.tokens);
        // Of system headers only the types matter; their functions are known by name.
        let defines_type =
            item.body.is_none() && item.tokens.clone().any(|token| matches!(unit.spelling(token), "typedef" | "{"));
        if unit.in_system_header(span.start) && !defines_type {
            blank(&mut text, span);
        } else {
            items.push(span);
        }
    }
    loop {
        let failure = match parse_preprocessed(&config, text) {
            Ok(parsed) => return Ok((parsed.unit, unread)),
            Err(failure) => failure,
        };
        let error =
            Error::refused("this syntax is not supported; write it as standard C11").at(unit.place(failure.offset));
        let Some(culprit) = items.iter().rposition(|span| span.start <= failure.offset) else { return Err(error) };
        let span = items.remove(culprit);
        text = failure.source;
        blank(&mut text, span.clone());
        if unit.in_main_file(span.start) {
            unread.push((span, error));
        }
    }
}
