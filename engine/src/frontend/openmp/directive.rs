//! The pragmas of OpenMP and OpenACC, split into constructs and clauses.

use crate::frontend::tokens::tokenize;
use crate::frontend::unit::Unit;
use crate::syntax::Statement;
use std::ops::Range;

/// The words that go on the name of a combined construct, as `for` does in `parallel for`.
const COMBINED: [&str; 11] =
    ["parallel", "for", "simd", "loop", "sections", "master", "masked", "taskloop", "teams", "distribute", "data"];

/// These govern no statement, or give theirs to one thread at a time, so a region may start after them.
const MAY_STAY_OUTSIDE: [&str; 14] = [
    "barrier",
    "flush",
    "taskwait",
    "taskyield",
    "taskgroup",
    "cancel",
    "cancellation",
    "section",
    "single",
    "master",
    "masked",
    "critical",
    "ordered",
    "task",
];

pub struct Directive {
    /// Its position among the tokens of the unit.
    pub token: usize,
    pub is_openacc: bool,
    /// Such as `parallel` and `for`.
    pub constructs: Vec<String>,
    /// The parentheses after a construct, as in `critical(name)`, count as a clause of the construct's name.
    pub clauses: Vec<Clause>,
}

pub struct Clause {
    pub name: String,
    /// The tokens between its parentheses.
    pub arguments: Vec<String>,
}

impl Directive {
    /// `None` for any other token.
    pub fn at(unit: &Unit, token: usize) -> Option<Directive> {
        let text = unit.spelling(token).strip_prefix("#pragma")?.as_bytes();
        let mut words = tokenize(text).into_iter().map(|it| it.text(text).into_owned()).peekable();
        let family = words.next().filter(|word| word == "omp" || word == "acc")?;
        let (mut constructs, mut clauses) = (Vec::new(), Vec::new());
        while let Some(name) = words.next() {
            let (mut arguments, mut depth) = (Vec::new(), usize::from(words.next_if_eq("(").is_some()));
            while depth > 0
                && let Some(word) = words.next()
            {
                depth = depth + usize::from(word == "(") - usize::from(word == ")");
                if depth > 0 {
                    arguments.push(word);
                }
            }
            let is_construct = constructs.is_empty() || (clauses.is_empty() && COMBINED.contains(&name.as_str()));
            if is_construct {
                constructs.push(name.clone());
            }
            if !arguments.is_empty() || (!is_construct && name != ",") {
                clauses.push(Clause { name, arguments });
            }
        }
        Some(Directive { token, is_openacc: family == "acc", constructs, clauses })
    }

    pub fn among(unit: &Unit, tokens: Range<usize>) -> impl Iterator<Item = Directive> {
        tokens.filter_map(|token| Directive::at(unit, token))
    }

    /// Those that stand directly before `token`, in their order.
    pub fn before(unit: &Unit, token: usize) -> Vec<Directive> {
        let pragmas = (0..token).rev().take_while(|at| unit.spelling(*at).starts_with("#pragma")).count();
        Directive::among(unit, token - pragmas..token).collect()
    }

    pub fn of(unit: &Unit, statement: &Statement) -> Vec<Directive> {
        Directive::before(unit, unit.tokens_in(statement.span.clone()).start)
    }

    pub fn is(&self, construct: &str) -> bool {
        self.constructs.iter().any(|own| own == construct)
    }

    /// Such as `omp parallel for`.
    pub fn name(&self) -> String {
        format!("{} {}", if self.is_openacc { "acc" } else { "omp" }, self.constructs.join(" "))
    }

    pub fn clause(&self, name: &str) -> Option<&Clause> {
        self.clauses.iter().find(|clause| clause.name == name)
    }

    /// Whether a clause of one of these names has `variable` in its list.
    pub fn lists(&self, clauses: &[&str], variable: &str) -> bool {
        self.clauses.iter().any(|it| clauses.contains(&it.name.as_str()) && it.variables().contains(&variable))
    }

    /// Whether each thread has a `variable` of its own in the construct.
    pub fn privatizes(&self, variable: &str) -> bool {
        self.lists(&["private", "firstprivate", "lastprivate", "linear", "reduction"], variable)
    }

    /// Whether no call can be added anywhere inside: the loops there must stay perfectly nested, or run on a device.
    pub fn binds_inner_loops(&self) -> bool {
        let is_offloaded = (self.is_openacc || self.is("target")) && !self.is("data");
        let counts_loops = |name: &str| self.clause(name).is_some_and(|clause| !clause.arguments.is_empty());
        is_offloaded || ["collapse", "ordered", "sizes", "permutation"].into_iter().any(counts_loops)
    }
}

/// Whether a region that starts with a statement takes the pragma before it along. `words` follow `#pragma`.
pub fn goes_with_region(words: &[String]) -> bool {
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    match words {
        [] => false,
        [first, construct, ..] if first == "omp" => {
            !MAY_STAY_OUTSIDE.contains(&construct.as_str()) || has(&["taskloop"])
        }
        [first, ..] => first != "scop" && first != "endscop" && !has(&["diagnostic", "push_macro", "pop_macro"]),
    }
}

impl Clause {
    /// The tokens before and after its first colon outside brackets.
    pub fn halves(&self) -> (&[String], Option<&[String]>) {
        match self.outermost().find(|at| self.arguments[*at] == ":") {
            Some(at) => (&self.arguments[..at], Some(&self.arguments[at + 1..])),
            None => (&self.arguments, None),
        }
    }

    /// The variables in its list, without their array sections.
    pub fn variables(&self) -> Vec<&str> {
        let (before, after) = self.halves();
        let list = match after {
            Some(_) if self.name != "linear" && self.name != "aligned" => before.len() + 1..self.arguments.len(),
            _ => 0..before.len(),
        };
        let words = self.outermost().filter(|at| list.contains(at)).map(|at| self.arguments[at].as_str());
        words.filter(|word| *word != ",").collect()
    }

    /// The positions of the tokens that are no brackets and stand in none.
    fn outermost(&self) -> impl Iterator<Item = usize> {
        let mut depth = 0usize;
        (0..self.arguments.len()).filter(move |at| {
            let was_outside = depth == 0;
            match self.arguments[*at].as_str() {
                "(" | "[" => depth += 1,
                ")" | "]" => depth = depth.saturating_sub(1),
                _ => {}
            }
            was_outside && depth == 0
        })
    }

    /// Whether its expression assigns, or calls anything but a query of OpenMP's.
    pub fn has_side_effects(&self) -> bool {
        let is_call = |pair: &[String]| {
            let is_name = pair[0].starts_with(|first: char| first.is_alphabetic() || first == '_');
            is_name && pair[1] == "(" && !pair[0].starts_with("omp_get_") && pair[0] != "sizeof"
        };
        let text = self.arguments.concat().replace("<<=", "=").replace(">>=", "=");
        let without_tests = ["==", "!=", "<=", ">="].iter().fold(text, |text, test| text.replace(test, " "));
        self.arguments.windows(2).any(is_call) || ["=", "++", "--"].iter().any(|mark| without_tests.contains(mark))
    }
}
