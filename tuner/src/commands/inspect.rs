//! `tune inspect`.

use super::{load, print};
use crate::cli::{Source, TargetChoice};
use crate::yaml::flow;
use anyhow::Result;
use loopsmith_engine::{Inspection, Machine, NestSurvey, Recipe, Survey};
use serde_json::json;

pub fn run(source: &Source, as_json: bool, target: TargetChoice, machine: Machine) -> Result<()> {
    let program = load(&source.kernel()?)?;
    let blank = Recipe { target: target.fixed().map_or_else(super::automatic_target, Ok)?, ..Recipe::default() };
    // Only JSON shows the steps.
    let surveys = program.regions.iter().map(|region| region.survey(&blank, machine, !as_json));
    let regions: Vec<_> = program.inspect()?.into_iter().zip(surveys).collect();
    if !as_json {
        let whole = |(region, survey): &(Inspection, loopsmith_engine::Result<Survey>)| match survey {
            Ok(survey) => text(region) + &plan_text(survey),
            Err(error) => format!("{}  no plan: {}\n", text(region), error.message),
        };
        return print(regions.iter().map(whole).collect::<Vec<_>>().join("\n"));
    }
    let mut all = Vec::new();
    for (region, survey) in regions {
        let mut entry = json!(region);
        entry["plan"] = json!(survey.ok());
        all.push(entry);
    }
    print(format!("{:#}\n", json!({"regions": all, "notes": program.notes})))
}

fn plan_text(survey: &Survey) -> String {
    let mut lines = Vec::new();
    if !survey.rewrites.is_empty() {
        lines.push(format!("  normalised by: {}", Vec::from_iter(survey.rewrites.iter().map(word)).join(", ")));
    }
    // A nest that is only reached when another has another scheme is no part of the first guess.
    for nest in survey.nests.iter().filter(|nest| nest.is_in_first_guess) {
        lines.extend(nest_lines(nest));
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn nest_lines(nest: &NestSurvey) -> Vec<String> {
    let what = nest.description.as_deref().map_or(String::new(), |words| format!(": {words}"));
    let mut lines = vec![format!("  nest {}, line {}{what}", nest.name, nest.line)];
    if nest.scheme.is_none() {
        lines.push("    gets no scheme".to_owned());
    }
    let mut offers: Vec<_> = nest.offers.iter().filter_map(|offer| Some((offer.scheme?, &offer.parameters))).collect();
    offers.sort_by_key(|(scheme, _)| Some(*scheme) != nest.scheme);
    for (scheme, parameters) in offers {
        let guesses: Vec<String> = parameters.iter().map(|it| format!("{}: {}", it.key, flow(&it.values[0]))).collect();
        let verb = if Some(scheme) == nest.scheme { "gets" } else { "or" };
        lines.push(format!("    {verb} {scheme} {{{}}}", guesses.join(", ")));
    }
    lines.extend(nest.misses.iter().map(|(scheme, reason)| format!("    not {scheme}: {reason}")));
    lines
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
