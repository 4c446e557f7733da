//! The end of a process's standard error, which its failure shows.

use crate::diagnostics::failure::Failure;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

const BYTES: usize = 2000;
const LINES: usize = 10;

#[derive(Default)]
pub(crate) struct OutputTail(Vec<u8>);

impl OutputTail {
    pub fn add(&mut self, text: &[u8]) {
        self.0.extend_from_slice(text);
        self.0.drain(..self.0.len().saturating_sub(BYTES));
    }

    pub fn of_file(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut text = Vec::new();
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(BYTES as u64)))?;
        file.take(BYTES as u64).read_to_end(&mut text).map(|_| Self(text))
    }

    /// Its last lines, each indented after a line break.
    pub fn lines(&self) -> String {
        let text = String::from_utf8_lossy(&self.0);
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = &lines[lines.len().saturating_sub(LINES)..];
        last.iter().flat_map(|line| ["\n  | ", line]).collect()
    }
}

/// Adds the `lines` of a tail to `failure`, if there are any.
pub(crate) fn with_tail(failure: Failure, lines: &str) -> Failure {
    match lines {
        "" => failure,
        lines => failure.noting(&format!("its standard error ends with:{lines}")),
    }
}
