//! Passes, saves and transfers, beside the original Henson and plain MPI.

use crate::bench::{Bench, duration, number, race, ratio, row, table};
use std::path::Path;

/// Builds `script` with us, and its `puppets` as the original loads them. Gives the two commands.
fn prepare(
    bench: &Bench,
    original: Option<&Path>,
    script: &str,
    puppets: &[&str],
) -> (String, Option<String>) {
    bench.must(&format!("henson build {script}.hwl --mpi mpich -o {script}.static"));
    let theirs = original.map(Path::display).map(|folder| {
        bench.must(&format!("mkdir -p original && cp {script}.hwl original && ln -sfn '{folder}/tools' original/tools"));
        for puppet in puppets {
            let library = format!("-Wl,--whole-archive '{folder}/libhenson.a' -Wl,--no-whole-archive -lstdc++");
            bench.must(&format!("mpicc.mpich -O2 -fPIC -shared $(henson flags --cflags) {puppet}.c {library} -o original/{puppet}"));
        }
        format!("'{folder}/henson-hwl' original/{script}.hwl -l off")
    });
    (format!("./{script}.static"), theirs)
}

pub fn passes(bench: &Bench, original: Option<&Path>) {
    let (ours, theirs) = prepare(bench, original, "passes", &["leader", "follower"]);
    table("Puppets, on one rank", &["Work", "Henson", "Original", "Times faster"]);
    let works = [
        ("A pass over two puppets that only yield", ""),
        ("The same, the second returning and restarted", "returns=1"),
        ("A pass with 8 saves and 8 loads", "data=1"),
    ];
    for (name, arguments) in works {
        let time = |command: &str| {
            number(&bench.must(&format!("{command} passes=2000000 {arguments}")), "")
        };
        let times = race(&[Box::new(|| time(&ours)), Box::new(|| time(theirs.as_ref()?))]);
        row(name, [duration(times[0]), duration(times[1]), ratio(times[1], times[0])]);
    }

    let (ours, theirs) = prepare(bench, original, "bare", &["bare"]);
    bench.must("mpicc.mpich -O2 bare.c -o bare.plain");
    let time = |command: &str| {
        Some(bench.time(&format!("for run in 1 2 3 4 5; do {command}; done")) / 5.0)
    };
    let times = race(&[
        Box::new(|| time(&ours)),
        Box::new(|| time(theirs.as_ref()?)),
        Box::new(|| time("./bare.plain")),
    ]);
    row(
        &format!("Start to exit (a bare MPI program: {})", duration(times[2])),
        [duration(times[0]), duration(times[1]), ratio(times[1], times[0])],
    );
}

pub fn languages(bench: &Bench) {
    table("One puppet in each language", &["", "A yield", "With 4 saves and 4 loads", "Times C"]);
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
        bench.must("henson build api/api.toml --python /usr/bin/python3 --mpi none -o api.built");
        let time = |saves| number(&bench.must(&format!("./api.built saves={saves}")), "");
        let times = race(&[Box::new(|| time(0)), Box::new(|| time(1))]);
        row(
            name,
            [
                duration(times[0]),
                duration(times[1]),
                ratio(times[1], *in_c.get_or_insert(times[1])),
            ],
        );
    }
}

pub fn transfers(bench: &Bench, original: Option<&Path>) {
    let (ours, theirs) = prepare(bench, original, "stream", &["producer", "consumer"]);
    bench.must("mpicc.mpich -O2 plain_stream.c -o plain_stream");
    let launch =
        |command: &str| bench.shell(&format!("mpiexec.mpich -n 2 {command}")).unwrap_or_default();
    table(
        "`send` to `receive`, from one rank to another",
        &[
            "A step",
            "Henson",
            "Plain MPI",
            "Original",
            "Times plain MPI",
            "Times faster than the original",
        ],
    );
    let works = [
        ("8 B", 2, 1, 200_000),
        ("8 KB", 2_000, 1, 20_000),
        ("200 KB", 50_000, 1, 2000),
        ("1 MB", 250_000, 1, 1000),
        ("1 MB, every third float", 250_000, 3, 500),
        ("64 MB", 16_000_000, 1, 12),
        ("64 MB, every third float", 16_000_000, 3, 8),
    ];
    for (name, count, stride, steps) in works {
        let script = |command: &str, steps: i32| {
            number(
                &launch(&format!("{command} steps={steps} count={count} stride={stride}")),
                "time",
            )
        };
        let plain = |how: &str| {
            number(&launch(&format!("./plain_stream {steps} {count} {stride} {how}")), "time")
        };
        let times = race(&[
            Box::new(|| script(&ours, steps)),
            Box::new(|| plain("")),
            Box::new(|| plain("typed")),
            Box::new(|| script(theirs.as_ref()?, (steps / 10).max(2))),
        ]);
        let best = times[1..3].iter().flatten().copied().reduce(f64::min);
        row(
            name,
            [
                duration(times[0]),
                duration(best),
                duration(times[3]),
                ratio(times[0], best),
                ratio(times[3], times[0]),
            ],
        );
    }
    let commands = [Some(ours), None, theirs]
        .map(|command| command.map(|command| command + " steps=2 count=16000000 stride=1"));
    let [ours, plain, theirs] =
        [commands[0].as_deref(), Some("./plain_stream 2 16000000 1"), commands[2].as_deref()]
            .map(|command| number(&launch(command?), "memory"));
    let mebibytes = |memory: Option<f64>| {
        memory.map_or("missing".into(), |memory| format!("{:.0} MiB", memory / 1024.0))
    };
    row(
        "The sender's peak memory, 64 MB",
        [
            mebibytes(ours),
            mebibytes(plain),
            mebibytes(theirs),
            ratio(ours, plain),
            ratio(theirs, ours),
        ],
    );
}
