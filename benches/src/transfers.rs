//! Transfers between groups, beside the original Henson, ADIOS2 and plain MPI.

use crate::adios::Adios;
use crate::bench::{Bench, duration, least, mebibytes, median_times, number, ratio, row, table};
use crate::original::prepare;
use std::path::Path;

pub fn transfers(bench: &Bench, original: Option<&Path>, adios: Option<&Adios>) {
    let (ours, theirs) = prepare(bench, original, "stream", &["producer", "consumer"]);
    bench.run_or_panic("mpicc.mpich -O2 plain_stream.c -o plain_stream");
    let launch =
        |command: &str| bench.shell(&format!("mpiexec.mpich -n 2 {command}")).unwrap_or_default();
    table(
        "`send` to `receive`, from one rank to another",
        &[
            "A step",
            "Henson",
            "Plain MPI",
            "ADIOS2",
            "Original",
            "Times plain MPI",
            "Times faster than ADIOS2",
            "Times faster than the original",
        ],
    );
    let cases = [
        ("8 B", 2, 1, 200_000),
        ("8 KB", 2_000, 1, 20_000),
        ("200 KB", 50_000, 1, 2000),
        ("1 MB", 250_000, 1, 1000),
        ("1 MB, every third float", 250_000, 3, 500),
        ("6 MB", 1_500_000, 1, 100),
        ("64 MB", 16_000_000, 1, 12),
        ("64 MB, every third float", 16_000_000, 3, 8),
    ];
    for (name, count, stride, steps) in cases {
        let script = |command: &str, steps: i32| {
            number(
                &launch(&format!("{command} steps={steps} count={count} stride={stride}")),
                "time",
            )
        };
        let plain = |how: &str| {
            number(&launch(&format!("./plain_stream {steps} {count} {stride} {how}")), "time")
        };
        let engine = |engine: &str, steps: i32| {
            number(&adios?.run(2, &format!("{engine} {steps} flat {count} {stride}")), "time")
        };
        let times = median_times(&[
            Box::new(|| script(&ours, steps)),
            Box::new(|| plain("")),
            Box::new(|| plain("typed")),
            Box::new(|| script(theirs.as_ref()?, (steps / 10).max(2))),
            Box::new(|| engine("SSC", steps)),
            Box::new(|| engine("SST", steps.min(300))),
        ]);
        let best = least(&times[1..3]);
        let best_engine = least(&times[4..]);
        row(
            name,
            [
                duration(times[0]),
                duration(best),
                duration(best_engine),
                duration(times[3]),
                ratio(times[0], best),
                ratio(best_engine, times[0]),
                ratio(times[3], times[0]),
            ],
        );
    }
    let commands = [Some(ours), None, theirs]
        .map(|command| command.map(|command| command + " steps=2 count=16000000 stride=1"));
    let [ours, plain, theirs] =
        [commands[0].as_deref(), Some("./plain_stream 2 16000000 1"), commands[2].as_deref()]
            .map(|command| number(&launch(command?), "memory"));
    let ssc = adios.and_then(|adios| number(&adios.run(2, "SSC 2 flat 16000000 1"), "memory"));
    row(
        "The sender's peak memory, 64 MB",
        [
            mebibytes(ours),
            mebibytes(plain),
            mebibytes(ssc),
            mebibytes(theirs),
            ratio(ours, plain),
            ratio(ssc, ours),
            ratio(theirs, ours),
        ],
    );
}
