//! Random loop nests and blocks of statements, whose steps take from nanoseconds to tens of
//! microseconds. On one thread they run as plain loops, and that is the result to match.

use super::STEPS;
use crate::property::program::Random;
use henson_tests::{Case, Mpi};
use std::fmt::Write;

/// Each workflow has a seed of its own, from this one on. `HENSON_SEED` tries others.
const SEED: u64 = 7;
const WORKFLOWS: u64 = 16;

struct Writer {
    random: Random,
    text: String,
    /// The integers from 0 on that are in scope, and that the control flow knows.
    indices: Vec<String>,
    names: usize,
}

impl Writer {
    fn line(&mut self, depth: usize, line: &str) {
        writeln!(self.text, "{}{line}", "    ".repeat(depth)).unwrap();
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    /// An index below `limit`, which mostly follows the innermost loops.
    fn index(&mut self, limit: usize) -> String {
        let back = self.random.below(2) * self.random.below(self.indices.len());
        let near = &self.indices[self.indices.len() - 1 - back];
        let any = &self.indices[self.random.below(self.indices.len())];
        let shift = self.random.below(3);
        match self.random.below(9) {
            0 => format!("order[{near} % 48] % {limit}"),
            1 => format!("({near} * 2 + {any}) % {limit}"),
            2 => format!("max({} - {near} / 2, 0)", limit - 1),
            3 => format!("min({near} + {shift}, {})", limit - 1),
            4 => format!("{any} % {limit}"),
            5 if shift == 0 => format!("row[{near} % 48] % {limit}"),
            _ => format!("({near} + {shift}) % {limit}"),
        }
    }

    fn element(&mut self) -> String {
        match self.random.below(4) {
            0 => format!("row[{}]", self.index(48)),
            1 => format!("grid[{} % 12, {}]", self.indices[0].clone(), self.index(48)),
            _ => format!("grid[{}, {}]", self.index(12), self.index(48)),
        }
    }

    fn call(&mut self) -> String {
        format!("mix({}, {}, length, noise)", self.element(), self.element())
    }

    fn block(&mut self, depth: usize, loops: usize) {
        let known = self.indices.len();
        (0..1 + self.random.below(2)).for_each(|_| self.statement(depth, loops));
        self.indices.truncate(known);
    }

    fn statement(&mut self, depth: usize, loops: usize) {
        let name = self.name();
        let line = match self.random.below(12) {
            0..4 if loops < 3 => {
                let count = if loops == 1 { 1 + self.random.below(48) } else { 3 };
                self.line(depth, &format!("for {name} in 0..{count}:"));
                self.indices.push(name.clone());
                if self.random.below(3) == 0 && loops == 1 {
                    let from = self.index(48);
                    let call = format!("mix(grid[t % 12, {from}], {name}, length, noise)");
                    self.line(depth + 1, &format!("row[{name}] = {call}"));
                } else {
                    self.block(depth + 1, loops + 1);
                }
                self.indices.pop();
                return;
            }
            4 if depth < 5 => {
                let condition = self.index(5);
                self.line(depth, &format!("if {condition} > 1:"));
                return self.block(depth + 1, loops);
            }
            5 => {
                let line = format!("{name} = {}", self.index(48));
                self.indices.push(name);
                line
            }
            6 => {
                let [j, i, from] = [10, 44, 40].map(|limit| self.index(limit));
                let tile = format!("grid[{j}..{j} + 2, {i}..{i} + 4]");
                format!("blend({tile}, row[{from}..{from} + 8], length)")
            }
            7 => format!("total += {}", self.call()),
            8 => {
                let (call, target) = (self.call(), self.element());
                self.line(depth, &format!("{name} = {call}"));
                self.line(depth, &format!("if {name} < fails:"));
                self.line(depth + 1, &format!("fail(\"bad {{{name}}} in round {{t}}\")"));
                format!("{target} = {name}")
            }
            9 => format!("{} = {} % 1009 + {}", self.element(), self.call(), self.call()),
            _ => format!("{} = {}", self.element(), self.call()),
        };
        self.line(depth, &line);
    }

    fn loop_nest(&mut self) {
        self.line(1, "for t in 0..rounds:");
        let first = format!("grid[t % 12, {}] = {}", self.index(48), self.call());
        self.line(2, &first);
        (0..2).for_each(|_| self.block(2, 1));
    }

    /// Statements that each use some earlier ones, in a loop that carries their result.
    fn graph(&mut self) {
        self.line(1, "for t in 0..20 * rounds:");
        let mut values = vec!["total".to_owned(), "t".to_owned()];
        for _ in 0..3 + self.random.below(8) {
            let [a, b] = [2, values.len()].map(|among| values[self.random.below(among)].clone());
            let (name, weight) = (self.name(), 1 + self.random.below(3));
            let call = format!("mix({a}, {b}, {weight} * length / 4, noise)");
            let line = match self.random.below(4) {
                0 => format!("{name} = 1000000 / max({call} - fails, 0)"),
                1 => format!("{name} = mix({b}, 1, length / 4, noise) + {call}"),
                _ => format!("{name} = {call}"),
            };
            self.line(2, &line);
            values.push(name);
        }
        self.line(2, &format!("total = ({}) % 1000003", values.join(" + ")));
    }
}

fn script(first: u64) -> String {
    let mut flows = String::new();
    let mut cases = String::new();
    for case in 0..WORKFLOWS {
        let random = Random((first + case).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let text = format!(
            "flow case{case}(order: [i64]):
    grid = zeros(i64, 12, 48)
    row = zeros(i64, 48)
    total = 0\n"
        );
        let mut writer = Writer { random, text, indices: vec!["t".into()], names: 0 };
        if case % 4 == 3 {
            writer.graph()
        } else {
            writer.loop_nest()
        }
        writer.line(1, r#"print("{total} {row} {grid}")"#);
        flows += &writer.text;
        writeln!(cases, "    if case == {case}:\n        case{case}(order)").unwrap();
    }
    format!(
        "param case = 0
param rounds = 60
param length = 0
param noise = 0
param fails = -1
pure mix(a: i64, b: i64, length: i64, noise: i64) -> i64 = ./steps.c
local blend(inout to: [i64; _, _], m: i64 = shape(to)[0], n: i64 = shape(to)[1], ld: i64 = stride(to), from: [i64], count: i64 = len(from), length: i64) = ./steps.c
{flows}run:
    order = zeros(i64, 48)
    for i in 0..48:
        order[i] = i * i * 7 % 53
{cases}"
    )
}

#[test]
fn any_number_of_threads_gives_the_result_of_one() {
    let first = std::env::var("HENSON_SEED").map_or(SEED, |seed| seed.parse().unwrap());
    let case = Case::new(&[("steps.c", STEPS), ("w.hwl", &script(first))]);
    let built = case.build("w.hwl", Mpi::None);
    let overlapping = built.run("--explain").stdout.matches("by dependences").count() as u64;
    assert!(overlapping > WORKFLOWS / 2, "only {overlapping} loops run by their dependences");
    let mut failures = 0;
    for index in 0..WORKFLOWS {
        for settings in [
            "rounds=400 noise=100",
            "length=1000 noise=20000",
            "length=1000 fails=1500",
            "length=20000 rounds=12 noise=100000 fails=3000",
        ] {
            let run = |threads| {
                let run = built.run(&format!("case={index} {settings} --threads {threads}"));
                (run.code, run.stdout, run.stderr)
            };
            let expected = run(1);
            failures += u64::from(expected.0 != Some(0));
            for threads in [2, 5] {
                assert!(run(threads) == expected, "case={index} {settings} --threads {threads}");
            }
        }
    }
    assert!((1..2 * WORKFLOWS).contains(&failures), "{failures} runs fail");
}
