//! The original and the winner under the measured limits of the device.

use super::parts::{Bar, absent, bars};
use super::plot::{Axis, Plot};
use crate::units::{rounded, with_prefix};
use crate::{Roofline, Summary, duration};
use maud::{Markup, html};

pub fn section(summary: &Summary) -> Markup {
    let original = summary
        .baseline_seconds
        .map(|it| (if summary.is_cuda() { "Original, on the CPU" } else { "Original" }, "original", it));
    let best = summary.winner.and(summary.best_seconds).map(|seconds| ("Tuned", "best", seconds));
    let versions: Vec<Version> = original.into_iter().chain(best).collect();
    let (Some(roof), Some([computing, reading]), false) =
        (summary.roofline, summary.roofline_seconds(), versions.is_empty())
    else {
        return absent(if versions.is_empty() {
            "Nothing has been timed, so nothing can be placed on a roofline."
        } else {
            "This run has no measurement of the device's limits."
        });
    };
    let (bytes, precision) = (summary.data_bytes as f64, if roof.is_single_precision { "single" } else { "double" });
    html! {
        .pair {
            figure.card { (if summary.operations > 0.0 { plot(summary, roof, &versions) } else { bandwidths(bytes, roof, &versions) }) }
            .card {
                h3 { "The limits, as measured on this device" }
                dl {
                    dt { "Arithmetic" } dd { (with_prefix(roof.operations_per_second, "FLOP/s")) " in " (precision) " precision" }
                    dt { "Bandwidth" } dd { (with_prefix(roof.bytes_per_second, "B/s")) " in reading " (with_prefix(roof.bytes as f64, "B")) }
                }
                h3 { "The least that the kernel needs" }
                dl {
                    @if summary.operations > 0.0 {
                        dt { "Computing" } dd { (duration(computing)) " for " (with_prefix(summary.operations, "FLOP")) }
                    }
                    dt { "Reading" } dd { (duration(reading)) " for " (with_prefix(bytes, "B")) " of arrays, once" }
                }
                @if let Some((share, limit)) = summary.roofline_share() {
                    p { "The export reaches " b { (format!("{:.0}%", 100.0 * share)) } " of the device's " (limit) "." }
                }
                @if summary.operations > 0.0 { p.remark {
                    "Operations are counted in the original's text. The roof assumes that all are fused multiply-adds, and that "
                    "each array is read once, so many kernels cannot reach it. One that saves operations or uses tensor cores can pass it."
                } }
            }
        }
    }
}

/// Its name, its style class and its time.
type Version = (&'static str, &'static str, f64);

fn plot(summary: &Summary, roof: Roofline, versions: &[Version]) -> Markup {
    let (peak, intensity) = (roof.operations_per_second, summary.operations / summary.data_bytes as f64);
    let ridge = peak / roof.bytes_per_second;
    let x = Axis::logarithmic(
        "Operations for each byte of the arrays",
        [intensity.min(ridge / 3.0) / 4.0, intensity.max(ridge) * 8.0].into_iter(),
        rounded,
    );
    let ([left, right], rate) = (x.ends(), |seconds: f64| summary.operations / seconds);
    let rates = versions.iter().map(|it| rate(it.2)).chain([1.3 * peak, left * roof.bytes_per_second]);
    let plot = Plot { x, y: Axis::logarithmic("FLOP/s", rates, |it| with_prefix(it, "")), size: [460.0, 270.0] };
    let ((anchor, side), slope) =
        (if intensity > ridge { ("end", -10.0) } else { ("start", 10.0) }, (left, left * roof.bytes_per_second));
    let below_roof = if summary.roofline_share().is_some_and(|(share, _)| share > 0.6) { 9.0 } else { 0.0 };
    let marks = html! {
        (plot.line("guide dashed", [(intensity, plot.y.ends()[0]), (intensity, peak.min(intensity * roof.bytes_per_second))]))
        (plot.line("roof", [slope, (ridge, peak), (right, peak)]))
        (plot.text("", (right, peak), "end", (0.0, -7.0), &with_prefix(peak, "FLOP/s")))
        (plot.text("", (ridge / 2.0, peak / 2.0), "end", (-8.0, -4.0), &with_prefix(roof.bytes_per_second, "B/s")))
        @for (at, (name, class, seconds)) in versions.iter().enumerate() {
            @let (point, label) = ((intensity, rate(*seconds)), format!("{name}: {}", with_prefix(rate(*seconds), "FLOP/s")));
            @let is_crowded = at == 0 && versions.get(1).is_some_and(|other| (0.5..2.0).contains(&(seconds / other.2)));
            (plot.marker(class, point, &label))
            (plot.text(class, point, anchor, (side, 4.0 + if is_crowded { below_roof + 13.0 } else if at + 1 == versions.len() { below_roof } else { 0.0 }), &label))
        }
    };
    html! { h3 { "The kernel on the roofline" } (plot.draw("The kernel on the roofline", marks)) }
}

/// For a kernel whose operations are none, or unknown.
fn bandwidths(bytes: f64, roof: Roofline, versions: &[Version]) -> Markup {
    let rates = versions.iter().map(|(name, class, seconds)| (*name, *class, bytes / seconds));
    let rates = rates.chain([("The device", "plain", roof.bytes_per_second)]);
    html! {
        h3 { "The arrays' size over the time" }
        (bars(&rates.map(|(name, class, rate)| Bar::new(name, class, rate, with_prefix(rate, "B/s"))).collect::<Vec<_>>()))
        p.remark { "No arithmetic is counted for this kernel, so only the bandwidth applies." }
    }
}
