//! The best score so far, against trials and against wall time.

use super::parts::{Measure, absent, legend, why_unscored};
use super::plot::{Axis, Plot, Point};
use crate::units::{clock_unit, grouped, rounded};
use crate::{Run, Trials};
use maud::{Markup, html};

#[derive(Clone, Copy)]
enum Along {
    Trials,
    WallTime,
}

impl Along {
    /// Each trial's place, and its score.
    fn places(self, trials: &Trials) -> impl Iterator<Item = (f64, Option<f64>)> {
        trials
            .rows
            .iter()
            .zip(1..)
            .map(move |(row, number)| ([f64::from(number), row.elapsed_seconds][self as usize], row.score))
    }

    fn points(self, trials: &Trials) -> impl Iterator<Item = Point> {
        self.places(trials).filter_map(|(at, score)| Some((at, score?)))
    }

    fn end(self, trials: &Trials) -> f64 {
        self.places(trials).map(|(at, _)| at).fold(0.0, f64::max)
    }

    /// The corners of the line of the best so far.
    fn steps(self, trials: &Trials) -> Vec<Point> {
        let mut corners: Vec<Point> = Vec::new();
        for (at, score) in self.points(trials) {
            match corners.last().copied() {
                Some((_, best)) if score < best => corners.extend([(at, best), (at, score)]),
                None => corners.push((at, score)),
                _ => {}
            }
        }
        corners.extend(corners.last().map(|(_, best)| (self.end(trials), *best)));
        corners
    }

    /// Draws `marks` on axes that reach `end` and take in `scores`.
    fn figure(self, measure: Measure, end: f64, scores: Vec<f64>, marks: impl Fn(&Plot) -> Markup) -> Markup {
        let (against, x) = match (self, clock_unit(end)) {
            (Along::Trials, _) => ("trials", Axis::linear("Trial", end, 1.0, |at| grouped(at as usize))),
            (Along::WallTime, (length, unit)) => {
                ("wall time", Axis::linear(&format!("Wall time, {unit}"), end / length, 0.01, rounded).scaled(length))
            }
        };
        let y = Axis::logarithmic(measure.title(), scores.into_iter(), |it| measure.label(it));
        let (plot, title) = (Plot { x, y, size: [460.0, 250.0] }, format!("Best {} against {against}", measure.noun()));
        html! { figure.card { h3 { (title) } (plot.draw(&title, marks(&plot))) } }
    }
}

pub fn section(run: &Run) -> Markup {
    let (trials, summary) = (&run.trials, &run.summary);
    let Some(measure) = Measure::of(trials) else { return absent(why_unscored(summary)) };
    let figure = |along: Along| {
        let scores = along.points(trials).map(|(_, score)| score).chain(summary.baseline_seconds).collect();
        let winner = summary.winner.and_then(|number| along.places(trials).nth(number.checked_sub(1)?));
        along.figure(measure, along.end(trials), scores, |plot| html! {
            (plot.dots("", along.points(trials)))
            @if let Some(seconds) = summary.baseline_seconds { (plot.line("original dashed", plot.x.ends().map(|at| (at, seconds)))) }
            (plot.line("best", along.steps(trials)))
            @if let Some((at, Some(score))) = winner { (plot.marker("best", (at, score), &measure.label(score))) }
        })
    };
    let original = summary.baseline_seconds.map(|_| ("original dashed", "the original"));
    let winner = summary.winner.map(|_| ("dot best", "the export"));
    html! {
        .pair { (figure(Along::Trials)) (figure(Along::WallTime)) }
        (legend([("dot", "a trial"), ("best", "the best so far")].into_iter().chain(winner).chain(original)))
        @if trials.rows.iter().any(|row| row.drift != 1.0) {
            p.remark { "The machine's speed drifted, and the search allowed for that. The times here are as they were measured." }
        }
    }
}

/// A line for each of `runs`, which come with their style classes.
pub fn side_by_side(runs: &[(&Run, String)], measure: Measure) -> Markup {
    let figure = |along: Along| {
        let lines: Vec<_> = runs.iter().map(|(run, class)| (along.steps(&run.trials), class)).collect();
        let scores = lines.iter().flat_map(|(steps, _)| steps).map(|(_, score)| *score).collect();
        let end = runs.iter().map(|(run, _)| along.end(&run.trials)).fold(0.0, f64::max);
        along.figure(measure, end, scores, |plot| {
            html! {
                @for (steps, class) in &lines {
                    (plot.line(class, steps.iter().copied()))
                    @if let Some(last) = steps.last() { (plot.marker(class, *last, &measure.label(last.1))) }
                }
            }
        })
    };
    html! {
        .pair { (figure(Along::Trials)) (figure(Along::WallTime)) }
        (legend(runs.iter().map(|(run, class)| (class.as_str(), run.name.as_str()))))
    }
}
