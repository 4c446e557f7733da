//! Builds a checked workflow into one executable.

use crate::error::{Context, Error, Result};
use crate::native::keys::Settings;
use crate::native::seal::Unit;
use crate::native::steps::{self, Cluster};
use crate::native::{self, Build};
use crate::project::Project;
use crate::sources::Language;
use crate::toolchain::mpi::MpiChoice;
use crate::toolchain::runtime::{CODE_MODEL, Crates, Rustc};
use crate::toolchain::{Progress, Toolchain, libraries, tool};
use crate::{cache, link, output};
use henson_core::diagnostic::Diagnostic;
use henson_core::generate::{self, Setting};
use henson_core::plan::Plan;
use rayon::prelude::*;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub enum Linkage {
    /// Static wherever the libraries allow.
    #[default]
    Best,
    Static,
    Dynamic,
}

#[derive(Default)]
pub struct Options {
    pub mpi: MpiChoice,
    pub linkage: Linkage,
    pub debug: bool,
    /// Where to keep the generated crate.
    pub emit: Option<PathBuf>,
}

pub struct Built {
    /// Why it is not static, if it is not.
    pub dynamic_because: Option<String>,
    pub mpi: Option<BuiltWith>,
}

pub struct BuiltWith {
    pub name: String,
    pub is_open_mpi: bool,
    pub launcher: PathBuf,
}

/// A puppet's place in the IR, and how to build it.
type PuppetSettings = (usize, Settings);

