//! Members in processes of their own: their failures, their time limits and their end with the job.

use crate::c;
use henson_tests::{BOTH, Case, Mpi};

/// A member whose last rank, in item 1, fails in the way that its second argument names. It logs
/// each run that it finishes.
const MODEL: &str = r#"
    #include <signal.h>
    int main(int count, char** words) {
      int rank, size, one = 1, all;
      char line[99], *how = words[2];
      MPI_Init(&count, &words);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      MPI_Comm_size(MPI_COMM_WORLD, &size);
      if (atoi(words[1]) == 1 && rank == size - 1 && count > 2) {
        fprintf(stderr, "about to %s\n", how);
        if (!strcmp(how, "crash") || (!strcmp(how, "flake") && system("mkdir tried 2>/dev/null") == 0)) raise(SIGSEGV);
        if (!strcmp(how, "abort")) MPI_Abort(MPI_COMM_WORLD, 4);
        if (!strcmp(how, "vanish")) raise(SIGKILL);
        if (!strcmp(how, "hang")) system("echo $$ >sleeper; exec sleep 100");
      }
      MPI_Allreduce(&one, &all, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
      henson_save_int("ranks", all);
      sprintf(line, "echo %s >>finished", words[1]);
      if (rank == 0) system(line);
      return MPI_Finalize();
    }"#;

const SWEEP: &str = r#"
    param width = 1
    param retries = false
    model = ./model.c $i $how()
        writes = ["ranks: i32"]
        timeout = "$limit(1:00:00)"
    again = ./model.c $i $how()
        writes = ["ranks: i32"]
        stderr = "log$i"
        retry = 1
    run:
        total = 0
        fan i in 0..3 ranks width:
            if retries:
                again
            else:
                model
            total += ranks
        print("{total}")
    "#;

/// The items that have finished since the last call.
fn finished(case: &Case) -> String {
    case.shell("sort finished | xargs; rm finished").stdout.trim().into()
}

/// Checks that none of the processes that `file` lists is left, other than as a zombie.
fn none_is_left(case: &Case, file: &str) {
    assert!(!case.read(file).is_empty());
    for process in case.read(file).lines() {
        let status = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
        assert!(status.is_empty() || status.contains(") Z "), "{status}");
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_member_fails_alone() {
    let case = Case::new(&[("model.c", &c(MODEL)), ("w.hwl", SWEEP)]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        for width in [1, 2] {
            let run = |arguments: &str| program.on(2, &format!("width={width} {arguments}"));
            for (how, cause) in [
                ("crash", "puppet `model`: segmentation fault"),
                ("abort", "puppet `model`: it called `MPI_Abort` with code 4"),
                ("vanish", "its process ended with signal: 9 (SIGKILL)"),
                ("hang limit=2s", "puppet `model`: it passed its `timeout` of 2s"),
            ] {
                run(&format!("how={how} --keep-going"))
                    .fails("1 of the fan's items failed")
                    .says(cause)
                    .says(&format!("ends with:\n    | about to {}", &how[..4]));
                assert_eq!(finished(&case), "0 2");
            }
            none_is_left(&case, "sleeper");
            run("how=flake retries=true").prints(&format!("{}", 3 * width));
            assert_eq!(finished(&case), "0 1 2");
            run("how=crash retries=true")
                .fails("all 2 attempts failed, the last")
                .says("segmentation fault");
            assert_eq!(case.read("log1"), "about to crash\nabout to crash\n");
            case.shell("rm -rf tried finished").succeeds();
        }
    }
}

#[test]
fn a_longer_time_limit_keeps_what_has_finished() {
    let case = Case::new(&[("model.c", &c(MODEL)), ("w.hwl", SWEEP)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    let run =
        |limit| program.run(&format!("how=hang limit={limit} --journal j --resume --keep-going"));
    run("1s").fails("`timeout` of 1s");
    run("1.1s").fails("`timeout` of 1.1s").says("reused 2 of 3");
    assert_eq!(finished(&case), "0 2");
    program.on(2, "--trace trace.json").prints("3");
    assert_eq!(
        case.read("trace.json").matches(r#"{"name":"model","cat":"resume","ph":"X""#).count(),
        3
    );
    program.run("limit=1:30").fails("write all three");
}

#[test]
fn sigterm_loses_no_member() {
    let sim = c(r#"int main(int count, char** words) {
          int rank, one = 1, all, t = 0;
          char name[99];
          MPI_Comm_rank(MPI_COMM_WORLD, &rank);
          for (int is_slow = atoi(words[1]) > 1 && access("resumed", F_OK); t < (is_slow ? 9000 : 3); ++t) {
            if (is_slow && t == 5) fclose(fopen("running", "w"));
            usleep(rank ? 7000 : 2000);
            henson_yield();
            one = henson_stop();
            MPI_Allreduce(&one, &all, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
            if (all) break;
          }
          sprintf(name, "%s.%s", all ? "checkpoint" : "done", words[1]);
          if (rank == 0) fputs("x", fopen(name, "a"));
        }"#);
    let workflow = "sim = ./sim.c $seed\nrun:\n fan seed in 0..4 ranks 2:\n  while sim:\n   sim";
    let case = Case::new(&[("sim.c", &sim), ("w.hwl", workflow)]);
    let name = case.build("w.hwl", Mpi::Mpich).name;
    for options in ["--keep-going", ""] {
        let job = format!("mpiexec.mpich -n 2 {name} --journal j --resume {options}");
        case.shell(&format!(
            "rm -rf j done.* checkpoint.* running resumed
             {job} & until [ -e running ]; do sleep 0.05; done
             kill -TERM $!; wait $!; echo $?; ls checkpoint.*
             touch resumed; timeout 60 {job} && cat done.*"
        ))
        .prints("143\ncheckpoint.2\nxxxx")
        .says("stopped early by SIGTERM");
    }
}

#[test]
fn no_child_outlives_the_job() {
    let child = "#!/bin/sh\necho $$ >>pids\nsetsid sleep 100 >/dev/null &\necho $! >>pids\ntouch started\nsleep \"$1\"";
    let workflow = r#"
        param is_member = false
        global child()
            command = ["./child", "$time(100)"]
            timeout = "$limit(100)"
        run:
            if is_member:
                fan i in 0..1 ranks 1:
                    isolate = true
                    child
            else:
                fan i in 0..1:
                    child
        "#;
    let case = Case::new(&[("child", child), ("w.hwl", workflow)]);
    case.shell("chmod +x child").succeeds();
    let program = case.build("w.hwl", Mpi::None);
    for place in ["is_member=false", "is_member=true"] {
        program.run(&format!("{place} time=0")).succeeds();
        none_is_left(&case, "pids");
        program.run(&format!("{place} limit=0.2")).fails("`./child` passed its `timeout` of 200ms");
        none_is_left(&case, "pids");
        // The pipe closes only when the last process that holds the job's output has ended.
        for (signal, code) in [("TERM", "143"), ("KILL", "137")] {
            case.shell(&format!(
                "rm started; {} {place} & until [ -e started ]; do sleep 0.05; done
                 kill -{signal} $!; wait $!; echo $?",
                program.name
            ))
            .prints(code);
            none_is_left(&case, "pids");
        }
    }
}

#[test]
fn a_member_is_not_cut_off_at_its_first_yield() {
    let sim = c(r#"int main(int count, char** words) {
          for (int t = 0; t < atoi(words[1]) && !(count > 2 && henson_stop()); ++t) henson_yield();
          puts("finished");
        }"#);
    let workflow = r#"
        param stops = false
        sim = ./sim.c $steps $listens()
        run:
            fan i in 0..1 ranks 1:
                sim
                if stops:
                    stop(sim)
        "#;
    let case = Case::new(&[("sim.c", &sim), ("w.hwl", workflow)]);
    let program = case.build("w.hwl", Mpi::None);
    for arguments in ["steps=100", "steps=100 listens=yes"] {
        program.run(arguments).fails("`while sim:`").says("`stop(sim)`");
    }
    for arguments in ["steps=0", "steps=1", "steps=100 listens=yes stops=true"] {
        program.run(arguments).prints("finished");
    }
}

#[test]
fn explain_says_where_items_run_and_shared_state_keeps_them_in_place() {
    let steps = "static double weight;\nvoid configure(double w) { weight = w; }\ndouble score(double y) { return weight * y; }";
    let workflow = r#"
        global configure(w: f64) = ./steps.c
        global score(y: f64) -> s: f64 = ./steps.c
        env = ./env.c
        run:
            total = 0.0
            fan i in 0..3 ranks 1:
                configure(10.0)
                total += score(1.0)
            fan i in 0..1 ranks 1:
                env
            fan i in 0..1 ranks 1:
                isolate = false
                env
            print("{total}")
        "#;
    let shared = workflow
        .replace("    configure(10.0)", "")
        .replace("total = 0.0", "total = 0.0\n            configure(2.0)");
    let case = Case::new(&[
        ("steps.c", steps),
        ("env.c", &c("int main() { return setenv(\"A\", \"b\", 0); }")),
        ("w.hwl", workflow),
        ("shared.hwl", &shared),
        ("wide.hwl", &shared.replacen("ranks 1", "ranks 2", 1)),
        ("plain.hwl", "run:\n fan i in 0..2:\n  isolate = true\n  print(\"{i}\")"),
    ]);
    let program = case.build("w.hwl", Mpi::None);
    program.run("").prints("30");
    let schedule = program.run("--explain").stdout;
    for remark in [
        "new processes, since step `configure` uses the state of its process",
        "new processes, since puppet `env` uses `setenv`",
        "the job's processes, since `isolate = false`",
    ] {
        assert!(schedule.contains(remark), "{schedule}");
    }
    let in_order = case.build("shared.hwl", Mpi::Mpich);
    in_order.on(3, "--keep-going").prints("6");
    assert!(
        in_order.run("--explain").stdout.contains("in order, on one rank: step `score` shares")
    );
    case.henson("build wide.hwl --mpi mpich")
        .fails("shares the variable weight")
        .says("call `configure` inside the fan");
    case.henson("check plain.hwl").fails("only an ensemble has `isolate`");
}

#[test]
fn large_arrays_reach_each_member_and_its_writes_come_back() {
    let workflow = r#"
        run:
            odd = zeros(u8, 300001)
            odd[300000] = 7
            table = zeros(f64, 100000)
            places = [99999, 5, 70000]
            table[1] = 0.5
            fan i in 0..3 ranks 1 + i % 2:
                isolate = true
                table[places[i]] = table[1] + odd[len(odd) - 1] as f64 * i as f64
            print("{} {} {} {}", table[99999], table[5], table[70000], sum(table))
        "#;
    let case = Case::new(&[("w.hwl", workflow)]);
    case.build("w.hwl", Mpi::Mpich).on(3, "").prints("0.5 7.5 14.5 23");
}
