//! Constraints compiled to numeric operations, sorted by the last parameter that each needs.
//!
//! Giving a parameter a value then runs only the operations of its level. What the later levels can see of the
//! earlier ones is a few intermediate results, such as a partial sum, so prefixes that agree in those are alike.

use crate::expression::{Expression, Operator, as_number};
use loopsmith_engine::Values;
use loopsmith_search::Parameter;
use serde_json::Value;

/// The least and the greatest that a result can be.
type Range = (f64, f64);
const ANYTHING: Range = (f64::NEG_INFINITY, f64::INFINITY);

enum Gate {
    Constant(f64),
    /// A number for each value of the parameter at the gate's level.
    Lookup(Vec<f64>, Range),
    Binary(Operator, usize, usize),
    /// What is not plain arithmetic, with each parameter that it uses and the gate that has the position of its value.
    General(Expression, Vec<(Parameter, usize)>),
}

#[derive(Default)]
pub struct Level {
    gates: Vec<usize>,
    /// The constraints that are settled here, each with its gate.
    tests: Vec<(usize, usize)>,
    /// The gates up to here that later levels read.
    pub live: Vec<usize>,
}

pub struct Circuit {
    /// Each with its level, and after its operands.
    gates: Vec<(usize, Gate)>,
    /// The parameters that constraints use. That at position `n` has level `n + 1`, and level 0 needs none.
    pub order: Vec<usize>,
    pub levels: Vec<Level>,
    known: Values,
}

/// A result for each gate; NaN where it cannot be computed.
pub type Wires = Vec<f64>;

impl Circuit {
    pub fn new(parameters: &[Parameter], tests: &[&Expression], known: &Values) -> Circuit {
        let used: Vec<Vec<usize>> = tests.iter().map(|test| used_by(test, parameters)).collect();
        // The constraint that lacks the fewest parameters gets them next, so that each prunes as early as it can.
        let mut order: Vec<usize> = Vec::new();
        loop {
            let lacking = used.iter().map(|own| own.iter().filter(|it| !order.contains(it)).collect::<Vec<_>>());
            let Some(next) = lacking.filter(|it| !it.is_empty()).min_by_key(Vec::len) else { break };
            order.extend(next);
        }
        let levels = (0..=order.len()).map(|_| Level::default()).collect();
        let mut circuit = Circuit { gates: Vec::new(), order, levels, known: known.clone() };
        for (number, test) in tests.iter().enumerate() {
            let gate = circuit.compile(test, parameters);
            circuit.levels[circuit.gates[gate].0].tests.push((number, gate));
        }
        for (at, (level, gate)) in circuit.gates.iter().enumerate() {
            circuit.levels[*level].gates.push(at);
            let operands = match gate {
                Gate::Binary(_, a, b) => vec![*a, *b],
                Gate::General(_, inputs) => inputs.iter().map(|(_, gate)| *gate).collect(),
                _ => Vec::new(),
            };
            for operand in operands.into_iter().filter(|operand| circuit.gates[*operand].0 > 0) {
                circuit.levels[circuit.gates[operand].0..*level].iter_mut().for_each(|it| it.live.push(operand));
            }
        }
        circuit
    }

    fn add(&mut self, level: usize, gate: Gate) -> usize {
        self.gates.push((level, gate));
        self.gates.len() - 1
    }

    fn lookup(&mut self, parameter: usize, numbers: Vec<f64>) -> usize {
        let level = 1 + self.order.iter().position(|it| *it == parameter).expect("it is used, so it is ordered");
        let range = if numbers.iter().any(|it| it.is_nan()) { ANYTHING } else { hull(&numbers) };
        self.add(level, Gate::Lookup(numbers, range))
    }

    fn binary(&mut self, operator: Operator, a: usize, b: usize) -> usize {
        self.add(self.gates[a].0.max(self.gates[b].0), Gate::Binary(operator, a, b))
    }

    fn value(&self, expression: &Expression, given: &[(&str, &Value)]) -> Option<Value> {
        let value_of = |name: &str| match given.iter().find(|(own, _)| *own == name) {
            Some((_, value)) => Some((*value).clone()),
            None => self.known.get(name).map(|size| Value::from(*size)),
        };
        expression.evaluate(&value_of).ok()
    }

    /// The values of an expression that uses at most one parameter, for each value of that.
    fn tabulate(&self, expression: &Expression, parameters: &[Parameter]) -> Option<Vec<Option<Value>>> {
        match used_by(expression, parameters)[..] {
            [] => Some(vec![self.value(expression, &[])]),
            [only] => {
                let Parameter { name, values } = &parameters[only];
                Some(values.iter().map(|value| self.value(expression, &[(name, value)])).collect())
            }
            _ => None,
        }
    }

    fn is_numeric(&self, expression: &Expression, parameters: &[Parameter]) -> bool {
        match (self.tabulate(expression, parameters), expression) {
            (Some(values), _) => !values.iter().flatten().any(|value| value.is_string() || value.is_array()),
            (None, Expression::Apply(name, operands)) if name == "+" => {
                operands.iter().all(|operand| self.is_numeric(operand, parameters))
            }
            (None, Expression::Apply(name, _)) => name == "not" || Operator::named(name).is_some(),
            _ => false,
        }
    }

