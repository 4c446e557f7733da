//! Builds one script for both this Henson and the original.

use crate::bench::Bench;
use std::path::Path;

/// Builds the `puppets` of `script` as the original loads them, and gives the command that runs it.
pub fn build(
    bench: &Bench,
    original: Option<&Path>,
    script: &str,
    puppets: &[&str],
) -> Option<String> {
    original.map(Path::display).map(|folder| {
        bench.run_or_panic(&format!("mkdir -p original && cp {script}.hwl original && ln -sfn '{folder}/tools' original/tools"));
        let headers = format!("-I\"$(sed -n 's/^CMAKE_HOME_DIRECTORY:INTERNAL=//p' '{folder}/CMakeCache.txt')/include\"");
        for puppet in puppets {
            let library = format!("-Wl,--whole-archive '{folder}/libhenson.a' -Wl,--no-whole-archive -lstdc++");
            bench.run_or_panic(&format!("mpicc.mpich -O2 -fPIC -shared {headers} {puppet}.c work.c {library} -o original/{puppet}"));
        }
        format!("'{folder}/henson-hwl' original/{script}.hwl -l off")
    })
}

/// Builds `script` for both, and returns the two commands that run it.
pub fn prepare(
    bench: &Bench,
    original: Option<&Path>,
    script: &str,
    puppets: &[&str],
) -> (String, Option<String>) {
    bench.run_or_panic(&format!("henson build {script}.hwl --mpi mpich -o {script}.static"));
    (format!("./{script}.static"), build(bench, original, script, puppets))
}
