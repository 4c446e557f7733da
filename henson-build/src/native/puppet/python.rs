//! Makes a Python script into a puppet: a small C program that holds it, and hands it to the runtime.

use crate::cache;
use crate::native::Build;
use crate::native::seal::SealedUnit;
use crate::native::settings::Settings;
use crate::toolchain::python::Python;
use crate::toolchain::tool;
use henson_core::ir::{Puppet, Workflow};
use henson_project::error::{Context, Result};
use henson_project::sources::{Language, SourceFile};
use serde_json::json;
use std::collections::BTreeMap;

/// Compiles each file that it is given, and says what is wrong as Python would.
const CHECK: &str = "import sys, traceback
for path in sys.argv[1:]:
    try: compile(open(path, 'rb').read(), path, 'exec')
    except (SyntaxError, ValueError) as error: sys.exit(''.join(traceback.format_exception_only(type(error), error)).rstrip())";

impl Build<'_> {
    /// The first of `files` is the script, and the others are modules that it may import.
    pub fn python_puppet(
        &self,
        puppet: &Puppet,
        files: &[SourceFile],
        python: &Python,
        workflow: &Workflow,
    ) -> Result<SealedUnit> {
        let lists = workflow.puppets.iter().flat_map(|puppet| [&puppet.reads, &puppet.writes]);
        let types: BTreeMap<_, _> = lists
            .flatten()
            .flatten()
            .filter_map(|typed| {
                Some((&typed.name.value, typed.ty.element().unwrap_or(&typed.ty).scalar()?.name()))
            })
            .collect();
        let mpi = self
            .toolchain
            .mpi
            .as_ref()
            .map(|mpi| if mpi.is_open_mpi { "openmpi" } else { "mpich" });
        let setup = json!({ "name": puppet.name.value, "keeps_globals": puppet.keeps_globals, "types": types, "mpi": mpi });
        let path = self.part(("python", &puppet.name.value))?.join("script.c");
        let paths: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
        cache::make(&path, (setup.to_string(), &python.tool, &paths), || {
            let mut command = python.tool.command();
            let failure = format!("cannot compile the Python of `{}`", puppet.name.value);
            tool::run(command.args(["-I", "-c", CHECK]).args(&paths), &failure)?;
            let mut parts =
                vec![python.tool.path.display().to_string().into_bytes(), setup.to_string().into()];
            for path in &paths {
                parts.extend([
                    path.display().to_string().into(),
                    std::fs::read(path).cannot("read", path)?,
                ]);
            }
            cache::write(&path, program(&parts)).map(|()| paths.clone())
        })?;
        let file = SourceFile { name: files[0].name.clone(), path, language: Language::C };
        let mut unit = self.puppet(puppet, &[file], &Settings::of_python(python), None, false)?;
        // The program holds its scripts' paths, which change when the project moves.
        let mut parts =
            vec![(&*python.tool.path, format!("{} {setup}", python.tool.path.display()).into())];
        for path in &paths {
            parts.push((path, std::fs::read(path).cannot("read", path)?));
        }
        unit.facts[0].use_source_digest(crate::native::source_digest::digest_of(parts));
        Ok(unit)
    }
}

/// A C string in which every byte is an escape.
pub fn c_literal(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes.iter().map(|byte| format!("\\{byte:o}")).collect::<String>())
}

/// The source of a C program that passes `parts` to the runtime as strings. Its one static variable
/// shows whether the puppet has been started afresh.
fn program(parts: &[Vec<u8>]) -> String {
    let parts: String = parts.iter().map(|part| format!("  {},\n", c_literal(part))).collect();
    format!(
        "static const char* const parts[] = {{\n{parts}  0}};\n\
         int henson_python_main(const char* const* parts, char** words, int has_run);\n\
         void henson_python_end(const char* const* parts);\n\
         int atexit(void (*)(void));\n\
         static int has_run;\n\
         static void end(void) {{ henson_python_end(parts); }}\n\
         int main(int count, char** words) {{\n  \
           int before = has_run;\n  \
           if (!before) atexit(end);\n  \
           return has_run = 1, henson_python_main(parts, words, before);\n}}\n"
    )
}
