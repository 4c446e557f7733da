//! Runs a program's own CMake or make build, and takes from it what it would link.
//!
//! No build file is read or changed. The compiler driver runs `record.sh`, from its family's glue,
//! in place of its subprograms, whichever wrapper has called it. The script adds the puppet API and
//! records each invocation. The records then tell which files the build has read, and which objects
//! and libraries were on its link line.

mod cmake;
mod history;
mod invocation;
mod make;
mod product;
mod recorder;
mod source_tree;
mod target;

pub use target::Target;

use crate::cache;
use crate::toolchain::{Toolchain, tool};
use henson_core::ir::{BuildSystem, OwnBuild};
use henson_project::error::{Context, Result};
use product::Product;
use recorder::Recorder;
use source_tree::{is_product, sources_below};
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

impl Target<'_> {
    /// Builds the target if anything has changed. Its `dir` is relative to `base`.
    pub fn build(&self, toolchain: &Toolchain, base: &Path) -> Result<Product> {
        let OwnBuild { system, dir, target, options } = self.declared;
        let dir = base.join(&dir.value);
        let dir = dir.canonicalize().cannot("find", &dir)?;
        let compilers = toolchain.family.installed();
        let setup = cache::digest((
            (&toolchain.runtime, toolchain.mpi.as_ref().map(|mpi| &mpi.identity), compilers),
            (self.role, self.is_debug, variables()),
            options.iter().map(|option| &option.value).collect::<Vec<_>>(),
        ));
        let is_cmake = system.value == BuildSystem::CMake;
        let target_name = target.as_ref().unwrap_or(self.name).value.as_str();
        let entry = toolchain.cache.entry("own", (&dir, is_cmake, &setup, target_name))?;
        // make writes in the program's folder, which any number of targets and setups share.
        let shared = if is_cmake { entry.clone() } else { toolchain.cache.entry("own", &dir)? };
        let _lock = cache::lock(&shared)?;

        let mut tree = Vec::new();
        let has_all_sources = sources_below(&dir, &toolchain.cache.root, &mut tree);
        tree.sort();
        // A tree that is too large to list gets a new key each time, so the build's own check decides.
        let key = (&tree, cache::henson_fingerprint(), (!has_all_sources).then(SystemTime::now));
        cache::remember(&entry.join("program.json"), key, || {
            let start = SystemTime::now();
            let recorder = Recorder::new(self, toolchain, &dir, &entry)?;
            let outcome = match is_cmake {
                true => cmake::build(&recorder, cache::digest(&tree))?,
                false => make::build(&recorder, &shared, &setup)?,
            };
            let (product, linked) = Product::copy_out(&recorder, &outcome)?;
            let read: HashSet<_> =
                outcome.history.inputs().chain(linked).map(PathBuf::into_os_string).collect();
            let read = read.into_iter().map(PathBuf::from);
            let read = read.filter(|path| !(is_product(path) && cache::changed_since(path, start)));
            let inputs = tree.iter().cloned().chain(outcome.inputs).chain(read);
            // `setup` covers the puppet API. Its files may have been made since `start`, and would
            // then pass for sources that were edited during the build.
            let is_ours =
                |path: &Path| path.starts_with(&entry) || path.starts_with(&recorder.api.prefix);
            let inputs = inputs.filter(|path| !is_ours(path)).collect();
            Ok((product, inputs))
        })
    }
}

/// The environment variables that build files commonly read.
fn variables() -> Vec<(OsString, OsString)> {
    const NAMES: [&str; 9] =
        ["CC", "CXX", "FC", "F77", "F90", "LIBS", "LDLIBS", "CPATH", "CMAKE_GENERATOR"];
    const SUFFIXES: [&str; 7] =
        ["FLAGS", "_DIR", "_ROOT", "_ARCH", "_INCLUDE_PATH", "_PREFIX_PATH", "_CONFIG_PATH"];
    // Variables with these prefixes differ from one shell or job to the next, and no compiler reads
    // them.
    const IGNORED: &str = "MAKE MFLAGS CARGO RUST OUT_DIR XDG_ SLURM_ PBS_ LMOD_ PYENV_ GIT_ SSL_";
    let matters = |name: &str| {
        (NAMES.contains(&name)
            || name == "LIBRARY_PATH"
            || SUFFIXES.iter().any(|end| name.ends_with(end)))
            && !IGNORED.split(' ').any(|start| name.starts_with(start))
    };
    tool::variables(matters)
}
