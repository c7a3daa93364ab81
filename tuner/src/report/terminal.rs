//! The summary of a run in ten lines or fewer.

use crate::store::export_in;
use crate::yaml::flow;
use loopsmith_reports::{Run, Summary, duration};
use serde_json::Map;
use std::path::Path;

const MOST_LINES: usize = 10;
/// For the winner's parameters.
const MOST_LETTERS: usize = 90;
/// These go, in this order, where the others need the room. The page has them too.
const DISPENSABLE: [&str; 2] = ["matters", "roofline"];

/// `leaders` are the parameters that matter, each with its share, and `page` is where the report is.
pub fn summary_lines(run: &Run, path: &Path, leaders: &[(&str, f64)], page: Option<&Path>) -> String {
    let (summary, list) = (&run.summary, |items: Vec<String>, by| Some(items.join(by)).filter(|it| !it.is_empty()));
    let roofline = |(share, limit): (f64, String)| {
        let why =
            if share > 1.0 { "; the work is counted in the original's text, and the export may need less" } else { "" };
        format!("{:.0}% of the device's {limit}{why}", 100.0 * share)
    };
    let matters = leaders.iter().take(4).map(|(name, share)| format!("{name} {:.0}%", 100.0 * share));
    let peers = summary.peers.iter().map(|peer| format!("{}: {}", peer.name, peer.verdict()));
    let figures = [
        ("trials", Some(tally(summary))),
        ("original", summary.baseline_spread.map(|spread| spread.to_string())),
        ("best", best(summary)),
        ("call", summary.call_with_transfers().map(|call| format!("{} with transfers", duration(call)))),
        ("inspector", summary.inspector()),
        ("roofline", summary.roofline_share().map(roofline)),
        winner(run, leaders),
        ("matters", list(matters.collect(), ", ")),
        ("peers", list(peers.collect(), "; ")),
        ("estimate", summary.estimate.as_ref().map(|estimate| estimate.to_string())),
    ];
    let caveat = run.state.caveat().filter(|_| summary.has_passed()).map(str::to_owned);
    let notes = caveat.into_iter().chain(summary.notes.clone()).map(|note| ("note", Some(note)));
    let files = [("report", page.map(Path::to_owned)), ("export", export_in(path))];
    let all =
        figures.into_iter().chain(notes).chain(files.map(|(label, it)| (label, it.map(|it| it.display().to_string()))));
    let mut lines: Vec<(&str, String)> = all.filter_map(|(label, text)| Some((label, text?))).collect();
    shorten(&mut lines);
    lines.iter().map(|(label, text)| format!("{label:9} {}\n", text.replace(char::is_control, " "))).collect()
}

/// No note is lost: the last ones share a line.
fn shorten(lines: &mut Vec<(&str, String)>) {
    for label in DISPENSABLE {
        if lines.len() > MOST_LINES {
            lines.retain(|(own, _)| *own != label);
        }
    }
    while lines.len() > MOST_LINES
        && let Some(at) = lines.windows(2).rposition(|pair| pair[0].0 == "note" && pair[1].0 == "note")
    {
        let (_, last) = lines.remove(at + 1);
        lines[at].1 += &format!(". {last}");
    }
}

fn tally(summary: &Summary) -> String {
    let counts = summary.outcomes.iter().filter(|(_, count)| **count > 0);
    let counts = counts.map(|(outcome, count)| format!("{count} {}", outcome.name())).collect::<Vec<_>>().join(", ");
    let Summary { trials, elapsed_seconds, .. } = summary;
    format!("{trials} in {elapsed_seconds:.0} s{}{counts}", if *trials > 0 { ": " } else { "" })
}

fn best(summary: &Summary) -> Option<String> {
    let gain = summary.speed_up().map_or(String::new(), |gain| {
        let range = if gain.rounds > 1 { format!(" ({:.2}x to {:.2}x)", gain.least, gain.most) } else { String::new() };
        format!(", {:.2}x the original's speed{range}", gain.median)
    });
    Some(format!("{}{gain}", summary.winner.and(summary.best_spread)?))
}

fn winner(run: &Run, leaders: &[(&str, f64)]) -> (&'static str, Option<String>) {
    let (summary, values) = (&run.summary, values(run, leaders));
    match (summary.winner, summary.best_seconds) {
        (Some(trial), Some(_)) => ("winner", Some(format!("trial {trial}: {values}"))),
        (Some(trial), None) => ("checked", Some(format!("trial {trial}, not timed: {values}"))),
        (None, _) if summary.has_passed() => {
            ("winner", Some("the original: no candidate is faster beyond the noise".to_owned()))
        }
        (None, _) => ("winner", Some("none: no candidate has passed".to_owned())),
    }
}

/// The winner's parameters or, if they are too many for a line, those that matter most.
fn values(run: &Run, leaders: &[(&str, f64)]) -> String {
    let (all, mut shown) = (&run.summary.parameters, Map::new());
    let whole = flow(&all.clone().into());
    if whole.len() <= MOST_LETTERS || all.len() == 1 {
        return whole;
    }
    for (name, value) in run.winning_values(leaders) {
        shown.insert(name.clone(), value.clone());
        if shown.len() > 1 && flow(&shown.clone().into()).len() > MOST_LETTERS {
            shown.shift_remove(name);
            break;
        }
    }
    format!("{} and {} more", flow(&shown.clone().into()), all.len() - shown.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_notes_fit_ten_lines_and_none_is_lost() {
        let labels = ["trials", "best", "roofline", "matters"].into_iter().chain(["note"; 9]).chain(["export"]);
        let mut lines: Vec<_> = labels.zip(0..).map(|(label, at)| (label, at.to_string())).collect();
        shorten(&mut lines);
        let texts: Vec<&str> = lines.iter().map(|(_, text)| text.as_str()).collect();
        assert_eq!(texts, ["0", "1", "4", "5", "6", "7", "8", "9", "10. 11. 12", "13"]);
    }
}
