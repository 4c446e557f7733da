//! The keys `per_node` and `ahead` of groups.

use super::transfers::apart;
use crate::c;
use henson_tests::{Case, Mpi, root};

const HOST: &str =
    "int host(void) { char name[256]; gethostname(name, 256); return atoi(name + 11); }";

#[test]
#[cfg_attr(not(has = "network_namespaces"), ignore = "needs root and iproute2")]
fn a_group_takes_a_rank_of_each_host_and_gets_the_blocks_there() {
    // Each rank's block is one row, which holds the number of its host.
    let sim = r#"int main() {
      int rank, here = host(), others;
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      MPI_Allreduce(&here, &others, 1, MPI_INT, MPI_SUM, henson_get_intercomm("b"));
      henson_save_field("u", &here, .dims = 2, .shape = {1, 1}, .start = {rank, 0});
      henson_save_array("hosts", &here, 4, 1, 4);
      henson_yield();
    }"#;
    let greet = r#"int main() {
      int here = host(), others;
      MPI_Allreduce(&here, &others, 1, MPI_INT, MPI_SUM, henson_get_intercomm("a"));
      henson_save_int("here", here), henson_save_int("others", others);
    }"#;
    let workflow = r#"
        [params]
        stall = false
        [puppets.sim]
        sources = ["sim.c"]
        writes = ["u: [i32; _, _]", "hosts: [i32]"]
        [puppets.greet]
        sources = ["greet.c"]
        writes = ["here: i32", "others: i32"]
        [groups.a]
        while = "sim"
        run = ["sim", { if = "stall", run = ["receive(b)"] }, "send(b, u, hosts)"]
        [groups.b]
        per_node = 1
        run = [
            "greet",
            "receive(a)",
            'print("{rank} of {size} on {here}: {others} {} {} {hosts}", start(u), shape(u))',
            "send(a, here)",
        ]
        "#;
    let [sim, greet] = [sim, greet].map(|text| c(&format!("{HOST}\n{text}")));
    let case = Case::new(&[("sim.c", &sim), ("greet.c", &greet), ("w.toml", workflow)]);
    let name = case.build("w.toml", Mpi::Mpich).name;
    let script = root().join("tests/cluster/on-hosts");
    let on = |hosts: &str, words: &str| {
        case.shell(&format!("'{}' {hosts} {name} {words}", script.display()))
    };
    // The first host has three senders, and the second has two.
    on("2:7", "--trace t.json").prints_sorted(
        "0 of 2 on 1: 7 [0, 0] [3, 1] [1, 1, 1]\n1 of 2 on 2: 7 [3, 0] [2, 1] [2, 2]",
    );
    // The third has none, so all receivers share the whole.
    on("3:5", "").prints_sorted(
        "0 of 3 on 1: 3 [0, 0] [0, 1] []\n1 of 3 on 2: 3 [0, 0] [1, 1] [1]\n2 of 3 on 3: 3 [1, 0] [1, 1] [2]",
    );
    on("2:4", "stall=true")
        .fails("groups wait for each other for ever: `a` waits to receive from `b`");
    on("2:3", "-p b=4")
        .fails("`b` takes 2 of each node's ranks, but the node of rank 1 has only 1");
}

#[test]
fn a_sender_runs_only_as_far_ahead_as_it_may() {
    // The sender notes each step that it has sent in a file, which the slow receiver reads.
    let note = c(
        r#"int main() { FILE* file = fopen("sent", "a"); fputc('.', file); return fclose(file); }"#,
    );
    let count = c(r#"#include <sys/stat.h>
    int main() { struct stat file = {0}; usleep(60000); stat("sent", &file); henson_save_int("sent", file.st_size); }"#);
    let script = r#"
        note = ./note
        count = ./count
            writes = ["sent: i32"]
        a:
            for t in 0..8:
                send(b, t)
                note
        b:
            ahead = 2
            most = 0
            for received in 0..8:
                count
                most = max(most, sent as i64 - received)
                receive(a)
            print("{most}")
        "#;
    let case = Case::new(&[("note.c", &note), ("count.c", &count), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    program.on(2, "").prints("2");
    case.shell("rm sent").succeeds();
    apart(&program, 2, "").prints("2");
    for command in
        ["explain w.hwl", "convert w.hwl >w.toml && $HENSON explain w.toml", "graph w.hwl"]
    {
        assert!(case.henson(command).succeeds().stdout.contains("senders at most 2 steps ahead"));
    }
}

#[test]
fn the_macro_takes_the_keys_too() {
    let module = r#"
        #[henson::workflow]
        mod w {
            #[group]
            fn a() {
                let t = 1;
                send(b, t);
            }

            #[group(per_node = 2, ahead = 1)]
            fn b() {
                while receive(a) {
                    println!("{t}");
                }
            }
        }
        "#;
    let run = Case::new(&[("w.rs", module)]).henson("explain w.rs");
    assert!(run.succeeds().stdout.contains("2 ranks of each node, senders at most 1 step ahead"));
}
