//! Axes, and the marks between them, as SVG. Colours come from the style sheet.

use maud::{Markup, html};
use rustc_hash::FxHashSet;

/// The room left of the plotting area, above it and right of it.
const LEFT: f64 = 58.0;
const TOP: f64 = 24.0;
const RIGHT: f64 = 14.0;

/// Of dots that are this near, one is drawn.
const DOT_SPACING: f64 = 2.0;

pub struct Axis {
    title: String,
    ends: [f64; 2],
    is_logarithmic: bool,
    ticks: Vec<(f64, String)>,
    /// The labels are too long to stand side by side.
    is_slanted: bool,
}

/// 1, 2 or 5 times a power of ten, which divides `length` into five parts or fewer.
fn round_step(length: f64) -> f64 {
    let power = 10_f64.powf((length / 5.0).log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|it| it * power).find(|step| length / step <= 5.0).unwrap_or(10.0 * power)
}

fn multiples(step: f64, [low, high]: [f64; 2]) -> Vec<f64> {
    ((low / step).ceil() as i64..=(high / step).floor() as i64).map(|at| at as f64 * step).collect()
}

impl Axis {
    fn new(title: &str, ends: [f64; 2], is_logarithmic: bool, ticks: Vec<f64>, label: impl Fn(f64) -> String) -> Axis {
        let ticks = ticks.into_iter().map(|at| (at, label(at))).collect();
        Axis { title: title.to_owned(), ends, is_logarithmic, ticks, is_slanted: false }
    }

    /// From 0 to `most`, with ticks no nearer than `least_step`.
    pub fn linear(title: &str, most: f64, least_step: f64, label: impl Fn(f64) -> String) -> Axis {
        let ends = [0.0, most.max(least_step) * 1.02];
        Axis::new(title, ends, false, multiples(round_step(ends[1]).max(least_step), ends), label)
    }

    /// Takes in those of `values` that are above 0.
    pub fn logarithmic(title: &str, values: impl Iterator<Item = f64>, label: impl Fn(f64) -> String) -> Axis {
        let ranges = values.filter(|it| (1e-30..1e30).contains(it)).map(|it| (it, it));
        let (low, high) = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((1.0, 1.0));
        let margin = (high / low).powf(0.07).max(1.05);
        let ends = [low / margin, high * margin];
        let (decades, powers) = ((ends[1] / ends[0]).log10(), [ends[0].log10().floor(), ends[1].log10()]);
        let mut ticks: Vec<f64> = match decades {
            ..0.8 => multiples(round_step((ends[1] - ends[0]) / 1.5), ends),
            ..2.2 => multiples(1.0, powers)
                .into_iter()
                .flat_map(|at| [1.0, 2.0, 5.0].map(|it| it * 10_f64.powf(at)))
                .collect(),
            _ => multiples((decades / 6.0).ceil(), powers).into_iter().map(|at| 10_f64.powf(at)).collect(),
        };
        ticks.retain(|tick| (ends[0]..=ends[1]).contains(tick));
        Axis::new(title, ends, true, ticks, label)
    }

    /// The labels stand at 0, 1, 2 and so on, and have room for `letters` in all.
    pub fn categories(labels: Vec<String>, letters: usize) -> Axis {
        let (count, longest) = (labels.len(), labels.iter().map(|it| it.chars().count() + 1).max().unwrap_or(0));
        let ticks = (0..count).map(|at| at as f64).collect();
        let axis = Axis::new("", [-0.5, count as f64 - 0.5], false, ticks, |at| labels[at as usize].clone());
        Axis { is_slanted: longest * count > letters, ..axis }
    }

    /// The same axis for values in a unit that is `factor` times smaller.
    pub fn scaled(mut self, factor: f64) -> Axis {
        self.ticks.iter_mut().map(|(at, _)| at).chain(&mut self.ends).for_each(|at| *at *= factor);
        self
    }

