//! A Rust file with a workflow in it, as the command and a build script read it.

use super::lower;
use super::output::Module;
use super::places::place;
use crate::diagnostic::{Diagnostic, Source, Span};
use crate::ir::Workflow;
use crate::parse::rust::depth::parse_file;
use crate::parse::text::Parsed;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

/// Lowers the one module of `source` that has `#[henson::workflow]`.
pub fn lower_file(source: &Source) -> Parsed<(Workflow, Module, Vec<Diagnostic>)> {
    let file = parse_file(&source.text)
        .map_err(|error| Diagnostic::new(error.span().byte_range().into(), error.to_string()))?;
    let mut found = Marked(Vec::new());
    found.visit_file(&file);
    match found.0[..] {
        [(syntax, attribute)] => {
            let (workflow, mut module, errors) = lower(syntax.clone());
            module.removed.push(attribute);
            Ok((workflow, module, errors))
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

/// The modules with the attribute, each with its place.
struct Marked<'a>(Vec<(&'a syn::ItemMod, Span)>);

impl<'a> Visit<'a> for Marked<'a> {
    fn visit_item_mod(&mut self, module: &'a syn::ItemMod) {
        let is_ours = |attribute: &&syn::Attribute| {
            attribute.path().segments.last().is_some_and(|last| last.ident == "workflow")
        };
        match module.attrs.iter().find(is_ours) {
            Some(attribute) => self.0.push((module, place(attribute.span()))),
            None => visit::visit_item_mod(self, module),
        }
    }
}

impl Module {
    /// The `text` of its file as the macro would leave it, with `added` at the module's end, and every line where it was.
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
            text.insert_str(place(braces.span.close()).start, added);
        }
        text
    }
}
