//! The command line, folder and streams with which a puppet or a command starts.

use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::files::logs;
use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

/// How to start a program.
#[derive(Default)]
pub struct Start {
    /// The arguments, each followed by a NUL.
    pub(crate) words: Vec<u8>,
    /// Whether none of this can change during the run, so that a restart need not compute it again.
    pub is_constant: bool,
    /// The folder to run in.
    pub workdir: Option<String>,
    /// The file for standard output, relative to that folder.
    pub stdout: Option<String>,
    /// The file for standard error, relative to that folder.
    pub stderr: Option<String>,
    /// The file for standard input, relative to that folder.
    pub stdin: Option<String>,
    /// The time limit, as the user wrote it.
    pub timeout: Option<String>,
}

/// The opened folder and files of a [`Start`].
#[derive(Default)]
pub(crate) struct Redirections {
    pub folder: Option<PathBuf>,
    /// The files for standard input, output and error.
    pub streams: [Option<File>; 3],
}

impl Start {
    /// Makes one with no arguments and no redirections.
    pub const fn new() -> Self {
        Self {
            words: Vec::new(),
            is_constant: false,
            workdir: None,
            stdout: None,
            stderr: None,
            stdin: None,
            timeout: None,
        }
    }

    /// Adds arguments that were known at build time, each followed by a NUL.
    #[inline(always)]
    pub fn fixed(&mut self, words: &str) {
        self.words.extend_from_slice(words.as_bytes());
    }

    /// Adds one argument.
    #[inline]
    pub fn word(&mut self, word: impl Display) -> Outcome {
        self.append(word)?;
        self.words.push(0);
        Ok(())
    }

    /// Adds the arguments that blanks separate in `text`.
    pub fn split(&mut self, text: impl Display) -> Outcome {
        let start = self.words.len();
        self.append(text)?;
        self.words.push(b' ');
        let mut end = start;
        for index in start..self.words.len() {
            let byte = self.words[index];
            let blank = byte.is_ascii_whitespace();
            if !blank || (end > start && self.words[end - 1] != 0) {
                self.words[end] = if blank { 0 } else { byte };
                end += 1;
            }
        }
        self.words.truncate(end);
        Ok(())
    }

    /// Adds `text` to the current argument. A NUL in it is refused, since it would start another.
    fn append(&mut self, text: impl Display) -> Outcome {
        let start = self.words.len();
        write!(self.words, "{text}").expect("a vector takes every write");
        if self.words[start..].contains(&0) {
            bail!("an argument cannot hold a NUL, as {:?} does", text.to_string());
        }
        Ok(())
    }

    pub(crate) fn has_redirections(&self) -> bool {
        self.settings().iter().any(|setting| setting.is_some())
    }

    /// The folder, the three streams and the time limit.
    pub(crate) fn settings(&self) -> [&Option<String>; 5] {
        [&self.workdir, &self.stdout, &self.stderr, &self.stdin, &self.timeout]
    }

    /// The same settings in the same order, for a rank that receives a command to fill in.
    #[cfg(feature = "mpi")]
    pub(crate) fn settings_mut(&mut self) -> [&mut Option<String>; 5] {
        [&mut self.workdir, &mut self.stdout, &mut self.stderr, &mut self.stdin, &mut self.timeout]
    }

    pub(crate) fn open(&self) -> Outcome<Redirections> {
        let folder = self.workdir.as_ref().map(PathBuf::from);
        if let Some(folder) = &folder {
            fs::create_dir_all(folder).map_err(|error| cannot("create", folder, error))?;
        }
        let open = |name: &Option<String>, verb, open: fn(&Path) -> std::io::Result<File>| {
            let path = name.as_ref().map(|name| folder.clone().unwrap_or_default().join(name));
            path.map(|path| open(&path).map_err(|error| cannot(verb, &path, error))).transpose()
        };
        let streams = [
            open(&self.stdin, "read", |path| File::open(path))?,
            open(&self.stdout, "write", logs::open)?,
            open(&self.stderr, "write", logs::open)?,
        ];
        Ok(Redirections { folder, streams })
    }
}

fn cannot(verb: &str, path: &Path, error: std::io::Error) -> Failure {
    Failure::new(format_args!("cannot {verb} `{}`: {error}", path.display()))
}

/// Shows a list with a blank between its elements.
pub struct Spaced<'a, T>(pub &'a [T]);

impl<T: Display> Display for Spaced<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, item) in self.0.iter().enumerate() {
            write!(f, "{}{item}", if index == 0 { "" } else { " " })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_split_a_string_but_not_a_word() {
        let mut start = Start::default();
        let added = [start.word("a b"), start.split("  c \t d"), start.split(""), start.word("")];
        assert!(added.iter().all(Result::is_ok));
        assert_eq!(start.words, b"a b\0c\0d\0\0");
    }
}
