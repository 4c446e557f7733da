//! The commands that show a workflow and its runs.

mod edit;
mod graph;
mod page;
mod text;
mod trace;

use crate::console::report;
use clap::Subcommand;
use std::process::ExitCode;

#[derive(Subcommand)]
pub enum View {
    /// Draw the workflow, as SVG or for Graphviz or Mermaid
    Graph(graph::GraphArgs),
    /// Say where the time of a traced run went, or replay it in a page
    Trace(trace::TraceArgs),
    /// Edit a TOML workflow as a graph, in a browser
    Edit(edit::EditArgs),
}

impl View {
    pub fn execute(self) -> ExitCode {
        match self {
            Self::Graph(graph) => graph.execute(),
            Self::Trace(trace) => report(trace.execute(), None),
            Self::Edit(edit) => report(edit.execute(), None),
        }
    }
}
