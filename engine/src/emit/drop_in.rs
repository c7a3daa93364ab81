//! Rewrites the user's file: a call in front of each region, prototypes at the top, and the functions at the end.

use super::parameters::{parameter, signature};
use super::sharing::entrance;
use super::{comment_text, cpp, keep_point, stem, unchecked_claims};
use crate::frontend::{BYTE_ORDER_MARK, Program, Region};
use crate::model::Role;
use crate::recipe::Recipe;
use crate::sparse::Executor;
use crate::syntax::Language;
use std::rc::Rc;

const UNUSED: &str = "__attribute__((__unused__))";

const PRELUDE: &str = "\
#ifndef LOOPSMITH_TEXT
#define LOOPSMITH_QUOTE(...) #__VA_ARGS__
#define LOOPSMITH_TEXT(...) LOOPSMITH_QUOTE(__VA_ARGS__)
__attribute__((__unused__)) static int loopsmith_is_set(const void *ls_pointer) { return ls_pointer != 0; }
#endif
";

pub fn rewrite(program: &Program, recipe: &Recipe, executors: &[Option<Rc<Executor>>], functions: &str) -> Vec<u8> {
    let mut header = format!(
        "/* Tuned by Loopsmith; its functions are at the end of this file. Build with:\n   {} */\n{}",
        comment_text(&recipe.build),
        unchecked_claims(recipe)
    );
    let opening = |instances: &[&Region], gap: char| {
        let done = |region: &Region| {
            format!("loopsmith_done = {};{}", call(program, region, &entrance(region)), remaining_swaps(region))
        };
        let calls = match program.language {
            Language::C => format!("const int {}\n", done(instances[0])),
            Language::Cpp => {
                let each = instances.iter().map(|region| cpp::in_instance(&region.cpp, &done(region)));
                format!("int loopsmith_done = 0;\n{}", cpp::for_either_library(instances, &each.collect::<String>()))
            }
        };
        format!(
            "{{ {calls}#ifdef LOOPSMITH_TRACE\n  if (loopsmith_done) {{ LOOPSMITH_TRACE(1); }} else {{ LOOPSMITH_TRACE(0); }}\n#endif\n  if (!loopsmith_done) {{{gap}"
        )
    };
    // The first declaration decides the linkage.
    let own_keeps = executors.iter().flatten().map(|it| &it.region).filter(|region| region.file_tag.is_some());
    let keep = |it: &Region| format!("{UNUSED} static void {}(int);\n", keep_point(&it.function, &it.name));
    header.extend(own_keeps.map(|region| cpp::with_c_linkage(program.language, &keep(region))));
    splice(program, &header, &|region| signature(region, &entrance(region)), &opening, "\n  } }", functions)
}

/// Functions that leave every call to the original loops.
pub fn stand_ins(program: &Program, executors: &[Option<Rc<Executor>>]) -> String {
    let mut stand_ins = String::new();
    for region in &program.regions {
        stand_ins += &format!("{} {{ return 0; }}\n", signature(region, &entrance(region)));
    }
    for executor in executors.iter().flatten() {
        let keep = keep_point(&executor.region.function, &executor.region.name);
        stand_ins += &format!("void {keep}(int);\nvoid {keep}(int ls_1keeps) {{}}\n");
    }
    stand_ins
}

/// A C expression that calls `function` with the region's arguments if its types and macros are as analysed, else 0.
pub fn call(program: &Program, region: &Region, function: &str) -> String {
    let arguments =
        region.model.arguments.iter().map(|argument| match (&argument.role, parameter(&region.model, argument).0) {
            (Role::Watched { .. }, _) => argument.text.clone(),
            (Role::Array(_), ty) => format!("({ty}){}", argument.text),
            (Role::Real(own), ty) if own.is_complex() && program.language == Language::Cpp => {
                format!("loopsmith_as<{ty}>({})", argument.text)
            }
            (_, ty) => format!("({ty})({})", argument.text),
        });
    let opening = opening_test(region).map(|(name, _)| format!("{name}()"));
    let tests: String = opening.iter().chain(&region.static_tests).map(|test| format!("{test} &&\n      ")).collect();
    let call = format!("{function}({})", arguments.collect::<Vec<_>>().join(", "));
    if region.swaps.is_some() { format!("{tests}1 ? {call} : 0") } else { tests + &call }
}

