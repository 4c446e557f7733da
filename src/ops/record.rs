//! `record(path, …)`, which adds a row to a CSV file.
//!
//! A row travels as a *message* in [`Stream::Rows`], so it is ordered, sent and journalled as printed
//! text is. Only the process in which that stream ends writes the file. A message is the length of the
//! path, a blank, the path, the header's line, the row's line if there is one, and a NUL.

use super::cells::Cell;
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::diagnostics::status;
use crate::files;
use crate::ordered_output::{self, ON_FATAL_FAILURE};
use crate::output::Stream;
use crate::system::sync::lock;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::sync::{Mutex, OnceLock};

/// The most files that stay open.
const MOST_OPEN: usize = 64;

static FILES: Mutex<RecordFiles> = Mutex::new(RecordFiles {
    unread: Vec::new(),
    real_paths: BTreeMap::new(),
    begun: BTreeMap::new(),
    open: BTreeMap::new(),
    inputs: BTreeSet::new(),
});
/// The first failure to write a row. Nothing catches it, since it may come long after its statement.
static FAILURE: OnceLock<Failure> = OnceLock::new();

struct RecordFiles {
    /// The start of a message whose end has not come yet.
    unread: Vec<u8>,
    /// For each path in a message, the one without links by which the other fields know its file.
    real_paths: BTreeMap<PathBuf, PathBuf>,
    begun: BTreeMap<PathBuf, BegunFile>,
    /// Each has the rows that are about to be written to it.
    open: BTreeMap<PathBuf, (File, Vec<u8>)>,
    /// The files that the workflow has read.
    inputs: BTreeSet<PathBuf>,
}

struct BegunFile {
    header: Vec<u8>,
    has_rows: bool,
    /// Where the file that was there before this run is now.
    former: Option<PathBuf>,
}

/// Adds a row with these `cells`. With none, it only begins the file. Among the ranks of a group or an
/// item, the first one records.
pub fn record(path: &str, header: &str, cells: &[&dyn Cell]) -> Outcome {
    if status::rank() > 0 {
        return Ok(());
    }
    let mut row = String::new();
    for (index, cell) in cells.iter().enumerate() {
        cell.write(&mut row);
        row.push(if index + 1 < cells.len() { ',' } else { '\n' });
    }
    if path.contains('\0') || row.contains('\0') {
        bail!("`record` cannot write text that holds a NUL");
    }
    // The thread that writes the row may be in a puppet's folder by then.
    let path = path::absolute(path).map_err(|error| cannot_record(Path::new(path), error))?;
    let path = files::relative(&path).as_os_str().as_bytes();
    let length = format!("{} ", path.len());
    let message = [length.as_bytes(), path, header.as_bytes(), b"\n", row.as_bytes(), b"\0"];
    ordered_output::write_to(Stream::Rows, &message.concat());
    FAILURE.get().cloned().map_or(Ok(()), Err)
}

fn cannot_record(path: &Path, error: io::Error) -> Failure {
    Failure::new(format_args!("cannot record in `{}`: {error}", shown(path)))
}

fn shown(path: &Path) -> path::Display<'_> {
    path.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(path).display()
}

/// Keeps `record` from replacing a file that the workflow reads.
pub(super) fn protect(path: &str) {
    lock(&FILES).inputs.extend(fs::canonicalize(path));
}

/// Writes the rows in the next `piece` of the stream. A failure ends the job.
pub(crate) fn write_rows(piece: &[u8]) {
    let mut files = lock(&FILES);
    if FAILURE.get().is_none()
        && let Err(failure) = files::unwatched(|| files.take(piece))
    {
        let failure = FAILURE.get_or_init(|| failure);
        ON_FATAL_FAILURE.get().inspect(|end_soon| end_soon(failure));
    }
}

/// At the job's end: removes each former file that the new one repeats, and says where the others are.
pub(crate) fn close() -> Outcome {
    let begun = std::mem::take(&mut lock(&FILES).begun);
    let mut kept = begun.iter().filter_map(|(path, file)| {
        let former = file.former.as_deref()?;
        let is_repeated = files::unwatched(|| starts_with(path, former)).unwrap_or(false);
        (!is_repeated || fs::remove_file(former).is_err()).then_some((shown(path), shown(former)))
    });
    if let Some((path, former)) = kept.next() {
        let others = match kept.count() {
            0 => String::new(),
            count => format!(", and likewise for {count} more files"),
        };
        status::warn(format_args!("what `{path}` held before is now in `{former}`{others}"));
    }
    FAILURE.get().cloned().map_or(Ok(()), Err)
}

