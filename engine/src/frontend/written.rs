//! The user's file and headers as they are written, with every branch of every conditional.

use super::source::Source;
use super::tokens::{Kind, Token, tokenize};
use super::unit::Unit;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

#[derive(Default)]
pub struct Written {
    /// By their numbers in the unit, where the user's file is 0.
    pub files: BTreeMap<usize, File>,
    /// Each `#define` and `#undef` of each name.
    pub definitions: BTreeMap<String, Vec<Spot>>,
    /// For each word, where it stands under a conditional in a pragma or outside all functions, as in a declaration.
    pub conditional_mentions: BTreeMap<String, Vec<Spot>>,
    /// The words in the code of system headers.
    pub system_words: BTreeSet<String>,
}

/// One token of one file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub file: usize,
    pub token: usize,
}

/// Some tokens of one file.
#[derive(Clone)]
pub struct Passage {
    pub file: usize,
    pub tokens: Range<usize>,
}

pub struct File {
    path: String,
    bytes: Vec<u8>,
    tokens: Vec<Token>,
    conditionals: Vec<Conditional>,
    /// For each token, the innermost conditional around it.
    innermost: Vec<Option<usize>>,
    includes: Vec<usize>,
    /// It has a `#line`, so the unit's lines are not its own.
    is_renumbered: bool,
}

/// From an `#if` to its `#endif`.
pub struct Conditional {
    pub tokens: Range<usize>,
    /// Its `#if` and each `#elif`.
    pub tests: Vec<usize>,
    outer: Option<usize>,
}

impl Written {
    pub fn new(source: &Source, unit: &Unit, read_file: &dyn Fn(&Path) -> Option<Vec<u8>>) -> Written {
        let mut written = Written::default();
        written.add(0, &source.file, source.bytes.clone());
        for (number, path) in unit.own_headers() {
            if let Some(bytes) = read_file(Path::new(path)) {
                written.add(number, path, bytes);
            }
        }
        let in_system = (0..unit.tokens.len()).filter(|at| !written.files.contains_key(&unit.origin(*at).0));
        let words: BTreeSet<&str> = in_system.map(|at| unit.spelling(at)).collect();
        Written { system_words: words.into_iter().map(str::to_owned).collect(), ..written }
    }

    fn add(&mut self, number: usize, path: &str, bytes: Vec<u8>) {
        let (tokens, (conditionals, innermost, includes)) = (tokenize(&bytes), Default::default());
        let mut file =
            File { path: path.to_owned(), bytes, tokens, conditionals, innermost, includes, is_renumbered: false };
        let (mut open, mut braces) = (None, 0usize);
        for token in 0..file.tokens.len() {
            let (words, spot) = (file.spellings(token), Spot { file: number, token });
            file.innermost.push(open);
            let mut mentions = &words[..0];
            match (file.directive(token).as_deref(), open) {
                (Some("if" | "ifdef" | "ifndef"), outer) => {
                    open = Some(file.conditionals.len());
                    file.conditionals.push(Conditional { tokens: token..file.tokens.len(), tests: vec![token], outer });
                }
                (Some("elif" | "elifdef" | "elifndef"), Some(own)) => file.conditionals[own].tests.push(token),
                (Some("endif"), Some(own)) => {
                    (file.conditionals[own].tokens.end, open) = (token + 1, file.conditionals[own].outer)
                }
                (Some("define" | "undef"), _) if words.len() > 1 => {
                    self.definitions.entry(words[1].clone()).or_default().push(spot)
                }
                (Some("include" | "include_next" | "import"), _) => file.includes.push(token),
                (Some("pragma"), _) => mentions = &words[1..],
                (Some(other), _) => file.is_renumbered |= other == "line" || other.parse::<usize>().is_ok(),
                (None, _) if words == ["{"] => braces += usize::from(braces > 0 || file.opens_body(token)),
                (None, _) if words == ["}"] => braces = braces.saturating_sub(1),
                (None, _) if braces == 0 && file.tokens[token].kind == Kind::Word => mentions = &words,
                (None, _) => {}
            }
            for word in mentions.iter().filter(|_| open.is_some()) {
                self.conditional_mentions.entry(word.clone()).or_default().push(spot);
            }
        }
        self.files.insert(number, file);
    }

