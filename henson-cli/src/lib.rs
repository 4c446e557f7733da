//! The `henson` command.

mod arguments;
mod build;
mod convert;
mod doctor;
mod flags;
mod new;
mod progress;
mod view;

use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use henson_build::{Error, Project, Result, Script};
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

/// Room for the deepest workflow that the language's limits allow.
const STACK: usize = 256 << 20;

pub fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let work = std::thread::Builder::new().stack_size(STACK).spawn(|| dispatch(command));
    work.ok().and_then(|work| work.join().ok()).unwrap_or(ExitCode::FAILURE)
}

fn dispatch(command: Command) -> ExitCode {
    match command {
        Command::Build(build) => build.execute(),
        Command::Run(run) => run.execute(),
        Command::Check { file } => {
            with_project(&file, |_, _| print(&format!("{}: no errors\n", file.display())))
        }
        Command::Explain { file } => {
            with_project(&file, |_, project| print(&henson_core::explain(&project.plan)))
        }
        Command::View(view) => view.execute(),
        Command::New(new) => new.execute(),
        Command::Convert(convert) => convert.execute(),
        Command::Doctor(doctor) => doctor.execute(),
        Command::Flags(flags) => flags.execute(),
        Command::Schema => report(print(&henson_core::parse::schema()), None),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "henson", &mut script);
            report(print(&String::from_utf8_lossy(&script)), None)
        }
    }
}

fn with_project(file: &Path, work: impl FnOnce(&Script, &Project) -> Result<()>) -> ExitCode {
    match Script::read(file) {
        Ok(script) => {
            report(script.check().and_then(|project| work(&script, &project)), Some(&script))
        }
        Err(error) => report(Err(error), None),
    }
}

fn report(outcome: Result<()>, script: Option<&Script>) -> ExitCode {
    let has_color = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("{}", error.render(script.map(|script| &script.source), has_color));
    ExitCode::FAILURE
}

/// Writes a file that must not exist yet.
fn create(path: &Path, text: &str) -> Result<()> {
    let written =
        std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| match error.kind() {
        std::io::ErrorKind::AlreadyExists => Error::new(format!("{} exists", path.display()))
            .help("remove it, or choose another name"),
        _ => Error::new(format!("cannot write {}: {error}", path.display())),
    })
}

fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}
