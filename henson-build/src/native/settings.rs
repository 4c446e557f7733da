//! Turns build keys, such as `flags` and `libs`, into the words for a compiler and the libraries for a link.

use crate::toolchain::Toolchain;
use crate::toolchain::libraries::{self, Library};
use crate::toolchain::python::Python;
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
    /// What the archives among them need in turn.
    private: Vec<Library>,
    /// Other words for the last link.
    pub link: Vec<String>,
    /// Why the executable cannot be static, if these settings prevent that.
    pub why_dynamic: Option<String>,
}

/// Reads the keys of one puppet, or of one cluster of steps.
pub struct SettingsReader<'a> {
    /// How messages name it, such as "puppet `sim`".
    pub owner: String,
    /// Where relative paths start.
    pub base: &'a Path,
    pub toolchain: &'a Toolchain<'a>,
}

impl SettingsReader<'_> {
    /// The settings from each of `keys` in turn, and from the `libs` of the owner's own build.
    pub fn read(&self, keys: &[&BuildKeys], libs: Vec<Name>) -> Result<Settings> {
        let all =
            |field: fn(&BuildKeys) -> &Vec<Name>| keys.iter().flat_map(move |keys| field(keys));
        let fields: [fn(&BuildKeys) -> &Vec<Name>; 4] =
            [|keys| &keys.include, |keys| &keys.define, |keys| &keys.flags, |keys| &keys.libs];
        let is_unfit =
            |word: &&Name| word.value.is_empty() || word.value.contains(['\n', '\r', '\0']);
        if let Some(word) = fields.into_iter().flat_map(all).find(is_unfit) {
            return Err(Diagnostic::new(
                word.span,
                "a compiler's argument cannot be empty, or hold a line break",
            )
            .into());
        }
        let with =
            |prefix: &str, word: &Name| Name::new(format!("{prefix}{}", word.value), word.span);
        let mut words = Vec::new();
        for folder in all(|keys| &keys.include) {
            if !self.base.join(&folder.value).is_dir() {
                let message = format!("there is no folder `{}`", folder.value);
                return Err(Diagnostic::new(folder.span, message).into());
            }
            words.push(with("-I", folder));
        }
        words.extend(all(|keys| &keys.define).map(|define| with("-D", define)));
        let mut private = Vec::new();
        for package in all(|keys| &keys.pkg_config) {
            words.extend(self.pkg_config(package, "--cflags")?);
            private.extend(self.pkg_config(package, "--static").unwrap_or_default());
        }
        words.extend(all(|keys| &keys.flags).cloned());
        let mut is_value = false;
        words.extend(all(|keys| &keys.libs).map(|word| {
            let is_bare = !is_value && !word.value.starts_with('-') && !is_file_name(&word.value);
            is_value = ["-L", "-l"].contains(&word.value.as_str());
            with(if is_bare { "-l" } else { "" }, word)
        }));
        words.extend(libs);

        let mut settings = Settings::default();
        if keys.iter().rev().find_map(|keys| keys.openmp) == Some(true) {
            settings.compile.push("-fopenmp".into());
        }
        self.add(&mut settings, joined(words))?;
        self.add_private(&mut settings, &private);
        let mut all = settings.libraries.iter().chain(&settings.private);
        if let Some(library) = all.find(|library| library.archive.is_none()) {
            settings.why_dynamic = Some(format!("lib{} has no static form here", library.name));
        }
        Ok(settings)
    }

    fn pkg_config(&self, package: &Name, option: &str) -> Result<Vec<Name>> {
        let unknown = |_| {
            let message =
                format!("{} needs `{}`, which pkg-config does not know", self.owner, package.value);
            let error = Diagnostic::new(package.span, message);
            Error::from(error.help("install its development files, or add the folder of its .pc file to PKG_CONFIG_PATH"))
        };
        let tool = Tool::find("pkg-config", "pkg-config")?;
        let answer = tool.query([option, "--libs", "--", &package.value]).map_err(unknown)?;
        Ok(tool::words(&answer).into_iter().map(|word| Name::new(word, package.span)).collect())
    }

    fn folders(&self, words: &[Name]) -> Vec<PathBuf> {
        libraries::folders(
            &words.iter().map(|word| word.value.clone()).collect::<Vec<_>>(),
            self.base,
        )
    }

    fn add(&self, settings: &mut Settings, words: Vec<Name>) -> Result<()> {
        let folders = self.folders(&words);
        let mut is_value = false;
        for Name { value: word, span } in words {
            if let Some(name) = word.strip_prefix("-l") {
                // A bare `mpi` means whichever the workflow has.
                let system = self.toolchain.system.iter().filter(|_| name != "mpi");
                let found = Library::find(name, folders.iter().chain(system));
                self.add_library(settings, (name, found), span)?;
            } else if is_file_name(&word) && !is_value {
                let found = Library::at(&self.base.join(&word));
                let name = found.as_ref().map_or(word.clone(), |found| found.name.clone());
                self.add_library(settings, (&name, found), span)?;
            } else if word.starts_with("-Wl,") {
                settings.link.push(word.clone());
            } else if word.starts_with("-fsanitize=") {
                settings.link.push(word.clone());
                settings.compile.push(word.clone());
                settings.why_dynamic = Some(format!("`{word}` needs a dynamic link"));
            } else if word == "--coverage" {
                // Inside the sealed unit, the library's list of counters is reset together with the counters.
                let name = self.toolchain.family.libraries.coverage;
                let found = Library::find(name, &self.toolchain.system);
                self.add_library(settings, (name, found), span)?;
                settings.compile.push(word.clone());
            } else if !word.starts_with("-L") {
                // Fortran is compiled in a folder of the cache, so paths must be absolute.
                settings.compile.push(match word.strip_prefix("-I") {
                    Some(folder) => format!("-I{}", self.base.join(folder).display()),
                    None if is_value => self.base.join(&word).display().to_string(),
                    None => word.clone(),
                });
            }
            is_value = ["-isystem", "-iquote"].contains(&word.as_str());
        }
        Ok(())
    }

    fn add_library(
        &self,
        settings: &mut Settings,
        (name, found): (&str, Option<Library>),
        span: Span,
    ) -> Result<()> {
        let owner = &self.owner;
        match (found, &self.toolchain.mpi) {
            _ if libraries::is_system(name) => {}
            (Some(found), Some(mpi))
                if libraries::is_mpi(name) && !mpi.has(&found, &self.toolchain.system) =>
            {
                let file =
                    found.file(false).and_then(|file| file.canonicalize().ok()).unwrap_or_default();
                let message = format!(
                    "{owner} links {}, but the workflow is built with {}",
                    file.display(),
                    mpi.name
                );
                return Err(Diagnostic::new(span, message).help(ONE_MPI).into());
            }
            _ if libraries::is_mpi(name) => {}
            (Some(found), _) => {
                if settings.libraries.iter().all(|known| known.file(false) != found.file(false)) {
                    settings.libraries.push(found);
                }
            }
            (None, _) => {
                let message = format!("{owner} needs the library `{name}`, which was not found");
                let help = "install its development files, or add its folder to `libs` as \"-L/its/folder\"";
                return Err(Diagnostic::new(span, message).help(help).into());
            }
        }
        Ok(())
    }

    /// Adds the libraries that archives need in turn. A shared library brings its own, so one that is
    /// missing only rules out a static link.
    fn add_private(&self, settings: &mut Settings, words: &[Name]) {
        let folders = self.folders(words);
        let mpi = self.toolchain.mpi.iter().flat_map(|mpi| libraries::names(&mpi.private));
        let mut known: Vec<_> =
            mpi.chain(settings.libraries.iter().map(|library| &*library.name)).collect();
        for name in words.iter().filter_map(|word| word.value.strip_prefix("-l")) {
            if !known.contains(&name) && !libraries::is_system(name) && !libraries::is_mpi(name) {
                known.push(name);
                let missing = || Library { name: name.into(), archive: None, shared: None };
                let found = Library::find(name, folders.iter().chain(&self.toolchain.system));
                settings.private.push(found.unwrap_or_else(missing));
            }
        }
    }
}

