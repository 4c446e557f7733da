//! Runs a build's tool with GCC watched, and keeps what was seen.

use super::history::History;
use super::invocation::Call;
use super::target::Target;
use crate::cache::{self, Stamps};
use crate::standalone::Standalone;
use crate::toolchain::Toolchain;
use crate::toolchain::tool::{self, Tool};
use henson_project::error::{Context, Error, Result};
use henson_project::sources::Language;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

pub struct Watch<'a> {
    pub target: &'a Target<'a>,
    pub toolchain: &'a Toolchain<'a>,
    /// The folder of the program's build file.
    pub dir: &'a Path,
    /// This target's folder in the cache.
    pub entry: &'a Path,
    pub api: Standalone,
}

impl<'a> Watch<'a> {
    pub fn new(
        target: &'a Target,
        toolchain: &'a Toolchain,
        dir: &'a Path,
        entry: &'a Path,
    ) -> Result<Self> {
        let source = toolchain.runtime.join("glue/gcc/record.sh");
        let script = fs::read(&source).cannot("read", &source)?;
        for name in ["cc1", "cc1plus", "f951", "collect2"] {
            cache::write_script(&entry.join("gcc").join(name), &script)?;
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

    /// The build's tool, which finds the workflow's MPI and the puppet API.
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

    pub fn forget(&self) {
        let _ = fs::remove_file(self.entry.join("history.json"));
        cache::prune(&self.entry.join("records"), |_| false);
        cache::prune(&self.entry.join("links"), |_| false);
    }

    /// Sets `command` up so that each call of GCC has the puppet API, and leaves a record.
    pub fn watched<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        let Target { role, is_debug, .. } = self.target;
        command
            .env("COMPILER_PATH", tool::search_path([self.entry.join("gcc")], "COMPILER_PATH"))
            .env("HENSON_RECORDS", self.entry.join("records"))
            .env("HENSON_PREFIX", &self.api.prefix)
            .env("HENSON_FLAGS", role.flags(*is_debug).join(" "))
            .env("HENSON_FORTRAN_FLAGS", role.fortran_flag().unwrap_or_default())
    }

    /// Runs `command`, and adds its calls to `history`. Those count even if it fails.
    pub fn run(&self, mut command: Command, history: &mut History) -> Result<()> {
        let tool = Path::new(command.get_program()).file_name().unwrap_or_default();
        let what = format!("`{}` with {}", self.target.name.value, tool.display());
        let ran = self.toolchain.compile(self.watched(&mut command), &what);

        let records = self.entry.join("records");
        let mut calls: Vec<_> = cache::listing(&records).filter_map(Call::read).collect();
        calls.sort_by_key(|call| call.start);
        let mut setup: BTreeSet<_> = history.setup.all_paths().collect();
        for call in calls {
            setup.extend(call.setup.iter().cloned());
            match call.tool.as_str() {
                "collect2" => call.add_link(&self.entry.join("links"), history)?,
                _ => call.add_compile(self.toolchain, &self.api.include(), history),
            }
        }
        history.setup = Stamps::of(setup, |_| false);
        cache::store(&self.entry.join("history.json"), history)?;
        cache::prune(&records, |_| false);
        ran.map(drop).map_err(|error: Error| self.toolchain.explain(error))
    }
}
