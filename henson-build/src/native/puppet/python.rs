//! Makes a Python script into a puppet: a small C program that holds it, and hands it to the runtime.

use crate::cache;
use crate::native::Build;
use crate::native::python::scripts;
use crate::native::seal::SealedUnit;
use crate::native::settings::Settings;
use crate::toolchain::python::Python;
use henson_core::ir::{Puppet, Workflow};
use henson_project::error::{Context, Result};
use henson_project::sources::{Language, SourceFile};
use std::collections::BTreeMap;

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
        let setup = scripts::setup(self.toolchain, &puppet.name.value, puppet.keeps_globals, types);
        let path = self.part(("python", &puppet.name.value))?.join("script.c");
        let paths: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
        cache::make(&path, (&setup, &python.tool, &paths), || {
            let parts =
                scripts::embedded(python, &setup, &paths, &format!("`{}`", puppet.name.value))?;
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

/// The source of a C program that passes `parts` to the runtime as strings. Its one static variable
/// shows whether the puppet has been started afresh.
fn program(parts: &str) -> String {
    format!(
        "static const char* const parts[] = {parts};\n\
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