/// Whether the file at `path` begins with all that is in the file `start`.
fn starts_with(path: &Path, start: &Path) -> io::Result<bool> {
    let mut lines = BufReader::new(File::open(path)?).split(b'\n');
    for line in BufReader::new(File::open(start)?).split(b'\n') {
        if lines.next().transpose()? != Some(line?) {
            return Ok(false);
        }
    }
    Ok(true)
}

impl RecordFiles {
    fn take(&mut self, piece: &[u8]) -> Outcome {
        self.unread.extend_from_slice(piece);
        let Some(last) = memchr::memrchr(0, piece) else { return Ok(()) };
        let rest = self.unread.split_off(self.unread.len() - piece.len() + last + 1);
        let messages = std::mem::replace(&mut self.unread, rest);
        let added =
            messages[..messages.len() - 1].split(|&byte| byte == 0).try_for_each(|message| {
                let (path, header, row) = parts(message).expect("`record` has made the message");
                self.add(path, header, row).map_err(|error| cannot_record(path, error))
            });
        self.flush().and(added)
    }

    fn flush(&mut self) -> Outcome {
        for (path, (file, rows)) in self.open.iter_mut().filter(|(_, (_, rows))| !rows.is_empty()) {
            file.write_all(rows).map_err(|error| cannot_record(path, error))?;
            rows.clear();
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, header: &[u8], row: &[u8]) -> io::Result<()> {
        if !self.real_paths.contains_key(path) {
            self.real_paths.insert(path.into(), real_path(&files::absolute(path))?);
        }
        let path = self.real_paths[path].clone();
        if !self.open.contains_key(&path) {
            self.open(&path)?;
        }
        let (file, rows) = self.open.get_mut(&path).expect("it has just been opened");
        let begun = self.begun.get_mut(&path).expect("it has just been begun");
        if begun.header != header && (begun.header.is_empty() || !row.is_empty()) {
            if begun.has_rows {
                let [old, new] =
                    [&begun.header, header].map(|line| String::from_utf8_lossy(line.trim_ascii()));
                return Err(io::Error::other(format!(
                    "its columns are `{old}`, and this row has `{new}`; give each kind of row its own file"
                )));
            } else if !begun.header.is_empty() {
                // The file was begun for a `record` that has not run.
                file.set_len(0)?;
            }
            begun.header = header.into();
            *rows = header.into();
        }
        begun.has_rows |= !row.is_empty();
        rows.extend_from_slice(row);
        Ok(())
    }

    /// Opens `path`. The first time, a file that is there already is moved out of the way.
    fn open(&mut self, path: &Path) -> io::Result<()> {
        if self.open.len() == MOST_OPEN {
            self.flush().map_err(|failure| io::Error::other(failure.to_string()))?;
            self.open.clear();
        }
        let mut file = open_alone(path)?;
        if !self.begun.contains_key(path) {
            if self.inputs.contains(path) {
                return Err(io::Error::other(
                    "the workflow has read it as an input; record in another file",
                ));
            }
            let mut former = None;
            if file.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
                let numbered =
                    (1_u64..).map(|number| path.with_added_extension(number.to_string()));
                former = numbered.into_iter().find(|name| name.symlink_metadata().is_err());
                former.iter().try_for_each(|former| fs::rename(path, former))?;
                file = open_alone(path)?;
            }
            self.begun
                .insert(path.into(), BegunFile { header: Vec::new(), has_rows: false, former });
        }
        self.open.insert(path.into(), (file, Vec::new()));
        Ok(())
    }
}

/// The path, the header's line and the row's line of a message.
fn parts(message: &[u8]) -> Option<(&Path, &[u8], &[u8])> {
    let (length, rest) = message.split_at(memchr::memchr(b' ', message)?);
    let (path, lines) = rest[1..].split_at_checked(str::from_utf8(length).ok()?.parse().ok()?)?;
    let (header, row) = lines.split_at(memchr::memchr(b'\n', lines)? + 1);
    Some((Path::new(OsStr::from_bytes(path)), header, row))
}

/// Makes the file and its folder if need be, and returns its path without links.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    File::options().append(true).create(true).open(path)?;
    // A pipe, as behind `/dev/stdout`, has no such path.
    Ok(fs::canonicalize(path).unwrap_or_else(|_| path.into()))
}

/// Opens `path` to append, unless another process is recording in it. Some file systems have no locks.
fn open_alone(path: &Path) -> io::Result<File> {
    let file = File::options().append(true).create(true).open(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) if file.metadata()?.is_file() => {
            Err(io::Error::other("another job or group is recording in it"))
        }
        _ => Ok(file),
    }
}
