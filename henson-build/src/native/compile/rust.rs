//! Compiles Rust programs but does not link them. rustc runs `glue/record_linker.sh` in place of
//! the linker, and Henson later links what that has saved.

use crate::cache;
use crate::native::{Build, RustTools};
use crate::toolchain::rustc::CODE_MODEL;
use crate::toolchain::tool;
use henson_core::diagnostic::Diagnostic;
use henson_core::ir::Puppet;
use henson_project::error::{Context, Result};
use henson_project::sources::{Language, SourceFile};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// What rustc would have linked.
#[derive(Serialize, Deserialize)]
pub struct UnlinkedCrate {
    /// The arguments that rustc has given the linker, but for the output.
    pub words: Vec<String>,
    /// The environment variables that `env!` has read, with their values.
    variables: Vec<(String, Option<String>)>,
}

impl UnlinkedCrate {
    /// The objects and Rust libraries among the arguments.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let files = self.words.iter().filter(|word| word.starts_with('/')).map(PathBuf::from);
        files.filter(|file| {
            file.extension().is_some_and(|extension| extension == "o" || extension == "rlib")
        })
    }
}

impl Build<'_> {
    /// Compiles the crate `name`, which the user knows as `what`, from `root` with more `flags`.
    pub fn unlinked_crate(
        &self,
        (name, what): (&str, &str),
        root: &Path,
        flags: &[String],
        folder: &Path,
        (rustc, crates): RustTools,
    ) -> Result<UnlinkedCrate> {
        let out = folder.join("rust");
        let linker = folder.join("linker");
        let kept = out.join("kept");
        let mut command = rustc.command();
        command.args(["--crate-name", name, "--emit=link,dep-info", CODE_MODEL]).args(flags);
        command.arg(if self.is_debug { "-g" } else { "-Copt-level=3" }).args(crates.arguments());
        command.arg(format!("-Clinker={}", linker.display())).arg("-Clinker-flavor=gcc");
        command.env("HENSON_KEPT", &kept).arg("--out-dir").arg(&out).arg(root);
        let record = folder.join("rust.json");
        let has_changed = |(name, value): &(String, _)| env::var(name).ok() != *value;
        if cache::load::<UnlinkedCrate>(&record)
            .is_some_and(|old| old.variables.iter().any(has_changed))
        {
            let _ = fs::remove_file(&record);
        }
        cache::remember(&record, (rustc, tool::identity(&command)), || {
            let _ = fs::remove_dir_all(&out);
            cache::folder(kept.clone())?;
            let script = self.toolchain.runtime.join("glue/record_linker.sh");
            cache::write_script(&linker, fs::read(&script).cannot("read", &script)?)?;
            self.toolchain.compile(&mut command, what)?;

            let list = kept.join("words");
            let text = fs::read_to_string(&list).cannot("read", &list)?;
            let mut words: Vec<_> = text.split_terminator('\0').map(String::from).collect();
            if let Some(at) = words.iter().position(|word| word == "-o") {
                words.drain(at..at + 2);
            }
            for word in words.iter_mut().filter(|word| word.ends_with(".o")) {
                let copy = kept.join(Path::new(word).file_name().unwrap_or_default());
                *word = copy.display().to_string();
            }
            let rules = out.join(name).with_extension("d");
            let variables = variables(&fs::read_to_string(&rules).cannot("read", &rules)?);
            let libraries = crates.named.iter().map(|(_, library)| library.clone());
            let inputs = cache::prerequisites(&rules, folder).into_iter().chain(libraries);
            Ok((UnlinkedCrate { words, variables }, inputs.collect()))
        })
    }

    /// A puppet's objects and libraries, but for the runtime. It has a standard library of its own,
    /// so `std::env::args` and `std::process::exit` mean the puppet's, as they do in C.
    pub fn rust_program(
        &self,
        puppet: &Puppet,
        files: &[SourceFile],
        folder: &Path,
        tools: RustTools,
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
        let flags = ["--edition=2021", "-Ccodegen-units=1"].map(String::from);
        let what = root.name.to_string_lossy();
        let unlinked_crate =
            self.unlinked_crate(("puppet", &what), &root.path, &flags, folder, tools)?;
        let runtime = tools.1.named.iter().find(|(name, _)| name == "henson");
        Ok(unlinked_crate
            .files()
            .filter(|file| runtime.is_none_or(|(_, runtime)| runtime != file))
            .collect())
    }
}

/// The variables that rustc's `rules` name, as they are now.
fn variables(rules: &str) -> Vec<(String, Option<String>)> {
    let names = rules.lines().filter_map(|line| line.strip_prefix("# env-dep:")?.split('=').next());
    names.map(|name| (name.into(), env::var(name).ok())).collect()
}
