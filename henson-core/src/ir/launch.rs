//! Command lines, with their `$name`s.

use super::name::Name;
use crate::diagnostic::Spanned;
use std::ops::Range;

/// How a puppet or a command starts.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The installed program that a puppet is.
    pub executable: Option<Template>,
    pub words: Vec<Template>,
    /// Blanks in the words separate arguments, and so do those in a value from the command line.
    pub split: bool,
    /// The keys such as `workdir` and `stdout` that are given, in the order of the table of keys.
    pub settings: Vec<(Name, Template)>,
    /// The same for the keys that have several words. Those of `env` are `NAME=VALUE`.
    pub lists: Vec<(Name, Vec<Template>)>,
    pub templates: Vec<FileTemplate>,
}

/// One entry of `templates`.
#[derive(Clone, Debug, Default)]
pub struct FileTemplate {
    /// The file to write.
    pub name: Template,
    pub source: Template,
    /// The source with its `$name`s replaced. This and the rest are filled in when it is loaded.
    pub path: Name,
    pub text: Vec<u8>,
    pub holes: Vec<Hole>,
}

/// A `{{name:format}}` in a template.
#[derive(Clone, Debug)]
pub struct Hole {
    pub range: Range<usize>,
    /// There is none in the escape for two braces.
    pub name: Option<String>,
    pub format: String,
}

impl Launch {
    /// The keys that are given, but for the command line itself. `templates` has the span of its first file.
    pub fn keys(&self) -> impl Iterator<Item = Name> {
        let settings = self.settings.iter().map(|(key, _)| key);
        let templates = self.templates.first().map(|file| Name::new("templates", file.source.span));
        settings.chain(self.lists.iter().map(|(key, _)| key)).cloned().chain(templates)
    }

    pub fn list(&self, key: &str) -> &[Template] {
        self.lists.iter().find(|(own, _)| own.value == key).map_or(&[], |(_, words)| words)
    }

    /// The variables that `env` sets.
    pub fn variables(&self) -> impl Iterator<Item = Spanned<&str>> {
        self.list("env").iter().filter_map(|word| match word.value.first()? {
            Piece::Text(text) => Some(Spanned::new(text.split_once('=')?.0, word.span)),
            Piece::Variable { .. } => None,
        })
    }

    /// The names whose values it takes.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        let texts = (self.executable.iter().chain(&self.words))
            .chain(self.settings.iter().map(|(_, text)| text))
            .chain(self.lists.iter().flat_map(|(_, words)| words))
            .chain(self.templates.iter().map(|file| &file.name));
        let substituted = texts.flat_map(|text| &text.value).filter_map(|piece| match piece {
            Piece::Variable { name, .. } => Some(name),
            Piece::Text(_) => None,
        });
        let holes = self.templates.iter().flat_map(|file| &file.holes);
        substituted.chain(holes.filter_map(|hole| hole.name.as_ref()))
    }
}

/// Text with `$name`s in it.
pub type Template = Spanned<Vec<Piece>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    Variable { name: String, default: Option<String> },
}
