//! The preprocessed translation unit: clean text, and the way back from it to the user's lines.

mod cpp_items;

use super::macros::{Macros, Moment};
use super::source::{END_MARKER, START_MARKER, Source};
use super::tokens::{Kind, tokenize, words};
use super::written::Written;
use crate::ir::Type;
use crate::{Place, Result};
use std::collections::BTreeMap;
use std::ops::Range;

/// Runs `cc -E -dD` on a text as if it stood in the user's file.
pub type Preprocessor<'a> = &'a dyn Fn(&[u8]) -> Result<Vec<u8>>;

pub struct Unit {
    /// Tokens and pragmas alone.
    pub text: String,
    pub tokens: Vec<UnitToken>,
    files: Vec<File>,
    /// At each return to the user's file, the next token, its line, and the file that is left.
    returns: Vec<(usize, usize, usize)>,
    /// As [`Source::places`].
    places: Vec<Place>,
    pub macros: Macros,
    pub written: Written,
}

struct File {
    name: String,
    is_system: bool,
    /// An `#include` has led to it, and no `#line`.
    is_entered: bool,
}

pub struct UnitToken {
    pub span: Range<usize>,
    pub kind: Kind,
    file: usize,
    line: usize,
    /// The token of the user's file whose expansion starts with this one.
    pub starts: Option<usize>,
    /// The token of the user's file that this `;` or brace is.
    pub ends: Option<usize>,
    /// If it is a size macro, its value and its type.
    pub size: Option<(i64, Type)>,
}

/// A declaration or a function definition at file scope, as a range of tokens.
pub struct Item {
    pub tokens: Range<usize>,
    /// The brace that opens a function's body.
    pub body: Option<usize>,
}

const MAIN_FILE: usize = 0;

impl Unit {
    /// Preprocesses the file so that, inside its functions, macros that stand for one integer stay names.
    pub fn new(source: &Source, preprocess: Preprocessor) -> Result<Unit> {
        let plain = Unit::read(source, &preprocess(&source.marked(&BTreeMap::new()))?);
        let (mut inserted, mut hidden) = (BTreeMap::new(), Vec::new());
        for item in plain.items() {
            let brace = |token: usize| plain.tokens[token].ends;
            let (Some(open), Some(close)) = (item.body.and_then(brace), brace(item.tokens.end - 1)) else { continue };
            let sizes = plain.macros.sizes_in(source, open..close);
            if !sizes.is_empty() {
                let lines = |line: &dyn Fn(&String) -> String| sizes.iter().map(line).collect::<String>();
                let hide = lines(&|name| format!("#pragma push_macro(\"{name}\")\n#undef {name}\n"));
                inserted.insert(source.tokens[open].span.end, hide);
                inserted
                    .insert(source.tokens[close].span.end, lines(&|name| format!("#pragma pop_macro(\"{name}\")\n")));
                hidden.push((open, close, sizes));
            }
        }
        if inserted.is_empty() {
            return Ok(plain);
        }
        let mut unit = Unit { macros: plain.macros, ..Unit::read(source, &preprocess(&source.marked(&inserted))?) };
        hidden.iter().for_each(|(open, close, sizes)| unit.mark_sizes(*open, *close, sizes));
        Ok(unit)
    }

    /// Gives the macros `sizes` their values between the braces `open` and `close` of the user's file.
    fn mark_sizes(&mut self, open: usize, close: usize, sizes: &[String]) {
        let from_open = self.tokens.iter_mut().skip_while(|token| token.ends != Some(open));
        for token in from_open.take_while(|token| token.ends != Some(close)) {
            let name = &self.text[token.span.clone()];
            if sizes.iter().any(|size| size == name) {
                token.size = self.macros.integer(name, open);
            }
        }
    }

