//! The parts of a Rust workflow that are left for rustc to compile.

use super::workflow::Workflow;
use crate::diagnostic::Span;
use crate::source_map::span_of;
use crate::types::Effect;
use proc_macro2::{Ident, TokenStream};

pub struct Module {
    /// The module without the attributes and functions that only the workflow understands.
    pub syntax: syn::ItemMod,
    /// The spans of what has been removed.
    pub removed: Vec<Span>,
    /// Functions for the steps that are defined elsewhere.
    pub forwarders: TokenStream,
    pub snippets: Vec<Snippet>,
    /// Whether it names MPI, so that its global steps may use that.
    pub names_mpi: bool,
}

/// The tokens of a [`super::RustCode`]. They expect each of `names` to point to a value that it
/// uses.
pub struct Snippet {
    pub names: Vec<Ident>,
    pub code: TokenStream,
}

impl Module {
    /// The `text` of the module's file as the macro would leave it, with `added` at the end of the
    /// module. Every line keeps its number.
    pub fn expanded(&self, text: &str, added: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        for span in &self.removed {
            bytes[span.start..span.end]
                .iter_mut()
                .filter(|byte| **byte != b'\n')
                .for_each(|byte| *byte = b' ');
        }
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if let Some((braces, _)) = &self.syntax.content {
            text.insert_str(span_of(braces.span.close()).start, added);
        }
        text
    }

    /// The steps of `workflow` that stay on the main thread, since they may use MPI.
    pub fn mpi_steps<'a>(&self, workflow: &'a Workflow) -> impl Iterator<Item = String> + use<'a> {
        let names_mpi = self.names_mpi;
        let steps = workflow.steps.iter().filter(move |step| {
            names_mpi && step.rust.is_some() && step.effect() == Effect::Global
        });
        steps.map(|step| step.name.value.clone())
    }
}
