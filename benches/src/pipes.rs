//! Pipes whose heavy stage is pure, on one thread and on two.

use crate::bench::{Bench, duration, number, ratio, row, table};
use crate::same_result::times_of_same_result;

/// Each row's name and shape, its items, and the nanoseconds of its heavy stage and of its solver.
const ROWS: [(&str, &str, u32, f64, f64); 10] = [
    ("One heavy stage", "", 40, 12e6, 0.0),
    ("One heavy stage", "", 700, 3e5, 0.0),
    ("One heavy stage", "", 10_000, 2e4, 0.0),
    ("One heavy stage", "", 50_000, 4e3, 0.0),
    ("One uneven stage", "uneven-", 300, 7e5, 0.0),
    ("Analysis 3.7 times the solver", "sim-", 30, 25e6, 6.8e6),
    ("Analysis 3.7 times the solver", "sim-", 500, 37e4, 1e5),
    ("Analysis 12 times the solver", "sim-", 90, 24e5, 2e5),
    ("Analysis 1.5 times the solver", "sim-", 100, 15e5, 1e6),
    ("Every tenth step, 25 times the solver", "sparse-", 400, 5e6, 2e5),
];

pub fn pipes(bench: &Bench) {
    bench.run_or_panic("henson build pipes.hwl --mpi mpich -o pipes.static");
    let calibration =
        bench.run_or_panic("./pipes.static --threads 1 shape=nested n=100 length=1000000");
    let link = number(&calibration, "").expect("it prints its time") / 1e8;
    let columns = ["Pipe", "Items", "A statement for each stage", "Nested calls"];
    table("Pipes on two threads, as a speed-up over one", &columns);
    for (name, shape, n, heavy, solver) in ROWS {
        let [length, solver_length] = [heavy, solver].map(|nanos| (nanos / link) as i64);
        let lines = [(1, "stages"), (2, "stages"), (2, "nested")].map(|(threads, way)| {
            format!("./pipes.static --threads {threads} shape={shape}{way} n={n} length={length} solver_length={solver_length}")
        });
        let times = times_of_same_result(bench, &lines);
        let items = format!("{n} of {}", duration(times[0].map(|nanos| nanos / f64::from(n))));
        row(name, [items, ratio(times[0], times[1]), ratio(times[0], times[2])]);
    }
}
