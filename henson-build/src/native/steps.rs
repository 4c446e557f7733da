//! Makes all native steps into one unit, in which they share one copy of each source.

use super::compile::Role;
use super::elf::{Definition, Symbols, demangled};
use super::keys::Settings;
use super::purity::{Code, Rules};
use super::seal::{self, Content, Parts, Unit};
use super::signature::Callee;
use super::{Build, fortran, imports};
use crate::cache;
use henson_core::diagnostic::{Diagnostic, list};
use henson_core::generate::{FLUSH_STEPS, step_symbol};
use henson_core::ir::{Abi, Step};
use henson_core::types::Effect;
use henson_project::error::{Context, Result, unless_any};
use henson_project::sources::{Language, SourceFile};
use rayon::prelude::*;
use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

/// Steps that have a source in common, and so are compiled together.
#[derive(Default)]
pub struct Cluster<'a> {
    pub steps: Vec<&'a Step>,
    pub files: Vec<SourceFile>,
    pub settings: Settings,
}

pub fn clusters<'a, 'f>(
    steps: impl Iterator<Item = (&'a Step, &'f Vec<SourceFile>)>,
) -> Vec<Cluster<'a>> {
    let mut clusters: Vec<Cluster> = Vec::new();
    for (step, files) in steps.filter(|(step, _)| step.rust.is_none() && step.command.is_none()) {
        let mut joined = Cluster::default();
        for other in clusters.extract_if(.., |other| {
            other.files.iter().any(|known| files.iter().any(|file| file.path == known.path))
        }) {
            joined.steps.extend(other.steps);
            joined.files.extend(other.files);
        }
        joined.steps.push(step);
        let new: Vec<_> = files
            .iter()
            .filter(|file| joined.files.iter().all(|known| known.path != file.path))
            .cloned()
            .collect();
        joined.files.extend(new);
        clusters.push(joined);
    }
    clusters
}

/// A cluster's objects, joined.
struct Joined {
    object: PathBuf,
    symbols: Symbols,
    /// For each step, its routine's symbol.
    entries: Vec<String>,
}

impl Build<'_> {
    pub fn steps(&self, clusters: &[Cluster]) -> Result<Unit> {
        let folder = self.part("steps")?;
        let objects: Vec<_> = clusters
            .par_iter()
            .map(|cluster| self.objects(&cluster.files, &cluster.settings.compile, Role::Checked))
            .collect();
        let objects = objects.into_iter().collect::<Result<Vec<_>>>()?;
        let archives: Vec<_> = clusters
            .iter()
            .flat_map(|cluster| cluster.settings.sealed(self.is_static))
            .cloned()
            .collect();
        let declared: Vec<_> = clusters
            .iter()
            .flat_map(|cluster| {
                cluster.steps.iter().map(|step| (declaration(step), &cluster.settings))
            })
            .collect();
        cache::remember(&folder.join("unit.json"), (&objects, &archives, declared), || {
            self.toolchain.progress.begin("checking and sealing the steps");
            let joined = join_clusters(clusters, &objects, &folder)?;
            let (glue, contents) = examine(clusters, &joined, self.is_static)?;

            let inputs: Vec<_> =
                joined.iter().map(|joined| joined.object.clone()).chain(archives.clone()).collect();
            let entries: Vec<_> = joined.iter().flat_map(|joined| joined.entries.clone()).collect();
            let (owner, whole) = ("the steps".to_owned(), folder.join("whole.o"));
            seal::join(&inputs, &entries, &["-S".into()], &whole, &owner)?;
            let exports = clusters
                .iter()
                .flat_map(|cluster| &cluster.steps)
                .map(|step| step_symbol(&step.name.value))
                .chain([FLUSH_STEPS.into()])
                .collect();
            let symbols = &Symbols::read(&whole)?;
            for (cluster, joined) in clusters.iter().zip(&joined) {
                let name = &cluster.steps[0].name;
                let own = if clusters.len() == 1 { symbols } else { &joined.symbols };
                self.expect_one_mpi(
                    &format!("step `{}`", name.value),
                    name.span,
                    own,
                    &cluster.settings,
                )?;
            }
            let unit = self.seal(Parts {
                owner,
                folder: &folder,
                inputs,
                symbols,
                is_captured: true,
                defines: Vec::new(),
                glue,
                script: None,
                exports,
                contents,
            })?;
            let libraries = clusters.iter().flat_map(|each| each.settings.files(self.is_static));
            Ok((unit, objects.concat().into_iter().chain(libraries).collect()))
        })
    }
}

