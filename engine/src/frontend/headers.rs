//! Loops in the project's own headers. An export is one file, so such a header's text takes the place of its
//! `#include`, and is from then on a part of the user's file.

use super::source::Source;
use super::tokens::{BYTE_ORDER_MARK, Kind, tokenize, words};
use super::unit::Unit;
use crate::syntax::{ExpressionKind, Function, Tree};
use crate::{Error, Place, Result};
use std::collections::BTreeSet;
use std::path::Path;

/// The bytes of a file by its path, if there is one.
pub type FileReader<'a> = &'a dyn Fn(&Path) -> Option<Vec<u8>>;

/// What compilers say of unused definitions only outside headers.
const BEFORE: &str = "\n#endif\n#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Wunused-function\"\n\
                      #pragma GCC diagnostic ignored \"-Wunused-const-variable\"\n";
const AFTER: &str = "\n#pragma GCC diagnostic pop";

/// Whether a header has the function, be its text in the user's file by now or not.
pub fn is_in_header(source: &Source, unit: &Unit, tree: &Tree, function: &Function) -> bool {
    let start = tree[function.body].span.start;
    !unit.in_main_file(start) || source.headers.iter().any(|header| header.path == unit.place(start).file)
}

/// The names of the functions that may run: those of the file itself, the external ones, and those that they name.
pub fn used_functions<'t>(source: &Source, unit: &Unit, tree: &'t Tree) -> BTreeSet<&'t str> {
    let is_root = |function: &&Function| !function.is_internal || !is_in_header(source, unit, tree, function);
    let (mut used, mut open) = (BTreeSet::new(), Vec::from_iter(tree.functions.iter().filter(is_root)));
    while let Some(function) = open.pop() {
        if used.insert(function.name.as_str()) {
            let named: BTreeSet<&str> = unit.tokens_in(function.span.clone()).map(|at| unit.spelling(at)).collect();
            for expression in tree.expressions_in(&tree[function.body]) {
                if let ExpressionKind::Call { definition: Some(callee), .. } = expression {
                    open.push(&tree[*callee]);
                }
            }
            open.extend(tree.functions.iter().filter(|other| named.contains(other.name.as_str())));
        }
    }
    used
}

/// A header whose text is in the user's file.
#[derive(Clone)]
pub struct Header {
    path: String,
    has_pragma_once: bool,
}

/// `source` with the text of the next header that leads to loops in the functions `only`, or else in a used one.
pub fn with_next_header(
    source: &Source,
    unit: &Unit,
    tree: &Tree,
    only: Option<&str>,
    read: FileReader,
) -> Result<Option<Source>> {
    let used = used_functions(source, unit, tree);
    let is_wanted = |name: &str| only.map_or(used.contains(name), |only| only.split(',').any(|it| it == name));
    for function in tree.functions.iter().filter(|it| tree[it.body].has_loop && is_wanted(&it.name)) {
        let body = &tree[function.body].span;
        if unit.in_main_file(body.start) || unit.in_system_header(body.start) {
            continue;
        }
        let Some((line, path)) = unit.inclusion(unit.tokens_in(body.clone()).start) else { continue };
        if let (Some(directive), Some(text)) = (source.include_token_before(line), read(Path::new(path))) {
            return merged(source, directive, path, &text, read).map(Some);
        }
    }
    Ok(None)
}

/// Refuses a unit that includes a header again which only its `#pragma once` kept from that.
pub fn check_included_once(source: &Source, unit: &Unit) -> Result<()> {
    for header in source.headers.iter().filter(|header| header.has_pragma_once) {
        let mut offsets = unit.tokens.iter().map(|token| token.span.start);
        if offsets.any(|at| !unit.in_main_file(at) && Path::new(&unit.place(at).file) == Path::new(&header.path)) {
            let message = "an export holds a copy of this header, which is included twice; give it an `#ifndef` guard \
                           in place of `#pragma once`";
            return Err(Error::refused(message).at(Place { file: header.path.clone(), line: 1 }));
        }
    }
    Ok(())
}

/// `source`, with its token `directive` switched off and followed by `text`.
fn merged(source: &Source, directive: usize, path: &str, text: &[u8], read: FileReader) -> Result<Source> {
    let token = &source.tokens[directive];
    let folder = Path::new(included_name(&token.text(&source.bytes))).with_file_name("");
    let (text, has_pragma_once) = moved(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text), path, &folder, read);
    let (head, tail) = source.bytes.split_at(token.span.end);
    let (head, include) = head.split_at(token.span.start);
    let opening = b"#if 0 /* Its text follows, with loops that are tuned. */\n";
    let bytes = [head, opening, include, BEFORE.as_bytes(), &text, AFTER.as_bytes(), tail].concat();

    let lines = |text: &[u8]| text.iter().filter(|byte| **byte == b'\n').count();
    let place = |line: usize| source.places.get(line - 1).cloned().unwrap_or(Place { file: source.file.clone(), line });
    let last = token.line + lines(include);
    let mut places: Vec<Place> = (1..=last).map(place).collect();
    places.extend(vec![place(last); lines(BEFORE.as_bytes())]);
    places.extend((1..=lines(&text) + 1).map(|line| Place { file: path.to_owned(), line }));
    places.extend((last..=last + lines(tail)).map(place));
    let headers = [&source.headers[..], &[Header { path: path.to_owned(), has_pragma_once }]].concat();
    Ok(Source { places, headers, ..Source::new(&source.file, bytes)? })
}

/// What stands between the quotes or the brackets of an `#include`.
fn included_name(directive: &str) -> &str {
    directive.split(['"', '<', '>']).nth(1).unwrap_or_default()
}

/// The `text` of the header at `path` for a file that reaches it through `folder`, and whether it had `#pragma once`.
fn moved(text: &[u8], path: &str, folder: &Path, read: FileReader) -> (Vec<u8>, bool) {
    let (mut out, mut copied, mut has_pragma_once) = (Vec::new(), 0, false);
    for token in tokenize(text).into_iter().filter(|token| token.kind == Kind::Directive) {
        let (directive, words) = (token.text(text), words(&text[token.span.start + 1..token.span.end]));
        let name = included_name(&directive);
        let replacement = if words == ["pragma", "once"] {
            has_pragma_once = true;
            String::new()
        } else if words == ["include"]
            && directive.contains('"')
            && read(&Path::new(path).with_file_name(name)).is_some()
        {
            directive.replacen(&format!("\"{name}\""), &format!("\"{}\"", folder.join(name).display()), 1)
        } else {
            continue;
        };
        out.extend(&text[copied..token.span.start]);
        out.extend(replacement.bytes());
        copied = token.span.end;
    }
    out.extend(&text[copied..]);
    (out, has_pragma_once)
}
