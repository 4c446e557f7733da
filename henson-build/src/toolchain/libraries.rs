//! Finds libraries.

use super::tool::plain_compiler;
use henson_project::error::Result;
use henson_project::sources::Language;
use std::path::{Path, PathBuf};

/// The parts of the C, C++ and Fortran run-time libraries. There is one of each in an executable.
const SYSTEM: [&str; 15] = [
    "c", "m", "mvec", "dl", "rt", "util", "pthread", "gcc", "gcc_s", "gcc_eh", "atomic", "stdc++",
    "gomp", "gfortran", "quadmath",
];

pub fn is_system(name: &str) -> bool {
    SYSTEM.contains(&name)
}

/// Whether it is one of an MPI's own libraries.
pub fn is_mpi(name: &str) -> bool {
    ["mpi", "mpich", "mpichcxx", "mpichfort", "mpicxx", "mpifort", "mpi_cxx", "mpi_mpifh"]
        .contains(&name)
        || name.starts_with("mpi_usempi")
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
    /// The library `name`, from the first of `folders` that has it. After a colon it is a file's whole name.
    pub fn find<'a>(name: &str, folders: impl IntoIterator<Item = &'a PathBuf>) -> Option<Self> {
        folders.into_iter().find_map(|folder| match name.strip_prefix(':') {
            Some(file) => Self::at(&folder.join(file)),
            None => ["so", "a"]
                .iter()
                .find_map(|form| Self::at(&folder.join(format!("lib{name}.{form}")))),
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

    /// The form that is linked.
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
