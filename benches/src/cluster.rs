//! Fans and ensembles over ranks, beside a C master and worker and Python's task libraries.

use crate::bench::{Bench, Contender, duration, median_times, number, ratio, row, table};
use std::path::Path;

const MPIEXEC: &str = "mpiexec.mpich";
/// The nanoseconds of work in a batch of the C master.
const BATCH: f64 = 1e5;

pub fn fans(bench: &Bench, python: Option<&Path>) {
    bench.run_or_panic("henson build fan.hwl --mpi mpich -o fan.static && cc -O2 -c work.c && mpicc.mpich -O2 master.c work.o -o master");
    let timed =
        |line: String| -> Contender { Box::new(move || number(&bench.shell(&line).ok()?, "")) };
    let python = python.and_then(Path::parent).and_then(|folder| std::path::absolute(folder).ok());
    let in_python = |launcher: &str, arguments: &str| match &python {
        Some(folder) => timed(format!(
            "PATH='{}':$PATH; export PATH; {launcher} futures.py {arguments}",
            folder.display()
        )),
        None => Box::new(|| None),
    };
    let futures = format!("MPI4PY_MPIABI=mpich {MPIEXEC} -n 2 python -m mpi4py.futures");
    // The cost matrix keeps every item off a rank 0 that has a host name of its own.
    let away = "./fan.static n=5000000 away=true";
    let contenders = [
        ("C, in batches of 1,000", timed(format!("{MPIEXEC} -n 2 ./master 5000000 0 1000 1"))),
        (
            "C, with every batch on rank 1",
            timed(format!("{MPIEXEC} -n 2 ./master 5000000 0 1000 0")),
        ),
        ("Henson", timed(format!("{MPIEXEC} -n 2 ./fan.static n=20000000"))),
        (
            "Henson, with every item on rank 1",
            timed(format!("{MPIEXEC} unshare -u sh -c 'hostname leader && exec {away}' : {away}")),
        ),
        ("mpi4py.futures", in_python(&futures, "mpi4py 1000 1")),
        ("mpi4py.futures, chunks of 1,000 set by hand", in_python(&futures, "mpi4py 200000 1000")),
        ("Parsl", in_python("python", "parsl 500")),
        ("Dask", in_python("python", "dask 500")),
    ];
    let (names, contenders): (Vec<_>, Vec<_>) = contenders.into_iter().unzip();
    let times = median_times(&contenders);
    table(
        "Empty items on 2 ranks, summed in order",
        &["", "An item", "Items a second", "Times the C loop"],
    );
    for (name, time) in names.into_iter().zip(&times) {
        let rate = time.map_or("missing".into(), |nanos| format!("{:.0}", 1e9 / nanos));
        row(name, [duration(*time), rate, ratio(times[0], *time)]);
    }

    let link = number(&bench.run_or_panic("./fan.static --threads 1 n=1000 length=10000"), "")
        .expect("it prints its time")
        / 1e4;
    table(
        "Uneven items, with one thread on each rank",
        &["Items", "1 rank", "2 ranks", "Times faster", "The C loop on 2 ranks"],
    );
    for (nanos, n) in [(1e3, 300_000), (3e4, 10_000), (1e6, 100), (1e6, 500), (2e7, 40)] {
        let length = (nanos / link) as i64;
        let ours =
            |ranks| format!("{MPIEXEC} -n {ranks} ./fan.static --threads 1 n={n} length={length}");
        let batch = (BATCH / nanos).ceil();
        let in_c = format!("{MPIEXEC} -n 2 ./master {n} {length} {batch} 1");
        let times = bench.agreeing([ours(1), ours(2), in_c].map(Some));
        let total = |time: Option<f64>| duration(time.map(|nanos| nanos * f64::from(n)));
        row(
            &format!("{n} of {}", duration(times[0])),
            [total(times[0]), total(times[1]), ratio(times[0], times[1]), total(times[2])],
        );
    }
}

pub fn members(bench: &Bench) {
    bench.run_or_panic("henson build members.hwl --mpi mpich -o members.static");
    bench.run_or_panic("mpicc.mpich -O2 bare.c -o bare.plain && cc -O2 idle.c -o idle.plain");
    table(
        "Starting and ending a member that does nothing, or only initialises MPI",
        &[
            "Member",
            "In the job's processes",
            "In its own",
            "As an `executable`",
            "Started from a shell",
        ],
    );
    let by_launcher =
        |width| format!("for _ in $(seq 10); do {MPIEXEC} -n {width} ./bare.plain; done");
    let rows = [
        ("No MPI", 1, "has_mpi=false", "idle", "seq 1000 | xargs -n 1 ./idle.plain".into(), 1000),
        ("MPI, 1 rank", 1, "width=1", "bare", by_launcher(1), 10),
        ("MPI, 2 ranks", 2, "width=2", "bare", by_launcher(2), 10),
    ];
    for (name, ranks, arguments, program, peer, starts) in rows {
        let ours = |more: String| -> Contender {
            let line = format!("{MPIEXEC} -n {ranks} ./members.static {arguments} {more}");
            Box::new(move || number(&bench.run_or_panic(&line), ""))
        };
        let times = median_times(&[
            ours(String::new()),
            ours(format!("n={starts} --keep-going")),
            ours(format!("n={starts} program=./{program}.plain")),
            Box::new(|| Some(bench.time(&peer) / f64::from(starts))),
        ]);
        row(name, times.into_iter().map(duration));
    }
}

/// Counts messages and bytes. These are not timings, so one run of each is enough.
pub fn traffic(bench: &Bench) {
    bench.run_or_panic("henson build traffic.hwl --mpi mpich -o traffic.static");
    let columns = [
        "Ranks",
        "Items",
        "Rank 0 sends",
        "Rank 0 receives",
        "Another rank sends",
        "Another rank receives",
    ];
    table("Messages and bytes of a fan, with 1,000 items of 1 ms for each rank", &columns);
    for ranks in [2, 4, 8, 16, 32] {
        let log = bench.run_or_panic(&format!(
            "{MPIEXEC} -n {ranks} ./traffic.static -v --threads 1 n={ranks}000 2>&1"
        ));
        let mut sums = [[0.0; 4]; 2];
        for line in log
            .lines()
            .filter_map(|line| line.split_once("for its work it sent"))
            .map(|(_, counts)| counts)
        {
            let counts = line.split(' ').filter_map(|word| word.parse::<f64>().ok());
            let (sums, share) = if line.contains("(rank") {
                (&mut sums[1], f64::from(ranks - 1))
            } else {
                (&mut sums[0], 1.0)
            };
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count / share);
        }
        let cells = sums
            .as_flattened()
            .chunks(2)
            .map(|pair| format!("{:.0}, {:.1} MB", pair[0], pair[1] / 1e6));
        row(&ranks.to_string(), [format!("{ranks},000")].into_iter().chain(cells));
    }
}
