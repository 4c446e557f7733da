//! The sources of Rust steps.

pub(super) mod depth;
pub(super) mod items;
pub(super) mod lint;
pub(crate) mod signature;

use super::text::Parsed;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::Step;
use crate::types::Effect;
use items::Items;
use lint::{IMPURE, lint};
use signature::{Problem, adopt, read};
use syn::spanned::Spanned;

/// Whether Rust's `text` may use MPI.
pub fn names_mpi(text: &str) -> bool {
    let text = text.replace(' ', "");
    ["mpi::", "MPI_", "world()", "intercomm(", "intracomm("].iter().any(|part| text.contains(part))
}

/// A Rust source of steps.
pub struct File {
    items: Items,
    /// Where it takes the whole job for its group, if it does.
    whole_job: Option<Problem>,
    name: String,
}

impl File {
    /// Parses `text`, which messages call `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, String> {
        let syntax = depth::parse_file(text)
            .map_err(|error| format!("{name}:{}: {error}", error.span().start().line))?;
        let whole_job = lint::whole_job(&syntax.items).err();
        Ok(Self { items: Items::new(syntax.items), whole_job, name: name.into() })
    }

    fn function(&self, name: &str) -> Option<&syn::ItemFn> {
        functions(self.items.named(name)).next()
    }

    /// Refuses the step at `span` if this file takes the whole job for its group.
    pub fn expect_own_group(&self, span: Span) -> Parsed<()> {
        self.whole_job.clone().map_or(Ok(()), |problem| Err(self.error(span, problem)))
    }

    /// A `problem` in this file, as an error of the step at `span`.
    fn error(&self, span: Span, problem: Problem) -> Box<Diagnostic> {
        let place = format!("at {}:{}", self.name, problem.span.start().line);
        Diagnostic::new(span, problem.message).note(place).into()
    }

    pub fn defines(&self, name: &str) -> bool {
        self.function(name).is_some()
    }

    /// If `name` is private, the byte before which a `pub` would open it.
    pub fn private_at(&self, name: &str) -> Option<usize> {
        let function = self
            .function(name)
            .filter(|function| matches!(function.vis, syn::Visibility::Inherited))?;
        Some(function.sig.span().byte_range().start)
    }

    /// Completes `step` from its function, which generated code finds in `module`.
    pub fn describe(&self, step: &mut Step, module: &str) -> Parsed<()> {
        let (name, span) = (step.symbol().value.clone(), step.name.span);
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
        adopt(step, found)?;
        step.rust = Some(rust);
        match &step.effect {
            Some(effect) if effect.value != Effect::Global && !step.trust => {
                lint(function, &self.items, effect.value, false).map_err(|problem| {
                    Diagnostic { span: effect.span, ..*at(problem) }.help(IMPURE).into()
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
