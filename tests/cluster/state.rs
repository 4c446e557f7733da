//! Steps that use the state of their process give the sequential result on any threads and ranks.

use crate::c;
use henson_tests::{Case, Mpi};

const FORTRAN: &str = "
    subroutine scratch(i, s)
      double precision s, w
      common /work/ w
      w = i
      call nap()
      s = w
    end
    subroutine openlog()
      open (10, file='log')
    end
    subroutine note(i)
      call nap()
      write (10, '(i0)') i
    end
    subroutine closelog()
      close (10)
    end";

const C: &str = r#"
    #include <errno.h>
    #include <fenv.h>
    #include <sys/stat.h>
    #include <xmmintrin.h>
    void nap_(void) { usleep(3000); }
    static long history;
    void first(long i) { nap_(); history = history * 10 + i; }
    long second(void) { return history; }
    void enter(void) { mkdir("inner", 0777); chdir("inner"); setenv("SCALE", "10", 1); }
    void round_up(void) { fesetround(FE_UPWARD); }
    void flush_to_zero(void) { _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON); }
    double put(long i) {
      char name[32];
      usleep(20000);
      sprintf(name, "out%ld", i);
      fclose(fopen(name, "w"));
      return getenv("SCALE") ? atof(getenv("SCALE")) : 1;
    }
    double part(double x, double n) { nap_(); return x / n; }
    double parse(long i) { nap_(); double y = strtod(i == 3 ? "1e999" : "1", 0); return errno ? 0 : y; }"#;

const CPP: &str = r#"
    #include <iomanip>
    #include <iostream>
    #include <unistd.h>
    void precise() { std::cout << std::setprecision(9); }
    void show() { usleep(3000); std::cout << 1.0 / 3 << "\n"; }"#;

const WORKFLOW: &str = r#"
    global scratch(i: i32, out s: f64) = ./old.f90 ./steps.c
    global openlog() = ./old.f90 ./steps.c
    global note(i: i32) = ./old.f90 ./steps.c
    global closelog() = ./old.f90 ./steps.c
    global first(i: i64) = ./steps.c
    global second() -> i64 = ./steps.c
    global enter() = ./steps.c
    global round_up() = ./steps.c
    global flush_to_zero() = ./steps.c
    global put(i: i64) -> f64 = ./steps.c
    pure part(x: f64, n: f64) -> f64 = ./steps.c
    pure parse(i: i64) -> f64 = ./steps.c
    global precise() = ./format.cpp
    global show() = ./format.cpp
    plain = ./plain.c
    run:
        total = 0.0
        openlog
        fan i in 0..12:
            total += scratch(i)
        fan i in 0..12:
            note(i)
        closelog
        for i in 0..12:
            total += parse(i)
        print("{total}")
        parallel:
            first(1)
            seen = second()
        pipe i in 2..5:
            first(i)
            print("{seen} {}", second())
        precise
        fan i in 0..3:
            show
        enter
        total = 0.0
        fan i in 0..12:
            total += put(i)
        fan i in 12..15 ranks 1:
            isolate = true
            total += put(i)
        round_up
        above = 0
        for i in 0..40:
            if part(1.0, 3.0) > 0.3333333333333333:
                above += 1
        plain
        flush_to_zero
        for i in 0..40:
            if part(1e-300, 1e10) == 0.0:
                above += 1
        print("{total} {above}")
    "#;

