//! Each failure ends the job, names who failed, and keeps the output before it.

mod leftovers;
mod mistakes;
mod process;
mod waits;

use crate::c;
use henson_tests::{BOTH, Case, Mpi};

const FAULTY: &str = r#"
    #include <henson/context.h>
    #include <henson/data.h>
    #include <csignal>
    #include <cstdio>
    #include <cstdlib>
    #include <stdexcept>
    #include <string>
    #include <thread>
    int dive(int n) { volatile char frame[4096]; frame[0] = n; return dive(n + 1) + frame[0]; }
    int main(int, char** argv) {
      std::string fault = argv[1];
      int rank, x; double y; void* at; size_t n;
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      henson_save_int("t", 1);
      if (rank == 0) std::puts("before");
      henson_yield();
      if (rank != std::atoi(argv[2])) return MPI_Barrier(MPI_COMM_WORLD);
      if (fault == "code") return 3;
      if (fault == "missing") henson_load_int("tt", &x);
      if (fault == "type") henson_load_double("t", &y);
      if (fault == "array") henson_load_array("t", &at, &n, &n, &n);
      if (fault == "queue") henson_create_queue("q"), henson_load_int("q", &x);
      if (fault == "group") henson_get_intercomm("nope");
      if (fault == "segv") *(volatile int*)0 = 1;
      if (fault == "stack") dive(0);
      if (fault == "throw") throw std::runtime_error("out of cheese");
      if (fault == "abort") MPI_Abort(MPI_COMM_WORLD, 7);
      if (fault == "thread") std::thread(henson_yield).join();
      if (fault == "openmp") {
        #pragma omp parallel num_threads(2)
        #pragma omp master
        henson_yield();
      }
      if (fault == "term") for (std::raise(SIGTERM); !henson_stop();) henson_yield();
      std::puts("after");
    }"#;

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_puppets_failure_is_named() {
    let case = Case::new(&[
        ("p.cpp", FAULTY),
        ("w.hwl", "p = ./p $fault $who(0)\n  stack = '1M'\n  openmp = true\nworld while p:\n  p\n"),
    ]);
    let faults = [
        ("code", "puppet `p` returned 3"),
        ("missing", "puppet `p`: nothing has been saved as `tt`; what exists: `t`: int (i32)"),
        ("type", "puppet `p`: `t` was saved as int (i32), but is read as double (f64)"),
        ("array", "puppet `p`: `t` was saved as int (i32), but is read as array"),
        ("queue", "puppet `p`: the queue `q` is empty"),
        ("group", "puppet `p`: it asked for the group `nope`; the other groups are: none"),
        ("segv", "puppet `p`: segmentation fault"),
        ("stack", "puppet `p`: stack overflow; its `stack` key gives it more"),
        ("throw", "puppet `p`: it threw an exception that nothing caught: out of cheese"),
        ("abort", "puppet `p`: it called `MPI_Abort` with code 7"),
        ("thread", "puppet `p`: it called `henson_yield` from a thread of its own"),
        ("openmp", "puppet `p`: it called `henson_yield` inside an OpenMP parallel region"),
    ];
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        // The other rank waits in MPI.
        for ((fault, message), rank) in faults.into_iter().zip([1, 0, 0].into_iter().cycle()) {
            let run = program.on(2, &format!("fault={fault} who={rank}"));
            run.fails(&format!("w: error: {message} (group `world`, rank {rank}, pass 2)"));
            assert_eq!((run.stderr.matches("w: error").count(), run.lines("before").len()), (1, 1));
        }
        program.run("fault=code").fails("pass 2)\n  --> w.hwl:5");
        let stopped = program.run("fault=term");
        assert_eq!(
            stopped.fails("stopped early by SIGTERM").wrote("before\nafter").code,
            Some(143)
        );
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn an_array_that_is_gone_is_never_read() {
    let producer = r#"
        #include <henson/context.h>
        #include <henson/data.h>
        #include <cstdlib>
        #include <string>
        #include <vector>
        std::vector<int> global = {9, 9};
        void save(int* at) { henson_save_array("data", at + 1, sizeof(int), 1, sizeof(int)); }
        __attribute__((noinline)) void on_stack() { int local[4096] = {}; save(local); }
        int main(int, char** argv) {
          std::string how = argv[1];
          int* block = how == "delete" ? new int[2]{} : (int*)calloc(2, sizeof(int));
          save(how == "global" ? global.data() : block);
          if (how == "global") return 0;
          if (how == "free") free(block);
          if (how == "realloc") block = (int*)realloc(block, 1 << 20);
          if (how == "delete") delete[] block;
          if (how == "stack") on_stack();
          henson_yield();
          return *block;
        }"#;
    let script = "p = ./p $how\n  globals = 'fresh'\nq = ./q\nworld:\n  p\n  q\n";
    let case = Case::new(&[("p.cpp", producer), ("q.c", &consumer("")), ("w.hwl", script)]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        for how in ["free", "realloc", "delete"] {
            program
                .on(2, &format!("how={how}"))
                .fails("puppet `q`: the array `data` was freed by puppet `p`");
        }
        program
            .on(2, "how=stack")
            .fails("puppet `q`: the array `data` lay on the stack of puppet `p`");
        program.on(2, "how=global").prints("9\n9");
    }
}

fn consumer(collective: &str) -> String {
    c(&format!(
        r#"int main() {{ int* at; size_t n; henson_load_array("data", (void**)&at, &n, &n, &n); {collective} printf("%d\n", *at); }}"#
    ))
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn in_the_stop_pass_an_array_that_one_rank_has_freed_ends_the_consumer_on_all() {
    let producer = c(r#"int main() {
      int rank, *t = malloc(sizeof *t);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      for (*t = 0; *t < 2; ++*t) henson_save_array("data", t, sizeof *t, 1, sizeof *t), henson_yield();
      if (rank == 1) free(t);
    }"#);
    let script = "p = ./p\nq = ./q\nworld while p:\n  p\n  q\n";
    let case = Case::new(&[
        ("p.c", &producer),
        ("q.c", &consumer("MPI_Barrier(MPI_COMM_WORLD);")),
        ("w.hwl", script),
    ]);
    for mpi in BOTH {
        case.build("w.hwl", mpi).on(2, "").prints_sorted("0\n0\n1\n1");
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn the_wrong_launcher_is_refused() {
    let case = Case::new(&[("w.hwl", "world:\n  print(\"{rank} of {size}\")\n")]);
    for (built, launcher) in
        [(Mpi::Mpich, Mpi::OpenMpi), (Mpi::OpenMpi, Mpi::Mpich), (Mpi::None, Mpi::Mpich)]
    {
        let run = case.build("w.hwl", built).start(launcher.launcher(2), "");
        assert_eq!(
            run.fails("would be 2 separate jobs").wrote("").stderr.matches("separate jobs").count(),
            1
        );
    }
    let program = case.build("w.hwl", Mpi::None);
    let words = |line: &str| line.split(' ').map(String::from).collect();
    program.start(words("mpiexec.mpich -pmi-port -n 2"), "").fails("MPICH's launcher started 2");
    // Cray's launcher PALS is not installed, so its variables are set by hand: for two ranks on one
    // host, and on two hosts.
    program.start(words("env PALS_RANKID=0 PALS_LOCAL_SIZE=2"), "").fails("PALS started 2");
    program.start(words("env PALS_RANKID=1 PALS_LOCAL_SIZE=1"), "").fails("PALS started 2");
}

#[test]
fn a_crash_is_named_while_another_thread_holds_standard_output() {
    let source = c(r#"
        #include <pthread.h>
        static volatile int is_held;
        static void* hold(void* nothing) { flockfile(stdout); is_held = 1; pause(); }
        int main() {
          pthread_t thread;
          pthread_create(&thread, 0, hold, 0);
          while (!is_held) usleep(1000);
          return *(volatile int*)0;
        }"#);
    let case = Case::new(&[("p.c", &source), ("w.hwl", "p = ./p.c\nworld:\n p")]);
    let name = case.build("w.hwl", Mpi::None).name;
    case.shell(&format!("timeout 60 {name}; echo $?"))
        .prints("139")
        .says("`p`: segmentation fault");
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let case = Case::new(&[("w.hwl", "run:\n  print(\"result\")\n")]);
    case.shell(&format!("{} > /dev/full", case.build("w.hwl", Mpi::None).name))
        .fails("cannot write to standard output");
}
