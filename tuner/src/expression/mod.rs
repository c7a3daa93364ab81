//! The expressions of a space: constraints, conditions, computed arguments and input data.
//!
//! The operators are Python's, with C's spellings for logic as well.

mod parse;

use crate::yaml::Node;
use parse::{COMPARISONS, LEVELS};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The most values of a parameter, and so the most items of a list that is computed.
pub const MAX_VALUES: usize = 50_000;
pub const UNDEFINED: &str = "it divides by zero or overflows";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Expression {
    Constant(Value),
    Name(String),
    /// An operator or a function.
    Apply(String, Vec<Expression>),
    /// `[item for name in list if test]`, as the name and then those three.
    Comprehension(String, Box<[Expression; 3]>),
}

/// What takes two numbers to a number. A truth is 0 or 1, and NaN is a result that cannot be computed.
#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Or,
    And,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
    Min,
    Max,
}

type Outcome<T> = Result<T, String>;

/// Whole numbers become integers, and what is not finite becomes null.
pub fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e15 { (value as i64).into() } else { value.into() }
}

pub fn as_number(value: &Value) -> Outcome<f64> {
    value.as_f64().or(value.as_bool().map(f64::from)).ok_or_else(|| match value {
        Value::Null => UNDEFINED.to_owned(),
        _ => format!("{value} is not a number"),
    })
}

impl Expression {
    pub fn read(node: &Node) -> loopsmith_engine::Result<Expression> {
        match node.value() {
            Value::String(text) => Expression::parse(&text).map_err(|why| node.error(format!("in `{text}`: {why}"))),
            constant @ (Value::Bool(_) | Value::Number(_)) => Ok(Expression::Constant(constant)),
            _ => Err(node.error("this must be an expression, such as \"TI * TJ <= 4096\"")),
        }
    }

    pub fn names(&self) -> Vec<&str> {
        match self {
            Expression::Constant(_) => Vec::new(),
            Expression::Name(name) => vec![name],
            Expression::Apply(_, operands) => operands.iter().flat_map(Expression::names).collect(),
            Expression::Comprehension(own, parts) => {
                parts.iter().flat_map(Expression::names).filter(|name| name != own).collect()
            }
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
            Expression::Comprehension(name, parts) => return comprehension(name, parts, value_of),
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
            ("[,]", _) => Ok(values.into()),
            ("list", [list @ Value::Array(_)]) => Ok(list.clone()),
            ("+", [Value::Array(a), Value::Array(b)]) => Ok([&a[..], b].concat().into()),
            ("min" | "max", [Value::Array(items)]) => arithmetic(operator, items),
            ("==" | "!=", [a, b]) => Ok((is_equal(a, b) == (operator == "==")).into()),
            ("in" | "not in", [item, Value::Array(items)]) => {
                Ok((items.iter().any(|other| is_equal(item, other)) == (operator == "in")).into())
            }
            ("[]", [Value::Array(items), at]) => {
                let from_start = at.as_i64().map(|at| if at < 0 { at + items.len() as i64 } else { at });
                from_start
                    .and_then(|at| items.get(usize::try_from(at).ok()?).cloned())
                    .ok_or_else(|| format!("the list has no item {at}"))
            }
            _ => arithmetic(operator, &values),
        }
    }
}

fn comprehension(
    name: &str,
    [item, list, test]: &[Expression; 3],
    value_of: &dyn Fn(&str) -> Option<Value>,
) -> Outcome<Value> {
    let Value::Array(list) = list.evaluate(value_of)? else { return Err("`for` needs a list".to_owned()) };
    let (mut items, mut size) = (Vec::new(), 0);
    for value in list {
        let value_of = |other: &str| if other == name { Some(value.clone()) } else { value_of(other) };
        if test.holds(&value_of)? {
            let own = item.evaluate(&value_of)?;
            size += own.as_array().map_or(1, Vec::len);
            items.push(own);
        }
        if size > MAX_VALUES {
            return Err(format!("a list has at most {MAX_VALUES} items"));
        }
    }
    Ok(items.into())
}

