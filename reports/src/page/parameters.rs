//! Which parameters matter: their ranking, a heat map of the top pair, and a plot for each.

use super::parts::{Bar, Measure, absent, bars, legend, why_unscored};
use super::plot::{Axis, Plot};
use crate::analysis::{Effect, evenly};
use crate::units::{grouped, shortened};
use crate::{Analysis, Outcome, Run};
use maud::{Markup, html};

/// Further plots are folded away.
const OPEN_PLOTS: usize = 6;
const MOST_BARS: usize = 8;
/// At one value. They are quantiles of its trials.
const MOST_DOTS: usize = 60;

pub fn section(run: &Run, analysis: &Analysis) -> Markup {
    let Some(measure) = Measure::of(&run.trials) else { return absent(why_unscored(&run.summary)) };
    let effects = &analysis.effects;
    if effects.is_empty() {
        return absent("No parameter has had more than one value.");
    }
    let (open, folded) = effects.split_at(effects.len().min(OPEN_PLOTS));
    let plots = |effects: &[Effect]| html! { .plots { @for effect in effects { (plot(run, effect, measure)) } } };
    let partner = effects[1..].iter().find(|other| other.regions == effects[0].regions);
    let factors = ("factor model", "the model's factor over the best value, all else equal");
    let factors = effects.iter().any(|effect| effect.factors.iter().any(Option::is_some)).then_some(factors);
    let winner = run.summary.winner.map(|_| ("dot best", "the export"));
    let failed =
        run.trials.rows.iter().any(|row| row.outcome != Outcome::Correct).then_some(("tally failed", "failed trials"));
    html! {
        .pair {
            (ranking(analysis, measure))
            @if let Some(partner) = partner { (heat_map(run, [&effects[0], partner], measure)) }
        }
        (plots(open))
        (legend([("dot", "a trial that uses the parameter"), ("median", "their median")].into_iter().chain(winner).chain(factors).chain(failed)))
        @if !folded.is_empty() { details { summary { (folded.len()) " more" } (plots(folded)) } }
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn ranking(analysis: &Analysis, measure: Measure) -> Markup {
    let class = if analysis.is_reliable() { "model" } else { "plain" };
    let ranked = analysis.effects.iter().filter(|effect| effect.share >= 0.005).take(MOST_BARS);
    let ranked: Vec<Bar> =
        ranked.map(|it| Bar::new(&it.levels.parameter.name, class, it.share, percent(it.share))).collect();
    html! {
        .card {
            h3 { "What matters" }
            @if ranked.is_empty() {
                p.absent { "The trials are too few, or their differences too much like noise, to rank the parameters." }
            } @else {
                (bars(&ranked))
                @if !analysis.is_reliable() { p.remark { b { "Only a hint: " } "the trials are too few, or too much like noise, for a firm ranking." } }
                p.remark {
                    "Each parameter's share of the differences in " (measure.noun()) " between these trials, by a random forest that "
                    "explains " (percent(analysis.explained)) " of their variance. Values that were never tried do not count."
                }
            }
        }
    }
}

/// The trials at one value, or at a pair of them.
#[derive(Clone, Default)]
struct Cell {
    scores: Vec<f64>,
    failures: usize,
    has_winner: bool,
}

/// Sorts the trials into `count` cells, with the scores of `effect` rising in each.
fn cells(run: &Run, effect: &Effect, count: usize, cell_of: impl Fn(usize) -> Option<usize>) -> Vec<Cell> {
    let mut cells = vec![Cell::default(); count];
    for (trial, row) in run.trials.rows.iter().enumerate() {
        let Some(cell) = cell_of(trial).map(|at| &mut cells[at]) else { continue };
        cell.scores.extend(effect.scores[trial]);
        cell.failures += usize::from(row.outcome != Outcome::Correct);
        cell.has_winner |= run.summary.winner == Some(trial + 1);
    }
    // Positive numbers are ordered as their bits are.
    cells.iter_mut().for_each(|cell| cell.scores.sort_unstable_by_key(|score| score.to_bits()));
    cells
}

fn plot(run: &Run, effect: &Effect, measure: Measure) -> Markup {
    let (levels, name) = (&effect.levels, &effect.levels.parameter.name);
    let cells = cells(run, effect, levels.labels.len(), |trial| levels.in_trial(trial).map(usize::from));
    let dots = cells.iter().zip(0..).flat_map(|(cell, level)| {
        let across = move |at: usize| f64::from(level) + 0.45 * ((at as f64 * 0.618 + 0.5).fract() - 0.5);
        evenly(&cell.scores, MOST_DOTS).into_iter().enumerate().map(move |(at, score)| (across(at), score))
    });
    let median = |(cell, level): (&Cell, i32)| {
        Some((f64::from(level), *cell.scores.get(cell.scores.len().checked_sub(1)? / 2)?))
    };
    let medians: Vec<_> = cells.iter().zip(0..).filter_map(median).collect();
    let y = Axis::logarithmic("", dots.clone().map(|(_, score)| score), |score| measure.label(score));
    let x = Axis::categories(levels.labels.iter().map(|label| shortened(label, 11)).collect(), 38);
    let (plot, of_regions) = (Plot { x, y, size: [330.0, 200.0] }, effect.regions.join(", "));
    let winner = run.summary.winner.and_then(|number| number.checked_sub(1)).filter(|at| *at < effect.scores.len());
    let winner = winner.and_then(|at| Some((f64::from(levels.in_trial(at)?), effect.scores[at]?)));
    let marks = html! {
        (plot.dots("", dots))
        @if levels.is_ordered { (plot.line("thin", medians.iter().copied())) }
        @for (level, score) in &medians { (plot.line("median", [(level - 0.28, *score), (level + 0.28, *score)])) }
        @if let Some(point) = winner { (plot.marker("best", point, &measure.label(point.1))) }
        @for (level, (cell, factor)) in cells.iter().zip(&effect.factors).enumerate() {
            @let above = |class, height: f64, text: String| plot.text(class, (level as f64, plot.y.ends()[1]), "middle", (0.0, -height), &text);
            @if let Some(factor) = factor {
                (above("model", 14.0, format!("{factor:.*}{}", usize::from(*factor < 9.95), if cells.len() > 8 { "" } else { "×" })))
            }
            @match cell.failures {
                0 => {},
                ..1000 => (above("failed", 1.0, cell.failures.to_string())),
                _ => (above("failed", 1.0, format!("{}k", cell.failures / 1000))),
            }
        }
    };
    html! {
        figure.card {
            h3 {
                (name)
                @if effect.share > 0.0 { small { (percent(effect.share)) } }
                small.end { (measure.noun()) @if !of_regions.is_empty() { " of " (of_regions) } }
            }
            (plot.draw(&format!("The {} at each value of {name}", measure.noun()), marks))
            @if let Some(meaning) = run.meaning_of(name) { p.remark { (meaning) } }
        }
    }
}

fn heat_map(run: &Run, mut pair: [&Effect; 2], measure: Measure) -> Markup {
    pair.sort_by_key(|effect| effect.levels.labels.len());
    let [across, down] = pair.map(|effect| &effect.levels);
    let width = across.labels.len();
    let cell_of = |trial| Some(usize::from(down.in_trial(trial)?) * width + usize::from(across.in_trial(trial)?));
    let cells = cells(run, pair[0], width * down.labels.len(), cell_of);
    let bests = cells.iter().filter_map(|cell| cell.scores.first().copied());
    let (least, most) = bests.fold((f64::MAX, 0.0_f64), |(least, most), best| (least.min(best), most.max(best)));
    // The root spreads the shades over the cells that are near the best.
    let heat = |score: f64| 1.0 - ((score / least).ln() / (most / least).ln().max(0.05)).sqrt();
    html! {
        figure.card {
            h3 { "Best " (measure.noun()) " by " (down.parameter.name) " and " (across.parameter.name) }
            .scroll {
                table.heat {
                    tr { th {} th colspan=(width) { (across.parameter.name) } }
                    tr { th { (down.parameter.name) } @for label in &across.labels { th title=(label) { (shortened(label, 12)) } } }
                    @for (label, row) in down.labels.iter().zip(cells.chunks(width)) {
                        tr {
                            th title=(label) { (shortened(label, 20)) }
                            @for cell in row {
                                @let counts = format!("{} passed, {} failed", grouped(cell.scores.len()), grouped(cell.failures));
                                @if let Some(best) = cell.scores.first() {
                                    td.tried.hot[heat(*best) > 0.6].winner[cell.has_winner] title=(counts) style=(format!("--heat:{:.2}", heat(*best))) {
                                        (measure.label(*best))
                                    }
                                } @else {
                                    td.failed title=(counts) { @if cell.failures > 0 { "×" } }
                                }
                            }
                        }
                    }
                }
            }
            p.remark { "A stronger colour is better, and the export is outlined. Empty: not tried. ×: all failed." }
        }
    }
}
