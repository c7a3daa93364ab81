//! What clang has settled for a region in C++, and another build may settle otherwise: the typedefs, constants and
//! classes in its types, in the arguments of templates and in `if constexpr`.
//!
//! Those are the names in its text that have not been lowered. Each is tested where the region's place can name it.
//! For any other, the names in its definition are.

use super::{Lowerer, Lowering};
use crate::frontend::tokens::Kind;
use crate::syntax::Definition;
use std::collections::BTreeSet;
use std::ops::Range;

impl Lowerer<'_, '_> {
    /// Notes that the name which ends `span` is in the IR, and so is free to change.
    pub(super) fn note_lowered_name(&mut self, span: &Range<usize>) {
        self.lowered_names.insert(span.end);
    }

    pub(super) fn test_premises(&mut self, region: Range<usize>) -> Lowering<()> {
        let (unit, tree) = (self.unit, self.tree);
        let declared: BTreeSet<usize> = tree.variables.iter().filter_map(|variable| variable.offset).collect();
        let inlined: BTreeSet<(usize, usize)> =
            self.done.inlined.iter().map(|it| (it.span.start, it.span.end)).collect();
        let code = inlined.into_iter().map(|(start, end)| start..end).chain([region]);
        let mut open: Vec<usize> = code.flat_map(|span| unit.tokens_in(span)).collect();
        open.retain(|at| !self.lowered_names.contains(&unit.tokens[*at].span.end));
        let mut followed = BTreeSet::new();
        while let Some(at) = open.pop() {
            let (token, name) = (&unit.tokens[at], unit.spelling(at));
            if let Some((value, ty)) = token.size {
                self.check_size_macro(name, value, ty)?;
                self.done.tests.push(format!("({name}) == {value}"));
            } else if token.kind == Kind::Word && !declared.contains(&token.span.start) {
                for (number, definition) in tree.definitions.iter().enumerate() {
                    if definition.name != name
                        || !self.reaches(definition, token.span.start)
                        || !followed.insert(number)
                    {
                        continue;
                    }
                    match &definition.test {
                        Some(test) if definition.span.end <= self.start => self.done.tests.push(test.clone()),
                        _ => open.extend(self.follow(definition)),
                    }
                }
            }
        }
        Ok(())
    }

    /// What a function defines means nothing outside it.
    fn reaches(&self, definition: &Definition, offset: usize) -> bool {
        let mut bodies = self.tree.functions.iter().map(|function| &self.tree[function.body].span);
        !definition.span.contains(&offset)
            && bodies.all(|body| !body.contains(&definition.span.start) || body.contains(&offset))
    }

    /// Has the macros in `definition` tested, and returns its tokens but for those of its member functions.
    fn follow(&mut self, definition: &Definition) -> Vec<usize> {
        let (unit, tokens) = (self.unit, self.unit.tokens_in(definition.span.clone()));
        self.done.relied_on.push(definition.span.clone());
        let bodies = self.tree.functions.iter().map(|function| &self.tree[function.body].span);
        let members: Vec<&Range<usize>> = bodies.filter(|body| definition.span.contains(&body.start)).collect();
        tokens.filter(|at| !members.iter().any(|body| body.contains(&unit.tokens[*at].span.start))).collect()
    }
}
