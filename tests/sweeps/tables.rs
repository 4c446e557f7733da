//! Tables, results and the functions on text.

use henson_tests::{Case, Mpi};

const CASES: &str = "name,density,width\nlow,0.5,1\n=1+1,2,2\n\"a, [b]\",1e-7,1\n007,4,2\n";
const RESULTS: &str =
    "name,density,energy\nlow,0.5,1.5\n'=1+1,2.0,6.0\n\"a, [b]\",1e-7,3e-7\n'007,4.0,12.0\n";

/// It notes each start, and fails on a negative density. Its log is whole only after it has returned.
const SOLVER: &str = r#"
    #include <mpi.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    int main(int argc, char** argv) {
      int rank;
      MPI_Init(&argc, &argv);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      MPI_Barrier(MPI_COMM_WORLD);
      MPI_Finalize();
      double density = atof(argv[1]);
      if (rank == 0 && density >= 0) {
        usleep(density == 0.5 ? 200000 : 20000);
        fprintf(stderr, "solved %g\n", density);
        fprintf(fopen("log", "w"), "Energy = 0\n\xb0 Energy (J) = %.15E\nEnergy2 = 7\n", 3 * density);
      }
      return density < 0;
    }"#;

#[test]
fn a_sweep_reads_its_rows_and_records_them_in_order() {
    let case = Case::new(&[
        ("solver.c", SOLVER),
        ("cases.csv", CASES),
        (
            "w.hwl",
            r#"
            param cases = "cases.csv"
            param results = "out/results.csv"
            solver = ./solver.c $density
                workdir = "runs/$name"
            run:
                fan (name: str, density: f64, width: i32) in table(cases) ranks width:
                    solver
                    energy = number("runs/{name}/log", "Energy")
                    record(results, name, density, energy)
            "#,
        ),
    ]);
    let program = case.build("w.hwl", Mpi::Mpich);
    let starts = |run: &henson_tests::Run| run.stderr.matches("solved").count();
    assert_eq!(starts(program.on(3, "--journal j").succeeds()), 4);
    assert_eq!(case.read("out/results.csv"), RESULTS);
    assert_eq!(starts(program.on(2, "--journal j --resume").succeeds()), 0);
    assert_eq!(case.read("out/results.csv"), RESULTS);
    case.shell("ls out").prints("results.csv");

    // A row is added at the top, one is changed, one fails, and the file is as a spreadsheet saves it.
    let changed = "\u{feff}Runs;;\r\nDensity ;Width;NAME\r\n8;1;new\r\n-1;2;bad\r\n0,5;1;low\r\n;;\r\n2;2;=1+1\r\n5;2;007\r\n";
    case.write("cases.csv", changed);
    let run = program.on(3, "--journal j --resume --keep-going");
    assert_eq!(starts(run.fails("1 of the fan's items failed").says("reused 2 of 5")), 2);
    let rows = "name,density,energy\nnew,8.0,24.0\nlow,0.5,1.5\n'=1+1,2.0,6.0\n'007,5.0,15.0\n";
    assert_eq!(case.read("out/results.csv"), rows);
    run.says("case `bad`: row 4: ")
        .says("what `out/results.csv` held before is now in `out/results.csv.1`");
    assert_eq!(case.read("out/results.csv.1"), RESULTS);

    case.write("bad.csv", "name,density,width\na,1,1\n\nb,\"1,234\",1\n");
    let run = program.on(2, "cases=bad.csv");
    assert_eq!(starts(run.fails("`bad.csv`, row 4: in the column `density`, `1,234` may mean")), 0);
    program.on(2, "cases=out/results.csv").fails("has no column `width`");
    program.on(2, "results=./cases.csv").fails("the workflow has read it as an input");
    assert_eq!(case.read("cases.csv"), changed);
    assert_eq!(case.read("out/results.csv"), rows);
    assert_eq!(starts(program.on(2, "results=/dev/full").fails("cannot record in `/dev/full`")), 0);
    case.write("none.csv", "name,density,width\n");
    program.on(2, "cases=none.csv").succeeds();
    assert_eq!(case.read("out/results.csv"), "name,density,energy\n");
}

