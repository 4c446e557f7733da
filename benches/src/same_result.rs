//! Times runs that must all give the same result.

use crate::bench::{Bench, Contender, median_times, number};
use std::cell::OnceCell;

/// The nanoseconds that each of `lines` reports. All must print the same result after their time.
pub fn times_of_same_result(bench: &Bench, lines: &[String]) -> Vec<Option<f64>> {
    let first_result = OnceCell::new();
    let run = |line: &str| {
        let printed = bench.run_or_panic(line);
        let (_, result) = printed.split_once(' ').expect("it prints its time and its result");
        assert_eq!(result, first_result.get_or_init(|| result.to_owned()), "`{line}`");
        number(&printed, "")
    };
    median_times(&Vec::from_iter(lines.iter().map(|line| -> Contender { Box::new(|| run(line)) })))
}
