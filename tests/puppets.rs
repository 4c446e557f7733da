//! Whole programs as puppets: unmodified, kept apart, restarted and ended.

use crate::c;
use henson_tests::{BOTH, Case, Mpi};

fn fortran_sum(name: &str, binding: &str, include: &str, ierror: &str) -> String {
    format!(
        "program p\n{binding}\nimplicit none\n{include}\ninteger :: ierr, rank, total\ninteger(MPI_ADDRESS_KIND) :: bound\nlogical :: found
        call MPI_Init({})
        call MPI_Comm_rank(MPI_COMM_WORLD, rank{ierror})
        total = rank + 1
        call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD{ierror})
        call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, bound, found{ierror})
        print '(a, 2i2, l2)', '{name}', rank, total, found .and. bound >= 32767
        call MPI_Finalize({0})\nend\n",
        ierror.trim_start_matches(',')
    )
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn unmodified_mpi_programs_see_their_group_as_the_world() {
    let plain_c = r#"
        #include <mpi.h>
        #include <stdio.h>
        static MPI_Comm world = MPI_COMM_WORLD;
        int main(int argc, char** argv) {
          int level, rank, total, found, *bound;
          MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
          MPI_Comm_rank(world, &rank);
          total = rank + 1;
          MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
          MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &found);
          printf("%s %d %d %c\n", argv[0], rank, total, found && level == MPI_THREAD_MULTIPLE ? 'T' : 'F');
          return MPI_Finalize();
        }"#;
    let rust = r#"
        //! A program that knows only the mpi crate.
        use henson::mpi::{self, collective::SystemOperation, traits::*};
        fn main() {
            let universe = mpi::initialize().unwrap();
            let world = universe.world();
let mut total = 0;
            world.all_reduce_into(&(world.rank() + 1), &mut total, SystemOperation::sum());
            println!("rust {} {total} T", world.rank());
        }"#;
    let script = "
        c = ./plain.c
        cpp = ./plain.cpp
        old = ./old
        f90 = ./f90
        f08 = ./f08
        rust = ./rust
        a:
            c
        b:
            cpp
            old
            f90
            f08
            rust
        ";
    let case = Case::new(&[
        ("plain.c", plain_c),
        ("plain.cpp", plain_c),
        ("old.f90", &fortran_sum("old", "", "include 'mpif.h'", ", ierr")),
        ("f90.F90", &fortran_sum("f90", "use mpi", "", ", ierr")),
        ("f08.f90", &fortran_sum("f08", "use mpi_f08", "", "")),
        ("rust.rs", rust),
        ("w.hwl", script),
    ]);
    let expected: String = ["cpp", "old", "f90", "f08", "rust"]
        .map(|name| format!("{name} 0 3 T\n{name} 1 3 T\n"))
        .concat();
    for mpi in BOTH {
        case.build("w.hwl", mpi).on(3, "-p a=1").prints_sorted(&format!("c 0 1 T\n{expected}"));
    }
}

#[test]
fn clashing_names_stay_apart() {
    let fortran = |value: i32| {
        format!(
            "module state\n integer :: n = {value}\nend module\nprogram p\n use state\n use henson\n integer k\n character(8) word\n common /block/ k
             k = {value}\n call get_command_argument(1, word)\n open(10, file=trim(word))\n call henson_yield()\n write(10, *) n\n n = n + k\n print '(a, i3)', trim(word), n\nend\n"
        )
    };
    let cpp = |value: i32| {
        format!(
            "#include <henson/context.h>\n#include <iostream>\ninline int& count() {{ static int n = {value}; return n; }}
             template <class T> struct Box {{ static T held; }};\ntemplate <class T> T Box<T>::held = {value};
             int main() {{ std::ios::sync_with_stdio(false); ++count(); ++Box<int>::held; henson_yield(); std::cout << count() << ' ' << Box<int>::held << '\\n'; }}\n"
        )
    };
    let script = "
        f1 = ./f1 one
        f2 = ./f2 two
        again = ./f2 three
        c1 = ./c1
        c2 = ./c2
        world:
            for i in 0..2:
                f1
                c1
                f2
                c2
                again
        ";
    let case = Case::new(&[
        ("f1.f90", &fortran(1)),
        ("f2.f90", &fortran(20)),
        ("c1.cpp", &cpp(100)),
        ("c2.cpp", &cpp(200)),
        ("w.hwl", script),
    ]);
    let program = case.build("w.hwl", Mpi::None);
    let expected = "one  2\n101 101\ntwo 40\n201 201\nthree 40";
    program.run("").prints(expected);
    assert_eq!(
        ["one", "two", "three"].map(|name| case.read(name).trim().to_owned()),
        ["1", "20", "20"]
    );
    case.shell(&format!("{} > log && cat log", program.name)).prints(expected);
}

