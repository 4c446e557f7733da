//! Untidy text gives the same workflow as tidy text, or a message that names the cause.

use crate::{read, refuses};
use henson_core::parse::Spelling::{Hwl, Toml};

#[test]
fn each_pair_means_the_same() {
    for (typed, clean) in [
        ("sim\t=\t./sim\t1", "sim = ./sim 1"),
        ("sim = './sim' 1", "sim = ./sim 1"),
        ("pure  f ( x : f64 , )->y:f64=./f.c", "pure f(x: f64) -> y: f64 = ./f.c"),
        ("pure f(  # the inputs\nx: f64) = ./f.c", "pure f(x: f64) = ./f.c"),
        ("pure f = ./bob's.c  # Bob's (old", "pure f = \"./bob's.c\""),
        ("sim = ./sim\n  stdout = 'a (\"b'  # )", "sim = ./sim\n  stdout = \"a (\\\"b\""),
        ("world  while  sim :\n  * sim", "world while sim:\n  *sim"),
        ("run:\n  fan i in 0..4\tranks\t2:\n    sim", "run:\n  fan i in 0..4 ranks 2:\n    sim"),
        ("run:\n  fan i in 0 .. ranks - 1:\n    sim", "run:\n  fan i in 0..ranks-1:\n    sim"),
        (
            "global f\n  command = ' cp  $a(b c)  x$d.e '",
            "global f\n  command = ['cp', '$a(b c)', 'x$d.e']",
        ),
    ] {
        assert_eq!(read(typed, Hwl), Ok(read(clean, Hwl).unwrap()), "{typed}");
    }
}

#[test]
fn a_habit_from_another_language_is_named() {
    for (statement, advice) in [
        ("x = 1;", "a statement ends with no `;`"),
        ("x = .5", "a digit on each side of its point"),
        ("x = a and b", "`&&`, `||` and `!`"),
        ("x = not a", "`not` is written `!`"),
        ("x = 1 + \\", "put the expression in brackets"),
        ("x = 1d-3", "an exponent is written as in `1.5e-3`"),
        ("x = 2 − 1", "U+2212 here is a dash"),
        ("x = 1\u{200b}", "U+200B here is invisible"),
    ] {
        refuses(&format!("run:\n  {statement}"), Hwl, advice);
    }
    for (line, advice) in [
        ("params.x = 1.", "a digit on each side of its point"),
        ("params.x = 1d-3", "an exponent is written as in `1.5e-3`"),
        ("params.x = nan", "expected a finite number"),
        ("params.x = “a”", "U+201C here is a curly quote"),
        ("params.x =\u{a0}1", "U+00A0 here is a special space"),
        ("build.include = \"src\\sim\"", "a path has `/` between its parts"),
        ("workflow.run = [\"print(\"a\")\"]", "between single quotes"),
        ("workflow.run = ['x = 1 # one']", "a comment goes after the closing quote"),
        ("workflow.run = ['x = k#one']", "no expression holds a `#`"),
        ("steps.f.command = 'sort a > b'", "no shell reads a `command`, so `>`"),
        ("steps.f.command = 'grep \"a b\" c'", "no shell reads a `command`, so `\"a`"),
    ] {
        refuses(line, Toml, advice);
    }
    refuses("parma n = 1", Hwl, "did you mean `param`?");
    refuses("r\0u\0n\0:\0", Hwl, "save the file as UTF-8");
}

#[test]
fn nothing_that_is_said_twice_wins_silently() {
    for (text, message) in [
        ("sim = ./sim 1\n  args = '2'", "`args` is given twice"),
        ("pure f = ./f.c\n  effect = 'global'", "`effect` is given twice"),
        ("pure f(x: f64)\n  params = []", "`params` is given twice"),
        ("pure f -> f64\n  returns = 'i32'", "`returns` is given twice"),
        ("pure flow f:\n  effect = 'local'\n  x = 1", "`effect` is given twice"),
        ("world:\n  ranks = 1\n  ranks = 2\n  sim", "`ranks` is given twice"),
        ("build:\n  flags = '-g'\nbuild:\n  flags = '-O'", "a workflow has one `build`"),
        ("sim =\n  cmake.dir = 'a'\n  make.dir = 'b'", "not both"),
    ] {
        refuses(text, Hwl, message);
    }
}
