//! What puppets and steps in Python have in common.

use crate::toolchain::Toolchain;
use crate::toolchain::python::Python;
use crate::toolchain::tool;
use henson_project::error::{Context, Result};
use serde_json::json;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Compiles each file that it is given, and says what is wrong as Python would.
const CHECK: &str = "import sys, traceback
for path in sys.argv[1:]:
    try: compile(open(path, 'rb').read(), path, 'exec')
    except (SyntaxError, ValueError) as error: sys.exit(''.join(traceback.format_exception_only(type(error), error)).rstrip())";

/// The settings that `puppets.py` takes, as JSON. `types` are the element types of shared names.
pub fn setup(
    toolchain: &Toolchain,
    name: &str,
    keeps_globals: bool,
    types: BTreeMap<&String, &str>,
) -> String {
    let mpi = toolchain.mpi.as_ref().map(|mpi| if mpi.is_open_mpi { "openmpi" } else { "mpich" });
    json!({ "name": name, "keeps_globals": keeps_globals, "types": types, "mpi": mpi }).to_string()
}

/// Checks the scripts of `owner`. Returns C's initialiser for a list of strings up to a null: the path of
/// `python`, the `setup`, and each script's path and text.
pub fn embedded(python: &Python, setup: &str, paths: &[PathBuf], owner: &str) -> Result<String> {
    let mut command = python.tool.command();
    tool::run(
        command.args(["-I", "-c", CHECK]).args(paths),
        &format!("cannot compile the Python of {owner}"),
    )?;
    let mut parts = vec![python.tool.path.display().to_string().into_bytes(), setup.into()];
    for path in paths {
        parts
            .extend([path.display().to_string().into(), std::fs::read(path).cannot("read", path)?]);
    }
    let parts: String = parts.iter().map(|part| format!("  {},\n", c_literal(part))).collect();
    Ok(format!("{{\n{parts}  0}}"))
}

/// A C string in which every byte is an escape.
pub fn c_literal(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes.iter().map(|byte| format!("\\{byte:o}")).collect::<String>())
}
