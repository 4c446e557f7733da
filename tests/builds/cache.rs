//! The cache: never stale, and safe to share among builds and to interrupt.

use super::hello;
use henson_tests::{Case, Mpi, root};

/// Puts first on the path a `gcc` that runs `line` and then the real one.
fn wrap_gcc(case: &Case, line: &str) -> &'static str {
    let real = case.shell("command -v gcc").stdout;
    case.write("bin/gcc", &format!("#!/bin/sh\n{line}\nexec {} \"$@\"\n", real.trim()));
    case.shell("chmod +x bin/gcc").succeeds();
    "PATH=$PWD/bin:$PATH \"$HENSON\""
}

#[test]
fn another_compiler_or_an_older_header_is_noticed() {
    let case = hello();
    case.write("word.h", "#ifndef WORD\n#define WORD \"one\"\n#endif\n");
    case.henson("run w.hwl --mpi mpich").prints("one");
    for word in ["two", "six"] {
        let henson = wrap_gcc(&case, &format!("set -- '-DWORD=\"{word}\"' \"$@\""));
        case.shell(&format!("{henson} run w.hwl --mpi mpich")).prints(word);
    }
    case.henson("run w.hwl --mpi mpich").prints("one");
    case.shell("cp -p word.h old && sed s/one/ten/ old > word.h && touch -r old word.h").succeeds();
    case.henson("run w.hwl --mpi mpich").prints("ten");
}

/// A compiler that the cache has not seen gets a new copy of the puppet API's headers, which are
/// then younger than the build that includes them.
#[test]
fn the_first_make_build_with_a_compiler_is_not_repeated() {
    let case = Case::new(&[
        ("app/Makefile", "p: p.c\n"),
        ("app/p.c", &crate::c("int main() {}")),
        ("w.hwl", "p =\n  make = { dir = 'app' }\nrun:\n  p\n"),
    ]);
    let build = format!("{} build w.hwl --mpi none", wrap_gcc(&case, ""));
    case.shell(&build).succeeds().says("compiling `p` with make");
    assert_eq!(case.shell(&build).succeeds().stderr, "");
}

#[test]
fn a_changed_module_reaches_its_users_in_many_puppets() {
    let module = |n| format!("module m\n  integer, parameter :: n = {n}\nend module\n");
    let names = || (0..8).map(|index| format!("p{index}"));
    let script: String = names()
        .map(|name| format!("{name} = ./src\n"))
        .chain(["run:\n".into()])
        .chain(names().map(|name| format!("  {name}\n")))
        .collect();
    let case = Case::new(&[
        ("src/a.f90", "use m\nprint '(i1)', n\nend\n"),
        ("src/b.f90", "subroutine b\nend\n"),
        ("w.hwl", &script),
    ]);
    for n in [1, 2] {
        case.write("src/m.f90", &module(n));
        case.build("w.hwl", Mpi::None).run("").prints(&format!("{n}\n").repeat(8));
    }
}

#[test]
fn an_edit_during_a_build_and_a_kill_leave_nothing_stale() {
    let case = hello();
    // The first time, the compiler is paused after it has made its object from the old header.
    let hold = "case \"$*\" in *' p.c '*) if rm hold 2>/dev/null; then \"$0\" \"$@\"; \
                sed -i s/one/two/ word.h; touch held; sleep 1; exit; fi; esac";
    let henson = wrap_gcc(&case, hold);
    let build = format!("{henson} build w.hwl --mpi none");
    let run = format!("{henson} run w.hwl --mpi none");
    case.shell(&format!("touch hold && {build} >&2 && ./w && {run}")).prints("one\ntwo");
    let kill = "while [ ! -e held ]; do sleep 0.05; done; kill -9 $!";
    case.shell(&format!("rm held; touch hold; sed -i s/two/one/ word.h; {build} & {kill}; {run}"))
        .prints("two")
        .says("waiting for another build");
}

