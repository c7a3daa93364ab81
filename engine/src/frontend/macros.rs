//! The user's macros: which of them are sizes, and how an export can tell that the others have not changed.

use super::source::Source;
use super::tokens::{Kind, tokenize, words};
use crate::ir::Type;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct Macros {
    /// For each name, its meanings in order, each with the moment from which it holds.
    history: BTreeMap<String, Vec<(Moment, Option<Definition>)>>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Moment {
    /// Before the first line of the user's file.
    Start,
    /// At this token of it.
    At(usize),
}

pub struct Definition {
    /// With their parentheses; empty for a macro that takes none.
    parameters: String,
    body: String,
    pub is_system: bool,
}

impl Macros {
    /// Takes note of a `#define` or `#undef` that was met after the moment `reached`.
    pub fn record(&mut self, directive: &str, reached: Moment, is_system: bool) {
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

    pub fn definition(&self, name: &str, moment: Moment) -> Option<&Definition> {
        let holds = |from: Moment| match moment {
            Moment::Start => from == Moment::Start,
            Moment::At(token) => from < Moment::At(token.max(1)),
        };
        self.history.get(name)?.iter().rfind(|(from, _)| holds(*from))?.1.as_ref()
    }

    fn at(&self, name: &str, token: usize) -> Option<&Definition> {
        self.definition(name, Moment::At(token))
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

    fn used_in(&self, source: &Source, tokens: Range<usize>) -> BTreeSet<String> {
        let words = source.tokens[tokens.clone()].iter().filter(|token| token.kind == Kind::Word);
        self.reached_from(words.map(|token| token.text(&source.bytes).into_owned()).collect(), tokens.start)
    }

    /// Each name that the user has defined at some time.
    pub fn own_names(&self) -> impl Iterator<Item = &String> {
        let is_own =
            |(_, definition): &(Moment, Option<Definition>)| definition.as_ref().is_some_and(|it| !it.is_system);
        self.history.iter().filter(move |(_, meanings)| meanings.iter().any(is_own)).map(|(name, _)| name)
    }

    /// The integer macros that can be left unexpanded among `tokens` without changing what else expands.
    pub fn sizes_in(&self, source: &Source, tokens: Range<usize>) -> Vec<String> {
        let in_directives = tokens.clone().map(|token| source.directive(token));
        let in_directives = in_directives.filter(|words| words.first().is_some_and(|word| word != "pragma")).flatten();
        let needed = self.reached_from(in_directives.collect(), tokens.start);
        let used = self.used_in(source, tokens.clone());
        used.into_iter().filter(|name| self.integer(name, tokens.start).is_some() && !needed.contains(name)).collect()
    }
}

impl Definition {
    pub fn tokens(&self) -> Vec<String> {
        let body = self.body.as_bytes();
        tokenize(body).iter().map(|token| token.text(body).into_owned()).collect()
    }

    /// The names in its body, but for its parameters.
    pub fn words(&self) -> Vec<String> {
        let parameters = words(self.parameters.as_bytes());
        words(self.body.as_bytes()).into_iter().filter(|word| !parameters.contains(word)).collect()
    }

    /// Whether it has a body and takes no arguments.
    pub fn is_plain(&self) -> bool {
        self.parameters.is_empty() && !self.body.is_empty()
    }

    pub fn pastes(&self) -> bool {
        self.body.contains("##")
    }

    /// A C test, folded at compile time, that `name` has this definition, if it can be quoted. Both sides are expanded
    /// by the compiler, so a size macro inside the definition is still free to change.
    pub fn test(&self, name: &str) -> Option<String> {
        let parameters = self.parameters.replace("(...", "(ls_rest").replace(",...", ",ls_rest").replace("...", "");
        let body = self.body.replace("__VA_ARGS__", "ls_rest").split("##").map(str::trim).collect::<String>();
        let count = |mark: &str| self.tokens().iter().filter(|token| *token == mark).count();
        let is_quotable = !["#", "_Pragma", "__VA_OPT__", "__COUNTER__"].iter().any(|text| body.contains(text));
        if !is_quotable || count("(") != count(")") || count(name) > 0 {
            return None;
        }
        Some(format!("!__builtin_strcmp(LOOPSMITH_TEXT({name}{parameters}), LOOPSMITH_TEXT({body}))"))
    }
}
