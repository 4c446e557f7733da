//! Random workflows, under random delays and failures, against a plain sequential evaluation.

mod evaluate;
pub mod program;

use evaluate::evaluate;
use henson_tests::{Case, Mpi, Run};
use program::{Random, Statement};

/// Each workflow has a seed of its own, from this one on. `HENSON_SEED` tries others.
const SEED: u64 = 61;
const WORKFLOWS: u64 = 24;
/// Each runs so often that its small constructs are also run in place, or split evenly.
const ROUNDS: i64 = 12;

/// The seed of a run says whether steps sleep at random (1), whether some fail (2), and whether all are
/// slow enough to move to other ranks (4).
const STEPS: &str = r#"
    #include <time.h>
    #include <unistd.h>
    #include <cstdio>
    #include <stdexcept>
    #include <string>
    long mix(long a, long b, long seed) {
      timespec now;
      clock_gettime(CLOCK_MONOTONIC, &now);
      unsigned long delay = now.tv_nsec * 0x9e3779b97f4a7c15UL >> 56;
      if (seed & 4 || (seed & 1 && delay < 64)) usleep(seed & 4 ? 300 + delay : delay);
      long value = (a * 31 + b * 17 + seed) % 1009;
      if (value % 16 == 0) printf("mix %ld %ld\n", a, b);
      if (value % 16 == 1) fprintf(stderr, "note %ld %ld\n", a, b);
      if (seed & 2 && value < 12) throw std::runtime_error("bad " + std::to_string(a) + " " + std::to_string(b));
      return value;
    }
    void bump(long* x, long by, long seed, long n) { for (long i = 0; i < n; ++i) x[i] = mix(x[i], by, seed); }
    void bump_rows(long* x, long by, long seed, long m, long n, long ld) { for (long j = 0; j < m; ++j) bump(x + j * ld, by, seed, n); }
    void stir(long* x, long by, long seed) { *x = mix(*x, by, seed); }
    static long tallied, recounted;
    long tally(long x, long seed) { long before = tallied; tallied = mix(before, x, seed); return before; }
    long recount(long x, long seed) { long before = recounted; recounted = mix(before, x, seed); return before; }
    long announce(long x, long seed) { return mix(x, 1, seed); }"#;

const COUNT: &str = r#"
    use std::sync::atomic::{AtomicI64, Ordering};
    pub fn count(x: i64, _seed: i64) -> i64 {
        static COUNT: AtomicI64 = AtomicI64::new(0);
        eprintln!("note of count {x}");
        COUNT.fetch_add(1, Ordering::Relaxed)
    }"#;

/// Checks one run against the sequential evaluation, and gives it.
fn checked(
    program: &[Statement],
    (seed, rounds): (i64, i64),
    start: impl Fn(&str) -> Run,
    options: &str,
) -> Run {
    let arguments = format!("seed={seed} rounds={rounds} {options}");
    let expected = evaluate(program, seed, rounds);
    let run = start(&arguments);
    let notes: Vec<_> = run.stderr.lines().filter(|line| line.starts_with("note ")).collect();
    let failure = run.stderr.lines().find_map(|line| Some(line[line.find("bad ")?..].to_owned()));
    assert_eq!(
        (&run.stdout, notes.join("\n"), &failure, run.code),
        (
            &expected.text,
            expected.notes.join("\n"),
            &expected.failure,
            Some(failure.is_some().into())
        ),
        "{arguments}: {}",
        run.stderr
    );
    run
}

#[test]
fn any_schedule_gives_the_sequential_result() {
    let first = std::env::var("HENSON_SEED").map_or(SEED, |seed| seed.parse().unwrap());
    let generate =
        |seed: u64| program::generate(&mut Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let programs: Vec<_> = (first..first + WORKFLOWS).map(generate).collect();
    let script = program::script(&programs);
    let case = Case::new(&[("steps.cpp", STEPS), ("count.rs", COUNT), ("w.hwl", &script)]);
    let built = case.build("w.hwl", Mpi::Mpich);
    let schedule = built.run("--explain").stdout;
    for sign in [
        "side by side",
        "after 1",
        "items in parallel, on any rank",
        "each on ranks of its own",
        "reduces",
        "in order: an item",
        "in order: an item may use in `grid",
        "stages overlap, with items in flight for every thread",
        "at most 7 items in flight",
        "several items at once",
        "one item at a time: each may change",
        "an item may `break`",
        // These are a step with state in a `fan`, a `pipe` and a `parallel`.
        "may change the variable",
        "both use the variable",
        "shares the variable",
    ] {
        assert!(schedule.contains(sign), "no workflow has `{sign}`");
    }
    let mut failures = 0;
    let mut shared = 0;
    for (program, index) in programs.iter().zip(0..) {
        for (seed, threads) in [(0, 2), (1, 8), (2, 1), (2, 8), (3, 2)] {
            let options = format!("case={index} --threads {threads}");
            let run = checked(program, (seed, ROUNDS), |words| built.run(words), &options);
            failures += u64::from(run.code != Some(0));
        }
        let options = format!("case={index} --threads {} --log info", 1 + index % 2);
        let run =
            checked(program, (4 + index / 2 % 2 * 2, 2), |words| built.on(3, words), &options);
        shared +=
            u64::from(run.stderr.contains("it sent") && !run.stderr.contains("received 0 with"));
    }
    assert!((1..3 * WORKFLOWS).contains(&failures), "{failures} runs fail");
    assert!(shared > WORKFLOWS / 4, "only {shared} workflows use other ranks");
}
