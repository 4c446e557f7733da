//! The commands that show a workflow and its runs.

mod edit;
mod graph;
mod page;
mod trace;

use clap::Subcommand;
use henson_build::{Error, Result};
use std::path::Path;
use std::process::ExitCode;

#[derive(Subcommand)]
pub enum View {
    /// Draw the workflow, as SVG or for Graphviz or Mermaid
    Graph(graph::Draw),
    /// Say where the time of a traced run went, or replay it in a page
    Trace(trace::Trace),
    /// Edit a TOML workflow as a graph, in a browser
    Edit(edit::Edit),
}

impl View {
    pub fn execute(self) -> ExitCode {
        match self {
            Self::Graph(draw) => draw.execute(),
            Self::Trace(trace) => crate::report(trace.execute(), None),
            Self::Edit(edit) => crate::report(edit.execute(), None),
        }
    }
}

/// Writes `text` to the file at `path`, or to standard output.
fn deliver(path: Option<&Path>, text: &str) -> Result<()> {
    let Some(path) = path else { return crate::print(text) };
    std::fs::write(path, text)
        .map_err(|error| Error::new(format!("cannot write {}: {error}", path.display())))
}
