//! A loop that is run again and again, on one rank and on two.

use crate::bench::{Bench, duration, number, ratio, row, table};
use crate::same_result::times_of_same_result;

/// The cells of a round, and the nanoseconds of one.
const SIZES: [(u32, f64); 9] = [
    (8, 2e3),
    (8, 7e3),
    (8, 2e4),
    (8, 165e3),
    (8, 73e4),
    (3, 5e4),
    (21, 11e3),
    (500, 400.0),
    (60, 9e4),
];
/// The nanoseconds of a run on one rank.
const RUN: f64 = 3e8;

pub fn rounds(bench: &Bench) {
    bench.run_or_panic("henson build rounds.hwl --mpi mpich -o rounds.static");
    let calibration =
        bench.run_or_panic("./rounds.static --threads 1 shape=flat rounds=125 length=100000");
    let link = number(&calibration, "").expect("it prints its time") / 1e8;
    let columns = [
        "Cells",
        "A cell",
        "2 ranks, `for` over flat arrays",
        "2 ranks, `fan` over a row",
        "2 threads",
    ];
    table(
        "A stencil of uneven cells, round after round, as a speed-up over one thread on one rank",
        &columns,
    );
    for (cells, nanos) in SIZES {
        let rounds = (RUN / nanos) as u32 / cells;
        let length = (nanos / link) as i64;
        let lines = [(1, 1, "flat"), (2, 1, "flat"), (2, 1, "rows"), (1, 2, "flat")].map(|(ranks, threads, shape)| {
            format!("mpiexec.mpich -n {ranks} ./rounds.static --threads {threads} shape={shape} cells={cells} rounds={rounds} length={length}")
        });
        let times = times_of_same_result(bench, &lines);
        let cell = duration(times[0].map(|nanos| nanos / f64::from(rounds * cells)));
        row(
            &cells.to_string(),
            [cell].into_iter().chain(times[1..].iter().map(|time| ratio(times[0], *time))),
        );
    }
}
