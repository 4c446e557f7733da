//! Reads a workflow's file, and takes it through the parser and the checker.

use crate::error::{Context, Error, Result, unless_any};
use crate::{Project, templates};
use henson_core::diagnostic::{Diagnostic, Source, list};
use henson_core::lower::lower;
use henson_core::parse::{self, Spelling, module};
use std::fs;
use std::path::{Path, PathBuf};

/// A workflow's file.
pub struct Script {
    /// Its text.
    pub source: Source,
    /// Its absolute path.
    pub path: PathBuf,
    /// Its language, or `None` for Rust.
    spelling: Option<Spelling>,
}

impl Script {
    /// Reads the file at `path`. For a folder, it reads `workflow.toml`, or the file of the Cargo
    /// package there that has a workflow.
    pub fn read(path: &Path) -> Result<Self> {
        if path.join("workflow.toml").is_file() && !path.join("Cargo.toml").exists() {
            return Self::read(&path.join("workflow.toml"));
        }
        if path.is_dir() || path.ends_with("Cargo.toml") {
            return Self::read(&in_package(&if path.is_dir() {
                path.into()
            } else {
                path.with_file_name("")
            })?);
        }
        let shown = path.display();
        let spelling = match path
            .extension()
            .map(|extension| extension.to_string_lossy().to_lowercase())
            .as_deref()
        {
            Some("rs") => None,
            _ if let Some(spelling) = Spelling::of(path) => Some(spelling),
            Some("chai" | "py") => {
                let error = Error::new(format!(
                    "{shown} is a driver of the original Henson, and a workflow takes its place"
                ));
                return Err(error
                    .help("the manual's page docs/original-henson.md shows how to translate it"));
            }
            _ => {
                return Err(Error::new(format!(
                    "{shown} is no workflow: its name must end in .toml, .hwl or .rs"
                )));
            }
        };
        if fs::metadata(path).cannot("read", path)?.len() > parse::MAX_BYTES as u64 {
            return Err(Error::new(format!(
                "{shown} is larger than the {} MiB that a workflow may have",
                parse::MAX_BYTES >> 20
            )));
        }
        Self::new(path, &fs::read_to_string(path).cannot("read", path)?, spelling)
    }

    /// The script that `path` would be if it held `text`.
    pub fn new(path: &Path, text: &str, spelling: Option<Spelling>) -> Result<Self> {
        let source = Source::new(path.display().to_string(), text);
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let path = folder
            .canonicalize()
            .cannot("find", folder)?
            .join(path.file_name().unwrap_or_default());
        if path.to_str().is_none_or(|text| text.contains('\n')) {
            return Err(Error::new(format!(
                "the path {path:?} is not UTF-8, or holds a line break"
            )));
        }
        Ok(Self { source, path, spelling })
    }

    /// Finds every error that needs no compiler.
    pub fn check(&self) -> Result<Project<'_>> {
        let (project, errors) = self.draft()?;
        unless_any(errors).map(|()| project)
    }

    /// Returns the errors together with a project of whatever is right. It fails only if too little
    /// of the text can be parsed.
    pub fn draft(&self) -> Result<(Project<'_>, Vec<Diagnostic>)> {
        let read = &|name: &str| templates::read(&self.path, name);
        let Some(spelling) = self.spelling else {
            let (workflow, module, errors) = lower(
                module::parse_file(&self.source).map_err(|error| *error)?.with_templates(read),
            );
            return Ok(Project::new(
                workflow,
                Some(module),
                &self.source,
                self.path.clone(),
                errors,
            ));
        };
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let (workflow, mut errors) = parse::parse(&self.source, spelling, &name);
        let Some(mut workflow) = workflow else { return Err(Error::Workflow(errors)) };
        errors.extend(parse::load_templates(&mut workflow, read));
        Ok(Project::new(workflow, None, &self.source, self.path.clone(), errors))
    }
}

/// The one file with a workflow in the package at `folder`.
fn in_package(folder: &Path) -> Result<PathBuf> {
    let has_workflow = |path: &PathBuf| {
        let text = fs::read_to_string(path).unwrap_or_default();
        text.lines().any(|line| {
            ["#[henson::workflow", "#[workflow"]
                .iter()
                .any(|start| line.trim_start().starts_with(start))
        })
    };
    let files: Vec<_> =
        crate::sources::below(&folder.join("src"), "**/*.rs").filter(has_workflow).collect();
    match &files[..] {
        [one] => Ok(one.clone()),
        [] => Err(Error::new(format!(
            "{} is no package with a `#[henson::workflow]` in it",
            folder.display()
        ))
        .help("name the workflow's file")),
        _ => Err(Error::new(format!(
            "{} each have a workflow",
            list(files.iter().map(|file| file.display()), "and")
        ))
        .help("name one of them")),
    }
}
