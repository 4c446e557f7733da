//! The files of a command or an `executable`. Its calls are not seen, so its surroundings are compared instead.

use super::uses::{Access, Stamp, Use};
use super::watches;
use super::{entries, paths};
use crate::process::find_program;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The job's folder is searched for changes only if it has at most so many entries, since each command pays for that.
const MOST_NEARBY: usize = 2000;
/// A survey of the job's folder after one command also serves before the next, if that starts so soon.
/// What changes in between counts as that command's, which can only make its item run again.
const FRESH: Duration = Duration::from_millis(2);

/// The stamp of each of some files.
type Survey = BTreeMap<OsString, Stamp>;

thread_local! {
    static LAST_NEARBY: Cell<Option<(Instant, Survey)>> = const { Cell::new(None) };
}

/// Calls `run` to run the command of `words`, which each end with a NUL, and notes its files.
/// `variables` are those of its `env`.
pub(crate) fn watching<T>(
    words: &[u8],
    variables: &[u8],
    workdir: Option<&Path>,
    run: impl FnOnce() -> T,
) -> T {
    if !watches::is_watching() {
        return run();
    }
    let words: Vec<_> = words.split(|&byte| byte == 0).collect();
    if let Ok(program) = find_program(OsStr::from_bytes(words[0]), variables) {
        watches::note(&program, Access::Read);
    }
    let nearby_before = workdir.is_none().then(|| {
        let last = LAST_NEARBY.take().filter(|(time, _)| time.elapsed() < FRESH);
        last.map_or_else(survey_nearby, |(_, survey)| survey)
    });
    let own_before = survey_own(&words[1..], workdir);
    let result = run();

    let add = |path: &OsString, access, before: &Survey| {
        let before = before.get(path).copied();
        if let Some((path, access)) = paths::watched(path.as_ref(), access) {
            watches::add(watches::current_owner(), path, Use { access, before });
        }
    };
    for path in own_before.keys().chain(survey_own(&words[1..], workdir).keys()) {
        add(path, Access::Update, &own_before);
    }
    if let Some(before) = nearby_before {
        let after = survey_nearby();
        for (path, _) in after.iter().filter(|&(path, stamp)| before.get(path) != Some(stamp)) {
            add(path, Access::Nearby, &before);
        }
        LAST_NEARBY.set(Some((Instant::now(), after)));
    }
    result
}

/// Notes one of a program's `inputs` or `outputs`, which may be a folder.
pub(crate) fn will_use(path: &Path, access: Access) {
    if !watches::is_watching() {
        return;
    } else if !path.is_dir() {
        return watches::note(path, access);
    } else if access == Access::Read {
        watches::note(path, Access::List);
    }
    // A link to a folder is not followed, since it may lead back to this one.
    for entry in entries(path).filter(|entry| is_folder(entry) || !entry.path().is_dir()) {
        will_use(&entry.path(), access);
    }
}

/// The files that a command's `arguments` name, and all under its `workdir`.
fn survey_own(arguments: &[&[u8]], workdir: Option<&Path>) -> Survey {
    let mut survey = Survey::new();
    if let Some(folder) = workdir {
        walk(folder, &mut survey);
    }
    for argument in arguments {
        // An option may have the form `--input=FILE`.
        let value = argument.splitn(2, |&byte| byte == b'=').nth(1);
        for name in value.into_iter().chain([*argument]).filter(|name| !name.is_empty()) {
            let path = workdir.unwrap_or(Path::new(".")).join(OsStr::from_bytes(name));
            add_file(path, &mut survey);
        }
    }
    survey
}

/// The files directly in the current folder, if that is small enough.
fn survey_nearby() -> Survey {
    let mut survey = Survey::new();
    let entries: Vec<_> = entries(Path::new(".")).take(MOST_NEARBY + 1).collect();
    if entries.len() <= MOST_NEARBY {
        for entry in entries.iter().filter(|entry| !is_folder(entry)) {
            if !paths::is_slurm_output(&entry.file_name()) {
                add_file(entry.path(), &mut survey);
            }
        }
    }
    survey
}

fn walk(folder: &Path, survey: &mut Survey) {
    for entry in entries(folder) {
        if is_folder(&entry) { walk(&entry.path(), survey) } else { add_file(entry.path(), survey) }
    }
}

fn add_file(path: PathBuf, survey: &mut Survey) {
    survey.extend(Stamp::of(&path).map(|stamp| (path.into(), stamp)));
}

fn is_folder(entry: &fs::DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}
