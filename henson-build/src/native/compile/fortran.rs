//! Compiles Fortran in the order of its modules, each file only when it has changed.

use super::role::Role;
use crate::cache;
use crate::native::Build;
use crate::native::inspect::fortran_source::{self, Outline};
use crate::toolchain::{Toolchain, tool};
use henson_core::diagnostic::list;
use henson_project::error::{Error, Result};
use henson_project::sources::{Language, SourceFile};
use rayon::prelude::*;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// The Fortran sources of one puppet, or of one group of steps.
struct FortranSources<'a> {
    build: &'a Build<'a>,
    files: &'a [&'a SourceFile],
    flags: &'a [String],
    role: Role,
    /// The compiler's working folder. It looks for modules there first, so it never reads a stale
    /// one that the user's flag build has left.
    folder: PathBuf,
    /// The other folders that it looks in.
    searched: Vec<PathBuf>,
    /// The object of the module `henson`.
    api: PathBuf,
}

impl Build<'_> {
    pub fn fortran_objects(
        &self,
        files: &[&SourceFile],
        flags: &[String],
        role: Role,
    ) -> Result<Vec<PathBuf>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let searched = flags.iter().map(|flag| flag.strip_prefix("-I").unwrap_or(flag));
        let searched = searched.map(PathBuf::from).filter(|folder| folder.is_absolute()).collect();
        let folder = self.part((files, flags, role))?;
        let api = fortran_api_in(self.toolchain, &self.api)?;
        FortranSources { build: self, files, flags, role, folder, searched, api }.compile_all()
    }
}

impl FortranSources<'_> {
    /// Compiles in waves: each holds the sources whose modules the earlier waves have made.
    fn compile_all(&self) -> Result<Vec<PathBuf>> {
        let all = 0..self.files.len();
        let outlines = all.clone().into_par_iter().map(|index| self.outline(index));
        let outlines = outlines.collect::<Result<Vec<_>>>()?;
        let definers: HashMap<_, _> = all
            .clone()
            .flat_map(|index| outlines[index].defines.iter().map(move |name| (&**name, index)))
            .collect();
        for file in cache::listing(&self.folder) {
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            let is_module =
                file.extension().is_some_and(|extension| extension == "mod" || extension == "smod");
            if is_module && !definers.contains_key(&*name) {
                let _ = std::fs::remove_file(&file);
            }
        }
        let mut users = vec![Vec::new(); all.len()];
        let mut missing_modules = vec![0; all.len()];
        for index in all.clone() {
            let needs = outlines[index].uses.iter().filter_map(|name| definers.get(&**name));
            for &other in needs.filter(|&&other| other != index) {
                users[other].push(index);
                missing_modules[index] += 1;
            }
        }
        let mut ready: Vec<_> = all.clone().filter(|&index| missing_modules[index] == 0).collect();
        while !ready.is_empty() {
            let compiled = ready.par_iter().map(|&index| self.compile(index, &outlines[index]));
            compiled.collect::<Vec<_>>().into_iter().collect::<Result<()>>()?;
            let is_last = |user: &usize| {
                missing_modules[*user] -= 1;
                missing_modules[*user] == 0
            };
            ready =
                ready.iter().flat_map(|&index| &users[index]).copied().filter(is_last).collect();
        }
        let left: Vec<_> = all.clone().filter(|&index| missing_modules[index] > 0).collect();
        if !left.is_empty() {
            let names = list(left.iter().map(|&index| self.files[index].name.display()), "and");
            return Err(Error::new(format!("the modules of {names} use each other in a circle")));
        }
        Ok(all.map(|index| self.object(index)).collect())
    }

    fn object(&self, index: usize) -> PathBuf {
        let stem = self.files[index].name.file_stem().unwrap_or_default();
        self.folder.join(format!("{index}-{}.o", stem.display()))
    }

    /// Locks one source's files, since another puppet may be compiling the same sources.
    fn lock_source(&self, index: usize) -> Result<cache::Lock> {
        cache::lock(&self.object(index).with_extension("turn"))
    }

    fn outline(&self, index: usize) -> Result<Outline> {
        let _lock = self.lock_source(index)?;
        let source = &self.files[index].path;
        cache::remember(&self.object(index).with_extension("json"), (), || {
            let outline = fortran_source::outline(source, &self.searched);
            let texts = outline.texts.clone();
            Ok((outline, texts))
        })
    }

    fn compile(&self, index: usize, outline: &Outline) -> Result<()> {
        let Self { build, flags, role, folder, api, .. } = self;
        let family = build.toolchain.family;
        let file = self.files[index];
        let object = self.object(index);
        let (compiler, mut command) = build.command(Language::Fortran, flags, *role)?;
        let rules = object.with_extension("d");
        let has = |word| flags.iter().any(|flag| flag == word);
        let extension = file.name.extension().unwrap_or_default();
        let is_preprocessed = extension.as_encoded_bytes().starts_with(b"F") || has("-cpp");
        if is_preprocessed {
            command
                .args(["-x", family.fortran.language, "-cpp", "-MD", "-MT", "object", "-MF"])
                .arg(&rules);
        } else {
            command.args(["-x", family.plain_fortran]);
        }
        command.args(outline.saves_product.then_some(family.matmul_flag));
        command.args(role.dump_flag(family, &object));
        let is_fixed = fortran_source::is_fixed_form(&file.name) && !has("-ffree-form");
        command.args(is_fixed.then_some("-ffixed-form")).current_dir(folder);
        command.arg("-I").arg(api.parent().unwrap_or(api)).arg(&file.path).arg("-o").arg(&object);
        let _lock = self.lock_source(index)?;
        cache::make(&object, (&compiler, tool::identity(&command)), || {
            build.run_compiler(&mut command, file)?;
            // The compiler leaves a module's file alone if its interface is the same, and then its
            // users need no new build.
            let places = [std::slice::from_ref(folder), &self.searched].concat();
            let mut inputs = outline.inputs(&file.path, &places);
            if is_preprocessed {
                let read = cache::prerequisites(&rules, folder);
                let (_, mut probe) = build.command(Language::Fortran, flags, *role)?;
                probe.current_dir(folder);
                let absent = build.toolchain.headers.absent(probe, &family.fortran, &read, folder);
                let is_header = |path: &PathBuf| *path == rules || !path.starts_with(folder);
                inputs.extend(read.into_iter().chain(absent).filter(is_header));
            }
            Ok(inputs)
        })
    }
}

/// The object of the module `henson`. Its `.mod` file is beside it.
pub fn fortran_api(toolchain: &Toolchain) -> Result<PathBuf> {
    fortran_api_in(toolchain, &toolchain.runtime.join("include"))
}

/// As [`fortran_api`], from the module's source in the folder `api`.
fn fortran_api_in(toolchain: &Toolchain, api: &Path) -> Result<PathBuf> {
    let family = toolchain.family;
    let compiler = family.find(Language::Fortran)?;
    let folder = toolchain.shared_folder("fortran", (&compiler, api))?;
    let _lock = cache::lock(&folder)?;
    let object = folder.join("henson.o");
    cache::make(&object, (), || {
        let mut command = compiler.command();
        command.current_dir(&folder).args([
            "-O2",
            "-fPIC",
            family.reentrant_flag,
            "-ffunction-sections",
            family.long_lines_flag,
            "-c",
        ]);
        toolchain
            .compile(command.arg(api.join("henson.F90")), "the Fortran module")
            .map(|_| Vec::new())
    })?;
    Ok(object)
}