#[test]
fn globals_are_fresh_or_kept_and_exit_ends_only_the_puppet() {
    let cpp = r#"
        #include <cstdio>
        #include <cstdlib>
        #include <string>
        #include <unistd.h>
        struct Noisy { std::string text = "built"; ~Noisy() { std::puts("destroyed"); } } noisy;
        int seeded = 5, zeroed;
        thread_local int own = 7;
        char large[50 << 20], given[5 << 20] = {1};
        int main(int argc, char** argv) {
          int options = 0;
          while (getopt(argc, argv, "ab") != -1) ++options;
          std::printf("%s %d %d %d %d %d\n", noisy.text.c_str(), seeded++, zeroed++, own++, large[20 << 20]++ | given[2 << 20]++, options);
          noisy.text = "used";
          std::exit(3);
        }"#;
    let fortran = "program p\n integer, save :: n = 0\n n = n + 1\n print '(a, i2)', 'fortran', n\n stop 4\nend\n";
    let rust = r#"
        use std::sync::atomic::{AtomicU32, Ordering};
        static RUNS: AtomicU32 = AtomicU32::new(1);
        fn main() {
            println!("rust {} {}", RUNS.fetch_add(1, Ordering::Relaxed), std::env::args().nth(1).unwrap());
            std::thread::spawn(|| print!("")).join().unwrap();
            if std::env::args().nth(1).unwrap() != "1" { std::process::exit(5) }
        }"#;
    let workflow = |globals: &str| {
        let puppet = |name: &str, keys: &str| {
            format!(
                "[puppets.{name}]\nsources = ['{name}']\nok_codes = [3, 4, 5]\n{keys}\n{globals}\n"
            )
        };
        let run = r#"workflow.run = [{ for = "i in 0..3", run = ["p", "f", "r"] }, 'print("{} {} {}", status(p), status(f), status(r))']"#;
        format!(
            "{run}\n{}{}{}",
            puppet("p", "args = ['-a', '-b']"),
            puppet("f", ""),
            puppet("r", "args = '$i'")
        )
    };
    let case = Case::new(&[
        ("p.cpp", cpp),
        ("f.f90", fortran),
        ("r.rs", rust),
        ("fresh.toml", &workflow("")),
        ("keep.toml", &workflow("globals = 'keep'")),
    ]);
    let fresh: String =
        (0..3).map(|i| format!("built 5 0 7 0 2\ndestroyed\nfortran 1\nrust 1 {i}\n")).collect();
    case.build("fresh.toml", Mpi::None).run("").prints(&format!("{fresh}3 4 5"));
    let kept: String = (0..3)
        .map(|i| {
            format!(
                "{} {} {i} {} {i} 2\nfortran {n}\nrust {n} {i}\n",
                if i == 0 { "built" } else { "used" },
                5 + i,
                7 + i,
                n = i + 1
            )
        })
        .collect();
    case.build("keep.toml", Mpi::None).run("").prints(&format!("{kept}3 4 5\ndestroyed"));
}

#[test]
fn floating_point_and_exception_state_are_each_puppets_own() {
    let program = r#"
        #include <cfenv>
        #include <cstdio>
        #include <cstdlib>
        #include <henson/context.h>
        volatile double one = 1, three = 3, zero = 0;
        int main(int, char** argv) {
          int id = std::atoi(argv[1]);
          if (id == 1) std::fesetround(FE_UPWARD), one / zero > 0 || std::puts("");
          try {
            try { throw id; } catch (int) { henson_yield(); throw; }
          } catch (int caught) {
            std::printf("%d caught %d, %a, %d\n", id, caught, one / three, !!std::fetestexcept(FE_DIVBYZERO));
          }
        }"#;
    let script =
        "a = ./p 1\nb = ./p 2\nparam x = 1.0\nrun:\n  a\n  b\n  print(\"{}\", x / 3.0)\n  a\n  b\n";
    let case = Case::new(&[("p.cpp", program), ("w.hwl", script)]);
    case.build("w.hwl", Mpi::None).run("").prints("0.3333333333333333\n1 caught 1, 0x1.5555555555556p-2, 1\n2 caught 2, 0x1.5555555555555p-2, 0");
}

