//! Checks, before any item of a fan starts, that its programs exist and that no two items share a folder.

use crate::diagnostics::failure::{Outcome, bail};
use crate::process::find_program;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// What one item needs.
#[derive(Default)]
pub struct Needs {
    /// What no other item may use, each with the word for it in a message.
    paths: Vec<(&'static str, PathBuf)>,
    programs: Vec<String>,
}

impl Needs {
    /// The item has this folder to itself.
    pub fn workdir(&mut self, path: String) {
        self.paths.push(("`workdir`", path.into()));
    }

    /// The item writes the file `name` in `folder`.
    pub fn file(&mut self, folder: String, name: String) {
        self.paths.push(("file", Path::new(&folder).join(name)));
    }

    /// The item runs this program.
    pub fn program(&mut self, name: String) {
        self.programs.push(name);
    }
}

/// Checks the needs that `describe` gives for each item. If that fails, the item reports it in its turn.
pub fn expect_needs(items: Range<i64>, describe: &dyn Fn(i64, &mut Needs) -> Outcome) -> Outcome {
    let here = std::env::current_dir().unwrap_or_default();
    let needs_of = |item| {
        let mut needs = Needs::default();
        let _ = describe(item, &mut needs);
        needs
    };
    // Only digests are kept, so that a long table takes little memory here.
    let mut digests = Vec::new();
    let mut found = Vec::new();
    for item in items.clone() {
        let Needs { paths, programs } = needs_of(item);
        if programs != found {
            for name in &programs {
                find_program(name.as_ref(), &[])
                    .map_err(|failure| failure.within(format_args!("item {item} of the fan")))?;
            }
            found = programs;
        }
        let mut own: Vec<_> = paths.iter().map(|(_, path)| digest(&here, path)).collect();
        own.sort_unstable();
        own.dedup();
        digests.extend(own);
    }
    digests.sort_unstable();
    let repeated: Vec<_> = digests.windows(2).filter(|pair| pair[0] == pair[1]).collect();
    if repeated.is_empty() {
        return Ok(());
    }
    let mut owners = foldhash::HashMap::default();
    for item in items {
        for (what, path) in needs_of(item).paths {
            let digest = digest(&here, &path);
            if repeated.binary_search_by_key(&digest, |pair| pair[0]).is_ok()
                && let first = *owners.entry(normal(&here, &path)).or_insert(item)
                && first != item
            {
                let path = path.display();
                bail!(
                    "items {first} and {item} of the fan would share the {what} `{path}`; give each a `workdir` of its own, with a `$name` that differs between them"
                );
            }
        }
    }
    Ok(())
}

fn digest(here: &Path, path: &Path) -> u64 {
    xxhash_rust::xxh3::xxh3_64(normal(here, path).as_os_str().as_bytes())
}

/// The absolute form of a path that may not exist yet.
fn normal(here: &Path, path: &Path) -> PathBuf {
    let mut normal = here.to_owned();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = normal.pop(),
            part => normal.push(part),
        }
    }
    normal
}
