//! Figures in words.

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{:.2} µs", seconds * 1e6),
        ..1.0 => format!("{:.2} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}

pub(crate) fn three_digits(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

/// Without trailing zeros.
pub(crate) fn rounded(value: f64) -> String {
    three_digits(value).to_string()
}

/// As in `25.2 GB/s`.
pub(crate) fn with_prefix(value: f64, unit: &str) -> String {
    let thousands = (value.log10() / 3.0 + 1e-9).floor().clamp(-3.0, 5.0);
    let prefix = ["n", "µ", "m", "", "k", "M", "G", "T", "P"][(thousands + 3.0) as usize];
    format!("{} {prefix}{unit}", rounded(value / 1e3_f64.powf(thousands)))
}

/// A long time, in the largest unit of which it has two.
pub(crate) fn clock(seconds: f64) -> String {
    let (length, unit) = clock_unit(seconds);
    format!("{} {unit}", rounded(seconds / length))
}

pub(crate) fn clock_unit(seconds: f64) -> (f64, &'static str) {
    [(3600.0, "h"), (60.0, "min")].into_iter().find(|(length, _)| seconds >= 2.0 * length).unwrap_or((1.0, "s"))
}

/// As in `12,345`.
pub(crate) fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// At most `letters` of `text`, the last of which shows that there was more.
pub(crate) fn shortened(text: &str, letters: usize) -> String {
    match text.chars().nth(letters) {
        Some(_) => text.chars().take(letters.max(2) - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}
