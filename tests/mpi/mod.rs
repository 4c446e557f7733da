//! Each start of a puppet has its own MPI, and does what the program does alone.

use crate::builds::python;
use crate::c;
use henson_tests::{BOTH, Case, Mpi, Run};

/// Runs `words` on `ranks` ranks, with no Henson.
fn alone(case: &Case, mpi: Mpi, ranks: usize, words: &str) -> String {
    let words = mpi.launcher(ranks).into_iter().chain(words.split(' ').map(String::from));
    let run = Run::of(&mut case.prepare(60, words));
    // UCX reports on standard output the messages that nobody has received.
    let lines = run.succeeds().stdout.lines().filter(|line| !line.contains(" UCX "));
    lines.map(|line| format!("{line}\n")).collect()
}

/// A workflow in which the ranks after the first run `statements`.
fn in_subgroup(declarations: &str, statements: &str) -> String {
    format!("{declarations}\nidle:\n  ranks = 1\n  x = 0\nrest:\n  {statements}\n")
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn two_puppets_and_their_restarts_print_what_the_program_prints_alone() {
    let puppets = "one = ./p 1\n  globals = 'fresh'\ntwo = ./p $v careless\n  globals = 'fresh'";
    let workflow = in_subgroup(puppets, "for v in [10, 100]:\n    one\n    two");
    let case = Case::new(&[("p.c", include_str!("ordinary.c")), ("w.hwl", &workflow)]);
    for mpi in BOTH {
        case.shell(&format!("mpicc.{} p.c -o alone", mpi.name())).succeeds();
        let [one, ten, hundred] =
            [1, 10, 100].map(|v| alone(&case, mpi, 3, &format!("./alone {v}")));
        assert!(ten.contains("10 on 0: sum 30 on world\n"), "{ten}");
        let run = case.build("w.hwl", mpi).on(4, "");
        run.prints_sorted(&format!("{one}{ten}{one}{hundred}"));
        assert_eq!(
            run.lines("10 on 0: deleting"),
            ten.lines().filter(|line| line.starts_with("10 on 0: deleting")).collect::<Vec<_>>()
        );
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn ranks_start_puppets_apart_and_often() {
    let workflow = r#"
        param how = ""
        a = ./turns $what $i
            globals = "fresh"
        b = ./turns $what 7
        world:
            what = how
            i = 0
            if how == "first":
                for k in 0..200:
                    if rank == 0:
                        a
            if how == "pass" || how == "copy":
                for k in 0..200:
                    i = k
                    a
            if how == "order":
                what = "pass"
                for k in 0..3:
                    i = k
                    if rank == 0:
                        a
                    b
                    if rank != 0:
                        a
            if how == "share":
                i = 7
                if rank == 0:
                    a
                if rank == 1:
                    b
            if how == "overlap" || how == "fail":
                what = "overlap"
                a
                what = how
                b
                a
            n = allreduce(sum, 1)
            if rank == 0:
                print("{n}")
        "#;
    let case = Case::new(&[("turns.c", include_str!("turns.c")), ("w.hwl", workflow)]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        // The third rank never communicates, and so runs ahead.
        program.on(3, "how=pass").prints("3");
        for how in ["first", "copy", "order", "share", "overlap"] {
            assert_eq!(program.on(2, &format!("how={how}")).succeeds().lines("2"), ["2"]);
        }
        // Both launchers may lose MPI's own message, so only the job's end is certain.
        let failed = program.on(2, "how=fail");
        assert!(failed.code != Some(0) && failed.lines("2").is_empty(), "{failed:?}");
    }
}

/// A library that takes a communicator, as MUMPS does.
const LIBRARY: &str = "
    subroutine solve(comm)
      use mpi
      integer :: comm, rank, size, e
      call MPI_Comm_rank(comm, rank, e)
      call MPI_Comm_size(comm, size, e)
      call MPI_Allreduce(MPI_IN_PLACE, size, 1, MPI_INTEGER, MPI_SUM, comm, e)
      print '(a, 2i2)', 'library', rank, size
      flush(6)
    end
    ";

const FORTRAN: &str = "
    subroutine farewell(comm, key, value, state, e)
      use mpi
      integer :: comm, key, e
      integer(MPI_ADDRESS_KIND) :: value, state
      print '(a, l2, i3)', 'farewell', comm == MPI_COMM_SELF, value
      e = 0
    end
    subroutine copy(comm, key, state, value, copied, is_kept, e)
      use mpi
      integer :: comm, key, e
      integer(MPI_ADDRESS_KIND) :: state, value, copied
      logical :: is_kept
      copied = value + 1
      is_kept = .true.
      e = 0
    end
    subroutine handler(comm, code)
      use mpi
      integer :: comm, code
      print '(a, l2)', 'handler', comm == MPI_COMM_WORLD
    end
    subroutine modern()
      use mpi_f08
      integer(MPI_ADDRESS_KIND) :: bound
      integer :: size
      logical :: found
      call MPI_Comm_size(MPI_COMM_WORLD, size)
      call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, bound, found)
      print '(a, i2, l2, i12)', 'modern', size, found, bound
    end
    program p
      use mpi
      external copy, farewell, handler
      integer(MPI_ADDRESS_KIND) :: copied
      integer :: level, key, own, e
      logical :: before, after
      call MPI_Initialized(before, e)
      call MPI_Init_thread(MPI_THREAD_FUNNELED, level, e)
      call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, farewell, key, 0_MPI_ADDRESS_KIND, e)
      call MPI_Comm_set_attr(MPI_COMM_SELF, key, 42_MPI_ADDRESS_KIND, e)
      call MPI_Comm_create_keyval(copy, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND, e)
      call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 7_MPI_ADDRESS_KIND, e)
      call MPI_Comm_dup(MPI_COMM_WORLD, own, e)
      call MPI_Comm_get_attr(own, key, copied, after, e)
      print '(a, l2, i2)', 'copied', after, copied
      call MPI_Comm_create_errhandler(handler, own, e)
      call MPI_Comm_set_errhandler(MPI_COMM_WORLD, own, e)
      call MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER, e)
      call solve(MPI_COMM_WORLD)
      call modern()
      call MPI_Finalize(e)
      call MPI_Finalized(after, e)
      print '(a, 2l2, i2)', 'state', before, after, level
    end
    ";

