//! Random workflows, random statements and random damage, from a fixed seed.
//! `PROPTEST_RNG_SEED` and `PROPTEST_CASES` try others.

use crate::{VALID_FOLDERS, read, rules, samples};
use henson_core::diagnostic::Source;
use henson_core::parse::Spelling::{Hwl, Toml};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};
use std::cell::Cell;

/// Runs `test` on many values. It returns whether the value was accepted, and at least a tenth must
/// be, so that the test does not only see errors.
fn for_all<S: Strategy>(values: S, test: impl Fn(S::Value) -> bool) {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let cases = config.cases;
    let accepted = Cell::new(0);
    let counted = |value| {
        accepted.set(accepted.get() + u32::from(test(value)));
        Ok(())
    };
    TestRunner::new(config).run(&values, counted).unwrap();
    assert!(accepted.get() >= cases / 10, "only {} of {cases} were accepted", accepted.get());
}

/// Lines, each with its depth.
type Lines = Vec<(usize, String)>;

fn under(head: impl Into<String>, parts: Vec<Lines>) -> Lines {
    let inner = parts.concat().into_iter().map(|(depth, line)| (depth + 1, line));
    [(0, head.into())].into_iter().chain(inner).collect()
}

fn number() -> impl Strategy<Value = String> {
    let leaf = select(&["n", "ranks", "depth", "3", "0x1f", "len(list)", "list[0]"][..]);
    leaf.prop_map(String::from).prop_recursive(3, 8, 2, |inner| {
        prop_oneof![
            (inner.clone(), select(&["+", "-", "*", "/", "%", "<<", "|"][..]), inner.clone())
                .prop_map(|(left, sign, right)| format!("({left} {sign} {right})")),
            (select(&["f", "abs", "-", "g"][..]), inner)
                .prop_map(|(call, value)| format!("{call}({value})")),
        ]
    })
}

fn statement() -> impl Strategy<Value = Lines> {
    let simple = prop_oneof![
        number().prop_map(|value| format!("n += {value}")),
        (number(), number()).prop_map(|(at, value)| format!("list[{at}] = {value}")),
        number().prop_map(|value| format!("save({value})")),
        "[a-z #'\"\\\\:=$()\\[\\]é\n\t]{0,8}".prop_map(|text| format!("print({text:?})")),
        select(&["my-sim", "(ranks) = 2", "(depth) = 2"][..]).prop_map(String::from),
    ];
    simple.prop_map(|line| vec![(0, line)]).prop_recursive(4, 16, 3, |inner| {
        let heads = [
            "while N < 0:",
            "for i in 0..N:",
            "fan i in 0..N:",
            "fan i in 0 .. N ranks N:",
            "pipe i in 0..=N:",
            "choice:",
            "run:",
        ];
        let body = || vec(inner.clone(), 1..3);
        prop_oneof![
            (select(heads.to_vec()), number(), body())
                .prop_map(|(head, value, body)| under(head.replace('N', &value), body)),
            (number(), body(), vec(body(), 0..3)).prop_map(|(value, then, others)| {
                let heads = ["else:", "else if my-sim:"].into_iter().take(others.len()).rev();
                let others = heads.zip(others).flat_map(|(head, body)| under(head, body));
                under(format!("if {value} > 1:"), vec![then.concat()])
                    .into_iter()
                    .chain(others)
                    .collect()
            }),
            body().prop_map(|body| under(
                "pipe while n < 0:",
                [vec![vec![(0, "depth = 2".into())]], body].concat()
            )),
            (body(), body(), select(&["node b after a:", "node after a:", "run:"][..])).prop_map(
                |(first, second, head)| {
                    under("parallel:", vec![under("node a:", first), under(head, second)])
                }
            ),
        ]
    })
}

fn workflow() -> impl Strategy<Value = Lines> {
    let line = |text: &str| vec![(0, text.to_owned())];
    let arguments = "([a-z'\"(é]{1,3} |\\$n |\\$my-size\\(3 4\\) |\\$n-th |\\$\\$ ){0,4}";
    let entries = select(&["run:", "world:", "my-group while n < 3:"][..]);
    (arguments, entries, vec(statement(), 1..4)).prop_flat_map(move |(arguments, entry, body)| {
        Just(vec![
            line("param n = 4"),
            line("param ranks = 1"),
            line("param depth = 1"),
            line("param list = [1, 2]"),
            under(format!("my-sim = \"./a b/é\" {arguments}"), vec![line("stdout = 'log (\"#'")]),
            line("pure f(x: i64) -> y: i64 = ./f.c './a b.c'"),
            under("global save(x: i64)", vec![line("command = [\"echo\", \"$x\"]")]),
            under("flow g(x: i64) -> y: i64:", vec![line("y = x")]),
            under(entry, body),
        ])
        .prop_shuffle()
        .prop_map(|declarations| declarations.concat())
    })
}

