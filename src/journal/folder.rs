//! A journal's folder: whose it is, in which format, and which runs have written to it.

use super::lease::Lease;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const VERSION: u32 = 2;
const TITLE: &str = "henson journal";
const HEADER: &str = "journal";
const EXTENSION: &str = "items";

/// What tells one workflow's journal from another's.
#[derive(Clone, Copy)]
pub struct Owner {
    pub name: &'static str,
    /// The names of its steps and puppets.
    pub callables: &'static [&'static str],
}

/// What rank 0 has found.
pub struct Opened {
    pub lease: Lease,
    /// Logs from before this time are an earlier run's. In nanoseconds since 1970.
    pub began: u64,
    /// Keeps a second job on this host out.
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
pub fn open(workflow: Owner, folder: &Path, may_resume: bool) -> Result<Opened, String> {
    let (path, shown) = (folder.join(HEADER), folder.display());
    let cannot = |error| unusable(folder, error);
    fs::create_dir_all(folder).map_err(cannot)?;
    let mut file =
        File::options().read(true).append(true).create(true).open(&path).map_err(cannot)?;
    let last_run = || Ok(files(folder)?.last().map_or(0, |(run, ..)| *run));
    let Some(lease) = Lease::take(folder, &file, last_run).map_err(cannot)? else {
        return Err(format!("another job is using the journal `{shown}`"));
    };
    let began = read_header(workflow, folder, &mut file, may_resume);
    Ok(Opened { began: began.inspect_err(|_| lease.release())?, lease, lock: file })
}

fn unusable(folder: &Path, error: io::Error) -> String {
    format!("cannot use `{}` as the journal: {error}", folder.display())
}

/// Writes one if the journal is new. Gives the time from which logs are kept.
fn read_header(
    workflow: Owner,
    folder: &Path,
    file: &mut File,
    may_resume: bool,
) -> Result<u64, String> {
    let (shown, cannot) = (folder.display(), |error| unusable(folder, error));
    let mut text = String::new();
    file.read_to_string(&mut text).map_err(cannot)?;
    if text.is_empty() && files(folder).map_err(cannot)?.is_empty() {
        if may_resume {
            crate::diagnostics::status::say_as(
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

fn launched() -> u64 {
    let since = crate::diagnostics::status::launched().duration_since(SystemTime::UNIX_EPOCH);
    since.unwrap_or_default().as_nanos() as u64
}

fn header(workflow: Owner) -> String {
    let (name, began, uses) = (workflow.name, launched(), workflow.callables.join(" "));
    format!("{TITLE} {VERSION}\nworkflow {name}\nbegan {began}\nuses {uses}\n")
}

/// The time from which logs are kept, if `text` is the header of a journal of this workflow.
fn check(workflow: Owner, text: &str) -> Result<u64, String> {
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
    let (name, uses) = (field("workflow")?, field("uses")?);
    if name != workflow.name {
        return Err(format!("belongs to the workflow `{name}`, not to `{}`", workflow.name));
    } else if !uses.is_empty() && !uses.split(' ').any(|used| workflow.callables.contains(&used)) {
        return Err(format!(
            "belongs to another workflow named `{name}`, which has none of this one's steps and puppets, but: {uses}"
        ));
    }
    // Records of format 1 do not name their logs, so all that its runs have written are kept.
    if version != "1" {
        return Ok(launched());
    }
    field("began")?
        .parse()
        .map_err(|_| format!("is damaged: its file `{HEADER}` has no valid time"))
}
