//! Workflows in Rust, through Cargo and through the command.

use henson_tests::{Case, Mpi, Run, root};

const PLAIN: &str = env!("CARGO_BIN_EXE_plain");
const CONSTRUCTS: &str = env!("CARGO_BIN_EXE_constructs");

#[test]
fn a_body_means_what_it_does_as_plain_rust() {
    let case = Case::new(&[]);
    let direct = case.shell(&format!("'{PLAIN}' direct"));
    assert!(direct.succeeds().stdout.lines().count() > 15);
    for threads in [1, 2, 8] {
        case.shell(&format!("'{PLAIN}' --threads {threads}")).prints(&direct.stdout);
    }
    insta::assert_snapshot!(
        "plain_schedule",
        case.shell(&format!("'{PLAIN}' --explain")).succeeds().stdout
    );
}

#[test]
fn marked_blocks_and_puppets() {
    let case = Case::new(&[]);
    let run = |arguments: &str| case.shell(&format!("'{CONSTRUCTS}' {arguments}"));
    for threads in [1, 2, 8] {
        run(&format!("--threads {threads} 'label=the sim' sizes=2,3,4")).prints(
            "
            [0, 1, 1, 2, 8, 9] 3 3
            volume 27
            volume 64
            first
            second
            picked 35
            t 0: 0.5 false
            t 1: 1.5 true
            t 2: 2.5 true
            false 0 true
            piped 0: 0.5
            piped 1: 1.5
            piped 2: 2.5
            the sim stops at 1
            job Some(5)
            worker 7",
        );
    }
    run("mode=1").fails("the worker is tired").says("puppet `worker`: it panicked");
    run("mode=2").fails("puppet `worker`: no more work");
    run("mode=3").fails("invalid digit").says("constructs.rs:");
    run("mode=4").fails("the code `pairs[i].1`: it panicked");
    let file = root().join("tests/programs/constructs.rs");
    case.henson(&format!("explain '{}'", file.display())).prints(&run("--explain").stdout);
}

#[test]
fn no_failure_leaves_a_value_or_a_frame_half_gone() {
    let case = Case::new(&[]);
    let program = case.build(root().join("tests/programs/unwinding.rs"), Mpi::None);
    let start = "2 cells\nthe thread saw 64\n";
    let rounds = |count| (0..count).map(|round| format!("round {round}\n")).collect::<String>();
    program.run("").prints(&format!("{start}{}", rounds(5000)));
    for (breaks, threads) in [(16_000, 1), (16_000, 2), (16_003, 2), (2, 4)] {
        let run = program.run(&format!("breaks={breaks} --threads {threads}"));
        run.fails("it broke").wrote(&format!("{start}{}", rounds(breaks / 4 + 1)));
        assert_eq!(run.code, Some(101));
    }
}

#[test]
fn three_spellings_give_one_schedule() {
    let case = Case::new(&[]);
    let folder = root().join("workflows/decay");
    let explain =
        |spelling| case.henson(&format!("explain '{}/insitu.{spelling}'", folder.display()));
    let schedule = explain("rs");
    assert!(schedule.succeeds().stdout.contains("side by side"));
    let graph = |spelling| case.henson(&format!("graph '{}/insitu.{spelling}'", folder.display()));
    insta::assert_snapshot!("insitu_graph", graph("rs").prints(&graph("toml").stdout).stdout);
    explain("toml").prints(&schedule.stdout);
    explain("hwl").prints(&schedule.stdout);
}

#[test]
fn steps_and_puppets_have_their_groups_communicator() {
    let case = Case::new(&[]);
    let program = case.build(root().join("tests/programs/communicator.rs"), Mpi::Mpich);
    program.on(3, "").prints_sorted("left has 1 and sees 2\nright 0 of 2\nright 1 of 2");

    let text = std::fs::read_to_string(root().join("tests/programs/communicator.rs")).unwrap();
    case.write("job.rs", &text.replace("puppet::world().size", "SimpleCommunicator::world().size"));
    case.write("step.rs", "fn members() -> i32 { SimpleCommunicator::world().size() }");
    case.write(
        "job.hwl",
        "global members() -> i32 = ./step.rs\nleft:\n  members\nright:\n  members\n",
    );
    for file in ["job.rs", "job.hwl"] {
        case.henson(&format!("check {file}")).fails("call `henson::puppet::world()`");
    }
}

#[test]
fn an_error_in_a_step_is_at_its_own_line() {
    let text = "#[henson::workflow]\nmod w {\n    #[main]\n    fn run() {\n        f();\n    }\n    #[pure]\n    fn f() -> i32 { \"é\" }\n}\nfn main() { w::main(); }\n";
    Case::new(&[("w.rs", text)])
        .henson("build w.rs --mpi none")
        .fails("w.rs:8:21")
        .says("mismatched types");
}

#[test]
fn deep_nesting_is_quick_or_refused() {
    let explain = |depth: usize| {
        let value = "f(p.0 + ".repeat(depth) + "1.0" + &")".repeat(depth);
        let text = format!(
            "#[henson::workflow] mod w {{ #[pure] fn f(x: f64) -> f64 {{ x }} #[main] fn run() {{ let p = (1.0,); {value}; }} }}"
        );
        Case::new(&[("w.rs", &text)]).shell("timeout 60 \"$HENSON\" explain w.rs")
    };
    assert_eq!(explain(60).succeeds().stdout.matches("= f(").count(), 59);
    explain(200).fails("nested more than 256 deep");
}

