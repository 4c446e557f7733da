//! Work that starts before its turn: nothing that it does or prints shows that it has.

use henson_tests::{Case, Mpi};

const STEPS: &str = r#"
    #include <sys/resource.h>
    #include <unistd.h>
    #include <cassert>
    #include <cstdio>
    #include <cstdlib>
    #include <iostream>
    #include <stdexcept>
    void validate(long n) { usleep(50000); puts("checked"); if (n <= 0) throw std::runtime_error("n must be positive"); }
    long nap(long ms) { usleep(1000 * ms); return ms; }
    void record(long a, long b, long n) { validate(n); }
    // With no positive `n` it hangs, fails an assertion, crashes or exits.
    long misuse(long n, long how) {
      if (how == 0) for (volatile long t = 0; t < 1; t = t + n) usleep(100);
      assert(n > 0 || how != 1);
      if (n <= 0 && how == 2) *(volatile int*)n = 0;
      if (n <= 0 && how == 3) exit(0);
      return 1;
    }
    // Its thread-local variable pins it to the main thread.
    long pinned(long n, long how) { static thread_local long calls; return ++calls + misuse(n, how); }
    long big(long i) { nap(1); printf("%ld ", i); return i == 5 ? 9223372036854775805L : 1; }
    void warn(long i) {
      nap((7 - i) % 4);
      fprintf(stderr, "c%ld ", i), printf("out%ld ", i), std::cerr << "cpp" << i << ' ';
    }
    void talk(long i, long lines) { for (long k = 0; k < lines; ++k) printf("%ld %0997ld\n", i, k); }
    int reopen() { return fprintf(freopen("errors", "w", stderr), "into a file"), fileno(stderr); }
    long peak() { rusage u; getrusage(RUSAGE_SELF, &u); return u.ru_maxrss / 1024; }"#;

const SCRIPT: &str = r#"
    param case = ""
    param how = 0
    param n = 0
    pure validate(n: i64) = ./s.cpp
    pure nap(ms: i64) -> i64 = ./s.cpp
    global record(a: i64, b: i64, n: i64) = ./s.cpp
    pure misuse(n: i64, how: i64) -> i64 = ./s.cpp
    global pinned(n: i64, how: i64) -> i64 = ./s.cpp
    pure big(i: i64) -> i64 = ./s.cpp
    pure warn(i: i64) = ./s.cpp
    pure talk(i: i64, lines: i64) = ./s.cpp
    global peak() -> i64 = ./s.cpp
    pure grumble = ./r.rs
    pure mutter(i: i64) = ./f.f90
    global reopen() -> i32 = ./s.cpp
    global shell(line: str)
        command = ["sh", "-c", "$line"]
    flow item(i: i64):
        if i == 0:
            validate(n)
        else:
            k = misuse(n, how)
    flow both():
        validate(n)
        k = misuse(n, how)
    flow fanned():
        fan i in 0..4:
            item(i)
    flow piped():
        pipe i in 0..4:
            if i > 0:
                j = misuse(n, how)
            validate(n)
    flow together():
        parallel:
            validate(n)
            k = misuse(n, how)
    flow meet(i: i64):
        shell(format("touch met{i}; timeout 50 sh -c 'until [ -e met0 -a -e met1 ]; do sleep 0.01; done'"))
    run:
        k = 0
        total = 0
        if case == "row":
            both
        else if case == "for":
            for i in 0..8:
                item(i)
        else if case == "nested":
            fan i in 0..4:
                both
        else if case == "elsewhere":
            fan i in 0..8:
                a = nap(300)
                if i > 2:
                    both
        else if case == "pipe":
            piped
        else if case == "pinned-pipe":
            pipe i in 0..4:
                if i > 0:
                    j = pinned(n, how)
                validate(n)
        else if case == "pinned-parallel":
            parallel:
                validate(n)
                k = pinned(n, how)
        else if case == "remote":
            fan i in 0..4:
                if i == 0:
                    validate(nap(2000) * how)
                else:
                    j = misuse(0, 2)
        else if case == "member":
            fan i in 0..2 ranks 1 + i:
                isolate = false
                if i == 0:
                    validate(nap(2000) * how)
                else:
                    j = misuse(0, 2)
        else if case == "command":
            shell("sleep 11; exit 7")
            k = misuse(0, 2)
        else if case == "global":
            a = nap(1)
            b = nap(60)
            record(a, b, n)
            k = misuse(n, how)
        else if case == "choice":
            choice:
                both
                for i in 0..8:
                    item(i)
                fanned
                piped
                together
                print("caught")
        else if case == "ensembles":
            choice:
                fan i in 0..2 ranks 1:
                    item(i)
                fan i in 0..2 ranks 1 + i:
                    item(i)
                fan i in 0..3 ranks 1:
                    isolate = false
                    item(i)
                print("caught")
        else if case == "recorded":
            fan i in 0..2 ranks 1:
                item(i)
        else if case == "items":
            fan i in 0..2:
                if i == 0:
                    piped
                else:
                    together
        else if case == "meet":
            fan i in 0..2:
                meet(i)
            shell("rm met?")
            choice:
                fan i in 0..2 ranks 1:
                    meet(i)
                print("caught")
        else if case == "crash":
            a = nap(60)
            print("slept {a}")
            k = misuse(n, how)
        else if case == "overflow":
            marks = zeros(i64, 8)
            for i in 0..8:
                choice:
                    run:
                        marks[i] += 1
                        total += big(i)
                    marks[i] += 10
            print("{total} {marks}")
            total = 0
            fan i in 0..8:
                choice:
                    total += big(i)
                    total -= 1
            print("{total}")
            total = 0
            fan i in 0..8:
                choice:
                    run:
                        marks[i] = 2
                        total += big(i)
                    marks[i] += 10
            print("{total} {marks}")
            total = 0
            fan i in 0..8:
                choice:
                    total += big(i)
                    shell("printf caught")
            print("{total}")
        else if case == "errors":
            fan i in 0..4:
                warn(i)
                grumble(i)
                mutter(i)
                shell(format("printf 'sh{i} ' >&2"))
        else if case == "reopen":
            print("{reopen}")
        else if case == "long":
            before = peak()
            fan i in 0..3:
                talk(i, 40000)
                shell("head -c 40000000 /dev/zero")
            if peak() - before > 24:
                fail("output stays in memory")
        else if case == "live":
            fan i in 0..3:
                shell(format("echo $((10 + {i})); until grep -q 1{i} seen; do sleep 0.01; done"))
    "#;

