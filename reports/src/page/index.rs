//! A table with a row for each of several runs, and the page that it makes for a job file.

use super::parts::{Bar, bars, document, section, times};
use crate::units::grouped;
use crate::{Summary, duration};
use maud::{Markup, html};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub struct Listing {
    pub name: String,
    /// Its report, from where the table's page is.
    pub page: Option<PathBuf>,
    pub summary: Summary,
    pub result: String,
}

/// The runs of a job file.
pub struct Index {
    pub name: String,
    pub runs: Vec<Listing>,
    /// The files that choose by size among several runs' code.
    pub dispatchers: Vec<String>,
}

const HEADINGS: [&str; 7] = ["run", "trials", "spent", "original", "best", "speed", "result"];

impl Listing {
    fn cells(&self) -> [String; 7] {
        let Summary { baseline_seconds: original, best_seconds: best, trials, elapsed_seconds, .. } = self.summary;
        let speed = original.zip(best).map(|(original, best)| format!("{:.2}x", original / best));
        let [original, best, speed] =
            [original.map(duration), best.map(duration), speed].map(|it| it.unwrap_or("-".to_owned()));
        let spent = format!("{elapsed_seconds:.0} s");
        [self.name.clone(), trials.to_string(), spent, original, best, speed, self.result.clone()]
    }
}

pub(super) fn table_text(runs: &[Listing]) -> String {
    let rows: Vec<[String; 7]> =
        [HEADINGS.map(str::to_owned)].into_iter().chain(runs.iter().map(Listing::cells)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &[String; 7]| {
        let figures: String = (1..6).map(|at| format!("  {:>1$}", row[at], width(at))).collect();
        format!("{:1$}{figures}  {2}\n", row[0], width(0), row[6])
    };
    rows.iter().map(line).collect()
}

fn address(path: &Path) -> String {
    let letter = |byte: &u8| match byte.is_ascii_alphanumeric() || b"/._-".contains(byte) {
        true => char::from(*byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    path.as_os_str().as_bytes().iter().map(letter).collect()
}

/// The table, and the speed-ups with their spreads. `class` styles the bar of the run at a position.
pub(super) fn overview(runs: &[Listing], class: impl Fn(usize) -> String) -> Markup {
    let bar = |(at, run): (usize, &Listing)| match run.summary.speed_up() {
        Some(spread) => Some(Bar::of_spread(&run.name, &class(at), spread, times)),
        None => run
            .summary
            .baseline_seconds
            .and(run.summary.best_seconds)
            .map(|_| Bar::new(&run.name, "original", 1.0, times(1.0))),
    };
    let gains: Vec<Bar> = runs.iter().enumerate().filter_map(bar).collect();
    html! {
        .card.scroll {
            table.rows.runs {
                tr { @for heading in HEADINGS { th { (heading) } } }
                @for run in runs {
                    tr {
                        td { @if let Some(page) = &run.page { a href=(address(page)) { (run.name) } } @else { (run.name) } }
                        @for cell in &run.cells()[1..] { td { (cell) } }
                    }
                }
            }
        }
        @if !gains.is_empty() {
            .card { h3 { "Speed-up over the original" small { "with its spread over the finals" } } (bars(&gains)) }
        }
    }
}

impl Index {
    pub fn text(&self) -> String {
        self.dispatchers.iter().fold(table_text(&self.runs), |text, file| text + &format!("all sizes: {file}\n"))
    }

    pub fn page(&self) -> String {
        let files = html! { .card { @for file in &self.dispatchers { p { code { (file) } } } } };
        let body = html! {
            (section("runs", "Runs", overview(&self.runs, |_| "best".to_owned())))
            @if !self.dispatchers.is_empty() { (section("files", "One file for all sizes", files)) }
        };
        let trials: usize = self.runs.iter().map(|run| run.summary.trials).sum();
        document(
            &self.name,
            "job",
            html! { span { (self.runs.len()) " run" @if self.runs.len() > 1 { "s" } } span { (grouped(trials)) " trials in all" } },
            body,
        )
    }
}
