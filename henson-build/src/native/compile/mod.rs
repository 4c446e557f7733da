//! Compiles C and C++, each file only when it has changed.

pub mod fortran;
pub mod role;
mod rust;

use super::Build;
use super::inspect::elf::Symbols;
use crate::cache;
use crate::compiler::SymbolKind;
use crate::toolchain::tool::{self, Tool};
use henson_project::error::Result;
use henson_project::sources::{Language, SourceFile};
use rayon::prelude::*;
use role::Role;
use std::path::PathBuf;
use std::process::Command;

impl Build<'_> {
    /// Compiles `files`, but for those in Rust. Returns their objects and archives in order, with
    /// Fortran's last.
    pub fn objects(
        &self,
        files: &[SourceFile],
        flags: &[String],
        role: Role,
    ) -> Result<Vec<PathBuf>> {
        let (fortran, others): (Vec<_>, Vec<_>) = files
            .iter()
            .filter(|file| file.language != Language::Rust)
            .partition(|file| file.language == Language::Fortran);
        let other = |file: &&SourceFile| match file.language {
            Language::Prebuilt => self.without_lto(file),
            _ => self.object(file, flags, role),
        };
        let (fortran, others) = rayon::join(
            || self.fortran_objects(&fortran, flags, role),
            || others.par_iter().map(other).collect::<Vec<_>>(),
        );
        let mut objects = others.into_iter().collect::<Result<Vec<_>>>()?;
        objects.extend(fortran?);
        Ok(objects)
    }

    /// The compiler for `language`, and a command with all flags but the source and the output.
    pub fn command(
        &self,
        language: Language,
        flags: &[String],
        role: Role,
    ) -> Result<(Tool, Command)> {
        let compiler = self.toolchain.compiler(language)?;
        let mut command = compiler.command();
        let family = self.toolchain.family;
        command.args(["-O2", "-c"]).args(family.driver(language).legacy_flags);
        if role.is_checked() && language == Language::Cpp {
            command.arg("-isystem").arg(self.toolchain.runtime.join("glue/shim"));
        }
        command.arg("-I").arg(&self.api).args(flags).arg("-fno-lto");
        command.args(role.flags(family, self.is_debug));
        command.args(role.is_checked().then_some("-gz=none"));
        command.args(role.fortran_flag(family).filter(|_| language == Language::Fortran));
        Ok((compiler, command))
    }

    fn object(&self, file: &SourceFile, flags: &[String], role: Role) -> Result<PathBuf> {
        let (compiler, mut command) = self.command(file.language, flags, role)?;
        let family = self.toolchain.family;
        let driver = family.driver(file.language);
        // Two puppets with the same source and flags share the object, though not its data.
        let folder = self.part((&file.path, flags, role.flags(family, false)))?;
        let _lock = cache::lock(&folder)?;
        let object = folder.join(file.name.with_extension("o").file_name().unwrap_or_default());
        let rules = folder.join("rules.d");
        // The relative name keeps the folder out of `__FILE__`, unless it would pass for an option.
        let is_plain = Language::of(&file.name) == Some(file.language)
            && !file.name.as_os_str().as_encoded_bytes().starts_with(b"-")
            && !file.name.as_os_str().as_encoded_bytes().starts_with(b"@");
        command.args(["-x", driver.language]).arg(if is_plain { &file.name } else { &file.path });
        command
            .current_dir(self.base)
            .args(role.dump_flag(family, &object))
            .args(["-MD", "-MT", "object", "-MF"])
            .arg(&rules)
            .arg("-o")
            .arg(&object);
        cache::make(&object, (&compiler, tool::identity(&command)), || {
            self.run_compiler(&mut command, file)?;
            let read = cache::prerequisites(&rules, self.base);
            let (_, mut probe) = self.command(file.language, flags, role)?;
            probe.current_dir(self.base);
            let absent = self.toolchain.headers.absent(probe, driver, &read, &folder);
            Ok([read, absent].concat())
        })?;
        Ok(object)
    }

    pub fn run_compiler(&self, command: &mut Command, file: &SourceFile) -> Result<()> {
        let compiled = self.toolchain.compile(command, &file.name.display().to_string());
        compiled.map(drop).map_err(|error| self.toolchain.explain(error))
    }

    /// The path of a prebuilt file. If it holds only code for link-time optimisation, it is
    /// compiled to machine code first.
    fn without_lto(&self, file: &SourceFile) -> Result<PathBuf> {
        let folder = self.part(&file.path)?;
        let _lock = cache::lock(&folder)?;
        let object = folder.join("linked.o");
        cache::remember(&folder.join("prebuilt.json"), (), || {
            let defined = Symbols::read(&file.path)?.defined;
            if !defined.keys().any(|name| SymbolKind::LtoOnly.matches(name)) {
                return Ok((file.path.clone(), vec![file.path.clone()]));
            }
            let family = self.toolchain.family;
            let mut command = family.find(Language::C)?.command();
            command
                .args([
                    "-r",
                    "-nostdlib",
                    "-O2",
                    family.lto_to_machine_code_flag,
                    "-Wl,--whole-archive",
                ])
                .arg(&file.path)
                .arg("-o")
                .arg(&object);
            self.run_compiler(&mut command, file)
                .map(|()| (object.clone(), vec![file.path.clone()]))
        })
    }
}
