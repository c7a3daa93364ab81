//! What the rest of a function may do with a variable. It goes by names alone, and errs towards "anything".

use super::attributes::has_cleanup;
use super::lower::Path;
use super::openmp::Directive;
use super::unit::Unit;
use crate::syntax::{ExpressionKind, Loop, Statement, StatementKind, Tree, Variable};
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
            || has_cleanup(self.unit, root)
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

/// Whether nothing outside `span` can read what the code there leaves in `variable`. Unlike [`Liveness`] it knows that a
/// variable may be set again, as the counter of the next loop is.
pub fn is_dead_after(unit: &Unit, tree: &Tree, variable: &Variable, span: &Range<usize>) -> bool {
    let Some(function) = tree.functions.iter().find(|function| function.span.contains(&span.start)) else {
        return false;
    };
    let (body, name) = (&tree[function.body].span, variable.name.as_str());
    let tokens = unit.tokens_in(body.clone());
    let is_shared = variable.persists || variable.cpp.is_exposed || variable.cpp.is_reference;
    if is_shared || has_cleanup(unit, variable) || tokens.clone().any(|at| unit.spelling(at) == "goto") {
        return false;
    }
    let statements = || tree.statements.iter().filter(|it| body.contains(&it.span.start));
    let is_around = |it: &&Statement| it.is_loop() && it.span.start < span.start && span.end <= it.span.end;
    let repeats_from = statements().filter(is_around).map(|it| it.span.start).min().unwrap_or(span.end);
    let is_number = variable.ty.inner().is_none() && !matches!(variable.ty, crate::syntax::CType::Struct(_));
    let is_held_whole = is_number || Path::outside(variable).is_pointer();
    let mut renewed = Vec::from_iter(statements().flat_map(|it| renewed_spans(unit, tree, variable, it)));
    renewed.retain(|it| !it.contains(&span.end.saturating_sub(1)));
    let may_read = |at: usize| {
        let offset = unit.tokens[at].span.start;
        if span.contains(&offset) || Some(offset) == variable.offset {
            return false;
        } else if let Some(directive) = Directive::at(unit, at) {
            let reading = directive.clauses.iter().filter(|it| !["private", "shared"].contains(&it.name.as_str()));
            return offset >= repeats_from && reading.flat_map(|it| &it.arguments).any(|word| word == name);
        }
        let takes_address = || (0..at).rev().map(|at| unit.spelling(at)).find(|text| *text != "(") == Some("&");
        let is_unread = || statements().any(|it| matches!(it.kind, StatementKind::Unread) && it.span.contains(&offset));
        let sees_value = || offset >= repeats_from && !renewed.iter().any(|it| it.contains(&offset));
        unit.spelling(at) == name && (!is_held_whole || takes_address() || sees_value() || is_unread())
    };
    !tokens.into_iter().any(may_read)
}

/// The parts of `statement` that run only after it has given `variable` a new value.
fn renewed_spans(unit: &Unit, tree: &Tree, variable: &Variable, statement: &Statement) -> Vec<Range<usize>> {
    let sets = |statement: &Statement| {
        let StatementKind::Expression(expression) = statement.kind else { return false };
        let ExpressionKind::Assign { op: None, target, value } = tree[expression].kind else { return false };
        matches!(tree[target].kind, ExpressionKind::Variable(id) if tree[id].id == variable.id)
            && !unit.tokens_in(tree[value].span.clone()).any(|at| unit.spelling(at) == variable.name)
    };
    let has_entry =
        |span: &Range<usize>| unit.tokens_in(span.clone()).any(|at| ["case", "default"].contains(&unit.spelling(at)));
    let first = match &statement.kind {
        StatementKind::Loop(Loop { start: Some(start), .. }) => Some(&tree[*start]).filter(|start| sets(start)),
        StatementKind::Block(items) => {
            let plain =
                items.iter().map(|item| &tree[*item]).filter(|it| sets(it) && Directive::of(unit, it).is_empty());
            return plain.map(|item| item.span.start..statement.span.end).filter(|span| !has_entry(span)).collect();
        }
        _ => None,
    };
    first.map(|start| start.span.start..statement.span.end).into_iter().collect()
}
