//! Copies what an external build has linked into the cache, where its next run cannot change it.

use super::history::BuildOutcome;
use super::recorder::Recorder;
use crate::cache;
use crate::native::seal;
use crate::toolchain::libraries::Library;
use crate::toolchain::tool;
use henson_project::error::{Context, Result};
use henson_project::sources::Language;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// The program or library that a build has made.
#[derive(Serialize, Deserialize)]
pub struct Product {
    /// The code that the build has compiled, as one object or as archives.
    pub files: Vec<PathBuf>,
    /// The other libraries on its link line, as `libs` has them.
    pub libs: Vec<String>,
}

/// A link line, taken apart.
#[derive(Default)]
struct ParsedLink {
    /// The build's own objects and archives, with the options that bear on them.
    local_arguments: Vec<OsString>,
    inputs: Vec<PathBuf>,
    libs: Vec<String>,
    /// The outputs of the links that have been added.
    added: Vec<PathBuf>,
}

impl Product {
    /// Copies what the build made into the cache. Also returns the files that it came from.
    pub(super) fn copy_out(
        recorder: &Recorder,
        outcome: &BuildOutcome,
    ) -> Result<(Self, Vec<PathBuf>)> {
        let product = outcome.products[0].canonicalize().unwrap_or(outcome.products[0].clone());
        if product.extension().is_some_and(|extension| extension == "a") {
            let copy = |(index, archive): (usize, &PathBuf)| {
                let kept = recorder.entry.join(format!("library{index}.a"));
                replace_atomically(&kept, (), std::slice::from_ref(archive), |new| {
                    fs::copy(archive, new).cannot("read", archive).map(drop)
                })
            };
            let files = outcome.products.iter().enumerate().map(copy).collect::<Result<_>>()?;
            return Ok((Self { files, libs: Vec::new() }, outcome.products.clone()));
        }
        let family = recorder.toolchain.family;
        let mut line = ParsedLink::default();
        if !line.add_link(&product, outcome) {
            return Err(recorder
                .target
                .error(format!("this build does not link its program with {}", family.name))
                .into());
        }
        let file = replace_atomically(
            &recorder.entry.join("program.o"),
            &line.local_arguments,
            &line.inputs,
            |new| {
                // The compiler runs the linker, so that LTO objects become machine code.
                let mut options = vec!["-S", "--undefined=main"];
                if recorder.target.role.is_checked() {
                    options.splice(..1, seal::OWN_SECTIONS);
                } else if recorder.target.is_debug {
                    options.remove(0);
                }
                // A shared library of the build is merged in, and the program's definitions take
                // precedence over its.
                options.extend((line.added.len() > 1).then_some("--allow-multiple-definition"));
                let mut command = family.find(Language::C)?.command();
                command.args([
                    "-r",
                    "-nostdlib",
                    family.lto_to_machine_code_flag,
                    "-Wl,-z,noexecstack",
                ]);
                command
                    .args(options.iter().map(|option| format!("-Wl,{option}")))
                    .arg("-Wl,--start-group");
                command.args(&line.local_arguments).arg("-Wl,--end-group").arg("-o").arg(new);
                tool::run(&mut command, &format!("cannot link `{}`", recorder.target.name.value))
                    .map(drop)
            },
        )?;
        Ok((Self { files: vec![file], libs: line.libs }, line.inputs))
    }
}

/// Makes `file` again if its `inputs` have changed. Another build may be reading it, so it is
/// replaced atomically.
fn replace_atomically(
    file: &Path,
    key: impl std::hash::Hash,
    inputs: &[PathBuf],
    write: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    cache::make(file, key, || {
        let new = file.with_added_extension("new");
        write(&new)?;
        fs::rename(&new, file).cannot("write", file).map(|()| inputs.into())
    })?;
    Ok(file.into())
}

impl ParsedLink {
    /// Adds the link that made `output`. Returns whether the build has such a link.
    fn add_link(&mut self, output: &Path, outcome: &BuildOutcome) -> bool {
        let Some(link) = outcome.history.links.get(output) else { return false };
        if self.added.iter().any(|known| known == output) {
            return true;
        }
        self.added.push(output.into());
        let words = with_joined_values(&link.words);
        let folders = crate::toolchain::libraries::folders(&words, &link.folder);
        for word in &words {
            if let Some(name) = word.strip_prefix("-l") {
                let found = Library::find(name, &folders);
                match found.and_then(|found| found.shared.or(found.archive)) {
                    Some(file) => self.add_file(&file, outcome),
                    None => self.libs.push(word.clone()),
                }
            } else if !word.starts_with('-') {
                self.add_file(&link.folder.join(word), outcome);
            } else if [
                "--whole-archive",
                "--no-whole-archive",
                "--wrap=",
                "--undefined=",
                "--allow-multiple-definition",
                "-zmuldefs",
            ]
            .iter()
            .any(|start| word.starts_with(start))
            {
                self.local_arguments.extend(["-Xlinker".into(), word.into()]);
            }
        }
        true
    }

    fn add_file(&mut self, path: &Path, outcome: &BuildOutcome) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(real) =
            path.canonicalize().ok().filter(|_| !is_start_file(&name) && name != "libhenson.a")
        else {
            return;
        };
        let is_shared = name.ends_with(".so") || name.contains(".so.");
        if is_shared && self.add_link(&real, outcome) {
            // The build's own shared library becomes part of the program.
        } else if is_shared
            || (name.ends_with(".a")
                && !real.starts_with(&outcome.folder)
                && !self.is_in_whole_archive())
        {
            self.libs.push(path.display().to_string());
        } else {
            self.local_arguments.extend(["-Xlinker".into(), real.clone().into()]);
            self.inputs.push(real);
        }
    }

    fn is_in_whole_archive(&self) -> bool {
        let last = self
            .local_arguments
            .iter()
            .rfind(|word| *word == "--whole-archive" || *word == "--no-whole-archive");
        last.is_some_and(|word| word == "--whole-archive")
    }
}

/// Joins each option with the value that follows it.
fn with_joined_values(words: &[String]) -> Vec<String> {
    const WITH_VALUE: &str = "-o -m -z -e -h -T -R -L -l -plugin -dynamic-linker -soname -rpath -rpath-link -Map \
        --version-script --dynamic-list --defsym --exclude-libs --dependency-file";
    let mut rest = words.iter();
    let next = || {
        let word = rest.next()?;
        Some(match word.as_str() {
            "-u" | "--undefined" => format!("--undefined={}", rest.next()?),
            "--wrap" | "-wrap" => format!("--wrap={}", rest.next()?),
            _ if WITH_VALUE.split_whitespace().any(|known| known == word) => {
                format!("{word}{}", rest.next()?)
            }
            _ => word.clone(),
        })
    };
    std::iter::from_fn(next).collect()
}

/// Whether `name` is one of the C runtime's start files, of which the executable has its own.
/// `crtfastmath.o` does not count, since it changes the program's results.
fn is_start_file(name: &str) -> bool {
    let stem = name
        .trim_start_matches(['S', 'g', 'r'])
        .strip_prefix("crt")
        .and_then(|rest| rest.strip_suffix(".o"));
    stem.is_some_and(|stem| {
        ["1", "i", "n"].contains(&stem)
            || ["begin", "end", "offload"].iter().any(|start| stem.starts_with(start))
    })
}