fn range(from: f64, to: f64, step: f64) -> Outcome<Value> {
    match ((to - from) / step).ceil() {
        count if count <= MAX_VALUES as f64 => {
            Ok((0..count as usize).map(|at| number(from + at as f64 * step)).collect())
        }
        _ => Err(format!("a list has at most {MAX_VALUES} items")),
    }
}

impl Operator {
    pub fn named(name: &str) -> Option<Operator> {
        use Operator::*;
        Some(match name {
            "or" | "||" => Or,
            "and" | "&&" => And,
            "==" => Equal,
            "!=" => Unequal,
            "<" => Less,
            "<=" => AtMost,
            ">" => Greater,
            ">=" => AtLeast,
            "+" => Add,
            "-" => Subtract,
            "*" => Multiply,
            "/" => Divide,
            "//" => FloorDivide,
            "%" => Modulo,
            "**" | "pow" => Power,
            "min" => Min,
            "max" => Max,
            _ => return None,
        })
    }

    #[inline]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        use Operator::*;
        let result = match self {
            // These are most of a count's work, and pass a NaN on by themselves.
            Add => return a + b,
            Subtract => return a - b,
            Multiply => return a * b,
            Or | And if !a.is_nan() && (a != 0.0) == (self == Or) => f64::from(self == Or),
            _ if a.is_nan() || b.is_nan() => f64::NAN,
            Or | And => f64::from(b != 0.0),
            Equal => f64::from(a == b),
            Unequal => f64::from(a != b),
            Less => f64::from(a < b),
            AtMost => f64::from(a <= b),
            Greater => f64::from(a > b),
            AtLeast => f64::from(a >= b),
            Divide => a / b,
            FloorDivide => (a / b).floor(),
            Modulo => a - b * (a / b).floor(),
            Power => a.powf(b),
            Min => a.min(b),
            Max => a.max(b),
        };
        if result.is_finite() { result } else { f64::NAN }
    }
}

fn arithmetic(name: &str, operands: &[Value]) -> Outcome<Value> {
    let operands = operands.iter().map(as_number).collect::<Outcome<Vec<_>>>()?;
    if let (Some(operator), [first, rest @ ..]) = (Operator::named(name), &operands[..]) {
        let result = rest.iter().fold(*first, |a, b| operator.apply(a, *b));
        return Ok(if LEVELS[COMPARISONS].contains(&name) { (result != 0.0).into() } else { number(result) });
    }
    Ok(number(match (name, &operands[..]) {
        ("range", [to]) => return range(0.0, *to, 1.0),
        ("range", [from, to]) => return range(*from, *to, 1.0),
        ("range", [from, to, step]) if *step != 0.0 => return range(*from, *to, *step),
        ("abs", [a]) => a.abs(),
        ("sqrt", [a]) => a.sqrt(),
        ("sin", [a]) => a.sin(),
        ("cos", [a]) => a.cos(),
        ("exp", [a]) => a.exp(),
        ("log", [a]) => a.ln(),
        ("log2", [a]) => a.log2(),
        ("floor", [a]) => a.floor(),
        ("ceil", [a]) => a.ceil(),
        ("int", [a]) => a.trunc(),
        _ => return Err(format!("`{name}` does not take these operands")),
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
    fn lists_are_computed_as_in_python() {
        assert_eq!(value("[1,] + [2 ** i for i in range(1, 6) if i not in (2, 3)]"), Ok(json!([1, 2, 16, 32])));
        assert_eq!(value("max(list(range(T, 0, -5))) + ceil(T / 5)"), Ok(json!(29)));
        assert_eq!(value("range(1e9)"), Err("a list has at most 50000 items".into()));
    }

    #[test]
    fn mistakes_are_named() {
        assert_eq!(value("T = 4"), Err("compare with `==`, not `=`".into()));
        assert_eq!(value("T / 0 > 1"), Err("it divides by zero or overflows".into()));
        assert_eq!(value("(T"), Err("`)` is missing".into()));
    }
}
