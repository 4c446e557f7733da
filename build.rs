//! Tells `henson-build`, in the build scripts of packages that use this one, where it is and which MPI it has.

use std::env;

fn main() {
    // The mpi crate keeps the MPI that it first found, whatever `MPICC` says later. So must we,
    // or puppets would be compiled for one MPI and linked with another.
    println!("cargo::rerun-if-changed=build.rs");
    // The command carries this crate's sources, wherever Cargo has put them.
    println!("cargo::metadata=root={}", env::var("CARGO_MANIFEST_DIR").unwrap_or_default());
    if cfg!(feature = "mpi") {
        let name = env::var("MPICC").unwrap_or("mpicc".into());
        let path = env::var_os("PATH");
        let mut candidates =
            path.iter().flat_map(env::split_paths).map(|folder| folder.join(&name));
        let mpicc = candidates.find(|file| file.is_file()).unwrap_or(name.clone().into());
        println!("cargo::metadata=mpicc={}", mpicc.display());
    }
}
