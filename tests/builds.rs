//! What `henson build` makes, what it caches, and what it reports.

mod cache;
mod external;
mod libraries;
pub mod python;

use crate::c;
use henson_tests::{AS_ROOT, BOTH, Case, Mpi, Run, root};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;

fn hello() -> Case {
    let program = c("#include \"word.h\"\nint main() { puts(WORD); }");
    Case::new(&[
        ("p.c", &program),
        ("word.h", "#define WORD \"one\"\n"),
        ("w.hwl", "p = ./p\nworld:\n  p\n"),
    ])
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn the_last_line_says_what_was_made() {
    let case = hello();
    let is_static = || !case.shell("readelf -ld w").succeeds().stdout.contains("INTERP");
    assert!(
        case.henson("build w.hwl --mpi mpich").succeeds().stdout.contains("): static, with MPICH")
            && is_static()
    );
    let dynamic = case.henson("build w.hwl --mpi openmpi");
    assert!(
        dynamic.succeeds().stdout.contains("dynamic, with Open MPI")
            && dynamic.stdout.contains("no static libraries")
            && !is_static()
    );
    case.henson("build w.hwl --mpi openmpi --static").fails("cannot be static");
    case.henson("run w.hwl --mpi mpicc.mpich --dynamic -n 2 -o w").prints("one\none");
    assert!(!is_static());
}

#[test]
#[cfg_attr(not(has = "user_namespaces"), ignore = "needs user namespaces")]
fn a_static_executable_runs_in_a_root_that_holds_only_itself() {
    let case = Case::new(&[]);
    let program = case.build(root().join("workflows/heat/insitu.toml"), Mpi::Mpich);
    let mounts = "mount --rbind /proc root/proc && mount -t tmpfs shm root/dev/shm";
    let run = case.shell(&format!(
        "mkdir -p root/proc root/dev/shm && cp {} root/heat && {AS_ROOT} --mount sh -c '{mounts} && timeout 60 mpiexec.mpich -n 2 /usr/sbin/chroot root /heat -s'",
        program.name
    ));
    assert_eq!((run.succeeds().lines("  world = 2").len(), run.lines("step").len()), (1, 5));
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_user_who_is_not_root_can_launch_it() {
    let case = hello();
    let folder = std::env::temp_dir().join(format!("henson-test-{}", std::process::id()));
    std::fs::create_dir(&folder).unwrap();
    for mpi in BOTH {
        std::fs::copy(case.folder.join(case.build("w.hwl", mpi).name), folder.join("w")).unwrap();
        let mut command = case.prepare(60, mpi.launcher(2).into_iter().chain(["./w".into()]));
        if folder.metadata().unwrap().uid() == 0 {
            command.uid(65534).gid(65534).env("HOME", &folder).env("PATH", "/usr/bin:/bin");
        }
        Run::of(command.current_dir(&folder)).prints("one\none");
    }
    std::fs::remove_dir_all(folder).unwrap();
}

#[test]
fn with_no_mpi_installed_a_workflow_that_needs_none_builds() {
    let case = hello();
    let link = "mkdir bin && for tool in cc as ld objcopy cp cargo rustc; do ln -s $(command -v $tool) bin; done";
    let run = case.shell(&format!("{link} && PATH=$PWD/bin \"$HENSON\" build w.hwl && ./w"));
    assert!(run.succeeds().stdout.ends_with("static, with no MPI\none\n"), "{run:?}");
}

#[test]
fn only_what_changed_is_built_again_and_a_failure_loses_nothing() {
    let case = hello();
    let build = || case.henson("build w.hwl --mpi none");
    build().succeeds().says("compiling p.c");
    assert_eq!(build().succeeds().stderr, "");
    case.write("w.hwl", "p = ./p\nworld:\n  p\n  p\n");
    assert!(!build().succeeds().stderr.contains("p.c"));
    case.write("word.h", "#define WORD \"two\"\n");
    build().succeeds();
    case.write("word.h", "#define WORD oops\n");
    build().fails("word.h:1:14: error: ").says("oops").says("error: cannot compile p.c");
    case.shell("./w").prints("two\ntwo");
    case.write("word.h", "char* missing(void);\n#define WORD missing()\n");
    build().fails("nothing defines `missing`, needed by puppet `p`");
    case.shell("./w").prints("two\ntwo");
    case.henson("build w.hwl -o p.c").fails("p.c exists, and is no executable");
}

#[test]
fn the_emitted_crate_builds_with_cargo() {
    let case = hello();
    case.henson("build w.hwl --mpi none --emit out").succeeds();
    case.shell("cd out && cargo run --quiet --offline --target-dir \"$HENSON_CACHE/emitted\"")
        .prints("one");
    case.write("mine/Cargo.toml", "[package]\n");
    case.henson("build w.hwl --mpi none --emit mine").fails("was not generated");
}

#[test]
fn rust_sources_may_use_crates() {
    let script = "build:\n  crates = { tiny = { path = 'tiny' } }\npure f = ./f.rs\np = ./p.rs\nrun:\n  print(\"{}\", f())\n  p\n";
    let case = Case::new(&[
        ("tiny/Cargo.toml", "[package]\nname = 'tiny'\nedition = '2021'\n[workspace]\n"),
        ("tiny/src/lib.rs", "pub const N: i32 = 4;\n"),
        ("f.rs", "pub fn f() -> i32 { tiny::N }\n"),
        ("p.rs", "fn main() { println!(\"{}\", tiny::N + 1) }\n"),
        ("w.hwl", script),
    ]);
    case.build("w.hwl", Mpi::None).run("").prints("4\n5");
    case.write("tiny/src/lib.rs", "pub const N: i32 = 6;\n");
    case.build("w.hwl", Mpi::None).run("").prints("6\n7");
}

#[test]
#[cfg_attr(not(has = "gdb"), ignore = "needs gdb")]
fn gdb_stops_on_a_line_of_each_language() {
    let script = "c = ./c\n  flags = ['-O3']\nf = ./f\nr = ./r\nm =\n  make = { dir = 'm' }\nrun:\n  c\n  f\n  r\n  m\n";
    let program = "int main() {\n  int n = 41;\n  return n - 41;\n}\n";
    let case = Case::new(&[
        ("c.c", program),
        ("f.f90", "program f\n  n = 42\n  print *, n\nend\n"),
        (
            "r.rs",
            "fn main() {\n    let n = std::env::args().count() + 42;\n    println!(\"{n}\");\n}\n",
        ),
        ("m/m.c", &program.replace("41", "44")),
        ("m/Makefile", "CFLAGS = -O2\nm: m.c\n"),
        ("w.hwl", script),
    ]);
    case.henson("build w.hwl --mpi mpich --debug").succeeds();
    let breaks =
        ["c.c", "f.f90", "r.rs", "m.c"].map(|file| format!("-ex 'break {file}:3' ")).concat();
    let run = case.shell(&format!(
        "timeout 60 gdb -nx -batch {breaks} -ex run {} ./w",
        "-ex 'print n' -ex continue ".repeat(4)
    ));
    assert_eq!(run.lines("$"), ["$1 = 41", "$2 = 42", "$3 = 43", "$4 = 44"], "{run:?}");
    assert_eq!(run.lines("3\t").len(), 4, "{run:?}");
}

#[test]
#[cfg_attr(
    not(all(has = "cmake", has = "gdb", has = "python", has = "numpy", has = "mpi4py")),
    ignore = "needs CMake, gdb, libpython, NumPy and mpi4py"
)]
fn the_doctor_says_how_to_install_what_is_missing() {
    let case = Case::new(&[]);
    let whole = case.henson("doctor --mpi mpich --python /usr/bin/python3");
    assert!(
        whole.succeeds().lines("missing").is_empty()
            && whole.stdout.contains("mpicc.mpich: static"),
        "{whole:?}"
    );
    let link = "mkdir bin && for tool in cargo rustc; do ln -s $(command -v $tool) bin; done";
    let bare = case.shell(&format!("{link} && PATH=$PWD/bin \"$HENSON\" doctor"));
    bare.fails("no workflow builds");
    for package in
        ["gcc", "binutils", "g++", "gfortran", "mpich libmpich-dev", "cmake", "python3-dev"]
    {
        assert!(bare.stdout.contains(&format!("sudo apt install {package}\n")), "{bare:?}");
    }
}
