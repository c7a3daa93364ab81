//! What lifted C++ has before it. A region that needs more than this does not compile, and is then translated.

use crate::frontend::lower::Lowered;
use crate::frontend::site::Site;
use std::collections::BTreeSet;
use std::ops::Range;

/// The spans of the system's headers, of the C headers that they may need, and of those aliases and inlined functions
/// that are in no namespace or class. `None` if the region's names may mean something else at file scope.
pub fn declarations(site: &Site, lowered: &Lowered, region: Range<usize>) -> Option<Vec<Range<usize>>> {
    let (unit, function) = (site.unit, &site.tree[site.tree.outermost_function()?]);
    let is_alias = |at: usize| matches!(unit.spelling(at), "using" | "typedef");
    let has_own_names = function.cpp.class.is_some() || !function.cpp.instance_tests.is_empty();
    if has_own_names || unit.tokens_in(function.span.start..site.offset).any(is_alias) {
        return None;
    }
    let (mut kept, mut c_headers, mut depth, mut in_c_header) = (Vec::new(), Vec::new(), 0usize, false);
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
            if depth == 0 {
                in_c_header = unit.spelling(item.tokens.start) == "extern" && !unit.in_main_file(span.start);
            }
            c_headers.extend(in_c_header.then_some(span));
            depth = (depth + usize::from(last == "{")).saturating_sub(usize::from(last == "}"));
        } else if depth > 0 && in_c_header && item.body.is_none() {
            c_headers.push(span);
        } else if depth == 0 && (is_inlined || is_alias(item.tokens.start)) {
            kept.push(span);
        }
    }
    let mut all = [c_headers, without_unused_aliases(site, kept, region)].concat();
    all.sort_by_key(|span| span.start);
    Some(all)
}

/// An alias may be of a class, and so would not compile here.
fn without_unused_aliases(site: &Site, mut items: Vec<Range<usize>>, region: Range<usize>) -> Vec<Range<usize>> {
    let (unit, definitions) = (site.unit, &site.tree.definitions);
    let mut used: BTreeSet<&str> = region.map(|at| unit.spelling(at)).collect();
    items.reverse();
    items.retain(|item| {
        if unit.in_system_header(item.start) {
            return true;
        }
        let names =
            Vec::from_iter(definitions.iter().filter(|it| it.span.start == item.start).map(|it| it.name.as_str()));
        let is_needed = names.is_empty() || names.iter().any(|name| used.contains(name));
        if is_needed {
            used.extend(unit.tokens_in(item.clone()).map(|at| unit.spelling(at)));
        }
        is_needed
    });
    items.reverse();
    items
}
