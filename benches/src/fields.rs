//! Fields: their redistribution beside ADIOS2 and MPI's datatypes, and exact sums beside plain ones.

use crate::adios::Adios;
use crate::bench::{Bench, duration, least, median_times, number, ratio, row, table};

/// Runs `command` on `ranks` ranks, and returns the number that it prints after `label`.
fn reported(bench: &Bench, ranks: usize, command: &str, label: &str) -> Option<f64> {
    let line = format!("mpiexec.mpich -bind-to core -n {ranks} ./{command}");
    number(&bench.run_or_panic(&line), label)
}

/// The size of a cube of `n` doubles along each edge.
fn size(n: usize) -> String {
    match 8 * n.pow(3) {
        bytes @ ..1_000_000 => format!("{} KB", bytes / 1000),
        bytes => format!("{} MB", bytes / 1_000_000),
    }
}

pub fn redistribution(bench: &Bench, adios: Option<&Adios>) {
    bench.run_or_panic("henson build fields/slabs.hwl --mpi mpich -o slabs");
    bench.run_or_panic("mpicc.mpich -O2 fields/alltoallw.c -o alltoallw");
    table(
        "A field with ghosts, from blocks on one rank to a slab on another",
        &[
            "A step",
            "Henson",
            "`MPI_Alltoallw`",
            "SSC",
            "SST",
            "Times by hand",
            "Times faster than ADIOS2",
        ],
    );
    let cases = [(50, 1, 600), (50, 4, 600), (126, 4, 30), (200, 1, 8), (200, 4, 8), (318, 4, 3)];
    for (n, blocks, steps) in cases {
        let ours = format!("slabs steps={steps} n={n} blocks={blocks}");
        let engine = |engine: &str, how: &str| {
            number(&adios?.run(2, &format!("{engine} {steps} field {n} {blocks} {how}")), "time")
        };
        // SSC ignores a writer's memory selection, so it gets only packed blocks.
        let times = median_times(&[
            Box::new(|| reported(bench, 2, &ours, "time")),
            Box::new(|| reported(bench, 2, &format!("alltoallw {steps} {n} {blocks}"), "time")),
            Box::new(|| engine("SSC", "packed")),
            Box::new(|| engine("SST", "packed")),
            Box::new(|| engine("SST", "")),
        ]);
        let shown = [times[0], times[1], times[2], least(&times[3..])].map(duration);
        let ratios = [ratio(times[0], times[1]), ratio(least(&times[2..]), times[0])];
        let name = format!("{}, {blocks} block{}", size(n), if blocks == 1 { "" } else { "s" });
        row(&name, shown.into_iter().chain(ratios));
    }
}

pub fn sums(bench: &Bench) {
    bench.run_or_panic("henson build fields/sums.hwl --mpi mpich -o sums");
    bench.run_or_panic("mpicc.mpich -O3 fields/plain_sum.c -o plain_sum");
    table(
        "Saving a field with ghosts, and summing it over two ranks",
        &["The field", "A pass that saves it", "`reduce(sum, u)`", "A plain sum", "Times plain"],
    );
    for (n, steps) in [(8, 50_000), (20, 10_000), (50, 1000), (200, 15), (318, 4)] {
        let times = median_times(&[
            Box::new(|| reported(bench, 2, &format!("sums steps=500000 n={n} adds=false"), "pass")),
            Box::new(|| reported(bench, 2, &format!("sums steps={steps} n={n}"), "pass")),
            Box::new(|| reported(bench, 2, &format!("plain_sum {steps} {n}"), "pass")),
        ]);
        row(&size(n), times.iter().copied().map(duration).chain([ratio(times[1], times[2])]));
    }
}
