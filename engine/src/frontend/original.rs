//! Lifts the region's own text into a function of its arguments, to check and time candidates against.

mod arrays;
mod cpp;
mod pragmas;

use super::binding::Binding;
use super::lower::{Lowered, Path};
use super::site::Site;
use super::{Marked, Original, Sharing};
use crate::math::Names;
use crate::model::{Model, Role};
use crate::names;
use crate::syntax::{CType, Declared, Meaning, Tree};
use std::ops::Range;

/// `None` where the text needs more from its function than plain variables: fields, local types, or globals that
/// it reaches through a call. Also where a pointer cannot stand for an array. `at` is its first token in the user's file.
pub fn lift(
    site: &Site,
    lowered: &Lowered,
    binding: &Binding,
    model: &Model,
    sharing: &Sharing,
    tokens: Range<usize>,
    at: usize,
) -> Option<Original> {
    let unit = site.unit;
    let is_local_type = |name: &str| {
        let found = site.tree.visible(name, site.offset);
        matches!(found, Some(Declared { meaning: Meaning::Type(_), scope_end: Some(_), .. }))
    };
    let names_local_type = |token: usize| {
        is_local_type(unit.spelling(token))
            || is_local_type(&format!("{} {}", unit.spelling(token - 1), unit.spelling(token)))
    };
    let uses_fields = lowered.memory.values().any(|memory| memory.path.root.is_some() && !memory.path.is_plain());
    let is_written = |name: &&String| lowered.body.iter().any(|stmt| stmt.writes(name));
    let written: Names = model.footprints.keys().filter(is_written).cloned().collect();
    // The model has dropped the stores to an array that nothing reads, so it does not know how far they reach.
    let has_dead_stores = written.iter().any(|name| model.footprints[name].is_used.is_false());
    if lowered.needs_its_context
        || has_dead_stores
        || !arrays::restated_extents_agree(lowered, binding, model)
        || uses_fields
        || tokens.clone().any(names_local_type)
    {
        return None;
    }
    let (mut before, mut after, mut pointers, mut parameters) =
        (String::new(), String::new(), String::new(), Vec::new());
    for (name, constant) in &lowered.constants {
        let value = model.argument(name).map_or(constant.value.to_string(), |_| names::integer(name));
        before += &format!("  const {} {} = {value};\n", constant.ty.c_name(), constant.name);
    }
    let mut own_arrays = String::new();
    for path in lowered.named.values() {
        let own_name = &path.root?.name;
        let name = lowered
            .memory
            .iter()
            .find(|(_, it)| it.path.root.is_some() && it.path.text == path.text)
            .map(|(name, _)| name);
        if let Some(name) = name.filter(|name| !binding.sizes_in_array(name).is_empty()) {
            let (length, values) = arrays::table_of_sizes(binding, model, name)?;
            before += &format!("  {} {own_name}[{length}] = {{{values}}};\n", leaf_spelling(site.tree, path)?);
            continue;
        } else if matches!(path.ty, CType::Array { .. }) && !path.is_pointer() {
            if name.is_none() {
                let brackets = arrays::brackets(site, lowered, model, path, at)?;
                own_arrays += &format!("  {} {}{brackets};\n", leaf_spelling(site.tree, path)?, own_name);
                continue;
            } else if arrays::is_copied_for_threads(site, own_name, tokens.clone()) {
                return None;
            }
        }
        let (declaration, text) = (declaration(site.tree, path, name, model)?, own_name);
        let start = name.and_then(|name| binding.starts.get(name)).map(|start| names::integer(start));
        before += &match name.and_then(|name| model.argument(name)).map(|argument| (&argument.name, &argument.role)) {
            None => format!("  {declaration} = {};\n", start.unwrap_or("{0}".to_owned())),
            Some((name, Role::Integer { .. })) => format!("  {declaration} = {};\n", names::integer(name)),
            Some((name, Role::Real(_))) => format!("  {declaration} = {};\n", names::array(name)),
            Some((name, _)) if path.ty.inner().is_some() => {
                let restricted = declaration.replace(&format!("(*{text})"), &format!("(*__restrict {text})"));
                parameters.push((restricted, format!("(void *){}", names::array(name))));
                pointers += &format!("  {declaration} = (__typeof__({text})){};\n", names::array(name));
                String::new()
            }
            Some((name, _)) => {
                after += &format!("  *{} = {text};\n", names::array(name));
                format!("  {declaration} = {};\n", start.unwrap_or(format!("*{}", names::array(name))))
            }
        };
    }
    before += &own_arrays;
    let is_needed = |span: &Range<usize>| {
        lowered.inlined.iter().any(|function| span.contains(&site.tree[function.body].span.start))
    };
    let items = unit.items().into_iter().map(|item| (unit.span_of(&item.tokens), item));
    let kept = items.filter(|(span, item)| match item.body {
        Some(_) => is_needed(span),
        None => {
            unit.in_system_header(span.start)
                || !item.tokens.clone().any(|at| unit.spelling(at) == "=")
                || item.tokens.clone().any(|at| unit.spelling(at) == "enum")
        }
    });
    let kept = if site.tree.is_cpp() {
        cpp::declarations(site, lowered, tokens.clone())?
    } else {
        kept.map(|(span, _)| span).collect()
    };
    let declarations = |with_system: bool| {
        let wanted = kept.iter().filter(|span| with_system || !unit.in_system_header(span.start));
        wanted.map(|span| format!("{}\n", &unit.text[span.clone()])).collect()
    };
    let text = pragmas::text(site, lowered, model, tokens, at)?;
    let marked = Marked {
        declarations: declarations(false),
        parameters,
        body: format!("{before}#pragma scop\n{text}\n#pragma endscop\n{after}"),
    };
    let mut work = format!("  {{\n{text}\n  }}\n{after}");
    if sharing.is_team_work {
        work = pragmas::in_team(&text, &after, &lowered.openmp.private_to_callers);
    }
    Some(Original {
        declarations: declarations(true),
        body: format!("{before}{pointers}{work}"),
        marked,
        written,
        restates_extents: !lowered.restated_extents.is_empty(),
    })
}

fn leaf_spelling(tree: &Tree, path: &Path) -> Option<String> {
    match path.ty.leaf() {
        CType::Scalar(_, spelling) => Some(spelling.clone()),
        CType::Struct(record) => tree[*record].spelling.clone(),
        _ => None,
    }
}

/// A declaration of the variable in which an array is a pointer, with its inner extents taken from the arguments.
fn declaration(tree: &Tree, path: &Path, name: Option<&String>, model: &Model) -> Option<String> {
    let (leaf, levels) = (leaf_spelling(tree, path)?, path.ty.levels());
    let restrict = if matches!(path.ty, CType::Pointer { restrict: true, .. }) { "__restrict " } else { "" };
    let own = &path.root?.name;
    let mut declarator = if levels.is_empty() { own.clone() } else { format!("(*{restrict}{own})") };
    for (at, level) in levels.iter().enumerate().skip(1) {
        let is_its_extent = |role: &Role| matches!(role, Role::Extent { array, dimension, .. } if Some(array) == name && *dimension == at);
        declarator = match level {
            CType::Pointer { .. } => format!("(*{declarator})"),
            _ => format!(
                "{declarator}[{}]",
                names::integer(&model.arguments.iter().find(|it| is_its_extent(&it.role))?.name)
            ),
        };
    }
    Some(format!("{leaf} {declarator}"))
}
