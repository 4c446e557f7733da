//! How a puppet or a command starts.

use super::expr::{Expr, Format};

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub words: Vec<Word>,
    /// The keys that may change its result, such as `workdir`, with their values.
    pub settings: Vec<(String, Format)>,
    pub timeout: Option<Format>,
}

#[derive(Clone, Debug)]
pub enum Word {
    One(Format),
    /// Blanks separate its words.
    Split(Format),
    /// A word for each element.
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

    /// The keys besides the words that are given, with their values.
    pub fn settings(&self) -> impl Iterator<Item = (&str, &Format)> {
        let settings = self.settings.iter().map(|(key, text)| (key.as_str(), text));
        settings.chain(self.timeout.iter().map(|limit| ("timeout", limit)))
    }
}
