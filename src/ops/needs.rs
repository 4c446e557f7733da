//! Checks, before any item of a fan starts, that its programs exist and that each item has a folder of its own.

use super::table::RowId;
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
    /// Each is a folder, and a `workdir` that must be inside it.
    nested: Vec<[PathBuf; 2]>,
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

    /// The `workdir` at `path` must be inside the last folder that its `start` names, if that names one.
    pub fn inside(&mut self, start: String, path: String) {
        self.nested.extend(start.rfind('/').map(|end| [start[..=end].into(), path.into()]));
    }

    /// The item runs this program.
    pub fn program(&mut self, name: String) {
        self.programs.push(name);
    }
}

/// Checks the needs that `describe` gives for each item. If that fails, the item reports it in its turn.
/// `row_ids` is empty unless the items are a table's rows.
pub fn expect_needs(
    items: Range<i64>,
    row_ids: &[u64],
    describe: &dyn Fn(i64, &mut Needs) -> Outcome,
) -> Outcome {
    let here = std::env::current_dir().unwrap_or_default();
    let name_of = |item| RowId::name_of(item, row_ids, "fan");
    let needs_of = |item| {
        let mut needs = Needs::default();
        let _ = describe(item, &mut needs);
        needs
    };
    // Only digests are kept, so that a long table takes little memory here.
    let mut digests = Vec::new();
    let mut found = Vec::new();
    for item in items.clone() {
        let Needs { paths, programs, nested } = needs_of(item);
        for [folder, path] in nested {
            let own = normal(&here, &path);
            if !own.parent().is_some_and(|parent| parent.starts_with(normal(&here, &folder))) {
                bail!(
                    "{}: the `workdir` `{}` would be no folder inside `{}`; give the case another name",
                    name_of(item),
                    path.display(),
                    folder.display()
                );
            }
        }
        if programs != found {
            for name in &programs {
                find_program(name.as_ref(), &[])
                    .map_err(|failure| failure.within(format_args!("{}", name_of(item))))?;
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
                let both = match row_ids {
                    [] => format!("items {first} and {item} of the fan"),
                    ids => {
                        let [first, second] =
                            [first, item].map(|at| RowId(ids[at as usize]).line());
                        format!("rows {first} and {second} of the table")
                    }
                };
                bail!(
                    "{both} would share the {what} `{path}`; give each a `workdir` of its own, with a `$name` that differs between them"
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
