//! State that puppets in one process cannot keep apart, and the messages that say so.

use crate::c;
use henson_tests::{Case, Mpi};

#[test]
fn a_start_that_cannot_be_fresh_is_refused() {
    let threads = c(r#"
        #include <pthread.h>
        static void* work(void* time) { usleep((long)time); return 0; }
        int main(int n, char** words) { pthread_t thread; return pthread_create(&thread, 0, work, (void*)atol(words[1])); }"#);
    // The library is outside the workflow's folder, as an installed one is.
    let workflow = r#"
        param what = ""
        threads = ./threads.c $time(0)
            globals = "fresh"
        counts = ./counts.c
            globals = "fresh"
            libs = ["../libcount.so"]
        trusted = ./counts.c
            globals = "fresh"
            libs = ["../libcount.so"]
            trust = true
        run:
            for i in 0..2:
                if what == "threads":
                    threads
                if what == "library":
                    counts
                if what == "trusted":
                    trusted
            if what == "members":
                fan i in 0..2 ranks 1:
                    counts
        "#;
    let case = Case::new(&[
        ("project/threads.c", &threads),
        ("project/counts.c", &c("int next(void); int main() { printf(\"%d\\n\", next()); }")),
        ("count.c", "static int count; int next(void) { return ++count; }"),
        ("project/w.hwl", workflow),
    ]);
    case.shell("cc -shared -fPIC count.c -o libcount.so").succeeds();
    let program = case.build("project/w.hwl", Mpi::None);
    program.run("what=threads time=50000").succeeds();
    program.run("what=threads time=60000000").fails("a thread of its last run is still running");
    program
        .run("what=library")
        .fails("`libcount.so` keeps its variables from a run of `counts`")
        .wrote("1");
    program.run("what=trusted").prints("1\n2");
    program.run("what=members").prints("1\n1");
}

#[test]
fn streams_are_flushed_when_a_program_that_keeps_its_globals_returns() {
    let source = r#"
        #include <fstream>
        #include <memory>
        std::ofstream direct("direct");
        auto boxed = std::make_unique<std::fstream>("boxed", std::ios::out);
        int main() { direct << "a"; *boxed << "b"; std::ofstream("brief") << "c\n"; }"#;
    let workflow = "x = ./x.cpp\nglobal show()\n command = \"cat direct boxed brief\"\nrun:\n x\n show\n x\n show";
    let case = Case::new(&[("x.cpp", source), ("w.hwl", workflow)]);
    case.build("w.hwl", Mpi::None).run("").prints("abc\naabbc");
}

#[test]
fn a_signal_from_outside_reaches_each_handler_in_its_own_puppet() {
    let source = c(r#"
        #include <signal.h>
        static char* name;
        static void stop(int number) { printf("%s ends\n", name); exit(0); }
        int main(int n, char** words) {
          name = words[0];
          signal(SIGTERM, stop);
          if (n > 1) alarm(60);
          henson_yield();
          if (*name == 'a') kill(getpid(), SIGTERM);
          sleep(60);
        }"#);
    let workflow = "a = ./p.c $timer()\nb = ./p.c $timer()\nrun:\n a\n b\n a\n b";
    let case = Case::new(&[("p.c", &source), ("w.hwl", workflow)]);
    let program = case.build("w.hwl", Mpi::None);
    assert_eq!(program.run("").wrote("a ends\nb ends").says("by SIGTERM").code, Some(143));
    program
        .run("timer=yes")
        .fails("puppet `b`: it sets a timer while that of puppet `a` is running");
}
