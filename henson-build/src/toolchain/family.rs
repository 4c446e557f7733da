//! Finds the programs that the description of a family of compilers names.

use super::tool::Tool;
use crate::compiler::{Binutils, Compiler};
use henson_project::error::Result;
use henson_project::sources::Language;

impl Compiler {
    /// Finds the compiler for `language` itself, as opposed to MPI's wrapper around it.
    pub fn find(&self, language: Language) -> Result<Tool> {
        let names = self.driver(language).names;
        let others = || names[1..].iter().find_map(|name| Tool::find(name, names[0]).ok());
        Tool::find(names[0], names[0]).or_else(|error| others().ok_or(error))
    }

    /// Those of its compilers that are installed.
    pub fn installed(&self) -> Vec<Tool> {
        let languages = [Language::C, Language::Cpp, Language::Fortran];
        languages.into_iter().flat_map(|language| self.find(language)).collect()
    }
}

impl Binutils {
    /// Finds the tool `name`, which is one of this structure's fields.
    pub fn find(&self, name: &str) -> Result<Tool> {
        Tool::find(name, self.package)
    }

    /// Finds the first of the linkers that is installed. An error names the last.
    pub fn linker(&self) -> Result<Tool> {
        let attempts = self.linkers.iter().map(|name| self.find(name));
        attempts.reduce(Result::or).expect("a family has a linker")
    }
}
