//! Runs `programs/fields/adios.c` on an installed ADIOS2.

use crate::bench::Bench;
use std::path::Path;

pub struct Adios<'a> {
    bench: &'a Bench,
    prefix: String,
}

impl<'a> Adios<'a> {
    pub fn build(bench: &'a Bench, prefix: &Path) -> Self {
        let prefix = prefix.canonicalize().expect("ADIOS2's folder exists").display().to_string();
        bench.run_or_panic(&format!(
            "cc -O2 -DADIOS2_USE_MPI=1 -I'{prefix}/include' fields/adios.c -o adios \
             -L'{prefix}/lib' -Wl,-rpath,'{prefix}/lib' -ladios2_c_mpi -ladios2_c -lmpi"
        ));
        Self { bench, prefix }
    }

    /// Returns what the program prints, or nothing if it fails.
    pub fn run(&self, ranks: usize, arguments: &str) -> String {
        let prefix = &self.prefix;
        // The library path may name another MPICH for mpi4py, with which SST hangs.
        let launcher = format!("env -u LD_LIBRARY_PATH '{prefix}/bin/mpiexec' -bind-to core");
        let line = format!("{launcher} -n {ranks} ./adios {arguments}");
        self.bench.shell(&line).unwrap_or_default()
    }
}
