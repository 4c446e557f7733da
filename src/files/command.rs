//! The files of an outside program, whose calls cannot be seen.

use super::paths;
use super::uses::{Access, Stamp, Use};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The job's own folder is searched for new files only up to this size, since each command pays for that.
const MOST_NEARBY: usize = 2000;

type Found = BTreeMap<PathBuf, (Access, Stamp)>;

/// Runs the command of `words`, which each end with a NUL, and notes its files.
pub(crate) fn watching<T>(words: &[u8], workdir: Option<&Path>, run: impl FnOnce() -> T) -> T {
    if !super::is_watching() {
        return run();
    }
    let words: Vec<_> = words.split(|&byte| byte == 0).collect();
    if let Some(program) = find_program(OsStr::from_bytes(words[0])) {
        super::note(&program, Access::Read);
    }
    let mut before = survey(&words[1..], workdir);
    let result = run();
    let add = |path: &Path, access, before| {
        if let Some((path, access)) = paths::watched(path, access) {
            super::add(path, Use { access, before });
        }
    };
    for (path, (access, after)) in survey(&words[1..], workdir) {
        let before = before.remove(&path).map(|found| found.1);
        if access != Access::Nearby || before != Some(after) {
            add(&path, access, before);
        }
    }
    for (removed, (access, stamp)) in before.into_iter().filter(|file| file.1.0 != Access::Nearby) {
        add(&removed, access, Some(stamp));
    }
    result
}

fn find_program(name: &OsStr) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(name.into());
    }
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file())
}

fn survey(arguments: &[&[u8]], workdir: Option<&Path>) -> Found {
    let mut found = Found::new();
    let mut add = |path: PathBuf, access| {
        found.extend(Stamp::of(&path).map(|stamp| (path, (access, stamp))));
    };
    match workdir {
        Some(folder) => walk(folder, &mut |path| add(path, Access::Update)),
        None => {
            let entries: Vec<_> = entries(Path::new(".")).take(MOST_NEARBY + 1).collect();
            // Slurm writes the job's own output there.
            let is_ours =
                |entry: &&fs::DirEntry| !entry.file_name().as_bytes().starts_with(b"slurm-");
            for entry in entries.iter().filter(is_ours).take_while(|_| entries.len() <= MOST_NEARBY)
            {
                add(entry.path(), Access::Nearby);
            }
        }
    }
    for argument in arguments {
        // An option may have the form `--input=FILE`.
        let value = argument.splitn(2, |&byte| byte == b'=').nth(1);
        for name in value.into_iter().chain([*argument]) {
            add(workdir.unwrap_or(Path::new(".")).join(OsStr::from_bytes(name)), Access::Update);
        }
    }
    found
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn walk(folder: &Path, visit: &mut dyn FnMut(PathBuf)) {
    for entry in entries(folder) {
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => walk(&entry.path(), visit),
            _ => visit(entry.path()),
        }
    }
}
