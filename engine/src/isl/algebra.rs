//! isl's sets and maps for scripts. Objects are texts in isl's notation, so none outlives a call.

use super::ffi::*;
use super::refusing;
use crate::{Error, Result, refuse};
use std::ffi::{c_char, c_int};

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Set,
    Map,
}

enum Function {
    Unary(unsafe extern "C" fn(Raw) -> Raw, Sort),
    Binary(unsafe extern "C" fn(Raw, Raw) -> Raw, Sort),
    Property(unsafe extern "C" fn(Raw) -> c_int),
    Relation(unsafe extern "C" fn(Raw, Raw) -> c_int),
}

/// The result of an operation.
pub enum Answer {
    Object(String),
    Truth(bool),
}

macro_rules! operations {
    ($($name:literal $($sort:ident)+ => $form:ident $function:ident $($result:ident)?;)*) => {
        const OPERATIONS: &[(&str, &[Sort], Function)] = &[$({
            operations!(@declare $form $function);
            ($name, &[$(Sort::$sort),+], Function::$form($function $(, Sort::$result)?))
        }),*];
    };
    (@declare Unary $function:ident) => { unsafe extern "C" { fn $function(_: Raw) -> Raw; } };
    (@declare Binary $function:ident) => { unsafe extern "C" { fn $function(_: Raw, _: Raw) -> Raw; } };
    (@declare Property $function:ident) => { unsafe extern "C" { fn $function(_: Raw) -> c_int; } };
    (@declare Relation $function:ident) => { unsafe extern "C" { fn $function(_: Raw, _: Raw) -> c_int; } };
}

operations! {
    "parse" Set => Unary isl_union_set_coalesce Set;
    "parse" Map => Unary isl_union_map_coalesce Map;
    "union" Set Set => Binary isl_union_set_union Set;
    "union" Map Map => Binary isl_union_map_union Map;
    "intersect" Set Set => Binary isl_union_set_intersect Set;
    "intersect" Map Map => Binary isl_union_map_intersect Map;
    "intersect_domain" Map Set => Binary isl_union_map_intersect_domain Map;
    "intersect_range" Map Set => Binary isl_union_map_intersect_range Map;
    "subtract" Set Set => Binary isl_union_set_subtract Set;
    "subtract" Map Map => Binary isl_union_map_subtract Map;
    "apply" Set Map => Binary isl_union_set_apply Set;
    "apply" Map Map => Binary isl_union_map_apply_range Map;
    "apply_range" Map Map => Binary isl_union_map_apply_range Map;
    "apply_domain" Map Map => Binary isl_union_map_apply_domain Map;
    "reverse" Map => Unary isl_union_map_reverse Map;
    "domain" Map => Unary isl_union_map_domain Set;
    "range" Map => Unary isl_union_map_range Set;
    "deltas" Map => Unary isl_union_map_deltas Set;
    "identity" Set => Unary isl_union_set_identity Map;
    "gist" Set Set => Binary isl_union_set_gist Set;
    "gist" Map Map => Binary isl_union_map_gist Map;
    "gist" Map Set => Binary isl_union_map_gist_domain Map;
    "coalesce" Set => Unary isl_union_set_coalesce Set;
    "coalesce" Map => Unary isl_union_map_coalesce Map;
    "affine_hull" Set => Unary isl_union_set_affine_hull Set;
    "affine_hull" Map => Unary isl_union_map_affine_hull Map;
    "simple_hull" Set => Unary isl_union_set_simple_hull Set;
    "simple_hull" Map => Unary isl_union_map_simple_hull Map;
    "polyhedral_hull" Set => Unary isl_union_set_polyhedral_hull Set;
    "polyhedral_hull" Map => Unary isl_union_map_polyhedral_hull Map;
    "lexmin" Set => Unary isl_union_set_lexmin Set;
    "lexmin" Map => Unary isl_union_map_lexmin Map;
    "lexmax" Set => Unary isl_union_set_lexmax Set;
    "lexmax" Map => Unary isl_union_map_lexmax Map;
    "wrap" Map => Unary isl_union_map_wrap Set;
    "unwrap" Set => Unary isl_union_set_unwrap Map;
    "is_empty" Set => Property isl_union_set_is_empty;
    "is_empty" Map => Property isl_union_map_is_empty;
    "is_subset" Set Set => Relation isl_union_set_is_subset;
    "is_subset" Map Map => Relation isl_union_map_is_subset;
    "is_strict_subset" Set Set => Relation isl_union_set_is_strict_subset;
    "is_strict_subset" Map Map => Relation isl_union_map_is_strict_subset;
    "is_equal" Set Set => Relation isl_union_set_is_equal;
    "is_equal" Map Map => Relation isl_union_map_is_equal;
}

