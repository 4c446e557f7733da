//! The Rust compiler.

use super::tool::{self, Tool};
use henson_project::error::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Code that is not position-independent can link any prebuilt object, and reads a thread-local
/// variable in one load.
pub const CODE_MODEL: &str = "-Crelocation-model=static";

#[derive(Hash)]
pub struct Rustc {
    tool: Tool,
    version: String,
    pub host: String,
    /// Its working folder, which keeps a project's `rust-toolchain` file from choosing another
    /// version for some calls.
    folder: PathBuf,
}

impl Rustc {
    pub fn within(folder: &Path) -> Result<Self> {
        let mut rustc = Self {
            tool: rust_tool("rustc")?,
            version: String::new(),
            host: String::new(),
            folder: folder.into(),
        };
        rustc.version = String::from_utf8_lossy(
            &tool::run(rustc.command().arg("-vV"), "cannot run rustc")?.stdout,
        )
        .into();
        rustc.host = rustc
            .version
            .lines()
            .find_map(|line| line.strip_prefix("host: "))
            .unwrap_or_default()
            .into();
        let numbers = |text: &str| -> Vec<u32> {
            text.split(['.', ' ', '-']).filter_map(|part| part.parse().ok()).take(2).collect()
        };
        if numbers(rustc.name()) < numbers(env!("CARGO_PKG_RUST_VERSION")) {
            let message =
                format!("{} is older than {}", rustc.name(), env!("CARGO_PKG_RUST_VERSION"));
            return Err(Error::new(message).help("rustup update stable"));
        }
        Ok(rustc)
    }

    /// Its version, such as "rustc 1.95.0 (59807616e 2026-04-14)".
    pub fn name(&self) -> &str {
        self.version.lines().next().unwrap_or_default()
    }

    /// The arguments with which the C compiler links by the lld that comes with Rust, where one
    /// does. For a static MPI it is several times as fast as the system's linker.
    pub fn fast_linker(&self) -> Result<Vec<String>> {
        let answer = tool::run(self.command().arg("--print=target-libdir"), "cannot run rustc")?;
        let libraries = PathBuf::from(String::from_utf8_lossy(&answer.stdout).trim_end());
        let folder = libraries.with_file_name("bin/gcc-ld");
        // The last option keeps the sections that are found only through `__start_NAME`.
        let options = "-Wl,--error-limit=0,-z,nostart-stop-gc";
        let words = [format!("-B{}", folder.display()), "-fuse-ld=lld".into(), options.into()];
        Ok(if folder.join("ld.lld").is_file() { words.into() } else { Vec::new() })
    }

    pub fn command(&self) -> Command {
        let mut command = self.tool.command();
        command.current_dir(&self.folder);
        command
    }
}

pub fn rust_tool(name: &str) -> Result<Tool> {
    Tool::find(name, "rustup").map_err(|_| {
        Error::new(format!("`{name}` is needed, but is not on the path"))
            .help("install Rust with rustup, then: rustup default stable")
    })
}