impl Project<'_> {
    /// Builds the executable `target`. If that fails, what was there stays as it was.
    pub fn build(
        &self,
        target: &Path,
        options: &Options,
        progress: &dyn Progress,
    ) -> Result<Built> {
        output::expect_replaceable(target)?;
        let toolchain = Toolchain::find(&options.mpi, progress)?;
        let mpi = toolchain.mpi.as_ref();
        if mpi.is_none() && self.plan.needs_mpi() {
            let error = Diagnostic::new(
                self.workflow.groups[self.workflow.groups.len() - 1].name.span,
                "this workflow needs several ranks, but the build has no MPI",
            );
            return Err(error
                .help("on Debian and Ubuntu: sudo apt install mpich libmpich-dev")
                .into());
        }
        let system = libraries::system_folders()?;
        let (puppets, clusters) = self.settings(&toolchain, &system)?;
        let settings = || {
            puppets
                .iter()
                .map(|(_, settings)| settings)
                .chain(clusters.iter().map(|cluster| &cluster.settings))
        };
        let dynamic_because = match (options.linkage, link::obstacle(mpi, settings(), &system)) {
            (Linkage::Dynamic, _) => Some("`--dynamic` asked for that".into()),
            (Linkage::Static, Some(obstacle)) => {
                return Err(Error::new(format!("the executable cannot be static: {obstacle}"))
                    .help("leave out `--static`"));
            }
            (_, obstacle) => obstacle,
        };
        let is_static = dynamic_because.is_none();
        let this_build =
            std::env::current_exe().map(|path| cache::fingerprint(&path)).unwrap_or_default();
        let folder = toolchain.cache.join("builds").join(cache::digest((
            &self.path,
            mpi.map(|mpi| &mpi.identity),
            is_static,
            options.debug,
        )));
        let _lock = cache::lock(&folder)?;
        let build = Build {
            toolchain: &toolchain,
            base: self.folder(),
            folder: cache::current(&folder, this_build)?,
            is_static,
            is_debug: options.debug,
        };

        let rustc = Rustc::find(&toolchain)?;
        let crates = || Crates::build(&toolchain, &rustc, self.crates()?);
        // The runtime takes a while the first time, so the user's own errors come before it where they can.
        let has_rust =
            self.puppet_sources.iter().flatten().any(|file| file.language == Language::Rust);
        let early = has_rust.then(crates).transpose()?;
        let (units, plan) = self.native(
            &build,
            &puppets,
            &clusters,
            early.as_ref().map(|crates| (&rustc, crates)),
        )?;
        let crates = early.map_or_else(crates, Ok)?;

        let main = self.write_program(&build, plan.as_ref().unwrap_or(&self.plan))?;
        let line = link::line(&toolchain, &units, settings(), &system, is_static)?;
        let mut flags: Vec<_> = [CODE_MODEL]
            .into_iter()
            .chain(is_static.then_some("-Ctarget-feature=+crt-static"))
            .map(String::from)
            .collect();
        flags.extend(line.archives.iter().map(|folder| format!("-Lnative={}", folder.display())));
        let (executable, rules) = (build.folder.join("workflow"), build.folder.join("workflow.d"));
        let mut command = rustc.command();
        command
            .args(["--crate-name=workflow", "--edition=2021", "--emit=link,dep-info"])
            .args(&flags)
            .args(crates.arguments());
        command.args(if options.debug {
            &["-g"][..]
        } else {
            &["-Copt-level=3", "-Cstrip=debuginfo"]
        });
        command
            .args(line.words.iter().map(|word| format!("-Clink-arg={word}")))
            .arg("--out-dir")
            .arg(&build.folder)
            .arg(&main);
        for module in self.modules.iter().filter(|module| !module.private.is_empty()) {
            command.arg(format!(
                "--remap-path-prefix={}={}",
                build.folder.join(&module.name).display(),
                module.file.path.parent().unwrap_or(self.folder()).display()
            ));
        }
        cache::make(&executable, (&rustc, tool::identity(&command)), || {
            toolchain
                .compile(&mut command, &format!("and linking {}", self.plan.name))
                .map_err(|error| link::explain(error, &units, mpi.is_some()))?;
            if is_static && !native::is_static(&executable)? {
                return Err(Error::new(
                    "the linker made a dynamic executable where a static one was asked for",
                )
                .help("build with `--dynamic`"));
            }
            let libraries = crates.named.iter().map(|(_, library)| library.clone());
            Ok(cache::prerequisites(&rules, &build.folder)
                .into_iter()
                .chain(libraries)
                .chain(line.inputs.clone())
                .collect())
        })?;
        if let Some(folder) = &options.emit {
            let mpicc = mpi.map(|mpi| mpi.c.path.as_path());
            output::emit_crate(
                folder,
                &main,
                &crates.dependencies,
                (&rustc.host, &flags),
                &line.words,
                mpicc,
            )?;
        }
        output::install(&executable, target)?;
        let mpi = mpi.map(|mpi| BuiltWith {
            name: mpi.name.clone(),
            is_open_mpi: mpi.is_open_mpi,
            launcher: mpi.launcher(),
        });
        Ok(Built { dynamic_because, mpi })
    }

    /// The puppets and the steps to build, with their settings.
    fn settings(
        &self,
        toolchain: &Toolchain,
        system: &[PathBuf],
    ) -> Result<(Vec<PuppetSettings>, Vec<Cluster<'_>>)> {
        let workflow = &self.workflow;
        let settings = |owner: String, keys: Vec<&_>| {
            Settings::new(
                &owner,
                &[vec![&workflow.build], keys].concat(),
                self.folder(),
                system,
                toolchain.mpi.as_ref(),
            )
        };
        let built = workflow
            .puppets
            .iter()
            .enumerate()
            .filter(|(index, _)| !self.puppet_sources[*index].is_empty());
        let puppets = built
            .map(|(index, puppet)| {
                Ok((
                    index,
                    settings(format!("puppet `{}`", puppet.name.value), vec![&puppet.build])?,
                ))
            })
            .collect::<Result<_>>()?;
        let mut clusters = steps::clusters(workflow.steps.iter().zip(&self.step_sources));
        for cluster in &mut clusters {
            cluster.settings = settings(
                format!("step `{}`", cluster.steps[0].name.value),
                cluster.steps.iter().map(|step| &step.build).collect(),
            )?;
        }
        Ok((puppets, clusters))
    }

    /// The sealed units; and a new plan, if some steps turn out to call MPI.
    fn native(
        &self,
        build: &Build,
        puppets: &[PuppetSettings],
        clusters: &[Cluster],
        rust: Option<native::RustTools>,
    ) -> Result<(Vec<Unit>, Option<Plan>)> {
        let (declared, sources) = (&self.workflow.puppets, &self.puppet_sources);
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
        let Some((unit, mpi_steps)) = steps? else { return Ok((units, None)) };
        units.push(unit);
        let mut facts = self.rust_facts();
        let has_new = !mpi_steps.is_empty();
        facts.mpi_steps.extend(mpi_steps);
        Ok((
            units,
            has_new
                .then(|| henson_core::compile(&self.workflow, &facts))
                .transpose()
                .map_err(Error::Workflow)?,
        ))
    }

    /// The `crates` of all Rust sources, as Cargo's `[dependencies]`.
    fn crates(&self) -> Result<toml::Table> {
        let workflow = &self.workflow;
        let keys = workflow
            .puppets
            .iter()
            .map(|puppet| &puppet.build)
            .chain(workflow.steps.iter().map(|step| &step.build))
            .chain([&workflow.build]);
        let mut table = toml::Table::new();
        for (name, line) in keys.flat_map(|keys| &keys.crates) {
            let mut value: toml::Value = line.parse().map_err(|_| {
                Diagnostic::new(name.span, "expected a version, or a table as in Cargo.toml")
            })?;
            if let Some(toml::Value::String(path)) = value.get_mut("path") {
                *path = self.folder().join(&*path).display().to_string();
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

    fn write_program(&self, build: &Build, plan: &Plan) -> Result<PathBuf> {
        let mut modules = Vec::new();
        for module in &self.modules {
            let mut path = module.file.path.clone();
            if !module.private.is_empty() {
                // A step need not be `pub`, so we compile a copy in which it is, with the original's neighbours beside it.
                let (mut text, mut places) = (module.text.clone(), module.private.clone());
                places.sort();
                places.dedup();
                places.into_iter().rev().for_each(|at| text.insert_str(at, "pub "));
                let folder = cache::folder(build.folder.join(&module.name))?;
                let neighbours = path
                    .with_file_name(".")
                    .read_dir()
                    .cannot("read the folder of", &path)?
                    .flatten()
                    .filter(|entry| Some(&*entry.file_name()) != path.file_name());
                neighbours.for_each(|entry| {
                    drop(std::os::unix::fs::symlink(entry.path(), folder.join(entry.file_name())))
                });
                path = folder.join(path.file_name().unwrap_or_default());
                let _ = path.is_symlink().then(|| std::fs::remove_file(&path));
                cache::write(&path, text)?;
            }
            modules.push((module.name.clone(), path.display().to_string()));
        }
        let file = self.path.file_name().unwrap_or_default().to_string_lossy();
        let setting = Setting {
            file: &file,
            line_of: &|span| self.source.line(span),
            has_mpi: build.toolchain.mpi.is_some(),
        };
        let main = build.folder.join("main.rs");
        cache::write(&main, generate::program(plan, &setting, &modules)).map(|()| main)
    }
}
