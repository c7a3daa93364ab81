//! `tune inspect`.

use super::{load, print};
use crate::cli::Source;
use anyhow::Result;
use loopsmith_engine::Inspection;
use serde_json::json;

pub fn run(source: &Source, as_json: bool) -> Result<()> {
    let program = load(&source.kernel()?)?;
    let regions = program.inspect()?;
    match as_json {
        true => print(format!("{:#}\n", json!({"regions": regions, "notes": program.notes}))),
        false => print(regions.iter().map(text).collect::<Vec<_>>().join("\n")),
    }
}

fn word(value: impl serde::Serialize) -> String {
    json!(value).as_str().unwrap_or_default().to_owned()
}

fn text(region: &Inspection) -> String {
    let mut lines = vec![format!("{}: {} at {}", region.name, region.function, region.place)];
    let lists = [
        ("sizes", &region.sizes),
        ("live in", &region.live_in),
        ("live out", &region.live_out),
        ("private", &region.private),
    ];
    lines.extend(
        lists
            .into_iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(title, names)| format!("  {title}: {}", names.join(", "))),
    );
    for statement in &region.statements {
        let opened = region.loops.iter().filter(|each| each.statements.first() == Some(&statement.name));
        lines.extend(
            opened.map(|each| format!("{}for {}  ({})", "  ".repeat(each.depth + 1), each.name, each.parallelism)),
        );
        let indent = "  ".repeat(statement.loops.len() + 1);
        let reduction =
            statement.reduction.map_or(String::new(), |reduction| format!("  ({} reduction)", word(reduction)));
        lines.push(format!(
            "{indent}{}, line {}: {} <- {}{reduction}",
            statement.name,
            statement.line,
            statement.writes.join(", "),
            statement.reads.join(", ")
        ));
        lines.extend((statement.domain != "1").then(|| format!("{indent}  where {}", statement.domain)));
    }
    lines.extend(
        (!region.dependences.is_empty()).then(|| "  dependences (--json has the pairs of iterations):".to_owned()),
    );
    for each in &region.dependences {
        let reduction =
            each.reduction.map_or(String::new(), |reduction| format!(", within a {} reduction", word(reduction)));
        lines.push(format!("    {} -> {}: {} on {}{reduction}", each.source, each.sink, word(each.kind), each.array));
    }
    lines.join("\n") + "\n"
}
