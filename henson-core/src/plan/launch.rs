//! How a puppet or a command starts.

use super::expr::{Expr, Format};

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub words: Vec<Word>,
    pub workdir: Option<Format>,
    pub stdout: Option<Format>,
    pub stderr: Option<Format>,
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
        let paths = [&self.workdir, &self.stdout, &self.stderr].into_iter().flatten();
        words.chain(paths.flat_map(|path| &path.values)).collect()
    }
}
