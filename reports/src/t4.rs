//! The trials as T4, the results format that autotuners share.

use crate::Outcome;
use crate::trials::{Row, Trials};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

#[derive(Serialize)]
struct File<'a> {
    schema_version: &'static str,
    metadata: Value,
    results: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    configuration: Configuration<'a>,
    times: Times,
    invalidity: &'static str,
    correctness: u8,
    measurements: Vec<Measurement>,
    objectives: Vec<&'static str>,
}

/// The parameters of the trial at this position.
struct Configuration<'a>(&'a Trials, usize);

impl Serialize for Configuration<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.parameters.iter().map(|parameter| (&parameter.name, parameter.value_in(self.1))))
    }
}

/// In milliseconds.
#[derive(Serialize)]
struct Times {
    compilation_time: f64,
    runtimes: Vec<f64>,
    framework: f64,
    search_algorithm: f64,
    validation: f64,
}

#[derive(Serialize)]
struct Measurement {
    name: &'static str,
    value: Value,
    unit: &'static str,
}

impl Trials {
    pub fn to_t4(&self) -> serde_json::Result<Vec<u8>> {
        let results = self.rows.iter().enumerate().map(|(at, row)| self.entry(at, row)).collect();
        let file = File { schema_version: "1.0.0", metadata: json!({"timeunit": "milliseconds"}), results };
        serde_json::to_vec(&file).map(|bytes| [bytes, b"\n".to_vec()].concat())
    }

    fn entry(&self, at: usize, row: &Row) -> Entry<'_> {
        let (time, costs) = (row.seconds.map(|seconds| seconds * 1e3), row.costs);
        let measured = [
            ("time", time.map(Value::from), "ms"),
            ("call_time", row.call_seconds.map(|seconds| (seconds * 1e3).into()), "ms"),
            ("estimated_cost", row.estimated_cost.map(Value::from), ""),
            ("message", self.message_of(row).map(Value::from), ""),
        ];
        let objectives = [("time", time), ("estimated_cost", row.estimated_cost)];
        Entry {
            configuration: Configuration(self, at),
            times: Times {
                compilation_time: costs.compile * 1e3,
                runtimes: Vec::from_iter(time),
                framework: costs.generate * 1e3,
                search_algorithm: costs.propose * 1e3,
                validation: costs.check * 1e3,
            },
            invalidity: match row.outcome {
                Outcome::Illegal => "constraints",
                Outcome::Wrong => "correctness",
                same => same.name(),
            },
            correctness: (row.outcome == Outcome::Correct).into(),
            measurements: measured
                .into_iter()
                .filter_map(|(name, value, unit)| Some(Measurement { name, value: value?, unit }))
                .collect(),
            objectives: objectives.into_iter().filter_map(|(name, value)| value.map(|_| name)).collect(),
        }
    }
}
