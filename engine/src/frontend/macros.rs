//! The user's macros: which of them are sizes, and how an export can tell that the others have not changed.

use super::source::Source;
use super::tokens::{Kind, tokenize, words};
use crate::ir::Type;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct Macros {
    /// For each name, its meanings in order, each with the token of the user's file from which it holds.
    history: BTreeMap<String, Vec<(usize, Option<Definition>)>>,
}

struct Definition {
    /// With their parentheses; empty for a macro that takes none.
    parameters: String,
    body: String,
    is_system: bool,
}

impl Macros {
    /// Takes note of a `#define` or `#undef` that was met after the token `reached` of the user's file.
    pub fn record(&mut self, directive: &str, reached: usize, is_system: bool) {
        let (name, definition) = if let Some(rest) = directive.strip_prefix("#define ") {
            let (name, rest) = rest.split_at(rest.find([' ', '(']).unwrap_or(rest.len()));
            let (parameters, body) =
                rest.split_at(if rest.starts_with('(') { rest.find(')').map_or(0, |at| at + 1) } else { 0 });
            (name, Some(Definition { parameters: parameters.to_owned(), body: body.trim().to_owned(), is_system }))
        } else if let Some(name) = directive.strip_prefix("#undef ") {
            (name, None)
        } else {
            return;
        };
        self.history.entry(name.to_owned()).or_default().push((reached, definition));
    }

    fn at(&self, name: &str, token: usize) -> Option<&Definition> {
        self.history.get(name)?.iter().rfind(|(from, _)| *from < token.max(1))?.1.as_ref()
    }

    /// The body of a macro as it is before the user's first line.
    pub fn predefined(&self, name: &str) -> Option<&str> {
        self.at(name, 0).map(|definition| definition.body.as_str())
    }

    /// The value and the type of a macro of the user's that stands for one decimal integer.
    pub fn integer(&self, name: &str, token: usize) -> Option<(i64, Type)> {
        let definition = self.at(name, token).filter(|it| !it.is_system && it.parameters.is_empty())?;
        let literal = definition.body.trim_matches(['(', ')', ' ']).to_ascii_lowercase();
        let digits = literal.trim_end_matches(['u', 'l']);
        let value: i32 = digits.parse().ok().filter(|_| !digits.starts_with(['0', '-', '+']))?;
        let ty = [[Type::I32, Type::I64], [Type::U32, Type::U64]];
        let balanced = definition.body.matches('(').count() == definition.body.matches(')').count();
        balanced.then_some((value.into(), ty[usize::from(literal.contains('u'))][usize::from(literal.contains('l'))]))
    }

    /// The user's macros that `names` expand through, those among `names` included.
    pub fn reached_from(&self, mut names: Vec<String>, token: usize) -> BTreeSet<String> {
        let mut reached = BTreeSet::new();
        while let Some(name) = names.pop() {
            if let Some(definition) = self.at(&name, token).filter(|it| !it.is_system)
                && reached.insert(name)
            {
                names.extend(words(definition.body.as_bytes()));
            }
        }
        reached
    }

    pub fn used_in(&self, source: &Source, tokens: Range<usize>) -> BTreeSet<String> {
        let words = source.tokens[tokens.clone()].iter().filter(|token| token.kind == Kind::Word);
        self.reached_from(words.map(|token| token.text(&source.bytes).into_owned()).collect(), tokens.start)
    }

    pub fn all(&self, token: usize) -> BTreeSet<String> {
        self.reached_from(self.history.keys().cloned().collect(), token)
    }

    /// The integer macros that can be left unexpanded among `tokens` without changing what else expands.
    pub fn sizes_in(&self, source: &Source, tokens: Range<usize>) -> Vec<String> {
        let in_directives = tokens.clone().map(|token| source.directive(token));
        let in_directives = in_directives.filter(|words| words.first().is_some_and(|word| word != "pragma")).flatten();
        let needed = self.reached_from(in_directives.collect(), tokens.start);
        let used = self.used_in(source, tokens.clone());
        used.into_iter().filter(|name| self.integer(name, tokens.start).is_some() && !needed.contains(name)).collect()
    }

    /// A C test, folded at compile time, that `name` means at `token` what it means now. Both sides are expanded by
    /// the compiler, so a size macro inside the definition is still free to change.
    pub fn unchanged(&self, name: &str, token: usize) -> Option<String> {
        let Some(definition) = self.at(name, token) else {
            return Some(format!("!__builtin_strcmp(LOOPSMITH_TEXT({name}), \"{name}\")"));
        };
        let body = definition.body.split("##").map(str::trim).collect::<String>();
        let count =
            |mark: &str| tokenize(body.as_bytes()).iter().filter(|token| token.text(body.as_bytes()) == mark).count();
        let quotable = !definition.parameters.contains("...") && !body.contains('#') && !body.contains("_Pragma");
        (!definition.is_system && quotable && count("(") == count(")")).then(|| {
            format!("!__builtin_strcmp(LOOPSMITH_TEXT({name}{}), LOOPSMITH_TEXT({body}))", definition.parameters)
        })
    }
}
