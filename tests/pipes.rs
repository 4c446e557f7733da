//! Pipes: how many items they have in flight, and that results, text and failures keep their order.

use crate::c;
use henson_tests::{Case, Mpi, Run};

#[test]
fn a_quick_pipe_keeps_its_order_and_ends_at_the_right_item() {
    let step = "long work(long i) { for (volatile long n = i % 5000 < 300 ? 3000 : 0; n--;) {} return i; }";
    let sim = c(
        r#"int main() { for (int t = 0; !henson_stop(); ++t) henson_save_int("t", t), henson_yield(); }"#,
    );
    let script = r#"
        param bad = -1
        sim = ./sim
            writes = ["t: i32"]
        pure work(i: i64) -> i64 = ./work.c
        run:
            total = 0
            pipe i in 0..20000:
                j = work(i)
                if j % 7 == 3:
                    skip
                if j % 1000 == 999:
                    print("{j}")
                total += work(j) * j / (j - bad)
            pipe while sim:
                sim
                total += t
                if t == 12345:
                    stop(sim)
            print("{total}")
        "#;
    let case = Case::new(&[("work.c", step), ("sim.c", &sim), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::None);
    let items = |end| (0..end).filter(|j: &i64| j % 7 != 3);
    let lines =
        |end| String::from_iter(items(end).filter(|j| j % 1000 == 999).map(|j| format!("{j}\n")));
    let total = items(20000).map(|j| j * j / (j + 1)).chain(0..=12345).sum::<i64>();
    program.always_prints("", &format!("{}{total}", lines(20000)));
    for threads in [1, 2, 4] {
        let run = program.run(&format!("bad=13999 --threads {threads}"));
        assert_eq!(run.fails("division by zero").stdout, lines(14000));
    }
}

/// `crowd` sleeps until `goal` calls have been under way at once, and gives the most that there have been.
const CROWD: &str = r#"
    static long inside, most;
    long crowd(long item, long goal) {
      long now = __atomic_add_fetch(&inside, 1, __ATOMIC_SEQ_CST);
      for (long seen = most; now > seen && !__atomic_compare_exchange_n(&most, &seen, now, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);) {}
      for (int naps = 0; naps < 2000 && __atomic_load_n(&most, __ATOMIC_SEQ_CST) < goal && item >= 2; ++naps) usleep(5000);
      usleep(1000 + item * 7919 % 3000);
      __atomic_sub_fetch(&inside, 1, __ATOMIC_SEQ_CST);
      return __atomic_load_n(&most, __ATOMIC_SEQ_CST);
    }
    long nap(long item, long micros) { usleep(micros); return item; }
    long hang(long item) { for (usleep(20000); item > 0;) usleep(1000); return item; }"#;

/// `sim STEPS LENGTH FAILING` fails at the step `FAILING`, and says on standard error how far it has come.
const SIM: &str = r#"
    int main(int argc, char** argv) {
      long length = atol(argv[2]);
      char* field = calloc(length, 1);
      int t = 0;
      for (; t < atoi(argv[1]) && !henson_stop(); ++t) {
        if (t == atoi(argv[3])) return 1;
        henson_save_int("t", t), henson_save_array("field", (unsigned char*)field, 1, length, 1), henson_yield();
      }
      return fprintf(stderr, "computed %d steps\n", t) < 0;
    }"#;

const DECLARATIONS: &str = r#"
param part = ""
param goal = 1
param steps = 200
param length = 8
param failing = -1
sim = ./sim $steps $length $failing
    writes = ["t: i32", "field: [u8]"]
pure crowd(item: i64, goal: i64) -> i64 = ./steps.c
    trust = true
global crowd_globally(item: i64, goal: i64) -> i64 = ./steps.c
    symbol = "crowd"
    trust = true
pure nap(item: i64, micros: i64) -> i64 = ./steps.c
    trust = true
pure hang(item: i64) -> i64 = ./steps.c
    trust = true
"#;

fn case(statements: &str) -> Case {
    let case = Case::new(&[("steps.c", &c(CROWD)), ("sim.c", &c(SIM)), ("run.hwl", statements)]);
    case.write("w.hwl", &(DECLARATIONS.to_owned() + &case.read("run.hwl")));
    case
}

fn numbers(end: i64) -> String {
    (0..end).map(|number| format!("{number}\n")).collect()
}

#[test]
fn a_stage_that_carries_nothing_takes_an_item_for_each_thread() {
    let case = case(
        r#"
        world:
            most = 0
            if part == "stages":
                pipe i in 0..steps:
                    seen = crowd(i, goal)
                    most = max(most, seen)
                    print("{i}")
            if part == "nested":
                pipe i in 0..steps:
                    print("{i}")
                    if i % 3 != 1:
                        most = max(most, crowd(i, goal))
            if part == "sim":
                pipe while sim:
                    sim
                    most = max(most, crowd(t as i64, goal))
                    print("{t}")
            if part == "sparse":
                pipe while sim:
                    sim
                    if t % 10 == 0:
                        most = max(most, allreduce(max, crowd(t as i64, goal)))
                    print("{t}")
            if part == "collective":
                pipe while sim:
                    sim
                    most = max(most, allreduce(max, crowd(t as i64, goal)))
                    if rank == 0:
                        print("{t}")
            if part == "depth":
                pipe i in 0..steps:
                    depth = 5
                    most = max(most, crowd(i, goal))
                    print("{i}")
            if part == "carried":
                pipe i in 0..steps:
                    most = crowd(i, most)
                    print("{i}")
            if part == "global":
                pipe i in 0..steps:
                    most = max(most, crowd_globally(i, goal))
                    print("{i}")
            if rank == 0:
                print("{most} at once")
        "#,
    );
    let program = case.build("w.hwl", Mpi::Mpich);
    for (part, steps, goal) in [
        ("stages", 200, 64),
        ("nested", 200, 64),
        ("sim", 200, 64),
        ("collective", 200, 64),
        ("sparse", 800, 64),
        ("depth", 20, 5),
        ("carried", 20, 1),
        ("global", 20, 1),
    ] {
        let run = program.run(&format!("--threads 64 part={part} steps={steps} goal={goal}"));
        // Once the main thread has run its last stage, it may work beside the thread that has its core.
        let has_spare = ["sim", "collective", "sparse"].contains(&part);
        let most = goal + i32::from(has_spare && run.stdout.ends_with("\n65 at once\n"));
        run.prints(&format!("{}{most} at once", numbers(steps)));
    }
    // Ranks with different numbers of threads agree on one order for their collectives.
    let line =
        |threads| format!("-n 1 {} --threads {threads} part=collective goal=8", program.name);
    let run = case.shell(&format!("timeout -s KILL 60 mpiexec.mpich {} : {}", line(8), line(9)));
    assert!(run.succeeds().stdout.starts_with(&numbers(200)), "{run:?}");
    assert!(run.stdout.ends_with("\n8 at once\n") || run.stdout.ends_with("\n9 at once\n"));

    let schedule = program.run("--explain").stdout;
    for remark in [
        "with items in flight for every thread",
        "several items at once",
        "one item at a time: each may change `most`",
        "one item at a time: it is global",
    ] {
        assert!(schedule.contains(remark), "{remark}: {schedule}");
    }
}

#[test]
fn large_items_keep_a_pipe_shallow() {
    let case = case(
        r#"
        global peak() -> i64 = ./peak.c
        run:
            total = 0
            pipe while sim:
                sim
                total += nap(field[0] as i64 + t as i64, if_first(t))
            print("{total} {}", peak() / (length / 1024))
        flow if_first(step: i32) -> micros: i64:
            micros = 0
            if step == 0:
                micros = 1500000
        "#,
    );
    let peak = "#include <sys/resource.h>\nlong peak() { struct rusage u; getrusage(RUSAGE_SELF, &u); return u.ru_maxrss; }";
    case.write("peak.c", peak);
    // Two threads have room for two more of these copies, beside the three items that overlap the stages.
    let run = case.build("w.hwl", Mpi::None).run("--threads 2 steps=12 length=100000000");
    let copies = run.succeeds().stdout.trim().strip_prefix("66 ").unwrap().parse().unwrap();
    assert!((2..=5).contains::<i32>(&copies), "{run:?}");
}

#[test]
fn a_stop_finds_the_controller_equally_far_ahead_on_any_threads() {
    let pipe = |keys| {
        format!(
            "  pipe while sim:\n{keys}   sim\n   seen = nap(t as i64, 2000)\n   print(\"{{seen}}\")\n   if seen == 20:\n    stop(sim)\n"
        )
    };
    let case = case(&format!(
        "run:\n if part == \"deep\":\n{} else:\n{}",
        pipe("   depth = 8\n"),
        pipe("")
    ));
    let program = case.build("w.hwl", Mpi::None);
    for threads in [1, 2, 64] {
        for (part, steps) in [("plain", 22), ("deep", 27)] {
            let run = program.run(&format!("--threads {threads} part={part}"));
            run.prints(&numbers(21)).says(&format!("computed {steps} steps"));
        }
    }
    assert!(program.run("--explain").stdout.contains("at most 3 items in flight, since stage"));
}

#[test]
fn the_items_before_a_failure_end_and_later_ones_do_not_hide_it() {
    let case = case(
        r#"
        world:
            if part == "hang":
                pipe i in 0..20:
                    if allreduce(sum, hang(i)) == 0:
                        fail("the first item is bad")
            pipe while sim:
                sim
                seen = nap(t as i64, 3000) * (goal - t as i64) / (goal - t as i64)
                total = allreduce(max, seen)
                if rank == 0:
                    print("{total}")
        "#,
    );
    let program = case.build("w.hwl", Mpi::Mpich);
    let printed = |run: &Run| run.stdout.lines().filter(|line| line.parse::<i64>().is_ok()).count();
    for (ranks, threads) in [(1, 1), (1, 2), (1, 16), (2, 2), (2, 16)] {
        let run = |arguments| program.on(ranks, &format!("--threads {threads} {arguments}"));
        for (arguments, cause) in [("goal=50", "division by zero"), ("goal=-1 failing=50", "sim")] {
            let run = run(arguments);
            assert!(
                run.fails(cause).stdout.starts_with(&numbers(50)) && printed(&run) == 50,
                "{run:?}"
            );
        }
        run("part=hang").fails("the first item is bad");
    }
}
