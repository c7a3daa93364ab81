//! Pages of HTML, each one file that needs no network.

mod code;
mod comparison;
mod failures;
mod index;
mod parameters;
mod parts;
mod plot;
mod progress;
mod roofline;
mod trial_table;
mod verdict;

pub use comparison::Comparison;
pub use index::{Index, Listing};

use crate::{Analysis, Run};
use maud::{Markup, PreEscaped, html};
use parts::{document, section};

pub fn run_page(run: &Run, analysis: &Analysis) -> String {
    let file = run.subject.as_ref().map(|subject| subject.original.name.clone()).filter(|name| *name != run.title());
    let facts = [file.unwrap_or_default(), run.summary.sizes_in_words(), run.summary.device.clone()];
    let mut sections = [
        ("search", "Search", progress::section(run)),
        ("roofline", "Roofline", roofline::section(&run.summary)),
        ("parameters", "Parameters", parameters::section(run, analysis)),
        ("failures", "Failures", failures::section(&run.trials)),
        ("trials", "Trials", trial_table::section(run, analysis)),
        ("code", "Code", code::section(run)),
        ("setting", "Setting", setting(run)),
    ];
    if !run.summary.has_passed() {
        sections.sort_by_key(|(id, ..)| *id != "failures");
    }
    let body = html! {
        (verdict::section(run, analysis))
        nav { @for (id, title, _) in &sections { a href={"#" (id)} { (title) } } }
        @for (id, title, content) in sections { (section(id, title, content)) }
        script { (PreEscaped(include_str!("page.js"))) }
    };
    let about = html! { @for fact in facts.iter().filter(|fact| !fact.is_empty()) { span { (fact) } } };
    document(&run.title(), "report", about, body)
}

fn setting(run: &Run) -> Markup {
    html! {
        dl.card {
            dt { "Run" } dd { (run.name) }
            dt { "State" } dd { (run.state.in_words()) }
            @if let Some(command) = &run.command { dt { "Command" } dd { code { (command) } } }
            @if !run.summary.device.is_empty() { dt { "Device" } dd { (run.summary.device) } }
            @for environment in &run.summary.environments {
                dt { "Host" }
                dd { (environment.host) ": " (environment.compiler) @if let Some(driver) = &environment.driver { "; " (driver) } }
                dt { "Build" } dd { code { (environment.flags) } }
            }
        }
    }
}
