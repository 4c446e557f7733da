//! The command line.

use crate::build::{BuildArgs, RunArgs};
use crate::convert::ConvertArgs;
use crate::doctor::DoctorArgs;
use crate::flags::FlagsArgs;
use crate::new::NewArgs;
use crate::status::StatusArgs;
use crate::view::View;
use clap::{Parser, Subcommand};
use std::path::PathBuf;

const EXAMPLES: &str = "Examples:
  henson new rod --lang fortran              a workflow to start from
  henson run rod -n 4                        build if needed, and launch on 4 ranks
  henson build insitu.toml --mpi mpich       one static executable, ./insitu
  henson help run                            the options and examples of one command";

const BUILD: &str = "Examples:
  henson build insitu.toml --mpi mpich       one static executable, ./insitu
  henson build sweep.hwl --mpi none -o s     for a machine that has no MPI
  henson build insitu.toml --debug           for gdb";

const RUN: &str = "Examples:
  henson run insitu.toml -n 4 -- cells=4096  set a param
  henson run transit.hwl -n 4 -- -p sim=3    give a group 3 of the ranks
  henson run insitu.toml -- -h               the workflow's own params, groups and options";

const CONVERT: &str = "Examples:
  henson convert script.hwl -o script.toml
  henson convert workflow.toml | less";

const FLAGS: &str = "Example:
  mpicc sim.c $(henson flags) -o sim";

const SCHEMA: &str = "Example:
  henson schema > henson.schema.json
and for Taplo or Even Better TOML, as the workflow's first line:
  #:schema ./henson.schema.json";

const COMPLETIONS: &str = "Examples:
  source <(henson completions bash)
  henson completions fish > ~/.config/fish/completions/henson.fish";

/// Compiles a workflow of C, C++, Fortran and Rust programs into one executable for a cluster.
#[derive(Parser)]
#[command(name = "henson", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start a project: a workflow with its sources, ready to run
    New(NewArgs),
    /// Build one executable, static wherever the libraries allow
    #[command(after_help = BUILD)]
    Build(BuildArgs),
    /// Build if needed, then launch with the launcher of the same MPI
    #[command(after_help = RUN)]
    Run(RunArgs),
    /// Report every error that needs no compiler
    Check {
        /// The workflow, in TOML, HWL or Rust, or a folder with one
        file: PathBuf,
    },
    /// Show what runs side by side, and what holds back the rest
    Explain {
        /// The workflow, in TOML, HWL or Rust, or a folder with one
        file: PathBuf,
    },
    /// Show which items of a journal have finished, failed or still run
    Status(StatusArgs),
    #[command(flatten)]
    View(View),
    /// Write HWL as TOML, or TOML as HWL, with its comments
    #[command(after_help = CONVERT)]
    Convert(ConvertArgs),
    /// Check the toolchain, and say how to install what is missing
    Doctor(DoctorArgs),
    /// Print the compiler flags for building a puppet alone; put them after its sources
    #[command(after_help = FLAGS)]
    Flags(FlagsArgs),
    /// Print a JSON Schema of TOML workflows, for an editor
    #[command(after_help = SCHEMA)]
    Schema,
    /// Print a script with which a shell completes this command
    #[command(after_help = COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
}
