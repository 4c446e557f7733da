//! How a puppet or a command starts.

use super::expr::{Expr, Format};
use super::ids::VariableId;

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub words: Vec<Word>,
    /// The keys that may change its result, such as `workdir`, with their values.
    pub settings: Vec<(String, Format)>,
    pub timeout: Option<Format>,
}

/// A piece of a command line.
#[derive(Clone, Debug)]
pub enum Word {
    /// Text that is one word, whatever it contains.
    One(Format),
    /// Text that is split into words at its blanks.
    Split(Format),
    /// An array that gives one word for each element.
    Each(Expr),
}

impl Launch {
    pub fn exprs(&self) -> Vec<&Expr> {
        let words = self.words.iter().flat_map(|word| match word {
            Word::One(format) | Word::Split(format) => &format.values[..],
            Word::Each(list) => std::slice::from_ref(list),
        });
        words.chain(self.settings().flat_map(|(_, text)| &text.values)).collect()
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
