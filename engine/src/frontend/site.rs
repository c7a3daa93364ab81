//! The place of a region, and the tokens that it takes there, before and after preprocessing.

use super::liveness::Surroundings;
use super::lower::{Lowering, Obstacle, obstacle};
use super::openmp::{Directive, goes_with_region};
use super::source::Source;
use super::unit::Unit;
use crate::syntax::{Statement, Tree};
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
    pub edition: super::Edition,
}

impl Site<'_, '_> {
    /// The first token of the region: that of its first statement, or of a pragma that belongs to that.
    pub fn first_token(&self) -> usize {
        let statement = self.unit.tokens.partition_point(|token| token.span.start < self.offset);
        statement - (0..statement).rev().take_while(|token| goes_with_region(&self.unit.pragma(*token))).count()
    }

    /// The tokens of `run`, with the pragmas of its first statement.
    pub fn tokens_of(&self, run: &[&Statement]) -> Lowering<Range<usize>> {
        let first = self.first_token();
        // A pragma that stays outside governs only the first statement, and a `section` ends at the next.
        let governs = |directive: &Directive| !directive.is("barrier") && !directive.is("flush");
        let is_governed = Directive::before(self.unit, first).iter().any(governs);
        let is_section = |piece: &Statement| Directive::of(self.unit, piece).iter().any(|it| it.is("section"));
        match run[1..].iter().find(|piece| is_governed || is_section(piece)) {
            Some(piece) => Err(Obstacle { offset: piece.span.start, reason: None }),
            None => self.within_edition(first..self.unit.tokens_in(run[run.len() - 1].span.clone()).end),
        }
    }

    /// The first edition knows no OpenMP but whole parallel loops and `simd`.
    fn within_edition(&self, tokens: Range<usize>) -> Lowering<Range<usize>> {
        let mut in_parallel_loop = false;
        let left_outside = Directive::before(self.unit, tokens.start).into_iter().rev();
        let first = left_outside.take_while(|it| !it.is("barrier")).last().map_or(tokens.start, |it| it.token);
        for token in (first..tokens.end).filter(|_| self.edition == super::Edition::First) {
            let words = self.unit.pragma(token);
            match Vec::from_iter(words.iter().map(String::as_str))[..] {
                ["omp", "parallel", "for", ..] if !words.iter().any(|word| word == "firstprivate") => {
                    in_parallel_loop = true
                }
                ["omp", "simd", ..] => {}
                ["omp", "atomic" | "critical", ..] if in_parallel_loop => {}
                ["omp", ..] => {
                    let reason = "the release that stored this could not tune this pragma; tune the file again";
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
        let pragmas = (0..tokens.start).rev().take_while(|token| goes_with_region(&self.unit.pragma(*token)));
        let marked = pragmas.filter_map(|token| self.unit.tokens[token].starts).last().or(first.starts);
        let reason = "a macro or an included file holds the start or the end of this region; write it out";
        let Some(mut start) = marked else { return obstacle(first.span.start, reason) };
        let Some(end) = last.ends.map(|end| end + 1) else { return obstacle(last_statement, reason) };
        let mut expected =
            (0..tokens.start).rev().take_while(|token| goes_with_region(&self.unit.pragma(*token))).count();
        let mut reach = start;
        while reach > 0 && (expected > 0 || !self.source.is_self_contained(start..end)) {
            let words = self.source.directive(reach - 1);
            match words.split_first().map(|(first, rest)| (first.as_str(), rest)) {
                Some(("pragma", rest)) if goes_with_region(rest) => {
                    (start, expected) = (reach - 1, expected.saturating_sub(1))
                }
                Some(("if" | "ifdef" | "ifndef", _)) if !self.source.is_self_contained(start..end) => start = reach - 1,
                Some(("endif" | "else", _)) => {}
                _ => break,
            }
            reach -= 1;
        }
        let written = (0..tokens.start).rev().take_while(|token| goes_with_region(&self.unit.pragma(*token)));
        let is_by_macro = written.into_iter().any(|token| self.unit.tokens[token].starts.is_some());
        if expected > 0 && !is_by_macro {
            return obstacle(first.span.start, "code under an `#if` stands between this loop and its pragma; move it");
        }
        // A loop's pragma often stands under `#ifdef` with other code.
        let is_wrappable = self.source.is_self_contained(start..end)
            || (self.edition > super::Edition::First && self.source.leaves_conditionals(start..end));
        if !is_wrappable {
            let reason = "a #define, an #include or half of an #if stands in this region; move it out";
            return obstacle(last_statement, reason);
        }
        Ok(start..end)
    }
}
