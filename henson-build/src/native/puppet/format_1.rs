//! Finds a puppet's items again in a journal of format 1.
//!
//! Such a journal knows a puppet by a digest of its object code, part of which comes from Henson's own
//! headers and Fortran module. `glue/format-1/` keeps those as they were then, and must never change.
//! Compiling the puppet against them once more gives that digest. Since it doubles the work, it is done
//! only while such a journal lies beside the workflow.

use crate::cache;
use crate::native::compile::role::Role;
use crate::native::settings::Settings;
use crate::native::{Build, seal};
use henson_project::error::Result;
use henson_project::sources::SourceFile;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The most entries of a folder that are tried, since a sweep may leave many.
const MOST_ENTRIES: usize = 1000;

/// Whether a folder directly in `base` is a journal of format 1, or a link to one.
pub fn has_journal(base: &Path) -> bool {
    const HEADER: &[u8] = b"henson journal 1\n";
    cache::listing(base).take(MOST_ENTRIES).any(|folder| {
        let mut start = [0; HEADER.len()];
        let header = Some(folder.join("journal")).filter(|path| path.is_file());
        header.is_some_and(|path| {
            File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        }) && start == HEADER
    })
}

impl Build<'_> {
    /// The digest that a program of `files` has in format 1. `options` are those that join its objects.
    /// This fails if the program uses a later part of the API, and then no such journal has it.
    pub fn format_1_digest(
        &self,
        files: &[SourceFile],
        settings: &Settings,
        role: Role,
        options: &[OsString],
    ) -> Result<u64> {
        let folder = self.part("format 1")?;
        let former = Build {
            api: self.toolchain.runtime.join("glue/format-1"),
            ..Build::new(self.toolchain, self.base, folder, self.is_static, self.is_debug)
        };
        let mut inputs = former.objects(files, &settings.compile, role)?;
        inputs.extend(settings.sealed(self.is_static).cloned());
        let folder = former.part(&inputs)?;
        let _lock = cache::lock(&folder)?;
        let whole = folder.join("program.o");
        seal::join(&inputs, &["main".into()], options, &whole, "a puppet")?;
        cache::contents([&whole].into_iter().chain(&settings.files(self.is_static)))
    }
}
