//! `henson flags`.

use crate::progress::Spinner;
use crate::{print, report};
use clap::Args;
use std::process::ExitCode;

#[derive(Args)]
pub struct Flags {
    /// Only those for compiling
    #[arg(long)]
    cflags: bool,
    /// Only those for linking
    #[arg(long)]
    libs: bool,
}

impl Flags {
    pub fn execute(&self) -> ExitCode {
        let printed =
            henson_build::standalone_flags(&Spinner::new()).and_then(|[compile, link]| {
                let chosen = [
                    (self.cflags || !self.libs).then_some(compile),
                    (self.libs || !self.cflags).then_some(link),
                ];
                print(
                    &(chosen.into_iter().flatten().flatten().collect::<Vec<_>>().join(" ") + "\n"),
                )
            });
        report(printed, None)
    }
}
