//! Python functions as steps.

use henson_tests::{Case, Mpi, Run, root};

const OPTIONS: &str = "--mpi mpich --python /usr/bin/python3";

fn run(case: &Case, ranks: usize, arguments: &str) -> Run {
    let words = Mpi::Mpich.launcher(ranks).join(" ");
    case.shell(&format!("timeout 90 {words} ./w {arguments}"))
}

#[test]
#[cfg_attr(not(all(has = "python", has = "numpy")), ignore = "needs libpython and NumPy")]
fn values_pass_both_ways_and_arrays_stay_in_place() {
    let script = r#"
        import atexit, sys
        import numpy as np
        kept = []
        atexit.register(print, "the end")
        def describe(name, flag, n, words, x):
            print(name, flag, n, words, x.dtype, x.flags.writeable)
            return name.upper(), x.sum(), [1, 2], words[::-1], np.eye(2, dtype="f4")
        def double(u, total):
            print(u.shape, u.strides)
            u *= 2
            total[:] = u.sum(axis=0)
        def wrong(how, x):
            if how == "raises": return 1 // 0
            if how == "writes": x[0] = 1
            if how == "exits": sys.exit(0)
            if how == "keeps": return kept.append(x) or 0
            if how == "uses": return int(kept[0][0])
            return {"float": 1.5, "large": 2**40, "none": None}[how]
        "#;
    let case = Case::new(&[
        ("my-steps.py", script),
        (
            "other.py",
            "import sys, pyhenson\nprint('puppet', 'my-steps' in sys.modules)\npyhenson.yield_()\nprint('again')",
        ),
        (
            "w.hwl",
            r#"
            param how = ["keeps"]
            global describe(name: str, flag: bool, n: u8, words: [str], x: [f32]) -> (big: str, total: f64, pair: [i32], back: [str], eye: [f64; _, _]) = ./my-steps.py
            global double(inout u: [f64; _, _], out total: [f64; shape(u)[1]]) = ./my-steps.py
            global wrong(how: str, x: [f64]) -> i32 = ./my-steps.py
            other = ./other.py
            run:
                other
                (big, total, pair, back, eye) = describe("é", true, 7, ["a", "b"], [0.5f32, 1f32])
                print("{big} {total} {pair} {back} {eye}")
                u = zeros(f64, 3, 4)
                u[1, 2] = 1.5
                u[2, 3] = 7
                sums = double(u[1..3, 1..3])
                print("{u} {sums}")
                other
                for each in how:
                    n = wrong(each, [1.0])
            "#,
        ),
    ]);
    case.henson(&format!("build w.hwl {OPTIONS}")).succeeds();
    run(&case, 1, "").prints(
        r#"
        puppet False
        é True 7 ['a', 'b'] float32 False
        É 1.5 [1, 2] ["b", "a"] [[1.0, 0.0], [0.0, 1.0]]
        (2, 2) (32, 8)
        [[0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 3.0, 0.0], [0.0, 0.0, 0.0, 7.0]] [0.0, 3.0]
        again
        the end"#,
    );
    let raised = run(&case, 1, "how=raises");
    raised
        .fails("step `wrong`: it raised")
        .says("my-steps.py\", line 13")
        .says("ZeroDivisionError");
    for (how, message) in [
        ("writes", "read-only"),
        ("exits", "it called `exit` with 0"),
        ("keeps,uses", "keep a `.copy()`"),
        ("float", "it returned 1.5 for `i32`"),
        ("large", "it does not fit"),
        ("none", "it returned None for `i32`"),
    ] {
        run(&case, 1, &format!("how={how}")).fails(message);
    }
    case.write("w.hwl", "global double(x: f64) = ./my-steps.py\nrun:\n    double(1)");
    case.henson(&format!("build w.hwl {OPTIONS}"))
        .fails("passes 1 arguments to `double(u, total)`");
}

#[test]
#[cfg_attr(not(has = "python"), ignore = "needs libpython")]
fn a_fan_spreads_over_ranks_unless_its_function_keeps_state() {
    let script = r#"
        import os, time
        with open("offset.txt") as file:
            file = file.read()
        calls = 0
        def square(i):
            time.sleep(0.02)
            print("item", i)
            open(f"process.{os.getpid()}", "w").close()
            return i * i
        def count():
            global calls
            calls += 1
            return calls
        "#;
    let case = Case::new(&[
        ("steps.py", script),
        ("offset.txt", "1"),
        (
            "w.toml",
            r#"
            [steps.square]
            sources = ["steps.py"]
            params = ["i: i64"]
            returns = "i64"
            [steps.count]
            sources = ["steps.py"]
            returns = "i64"
            [workflow]
            run = [
              "total = 0",
              { fan = "i in 0..40", run = ["total += square(i)"] },
              { fan = "i in 0..2", ranks = 2, run = ["total += allreduce(sum, square(rank + 1))"] },
              { fan = "i in 0..3", run = ['print("{} {total}", count())'] },
            ]"#,
        ),
    ]);
    let build = || _ = case.henson(&format!("build w.toml {OPTIONS}")).succeeds();
    build();
    assert!(run(&case, 1, "--explain").stdout.contains("`calls` in steps.py"));
    let items = (0..40).chain([1, 2, 1, 2]).map(|item| format!("item {item}\n"));
    let printed = items.collect::<String>() + "1 20550\n2 20550\n3 20550";
    run(&case, 2, "--threads 2 --journal j").prints(&printed);
    case.shell("ls process.* | wc -l").prints("6");

    // A function that the items do not call is no part of them, but a file that the import reads is.
    case.write("steps.py", &format!("{script}def unused():\n            pass # Nothing calls it."));
    build();
    run(&case, 2, "--journal j --resume").prints(&printed).says("reused 42 of 42");
    case.write("offset.txt", "2");
    run(&case, 2, "--journal j --resume").prints(&printed).says("reused 0 of 42");
}

#[test]
#[cfg_attr(not(has = "python"), ignore = "needs libpython")]
fn a_workflow_in_rust_declares_one() {
    let case = Case::new(&[
        ("steps.py", "def halves(n): return [k / 2 for k in range(n)]"),
        (
            "w.rs",
            r#"
            #[henson::workflow]
            mod w {
                #[global(sources = ["steps.py"])]
                fn halves(n: i64) -> Vec<f64>;

                #[main]
                fn run() { println!("{:?}", halves(3)); }
            }
            fn main() -> std::process::ExitCode { w::main() }"#,
        ),
    ]);
    case.henson(&format!("run w.rs {OPTIONS}")).prints("[0.0, 0.5, 1.0]");
}

#[test]
#[cfg_attr(not(all(has = "python", has = "numpy")), ignore = "needs libpython and NumPy")]
fn the_optimisation_finds_the_best_angle() {
    let case = Case::new(&[]);
    let folder = root().join("workflows/optimise");
    case.henson(&format!("build '{}/optimise.hwl' {OPTIONS} -o w", folder.display())).succeeds();
    let expected = std::fs::read_to_string(folder.join("expected.txt")).unwrap();
    run(&case, 2, "").prints(&expected);
    assert_eq!(case.read("history.csv").lines().count(), 1 + 4 * 6);
    // With no air, a ball flies 30² / 9.81 metres at 45 degrees.
    let in_vacuum = run(&case, 2, "drag=0 rounds=7");
    assert_eq!(in_vacuum.succeeds().lines("round 6"), ["round 6: 91.743 m at 45.00 degrees"]);
}