#[test]
fn running_ahead_is_never_seen() {
    let rust = r#"pub fn grumble(i: i64) { eprint!("rs{i} ") }"#;
    let fortran = "subroutine mutter(i)\n integer(8) i\n write(0, '(a, i1, a)', advance='no') 'f', i, ' '\nend\n";
    let case =
        Case::new(&[("s.cpp", STEPS), ("r.rs", rust), ("f.f90", fortran), ("w.hwl", SCRIPT)]);
    let program = case.build("w.hwl", Mpi::Mpich);

    // Each of these waits a second for the step that never ends, so they run together.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let run = program.on(3, "case=elsewhere --threads 2");
            run.fails("n must be positive").wrote("checked");
        });
        for construct in ["remote", "member"] {
            let program = &program;
            scope.spawn(move || {
                let run = program.on(3, &format!("case={construct} how=0 --threads 1"));
                run.fails("n must be positive").wrote("checked");
                assert!(!run.stderr.contains("misuse"), "{construct}: {run:?}");
                let run = program.on(3, &format!("case={construct} how=1 --threads 1"));
                run.fails("`misuse`: segmentation fault").says("rank");
                assert!(run.stdout.starts_with("checked\n"), "{construct}: {run:?}");
            });
        }
        // The process is idle for longer than a crash waits for a deadlocked one.
        scope.spawn(|| {
            let run = program.run("case=command --threads 2");
            assert!(!run.fails("`shell`").stderr.contains("misuse"), "{run:?}");
        });
        scope.spawn(|| {
            let run = program.on(2, "case=recorded how=0 --threads 1 --journal recorded");
            run.fails("n must be positive").wrote("checked");
        });
        for how in [0, 2] {
            let program = &program;
            scope.spawn(move || {
                let run = program.on(3, &format!("case=ensembles how={how} --threads 1"));
                run.prints(&format!("{}caught", "checked\n".repeat(3)));
            });
        }
        for construct in
            ["row", "for", "nested", "pipe", "global", "pinned-pipe", "pinned-parallel"]
        {
            for (how, threads) in [(0, 2), (0, 4), (1, 4), (2, 1), (2, 2), (3, 4)] {
                let arguments = format!("case={construct} how={how} --threads {threads}");
                let program = &program;
                scope.spawn(move || {
                    let run = program.run(&arguments);
                    assert_eq!(
                        (run.code, &*run.stdout),
                        (Some(1), "checked\n"),
                        "{arguments}: {run:?}"
                    );
                    run.says("n must be positive");
                    assert!(!run.stderr.contains("misuse"), "{arguments}: {run:?}");
                });
            }
        }
    });
    for how in 0..4 {
        let caught = format!("{}caught", "checked\n".repeat(5));
        program.run(&format!("case=choice how={how} --threads 4")).prints(&caught);
        program.on(2, &format!("case=choice how={how} --threads 2")).prints(&caught);
        let run = program.run(&format!("case=items how={how} --threads 4 --keep-going"));
        run.fails("2 of the fan's items failed").wrote("checked\nchecked");
        let run = program.run(&format!("case=nested how={how} --threads 4 --keep-going"));
        run.fails("4 of the fan's items failed").wrote(&"checked\n".repeat(4));
    }
    // Each of two items waits for the other, so both must run at once.
    for options in ["--threads 2 --keep-going", "--threads 2"] {
        program.on(2, &format!("case=meet {options}")).prints("");
        case.shell("rm met?").succeeds();
    }
    program.run("case=crash how=1 --threads 2").fails("Assertion `n > 0").wrote("slept 60");
    program.run("case=crash how=2 --threads 2").fails("segmentation fault").wrote("slept 60");

    let sums = "0 1 2 3 4 5 6 7 7 [1, 1, 1, 1, 1, 10, 1, 1]\n0 1 2 3 4 5 6 7 6\n\
        0 1 2 3 4 5 6 7 7 [2, 2, 2, 2, 2, 20, 2, 2]\n0 1 2 3 4 5 caught6 7 7";
    program.always_prints("case=overflow", sums);
    program.on(3, "case=overflow --journal journal").prints(sums);

    let errors: String = (0..4).map(|i| format!("c{i} cpp{i} rs{i} f{i} sh{i} ")).collect();
    for run in [program.run("case=errors --threads 4"), program.on(3, "case=errors --threads 1")] {
        assert_eq!(run.prints("out0 out1 out2 out3").stderr, errors);
    }

    program.run("case=reopen").prints("2");
    assert_eq!(case.read("errors"), "into a file");

    let launcher = Mpi::Mpich.launcher(3).join(" ");
    let sum = |start: &str| {
        let line = format!("{{ {start} case=long || echo failed; }} | cksum");
        case.shell(&line).succeeds().stdout.clone()
    };
    let name = &program.name;
    let expected = sum(&format!("{name} --sequential"));
    assert_eq!(sum(&format!("{name} --threads 3")), expected);
    assert_eq!(sum(&format!("{launcher} {name} --threads 1")), expected);

    // Each item waits until its own line has left the job.
    for (launcher, options) in [("", "3"), ("", "3 --journal live"), (&launcher, "1")] {
        case.shell(&format!("timeout 60 {launcher} {name} case=live --threads {options} > seen"))
            .succeeds();
        assert_eq!(case.read("seen"), "10\n11\n12\n");
    }
}