#[test]
fn builds_at_once_each_get_their_own_executable() {
    let case = hello();
    case.write("p.c", "#include <henson/context.h>\n#include <stdio.h>\nint main() {\n#ifdef MPICH\nputs(\"mpich\");\n#else\nputs(\"none\");\n#endif\n}\n");
    let each = "for n in 1 2 3; do for mpi in mpich none; do \
                (echo $mpi $(\"$HENSON\" run w.hwl --mpi $mpi)) & done; done; wait";
    case.shell(each).prints_sorted(&"mpich mpich\nnone none\n".repeat(3));
}

#[test]
fn the_cache_is_the_users_own_and_keeps_no_old_objects() {
    let case = hello();
    case.shell("mkdir -m 777 open && HENSON_CACHE=open \"$HENSON\" build w.hwl")
        .fails("can be written by every user");
    case.shell("env -u HENSON_CACHE -u XDG_CACHE_HOME HOME=$PWD \"$HENSON\" flags >&2 && stat -c %a .cache/henson").prints("700");
    case.shell("cp p.c rare-name.c").succeeds();
    for n in 0..3 {
        case.write("w.hwl", &format!("p = ./rare-name\n  define = ['N={n}']\nrun:\n  p\n"));
        case.build("w.hwl", Mpi::None);
    }
    case.shell("find \"$HENSON_CACHE/builds\" -name rare-name.o 2>/dev/null | wc -l").prints("1");
}

/// Adds each file in turn. The program must then print the next number, and be up to date.
fn expect_each_noticed(case: &Case, files: &[(&str, &str)]) {
    let run = || case.henson("run w.hwl --mpi none");
    run().prints("0");
    for (index, (name, text)) in files.iter().enumerate() {
        case.write(name, &text.replace('@', &(index + 1).to_string()));
        case.shell(&format!("touch -d 2001-01-01 {name}")).succeeds();
        run().prints(&(index + 1).to_string());
    }
    case.write("first/unrelated.h", "");
    assert!(!run().succeeds().stderr.contains("sealing"));
}

