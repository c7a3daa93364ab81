//! The user's file, and the marked copy of it that goes through the preprocessor.
//!
//! The preprocessor keeps lines but not columns. So a marker word goes before each token that may start a statement
//! and after each that may end one; where a marker comes out, the position in the user's text is known to the byte.

use super::tokens::{BYTE_ORDER_MARK, Kind, Token, tokenize, words};
use crate::{Error, Place, Result};
use std::collections::BTreeMap;
use std::ops::Range;

pub const MAX_BYTES: usize = 4 << 20;
const MAX_NESTING: usize = 100;
pub const START_MARKER: &str = "__loopsmith_start_";
pub const END_MARKER: &str = "__loopsmith_end_";

pub struct Source {
    pub file: String,
    pub bytes: Vec<u8>,
    pub tokens: Vec<Token>,
    /// Those whose text has been put in. If there are any, `places` has the origin of each line.
    pub headers: Vec<super::headers::Header>,
    pub places: Vec<Place>,
}

impl Source {
    pub fn new(file: &str, bytes: Vec<u8>) -> Result<Source> {
        let at_line = |line: usize, message: String| Error::refused(message).at(Place { file: file.to_owned(), line });
        if bytes.len() > MAX_BYTES {
            return Err(at_line(
                1,
                format!("the file is over {} MiB; move the kernel to its own file", MAX_BYTES >> 20),
            ));
        } else if bytes.contains(&0) {
            return Err(at_line(1, "the file has NUL bytes, as UTF-16 has; save it as UTF-8".to_owned()));
        }
        let tokens = tokenize(&bytes);
        let mut depth = 0usize;
        for token in &tokens {
            match bytes[token.span.start] {
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth > MAX_NESTING {
                return Err(at_line(
                    token.line,
                    format!("brackets are nested more than {MAX_NESTING} deep; flatten them"),
                ));
            }
        }
        Ok(Source { file: file.to_owned(), bytes, tokens, headers: Vec::new(), places: Vec::new() })
    }

    /// The text with its markers, and with the lines `inserted` at their byte offsets.
    pub fn marked(&self, inserted: &BTreeMap<usize, String>) -> Vec<u8> {
        let file = self.file.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let mut out = format!("#line 1 \"{file}\"\n").into_bytes();
        let mut copied = if self.bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let (mut parentheses, mut may_start) = (0usize, true);
        for (number, token) in self.tokens.iter().enumerate() {
            let text = &self.bytes[token.span.clone()];
            out.extend(&self.bytes[copied..token.span.start]);
            // After `)` a parenthesis may open the arguments of a macro, and must stay next to it.
            let after_call = number > 0 && self.bytes[self.tokens[number - 1].span.start] == b')';
            let splits_scope = self.bytes[..token.span.end].ends_with(b"::");
            if may_start
                && !splits_scope
                && parentheses == 0
                && token.kind != Kind::Directive
                && !(after_call && text == b"(")
            {
                let continues_operator = token.kind == Kind::Mark && after_call && text != b"{";
                if !continues_operator {
                    out.extend(format!(" {START_MARKER}{number} ").bytes());
                }
            }
            out.extend(text);
            match text {
                b"(" => parentheses += 1,
                b")" => parentheses = parentheses.saturating_sub(1),
                b";" | b"{" | b"}" if parentheses == 0 => out.extend(format!(" {END_MARKER}{number} ").bytes()),
                _ => {}
            }
            if let Some(lines) = inserted.get(&token.span.end) {
                out.extend(format!("\n{lines}#line {}\n", token.line).bytes());
            }
            may_start =
                token.kind == Kind::Directive || matches!(text, b";" | b"{" | b"}" | b")" | b":" | b"else" | b"do");
            copied = token.span.end;
        }
        out.extend(&self.bytes[copied..]);
        out.push(b'\n');
        out
    }

    /// The words of a directive after its `#`; none for any other token.
    pub fn directive(&self, token: usize) -> Vec<String> {
        let Token { kind, span, .. } = &self.tokens[token];
        if *kind == Kind::Directive { words(&self.bytes[span.start + 1..span.end]) } else { Vec::new() }
    }

    /// The last `#include` before `line`, as it is written.
    pub fn include_before(&self, line: usize) -> Option<String> {
        self.include_token_before(line).map(|token| self.tokens[token].text(&self.bytes).into_owned())
    }

    pub fn include_token_before(&self, line: usize) -> Option<usize> {
        let mut earlier = 0..self.tokens.partition_point(|token| token.line < line);
        earlier.rfind(|token| self.directive(*token).first().is_some_and(|word| word == "include"))
    }

    /// Whether `tokens` can be wrapped in braces and skipped: every conditional in them is whole, and no other
    /// directive but a pragma is among them.
    pub fn is_self_contained(&self, tokens: Range<usize>) -> bool {
        self.has_whole_conditionals(tokens, false)
    }

    /// The same, but that conditionals which begin before `tokens` may end among them.
    pub fn leaves_conditionals(&self, tokens: Range<usize>) -> bool {
        self.has_whole_conditionals(tokens, true)
    }

    fn has_whole_conditionals(&self, tokens: Range<usize>, may_leave: bool) -> bool {
        let mut open = 0;
        for token in tokens {
            match self.directive(token).first().map_or("pragma", String::as_str) {
                "pragma" => {}
                "if" | "ifdef" | "ifndef" => open += 1,
                "elif" | "else" if open > 0 => {}
                "endif" if open > 0 => open -= 1,
                "elif" | "else" | "endif" if may_leave => {}
                _ => return false,
            }
        }
        open == 0
    }
}
