//! The original beside the generated code, and the recipe.

use super::parts::absent;
use crate::{Run, SourceFile};
use maud::{Markup, html};

/// Of a longer file, so many lines around its loops are shown.
const MOST_LINES: usize = 6000;

/// What the line has in it where the generated loops begin.
const LOOPS_START: [&str; 2] = ["__global__ void", "_loops("];

const KEYWORDS: &str = "__global__ __shared__ break case char const continue do double else extern float for goto if inline \
    int long restrict return short sizeof static struct switch typedef unsigned void while";

pub fn section(run: &Run) -> Markup {
    let export = |file: &SourceFile| {
        let start = file.text.lines().position(|line| LOOPS_START.iter().any(|mark| line.contains(mark)));
        listing("Export", file, start)
    };
    html! {
        .pair.code {
            div {
                @match &run.subject {
                    Some(subject) => (listing("Original", &subject.original, subject.lines.first().map(|line| line.saturating_sub(1)))),
                    None => (absent("This run has no copy of its original.")),
                }
                @if let Some(recipe) = &run.recipe { (recipe_listing("Recipe", recipe)) }
            }
            div {
                @for file in &run.exports { (export(file)) }
                @if run.exports.is_empty() { (absent("This run has no generated code.")) }
            }
        }
    }
}

fn card(title: &str, file: &SourceFile, content: Markup) -> Markup {
    html! { figure.card { h3 { (title) small { (file.name) } } (content) } }
}

pub fn recipe_listing(title: &str, file: &SourceFile) -> Markup {
    card(title, file, html! { pre.recipe tabindex="0" { (file.text) } })
}

/// `focus` is the line to scroll to, from 0.
fn listing(title: &str, file: &SourceFile, focus: Option<usize>) -> Markup {
    let (mut is_in_comment, count) = (false, file.text.lines().count());
    let first = focus.unwrap_or(0).saturating_sub(MOST_LINES / 10).min(count.saturating_sub(MOST_LINES));
    let lines = file.text.lines().map(|line| coloured(line, &mut is_in_comment)).enumerate();
    let shown: Vec<_> = lines.take(first + MOST_LINES).filter(|(at, _)| *at >= first).collect();
    let content = html! {
        pre.source tabindex="0" style={"counter-reset:line " (first)} {
            @for (at, line) in shown { span.focus[focus == Some(at)] { (line) "\n" } }
        }
        @if count > MOST_LINES { p.remark { "Lines " (first + 1) " to " (first + MOST_LINES) " of " (count) "." } }
    };
    card(title, file, content)
}

/// Comments are in `i`, and keywords and directives in `b`.
fn coloured(mut rest: &str, is_in_comment: &mut bool) -> Markup {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_#".contains(letter);
    let mut pieces = Vec::new();
    while let Some(first) = rest.chars().next() {
        let is_comment = *is_in_comment || rest.starts_with("/*") || rest.starts_with("//");
        let length = if *is_in_comment || rest.starts_with("/*") {
            let end = rest.find("*/").map(|at| at + 2);
            *is_in_comment = end.is_none();
            end
        } else if is_comment {
            None
        } else if first == '"' {
            rest[1..].find('"').map(|at| at + 2)
        } else {
            rest.find(|letter| !is_in_word(letter)).map(|at| at.max(first.len_utf8()))
        };
        let piece;
        (piece, rest) = rest.split_at(length.unwrap_or(rest.len()));
        pieces.push((
            piece,
            is_comment,
            first == '#' || (is_in_word(first) && KEYWORDS.split(' ').any(|word| word == piece)),
        ));
    }
    html! { @for (piece, is_comment, is_keyword) in pieces { @if is_comment { i { (piece) } } @else if is_keyword { b { (piece) } } @else { (piece) } } }
}
