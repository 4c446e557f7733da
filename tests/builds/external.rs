//! Programs that CMake and make build.

use crate::c;
use henson_tests::{BOTH, Case, Mpi};

const CMAKE: &str = "
    cmake_minimum_required(VERSION 3.13)
    project(app C)
    find_package(MPI REQUIRED)
    set(WORD default CACHE STRING \"\")
    configure_file(word.h.in word.h)
    add_library(early SHARED early.c)
    add_library(base STATIC base.c)
    add_library(maths STATIC maths.c)
    target_link_libraries(maths base)
    add_executable(sim sim.c)
    add_executable(tool tool.c)
    set_target_properties(sim PROPERTIES OUTPUT_NAME sim.x INTERPROCEDURAL_OPTIMIZATION ON)
    target_include_directories(sim PRIVATE ${CMAKE_BINARY_DIR})
    target_link_directories(sim PRIVATE ../installed)
    target_link_libraries(sim early maths outside MPI::MPI_C)
    ";

#[test]
#[cfg_attr(not(has = "cmake"), ignore = "needs CMake")]
fn a_cmake_target_brings_its_libraries_and_flags() {
    let sim = c(r#"#include "word.h"
        int twice(int), early(void), outside(void);
        int main() {
          int ranks;
          MPI_Comm_size(MPI_COMM_WORLD, &ranks);
          printf("%s %d %d %d\n", WORD, early(), twice(ranks), outside());
        }"#);
    let script = "
        sim = ./app
            cmake = { dir = 'app', target = 'sim', options = ['-DWORD=two words'] }
        pure twice(x: i32) -> y: i32
            cmake = { dir = 'app', target = 'maths' }
        a:
            sim
        b:
            print(\"{}\", twice(21))
        ";
    let case = Case::new(&[
        ("app/CMakeLists.txt", CMAKE),
        ("app/word.h.in", "#define WORD \"@WORD@\"\n"),
        (
            "app/early.c",
            "#include <henson/context.h>\nint early(void) { return henson_active(); }\n",
        ),
        ("app/base.c", "int add(int a, int b) { return a + b; }\n"),
        ("app/maths.c", "int add(int, int);\nint twice(int x) { return add(x, x); }\n"),
        ("app/tool.c", "#error this target is not wanted\n"),
        ("app/sim.c", &sim),
        ("installed/outside.c", "int outside(void) { return 5; }\n"),
        ("w.hwl", script),
    ]);
    let both_forms = "ar rcs liboutside.a outside.o && cc -shared outside.o -o liboutside.so";
    case.shell(&format!("cd installed && cc -c -fPIC outside.c && {both_forms}")).succeeds();
    let files = || case.shell("ls -R app").stdout;
    let before = files();
    case.build("w.hwl", Mpi::Mpich).on(2, "").prints_sorted("two words 1 2 5\n42");
    let again = case.henson("build w.hwl --mpi mpich -o w.hwl-mpich");
    assert!(
        again.stderr.is_empty() && again.stdout.contains("static, with") && files() == before,
        "{again:?}"
    );

    case.write("app/word.h.in", "#define WORD \"@WORD@!\"\n");
    case.shell("sed -i s/a.+.b/a*b/ app/base.c && touch -d 2001-01-01 app/base.c").succeeds();
    case.build("w.hwl", Mpi::Mpich).on(2, "").prints_sorted("two words! 1 1 5\n441");
    case.write("w.hwl", &script.replace("'sim'", "'sym'"));
    case.henson("build w.hwl --mpi mpich")
        .fails("no program or library `sym`")
        .says("did you mean `sim`?");
}

/// A makefile with common faults: it lists neither its headers nor the users of its modules, it
/// takes its flags from another file, and it calls make to remake a file that it includes.
const MAKEFILE: &str = "include ../make.inc
all: sim
sim: sizes.o main.o libhelp.a
\tmpif90 -o $@ sizes.o main.o -L. -lhelp
libhelp.a: help.o
\tar rcs $@ $^
%.o: %.f90
\tmpif90 -c $<
.depend: help.c
\ttouch $@ && test $(MAKELEVEL) -lt 3 && $(MAKE) depend
depend:
include .depend
";

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_makefile_is_never_trusted_with_a_stale_object() {
    let main = "
        program main
          use mpi
          use henson
          use sizes
          integer :: ranks, error, help
          call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
          print '(3i2, l2)', ranks, n, help(), henson_active()
        end program
        ";
    let sizes = |n| format!("module sizes\n  integer, parameter :: n = {n}\nend module\n");
    let case = Case::new(&[
        ("my app/src/Makefile", MAKEFILE),
        ("my app/make.inc", "CFLAGS = -DFLAG=0\n"),
        ("my app/src/main.f90", main),
        ("my app/src/sizes.f90", &sizes(1)),
        ("my app/src/help.c", "#include \"../help.h\"\nint help_(void) { return HELP + FLAG; }\n"),
        ("my app/help.h", "#define HELP 1\n"),
        ("w.hwl", "sim =\n  make = { dir = 'my app/src' }\na:\n  sim\nb:\n  x = 0\n"),
    ]);
    let prints = |mpi, text| {
        case.build("w.hwl", mpi).on(2, "").prints(text);
    };
    BOTH.into_iter().rev().for_each(|mpi| prints(mpi, " 1 1 1 T"));
    assert_eq!(case.henson("build w.hwl --mpi mpich -o w.hwl-mpich").succeeds().stderr, "");
    for (file, text, expected) in [
        ("help.h", "#define HELP 2\n", " 1 1 2 T"),
        ("src/sizes.f90", &sizes(3), " 1 3 2 T"),
        ("make.inc", "CFLAGS = -DFLAG=2\n", " 1 3 4 T"),
    ] {
        case.write(&format!("my app/{file}"), text);
        prints(Mpi::Mpich, expected);
    }

    // After a failed compilation, only that one file is compiled again.
    let date = || case.shell("stat -c %y my*/src/main.o").stdout;
    let before = date();
    case.write("my app/src/help.c", "oops\n");
    case.henson("build w.hwl --mpi mpich").fails("help.c:1").says("cannot compile `sim` with make");
    case.write("my app/src/help.c", "int help_(void) { return FLAG; }\n");
    prints(Mpi::Mpich, " 1 3 2 T");
    assert_eq!(date(), before);
    case.shell("cd my*/src && rm help.o && make CFLAGS=-DFLAG=9 libhelp.a").succeeds();
    prints(Mpi::Mpich, " 1 3 2 T");
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_build_that_is_not_clear_gets_a_message() {
    let makefile = "all: one two\none two: p.c\n\tcc -DNAME=\\\"$@\\\" p.c -o $@\nother:\n\tmpicc.openmpi p.c -DNAME=0 -o $@\n";
    let program =
        c("int main() {\n#ifdef MPI_VERSION\nMPI_Barrier(MPI_COMM_WORLD);\n#endif\nputs(NAME); }");
    let case = Case::new(&[("app/Makefile", makefile), ("app/p.c", &program)]);
    let run = |keys: &str| {
        case.write("w.toml", &format!("[workflow]\nrun = ['p']\n[puppets.p]\n{keys}\n"));
        case.henson("run w.toml --mpi mpich")
    };
    run("make = { dir = 'app' }").fails("this build links `one` and `two`");
    run("make = { dir = 'app', target = 'two' }").prints("two");
    case.shell("app/one").prints("one");
    run("make = { dir = 'app', target = 'other' }").fails("but the workflow is built with MPICH");
    run("make = { dir = 'app', target = '--eval=x' }").fails("no target's name");
    run("make = { dir = 'app' }\nflags = ['-O3']").fails("pass it `options`");
    run("cmake = { dir = 'app' }").fails("there is no CMakeLists.txt in `app`");
}

#[test]
#[cfg_attr(not(all(has = "cmake", has = "python")), ignore = "needs CMake and libpython")]
fn a_puppet_builds_alone_with_pkg_config_and_with_cmake() {
    let lists = "cmake_minimum_required(VERSION 3.13)\nproject(p C)\nfind_package(Henson REQUIRED)\n\
                 add_executable(p p.c)\ntarget_link_libraries(p Henson::henson)\n";
    let case = Case::new(&[
        ("CMakeLists.txt", lists),
        ("p.c", &c("int main() { henson_yield(); printf(\"%d\\n\", henson_active()); }")),
        ("f.f90", "use henson\nprint '(l1)', henson_active()\nend\n"),
        ("s.py", "import pyhenson as h\nh.add('x', 1)\nh.yield_()\nprint(h.get('x'))\n"),
    ]);
    case.henson("flags --install first && mv first moved").succeeds();
    let flags = "$(PKG_CONFIG_PATH=moved/lib/pkgconfig pkg-config --cflags --libs henson)";
    case.shell(&format!("cc p.c {flags} && ./a.out && gfortran f.f90 {flags} && ./a.out"))
        .prints("0\nF");
    case.shell("(cmake -B out -DCMAKE_PREFIX_PATH=$PWD/moved && cmake --build out) >&2 && out/p")
        .prints("0");
    case.shell("PYTHONPATH=$(\"$HENSON\" flags --prefix)/lib/python /usr/bin/python3 -B s.py")
        .prints("None");
}
