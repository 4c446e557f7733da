//! What a puppet needs to be built as a program of its own.

use super::compile::fortran_api;
use crate::cache;
use crate::toolchain::tool::{self, Tool};
use crate::toolchain::{Toolchain, plain_compiler};
use henson_project::error::Result;
use henson_project::sources::Language;

/// The flags for compiling, and those for linking.
pub fn flags(toolchain: &Toolchain) -> Result<[Vec<String>; 2]> {
    let module =
        plain_compiler(Language::Fortran).ok().map(|_| fortran_api(toolchain)).transpose()?;
    let (compiler, include) = (plain_compiler(Language::C)?, toolchain.runtime.join("include"));
    let folder = toolchain.shared_folder("alone", (&compiler, &module))?;
    let (_lock, object, archive) =
        (cache::lock(&folder)?, folder.join("alone.o"), folder.join("libhenson.a"));
    cache::make(&archive, (), || {
        let mut command = compiler.command();
        command
            .args(["-O2", "-fPIC", "-c", "-I"])
            .arg(&include)
            .arg(toolchain.runtime.join("glue/alone.c"))
            .arg("-o")
            .arg(&object);
        toolchain.compile(&mut command, "the library for programs that run alone")?;
        tool::run(
            Tool::binutil("ar")?.command().arg("rcs").arg(&archive).arg(&object).args(&module),
            "cannot make an archive",
        )
        .map(|_| Vec::new())
    })?;
    let folders = [Some(include.as_path()), module.as_deref().and_then(std::path::Path::parent)];
    let compile =
        folders.into_iter().flatten().map(|folder| format!("-I{}", folder.display())).collect();
    // With the symbol, a C or C++ program links wherever on the line the flags stand.
    Ok([
        compile,
        vec![format!("-L{}", folder.display()), "-Wl,-u,henson_active".into(), "-lhenson".into()],
    ])
}
