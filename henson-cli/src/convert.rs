//! `henson convert`.

use crate::console::{create, print, report};
use clap::Args;
use henson_build::{Error, Result, Script};
use henson_core::parse::{self, Spelling};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Args)]
pub struct ConvertArgs {
    /// The workflow, in TOML or HWL
    file: PathBuf,
    /// A new file to write [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

impl ConvertArgs {
    pub fn execute(&self) -> ExitCode {
        match Script::read(&self.file) {
            Ok(script) => report(self.convert(&script), Some(&script)),
            Err(error) => report(Err(error), None),
        }
    }

    fn convert(&self, script: &Script) -> Result<()> {
        let Some(from) = Spelling::of(&script.path) else {
            let file = &script.source.path;
            return Err(Error::new(format!(
                "{file} is Rust, and only TOML and HWL can be converted"
            )));
        };
        let text = parse::convert(&script.source, from).map_err(Error::Workflow)?;
        let Some(output) = &self.output else { return print(&text) };
        if Spelling::of(output) != Some(from.other()) {
            let shown = output.display();
            let extension = from.other().name().to_lowercase();
            return Err(Error::new(format!("the name {shown} must end in .{extension}")));
        }
        create(output, &text)?;
        if output.canonicalize().is_ok_and(|path| path.parent() != script.path.parent()) {
            eprintln!(
                "note: the paths in {} still start at the folder of {}",
                output.display(),
                script.source.path
            );
        }
        Ok(())
    }
}