    fn compile(&mut self, expression: &Expression, parameters: &[Parameter]) -> usize {
        let used = used_by(expression, parameters);
        if let Some(values) = self.tabulate(expression, parameters) {
            let numbers: Vec<f64> = values.into_iter().map(number).collect();
            return match used.first() {
                Some(only) => self.lookup(*only, numbers),
                None => self.add(0, Gate::Constant(numbers[0])),
            };
        }
        if let Expression::Apply(name, operands) = expression
            && operands.iter().all(|operand| self.is_numeric(operand, parameters))
            && let Some(operator) = Operator::named(if name == "not" { "==" } else { name })
        {
            let mut gates: Vec<usize> = operands.iter().map(|operand| self.compile(operand, parameters)).collect();
            gates.extend((name == "not").then(|| self.add(0, Gate::Constant(0.0))));
            return gates[1..].iter().fold(gates[0], |a, b| self.binary(operator, a, *b));
        }
        let input = |at: usize| {
            (parameters[at].clone(), self.lookup(at, (0..parameters[at].values.len()).map(|it| it as f64).collect()))
        };
        let inputs: Vec<_> = used.into_iter().map(input).collect();
        let level = inputs.iter().map(|(_, gate)| self.gates[*gate].0).max().unwrap_or(0);
        self.add(level, Gate::General(expression.clone(), inputs))
    }

    pub fn wires(&self) -> Wires {
        vec![0.0; self.gates.len()]
    }

    fn general(&self, expression: &Expression, inputs: &[(Parameter, usize)], wires: &Wires) -> f64 {
        let given = inputs.iter().map(|(it, gate)| (it.name.as_str(), &it.values[wires[*gate] as usize]));
        number(self.value(expression, &given.collect::<Vec<_>>()))
    }

    /// Gives the parameter of `level` its value, and tests the constraints that this settles. The error is a
    /// constraint that cannot be computed.
    #[inline]
    pub fn set(&self, level: usize, choice: usize, wires: &mut Wires) -> Result<bool, usize> {
        for at in &self.levels[level].gates {
            wires[*at] = match &self.gates[*at].1 {
                Gate::Constant(number) => *number,
                Gate::Lookup(numbers, _) => numbers[choice],
                Gate::Binary(operator, a, b) => operator.apply(wires[*a], wires[*b]),
                Gate::General(expression, inputs) => self.general(expression, inputs, wires),
            };
        }
        for (number, gate) in &self.levels[level].tests {
            if wires[*gate].is_nan() {
                return Err(*number);
            } else if wires[*gate] == 0.0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What the constraints after `level` come to whatever the later parameters are, if interval arithmetic can tell.
    pub fn foresee(&self, level: usize, wires: &Wires) -> Option<bool> {
        let mut ranges: Vec<Range> = Vec::with_capacity(wires.len());
        for ((own, gate), wire) in self.gates.iter().zip(wires) {
            ranges.push(match gate {
                _ if *own <= level && !wire.is_nan() => (*wire, *wire),
                Gate::Lookup(_, range) => *range,
                Gate::Binary(operator, a, b) if *own > level => bound(*operator, ranges[*a], ranges[*b]),
                _ => ANYTHING,
            });
        }
        let mut truths = self.levels[level + 1..].iter().flat_map(|it| &it.tests).map(|(_, gate)| truth(ranges[*gate]));
        if truths.clone().any(|it| it == Some(false)) {
            Some(false)
        } else {
            truths.all(|it| it.is_some()).then_some(true)
        }
    }
}

/// The parameters in `expression`, in the order of their first use.
pub fn used_by(expression: &Expression, parameters: &[Parameter]) -> Vec<usize> {
    let mut used = Vec::new();
    for name in expression.names() {
        let own = parameters.iter().position(|parameter| parameter.name == name);
        used.extend(own.filter(|own| !used.contains(own)));
    }
    used
}

fn number(value: Option<Value>) -> f64 {
    value.and_then(|value| as_number(&value).ok()).unwrap_or(f64::NAN)
}

fn hull(numbers: &[f64]) -> Range {
    numbers.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), it| (low.min(*it), high.max(*it)))
}

fn truth((low, high): Range) -> Option<bool> {
    if low > 0.0 || high < 0.0 { Some(true) } else { (low == 0.0 && high == 0.0).then_some(false) }
}

/// [`ANYTHING`] also stands for a result that may fail to be computed.
fn bound(operator: Operator, a: Range, b: Range) -> Range {
    use Operator::*;
    let exactly = |truth: bool| (f64::from(truth), f64::from(truth));
    let corners = [(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)].map(|(a, b)| operator.apply(a, b));
    match operator {
        And | Or if truth(a) == Some(operator == Or) => exactly(operator == Or),
        _ if a == ANYTHING || b == ANYTHING || corners.iter().any(|it| it.is_nan()) => ANYTHING,
        And | Or if truth(b) == Some(operator == Or) => exactly(operator == Or),
        And | Or if truth(a).and(truth(b)).is_some() => exactly(operator == And),
        Equal | Unequal if a.1 < b.0 || b.1 < a.0 => exactly(operator == Unequal),
        And | Or | Equal | Unequal => (0.0, 1.0),
        Divide | FloorDivide | Modulo if truth(b) != Some(true) => ANYTHING,
        Modulo => (b.0.min(0.0), b.1.max(0.0)),
        Power if a.0 <= 0.0 => ANYTHING,
        _ => hull(&corners),
    }
}