    pub fn ends(&self) -> [f64; 2] {
        self.ends
    }

    fn share(&self, value: f64) -> f64 {
        let [low, high, value] =
            [self.ends[0], self.ends[1], value].map(|it| if self.is_logarithmic { it.ln() } else { it });
        ((value - low) / (high - low)).clamp(0.0, 1.0)
    }
}

pub struct Plot {
    pub x: Axis,
    pub y: Axis,
    /// In units in which the text is 12 high.
    pub size: [f64; 2],
}

pub type Point = (f64, f64);

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

impl Plot {
    fn floor(&self) -> f64 {
        self.size[1]
            - if self.x.is_slanted {
                52.0
            } else if self.x.title.is_empty() {
                24.0
            } else {
                42.0
            }
    }

    fn place(&self, (x, y): Point) -> Point {
        let across = LEFT + self.x.share(x) * (self.size[0] - LEFT - RIGHT);
        (tenths(across), tenths(self.floor() - self.y.share(y) * (self.floor() - TOP)))
    }

    pub fn line(&self, class: &str, points: impl IntoIterator<Item = Point>) -> Markup {
        let mut places: Vec<Point> = points.into_iter().map(|point| self.place(point)).collect();
        places.dedup();
        let places: String = places.into_iter().map(|(x, y)| format!("{x},{y} ")).collect();
        html! { polyline class=(class) points=(places) {} }
    }

    pub fn dots(&self, class: &str, points: impl IntoIterator<Item = Point>) -> Markup {
        let mut taken = FxHashSet::default();
        let places = points.into_iter().map(|point| self.place(point));
        let places = places.filter(|(x, y)| taken.insert(((x / DOT_SPACING) as i32, (y / DOT_SPACING) as i32)));
        html! { path class={"dots " (class)} d=(places.map(|(x, y)| format!("M{x} {y}h0")).collect::<String>()) {} }
    }

    pub fn marker(&self, class: &str, point: Point, tip: &str) -> Markup {
        let (x, y) = self.place(point);
        html! { circle class={"marker " (class)} cx=(x) cy=(y) r="5" { title { (tip) } } }
    }

    /// `anchor` is `start`, `middle` or `end`, and `shift` moves the text right and down.
    pub fn text(&self, class: &str, point: Point, anchor: &str, shift: Point, text: &str) -> Markup {
        let (x, y) = self.place(point);
        html! { text class={"label " (class)} x=(tenths(x + shift.0)) y=(tenths(y + shift.1)) text-anchor=(anchor) { (text) } }
    }

    pub fn draw(&self, description: &str, marks: Markup) -> Markup {
        let ([width, height], floor, [left, bottom]) = (self.size, self.floor(), [self.x.ends[0], self.y.ends[0]]);
        html! {
            svg viewBox={"0 0 " (width) " " (height)} role="img" aria-label=(description) {
                text x="0" y="11" { (self.y.title) }
                @for (value, label) in &self.y.ticks {
                    @let y = self.place((left, *value)).1;
                    path.grid d={"M" (LEFT) " " (y) "H" (width - RIGHT)} {}
                    text x=(LEFT - 6.0) y=(tenths(y + 4.0)) text-anchor="end" { (label) }
                }
                path.axis d={"M" (LEFT) " " (floor) "H" (width - RIGHT)} {}
                @for (value, label) in &self.x.ticks {
                    @let x = self.place((*value, bottom)).0;
                    path.axis d={"M" (x) " " (floor) "v4"} {}
                    @if self.x.is_slanted {
                        text text-anchor="end" transform={"translate(" (x) " " (floor + 14.0) ") rotate(-30)"} { (label) }
                    } @else {
                        text x=(x) y=(floor + 17.0) text-anchor="middle" { (label) }
                    }
                }
                text x=((LEFT + width - RIGHT) / 2.0) y=(height - 5.0) text-anchor="middle" { (self.x.title) }
                (marks)
            }
        }
    }
}
