//! Tells a program's sources from what its build has made.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Whether a compiler, a linker or a build tool writes such files.
pub fn is_product(path: &Path) -> bool {
    const EXTENSIONS: [&str; 11] =
        ["o", "a", "so", "lo", "la", "mod", "smod", "d", "Po", "Plo", "gch"];
    match path.extension().and_then(|extension| extension.to_str()) {
        Some(extension) if EXTENSIONS.contains(&extension) => true,
        None | Some("x" | "exe" | "out") => {
            path.metadata().is_ok_and(|file| file.mode() & 0o100 != 0)
        }
        _ => false,
    }
}

/// Gathers all that is not a product, since a build may read files that no compiler sees, such as a
/// generator's input. Returns false if there are so many that the build's own check is quicker.
pub fn sources_below(folder: &Path, cache: &Path, found: &mut Vec<PathBuf>) -> bool {
    const MOST: usize = 20_000;
    let entries = folder.read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let path = entry.path();
        if found.len() > MOST {
            return false;
        } else if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend((path.to_str().is_some() && !is_product(&path)).then_some(path));
        } else if !cache.starts_with(&path) && !sources_below(&path, cache, found) {
            return false;
        }
    }
    true
}
