//! Splits C text into tokens, before or after preprocessing. It works on bytes, so any encoding passes through.

use std::ops::Range;

pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Word,
    /// A number, a string or a character.
    Literal,
    /// One byte of punctuation.
    Mark,
    /// A whole logical line that starts with `#`.
    Directive,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Range<usize>,
    pub line: usize,
}

impl Token {
    pub fn text<'a>(&self, source: &'a [u8]) -> std::borrow::Cow<'a, str> {
        String::from_utf8_lossy(&source[self.span.clone()])
    }
}

pub fn tokenize(text: &[u8]) -> Vec<Token> {
    // Compilers also end a line at a carriage return that stands alone.
    let ends_line = |at: usize| text[at] == b'\r' && text.get(at + 1) != Some(&b'\n');
    let text: &[u8] = &(0..text.len()).map(|at| if ends_line(at) { b'\n' } else { text[at] }).collect::<Vec<u8>>();
    let mut tokens: Vec<Token> = Vec::new();
    let mut at = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let (mut line, mut line_is_blank, mut in_directive) = (1, true, false);
    while at < text.len() {
        let (kind, length) = lexeme(&text[at..]);
        let span = at..at + length;
        match (kind, tokens.last_mut()) {
            (None, _) if text[at] == b'\n' => (line_is_blank, in_directive) = (true, false),
            (None, _) => {}
            (Some(_), Some(directive)) if in_directive => directive.span.end = span.end,
            (Some(kind), _) => {
                in_directive = line_is_blank && text[at] == b'#';
                line_is_blank = false;
                tokens.push(Token {
                    kind: if in_directive { Kind::Directive } else { kind },
                    span: span.clone(),
                    line,
                });
            }
        }
        line += text[span].iter().filter(|byte| **byte == b'\n').count();
        at += length;
    }
    tokens
}

/// The identifiers in `text`, directives apart.
pub fn words(text: &[u8]) -> Vec<String> {
    tokenize(text).iter().filter(|token| token.kind == Kind::Word).map(|token| token.text(text).into_owned()).collect()
}

/// The kind and the length of what `rest` starts with; no kind for white space and comments.
fn lexeme(rest: &[u8]) -> (Option<Kind>, usize) {
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    let run = |goes_on: &dyn Fn(usize) -> bool| (1..rest.len()).find(|at| !goes_on(*at)).unwrap_or(rest.len());
    match rest {
        [b'\\', b'\n', ..] => (None, 2),
        [b'\\', b'\r', b'\n', ..] => (None, 3),
        [b'/', b'*', ..] => {
            (None, rest[2..].windows(2).position(|pair| pair == b"*/").map_or(rest.len(), |end| end + 4))
        }
        [b'/', b'/', ..] => {
            (None, run(&|at| rest[at] != b'\n' || rest[..at].ends_with(b"\\") || rest[..at].ends_with(b"\\\r")))
        }
        [b'R', b'"', ..] | [b'L' | b'u' | b'U', b'R', b'"', ..] | [b'u', b'8', b'R', b'"', ..]
            if raw_string(rest).is_some() =>
        {
            (Some(Kind::Literal), raw_string(rest).unwrap_or(1))
        }
        [quote @ (b'"' | b'\''), ..] => {
            let mut at = 1;
            while at < rest.len() && rest[at] != *quote && rest[at] != b'\n' {
                at += if rest[at] == b'\\' { 2 + usize::from(rest.get(at + 1) == Some(&b'\r')) } else { 1 };
            }
            (Some(Kind::Literal), rest.len().min(at + usize::from(rest.get(at) == Some(quote))))
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let is_sign = |at: usize| b"+-".contains(&rest[at]) && b"eEpP".contains(&rest[at - 1]);
            let is_separator = |at: usize| rest[at] == b'\'' && rest.get(at + 1).is_some_and(u8::is_ascii_hexdigit);
            (Some(Kind::Literal), run(&|at| in_word(rest[at]) || rest[at] == b'.' || is_sign(at) || is_separator(at)))
        }
        [first, ..] if in_word(*first) => (Some(Kind::Word), run(&|at| in_word(rest[at]))),
        [first, ..] if first.is_ascii_whitespace() || *first == 0x0b => (None, 1),
        _ => (Some(Kind::Mark), 1),
    }
}

/// The length of the string `R"mark(…)mark"` that `rest` starts with.
fn raw_string(rest: &[u8]) -> Option<usize> {
    let start = rest.iter().position(|byte| *byte == b'"')? + 1;
    let open = start + rest[start..].iter().take(17).position(|byte| b"( \"\n".contains(byte))?;
    if rest[open] != b'(' {
        return None;
    }
    let close = [b")", &rest[start..open], b"\""].concat();
    Some(open + rest[open..].windows(close.len()).position(|part| part == close)? + close.len())
}
