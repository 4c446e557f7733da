//! Puts what was built where the user asked for it, and overwrites nothing else of theirs.

use crate::cache;
use henson_project::error::{Context, Error, Result};
use std::fs::{self, File};
use std::hash::Hash;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Checks that `target` is new, empty, or an executable.
pub fn expect_replaceable(target: &Path) -> Result<()> {
    let shown = target.display();
    let mut start = Vec::new();
    let problem = match fs::metadata(target) {
        Ok(file) if file.is_dir() => format!("{shown} is a folder"),
        Ok(file) if !file.is_file() => format!("{shown} is no ordinary file"),
        Ok(_) => match File::open(target)
            .and_then(|file| file.take(18).read_to_end(&mut start))
            .cannot("read", target)?
        {
            0 => return Ok(()),
            // The type after the magic tells an executable from an object.
            18 if start.starts_with(b"\x7fELF") && start[16] != 1 => return Ok(()),
            _ => format!("{shown} exists, and is no executable"),
        },
        Err(_) => return Ok(()),
    };
    Err(Error::new(problem).help("give the executable another name with `-o`"))
}

/// Replaces `target` with the executable that `build` gives, unless it was made with this `key` and
/// the files that `build` also gives have not changed. A record in `folder` remembers that.
///
/// That happens at one stroke, so that it is never half written and a running job keeps its own.
pub fn install(
    target: &Path,
    folder: &Path,
    key: impl Hash,
    build: impl FnOnce() -> Result<(PathBuf, Vec<PathBuf>)>,
) -> Result<()> {
    let whole = std::path::absolute(target).cannot("write", target)?;
    let name = cache::digest((folder, &whole));
    cache::make_with_record(&whole, &folder.join(format!("{name}.made")), key, || {
        let (executable, inputs) = build()?;
        let partial = whole.with_file_name(format!(".henson-{name}.partial"));
        let copied = fs::create_dir_all(whole.parent().unwrap_or(&whole))
            .and_then(|()| fs::copy(&executable, &partial))
            .and_then(|_| fs::rename(&partial, &whole));
        let _ = fs::remove_file(&partial);
        copied.cannot("write", target).map(|()| inputs)
    })
}
