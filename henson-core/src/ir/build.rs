//! How the code of a puppet or a step is built.

use super::name::Name;
use crate::diagnostic::Spanned;

/// A target of a program's own build.
#[derive(Clone, Debug)]
pub struct OwnBuild {
    pub system: Spanned<BuildSystem>,
    pub dir: Name,
    pub target: Option<Name>,
    /// More arguments for `cmake` or `make`.
    pub options: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildSystem {
    CMake,
    Make,
}

/// How to compile and link some sources.
#[derive(Clone, Debug, Default)]
pub struct BuildKeys {
    pub include: Vec<Name>,
    pub define: Vec<Name>,
    pub flags: Vec<Name>,
    pub libs: Vec<Name>,
    pub pkg_config: Vec<Name>,
    pub openmp: Option<bool>,
    /// A crate's name, and its dependency line in TOML.
    pub crates: Vec<(Name, String)>,
}
