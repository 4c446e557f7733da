//! A deadlock is reported, and a wait that is only long is not.

use crate::c;
use henson_tests::{BOTH, Case, Mpi, Run};

/// The runs spend seconds waiting, so they run at the same time.
fn side_by_side<const N: usize>(
    run: impl Fn(&str) -> Run + Sync,
    arguments: [&str; N],
) -> [Run; N] {
    std::thread::scope(|scope| {
        arguments
            .map(|arguments| scope.spawn(|| run(arguments)))
            .map(|thread| thread.join().unwrap())
    })
}

#[track_caller]
fn is_named_once(run: &Run, message: &str) {
    assert_eq!(run.fails(message).stderr.matches("error: ").count(), 1, "{}", run.stderr);
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn groups_that_wait_for_each_other() {
    let script = r#"
        param how = ""
        global nap()
            command = "sleep 3"
        a:
            big = zeros(f64, 1000000)
            if how == "slow":
                nap
            if how != "receive":
                send(b, big)
            if how == "send":
                for step in 0..5:
                    send(b, big)
            while receive(b):
                print("{}", len(answer))
            if how == "never":
                send(b, big)
        b:
            answer = zeros(f64, 1000000)
            if how == "send":
                for step in 0..5:
                    send(a, answer)
            while receive(a):
                send(a, answer)
        "#;
    let case = Case::new(&[
        (
            "w.hwl",
            &script.replace("            if how == \"never\":\n                send(b, big)\n", ""),
        ),
        ("late.hwl", script),
    ]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        let late = case.build("late.hwl", mpi);
        let run =
            |how: &str| if how == "how=receive" { late.on(2, how) } else { program.on(2, how) };
        let [receive, send, slow] = side_by_side(run, ["how=receive", "how=send", "how=slow"]);
        is_named_once(
            &receive,
            "groups wait for each other for ever: `a` waits to receive from `b`, which waits to receive from `a`",
        );
        is_named_once(&send, "`a` waits to send to `b`, which waits to send to `a`");
        slow.prints("1000000");
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_group_that_has_ended_or_never_asks() {
    let talker = c(r#"int main(int n, char** words) {
      int x; MPI_Request request; MPI_Comm other = henson_get_intercomm(words[1]);
      if (!strcmp(words[2], "receive")) MPI_Recv(&x, 1, MPI_INT, MPI_ANY_SOURCE, 0, other, MPI_STATUS_IGNORE);
      if (!strcmp(words[2], "wait")) MPI_Irecv(&x, 1, MPI_INT, 0, 0, other, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
      if (!strcmp(words[2], "barrier")) MPI_Barrier(henson_get_intracomm(words[1]));
      if (!strcmp(words[2], "late")) sleep(4), MPI_Send(&n, 1, MPI_INT, 0, 0, other);
    }"#);
    let script = r#"
        param peer = "ends"
        talker = ./talker b $how
        other = ./talker a $peer
        a:
            talker
            t = 1
            send(b, t)
        b:
            if peer == "receives":
                while receive(a):
                    print("{t}")
            if peer == "asks" || peer == "late":
                other
        "#;
    let case = Case::new(&[("talker.c", &talker), ("w.hwl", script)]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        let [ended, asked, starved, slow] = side_by_side(
            |arguments| program.on(2, arguments),
            [
                "how=wait",
                "how=receive peer=asks",
                "how=barrier peer=receives",
                "how=receive peer=late",
            ],
        );
        is_named_once(
            &ended,
            "puppet `talker`: it waits for ever in MPI_Wait: the group `b` has ended, and has never asked for the communicator",
        );
        is_named_once(
            &asked,
            "it waits for ever in MPI_Recv: the group `b` has ended (group `a`, rank 0)",
        );
        is_named_once(
            &starved,
            "in MPI_Barrier: the group `b` waits for this group to send or receive, and has never asked",
        );
        slow.succeeds();
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_controller_that_returns_on_only_some_ranks() {
    let sim = c(r#"int main(int n, char** words) {
      int rank, x = 0; MPI_Request requests[2]; MPI_Comm copy;
      MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_dup(MPI_COMM_WORLD, &copy);
      for (int t = 0; t < 2 + rank; ++t, henson_yield()) {
        if (!strcmp(words[1], "sum")) MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        if (!strcmp(words[1], "halo")) {
          MPI_Irecv(&x, 1, MPI_INT, 1 - rank, 0, copy, requests), MPI_Isend(&t, 1, MPI_INT, 1 - rank, 0, copy, requests + 1);
          MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        }
      }
    }"#);
    let fortran = "program p\n use mpi\n use henson\n integer rank, t, e\n call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)\n do t = 0, 1 + rank\n call MPI_Barrier(MPI_COMM_WORLD, e)\n call henson_yield()\n end do\nend\n";
    let script = "param how = \"\"\nsim = ./sim $how\nana = ./sim none\nworld while sim:\n  sim\n  ana\n  if how == \"statement\":\n    n = allreduce(sum, 1)\n";
    let case = Case::new(&[
        ("sim.c", &sim),
        ("old.f90", fortran),
        ("w.hwl", script),
        ("old.hwl", "sim = ./old\nworld while sim:\n  sim\n"),
    ]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        let old = case.build("old.hwl", mpi);
        let run = |how: &str| if how.is_empty() { old.on(2, "") } else { program.on(2, how) };
        let [sum, halo, statement, fortran] =
            side_by_side(run, ["how=sum", "how=halo", "how=statement", ""]);
        is_named_once(
            &sum,
            "puppet `sim`: it waits for ever in MPI_Allreduce: rank 0 has left its loop in pass 3 without its part in that",
        );
        is_named_once(&halo, "in MPI_Waitall: rank 0 has left its loop in pass 3");
        is_named_once(
            &statement,
            "it waits for ever in `allreduce` or `gather`: rank 0 has left its loop",
        );
        is_named_once(&fortran, "in MPI_Barrier: rank 0 has ended in pass 3");
        fortran.says("(group `world`, rank 1, pass 3)");
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_slow_rank_is_told_from_one_that_has_ended() {
    // Rank 0 ends at once, and rank 1 waits for both the others.
    let sim = c(r#"int main(int n, char** words) {
      int rank, x[3]; MPI_Request requests[3];
      MPI_Init(0, 0), MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Barrier(MPI_COMM_WORLD);
      if (!strcmp(words[1], "never")) return rank ? MPI_Barrier(MPI_COMM_WORLD) : MPI_Finalize();
      if (rank == 2) sleep(3);
      if (rank != 1) return MPI_Send(x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
      MPI_Irecv(x, 1, MPI_INT, 0, 99, MPI_COMM_WORLD, requests);
      if (strcmp(words[1], "late")) MPI_Cancel(requests);
      if (!strcmp(words[1], "early")) MPI_Wait(requests, MPI_STATUS_IGNORE);
      MPI_Irecv(x + 1, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, requests + 1);
      MPI_Irecv(x + 2, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, requests + 2);
      if (!strcmp(words[1], "late")) MPI_Waitall(2, requests + 1, MPI_STATUSES_IGNORE), MPI_Cancel(requests);
      MPI_Waitall(3, requests, MPI_STATUSES_IGNORE), puts("done");
    }"#);
    let case = Case::new(&[("sim.c", &sim), ("w.hwl", "sim = ./sim $how\nworld:\n  sim\n")]);
    let program = case.build("w.hwl", Mpi::OpenMpi);
    let [never, slow @ ..] =
        side_by_side(|how| program.on(3, how), ["how=never", "how=early", "how=among", "how=late"]);
    is_named_once(
        &never,
        "in MPI_Barrier: rank 0 has called MPI_Finalize without its part in that",
    );
    for run in slow {
        run.prints("done");
    }
}

#[test]
fn ranks_end_when_their_launcher_dies() {
    let sim = c(r#"#include <signal.h>
    int main() {
      int rank;
      MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Barrier(MPI_COMM_WORLD);
      if (rank == 0) kill(getppid(), SIGKILL);
      sleep(20), fclose(fopen("survived", "w")), _exit(0);
    }"#);
    let case = Case::new(&[("sim.c", &sim), ("w.hwl", "sim = ./sim\nworld:\n  sim\n")]);
    case.build("w.hwl", Mpi::Mpich).on(2, "").fails("[mpiexec@");
    assert!(!case.folder.join("survived").exists());
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn each_rank_says_where_it_is_when_asked() {
    let sim = c(r#"int main() {
      int rank;
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      if (rank == 0) for (fclose(fopen("ready", "w")); access("go", F_OK);) usleep(1000);
      MPI_Barrier(MPI_COMM_WORLD);
    }"#);
    let script = "sim = ./sim\na:\n  sim\n  t = 7\n  send(b, t)\nb:\n  ranks = 1\n  while receive(a):\n    print(\"{t}\")\n";
    let case = Case::new(&[("sim.c", &sim), ("w.hwl", script)]);
    let expected = [
        "w: this rank is in puppet `sim` (group `a`, rank 0)",
        "w: this rank is in puppet `sim`, inside MPI_Barrier (group `a`, rank 1)",
        "w: this rank waits to receive from `a` (group `b`, rank 0)",
    ];
    case.write("expected", &(expected.join("\n") + "\n"));
    for mpi in BOTH {
        let launch = format!(
            "rm -f ready go; {} {} 2>said &",
            mpi.launcher(3).join(" "),
            case.build("w.hwl", mpi).name
        );
        let ask = "for try in $(seq 40); do sleep 0.3; kill -USR1 $!; [ \"$(grep -Fxf expected said | sort -u | wc -l)\" = 3 ] && break; done";
        case.shell(&format!(
            "{launch} until [ -e ready ]; do sleep 0.05; done; {ask}; touch go; wait $!"
        ))
        .prints("7");
        expected
            .iter()
            .for_each(|line| assert!(case.read("said").contains(line), "{}", case.read("said")));
    }
}
