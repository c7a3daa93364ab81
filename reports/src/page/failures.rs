//! The failures by class, each with its commonest messages.

use super::parts::absent;
use crate::units::{grouped, shortened};
use crate::{Outcome, Trials};
use maud::{Markup, html};
use rustc_hash::FxHashMap;

const MOST_MESSAGES: usize = 3;
const MOST_LETTERS: usize = 2000;

fn meaning(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Correct => "passed",
        Outcome::Illegal => "refused before it ran: it breaks a dependence or a limit",
        Outcome::Compile => "could not be generated or compiled",
        Outcome::Runtime => "crashed, or the device reported an error",
        Outcome::Timeout => "stopped by the watchdog: it hung, or was far behind the best",
        Outcome::Wrong => "its results differ from the original's",
    }
}

/// Messages that differ only in their digits and paths are of one kind. Each kind has its count and its first trial.
fn kinds(trials: &Trials, outcome: Outcome) -> Vec<(usize, usize)> {
    let mut kinds: FxHashMap<String, (usize, usize)> = FxHashMap::default();
    for (at, row) in trials.rows.iter().enumerate().filter(|(_, row)| row.outcome == outcome) {
        let words = trials.message_of(row).unwrap_or_default().split(' ').filter(|word| !word.contains('/'));
        let kind = words.flat_map(str::chars).filter(|letter| !letter.is_ascii_digit()).collect();
        kinds.entry(kind).or_insert((0, at)).0 += 1;
    }
    let mut kinds: Vec<_> = kinds.into_values().collect();
    kinds.sort_by_key(|(count, first)| (std::cmp::Reverse(*count), *first));
    kinds
}

pub fn section(trials: &Trials) -> Markup {
    let classes = Outcome::ALL[1..].iter().map(|outcome| (*outcome, kinds(trials, *outcome)));
    let classes: Vec<_> = classes.filter(|(_, kinds)| !kinds.is_empty()).collect();
    if classes.is_empty() {
        return absent("No trial has failed.");
    }
    let total = |kinds: &[(usize, usize)]| grouped(kinds.iter().map(|(count, _)| count).sum());
    html! {
        @for (outcome, kinds) in classes {
            .card.failure {
                h3 { span.failed { (total(&kinds)) " " (outcome.name()) } small { (meaning(outcome)) } }
                @for (count, first) in kinds.iter().take(MOST_MESSAGES) {
                    p.remark { "Trial " (first + 1) @if *count > 1 { ", and " (grouped(count - 1)) " like it" } }
                    pre.message { (shortened(trials.message_of(&trials.rows[*first]).unwrap_or_default(), MOST_LETTERS)) }
                }
                @if kinds.len() > MOST_MESSAGES { p.remark { "The table has the other " (total(&kinds[MOST_MESSAGES..])) "." } }
            }
        }
    }
}