/// The statements that leave swapped pointers as the original does. The call has returned 1 more than their phase.
fn remaining_swaps(region: &Region) -> String {
    let mut text = String::new();
    for ((state, exchanges), result) in
        region.swaps.iter().flat_map(|swaps| swaps.states.iter().zip(&swaps.exchanges)).zip(2..)
    {
        let (mut reads, mut writes) = (String::new(), String::new());
        for (at, (pointer, value)) in state.iter().enumerate() {
            reads += &format!("__typeof__({pointer}) loopsmith_{at} = {value}; ");
            writes += &format!("{pointer} = loopsmith_{at}; ");
        }
        writes.extend(exchanges.iter().map(|(one, other)| format!("{one}.swap({other}); ")));
        text += &format!("\n  if (loopsmith_done == {result}) {{ {reads}{writes}}}");
    }
    text
}

/// The name and the definition of the function that makes the region's tests before the file's first line, if it has any.
fn opening_test(region: &Region) -> Option<(String, String)> {
    if region.opening_tests.is_empty() {
        return None;
    }
    let (name, tests) = (stem(region) + "_has_its_macros", region.opening_tests.join(" &&\n      "));
    let definition = format!("{UNUSED} static int {name}(void) {{\n  return {tests};\n}}\n");
    Some((name, definition))
}

/// The user's bytes, with each region between its `opening` and `closing`, and the other texts around the whole.
/// The instances of a template share one opening, which is told the white space that should end it.
pub fn splice(
    program: &Program,
    header: &str,
    prototype: &dyn Fn(&Region) -> String,
    opening: &dyn Fn(&[&Region], char) -> String,
    closing: &str,
    functions: &str,
) -> Vec<u8> {
    let source = &program.source;
    let is_crlf = source.iter().position(|byte| *byte == b'\n').is_some_and(|at| source[..at].ends_with(b"\r"));
    let own = |text: &str| if is_crlf { text.replace('\n', "\r\n") } else { text.to_owned() }.into_bytes();
    let mut copied = if source.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let mut prototypes: String =
        program.regions.iter().map(|region| format!("{UNUSED} {};\n", prototype(region))).collect();
    prototypes.extend(program.regions.iter().filter_map(opening_test).map(|(_, definition)| definition));
    let (prelude, prototypes) = (cpp::prelude(program), cpp::with_c_linkage(program.language, &prototypes));
    let top = format!("{header}{PRELUDE}{prelude}{prototypes}\n");
    let mut out = [&source[..copied], &own(&top)].concat();
    let mut regions: Vec<&Region> = program.regions.iter().collect();
    regions.sort_by_key(|region| region.span.start);
    for instances in regions.chunk_by(|one, other| one.span == other.span) {
        let region = instances[0];
        out.extend(&source[copied..region.span.start]);
        // The region keeps its indentation, or its place after other text. gcc would call a change misleading.
        let line_start = source[..region.span.start].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let before = &source[line_start..region.span.start];
        let starts_line = before.iter().all(u8::is_ascii_whitespace);
        let gap = if starts_line || region.starts_conditionally { '\n' } else { ' ' };
        let (mut opening, mut closing) = (opening(instances, gap), closing.to_owned());
        if region.starts_conditionally {
            opening += "#define LOOPSMITH_IS_OPEN\n";
            closing = format!("\n#ifdef LOOPSMITH_IS_OPEN\n#undef LOOPSMITH_IS_OPEN{closing}\n#endif\n");
        }
        out.extend(own(&opening));
        if starts_line {
            out.extend(before);
        }
        out.extend(&source[region.span.clone()]);
        out.extend(own(&closing));
        copied = region.span.end;
    }
    out.extend(&source[copied..]);
    out.extend(own(&format!("\n\n{}{functions}", cpp::answers(program))));
    out
}
