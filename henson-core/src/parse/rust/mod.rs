//! Reads the signatures of Rust steps from their source files.

pub(super) mod depth;
pub(super) mod items;
pub(super) mod lint;
pub(crate) mod signature;

use super::text::Parsed;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::Step;
use crate::types::Effect;
use items::ItemIndex;
use lint::{IMPURE_HELP, lint};
use signature::{RustError, merge_signature, read};
use syn::spanned::Spanned;

/// Whether the Rust code in `text` appears to use MPI.
pub fn names_mpi(text: &str) -> bool {
    let text = text.replace(' ', "");
    ["mpi::", "MPI_", "world()", "intercomm(", "intracomm("].iter().any(|part| text.contains(part))
}

/// A parsed source file of Rust steps.
pub struct RustSource {
    items: ItemIndex,
    /// The error for its use of MPI's own world, which matters only if there are several groups.
    world_error: Option<RustError>,
    name: String,
}

impl RustSource {
    /// Parses `text`, which messages call `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, String> {
        let syntax = depth::parse_file(text)
            .map_err(|error| format!("{name}:{}: {error}", error.span().start().line))?;
        let world_error = lint::check_no_world(&syntax.items).err();
        Ok(Self { items: ItemIndex::new(syntax.items), world_error, name: name.into() })
    }

    fn function(&self, name: &str) -> Option<&syn::ItemFn> {
        functions(self.items.named(name)).next()
    }

    /// Refuses the step at `span` if this file uses MPI's own world.
    pub fn expect_no_world(&self, span: Span) -> Parsed<()> {
        self.world_error.clone().map_or(Ok(()), |problem| Err(self.error(span, problem)))
    }

    /// Turns a `problem` in this file into an error of the step at `span`.
    fn error(&self, span: Span, problem: RustError) -> Box<Diagnostic> {
        let place = format!("at {}:{}", self.name, problem.span.start().line);
        Diagnostic::new(span, problem.message).note(place).into()
    }

    pub fn defines(&self, name: &str) -> bool {
        self.function(name).is_some()
    }

    /// If the function `name` is private, the byte offset at which to insert `pub`.
    pub fn private_at(&self, name: &str) -> Option<usize> {
        let function = self
            .function(name)
            .filter(|function| matches!(function.vis, syn::Visibility::Inherited))?;
        Some(function.sig.span().byte_range().start)
    }

    /// Completes `step` from its function, which generated code finds in `module`.
    pub fn describe(&self, step: &mut Step, module: &str) -> Parsed<()> {
        let name = step.symbol().value.clone();
        let span = step.name.span;
        let Some(function) = self.function(&name) else {
            let known: Vec<_> = functions(self.items.all.iter())
                .map(|function| function.sig.ident.to_string())
                .collect();
            let error = Diagnostic::new(
                step.symbol().span,
                format!("{} has no function `{name}`", self.name),
            );
            return Err(error.suggest(&name, known.iter().map(String::as_str)).into());
        };
        let at = |problem| self.error(span, problem);
        let (found, mut rust) = read(&function.sig, &|_| span).map_err(at)?;
        rust.path = vec![module.into(), name];
        merge_signature(step, found)?;
        step.rust = Some(rust);
        match &step.effect {
            Some(effect) if effect.value != Effect::Global && !step.trust => {
                lint(function, &self.items, effect.value, false).map_err(|problem| {
                    Diagnostic { span: effect.span, ..*at(problem) }.help(IMPURE_HELP).into()
                })
            }
            _ => Ok(()),
        }
    }
}

fn functions<'a>(
    items: impl Iterator<Item = &'a syn::Item>,
) -> impl Iterator<Item = &'a syn::ItemFn> {
    items.filter_map(|item| if let syn::Item::Fn(function) = item { Some(function) } else { None })
}
