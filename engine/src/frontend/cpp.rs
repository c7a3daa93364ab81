//! What the place of a region in C++ needs beyond its tests and arguments.

use super::tokens::Kind;
use super::unit::Unit;
use crate::Error;
use crate::syntax::{Function, Tree};
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Default)]
pub struct CppSite {
    /// In a template, the constant tests that hold in this region's instance alone.
    pub instance_tests: Vec<String>,
    /// The variables that the tests and the arguments use.
    pub declarations: Vec<String>,
    /// By the name of the function that answers each.
    pub probes: BTreeMap<String, Probe>,
    /// The library whose name for the array inside a `std::array` the arguments use, if they do.
    pub array_library: Option<Library>,
}

/// An implementation of C++'s standard library.
#[derive(Clone, Copy)]
pub enum Library {
    Gnu,
    Llvm,
}

impl Library {
    pub const ALL: [Library; 2] = [Library::Gnu, Library::Llvm];

    /// What it calls the public array inside a `std::array`.
    pub fn array_member(self) -> &'static str {
        match self {
            Library::Gnu => "_M_elems",
            Library::Llvm => "__elems_",
        }
    }
}

/// A question about a member that the place of the region may not name. It is asked at the end of the file, in an
/// explicit instantiation, where access is not checked.
#[derive(Clone, Debug)]
pub enum Probe {
    /// The offset of a field, or -1 if it is no longer of the type `ty`.
    Offset { field: String, ty: String },
    /// The value of a constant integer.
    Value(String),
}

/// An error for the loops of the user's file that no function of the tree can have as regions, with their span.
pub fn passed_over(unit: &Unit, tree: &Tree) -> Vec<(Range<usize>, Error)> {
    let mut all = tree.passed_over.clone();
    for item in unit.items() {
        let Some(body) = item.body.filter(|body| unit.in_main_file(unit.tokens[*body].span.start)) else { continue };
        let is_loop = |at: &usize| unit.tokens[*at].kind == Kind::Word && matches!(unit.spelling(*at), "for" | "while");
        let Some(first) = (body..item.tokens.end).find(is_loop) else { continue };
        let span = unit.tokens[body].span.start..unit.span_of(&item.tokens).end;
        let instances: Vec<&Function> = tree.functions.iter().filter(|it| it.span.contains(&span.start)).collect();
        let obstacles: Option<Vec<&String>> = instances.iter().map(|it| it.cpp.obstacle.as_ref()).collect();
        let reason = match obstacles.as_deref() {
            None => continue,
            Some([obstacle, ..]) => (*obstacle).clone(),
            Some([]) if tree.errors.iter().any(|(at, _)| unit.span_of(&item.tokens).contains(at)) => {
                super::reading::complaint(tree, &unit.span_of(&item.tokens))
            }
            Some([]) => {
                "this loop is in a template of which the file has no instance; call one, or instantiate one explicitly"
                    .to_owned()
            }
        };
        all.push((loop_start(unit, first)..span.end, reason));
    }
    all.retain(|(span, _)| unit.in_main_file(span.start));
    all.sort_by_key(|(span, _)| span.start);
    all.dedup_by_key(|(span, _)| span.start);
    all.into_iter().map(|(span, reason)| (span.clone(), Error::refused(reason).at(unit.place(span.start)))).collect()
}

/// With the pragmas before it.
fn loop_start(unit: &Unit, keyword: usize) -> usize {
    let pragmas = (0..keyword).rev().take_while(|at| unit.tokens[*at].kind == Kind::Directive);
    unit.tokens[pragmas.last().unwrap_or(keyword)].span.start
}
