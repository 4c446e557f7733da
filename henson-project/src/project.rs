//! A checked workflow, with the sources that it names.

use crate::error::{Error, Result};
use crate::origin;
use crate::rust_code::{RustCode, module_facts};
use crate::sources::{Language, SourceFile, SourceFinder};
use henson_core::diagnostic::{Diagnostic, Source, Span, list};
use henson_core::ir::Module;
use henson_core::parse::rust;
use henson_core::plan::{Plan, PuppetBody};
use henson_core::schedule::Schedule;
use henson_core::types::Effect;
use henson_core::{Facts, ir};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// A workflow with no error that can be found without compiling.
pub struct Project<'a> {
    /// The workflow as it is written.
    pub workflow: ir::Workflow,
    /// The workflow as it is checked.
    pub plan: Plan,
    /// Its schedule, as far as it is known without the native code.
    pub schedule: Schedule,
    /// Its text.
    pub source: &'a Source,
    /// The absolute path of its file.
    pub path: PathBuf,
    /// The sources of each puppet in the IR. One that is built in or unused has none.
    pub puppet_sources: Vec<Vec<SourceFile>>,
    /// The sources of each step in the IR.
    pub step_sources: Vec<Vec<SourceFile>>,
    /// The sources of its Rust steps.
    pub modules: Vec<RustModule>,
    /// Its module, if it is written in Rust.
    pub module: Option<Module>,
}

/// A source of Rust steps.
pub struct RustModule {
    pub name: String,
    pub file: SourceFile,
    text: String,
    /// The offsets at which a step's function needs a `pub`.
    private: BTreeSet<usize>,
    syntax: rust::RustSource,
}

impl RustModule {
    /// Its text with `pub` added to each private step, or `None` if no step is private.
    pub fn text_with_pub(&self) -> Option<String> {
        let mut text = (!self.private.is_empty()).then(|| self.text.clone())?;
        self.private.iter().rev().for_each(|at| text.insert_str(*at, "pub "));
        Some(text)
    }
}

impl<'a> Project<'a> {
    pub(crate) fn new(
        workflow: ir::Workflow,
        module: Option<Module>,
        source: &'a Source,
        path: PathBuf,
        mut errors: Vec<Diagnostic>,
    ) -> (Self, Vec<Diagnostic>) {
        let mut project = Self {
            workflow,
            plan: Plan::default(),
            schedule: Schedule::default(),
            source,
            path,
            puppet_sources: Vec::new(),
            step_sources: Vec::new(),
            modules: Vec::new(),
            module,
        };
        let mut finder = SourceFinder::new(project.folder());
        project.read_steps(&mut finder, &mut errors);
        let (plan, schedule, found) = henson_core::draft(&project.workflow, &project.step_facts());
        let programs =
            plan.puppets.iter().filter(|used| matches!(used.body, PuppetBody::Program { .. }));
        let used: BTreeSet<_> = programs.map(|puppet| puppet.declaration).collect();
        let is_used = |index: usize| match found.is_empty() {
            true => used.contains(&index),
            false => project.workflow.puppets[index].builtin_name().is_none(),
        };
        let puppet = |(index, puppet): (usize, &ir::Puppet)| {
            let found = is_used(index).then(|| origin::of_puppet(puppet, &mut finder));
            found
                .unwrap_or(Ok(Vec::new()))
                .map_err(|found| errors.extend(found))
                .unwrap_or_default()
        };
        project.puppet_sources = project.workflow.puppets.iter().enumerate().map(puppet).collect();
        errors.extend(found);
        (Self { plan, schedule, ..project }, errors)
    }

    /// The indices in the IR of the puppets that are used, and are programs of their own.
    pub fn programs(&self) -> impl Iterator<Item = usize> {
        let programs = self.plan.puppets.iter().filter(|puppet| puppet.is_native());
        programs.map(|puppet| puppet.declaration).collect::<BTreeSet<_>>().into_iter()
    }

    /// The workflow's folder, where its paths start.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Finds the steps' files, and reads the signatures of those in Rust.
    fn read_steps(&mut self, finder: &mut SourceFinder, errors: &mut Vec<Diagnostic>) {
        for mut step in std::mem::take(&mut self.workflow.steps) {
            let files = origin::of_step(&step, finder);
            let described = files.and_then(|files| {
                self.describe(&mut step, &files).map(|()| files).map_err(|error| vec![*error])
            });
            match described {
                Ok(files) => self.step_sources.push(files),
                // Without its source, only a step that lists its parameters can be checked further.
                Err(found) if step.signature.lists_params => {
                    errors.extend(found);
                    self.step_sources.push(Vec::new());
                }
                Err(found) => {
                    errors.extend(found);
                    self.workflow.broken.push(step.name.value);
                    continue;
                }
            }
            self.workflow.steps.push(step);
        }
    }

