//! Finds libraries, and decides between a static and a dynamic link.

use super::plain_compiler;
use henson_project::error::Result;
use henson_project::sources::Language;
use std::path::{Path, PathBuf};

/// The parts of the C, C++ and Fortran run-time libraries. There is one of each in an executable.
const SYSTEM: [&str; 14] = [
    "c", "m", "mvec", "dl", "rt", "util", "pthread", "gcc", "gcc_s", "atomic", "stdc++", "gomp",
    "gfortran", "quadmath",
];

pub fn is_system(name: &str) -> bool {
    SYSTEM.contains(&name)
}

/// The folders in which the compiler's link looks.
pub fn system_folders() -> Result<Vec<PathBuf>> {
    let answer = plain_compiler(Language::C)?
        .command()
        .arg("-print-search-dirs")
        .env("LC_ALL", "C")
        .output();
    let answer = answer
        .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
        .unwrap_or_default();
    let listed =
        answer.lines().find_map(|line| line.strip_prefix("libraries: =")).unwrap_or_default();
    Ok(std::env::split_paths(listed).chain(["/usr/local/lib".into()]).collect())
}

/// One library, in the forms in which it exists.
#[derive(Clone, Debug, Hash)]
pub struct Library {
    pub name: String,
    pub archive: Option<PathBuf>,
    pub shared: Option<PathBuf>,
}

impl Library {
    /// The library `name`, from the first of `folders` that has it.
    pub fn find<'a>(name: &str, folders: impl IntoIterator<Item = &'a PathBuf>) -> Option<Self> {
        folders.into_iter().find_map(|folder| {
            let [archive, shared] = ["a", "so"].map(|form| {
                Some(folder.join(format!("lib{name}.{form}"))).filter(|path| path.is_file())
            });
            (archive.is_some() || shared.is_some()).then(|| Self {
                name: name.into(),
                archive,
                shared,
            })
        })
    }

    pub fn at(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy();
        let (is_archive, found) =
            (name.ends_with(".a"), Some(path.to_owned()).filter(|path| path.is_file())?);
        let name = name.trim_start_matches("lib").split('.').next()?.into();
        Some(Self {
            name,
            archive: is_archive.then(|| found.clone()),
            shared: (!is_archive).then_some(found),
        })
    }
}

/// The folders of the `-L`s among `words`.
pub fn folders(words: &[String], base: &Path) -> Vec<PathBuf> {
    words
        .iter()
        .filter_map(|word| word.strip_prefix("-L"))
        .map(|folder| base.join(folder))
        .collect()
}

/// The names of the `-l`s among `words`.
pub fn names(words: &[String]) -> impl Iterator<Item = &str> {
    words.iter().filter_map(|word| word.strip_prefix("-l"))
}
