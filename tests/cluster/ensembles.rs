//! Fans whose items have ranks of their own.

use crate::c;
use henson_tests::{BOTH, Case, Mpi};

/// An MPI program that knows nothing of workflows.
const PLAIN: &str = r#"
    #include <mpi.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    static int starts;
    int main(int argc, char** argv) {
      int rank, size, sum, seed = atoi(argv[1]), bad = seed == 2 && argc > 2;
      MPI_Init(&argc, &argv);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      MPI_Comm_size(MPI_COMM_WORLD, &size);
      if (bad && !strcmp(argv[2], "all")) return 3;
      if (bad && !strcmp(argv[2], "abort")) MPI_Abort(MPI_COMM_WORLD, 4);
      if (bad && rank == 1 && !strcmp(argv[2], "one")) return 5;
      int own = seed + rank;
      MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
      if (bad && rank == 1 && !strcmp(argv[2], "late")) return MPI_Finalize(), 6;
      if (bad && rank == 0 && !strcmp(argv[2], "late")) sleep(4);
      if (rank == 0) {
        printf("size %d sum %d start %d\n", size, sum, ++starts);
        fprintf(stderr, "seed %d\n", seed);
        fclose(fopen("here", "w"));
      }
      return MPI_Finalize();
    }
    "#;

