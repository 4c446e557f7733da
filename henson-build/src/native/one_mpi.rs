//! Refuses code that was built for another MPI: it would link, and crash.

use super::Build;
use super::inspect::elf::Symbols;
use super::settings::{ONE_MPI, Settings};
use henson_core::diagnostic::{Diagnostic, Span};
use henson_project::error::{Error, Result};

impl Build<'_> {
    /// Checks the libraries in `settings`, and `objects`, which holds the symbols of the code of
    /// `owner`.
    pub fn expect_one_mpi(
        &self,
        owner: &str,
        span: Span,
        objects: &Symbols,
        settings: &Settings,
    ) -> Result<()> {
        let Some(mpi) = &self.toolchain.mpi else { return Ok(()) };
        let refuse = |what: String, symbols: &Symbols| {
            let needs = |start| symbols.needs.iter().any(|name| name.starts_with(start));
            let other = match mpi.is_open_mpi {
                true if needs("libmpich.so") || needs("libmpi.so.12") => "MPICH",
                false if needs("libmpi.so.40") || symbols.imports_prefix(&["ompi_"]) => "Open MPI",
                _ => return Ok(()),
            };
            let message = format!(
                "{what} was built with {other}, but the workflow is built with {}",
                mpi.name
            );
            Err(Error::from(Diagnostic::new(span, message).help(ONE_MPI)))
        };
        for library in settings.libraries.iter().filter(|_| !self.is_static) {
            if let Some(symbols) = library.shared.as_ref().and_then(|file| Symbols::read(file).ok())
            {
                refuse(format!("lib{}, which {owner} needs,", library.name), &symbols)?;
            }
        }
        refuse(format!("an object or a library of {owner}"), objects)
    }
}