#[test]
fn shared_state_keeps_its_order_and_a_set_up_holds_everywhere() {
    let plain = c("int main() { volatile double one = 1; printf(\"%a\\n\", one / 3); }");
    let case = Case::new(&[
        ("old.f90", FORTRAN),
        ("steps.c", &c(C)),
        ("format.cpp", CPP),
        ("plain.c", &plain),
        ("w.hwl", WORKFLOW),
    ]);
    let program = case.build("w.hwl", Mpi::Mpich);
    let thirds = "0.333333333\n".repeat(3);
    for (ranks, options) in [(1, "--sequential"), (1, "--threads 4"), (3, "--threads 2")] {
        program
            .on(ranks, options)
            .prints(&format!("77\n1 12\n1 123\n1 1234\n{thirds}0x1.5555555555555p-2\n150 80"));
        case.shell("xargs <log; ls inner | wc -l; rm -r log inner")
            .prints("0 1 2 3 4 5 6 7 8 9 10 11\n15");
    }
    let schedule = program.run("--explain").stdout;
    for remark in [
        "`note` may change Fortran's units; if overlapping",
        "both use the variable history",
        "sets it up for all later work",
    ] {
        assert!(schedule.contains(remark), "{schedule}");
    }
    assert_eq!(schedule.matches("items in parallel, on any rank").count(), 4, "{schedule}");
}

#[test]
fn steps_that_open_and_close_one_unit_take_turns_on_any_rank() {
    let source = "subroutine case(i)\n character(9) name\n write (name, '(a,i0)') 'out', i\n \
        open (10, file=name)\n call nap()\n write (10, '(i0)') i\n close (10)\nend";
    let workflow = "global case(i: i32) = ./case.f90 ./steps.c\nrun:\n fan i in 0..10:\n  case(i)";
    let case = Case::new(&[("case.f90", source), ("steps.c", &c(C)), ("w.hwl", workflow)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    assert!(program.run("--explain").stdout.contains("items in parallel, on any rank"));
    program.on(2, "--threads 4").succeeds();
    case.shell("cat out? | xargs; ls fort.*").wrote("0 1 2 3 4 5 6 7 8 9");
}

#[test]
fn a_fortran_step_that_only_prints_shares_no_unit_unless_another_reopens_it() {
    let source = "
        subroutine report(i)
          character(9) name
          call nap()
          write (name, '(a,i0)') 'item', i
          call say(name)
          write (0, '(i0)') i
          flush (6)
        end
        subroutine say(text)
          character(*) text
          print '(a)', trim(text)
        end
        subroutine anywhere(i)
          write (i, '(i0)') i
        end
        subroutine deeper(i)
          print '(i0)', i
          call note(i)
        end
        subroutine redirect()
          open (6, file='all')
        end";
    let steps = |names: &[&str]| -> String {
        names
            .iter()
            .map(|name| format!("global {name} = ./print.f90 ./old.f90 ./steps.c\n"))
            .collect()
    };
    let fan = |step: &str, range: &str| format!(" fan i in {range}:\n  {step}(i)\n");
    let mut printing =
        steps(&["report(i: i32)", "anywhere(i: i32)", "deeper(i: i32)", "openlog()"]);
    printing += &format!("run:\n openlog\n{}", fan("report", "0..8"));
    printing += &(fan("anywhere", "10..11") + &fan("deeper", "8..10"));
    let redirected =
        steps(&["report(i: i32)", "redirect()"]) + "run:\n redirect\n" + &fan("report", "0..8");
    let case = Case::new(&[
        ("print.f90", source),
        ("old.f90", FORTRAN),
        ("steps.c", &c(C)),
        ("w.hwl", &printing),
        ("redirected.hwl", &redirected),
    ]);
    let items: String = (0..8).map(|item| format!("item{item}\n")).collect();

    let program = case.build("w.hwl", Mpi::Mpich);
    let schedule = program.run("--explain").stdout;
    assert_eq!(schedule.matches("items in parallel, on any rank").count(), 1, "{schedule}");
    for step in ["anywhere", "deeper"] {
        assert!(schedule.contains(&format!("`{step}` may change Fortran's units")), "{schedule}");
    }
    let run = program.on(3, "--threads 2");
    assert_eq!(run.prints(&format!("{items}8\n9")).stderr, "0\n1\n2\n3\n4\n5\n6\n7\n");
    assert_eq!(case.read("log"), "10\n8\n9\n");

    case.build("redirected.hwl", Mpi::Mpich).on(3, "--threads 2").succeeds();
    assert_eq!(case.read("all"), items);
}
