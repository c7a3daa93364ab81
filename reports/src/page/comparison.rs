//! Several runs side by side.

use super::code::recipe_listing;
use super::index::{Listing, overview, table_text};
use super::parts::{Bar, Measure, absent, bars, document, section, times};
use super::progress::side_by_side;
use crate::trials::spelling;
use crate::{Run, State, duration};
use maud::{Markup, html};

/// The style sheet has a colour for each.
const SERIES: usize = 6;

pub struct Comparison(pub Vec<Run>);

fn class(at: usize) -> String {
    format!("series{}", at % SERIES)
}

impl Comparison {
    /// What keeps the times from being compared directly.
    fn differences(&self) -> Vec<String> {
        let differ = |what: &str, of: fn(&Run) -> Option<String>| {
            let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
            for (own, name) in self.0.iter().filter_map(|run| Some((of(run)?, run.name.as_str()))) {
                match groups.iter_mut().find(|(other, _)| *other == own) {
                    Some((_, names)) => names.push(name),
                    None => groups.push((own, vec![name])),
                }
            }
            let each: Vec<_> = groups.iter().map(|(own, names)| format!("{own} in {}", names.join(" and "))).collect();
            (each.len() > 1).then(|| format!("the {what} differ: {}", each.join("; ")))
        };
        let sources: Vec<_> = self.0.iter().filter_map(|run| Some(&run.subject.as_ref()?.original.text)).collect();
        let all = [
            sources.iter().any(|text| *text != sources[0]).then(|| "the source files differ".to_owned()),
            differ("sizes", |run| Some(run.summary.sizes_in_words()).filter(|it| !it.is_empty())),
            differ("devices", |run| Some(run.summary.device.clone()).filter(|it| !it.is_empty())),
            differ("compilers", |run| Some(run.summary.environments.first()?.compiler.clone())),
            differ("build lines", |run| Some(format!("`{}`", run.summary.environments.first()?.flags))),
        ];
        all.into_iter().flatten().collect()
    }

    /// Each run's result is its best time beside that of the fastest.
    fn listings(&self) -> Vec<Listing> {
        let timed = self.0.iter().filter_map(|run| Some((run, run.summary.best_seconds?)));
        let fastest = timed.min_by(|a, b| a.1.total_cmp(&b.1));
        let listing = |run: &Run| {
            let result = match run.summary.best_seconds.zip(fastest) {
                Some((_, (fastest, _))) if std::ptr::eq(fastest, run) => "the least time".to_owned(),
                Some((own, (fastest, least))) => {
                    let overlap = run.summary.best_spread.zip(fastest.summary.best_spread);
                    let is_close = overlap.is_some_and(|(own, other)| own.least <= other.most);
                    format!(
                        "{} the least time{}",
                        times(own / least),
                        if is_close { ", within the spread" } else { "" }
                    )
                }
                None if run.summary.has_passed() => "checked, not timed".to_owned(),
                None => "no candidate has passed".to_owned(),
            };
            let is_open = run.state != State::Finished && run.summary.has_passed();
            let result = result + if is_open { ", before its finals" } else { "" };
            Listing { name: run.name.clone(), page: None, summary: run.summary.clone(), result }
        };
        self.0.iter().map(listing).collect()
    }

    pub fn text(&self) -> String {
        self.differences().iter().fold(table_text(&self.listings()), |text, note| text + &format!("note: {note}\n"))
    }

    pub fn page(&self) -> String {
        let time =
            |(at, run): (usize, &Run)| Some(Bar::of_spread(&run.name, &class(at), run.summary.best_spread?, duration));
        let best: Vec<Bar> = self.0.iter().enumerate().filter_map(time).collect();
        let runs = html! {
            (overview(&self.listings(), class))
            @if !best.is_empty() { .card { h3 { "Best time" small { "with its spread over the finals" } } (bars(&best)) } }
        };
        let recipes = html! { .pair { @for run in &self.0 { @if let Some(file) = &run.recipe { (recipe_listing(&run.name, file)) } } } };
        let body = html! {
            @for note in self.differences() { p.note { b { "Not like for like: " } (note) } }
            (section("runs", "Runs", runs))
            (section("search", "Search", self.searches()))
            (section("winners", "Winners", html! { (self.winners()) (recipes) }))
        };
        let mut titles: Vec<String> = self.0.iter().map(Run::title).collect();
        titles.dedup();
        document(&titles.join(", "), "comparison", html! { @for run in &self.0 { span { (run.name) } } }, body)
    }

    /// An estimated cost means something only within its run, so only times are drawn.
    fn searches(&self) -> Markup {
        let classed = self.0.iter().enumerate().map(|(at, run)| (run, class(at)));
        let timed: Vec<_> = classed.filter(|(run, _)| Measure::of(&run.trials) == Some(Measure::Time)).collect();
        if timed.is_empty() {
            absent("None of the runs has timed a trial.")
        } else {
            side_by_side(&timed, Measure::Time)
        }
    }

    fn winners(&self) -> Markup {
        let mut rows: Vec<(&String, Vec<Option<String>>)> = Vec::new();
        for (at, run) in self.0.iter().enumerate() {
            for (name, value) in run.winning_values(&[]) {
                let row = rows.iter().position(|(own, _)| *own == name).unwrap_or(rows.len());
                rows.extend((row == rows.len()).then(|| (name, vec![None; self.0.len()])));
                rows[row].1[at] = Some(spelling(value));
            }
        }
        let (same, differing): (Vec<_>, Vec<_>) =
            rows.into_iter().partition(|(_, all)| all.iter().all(|it| *it == all[0]));
        let trial = |run: &Run| match run.summary.winner {
            Some(trial) => format!("trial {trial}"),
            None => if run.summary.has_passed() { "the original" } else { "none" }.to_owned(),
        };
        html! {
            .card {
                .scroll {
                    table.rows.winners {
                        tr { th {} @for run in &self.0 { th { (run.name) } } }
                        tr { td { "winner" } @for run in &self.0 { td { (trial(run)) } } }
                        @for (name, values) in differing { tr { td { (name) } @for value in values { td { (value.unwrap_or("–".to_owned())) } } } }
                    }
                }
                @if !same.is_empty() {
                    p.remark { "The same in all:" }
                    ul.chips { @for (name, values) in same { li { (name) " " b { (values[0].clone().unwrap_or_default()) } } } }
                }
            }
        }
    }
}
