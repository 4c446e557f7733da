//! Loops whose items share parts of arrays, and graphs of statements, run by their dependences.

mod random;

use henson_tests::{Case, Mpi};

const STEPS: &str = include_str!("steps.c");

#[test]
fn tasks_overlap_as_far_as_their_indices_allow() {
    let many: String = (0..200).map(|i| format!("            x{i} = nap({i}, 0, us)\n")).collect();
    let script = format!(
        r#"
        param case = ""
        param us = 20000
        param bad = -1
        pure nap(a: i64, b: i64, us: i64) -> i64 = ./steps.c
            trust = true
        pure meet(call: i64, value: i64) -> i64 = ./steps.c
            trust = true
        pure misuse(value: i64, length: i64) -> i64 = ./steps.c
        global most_at_once() -> i64 = ./steps.c
            trust = true
        flow many():
{many}            print("{{x0}} {{x199}}")
        flow late():
            slow = meet(1, 0)
{many}            quick = meet(2, 0)
            print("{{slow}} {{quick}}")
        run:
            a = zeros(i64, 72, 72)
            if case == "wavefront":
                for t in 1..72:
                    for i in 1..72:
                        a[t, i] = nap(a[t - 1, i], a[t, i - 1], us)
            else if case == "rounds":
                for t in 1..4:
                    for i in 1..7:
                        call = 0
                        if t == 1 && i == 1:
                            call = 1
                        else if t == 3 && i == 6:
                            call = 2
                        a[t, i] = meet(call, a[t - 1, i - 1] + a[t - 1, i + 1])
                print("{{}}", a[3, 1..7])
            else if case == "edges":
                to = [0, 1, 2, 0, 3]
                for e in 0..5:
                    a[0, to[e]] = meet(e, a[0, to[e]])
                print("{{}}", a[0, 0..4])
            else if case == "hang":
                for t in 1..9:
                    for i in 0..8:
                        a[t, i] = misuse(a[t - 1, i] + 10000000 * bad * (t / 2) * i, 0)
                        a[t, 10 + i] = 1 / (nap(0, 0, us) + t + 5 - i)
            else if case == "guard":
                for t in 1..9:
                    if nap(a[t - 1, 0], 0, us) + bad == 0:
                        fail("refused")
                    a[t, 1] = nap(a[t - 1, 1], 0, us)
            else if case == "many":
                many
            else if case == "late":
                late
            else if case == "short":
                x = 0
                for round in 0..20000:
                    x = misuse(x, 200) / (19000 - round) + misuse(18999 - round, 200)
            print("{{}}", a[71, 71])
            print("at once {{}}", most_at_once())"#
    );
    let case = Case::new(&[("steps.c", STEPS), ("w.hwl", &script)]);
    let built = case.build("w.hwl", Mpi::None);
    let schedule = built.run("--explain").stdout;
    assert_eq!(schedule.matches("# by dependences: ").count(), 5, "{schedule}");

    let at_once = |arguments: &str, result: &str| -> u32 {
        let run = built.run(&format!("{arguments} --threads 64"));
        assert!(run.succeeds().stdout.starts_with(result), "{}", run.stdout);
        run.lines("at once ")[0]["at once ".len()..].parse().unwrap()
    };
    let mut wave = [[0; 72]; 72];
    for (t, i) in (1..72).flat_map(|t| (1..72).map(move |i| (t, i))) {
        wave[t][i] = (wave[t - 1][i] + wave[t][i - 1] + 1) % 1009;
    }
    assert!(at_once("case=wavefront", &format!("{}\n", wave[71][71])) > 48);
    assert!(at_once("case=many us=200000", "1 200\n") > 48);

    // Only the next round's test may run beside a step that follows a `fail`.
    assert!(at_once("case=guard bad=0", "0\n") <= 2);

    // Each of these ends only if a later call starts while an earlier one runs.
    built.run("case=rounds --threads 2").prints("[4, 6, 7, 7, 6, 4]\n0\nat once 0");
    built.run("case=edges --threads 2").prints("[2, 1, 1, 1]\n0\nat once 0");
    built.run("case=late us=0 --threads 2").succeeds();

    for threads in [1, 2, 8] {
        let run = |arguments: &str| built.run(&format!("{arguments} --threads {threads}"));
        run("case=hang us=2000").fails("division by zero");
        run("case=guard us=2000").fails("refused").wrote("");
        run("case=short").fails("division by zero");
    }
}
