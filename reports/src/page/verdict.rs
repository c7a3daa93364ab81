//! The top of a run's page: what won, and by how much.

use super::parts::{Bar, bars, times};
use crate::trials::spelling;
use crate::units::{clock, grouped};
use crate::{Analysis, Outcome, RegionTimes, Run, Spread, Summary, duration};
use maud::{Markup, html};

/// The parameters of the export beyond this many are folded away.
const MOST_CHIPS: usize = 24;

pub fn section(run: &Run, analysis: &Analysis) -> Markup {
    let (summary, (headline, detail)) = (&run.summary, headline(&run.summary));
    let caveat = run.state.caveat().filter(|_| summary.has_passed()).map(str::to_owned);
    let inspector = summary.inspector().map(|cost| format!("the inspector takes {cost}"));
    let untimed_peers = summary.peers.iter().filter(|peer| peer.seconds.is_none());
    let peers = untimed_peers.map(|peer| format!("the peer {} has no time: {}", peer.name, peer.verdict()));
    let notes = caveat.into_iter().chain(inspector).chain(summary.notes.clone()).chain(peers);
    html! {
        section #verdict .card {
            .lead {
                div { p.headline.gain[summary.speed_up().is_some_and(|it| it.median > 1.0)] { (headline) } p.detail { (detail) } }
                (bars(&contenders(summary)))
            }
            .figures {
                @for (name, value, detail) in figures(summary) { div { span { (name) } strong { (value) } span { (detail) } } }
            }
            (regions(summary))
            (winning_values(run, analysis))
        }
        @for note in notes { p.note { b { "Note: " } (note) } }
    }
}

fn headline(summary: &Summary) -> (String, String) {
    let words = |headline: &str, detail: &str| (headline.to_owned(), detail.to_owned());
    match (summary.speed_up(), summary.winner, summary.best_seconds) {
        (Some(Spread { median, rounds: 1, .. }), ..) => {
            words(&times(median), "the original's speed, by one measurement of each")
        }
        (Some(Spread { least, median, most, rounds }), ..) => {
            (times(median), format!("the original's speed: {} to {} over {rounds} rounds", times(least), times(most)))
        }
        (_, Some(_), Some(best)) => words(&duration(best), "for the best candidate; the original was not timed"),
        (_, Some(_), None) => words("Checked, not timed", "The export has passed its checks. Its speed is unknown."),
        _ if summary.has_passed() => {
            words("The original wins", "No candidate is faster beyond the noise, so the export is your own code.")
        }
        _ if summary.trials > 0 => words("Nothing has passed", "The failures are listed below, each with its message."),
        _ => words("No trial yet", "Nothing has been built or checked so far."),
    }
}

fn contenders(summary: &Summary) -> Vec<Bar> {
    let once = |name: &str, seconds: f64| Bar::new(name, "plain", seconds, duration(seconds));
    let original = summary.baseline_spread.map(|it| Bar::of_spread("Original", "original", it, duration));
    let best = summary.winner.and(summary.best_spread).map(|it| Bar::of_spread("Tuned", "best", it, duration));
    let call = summary.call_with_transfers().map(|seconds| once("With transfers", seconds));
    let peers = summary.peers.iter().filter_map(|peer| Some(once(&peer.name, peer.seconds?)));
    let all: Vec<Bar> = original.into_iter().chain(best).chain(call).chain(peers).collect();
    if all.len() > 1 { all } else { Vec::new() }
}

/// Each has a name, a value and a remark.
fn figures(summary: &Summary) -> Vec<(String, String, String)> {
    let time = |name: String, spread: Spread| match spread.rounds {
        1 => (name, duration(spread.median), "one measurement".to_owned()),
        _ => (name, duration(spread.median), format!("{} to {}", duration(spread.least), duration(spread.most))),
    };
    let passed = grouped(summary.outcomes.get(&Outcome::Correct).copied().unwrap_or(0));
    let all = [
        summary.baseline_spread.map(|spread| time("Original".to_owned(), spread)),
        summary.winner.zip(summary.best_spread).map(|(trial, spread)| time(format!("Tuned, trial {trial}"), spread)),
        summary
            .roofline_share()
            .map(|(share, limit)| ("Of the roofline".to_owned(), format!("{:.0}%", 100.0 * share), limit)),
        summary.estimate.as_ref().map(|it| {
            ("Estimated cost".to_owned(), format!("{:.2e}", it.cost), "a model's figure, not a time".to_owned())
        }),
        Some((
            "Trials".to_owned(),
            grouped(summary.trials),
            format!("{passed} correct, in {}", clock(summary.elapsed_seconds)),
        )),
    ];
    all.into_iter().flatten().collect()
}

/// Where there are several, the slowest originals first.
fn regions(summary: &Summary) -> Markup {
    let mut regions: Vec<&RegionTimes> = summary.regions.iter().collect();
    let weight = |region: &RegionTimes| region.original_seconds.unwrap_or(f64::MAX);
    regions.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    html! {
        @if regions.len() > 1 {
            .scroll { table.rows.regions {
                thead { tr { th { "Region" } th { "Line" } th { "Original" } th { "Export" } th { "Speed" } } }
                tbody { @for RegionTimes { name, function, line, original_seconds, best_seconds } in regions { tr {
                    td { (name) " in " (function) }
                    td { (line) }
                    td { (original_seconds.map_or("not timed".to_owned(), duration)) }
                    td { (duration(*best_seconds)) }
                    td { @if let Some(original) = original_seconds { (times(original / best_seconds)) } }
                } } }
            } }
        }
    }
}

fn winning_values(run: &Run, analysis: &Analysis) -> Markup {
    let leaders = analysis.leaders();
    let values = run.winning_values(&leaders);
    let (shown, folded) = values.split_at(values.len().min(MOST_CHIPS));
    let chips = |values: &[(&String, &serde_json::Value)]| {
        html! {
            ul.chips aria-label="The parameters of the export" {
                @for (name, value) in values {
                    li.matters[leaders.iter().any(|(leader, _)| leader == name)] title=[run.meaning_of(name)] { (name) " " b { (spelling(value)) } }
                }
            }
        }
    };
    html! {
        @if !shown.is_empty() { (chips(shown)) }
        @if !folded.is_empty() { details { summary.remark { (folded.len()) " more" } (chips(folded)) } }
        @if let Some(estimate) = &run.summary.estimate { p.remark { "The emulator's estimate: " (estimate) "." } }
    }
}
