//! The puppet API for a program that is built to run by itself, outside any workflow.

use crate::cache;
use crate::native::compile::fortran::fortran_api;
use crate::toolchain::mpi::MpiChoice;
use crate::toolchain::{Progress, Toolchain, tool};
use henson_project::error::{Context, Result};
use henson_project::sources::{self, Language};
use std::fs;
use std::path::{self, Path, PathBuf};

/// The headers, the Fortran and Python modules, and a library in which every call does nothing,
/// with a pkg-config file and a CMake package for them.
pub struct Standalone {
    /// The folder that holds their `include` and `lib`.
    pub prefix: PathBuf,
}

impl Standalone {
    /// The copy in the user's cache.
    pub fn cached(progress: &dyn Progress) -> Result<Self> {
        Self::of(&Toolchain::find(cache::Cache::of_user()?, &MpiChoice::None, progress)?)
    }

    /// The copy for `toolchain`, which is built if the cache has none.
    pub(crate) fn of(toolchain: &Toolchain) -> Result<Self> {
        let module = toolchain
            .family
            .find(Language::Fortran)
            .ok()
            .map(|_| fortran_api(toolchain))
            .transpose()?;
        let compiler = toolchain.family.find(Language::C)?;
        let runtime = &toolchain.runtime;
        let folder = toolchain.shared_folder("alone", (&compiler, &module))?;
        let _lock = cache::lock(&folder)?;
        let object = folder.join("standalone.o");
        let standalone = Self { prefix: folder.join("prefix") };
        let put = |from: PathBuf, to: &str| {
            copy(&from, &standalone.prefix.join(to).join(from.file_name().unwrap_or_default()))
        };
        cache::listing(&runtime.join("include/henson"))
            .try_for_each(|header| put(header, "include/henson"))?;
        module.iter().try_for_each(|object| put(object.with_extension("mod"), "include"))?;
        put(runtime.join("include/pyhenson.py"), "lib/python")?;
        put(runtime.join("glue/HensonConfig.cmake"), "lib/cmake/Henson")?;
        let template = runtime.join("glue/henson.pc");
        let text = fs::read_to_string(&template).cannot("read", &template)?;
        let text = text.replace("@VERSION@", env!("CARGO_PKG_VERSION"));
        cache::write(&standalone.prefix.join("lib/pkgconfig/henson.pc"), text)?;
        cache::make(&standalone.archive(), (), || {
            let mut command = compiler.command();
            command.args(["-O2", "-fPIC", "-c", "-I"]).arg(standalone.include());
            command.arg(runtime.join("glue/standalone.c")).arg("-o").arg(&object);
            toolchain.compile(&mut command, "the library for programs that run alone")?;
            tool::archive(
                &toolchain.family.binutils,
                &standalone.archive(),
                [&object].into_iter().chain(&module),
            )
            .map(|()| Vec::new())
        })?;
        Ok(standalone)
    }

    /// Copies it under `prefix`, where it outlasts the cache.
    pub fn install(&self, prefix: &Path) -> Result<Self> {
        for file in sources::below(&self.prefix, "**/*").filter(|path| path.is_file()) {
            if file.extension().is_some_and(|extension| extension != "made") {
                copy(&file, &prefix.join(file.strip_prefix(&self.prefix).unwrap_or(&file)))?;
            }
        }
        Ok(Self { prefix: path::absolute(prefix).cannot("find", prefix)? })
    }

    /// The flags for compiling.
    pub fn compile_flags(&self) -> Vec<String> {
        vec![format!("-I{}", self.include().display())]
    }

    /// The flags for linking. A C or C++ program links wherever on the line they stand.
    pub fn link_flags(&self) -> Vec<String> {
        let folder = format!("-L{}", self.prefix.join("lib").display());
        vec![folder, "-Wl,-u,henson_active".into(), "-lhenson".into()]
    }

    pub(crate) fn include(&self) -> PathBuf {
        self.prefix.join("include")
    }

    pub(crate) fn archive(&self) -> PathBuf {
        self.prefix.join("lib/libhenson.a")
    }
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    cache::write(to, fs::read(from).cannot("read", from)?)
}
