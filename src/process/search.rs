//! Finds the file that a program's name stands for.

use crate::diagnostics::failure::{Outcome, bail};
use crate::system::sync::lock;
use crate::system::words;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::sync::Mutex;

/// The absolute path of a program. A name with no `/` is looked for on `PATH`, which `variables`
/// may override. As in a shell, each such name is looked for once.
pub(crate) fn find_program(name: &OsStr, variables: &[u8]) -> Outcome<PathBuf> {
    static FOUND: Mutex<BTreeMap<[OsString; 2], PathBuf>> = Mutex::new(BTreeMap::new());
    let shown = name.display();
    if name.as_bytes().contains(&b'/') {
        match path::absolute(name) {
            Ok(path) if is_program(&path) => return Ok(path),
            Ok(path) if path.is_file() => bail!("cannot run `{shown}`: it is not executable"),
            _ => bail!("cannot run `{shown}`: there is no such file"),
        }
    }
    let folders = words::value_of(b"PATH", variables).map(OsString::from);
    let folders = folders.or_else(|| std::env::var_os("PATH")).unwrap_or("/bin:/usr/bin".into());
    let search = [name.into(), folders];
    let mut found = lock(&FOUND);
    if let Some(program) = found.get(&search) {
        return Ok(program.clone());
    }
    let candidates = std::env::split_paths(&search[1]).map(|folder| folder.join(name));
    match candidates.flat_map(path::absolute).find(|path| is_program(path)) {
        Some(program) => Ok(found.entry(search).or_insert(program).clone()),
        None if is_program(Path::new(name)) => {
            bail!(
                "cannot run `{shown}`: it is not on `PATH`; the one in this folder is `./{shown}`"
            )
        }
        None => bail!("cannot run `{shown}`: it is not on `PATH`"),
    }
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
