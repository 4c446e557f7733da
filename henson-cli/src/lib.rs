//! The `henson` command.

mod arguments;
mod build;
mod console;
mod convert;
mod doctor;
mod flags;
mod new;
mod progress;
mod status;
mod view;

use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use console::{print, report, with_project};
use std::process::ExitCode;

/// The size of the command's stack, which holds the deepest workflow that the language's limits
/// allow.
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
        Command::Explain { file } => with_project(&file, |_, project| {
            print(&henson_core::explain(&project.plan, &project.schedule))
        }),
        Command::Status(status) => status.execute(),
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
