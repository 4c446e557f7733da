//! Joins objects into one unit that shows only its entry points, so that no two units' names can clash.

use super::Build;
use super::compile::fortran::fortran_api;
use super::inspect::elf::{Definition, Symbols};
use crate::cache;
use crate::toolchain::plain_compiler;
use crate::toolchain::tool::{self, Tool};
use henson_project::error::Result;
use henson_project::sources::Language;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// A sealed object.
#[derive(Serialize, Deserialize)]
pub struct Unit {
    pub object: PathBuf,
    pub imports: BTreeSet<String>,
    pub contents: Vec<Content>,
}

/// A step or a program in a unit, with what its code says about it.
#[derive(Default, Serialize, Deserialize)]
pub struct Content {
    pub name: String,
    pub digest: u64,
    /// That of its object code, if `digest` is that of its text. Journals of format 1 hold it.
    pub format_1_digest: Option<u64>,
    pub uses_mpi: bool,
    /// These three are a step's `StepState`.
    pub state: BTreeMap<String, bool>,
    pub is_bound_to_thread: bool,
    pub sets_up: bool,
    pub is_program: bool,
    /// Why a run of a program may leave something in its process.
    pub lasting: Option<String>,
    /// What a step's own code calls and does not define.
    pub calls: BTreeSet<String>,
    pub has_libraries: bool,
}

impl Content {
    /// Knows it by a digest of its text from now on.
    pub fn prefer(&mut self, text_digest: u64) {
        self.format_1_digest = Some(std::mem::replace(&mut self.digest, text_digest));
    }
}

/// What to seal.
pub struct Parts<'a> {
    pub owner: String,
    pub folder: &'a Path,
    pub inputs: Vec<PathBuf>,
    /// The symbols of those inputs, joined.
    pub symbols: &'a Symbols,
    /// Its standard output goes through the runtime.
    pub is_captured: bool,
    /// Macros that the glue's headers test.
    pub defines: Vec<&'a str>,
    /// The glue that follows the common part.
    pub glue: String,
    pub script: Option<String>,
    /// Each symbol that stays global: its name in the glue, and then outside.
    pub exports: Vec<[String; 2]>,
    pub contents: Vec<Content>,
}

/// The options with which `ld -r` leaves each function and variable in a section of its own.
pub const OWN_SECTIONS: [&str; 4] =
    ["--unique=.text*", "--unique=.data*", "--unique=.bss*", "--unique=.rodata*"];

/// `ld -r`: joins `inputs`, taking from archives what they and `roots` need.
pub fn join(
    inputs: &[PathBuf],
    roots: &[String],
    options: &[OsString],
    output: &Path,
    owner: &str,
) -> Result<()> {
    let mut command = Tool::binutil("ld.bfd").or_else(|_| Tool::binutil("ld"))?.command();
    command
        .args(["-r", "-z", "noexecstack"])
        .args(options)
        .args(roots.iter().map(|root| format!("--undefined={root}")));
    tool::run(
        command.arg("--start-group").args(inputs).arg("--end-group").arg("-o").arg(output),
        &format!("cannot link {owner}"),
    )
    .map(drop)
}

/// `objcopy`, with each option's list in a file.
pub fn rewrite(object: &Path, lists: &[(&str, Vec<String>)]) -> Result<()> {
    let mut command = Tool::binutil("objcopy")?.command();
    for (option, lines) in lists.iter().filter(|(_, lines)| !lines.is_empty()) {
        let list = object.with_extension(option);
        cache::write(&list, lines.join("\n") + "\n")?;
        command.arg(format!("--{option}")).arg(list);
    }
    if command.get_args().len() == 0 {
        Ok(())
    } else {
        tool::run(command.arg(object), "cannot rewrite an object's symbols").map(drop)
    }
}

