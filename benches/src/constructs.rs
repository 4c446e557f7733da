//! Times each parallel construct in each spelling against plain C, and what a trace and a journal
//! add.

use crate::bench::{Bench, duration, mebibytes, median_times, number, ratio, row, table};
use crate::steps::length_for;

/// The nanoseconds of a step, and how many steps there are.
const SIZES: [(f64, u64); 3] = [(0.0, 10_000_000), (700.0, 200_000), (70_000.0, 2000)];

pub fn constructs(bench: &Bench) {
    bench.run_or_panic("henson build constructs.hwl --mpi none -o in-hwl && henson convert constructs.hwl > constructs.toml");
    bench.run_or_panic(
        "henson build constructs.toml --mpi none -o in-toml && cc -O2 constructs.c work.c -o in-c",
    );
    table(
        "Each construct on two threads: speed-up over plain C on one",
        &["Construct", "Steps", "TOML", "HWL", "The macro", "Peak memory"],
    );
    for (nanos, n) in SIZES {
        let length = length_for(nanos, |length| {
            number(&bench.run_or_panic(&format!("./in-c for {} {length}", n / 10)), "")
        });
        for shape in ["for", "fan", "pipe", "flow"] {
            let plain = format!("./in-c {shape} {n} {length}");
            let ours = ["./in-toml", "./in-hwl", "../constructs-in-rust"].map(|program| {
                format!("{program} --threads 2 shape={shape} n={n} length={length}")
            });
            let times = bench.agreeing([plain].into_iter().chain(ours.clone()).map(Some));
            let steps = format!("{n} of {}", duration(times[0]));
            let peak = bench.measure(&ours[1]).1;
            let gains = times[1..].iter().map(|time| ratio(times[0], *time));
            row(
                &format!("`{shape}`"),
                [steps].into_iter().chain(gains).chain([mebibytes(Some(peak))]),
            );
        }
    }

    table(
        "What recording adds to each empty item of a fan, on one thread",
        &["Option", "Items", "Without", "With", "More"],
    );
    for (option, n) in
        [("--trace", 20_000), ("--trace", 2_000_000), ("--journal", 2000), ("--journal", 200_000)]
    {
        let time = |option: &str| {
            number(
                &bench.run_or_panic(&format!(
                    "rm -rf record; ./in-hwl --sequential shape=fan n={n} {option}"
                )),
                "",
            )
        };
        let times =
            median_times(&[Box::new(|| time("")), Box::new(|| time(&format!("{option} record")))]);
        let more = times[1].zip(times[0]).map(|(with, without)| with - without);
        row(
            &format!("`{option}`"),
            [n.to_string(), duration(times[0]), duration(times[1]), duration(more)],
        );
    }
}
