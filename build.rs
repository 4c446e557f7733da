//! Tells `henson-build`, in the build scripts of packages that use this one, whether there is MPI.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if cfg!(feature = "mpi") {
        println!("cargo::metadata=mpi=1");
    }
}
