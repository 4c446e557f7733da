//! Times Henson against comparable tools and against hand-written limits. Times drift, so every
//! ratio comes from interleaved runs.

mod adios;
mod bench;
mod cluster;
mod compiler;
mod constructs;
mod fields;
mod graphs;
mod growth;
mod inputs;
mod original;
mod pipes;
mod puppets;
mod rounds;
mod same_result;
mod scale;
mod steps;
mod sweeps;
mod transfers;

use adios::Adios;
use bench::Bench;
use clap::{Parser, ValueEnum};
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Suite {
    Passes,
    Languages,
    Transfers,
    Fields,
    Steps,
    Cells,
    Cholesky,
    Constructs,
    Pipes,
    Ranks,
    Rounds,
    Members,
    Sweeps,
    LongSweeps,
    Traffic,
    Compiler,
    Scale,
    Builds,
}

#[derive(Parser)]
struct Arguments {
    /// The suites to run [default: all]
    suites: Vec<Suite>,
    /// The CMake build folder of the original Henson, built with MPICH
    #[arg(long)]
    original: Option<PathBuf>,
    /// The folder in which ADIOS2 is installed with its own MPICH, as conda-forge does it
    #[arg(long)]
    adios2: Option<PathBuf>,
    /// A folder that holds taskflow/taskflow.hpp
    #[arg(long)]
    taskflow: Option<PathBuf>,
    /// A Python that has mpi4py for MPICH, Parsl, Dask, Snakemake and libEnsemble
    #[arg(long)]
    python: Option<PathBuf>,
}

fn main() {
    let arguments = Arguments::parse();
    let bench = Bench::new();
    let is_wanted = |suite| arguments.suites.is_empty() || arguments.suites.contains(&suite);
    let original = arguments
        .original
        .map(|folder| folder.canonicalize().expect("the original's folder exists"));
    let adios = arguments.adios2.map(|folder| Adios::build(&bench, &folder));
    if is_wanted(Suite::Passes) {
        puppets::passes(&bench, original.as_deref());
    }
    if is_wanted(Suite::Languages) {
        puppets::languages(&bench);
    }
    if is_wanted(Suite::Transfers) {
        transfers::transfers(&bench, original.as_deref(), adios.as_ref());
    }
    if is_wanted(Suite::Fields) {
        fields::redistribution(&bench, adios.as_ref());
        fields::sums(&bench);
    }
    if is_wanted(Suite::Steps) {
        steps::steps(&bench, arguments.taskflow.as_deref());
    }
    if is_wanted(Suite::Cells) {
        graphs::cells(&bench);
    }
    if is_wanted(Suite::Cholesky) {
        graphs::cholesky(&bench);
    }
    if is_wanted(Suite::Constructs) {
        constructs::constructs(&bench);
    }
    if is_wanted(Suite::Pipes) {
        pipes::pipes(&bench);
    }
    if is_wanted(Suite::Ranks) {
        cluster::fans(&bench, arguments.python.as_deref());
    }
    if is_wanted(Suite::Members) {
        cluster::members(&bench);
    }
    if is_wanted(Suite::Rounds) {
        rounds::rounds(&bench);
    }
    if is_wanted(Suite::Sweeps) {
        sweeps::sweeps(&bench, arguments.python.as_deref());
    }
    if is_wanted(Suite::LongSweeps) {
        sweeps::long_sweeps(&bench);
    }
    if is_wanted(Suite::Traffic) {
        cluster::traffic(&bench);
    }
    if is_wanted(Suite::Compiler) {
        compiler::compiler(&bench);
        compiler::commands(&bench);
    }
    if is_wanted(Suite::Scale) {
        scale::runs(&bench);
    }
    if is_wanted(Suite::Builds) {
        compiler::builds(&bench);
    }
}
