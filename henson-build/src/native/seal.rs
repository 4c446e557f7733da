//! Seals objects: links them with their glue into one object in which only the entry points are
//! global, so that the names of two units cannot clash.

use super::Build;
use super::compile::fortran::fortran_api;
use super::inspect::elf::{Definition, Symbols};
use crate::cache;
use crate::compiler::SymbolKind;
use crate::toolchain::tool;
use henson_project::error::Result;
use henson_project::sources::Language;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// A sealed object.
#[derive(Serialize, Deserialize)]
pub struct SealedUnit {
    pub object: PathBuf,
    pub imports: BTreeSet<String>,
    pub facts: Vec<CodeFacts>,
}

/// What the object code of one step or puppet says about it.
#[derive(Default, Serialize, Deserialize)]
pub struct CodeFacts {
    pub name: String,
    /// The digest by which the journal knows its code.
    pub digest: u64,
    /// The digest of its object code, if `digest` is that of its sources. Journals of format 1 hold
    /// it.
    pub format_1_digest: Option<u64>,
    pub uses_mpi: bool,
    /// This and the next two fields are a step's `StepState`.
    pub state: BTreeMap<String, bool>,
    pub is_bound_to_thread: bool,
    pub sets_up: bool,
    pub is_program: bool,
    /// Why a run of a puppet may leave state in its process, as the end of a sentence about it.
    pub leftover_state: Option<String>,
    /// What a step's own code calls and does not define.
    pub calls: BTreeSet<String>,
    pub has_libraries: bool,
}

impl CodeFacts {
    /// Makes the journal know the code by the digest of its sources, and keeps the other for format
    /// 1.
    pub fn use_source_digest(&mut self, source_digest: u64) {
        self.format_1_digest = Some(std::mem::replace(&mut self.digest, source_digest));
    }
}

/// What to seal.
pub struct SealInput<'a> {
    /// How messages name the code, such as "puppet `sim`".
    pub owner: String,
    pub folder: &'a Path,
    pub inputs: Vec<PathBuf>,
    /// The symbols of those inputs after a partial link.
    pub symbols: &'a Symbols,
    /// Whether its standard streams go through the runtime, which orders them.
    pub is_captured: bool,
    /// The macros that the glue's headers test, without the prefix `HENSON_`.
    pub defines: Vec<&'a str>,
    /// The glue that follows the common part.
    pub glue: String,
    /// A linker script for the partial link.
    pub script: Option<String>,
    /// Each symbol that stays global: its name in the glue, and then outside.
    pub exports: Vec<[String; 2]>,
    pub facts: Vec<CodeFacts>,
}

/// The options with which `ld -r` leaves each function and variable in a section of its own.
pub const OWN_SECTIONS: [&str; 4] =
    ["--unique=.text*", "--unique=.data*", "--unique=.bss*", "--unique=.rodata*"];

/// Whether `name` is one of MPI's common blocks. MPI recognises `MPI_IN_PLACE` and the like by
/// their addresses in those, so all units must share one copy.
fn is_mpi_block(name: &str) -> bool {
    ["mpipriv", "mpifcmb", "mpi_fortran_", "MPIR_F", "MPIR_C_", "MPI_F08_"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

/// The names among `options` whose conditions hold.
pub fn enabled<'n>(options: impl IntoIterator<Item = (bool, &'n str)>) -> Vec<&'n str> {
    options.into_iter().filter_map(|(is_on, name)| is_on.then_some(name)).collect()
}

