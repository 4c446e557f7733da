//! A build by make, which writes in the program's own folder.

use super::history::{History, Outcome};
use super::recorder::Watch;
use super::source_tree::is_product;
use crate::cache::{self, Stamps};
use henson_project::error::{Context, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The program's folder, as our last run left it.
#[derive(Default, Serialize, Deserialize)]
struct Left {
    setup: String,
    /// The entries of the targets that were built whole with that setup.
    targets: BTreeSet<PathBuf>,
    objects: Stamps,
}

/// `shared` is the cache's entry for the program's folder, and `setup` a digest of the toolchain.
pub fn build(watch: &Watch, shared: &Path, setup: &str) -> Result<Outcome> {
    let note = shared.join("left.json");
    // make goes by dates alone, and would take objects that were built with another MPI or other flags.
    let left = cache::load::<Left>(&note).filter(|left| left.setup == setup && left.objects.hold());
    let mut left = left.unwrap_or_else(|| Left { setup: setup.into(), ..Left::default() });
    let _ = fs::remove_file(&note);
    let known =
        watch.history().filter(|known| left.targets.remove(watch.entry) && known.setup.hold());
    let mut is_whole = known.is_some();
    let mut history = known.unwrap_or_default();
    let mut ran = if is_whole { watch.run(command(watch)?, &mut history) } else { Ok(()) };
    // Many makefiles do not know their headers and modules.
    if ran.is_ok() && !(is_whole && history.is_fresh()) {
        history = History::default();
        ran = build_all(watch, &mut history);
        is_whole = ran.is_ok();
    }
    if is_whole {
        left.targets.insert(watch.entry.into());
    }
    let linked = history
        .links
        .values()
        .flat_map(|link| link.words.iter().map(|word| link.folder.join(word)));
    let target = watch.target.declared.target.as_ref().map(|target| watch.dir.join(&target.value));
    let target = target.and_then(|path| path.canonicalize().ok());
    let objects = linked.chain(target.clone()).filter(|path| is_product(path) && path.is_file());
    let objects: BTreeSet<_> = objects.chain(left.objects.all_paths()).collect();
    cache::store(&note, &Left { objects: Stamps::of(objects, |_| false), ..left })?;
    ran?;

    let is_made = |path: &PathBuf| {
        history.links.contains_key(path) || path.extension().is_some_and(|form| form == "a")
    };
    let product = match target.filter(is_made) {
        Some(target) => target,
        None => {
            let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
            let programs = history.links.iter().filter(|(_, link)| link.makes_program());
            let programs: Vec<_> = programs.map(|(path, _)| (name(path), path)).collect();
            watch.target.choose(&programs)?.to_path_buf()
        }
    };
    Ok(Outcome { history, products: vec![product], folder: watch.dir.into(), inputs: Vec::new() })
}

/// `--always-make` would not do: it also remakes makefiles, and one that calls make for that
/// then never ends. Nor would `clean`, which may delete anything.
fn build_all(watch: &Watch, history: &mut History) -> Result<()> {
    watch.forget();
    // Once a library is gone, make goes on to the makefile that has its objects.
    let mut removed = BTreeSet::new();
    loop {
        let mut command = command(watch)?;
        command
            .args(["--dry-run", "--print-data-base", "--keep-going", "--jobs=1"])
            .env("LC_ALL", "C");
        let output = watch.watched(&mut command).output().cannot("run", Path::new("make"))?;
        let made = with_recipes(&String::from_utf8_lossy(&output.stdout));
        let count = removed.len();
        for file in made.into_iter().filter(|file| is_compiled(file)) {
            if removed.insert(file.clone()) {
                fs::remove_file(&file).cannot("replace", &file)?;
            }
        }
        if removed.len() == count {
            return watch.run(self::command(watch)?, history);
        }
    }
}

/// The files that the target needs and make can make, from the data bases that it and its sub-makes have printed.
fn with_recipes(text: &str) -> Vec<PathBuf> {
    let mut folder = Path::new("");
    let mut name = None;
    let mut found = Vec::new();
    let mut is_needed = false;
    for line in text.lines() {
        if let Some(path) = line.strip_prefix("CURDIR := ") {
            folder = Path::new(path);
        } else if line == "#  Successfully updated." {
            is_needed = true;
        } else if line.starts_with("#  recipe to execute") && is_needed {
            found.extend(name.take().map(|name| folder.join(name)));
        } else if !line.starts_with(['#', '\t']) {
            (name, is_needed) = (line.split_once(':').map(|(name, _)| name), false);
        }
    }
    found
}

/// Whether it is an object, an archive or a program, or libtool's note of an object.
fn is_compiled(path: &Path) -> bool {
    let mut magic = [0; 4];
    let is_file = path.symlink_metadata().is_ok_and(|file| file.is_file());
    is_file
        && (path.extension().is_some_and(|form| form == "lo")
            || fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
                && [b"\x7fELF", b"!<ar"].contains(&&magic))
}

fn command(watch: &Watch) -> Result<std::process::Command> {
    let mut command = watch.command("make")?;
    let declared = watch.target.declared;
    // make expands these for each recipe, in every makefile that it goes on to.
    command.args(["HENSON_MAKE_FOLDER=$(CURDIR)", "HENSON_MAKEFILES=$(MAKEFILE_LIST)"]);
    command.args(declared.options.iter().chain(&declared.target).map(|word| &word.value));
    Ok(command)
}
