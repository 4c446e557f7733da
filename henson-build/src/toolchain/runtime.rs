//! The runtime's sources, which this crate carries.

use super::declarations;
use crate::cache::{self, Cache};
use henson_project::error::Result;
use std::path::PathBuf;

include!(concat!(env!("OUT_DIR"), "/packed.rs"));

/// Unpacks the sources into the cache with the headers that are generated for them, if they are not
/// there, and returns their folder.
pub fn unpack(cache: &Cache) -> Result<PathBuf> {
    let generated = declarations::files();
    let folder = cache.entry("runtime", (DIGEST, &generated))?;
    let generated = generated.iter().map(|(name, text)| (*name, text.as_bytes()));
    let mut files = FILES.iter().copied().chain(generated);
    // Every file is checked, since clusters purge their scratch space file by file.
    let is_there = |(name, content): (&str, &[u8])| {
        folder.join(name).metadata().is_ok_and(|file| file.len() == content.len() as u64)
    };
    if !files.clone().all(is_there) {
        let _lock = cache::lock(&folder)?;
        files.try_for_each(|(name, content)| cache::write(&folder.join(name), content))?;
    }
    Ok(folder)
}
