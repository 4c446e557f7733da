//! Runs CMake or make so that each invocation of a compiler is recorded.

use super::history::History;
use super::invocation::Invocation;
use super::target::Target;
use crate::cache::{self, Stamps};
use crate::compiler::Compiler;
use crate::standalone::Standalone;
use crate::toolchain::Toolchain;
use crate::toolchain::tool::{self, Tool};
use henson_project::error::{Context, Error, Result};
use henson_project::sources::Language;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

pub struct Recorder<'a> {
    pub target: &'a Target<'a>,
    pub toolchain: &'a Toolchain<'a>,
    /// The folder of the program's build file.
    pub dir: &'a Path,
    /// This target's folder in the cache.
    pub entry: &'a Path,
    pub api: Standalone,
}

impl<'a> Recorder<'a> {
    /// Installs the recording script and the MPI wrappers in `entry`.
    pub fn new(
        target: &'a Target,
        toolchain: &'a Toolchain,
        dir: &'a Path,
        entry: &'a Path,
    ) -> Result<Self> {
        let Compiler { glue_folder, recording, .. } = toolchain.family;
        let source = toolchain.runtime.join(glue_folder).join("record.sh");
        let script = fs::read(&source).cannot("read", &source)?;
        for name in recording.compilers.iter().map(|(name, _)| name).chain([&recording.linker]) {
            cache::write_script(&entry.join("subprograms").join(name), &script)?;
        }
        // A makefile's plain `mpicc` must be that of the workflow's MPI.
        for (language, names) in [
            (Language::C, &["mpicc"][..]),
            (Language::Cpp, &["mpicxx", "mpic++", "mpiCC"]),
            (Language::Fortran, &["mpifort", "mpif90", "mpif77"]),
        ] {
            let Some(wrapper) = toolchain.mpi.as_ref().and_then(|mpi| mpi.wrapper(language)) else {
                continue;
            };
            let script = format!(
                "#!/bin/sh\nexec {} \"$@\"\n",
                tool::quoted(&wrapper.path.to_string_lossy())
            );
            names.iter().try_for_each(|name| {
                cache::write_script(&entry.join("bin").join(name), script.as_bytes())
            })?;
        }
        cache::folder(entry.join("records"))?;
        Ok(Self { target, toolchain, dir, entry, api: Standalone::of(toolchain)? })
    }

    /// A command for the build tool `name`, set up to find the workflow's MPI and the puppet API.
    pub fn command(&self, name: &str) -> Result<Command> {
        let mut command = Tool::find(name, name)?.command();
        let prefix = &self.api.prefix;
        for (name, first) in [
            ("PATH", self.entry.join("bin")),
            ("CMAKE_PREFIX_PATH", prefix.clone()),
            ("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")),
            ("LIBRARY_PATH", prefix.join("lib")),
        ] {
            command.env(name, tool::search_path([first], name));
        }
        command.current_dir(self.dir);
        Ok(command)
    }

    pub fn history(&self) -> Option<History> {
        cache::load(&self.entry.join("history.json"))
    }

    /// Deletes all that earlier runs have recorded.
    pub fn forget(&self) {
        let _ = fs::remove_file(self.entry.join("history.json"));
        cache::prune(&self.entry.join("records"), |_| false);
        cache::prune(&self.entry.join("links"), |_| false);
    }

    /// Sets `command` up so that each invocation of a compiler gets the puppet API and leaves a
    /// record.
    pub fn with_recording<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        let Target { role, is_debug, family, .. } = self.target;
        let variable = family.recording.path_variable;
        command
            .env(variable, tool::search_path([self.entry.join("subprograms")], variable))
            .env("HENSON_RECORDS", self.entry.join("records"))
            .env("HENSON_PREFIX", &self.api.prefix)
            .env("HENSON_FLAGS", role.flags(family, *is_debug).join(" "))
            .env("HENSON_FORTRAN_FLAGS", role.fortran_flag(family).unwrap_or_default())
    }

    /// Runs `command`, and adds its invocations to `history`, even if it fails.
    pub fn run(&self, mut command: Command, history: &mut History) -> Result<()> {
        let tool = Path::new(command.get_program()).file_name().unwrap_or_default();
        let what = format!("`{}` with {}", self.target.name.value, tool.display());
        let ran = self.toolchain.compile(self.with_recording(&mut command), &what);

        let records = self.entry.join("records");
        let mut calls: Vec<_> = cache::listing(&records).filter_map(Invocation::read).collect();
        calls.sort_by_key(|call| call.start);
        let mut setup: BTreeSet<_> = history.setup.all_paths().collect();
        let compilers = self.toolchain.family.recording.compilers;
        for call in calls {
            setup.extend(call.setup.iter().cloned());
            match compilers.iter().find(|(name, _)| *name == call.tool) {
                Some(&(_, language)) => {
                    call.add_compile(language, self.toolchain, &self.api.include(), history)
                }
                None => call.add_link(&self.entry.join("links"), history)?,
            }
        }
        history.setup = Stamps::of(setup, |_| false);
        cache::store(&self.entry.join("history.json"), history)?;
        cache::prune(&records, |_| false);
        ran.map(drop).map_err(|error: Error| self.toolchain.explain(error))
    }
}
