//! `libs`, `pkg_config` and `openmp`, and what is said when they are wrong.

use crate::c;
use henson_tests::Case;

#[test]
fn libraries_and_openmp_are_static_where_archives_exist() {
    let package = "Name: top\nDescription: t\nVersion: 1\nCflags: -DFROM=5\n\
                   Libs: -L${pcfiledir} -ltop\nLibs.private: -lunder\n";
    let program = "int top(void);\nint main() {\n  int n = 0;\n\
                   #pragma omp parallel num_threads(3) reduction(+: n)\n  ++n;\n  printf(\"%d %d\\n\", n, FROM + top());\n}";
    let case = Case::new(&[
        ("p.c", &c(program)),
        ("lib/top.pc", package),
        ("lib/top.c", "int under(void);\nint top(void) { return under() + 1; }\n"),
        ("lib/under.c", "int under(void) { return 1; }\n"),
        ("w.hwl", "p = ./p\n  pkg_config = ['top']\n  openmp = true\nrun:\n  p\n"),
    ]);
    let archives = "cc -c top.c under.c && ar rcs libtop.a top.o && ar rcs libunder.a under.o";
    case.shell(&format!("cd lib && {archives} && cc -shared -fPIC top.c under.c -o libtop.so"))
        .succeeds();
    let made = || {
        let run = case.shell(
            "PKG_CONFIG_PATH=$PWD/lib \"$HENSON\" build w.hwl --mpi none && cd / && \"$OLDPWD/w\"",
        );
        assert!(run.succeeds().stdout.ends_with("\n3 7\n"), "{run:?}");
        run.stdout
    };
    assert!(made().contains("static, with"));
    case.shell("rm lib/libunder.a").succeeds();
    assert!(made().contains("dynamic, with no MPI, because libunder has no static form"));
    case.henson("build w.hwl").fails("puppet `p` needs `top`, which pkg-config does not know");
}

#[test]
fn a_missing_symbol_names_who_needs_it_and_the_library_that_has_it() {
    let script = "p = ./p\nglobal f = ./s.c\nglobal g = ./s.c\nrun:\n  p\n  f\n  g\n";
    let case = Case::new(&[
        ("p.f90", "call test_solve()\ncall test_factor()\nend\n"),
        ("lib/solver.c", "void test_solve_(void) {}\nvoid test_factor_(void) {}\n"),
        ("lib/half.c", "void test_solve_(void) {}\n"),
        ("s.c", "void test_absent(void);\nvoid f(void) {}\nvoid g(void) { test_absent(); }\n"),
        ("w.hwl", script),
    ]);
    case.shell(
        "cd lib && for name in solver half; do cc -shared -fPIC $name.c -o lib$name.so; done",
    )
    .succeeds();
    let run = case.shell("LIBRARY_PATH=$PWD/lib \"$HENSON\" build w.hwl --mpi none");
    run.fails("nothing defines `test_factor_` or `test_solve_`, needed by puppet `p`")
        .says("add \"solver\" to its `libs`")
        .says("nothing defines `test_absent`, needed by step `g`");
    assert!(!run.stderr.contains("step `f`"), "{run:?}");
}

#[test]
#[cfg_attr(not(all(has = "lammps", has = "hdf5")), ignore = "needs LAMMPS and HDF5")]
fn a_library_for_another_mpi_is_refused() {
    let case = Case::new(&[("p.c", "int main() {}\n")]);
    for keys in ["libs = ['lammps']", "pkg_config = ['hdf5-openmpi']"] {
        case.write("w.hwl", &format!("p = ./p\n  {keys}\nrun:\n  p\n"));
        case.henson("build w.hwl --mpi mpich")
            .fails("but the workflow is built with MPICH")
            .says("puppet `p`");
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn odd_names_and_flags_reach_the_compilers_as_they_are() {
    let folder = "it's \"a\" $(odd) #1: é, *";
    let script = r#"
        [workflow]
        name = "-a b;$(c)"
        run = ["p"]
        [puppets.p]
        sources = ["-x.c", "@y.F90"]
        include = ["-I n"]
        define = { TEXT = '"$(touch hit) `touch hit` \\ \" * a.so"' }
        "#;
    let at = |name| format!("{folder}/{name}");
    let case = Case::new(&[
        (&at("w.toml"), script),
        (
            &at("-x.c"),
            "#include <stdio.h>\n#include <a:b.h>\nint y_(void);\nint main() { printf(\"%s %d\\n\", TEXT, N + y_()); }\n",
        ),
        (&at("@y.F90"), "integer function y()\ninclude 'k.inc'\nend\n"),
    ]);
    for (n, mpi) in [(1, "mpich"), (2, "mpich"), (3, "openmpi")] {
        case.write(&at("-I n/a:b.h"), &format!("#define N {n}\n"));
        case.write(&at("-I n/k.inc"), &format!("y = {n}0\n"));
        case.shell(&format!("cd it* && \"$HENSON\" build w.toml --mpi {mpi} >&2 && './-a b;$(c)' && ! find .. | grep hit"))
            .prints(&format!(r#"$(touch hit) `touch hit` \ " * a.so {n}{n}"#));
    }
    case.write("w.hwl", "p = ./p.c\n  define = [\"A\\ncargo::x\"]\nrun:\n  p\n");
    case.write("p.c", "int main() {}\n");
    case.henson("build w.hwl").fails("cannot be empty, or hold a line break");
}

#[test]
fn sanitizers_and_coverage_work_in_a_puppet_that_restarts() {
    let program =
        "int table[2] = {1};\nint main(int count, char** words) {\n  return table[count];\n}\n";
    let case = Case::new(&[("p.c", program)]);
    let run = |flag: &str, words: &str| {
        let keys = format!("  globals = 'fresh'\n  flags = ['{flag}']");
        case.write("w.hwl", &format!("p = ./p {words}\n{keys}\nrun:\n  for i in 0..3:\n    p\n"));
        case.shell("ASAN_OPTIONS=detect_leaks=0 \"$HENSON\" run w.hwl --mpi none -o w")
    };
    run("-fsanitize=address", "").succeeds();
    run("-fsanitize=address", "more").fails("global-buffer-overflow");
    run("-fsanitize=undefined", "more").says("index 2 out of bounds");
    run("--coverage", "").succeeds();
    let report = case.shell("gcov -t \"$(strings w | grep '^/.*gcda$')\"");
    assert!(report.stdout.contains("3:    3:  return"), "{report:?}");
}

#[test]
fn static_data_may_pass_4_gib() {
    let program = "real(8), save :: a(600000000)\na(size(a) - command_argument_count()) = 3\nprint '(f3.1)', a(size(a))\nend\n";
    let case = Case::new(&[
        ("p.f90", program),
        ("w.hwl", "p = ./p\n  flags = ['-mcmodel=medium']\nrun:\n  p\n"),
    ]);
    case.henson("build w.hwl --mpi mpich").fails("`-mcmodel=medium` in `flags`, and `--dynamic`");
    case.henson("run w.hwl --mpi mpich --dynamic").prints("3.0");
}