pub const ONE_MPI: &str =
    "a job has one MPI: choose the other with `--mpi`, or use a build of the library for this one";

impl Settings {
    /// The settings of the puppets and steps that `python` runs.
    pub fn of_python(python: &Python) -> Self {
        Self {
            libraries: Library::at(&python.library).into_iter().collect(),
            why_dynamic: Some(format!("its Python runs in {}", python.tool.path.display())),
            ..Self::default()
        }
    }

    /// The libraries that are linked.
    pub fn linked(&self, is_static: bool) -> impl Iterator<Item = &Library> {
        let has_archive =
            is_static || self.libraries.iter().any(|library| library.shared.is_none());
        self.libraries.iter().chain(self.private.iter().filter(move |_| has_archive))
    }

    /// The file of each library that is linked.
    pub fn files(&self, is_static: bool) -> Vec<PathBuf> {
        self.linked(is_static).filter_map(|library| library.file(is_static)).cloned().collect()
    }

    /// The archives that become part of a unit: all in a static link, else those with no shared form.
    pub fn sealed(&self, is_static: bool) -> impl Iterator<Item = &PathBuf> {
        self.linked(is_static)
            .filter(move |library| is_static || library.shared.is_none())
            .filter_map(|library| library.archive.as_ref())
    }
}

/// Joins each of `-I`, `-L`, `-l` and `-D` with the value that follows it.
fn joined(words: Vec<Name>) -> Vec<Name> {
    let mut all: Vec<Name> = Vec::new();
    for word in words {
        match all.last_mut().filter(|last| ["-I", "-L", "-l", "-D"].contains(&last.value.as_str()))
        {
            Some(option) => option.value += &word.value,
            None => all.push(word),
        }
    }
    all
}

fn is_file_name(word: &str) -> bool {
    !word.starts_with('-')
        && (word.ends_with(".a") || word.ends_with(".so") || word.contains(".so."))
}
