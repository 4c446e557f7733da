//! Fans, loops and single steps under `run`.

use super::traffic;
use crate::c;
use henson_tests::{BOTH, Case, Mpi};

/// Steps that sleep, and report which process has run them.
const STEPS: &str = "
double slow(long i, long micros) { usleep(micros); return 1.0 / (3 + i); }
long process(long micros) { usleep(micros); return getpid(); }
void fill(long i, double* row, long n) { usleep(2000); printf(\"row %ld\\n\", i); for (long j = 1; j < n; ++j) row[j] += i * j; }
double total(const double* x, long n) { double sum = 0; usleep(2000); for (long j = 0; j < n; ++j) sum += x[j]; return sum; }
long busy(long x, long length) { for (volatile long n = length; n--;) {} return x; }
long where(long length) { return busy(getpid(), length); }
static long scale = 1;
void set_scale(long to) { scale = to; }
long scaled(long i) { usleep(3000); return i * scale; }";

const DECLARATIONS: &str = "
pure slow(i: i64, micros: i64) -> x: f64 = steps.c
pure process(micros: i64) -> pid: i64 = steps.c
local fill(i: i64, inout row: [f64], n: i64 = len(row)) = steps.c
pure total(x: [f64], n: i64 = len(x)) -> sum: f64 = steps.c
pure busy(x: i64, length: i64) -> y: i64 = steps.c
pure where(length: i64) -> pid: i64 = steps.c
global set_scale(to: i64) = steps.c
global scaled(i: i64) -> y: i64 = steps.c
flow distinct(pids: [i64]) -> count: i64:
    count = 0
    for i in 0..len(pids):
        is_new = true
        for j in 0..i:
            is_new = is_new && pids[j] != pids[i]
        if is_new:
            count += 1
";

fn case(run: &str) -> Case {
    let case = Case::new(&[("steps.c", &c(STEPS)), ("run.hwl", run)]);
    case.write("w.hwl", &(DECLARATIONS.to_owned() + &case.read("run.hwl")));
    case
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn results_are_the_same_on_any_number_of_ranks() {
    let case = case(
        r#"
        param n = 24
        param names = ["a", "bb", "ccc", "dddd", "eeeee", "ffffff"]
        flow smooth(input: [f64], inout output: [f64], by: f64):
            for i in 1..len(input) - 1:
                output[i] = by * total(input[i - 1..i + 2])
        run:
            grid = zeros(f64, n * 5000)
            grid[7] = 0.5
            sum = 0.0
            best = 0.0
            trail = ""
            fan i in 0..n:
                fill(i, grid[i * 5000..(i + 1) * 5000])
                x = slow(i, 100 * (i % 7))
                sum += x
                print("item {i} {x:.4}")
                best = max(best, x)
                trail = concat(trail, format("{i},"))
            columns = zeros(f64, n * 3)
            fan i in 0..n:
                for j in 0..3:
                    columns[j * n + i] = slow(i + j, 500) + grid[(i * 7919) % len(grid)]
            smoothed = zeros(f64, len(columns))
            smooth(columns, smoothed, 0.25)
            labels = copy(names)
            fan i in 0..len(names):
                labels[i] = format("{}={:.3}", names[i], slow(len(names[i]), 3000))
            all = total(grid)
            print("{sum:?} {best:?} {trail} {all:?} {smoothed:?} {labels:?}")
        "#,
    );
    let expected = case.build("w.hwl", Mpi::None).run("--sequential");
    assert_eq!(expected.succeeds().lines("row").len(), 24);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        for (ranks, threads) in [(1, 2), (2, 1), (3, 2), (5, 1)] {
            let run = program.on(ranks, &format!("-v --threads {threads}"));
            run.prints(&expected.stdout);
            assert!(traffic(&run).iter().skip(1).all(|[sent, ..]| *sent > 0), "{}", run.stderr);
        }
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn items_steps_and_stages_use_every_rank() {
    let case = case(
        r#"
        param part = ""
        run:
            pids = zeros(i64, 30)
            if part == "fan":
                fan i in 0..30:
                    pids[i] = process(10000)
            if part == "for":
                for i in 0..30:
                    pids[i] = process(10000)
            if part == "steps":
                pids = [process(200000), process(200000), process(200000)]
            if part == "pipe":
                pipe i in 0..10:
                    pids[3 * i] = process(20000)
                    pids[3 * i + 1] = process(20000)
                    pids[3 * i + 2] = process(20000)
            print("{}", distinct(pids))
        "#,
    );
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        for part in ["fan", "for", "steps", "pipe"] {
            program.on(3, &format!("part={part} --threads 1")).prints("3");
        }
        program.on(3, "part=fan --sequential").prints("1");
    }
}

#[test]
fn a_long_item_on_rank_0_starves_nobody() {
    // Rank 0 takes the first item, which ends only when the last one has run.
    let wait = c(
        "void item(long i) { if (i == 99) fclose(fopen(\"last\", \"w\")); while (i == 0 && access(\"last\", F_OK)) usleep(1000); }",
    );
    let case = Case::new(&[
        ("wait.c", &wait),
        (
            "w.hwl",
            "global item(i: i64) = wait.c\nrun:\n fan i in 0..100:\n  item\n print(\"done\")",
        ),
    ]);
    case.build("w.hwl", Mpi::Mpich).on(2, "--threads 1").prints("done");
}

#[test]
fn a_step_with_hidden_state_stays_with_it() {
    let case = case(
        "run:\n set_scale(10)\n sum = 0\n fan i in 0..20:\n  sum += scaled(i)\n print(\"{sum}\")",
    );
    let program = case.build("w.hwl", Mpi::Mpich);
    program.on(3, "--threads 1").prints("1900");
    assert!(program.run("--explain").stdout.contains("in order: `scaled` may change the variable"));
}

#[test]
fn only_what_is_needed_travels() {
    let case = case(
        r#"
        run:
            table = zeros(f64, 100000)
            data = zeros(f64, 60 * 10000)
            table[0] = 1.0
            for i in 0..60:
                data[i * 10000] = 1.0
            sums = zeros(f64, 60)
            fan i in 0..60:
                sums[i] = total(table) + total(data[i * 10000..(i + 1) * 10000]) + slow(0, 20000) * 0.0
            print("{}", sum(sums))
        "#,
    );
    let run = case.build("w.hwl", Mpi::Mpich).on(6, "-v --threads 1");
    let ranks = traffic(run.prints("120"));
    let table = 800_000;
    let data = 4_800_000;
    // The table goes down a tree, to each rank once. Each section goes to one rank.
    let received: u64 = ranks[1..].iter().map(|rank| rank[3]).sum();
    assert!((5 * table..5 * table + data).contains(&received), "{ranks:?}");
    assert!(ranks[0][3] < 20_000, "{ranks:?}");
}

#[test]
fn the_first_failure_is_the_same_on_any_number_of_ranks() {
    let case = case(
        r#"
        run:
            fan i in 0..12:
                x = slow(i, 20000 - 1500 * i)
                if i % 4 == 3 && x > 0.0:
                    fail("bad {i}")
                print("{i}")
            print("after")
        "#,
    );
    let program = case.build("w.hwl", Mpi::Mpich);
    for ranks in [1, 4] {
        let run = program.on(ranks, "--threads 1");
        assert_eq!(
            run.fails("error: bad 3\n  --> w.hwl:")
                .lines("")
                .iter()
                .filter(|line| line.parse::<u8>().is_ok())
                .count(),
            3
        );
        let run = program.on(ranks, "--threads 1 --keep-going");
        run.fails("3 of the fan's items failed")
            .says("item 3 (w.hwl:21): bad 3\n  item 7 (w.hwl:21): bad 7\n  item 11");
        assert!(
            run.stdout.starts_with("0\n1\n2\n4\n5\n6\n8\n9\n10\n") && !run.stdout.contains("after"),
            "{}",
            run.stdout
        );
    }
}

#[test]
fn commands_and_rust_steps_move_too() {
    let rust = "fn words(text: &str, mut extra: Vec<i64>) -> (String, Vec<i64>) {
        std::thread::sleep(std::time::Duration::from_millis(100));
        extra.push(text.len() as i64);
        (text.to_uppercase(), extra)
    }";
    let workflow = r#"
        pure words = words.rs
        global note(name: str)
            command = ["sh", "-c", "sleep 0.2; echo $$PPID > $name"]
        run:
            (a, x) = words("one", [1])
            (b, y) = words("three", [2])
            print("{a} {x:?} {b} {y:?}")
            parallel:
                note("first")
                note("second")
        "#;
    let case = Case::new(&[("words.rs", rust), ("w.hwl", workflow)]);
    let run = case.build("w.hwl", Mpi::Mpich).on(2, "-v --threads 1");
    assert_eq!(traffic(run.prints("ONE [1, 3] THREE [2, 5]"))[1][0], 2);
    assert_ne!(case.read("first"), case.read("second"));
}

#[test]
fn a_short_loop_that_runs_again_and_again_uses_other_ranks() {
    // Its first runs have no estimate, and go to other ranks in any case.
    let case = case(
        r#"
        run:
            home = where(0)
            pids = zeros(i64, 6)
            round = 0
            shared = 0
            while shared < 10 && round < 300000:
                round += 1
                for i in 0..6:
                    pids[i] = where(20000)
                if round > 200 && pids[5] != home:
                    shared += 1
            print("{shared}")
        "#,
    );
    case.build("w.hwl", Mpi::Mpich).on(2, "--threads 1").prints("10");
}

#[test]
fn short_loops_give_the_sequential_result_text_and_failure() {
    let case = case(
        r#"
        param cells = 9
        param length = 20000
        param bad = -1
        global same(x: i64, length: i64) -> y: i64 = steps.c
            symbol = "busy"
        run:
            u = zeros(i64, cells + 2)
            share = 0.0
            for round in 0..150:
                old = copy(u)
                for i in 1..cells + 1:
                    x = busy(old[i - 1] + 3 * old[i + 1] + round, length * ((i * round) % 5) / 2)
                    u[i] = (u[i] + x) % 1009
                    share += 1.0 / (1 + u[i]) as f64
                    if u[i] % 7 == 0:
                        print("{round} {i} {x}")
                    if round == bad && i > cells / 2:
                        fail("bad {i}")
                fan i in 1..cells + 1:
                    u[i] += same(i, length)
            print("{u} {share:?}")
        "#,
    );
    let program = case.build("w.hwl", Mpi::Mpich);
    for arguments in ["cells=9", "cells=2", "cells=700 length=500", "bad=12", "bad=100"] {
        let expected = program.run(&format!("{arguments} --sequential"));
        for (ranks, threads) in [(2, 1), (2, 2), (4, 1)] {
            let run = program.on(ranks, &format!("{arguments} --threads {threads}"));
            match expected.code {
                Some(0) => run.prints(&expected.stdout),
                _ => run.fails("error: bad 5").wrote(&expected.stdout),
            };
        }
    }
}
