//! Finds the files that a workflow's `sources` mean.

use henson_core::diagnostic::{Diagnostic, list};
use henson_core::ir::Name;
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    C,
    Cpp,
    Fortran,
    Rust,
    Python,
    /// An object or an archive.
    Prebuilt,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()? {
            "C" => Self::Cpp,
            extension => match extension.to_lowercase().as_str() {
                "c" => Self::C,
                "cpp" | "cc" | "cxx" | "c++" => Self::Cpp,
                "f" | "for" | "ftn" | "f77" | "f90" | "f95" | "f03" | "f08" => Self::Fortran,
                "rs" => Self::Rust,
                "py" => Self::Python,
                "o" | "a" => Self::Prebuilt,
                _ => return None,
            },
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile {
    /// Its path relative to the workflow's folder.
    pub name: PathBuf,
    pub path: PathBuf,
    pub language: Language,
}

impl SourceFile {
    /// An object or an archive that the build in the folder `name` has made.
    pub fn built(name: &Path, path: PathBuf) -> Self {
        Self { name: name.into(), path, language: Language::Prebuilt }
    }
}

/// Finds sources from a workflow's folder.
pub(crate) struct SourceFinder {
    pub folder: PathBuf,
    /// The sources in each folder that has been read, by their names without the extension.
    listings: HashMap<PathBuf, HashMap<OsString, Vec<PathBuf>>>,
}

impl SourceFinder {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), listings: HashMap::new() }
    }

    /// The files of `sources`, each once. An entry is a file, a glob, a folder, or a path without
    /// its extension.
    pub fn resolve(&mut self, sources: &[Name]) -> Result<Vec<SourceFile>, Vec<Diagnostic>> {
        let mut files = Vec::new();
        let mut errors = Vec::new();
        let mut seen = HashSet::new();
        for source in sources {
            for path in self.entry(source).map_err(|error| errors.push(*error)).unwrap_or_default()
            {
                let name = path.strip_prefix(&self.folder).unwrap_or(&path).to_owned();
                let path = path.canonicalize().unwrap_or(path);
                if path.to_str().is_none_or(|text| text.contains('\n')) {
                    let message =
                        format!("the name of {name:?} is not UTF-8, or holds a line break");
                    errors.push(Diagnostic::new(source.span, message));
                } else if let Some(language) =
                    Language::of(&name).filter(|_| seen.insert(path.clone()))
                {
                    files.push(SourceFile { name, path, language });
                }
            }
        }
        if errors.is_empty() { Ok(files) } else { Err(errors) }
    }

    fn entry(&mut self, source: &Name) -> Result<Vec<PathBuf>, Box<Diagnostic>> {
        let folder = &self.folder;
        let text = &source.value;
        let path = folder.join(&source.value);
        let error = |message: String| Diagnostic::new(source.span, message);
        if path.is_file() && Language::of(&path).is_some() {
            return Ok(vec![path]);
        }
        let parent = path.parent().unwrap_or(folder);
        let siblings =
            self.listings.entry(parent.into()).or_insert_with(|| by_stem(listing(parent)));
        let same_stem = path.file_name().and_then(|name| siblings.get(name));
        let same_stem = prefer_sources(same_stem.cloned().unwrap_or_default());
        let found = match &same_stem[..] {
            [_] => same_stem,
            [_, _, ..] => {
                let names = same_stem.iter().filter_map(|file| Some(file.file_name()?.display()));
                return Err(error(format!("`{text}` could be {}", list(names, "or")))
                    .help("write the extension")
                    .into());
            }
            [] if path.is_dir() => prefer_sources(listing(&path)),
            [] if text.contains(['*', '?', '[']) => {
                let base = if Path::new(text).is_absolute() {
                    String::new()
                } else {
                    glob::Pattern::escape(&format!("{}/", folder.display()))
                };
                let matches = glob::glob(&(base + text))
                    .map_err(|problem| error(format!("this is no pattern: {}", problem.msg)))?;
                let files =
                    matches.flatten().filter(|file| file.is_file() && Language::of(file).is_some());
                without_scripts(files.collect())
            }
            [] => Vec::new(),
        };
        if !found.is_empty() {
            return Ok(found);
        }
        if path.is_file() {
            let message =
                format!("`{text}` is no C, C++, Fortran, Rust or Python source, object or archive");
            let help = "name the program's sources, not its executable; a header's folder goes in `include`";
            return Err(error(message).help(help).into());
        }
        let name = |file: &Path| {
            let name = if path.extension().is_some() { file.file_name() } else { file.file_stem() };
            name.map(|name| name.display().to_string())
        };
        let names: Vec<_> = siblings.values().flatten().filter_map(|file| name(file)).collect();
        let missing = error(format!("there are no sources at `{text}`"))
            .note("paths start at the workflow's own folder");
        Err(missing
            .suggest(&name(&path).unwrap_or_default(), names.iter().map(String::as_str))
            .into())
    }
}

/// The paths in `folder` that match `pattern`, in order.
pub fn below(folder: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    glob::glob(&format!("{folder}/{pattern}")).into_iter().flatten().flatten()
}

fn by_stem(files: Vec<PathBuf>) -> HashMap<OsString, Vec<PathBuf>> {
    let mut found = HashMap::<_, Vec<_>>::new();
    for file in files {
        found.entry(file.file_stem().unwrap_or_default().into()).or_default().push(file);
    }
    found
}

fn listing(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name());
    let mut files: Vec<_> = names
        .filter(|name| !name.as_encoded_bytes().starts_with(b"."))
        .map(|name| folder.join(name))
        .filter(|file| Language::of(file).is_some() && file.is_file())
        .collect();
    files.sort();
    files
}

/// Drops objects and archives if there are sources, since an earlier build will have left them.
fn prefer_sources(files: Vec<PathBuf>) -> Vec<PathBuf> {
    let (prebuilt, sources): (Vec<_>, Vec<_>) = without_scripts(files)
        .into_iter()
        .partition(|file| Language::of(file) == Some(Language::Prebuilt));
    if sources.is_empty() { prebuilt } else { sources }
}

/// Drops Python scripts if there is other code, since they will be that code's tools.
fn without_scripts(files: Vec<PathBuf>) -> Vec<PathBuf> {
    let (scripts, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| Language::of(file) == Some(Language::Python));
    if others.is_empty() { scripts } else { others }
}
