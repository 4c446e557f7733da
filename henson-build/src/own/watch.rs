//! Runs a build's tool with GCC watched, and keeps what was seen.

use super::Target;
use crate::cache::{self, Stamps};
use crate::native::alone::Standalone;
use crate::native::{Role, fortran};
use crate::toolchain::Toolchain;
use crate::toolchain::tool::{self, Tool};
use henson_project::error::{Context, Error, Result};
use henson_project::sources::Language;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub struct Watch<'a> {
    pub target: &'a Target<'a>,
    pub toolchain: &'a Toolchain<'a>,
    /// The folder of the program's build file.
    pub dir: &'a Path,
    /// This target's folder in the cache.
    pub entry: &'a Path,
    api: Standalone,
}

/// The latest call of each kind, over all runs since everything was last built.
#[derive(Default, Serialize, Deserialize)]
pub struct History {
    /// What each compiler read.
    compiles: BTreeMap<String, Stamps>,
    /// By their outputs.
    pub links: BTreeMap<PathBuf, Link>,
    /// The makefiles and the compilers, which may change any object.
    pub setup: Stamps,
}

#[derive(Serialize, Deserialize)]
pub struct Link {
    pub folder: PathBuf,
    pub words: Vec<String>,
}

impl History {
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.compiles.values().chain([&self.setup]).flat_map(Stamps::paths)
    }

    /// False if the build has left an object that is older than something that went into it.
    pub fn is_fresh(&self) -> bool {
        // A source that is gone is no longer part of the program.
        let is_gone = |read: &Stamps| read.paths().next().is_none_or(|source| !source.exists());
        self.compiles.values().all(|read| read.hold() || is_gone(read))
    }
}

impl<'a> Watch<'a> {
    pub fn new(
        target: &'a Target,
        toolchain: &'a Toolchain,
        dir: &'a Path,
        entry: &'a Path,
    ) -> Result<Self> {
        let source = toolchain.runtime.join("glue/watch.sh");
        let script = fs::read(&source).cannot("read", &source)?;
        for name in ["cc1", "cc1plus", "f951", "collect2"] {
            write_script(&entry.join("gcc").join(name), &script)?;
        }
        // A makefile's plain `mpicc` must be that of the workflow's MPI.
        for (language, names) in [
            (Language::C, &["mpicc"][..]),
            (Language::Cpp, &["mpicxx", "mpic++", "mpiCC"]),
            (Language::Fortran, &["mpifort", "mpif90", "mpif77"]),
        ] {
            let Some(wrapper) = toolchain.mpi.as_ref().and_then(|mpi| mpi.wrapper(language)) else {
                continue;
            };
            let script = format!(
                "#!/bin/sh\nexec {} \"$@\"\n",
                tool::quoted(&wrapper.path.to_string_lossy())
            );
            names.iter().try_for_each(|name| {
                write_script(&entry.join("bin").join(name), script.as_bytes())
            })?;
        }
        cache::folder(entry.join("records"))?;
        Ok(Self { target, toolchain, dir, entry, api: Standalone::of(toolchain)? })
    }

