//! The puppets and steps of one workflow, from their settings to their sealed units.

use crate::external_build;
use crate::native::seal::{Content, Unit};
use crate::native::settings::{Reader, Settings};
use crate::native::steps::local_arrays;
use crate::native::steps::source_groups::{Cluster, clusters};
use crate::native::{self, Build, Role};
use crate::toolchain::Toolchain;
use crate::toolchain::python::Python;
use henson_core::diagnostic::Diagnostic;
use henson_core::ir::{BuildKeys, Name, OwnBuild, Step};
use henson_core::{Facts, ProgramFacts, StepState};
use henson_project::Project;
use henson_project::error::Result;
use henson_project::sources::{Language, SourceFile};
use rayon::prelude::*;
use std::path::Path;

pub struct Job<'a> {
    project: &'a Project<'a>,
    /// Each with its place in the IR.
    puppets: Vec<(usize, Vec<SourceFile>, Settings)>,
    clusters: Vec<Cluster<'a>>,
    /// If a puppet needs it.
    pub python: Option<Python>,
}

impl<'a> Job<'a> {
    /// Runs the programs' own builds, since their libraries decide how the rest is linked.
    pub fn new(
        project: &'a Project,
        toolchain: &Toolchain,
        python: Option<&Path>,
        is_debug: bool,
    ) -> Result<Self> {
        let workflow = &project.workflow;
        let base = project.folder();
        let with_own = |files: &[SourceFile], declared: &Option<OwnBuild>, name, role| {
            let mut files = files.to_vec();
            let mut libs = Vec::new();
            if let Some(declared) = declared {
                let program = external_build::Target { declared, name, role, is_debug }
                    .build(toolchain, base)?;
                let name = Path::new(&declared.dir.value);
                files.extend(program.files.into_iter().map(|path| SourceFile::built(name, path)));
                libs.extend(program.libs.iter().map(|word| Name::new(word, declared.system.span)));
            }
            Result::<_>::Ok((files, libs))
        };
        let settings = |owner, keys: Vec<&BuildKeys>, libs| {
            Reader { owner, base, toolchain }.read(&[vec![&workflow.build], keys].concat(), libs)
        };
        let is_python =
            |files: &[SourceFile]| files.iter().any(|file| file.language == Language::Python);
        let has_python = project.puppet_sources.iter().any(|files| is_python(files));
        let python = has_python.then(|| Python::find(python)).transpose()?;

        let puppet = |index: usize| {
            let puppet = &workflow.puppets[index];
            let (files, libs) = with_own(
                &project.puppet_sources[index],
                &puppet.own_build,
                &puppet.name,
                Role::of(puppet),
            )?;
            let settings = match python.as_ref().filter(|_| is_python(&files)) {
                Some(python) => Settings::of_python(python),
                None => {
                    settings(format!("puppet `{}`", puppet.name.value), vec![&puppet.build], libs)?
                }
            };
            Ok((index, files, settings))
        };
        let puppets = project.programs().map(puppet).collect::<Result<_>>()?;

        let mut steps = Vec::new();
        for (step, files) in workflow.steps.iter().zip(&project.step_sources) {
            // Steps of one target share its objects, so all must ask for the same.
            let target = |step: &'a Step| {
                let own = step.own_build.as_ref()?;
                Some((&own.dir.value, &own.target.as_ref().unwrap_or(&step.name).value))
            };
            let sharing: Vec<_> =
                workflow.steps.iter().filter(|other| target(other) == target(step)).collect();
            let build = |role| with_own(files, &step.own_build, &step.name, role);
            let built = |(all, _): &(Vec<SourceFile>, _)| {
                all[files.len()..].iter().map(|file| file.path.clone()).collect()
            };
            steps.push(match step.own_build {
                Some(_) => (step, local_arrays::build(&sharing, build, built)?),
                None => (step, (files.clone(), Vec::new())),
            });
        }
        let mut clusters = clusters(steps.iter().map(|(step, (files, _))| (*step, files)));
        for cluster in &mut clusters {
            let is_in = |step| cluster.steps.iter().any(|other| std::ptr::eq(*other, step));
            let libs =
                steps.iter().filter(|each| is_in(each.0)).flat_map(|(_, (_, libs))| libs.clone());
            cluster.settings = settings(
                format!("step `{}`", cluster.steps[0].name.value),
                cluster.steps.iter().map(|step| &step.build).collect(),
                libs.collect(),
            )?;
        }
        Ok(Self { project, puppets, clusters, python })
    }

    pub fn settings(&self) -> impl Iterator<Item = &Settings> {
        let steps = self.clusters.iter().map(|cluster| &cluster.settings);
        self.puppets.iter().map(|(.., settings)| settings).chain(steps)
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
        let Self { project, puppets, clusters, python } = self;
        let workflow = &project.workflow;
        let plan = &project.plan;
        let members: Vec<_> =
            plan.members().into_iter().map(|id| plan.puppets[id].declaration).collect();
        let puppet = |(index, files, settings): &(usize, Vec<SourceFile>, Settings)| {
            let puppet = &workflow.puppets[*index];
            match python.as_ref().filter(|_| files[0].language == Language::Python) {
                Some(python) => build.python_puppet(puppet, files, python, workflow),
                None => build.puppet(puppet, files, settings, rust, members.contains(index)),
            }
        };
        let (puppets, steps) = rayon::join(
            || puppets.par_iter().map(puppet).collect::<Vec<_>>(),
            || (!clusters.is_empty()).then(|| build.steps(clusters)).transpose(),
        );
        let mut units = puppets.into_iter().collect::<Result<Vec<_>>>()?;
        units.extend(steps?);
        build.remove_unused();
        let mut facts = Facts::default();
        for found in units.iter().flat_map(|unit| &unit.contents) {
            let name = || found.name.clone();
            let uses_mpi = found.uses_mpi;
            facts.code.insert(name(), found.digest);
            facts.format_1_code.extend(found.format_1_digest.map(|digest| (name(), digest)));
            if found.is_program {
                let lasting = found.lasting.clone();
                facts.programs.insert(name(), ProgramFacts { uses_mpi, lasting });
            } else {
                facts.mpi_steps.extend(uses_mpi.then(name));
            }
            let Content { is_bound_to_thread, sets_up, .. } = *found;
            facts.add_state(
                &found.name,
                StepState { parts: found.state.clone(), is_bound_to_thread, sets_up },
            );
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
