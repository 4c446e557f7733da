//! Scripts for the original Henson: each rule of its HWL and its command line.

use crate::c;
use henson_tests::{BOTH, Case, Mpi};

/// `talk NAME YIELDS [CODE]` says when it starts, resumes and returns. A `!` means that it sees `henson_stop`.
pub fn talk() -> String {
    c(r#"
    int runs;
    int main(int argc, char** argv) {
      if (argv[argc]) return 99;
      printf("%s start %d%s\n", argv[1], ++runs, henson_stop() ? "!" : "");
      for (int i = atoi(argv[2]); i > 0; --i) {
        henson_yield();
        printf("%s resume%s\n", argv[1], henson_stop() ? "!" : "");
      }
      return argc > 3 ? atoi(argv[3]) : 0;
    }"#)
}

fn check(script: &str, expected: &str) {
    let case = Case::new(&[("talk.c", &talk()), ("w.hwl", script)]);
    case.build("w.hwl", Mpi::None).run("").prints(expected);
}

#[test]
fn passes_restarts_and_the_end() {
    check(
        "
        world while sim:   # definitions may follow their use
            before
            sim
            my-ana
            b
            a
        before = ./talk before 0
        sim = ./talk sim 1
        my-ana = ./talk ana 0
        a = ./talk a 9
        b = ./talk b 9
        unused = ./no-such-program
        ",
        "
        before start 1
        sim start 1
        ana start 1
        b start 1
        a start 1
        before start 2
        sim resume
        ana start 2!
        b resume!
        a resume!
        b resume!
        a resume!
        ",
    );
}

#[test]
fn revisits_come_at_the_end_of_the_pass_and_set_no_stop() {
    check(
        "
        first = ./talk first 0
        sim = ./talk sim 1
        loop = ./talk loop 1
        sim while sim:
        \t*first
        \tsim
        \t*loop
        ",
        "
        first start 1
        sim start 1
        loop start 1
        first start 2
        loop resume
        first start 3
        sim resume
        loop start 2!
        first start 4
        loop resume!
        ",
    );
}

#[test]
fn a_controller_that_returns_in_a_revisit_ends_the_loop() {
    check(
        "sim = ./talk sim 1\nana = ./talk ana 0\nworld while sim:\n  *sim\n  ana\n",
        "sim start 1\nana start 1\nsim resume",
    );
}

#[test]
fn a_condition_is_the_latest_return_code() {
    check(
        "
        sim = ./talk sim 2
        late = ./talk late 1
        no = ./talk no 0 3
        yes = ./talk yes 0
        never = ./talk never 0
        world while sim:
            sim
            if late:
                yes
                if no:
                    never
          # a comment at another indent, then a dedent by two levels
            if no:
                never
        ",
        "
        sim start 1
        late start 1
        no start 1
        sim resume
        late resume
        yes start 1
        no start 2
        no start 3
        sim resume
        late start 2!
        yes start 2!
        no start 4!
        no start 5!
        late resume!
        ",
    );
}

#[test]
fn variables_are_substituted_and_then_split() {
    let echo = c(r#"int main(int n, char** v) { while (*++v) printf("[%s]", *v); puts(""); }"#);
    let script = "\u{feff}echo = ./$tool(echo) $a(1 2) x$b-c() \"q r\" $needed $a(3)  # not this\r\nworld while echo:\r\n\techo\r\n";
    let case = Case::new(&[("echo/main.c", &echo), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::None);
    program.run("needed=n").prints(r#"[1][2][x]["q][r"][n][3]"#);
    case.shell(&format!("{} a=0 needed= 'a=5 6' b-c=y", program.name))
        .prints(r#"[5][6][xy]["q][r"][5][6]"#);
    for (arguments, message) in [
        ("", "`$needed` has no default"),
        ("needed=1 nope=2", "there is no param `nope`"),
        ("needed=1 tool=other", "`tool` was fixed as `echo`"),
        ("needed=1 --nope", "invalid option '--nope'"),
    ] {
        assert_eq!(program.run(arguments).fails(message).code, Some(2));
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn groups_get_contiguous_ranks() {
    let place = c(r#"
    int main(int argc, char** argv) {
      int rank, size, job = atoi(getenv("PMI_RANK") ?: getenv("OMPI_COMM_WORLD_RANK"));
      MPI_Comm_rank(henson_get_world(), &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
      printf("%d is %s %d/%d\n", job, argv[1], rank, size);
    }"#);
    let script = "p = ./place b\nq = ./place a\nb while p:\n  p\na while q:\n  q\n";
    let case = Case::new(&[("place.c", &place), ("w.hwl", script)]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        program
            .on(3, "-s")
            .prints_sorted("Group sizes:\n  a = 2\n  b = 1\n0 is a 0/2\n1 is a 1/2\n2 is b 0/1");
        program.on(3, "-p b").prints_sorted("0 is b 0/2\n1 is b 1/2\n2 is a 0/1");
        let refused = program.on(2, "-p nope=1");
        assert_eq!(
            (refused.code, refused.stderr.matches("there is no group `nope`").count()),
            (Some(2), 1),
            "{refused:?}"
        );
    }
    let program = case.build("w.hwl", Mpi::Mpich);
    program.on(3, "-p b=1").prints_sorted("0 is b 0/1\n1 is a 0/2\n2 is a 1/2");
    program.on(2, "-p a=0").fails("the size of `a` must be a whole number, at least 1");
    program.on(2, "-p a=2").fails("the job has 2 ranks, but `a` takes 2 and `b` needs at least 1");
    assert_eq!(program.on(2, "-v").succeeds().stderr.matches("info: done").count(), 2);
    assert_eq!(program.on(2, "-l info").succeeds().stderr.matches("info: done").count(), 1);
    assert_eq!(program.on(2, "-h").succeeds().lines("Usage:").len(), 1);
}

#[test]
fn timers_measure_and_compare() {
    let nap = c("int main(int n, char** v) { usleep(atoi(v[1])); }");
    let script = "
        sim = ./talk sim 1
        short = ./nap 1000
        long = ./nap 300000
        start_a = ../../tools/timer start a
        stop_a = timer stop a --increment
        reset_a = timer reset a
        start_b = timer start b
        stop_b = timer stop b
        less = timer < a b --root
        more = timer >= a b
        report = timer report b
        yes = ./talk yes 0
        world while sim:
            sim
            start_a
            long
            stop_a
            start_b
            short
            stop_b
            if less:
                sim
            reset_a
            if less:
                yes
            more
            report
        ";
    let case = Case::new(&[("talk.c", &talk()), ("nap.c", &nap), ("w.hwl", script)]);
    let run = case.build("w.hwl", Mpi::Mpich).on(2, "--every-iteration");
    assert_eq!(
        [
            run.succeeds().lines("yes start").len(),
            run.lines("sim resume").len(),
            run.lines("Elapsed: 00:00:0").len()
        ],
        [4, 2, 4]
    );
    assert_eq!(
        run.lines("Max times"),
        [0, 1, 2].map(|pass| format!("Max times (iter={pass}) for group world:"))
    );
    let seconds = |line: &str| line.rsplit(['(', ')']).nth(1).unwrap().parse::<f64>().unwrap();
    assert!(seconds(run.lines("  Max time (iter=2) for long ")[0]) >= 0.6);
}

#[test]
fn stop_ends_the_loop_at_the_controllers_next_resume() {
    check(
        r#"
        my-sim = ./talk sim 9
        ana = ./talk ana 0
        world:
            passes = 0
            while my-sim:
                my-sim
                passes += 1
                ana
                if passes == 2:
                    stop(my-sim)
            print("{passes} passes, status {}", status(my-sim))
            ana
        "#,
        "
        sim start 1
        ana start 1
        sim resume
        ana start 2
        sim resume!
        ana start 3!
        2 passes, status -1
        ana start 4
        sim resume!
        ",
    );
}

#[test]
fn a_chaiscript_driver_is_pointed_to_the_manual() {
    Case::new(&[("w.chai", "var x = 1")]).henson("build w.chai").fails("docs/original-henson.md");
}
