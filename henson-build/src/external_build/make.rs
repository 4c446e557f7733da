//! A build by make, which writes in the program's own folder.

use super::history::{BuildOutcome, History};
use super::recorder::Recorder;
use super::source_tree::is_product;
use crate::cache::{self, Stamps};
use henson_project::error::{Context, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The state in which Henson's last run of make left the program's folder.
#[derive(Default, Serialize, Deserialize)]
struct FolderState {
    setup: String,
    /// The cache entries of the targets that were built completely with that setup.
    targets: BTreeSet<PathBuf>,
    objects: Stamps,
}

/// `shared` is the cache's entry for the program's folder, and `setup` a digest of the toolchain.
pub fn build(recorder: &Recorder, shared: &Path, setup: &str) -> Result<BuildOutcome> {
    let state_file = shared.join("left.json");
    // make compares only dates, and would reuse objects that were built with another MPI or other
    // flags.
    let state = cache::load::<FolderState>(&state_file)
        .filter(|state| state.setup == setup && state.objects.are_unchanged());
    let mut state =
        state.unwrap_or_else(|| FolderState { setup: setup.into(), ..FolderState::default() });
    let _ = fs::remove_file(&state_file);
    let known = recorder
        .history()
        .filter(|known| state.targets.remove(recorder.entry) && known.setup.are_unchanged());
    let mut is_complete = known.is_some();
    let mut history = known.unwrap_or_default();
    let mut ran = if is_complete { recorder.run(command(recorder)?, &mut history) } else { Ok(()) };
    // Many makefiles do not list their headers and modules, so make may have left a stale object.
    if ran.is_ok() && !(is_complete && history.is_fresh()) {
        history = History::default();
        ran = build_all(recorder, &mut history);
        is_complete = ran.is_ok();
    }
    if is_complete {
        state.targets.insert(recorder.entry.into());
    }
    let linked = history
        .links
        .values()
        .flat_map(|link| link.words.iter().map(|word| link.folder.join(word)));
    let target =
        recorder.target.declared.target.as_ref().map(|target| recorder.dir.join(&target.value));
    let target = target.and_then(|path| path.canonicalize().ok());
    let objects = linked.chain(target.clone()).filter(|path| is_product(path) && path.is_file());
    let objects: BTreeSet<_> = objects.chain(state.objects.all_paths()).collect();
    cache::store(&state_file, &FolderState { objects: Stamps::of(objects, |_| false), ..state })?;
    ran?;

    let is_made = |path: &PathBuf| {
        history.links.contains_key(path)
            || path.extension().is_some_and(|extension| extension == "a")
    };
    let product = match target.filter(is_made) {
        Some(target) => target,
        None => {
            let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
            let programs = history.links.iter().filter(|(_, link)| link.makes_program());
            let programs: Vec<_> = programs.map(|(path, _)| (name(path), path)).collect();
            recorder.target.choose(&programs)?.to_path_buf()
        }
    };
    Ok(BuildOutcome {
        history,
        products: vec![product],
        folder: recorder.dir.into(),
        inputs: Vec::new(),
    })
}

/// Builds from scratch, by deleting each compiled file that a dry run says the target needs.
/// `--always-make` would not do: it also remakes makefiles, and never ends if one calls make for
/// that. Nor would `clean`, which may delete anything.
fn build_all(recorder: &Recorder, history: &mut History) -> Result<()> {
    recorder.forget();
    // Repeat until nothing new appears: only when a library is gone does make visit the makefile of
    // its objects.
    let mut removed = BTreeSet::new();
    loop {
        let mut command = command(recorder)?;
        command
            .args(["--dry-run", "--print-data-base", "--keep-going", "--jobs=1"])
            .env("LC_ALL", "C");
        let output =
            recorder.with_recording(&mut command).output().cannot("run", Path::new("make"))?;
        let made = with_recipes(&String::from_utf8_lossy(&output.stdout));
        let count = removed.len();
        for file in made.into_iter().filter(|file| is_compiled(file)) {
            if removed.insert(file.clone()) {
                fs::remove_file(&file).cannot("replace", &file)?;
            }
        }
        if removed.len() == count {
            return recorder.run(self::command(recorder)?, history);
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
        && (path.extension().is_some_and(|extension| extension == "lo")
            || fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
                && [b"\x7fELF", b"!<ar"].contains(&&magic))
}

fn command(recorder: &Recorder) -> Result<std::process::Command> {
    let mut command = recorder.command("make")?;
    let declared = recorder.target.declared;
    // make expands these for each recipe, also in sub-makes, so each record names its makefiles.
    command.args(["HENSON_MAKE_FOLDER=$(CURDIR)", "HENSON_MAKEFILES=$(MAKEFILE_LIST)"]);
    command.args(declared.options.iter().chain(&declared.target).map(|word| &word.value));
    Ok(command)
}