#[test]
fn bad_input_is_named_with_its_row() {
    let workflow = r#"
        param kind = "ensemble"
        solver =
            executable = "./solver"
            workdir = "runs/$name"
            stdout = "log"
        run:
            if kind == "ensemble":
                fan (name: str, width: i64) in table("cases.csv") ranks width:
                    solver
                    record("results.csv", name, x = number("runs/{name}/log", "Energy"))
            else if kind == "fan":
                fan (width: i64) in table("cases.csv"):
                    print("{}", 6 / (width - 2))
            else:
                for (name: str) in table("cases.csv"):
                    solver
                    print("{}", number("runs/{name}/log", "Energy"))
        "#;
    let solver = "#!/bin/sh\ncase $PWD in */quiet) ;; */bad) echo no mesh; exit 3 ;; *) echo Energy 1 ;; esac";
    let case = Case::new(&[("w.hwl", workflow), ("solver", solver)]);
    case.shell("chmod +x solver").succeeds();
    let program = case.build("w.hwl", Mpi::Mpich);
    let with_last = |row: &str, arguments| {
        case.write("cases.csv", &format!("Runs of May\nname,width\na,1\n\n{row}\n"));
        program.on(2, arguments)
    };
    for (row, fault) in [
        ("a,1", "rows 3 and 5 of the table would share the `workdir` `runs/a`"),
        (
            "../a,1",
            "row 5 of the table: the `workdir` `runs/../a` would be no folder inside `runs/`",
        ),
        (",1", "row 5 of the table: the `workdir` `runs/` would be no folder inside"),
        ("b,3", "row 5 of the table needs 3 ranks"),
    ] {
        with_last(row, "").fails(fault);
        assert!(!case.folder.join("runs").exists());
    }
    let no_label = "row 5: `runs/quiet/log` does not have the label `Energy`";
    with_last("quiet,1", "").fails(no_label);
    with_last("quiet,1", "kind=for").fails(no_label);
    with_last("b,2", "kind=fan").fails("row 5: ");
    with_last("bad,1", "").fails("exit status: 3; its output is in `runs/bad/log`");
    with_last("Oct4,1\noctane8,1\nin/side,1", "").succeeds();
    assert_eq!(case.read("results.csv"), "name,x\na,1.0\n'Oct4,1.0\noctane8,1.0\nin/side,1.0\n");

    case.write("solver", "#!/bin/sh\r\n");
    program.run("").fails("cannot run `./solver`: its first line ends with CRLF");
    case.write("solver", "#! /opt/none/python -u\n");
    program.run("").fails("its interpreter `/opt/none/python` is missing");
    case.shell("rm solver").succeeds();
    program.run("").fails("row 3 of the table: cannot run `./solver`: there is no such file");
}

#[test]
fn rows_come_from_threads_ranks_and_the_journal_alike() {
    let case = Case::new(&[
        ("nap.c", "#include <unistd.h>\ndouble nap(double x) { usleep(3000); return x / 3; }"),
        ("cases.csv", &format!("x,flag\n{}", "1,TRUE\n1,TRUE\n-2.5e300,no\n".repeat(40))),
        (
            "w.toml",
            r#"
            [steps.nap]
            sources = ["nap.c"]
            params = ["x: f64"]
            returns = "f64"
            trust = true
            [workflow]
            run = [
              { fan = '(x: f64, flag: bool) in table("cases.csv")', run = [
                'record("thirds.csv", x, flag, third = nap(x))', 'print("{x:e}")',
              ] },
              "same = 0",
              { for = '(third: f64, x: f64) in table("thirds.csv")', run = [
                { if = "third == x / 3.0", run = ["same += 1"] },
              ] },
              'print("{same} read back")',
              { pipe = '(flag: bool) in table("thirds.csv")', run = ['record("{flag}.csv", flag)'] },
            ]"#,
        ),
    ]);
    case.henson("convert w.toml -o w.hwl").succeeds();
    let schedule = case.henson("explain w.toml");
    assert!(schedule.stdout.contains("fan (x, flag) in table(\"cases.csv\"):"), "{schedule:?}");
    case.henson("explain w.hwl").prints(&schedule.stdout);
    case.henson("graph w.hwl -o w.svg").succeeds();

    let program = case.build("w.toml", Mpi::Mpich);
    let printed = "1e0\n1e0\n-2.5e300\n".repeat(40) + "120 read back";
    program.run("--threads 1").prints(&printed);
    let thirds = case.read("thirds.csv");
    assert!(thirds.starts_with("x,flag,third\n1.0,true,0.3333333333333333\n"), "{thirds}");
    assert_eq!(case.read("false.csv"), format!("flag\n{}", "false\n".repeat(40)));
    for (ranks, arguments) in [(1, "--threads 4"), (3, "--journal j"), (2, "--journal j --resume")]
    {
        program.on(ranks, arguments).prints(&printed);
        assert_eq!(case.read("thirds.csv"), thirds);
    }
    // Equal rows are items of their own, so one more of them is not taken from the journal.
    case.shell("sed -i '2i 1,yes' cases.csv").succeeds();
    program.run("--journal j --resume").succeeds().says("reused 120 of 121");
}