    /// What has become the unit's `tokens`, which are whole statements or declarations. It errs towards more.
    pub fn behind(&self, unit: &Unit, tokens: &Range<usize>) -> Vec<Passage> {
        let ((first, first_line), (last, last_line)) = (unit.origin(tokens.start), unit.origin(tokens.end - 1));
        let whole = |(number, file): (&usize, &File)| Passage { file: *number, tokens: 0..file.tokens.len() };
        let Some(file) = self.files.get(&first).filter(|file| first == last && !file.is_renumbered) else {
            return self.files.iter().map(whole).collect();
        };
        let marked = |marker: Option<usize>| marker.filter(|_| first == 0);
        let start = marked(unit.tokens[tokens.start].starts).unwrap_or(file.first_from(first_line));
        let end = marked(unit.tokens[tokens.end - 1].ends).map_or(file.first_from(last_line + 1), |at| at + 1);
        let tokens = file.widened(start..end.max(start));
        let included =
            |other: &File| file.includes.iter().any(|at| tokens.contains(at) && file.may_include(*at, other));
        let mut passages = Vec::from_iter(self.files.iter().filter(|(_, other)| included(other)).map(whole));
        passages.push(Passage { file: first, tokens });
        passages
    }

    /// Each `#include` that may be the one that has brought in the header `number`.
    pub fn includes_of(&self, number: usize) -> Vec<Spot> {
        let in_file = |(own, file): (&usize, &File)| {
            let found = file.includes.iter().filter(|at| number != 0 && file.may_include(**at, &self.files[&number]));
            Vec::from_iter(found.map(|token| Spot { file: *own, token: *token }))
        };
        self.files.iter().flat_map(in_file).collect()
    }
}

impl File {
    /// The tokens of a directive after its `#`, or else the token itself.
    pub fn spellings(&self, token: usize) -> Vec<String> {
        let Token { kind, span, .. } = &self.tokens[token];
        if *kind != Kind::Directive {
            return vec![self.tokens[token].text(&self.bytes).into_owned()];
        }
        let text = &self.bytes[span.start + 1..span.end];
        tokenize(text).iter().map(|it| it.text(text).into_owned()).collect()
    }

    /// The name of a directive, such as `define`.
    pub fn directive(&self, token: usize) -> Option<String> {
        let is_directive = self.tokens[token].kind == Kind::Directive;
        if is_directive { Some(self.spellings(token).into_iter().next().unwrap_or_default()) } else { None }
    }

    /// Innermost first.
    pub fn conditionals_around(&self, token: usize) -> impl Iterator<Item = &Conditional> {
        let numbers = std::iter::successors(self.innermost[token], |own| self.conditionals[*own].outer);
        numbers.map(|own| &self.conditionals[own])
    }

    pub fn has_include_in(&self, tokens: &Range<usize>) -> bool {
        self.includes.iter().any(|at| tokens.contains(at))
    }

    /// Whether the brace at `token` is that of a function or an initializer, and not of a namespace or a class.
    fn opens_body(&self, token: usize) -> bool {
        token > 0 && [")", "=", "const", "noexcept", "override"].contains(&self.spellings(token - 1).concat().as_str())
    }

    fn first_from(&self, line: usize) -> usize {
        self.tokens.partition_point(|token| token.line < line)
    }

    /// `tokens` up to the marks that end the code before them and their own, since macros may expand to nothing.
    fn widened(&self, tokens: Range<usize>) -> Range<usize> {
        let is = |at: usize, marks: &[u8]| marks.contains(&self.bytes[self.tokens[at].span.start]);
        let after_previous = (0..tokens.start).rfind(|at| is(*at, b";{}")).map_or(0, |at| at + 1);
        let start = (after_previous..tokens.start).find(|at| !is(*at, b"#")).unwrap_or(tokens.start);
        let last = (tokens.end.saturating_sub(1)..self.tokens.len()).find(|at| is(*at, b";{}"));
        start..last.map_or(self.tokens.len(), |at| at + 1)
    }

    /// Whether the `#include` at `token` has the name of `header`, or leaves it to a macro.
    fn may_include(&self, token: usize, header: &File) -> bool {
        let named = self.spellings(token)[1..].concat();
        let last_part = |path: &str| path.trim_matches(['"', '<', '>']).rsplit('/').next().map(str::to_owned);
        !named.starts_with(['"', '<']) || last_part(&named) == last_part(&header.path)
    }
}
