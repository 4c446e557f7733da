//! Small steps on two threads, beside OpenMP, oneTBB, Taskflow and rayon.

use crate::bench::{Bench, OPENMP, duration, number, ratio, row, table};
use std::path::Path;

/// The nanoseconds of one step, in each row.
const STEPS: [f64; 9] = [3.0, 50.0, 150.0, 300.0, 660.0, 1400.0, 3500.0, 20_000.0, 200_000.0];

pub fn steps(bench: &Bench, taskflow: Option<&Path>) {
    bench.run_or_panic("henson build steps.hwl --mpi none -o steps.static && cc -O2 -c work.c");
    let taskflow = format!("-std=c++20 -I '{}'", taskflow.unwrap_or(Path::new(".")).display());
    let peers = [
        ("PLAIN", ""),
        ("OPENMP_FOR", "-fopenmp"),
        ("OPENMP_TASKS", "-fopenmp"),
        ("TBB", "-ltbb"),
        ("TASKFLOW", &taskflow),
        ("SPINNING", ""),
    ];
    let is_built = peers.map(|(name, flags)| {
        bench
            .shell(&format!(
                "c++ -O2 -std=c++17 -pthread -D{name} peers.cpp work.o {flags} -o {name}"
            ))
            .is_ok()
    });

    let columns = [
        "Step",
        "Henson",
        "As one expression",
        "In Rust",
        "OpenMP `for`",
        "OpenMP tasks",
        "oneTBB",
        "Taskflow",
        "rayon",
        "Two spinning threads",
    ];
    table(
        "Four independent steps and a join, on two threads: speed-up over the plain loop",
        &columns,
    );
    for nanos in STEPS {
        let rounds = (1.5e7 / (nanos + 150.0)) as i64;
        let length = length_for(4.0 * nanos, |length| {
            number(&bench.run_or_panic(&format!("./PLAIN {} {length}", rounds / 4)), "")
        });
        let peer = |index: usize| {
            is_built[index].then(|| format!("{OPENMP} ./{} {rounds} {length}", peers[index].0))
        };
        let ours = |program| Some(format!("{program} --threads 2 rounds={rounds} length={length}"));
        let times = bench.agreeing([
            peer(0),
            ours("./steps.static"),
            ours("./steps.static nested=true"),
            ours("../steps-in-rust"),
            peer(1),
            peer(2),
            peer(3),
            peer(4),
            Some(format!("../steps-with-rayon {rounds} {length}")),
            peer(5),
        ]);
        row(
            &duration(times[0].map(|round| round / 4.0)),
            times[1..].iter().map(|time| ratio(times[0], *time)),
        );
    }
}

/// Searches for the length of a chain of work for which `time` gives about `nanos`. It takes a few
/// rounds, because short chains overlap in the processor, so their time is not proportional.
pub fn length_for(nanos: f64, time: impl Fn(i64) -> Option<f64>) -> i64 {
    let better = |length: f64, _| {
        let taken = time(length as i64).expect("the plain program prints its time");
        (length * (nanos / taken).powf(0.8)).round().max(1.0)
    };
    (0..5).fold((nanos / 4.0).max(1.0), better) as i64
}
