//! Runs a program's own CMake or make build, and takes from it what it would link.
//!
//! No build file is read or changed. GCC runs `glue/gcc/record.sh` in place of its compilers and its
//! linker, whatever wrapper calls it, and that leaves a record of each call.

mod cmake;
mod history;
mod invocation;
mod make;
mod program;
mod recorder;
mod source_tree;
mod target;

pub use target::Target;

use crate::cache;
use crate::toolchain::{Toolchain, tool};
use henson_core::ir::{BuildSystem, OwnBuild};
use henson_project::error::{Context, Result};
use program::Program;
use recorder::Watch;
use source_tree::{is_product, sources_below};
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

impl Target<'_> {
    /// Builds it if anything has changed. Its `dir` starts at `base`.
    pub fn build(&self, toolchain: &Toolchain, base: &Path) -> Result<Program> {
        let OwnBuild { system, dir, target, options } = self.declared;
        let dir = base.join(&dir.value);
        let dir = dir.canonicalize().cannot("find", &dir)?;
        let compilers = tool::plain_compilers();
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
                outcome.history.inputs().chain(linked).map(PathBuf::into_os_string).collect();
            let read = read.into_iter().map(PathBuf::from);
            let read = read.filter(|path| !(is_product(path) && cache::changed_since(path, start)));
            let inputs = tree.iter().cloned().chain(outcome.inputs).chain(read);
            // `setup` covers the puppet API. Its files may have been made since `start`, and would
            // then pass for sources that were edited during the build.
            let is_ours =
                |path: &Path| path.starts_with(&entry) || path.starts_with(&watch.api.prefix);
            let inputs = inputs.filter(|path| !is_ours(path)).collect();
            Ok((program, inputs))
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
    tool::variables(matters)
}