    fn read(source: &Source, output: &[u8]) -> Unit {
        let files = vec![File { name: source.file.clone(), is_system: false, is_entered: false }];
        let mut unit = Unit {
            text: String::new(),
            tokens: Vec::new(),
            files,
            returns: Vec::new(),
            places: source.places.clone(),
            macros: Macros::default(),
            written: Written::default(),
        };
        let (mut file, mut line_shift) = (MAIN_FILE, 0isize);
        let (mut starts, mut reached, mut previous_end) = (None, 0, 0);
        for token in tokenize(output) {
            let text = token.text(output);
            let marker = |prefix: &str| text.strip_prefix(prefix).and_then(|number| number.parse::<usize>().ok());
            if let Some(number) = marker(START_MARKER) {
                (starts, reached) = (Some(number), number);
            } else if let Some(number) = marker(END_MARKER) {
                unit.tokens.last_mut().into_iter().for_each(|last| last.ends = Some(number));
                reached = number;
            } else if let Some((line, name, flags)) = line_marker(&text) {
                line_shift = line - token.line as isize - 1;
                let left = file;
                // A system macro that expands in the user's file is flagged too, under that file's name.
                file = unit.files.iter().position(|known| known.name == name).unwrap_or_else(|| {
                    let is_system = flags.contains('3') || name == "<built-in>";
                    let is_entered = flags.contains('1') && !name.starts_with('<');
                    unit.files.push(File { is_system, is_entered, name });
                    unit.files.len() - 1
                });
                unit.returns.extend((file == MAIN_FILE).then_some((unit.tokens.len(), line as usize, left)));
            } else if token.kind == Kind::Directive && !text.starts_with("#pragma") {
                let moment = if unit.returns.is_empty() { Moment::Start } else { Moment::At(reached) };
                unit.macros.record(&text, moment, unit.files[file].is_system);
            } else {
                let is_pragma = token.kind == Kind::Directive;
                unit.text.push_str(if is_pragma {
                    "\n"
                } else if token.span.start > previous_end {
                    " "
                } else {
                    ""
                });
                let span = unit.text.len()..unit.text.len() + text.len();
                unit.text.push_str(&text);
                unit.text.push_str(if is_pragma { "\n" } else { "" });
                let line = token.line.saturating_add_signed(line_shift);
                unit.tokens.push(UnitToken {
                    span,
                    kind: token.kind,
                    file,
                    line,
                    starts: starts.take(),
                    ends: None,
                    size: None,
                });
                previous_end = token.span.end;
            }
        }
        unit
    }

    pub fn spelling(&self, token: usize) -> &str {
        &self.text[self.tokens[token].span.clone()]
    }

    /// The tokens between two offsets, without pragmas at the end.
    pub fn tokens_in(&self, span: Range<usize>) -> Range<usize> {
        let first_from = |offset: usize| self.tokens.partition_point(|token| token.span.start < offset);
        let (start, mut end) = (first_from(span.start), first_from(span.end));
        while end > start && self.tokens[end - 1].kind == Kind::Directive {
            end -= 1;
        }
        start..end
    }

    pub fn span_of(&self, tokens: &Range<usize>) -> Range<usize> {
        self.tokens[tokens.start].span.start..self.tokens[tokens.end - 1].span.end
    }

    fn token_at(&self, offset: usize) -> &UnitToken {
        &self.tokens[self.tokens.partition_point(|token| token.span.end <= offset).min(self.tokens.len() - 1)]
    }

    pub fn place(&self, offset: usize) -> Place {
        let token = self.token_at(offset);
        match self.places.get(token.line.wrapping_sub(1)) {
            Some(origin) if token.file == MAIN_FILE => origin.clone(),
            _ => Place { file: self.files[token.file].name.clone(), line: token.line },
        }
    }

    pub fn in_main_file(&self, offset: usize) -> bool {
        self.token_at(offset).file == MAIN_FILE
    }

    /// For a token of a header, the line of the user's file after the `#include` that it has come by.
    pub fn including_line(&self, token: usize) -> Option<usize> {
        self.inclusion(token).map(|(line, _)| line)
    }