    /// The build's tool, which finds the workflow's MPI and the puppet API.
    pub fn command(&self, name: &str) -> Result<Command> {
        let mut command = Tool::find(name, name)?.command();
        let prefix = &self.api.prefix;
        for (name, first) in [
            ("PATH", self.entry.join("bin")),
            ("CMAKE_PREFIX_PATH", prefix.clone()),
            ("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")),
            ("LIBRARY_PATH", prefix.join("lib")),
        ] {
            command.env(name, tool::search_path([first], name));
        }
        command.current_dir(self.dir);
        Ok(command)
    }

    pub fn history(&self) -> Option<History> {
        cache::load(&self.entry.join("history.json"))
    }

    pub fn forget(&self) {
        let _ = fs::remove_file(self.entry.join("history.json"));
        cache::prune(&self.entry.join("records"), |_| false);
        cache::prune(&self.entry.join("links"), |_| false);
    }

    /// Sets `command` up so that each call of GCC has the puppet API, and leaves a record.
    pub fn watched<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        let Target { role, is_debug, .. } = self.target;
        command
            .env("COMPILER_PATH", tool::search_path([self.entry.join("gcc")], "COMPILER_PATH"))
            .env("HENSON_RECORDS", self.entry.join("records"))
            .env("HENSON_PREFIX", &self.api.prefix)
            .env("HENSON_FLAGS", role.flags(*is_debug).join(" "))
            .env("HENSON_FORTRAN_FLAGS", if *role == Role::Checked { "-frecursive" } else { "" })
    }

    /// Runs `command`, and adds its calls to `history`. Those count even if it fails.
    pub fn run(&self, mut command: Command, history: &mut History) -> Result<()> {
        let tool = Path::new(command.get_program()).file_name().unwrap_or_default();
        let what = format!("`{}` with {}", self.target.name.value, tool.display());
        let ran = self.toolchain.compile(self.watched(&mut command), &what);

        let records = self.entry.join("records");
        let mut calls: Vec<_> = cache::listing(&records).filter_map(Call::read).collect();
        calls.sort_by_key(|call| call.start);
        let mut setup: BTreeSet<_> = history.setup.paths().cloned().collect();
        for call in calls {
            setup.extend(call.setup.iter().cloned());
            match call.tool.as_str() {
                "collect2" => self.add_link(call, history)?,
                _ => call.add_compile(history),
            }
        }
        history.setup = Stamps::of(setup, |_| false);
        cache::store(&self.entry.join("history.json"), history)?;
        cache::prune(&records, |_| false);
        ran.map(drop).map_err(|error: Error| self.toolchain.explain(error))
    }

    fn add_link(&self, call: Call, history: &mut History) -> Result<()> {
        let listed = fs::read_to_string(call.record.join("arguments")).unwrap_or_default();
        let expand = |word: &String| match word.starts_with('@') {
            true => tool::words(&listed),
            false => vec![word.clone()],
        };
        let mut words: Vec<_> = call.words.iter().flat_map(expand).collect();
        let output = values(&words, "-o").last().unwrap_or("a.out");
        let output = call.folder.join(output);
        let output = output.canonicalize().unwrap_or(output);
        let kept = cache::folder(self.entry.join("links"))?.join(cache::digest(&output));
        let _ = fs::remove_dir_all(&kept);
        fs::rename(&call.record, &kept).cannot("write", &kept)?;
        for word in words.iter_mut().filter(|word| word.ends_with(".o")) {
            let copy = kept.join(Path::new(word).file_name().unwrap_or_default());
            if copy.exists() {
                *word = copy.display().to_string();
            }
        }
        history.links.insert(output, Link { folder: call.folder, words });
        Ok(())
    }
}

/// One record of `glue/watch.sh`.
struct Call {
    record: PathBuf,
    start: std::time::SystemTime,
    tool: String,
    folder: PathBuf,
    setup: Vec<PathBuf>,
    words: Vec<String>,
}

impl Call {
    fn read(record: PathBuf) -> Option<Self> {
        let file = Some(record.join("words")).filter(|_| record.join("done").exists())?;
        let text = String::from_utf8_lossy(&fs::read(&file).ok()?).into_owned();
        let words: Vec<_> = text.split_terminator('\0').map(String::from).collect();
        let ([tool, folder, driver, make_folder, makefiles], words) = words.split_first_chunk()?;
        // Lists of headers are included as makefiles, and change with every object.
        let makefiles =
            makefiles.split(' ').filter(|name| !name.is_empty() && !name.contains("depend"));
        let makefiles = makefiles.map(|name| Path::new(make_folder).join(name));
        let setup = makefiles.filter(|path| !super::is_product(path));
        Some(Self {
            start: file.metadata().ok()?.modified().ok()?,
            record,
            tool: tool.clone(),
            folder: folder.into(),
            setup: setup.chain(which::which_in(driver, env::var_os("PATH"), folder).ok()).collect(),
            words: words.into(),
        })
    }

    fn add_compile(&self, history: &mut History) {
        let mut read = cache::prerequisites(&self.record.join("rules"), &self.folder);
        if let ("f951", Some(source)) = (self.tool.as_str(), self.words.first()) {
            let searched = values(&self.words, "-I").chain(values(&self.words, "-J")).chain(["."]);
            let searched: Vec<_> = searched.map(|folder| self.folder.join(folder)).collect();
            let source = self.folder.join(source);
            let outline = fortran::outline(&source, &searched);
            read.splice(0..0, outline.inputs(&source, &searched));
        }
        read.retain(|path| path.exists() && !path.starts_with(&self.record));
        let Some(source) = read.first() else { return };
        let output: Vec<_> =
            values(&self.words, "-dumpdir").chain(values(&self.words, "-dumpbase")).collect();
        let key = cache::digest((&self.folder, source, output));
        let was_edited =
            |path: &Path| !super::is_product(path) && cache::changed_since(path, self.start);
        history.compiles.insert(key, Stamps::of(read, was_edited));
    }
}

/// The word after each `option`.
fn values<'w>(words: &'w [String], option: &'w str) -> impl Iterator<Item = &'w str> {
    words.windows(2).filter(move |pair| pair[0] == option).map(|pair| pair[1].as_str())
}

fn write_script(path: &Path, text: &[u8]) -> Result<()> {
    cache::write(path, text)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o700)).cannot("write", path)
}
