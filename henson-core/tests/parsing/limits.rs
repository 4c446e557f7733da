//! At each stated limit the whole compiler works, and past it there is a message.

use crate::{refuses, rules};
use henson_core::diagnostic::Source;
use henson_core::lower::lower;
use henson_core::parse::Spelling::{self, Hwl, Toml};
use henson_core::parse::module::parse_file;

/// A size so far past any limit that a recursion would overflow the stack.
const HUGE: usize = 100_000;

/// Runs `test` on a stack like that of a main thread, where the macro and build scripts run.
fn on_a_main_threads_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(8 << 20).spawn(test).unwrap().join().unwrap();
}

fn has_limit(most: usize, spelling: Spelling, message: &'static str, text: fn(usize) -> String) {
    on_a_main_threads_stack(move || {
        assert!(rules::schedule(&Source::new("w", &text(most)), spelling).is_some());
        refuses(&text(most + 1), spelling, message);
        assert!(crate::read(&text(HUGE), spelling).is_err());
    });
}

fn statement(value: String) -> String {
    format!("param n = 1\nrun:\n  x = {value}\n")
}

#[test]
fn blocks() {
    const MESSAGE: &str = "blocks are nested more than 32 deep";
    has_limit(32, Hwl, MESSAGE, |depth| {
        let line = |level: usize, text: &str| format!("{}{text}\n", " ".repeat(level));
        let depth = depth.min(2000);
        let heads: String = (1..=depth).map(|level| line(level, "if rank == 0:")).collect();
        format!("run:\n{heads}{}", line(depth + 1, "print(\"deep\")"))
    });
    has_limit(32, Toml, MESSAGE, |depth| {
        let open = "{ if = 'rank == 0', run = [".repeat(depth);
        let close = "] }".repeat(depth);
        format!("[workflow]\nrun = [{open}'print(\"deep\")'{close}]")
    });
}

#[test]
fn brackets() {
    has_limit(32, Hwl, "brackets are nested more than 32 deep", |depth| {
        statement(format!("{}n{}", "abs(".repeat(depth), ")".repeat(depth)))
    });
}

#[test]
fn operators() {
    const MESSAGE: &str = "more than 256 operators";
    has_limit(256, Hwl, MESSAGE, |count| statement(format!("n{}", " + n".repeat(count - 1))));
    has_limit(256, Hwl, MESSAGE, |count| statement(format!("{}n", "- ".repeat(count - 1))));
    has_limit(256, Hwl, MESSAGE, |count| statement(format!("n{}", " as\ti64".repeat(count - 1))));
    for link in ["..", ".a", ".0", "?", "[0]", "()", "|a|", "&", "::a<", "\"\"..", "1..", "1.0.a"] {
        let text = statement(format!("{}n{}", link.repeat(HUGE), link.repeat(HUGE)));
        on_a_main_threads_stack(move || assert!(crate::read(&text, Hwl).is_err()));
    }
}

#[test]
fn else_ifs() {
    has_limit(128, Hwl, "more than 128 `else if`s", |count| {
        let branch = |number| format!("  else if rank == {number}:\n    print(\"{number}\")\n");
        format!(
            "run:\n  if rank < 0:\n    print(\"\")\n{}",
            (0..count).map(branch).collect::<String>()
        )
    });
}

#[test]
fn a_long_list_is_no_deep_one() {
    let list = statement(format!("[{}]", "-1.5e-3, ".repeat(2000)));
    assert!(rules::schedule(&Source::new("w", &list), Hwl).is_some());
}

#[test]
fn rust() {
    let errors = |body: String| {
        let text = format!("#[henson::workflow] mod w {{ #[main] fn run() {{ {body} }} }}");
        let source = Source::new("w.rs", &text);
        let errors =
            parse_file(&source).map_or_else(|error| vec![*error], |parsed| lower(parsed).2);
        errors.into_iter().map(|error| error.message).collect::<String>()
    };
    on_a_main_threads_stack(move || {
        let nested =
            |depth| format!("{}println!();{}", "if rank == 0 {".repeat(depth), "}".repeat(depth));
        assert_eq!(errors(nested(32)), "");
        assert_eq!(errors(nested(33)), "blocks are nested more than 32 deep");
        for body in
            [nested(HUGE), "!".repeat(HUGE), "1 + ".repeat(HUGE), "if a {} else ".repeat(HUGE)]
        {
            assert!(errors(body).contains("more than 4096 tokens"));
        }
    });
}

#[test]
fn long_chains_of_flows_and_of_groups_have_no_limit() {
    let flows: String = (0..20_000).map(|i| format!("flow f{i}():\n  f{}\n", i + 1)).collect();
    let flows = format!("p = ./p\n  writes = ['t: i32']\n{flows}flow f20000():\n  p\n");
    // Each group comes before the one that it learns the type of `t` from.
    let link = |i| format!("g{i}:\n  while receive(g{}):\n    send(g{}, t)\n", i + 1, i - 1);
    let links: String = (1..200).map(link).collect();
    let text = format!(
        "{flows}g0:\n  while receive(g1):\n    u = t + 1\n{links}g200:\n  f0\n  send(g199, t)\n"
    );
    on_a_main_threads_stack(move || {
        assert!(rules::schedule(&Source::new("w", &text), Hwl).is_some())
    });
}