fn render(lines: &Lines) -> String {
    lines.iter().map(|(depth, line)| format!("{}{line}\n", "    ".repeat(*depth))).collect()
}

#[test]
fn conversions_keep_the_schedule_and_every_comment() {
    for_all((workflow(), any::<u64>()), |(mut lines, commented)| {
        let numbers: Vec<_> =
            (0..lines.len().min(64)).filter(|at| commented >> at & 1 == 1).collect();
        for &at in &numbers {
            let line = &mut lines[at].1;
            *line =
                if at % 2 == 0 { format!("{line} # <{at}>") } else { format!("{line}\n# <{at}>") };
        }
        let text = render(&lines);
        let toml = rules::check(&text, Hwl).unwrap_or_else(|errors| panic!("{errors}"));
        let hwl = rules::check(&toml, Toml).unwrap_or_else(|errors| panic!("{errors}"));
        for at in numbers {
            assert_eq!(
                [&toml, &hwl].map(|text| text.matches(&format!("# <{at}>")).count()),
                [1, 1]
            );
        }
        rules::schedule(&Source::new("w", &text), Hwl).is_some()
    });
}

#[test]
fn any_way_of_saving_gives_the_same_workflow() {
    let indents = select(&["\t", " ", "  ", "        ", "\u{a0}\u{a0}"][..]);
    let ends = [
        "\n",
        "\r\n",
        "\r",
        " \t\n",
        "\n\n \n",
        " # it's a (\"comment\n",
        "\n# low\n\t\t\t\t\t\t# high\n",
    ];
    let starts = select(&["", "\u{feff}", "\n\n", " ", "#!/usr/bin/env henson\n"][..]);
    for_all(
        (workflow(), starts, indents, vec(select(ends.to_vec()), 1..4)),
        |(lines, start, indent, ends)| {
            let (start, margin) = if start == " " { ("", indent) } else { (start, "") };
            let saved = lines.iter().zip(ends.iter().cycle()).map(|((depth, line), end)| {
                format!("{margin}{}{line}{end}", indent.repeat(*depth))
            });
            let saved = start.to_owned() + &saved.collect::<String>();
            let expected = read(&render(&lines), Hwl).unwrap();
            assert_eq!(read(saved.trim_end(), Hwl), Ok(expected));
            true
        },
    );
}

const PIECES: &[&str] = &[
    "x",
    "n",
    "f",
    "len",
    "print",
    "rank",
    "if",
    "in",
    "as",
    "i32",
    "self",
    "_",
    "é",
    "1",
    "0.5",
    "1e999",
    "99999999999999999999",
    "\"",
    "\"{x}\"",
    "\"{:>w$.}\"",
    "'",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ",",
    ";",
    ":",
    ".",
    "..",
    "..=",
    "=",
    "+=",
    "==",
    "-",
    "*",
    "!",
    "&",
    "<<",
    "->",
    "$",
    "#",
    "\\",
    " ",
    "\t",
    "\n",
    "\n    ",
    "\0",
    "\u{200b}",
];

#[test]
fn no_statement_panics() {
    for_all((number(), vec((any::<Index>(), select(PIECES)), 0..4)), |(value, insertions)| {
        let mut statement = format!("n = {value}");
        for (at, piece) in insertions {
            statement
                .insert_str(statement.floor_char_boundary(at.index(statement.len() + 1)), piece);
        }
        let toml =
            format!("params.n = 1\nworkflow.run = {}", henson_core::parse::quoted(&statement));
        rules::check(&toml, Toml).is_ok()
            | rules::check(&format!("param n = 1\nrun:\n    {statement}"), Hwl).is_ok()
    });
}

#[test]
fn no_damaged_file_panics() {
    let files = samples(&[VALID_FOLDERS, &["ui-tests/cases"]].concat());
    let edits = vec((any::<Index>(), 0..6_usize, select(PIECES)), 1..4);
    for_all((any::<Index>(), edits), |(file, edits)| {
        let (_, text, spelling) = file.get(&files);
        let mut text = text.clone();
        for (at, length, piece) in edits {
            let start = text.floor_char_boundary(at.index(text.len() + 1));
            text.replace_range(start..text.ceil_char_boundary(start + length), piece);
        }
        rules::check(&text, *spelling).is_ok()
    });
}
