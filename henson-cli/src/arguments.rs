//! The command line.

use crate::build::{Build, Run};
use crate::flags::Flags;
use crate::view::View;
use clap::{Parser, Subcommand};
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
    Run(Run),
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
    #[command(flatten)]
    View(View),
    /// Print the compiler flags for building a puppet alone; put them after its sources
    Flags(Flags),
}
