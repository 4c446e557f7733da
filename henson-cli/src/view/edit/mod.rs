//! `henson edit`. The page only draws and asks for changes; parsing, editing and saving happen
//! here.

mod change;
mod file;
mod guard;
mod history;
mod list;
mod outline;
mod server;
mod state;

use clap::Args;
use henson_build::{Error, Result};
use std::path::PathBuf;

#[derive(Args)]
pub struct EditArgs {
    /// The workflow, in TOML. It is made if there is none
    file: PathBuf,
    /// The port to listen on, at 127.0.0.1 [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
}

impl EditArgs {
    pub fn execute(self) -> Result<()> {
        if !self.file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml")) {
            let error = Error::new(format!(
                "the editor works on TOML, and {} does not end in .toml",
                self.file.display()
            ));
            return Err(error.help("`henson convert` writes an HWL workflow as TOML"));
        }
        let (file, text) = file::WorkflowFile::open(&self.file)?;
        server::serve(file, text, self.port.unwrap_or(0))
    }
}
