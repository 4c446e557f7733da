//! How a puppet or a command starts.

use super::expr::{Expr, Format};
use super::ids::VariableId;
use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub words: Vec<Word>,
    /// The keys that may change its result, such as `workdir`, with their values.
    pub settings: Vec<(String, Format)>,
    pub timeout: Option<Format>,
    /// The keys that have several words, such as `env`.
    pub lists: Vec<(String, Vec<Word>)>,
    pub templates: Vec<FileTemplate>,
}

/// A file to write from a template.
#[derive(Clone, Debug)]
pub struct FileTemplate {
    pub name: Format,
    pub text: Vec<u8>,
    /// Each part of the text that is replaced, with the position of its value.
    pub holes: Vec<(Range<usize>, usize)>,
    pub values: Vec<Format>,
}

/// A piece of a command line.
#[derive(Clone, Debug)]
pub enum Word {
    /// Text that is one word, whatever it contains.
    One(Format),
    /// Text that is split into words at its blanks, but not at those in the value of a variable.
    Split(Format),
    /// An array that gives one word for each element.
    Each(Expr),
}

impl Launch {
    pub fn exprs(&self) -> Vec<&Expr> {
        let listed = self.lists.iter().flat_map(|(_, words)| words);
        let words = self.words.iter().chain(listed).flat_map(|word| match word {
            Word::One(format) | Word::Split(format) => &format.values[..],
            Word::Each(list) => std::slice::from_ref(list),
        });
        let files = self.templates.iter().flat_map(|file| file.values.iter().chain([&file.name]));
        let texts = self.settings().map(|(_, text)| text).chain(files);
        words.chain(texts.flat_map(|text| &text.values)).collect()
    }

    pub fn list(&self, key: &str) -> &[Word] {
        self.lists.iter().find(|(own, _)| own == key).map_or(&[], |(_, words)| words)
    }

    pub fn has_gpus(&self) -> bool {
        self.settings.iter().any(|(key, _)| key == "gpus")
    }

    /// Whether the ranks of a puppet's team wait for each other when it starts.
    pub fn is_prepared_together(&self) -> bool {
        let has_files = ["inputs", "outputs"].iter().any(|key| !self.list(key).is_empty());
        has_files || !self.templates.is_empty() || self.has_gpus()
    }

    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        self.exprs().into_iter().flat_map(Expr::variables)
    }

    /// The name and value of each setting that is given, `timeout` included.
    pub fn settings(&self) -> impl Iterator<Item = (&str, &Format)> {
        let settings = self.settings.iter().map(|(key, text)| (key.as_str(), text));
        settings.chain(self.timeout.iter().map(|limit| ("timeout", limit)))
    }
}
