//! Makes all native steps into one unit, in which they share one copy of each source.

mod call;
pub mod local_arrays;
mod signature;
pub mod source_groups;
mod written_inputs;

use super::Build;
use super::inspect::elf::Symbols;
use super::inspect::{fortran_source, imports};
use super::purity::{Code, Rules, UNITS, closes_its_units};
use super::seal::{self, Content, Parts, Unit};
use super::source_digest::is_unstable_call;
use crate::cache;
use henson_core::StepState;
use henson_core::generate::{FLUSH_STEPS, step_symbol};
use henson_core::ir::{Abi, Step};
use henson_core::types::Effect;
use henson_project::error::{Context, Result, unless_any};
use henson_project::sources::Language;
use rayon::prelude::*;
use signature::Callee;
use source_groups::{Cluster, Joined};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use written_inputs::Analysis;
use xxhash_rust::xxh3::xxh3_64_with_seed;

impl Build<'_> {
    pub fn steps(&self, clusters: &[Cluster]) -> Result<Unit> {
        let folder = self.part("steps")?;
        let objects: Vec<_> = clusters
            .par_iter()
            .map(|cluster| {
                let build = |role| self.objects(&cluster.files, &cluster.settings.compile, role);
                local_arrays::build(&cluster.steps, build, Clone::clone)
            })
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
            let joined = source_groups::join_all(clusters, &objects, &folder)?;
            let text = |(cluster, objects): (&Cluster, &Vec<_>)| {
                self.text_digest(&cluster.files, &cluster.settings.compile, objects)
            };
            let texts: Vec<_> = clusters.iter().zip(&objects).map(text).collect::<Result<_>>()?;
            let (glue, contents) = examine(self, clusters, &joined, &texts)?;

            let inputs: Vec<_> =
                joined.iter().map(|joined| joined.object.clone()).chain(archives.clone()).collect();
            let entries: Vec<_> = joined.iter().flat_map(|joined| joined.entries.clone()).collect();
            let owner = "the steps".to_owned();
            let whole = folder.join("whole.o");
            seal::join(&inputs, &entries, &["-S".into()], &whole, &owner)?;
            let exports = clusters
                .iter()
                .flat_map(|cluster| &cluster.steps)
                .map(|step| step_symbol(&step.name.value))
                .chain([FLUSH_STEPS.into()])
                .map(|name| [name.clone(), name])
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
                defines: symbols
                    .imports_any(&["__errno_location"])
                    .then_some("ERRNO")
                    .into_iter()
                    .collect(),
                glue,
                script: None,
                exports,
                contents,
            })?;
            let _ = std::fs::remove_file(&whole);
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

/// Checks each step's signature and effect. Returns the glue that calls them, and what their code says.
/// `texts` has the digest of each cluster's sources.
fn examine(
    build: &Build,
    clusters: &[Cluster],
    joined: &[Joined],
    texts: &[Option<u64>],
) -> Result<(String, Vec<Content>)> {
    let bytes = joined
        .iter()
        .map(|joined| std::fs::read(&joined.object).cannot("read", &joined.object))
        .collect::<Result<Vec<_>>>()?;
    let code = Code::new(
        bytes.iter().zip(joined).map(|(bytes, joined)| (&bytes[..], joined.object.as_path())),
    )?;
    let mut glue = String::from("#include \"steps.h\"\n");
    let mut contents = Vec::new();
    let mut errors = Vec::new();
    let mut seen = HashMap::new();
    for ((cluster, joined), &text_digest) in clusters.iter().zip(joined).zip(texts) {
        let analysis = Analysis::new(build, cluster);
        let libraries = cluster.settings.files(build.is_static);
        let (library_has_mpi, library_digest) = match seen.entry(libraries) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let mut symbols = new.key().iter().filter_map(|file| Symbols::read(file).ok());
                let has_mpi = symbols.any(|symbols| symbols.imports(imports::is_mpi));
                let digest = cache::contents(new.key())?;
                *new.insert((has_mpi, digest))
            }
        };
        let sources = cluster.files.iter().filter(|file| file.language == Language::Fortran);
        let values: Vec<_> =
            sources.map(|file| fortran_source::value_arguments(&file.path)).collect();
        for (step, symbol) in cluster.steps.iter().zip(&joined.entries) {
            let own_name = symbol.split('.').next().unwrap_or(symbol);
            let described = code.debug_info(symbol).and_then(|info| info.routine(own_name));
            let is_fortran = described.map_or(
                own_name.contains("_MOD_")
                    || (own_name.ends_with('_') && own_name != step.symbol().value),
                |routine| routine.is_fortran,
            );
            let by_value = described.filter(|_| is_fortran).map_or_else(Vec::new, |routine| {
                let found = values.iter().filter_map(|file| file.get(&routine.name));
                found.flatten().cloned().collect()
            });
            let abi = step
                .abi
                .filter(|_| !(is_fortran && described.is_some() && !values.is_empty()))
                .unwrap_or(if is_fortran { Abi::Fortran } else { Abi::C });
            let intents = described
                .filter(|routine| routine.is_fortran)
                .map_or_else(HashMap::new, |routine| {
                    fortran_source::intents(&routine.source, &routine.name)
                });
            let callee = Callee { symbol, abi, described, by_value, intents };
            errors.extend(callee.check(step).err().map(|error| *error));
            let calls = code.calls(symbol);
            let locks_units = closes_its_units(&calls) && !step.trust;
            glue += &callee.glue(step, &analysis.unsafe_inputs(step, &callee), locks_units);

            let StepState { parts, is_bound_to_thread, sets_up } =
                match step.effect() == Effect::Global || step.trust {
                    true => code.state(symbol, &cluster.settings.libraries, step.trust),
                    false => StepState::default(),
                };
            let mut content = Content {
                name: step.name.value.clone(),
                digest: code.digest(symbol, library_digest),
                calls,
                has_libraries: !cluster.settings.libraries.is_empty(),
                uses_mpi: code.reaches_mpi(symbol, library_has_mpi),
                state: parts,
                is_bound_to_thread,
                sets_up,
                ..Content::default()
            };
            if let Some(text) =
                text_digest.filter(|_| content.calls.iter().any(|call| is_unstable_call(call)))
            {
                content.prefer(xxh3_64_with_seed(symbol.as_bytes(), text ^ library_digest));
            }
            contents.push(content);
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
    // A step that closes the units which it opens needs only its lock, unless another leaves one open.
    if !contents.iter().any(|step| step.state.get(UNITS) == Some(&true)) {
        for step in contents.iter_mut().filter(|step| closes_its_units(&step.calls)) {
            step.state.remove(UNITS);
        }
    }
    unless_any(errors).map(|()| (glue, contents))
}
