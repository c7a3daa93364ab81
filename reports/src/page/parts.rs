//! What all pages are made of. `maud` escapes every text, and only this crate's own files go in unescaped.

use crate::units::{rounded, three_digits, with_prefix};
use crate::{Spread, Summary, Trials};
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// The browser is to fetch nothing.
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn document(title: &str, kind: &str, about: Markup, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) " · Loopsmith" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header { p.kind { "Loopsmith " (kind) } h1 { (title) } p.about { (about) } }
                main { (body) }
            }
        }
    };
    page.into_string()
}

pub fn section(id: &str, title: &str, content: Markup) -> Markup {
    html! { section id=(id) { h2 { (title) } (content) } }
}

/// Says why there is nothing to show.
pub fn absent(why: &str) -> Markup {
    html! { p.card.absent { (why) } }
}

/// Each entry has its style class and its meaning.
pub fn legend<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> Markup {
    html! { ul.legend { @for (class, meaning) in entries { li { i class=(class) {} (meaning) } } } }
}

pub struct Bar {
    pub name: String,
    pub class: String,
    pub value: f64,
    /// The least and the most.
    pub range: Option<(f64, f64)>,
    pub label: String,
}

impl Bar {
    pub fn new(name: &str, class: &str, value: f64, label: String) -> Bar {
        Bar { name: name.to_owned(), class: class.to_owned(), value, range: None, label }
    }

    pub fn of_spread(name: &str, class: &str, spread: Spread, label: fn(f64) -> String) -> Bar {
        let range = (spread.rounds > 1).then_some((spread.least, spread.most));
        Bar { range, ..Bar::new(name, class, spread.median, label(spread.median)) }
    }
}

/// A bar that its range would hide is drawn without it.
pub fn bars(bars: &[Bar]) -> Markup {
    let most = bars.iter().map(|bar| bar.range.map_or(bar.value, |(_, most)| most)).fold(f64::MIN_POSITIVE, f64::max);
    let percent = |value: f64| format!("{:.2}%", 100.0 * value / most);
    html! {
        .bars {
            @for bar in bars {
                span.name title=(bar.name) { (bar.name) }
                span.track {
                    span class={"bar " (bar.class)} style={"width:" (percent(bar.value))} {}
                    @if let Some((least, most)) = bar.range.filter(|(_, own)| *own > most / 20.0) {
                        span.whisker style={"left:" (percent(least)) ";width:" (percent(most - least))} {}
                    }
                }
                span.value { (bar.label) }
            }
        }
    }
}

pub fn times(factor: f64) -> String {
    match factor {
        ..10.0 => format!("{factor:.2}×"),
        ..100.0 => format!("{factor:.1}×"),
        _ => format!("{factor:.0}×"),
    }
}

/// What ranks the trials of a run.
#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Time,
    /// The emulator's estimate, which is never shown as a time.
    Cost,
}

impl Measure {
    /// `None` if no trial has a score.
    pub fn of(trials: &Trials) -> Option<Measure> {
        let scored = trials.rows.iter().find(|row| row.score.is_some())?;
        Some(if scored.seconds.is_some() { Measure::Time } else { Measure::Cost })
    }

    pub fn noun(self) -> &'static str {
        ["time", "estimated cost"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["Time", "Estimated cost, without a unit"][self as usize]
    }

    pub fn label(self, score: f64) -> String {
        match self {
            Measure::Time if score < 1.0 => with_prefix(score, "s"),
            Measure::Time => format!("{} s", rounded(score)),
            Measure::Cost => format!("{:e}", three_digits(score)),
        }
    }
}

/// Why no trial has a score.
pub fn why_unscored(summary: &Summary) -> &'static str {
    if summary.has_passed() { "Candidates were checked, and not timed." } else { "No candidate has passed." }
}
