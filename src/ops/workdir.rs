//! The files that a program finds in its folder, and those that it must leave there.

use super::start::{Start, WrittenFile, cannot};
use crate::diagnostics::failure::{Outcome, bail};
use crate::files::{self, Access};
use crate::system::words;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The `outputs` of a run, each with its state before the run.
pub(crate) struct Outputs(Vec<(PathBuf, Option<Version>)>);

/// What changes whenever a file is written: its inode, and the time of its last change.
type Version = (u64, i64, i64);

/// Writes the `templates` and links the `inputs` of `start`.
pub(crate) fn prepare(start: &Start) -> Outcome<Outputs> {
    if !start.has_files() {
        return Ok(Outputs(Vec::new()));
    }
    let folder = start.create_folder()?.unwrap_or_default();
    let mut placed = Vec::new();
    let mut place = |name: &Path| {
        let path = folder.join(name);
        if placed.contains(&path) {
            bail!("two of its `inputs` and `templates` would both be `{}`", path.display());
        }
        placed.push(path.clone());
        Ok(path)
    };
    for input in words::each(&start.inputs).map(Path::new) {
        let source =
            fs::canonicalize(input).map_err(|error| cannot("find the input", input, error))?;
        files::command::will_use(input, Access::Read);
        if let Some(name) = input.file_name().filter(|_| start.workdir.is_some()) {
            link(&source, &place(name.as_ref())?)?;
        }
    }
    for file in &start.templates {
        write(file, &place(file.name.as_ref())?)?;
    }
    let outputs = words::each(&start.outputs).map(|name| folder.join(name));
    Ok(Outputs(outputs.map(|path| (path.clone(), earlier_version(&path))).collect()))
}

/// Makes `place` a link to `source`, which is canonical. The link is relative, so it stays right
/// if the project is moved or copied.
fn link(source: &Path, place: &Path) -> Outcome {
    if fs::canonicalize(place).is_ok_and(|target| target == source) {
        return Ok(());
    } else if fs::symlink_metadata(place).is_ok_and(|file| !file.is_symlink()) {
        bail!("`{}` is in the way of the link to that input; remove it", place.display());
    }
    let make = || {
        let folder = fs::canonicalize(Path::new(".").join(place).with_file_name(""))?;
        let shared = folder.iter().zip(source).take_while(|(own, other)| own == other).count();
        let up = folder.iter().skip(shared).map(|_| "..".as_ref());
        let target: PathBuf = up.chain(source.iter().skip(shared)).collect();
        let _ = fs::remove_file(place);
        symlink(target, place)
    };
    match make() {
        // Each rank of a group runs a command, and another may just have made the link.
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(cannot("link", place, error)),
        _ => Ok(()),
    }
}

/// The file replaces what was at `path`, so nothing is written through a link.
fn write(file: &WrittenFile, path: &Path) -> Outcome {
    let is_template = |size| {
        fs::symlink_metadata(path).is_ok_and(|found| found.len() == size)
            && files::unwatched(|| fs::read(path)).is_ok_and(|text| file.is_made_from(&text))
    };
    if file.template_size.is_some_and(is_template) {
        bail!("`{}` is the template itself, and would be overwritten", path.display());
    }
    files::create_whole(path, |new| new.write_all(&file.text))
        .map_err(|error| cannot("write", path, error))
}

fn version(path: &Path) -> io::Result<Version> {
    fs::metadata(path).map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
}

/// An earlier run's file is left in place, since this run may read it, or fail.
fn earlier_version(path: &Path) -> Option<Version> {
    files::command::will_use(path, Access::Update);
    let (_, seconds, nanos) = version(path).ok().filter(|_| path.is_file())?;
    // A write within the same tick of the file system's clock would not show.
    let tick = if nanos == 0 { Duration::from_secs(1) } else { files::logs::TICK };
    let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanos as u32);
    std::thread::sleep(tick.saturating_sub(changed.elapsed().unwrap_or_default()));
    version(path).ok()
}

impl Outputs {
    /// Fails unless the run has written them all.
    pub fn expect(&self) -> Outcome {
        for (path, before) in &self.0 {
            let shown = path.display();
            // Opening a file is what makes NFS show another host's changes to it.
            let _ = path.is_file().then(|| files::unwatched(|| File::open(path)));
            match version(path).ok() {
                None => bail!("it has ended without writing its output `{shown}`"),
                now if now == *before => bail!(
                    "it has ended without writing its output `{shown}`, which is from an earlier run"
                ),
                _ => files::command::will_use(path, Access::Update),
            }
        }
        Ok(())
    }
}
