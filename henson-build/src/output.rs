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
            // The ELF type, at byte 16, is 1 for an object file.
            18 if start.starts_with(b"\x7fELF") && start[16] != 1 => return Ok(()),
            _ => format!("{shown} exists, and is no executable"),
        },
        Err(_) => return Ok(()),
    };
    Err(Error::new(problem).help("give the executable another name with `-o`"))
}

/// Replaces `target`, unless a record in `folder` shows that it was made with this `key` from files
/// that have not changed. `write` makes the executable at the path that it is given, and returns
/// the files that it read.
///
/// The replacement is atomic, so the file is never half written and a running job keeps the old
/// one.
pub fn install(
    target: &Path,
    folder: &Path,
    key: impl Hash,
    write: impl FnOnce(&Path) -> Result<Vec<PathBuf>>,
) -> Result<()> {
    let absolute = std::path::absolute(target).cannot("write", target)?;
    let name = cache::digest((folder, &absolute));
    cache::make_with_record(&absolute, &folder.join(format!("{name}.made")), key, || {
        let partial = absolute.with_file_name(format!(".henson-{name}.partial"));
        // Try to write first, since the linker's error would name the temporary file.
        fs::create_dir_all(absolute.parent().unwrap_or(&absolute))
            .and_then(|()| fs::write(&partial, ""))
            .and_then(|()| fs::remove_file(&partial))
            .cannot("write", target)?;
        let inputs = write(&partial).and_then(|inputs| {
            fs::rename(&partial, &absolute).cannot("write", target).map(|()| inputs)
        });
        let _ = fs::remove_file(&partial);
        inputs
    })
}
