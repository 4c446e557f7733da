//! The last stage of a build: the workflow's own Rust, and the link.

use crate::emit::emit_crate;
use crate::generated::GeneratedProgram;
use crate::native::seal::SealedUnit;
use crate::native::{self, Build};
use crate::package::{self, Package};
use crate::toolchain::cargo::ANY_PYTHON;
use crate::toolchain::crates::Crates;
use crate::toolchain::rustc::{CODE_MODEL, Rustc};
use crate::toolchain::tool;
use crate::{cache, link, link_errors, output};
use henson_core::Facts;
use henson_core::generate::native_variable;
use henson_project::error::{Context, Error, Result};
use henson_project::sources::Language;
use henson_project::{Prebuilt, Project};
use std::path::Path;

/// All that goes into the executable.
pub struct FinalLink<'a> {
    pub project: &'a Project<'a>,
    pub build: &'a Build<'a>,
    pub rustc: &'a Rustc,
    pub units: &'a [SealedUnit],
    pub line: link::LinkLine,
    pub has_python: bool,
}

impl FinalLink<'_> {
    /// Compiles the generated program and links it. rustc stops before the link, so a changed
    /// puppet does not make it compile the workflow again.
    pub fn with_rustc(
        &self,
        program: &GeneratedProgram,
        crates: &Crates,
        target: &Path,
    ) -> Result<()> {
        let Self { project, build, rustc, line, .. } = self;
        let mut flags = [self.flags(), program.path_remappings.clone()].concat();
        flags.push(format!("--edition={}", if project.module.is_some() { 2024 } else { 2021 }));
        flags.extend((!build.is_debug).then(|| "-Cstrip=debuginfo".into()));
        let name = ("workflow", &*self.what());
        let tools = (*rustc, crates);
        let rust = build.unlinked_crate(name, &program.main, &flags, &build.folder, tools)?;

        let linker = build.toolchain.family.find(Language::C)?;
        let mut command = linker.command();
        command.current_dir(&build.folder).args(&rust.words).args(&line.words);
        let key = (&linker, tool::identity(&command));
        output::install(target, &build.folder, key, |executable| {
            command.args(rustc.fast_linker()?).arg("-o").arg(executable);
            build.toolchain.progress.begin(&format!("linking {}", self.what()));
            // The linker's errors are parsed, so they must not be translated. Its warnings about a
            // static C library help nobody, and are not shown.
            let linked =
                tool::run(command.env("LC_ALL", "C"), &format!("cannot link {}", self.what()));
            linked.map_err(|error| self.explain(error))?;
            self.expect_linkage(executable)?;
            Ok(rust.files().chain(line.inputs.clone()).collect())
        })
    }

    /// Has Cargo build a workflow that is part of a package, with the native code and its `facts`.
    pub fn with_cargo(&self, package: &Package, facts: Facts, target: &Path) -> Result<()> {
        let Self { project, build, rustc, line, .. } = self;
        let (mut command, _lock) = package.command(build, rustc, self.has_python)?;
        let words = line.words.iter().cloned().chain(rustc.fast_linker()?);
        command.args(self.cargo_flags()?).args(words.map(|word| format!("-Clink-arg={word}")));
        let prebuilt = Prebuilt { archive: None, facts, stamp: line.stamp() };
        command.env(native_variable(&project.plan.name), prebuilt.to_string());
        let messages = build.toolchain.compile(&mut command, &self.what());
        let executable = package::executable(&messages.map_err(|error| self.explain(error))?)?;
        self.expect_linkage(&executable)?;
        output::install(target, &build.folder, cache::fingerprint(&executable), |copy| {
            std::fs::copy(&executable, copy).cannot("write", target).map(|_| Vec::new())
        })
    }

    /// Writes the generated program as a crate, for `--emit`.
    pub fn emit(&self, program: &GeneratedProgram, crates: &Crates, folder: &Path) -> Result<()> {
        let mpi = self.build.toolchain.mpi.as_ref();
        let mpicc = mpi.map(|mpi| ("MPICC", mpi.c.path.to_str().unwrap_or_default()));
        let variables: Vec<_> =
            ANY_PYTHON.into_iter().filter(|_| self.has_python).chain(mpicc).collect();
        let host = (&*self.rustc.host, &*self.cargo_flags()?);
        emit_crate(folder, &program.main, &crates.dependencies, host, &self.line.words, &variables)
    }

    /// The flags that tell rustc how the executable is linked.
    fn flags(&self) -> Vec<String> {
        let archives = self.line.archives.iter();
        let mut flags: Vec<_> =
            archives.map(|path| format!("-Lnative={}", path.display())).collect();
        flags.extend(self.build.is_static.then(|| "-Ctarget-feature=+crt-static".into()));
        // Without this, rustc has the compiler leave out the sanitizers' libraries.
        let is_sanitized = self.line.words.iter().any(|word| word.starts_with("-fsanitize="));
        flags.extend(is_sanitized.then(|| "-Cdefault-linker-libraries".into()));
        flags
    }

    /// Those flags, for a build by Cargo, in which rustc runs the linker itself.
    fn cargo_flags(&self) -> Result<Vec<String>> {
        let linker =
            format!("-Clinker={}", self.build.toolchain.family.find(Language::C)?.path.display());
        Ok([vec![CODE_MODEL.into(), linker], self.flags()].concat())
    }

    /// How messages name the workflow.
    fn what(&self) -> String {
        format!("the workflow {}", self.project.plan.name)
    }

    fn explain(&self, error: Error) -> Error {
        link_errors::explain(error, self.units, &self.project.workflow, self.build.toolchain)
    }

    fn expect_linkage(&self, executable: &Path) -> Result<()> {
        if self.build.is_static && !native::is_static(executable)? {
            let message = "the linker made a dynamic executable where a static one was asked for";
            return Err(Error::new(message).help("build with `--dynamic`"));
        }
        Ok(())
    }
}
