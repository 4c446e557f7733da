//! `henson flags`.

use crate::console::{print, report};
use crate::progress::Spinner;
use clap::Args;
use henson_build::{Result, Standalone};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Args)]
pub struct FlagsArgs {
    /// Only those for compiling
    #[arg(long)]
    cflags: bool,
    /// Only those for linking
    #[arg(long)]
    libs: bool,
    /// Only the folder, for CMAKE_PREFIX_PATH; it holds lib/pkgconfig and lib/python
    #[arg(long, conflicts_with_all = ["cflags", "libs"])]
    prefix: bool,
    /// First copy the headers and the library from the cache to DIR/include and DIR/lib
    #[arg(long, value_name = "DIR")]
    install: Option<PathBuf>,
}

impl FlagsArgs {
    pub fn execute(&self) -> ExitCode {
        report(self.text().and_then(|text| print(&format!("{text}\n"))), None)
    }

    fn text(&self) -> Result<String> {
        let mut files = Standalone::cached(&Spinner::new())?;
        if let Some(prefix) = &self.install {
            files = files.install(prefix)?;
        }
        let chosen = [
            (self.cflags || !self.libs).then(|| files.compile_flags()),
            (self.libs || !self.cflags).then(|| files.link_flags()),
        ];
        // Special characters are escaped as pkg-config does it, for a makefile's `$(shell henson
        // flags)`.
        let is_plain = |letter: char| letter.is_alphanumeric() || "/-_.,+=@".contains(letter);
        let escaped = |word: String| -> String {
            word.chars()
                .flat_map(|letter| (!is_plain(letter)).then_some('\\').into_iter().chain([letter]))
                .collect()
        };
        Ok(match self.prefix {
            true => files.prefix.display().to_string(),
            false => {
                chosen.into_iter().flatten().flatten().map(escaped).collect::<Vec<_>>().join(" ")
            }
        })
    }
}
