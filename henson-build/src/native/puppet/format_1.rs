//! Finds a puppet's items again in a journal of format 1.
//!
//! Such a journal knows a puppet by a digest of its object code, part of which comes from Henson's own
//! headers and Fortran module. `glue/format-1/` keeps those as they were then, and must never change.
//! Compiling the puppet against them once more gives that digest. Since it doubles the work, it is done
//! only while such a journal lies beside the workflow.

use crate::cache;
use crate::native::Build;
use crate::native::compile::role::Role;
use crate::native::settings::Settings;
use henson_project::error::Result;
use henson_project::sources::SourceFile;
use std::ffi::OsString;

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
        self.partial_link(&inputs, &["main".into()], options, &whole, "a puppet")?;
        cache::contents([&whole].into_iter().chain(&settings.files(self.is_static)))
    }
}
