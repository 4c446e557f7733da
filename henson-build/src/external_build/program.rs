//! What a build has linked, taken out of its reach.

use super::history::Outcome;
use super::recorder::Watch;
use crate::cache;
use crate::native::seal;
use crate::toolchain::libraries::Library;
use crate::toolchain::{plain_compiler, tool};
use henson_project::error::{Context, Result};
use henson_project::sources::Language;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Serialize, Deserialize)]
pub struct Program {
    /// Its own code: one object, or archives.
    pub files: Vec<PathBuf>,
    /// The other libraries on its link line, as `libs` has them.
    pub libs: Vec<String>,
}

/// A link line, taken apart.
#[derive(Default)]
struct Line {
    /// The build's own objects and archives, with the options that bear on them.
    own: Vec<OsString>,
    inputs: Vec<PathBuf>,
    libs: Vec<String>,
    /// The outputs of the links that it holds.
    followed: Vec<PathBuf>,
}

impl Program {
    /// Copies what the build made into the cache. Also returns the files that it came from.
    pub(super) fn take(watch: &Watch, outcome: &Outcome) -> Result<(Self, Vec<PathBuf>)> {
        let product = outcome.products[0].canonicalize().unwrap_or(outcome.products[0].clone());
        if product.extension().is_some_and(|form| form == "a") {
            let copy = |(index, archive): (usize, &PathBuf)| {
                let kept = watch.entry.join(format!("library{index}.a"));
                replace(&kept, (), std::slice::from_ref(archive), |new| {
                    fs::copy(archive, new).cannot("read", archive).map(drop)
                })
            };
            let files = outcome.products.iter().enumerate().map(copy).collect::<Result<_>>()?;
            return Ok((Self { files, libs: Vec::new() }, outcome.products.clone()));
        }
        let mut line = Line::default();
        if !line.follow(&product, outcome) {
            return Err(watch
                .target
                .error("this build does not link its program with GCC".into())
                .into());
        }
        let file = replace(&watch.entry.join("program.o"), &line.own, &line.inputs, |new| {
            // By way of the compiler, which turns intermediate code into machine code.
            let mut options = vec!["-S", "--undefined=main"];
            if watch.target.role.is_checked() {
                options.splice(..1, seal::OWN_SECTIONS);
            } else if watch.target.is_debug {
                options.remove(0);
            }
            // A program's definition hides that of its shared library.
            options.extend((line.followed.len() > 1).then_some("--allow-multiple-definition"));
            let mut command = plain_compiler(Language::C)?.command();
            command.args(["-r", "-nostdlib", "-flinker-output=nolto-rel", "-Wl,-z,noexecstack"]);
            command
                .args(options.iter().map(|option| format!("-Wl,{option}")))
                .arg("-Wl,--start-group");
            command.args(&line.own).arg("-Wl,--end-group").arg("-o").arg(new);
            tool::run(&mut command, &format!("cannot link `{}`", watch.target.name.value)).map(drop)
        })?;
        Ok((Self { files: vec![file], libs: line.libs }, line.inputs))
    }
}

/// Makes `file` again if its `inputs` have changed, at one stroke: another build may be reading it.
fn replace(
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

impl Line {
    /// Adds the link that made `output`, if the build has one.
    fn follow(&mut self, output: &Path, outcome: &Outcome) -> bool {
        let Some(link) = outcome.history.links.get(output) else { return false };
        if self.followed.iter().any(|known| known == output) {
            return true;
        }
        self.followed.push(output.into());
        let words = joined(&link.words);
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
                self.own.extend(["-Xlinker".into(), word.into()]);
            }
        }
        true
    }

    fn add_file(&mut self, path: &Path, outcome: &Outcome) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(real) =
            path.canonicalize().ok().filter(|_| !is_start_file(&name) && name != "libhenson.a")
        else {
            return;
        };
        let is_shared = name.ends_with(".so") || name.contains(".so.");
        if is_shared && self.follow(&real, outcome) {
            // The build's own shared library becomes part of the program.
        } else if is_shared
            || (name.ends_with(".a") && !real.starts_with(&outcome.folder) && !self.is_whole())
        {
            self.libs.push(path.display().to_string());
        } else {
            self.own.extend(["-Xlinker".into(), real.clone().into()]);
            self.inputs.push(real);
        }
    }

    fn is_whole(&self) -> bool {
        let last = self
            .own
            .iter()
            .rfind(|word| *word == "--whole-archive" || *word == "--no-whole-archive");
        last.is_some_and(|word| word == "--whole-archive")
    }
}

/// The words, with each option and its value as one.
fn joined(words: &[String]) -> Vec<String> {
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

/// The executable has its own. `crtfastmath.o` is not among these: it changes the program's results.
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
