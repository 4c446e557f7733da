//! Groups steps by their sources, and finds each one's routine there.

use crate::cache;
use crate::compiler::module_member;
use crate::native::inspect::elf::{Definition, Symbols, demangled};
use crate::native::settings::Settings;
use crate::native::{Build, seal};
use henson_core::diagnostic::{Diagnostic, list};
use henson_core::ir::{Abi, Step};
use henson_project::error::{Context, Error, Result, unless_any};
use henson_project::sources::SourceFile;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Steps that have a source in common, and so are compiled together.
#[derive(Default)]
pub struct SourceGroup<'a> {
    pub steps: Vec<&'a Step>,
    pub files: Vec<SourceFile>,
    pub settings: Settings,
}

/// Groups the native steps, so that any two that share a source are in one group.
pub fn source_groups<'a, 'f>(
    steps: impl Iterator<Item = (&'a Step, &'f Vec<SourceFile>)>,
) -> Vec<SourceGroup<'a>> {
    let mut groups: Vec<SourceGroup> = Vec::new();
    for (step, files) in steps.filter(|(step, _)| step.rust.is_none() && step.command.is_none()) {
        let mut joined = SourceGroup::default();
        for other in groups.extract_if(.., |other| {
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
        groups.push(joined);
    }
    groups
}

/// A group's objects after a partial link.
pub struct LinkedGroup {
    pub object: PathBuf,
    pub symbols: Symbols,
    /// For each step, its routine's symbol.
    pub entries: Vec<String>,
}

/// Links the objects of each group into one. A symbol that several groups define gets a suffix in
/// each, so that each keeps its own.
pub fn link_all(
    build: &Build,
    groups: &[SourceGroup],
    objects: &[Vec<PathBuf>],
    folder: &Path,
) -> Result<Vec<LinkedGroup>> {
    // The linker needs an input, and a step that calls a library's routine has no objects.
    let nothing = [folder.join("nothing.ld")];
    cache::write(&nothing[0], "/* no sources */\n")?;
    let each = groups.par_iter().zip(objects).enumerate().map(|(index, (group, objects))| {
        link_group(build, group, objects, &nothing, folder.join(format!("group{index}.o")))
    });
    let mut all = Vec::new();
    let mut errors = Vec::new();
    for joined in each.collect::<Vec<_>>() {
        match joined {
            Ok(joined) => all.push(joined),
            Err(Error::Workflow(found)) => errors.extend(found),
            Err(other) => return Err(other),
        }
    }
    unless_any(errors)?;
    let strong = |joined: &LinkedGroup| {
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
    all.par_iter_mut().enumerate().try_for_each(|(index, joined)| {
        let mut renamed = strong(joined);
        renamed.retain(|name| clashing.contains(name));
        for entry in joined.entries.iter_mut().filter(|entry| renamed.contains(entry)) {
            *entry = format!("{entry}.{index}");
        }
        if renamed.is_empty() {
            return Ok(());
        }
        // The renaming works on a copy, so that the cached object stays valid.
        let copy = joined.object.with_extension("renamed.o");
        std::fs::copy(&joined.object, &copy).cannot("write", &copy)?;
        joined.object = copy;
        let renames = renamed.iter().map(|name| format!("{name} {name}.{index}"));
        build.edit_symbols(&joined.object, &[("redefine-syms", renames.collect())])
    })?;
    Ok(all)
}

fn link_group(
    build: &Build,
    group: &SourceGroup,
    objects: &[PathBuf],
    more: &[PathBuf],
    object: PathBuf,
) -> Result<LinkedGroup> {
    let mut functions = BTreeSet::new();
    for object in objects {
        let is_function = |(_, definition): &(String, Definition)| {
            matches!(definition, Definition::Function | Definition::Mergeable { is_function: true })
        };
        let defined = Symbols::read(object)?.defined.into_iter();
        functions.extend(defined.filter(is_function).map(|(name, _)| name));
    }
    let mut errors = Vec::new();
    let found = |step: &&Step| entry(step, &functions).map_err(|error| errors.push(*error)).ok();
    let entries: Vec<_> = group.steps.iter().filter_map(found).collect();
    unless_any(errors)?;
    cache::make(&object, (objects, &entries), || {
        let owner = format!("step `{}`", group.steps[0].name.value);
        let inputs = [objects, more].concat();
        let options = seal::OWN_SECTIONS.map(Into::into);
        build.partial_link(&inputs, &entries, &options, &object, &owner).map(|()| objects.into())
    })?;
    Ok(LinkedGroup { symbols: Symbols::read(&object)?, object, entries })
}

/// The symbol of a step's routine, among the `functions` of its sources or else in a library.
pub fn entry(step: &Step, functions: &BTreeSet<String>) -> Result<String, Box<Diagnostic>> {
    let wanted = step.symbol();
    let name = wanted.value.as_str();
    let lower = wanted.value.to_lowercase();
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
                || (module_member(symbol).is_some() && demangled(symbol) == lower)
        },
        &|symbol| ends_with(symbol, if module_member(symbol).is_some() { &lower } else { name }),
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
