//! Small steps on two threads, beside OpenMP, oneTBB, Taskflow and rayon.

use crate::bench::{Bench, Contender, duration, median_times, number, ratio, row, table};
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

/// The nanoseconds of one step, in each row.
const STEPS: [f64; 9] = [3.0, 50.0, 150.0, 300.0, 500.0, 1000.0, 2500.0, 20_000.0, 200_000.0];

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
            .shell(&format!("c++ -O2 -pthread -D{name} peers.cpp work.o {flags} -o {name}"))
            .is_ok()
    });

    let columns = [
        "Step",
        "Henson",
        "Henson, in Rust",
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
        let rounds = (3e7 / (nanos + 30.0)) as i64;
        let length = length_for(4.0 * nanos, |length| {
            number(&bench.run_or_panic(&format!("./PLAIN {} {length}", rounds / 4)), "")
        });
        let expected = result(&bench.run_or_panic(&format!("./PLAIN {rounds} {length}")));
        let time = |command: String| {
            let output = bench.run_or_panic(&command);
            assert_eq!(result(&output), expected, "`{command}` computes something else");
            number(&output, "")
        };
        let peer = |index: usize| -> Contender {
            Box::new(move || {
                is_built[index].then(|| time(format!("./{} {rounds} {length}", peers[index].0)))?
            })
        };
        let ours = |program: &'static str| -> Contender {
            Box::new(move || time(format!("{program} --threads 2 rounds={rounds} length={length}")))
        };
        let times = median_times(&[
            peer(0),
            ours("./steps.static"),
            ours("../steps-in-rust"),
            peer(1),
            peer(2),
            peer(3),
            peer(4),
            Box::new(|| Some(with_rayon(rounds, length))),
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

/// What a program has computed, which it prints after its time.
pub fn result(output: &str) -> Option<f64> {
    output.split_whitespace().nth(1)?.parse().ok()
}

fn with_rayon(rounds: i64, length: i64) -> f64 {
    let work = |x: f64| (0..black_box(length)).fold(x, |x, _| x * 0.999 + 0.001);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().expect("two threads start");
    pool.install(|| {
        let start = Instant::now();
        let mut x = 2.0;
        for _ in 0..rounds {
            let ((a, b), (c, d)) =
                rayon::join(|| (work(x), work(x + 1.0)), || (work(x + 2.0), work(x + 3.0)));
            x = (a + b + c + d) / 4.0;
        }
        black_box(x);
        start.elapsed().as_nanos() as f64 / rounds as f64
    })
}
