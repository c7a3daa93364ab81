//! What lifted C++ has before it. A region that needs more than this does not compile, and is then translated.

use crate::frontend::lower::Lowered;
use crate::frontend::site::Site;
use std::ops::Range;

/// The spans of the system's headers, and of those aliases and inlined functions that are in no namespace or class.
/// `None` if the region's names may mean something else at file scope.
pub fn declarations(site: &Site, lowered: &Lowered) -> Option<Vec<Range<usize>>> {
    let (unit, function) = (site.unit, &site.tree[site.tree.outermost_function()?]);
    let is_alias = |at: usize| matches!(unit.spelling(at), "using" | "typedef");
    let has_own_names = function.cpp.class.is_some() || !function.cpp.instance_tests.is_empty();
    if has_own_names || unit.tokens_in(function.span.start..site.offset).any(is_alias) {
        return None;
    }
    let (mut kept, mut depth) = (Vec::new(), 0usize);
    for item in unit.items() {
        let (span, last) = (unit.span_of(&item.tokens), unit.spelling(item.tokens.end - 1));
        let is_inlined = lowered.inlined.iter().any(|it| span.contains(&site.tree[it.body].span.start));
        if unit.in_system_header(span.start) {
            kept.push(span);
        } else if span.contains(&site.offset) {
            let before_parameters =
                (item.tokens.start..item.body?).take_while(|at| unit.spelling(*at) != "(").collect::<Vec<_>>();
            if depth > 0 || before_parameters.iter().rev().nth(1).is_some_and(|at| unit.spelling(*at) == ":") {
                return None;
            }
        } else if item.body.is_none() && last != ";" {
            depth = (depth + usize::from(last == "{")).saturating_sub(usize::from(last == "}"));
        } else if depth == 0 && (is_inlined || is_alias(item.tokens.start)) {
            kept.push(span);
        }
    }
    Some(kept)
}
