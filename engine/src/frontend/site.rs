//! The place of a region, and the tokens that it takes there, before and after preprocessing.

use super::liveness::Surroundings;
use super::lower::{Lowering, obstacle};
use super::source::Source;
use super::unit::Unit;
use crate::syntax::Tree;
use std::ops::Range;

/// The place where a region may be.
pub struct Site<'a, 'u> {
    pub source: &'u Source,
    pub unit: &'u Unit,
    pub tree: &'a Tree,
    /// Where the region starts, in the preprocessed text.
    pub offset: usize,
    pub around: &'u Surroundings,
    /// The user has chosen these very loops, so they are kept together, and kept even if nothing reads their arrays.
    pub is_selected: bool,
}

impl Site<'_, '_> {
    /// Extends `tokens` over the pragmas of the first loop, and refuses OpenMP that is not a whole parallel loop.
    pub fn with_loop_pragmas(&self, mut tokens: Range<usize>) -> Lowering<Range<usize>> {
        while tokens.start > 0 && is_loop_pragma(&self.unit.pragma(tokens.start - 1)) {
            tokens.start -= 1;
        }
        let mut in_parallel_loop = false;
        for token in tokens.clone() {
            let words = self.unit.pragma(token);
            match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                ["omp", "parallel", "for", ..] if !words.contains(&"firstprivate".to_owned()) => {
                    in_parallel_loop = true
                }
                ["omp", "simd", ..] => {}
                ["omp", "atomic" | "critical", ..] if in_parallel_loop => {}
                ["omp" | "acc", ..] => {
                    let reason = "of OpenMP and OpenACC, only `omp parallel for` and `omp simd` can be tuned; remove this pragma";
                    return obstacle(self.unit.tokens[token].span.start, reason);
                }
                _ => {}
            }
        }
        Ok(tokens)
    }

    /// The tokens of the user's file that expand to `tokens`, with the pragmas of the first loop.
    pub fn in_source(&self, tokens: Range<usize>, last_statement: usize) -> Lowering<Range<usize>> {
        let (first, last) = (&self.unit.tokens[tokens.start], &self.unit.tokens[tokens.end - 1]);
        // The marker stands before a `_Pragma`, or a macro that holds one.
        let pragmas = (0..tokens.start).rev().take_while(|token| is_loop_pragma(&self.unit.pragma(*token)));
        let marked = pragmas.filter_map(|token| self.unit.tokens[token].starts).last().or(first.starts);
        let reason = "a macro or an included file holds the start or the end of this region; write it out";
        let Some(mut start) = marked else { return obstacle(first.span.start, reason) };
        let Some(end) = last.ends.map(|end| end + 1) else { return obstacle(last_statement, reason) };
        let mut expected =
            (0..tokens.start).rev().take_while(|token| is_loop_pragma(&self.unit.pragma(*token))).count();
        let mut reach = start;
        while reach > 0 && (expected > 0 || !self.source.is_self_contained(start..end)) {
            let words = self.source.directive(reach - 1);
            match words.split_first().map(|(first, rest)| (first.as_str(), rest)) {
                Some(("pragma", rest)) if is_loop_pragma(rest) => {
                    (start, expected) = (reach - 1, expected.saturating_sub(1))
                }
                Some(("if" | "ifdef" | "ifndef", _)) if !self.source.is_self_contained(start..end) => start = reach - 1,
                Some(("endif" | "else", _)) => {}
                _ => break,
            }
            reach -= 1;
        }
        if !self.source.is_self_contained(start..end) {
            let reason = "a #define, an #include or half of an #if stands in this region; move it out";
            return obstacle(last_statement, reason);
        }
        Ok(start..end)
    }
}

fn is_loop_pragma(words: &[String]) -> bool {
    words.first().is_some_and(|word| word != "scop" && word != "endscop")
        && !words.iter().any(|word| matches!(word.as_str(), "diagnostic" | "push_macro" | "pop_macro" | "barrier"))
}
