//! `--journal` and `--resume`.

use crate::c;
use henson_tests::{AS_ROOT, BOTH, Case, Mpi, Program, Run, root};

/// `work` notes each item that it has run. While a file `kill` or `crash` exists, item 20 does that.
const STEPS: &str = r#"
#include <signal.h>
double work(long i, double x, double* row) {
  if (i == 20 && !access("kill", F_OK)) raise(SIGKILL);
  if (i == 20 && !access("crash", F_OK)) raise(SIGSEGV);
  usleep(2000);
  FILE* ran = fopen("ran", "a");
  fprintf(ran, "%ld\n", i);
  fclose(ran);
  row[1] = x * FACTOR;
  return x / 3;
}"#;

const WORKFLOW: &str = r#"
    param n = 40
    param changed = -1
    global work(i: i64, x: f64, out row: [f64; 2]) -> y: f64 = steps.c
        define = ["FACTOR=2"]
    run:
        xs = zeros(f64, n)
        for i in 0..n:
            xs[i] = i as f64 + 0.1
        if changed >= 0:
            xs[changed] = 0.0
        rows = zeros(f64, 2 * n)
        total = 0.0
        fan i in 0..n:
            total += work(i, xs[i], rows[2 * i..2 * i + 2])
            print("item {i}")
        print("{total:?} {rows:?}")
    "#;

fn case() -> Case {
    Case::new(&[("steps.c", &c(STEPS)), ("w.hwl", WORKFLOW)])
}

/// The items that have run since the last call.
fn ran(case: &Case) -> Vec<u32> {
    let listed =
        case.shell("touch ran seen; tail -n +$(($(wc -l <seen) + 1)) ran | sort -n; cp ran seen");
    listed.succeeds().stdout.lines().map(|line| line.parse().unwrap()).collect()
}

fn resume(program: &Program, arguments: &str) -> Run {
    program.run(&format!("--journal j --resume {arguments}"))
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_killed_job_goes_on_with_other_ranks() {
    let case = case();
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        let expected = program.run("").succeeds().stdout.clone();
        for (before, after) in [(3, 1), (1, 4), (2, 3)] {
            case.shell("rm -rf j ran seen; touch kill").succeeds();
            assert_ne!(program.on(before, "--journal j --threads 1").code, Some(0));
            case.shell("rm kill").succeeds();
            let first = ran(&case);
            program.on(after, "--journal j --resume").prints(&expected);
            let second = ran(&case);
            // Only an item that was running on another rank may have been noted and not recorded.
            let twice = second.iter().filter(|item| first.contains(item)).count();
            assert!(
                !first.is_empty() && twice < before && first.len() + second.len() == 40 + twice,
                "{first:?} {second:?}"
            );
        }
    }
}

#[test]
fn only_changed_items_run_again() {
    let case = case();
    let program = case.build("w.hwl", Mpi::None);
    let expected = program.run("--journal j").succeeds().stdout.clone();
    assert_eq!(ran(&case).len(), 40);
    program.run("--journal j").fails("`j` holds a journal already").wrote("");
    program.run("--resume").fails("`--resume` needs `--journal DIR`");

    case.write(
        "w.hwl",
        &format!("# A new line.\n{}", case.read("w.hwl").replace("total", "sum_so_far")),
    );
    case.write("steps.c", &format!("/* A new line. */\n{}", case.read("steps.c")));
    resume(&case.build("w.hwl", Mpi::Mpich), "").prints(&expected);
    assert!(ran(&case).is_empty());
    let changed = resume(&program, "changed=7 n=42");
    assert_eq!(ran(&case), [7, 40, 41]);
    changed.prints(&program.run("changed=7 n=42").stdout);
    ran(&case);

    for (from, to) in [("FACTOR=2", "FACTOR=3"), ("item {i}", "item {i}!")] {
        case.write("w.hwl", &case.read("w.hwl").replace(from, to));
        resume(&case.build("w.hwl", Mpi::None), "").succeeds();
        assert_eq!(ran(&case).len(), 40, "{to}");
    }
}

#[test]
fn no_torn_or_damaged_record_is_trusted() {
    let case = case();
    let program = case.build("w.hwl", Mpi::None);
    let expected = program.run("n=3 --journal j --threads 1").succeeds().stdout.clone();
    ran(&case);
    let path = case.folder.join("j/1..0.items");
    let whole = std::fs::read(&path).unwrap();
    let record = whole.len() / 3;
    for at in (record..2 * record).step_by(5) {
        let mut flipped = whole.clone();
        flipped[at] ^= 0x10;
        for damaged in [&whole[..at], &flipped] {
            case.shell("rm -f j/2.*").succeeds();
            std::fs::write(&path, damaged).unwrap();
            resume(&program, "n=3").prints(&expected);
            assert_eq!(ran(&case), [1, 2], "at byte {at}");
        }
    }
}

