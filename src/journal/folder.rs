//! A journal's folder: whose it is, in which format, and which runs have written to it.

use super::lease::FolderLease;
use crate::diagnostics::status;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

const VERSION: u32 = 2;
const TITLE: &str = "henson journal";
const HEADER: &str = "journal";
const EXTENSION: &str = "items";

/// What tells one workflow's journal from another's.
#[derive(Clone, Copy)]
pub struct JournalOwner {
    pub name: &'static str,
    /// The names of its steps and puppets.
    pub callables: &'static [&'static str],
}

/// A journal that the job's first rank has opened.
pub struct Opened {
    pub lease: FolderLease,
    /// For a journal of format 1, when its first run began, in nanoseconds since 1970. Its records do
    /// not name their logs, so all logs that were written since then are kept.
    pub logs_kept_since: Option<u64>,
    /// Its lock keeps a second job on this host out.
    pub lock: File,
}

/// The file of one rank in one run.
pub fn file_of(folder: &Path, run: u64, group: &str, rank: usize) -> PathBuf {
    folder.join(format!("{run}.{group}.{rank}.{EXTENSION}"))
}

/// Every file of records, each with its run and its group.
pub fn files(folder: &Path) -> io::Result<Vec<(u64, String, PathBuf)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if let [run, group, _, EXTENSION] = name.split('.').collect::<Vec<_>>()[..] {
            found.extend(run.parse().map(|run| (run, group.into(), path)));
        }
    }
    found.sort();
    Ok(found)
}

/// Opens the journal in `folder`, or starts one.
pub fn open(workflow: JournalOwner, folder: &Path, may_resume: bool) -> Result<Opened, String> {
    let path = folder.join(HEADER);
    let shown = folder.display();
    let cannot = |error| unusable(folder, error);
    fs::create_dir_all(folder).map_err(cannot)?;
    let mut file =
        File::options().read(true).append(true).create(true).open(&path).map_err(cannot)?;
    let last_run = || Ok(files(folder)?.last().map_or(0, |(run, ..)| *run));
    let Some(lease) = FolderLease::take(folder, &file, last_run).map_err(cannot)? else {
        return Err(format!("another job is using the journal `{shown}`"));
    };
    let header = read_header(workflow, folder, &mut file, may_resume);
    let logs_kept_since = header.inspect_err(|_| lease.release())?;
    crate::files::logs::forget_claims(folder);
    Ok(Opened { logs_kept_since, lease, lock: file })
}

fn unusable(folder: &Path, error: io::Error) -> String {
    format!("cannot use `{}` as the journal: {error}", folder.display())
}

/// Checks the header, or writes one if the journal is new. Returns [`Opened::logs_kept_since`].
fn read_header(
    workflow: JournalOwner,
    folder: &Path,
    file: &mut File,
    may_resume: bool,
) -> Result<Option<u64>, String> {
    let shown = folder.display();
    let cannot = |error| unusable(folder, error);
    let mut text = String::new();
    file.read_to_string(&mut text).map_err(cannot)?;
    if text.is_empty() && files(folder).map_err(cannot)?.is_empty() {
        if may_resume {
            status::say_as(
                workflow.name,
                format_args!("warning: `{shown}` has no journal yet, so every item runs"),
            );
        }
        text = header(workflow);
        // Half a header would pass for another program's file.
        let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
        written.inspect_err(|_| drop(file.set_len(0))).map_err(cannot)?;
    } else if !may_resume {
        return Err(format!(
            "`{shown}` holds a journal already. Add `--resume` to go on with it; to start again, remove it or name another folder"
        ));
    }
    check(workflow, &text).map_err(|fault| format!("the journal `{shown}` {fault}"))
}

fn header(workflow: JournalOwner) -> String {
    let name = workflow.name;
    let began = crate::files::nanoseconds(status::launched());
    let uses = workflow.callables.join(" ");
    format!("{TITLE} {VERSION}\nworkflow {name}\nbegan {began}\nuses {uses}\n")
}

/// Checks that `text` is the header of a journal of this workflow. Returns [`Opened::logs_kept_since`].
fn check(workflow: JournalOwner, text: &str) -> Result<Option<u64>, String> {
    let field = |name: &str| {
        let found = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        found.ok_or_else(|| {
            format!("is damaged, or is none: its file `{HEADER}` has no line `{name}`")
        })
    };
    let version = field(TITLE)?;
    if !(1..=VERSION).any(|known| version == known.to_string()) {
        return Err(format!(
            "has format {version}, and this executable knows formats up to {VERSION}; build it with a newer Henson"
        ));
    }
    let name = field("workflow")?;
    let uses = field("uses")?;
    if name != workflow.name {
        return Err(format!("belongs to the workflow `{name}`, not to `{}`", workflow.name));
    } else if !uses.is_empty() && !uses.split(' ').any(|used| workflow.callables.contains(&used)) {
        return Err(format!(
            "belongs to another workflow named `{name}`, which has none of this one's steps and puppets, but: {uses}"
        ));
    }
    if version != "1" {
        return Ok(None);
    }
    field("began")?
        .parse()
        .map(Some)
        .map_err(|_| format!("is damaged: its file `{HEADER}` has no valid time"))
}
