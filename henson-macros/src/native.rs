//! What a build script or the command has told the macro about a workflow's C, C++ and Fortran.

use henson_core::Facts;
use henson_core::diagnostic::Diagnostic;
use henson_core::generate::native_variable;
use henson_core::ir::Workflow;
use henson_core::plan::Plan;
use henson_project::{Prebuilt, need_of_mpi, templates};
use proc_macro2::TokenStream;
use quote::quote;
use std::path::{Path, PathBuf};

/// Whether the runtime has its `mpi` feature.
pub const HAS_MPI: bool = cfg!(feature = "mpi");

pub struct NativeCode {
    /// The environment variable that holds it.
    variable: String,
    built: Option<Prebuilt>,
}

impl NativeCode {
    pub fn of(workflow: &Workflow) -> Self {
        let variable = native_variable(&workflow.name.value);
        Self {
            built: std::env::var(&variable).ok().and_then(|text| Prebuilt::read(&text)),
            variable,
        }
    }

    /// What is known of the native code.
    pub fn facts(&self) -> Facts {
        self.built.as_ref().map(|built| built.facts.clone()).unwrap_or_default()
    }

    /// An error if the package lacks the `mpi` feature or the build script that the workflow in
    /// `file` needs.
    pub fn missing_setup(
        &self,
        workflow: &Workflow,
        plan: &Plan,
        file: &Path,
    ) -> Option<Diagnostic> {
        if let Some(span) = need_of_mpi(workflow, plan).filter(|_| !HAS_MPI) {
            let error = Diagnostic::new(span, "this workflow needs several ranks, and so MPI");
            return Some(error.help("in Cargo.toml, give `henson` the key `features = [\"mpi\"]`"));
        }
        let name = plan.first_native(workflow).filter(|_| self.built.is_none())?;
        let file = relative_to_package(file).unwrap_or_else(|| file.into());
        let error = Diagnostic::new(
            name.span,
            format!("nothing has compiled the sources of `{}`", name.value),
        );
        Some(error.help(format!(
            "add `henson-build` to `[build-dependencies]`, and to build.rs the line `fn main() {{ henson_build::compile({file:?}); }}`"
        )))
    }

    /// Items that link the native code, and have Cargo expand the macro again when that has
    /// changed.
    pub fn link(&self) -> TokenStream {
        let variable = &self.variable;
        let archive = self.built.iter().filter_map(|built| built.archive.as_ref());
        quote! {
            const _: Option<&str> = option_env!(#variable);
            #(#[link(name = #archive, kind = "static")] unsafe extern "C" {})*
        }
    }
}

/// Items that have Cargo expand the macro again when a template of the workflow in `file` has changed.
pub fn track_templates(workflow: &Workflow, file: &Path) -> TokenStream {
    let paths = templates::paths(workflow, file).into_iter().map(|path| path.display().to_string());
    quote! { #(const _: &[u8] = include_bytes!(#paths);)* }
}

/// The path of `file` relative to the package's folder.
pub fn relative_to_package(file: &Path) -> Option<PathBuf> {
    let package = Path::new(&std::env::var_os("CARGO_MANIFEST_DIR")?).canonicalize().ok()?;
    Some(file.canonicalize().ok()?.strip_prefix(package).ok()?.into())
}