#[test]
fn an_item_that_crashed_is_marked() {
    let case = case();
    let program = case.build("w.hwl", Mpi::Mpich);
    case.write("crash", "");
    program.on(2, "--journal j").fails("step `work`: segmentation fault");
    let run = program.on(2, "--journal j --resume --keep-going");
    run.fails(
        "item 20: it was left out, since it ended an earlier run: step `work`: segmentation fault",
    );
    assert_eq!(run.lines("item").len(), 39);
    case.shell("rm crash").succeeds();
    ran(&case);
    assert_eq!(resume(&program, "").succeeds().lines("item").len(), 40);
    assert_eq!(ran(&case), [20]);
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_member_that_has_ended_the_job_runs_again_in_processes_of_its_own() {
    let member = c(r#"int main(int n, char** words) {
      int rank, item = atoi(words[1]);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      if (rank == 1 && item == 1) MPI_Abort(MPI_COMM_WORLD, 7);
      if (rank == 1 && item == 3) abort();
      MPI_Barrier(MPI_COMM_WORLD);
      if (rank == 0) printf("%d\n", item);
    }"#);
    let case = Case::new(&[
        ("member.c", &member),
        (
            "w.hwl",
            "member = ./member $i\n stdout = \"log\"\nrun:\n fan i in 0..5 ranks 2:\n  member",
        ),
    ]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        let arguments = format!("--journal {} --resume", mpi.name());
        program.on(2, &arguments).fails("it called `MPI_Abort` with code 7");
        program
            .on(2, &format!("{arguments} --keep-going"))
            .fails("2 of the fan's items failed")
            .says("item 1: on its rank 1: puppet `member`: it called `MPI_Abort`")
            .says("item 3: on its rank 1: puppet `member`: aborted");
        assert_eq!(case.read("log"), "0\n2\n4\n");
    }
}

#[test]
fn a_fan_that_repeats_has_its_effects_each_time() {
    let workflow = "global work(i: i64, x: f64, out row: [f64; 2]) -> y: f64 = steps.c\n define = [\"FACTOR=2\"]\nparam rounds = 1\n\
        all:\n for round in 0..rounds:\n  fan i in 0..2:\n   fan j in 0..2:\n    (y, row) = work(j + 2 * rank, 0.0)";
    let case = Case::new(&[("steps.c", &c(STEPS)), ("w.hwl", workflow)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    program.on(2, "--journal j").succeeds();
    assert_eq!(ran(&case), [0, 0, 1, 1, 2, 2, 3, 3]);
    program.on(2, "--journal j --resume rounds=2").succeeds();
    assert_eq!(ran(&case), [0, 0, 1, 1, 2, 2, 3, 3]);
}

#[test]
fn a_wrong_or_full_journal_is_named() {
    let case = case();
    let program = case.build("w.hwl", Mpi::Mpich);
    program.run("n=1 --journal j").succeeds();
    let other = "global touch()\n command = \"touch x\"\nrun:\n touch";
    case.write("other.hwl", other);
    case.write("else/w.hwl", other);
    resume(&case.build("other.hwl", Mpi::None), "")
        .fails("the journal `j` belongs to the workflow `w`, not to `other`");
    resume(&case.build("else/w.hwl", Mpi::None), "").fails("belongs to another workflow named `w`");
    program.on(2, "--journal w.hwl").fails("cannot use `w.hwl` as the journal");
    case.shell("sed -i '1s/2/99/' j/journal").succeeds();
    resume(&program, "").fails("has format 99");

    let program = case.build("w.hwl", Mpi::None);
    ran(&case);
    case.shell(&format!("ulimit -f 4; {} --journal small --keep-going", program.name))
        .fails("cannot write the journal")
        .says("File too large");
    let recorded = ran(&case).len();
    program.run("--journal small --resume").succeeds();
    assert!(recorded > 3 && ran(&case).len() <= 44 - recorded);
}

#[test]
#[cfg_attr(not(has = "user_namespaces"), ignore = "needs user namespaces")]
fn a_journal_on_a_full_disk_is_named() {
    let case = case();
    let program = case.build("w.hwl", Mpi::Mpich);
    let mount = "mount -t tmpfs -o size=8k none disk";
    let run = format!("timeout 60 mpiexec.mpich -n 3 {} n=400 --journal disk/j", program.name);
    case.shell(&format!("mkdir disk && {AS_ROOT} --mount sh -c '{mount} && {run}'"))
        .fails("cannot write the journal")
        .says("No space left on device");
}

/// The folder was written by the first release. It has every kind of content that a record can.
#[test]
fn a_journal_of_format_1_opens_whole() {
    let case = Case::new(&[]);
    case.shell(&format!("cp -r '{}'/. .", root().join("tests/cluster/format-1").display()))
        .succeeds();
    let program = case.build("stored.hwl", Mpi::None);
    let run = program.run("--journal journal --resume");
    assert_eq!(run.prints(&case.read("expected.txt")).stderr, "stored: reused 6 of 6 items\n");
    assert!(!case.folder.join("ran").exists());
}

/// The first release knew a puppet by its object code, which included code from that release's headers.
#[test]
#[cfg_attr(
    not(has = "gcc_12_2"),
    ignore = "needs GCC 12.2 on x86-64, which compiled the stored puppets"
)]
fn puppets_that_use_the_api_keep_their_items_of_format_1() {
    let case = Case::new(&[]);
    let stored = root().join("tests/cluster/format-1");
    case.shell(&format!("cp -r '{}'/api* .", stored.display())).succeeds();
    let run = case.build("api.hwl", Mpi::None).run("--journal api --resume");
    run.prints(&case.read("api.txt")).says("reused 2 of 2");
}
