//! Writes the Rust that rustc compiles for a workflow.

use crate::cache;
use crate::native::Build;
use henson_core::generate::{self, Setting};
use henson_core::plan::Plan;
use henson_core::schedule::Schedule;
use henson_project::Project;
use henson_project::error::{Context, Result};
use std::path::{Path, PathBuf};

pub struct GeneratedProgram {
    pub main: PathBuf,
    /// The arguments that make rustc's messages name the user's files, and not the copies in the
    /// cache.
    pub path_remappings: Vec<String>,
}

impl GeneratedProgram {
    pub fn write(
        project: &Project,
        (plan, schedule): &(Plan, Schedule),
        build: &Build,
    ) -> Result<Self> {
        let mut program = Self { main: build.folder.join("main.rs"), path_remappings: Vec::new() };
        let setting = Setting {
            file: &project.path.file_name().unwrap_or_default().to_string_lossy(),
            line_of: &|span| project.source.line(span),
            has_mpi: build.toolchain.mpi.is_some(),
            snippets: project.module.as_ref().map_or(&[], |module| &module.snippets),
            places: None,
        };
        if let Some(module) = &project.module {
            let generated = build.folder.join("generated.rs");
            cache::write(&generated, generate::module_file(plan, schedule, &setting, module))?;
            let text = module.expanded(
                &project.source.text,
                &format!("{} include!({generated:?});", generate::ordered_printing(module)),
            );
            program.main = program.copy(&project.path, &text, build.folder.join("source"))?;
            return Ok(program);
        }
        let mut modules = Vec::new();
        for module in &project.modules {
            let path = match module.text_with_pub() {
                Some(text) => {
                    program.copy(&module.file.path, &text, build.folder.join(&module.name))?
                }
                None => module.file.path.clone(),
            };
            modules.push((module.name.clone(), path.display().to_string()));
        }
        let text = generate::program(plan, schedule, &setting, &modules);
        cache::write(&program.main, text).map(|()| program)
    }

    /// Writes `text` in `folder` as a stand-in for `original`. Links to the original's neighbours
    /// go beside it, so that its `mod` lines still work.
    fn copy(&mut self, original: &Path, text: &str, folder: PathBuf) -> Result<PathBuf> {
        let home = original.parent().unwrap_or(original);
        let folder = cache::folder(folder)?;
        let entries = home.read_dir().cannot("read the folder of", original)?.flatten();
        for entry in entries.filter(|entry| Some(&*entry.file_name()) != original.file_name()) {
            let _ = std::os::unix::fs::symlink(entry.path(), folder.join(entry.file_name()));
        }
        self.path_remappings.push(format!(
            "--remap-path-prefix={}={}",
            folder.display(),
            home.display()
        ));
        let path = folder.join(original.file_name().unwrap_or_default());
        if path.is_symlink() {
            let _ = std::fs::remove_file(&path);
        }
        cache::write(&path, text).map(|()| path)
    }
}
