//! Finds where the preprocessor has looked for headers in vain. The compiler lists only those that
//! it found, but a new file in one of these places changes the object just as well.

use crate::compiler::Driver;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

/// The folders that each compiler command searches, so that it is asked only once.
#[derive(Default)]
pub struct HeaderSearch(Mutex<HashMap<String, Vec<PathBuf>>>);

impl HeaderSearch {
    /// The files that a compilation which has `read` these would have read too, if they existed.
    /// `compiler` has its flags and its working folder, and may leave files in `scratch`.
    pub fn absent(
        &self,
        mut compiler: Command,
        driver: &Driver,
        read: &[PathBuf],
        scratch: &Path,
    ) -> Vec<PathBuf> {
        compiler.args(["-E", "-v", "-x", driver.language, "/dev/null"]).env("LC_ALL", "C");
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
        absent(read, &folders, &base)
    }
}

/// The search path in the output of `-v`. That gives no position for a folder that does not exist,
/// so such folders come first.
fn searched(answer: &str, base: &Path) -> Vec<PathBuf> {
    let absent = answer.lines().filter_map(|line| {
        line.strip_prefix("ignoring nonexistent directory \"")?.strip_suffix('"')
    });
    let list = answer.lines().skip_while(|line| !line.starts_with("#include"));
    let list = list.take_while(|line| !line.starts_with("End of search list"));
    let listed = list.filter_map(|line| line.strip_prefix(' '));
    absent.chain(listed).map(|folder| base.join(folder)).collect()
}

/// Each place in which a new file would hide one that was `read`, or change the result of
/// `__has_include`.
fn absent(read: &[PathBuf], folders: &[PathBuf], base: &Path) -> Vec<PathBuf> {
    let file_names: HashSet<_> = read.iter().filter_map(|path| path.file_name()).collect();
    let mut places = Vec::new();
    let mut spelled = HashSet::new();
    let mut with_computed_includes = Vec::new();
    for path in read {
        let home = path.parent().unwrap_or(path);
        let bytes = fs::read(path).unwrap_or_default();
        for mention in mentions(&String::from_utf8_lossy(&bytes)) {
            let Mention::Named { name, is_quoted, is_test } = mention else {
                with_computed_includes.push(home);
                continue;
            };
            // An `#include` of a file that was never read is in a branch that was not taken.
            let is_used =
                is_test || name.file_name().is_some_and(|file_name| file_names.contains(file_name));
            places.extend((is_quoted && is_used).then(|| home.join(&name)));
            places.extend(folders.iter().filter(|_| is_test).map(|folder| folder.join(&name)));
            spelled.insert(name);
        }
    }
    // Folders lie within each other, so a header may have been found under several names.
    let names_for = |path| {
        let name_in = move |(index, folder)| Some((index, Path::strip_prefix(path, folder).ok()?));
        folders.iter().enumerate().filter_map(name_in)
    };
    for path in read {
        let is_spelled = names_for(path).any(|(_, name)| spelled.contains(name));
        for (index, name) in names_for(path) {
            if spelled.contains(name) || !is_spelled || !with_computed_includes.is_empty() {
                let earlier = folders[..index].iter().map(PathBuf::as_path);
                // `-include` starts in the working folder.
                let first =
                    with_computed_includes.iter().copied().chain((!is_spelled).then_some(base));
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
    /// An `#include` whose file name comes from a macro.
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
