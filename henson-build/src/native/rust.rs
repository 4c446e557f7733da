//! Compiles a puppet in Rust as the program that it is, with a standard library of its own.
//! So `std::env::args` and `std::process::exit` mean the puppet's, as they do in C.

use super::{Build, RustTools};
use crate::cache;
use crate::toolchain::rustc::CODE_MODEL;
use crate::toolchain::tool;
use henson_core::diagnostic::Diagnostic;
use henson_core::ir::Puppet;
use henson_project::error::Result;
use henson_project::sources::{Language, SourceFile};
use std::path::{Path, PathBuf};

impl Build<'_> {
    /// The objects and libraries that rustc would link, but for the runtime.
    pub(super) fn rust_program(
        &self,
        puppet: &Puppet,
        files: &[SourceFile],
        folder: &Path,
        (rustc, crates): RustTools,
    ) -> Result<Vec<PathBuf>> {
        let sources: Vec<_> = files.iter().filter(|file| file.language == Language::Rust).collect();
        let Some(root) =
            sources.iter().find(|file| sources.len() == 1 || file.name.ends_with("main.rs"))
        else {
            let error = Diagnostic::new(
                puppet.name.span,
                format!("`{}` has several sources in Rust, and none is main.rs", puppet.name.value),
            );
            return Err(error
                .help("list only the one with `fn main`; its `mod` lines find the others")
                .into());
        };
        let out = folder.join("rust");
        let mut command = rustc.command();
        command.args([
            "--crate-name=puppet",
            "--edition=2021",
            CODE_MODEL,
            "-Csave-temps",
            "-Ccodegen-units=1",
            "-Clinker=true",
            "-Clinker-flavor=gcc",
        ]);
        command.args(["--emit=link,dep-info", "--print=link-args"]).arg(if self.is_debug {
            "-g"
        } else {
            "-Copt-level=3"
        });
        command.args(crates.arguments()).arg("--out-dir").arg(&out).arg(&root.path);
        cache::remember(&folder.join("rust.json"), (rustc, tool::identity(&command)), || {
            let _ = std::fs::remove_dir_all(&out);
            cache::folder(out.clone())?;
            let line = self.toolchain.compile(&mut command, &root.name.display().to_string())?;
            let is_input = |path: &PathBuf| {
                let is_runtime =
                    crates.named.iter().any(|(name, library)| name == "henson" && library == path);
                path.extension().is_some_and(|form| form == "o" || form == "rlib")
                    && !is_runtime
                    && path.is_file()
            };
            // The line is in Rust's debug form: each word between quotes.
            let path = |word: &str| {
                word.replace("\\'", "'").replace("\\\"", "\"").replace("\\\\", "\\").into()
            };
            let inputs = line.split("\" \"").map(path).filter(is_input).collect();
            let libraries = crates.named.iter().map(|(_, library)| library.clone());
            Ok((
                inputs,
                cache::prerequisites(&out.join("puppet.d"), folder)
                    .into_iter()
                    .chain(libraries)
                    .collect(),
            ))
        })
    }
}
