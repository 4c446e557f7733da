//! Passes and saves in each language, beside the original Henson and bare switches.

use crate::bench::{Bench, duration, mebibytes, median_times, number, ratio, row, table};
use crate::original::{self, prepare};
use corosensei::{Coroutine, Yielder};
use std::path::Path;
use std::time::Instant;

pub fn passes(bench: &Bench, original: Option<&Path>) {
    let (ours, theirs) = prepare(bench, original, "passes", &["leader", "follower"]);
    table("Puppets, on one rank", &["Work", "Henson", "Original", "Times faster", "The limit"]);
    let cases = [
        ("A pass over two puppets that only yield", ""),
        ("The same, the second returning and restarted", "returns=1"),
        ("A pass with 8 saves and 8 loads", "data=1"),
    ];
    for (name, arguments) in cases {
        let time = |command: &str| {
            number(&bench.run_or_panic(&format!("{command} passes=2000000 {arguments}")), "")
        };
        let times = median_times(&[
            Box::new(|| time(&ours)),
            Box::new(|| time(theirs.as_ref()?)),
            Box::new(|| Some(bare_pass())),
        ]);
        compare(name, &times, "two bare coroutines");
    }

    let (ours, theirs) = prepare(bench, original, "bare", &["bare"]);
    bench.run_or_panic("mpicc.mpich -O2 bare.c -o bare.plain");
    let time = |command: &str| {
        Some(bench.time(&format!("for run in 1 2 3 4 5; do {command}; done")) / 5.0)
    };
    let times = median_times(&[
        Box::new(|| time(&ours)),
        Box::new(|| time(theirs.as_ref()?)),
        Box::new(|| time("./bare.plain")),
    ]);
    compare("Start to exit", &times, "a bare MPI program");
    let [ours, theirs, bare] = [Some(&ours[..]), theirs.as_deref(), Some("./bare.plain")]
        .map(|command| Some(bench.measure(command?).1));
    row(
        "Its peak memory",
        [mebibytes(ours), mebibytes(theirs), ratio(theirs, ours), mebibytes(bare)],
    );

    bench.run_or_panic("henson build overlap.hwl --mpi mpich -o overlap.static");
    let theirs = original::build(bench, original, "insitu", &["solver", "analysis"]);
    let times = median_times(&[
        Box::new(|| Some(bench.time("./overlap.static --threads 2"))),
        Box::new(|| Some(bench.time(theirs.as_ref()?))),
        Box::new(|| Some(bench.time("./overlap.static --threads 2 analyses=false"))),
    ]);
    compare("A whole in situ job, with `pipe` and a spare core", &times, "the solver alone");
}

/// Prints our time, the original's, and that of the `limit`.
fn compare(name: &str, times: &[Option<f64>], limit: &str) {
    let limit = format!("{}: {limit}", duration(times[2]));
    row(name, [duration(times[0]), duration(times[1]), ratio(times[1], times[0]), limit]);
}

/// The nanoseconds of resuming two coroutines that do nothing.
fn bare_pass() -> f64 {
    const PASSES: u32 = 2_000_000;
    let idle = |yielder: &Yielder<(), ()>, ()| (0..PASSES).for_each(|_| yielder.suspend(()));
    let mut both = [Coroutine::new(idle), Coroutine::new(idle)];
    let start = Instant::now();
    for _ in 0..PASSES {
        both.iter_mut().for_each(|coroutine| _ = coroutine.resume(()));
    }
    start.elapsed().as_nanos() as f64 / f64::from(PASSES)
}

pub fn languages(bench: &Bench) {
    table(
        "One puppet in each language",
        &["", "A yield", "With 4 saves and 4 loads", "Times C", "With a field saved and loaded"],
    );
    let mut in_c = None;
    for (name, extension, passes) in [
        ("C", "c", 2_000_000),
        ("C++", "cpp", 2_000_000),
        ("Fortran", "f90", 2_000_000),
        ("Rust", "rs", 2_000_000),
        ("Python", "py", 50_000),
    ] {
        bench.write("api/api.toml", &format!("puppets.p = {{ sources = ['program.{extension}'], args = '{passes} $saves' }}\ngroups.all = {{ while = 'p', run = ['p'] }}"));
        // The system's Python has the system's NumPy.
        bench.run_or_panic(
            "henson build api/api.toml --python /usr/bin/python3 --mpi none -o api.built",
        );
        let time = |saves| number(&bench.run_or_panic(&format!("./api.built saves={saves}")), "");
        let times =
            median_times(&[Box::new(|| time(0)), Box::new(|| time(1)), Box::new(|| time(2))]);
        row(
            name,
            [
                duration(times[0]),
                duration(times[1]),
                ratio(times[1], *in_c.get_or_insert(times[1])),
                duration(times[2]),
            ],
        );
    }
}
