//! The compile-time tests that the user's types and macros are still those that were analysed.

use super::{Binding, element};
use crate::frontend::lower::{Memory, Path};
use crate::frontend::site::Site;
use crate::math::Names;
use crate::syntax::{CType, Meaning, has_type};
use std::ops::Range;

impl<'a> Binding<'a, '_> {
    pub(super) fn test_layout(&mut self, path: &Path<'a>, memory: &Memory) {
        let (leaf, first) = (path.ty.leaf(), element(&path.text, path.ty.levels().len()));
        for (offset, ty, designator) in self.site.tree.scalars(leaf, false).unwrap_or_default() {
            if let CType::Scalar(_, spelling) = ty {
                self.tests.push(has_type(&format!("{first}{designator}"), &spelling));
            }
            if let Some(member) = designator.strip_prefix('.') {
                self.tests.push(format!("__builtin_offsetof(__typeof__({first}), {member}) == {offset}"));
            }
        }
        if let (true, Some(size)) = (memory.rank > path.ty.levels().len(), self.site.tree.size_of(leaf)) {
            self.tests.push(format!("sizeof {first} == {size}"));
        }
    }

    /// The tests for types and macros, given the region's tokens in the unit and in the user's file.
    pub fn static_tests(&self, tokens: Range<usize>, in_source: Range<usize>, needs_openmp: bool) -> Vec<String> {
        let Site { source, unit, tree, offset, .. } = self.site;
        let (at, mut tests) = (in_source.start, self.tests.clone());
        let (mut names, mut tested) = (unit.macros.used_in(source, in_source.clone()), source.tested_macros(in_source));
        let mut words: Names = tokens.map(|token| unit.spelling(token).to_owned()).collect();
        for span in self.lowered.inlined.iter().map(|function| &function.span).chain(&self.lowered.relied_on) {
            let own = unit.tokens_in(span.clone());
            words.extend(own.clone().map(|token| unit.spelling(token).to_owned()));
            let start = unit.tokens[..=own.start].iter().rev().find_map(|token| token.starts);
            match (start, unit.tokens[own.end - 1..].iter().find_map(|token| token.ends)) {
                (Some(start), Some(end)) if unit.in_main_file(span.start) => {
                    names.extend(unit.macros.used_in(source, start..end));
                    tested.extend([source.tested_macros(start..end), source.enclosing_tests(start)].concat());
                }
                _ => names.extend(unit.macros.all(at).into_iter().filter(|name| !name.starts_with('_'))),
            }
        }
        names.retain(|name| !self.lowered.constants.values().any(|constant| constant.spelling == *name));
        names.extend(unit.macros.reached_from(tested.clone(), at).into_iter().chain(tested));
        tests.extend(names.iter().filter_map(|name| unit.macros.unchanged(name, at)));
        for word in words {
            if let Some(Meaning::Type(CType::Scalar(_, spelling))) = tree.visible(&word, *offset).map(|it| &it.meaning)
            {
                tests.push(has_type(&word, spelling));
            }
        }
        if needs_openmp {
            tests.push("\n#ifndef _OPENMP\n      0 &&\n#endif\n      1".to_owned());
        }
        let mut seen = Names::new();
        tests.retain(|test| seen.insert(test.clone()));
        tests
    }
}
