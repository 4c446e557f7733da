//! Random workflows, under random delays and failures, against a plain sequential evaluation.

mod evaluate;
mod program;

use henson_tests::{Case, Mpi};
use program::Random;

/// `HENSON_SEED` tries other workflows than these.
const SEED: u64 = 1;
const WORKFLOWS: usize = 16;
const RUNS: u64 = 4;

const STEPS: &str = r#"
    use std::sync::atomic::{AtomicU64, Ordering};
    static TICKS: AtomicU64 = AtomicU64::new(0);
    pub fn mix(a: i64, b: i64, seed: i64) -> Result<i64, String> {
        let tick = TICKS.fetch_add(0x9e37_79b9_7f4a_7c15, Ordering::Relaxed) >> 56;
        if seed % 2 == 1 && tick < 64 { std::thread::sleep(std::time::Duration::from_micros(tick)) }
        let value = (a * 31 + b * 17 + seed).rem_euclid(1009);
        if value % 16 == 0 { println!("mix {a} {b}") }
        if seed > 1 && value < 12 { Err(format!("bad {a} {b}")) } else { Ok(value) }
    }
    pub fn bump(x: &mut [i64], by: i64, seed: i64) -> Result<(), String> {
        x.iter_mut().try_for_each(|x| mix(*x, by, seed).map(|value| *x = value))
    }
    pub fn effect(x: i64) -> i64 {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        eprintln!("effect {x}");
        COUNT.fetch_add(1, Ordering::Relaxed) as i64
    }"#;

#[test]
fn any_schedule_gives_the_sequential_result() {
    let mut random =
        Random(std::env::var("HENSON_SEED").map_or(SEED, |seed| seed.parse().unwrap()));
    let programs: Vec<_> = (0..WORKFLOWS).map(|_| program::generate(&mut random)).collect();
    let case = Case::new(&[("steps.rs", STEPS), ("w.hwl", &program::script(&programs))]);
    let schedule = case.henson("explain w.hwl").succeeds().stdout.clone();
    for sign in [
        "side by side",
        "after 1",
        "items in parallel",
        "reduces",
        "in order: an item",
        "stages overlap",
    ] {
        assert!(schedule.contains(sign), "no workflow has `{sign}`");
    }
    let (built, mut failures) = (case.build("w.hwl", Mpi::None), 0);
    for (index, program) in programs.iter().enumerate() {
        for seed in 0..RUNS {
            let expected = evaluate::evaluate(program, seed as i64);
            failures += usize::from(expected.failure.is_some());
            for threads in [1, 2, 8] {
                let arguments = format!("case={index} seed={seed} --threads {threads}");
                let run = built.run(&arguments);
                let effects: Vec<_> =
                    run.stderr.lines().filter(|line| line.starts_with("effect")).collect();
                let failure =
                    run.stderr.lines().find_map(|line| Some(line[line.find("bad ")?..].to_owned()));
                assert_eq!(
                    (&run.stdout, effects.join("\n"), &failure),
                    (&expected.text, expected.effects.join("\n"), &expected.failure),
                    "{arguments}"
                );
                assert_eq!(
                    run.code,
                    Some(i32::from(failure.is_some())),
                    "{arguments}: {}",
                    run.stderr
                );
            }
        }
    }
    assert!((1..WORKFLOWS * RUNS as usize / 2).contains(&failures), "{failures} runs fail");
}