/// MPI knows `MPI_IN_PLACE` and its kin by their addresses in these blocks, so all must share one copy.
fn is_mpi_block(name: &str) -> bool {
    ["mpipriv", "mpifcmb", "mpi_fortran_", "MPIR_F", "MPIR_C_", "MPI_F08_"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

impl Build<'_> {
    pub fn seal(&self, parts: Parts) -> Result<Unit> {
        let Parts { owner, folder, mut inputs, symbols, is_captured, mut defines, .. } = parts;
        let is_fortran = symbols.imports_prefix(&["_gfortran_", "__henson", "__ieee_"]);
        let has_cout = is_captured
            && symbols.imports(|name| {
                ["_ZSt4cout", "_ZSt4cerr", "_ZSt4clog"].contains(&name)
                    || name.contains("henson_cout")
            });
        let is_cpp = has_cout
            || symbols.imports_prefix(&[
                "__gxx_personality",
                "__cxa_throw",
                "_ZSt",
                "_ZNSt",
                "_ZNKSt",
                "_Znw",
                "_Zna",
            ]);
        let opens_files = symbols.imports_prefix(&["fopen", "fdopen", "freopen"]);
        defines.extend(
            [(is_fortran, "FORTRAN"), (has_cout, "COUT"), (opens_files, "FILES")]
                .into_iter()
                .filter(|define| define.0)
                .map(|define| define.1),
        );

        let mut glue: String =
            defines.iter().map(|name| format!("#define HENSON_{name}\n")).collect();
        glue += if is_captured {
            "#include \"hooks.h\"\n#include \"capture.h\"\n"
        } else {
            "#include \"hooks.h\"\n"
        };
        inputs.insert(0, self.compile_glue(&(glue + &parts.glue), is_cpp, symbols.is_large)?);

        let mut options: Vec<OsString> = ["-d", "--force-group-allocation"]
            .into_iter()
            .chain((!self.is_debug).then_some("-S"))
            .map(OsString::from)
            .collect();
        if is_fortran {
            // Its own copy of the library gives it its own units and command line.
            inputs.extend(
                symbols
                    .imports_prefix(&["__henson"])
                    .then(|| fortran_api(self.toolchain))
                    .transpose()?,
            );
            inputs.push(
                plain_compiler(Language::Fortran)?.ask(["-print-file-name=libgfortran.a"])?.into(),
            );
            options.extend(
                ["set_options", "st_read", "st_write"]
                    .map(|name| format!("--wrap=_gfortran_{name}").into()),
            );
        }
        if let Some(script) = parts.script {
            cache::write(&folder.join("sections.ld"), script)?;
            options.extend(["-T".into(), folder.join("sections.ld").into()]);
        }
        let object = folder.join("sealed.o");
        join(&inputs, &[], &options, &object, &owner)?;

        let Symbols { defined, undefined, .. } = Symbols::read(&object)?;
        let blocks: Vec<_> = defined.keys().filter(|name| is_mpi_block(name)).cloned().collect();
        // objcopy leaves a unique symbol global, unless an earlier pass has made it weak.
        let unique = defined
            .iter()
            .filter(|(_, definition)| **definition == Definition::Unique)
            .map(|(name, _)| name.clone());
        rewrite(&object, &[("weaken-symbols", unique.chain(blocks.clone()).collect())])?;
        let real = undefined
            .iter()
            .filter_map(|name| Some(format!("{name} {}", name.strip_prefix("henson_real.")?)));
        let renamed =
            parts.exports.iter().filter(|[old, new]| old != new).map(|pair| pair.join(" "));
        let global = parts.exports.iter().map(|[_, name]| name.clone()).chain(blocks).collect();
        let renames = real.chain(renamed).collect();
        rewrite(&object, &[("keep-global-symbols", global), ("redefine-syms", renames)])?;
        let imports = undefined
            .iter()
            .map(|name| name.trim_start_matches("henson_real.").to_owned())
            .collect();
        Ok(Unit { object, imports, contents: parts.contents })
    }

    /// Most puppets have the same glue, so it is kept for all workflows.
    fn compile_glue(&self, glue: &str, is_cpp: bool, is_large: bool) -> Result<PathBuf> {
        let compiler = plain_compiler(if is_cpp { Language::Cpp } else { Language::C })?;
        let folder = self.toolchain.shared_folder("glue", (glue, &compiler, is_cpp, is_large))?;
        let source = folder.join(if is_cpp { "glue.cpp" } else { "glue.c" });
        let object = folder.join("glue.o");
        let _lock = cache::lock(&folder)?;
        cache::make(&object, (), || {
            cache::write(&source, glue)?;
            let mut command = compiler.command();
            command.args(["-O2", "-fno-pie", "-fno-builtin", "-w", "-c"]);
            command.args(is_large.then_some("-mcmodel=large"));
            command.arg("-I").arg(self.toolchain.runtime.join("glue"));
            tool::run(command.arg(&source).arg("-o").arg(&object), "cannot compile the glue")
                .map(|_| Vec::new())
        })?;
        Ok(object)
    }
}
