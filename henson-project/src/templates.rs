//! Reads the files of `templates`, which become part of the executable.

use henson_core::ir::Workflow;
use std::fs;
use std::path::{Path, PathBuf};

/// The most bytes that a template may have.
const LARGEST: u64 = 16 << 20;

/// Reads the template `name` of the workflow whose file is at `workflow`.
pub fn read(workflow: &Path, name: &str) -> Result<Vec<u8>, String> {
    let path = workflow.with_file_name("").join(name);
    let file = fs::metadata(&path).map_err(|error| error.to_string())?;
    if !file.is_file() {
        return Err("it is not a file".into());
    } else if file.len() > LARGEST {
        return Err(format!(
            "it is larger than {} MiB; list such a file in `inputs`",
            LARGEST >> 20
        ));
    }
    fs::read(path).map_err(|error| error.to_string())
}

/// The templates that `workflow`, whose file is at `path`, has read. A change to one needs a new build.
pub fn paths(workflow: &Workflow, path: &Path) -> Vec<PathBuf> {
    let files = workflow.launches().flat_map(|launch| &launch.templates);
    let names = files.map(|file| &file.path.value).filter(|name| !name.is_empty());
    names.map(|name| path.with_file_name("").join(name)).collect()
}
