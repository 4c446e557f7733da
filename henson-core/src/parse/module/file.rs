//! Finds the workflow in a Rust file, for the command and for build scripts.

use super::parsed::{ParsedModule, parse};
use crate::diagnostic::{Diagnostic, Source, Span};
use crate::source_map::span_of;

use crate::parse::rust::depth;
use crate::parse::text::Parsed;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

/// Parses the one module of `source` that has `#[henson::workflow]`.
pub fn parse_file(source: &Source) -> Parsed<ParsedModule> {
    let file = depth::parse_file(&source.text)
        .map_err(|error| Diagnostic::new(error.span().byte_range().into(), error.to_string()))?;
    let mut found = WorkflowModules(Vec::new());
    found.visit_file(&file);
    match found.0[..] {
        [(syntax, attribute)] => {
            let mut parsed = parse(syntax.clone());
            parsed.module.removed.push(attribute);
            Ok(parsed)
        }
        [] => {
            let error = Diagnostic::new(
                Span::default(),
                "this file has no module with `#[henson::workflow]`",
            );
            Err(error.help("for `include_workflow!`, name the TOML or HWL file itself").into())
        }
        [(_, first), (_, second), ..] => {
            let error = Diagnostic::new(second, "this file has several workflows")
                .related(first, "the first");
            Err(error.help("`henson` and `henson_build::compile` read a file that has one").into())
        }
    }
}

/// The modules that have the attribute, each with the attribute's span.
struct WorkflowModules<'a>(Vec<(&'a syn::ItemMod, Span)>);

impl<'a> Visit<'a> for WorkflowModules<'a> {
    fn visit_item_mod(&mut self, module: &'a syn::ItemMod) {
        let is_ours = |attribute: &&syn::Attribute| {
            attribute.path().segments.last().is_some_and(|last| last.ident == "workflow")
        };
        match module.attrs.iter().find(is_ours) {
            Some(attribute) => self.0.push((module, span_of(attribute.span()))),
            None => visit::visit_item_mod(self, module),
        }
    }
}
