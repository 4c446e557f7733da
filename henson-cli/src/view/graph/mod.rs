//! `henson graph`, and the picture that the replay and the editor also show.

mod layout;
mod notation;
pub mod svg;

use crate::console::{with_project, write_output};
use clap::{Args, ValueEnum};
use henson_build::{Error, Result};
use henson_core::graph::Graph;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(Args)]
pub struct GraphArgs {
    /// The workflow, in TOML, HWL or Rust, or a Cargo package with one
    file: PathBuf,
    /// A .svg, .dot or .mmd file to write [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// What to write to standard output
    #[arg(long, default_value = "dot", conflicts_with = "output")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Svg,
    Dot,
    #[value(alias = "mermaid")]
    Mmd,
}

impl GraphArgs {
    pub fn execute(self) -> ExitCode {
        with_project(&self.file, |_, project| {
            let format = self.output.as_deref().map_or(Ok(self.format), format_of)?;
            let (graph, _) = Graph::of(&project.plan, &project.schedule);
            let text = match format {
                Format::Svg => svg::draw(&graph, svg::Purpose::File)?,
                Format::Dot => notation::dot(&graph),
                Format::Mmd => notation::mermaid(&graph),
            };
            write_output(self.output.as_deref(), &text)
        })
    }
}

fn format_of(path: &Path) -> Result<Format> {
    Format::from_str(&path.extension().unwrap_or_default().to_string_lossy(), true).map_err(|_| {
        Error::new(format!("the name {} must end in .svg, .dot or .mmd", path.display()))
    })
}