    /// That line, and the path of the file that the `#include` names.
    pub fn inclusion(&self, token: usize) -> Option<(usize, &str)> {
        let (_, line, file) = self.returns.iter().find(|(next, ..)| *next > token)?;
        (self.tokens[token].file != MAIN_FILE).then(|| (*line, self.files[*file].name.as_str()))
    }

    /// The number of a token's file, and its line there.
    pub fn origin(&self, token: usize) -> (usize, usize) {
        (self.tokens[token].file, self.tokens[token].line)
    }

    /// The number and the path of each header that is not the system's.
    pub fn own_headers(&self) -> impl Iterator<Item = (usize, &str)> {
        let own = self.files.iter().enumerate().skip(1).filter(|(_, file)| file.is_entered && !file.is_system);
        own.map(|(number, file)| (number, file.name.as_str()))
    }

    pub fn in_system_header(&self, offset: usize) -> bool {
        self.files[self.token_at(offset).file].is_system
    }

    /// The words of a pragma after `#pragma`; none for any other token.
    pub fn pragma(&self, token: usize) -> Vec<String> {
        self.spelling(token).strip_prefix("#pragma").map_or(Vec::new(), |rest| words(rest.as_bytes()))
    }

    pub fn is_cpp(&self) -> bool {
        self.macros.predefined("__cplusplus").is_some()
    }

    pub fn items(&self) -> Vec<Item> {
        if self.is_cpp() {
            return self.cpp_items();
        }
        let (mut items, mut start, mut depth, mut body) = (Vec::new(), 0, 0usize, None);
        for at in 0..self.tokens.len() {
            let ends = match self.spelling(at) {
                open @ ("(" | "[" | "{") => {
                    let after_parameters = at > start && self.spelling(at - 1) == ")";
                    let is_data =
                        || (start..at).any(|token| self.spelling(token) == "=") || self.spelling(start) == "typedef";
                    if depth == 0 && open == "{" && after_parameters && !is_data() {
                        body = Some(at);
                    } else if depth == 0 && open == "{" && at == start {
                        // An old-style definition declares its parameters in items of their own.
                        let head = items.iter().rposition(|item: &Item| self.opens_old_style_definition(item));
                        start = items.drain(head.unwrap_or(items.len())..).next().map_or(at, |it| it.tokens.start);
                        body = Some(at);
                    }
                    depth += 1;
                    false
                }
                ")" | "]" | "}" => {
                    depth = depth.saturating_sub(1);
                    depth == 0 && body.is_some()
                }
                ";" => depth == 0,
                _ => at == start && self.tokens[at].kind == Kind::Directive,
            };
            if ends {
                items.push(Item { tokens: start..at + 1, body: body.take() });
                start = at + 1;
            }
        }
        items
    }

    /// Whether a declaration follows a list of names, as in `f(a, n) double *a;`.
    fn opens_old_style_definition(&self, item: &Item) -> bool {
        let Some(close) = item.tokens.clone().find(|at| self.spelling(*at) == ")") else { return false };
        item.body.is_none() && self.tokens[close + 1].kind == Kind::Word
    }
}

/// The line, the file and the flags of `# 12 "file" 3`.
fn line_marker(text: &str) -> Option<(isize, String, &str)> {
    let (line, rest) = text.strip_prefix("# ")?.split_once(" \"")?;
    let (quoted, flags) = rest.rsplit_once('"')?;
    let (mut name, mut rest) = (Vec::new(), quoted.as_bytes());
    while let [first, tail @ ..] = rest {
        let (byte, tail) = match (first, tail) {
            (b'\\', [a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', tail @ ..]) => {
                ((a & 3) << 6 | (b & 7) << 3 | c & 7, tail)
            }
            (b'\\', [b'n', tail @ ..]) => (b'\n', tail),
            (b'\\', [escaped, tail @ ..]) => (*escaped, tail),
            _ => (*first, tail),
        };
        name.push(byte);
        rest = tail;
    }
    Some((line.parse().ok()?, String::from_utf8_lossy(&name).into_owned(), flags))
}
