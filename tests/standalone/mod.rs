//! The programs beside this file print and write the same under Henson as they do alone.

mod sharing;

use henson_tests::{BOTH, Case, Mpi, root};

/// Each program's file, its arguments and its compiler.
const PROGRAMS: [(&str, &str, &str); 6] = [
    ("settings.c", "$seed -v -n 3 rest -v", "mpicc.mpich"),
    ("signals.c", "$seed", "mpicc.mpich"),
    ("openmp.c", "$seed", "mpicc.mpich -fopenmp"),
    ("streams.cpp", "$seed", "mpicxx.mpich"),
    ("deck.f90", "$seed", "mpif90.mpich"),
    ("plain.c", "$seed", "mpicc.mpich"),
];

fn stem(file: &str) -> &str {
    file.split('.').next().unwrap()
}

/// Each program is declared as two puppets. Every program yields once, so two calls run it to its
/// end.
fn workflow() -> String {
    let mut text = String::from("param mode = \"\"\n");
    let mut run = String::from("run:\n");
    for (file, arguments, compiler) in PROGRAMS {
        let name = stem(file);
        let path = root().join("tests/standalone").join(file);
        for (puppet, seed) in [(name.to_owned(), "$seed"), (format!("{name}2"), "$next")] {
            text += &format!(
                "{puppet} =\n sources = [{path:?}]\n args = \"{}\"\n globals = \"fresh\"\n openmp = {}\n \
                 workdir = \"runs/{name}/{seed}\"\n stdout = \"out\"\n stdin = \"../../../deck{seed}\"\n",
                arguments.replace("$seed", seed),
                compiler.contains("openmp"),
            );
        }
        run += &format!(
            " if mode == \"together\":\n  for seed in [1, 3]:\n   next = seed + 1\n   \
             {name}\n   {name}2\n   {name}\n   {name}2\n \
             if mode == \"restarted\":\n  for seed in 1..5:\n   {name}\n   {name}\n \
             if mode == \"members\":\n  fan seed in 1..5 ranks 1:\n   while {name}:\n    {name}\n"
        );
    }
    text + &run
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn as_two_puppets_restarted_and_as_members() {
    let case = Case::new(&[("w.hwl", &workflow())]);
    (1..5).for_each(|seed| case.write(&format!("deck{seed}"), &format!("&run cells=1{seed} /\n")));
    for (file, arguments, compiler) in PROGRAMS {
        let name = stem(file);
        let path = root().join("tests/standalone").join(file);
        case.shell(&format!(
            "set -e; {compiler} -O2 {path:?} $(\"$HENSON\" flags) -lm -o {name}
             for seed in 1 2 3 4; do
               mkdir -p alone/{name}/$seed
               (cd alone/{name}/$seed && ../../../{name} {arguments} <../../../deck$seed >out)
             done"
        ))
        .succeeds();
    }
    assert_eq!(case.read("alone/streams/1/result"), "1,000,000\n");
    let compare = |how: String| {
        let differences = case.shell("diff -r alone runs && rm -r runs");
        assert_eq!(differences.code, Some(0), "{how}\n{}", differences.stdout);
    };
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        for mode in ["together", "restarted", "members"] {
            program.run(&format!("mode={mode}")).succeeds();
            compare(format!("{mode} with {mpi:?}"));
        }
        for (ranks, options) in [(2, ""), (3, ""), (3, "--keep-going")] {
            program.on(ranks, &format!("mode=members {options}")).succeeds();
            compare(format!("members on {ranks} ranks {options} with {mpi:?}"));
        }
        let schedule = program.run("--explain").stdout;
        assert_eq!(schedule.matches("in the job's processes").count(), 2, "{schedule}");
    }
}

const SCRIPT: &str = r#"
    import logging, os, sys, threading, time
    import helper
    seed = sys.argv[1]
    helper.history.append(seed)
    logging.basicConfig(filename="run.log", level=logging.INFO)
    logging.info("%s %s %s", helper.history, helper.dice.random(), os.environ.setdefault("SEED", seed))
    unclosed = open("result", "w")
    unclosed.write(seed)
    if seed == "3":
        from mpi4py import MPI
        print(MPI.COMM_WORLD.allreduce(1), MPI.COMM_WORLD.name, file=unclosed)
    threading.Thread(target=lambda: (time.sleep(0.05), open("late", "w").close())).start()
    "#;

#[test]
#[cfg_attr(
    not(all(has = "openmpi", has = "python", has = "mpi4py")),
    ignore = "needs Open MPI, libpython and mpi4py"
)]
fn python_members_share_nothing() {
    let workflow =
        "m = ./m.py $seed\n workdir = \"runs/$seed\"\nrun:\n fan seed in 0..4 ranks 1:\n  m";
    let helper = "import random\nhistory, dice = [], random.Random(42)";
    let case = Case::new(&[("w.hwl", workflow), ("m.py", SCRIPT), ("helper.py", helper)]);
    case.henson(&format!("build w.hwl {}", crate::builds::python::OPTIONS)).succeeds();
    let alone = "mkdir -p alone/$seed && (cd alone/$seed && /usr/bin/python3 -B ../../m.py $seed)";
    case.shell(&format!("for seed in 0 1 2 3; do {alone}; done")).succeeds();
    for ranks in 1..=3 {
        let launcher = Mpi::OpenMpi.launcher(ranks).join(" ");
        case.shell(&format!("timeout 60 {launcher} ./w && diff -r alone runs && rm -r runs"))
            .succeeds();
    }
}