    fn describe(
        &mut self,
        step: &mut ir::Step,
        files: &[SourceFile],
    ) -> Result<(), Box<Diagnostic>> {
        let (rust, others): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| file.language == Language::Rust);
        let error = |message: String| Diagnostic::new(step.name.span, message);
        if !rust.is_empty() && !others.is_empty() {
            return Err(error(format!(
                "`{}` has sources in Rust and in other languages",
                step.name.value
            ))
            .help("a Rust step reaches others through `crates`")
            .into());
        }
        let modules = rust
            .iter()
            .map(|file| self.module(file))
            .collect::<Result<Vec<_>, _>>()
            .map_err(error)?;
        let symbol = step.symbol().value.clone();
        let defining: Vec<_> = modules
            .iter()
            .copied()
            .filter(|&module| self.modules[module].syntax.defines(&symbol))
            .collect();
        if defining.len() > 1 {
            return Err(error(format!(
                "{} each have a function `{symbol}`",
                list(
                    defining.iter().map(|&module| self.modules[module].file.name.display()),
                    "and"
                )
            ))
            .into());
        }
        let Some(&index) = defining.first().or(modules.first()) else { return Ok(()) };
        let module = &mut self.modules[index];
        module.private.extend(module.syntax.private_at(&symbol));
        if self.workflow.groups.len() > 1 {
            module.syntax.expect_no_world(step.name.span)?;
        }
        module.syntax.describe(step, &module.name)
    }

    fn module(&mut self, file: &SourceFile) -> Result<usize, String> {
        if let Some(known) = self.modules.iter().position(|module| module.file.path == file.path) {
            return Ok(known);
        }
        let name = file.name.display().to_string();
        let text = fs::read_to_string(&file.path)
            .map_err(|error| format!("cannot read {name}: {error}"))?;
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let syntax = rust::RustSource::parse(&name, &text)?;
        let name = format!("source{}", self.modules.len());
        self.modules.push(RustModule {
            name,
            file: file.clone(),
            text,
            private: BTreeSet::new(),
            syntax,
        });
        Ok(self.modules.len() - 1)
    }

    /// The plan and schedule to generate code from, given what is known of the `native` code.
    pub fn plan_with(&self, native: &Facts) -> Result<(Plan, Schedule)> {
        let mut facts = self.step_facts();
        for (puppet, files) in self.workflow.puppets.iter().zip(&self.puppet_sources) {
            let rust = || files.iter().filter(|file| file.language == Language::Rust);
            if rust().next().is_some() {
                facts.code.insert(puppet.name.value.clone(), self.rust_code(rust()).digest());
            }
        }
        facts.extend(native);
        henson_core::compile(&self.workflow, &facts).map_err(Error::Workflow)
    }

    fn rust_code<'f>(&self, files: impl Iterator<Item = &'f SourceFile>) -> RustCode {
        RustCode::of(files.map(|file| file.path.as_path()), &self.workflow, self.folder())
    }

    /// The facts that the text of the Rust steps gives. A step may use MPI if its source mentions
    /// MPI.
    fn step_facts(&self) -> Facts {
        if let Some(module) = &self.module {
            return module_facts(&self.workflow, module, &self.path);
        }
        let mut facts = Facts::default();
        for module in &self.modules {
            let code = self.rust_code([&module.file].into_iter());
            let names_mpi = rust::names_mpi(&module.text);
            let is_in = |step: &&ir::Step| {
                step.rust.as_ref().is_some_and(|function| function.path[0] == module.name)
            };
            for step in self.workflow.steps.iter().filter(is_in) {
                code.describe(step, &step.symbol().value, &mut facts);
                if names_mpi && step.effect() == Effect::Global {
                    facts.mpi_steps.insert(step.name.value.clone());
                }
            }
        }
        facts
    }
}

/// Where the workflow asks for several ranks, if it does.
pub fn need_of_mpi(workflow: &ir::Workflow, plan: &Plan) -> Option<Span> {
    let ensemble = plan.widest_ensemble().filter(|(ranks, _)| *ranks > 1).map(|(_, span)| span);
    let span = ensemble.or(workflow.groups.last().map(|group| group.name.span));
    span.filter(|_| plan.needs_mpi())
}