#[test]
fn line_ends_make_no_difference() {
    let case = Case::new(&[]);
    case.shell(&format!("cp '{}'/workflows/decay/* .", root().display())).succeeds();
    for file in ["insitu.toml", "insitu.hwl", "insitu.rs"] {
        let text = case.read(file);
        let clean = case.henson(&format!("explain {file}"));
        for end in ["\r\n", "\r"] {
            case.write(file, &format!("\u{feff}{}", text.replace('\n', end)));
            case.henson(&format!("explain {file}")).prints(&clean.succeeds().stdout);
        }
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_package_with_c_builds_with_cargo_and_statically() {
    let case = Case::new(&[]);
    // The copy is outside the checkout's workspace, and shares only its lock file.
    let copy = "for part in Cargo.toml build.rs src ../../Cargo.lock; do cp -r \"$0/examples/coupled/$part\" .; done && sed -i \"s|\\.\\./\\.\\.|$0|\" Cargo.toml";
    Run::of(case.prepare(60, ["sh", "-c", copy]).arg(root())).succeeds();
    let target = concat!(env!("CARGO_TARGET_TMPDIR"), "/packages");
    let cargo = |mpi: &str| {
        case.shell(&format!("MPICC=mpicc.{mpi} cargo build --target-dir '{target}' && timeout 60 mpiexec.mpich -n 3 '{target}/debug/coupled'"))
    };
    case.henson("graph Cargo.toml -o graph.mmd").succeeds();
    insta::assert_snapshot!("coupled_graph", case.read("graph.mmd"));
    let run = cargo("mpich");
    let lines = run.succeeds().lines("step");
    assert_eq!(lines.len(), 3);
    for (line, step) in lines.iter().zip([100.0, 200.0, 300.0]) {
        let spread: f64 = line.rsplit(' ').next().unwrap().parse().unwrap();
        assert!((spread / step - 1.0).abs() < 0.02, "{line}");
    }
    assert!(
        case.henson("build . --mpi mpich --debug").succeeds().stdout.contains("static, with MPICH")
    );
    case.shell("! readelf -l diffusion | grep INTERP && timeout 60 mpiexec.mpich -n 2 ./diffusion")
        .prints(&run.stdout);

    case.write("src/walk.c", &case.read("src/walk.c").replace("? 1 : -1", "? 1 : 1"));
    // The package keeps the MPI that it was first built with, for its C as for its Rust.
    assert!(cargo("openmpi").succeeds().stdout.ends_with("90000.00\n"));
    case.write("build.rs", "fn main() {}");
    cargo("mpich").fails("henson_build::compile(\"src/main.rs\");");
}

#[test]
fn a_package_without_mpi_needs_no_c_compiler_and_follows_its_included_file() {
    let manifest = format!(
        "[package]\nname = \"counting\"\nedition = \"2021\"\n[dependencies]\nhenson = {{ path = {:?} }}\n[workspace]\n",
        root()
    );
    let case = Case::new(&[("Cargo.toml", &manifest)]);
    case.shell(&format!(
        "cp -r '{0}/examples/primes' src && cp '{0}/Cargo.lock' .",
        root().display()
    ))
    .succeeds();
    let cargo = |action: &str| {
        case.shell(&format!(
            "CARGO_TARGET_DIR='{}/packages' cargo {action}",
            env!("CARGO_TARGET_TMPDIR")
        ))
    };
    let crates = cargo("tree --prefix none --format '{lib}'");
    assert!(crates.succeeds().stdout.lines().all(|name| !["mpi", "bindgen", "cc"].contains(&name)));
    cargo("run -q").prints("9592 primes below 100000");
    case.write("src/primes.hwl", &case.read("src/primes.hwl").replace("= 100\n", "= 1\n"));
    cargo("run -q").prints("168 primes below 1000");
}

#[test]
fn an_included_workflow_links_its_fortran_and_c() {
    let manifest = format!(
        "[package]\nname = \"decay\"\nedition = \"2024\"\n[dependencies]\nhenson = {{ path = \"{0}\" }}\n[build-dependencies]\nhenson-build = {{ path = \"{0}/henson-build\" }}\n[workspace]\n",
        root().display()
    );
    let case = Case::new(&[
        ("Cargo.toml", &manifest),
        ("build.rs", "fn main() { henson_build::compile(\"two-steps.hwl\"); }"),
        (
            "src/main.rs",
            "henson::include_workflow!(\"two-steps.hwl\");\nfn main() { two_steps::main(); }",
        ),
        (
            "sim.f90",
            "use henson\ninteger :: t\ndo t = 1, 2\ncall henson_save('t', t)\ncall henson_yield()\nend do\nend\n",
        ),
        ("scale.c", "#include \"factor.h\"\nint scale(int t) { return FACTOR * t; }\n"),
        ("factor.h", "#define FACTOR 10\n"),
        (
            "two-steps.hwl",
            "sim = ./sim\n  writes = [\"t: i32\"]\npure scale(t: i32) -> i32 = ./scale.c\nrun:\n  while proceed(sim):\n    print(\"{}\", scale(t))\n",
        ),
    ]);
    let line = format!(
        "cp -n '{}/Cargo.lock' .; cargo run -q --target-dir '{}/packages'",
        root().display(),
        env!("CARGO_TARGET_TMPDIR")
    );
    case.shell(&line).prints("10\n20");
    case.write("factor.h", "#define FACTOR 7\n");
    case.shell(&line).prints("7\n14");
}
