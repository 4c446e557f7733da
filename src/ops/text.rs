//! The built-ins that read text files, and take text apart.

use super::record;
use crate::diagnostics::failure::{Failure, Outcome, bail};
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};

pub(super) fn cannot_read(path: &str, error: impl Display) -> Failure {
    Failure::new(format_args!("cannot read `{path}`: {error}"))
}

/// Opens a file that is the workflow's input, which `record` then refuses to replace.
pub(super) fn open_input(path: &str) -> io::Result<File> {
    File::open(path).inspect(|_| record::protect(path))
}

/// The lines of a text file that are not blank, without the blanks at their ends.
pub fn lines(path: &str) -> Outcome<Vec<String>> {
    let text = open_input(path).and_then(io::read_to_string);
    let text = text.map_err(|error| cannot_read(path, error))?;
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim_end);
    Ok(lines.filter(|line| !line.is_empty()).map(String::from).collect())
}

/// The whole of a text file. Programs write stray bytes into their logs, so those are replaced.
pub fn read(path: &str) -> Outcome<String> {
    let mut bytes = Vec::new();
    let outcome = open_input(path).and_then(|mut file| file.read_to_end(&mut bytes));
    outcome.map_err(|error| cannot_read(path, error))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into())
}

/// The parts of `text` between the separators. One blank stands for any run of blanks and line ends.
pub fn split(text: &str, separator: &str) -> Outcome<Vec<String>> {
    match separator {
        "" => bail!("`split` needs a separator that is not empty"),
        " " => Ok(text.split_whitespace().map(String::from).collect()),
        _ => Ok(text.split(separator).map(String::from).collect()),
    }
}

/// The sorted paths that match a pattern. In `marked`, each value that was put into the pattern is
/// between two NULs, and matches only itself.
pub fn glob(marked: &str) -> Outcome<Vec<String>> {
    let escape = |(index, part): (usize, &str)| match index % 2 {
        0 => part.to_owned(),
        _ => glob::Pattern::escape(part),
    };
    let pattern: String = marked.split('\0').enumerate().map(escape).collect();
    if crate::files::is_watching() {
        show_to_journal(&pattern)?;
    }
    let mut paths = matches(&pattern)?;
    paths.sort_unstable();
    Ok(paths)
}

fn matches(pattern: &str) -> Outcome<Vec<String>> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
    let options = glob::MatchOptions { case_sensitive: true, ..options };
    let found = glob::glob_with(pattern, options)
        .map_err(|error| Failure::new(format_args!("`{pattern}` is no pattern: {}", error.msg)))?;
    let text = |path: glob::GlobResult| {
        let path =
            path.map_err(|error| cannot_read(&error.path().to_string_lossy(), error.error()));
        let name = path?.into_os_string().into_string();
        name.map_err(|name| Failure::new(format_args!("the path {name:?} is not UTF-8")))
    };
    found.map(text).collect()
}

/// The journal sees the folders that are listed, but not the test for a part of `pattern` that has no
/// wildcard. So this opens the path that each such part names.
fn show_to_journal(pattern: &str) -> Outcome {
    let has_wildcard = |part: &str| part.contains(['*', '?', '[']);
    let mut start = 0;
    for part in pattern.split('/') {
        let folders = match &pattern[..start] {
            _ if part.is_empty() => Vec::new(),
            fixed if !has_wildcard(fixed) => vec![fixed.to_owned()],
            folders => matches(folders)?.into_iter().map(|folder| folder + "/").collect(),
        };
        let is_last = start + part.len() == pattern.len();
        for folder in folders {
            match has_wildcard(part) {
                true => drop(std::fs::read_dir(folder + ".")),
                false if is_last => drop(File::open(folder + part)),
                false => {}
            }
        }
        start += part.len() + 1;
    }
    Ok(())
}
