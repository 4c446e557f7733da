//! Finds the Python that runs a workflow's Python puppets.

use super::tool::Tool;
use henson_project::error::{Error, Result};
use std::path::{Path, PathBuf};

/// The oldest version of Python that has the stable ABI for which the runtime is built.
const OLDEST: [u32; 2] = [3, 9];

const DESCRIBE_ITSELF: &str = "import sys, sysconfig as c
print(sys.executable, *sys.version_info[:2], *map(c.get_config_var, ['LIBDIR', 'LDVERSION']), sys.base_prefix, sep='\\n')";

pub struct Python {
    /// The interpreter. In a virtual environment it is that environment's, not the base
    /// installation's.
    pub tool: Tool,
    pub version: String,
    pub library: PathBuf,
}

impl Python {
    /// Finds the Python that is `chosen`, or else the `python3` on the path.
    pub fn find(chosen: Option<&Path>) -> Result<Self> {
        let tool = match chosen {
            Some(name) => which::which(name).map(Tool::at).map_err(|_| {
                Error::new(format!("`--python {}`: there is no such program", name.display()))
            })?,
            None => Tool::find("python3", "python3-dev")?,
        };
        let answer = tool.query(["-I", "-c", DESCRIBE_ITSELF])?;
        let shown = tool.path.display();
        let [program, major, minor, folder, abi, prefix] = answer.lines().collect::<Vec<_>>()[..]
        else {
            return Err(Error::new(format!("{shown} is no Python")));
        };
        let version = format!("{major}.{minor}");
        if [major, minor].map(|part| part.parse().unwrap_or(0)) < OLDEST || abi.ends_with('t') {
            let error = Error::new(format!(
                "{shown} is Python {abi}, and puppets need 3.9 or later, with the GIL"
            ));
            return Err(error.help("choose another with `--python`"));
        }
        let folders = [folder.into(), Path::new(prefix).join("lib")];
        let names = [".so.1.0", ".so"].map(|extension| format!("libpython{abi}{extension}"));
        let mut files =
            folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        let library = files.find(|file| file.is_file()).ok_or_else(|| {
            Error::new(format!("{shown} has no shared library, {}", names[1])).help(
                "choose another Python with `--python`; on Debian and Ubuntu: sudo apt install python3-dev",
            )
        })?;
        Ok(Self { tool: Tool::at(program.into()), version, library })
    }
}
