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
            pipe i in 0..4:
                if i > 0:
                    j = misuse(n, how)
                validate(n)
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
        for construct in ["row", "for", "nested", "pipe", "global"] {
            for (how, threads) in [(0, 2), (0, 4), (1, 4), (2, 2), (3, 4)] {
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
        program
            .run(&format!("case=choice how={how} --threads 4"))
            .prints("checked\nchecked\ncaught");
        let run = program.run(&format!("case=nested how={how} --threads 4 --keep-going"));
        run.fails("4 of the fan's items failed").wrote(&"checked\n".repeat(4));
    }
    program.run("case=crash how=1 --threads 2").fails("Assertion `n > 0").wrote("slept 60");
    program.run("case=crash how=2 --threads 2").fails("segmentation fault").wrote("slept 60");

    let sums = "0 1 2 3 4 5 6 7 7 [1, 1, 1, 1, 1, 10, 1, 1]\n0 1 2 3 4 5 6 7 6";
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
