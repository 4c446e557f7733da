//! Explains a failed link in terms of the puppets and steps that caused it.

use crate::cache;
use crate::native::seal::SealedUnit;
use crate::native::{self, demangled, shared_library_defines};
use crate::toolchain::{Toolchain, libraries};
use henson_core::diagnostic::{Diagnostic, list};
use henson_core::ir::Workflow;
use henson_project::error::Error;
use rayon::prelude::*;
use std::collections::BTreeSet;

/// More names than this are counted, not shown.
const MOST_SHOWN: usize = 6;

/// Rewrites `error` for the user, if the link failed for its size or for undefined symbols.
pub fn explain(
    error: Error,
    units: &[SealedUnit],
    workflow: &Workflow,
    toolchain: &Toolchain,
) -> Error {
    let Error::Other { output, .. } = &error else { return error };
    if ["out of range:", "truncated to fit:"].iter().any(|sign| output.contains(sign)) {
        return error
            .help("over 2 GiB of static data needs `-mcmodel=medium` in `flags`, and `--dynamic`");
    }
    let undefined = |line: &str| {
        let (_, name) =
            line.split_once("undefined symbol: ").or(line.split_once("undefined reference to `"))?;
        Some(name.trim().trim_end_matches('\'').to_owned())
    };
    let missing: BTreeSet<_> = output.lines().filter_map(undefined).collect();
    let puppets = workflow.puppets.iter().map(|puppet| ("puppet", &puppet.name));
    let declared: Vec<_> =
        puppets.chain(workflow.steps.iter().map(|step| ("step", &step.name))).collect();
    let mut errors = Vec::new();
    for unit in units {
        let lacks: BTreeSet<_> = missing.intersection(&unit.imports).collect();
        for facts in &unit.facts {
            // A symbol that no step calls directly is needed by a step's library.
            let is_needed = |name: &&&String| {
                facts.calls.contains(**name)
                    || (facts.has_libraries
                        && unit.facts.iter().all(|other| !other.calls.contains(**name)))
                    || unit.facts.len() == 1
            };
            let names: Vec<_> = lacks.iter().filter(is_needed).map(|name| name.as_str()).collect();
            let owner = declared.iter().find(|(_, name)| name.value == facts.name);
            let Some((kind, owner)) = owner.filter(|_| !names.is_empty()) else { continue };
            let mut shown = list(names.iter().take(MOST_SHOWN).map(|name| demangled(name)), "or");
            if names.len() > MOST_SHOWN {
                shown += &format!(" (and {} more)", names.len() - MOST_SHOWN);
            }
            let message = format!("nothing defines {shown}, needed by {kind} `{}`", owner.value);
            errors.push(Diagnostic::new(owner.span, message).help(advice(&names, toolchain)));
        }
    }
    if errors.is_empty() { error } else { Error::Workflow(errors) }
}

/// What to do about the undefined `names`. It looks for them in the system's shared libraries.
fn advice(names: &[&str], toolchain: &Toolchain) -> String {
    if toolchain.mpi.is_none() && names.iter().any(|name| native::is_mpi(name)) {
        return "this build has no MPI".into();
    } else if names.iter().any(|name| name.starts_with("henson_python")) {
        return "in Cargo.toml, give `henson` the feature `python`".into();
    }
    let files = toolchain.system.iter().flat_map(|folder| cache::listing(folder));
    let files: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|extension| extension == "so")).collect();
    let library = |file: &std::path::PathBuf| {
        let name = file
            .file_stem()?
            .to_str()?
            .strip_prefix("lib")
            .filter(|name| !libraries::is_system(name))?;
        Some((shared_library_defines(file, names), name.to_owned()))
    };
    let mut found: Vec<_> = files.par_iter().filter_map(library).collect();
    // Choose the library that defines the most names, and then those that define any of the rest.
    let mut left = BTreeSet::from_iter(names.iter().copied());
    let mut chosen = Vec::new();
    found.sort_by_key(|(defined, name)| (usize::MAX - defined.len(), name.len(), name.clone()));
    for (defined, name) in found {
        if defined.iter().filter(|symbol| left.remove(**symbol)).count() > 0 {
            chosen.push(format!("{name:?}"));
        }
    }
    match &chosen[..] {
        [] => "add the file that does to `sources`, or its library to `libs`".into(),
        _ => format!(
            "add {} to its `libs`, or the file that does to its `sources`",
            chosen.join(" and ")
        ),
    }
}
