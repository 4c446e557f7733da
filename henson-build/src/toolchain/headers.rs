//! Finds where the preprocessor has looked for headers in vain. The compiler lists only those that
//! it found, but a new file in one of these places changes the object just as well.

use henson_project::sources::Language;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

/// The folders that compilers search, each asked for once.
#[derive(Default)]
pub struct Headers(Mutex<HashMap<String, Vec<PathBuf>>>);

impl Headers {
    /// The files that would have been read, if they existed, by a compilation that has `read` these.
    /// `compiler` has its flags and its working folder. It may leave files in `scratch`.
    pub fn missed(
        &self,
        mut compiler: Command,
        language: Language,
        read: &[PathBuf],
        scratch: &Path,
    ) -> Vec<PathBuf> {
        let language = match language {
            Language::Cpp => "c++",
            Language::Fortran => "f95-cpp-input",
            _ => "c",
        };
        compiler.args(["-E", "-v", "-x", language, "/dev/null"]).env("LC_ALL", "C");
        let base = compiler.get_current_dir().map(PathBuf::from).unwrap_or_default();
        let folders = {
            let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let folders = known.entry(format!("{compiler:?}")).or_insert_with(|| {
                let answer = compiler.arg("-o").arg(scratch.join("nothing.i")).output();
                let answer = answer.map(|output| output.stderr).unwrap_or_default();
                searched(&String::from_utf8_lossy(&answer), &base)
            });
            folders.clone()
        };
        missed(read, &folders, &base)
    }
}

/// The folders in what `-v` has printed, in order. The place of one that does not exist is not
/// given, so it counts as the first.
fn searched(answer: &str, base: &Path) -> Vec<PathBuf> {
    let absent = answer.lines().filter_map(|line| {
        line.strip_prefix("ignoring nonexistent directory \"")?.strip_suffix('"')
    });
    let list = answer.lines().skip_while(|line| !line.starts_with("#include"));
    let list = list.take_while(|line| !line.starts_with("End of search list"));
    let listed = list.filter_map(|line| line.strip_prefix(' '));
    absent.chain(listed).map(|folder| base.join(folder)).collect()
}

fn missed(read: &[PathBuf], folders: &[PathBuf], base: &Path) -> Vec<PathBuf> {
    let file_names: HashSet<_> = read.iter().filter_map(|path| path.file_name()).collect();
    let mut places = Vec::new();
    let mut spelled = HashSet::new();
    let mut computing = Vec::new();
    for path in read {
        let home = path.parent().unwrap_or(path);
        let bytes = fs::read(path).unwrap_or_default();
        for mention in mentions(&String::from_utf8_lossy(&bytes)) {
            let Mention::Named { name, is_quoted, is_test } = mention else {
                computing.push(home);
                continue;
            };
            // Any other is in a branch that was not taken.
            let is_used = is_test || name.file_name().is_some_and(|own| file_names.contains(own));
            places.extend((is_quoted && is_used).then(|| home.join(&name)));
            places.extend(folders.iter().filter(|_| is_test).map(|folder| folder.join(&name)));
            spelled.insert(name);
        }
    }
    // Folders lie within each other, so a header may have been found under several names.
    let ways = |path| {
        let way = move |(index, folder)| Some((index, Path::strip_prefix(path, folder).ok()?));
        folders.iter().enumerate().filter_map(way)
    };
    for path in read {
        let is_spelled = ways(path).any(|(_, name)| spelled.contains(name));
        for (index, name) in ways(path) {
            if spelled.contains(name) || !is_spelled || !computing.is_empty() {
                let earlier = folders[..index].iter().map(PathBuf::as_path);
                // `-include` starts in the working folder.
                let first = computing.iter().copied().chain((!is_spelled).then_some(base));
                places.extend(first.chain(earlier).map(|folder| folder.join(name)));
            }
        }
    }
    places.retain(|place| !place.is_dir());
    places
}

/// An `#include`, or a test with `__has_include`.
enum Mention {
    Named {
        name: PathBuf,
        is_quoted: bool,
        is_test: bool,
    },
    /// A macro gives its name.
    Computed,
}

fn mentions(text: &str) -> impl Iterator<Item = Mention> {
    text.match_indices("include").filter_map(|(at, word)| {
        let before = &text[..at];
        let after = &text[at + word.len()..];
        let is_test = before.ends_with("__has_");
        let blank = [' ', '\t', '\u{feff}'];
        if !is_test {
            let above = before.trim_end_matches(blank).strip_suffix('#')?.trim_end_matches(blank);
            (above.is_empty() || above.ends_with(['\n', '/'])).then_some(())?;
        }
        let after = after.trim_start_matches("_next").trim_start_matches([' ', '\t', '(']);
        let Some(rest) = after.strip_prefix(['"', '<']) else {
            return (!is_test).then_some(Mention::Computed);
        };
        let parts = Path::new(rest.split(['"', '>', '\n']).next()?).components();
        let name = parts.filter(|part| *part != Component::CurDir).collect();
        Some(Mention::Named { name, is_quoted: after.starts_with('"'), is_test })
    })
}
