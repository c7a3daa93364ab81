//! What the rest of a function may do with a variable. It goes by names alone, and errs towards "anything".

use super::lower::Path;
use super::unit::Unit;
use std::ops::Range;

/// Where a region stands, in offsets of the preprocessed text.
#[derive(Default)]
pub struct Surroundings {
    pub function: String,
    pub body: Range<usize>,
    pub outermost_loop: Option<Range<usize>>,
    /// The parts of the body that clang has not read. A nested function is one.
    pub unread: Vec<Range<usize>>,
}

pub struct Liveness<'u> {
    pub unit: &'u Unit,
    pub around: &'u Surroundings,
    pub region: Range<usize>,
}

impl Liveness<'_> {
    fn mentions<'s>(&'s self, name: &'s str, span: Range<usize>) -> impl Iterator<Item = usize> + 's {
        self.unit.tokens_in(span).filter(move |token| self.unit.spelling(*token) == name)
    }

    /// Whether a pointer from elsewhere may point to the object itself.
    pub fn is_exposed(&self, path: &Path) -> bool {
        let Some(root) = &path.root else { return false };
        let is_array = !path.is_pointer() && path.ty.inner().is_some();
        let leaks = |token: usize| {
            let before = (0..token).rev().map(|at| self.unit.spelling(at)).find(|text| *text != "(");
            let is_unread = self.around.unread.iter().any(|span| span.contains(&self.unit.tokens[token].span.start));
            is_unread || before == Some("&") || (is_array && !self.is_whole_element(token, path))
        };
        root.persists
            || root.cpp.is_exposed
            || !path.through.is_empty()
            || self.mentions(&root.name, self.around.body.clone()).any(leaks)
    }

    /// Whether the array named at `token` has all its subscripts there, so that no pointer into it arises.
    fn is_whole_element(&self, token: usize, path: &Path) -> bool {
        let (mut depth, mut subscripts) = (0, 0);
        for at in token + 1..self.unit.tokens.len() {
            match self.unit.spelling(at) {
                "[" => depth += 1,
                "]" if depth > 0 => (depth, subscripts) = (depth - 1, subscripts + usize::from(depth == 1)),
                _ if depth == 0 => break,
                _ => {}
            }
        }
        path.is_plain()
            && subscripts == path.ty.levels().len()
            && !matches!(path.ty.leaf(), crate::syntax::CType::Struct(_))
    }

    /// Whether code other than the region may read what the region leaves in the object.
    pub fn is_read_later(&self, path: &Path) -> bool {
        let Some(root) = &path.root else { return false };
        let repeated = if self.has_goto() { Some(&self.around.body) } else { self.around.outermost_loop.as_ref() };
        let earlier = repeated.map_or(self.region.start, |span| span.start)..self.region.start;
        let mut later =
            self.mentions(&root.name, earlier).chain(self.mentions(&root.name, self.region.end..self.around.body.end));
        self.is_exposed(path) || later.any(|token| Some(self.unit.tokens[token].span.start) != root.offset)
    }

    /// Whether the region may run more than once in one call of its function.
    pub fn repeats(&self) -> bool {
        self.around.outermost_loop.is_some() || self.has_goto()
    }

    fn has_goto(&self) -> bool {
        self.mentions("goto", self.around.body.clone()).next().is_some()
    }
}
