//! Compiles C, C++ and Fortran: each file only when it has changed, and Fortran in module order.

use super::{Build, fortran};
use crate::cache;
use crate::toolchain::tool::{self, Tool};
use crate::toolchain::{Toolchain, plain_compiler};
use henson_core::diagnostic::list;
use henson_core::ir::Puppet;
use henson_project::error::{Error, Result};
use henson_project::sources::{Language, SourceFile};
use rayon::prelude::*;
use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Puppet,
    /// Steps and pure puppets: they are checked, and run on any thread.
    Checked,
}

impl Role {
    pub fn of(puppet: &Puppet) -> Self {
        if puppet.pure.is_some() { Self::Checked } else { Self::Puppet }
    }

    /// The flags that go after the user's own, in every language.
    pub fn flags(self, is_debug: bool) -> Vec<&'static str> {
        let mut flags = vec!["-fstack-clash-protection"];
        flags.extend(is_debug.then_some(["-O0", "-g"]).into_iter().flatten());
        // The checks read debugging data, and need a relocation for every call.
        if self == Self::Checked {
            flags.extend(["-g", "-ffunction-sections", "-fdata-sections"]);
        }
        flags
    }
}

impl Build<'_> {
    /// The objects and archives of `files`, in their order.
    pub(super) fn objects(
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

    fn command(&self, language: Language, flags: &[String], role: Role) -> Result<(Tool, Command)> {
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
        if role == Role::Checked && language == Language::Cpp {
            command.arg("-isystem").arg(self.toolchain.runtime.join("glue/shim"));
        }
        command.arg("-I").arg(self.toolchain.runtime.join("include")).args(flags).arg("-fno-lto");
        command.args(role.flags(self.is_debug));
        // Large local arrays must not be static.
        if role == Role::Checked {
            command.arg("-gz=none").args((language == Language::Fortran).then_some("-frecursive"));
        }
        Ok((compiler, command))
    }

    fn object(&self, file: &SourceFile, flags: &[String], role: Role) -> Result<PathBuf> {
        let (compiler, mut command) = self.command(file.language, flags, role)?;
        // Two puppets with the same source and flags share the object, though not its data.
        let folder = self.part((&file.path, flags, role))?;
        let _lock = cache::lock(&folder)?;
        let (object, rules) = (
            folder.join(file.name.with_extension("o").file_name().unwrap_or_default()),
            folder.join("rules.d"),
        );
        let is_plain = Language::of(&file.name) == Some(file.language)
            && !file.name.as_os_str().as_encoded_bytes().starts_with(b"-")
            && !file.name.as_os_str().as_encoded_bytes().starts_with(b"@");
        command
            .args(["-x", if file.language == Language::C { "c" } else { "c++" }])
            .arg(if is_plain { &file.name } else { &file.path });
        command
            .current_dir(self.base)
            .args(["-MD", "-MT", "object", "-MF"])
            .arg(&rules)
            .arg("-o")
            .arg(&object);
        cache::make(&object, (&compiler, tool::identity(&command)), || {
            self.run_compiler(&mut command, file)?;
            Ok(cache::prerequisites(&rules, self.base))
        })?;
        Ok(object)
    }

    fn run_compiler(&self, command: &mut Command, file: &SourceFile) -> Result<()> {
        let compiled = self.toolchain.compile(command, &file.name.display().to_string());
        compiled.map(drop).map_err(|error| self.toolchain.explain(error))
    }

    fn fortran_objects(
        &self,
        files: &[&SourceFile],
        flags: &[String],
        role: Role,
    ) -> Result<Vec<PathBuf>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let api = fortran_api(self.toolchain)?;
        // The compiler looks for modules first in its working folder, so one that the user's own build left is never read.
        let folder = self.part((files, flags, role))?;
        let searched: Vec<_> = flags
            .iter()
            .map(|flag| PathBuf::from(flag.strip_prefix("-I").unwrap_or(flag)))
            .filter(|folder| folder.is_absolute())
            .collect();
        let outlines: Vec<_> =
            files.iter().map(|file| fortran::outline(&file.path, &searched)).collect();
        let objects: Vec<_> = (0..files.len())
            .map(|index| {
                folder.join(format!(
                    "{index}-{}.o",
                    files[index].name.file_stem().unwrap_or_default().display()
                ))
            })
            .collect();
        let definers: HashMap<_, _> = outlines
            .iter()
            .enumerate()
            .flat_map(|(index, outline)| outline.defines.iter().map(move |name| (name, index)))
            .collect();
        let needs = |index: usize| {
            outlines[index]
                .uses
                .iter()
                .filter_map(|name| definers.get(name).copied())
                .filter(move |other| *other != index)
        };

        let compile = |index: usize| {
            let (file, object, rules) =
                (files[index], &objects[index], objects[index].with_extension("d"));
            let (compiler, mut command) = self.command(Language::Fortran, flags, role)?;
            let is_preprocessed = file
                .name
                .extension()
                .is_some_and(|extension| extension.as_encoded_bytes()[0] == b'F')
                || flags.iter().any(|flag| flag == "-cpp");
            if is_preprocessed {
                command
                    .args(["-x", "f95-cpp-input", "-cpp", "-MD", "-MT", "object", "-MF"])
                    .arg(&rules);
            } else {
                command.args(["-x", "f95"]);
            }
            let is_chosen = flags.iter().any(|flag| flag == "-ffree-form");
            command
                .args((fortran::is_fixed_form(&file.name) && !is_chosen).then_some("-ffixed-form"));
            command
                .current_dir(&folder)
                .arg("-I")
                .arg(api.parent().unwrap_or(&api))
                .arg(&file.path)
                .arg("-o")
                .arg(object);
            // The compiler leaves a module's file alone if its interface is the same, and then its users need no new build.
            let modules = outlines[index]
                .inputs(&file.path, &[std::slice::from_ref(&folder), &searched].concat());
            // Another puppet may have the same sources.
            let _lock = cache::lock(&object.with_extension("turn"))?;
            cache::make(object, (&compiler, tool::identity(&command)), || {
                self.run_compiler(&mut command, file)?;
                let headers = cache::prerequisites(&rules, &folder)
                    .into_iter()
                    .filter(|path| *path == rules || !path.starts_with(&folder));
                Ok(headers.chain(modules).collect())
            })
        };
        for stale in cache::listing(&folder) {
            let name = stale.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if stale.extension().is_some_and(|form| form == "mod") && !definers.contains_key(&name)
            {
                let _ = std::fs::remove_file(stale);
            }
        }
        let mut is_done = vec![false; files.len()];
        while is_done.contains(&false) {
            let left = || (0..files.len()).filter(|&index| !is_done[index]);
            let ready: Vec<_> =
                left().filter(|&index| needs(index).all(|other| is_done[other])).collect();
            if ready.is_empty() {
                return Err(Error::new(format!(
                    "the modules of {} use each other in a circle",
                    list(left().map(|index| files[index].name.display()), "and")
                )));
            }
            ready
                .par_iter()
                .map(|&index| compile(index))
                .collect::<Vec<_>>()
                .into_iter()
                .collect::<Result<()>>()?;
            ready.into_iter().for_each(|index| is_done[index] = true);
        }
        Ok(objects)
    }

    /// A prebuilt file; if it holds only the compiler's intermediate code, that as machine code.
    fn without_lto(&self, file: &SourceFile) -> Result<PathBuf> {
        let folder = self.part(&file.path)?;
        let _lock = cache::lock(&folder)?;
        let object = folder.join("linked.o");
        cache::remember(&folder.join("prebuilt.json"), (), || {
            if !super::elf::Symbols::read(&file.path)?.defined.contains_key("__gnu_lto_slim") {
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

/// The object of the module `henson`. Its `.mod` file is beside it.
pub fn fortran_api(toolchain: &Toolchain) -> Result<PathBuf> {
    let compiler = plain_compiler(Language::Fortran)?;
    let folder = toolchain.shared_folder("fortran", &compiler)?;
    let (_lock, object) = (cache::lock(&folder)?, folder.join("henson.o"));
    cache::make(&object, (), || {
        let mut command = compiler.command();
        command.current_dir(&folder).args([
            "-O2",
            "-fPIC",
            "-frecursive",
            "-ffunction-sections",
            "-ffree-line-length-none",
            "-c",
        ]);
        toolchain
            .compile(
                command.arg(toolchain.runtime.join("include/henson.F90")),
                "the Fortran module",
            )
            .map(|_| Vec::new())
    })?;
    Ok(object)
}
