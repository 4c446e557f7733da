//! A sweep of short cases, each with a deck, beside the tools that people use for that.

use crate::bench::{Bench, Contender, duration, median_times, ratio, row, table};

use std::path::Path;

const CASES: u32 = 500;

/// `python` has Snakemake and libEnsemble.
pub fn sweeps(bench: &Bench, python: Option<&Path>) {
    let speeds = (0..CASES).map(f64::from);
    let cases = speeds.clone().map(|speed| format!("c{speed},{speed:.1}\n"));
    bench.write("sweep/cases.csv", &format!("name,speed\n{}", cases.collect::<String>()));
    let rows = speeds.map(|speed| format!("c{speed},{speed:.1},{:.1}\n", speed * speed / 2.0));
    let results = &format!("name,speed,energy\n{}", rows.collect::<String>());
    bench.run_or_panic("cd sweep && cc -O2 case.c -o case && henson build sweep.hwl --mpi mpich");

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
        ("Henson", "true", "mpiexec.mpich -n 2 ./sweep --journal out/journal --resume"),
        ("GNU parallel", "parallel --version | grep GNU", "sh parallel.sh"),
        ("libEnsemble", "python -c 'import libensemble'", "python with_libensemble.py"),
        ("Snakemake", "snakemake --version", "snakemake --cores 2 --scheduler greedy --quiet all"),
    ];
    let times = median_times(&contenders.map(|(_, probe, line)| contender(probe, line)));
    table(
        &format!(
            "A sweep of {CASES} short cases, two at a time, with decks, a journal and a table of results"
        ),
        &["", "The sweep", "A case", "Times Henson's"],
    );
    for ((name, ..), &time) in contenders.into_iter().zip(&times) {
        let each = time.map(|nanos| nanos / f64::from(CASES));
        row(name, [duration(time), duration(each), ratio(time, times[0])]);
    }
}
