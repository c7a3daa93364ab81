//! From text to an expression.

use super::{Expression, Outcome, number};

const MAX_LENGTH: usize = 2000;

/// Binary operators from the loosest to the tightest; `not` and the sign go in between.
pub const LEVELS: [&[&str]; 5] = [
    &["or", "||"],
    &["and", "&&"],
    &["==", "!=", "<=", ">=", "<", ">", "in", "not in"],
    &["+", "-"],
    &["*", "//", "/", "%"],
];
pub const COMPARISONS: usize = 2;
const FUNCTIONS: [&str; 15] =
    ["min", "max", "abs", "sqrt", "sin", "cos", "exp", "log", "log2", "floor", "ceil", "int", "pow", "range", "list"];

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        let is_word = |text: &str| text.starts_with(|first: char| first.is_alphanumeric() || first == '_');
        match self.rest.trim_start().strip_prefix(token) {
            Some(after) if !(is_word(token) && is_word(after)) => {
                self.rest = after;
                true
            }
            _ => false,
        }
    }

    fn expect(&mut self, token: &str) -> Outcome<()> {
        if self.eat(token) { Ok(()) } else { Err(format!("`{token}` is missing")) }
    }

    fn level(&mut self, level: usize) -> Outcome<Expression> {
        let apply = |name: &str, operands: Vec<Expression>| Expression::Apply(name.to_owned(), operands);
        if level == COMPARISONS && (self.eat("not") || self.eat("!")) {
            return Ok(apply("not", vec![self.level(level)?]));
        } else if level == LEVELS.len() {
            return self.signed();
        }
        let mut left = self.level(level + 1)?;
        let mut middle: Option<Expression> = None;
        while let Some(operator) = LEVELS[level].iter().find(|operator| self.eat(operator)) {
            let right = self.level(level + 1)?;
            // `a < b < c` means `a < b and b < c`.
            left = match middle.take() {
                Some(middle) => apply("and", vec![left, apply(operator, vec![middle, right.clone()])]),
                None => apply(operator, vec![left, right.clone()]),
            };
            middle = (level == COMPARISONS).then_some(right);
        }
        Ok(left)
    }

    fn signed(&mut self) -> Outcome<Expression> {
        if self.eat("-") {
            return Ok(Expression::Apply("-".to_owned(), vec![Expression::Constant(0.into()), self.signed()?]));
        }
        let mut base = self.primary()?;
        while self.eat("[") {
            base = Expression::Apply("[]".to_owned(), vec![base, self.level(0)?]);
            self.expect("]")?;
        }
        Ok(if self.eat("**") { Expression::Apply("**".to_owned(), vec![base, self.signed()?]) } else { base })
    }

    fn list(&mut self, name: &str, end: &str) -> Outcome<Expression> {
        let mut items = vec![self.level(0)?];
        if end == "]" && self.eat("for") {
            let Expression::Name(name) = self.primary()? else { return Err("a name must follow `for`".to_owned()) };
            let list = self.expect("in").and_then(|()| self.level(0))?;
            let test = if self.eat("if") { self.level(0)? } else { Expression::Constant(true.into()) };
            return self.expect(end).map(|()| Expression::Comprehension(name, Box::new([items.remove(0), list, test])));
        }
        while self.eat(",") && !self.rest.trim_start().starts_with(end) {
            items.push(self.level(0)?);
        }
        self.expect(end).map(|()| Expression::Apply(name.to_owned(), items))
    }

    fn primary(&mut self) -> Outcome<Expression> {
        if self.eat("(") {
            return Ok(match self.list("[,]", ")")? {
                Expression::Apply(_, mut only) if only.len() == 1 => only.remove(0),
                tuple => tuple,
            });
        } else if self.eat("[") {
            return self.list("[,]", "]");
        } else if let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) {
            let (text, rest) = self.rest.split_once(quote).ok_or("a quote is never closed")?;
            self.rest = rest;
            return Ok(Expression::Constant(text.into()));
        }
        let text = self.rest.trim_start();
        let is_number = text.starts_with(|first: char| first.is_ascii_digit() || first == '.');
        let is_exponent_sign =
            |at: usize, letter: char| is_number && "+-".contains(letter) && text[..at].ends_with(['e', 'E']);
        let ends = |(at, letter): &(usize, char)| {
            !(letter.is_alphanumeric() || "_.".contains(*letter) || is_exponent_sign(*at, *letter))
        };
        let (word, rest) = text.split_at(text.char_indices().find(ends).map_or(text.len(), |(at, _)| at));
        self.rest = rest;
        match word {
            "" if text.is_empty() => Err("it ends too early".to_owned()),
            "" => Err(format!("a value is missing before `{text}`")),
            "true" | "True" | "false" | "False" => Ok(Expression::Constant(word.ends_with("rue").into())),
            _ if is_number => word
                .parse()
                .map(|value| Expression::Constant(number(value)))
                .map_err(|_| format!("`{word}` is not a number")),
            _ if !self.eat("(") => Ok(Expression::Name(word.to_owned())),
            _ if FUNCTIONS.contains(&word) => self.list(word, ")"),
            _ => Err(format!("`{word}` is not a function; there are {}", FUNCTIONS.join(", "))),
        }
    }
}

impl Expression {
    pub fn parse(text: &str) -> Outcome<Expression> {
        if text.len() > MAX_LENGTH {
            return Err(format!("it is over {MAX_LENGTH} characters long"));
        }
        let mut parser = Parser { rest: text };
        let expression = parser.level(0)?;
        match parser.rest.trim() {
            "" => Ok(expression),
            rest if rest.starts_with('=') => Err("compare with `==`, not `=`".to_owned()),
            rest => Err(format!("an operator is missing before `{rest}`")),
        }
    }
}
