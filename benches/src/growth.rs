//! Tables of time and memory at one size, and at ten times that.

use crate::bench::{Bench, duration, mebibytes, median_times, ratio, row};
use std::cell::Cell;

pub const COLUMNS: [&str; 7] =
    ["Work", "N", "Time at N", "At 10 N", "Ratio", "Memory at N", "At 10 N"];

/// Times the line that `prepare` gives for each size.
pub fn grow(bench: &Bench, name: &str, size: usize, prepare: impl Fn(usize) -> String) {
    let lines = [size, 10 * size].map(prepare);
    let peaks = [Cell::new(0.0), Cell::new(0.0)];
    let run = |index: usize| {
        let (nanos, kibibytes) = bench.measure(&lines[index]);
        peaks[index].set(kibibytes);
        Some(nanos)
    };
    let times = median_times(&[Box::new(|| run(0)), Box::new(|| run(1))]);
    report(name, size, [0, 1].map(|index| (times[index], peaks[index].get())));
}

/// As [`grow`], for a line that is worth timing only the first time.
pub fn grow_once(bench: &Bench, name: &str, size: usize, prepare: impl Fn(usize) -> String) {
    let results = [size, 10 * size].map(|size| bench.measure(&prepare(size)));
    report(name, size, results.map(|(nanos, peak)| (Some(nanos), peak)));
}

fn report(name: &str, size: usize, [small, large]: [(Option<f64>, f64); 2]) {
    let times = [size.to_string(), duration(small.0), duration(large.0), ratio(large.0, small.0)];
    row(name, times.into_iter().chain([small.1, large.1].map(|peak| mebibytes(Some(peak)))));
}
