//! Runs a program's own CMake or make build, and takes from it what it would link.
//!
//! No build file is read or changed. GCC runs `glue/watch.sh` in place of its compilers and its
//! linker, whatever wrapper calls it, and that leaves a record of each call.

mod cmake;
mod make;
mod program;
mod watch;

use crate::cache;
use crate::native::Role;
use crate::toolchain::{Toolchain, plain_compiler};
use henson_core::diagnostic::Diagnostic;
use henson_core::ir::{BuildSystem, Name, OwnBuild};
use henson_project::error::{Context, Error, Result};
use henson_project::sources::Language;
pub use program::Program;
use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use watch::{History, Watch};

/// One target of such a build, as a puppet or a step wants it.
pub struct Target<'a> {
    pub declared: &'a OwnBuild,
    /// The puppet's or the step's name.
    pub name: &'a Name,
    pub role: Role,
    pub is_debug: bool,
}

/// What a run of the build has left.
struct Outcome {
    history: History,
    /// The program or library, then any archives of the same build that it needs.
    products: Vec<PathBuf>,
    /// Where the build writes.
    folder: PathBuf,
    /// Other files that it depends on.
    inputs: Vec<PathBuf>,
}

impl Target<'_> {
    /// Builds it if anything has changed. Its `dir` starts at `base`.
    pub fn build(&self, toolchain: &Toolchain, base: &Path) -> Result<Program> {
        let OwnBuild { system, dir, target, options } = self.declared;
        let dir = base.join(&dir.value);
        let dir = dir.canonicalize().cannot("find", &dir)?;
        let compilers = [Language::C, Language::Cpp, Language::Fortran]
            .map(|language| plain_compiler(language).ok());
        let setup = cache::digest((
            (&toolchain.runtime, toolchain.mpi.as_ref().map(|mpi| &mpi.identity), compilers),
            (self.role, self.is_debug, variables()),
            options.iter().map(|option| &option.value).collect::<Vec<_>>(),
        ));
        let is_cmake = system.value == BuildSystem::CMake;
        let which = target.as_ref().unwrap_or(self.name).value.as_str();
        let entry = toolchain.cache.entry("own", (&dir, is_cmake, &setup, which))?;
        // make writes in the program's folder, which any number of targets and setups share.
        let shared = if is_cmake { entry.clone() } else { toolchain.cache.entry("own", &dir)? };
        let _lock = cache::lock(&shared)?;

        let mut tree = Vec::new();
        let is_small = sources_below(&dir, &toolchain.cache.root, &mut tree);
        tree.sort();
        let key = (&tree, cache::this_program(), (!is_small).then(SystemTime::now));
        cache::remember(&entry.join("program.json"), key, || {
            let start = SystemTime::now();
            let watch = Watch::new(self, toolchain, &dir, &entry)?;
            let outcome = match is_cmake {
                true => cmake::build(&watch, cache::digest(&tree))?,
                false => make::build(&watch, &shared, &setup)?,
            };
            let (program, linked) = Program::take(&watch, &outcome)?;
            let read: HashSet<_> =
                outcome.history.inputs().chain(&linked).map(|path| path.as_os_str()).collect();
            let read = read.into_iter().map(Path::new);
            let read = read.filter(|path| !(is_product(path) && cache::changed_since(path, start)));
            let mut inputs = [&tree[..], &outcome.inputs].concat();
            inputs.extend(read.map(PathBuf::from));
            inputs.retain(|path| !path.starts_with(&entry));
            inputs.sort();
            inputs.dedup();
            Ok((program, inputs))
        })
    }

    /// An error at the target, or at the key if none is named.
    fn error(&self, message: String) -> Diagnostic {
        let OwnBuild { system, target, .. } = self.declared;
        Diagnostic::new(target.as_ref().map_or(system.span, |target| target.span), message)
    }

    /// The one of `programs` that is meant when the target is none of them.
    fn choose<'p, T>(&self, programs: &'p [(String, T)]) -> Result<&'p T> {
        let named = |name: &Name| programs.iter().find(|program| program.0 == name.value);
        let only = programs.first().filter(|_| programs.len() == 1);
        let found = self.declared.target.as_ref().and_then(named).or(named(self.name)).or(only);
        found.map(|program| &program.1).ok_or_else(|| {
            let names = henson_core::diagnostic::list(programs.iter().map(|each| &each.0), "and");
            Error::from(match programs {
                [] => self.error("this build links no program with GCC".into()),
                _ => self
                    .error(format!("this build links {names}"))
                    .help("give one of them as `target`"),
            })
        })
    }
}

/// The environment, as far as build files are used to reading it.
fn variables() -> Vec<(OsString, OsString)> {
    const NAMES: [&str; 9] =
        ["CC", "CXX", "FC", "F77", "F90", "LIBS", "LDLIBS", "CPATH", "CMAKE_GENERATOR"];
    const ENDS: [&str; 7] =
        ["FLAGS", "_DIR", "_ROOT", "_ARCH", "_INCLUDE_PATH", "_PREFIX_PATH", "_CONFIG_PATH"];
    // These differ from one shell or job to the next, and no compiler heeds them.
    const OTHERS: &str = "MAKE MFLAGS CARGO RUST OUT_DIR XDG_ SLURM_ PBS_ LMOD_ PYENV_ GIT_ SSL_";
    let matters = |name: &str| {
        (NAMES.contains(&name)
            || name == "LIBRARY_PATH"
            || ENDS.iter().any(|end| name.ends_with(end)))
            && !OTHERS.split(' ').any(|start| name.starts_with(start))
    };
    crate::toolchain::tool::variables(matters)
}

/// Whether a compiler, a linker or a build tool writes such files.
fn is_product(path: &Path) -> bool {
    const FORMS: [&str; 11] = ["o", "a", "so", "lo", "la", "mod", "smod", "d", "Po", "Plo", "gch"];
    match path.extension().and_then(|form| form.to_str()) {
        Some(form) if FORMS.contains(&form) => true,
        None | Some("x" | "exe" | "out") => {
            path.metadata().is_ok_and(|file| file.mode() & 0o100 != 0)
        }
        _ => false,
    }
}

/// Gathers the files that a build may read without a compiler's knowing, as a generator's input.
/// False if they are so many that the build's own check is the quicker.
fn sources_below(folder: &Path, cache: &Path, found: &mut Vec<PathBuf>) -> bool {
    const MOST: usize = 20_000;
    let entries = folder.read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let path = entry.path();
        if found.len() > MOST {
            return false;
        } else if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend((path.to_str().is_some() && !is_product(&path)).then_some(path));
        } else if !cache.starts_with(&path) && !sources_below(&path, cache, found) {
            return false;
        }
    }
    true
}