#[test]
fn in_a_group_one_rank_reads_and_one_records() {
    let case = Case::new(&[
        ("cases0.csv", "n\n1\n2\n3\n"),
        (
            "crash.c",
            r#"
            #include <stdio.h>
            #include <stdlib.h>
            int main(int argc, char** argv) { if (argc > 1 && !fopen(argv[1], "r") && fopen(argv[1], "w")) abort(); }"#,
        ),
        (
            "w.hwl",
            r#"
            param clash = false
            crash = ./crash.c tried$n
                retry = 1
            world:
                fan (n: i64) in table("cases{rank}.csv") ranks 1:
                    record("items.csv", n)
                    crash
                choice:
                    fan (n: i64) in table("missing.csv") ranks 1:
                        print("{n}")
                    record("group.csv", ranks = allreduce(sum, 1))
                if clash:
                    record("group.csv", size)
            "#,
        ),
    ]);
    let program = case.build("w.hwl", Mpi::Mpich);
    program.on(2, "").prints("");
    assert_eq!(case.read("items.csv") + &case.read("group.csv"), "n\n1\n2\n3\nranks\n2\n");
    program.on(2, "clash=true").fails("its columns are `ranks`, and this row has `size`");
}

#[test]
fn functions_on_text_and_numbers() {
    let case = Case::new(&[
        ("a[1]*/x.dat", "1.5D+03\n"),
        ("a1/x.dat", "2"),
        ("a1/.hidden.dat", "3"),
        ("bad.log", "Energy = 1\nEnergy = ******\nSteps: none of 100\n"),
        (
            "w.hwl",
            r#"
            param label = ""
            flow log(x: f64) -> y: f64:
                y = x + 1.0
            flow read(text: str) -> same: str:
                same = text
            run:
                if label != "":
                    print("{}", number("bad.log", label))
                table = "a[1]*"
                print("{} {}", glob("{table}/*.dat"), glob("a*/*.dat"))
                print("{} {}", parse(f64, lines("{table}/x.dat")[0]), parse(i32, " 12\n"))
                print("{} {} {}", split("a,,b", ","), split(" a \t b", " "), linspace(0, 1, 11)[2..5])
                print("{:.3} {} {} {}", exp(1), pow(2, 10), sin(0.0) + cos(0.0), isnan(sqrt(-1.0)))
                print("{} {} {} {}", floor(-1.5), round(2.5), log(1.0), read("{kept}"))
                print("{}", number("huge.log", "Total energy"))
                fan i in 0..1:
                    print("{}", len(glob("runs/*/out")))
            "#,
        ),
    ]);
    let program = case.build("w.hwl", Mpi::None);
    // The label lies across two blocks of the search, and the hole before it takes no disk.
    let huge = "truncate -s $((20 * 1024 * 1024 * 1024 - 5)) huge.log && echo ' Total energy: 1.5-103' >> huge.log";
    case.shell(&format!("{huge} && mkdir -p runs/1")).succeeds();
    let printed = r#"["a[1]*/x.dat"] ["a1/x.dat", "a[1]*/x.dat"]
1500 12
["a", "", "b"] ["a", "b"] [0.2, 0.3, 0.4]
2.718 1024 1 true
-2 3 2 {kept}
"#;
    program.run("--journal j").prints(&format!("{printed}{}\n0", 1.5e-103));
    case.shell("touch runs/1/out").succeeds();
    program.run("--journal j --resume").prints(&format!("{printed}{}\n1", 1.5e-103));
    case.shell("rm huge.log").succeeds();
    program.run("label=Energy").fails("`******` is how Fortran prints a number");
    program.run("label=Steps").fails("`none of 100` comes in place of a number");
    program.run("label=Mass").fails("`bad.log` does not have the label `Mass`");
}

#[test]
fn a_sweep_in_rust() {
    let case = Case::new(&[
        ("cases.csv", CASES),
        ("scale.txt", "3\n"),
        (
            "w.rs",
            r#"
            fn round(x: f64) -> f64 { x }

            #[henson::workflow]
            mod sweep {
                use super::*;

                #[pure]
                fn energy(density: f64, scale: f64) -> f64 { density * scale }

                #[main]
                fn run() {
                    let stem = "scale";
                    let scale = henson::parse(f64, henson::read("{stem}.txt"));
                    #[fan]
                    for (name, density) in henson::table::<(String, f64)>("cases.csv") {
                        let energy = energy(density, scale);
                        henson::record("results.csv", name, density, energy);
                        henson::record("more.csv", same = round(density), upper = name.to_uppercase());
                    }
                }
            }

            fn main() -> std::process::ExitCode { sweep::main() }"#,
        ),
    ]);
    case.build("w.rs", Mpi::None).always_prints("", "");
    assert_eq!(case.read("results.csv"), RESULTS);
    assert!(case.read("more.csv").starts_with("same,upper\n0.5,LOW\n"));
}
