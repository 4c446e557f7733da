//! `henson doctor`.

use crate::build::ToolchainArgs;
use crate::console::{print, report};
use clap::Args;
use henson_build::{Error, Finding};
use std::process::ExitCode;

#[derive(Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    toolchain: ToolchainArgs,
}

impl DoctorArgs {
    /// Fails if something is missing that every workflow needs.
    pub fn execute(&self) -> ExitCode {
        let ToolchainArgs { mpi, python } = &self.toolchain;
        let findings = henson_build::examine(&mpi.clone().unwrap_or_default(), python.as_deref());
        let is_fatal = |finding: &Finding| finding.needed_for.is_none() && finding.outcome.is_err();
        let printed = print(&findings.iter().map(line).collect::<String>());
        let verdict = match findings.iter().any(is_fatal) {
            true => Err(Error::new("no workflow builds until the above is mended")),
            false => Ok(()),
        };
        report(printed.and(verdict), None)
    }
}

fn line(Finding { subject, needed_for, outcome }: &Finding) -> String {
    match outcome {
        Ok(found) => format!("ok       {subject:18}{found}\n"),
        Err(error) => {
            let text = error.render(None, false).replace("error: ", "");
            let text = text.replace("  = help: ", "").replace('\n', &format!("\n{:27}", ""));
            let purpose = needed_for.unwrap_or("every workflow");
            format!("missing  {subject:18}for {purpose}: {text}\n")
        }
    }
}
