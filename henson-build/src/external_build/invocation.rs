//! One invocation of a compiler or the linker, as `record.sh` has recorded it.

use super::history::{History, RecordedLink};
use super::source_tree::is_product;
use crate::cache::{self, Stamps};
use crate::native::inspect::fortran_source;
use crate::toolchain::Toolchain;
use crate::toolchain::tool::{self, Tool};
use henson_project::error::{Context, Result};
use henson_project::sources::Language;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

pub struct Invocation {
    /// The folder that the script has written.
    record: PathBuf,
    pub start: SystemTime,
    /// The name of the subprogram.
    pub tool: String,
    folder: PathBuf,
    /// The makefiles and the driver, a change to which may change any object.
    pub setup: Vec<PathBuf>,
    /// The compiler driver that has started it.
    driver: Option<PathBuf>,
    words: Vec<String>,
}

impl Invocation {
    pub fn read(record: PathBuf) -> Option<Self> {
        let file = Some(record.join("words")).filter(|_| record.join("done").exists())?;
        let text = String::from_utf8_lossy(&fs::read(&file).ok()?).into_owned();
        let words: Vec<_> = text.split_terminator('\0').map(String::from).collect();
        let ([tool, folder, driver, make_folder, makefiles], words) = words.split_first_chunk()?;
        // Generated dependency lists are included as makefiles too, but change with every object.
        let makefiles =
            makefiles.split(' ').filter(|name| !name.is_empty() && !name.contains("depend"));
        let makefiles = makefiles.map(|name| Path::new(make_folder).join(name));
        let setup = makefiles.filter(|path| !is_product(path));
        let driver = which::which_in(driver, env::var_os("PATH"), folder).ok();
        Some(Self {
            start: file.metadata().ok()?.modified().ok()?,
            record,
            tool: tool.clone(),
            folder: folder.into(),
            setup: setup.chain(driver.clone()).collect(),
            driver,
            words: words.into(),
        })
    }

    /// Adds this compilation to `history`. `api` is the folder of headers that the script has
    /// added.
    pub fn add_compile(
        &self,
        language: Language,
        toolchain: &Toolchain,
        api: &Path,
        history: &mut History,
    ) {
        let mut read = cache::prerequisites(&self.record.join("rules"), &self.folder);
        read.retain(|path| !path.starts_with(&self.record));
        read.extend(self.absent(language, &read, toolchain, api));
        if let (Language::Fortran, Some(source)) = (language, self.words.first()) {
            let searched = values(&self.words, "-I").chain(values(&self.words, "-J")).chain(["."]);
            let searched: Vec<_> = searched.map(|folder| self.folder.join(folder)).collect();
            let source = self.folder.join(source);
            let outline = fortran_source::outline(&source, &searched);
            read.splice(0..0, outline.inputs(&source, &searched));
        }
        let Some(source) = read.first().filter(|source| source.exists()) else { return };
        let options = toolchain.family.recording.output_options;
        let output: Vec<_> =
            options.iter().flat_map(|option| values(&self.words, option)).collect();
        let key = cache::digest((&self.folder, source, output));
        let was_edited = |path: &Path| !is_product(path) && cache::changed_since(path, self.start);
        history.compiles.insert(key, Stamps::of(read, was_edited));
    }

    /// The headers that it would have read too, if they existed.
    fn absent(
        &self,
        language: Language,
        read: &[PathBuf],
        toolchain: &Toolchain,
        api: &Path,
    ) -> Vec<PathBuf> {
        const WITH_VALUE: [&str; 9] = [
            "-I",
            "-iquote",
            "-isystem",
            "-idirafter",
            "-isysroot",
            "-iprefix",
            "-iwithprefix",
            "-iwithprefixbefore",
            "-imultilib",
        ];
        let Some(driver) = self.driver.clone().filter(|_| !read.is_empty()) else {
            return Vec::new();
        };
        let mut command = Tool::at(driver).command();
        for pair in self.words.windows(2) {
            if WITH_VALUE.contains(&pair[0].as_str()) {
                command.args(pair);
            } else if ["-I", "-nostdinc"].iter().any(|start| pair[0].starts_with(start)) {
                command.arg(&pair[0]);
            }
        }
        command.current_dir(&self.folder).arg("-I").arg(api);
        toolchain.headers.absent(command, toolchain.family.driver(language), read, &self.record)
    }

    /// Adds this link to `history`. The copies of its temporary objects move to a folder below
    /// `links`.
    pub fn add_link(self, links: &Path, history: &mut History) -> Result<()> {
        let listed = fs::read_to_string(self.record.join("arguments")).unwrap_or_default();
        let expand = |word: &String| match word.starts_with('@') {
            true => tool::words(&listed),
            false => vec![word.clone()],
        };
        let mut words: Vec<_> = self.words.iter().flat_map(expand).collect();
        let output = values(&words, "-o").last().unwrap_or("a.out");
        let output = self.folder.join(output);
        let output = output.canonicalize().unwrap_or(output);
        let kept = cache::folder(links.into())?.join(cache::digest(&output));
        let _ = fs::remove_dir_all(&kept);
        fs::rename(&self.record, &kept).cannot("write", &kept)?;
        for word in words.iter_mut().filter(|word| word.ends_with(".o")) {
            let copy = kept.join(Path::new(word).file_name().unwrap_or_default());
            if copy.exists() {
                *word = copy.display().to_string();
            }
        }
        history.links.insert(output, RecordedLink { folder: self.folder, words });
        Ok(())
    }
}

/// The word after each `option`.
fn values<'w>(words: &'w [String], option: &'w str) -> impl Iterator<Item = &'w str> {
    words.windows(2).filter(move |pair| pair[0] == option).map(|pair| pair[1].as_str())
}
