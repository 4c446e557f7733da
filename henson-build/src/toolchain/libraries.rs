//! Finds libraries.

use crate::compiler::{Compiler, FAMILIES};
use henson_project::error::Result;
use henson_project::sources::Language;
use std::path::{Path, PathBuf};

/// The parts of the C library.
const C_LIBRARY: [&str; 7] = ["c", "m", "mvec", "dl", "rt", "util", "pthread"];

/// Whether `name` is a part of the C library or comes with a compiler. An executable has one copy of each.
pub fn is_system(name: &str) -> bool {
    C_LIBRARY.contains(&name) || FAMILIES.iter().any(|family| family.libraries.all.contains(&name))
}

/// Whether it is one of an MPI's own libraries.
pub fn is_mpi(name: &str) -> bool {
    ["mpi", "mpich", "mpichcxx", "mpichfort", "mpicxx", "mpifort", "mpi_cxx", "mpi_mpifh"]
        .contains(&name)
        || name.starts_with("mpi_usempi")
}

/// The folders in which the compiler's link looks.
pub fn system_folders(family: &Compiler) -> Result<Vec<PathBuf>> {
    let answer =
        family.find(Language::C)?.command().arg("-print-search-dirs").env("LC_ALL", "C").output();
    let answer = answer
        .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
        .unwrap_or_default();
    let listed =
        answer.lines().find_map(|line| line.strip_prefix("libraries: =")).unwrap_or_default();
    Ok(std::env::split_paths(listed).chain(["/usr/local/lib".into()]).collect())
}

/// A library, as an archive, a shared object, or both.
#[derive(Clone, Debug, Hash)]
pub struct Library {
    pub name: String,
    pub archive: Option<PathBuf>,
    pub shared: Option<PathBuf>,
}

impl Library {
    /// Finds the library `name` in the first of `folders` that has it. As with `-l`, a name that
    /// starts with a colon is a whole file name.
    pub fn find<'a>(name: &str, folders: impl IntoIterator<Item = &'a PathBuf>) -> Option<Self> {
        folders.into_iter().find_map(|folder| match name.strip_prefix(':') {
            Some(file) => Self::at(&folder.join(file)),
            None => ["so", "a"]
                .iter()
                .find_map(|extension| Self::at(&folder.join(format!("lib{name}.{extension}")))),
        })
    }

    /// The library at `path`. A shared one may have its archive beside it.
    pub fn at(path: &Path) -> Option<Self> {
        let file = path.file_name().filter(|_| path.is_file())?.to_string_lossy();
        let stem =
            file.strip_suffix(".a").or(file.strip_suffix(".so")).or(file.split(".so.").next())?;
        Some(Self {
            name: stem.strip_prefix("lib").unwrap_or(stem).into(),
            archive: Some(path.with_file_name(format!("{stem}.a"))).filter(|path| path.is_file()),
            shared: (!file.ends_with(".a")).then(|| path.into()),
        })
    }

    /// The file that a static or a dynamic link uses.
    pub fn file(&self, is_static: bool) -> Option<&PathBuf> {
        self.shared.as_ref().filter(|_| !is_static).or(self.archive.as_ref())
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
