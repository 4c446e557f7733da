//! Makes all native steps into one unit, in which they share one copy of each source.

mod array_layout;
mod array_uses;
mod call;
pub mod local_arrays;
mod shaped;
mod signature;
pub mod source_groups;
mod units;

use super::Build;
use super::inspect::elf::Symbols;
use super::inspect::{fortran_source, imports};
use super::purity::{ObjectCode, Rules, closes_its_units};
use super::seal::{CodeFacts, SealInput, SealedUnit, enabled};
use super::source_digest::is_unstable_call;
use crate::cache;
use array_uses::GroupDumps;
use henson_core::StepState;
use henson_core::generate::{FLUSH_STEPS, step_symbol};
use henson_core::ir::{Parameter, Step};
use henson_core::types::Effect;
use henson_project::error::{Context, Result, unless_any};
use henson_project::sources::Language;
use rayon::prelude::*;
use signature::Callee;
use source_groups::{LinkedGroup, SourceGroup};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use xxhash_rust::xxh3::xxh3_64_with_seed;

impl Build<'_> {
    /// Compiles, checks and seals the steps of all `groups`.
    pub fn steps(&self, groups: &[SourceGroup]) -> Result<SealedUnit> {
        let folder = self.part("steps")?;
        let objects: Vec<_> = groups
            .par_iter()
            .map(|group| {
                let build = |role| self.objects(&group.files, &group.settings.compile, role);
                local_arrays::build(self.toolchain.family, &group.steps, build, Clone::clone)
            })
            .collect();
        let objects = objects.into_iter().collect::<Result<Vec<_>>>()?;
        let archives: Vec<_> = groups
            .iter()
            .flat_map(|group| group.settings.sealed(self.is_static))
            .cloned()
            .collect();
        let declared: Vec<_> = groups
            .iter()
            .flat_map(|group| group.steps.iter().map(|step| (declaration(step), &group.settings)))
            .collect();
        cache::remember(&folder.join("unit.json"), (&objects, &archives, declared), || {
            self.toolchain.progress.begin("checking and sealing the steps");
            let linked = source_groups::link_all(self, groups, &objects, &folder)?;
            let text = |(group, objects): (&SourceGroup, &Vec<_>)| {
                self.source_digest(&group.files, &group.settings.compile, objects)
            };
            let source_digests: Vec<_> =
                groups.iter().zip(&objects).map(text).collect::<Result<_>>()?;
            let (glue, facts) = examine(self, groups, &linked, &source_digests)?;

            let inputs: Vec<_> =
                linked.iter().map(|linked| linked.object.clone()).chain(archives.clone()).collect();
            let entries: Vec<_> = linked.iter().flat_map(|linked| linked.entries.clone()).collect();
            let owner = "the steps".to_owned();
            let combined = folder.join("combined.o");
            self.partial_link(&inputs, &entries, &["-S".into()], &combined, &owner)?;
            let exports = groups
                .iter()
                .flat_map(|group| &group.steps)
                .map(|step| step_symbol(&step.name.value))
                .chain([FLUSH_STEPS.into()])
                .map(|name| [name.clone(), name])
                .collect();
            let symbols = &Symbols::read(&combined)?;
            for (group, linked) in groups.iter().zip(&linked) {
                let name = &group.steps[0].name;
                let imported = if groups.len() == 1 { symbols } else { &linked.symbols };
                self.expect_one_mpi(
                    &format!("step `{}`", name.value),
                    name.span,
                    imported,
                    &group.settings,
                )?;
            }
            let unit = self.seal(SealInput {
                owner,
                folder: &folder,
                inputs,
                symbols,
                is_captured: true,
                defines: enabled([(symbols.imports_any(&["__errno_location"]), "ERRNO")]),
                glue,
                script: None,
                exports,
                facts,
            })?;
            let _ = std::fs::remove_file(&combined);
            let libraries = groups.iter().flat_map(|each| each.settings.files(self.is_static));
            Ok((unit, objects.concat().into_iter().chain(libraries).collect()))
        })
    }
}

/// The parts of a step's declaration that its glue and its checks depend on, as a cache key.
fn declaration(step: &Step) -> String {
    let declared = |param: &Parameter| {
        let extents = (0..param.extents.len()).map(|axis| shaped::literal_extent(param, axis));
        let Parameter { name, mode, ty, .. } = param;
        format!("{:?}", (&name.value, mode, ty, Vec::from_iter(extents), param.stride()))
    };
    let params: Vec<_> = step.signature.params.iter().map(declared).collect();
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

/// Checks each step's signature and effect. Returns the glue that calls the steps, and what their
/// code says. `source_digests` has an item for each group.
fn examine(
    build: &Build,
    groups: &[SourceGroup],
    linked: &[LinkedGroup],
    source_digests: &[Option<u64>],
) -> Result<(String, Vec<CodeFacts>)> {
    let bytes = linked
        .iter()
        .map(|linked| std::fs::read(&linked.object).cannot("read", &linked.object))
        .collect::<Result<Vec<_>>>()?;
    let code = ObjectCode::new(
        bytes.iter().zip(linked).map(|(bytes, linked)| (&bytes[..], linked.object.as_path())),
    )?;
    let mut glue = String::from("#include \"steps.h\"\n");
    let mut facts = Vec::new();
    let mut errors = Vec::new();
    let mut seen = HashMap::new();
    let all_dumps: Vec<_> = groups.iter().map(|group| GroupDumps::new(build, group)).collect();
    let mut routines = Vec::new();
    for (((group, linked), &source_digest), dumps) in
        groups.iter().zip(linked).zip(source_digests).zip(&all_dumps)
    {
        let libraries = group.settings.files(build.is_static);
        let (library_has_mpi, library_digest) = match seen.entry(libraries) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let mut symbols = new.key().iter().filter_map(|file| Symbols::read(file).ok());
                let has_mpi = symbols.any(|symbols| symbols.imports(imports::is_mpi));
                let digest = cache::contents(new.key())?;
                *new.insert((has_mpi, digest))
            }
        };
        let sources = group.files.iter().filter(|file| file.language == Language::Fortran);
        let values: Vec<_> =
            sources.map(|file| fortran_source::value_arguments(&file.path)).collect();
        for (step, symbol) in group.steps.iter().zip(&linked.entries) {
            let callee = Callee::find(step, symbol, &code, &values);
            errors.extend(callee.check(step).err().map(|error| *error));
            let calls = code.calls(symbol);
            let locks_units = closes_its_units(&calls) && !step.trust;
            glue += &callee.glue(step, &dumps.array_uses(step, &callee), locks_units);

            let StepState { parts, is_bound_to_thread, sets_up } =
                match step.effect() == Effect::Global || step.trust {
                    true => code.state(symbol, &group.settings.libraries, step.trust),
                    false => StepState::default(),
                };
            let mut step_facts = CodeFacts {
                name: step.name.value.clone(),
                digest: code.digest(symbol, library_digest),
                calls,
                has_libraries: !group.settings.libraries.is_empty(),
                uses_mpi: code.reaches_mpi(symbol, library_has_mpi),
                state: parts,
                is_bound_to_thread,
                sets_up,
                ..CodeFacts::default()
            };
            if let Some(text) =
                source_digest.filter(|_| step_facts.calls.iter().any(|call| is_unstable_call(call)))
            {
                step_facts
                    .use_source_digest(xxh3_64_with_seed(symbol.as_bytes(), text ^ library_digest));
            }
            facts.push(step_facts);
            routines.push((dumps, callee.source_symbol()));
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
    units::narrow(&mut facts, &routines);
    unless_any(errors).map(|()| (glue, facts))
}
