//! Finds out which optional tools and rights this machine has, so that a test which lacks one is
//! shown as ignored and not as passed.
//!
//! Each requirement that is met sets `cfg(has = "NAME")`, and a test that needs it says
//! `#[cfg_attr(not(has = "NAME"), ignore = "needs ...")]`. GCC's three compilers, make, pkg-config
//! and MPICH are not optional. With `HENSON_SKIP_NO_TEST` set, every requirement counts as met, so
//! a test that lacks something runs and fails.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

/// The system's Python, for which the distribution's packages of NumPy and the rest are built.
const PYTHON: &str = "/usr/bin/python3";

/// Each requirement's name, and a shell command that succeeds if it is met.
const REQUIREMENTS: &[(&str, &str)] = &[
    ("openmpi", "for tool in mpicc mpicxx mpif90 mpiexec; do command -v $tool.openmpi; done"),
    ("gcc_12_2", "test $(cc -dumpfullversion)-$(uname -m) = 12.2.0-x86_64"),
    ("cmake", "command -v cmake"),
    ("gdb", "command -v gdb"),
    ("chromium", "command -v chromedriver"),
    ("lapack", "links cc -llapack -lblas"),
    ("lammps", "links mpicc.openmpi -include lammps/library.h -llammps"),
    ("lmp", "command -v lmp"),
    ("hdf5", "pkg-config --exists hdf5-openmpi"),
    // A puppet in Python needs the interpreter as a shared library.
    (
        "python",
        "$PYTHON -c 'import ctypes, sysconfig; ctypes.CDLL(\"libpython%s.so.1.0\" % sysconfig.get_config_var(\"LDVERSION\"))'",
    ),
    ("numpy", "$PYTHON -c 'import numpy'"),
    ("matplotlib", "$PYTHON -c 'import matplotlib'"),
    ("vtk", "$PYTHON -c 'import numpy, PIL, vtkmodules.vtkIOXML'"),
    ("jsonschema", "$PYTHON -c 'import jsonschema, tomllib'"),
    (
        "mpi4py",
        "$PYTHON -c 'import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; assert MPI.get_vendor()[0] == \"Open MPI\"'",
    ),
    (
        "user_namespaces",
        "unshare --map-root-user --mount --uts sh -c 'mount -t tmpfs none /dev/shm && hostname probe'",
    ),
    ("time_namespaces", "unshare --map-root-user unshare --time --monotonic 1 true"),
    ("network_namespaces", "test $(id -u) = 0; unshare --net --mount ip link add probe type veth"),
    (
        "slurm",
        "for tool in slurmctld slurmd sbatch munged ip; do command -v $tool; done; test $(id -u) = 0; unshare --net --pid --fork --mount-proc true",
    ),
];

fn main() {
    let names: Vec<_> = REQUIREMENTS.iter().map(|(name, _)| format!("{name:?}")).collect();
    println!("cargo::rustc-check-cfg=cfg(has, values({}))", names.join(", "));
    println!("cargo::rerun-if-env-changed=HENSON_SKIP_NO_TEST");
    let skips_no_test = env::var_os("HENSON_SKIP_NO_TEST").is_some_and(|value| !value.is_empty());
    if !skips_no_test {
        rerun_when_something_is_installed();
    }
    for (name, probe) in REQUIREMENTS {
        if skips_no_test || shell(probe).status.success() {
            println!("cargo::rustc-cfg=has={name:?}");
        }
    }
}

/// Runs `line`, in which `links COMPILER FLAG...` builds an empty C program with those flags.
fn shell(line: &str) -> Output {
    let links = r#"links() { echo 'int main() {}' | "$@" -x c - -o "$OUT_DIR/probe"; }"#;
    let mut command = Command::new("sh");
    command.args(["-ec", &format!("{links}\n{line}")]).env("PYTHON", PYTHON).stdin(Stdio::null());
    command.output().expect("there is a shell")
}

/// Cargo runs this script again when one of the folders that hold programs, headers or Python's
/// packages changes, or when another user or another environment builds the tests.
fn rerun_when_something_is_installed() {
    for variable in ["USER", "PATH", "CPATH", "LIBRARY_PATH", "PKG_CONFIG_PATH", "PYTHONPATH"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let packages = shell(
        "$PYTHON -c 'import site; print(*site.getsitepackages(), site.getusersitepackages(), sep=\":\")'",
    );
    let packages = String::from_utf8_lossy(&packages.stdout);
    let path = env::var_os("PATH").unwrap_or_default();
    let headers = ["/usr/include", "/usr/local/include"].map(PathBuf::from);
    let folders = env::split_paths(&path).chain(env::split_paths(packages.trim())).chain(headers);
    // Cargo takes a missing folder for one that always changes.
    for folder in folders.filter(|folder| folder.is_absolute() && folder.is_dir()) {
        println!("cargo::rerun-if-changed={}", folder.display());
    }
}