/// All of a step's declaration that its native code depends on.
fn declaration(step: &Step) -> String {
    let params: Vec<_> =
        step.signature.params.iter().map(|param| (param.mode, &param.ty)).collect();
    let returns: Vec<_> = step.signature.returns.iter().map(|result| &result.ty).collect();
    format!(
        "{:?}",
        (
            &step.name.value,
            &step.symbol().value,
            step.abi,
            step.effect(),
            step.trust,
            params,
            returns
        )
    )
}

/// Joins each cluster. A name that several define stays each one's own.
fn join_clusters(
    clusters: &[Cluster],
    objects: &[Vec<PathBuf>],
    folder: &Path,
) -> Result<Vec<Joined>> {
    let (mut all, mut errors) = (Vec::new(), Vec::new());
    for (index, (cluster, objects)) in clusters.iter().zip(objects).enumerate() {
        let mut functions = BTreeSet::new();
        for object in objects {
            let is_function = |definition: &Definition| {
                matches!(
                    definition,
                    Definition::Function | Definition::Mergeable { is_function: true }
                )
            };
            functions.extend(
                Symbols::read(object)?
                    .defined
                    .into_iter()
                    .filter(|(_, definition)| is_function(definition))
                    .map(|(name, _)| name),
            );
        }
        let entries: Vec<_> = cluster
            .steps
            .iter()
            .filter_map(|step| entry(step, &functions).map_err(|error| errors.push(*error)).ok())
            .collect();
        let (object, owner) = (
            folder.join(format!("cluster{index}.o")),
            format!("step `{}`", cluster.steps[0].name.value),
        );
        // ld needs an input, and a library's routine has none.
        let nothing = folder.join("nothing.ld");
        cache::write(&nothing, "/* no sources */\n")?;
        seal::join(
            &[&objects[..], &[nothing]].concat(),
            &entries,
            &seal::OWN_SECTIONS.map(Into::into),
            &object,
            &owner,
        )?;
        all.push(Joined { symbols: Symbols::read(&object)?, object, entries });
    }
    unless_any(errors)?;
    let strong = |joined: &Joined| {
        joined
            .symbols
            .defined
            .iter()
            .filter(|(_, definition)| matches!(definition, Definition::Function | Definition::Data))
            .map(|(name, _)| name.clone())
            .collect::<Vec<_>>()
    };
    let mut names: Vec<_> = all.iter().flat_map(strong).chain(["main".into()]).collect();
    names.sort();
    let clashing: BTreeSet<_> =
        names.chunk_by(PartialEq::eq).filter(|same| same.len() > 1).map(|same| &same[0]).collect();
    for (index, joined) in all.iter_mut().enumerate() {
        let own: Vec<_> =
            strong(joined).into_iter().filter(|name| clashing.contains(name)).collect();
        seal::rewrite(
            &joined.object,
            &[("redefine-syms", own.iter().map(|name| format!("{name} {name}.{index}")).collect())],
        )?;
        joined
            .entries
            .iter_mut()
            .filter(|entry| own.contains(entry))
            .for_each(|entry| *entry = format!("{entry}.{index}"));
    }
    Ok(all)
}

