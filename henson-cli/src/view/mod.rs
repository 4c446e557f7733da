//! The commands that show a workflow.

use crate::{print, with_project};
use clap::Subcommand;
use henson_build::{Error, Project, Result};
use henson_core::graph::{Notation, graph};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(Subcommand)]
pub enum View {
    /// Draw the workflow, for Graphviz or Mermaid
    Graph {
        /// The workflow, in TOML, HWL or Rust, or a Cargo package with one
        file: PathBuf,
        /// A .dot or .mmd file to write [default: DOT, on standard output]
        #[arg(short, long, value_name = "OUT")]
        output: Option<PathBuf>,
    },
}

impl View {
    pub fn execute(self) -> ExitCode {
        match self {
            Self::Graph { file, output } => {
                with_project(&file, |_, project| draw(project, output.as_deref()))
            }
        }
    }
}

fn draw(project: &Project, output: Option<&Path>) -> Result<()> {
    let Some(path) = output else { return print(&graph(&project.plan, Notation::Dot)) };
    let notation = match path.extension().and_then(|extension| extension.to_str()) {
        Some("dot") => Notation::Dot,
        Some("mmd") => Notation::Mermaid,
        _ => {
            let error = Error::new(format!("the name {} must end in .dot or .mmd", path.display()));
            return Err(error.help("Graphviz makes a picture of it: henson graph FILE | dot -Tsvg"));
        }
    };
    std::fs::write(path, graph(&project.plan, notation))
        .map_err(|error| Error::new(format!("cannot write {}: {error}", path.display())))
}