#[test]
fn objects_archives_modules_and_build_keys() {
    let main = c(r#"#include "answer.h"
        int twice(int), thrice(int);
        int main() { printf("%d %d %s\n", twice(ANSWER), thrice(SCALE), TEXT); }"#);
    let workflow = r#"
        [build]
        define = { TEXT = '"a $b `c`"' }
        [puppets.linked]
        sources = ["main.c", "lto.o"]
        include = ["my headers"]
        flags = "-DSCALE=2"
        libs = ["-Llib", "mine", "m"]
        [puppets.prebuilt]
        sources = ["libwhole.a"]
        [puppets.modules]
        sources = ["fortran/*"]
        [puppets.threads]
        sources = ["threads.c"]
        openmp = true
        [workflow]
        run = ["linked", "prebuilt", "modules", "threads", "threads"]
        "#;
    let threads = c(r#"int main() { int n = 0;
        for (int pass = 0; pass < 2; ++pass) {
          if (pass) henson_yield();
          #pragma omp parallel num_threads(3) reduction(+:n)
          n += henson_active();
        }
        printf("%d\n", n); }"#);
    let case = Case::new(&[
        ("main.c", &main),
        ("my headers/answer.h", "#define ANSWER 21\n"),
        ("twice.c", "int twice(int x) { return 2 * x; }\n"),
        ("thrice.c", "int thrice(int x) { return 3 * x; }\n"),
        ("whole.f90", "program p\n use henson\n print '(l1)', henson_active()\nend\n"),
        ("fortran/a_main.f90", "program p\n use top\n call old(value)\nend\n"),
        (
            "fortran/b_top.F90",
            "module top\n use &\n  bottom\n integer, parameter :: value = base + 1\nend module\n",
        ),
        ("fortran/c_bottom.f90", "module bottom\n include 'base.inc'\nend module\n"),
        ("fortran/base.inc", "integer, parameter :: base = 6\n"),
        (
            "fortran/OLD.F",
            "C fixed form\n      SUBROUTINE OLD(N)\n      PRINT '(I1)',\n     & N\n      END\n",
        ),
        ("threads.c", &threads),
        ("w.toml", workflow),
    ]);
    case.shell(
        "cc -O2 -flto -c twice.c -o lto.o && cc -fno-pie -c thrice.c && mkdir lib && ar rcs lib/libmine.a thrice.o \
         && gfortran $(\"$HENSON\" flags --cflags) -c whole.f90 && ar rcs libwhole.a whole.o",
    )
    .succeeds();
    case.build("w.toml", Mpi::None).run("").prints("42 6 a $b `c`\nT\n7\n6");
    // A module that the user's own build left must not be read, and an included file counts as a source.
    case.shell("cd fortran && gfortran -c c_bottom.f90 && rm c_bottom.o").succeeds();
    case.write("fortran/base.inc", "integer, parameter :: base = 8\n");
    case.build("w.toml", Mpi::None).run("").prints("42 6 a $b `c`\nT\n9\n6");
}

#[test]
fn a_puppet_has_its_own_folder_and_streams() {
    let program = c(r#"int main(int argc, char** argv) {
        printf("out %s\n", argv[1]), fprintf(stderr, "err %s\n", argv[1]);
        henson_yield();
        fputs(argv[1], fopen("left-open", "w"));
    }"#);
    let script = r#"
        p = ./p.c $i
            workdir = "run $i"
            stdout = "../all.txt"
            stderr = "err.txt"
        global show()
            command = ["cat", "run 1/left-open"]
        run:
            for i in 0..2:
                p
                print("between")
                p
            show
        "#;
    let case = Case::new(&[("p.c", &program), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::None);
    for _ in 0..2 {
        program.run("").prints("between\nbetween\n1");
        assert_eq!(
            [case.read("all.txt"), case.read("run 0/err.txt")],
            ["out 0\nout 1\n", "err 0\n"]
        );
    }
}
