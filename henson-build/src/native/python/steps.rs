//! Makes the steps in Python into one unit, which holds their scripts for the runtime.

use super::scripts;
use crate::cache;
use crate::native::seal::{CodeFacts, SealedUnit};
use crate::native::settings::Settings;
use crate::native::source_digest::digest_of;
use crate::native::{Build, Role};
use crate::toolchain::python::Python;
use crate::toolchain::tool;
use henson_core::diagnostic::Diagnostic;
use henson_core::generate::PYTHON_SCRIPTS;
use henson_core::ir::Step;
use henson_project::error::{Context, Result};
use henson_project::sources::{Language, SourceFile};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// A step with its script, and then the modules that it lists.
pub type PythonStep<'a> = (&'a Step, &'a [SourceFile]);

/// What `examine_step.py` finds out about a step.
#[derive(Serialize, Deserialize)]
struct Findings {
    fault: Option<String>,
    state: Vec<String>,
    sets_up: bool,
    imports: Vec<String>,
    code: String,
}

impl Build<'_> {
    /// Puppets in Python use the same interpreter, so if the workflow `has_puppets` in Python, the
    /// steps stay on their thread.
    pub fn python_steps(
        &self,
        steps: &[PythonStep],
        python: &Python,
        has_puppets: bool,
    ) -> Result<SealedUnit> {
        let paths = distinct_modules(steps)?;
        let source = self.part("python steps")?.join("scripts.c");
        let setup = scripts::setup(self.toolchain, "", true, BTreeMap::new());
        cache::make(&source, (&setup, &python.tool, &paths), || {
            let parts = scripts::embedded(python, &setup, &paths, "the steps")?;
            let text = format!("const char* const {PYTHON_SCRIPTS}[] = {parts};\n");
            cache::write(&source, text).map(|()| paths.clone())
        })?;
        // Messages name a script, since the user has not written the C.
        let file =
            SourceFile { name: steps[0].1[0].name.clone(), path: source, language: Language::C };
        let settings = Settings::of_python(python);
        let object = self.objects(&[file], &settings.compile, Role::Puppet)?.remove(0);
        let facts = steps.iter().map(|step| {
            let facts = self.examine_python(*step, python, &paths)?;
            Ok(CodeFacts { is_bound_to_thread: has_puppets, ..facts })
        });
        Ok(SealedUnit { object, imports: [].into(), facts: facts.collect::<Result<_>>()? })
    }

    /// `all` are the files of all steps.
    fn examine_python(
        &self,
        (step, files): PythonStep,
        python: &Python,
        all: &[PathBuf],
    ) -> Result<CodeFacts> {
        let script = &files[0].path;
        let arguments = [step.symbol().value.clone(), step.signature.params.len().to_string()];
        let record = self.part(("python step", &step.name.value))?.join("findings.json");
        let found: Findings = cache::remember(&record, (&python.tool, script, &arguments), || {
            let mut command = python.tool.command();
            command
                .args(["-I", "-c", include_str!("examine_step.py")])
                .arg(script)
                .args(&arguments);
            let answer = tool::run(&mut command, &format!("cannot read `{}`", step.name.value))?;
            let found = serde_json::from_slice(&answer.stdout).map_err(std::io::Error::from);
            Ok((found.cannot("examine", script)?, vec![script.clone()]))
        })?;
        if let Some(fault) = found.fault {
            return Err(Diagnostic::new(step.symbol().span, fault).into());
        }

        // A module that is built in is never opened, so the journal must know it by its text.
        let is_imported =
            |path: &PathBuf| found.imports.iter().any(|name| module_name(path) == &**name);
        let uses_others = files.len() > 1 || all.iter().any(is_imported);
        let program = python.tool.path.as_os_str().as_encoded_bytes();
        let mut texts = vec![(&*python.tool.path, program.into()), (&**script, found.code.into())];
        texts.push((Path::new(""), step.symbol().value.clone().into()));
        for path in all.iter().filter(|_| uses_others) {
            texts.push((path, std::fs::read(path).cannot("read", path)?));
        }
        Ok(CodeFacts {
            name: step.name.value.clone(),
            digest: digest_of(texts),
            uses_mpi: found.imports.iter().any(|name| name == "mpi4py"),
            state: found.state.into_iter().map(|part| (part, !step.trust)).collect(),
            sets_up: found.sets_up,
            ..CodeFacts::default()
        })
    }
}

fn module_name(path: &Path) -> &OsStr {
    path.file_stem().unwrap_or_default()
}

/// The files of all `steps`. They are imported by their names, which must therefore differ.
fn distinct_modules(steps: &[PythonStep]) -> Result<Vec<PathBuf>> {
    let mut modules = BTreeMap::new();
    for (step, file) in
        steps.iter().flat_map(|(step, files)| files.iter().map(move |file| (step, file)))
    {
        let known = *modules.entry(module_name(&file.path)).or_insert(file);
        if known.path != file.path {
            let [first, second] = [known, file].map(|file| file.name.display());
            let message = format!("{first} and {second} would be the same Python module");
            return Err(Diagnostic::new(step.name.span, message).help("rename one of them").into());
        }
    }
    Ok(modules.into_values().map(|file| file.path.clone()).collect())
}