impl Build<'_> {
    /// Links `inputs` into one object with `ld -r`, taking from archives what they and `roots`
    /// need.
    pub fn partial_link(
        &self,
        inputs: &[PathBuf],
        roots: &[String],
        options: &[OsString],
        output: &Path,
        owner: &str,
    ) -> Result<()> {
        let mut command = self.toolchain.family.binutils.linker()?.command();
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

    /// Runs `objcopy` on `object`. Each of `lists` is an option that takes a file, with the lines
    /// of that file.
    pub fn edit_symbols(&self, object: &Path, lists: &[(&str, Vec<String>)]) -> Result<()> {
        let binutils = &self.toolchain.family.binutils;
        let mut command = binutils.find(binutils.objcopy)?.command();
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

    /// Compiles the glue, links it with the inputs, and makes every symbol local but the exports.
    pub fn seal(&self, input: SealInput) -> Result<SealedUnit> {
        let SealInput { owner, folder, mut inputs, symbols, is_captured, mut defines, .. } = input;
        let family = self.toolchain.family;
        let uses_henson_module = symbols.imports_kind(SymbolKind::HensonModule);
        let is_fortran = uses_henson_module || symbols.imports_kind(SymbolKind::FortranLibrary);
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
        defines.extend(enabled([
            (is_fortran, "FORTRAN"),
            (has_cout, "COUT"),
            (opens_files, "FILES"),
        ]));

        let mut glue: String =
            defines.iter().map(|name| format!("#define HENSON_{name}\n")).collect();
        glue += if is_captured {
            "#include \"hooks.h\"\n#include \"capture.h\"\n"
        } else {
            "#include \"hooks.h\"\n"
        };
        inputs.insert(0, self.compile_glue(&(glue + &input.glue), is_cpp, symbols.is_large)?);

        let mut options: Vec<OsString> = ["-d", "--force-group-allocation"]
            .into_iter()
            .chain((!self.is_debug).then_some("-S"))
            .map(OsString::from)
            .collect();
        if is_fortran {
            // With its own copy of the Fortran library, the code has its own I/O units and command
            // line.
            if uses_henson_module {
                inputs.push(fortran_api(self.toolchain)?);
            }
            let question = format!("-print-file-name={}", family.fortran_archive());
            inputs.push(family.find(Language::Fortran)?.query([question])?.into());
            let wrapped = family.wrapped_fortran_routines.iter();
            options.extend(wrapped.map(|name| format!("--wrap={name}").into()));
        }
        if let Some(script) = input.script {
            cache::write(&folder.join("sections.ld"), script)?;
            options.extend(["-T".into(), folder.join("sections.ld").into()]);
        }
        let object = folder.join("sealed.o");
        self.partial_link(&inputs, &[], &options, &object, &owner)?;

        let Symbols { defined, undefined, .. } = Symbols::read(&object)?;
        let blocks: Vec<_> = defined.keys().filter(|name| is_mpi_block(name)).cloned().collect();
        // objcopy leaves a unique symbol global, unless an earlier pass has made it weak.
        let unique = defined
            .iter()
            .filter(|(_, definition)| **definition == Definition::Unique)
            .map(|(name, _)| name.clone());
        self.edit_symbols(&object, &[("weaken-symbols", unique.chain(blocks.clone()).collect())])?;
        let real = undefined
            .iter()
            .filter_map(|name| Some(format!("{name} {}", name.strip_prefix("henson_real.")?)));
        let renamed =
            input.exports.iter().filter(|[old, new]| old != new).map(|pair| pair.join(" "));
        let global = input.exports.iter().map(|[_, name]| name.clone()).chain(blocks).collect();
        let renames = real.chain(renamed).collect();
        self.edit_symbols(&object, &[("keep-global-symbols", global), ("redefine-syms", renames)])?;
        let imports = undefined
            .iter()
            .map(|name| name.trim_start_matches("henson_real.").to_owned())
            .collect();
        Ok(SealedUnit { object, imports, facts: input.facts })
    }

    /// Compiles the glue. Most puppets have the same, so all workflows share the object.
    fn compile_glue(&self, glue: &str, is_cpp: bool, is_large: bool) -> Result<PathBuf> {
        let family = self.toolchain.family;
        let compiler = family.find(if is_cpp { Language::Cpp } else { Language::C })?;
        let folder = self.toolchain.shared_folder("glue", (glue, &compiler, is_cpp, is_large))?;
        let source = folder.join(if is_cpp { "glue.cpp" } else { "glue.c" });
        let object = folder.join("glue.o");
        let _lock = cache::lock(&folder)?;
        cache::make(&object, (), || {
            cache::write(&source, glue)?;
            let mut command = compiler.command();
            command.args(["-O2", "-fno-pie", "-fno-builtin", "-w", "-c"]);
            command.args(is_large.then_some("-mcmodel=large"));
            for folder in ["glue", family.glue_folder] {
                command.arg("-I").arg(self.toolchain.runtime.join(folder));
            }
            tool::run(command.arg(&source).arg("-o").arg(&object), "cannot compile the glue")
                .map(|_| Vec::new())
        })?;
        Ok(object)
    }
}
