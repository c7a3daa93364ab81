//! The expressions of a space: constraints, conditions, computed arguments and input data.
//!
//! The operators are Python's, with C's spellings for logic as well.

use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_LENGTH: usize = 2000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Expression {
    Constant(Value),
    Name(String),
    /// An operator or a function.
    Apply(String, Vec<Expression>),
}

type Outcome<T> = Result<T, String>;

/// Binary operators from the loosest to the tightest; `not` and the sign go in between.
const LEVELS: [&[&str]; 5] =
    [&["or", "||"], &["and", "&&"], &["==", "!=", "<=", ">=", "<", ">", "in"], &["+", "-"], &["*", "//", "/", "%"]];
const COMPARISONS: usize = 2;
const FUNCTIONS: [&str; 9] = ["min", "max", "abs", "sqrt", "sin", "cos", "exp", "log", "floor"];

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
        while self.eat(",") {
            items.push(self.level(0)?);
        }
        self.expect(end).map(|()| Expression::Apply(name.to_owned(), items))
    }

    fn primary(&mut self) -> Outcome<Expression> {
        if self.eat("(") {
            let inner = self.level(0)?;
            return self.expect(")").map(|()| inner);
        } else if self.eat("[") {
            return self.list("list", "]");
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

/// Whole numbers become integers, and what is not finite becomes null.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e15 { (value as i64).into() } else { value.into() }
}

pub fn as_number(value: &Value) -> Outcome<f64> {
    value.as_f64().or(value.as_bool().map(f64::from)).ok_or_else(|| match value {
        Value::Null => "it divides by zero or overflows".to_owned(),
        _ => format!("{value} is not a number"),
    })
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

    pub fn names(&self) -> Vec<&str> {
        match self {
            Expression::Constant(_) => Vec::new(),
            Expression::Name(name) => vec![name],
            Expression::Apply(_, operands) => operands.iter().flat_map(Expression::names).collect(),
        }
    }

    pub fn holds(&self, value_of: &dyn Fn(&str) -> Option<Value>) -> Outcome<bool> {
        Ok(as_number(&self.evaluate(value_of)?)? != 0.0)
    }

    pub fn evaluate(&self, value_of: &dyn Fn(&str) -> Option<Value>) -> Outcome<Value> {
        let (operator, operands) = match self {
            Expression::Constant(value) => return Ok(value.clone()),
            Expression::Name(name) => return value_of(name).ok_or_else(|| format!("`{name}` has no value")),
            Expression::Apply(operator, operands) => (operator.as_str(), operands),
        };
        match operator {
            "or" | "||" => return Ok((operands[0].holds(value_of)? || operands[1].holds(value_of)?).into()),
            "and" | "&&" => return Ok((operands[0].holds(value_of)? && operands[1].holds(value_of)?).into()),
            "not" => return Ok((!operands[0].holds(value_of)?).into()),
            _ => {}
        }
        let values = operands.iter().map(|operand| operand.evaluate(value_of)).collect::<Outcome<Vec<_>>>()?;
        let is_equal = |a: &Value, b: &Value| a == b || as_number(a).is_ok_and(|a| as_number(b) == Ok(a));
        match (operator, &values[..]) {
            ("list", _) => Ok(values.into()),
            ("==" | "!=", [a, b]) => Ok((is_equal(a, b) == (operator == "==")).into()),
            ("in", [item, Value::Array(items)]) => Ok(items.iter().any(|other| is_equal(item, other)).into()),
            ("[]", [Value::Array(items), at]) => {
                let from_start = at.as_i64().map(|at| if at < 0 { at + items.len() as i64 } else { at });
                from_start
                    .and_then(|at| items.get(usize::try_from(at).ok()?).cloned())
                    .ok_or_else(|| format!("the list has no item {at}"))
            }
            _ => arithmetic(operator, &values.iter().map(as_number).collect::<Outcome<Vec<_>>>()?),
        }
    }
}

fn arithmetic(operator: &str, operands: &[f64]) -> Outcome<Value> {
    Ok(number(match (operator, operands) {
        ("<", [a, b]) => return Ok((a < b).into()),
        ("<=", [a, b]) => return Ok((a <= b).into()),
        (">", [a, b]) => return Ok((a > b).into()),
        (">=", [a, b]) => return Ok((a >= b).into()),
        ("+", [a, b]) => a + b,
        ("-", [a, b]) => a - b,
        ("*", [a, b]) => a * b,
        ("/", [a, b]) => a / b,
        ("//", [a, b]) => (a / b).floor(),
        ("%", [a, b]) => a - b * (a / b).floor(),
        ("**", [a, b]) => a.powf(*b),
        ("min", _) => operands.iter().copied().fold(f64::INFINITY, f64::min),
        ("max", _) => operands.iter().copied().fold(f64::NEG_INFINITY, f64::max),
        ("abs", [a]) => a.abs(),
        ("sqrt", [a]) => a.sqrt(),
        ("sin", [a]) => a.sin(),
        ("cos", [a]) => a.cos(),
        ("exp", [a]) => a.exp(),
        ("log", [a]) => a.ln(),
        ("floor", [a]) => a.floor(),
        _ => return Err(format!("`{operator}` does not take these operands")),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn value(text: &str) -> Outcome<Value> {
        Expression::parse(text)?.evaluate(&|name| json!({"T": 24, "ORDER": ["j", "i"], "index": 1}).get(name).cloned())
    }

    #[test]
    fn operators_bind_as_in_python() {
        assert_eq!(value("-2 ** 2 + T // 5 * 2 - -7 % 3"), Ok(json!(2)));
        assert_eq!(value("not 8 < T <= 16 and ORDER[-1] == 'i' && T in [12, 24]"), Ok(json!(true)));
        assert_eq!(value("index / 4 + 1e-1 * 10"), Ok(json!(1.25)));
    }

    #[test]
    fn mistakes_are_named() {
        assert_eq!(value("T = 4"), Err("compare with `==`, not `=`".into()));
        assert_eq!(value("T / 0 > 1"), Err("it divides by zero or overflows".into()));
        assert_eq!(value("(T"), Err("`)` is missing".into()));
    }
}
