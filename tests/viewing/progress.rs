//! The progress bar of a long loop.

use crate::traces::with_steps;
use henson_tests::{Mpi, Run};

#[test]
fn a_terminal_shows_a_bar_and_a_log_an_occasional_line() {
    let case = with_steps(
        r#"[params]
        ms = 50
        [workflow]
        run = ["t = 0", { fan = "i in 100..180", run = ["t += nap(ms)"] }, 'print("slept {t}")']"#,
    );
    let program = case.build("w.toml", Mpi::Mpich);
    let on_terminal = |line: &str| {
        let words = ["script", "--quiet", "--return", "--command", line, "/dev/null"];
        Run::of(case.prepare(90, words).env("TERM", "xterm")).succeeds().stdout.clone()
    };
    let alone = format!("{} --threads 2", program.name);
    let launched = format!("mpiexec.mpich -n 2 {} --threads 1", program.name);
    for line in [&alone, &launched] {
        let screen = on_terminal(line);
        let frames: Vec<_> = screen.split("fan i in 100..180  [").skip(1).collect();
        let item = |frame: &&str| {
            frame.split_once("] ").unwrap().1.split_once("/80 ").unwrap().0.parse::<u32>().unwrap()
        };
        let items: Vec<_> = frames.iter().map(item).collect();
        assert!(items.is_sorted() && items.first() < items.last(), "{screen:?}");
        assert!(screen.contains(" left") && screen.ends_with("\x1b[Jslept 4000\r\n"), "{screen:?}");
    }
    let killed = on_terminal(&format!("{alone} ms=500 & sleep 4; kill -9 $!; sleep 2"));
    assert!(
        killed.rfind("\x1b[r") > killed.rfind("\x1b[1;") && killed.contains("/80"),
        "the last row is not given back: {killed:?}"
    );
    assert_eq!(on_terminal(&format!("{launched} > log 2>&1")), "");
    assert_eq!(case.read("log"), "slept 4000\n");
    assert_eq!(on_terminal(&format!("{launched} ms=330 > log 2>&1")), "");
    let log = case.read("log");
    let (line, rest) = log.split_once('\n').unwrap();
    assert!(line.starts_with("w: fan i in 100..180  [#") && line.ends_with(" left"), "{log:?}");
    assert_eq!(rest, "slept 26400\n");
    assert_eq!(on_terminal(&format!("{alone} ms=0")), "slept 0\r\n");
}
