//! C, C++, Fortran and Rust programs and routines, from their sources to sealed objects.

pub mod alone;
mod compile;
mod dwarf;
mod elf;
mod fortran;
mod imports;
pub mod keys;
pub mod puppet;
mod purity;
mod rust;
pub mod seal;
mod signature;
pub mod steps;

pub use elf::{demangled, is_static};

use crate::toolchain::Toolchain;
use crate::toolchain::runtime::{Crates, Rustc};
use std::path::{Path, PathBuf};

/// What all parts of one build share.
pub struct Build<'a> {
    pub toolchain: &'a Toolchain<'a>,
    /// The workflow's folder, where relative paths start.
    pub base: &'a Path,
    /// This workflow's folder in the cache.
    pub folder: PathBuf,
    pub is_static: bool,
    pub is_debug: bool,
}

/// What compiles Rust.
pub type RustTools<'a> = (&'a Rustc, &'a Crates);
