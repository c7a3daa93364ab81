//! Reads what users write in isl's notation.

use super::convert::{isl_name, to_condition, to_integer};
use super::ffi::*;
use super::{Set, refusing};
use crate::math::{Cond, Index, Names};
use crate::{Error, Result};

const KEYWORDS: [&str; 12] =
    ["and", "or", "not", "mod", "floor", "ceil", "min", "max", "exists", "implies", "true", "false"];

/// `text` with each name spelt as the engine spells it for isl, and those names.
pub(super) fn respell(text: &str) -> (String, Names) {
    let (mut names, mut spelt, mut rest) = (Names::new(), String::new(), text);
    while let Some(start) = rest.find(|letter: char| letter.is_alphabetic() || letter == '_') {
        let length = rest[start..].find(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let (word, after) = rest[start..].split_at(length.unwrap_or(rest.len() - start));
        let own =
            if KEYWORDS.contains(&word) { word.to_owned() } else { isl_name(word).to_string_lossy().into_owned() };
        names.extend((own != word).then(|| own.clone()));
        (spelt, rest) = (spelt + &rest[..start] + &own, after);
    }
    ((spelt + rest).replace("==", "="), names)
}

/// A set of parameters, as in `[n] -> {: n > 0}`, or only its condition.
pub fn read_condition(text: &str) -> Result<Cond> {
    let (mut spelt, names) = respell(text);
    if !text.contains('{') {
        spelt = format!("[{}] -> {{ : {spelt} }}", Vec::from_iter(names).join(", "));
    }
    refusing(&format!("`{text}` is not an affine condition"), || unsafe {
        to_condition(&SET.own(isl_set_params(isl_set_read_from_str(context(), c_string(&spelt).as_ptr()))))
    })
}

pub fn read_expression(text: &str) -> Result<Index> {
    let unknown = ["value_of_the_expression".to_owned()];
    let graph = read_condition(&format!("{} = {text}", unknown[0])).ok();
    let value = graph.and_then(|graph| Set::new(&graph).solve(&unknown)?.pop());
    value.ok_or_else(|| Error::refused(format!("`{text}` is not an affine expression")))
}

/// The named lists of numbers to which the map in `text` takes `element`.
pub fn read_lists(text: &str, element: &str) -> Result<Vec<(String, Vec<i64>)>> {
    let list = |set: &Object| unsafe {
        let (point, name) = (POINT.own(isl_set_sample_point(set.give())), isl_set_get_tuple_name(set.keep()));
        let value = |at| to_integer(isl_point_get_coordinate_val(point.keep(), OUTPUT, at)).unwrap_or(0);
        let name = if name.is_null() { String::new() } else { super::ffi::text(name) };
        (name, (0..checked(isl_set_dim(set.keep(), OUTPUT))).map(value).collect())
    };
    refusing(&format!("`{text}` is not a map such as {{kernel[i]->block[16,16]}}"), || unsafe {
        let map = UNION_MAP.own(isl_union_map_read_from_str(context(), c_string(text).as_ptr()));
        let from = isl_union_set_read_from_str(context(), c_string(&format!("{{ {element} }}")).as_ptr());
        UNION_SET
            .own(isl_union_set_apply(from, map.give()))
            .items(isl_union_set_foreach_set, &SET)
            .iter()
            .map(list)
            .collect()
    })
}
