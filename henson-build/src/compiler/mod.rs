//! Describes all that differs from one family of compilers to the next.
//!
//! A build compiles and links with one family, which its toolchain holds. The objects and libraries
//! that it is given may come from any family, so questions about symbols are put to all of
//! [`FAMILIES`]. A family is a file like `gcc.rs`, a reader of its dumps, and a folder in `glue/`.

mod description;
mod dump;
mod gcc;
mod gimple;
mod symbols;

pub use description::{Binutils, Compiler, Driver, Libraries};
pub use dump::{IntermediateCode, IoStatement};
pub use symbols::SymbolKind;

/// Every family that Henson knows.
pub const FAMILIES: [&Compiler; 1] = [&gcc::GCC];

impl Compiler {
    /// The family that builds use.
    pub fn chosen() -> &'static Self {
        FAMILIES[0]
    }
}

impl SymbolKind {
    /// Whether `symbol` is of this kind for any family of compilers.
    pub fn matches(self, symbol: &str) -> bool {
        FAMILIES.iter().any(|family| (family.is_symbol)(self, symbol))
    }
}

/// The Fortran module and the member of it that `symbol` stands for, if it stands for one.
pub fn module_member(symbol: &str) -> Option<(&str, &str)> {
    FAMILIES.iter().find_map(|family| (family.module_member)(symbol))
}