/// Counts barriers as a preloaded profiler does, and says which thread level the job has.
const PROFILER: &str = r#"
    #include <mpi.h>
    #include <stdio.h>
    static int level = -1, barriers;
    int MPI_Init_thread(int* n, char*** words, int wanted, int* given) { return level = wanted, PMPI_Init_thread(n, words, wanted, given); }
    int MPI_Barrier(MPI_Comm comm) { return ++barriers, PMPI_Barrier(comm); }
    int MPI_Finalize(void) { printf("profile: level %d, %d barriers\n", level, barriers), fflush(stdout); return PMPI_Finalize(); }
    "#;

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn fortran_a_shared_library_and_a_preloaded_profiler() {
    let barrier = c(
        "int main() { int level; MPI_Init_thread(0, 0, MPI_THREAD_FUNNELED, &level), MPI_Barrier(MPI_COMM_WORLD); return MPI_Finalize(); }",
    );
    let puppets = "p = ./p.f90\n  libs = ['-L.', 'solve']\n  globals = 'fresh'\nq = ./barrier.c";
    let case = Case::new(&[
        ("solve.f90", LIBRARY),
        ("p.f90", FORTRAN),
        ("barrier.c", &barrier),
        ("profiler.c", PROFILER),
        ("w.hwl", &in_subgroup(puppets, "for i in 0..2:\n    p\n    q")),
    ]);
    for mpi in BOTH {
        case.shell(&format!(
            "mpifort.{0} -shared -fPIC solve.f90 -o libsolve.so && mpicc.{0} -shared -fPIC profiler.c -o profiler.so \
             && mpifort.{0} p.f90 -L. -lsolve -Wl,-rpath,$PWD -o alone",
            mpi.name()
        ))
        .succeeds();
        let once = alone(&case, mpi, 2, "./alone");
        assert!(once.contains("library 1 4\n"), "{once}");
        let profiles = [0, 2, 2].map(|count| format!("profile: level 2, {count} barriers\n"));
        let preload = ["env", "LD_PRELOAD=./profiler.so"].map(String::from);
        case.build("w.hwl", mpi)
            .start([mpi.launcher(3), preload.into()].concat(), "")
            .prints_sorted(&(once.repeat(2) + &profiles.concat()));
    }
}

#[test]
#[cfg_attr(
    not(all(has = "openmpi", has = "python", has = "mpi4py")),
    ignore = "needs Open MPI, libpython and mpi4py"
)]
fn mpi4py_at_each_start() {
    let script = r#"
        import sys
        from mpi4py import MPI
        world, value = MPI.COMM_WORLD, int(sys.argv[1])
        try:
            world.send(0, dest=world.size)
        except MPI.Exception:
            world.send(value, dest=1 - world.rank)
        world.send(-1, dest=1 - world.rank)
        state = (MPI.Is_initialized(), MPI.Query_thread(), world.name)
        sys.stdout.write(f"{state} {world.recv()} {world.allreduce(value)}\n")
        world.name = "renamed"
        if value == 2:
            MPI.Finalize()
        "#;
    let workflow = in_subgroup("p = ./p.py $v\n  globals = 'fresh'", "for v in 1..4:\n    p");
    let case = Case::new(&[("p.py", script), ("w.hwl", &workflow)]);
    let expected =
        [1, 2, 3].map(|v| alone(&case, Mpi::OpenMpi, 2, &format!("/usr/bin/python3 p.py {v}")));
    case.henson(&format!("build w.hwl {} -o w", python::OPTIONS)).succeeds();
    case.shell(&format!("timeout 60 {} ./w", Mpi::OpenMpi.launcher(3).join(" ")))
        .prints_sorted(&expected.concat());
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn files_open_after_a_restart_when_the_first_call_to_mpi_io_was_a_delete() {
    let source = r#"
        #include <mpi.h>
        #include <stdio.h>
        int main(int argc, char **argv) {
            MPI_File file;
            int mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
            MPI_Init(&argc, &argv);
            MPI_File_delete("absent", MPI_INFO_NULL);
            printf("opened: %d\n", MPI_File_open(MPI_COMM_WORLD, "data", mode, MPI_INFO_NULL, &file));
            MPI_File_close(&file);
            return MPI_Finalize();
        }
        "#;
    let workflow = in_subgroup("p = ./p\n  globals = 'fresh'", "for v in 0..2:\n    p");
    let case = Case::new(&[("p.c", source), ("w.hwl", &workflow)]);
    for mpi in BOTH {
        case.build("w.hwl", mpi).on(3, "").prints_sorted(&"opened: 0\n".repeat(4));
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn threads_copy_communicators_at_once_and_a_window_takes_scattered_memory() {
    let workflow = in_subgroup("p = ./p\n  globals = 'fresh'", "for v in 0..2:\n    p");
    let case = Case::new(&[("p.c", include_str!("threads.c")), ("w.hwl", &workflow)]);
    for mpi in BOTH {
        case.build("w.hwl", mpi).on(3, "").prints_sorted(&"attached 200\n".repeat(4));
    }
}
