//! The cost matrix, on ranks that each have a host name of their own.

use crate::c;
use henson_tests::{AS_ROOT, Case, Mpi, Run};

const WORKFLOW: &str = r#"
    param part = "fan"
    param n = 1
    machine fast:
        hosts = "gpu*"
    machine slow:
        hosts = ["login", "cpu?"]
    pure quick(i: i64) -> on: i64 = host.c
        symbol = "host"
        trust = true
        cost = { fast = 20, slow = 200 }
    pure only_fast(i: i64) -> on: i64 = host.c
        symbol = "host"
        trust = true
        cost = { fast = 20, slow = "never" }
    pure only_slow(i: i64) -> on: i64 = host.c
        symbol = "host"
        trust = true
        cost = { fast = "never", slow = 20 }
    run:
        on = zeros(i64, n)
        if part == "call":
            print("{} {} {}", quick(0), only_fast(0), only_slow(0))
        if part == "fan":
            fan i in 0..n:
                on[i] = quick(i)
        if part == "never":
            fan i in 0..n:
                on[i] = only_fast(i)
        if part == "both":
            fan i in 0..n:
                on[i] = 10 * only_fast(i) + only_slow(i)
        if part == "ensemble":
            fan i in 0..n ranks 2:
                on[i] = allreduce(sum, only_fast(i))
        print("{}", sum(on))
    "#;

/// A step that sleeps for as long as the cost matrix says, and returns 1 on a fast host and 0 on
/// any other.
const HOST: &str = "long host(long i) { char name[64]; gethostname(name, 64); usleep(name[0] == 'g' ? 20000 : 200000); return name[0] == 'g'; }";

#[test]
#[cfg_attr(not(has = "user_namespaces"), ignore = "needs user namespaces")]
fn work_goes_where_it_finishes_first() {
    let case = Case::new(&[("host.c", &c(HOST)), ("w.hwl", WORKFLOW)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    let on = |hosts: &str, arguments: &str| -> Run {
        let rank = |host| {
            format!(
                "unshare --uts sh -c 'hostname {host} && exec {} --threads 1 {arguments}'",
                program.name
            )
        };
        case.shell(&format!(
            "timeout 60 {AS_ROOT} mpiexec.mpich {}",
            hosts.split(' ').map(rank).collect::<Vec<_>>().join(" : ")
        ))
    };
    let hosts = "login gpu1.example gpu2 cpu1";
    on(hosts, "part=call").prints("1 1 0\n0");
    // The fast ranks finish ten items before a slow one would finish any, but not sixty.
    on(hosts, "n=10").prints("10");
    let many: u32 = on(hosts, "n=60").succeeds().stdout.trim().parse().unwrap();
    assert!((40..60).contains(&many), "{many}");
    on(hosts, "part=never n=30").prints("30");
    on(hosts, "part=both n=4").prints("40");
    on(hosts, "part=ensemble n=3").prints("6");
    on("login gpu1", "part=ensemble")
        .fails("needs 2 ranks, but the costs in it allow only 1 of the 2");

    let placement = "placement, by earliest finish:\n  ranks on `fast`: 1-2\n  ranks on `slow`: 0, 3\n  \
        step `quick`: 20 ms on `fast`, 200 ms on `slow`\n  step `only_fast`: 20 ms on `fast`, never on `slow`\n";
    let explained = on(hosts, "--explain");
    assert!(explained.succeeds().stdout.contains(placement), "{}", explained.stdout);
    let refused = on("login cpu1", "");
    refused.fails("no rank may run step `only_fast`: its cost is \"never\" on `slow`, and every rank of this job is there").wrote("");
    assert_eq!((refused.code, refused.stderr.lines().count()), (Some(2), 1));
}
