//! A sweep of short cases, each with a deck, beside the tools that people use for that.

use crate::bench::{Bench, Contender, duration, mebibytes, median_times, ratio, row, table};
use std::path::Path;

const CASES: u32 = 500;
const RESUMED_CASES: u32 = 100_000;
const ROWS: u32 = 1_000_000;
const HENSON: &str = "mpiexec.mpich -n 2 ./sweep --journal out/journal --resume";

/// Builds the sweep and writes a table of `count` cases. Returns the results that they must give.
fn prepare(bench: &Bench, count: u32) -> String {
    bench.run_or_panic("cd sweep && cc -O2 case.c -o case && henson build sweep.hwl --mpi mpich");
    let speeds = (0..count).map(f64::from);
    let cases = speeds.clone().map(|speed| format!("c{speed},{speed:.1}\n"));
    bench.write("sweep/cases.csv", &format!("name,speed\n{}", cases.collect::<String>()));
    let rows = speeds.map(|speed| format!("c{speed},{speed:.1},{:.1}\n", speed * speed / 2.0));
    format!("name,speed,energy\n{}", rows.collect::<String>())
}

/// `python` has Snakemake and libEnsemble.
pub fn sweeps(bench: &Bench, python: Option<&Path>) {
    let results = &prepare(bench, CASES);
    let folder = python.and_then(Path::parent).and_then(|folder| std::path::absolute(folder).ok());
    let path = folder.map(|folder| format!("PATH='{}':$PATH; ", folder.display()));
    let start = format!("{}cd sweep", path.unwrap_or_default());
    // A tool is left out if `probe` fails. Every run must give the same table of results.
    let contender = |probe: &str, line: &str| -> Contender {
        if bench.shell(&format!("{start} && {probe}")).is_err() {
            return Box::new(|| None);
        }
        let line = format!("{start} && {line}");
        Box::new(move || {
            bench.run_or_panic("cd sweep && rm -rf out .snakemake && mkdir out");
            let nanos = bench.time(&line);
            assert_eq!(bench.run_or_panic("cat sweep/out/results.csv"), *results, "{line}");
            Some(nanos)
        })
    };
    let contenders = [
        ("Henson", "true", HENSON),
        ("GNU parallel", "parallel --version | grep GNU", "sh parallel.sh"),
        ("libEnsemble", "python -c 'import libensemble'", "python with_libensemble.py"),
        ("Snakemake", "snakemake --version", "snakemake --cores 2 --scheduler greedy --quiet all"),
    ];
    let bare = format!("cd sweep/bare && seq {CASES} | xargs -P 2 -n 1 ../case >/dev/null");
    let mut timed = Vec::from(contenders.map(|(_, probe, line)| contender(probe, line)));
    bench.write("sweep/bare/deck.in", "speed 1.0\n");
    timed.push(Box::new(|| Some(bench.time(&bare))));
    let times = median_times(&timed);
    table(
        &format!(
            "A sweep of {CASES} short cases, two at a time, with decks, a journal and a table of results"
        ),
        &["", "The sweep", "A case", "Times Henson's"],
    );
    let names = contenders.map(|(name, ..)| name);
    for (name, &time) in names.into_iter().chain(["The limit: `xargs`, with no files"]).zip(&times)
    {
        let each = time.map(|nanos| nanos / f64::from(CASES));
        row(name, [duration(time), duration(each), ratio(time, times[0])]);
    }
}

/// Resumes a long sweep that has finished, and reads a long table.
pub fn long_sweeps(bench: &Bench) {
    table("Long sweeps", &["Work", "Time", "Peak memory"]);
    let show = |name: &str, line: &str| {
        let time = median_times(&[Box::new(|| Some(bench.time(line)))])[0];
        row(name, [duration(time), mebibytes(Some(bench.measure(line).1))]);
    };
    let results = prepare(bench, RESUMED_CASES);
    bench.run_or_panic(&format!("cd sweep && rm -rf out && {HENSON}"));
    let reused = format!("reused {RESUMED_CASES} of {RESUMED_CASES}");
    show(
        &format!("Resuming {RESUMED_CASES} finished cases, each with a program, a deck and a log"),
        &format!("cd sweep && {HENSON} 2>&1 | grep '{reused}'"),
    );
    assert!(bench.run_or_panic("cat sweep/out/results.csv") == results);
    bench.run_or_panic("cd sweep && rm -r out && henson build rows.hwl --mpi none");
    for count in [0, ROWS] {
        prepare(bench, count);
        let sum = u64::from(count) * u64::from(count.saturating_sub(1)) / 2;
        show(
            &format!("A loop over {count} rows of a name and a number"),
            &format!("cd sweep && ./rows | grep -x {sum}"),
        );
    }
}
