//! The command line.

use clap::{Args, Parser, Subcommand};
use henson_build::{Linkage, MpiChoice, Options};
use std::ffi::OsString;
use std::path::PathBuf;

const EXAMPLES: &str = "Examples:
  henson build insitu.toml --mpi mpich     one static executable, ./insitu
  henson run insitu.hwl -n 4 -- cells=4096 build if needed, and launch on 4 ranks
  mpicc sim.c $(henson flags) -o sim       a puppet as a program of its own";

/// Compiles a workflow of C, C++, Fortran and Rust programs into one executable for a cluster.
#[derive(Parser)]
#[command(name = "henson", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Build one executable, static wherever the libraries allow
    Build(Build),
    /// Build if needed, then launch with the launcher of the same MPI
    Run {
        #[command(flatten)]
        build: Build,
        /// The number of ranks [default: the fewest that the groups need]
        #[arg(short = 'n', long, value_parser = clap::value_parser!(u64).range(1..))]
        ranks: Option<u64>,
        /// Arguments for the workflow, such as NAME=VALUE
        #[arg(last = true)]
        arguments: Vec<OsString>,
    },
    /// Report every error that needs no compiler
    Check {
        /// The workflow, in TOML, HWL or Rust, or a Cargo package with one
        file: PathBuf,
    },
    /// Show what runs side by side, and what holds back the rest
    Explain {
        /// The workflow, in TOML, HWL or Rust, or a Cargo package with one
        file: PathBuf,
    },
    /// Draw the workflow, for Graphviz or Mermaid
    Graph {
        /// The workflow, in TOML, HWL or Rust, or a Cargo package with one
        file: PathBuf,
        /// A .dot or .mmd file to write [default: DOT, on standard output]
        #[arg(short, long, value_name = "OUT")]
        output: Option<PathBuf>,
    },
    /// Print the compiler flags for building a puppet alone; put them after its sources
    Flags {
        /// Only those for compiling
        #[arg(long)]
        cflags: bool,
        /// Only those for linking
        #[arg(long)]
        libs: bool,
    },
}

#[derive(Args)]
pub struct Build {
    /// The workflow, in TOML, HWL or Rust, or a Cargo package with one
    pub file: PathBuf,
    /// The executable to write [default: ./NAME; for `run`, one in the cache]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// mpich, openmpi, none, or the path of an mpicc [default: the mpicc on the path]
    #[arg(long)]
    mpi: Option<MpiChoice>,
    /// Fail if the executable cannot be static
    #[arg(long = "static", conflicts_with = "dynamic")]
    is_static: bool,
    /// Link MPI and other libraries dynamically
    #[arg(long)]
    dynamic: bool,
    /// Build for a debugger, without optimisation
    #[arg(long)]
    debug: bool,
    /// Keep the generated crate in this folder
    #[arg(long, value_name = "DIR")]
    emit: Option<PathBuf>,
}

impl Build {
    pub fn options(&self) -> Options {
        let linkage = match (self.is_static, self.dynamic) {
            (true, _) => Linkage::Static,
            (_, true) => Linkage::Dynamic,
            _ => Linkage::Best,
        };
        Options {
            mpi: self.mpi.clone().unwrap_or_default(),
            linkage,
            debug: self.debug,
            emit: self.emit.clone(),
        }
    }
}
