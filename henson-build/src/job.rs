//! The puppets and steps of one workflow, from their settings to their sealed units.

use crate::native::keys::Settings;
use crate::native::seal::Unit;
use crate::native::steps::{self, Cluster};
use crate::native::{self, Build};
use crate::toolchain::Toolchain;
use henson_core::Facts;
use henson_core::diagnostic::Diagnostic;
use henson_project::Project;
use henson_project::error::Result;
use henson_project::sources::Language;
use rayon::prelude::*;
use std::path::PathBuf;

pub struct Job<'a> {
    project: &'a Project<'a>,
    /// Each with its place in the IR.
    puppets: Vec<(usize, Settings)>,
    clusters: Vec<Cluster<'a>>,
}

impl<'a> Job<'a> {
    pub fn new(project: &'a Project, toolchain: &Toolchain, system: &[PathBuf]) -> Result<Self> {
        let workflow = &project.workflow;
        let settings = |owner: String, keys: Vec<&_>| {
            Settings::new(
                &owner,
                &[vec![&workflow.build], keys].concat(),
                project.folder(),
                system,
                toolchain.mpi.as_ref(),
            )
        };
        let built = workflow
            .puppets
            .iter()
            .enumerate()
            .filter(|(index, _)| !project.puppet_sources[*index].is_empty());
        let puppets = built
            .map(|(index, puppet)| {
                Ok((
                    index,
                    settings(format!("puppet `{}`", puppet.name.value), vec![&puppet.build])?,
                ))
            })
            .collect::<Result<_>>()?;
        let mut clusters = steps::clusters(workflow.steps.iter().zip(&project.step_sources));
        for cluster in &mut clusters {
            cluster.settings = settings(
                format!("step `{}`", cluster.steps[0].name.value),
                cluster.steps.iter().map(|step| &step.build).collect(),
            )?;
        }
        Ok(Self { project, puppets, clusters })
    }

    pub fn settings(&self) -> impl Iterator<Item = &Settings> {
        let steps = self.clusters.iter().map(|cluster| &cluster.settings);
        self.puppets.iter().map(|(_, settings)| settings).chain(steps)
    }

    pub fn has_rust_programs(&self) -> bool {
        self.project.puppet_sources.iter().flatten().any(|file| file.language == Language::Rust)
    }

    /// The sealed units, and what their code says.
    pub fn units(
        &self,
        build: &Build,
        rust: Option<native::RustTools>,
    ) -> Result<(Vec<Unit>, Facts)> {
        let Self { project, puppets, clusters } = self;
        let (declared, sources) = (&project.workflow.puppets, &project.puppet_sources);
        let (puppets, steps) = rayon::join(
            || {
                puppets
                    .par_iter()
                    .map(|(index, settings)| {
                        build.puppet(&declared[*index], &sources[*index], settings, rust)
                    })
                    .collect::<Vec<_>>()
            },
            || (!clusters.is_empty()).then(|| build.steps(clusters)).transpose(),
        );
        let mut units = puppets.into_iter().collect::<Result<Vec<_>>>()?;
        units.extend(steps?);
        let mut facts = Facts::default();
        for found in units.iter().flat_map(|unit| &unit.contents) {
            facts.mpi_steps.extend(found.uses_mpi.then(|| found.name.clone()));
            facts.resident_steps.extend(found.is_resident.then(|| found.name.clone()));
            facts.code.insert(found.name.clone(), found.digest);
        }
        Ok((units, facts))
    }

    /// The `crates` of all Rust sources, as Cargo's `[dependencies]`.
    pub fn crates(&self) -> Result<toml::Table> {
        let mut table = toml::Table::new();
        for (name, line) in henson_project::crates(&self.project.workflow) {
            let mut value: toml::Value = line.parse().map_err(|_| {
                Diagnostic::new(name.span, "expected a version, or a table as in Cargo.toml")
            })?;
            if let Some(toml::Value::String(path)) = value.get_mut("path") {
                *path = self.project.folder().join(&*path).display().to_string();
            }
            if table.insert(name.value.clone(), value.clone()).is_some_and(|other| other != value) {
                return Err(Diagnostic::new(
                    name.span,
                    format!("the crate `{}` is asked for in two ways", name.value),
                )
                .help("give it once, under `[build]`")
                .into());
            }
        }
        Ok(table)
    }
}
