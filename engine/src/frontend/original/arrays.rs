//! What the region's own text needs of its arrays beyond a pointer to each.

use crate::frontend::binding::Binding;
use crate::frontend::lower::{Lowered, Path};
use crate::frontend::openmp::Directive;
use crate::frontend::site::Site;
use crate::model::{Model, Role};
use crate::names;
use crate::syntax::{CType, Meaning};
use std::ops::Range;

const MOST_SIZES_IN_TABLE: usize = 64;

/// The brackets of an array's declaration, for one that the text needs and no argument holds, such as one that is
/// private to each thread. `None` if they name what the lifted text does not have. `at` is a token of the user's file
/// in the region.
pub fn brackets(site: &Site, lowered: &Lowered, model: &Model, path: &Path, at: usize) -> Option<String> {
    let (unit, offset) = (site.unit, path.root?.offset?);
    let (mut text, mut depth, mut pairs) = (String::new(), 0, 0);
    for token in unit.tokens.partition_point(|token| token.span.start <= offset)..unit.tokens.len() {
        let word = unit.spelling(token);
        match word {
            "[" => depth += 1,
            _ if depth == 0 => break,
            "]" if unit.spelling(token - 1) == "[" => return None,
            "]" => (depth, pairs) = (depth - 1, pairs + 1),
            _ => {}
        }
        let is_name = word.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
        let is_declared = lowered.constants.values().any(|constant| constant.name == word)
            || model.arguments.iter().any(|argument| argument.text == word && argument.role.is_size());
        text += &match site.tree.visible(word, offset).map(|it| &it.meaning) {
            _ if !is_name || is_declared => word.to_owned(),
            Some(Meaning::Enumerator(value)) => format!("({})", (*value)?),
            Some(_) => return None,
            None => unit.macros.integer(word, at)?.0.to_string(),
        };
    }
    let levels = path.ty.levels();
    (pairs == levels.len() && levels.iter().all(|level| matches!(level, CType::Array { .. }))).then_some(text)
}

/// The length and the initializer of a stand-in for the array `name`, if the text reads nothing but sizes from it.
pub fn table_of_sizes(binding: &Binding, model: &Model, name: &str) -> Option<(usize, String)> {
    if model.footprints.get(name).is_some_and(|footprint| !footprint.is_used.is_false()) {
        return None;
    }
    let mut values = Vec::new();
    for (at, value) in binding.sizes_in_array(name) {
        let at = usize::try_from(at).ok().filter(|at| *at < MOST_SIZES_IN_TABLE)?;
        values.resize(values.len().max(at + 1), "0".to_owned());
        values[at] = format!("({}){}", value.ty().c_name(), names::integer(value.as_affine()?.as_var()?));
    }
    Some((values.len(), values.join(", ")))
}

/// Whether OpenMP gives each thread a copy of the array `name`. Of a pointer it would copy only the pointer.
pub fn is_copied_for_threads(site: &Site, name: &str, tokens: Range<usize>) -> bool {
    let has_section = |it: &Directive| site.unit.spelling(it.token).replace(' ', "").contains(&format!("{name}["));
    let copies = |it: Directive| it.lists(&["private", "lastprivate", "reduction"], name) && !has_section(&it);
    Directive::among(site.unit, tokens).any(copies)
}

/// Whether each pointer to rows that the text declares gives them the length that they have for any sizes, if arrays
/// are laid out as they are declared.
pub fn restated_extents_agree(lowered: &Lowered, binding: &Binding, model: &Model) -> bool {
    let is_integer = |name: &String| model.argument(name).is_some_and(|it| matches!(it.role, Role::Integer { .. }));
    lowered.restated_extents.iter().all(|(own, declared)| {
        binding.written_extent(own).is_some_and(|extent| {
            extent.vars().iter().all(is_integer) && binding.guess_extent(declared).is_some_and(|it| it == extent)
        })
    })
}
