//! Build keys, as the words for a compiler and the libraries for a link.

use crate::toolchain::libraries::{self, Library};
use crate::toolchain::mpi::Mpi;
use crate::toolchain::tool::{self, Tool};
use henson_core::diagnostic::{Diagnostic, Span};
use henson_core::ir::{BuildKeys, Name};
use henson_project::error::{Error, Result};
use std::path::{Path, PathBuf};

#[derive(Clone, Default, Hash)]
pub struct Settings {
    pub compile: Vec<String>,
    /// The libraries that are not the system's or MPI's.
    pub libraries: Vec<Library>,
    /// Other words for the last link.
    pub link: Vec<String>,
}

impl Settings {
    /// The settings of `owner`, from each of `keys` in turn. Relative paths start at `base`.
    pub fn new(
        owner: &str,
        keys: &[&BuildKeys],
        base: &Path,
        system: &[PathBuf],
        mpi: Option<&Mpi>,
    ) -> Result<Self> {
        let all =
            |field: fn(&BuildKeys) -> &Vec<Name>| keys.iter().flat_map(move |keys| field(keys));
        let mut words: Vec<(String, Span)> = Vec::new();
        for folder in all(|keys| &keys.include) {
            if !base.join(&folder.value).is_dir() {
                return Err(Diagnostic::new(
                    folder.span,
                    format!("there is no folder `{}`", folder.value),
                )
                .into());
            }
            words.push((format!("-I{}", folder.value), folder.span));
        }
        words.extend(
            all(|keys| &keys.define).map(|define| (format!("-D{}", define.value), define.span)),
        );
        for package in all(|keys| &keys.pkg_config) {
            let unknown = |_| {
                Error::from(
                    Diagnostic::new(
                        package.span,
                        format!("pkg-config does not know `{}`", package.value),
                    )
                    .help("install its development files, or set PKG_CONFIG_PATH"),
                )
            };
            let answer = Tool::find("pkg-config", "pkg-config")?
                .ask(["--cflags", "--libs", "--static", "--", &package.value])
                .map_err(unknown)?;
            words.extend(tool::words(&answer).into_iter().map(|word| (word, package.span)));
        }
        words.extend(all(|keys| &keys.flags).map(|flag| (flag.value.clone(), flag.span)));
        let is_bare = |name: &str| !name.starts_with('-') && !is_file_name(name);
        words.extend(all(|keys| &keys.libs).map(|name| {
            (format!("{}{}", if is_bare(&name.value) { "-l" } else { "" }, name.value), name.span)
        }));

        let texts: Vec<_> = words.iter().map(|(word, _)| word.clone()).collect();
        let folders = libraries::folders(&texts, base);
        let is_mpi = |name: &str| {
            name == "mpi"
                || mpi.is_some_and(|mpi| libraries::names(&mpi.c.link).any(|own| own == name))
        };
        let mut settings = Self::default();
        if keys.iter().rev().find_map(|keys| keys.openmp) == Some(true) {
            settings.compile.push("-fopenmp".into());
        }
        let mut is_argument = false;
        for (word, span) in words {
            let missing = || {
                let error = Diagnostic::new(
                    span,
                    format!(
                        "{owner} needs the library `{}`, which was not found",
                        word.trim_start_matches("-l")
                    ),
                );
                error.help("install its development files, or add its folder to `libs` as \"-L/its/folder\"")
            };
            match word.strip_prefix("-l") {
                Some(name) if libraries::is_system(name) || is_mpi(name) => {}
                Some(name) => settings
                    .libraries
                    .push(Library::find(name, folders.iter().chain(system)).ok_or_else(missing)?),
                None if word.starts_with("-L") => {}
                None if word.starts_with("-Wl,") => settings.link.push(word.clone()),
                None if word.starts_with("-fsanitize") || word == "--coverage" => {
                    [&mut settings.link, &mut settings.compile]
                        .into_iter()
                        .for_each(|list| list.push(word.clone()))
                }
                None if is_file_name(&word) && !is_argument => {
                    settings.libraries.push(Library::at(&base.join(&word)).ok_or_else(missing)?)
                }
                // Fortran is compiled in a folder of ours.
                None => settings.compile.push(
                    match word.strip_prefix("-I").filter(|folder| !folder.is_empty()) {
                        Some(folder) => format!("-I{}", base.join(folder).display()),
                        None if is_argument => base.join(&word).display().to_string(),
                        None => word.clone(),
                    },
                ),
            }
            is_argument = ["-I", "-isystem", "-iquote"].contains(&word.as_str());
        }
        Ok(settings)
    }

    /// The file of each library that is linked.
    pub fn files(&self, is_static: bool) -> Vec<PathBuf> {
        let file = |library: &Library| {
            library.shared.clone().filter(|_| !is_static).or(library.archive.clone())
        };
        self.libraries.iter().filter_map(file).collect()
    }

    /// The archives that become part of a unit: all in a static link, else those with no shared form.
    pub fn sealed(&self, is_static: bool) -> impl Iterator<Item = &PathBuf> {
        self.libraries
            .iter()
            .filter(move |library| is_static || library.shared.is_none())
            .filter_map(|library| library.archive.as_ref())
    }
}

fn is_file_name(word: &str) -> bool {
    !word.starts_with('-')
        && (word.ends_with(".a") || word.ends_with(".so") || word.contains(".so."))
}
