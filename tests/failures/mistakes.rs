//! Ordinary mistakes and corners of the original's scripts, on real ranks of both MPIs.

use crate::c;
use henson_tests::{BOTH, Case};

const PROGRAM: &str = r#"
#include <signal.h>
static int starts;
int main(int argc, char** argv) {
  int rank, size, level, both;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argv[argc] || level < MPI_THREAD_SERIALIZED) return 1;
  ++starts;
  if (!strcmp(argv[1], "count")) printf("%s %d/%d start %d\n", argv[0], rank, size, starts);
  if (!strcmp(argv[1], "exit")) exit(0);
  if (!strcmp(argv[1], "merge")) MPI_Comm_size(henson_get_intracomm(argv[2]), &both), printf("merged %d\n", both);
  if (!strcmp(argv[1], "uneven")) {
    for (int pass = 0; pass < 2 * rank; ++pass) usleep(100000), henson_yield();
    printf("rank %d is done\n", rank);
  }
  if (!strcmp(argv[1], "once")) henson_yield();
  if (!strcmp(argv[1], "term")) {
    if (rank == 0) fclose(fopen("ready", "w"));
    for (int stop = 0; !stop; henson_yield()) stop = henson_stop(), MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  }
  if (!strcmp(argv[1], "late")) {
    int pass = 0;
    for (int stop = 0; !stop; henson_yield()) {
      if (++pass == 3 + 5 * rank) raise(SIGTERM);
      stop = henson_stop();
      MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    }
    printf("last pass %d\n", pass);
  }
  for (int pass = 1; !strcmp(argv[1], "deaf"); ++pass, henson_yield()) {
    if (pass == 3 + rank) raise(SIGTERM);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}"#;

/// A script with CRLF line ends, a comment at another indent, and a dedent by two levels.
const SCRIPT: &str = "one = ./p $how(count) b\r\ntwo = ./p $how(count) a\r\nsay = ./p count\r\na:\r\n    if one:\r\n        if rank == 0:\r\n  # aside\r\n            two-again\r\n    say\r\nb:\r\n    two\r\ntwo-again = ./p count $label\r\n";

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn layouts_names_and_usage() {
    let case = Case::new(&[("p.c", &c(PROGRAM)), ("w.hwl", SCRIPT)]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        let others = "say 0/2 start 1\nsay 1/2 start 1\ntwo-again 0/2 start 1";
        program
            .on(3, "label=x")
            .prints_sorted(&format!("one 0/2 start 1\none 1/2 start 1\ntwo 0/1 start 1\n{others}"));
        program.on(3, "label=x how=exit").prints_sorted(others);
        program
            .on(3, "label=x how=merge")
            .prints_sorted(&format!("merged 3\nmerged 3\nmerged 3\n{others}"));
        case.shell(&format!(
            "timeout 60 {} {} 'label=a b'",
            mpi.launcher(2).join(" "),
            program.name
        ))
        .succeeds();
        for (ranks, arguments, message) in [
            (1, "label=x", "the job has 1 rank, but `a` needs at least 1 and `b` needs at least 1"),
            (2, "", "`$label` has no default"),
            (2, "label=x lable=y", "there is no param `lable`"),
            (2, "label=x -p c=1", "there is no group `c`"),
            (2, "label=x -p a=0", "the size of `a` must be a whole number, at least 1"),
            (2, "label=x -p a=5", "the job has 2 ranks, but `a` takes 5"),
        ] {
            let run = program.on(ranks, arguments);
            assert_eq!(
                (run.fails(message).code, run.stderr.matches(message).count()),
                (Some(2), 1)
            );
        }
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn every_loop_ends_and_every_rank_finishes() {
    let script = "p = ./p $how\nworld while p:\n  *p\n";
    let case = Case::new(&[
        ("p.c", &c(PROGRAM)),
        ("w.hwl", script),
        ("uneven.hwl", &script.replace('*', "")),
    ]);
    for mpi in BOTH {
        case.build("w.hwl", mpi).on(2, "how=once").prints("");
        let program = case.build("uneven.hwl", mpi);
        program.on(3, "how=uneven").prints("rank 0 is done\nrank 1 is done\nrank 2 is done");
        program
            .on(2, "how=late")
            .fails("stopped early by SIGTERM")
            .wrote("last pass 8\nlast pass 8");
        let deaf = program.on(2, "how=deaf");
        assert_eq!(
            deaf.fails("stopped early by SIGTERM in MPI_Barrier, since rank 0").code,
            Some(143)
        );
        // The signal goes to the ranks themselves, as a batch system sends it.
        let launch = format!(
            "rm -f ready pids; {} sh -c 'echo $$ >>pids; exec {} how=term' &",
            mpi.launcher(2).join(" "),
            program.name
        );
        let run = case.shell(&format!(
            "{launch} until [ -e ready ]; do sleep 0.05; done; kill $(cat pids); wait $!"
        ));
        assert_eq!(run.fails("stopped early by SIGTERM").stderr.matches("SIGTERM").count(), 1);
    }
}

#[test]
fn a_wrong_script_is_refused_at_its_line() {
    let case = Case::new(&[("p.c", &c(PROGRAM))]);
    for (script, message, line) in [
        ("sim = ./p\nworld while sim:\n  sim\n  smi\n", "`smi`", 4),
        (
            "sim = ./p\nana = ./p\nworld while sim:\n  ana\n",
            "`sim` controls this loop, but the loop never calls it",
            3,
        ),
        ("sim = ./p\nsim = ./p\nworld:\n  sim\n", "`sim` is declared twice", 2),
        ("sim = ./p\nworld while sim\n  sim\n", "ends with `:`", 2),
        ("snd = send b t:int\na:\n  snd\nb:\n  print(\"b\")\n", "`b`", 1),
    ] {
        case.write("w.hwl", script);
        case.henson("build w.hwl").fails(message).says(&format!("--> w.hwl:{line}:"));
    }
}
