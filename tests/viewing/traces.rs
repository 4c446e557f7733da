//! `--trace`, and what `henson trace` says of its file.

use henson_tests::{AS_ROOT, BOTH, Case, Mpi};
use serde_json::Value;

const STEPS: &str = r#"
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    long nap(long ms) { usleep(1000 * ms); return ms; }
    long doze(long ms) { return nap(ms); }
    long same(long x) { return x; }
    void crash(long ms) { nap(ms); abort(); }
    long peak(void) {
        char line[99];
        FILE *status = fopen("/proc/self/status", "r");
        while (fgets(line, 99, status) && strncmp(line, "VmHWM:", 6)) {}
        return atol(line + 6);
    }
    "#;

const DECLARATIONS: &str = r#"
[steps.nap]
sources = "steps.c"
effect = "pure"
trust = true
params = "ms: i64"
returns = "i64"

[steps.doze]
sources = "steps.c"
effect = "pure"
trust = true
params = "ms: i64"
returns = "i64"

[steps.same]
sources = "steps.c"
effect = "pure"
params = "x: i64"
returns = "i64"

[steps.crash]
sources = "steps.c"
params = "ms: i64"

[steps.peak]
sources = "steps.c"
returns = "i64"
"#;

/// A case whose `w.toml` has `text`, and the steps above.
pub fn with_steps(text: &str) -> Case {
    Case::new(&[("steps.c", STEPS), ("w.toml", &format!("{text}\n{DECLARATIONS}"))])
}

pub const FAN_AND_PIPE: &str = r#"[workflow]
name = "<!--<script>"
run = [
  "total = 0",
  { fan = "i in 10..18", run = ["total += nap(20)"] },
  { pipe = "j in 0..4", run = ["a = same(j)", "total += doze(10 + a * 0)"] },
  'print("{total} </title><img src=x>")',
]"#;

pub const MANY: &str = r#"[params]
n = 1000000

[workflow]
run = ["total = 0", { fan = "i in 0..n", run = ["total += same(i)"] }, "kb = peak()", 'print("{kb}")']"#;

/// The whole file has to be JSON, as Perfetto reads it.
fn events(case: &Case) -> Vec<Value> {
    let mut trace: Value = serde_json::from_str(&case.read("t.json")).unwrap();
    serde_json::from_value(trace["traceEvents"].take()).unwrap()
}

fn named<'a>(events: &'a [Value], name: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["name"] == name).collect()
}

fn start(event: &Value) -> f64 {
    event["ts"].as_f64().unwrap()
}

fn end(event: &Value) -> f64 {
    start(event) + event["dur"].as_f64().unwrap()
}

