//! One call of a compiler or the linker, as `glue/watch.sh` has recorded it.

use super::history::{History, Link};
use super::tree::is_product;
use crate::cache::{self, Stamps};
use crate::native::fortran;
use crate::toolchain::tool;
use henson_project::error::{Context, Result};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

pub struct Call {
    record: PathBuf,
    pub start: SystemTime,
    pub tool: String,
    folder: PathBuf,
    pub setup: Vec<PathBuf>,
    words: Vec<String>,
}

impl Call {
    pub fn read(record: PathBuf) -> Option<Self> {
        let file = Some(record.join("words")).filter(|_| record.join("done").exists())?;
        let text = String::from_utf8_lossy(&fs::read(&file).ok()?).into_owned();
        let words: Vec<_> = text.split_terminator('\0').map(String::from).collect();
        let ([tool, folder, driver, make_folder, makefiles], words) = words.split_first_chunk()?;
        // Lists of headers are included as makefiles, and change with every object.
        let makefiles =
            makefiles.split(' ').filter(|name| !name.is_empty() && !name.contains("depend"));
        let makefiles = makefiles.map(|name| Path::new(make_folder).join(name));
        let setup = makefiles.filter(|path| !is_product(path));
        Some(Self {
            start: file.metadata().ok()?.modified().ok()?,
            record,
            tool: tool.clone(),
            folder: folder.into(),
            setup: setup.chain(which::which_in(driver, env::var_os("PATH"), folder).ok()).collect(),
            words: words.into(),
        })
    }

    pub fn add_compile(&self, history: &mut History) {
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
        let was_edited = |path: &Path| !is_product(path) && cache::changed_since(path, self.start);
        history.compiles.insert(key, Stamps::of(read, was_edited));
    }

    /// The objects that the compiler has removed since are kept below `links`.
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
        history.links.insert(output, Link { folder: self.folder, words });
        Ok(())
    }
}

/// The word after each `option`.
fn values<'w>(words: &'w [String], option: &'w str) -> impl Iterator<Item = &'w str> {
    words.windows(2).filter(move |pair| pair[0] == option).map(|pair| pair[1].as_str())
}