impl Sort {
    fn kind(self) -> &'static Kind {
        if self == Sort::Set { &UNION_SET } else { &UNION_MAP }
    }

    fn read(self, text: &str) -> Result<Object> {
        let reader = if self == Sort::Set { isl_union_set_read_from_str } else { isl_union_map_read_from_str };
        let what = format!("`{text}` is no {} in isl's notation", if self == Sort::Set { "set" } else { "map" });
        refusing(&what, || unsafe { self.kind().own(reader(context(), c_string(text).as_ptr())) })
    }

    /// Takes over `raw`.
    unsafe fn print(self, raw: Raw) -> String {
        let printer: unsafe extern "C" fn(Raw) -> *mut c_char =
            if self == Sort::Set { isl_union_set_to_str } else { isl_union_map_to_str };
        unsafe { owned_text(printer(self.kind().own(raw).keep())) }
    }
}

pub fn operation_names() -> Vec<&'static str> {
    let mut names: Vec<&str> = OPERATIONS.iter().map(|(name, ..)| *name).collect();
    names.dedup();
    names
}

/// Runs the first operation called `name` that takes such operands.
pub fn operate(name: &str, operands: &[String]) -> Result<Answer> {
    let forms = || OPERATIONS.iter().filter(|(own, ..)| *own == name);
    if forms().next().is_none() {
        return Err(Error::unknown("operation", name, operation_names()));
    } else if let Some(text) = operands.iter().find(|it| Sort::Set.read(it).or_else(|_| Sort::Map.read(it)).is_err()) {
        refuse!("`{text}` is neither a set nor a map in isl's notation");
    }
    for (_, sorts, function) in forms().filter(|(_, sorts, _)| sorts.len() == operands.len()) {
        let Ok(all) = sorts.iter().zip(operands).map(|(sort, text)| sort.read(text)).collect::<Result<Vec<_>>>() else {
            continue;
        };
        return refusing(&format!("`{name}` failed"), || unsafe {
            match function {
                Function::Unary(run, sort) => Answer::Object(sort.print(run(all[0].give()))),
                Function::Binary(run, sort) => Answer::Object(sort.print(run(all[0].give(), all[1].give()))),
                Function::Property(run) => Answer::Truth(truth(run(all[0].keep()))),
                Function::Relation(run) => Answer::Truth(truth(run(all[0].keep(), all[1].keep()))),
            }
        });
    }
    let spell = |sorts: &[Sort]| {
        sorts.iter().map(|it| if *it == Sort::Set { "a set" } else { "a map" }).collect::<Vec<_>>().join(" and ")
    };
    refuse!("`{name}` takes {}", forms().map(|(_, sorts, _)| spell(sorts)).collect::<Vec<_>>().join(", or "))
}

/// isl's dataflow analysis: the dependences that are sure, all that may be, and the sinks that surely and that perhaps
/// have no source.
pub fn dataflow(sink: &str, must_source: &str, may_source: &str, schedule: &str) -> Result<[String; 4]> {
    let maps =
        [sink, must_source, may_source, schedule].iter().map(|it| Sort::Map.read(it)).collect::<Result<Vec<_>>>()?;
    refusing("the dependences cannot be computed", || unsafe {
        let mut accesses = isl_union_access_info_from_sink(maps[0].give());
        accesses = isl_union_access_info_set_must_source(accesses, maps[1].give());
        accesses = isl_union_access_info_set_may_source(accesses, maps[2].give());
        accesses = isl_union_access_info_set_schedule_map(accesses, maps[3].give());
        let flow = FLOW.own(isl_union_access_info_compute_flow(accesses));
        let parts: [unsafe extern "C" fn(Raw) -> Raw; 4] = [
            isl_union_flow_get_must_dependence,
            isl_union_flow_get_may_dependence,
            isl_union_flow_get_must_no_source,
            isl_union_flow_get_may_no_source,
        ];
        parts.map(|part| Sort::Map.print(part(flow.keep())))
    })
}
