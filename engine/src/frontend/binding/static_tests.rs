//! The compile-time tests that the user's types and macros are still those that were analysed.

use super::{Binding, element};
use crate::frontend::configuration::{Configuration, Expectations};
use crate::frontend::lower::{Lowered, Memory, Path};
use crate::frontend::site::Site;
use crate::ir::{Expr, Type};
use crate::math::Names;
use crate::syntax::{CType, Meaning, has_type};

const NAMES_IN_A_LINE: usize = 6;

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

    /// The tests at the place of the region, for its types, its macros and the compiler's flags.
    pub fn static_tests(&self, configuration: &Configuration, needs_openmp: bool) -> Vec<String> {
        let (Site { tree, offset, .. }, mut tests) = (self.site, self.tests.clone());
        for word in &configuration.words {
            if let Some(Meaning::Type(CType::Scalar(_, spelling))) = tree.visible(word, *offset).map(|it| &it.meaning) {
                tests.push(has_type(word, spelling));
            }
        }
        tests.extend(self.flag_tests(&configuration.words));
        let mut macros = configuration.at_region.clone();
        if needs_openmp {
            macros.defined.insert("_OPENMP".to_owned());
        }
        tests.extend(macro_tests(&macros));
        let mut seen = Names::new();
        tests.retain(|test| seen.insert(test.clone()));
        tests
    }

    /// For the flags that change what a type or a literal is. `words` are those that the region rests on.
    fn flag_tests(&self, words: &Names) -> Vec<String> {
        let (Site { unit, tree, .. }, Lowered { body, memory, .. }) = (self.site, self.lowered);
        let scalars = memory.values().flat_map(|it| tree.scalars(it.path.ty.leaf(), false).unwrap_or_default());
        let spellings = Vec::from_iter(scalars.filter_map(|(_, ty, _)| match ty {
            CType::Scalar(_, spelling) => Some(spelling),
            _ => None,
        }));
        let mut tests = Vec::new();
        if spellings.iter().any(|it| it == "char") || words.iter().any(|it| it == "char" || it.starts_with('\'')) {
            let is_unsigned = unit.macros.predefined("__CHAR_UNSIGNED__").is_some();
            tests.push(format!("(int)(char)-1 == {}", if is_unsigned { 255 } else { -1 }));
        }
        if words.contains("enum") {
            let (probe, bytes) = ("enum loopsmith_probe", if tree.has_short_enums { 1 } else { 4 });
            tests.push(format!("__extension__({{ {probe} {{ loopsmith_probed }}; sizeof({probe}); }}) == {bytes}"));
        }
        if words.contains("wchar_t") || words.iter().any(|word| word == "L") {
            tests.extend(unit.macros.predefined("__SIZEOF_WCHAR_T__").map(|bytes| format!("sizeof L'a' == {bytes}")));
        }
        let is_double = |expr: &Expr| expr.ty().part() == Type::F64;
        if body.iter().any(|stmt| stmt.any(&|inner| inner.exprs().into_iter().any(|expr| expr.any(&is_double)))) {
            tests.push("sizeof 0.5 == sizeof(double)".to_owned());
        }
        tests
    }
}

/// C expressions that hold if the macros are as `expected`.
pub fn macro_tests(expected: &Expectations) -> Vec<String> {
    let undefined = expected.undefined.iter().map(|name| format!("defined {name}"));
    let changes = Vec::from_iter(undefined.chain(expected.defined.iter().map(|name| format!("!defined {name}"))));
    let lines = Vec::from_iter(changes.chunks(NAMES_IN_A_LINE).map(|line| line.join(" || ")));
    let mut tests = Vec::from_iter(expected.expansions.iter().cloned());
    if !lines.is_empty() {
        tests.push(format!("(1\n#if {}\n      == 0\n#endif\n      )", lines.join(" || \\\n    ")));
    }
    tests
}
