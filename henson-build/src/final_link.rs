//! The last stage of a build: the workflow's own Rust, and the link.

use crate::emit::emit_crate;
use crate::generated::Program;
use crate::native::seal::Unit;
use crate::native::{self, Build};
use crate::package::{self, Package};
use crate::toolchain::cargo::ANY_PYTHON;
use crate::toolchain::crates::Crates;
use crate::toolchain::rustc::{CODE_MODEL, Rustc};
use crate::toolchain::{plain_compiler, tool};
use crate::{cache, link, link_errors, output};
use henson_core::Facts;
use henson_core::generate::native_variable;
use henson_project::error::{Context, Error, Result};
use henson_project::sources::Language;
use henson_project::{Prebuilt, Project};
use std::path::Path;

pub struct Finish<'a> {
    pub project: &'a Project<'a>,
    pub build: &'a Build<'a>,
    pub rustc: &'a Rustc,
    pub units: &'a [Unit],
    pub line: link::Line,
    pub has_python: bool,
}

impl Finish<'_> {
    /// rustc stops before the link, so a changed puppet does not compile the workflow again.
    pub fn with_rustc(&self, program: &Program, crates: &Crates, target: &Path) -> Result<()> {
        let Self { project, build, rustc, line, .. } = self;
        let mut flags = [self.flags(), program.renames.clone()].concat();
        flags.push(format!("--edition={}", if project.module.is_some() { 2024 } else { 2021 }));
        flags.extend((!build.is_debug).then(|| "-Cstrip=debuginfo".into()));
        let name = ("workflow", &*self.what());
        let tools = (*rustc, crates);
        let rust = build.unlinked(name, &program.main, &flags, &build.folder, tools)?;

        let linker = plain_compiler(Language::C)?;
        let mut command = linker.command();
        command.current_dir(&build.folder).args(&rust.words).args(&line.words);
        let key = (&linker, tool::identity(&command));
        output::install(target, &build.folder, key, |executable| {
            command.args(rustc.fast_linker()?).arg("-o").arg(executable);
            build.toolchain.progress.begin(&format!("linking {}", self.what()));
            // Its errors are read, and GNU ld's warnings on a static C library are of no use to anyone.
            let linked =
                tool::run(command.env("LC_ALL", "C"), &format!("cannot link {}", self.what()));
            linked.map_err(|error| self.explain(error))?;
            self.expect_linkage(executable)?;
            Ok(rust.files().chain(line.inputs.clone()).collect())
        })
    }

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

    pub fn emit(&self, program: &Program, crates: &Crates, folder: &Path) -> Result<()> {
        let mpi = self.build.toolchain.mpi.as_ref();
        let mpicc = mpi.map(|mpi| ("MPICC", mpi.c.path.to_str().unwrap_or_default()));
        let variables: Vec<_> =
            ANY_PYTHON.into_iter().filter(|_| self.has_python).chain(mpicc).collect();
        let host = (&*self.rustc.host, &*self.cargo_flags()?);
        emit_crate(folder, &program.main, &crates.dependencies, host, &self.line.words, &variables)
    }

    /// For rustc, on how the executable is linked.
    fn flags(&self) -> Vec<String> {
        let archives = self.line.archives.iter();
        let mut flags: Vec<_> =
            archives.map(|path| format!("-Lnative={}", path.display())).collect();
        flags.extend(self.build.is_static.then(|| "-Ctarget-feature=+crt-static".into()));
        // Else GCC leaves out the sanitizers' libraries.
        let is_sanitized = self.line.words.iter().any(|word| word.starts_with("-fsanitize="));
        flags.extend(is_sanitized.then(|| "-Cdefault-linker-libraries".into()));
        flags
    }

    /// The same, where rustc links by itself.
    fn cargo_flags(&self) -> Result<Vec<String>> {
        let linker = format!("-Clinker={}", plain_compiler(Language::C)?.path.display());
        Ok([vec![CODE_MODEL.into(), linker], self.flags()].concat())
    }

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
