//! The model as isl's sets and maps. To a script, such an object is `{"isl": TEXT}`.

use super::{Arguments, Script};
use loopsmith_engine::scheduling::{Answer, Name, Names, Reference, Set, Substitution, element_names, isl};
use loopsmith_engine::{Action, Cond, Index, Result, Step, refuse};
use serde_json::{Value, json};

fn text_of(value: &Value) -> Result<String> {
    match value.get("isl").unwrap_or(value) {
        Value::String(text) => Ok(text.clone()),
        other => refuse!("{other} is neither a set nor a map"),
    }
}

fn operate(name: &str, operands: &[String]) -> Result<Value> {
    Ok(match isl::operate(name, operands)? {
        Answer::Object(text) => json!({"isl": text}),
        Answer::Truth(truth) => truth.into(),
    })
}

pub fn call(name: &str, given: Arguments) -> Option<Result<Value>> {
    let run = || match name {
        "isl" => operate("parse", &[text_of(&given.bind("text")?.named["text"])?]),
        "isl_operation" => {
            let texts = given.listed.iter().map(text_of).collect::<Result<Vec<_>>>()?;
            texts
                .split_first()
                .map_or_else(|| refuse!("no operation is named"), |(name, operands)| operate(name, operands))
        }
        _ => {
            let given = given.bind("sink must_source may_source schedule")?;
            let map = |name: &str| text_of(&given.named[name]);
            let maps = isl::dataflow(&map("sink")?, &map("must_source")?, &map("may_source")?, &map("schedule")?)?;
            Ok(maps.into_iter().map(|text| json!({"isl": text})).collect())
        }
    };
    super::OBJECT_COMMANDS.contains(&name).then(|| isl::limited(run))
}

/// Some instances of a statement, each with a `tuple` over `names` unless that is empty.
struct Piece {
    statement: usize,
    tuple: String,
    names: Vec<Name>,
    points: Set,
}

impl Script<'_> {
    fn object(&self, pieces: impl IntoIterator<Item = Piece>) -> Result<Value> {
        let (mut sizes, mut texts) = (Names::new(), Vec::new());
        for Piece { statement, tuple, names, points } in pieces {
            let own = &self.model().statements[statement];
            let spelt: Substitution =
                names.iter().enumerate().map(|(at, name)| (name.clone(), Index::var(&format!("o_{at}")))).collect();
            let points = points.coalesce().to_cond().substitute(&spelt);
            sizes.extend(points.vars().into_iter().filter(|name| self.model().is_size(name)));
            let test = if points.is_true() { "true".to_owned() } else { points.to_string().replace("==", "=") };
            texts.extend(
                (!points.is_false()).then(|| format!("{}[{}]{tuple} : {test}", own.name, own.counters.join(", "))),
            );
        }
        operate("parse", &[format!("[{}] -> {{ {} }}", Vec::from_iter(sizes).join(", "), texts.join("; "))])
    }

    fn assumed(&self, statement: usize) -> Cond {
        self.model().statements[statement].domain.clone() & self.done.assumed[self.region].clone()
    }

    pub(super) fn domain(&self) -> Result<Value> {
        let piece = |statement| Piece {
            statement,
            tuple: String::new(),
            names: Vec::new(),
            points: Set::new(&self.assumed(statement)),
        };
        self.object((0..self.model().statements.len()).map(piece))
    }

    pub(super) fn accesses(&self, wanted: fn(&Reference) -> bool) -> Result<Value> {
        let piece = |statement: usize, reference: Reference| {
            let names = element_names(reference.access.subscripts.len());
            let touched = self.assumed(statement) & reference.touches(names.iter().map(|name| Index::var(name)));
            let outputs: Vec<String> = (0..names.len()).map(|at| format!("o_{at}")).collect();
            let tuple = format!(" -> {}[{}]", reference.access.array, outputs.join(", "));
            Piece { statement, tuple, names, points: Set::new(&touched).exists(&reference.inner) }
        };
        let all = self.model().statements.iter().enumerate();
        self.object(all.flat_map(|(at, own)| own.references().into_iter().filter(wanted).map(move |it| piece(at, it))))
    }

    /// From instances to `[c0, L1, c1, …]`.
    pub(super) fn schedule_map(&self) -> Result<Value> {
        let piece = |at: usize| {
            let (leaf, mut times) = (self.leaf(at), vec!["0".to_owned(); 2 * self.depth() + 1]);
            let names: Vec<Name> = element_names(leaf.loops.len());
            self.constants(at).iter().enumerate().for_each(|(depth, constant)| times[2 * depth] = constant.to_string());
            (0..names.len()).for_each(|depth| times[2 * depth + 1] = format!("o_{depth}"));
            let levels: Substitution =
                leaf.names().into_iter().zip(names.iter().map(|name| Index::var(name))).collect();
            let counters =
                leaf.counters.iter().map(|(name, value)| Cond::equal(Index::var(name), value.substitute(&levels)));
            let points = Set::new(&(Cond::all(counters) & leaf.constraints.substitute(&levels)));
            Piece { statement: leaf.statement, tuple: format!(" -> [{}]", times.join(", ")), names, points }
        };
        self.object(self.schedule().all().map(piece))
    }

    pub(super) fn set_schedule(&mut self, given: &Arguments) -> Result<()> {
        let map = text_of(&operate("parse", &[text_of(&given.named["map"])?])?)?;
        self.take_step(&Step {
            action: Action::SetSchedule(map),
            within: vec![self.program.regions[self.region].name.clone()],
        })
    }
}