const SWEEP: &str = r#"
    param widths = [2, 1, 3, 2, 2]
    model = ./plain $seed $fault()
        workdir = "runs/$seed"
        stdout = "out"
        stderr = "err"
    run:
        fan seed in 0..len(widths) ranks widths[seed]:
            model
        print("done")
    "#;

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn unmodified_programs_are_members() {
    let case = Case::new(&[("plain.c", PLAIN), ("w.hwl", SWEEP)]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        for ranks in [3, 4] {
            case.shell("rm -rf runs").succeeds();
            program.on(ranks, "").prints("done");
            let expected = "size 2 sum 1 start 1\nsize 1 sum 1 start 1\nsize 3 sum 9 start 1\nsize 2 sum 7 start 1\nsize 2 sum 9 start 1";
            case.shell("cat runs/*/out runs/*/here").prints(expected);
            assert_eq!(case.read("runs/3/err"), "seed 3\n");
        }
        program.run("widths=1,1").prints("done");
        assert_eq!(case.read("runs/1/out"), "size 1 sum 1 start 1\n");
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn faults_are_named_and_nothing_hangs() {
    let case = Case::new(&[("plain.c", PLAIN), ("w.hwl", SWEEP)]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        program.on(2, "").fails("item 2 of the ensemble needs 3 ranks, but the job has only 2");
        assert!(!case.folder.join("runs").exists());
        program.on(2, "widths=1,0").fails("item 1 of the ensemble has `ranks` 0");
        program.on(3, "fault=all").fails("item 2 of the ensemble: puppet `model` returned 3");
        program
            .on(3, "fault=one")
            .fails("puppet `model` returned 5; the item's other ranks are waiting");
        for (fault, cause) in [
            ("abort", "puppet `model`: it called `MPI_Abort` with code 4"),
            ("late", "rank 1: puppet `model` returned 6"),
        ] {
            case.shell("rm -r runs").succeeds();
            program
                .on(3, &format!("fault={fault} --keep-going"))
                .fails("1 of the fan's items failed")
                .says(cause);
            assert_eq!(case.read("runs/4/out"), "size 2 sum 9 start 1\n");
        }
        case.shell("rm -r runs").succeeds();
    }
}

const WALKER: &str = r#"
    int main() {
      int i, rank; double* base; size_t size, count, stride;
      henson_load_int("i", &i);
      henson_load_array("base", (void**)&base, &size, &count, &stride);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      for (int t = 0; t < 3; ++t) {
        base[1] += i + rank;
        henson_save_double("x", base[1]);
        henson_yield();
      }
    }"#;

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn an_ensemble_in_a_group_shares_its_results() {
    let source = c(r#"int main() {
      static double base[2]; int others;
      MPI_Comm_remote_size(henson_get_intercomm("other"), &others);
      for (int t = 0; t < 2; ++t) { base[1] = 100 * t + others; henson_save_array("base", base, 8, 2, 8); henson_save_double("x", -1); henson_yield(); }
    }"#);
    let workflow = r#"
        source = ./source
            writes = ["base: [f64]", "x: f64"]
        walker = ./walker
            reads = ["i: i32", "base: [f64]"]
            writes = ["x: f64"]
        team while source:
            source
            ends = zeros(f64, 3)
            count = 0
            fan i in 0..3 ranks 2:
                last = 0.0
                while walker:
                    walker
                    last = allreduce(sum, x)
                ends[i] = last
                count += size
            print("{rank} of {size}: {ends:?} {count} {x} {}", base[1])
        other:
            ranks = 1
            print("other")
        "#;
    let case = Case::new(&[("source.c", &source), ("walker.c", &c(WALKER)), ("w.hwl", workflow)]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        for size in [2, 4] {
            let lines = (0..size).map(|rank| format!("{rank} of {size}: [5.0, 11.0, 17.0] 6 -1 1\n{rank} of {size}: [205.0, 211.0, 217.0] 6 -1 101\n"));
            program.on(size + 1, "").prints_sorted(&(lines.collect::<String>() + "other"));
        }
        program.on(2, "").fails("needs 2 ranks, but the group `team` has only 1");
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn ensembles_nest_and_a_choice_undoes_them() {
    let workflow = r#"
        run:
            totals = zeros(i64, 2)
            fan i in 0..2 ranks 3:
                inner = zeros(i64, 3)
                fan j in 0..3 ranks 1 + j % 2:
                    inner[j] = allreduce(sum, 10 * i + rank + 1)
                print("item {i} rank {rank} {inner:?}")
                totals[i] = sum(inner)
            choice:
                fan i in 0..2 ranks 2:
                    totals[i] = 0
                    if i == 1 && rank == 1:
                        fail("no")
                print("{totals:?}")
        "#;
    let case = Case::new(&[("w.hwl", workflow)]);
    let item =
        |i, inner| (0..3).map(|rank| format!("item {i} rank {rank} {inner}\n")).collect::<String>();
    let expected = item(0, "[1, 3, 1]") + &item(1, "[11, 23, 11]") + "[5, 45]";
    for mpi in BOTH {
        case.build("w.hwl", mpi).on(4, "").prints(&expected);
    }
    case.henson("run w.hwl --mpi mpich").prints(&expected);
    // Each item now has processes of its own, which start those of the inner items.
    case.build("w.hwl", Mpi::Mpich).on(4, "--keep-going").prints(&expected);
}

#[test]
fn one_rank_each_needs_no_mpi() {
    let counter = c("int main(int n, char** words) { static int calls; printf(\"%s %d\\n\", words[1], ++calls); }").replace("context.h", "data.h");
    let case = Case::new(&[
        ("count.c", &counter),
        ("w.hwl", "count = ./count $i\nrun:\n fan i in 0..2 ranks 1:\n  count\n  count"),
    ]);
    case.build("w.hwl", Mpi::None).run("").prints("0 1\n0 2\n1 1\n1 2");
}

#[test]
fn rust_has_ensembles_and_costs_too() {
    let source = r#"
        #[henson::workflow]
        mod sweep {
            use henson::mpi::traits::*;

            #[machine(hosts = "no-such-host")]
            fn elsewhere();

            #[pure(cost = { elsewhere = "never" })]
            fn square(x: i64) -> i64 {
                x * x
            }

            #[puppet(writes = ["ranks: i32"])]
            fn member() {
                henson::puppet::save("ranks", henson::puppet::world().size());
            }

            #[main]
            fn run() {
                let mut total = 0;
let mut widths = vec![0; 3];
                #[fan]
                for i in 0..1000 {
                    total += square(i);
                }
                #[fan(ranks = "i + 1")]
                for i in 0..3 {
                    member.proceed();
                    widths[i] = ranks as i64;
                }
                println!("{total} {widths:?}");
            }
        }

        fn main() -> std::process::ExitCode {
            sweep::main()
        }
        "#;
    let case = Case::new(&[("sweep.rs", source)]);
    let program = case.build("sweep.rs", Mpi::Mpich);
    for _ in 0..2 {
        let run = program.on(3, "--journal j --resume");
        assert!(
            !run.prints("332833500 [1, 2, 3]").stderr.contains("does not record"),
            "{}",
            run.stderr
        );
    }
}
