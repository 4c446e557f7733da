//! The puppets and steps of one workflow, from their settings to their sealed units.

use crate::external_build;
use crate::native::python::steps::PythonStep;
use crate::native::seal::{CodeFacts, SealedUnit};
use crate::native::settings::{Settings, SettingsReader};
use crate::native::steps::local_arrays;
use crate::native::steps::source_groups::{SourceGroup, source_groups};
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

/// The code of a workflow that is compiled apart from the generated program.
pub struct NativeCode<'a> {
    project: &'a Project<'a>,
    /// The puppets, each with its index in the IR and its sources.
    puppets: Vec<(usize, Vec<SourceFile>, Settings)>,
    groups: Vec<SourceGroup<'a>>,
    python_steps: Vec<PythonStep<'a>>,
    /// What the executable needs for those, if there are any.
    python_settings: Option<Settings>,
    /// The Python that runs the puppets and steps in Python, if there are any.
    pub python: Option<Python>,
}

impl<'a> NativeCode<'a> {
    /// Reads the settings. This also runs the external builds, since their libraries decide how the
    /// rest is linked.
    pub fn new(
        project: &'a Project,
        toolchain: &Toolchain,
        python: Option<&Path>,
        is_debug: bool,
    ) -> Result<Self> {
        let workflow = &project.workflow;
        let base = project.folder();
        let with_external_build = |files: &[SourceFile],
                                   declared: &Option<OwnBuild>,
                                   name,
                                   role| {
            let mut files = files.to_vec();
            let mut libs = Vec::new();
            if let Some(declared) = declared {
                let program = external_build::Target {
                    declared,
                    name,
                    role,
                    is_debug,
                    family: toolchain.family,
                }
                .build(toolchain, base)?;
                let name = Path::new(&declared.dir.value);
                files.extend(program.files.into_iter().map(|path| SourceFile::built(name, path)));
                libs.extend(program.libs.iter().map(|word| Name::new(word, declared.system.span)));
            }
            Result::<_>::Ok((files, libs))
        };
        let settings = |owner, keys: Vec<&BuildKeys>, libs| {
            SettingsReader { owner, base, toolchain }
                .read(&[vec![&workflow.build], keys].concat(), libs)
        };
        let is_python =
            |files: &[SourceFile]| files.iter().any(|file| file.language == Language::Python);
        let all_steps = workflow.steps.iter().zip(project.step_sources.iter().map(Vec::as_slice));
        let (python_steps, other_steps): (Vec<_>, Vec<_>) =
            all_steps.partition(|(_, files)| is_python(files));
        let has_python =
            !python_steps.is_empty() || project.puppet_sources.iter().any(|files| is_python(files));
        let python = has_python.then(|| Python::find(python)).transpose()?;

        let puppet = |index: usize| {
            let puppet = &workflow.puppets[index];
            let (files, libs) = with_external_build(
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
        for (step, files) in other_steps {
            // Steps of one target share its objects, so it is built for a role that suits them all.
            let target = |step: &'a Step| {
                let build = step.own_build.as_ref()?;
                Some((&build.dir.value, &build.target.as_ref().unwrap_or(&step.name).value))
            };
            let sharing: Vec<_> =
                workflow.steps.iter().filter(|other| target(other) == target(step)).collect();
            let build = |role| with_external_build(files, &step.own_build, &step.name, role);
            let built = |(all, _): &(Vec<SourceFile>, _)| {
                all[files.len()..].iter().map(|file| file.path.clone()).collect()
            };
            steps.push(match step.own_build {
                Some(_) => (step, local_arrays::build(toolchain.family, &sharing, build, built)?),
                None => (step, (files.to_vec(), Vec::new())),
            });
        }
        let mut groups = source_groups(steps.iter().map(|(step, (files, _))| (*step, files)));
        for group in &mut groups {
            let is_in = |step| group.steps.iter().any(|other| std::ptr::eq(*other, step));
            let libs =
                steps.iter().filter(|each| is_in(each.0)).flat_map(|(_, (_, libs))| libs.clone());
            group.settings = settings(
                format!("step `{}`", group.steps[0].name.value),
                group.steps.iter().map(|step| &step.build).collect(),
                libs.collect(),
            )?;
        }
        let python_settings =
            python.as_ref().filter(|_| !python_steps.is_empty()).map(Settings::of_python);
        Ok(Self { project, puppets, groups, python_steps, python_settings, python })
    }

    pub fn settings(&self) -> impl Iterator<Item = &Settings> {
        let steps = self.groups.iter().map(|group| &group.settings);
        self.puppets.iter().map(|(.., settings)| settings).chain(steps).chain(&self.python_settings)
    }

    pub fn has_rust_programs(&self) -> bool {
        self.project.puppet_sources.iter().flatten().any(|file| file.language == Language::Rust)
    }

    /// Compiles and seals all the code. Returns the units, and what the scheduler must know of
    /// them.
    pub fn units(
        &self,
        build: &Build,
        rust: Option<native::RustTools>,
    ) -> Result<(Vec<SealedUnit>, Facts)> {
        let Self { project, puppets, groups, python_steps, python, .. } = self;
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
            || (!groups.is_empty()).then(|| build.steps(groups)).transpose(),
        );
        let mut units = puppets.into_iter().collect::<Result<Vec<_>>>()?;
        units.extend(steps?);
        if let Some(python) = python.as_ref().filter(|_| !python_steps.is_empty()) {
            let mut sources = project.puppet_sources.iter().flatten();
            let has_puppets = sources.any(|file| file.language == Language::Python);
            units.push(build.python_steps(python_steps, python, has_puppets)?);
        }
        build.remove_unused();
        let mut facts = Facts::default();
        for found in units.iter().flat_map(|unit| &unit.facts) {
            let name = || found.name.clone();
            let uses_mpi = found.uses_mpi;
            facts.code.insert(name(), found.digest);
            facts.format_1_code.extend(found.format_1_digest.map(|digest| (name(), digest)));
            if found.is_program {
                let lasting = found.leftover_state.clone();
                facts.programs.insert(name(), ProgramFacts { uses_mpi, lasting });
            } else {
                facts.mpi_steps.extend(uses_mpi.then(name));
            }
            let CodeFacts { is_bound_to_thread, sets_up, .. } = *found;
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
