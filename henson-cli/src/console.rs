//! What all commands share: how they read a workflow, and how they give their results and errors.

use henson_build::{Context, Error, Project, Result, Script};
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

pub fn with_project(file: &Path, work: impl FnOnce(&Script, &Project) -> Result<()>) -> ExitCode {
    match Script::read(file) {
        Ok(script) => {
            report(script.check().and_then(|project| work(&script, &project)), Some(&script))
        }
        Err(error) => report(Err(error), None),
    }
}

pub fn report(outcome: Result<()>, script: Option<&Script>) -> ExitCode {
    let has_color = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("{}", error.render(script.map(|script| &script.source), has_color));
    ExitCode::FAILURE
}

/// Writes a file that must not exist yet.
pub fn create(path: &Path, text: &str) -> Result<()> {
    let written =
        std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| match error.kind() {
        std::io::ErrorKind::AlreadyExists => Error::new(format!("{} exists", path.display()))
            .help("remove it, or choose another name"),
        _ => Error::new(format!("cannot write {}: {error}", path.display())),
    })
}

pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes `text` to the file at `path`, or to standard output.
pub fn write_output(path: Option<&Path>, text: &str) -> Result<()> {
    let Some(path) = path else { return print(text) };
    std::fs::write(path, text).cannot("write", path)
}