#[test]
fn a_pipe_in_a_choice_keeps_its_collectives_matched() {
    let script = r#"
        param last = 0
        pure square(i: i64) -> i64 = ./square.c
        world:
            choice:
                pipe i in 0..4:
                    a = allreduce(sum, i)
                    b = square(a + rank)
                    c = allreduce(sum, b)
                    if i == last:
                        fail("enough")
                    if rank == 0:
                        print("{c}")
                if allreduce(sum, 1) == size && rank == 0:
                    print("caught")
        "#;
    let case =
        Case::new(&[("square.c", "long square(long i) { return i * i; }"), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    program.on(2, "last=9 --threads 2").prints("1\n13\n41\n85");
    program.on(2, "last=2 --threads 2").prints("1\n13\ncaught");
}

#[test]
fn a_pipes_collectives_match_when_only_some_ranks_are_in_a_choice() {
    let script = r#"
        pure square(i: i64) -> i64 = ./square.c
        flow sums():
            pipe i in 0..4:
                a = allreduce(sum, i)
                b = square(a + rank)
                c = allreduce(sum, b)
                if rank == 0:
                    print("{c}")
        world:
            if rank == 0:
                choice:
                    sums
                    print("caught")
            else:
                sums
        "#;
    let case =
        Case::new(&[("square.c", "long square(long i) { return i * i; }"), ("w.hwl", script)]);
    case.build("w.hwl", Mpi::Mpich).on(2, "--threads 2").prints("1\n13\n41\n85");
}

#[test]
fn explain_says_what_a_choice_keeps_in_order() {
    let case = Case::new(&[]);
    let explain = |statements: &str| {
        let script = format!(
            "global work\n command = [\"true\"]\nrun:\n n = 0\n{statements}\n print(\"{{n}}\")"
        );
        case.write("w.hwl", &script);
        case.henson("explain w.hwl")
    };
    let says = |statements: &str, remark: &str| {
        let run = explain(statements);
        assert!(run.succeeds().stdout.contains(remark), "{run:?}");
    };
    let fan = |ranks: &str, reduction: &str| {
        format!(" fan i in 0..4{ranks}:\n  choice:\n   run:\n    work\n    {reduction}\n   work")
    };
    let advice = "reduce that into `n` after it";
    says(&fan("", "n += i"), advice);
    explain(&fan(" ranks 1", "n += i")).fails(advice);
    for reduction in ["n += 1", "n = max(n, i)"] {
        says(&fan("", reduction), "items in parallel");
        says(&fan(" ranks 1", reduction), "items in parallel");
    }
    says(&format!(" n = 9223372036854775806\n{}", fan("", "n += 1")), advice);

    let inside = |head: &str| format!(" choice:\n  {head}:\n   work\n  work");
    says(&inside("fan i in 0..4"), "put the `choice` inside it or give it `ranks`");
    says(&inside("pipe i in 0..4"), "in order, since a `choice` is around it");
    says(&inside("fan i in 0..4 ranks 1"), "items in parallel");
}