/// The symbol of a step's routine, among the `functions` of its sources or else in a library.
fn entry(step: &Step, functions: &BTreeSet<String>) -> Result<String, Box<Diagnostic>> {
    let wanted = step.symbol();
    let (name, lower) = (wanted.value.as_str(), wanted.value.to_lowercase());
    let error = |message: String| Diagnostic::new(wanted.span, message);
    if name.is_empty()
        || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_:".contains(letter))
    {
        return Err(error(format!("no routine can be called `{name}`"))
            .help("give the routine's own name as `symbol`")
            .into());
    }
    if step.sources.is_empty() && step.own_build.is_none() {
        return Ok(if step.abi == Some(Abi::Fortran) && !name.ends_with('_') {
            format!("{lower}_")
        } else {
            name.into()
        });
    }
    let ends_with = |symbol: &str, name: &str| {
        demangled(symbol)
            .strip_suffix(name)
            .is_some_and(|scope| scope.ends_with("::") && !scope.starts_with("std::"))
    };
    let tests: [&dyn Fn(&str) -> bool; 3] = [
        &|symbol| symbol == name,
        &|symbol| {
            demangled(symbol) == name
                || symbol == format!("{lower}_")
                || (symbol.contains("_MOD_") && demangled(symbol) == lower)
        },
        &|symbol| ends_with(symbol, if symbol.contains("_MOD_") { &lower } else { name }),
    ];
    let found = tests
        .iter()
        .map(|test| functions.iter().filter(|symbol| test(symbol)).collect::<Vec<_>>())
        .find(|found| !found.is_empty());
    match found.as_deref() {
        Some([symbol]) => Ok((*symbol).clone()),
        Some(several) => Err(error(format!("several routines are called `{name}`"))
            .help(format!("set `symbol` to {}", list(several, "or")))
            .into()),
        None => {
            let known: Vec<_> = functions
                .iter()
                .map(|symbol| demangled(symbol).trim_end_matches('_').to_owned())
                .collect();
            let missing =
                error(format!("the sources of `{}` have no routine `{name}`", step.name.value));
            Err(missing.help("it must not be `static` or `private`; if it has another name, give that as `symbol`").suggest(name, known.iter().map(String::as_str)).into())
        }
    }
}

/// Checks each step's signature and effect. Returns the glue that calls them, and what their code says.
fn examine(
    clusters: &[Cluster],
    joined: &[Joined],
    is_static: bool,
) -> Result<(String, Vec<Content>)> {
    let bytes = joined
        .iter()
        .map(|joined| std::fs::read(&joined.object).cannot("read", &joined.object))
        .collect::<Result<Vec<_>>>()?;
    let code = Code::new(
        bytes.iter().zip(joined).map(|(bytes, joined)| (&bytes[..], joined.object.as_path())),
    )?;
    let (mut glue, mut contents, mut errors) =
        (String::from("#include \"steps.h\"\n"), Vec::new(), Vec::new());
    let mut seen = HashMap::new();
    for (cluster, joined) in clusters.iter().zip(joined) {
        let libraries = cluster.settings.files(is_static);
        let (library_has_mpi, library_digest) = match seen.entry(libraries) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let mut symbols = new.key().iter().filter_map(|file| Symbols::read(file).ok());
                let has_mpi = symbols.any(|symbols| symbols.imports(imports::is_mpi));
                let digest = cache::contents(new.key())?;
                *new.insert((has_mpi, digest))
            }
        };
        for (step, symbol) in cluster.steps.iter().zip(&joined.entries) {
            let own_name = symbol.split('.').next().unwrap_or(symbol);
            let described = code.debug_info(symbol).and_then(|info| info.routine(own_name));
            let is_fortran = described.map_or(
                own_name.contains("_MOD_")
                    || (own_name.ends_with('_') && own_name != step.symbol().value),
                |routine| routine.is_fortran,
            );
            let sources = cluster.files.iter().filter(|file| file.language == Language::Fortran);
            let by_value = described
                .iter()
                .filter(|_| is_fortran)
                .flat_map(|routine| {
                    sources
                        .clone()
                        .flat_map(|file| fortran::value_arguments(&file.path, &routine.name))
                })
                .collect();
            let abi = step
                .abi
                .filter(|_| {
                    !(is_fortran && described.is_some() && sources.clone().next().is_some())
                })
                .unwrap_or(if is_fortran { Abi::Fortran } else { Abi::C });
            let callee = Callee { symbol, abi, described, by_value };
            errors.extend(callee.check(step).err().map(|error| *error));
            glue += &callee.glue(step);

            let has_unknown_library = !cluster.settings.libraries.is_empty() && !step.trust;
            contents.push(Content {
                name: step.name.value.clone(),
                digest: code.digest(symbol, library_digest),
                calls: code.calls(symbol),
                has_libraries: !cluster.settings.libraries.is_empty(),
                uses_mpi: code.reaches_mpi(symbol, library_has_mpi),
                is_resident: (step.effect() == Effect::Global || step.trust)
                    && code.keeps_state(symbol, has_unknown_library),
            });
            if let Some(effect) =
                step.effect.as_ref().filter(|effect| effect.value != Effect::Global && !step.trust)
            {
                errors.extend(
                    code.check(symbol, Rules::Step)
                        .err()
                        .map(|fault| fault.at(effect.span, &step.name.value, effect.value.name())),
                );
            }
        }
    }
    unless_any(errors).map(|()| (glue, contents))
}