const INCLUDES: &str = "
    #include <stdio.h>
    #include <stdlib.h>
    #include \"sub/outer.h\"
    #define COMPUTED \"computed.h\"
    #include COMPUTED
    #if __has_include(<optional.h>)
    #include <optional.h>
    #endif
    int main() { printf(\"%d\\n\", N); }
    ";

#[test]
fn a_new_header_that_hides_another_is_noticed() {
    let case = Case::new(&[
        ("src/p.cpp", INCLUDES),
        ("first/.keep", ""),
        ("last/sub/outer.h", "#include \"inner.h\"\n"),
        ("last/inner.h", "#define N 0\n"),
        ("last/computed.h", ""),
        ("w.hwl", "p = ./src\n  include = ['first', 'last']\n  flags = ['-Inew']\nrun:\n  p\n"),
    ]);
    let text = "#undef N\n#define N @\n";
    let names = [
        "first/inner.h",
        "last/sub/inner.h",
        "first/sub/outer.h",
        "src/sub/outer.h",
        "src/computed.h",
        "new/optional.h",
    ];
    expect_each_noticed(&case, &names.map(|name| (name, text)));
}

#[test]
fn a_new_header_is_noticed_in_a_programs_own_build() {
    let case = Case::new(&[
        ("app/Makefile", "CFLAGS = -MMD -I../first -I ../last\np: p.o\n"),
        (
            "app/p.c",
            "#include <inner.h>\n#include <stdio.h>\nint main() { printf(\"%d\\n\", N); }\n",
        ),
        ("last/inner.h", "#define N 0\n"),
        ("w.hwl", "p =\n  make = { dir = 'app' }\nrun:\n  p\n"),
    ]);
    let system = "#include_next <stdio.h>\n#undef N\n#define N @\n";
    expect_each_noticed(&case, &[("first/inner.h", "#define N @\n"), ("first/stdio.h", system)]);
}

#[test]
fn a_new_file_that_hides_one_of_fortrans_is_noticed() {
    let program = "use m\n#include <a.h>\ninclude 'b.inc'\nprint '(i1)', max(a, b, c)\nend\n";
    let module = |c| format!("module m\ninteger, parameter :: c = {c}\nend module\n");
    let case = Case::new(&[
        ("src/p.F90", program),
        ("first/.keep", ""),
        ("last/a.h", "integer, parameter :: a = 0\n"),
        ("last/b.inc", "include 'nested.inc'\n"),
        ("last/nested.inc", "integer, parameter :: b = 0\n"),
        ("last/m.f90", &module(0)),
        ("w.hwl", "p = ./src\n  include = ['first', 'last']\nrun:\n  p\n"),
    ]);
    case.shell("cd last && gfortran -c m.f90").succeeds();
    let a = "integer, parameter :: a = @\n";
    let b = "integer, parameter :: b = @\n";
    expect_each_noticed(&case, &[("first/a.h", a), ("first/nested.inc", b), ("src/b.inc", b)]);
    case.write("first/m.f90", &module(9));
    case.shell("cd first && gfortran -c m.f90").succeeds();
    case.henson("run w.hwl --mpi none").prints("9");
}

#[test]
fn a_changed_puppet_or_a_lost_executable_costs_no_rust() {
    let case = hello();
    case.henson("build w.hwl --mpi none").succeeds();
    for change in ["sed -i s/one/two/ word.h", "rm w", "cp /bin/true w"] {
        let run = case.shell(&format!("{change} && \"$HENSON\" build w.hwl --mpi none >&2 && ./w"));
        assert!(!run.prints("two").stderr.contains("compiling the workflow"), "{run:?}");
    }
}

#[test]
fn a_variable_that_rust_reads_as_it_compiles_is_noticed() {
    let case = Case::new(&[
        ("f.rs", "pub fn f() -> usize { option_env!(\"WORD\").unwrap_or(\"\").len() }\n"),
        ("w.hwl", "pure f = ./f.rs\nrun:\n  print(\"{}\", f())\n"),
    ]);
    for (setting, length) in [("", "0"), ("WORD=one", "3"), ("WORD=four", "4")] {
        case.shell(&format!("{setting} \"$HENSON\" run w.hwl --mpi none")).prints(length);
    }
}

#[test]
fn a_build_script_runs_again_for_a_new_header_and_only_then() {
    let manifest = format!(
        "[package]\nname = 'hidden'\nedition = '2021'\n[workspace]\n[dependencies]\nhenson = {{ path = {:?} }}\n\
         [build-dependencies]\nhenson-build = {{ path = {:?} }}\n",
        root(),
        root().join("henson-build")
    );
    let script = "pure f() -> i32 = ./f.c\n  include = ['last']\nrun:\n  print(\"{}\", f())\n";
    let case = Case::new(&[
        ("Cargo.toml", &manifest),
        ("build.rs", "fn main() { henson_build::compile(\"w.hwl\"); }"),
        ("src/main.rs", "henson::include_workflow!(\"w.hwl\");\nfn main() { w::main(); }"),
        ("f.c", "#include \"n.h\"\nint f(void) { return N; }\n"),
        ("last/n.h", "#define N 1\n"),
        ("w.hwl", script),
    ]);
    std::fs::copy(root().join("Cargo.lock"), case.folder.join("Cargo.lock")).unwrap();
    let line = concat!("cargo run --target-dir '", env!("CARGO_TARGET_TMPDIR"), "/packages'");
    case.shell(line).prints("1");
    case.write("other.h", "");
    assert!(!case.shell(line).prints("1").stderr.contains("Compiling hidden"));
    case.write("n.h", "#define N 2\n");
    case.shell(line).prints("2");
}
