//! Fans, pipes, graphs, choices and flows: that they overlap, and what they keep in order.

use crate::c;
use crate::steps::MEET;
use henson_tests::{BOTH, Case, Mpi};

#[test]
fn each_construct_overlaps_what_it_may() {
    let script = r#"
        pure meet = ./meet.rs
            trust = true
        global meet_globally = ./meet.rs
            symbol = "meet"
            trust = true
        global log(n: i64)
            command = "true"
        flow tree(levels: i64) -> met: bool:
            if levels == 0:
                met = meet(4)
            else:
                met = tree(levels - 1) & tree(levels - 1)
        param case = 0
        run:
            a = true
            b = true
            if case == 0:
                a = meet(2)
                log(1)
                b = meet(2)
            else if case == 1:
                a = meet_globally(2)
                b = meet(2)
            else if case == 2:
                for i in 0..3:
                    a = a & meet(3)
            else if case == 3:
                fan i in 0..3:
                    a &= meet_globally(3)
            else if case == 4:
                pipe i in 0..2:
                    if i == 1:
                        a = meet_globally(2)
                    if i == 0:
                        b = meet_globally(2)
            else if case == 5:
                parallel:
                    a = x && y
                    x = meet_globally(2)
                    y = meet_globally(2)
            else:
                a = tree(2)
            print("{case} {a} {b}")
        "#;
    let case = Case::new(&[("meet.rs", MEET), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::None);
    for construct in 0..7 {
        program
            .run(&format!("--threads 4 case={construct}"))
            .prints(&format!("{construct} true true"));
    }
}

#[test]
fn flows_divide_and_conquer_in_place() {
    let partition = "
        long partition(int* a, long n) {
          long low = 0;
          for (long i = 0; i < n; ++i)
            if (a[i] < a[n - 1] || i == n - 1) { int t = a[i]; a[i] = a[low]; a[low++] = t; }
          return low - 1;
        }
        void shift(const int* from, int* to, long n) { for (long i = 0; i < n; ++i) to[i] = from[i]; }";
    let script = r#"
        local partition(inout a: [i32], n: i64 = len(a)) -> i64 = ./p.c
        pure shift(from: [i32], out to: [i32; len(from)], n: i64 = len(from)) = ./p.c
        flow sort(inout a: [i32]):
            if len(a) > 1:
                middle = partition(a)
                sort(a[..middle])
                sort(a[middle + 1..])
        flow squares(n: i32, out table: [i32; n], out last: i32, inout calls: i64):
            fan i in 0..n:
                table[i] = i * i
            n -= 1
            last = table[n]
            calls += 1
        flow bump(inout x: i64) -> old: i64:
            old = x
            x += 10
        run:
            a = zeros(i32, 50000)
            for i in 0..len(a):
                a[i] = i * 7919 % len(a)
            sort
            wrong = 0
            for i in 0..len(a):
                wrong += (a[i] != i) as i64
            n = 4
            calls = 0
            squares
            shift(table[0..3], table[1..4])
            print("{wrong} {table} {last} {calls} {n}")
            print("{} {}", calls + bump(calls), calls)
        "#;
    let case = Case::new(&[("p.c", partition), ("w.hwl", script)]);
    case.build("w.hwl", Mpi::None).always_prints("", "0 [0, 0, 1, 4] 9 1 4\n2 11");
    assert!(
        case.henson("explain w.hwl").stdout.contains("side by side:\n      - sort(a[0..middle])")
    );
}

#[test]
fn choice_and_retry_put_values_back() {
    let rust = r#"
        use std::sync::atomic::{AtomicI32, Ordering};
        static CALLS: AtomicI32 = AtomicI32::new(0);
        pub fn flaky(x: &mut [i64], n: &mut i64) -> Result<(), &'static str> {
            (x[0], *n) = (x[0] + 1, *n + 1);
            if CALLS.fetch_add(1, Ordering::Relaxed) < 2 { Err("not yet") } else { Ok(()) }
        }"#;
    let script = r#"
        global flaky = ./f.rs
            retry = 2
        bad = ./bad
            retry = 1
        run:
            x = [10, 20, 30, 40]
            n = 0
            flaky
            total = 0
            fan i in 0..4:
                choice:
                    run:
                        x[i] = -1
                        total += 100
                        how = "first"
                        q = 1 / (i % 2)
                    how = "second"
                print("{i} {how}")
            print("{x} {n} {total}")
            choice:
                bad
                fail("no luck")
        "#;
    let bad = c(r#"int main() { puts("bad"); return 1; }"#);
    let case = Case::new(&[("f.rs", rust), ("bad.c", &bad), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::None);
    for threads in [1, 4] {
        let run = program.run(&format!("--threads {threads}"));
        run.fails("all 2 attempts failed, the last: no luck")
            .wrote("0 second\n1 first\n2 second\n3 first\n[11, -1, 30, -1] 1 200\nbad\nbad");
    }
}

#[test]
fn a_fan_checks_at_run_time_what_it_could_not_prove() {
    let script = r#"
        param places = [2, 0, 1]
        param late = false
        pure same(i: i64) -> i64 = ./same.c
        run:
            a = zeros(i64, 3)
            if late:
                fan i in 0..3:
                    a[same(places[i])] = i
            else:
                fan i in 0..3:
                    print("item {i}")
                    at = places[i]
                    a[at] = same(i)
            print("{a}")
        "#;
    let case = Case::new(&[("same.c", "long same(long i) { return i; }\n"), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::None);
    program.always_prints("", "item 0\nitem 1\nitem 2\n[1, 2, 0]");
    program.always_prints("late=true", "[1, 2, 0]");
    for late in [false, true] {
        program
            .run(&format!("late={late} places=1,0,1"))
            .fails("item 2 writes `a[1]`, which item 0 writes")
            .wrote("");
    }
    program.run("places=0,5,1").fails("index 5 is out of range").wrote("item 0\nitem 1");
}

#[test]
fn that_check_works_in_a_flow_with_a_result_and_in_a_pipe() {
    let script = r#"
        param places = [2, 0, 1]
        flow total() -> y: i64:
            a = zeros(i64, 3)
            fan i in 0..3:
                a[places[i]] = i
            y = sum(a)
        run:
            print("{total}")
            pipe k in 0..2:
                run:
                    b = zeros(i64, 3)
                    fan i in 0..3:
                        b[places[i]] = i + k
                    print("{b}")
        "#;
    let case = Case::new(&[("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::None);
    program.always_prints("", "3\n[1, 2, 0]\n[2, 3, 1]");
    program.run("places=1,0,1").fails("item 2 writes `a[1]`, which item 0 writes");
}

#[test]
fn a_choice_puts_back_a_param_that_it_is_the_first_to_use() {
    let script = r#"
        param direct = 1
        param by_name = 2
        flow set() -> by_name: i64:
            by_name = 20
        run:
            choice:
                run:
                    direct = 10
                    set
                    fail("no")
                print("{}", format("{direct}"))
            print("{by_name}")
        "#;
    Case::new(&[("w.hwl", script)]).build("w.hwl", Mpi::None).run("").prints("1\n2");
}

#[test]
fn many_puppets_and_parallel_steps_in_one_loop() {
    let each = |line: fn(usize) -> String| (0..20).map(line).collect::<String>();
    let script = format!(
        "pure same(i: i64) -> i64 = ./same.c\n{}run:\n t = 0\n for k in 0..2:\n{}  print(\"{{t}}\")\n",
        each(|i| if i < 8 { format!("p{i} = ./say.c {i} $k\n") } else { String::new() }),
        each(|i| format!(
            "  p{}\n  a{i} = same(t)\n  b{i} = same({i})\n  t = a{i} + b{i}\n",
            i % 8
        )),
    );
    let say = "#include <stdio.h>\nint main(int n, char** w) { printf(\"%s.%s \", w[1], w[2]); }\n";
    let same = "long same(long i) { return i; }\n";
    let pass = |k: usize| {
        let said: String = (0..20).map(|i| format!("{}.{k} ", i % 8)).collect();
        format!("{said}{}", 190 * (k + 1))
    };
    let case = Case::new(&[("say.c", say), ("same.c", same), ("w.hwl", &script)]);
    case.build("w.hwl", Mpi::None).always_prints("", &[pass(0), pass(1)].join("\n"));
}

#[test]
fn pure_puppets_run_beside_other_work() {
    let program = c(r#"int runs; int main(int argc, char** argv) {
        double* x; size_t size, n, stride; int k;
        henson_load_array("x", (void**)&x, &size, &n, &stride), henson_load_int("k", &k);
        printf("puppet %s run %d\n", argv[1], ++runs);
        henson_save_double("y", x[k] * 2);
        if (k == 1) exit(4);
    }"#);
    let script = r#"
        double = ./p $k
            effect = "pure"
            reads = ["x: [f64]", "k: i32"]
            writes = ["y: f64"]
            ok_codes = [4]
        run:
            x = [1.5, 2.5, 3.5]
            results = zeros(f64, 3)
            for k in 0..3:
                double
                results[k] = y + status(double) as f64
            print("{results}")
        "#;
    let case = Case::new(&[("p.c", &program), ("w.hwl", script)]);
    case.build("w.hwl", Mpi::None)
        .always_prints("", "puppet 0 run 1\npuppet 1 run 1\npuppet 2 run 1\n[3.0, 9.0, 7.0]");
    assert!(case.henson("explain w.hwl").stdout.contains("items in parallel"));
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_pipe_analyses_one_step_while_the_next_is_computed() {
    // The solver saves its array once. With `overlap`, it waits for the analysis of the step before to begin.
    let sim = c(r#"int main(int argc, char** argv) {
        double* x = malloc(2 * sizeof *x);
        char name[32];
        henson_save_array("x", x, sizeof *x, 2, sizeof *x);
        for (int t = 0; t < 6 && !henson_stop(); ++t) {
          sprintf(name, "began-%d", t - 1);
          while (t > 0 && *argv[1] == 't' && access(name, F_OK)) usleep(1000);
          x[0] = x[1] = t;
          MPI_Allreduce(MPI_IN_PLACE, x, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
          henson_save_int("t", t);
          henson_yield();
        }
        free(x);
    }"#);
    let step = c(r#"double analyse(const double* x, int t, int slow) {
        char name[32];
        sprintf(name, "began-%d", t), fclose(fopen(name, "w")), usleep(3000 * slow);
        return x[0] + x[1];
    }"#);
    let writer = c(
        r#"int main() { double* x; size_t n; int t; henson_load_array("x", (void**)&x, &n, &n, &n), henson_load_int("t", &t); return *x != t; }"#,
    );
    let script = r#"
        param overlap = false
        param last = 99
        sim = ./sim $overlap
            writes = ["t: i32", "x: [f64]"]
        check = ./check
            reads = ["t: i32", "x: [f64]"]
        pure analyse(x: [f64], t: i32, slow: i32) -> e: f64 = ./step.c
            trust = true
        world:
            seen = 0
            pipe while sim:
                sim
                seen += 1
                if t != 1 || overlap:
                    e = analyse(x, t, 1 + (t + rank) % 3)
                    total = allreduce(sum, e)
                    if rank == 0:
                        print("{t} {total}")
                check
                if t == last:
                    stop(sim)
            if rank == 0:
                print("saw {seen}")
        "#;
    let case =
        Case::new(&[("sim.c", &sim), ("step.c", &step), ("check.c", &writer), ("w.hwl", script)]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        for threads in [1, 3] {
            program
                .on(2, &format!("--threads {threads}"))
                .prints("0 0\n2 8\n3 12\n4 16\n5 20\nsaw 6");
        }
    }
    let program = case.build("w.hwl", Mpi::Mpich);
    program.always_prints("last=3", "0 0\n2 4\n3 6\nsaw 4");
    case.write("w.hwl", &case.read("w.hwl").replace("stop(sim)", "skip"));
    case.shell("rm began-*").succeeds();
    case.build("w.hwl", Mpi::Mpich)
        .run("overlap=true --threads 2")
        .prints("0 0\n1 2\n2 4\n3 6\n4 8\n5 10\nsaw 6");
}

#[test]
fn long_fans_and_pipes_take_memory_for_the_items_in_flight() {
    let steps = "#include <sys/resource.h>\nlong same(long i) { return i; }\nlong peak(void) { struct rusage u; getrusage(RUSAGE_SELF, &u); return u.ru_maxrss / 1024; }\n";
    let script = r#"
        pure same(i: i64) -> i64 = ./s.c
        global peak() -> i64 = ./s.c
        run:
            before = peak()
            total = 0
            fan i in 0..10000000:
                total += same(i)
            pipe i in 0..2000000:
                j = same(i)
                if j % 2 == 1:
                    skip
                total -= j
            print("{total} {}", peak() - before < 48)
        "#;
    let case = Case::new(&[("s.c", steps), ("w.hwl", script)]);
    case.build("w.hwl", Mpi::None).always_prints("", "48999996000000 true");
}

#[test]
fn reductions_keep_their_order_as_items_turn_cheap_and_dear() {
    let step = "double work(long i) { double x = i; for (long n = i % 100000 < 50 ? 20000 : 0; n--;) x = x * 0.999 + 1; return 1 / (1 + x); }";
    let script = "pure work(i: i64) -> x: f64 = work.c\nrun:\n total = 0.0\n fan i in 0..1000000:\n  total += work(i)\n print(\"{total:?}\")";
    let case = Case::new(&[("work.c", step), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    let expected = program.run("--sequential").succeeds().stdout.clone();
    program.always_prints("", &expected);
    program.on(3, "").prints(&expected);
}