/// The summary's share of the critical path for the line that holds `label`, in percent.
fn critical(summary: &str, label: &str) -> f64 {
    let line =
        summary.lines().find(|line| line.contains(label)).unwrap_or_else(|| panic!("{summary}"));
    line.split_whitespace()
        .filter_map(|word| word.strip_suffix('%'))
        .next_back()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn each_item_has_one_event_and_costs_go_back_into_the_workflow() {
    let case = with_steps(FAN_AND_PIPE);
    let program = case.build("w.toml", Mpi::None);
    program.run("--threads 2 --trace t.json").succeeds();
    let all = events(&case);
    let fan = named(&all, "fan i in 10..18")[0];
    let mut naps = named(&all, "nap");
    naps.sort_by_key(|nap| nap["args"]["item"].as_i64());
    assert!(naps.iter().map(|nap| nap["args"]["item"].as_i64().unwrap()).eq(10..18));
    assert!(naps.iter().all(|nap| nap["cat"] == "step" && end(nap) - start(nap) >= 20_000.0));
    assert!(naps.iter().all(|nap| start(fan) <= start(nap) && end(nap) <= end(fan)));
    assert!(naps.iter().any(|nap| nap["tid"] == 1));
    assert_eq!(named(&all, "doze").len(), 4);

    let summary = case.henson("trace t.json").stdout;
    assert!(
        summary.contains("on 1 rank with 2 threads") && !summary.contains("cut short"),
        "{summary}"
    );
    assert!(critical(&summary, "nap(20)") > critical(&summary, "same(j)"), "{summary}");

    case.henson("trace t.json --costs >> w.toml && \"$HENSON\" check w.toml").succeeds();
    let workflow = case.read("w.toml");
    let cost = workflow.split_once("[steps.nap.cost]\n").unwrap().1.lines().next().unwrap();
    let mean = naps.iter().map(|nap| end(nap) - start(nap)).sum::<f64>() / 8000.0;
    let (machine, milliseconds) = cost.split_once(" = ").unwrap();
    assert!((milliseconds.parse::<f64>().unwrap() / mean - 1.0).abs() < 0.01, "{cost}, not {mean}");
    case.build("w.toml", Mpi::None).run("--trace u.json").succeeds();
    let again = case.henson("trace u.json --costs").stdout;
    assert!(again.contains(&format!("\n{machine} = ")) && !again.contains("[machines"), "{again}");

    program.run("--trace w.toml").fails("it exists, and is no trace");
    program.run("--trace nowhere/t.json").fails("cannot write the trace nowhere/t.json");
    case.henson("trace t.json --costs -o w.toml").fails("holds no measured costs");
    case.henson("trace t.json -o t.json").fails("must end in .html");
    case.henson("trace w.toml").fails("is no trace");
    assert_eq!(case.read("w.toml"), workflow);

    let whole = case.read("t.json");
    let third = whole.match_indices("\"name\":\"nap\"").nth(2).unwrap().0;
    case.write("cut.json", &whole[..third + 20]);
    let summary = case.henson("trace cut.json").stdout;
    assert!(summary.contains("is cut short") && summary.contains("nap(20)"), "{summary}");
    case.henson("trace cut.json -o cut.html").succeeds().says("cut short");
    for length in (0..whole.len()).step_by(whole.len() / 40) {
        case.write("cut.json", &whole[..length]);
        let run = case.henson("trace cut.json");
        assert!(format!("{}{}", run.stdout, run.stderr).contains("cut short"), "{run:?}");
    }
}

const GROUPS: &str = r#"[params]
crashes = false

[puppets.sim]
sources = "sim.c"
writes = "t: i32"

[groups.left]
ranks = 1
while = "sim"
run = ["sim", "send(right, t)", { if = "crashes && t == 2", run = ["crash(100)"] }]

[groups.right]
while = "receive(left)"
run = ["x = allreduce(sum, nap(rank * 5))"]"#;

const SIM: &str = "#include <henson/context.h>\n#include <henson/data.h>\n#include <unistd.h>
    int main(void) { for (int t = 0; t < 4; t++) { usleep(200000); henson_save_int(\"t\", t); henson_yield(); } }";

#[test]
#[cfg_attr(
    not(all(has = "openmpi", has = "time_namespaces")),
    ignore = "needs Open MPI and time namespaces"
)]
fn ranks_share_one_clock_and_one_file_even_in_a_crash() {
    let case = with_steps(GROUPS);
    case.write("sim.c", SIM);
    // Each rank gets a clock of its own that is far off.
    case.write("skewed", "exec unshare --time --monotonic $(($$ % 97 * 100)) \"$@\"");
    for mpi in BOTH {
        let program = case.build("w.toml", mpi);
        let ranks = format!("{} sh skewed {}", mpi.launcher(3).join(" "), program.name);
        case.shell(&format!("timeout 90 {AS_ROOT} {ranks} --trace t.json")).succeeds();
        let all = events(&case);
        let mut names: Vec<_> = named(&all, "process_name")
            .iter()
            .map(|each| &each["args"]["name"])
            .map(Value::to_string)
            .collect();
        names.sort();
        assert_eq!(names.concat(), r#""rank 0 left""rank 1 right""rank 2 right""#);
        assert_eq!(
            ["sim", "send", "receive", "allreduce"].map(|name| named(&all, name).len()),
            [5, 4, 10, 8]
        );
        let waits = named(&all, "wait for the sender");
        for (send, wait) in
            named(&all, "send").iter().zip(waits.iter().filter(|wait| wait["pid"] == 1))
        {
            let delay = end(wait) - start(send);
            assert!(
                (-50_000.0..180_000.0).contains(&delay),
                "a step arrived {delay} µs after it was sent"
            );
        }
        let summary = case.henson("trace t.json").stdout;
        assert!(
            critical(&summary, "  sim") > 60.0 && critical(&summary, "wait for the sender") < 20.0,
            "{summary}"
        );

        program.on(3, "crashes=true --trace t.json").fails("aborted");
        let all = events(&case);
        assert_eq!(named(&all, "crash")[0]["ph"], "B");
        assert_eq!(named(&all, "allreduce").len(), 6, "the other ranks' events are there too");
        assert!(
            case.henson("trace t.json")
                .stdout
                .contains("the run failed on rank 0: step `crash`: aborted")
        );
    }
}

#[test]
fn work_that_moves_is_traced_where_it_runs() {
    let case = with_steps(
        r#"[workflow]
        run = [
          "t = 0",
          { fan = "i in 0..12", run = ["t += nap(50)"] },
          "a = doze(t / 3)",
          "b = doze(t / 3 + 1)",
          'print("{t} {a} {b}")',
        ]"#,
    );
    case.build("w.toml", Mpi::Mpich).on(3, "--threads 1 --trace t.json").prints("600 200 201");
    let all = events(&case);
    for (name, count) in [("nap", 12), ("doze", 2)] {
        let found = named(&all, name);
        assert!(found.len() == count && found.iter().any(|event| event["pid"] != 0), "{found:?}");
    }
    assert!(named(&all, "wait for ranks").iter().any(|wait| wait["pid"] == 1));
}

#[test]
fn memory_does_not_grow_with_the_events() {
    let case = with_steps(MANY);
    let program = case.build("w.toml", Mpi::None);
    let kilobytes =
        |arguments| program.run(arguments).succeeds().stdout.trim().parse::<i64>().unwrap();
    assert!(kilobytes("--threads 2 --trace t.json") - kilobytes("--threads 2") < 24_000);
    case.shell("grep -c '^{\"name\":\"same\"' t.json && rm t.json").prints("1000000");
    let full = case.shell(&format!("trap '' XFSZ; ulimit -f 100; {} --trace t.json", program.name));
    full.succeeds().says("the trace ends here");
}
