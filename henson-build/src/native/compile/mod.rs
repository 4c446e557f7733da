//! Compiles C and C++, each file only when it has changed.

pub mod fortran;
pub mod role;
mod rust;

use super::Build;
use crate::cache;
use crate::toolchain::plain_compiler;
use crate::toolchain::tool::{self, Tool};
use henson_project::error::Result;
use henson_project::sources::{Language, SourceFile};
use rayon::prelude::*;
use role::Role;
use std::path::PathBuf;
use std::process::Command;

impl Build<'_> {
    /// The objects and archives of `files`, in their order.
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

    pub fn command(
        &self,
        language: Language,
        flags: &[String],
        role: Role,
    ) -> Result<(Tool, Command)> {
        let compiler = self.toolchain.compiler(language)?;
        let mut command = compiler.command();
        command.args(["-O2", "-c"]);
        // What old code was written for.
        match language {
            Language::C => command.arg("-fcommon"),
            Language::Fortran => {
                command.args(["-fallow-argument-mismatch", "-ffree-line-length-none"])
            }
            _ => &mut command,
        };
        if role.is_checked() && language == Language::Cpp {
            command.arg("-isystem").arg(self.toolchain.runtime.join("glue/shim"));
        }
        command.arg("-I").arg(&self.api).args(flags).arg("-fno-lto");
        command.args(role.flags(self.is_debug));
        command.args(role.is_checked().then_some("-gz=none"));
        command.args(role.fortran_flag().filter(|_| language == Language::Fortran));
        Ok((compiler, command))
    }

    fn object(&self, file: &SourceFile, flags: &[String], role: Role) -> Result<PathBuf> {
        let (compiler, mut command) = self.command(file.language, flags, role)?;
        // Two puppets with the same source and flags share the object, though not its data.
        let folder = self.part((&file.path, flags, role.flags(false)))?;
        let _lock = cache::lock(&folder)?;
        let object = folder.join(file.name.with_extension("o").file_name().unwrap_or_default());
        let rules = folder.join("rules.d");
        let is_plain = Language::of(&file.name) == Some(file.language)
            && !file.name.as_os_str().as_encoded_bytes().starts_with(b"-")
            && !file.name.as_os_str().as_encoded_bytes().starts_with(b"@");
        command
            .args(["-x", if file.language == Language::C { "c" } else { "c++" }])
            .arg(if is_plain { &file.name } else { &file.path });
        command
            .current_dir(self.base)
            .args(role.dump_flag(&object))
            .args(["-MD", "-MT", "object", "-MF"])
            .arg(&rules)
            .arg("-o")
            .arg(&object);
        cache::make(&object, (&compiler, tool::identity(&command)), || {
            self.run_compiler(&mut command, file)?;
            let read = cache::prerequisites(&rules, self.base);
            let (_, mut probe) = self.command(file.language, flags, role)?;
            probe.current_dir(self.base);
            let missed = self.toolchain.headers.missed(probe, file.language, &read, &folder);
            Ok([read, missed].concat())
        })?;
        Ok(object)
    }

    pub fn run_compiler(&self, command: &mut Command, file: &SourceFile) -> Result<()> {
        let compiled = self.toolchain.compile(command, &file.name.display().to_string());
        compiled.map(drop).map_err(|error| self.toolchain.explain(error))
    }

    /// A prebuilt file; if it holds only the compiler's intermediate code, that as machine code.
    fn without_lto(&self, file: &SourceFile) -> Result<PathBuf> {
        let folder = self.part(&file.path)?;
        let _lock = cache::lock(&folder)?;
        let object = folder.join("linked.o");
        cache::remember(&folder.join("prebuilt.json"), (), || {
            if !super::inspect::elf::Symbols::read(&file.path)?
                .defined
                .contains_key("__gnu_lto_slim")
            {
                return Ok((file.path.clone(), vec![file.path.clone()]));
            }
            let mut command = plain_compiler(Language::C)?.command();
            command
                .args([
                    "-r",
                    "-nostdlib",
                    "-O2",
                    "-flinker-output=nolto-rel",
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
