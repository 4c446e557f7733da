//! Finds the functions that have one of the workflow's attributes, and takes the attributes off.

use crate::diagnostic::{Diagnostic, Span};
use crate::ir::Signature;
use crate::parse::expr::ExprParser;

const KINDS: [&str; 8] = ["pure", "local", "global", "puppet", "flow", "group", "main", "machine"];

const ON_PARAMETERS: [&str; 3] = ["param", "out", "computed"];

/// A function that declares a step, a puppet, a flow, a group, `main` or a machine.
pub struct Function {
    /// The name of its attribute.
    pub kind: &'static str,
    pub attribute: syn::Attribute,
    /// The function without the workflow's attributes.
    pub syntax: syn::ItemFn,
    pub has_body: bool,
    /// The workflow's attribute on each parameter.
    pub parameter_attributes: Vec<Option<syn::Attribute>>,
    /// Its signature, unless a step cannot have that.
    pub signature: Option<Signature>,
    /// It is a step whose `symbol` names a Rust function elsewhere.
    pub is_forwarded: bool,
    /// Where its statements belong in the IR, if its body is part of the workflow.
    pub owner: Option<Owner>,
}

/// Flows and groups are given by their indices in the IR.
#[derive(Clone, Copy)]
pub enum Owner {
    Flow(usize),
    Group(usize),
    Run,
}

impl Function {
    /// Parses `item`, unless it is plain Rust.
    pub(super) fn parse(item: &syn::Item, errors: &mut Vec<Diagnostic>) -> Option<Self> {
        let (mut syntax, has_body) = match item {
            syn::Item::Fn(function) => (function.clone(), true),
            syn::Item::Verbatim(tokens)
                if let Ok(syn::ForeignItemFn { attrs, vis, sig, .. }) =
                    syn::parse2(tokens.clone()) =>
            {
                (syn::parse_quote! { #(#attrs)* #vis #sig {} }, false)
            }
            _ => return None,
        };
        let parser = ExprParser::for_tokens();
        let (kind, attribute) = take_attribute(&mut syntax.attrs, &KINDS)?;
        while let Some((other, second)) = take_attribute(&mut syntax.attrs, &KINDS) {
            let message = format!("a function cannot be both `#[{kind}]` and `#[{other}]`");
            errors.push(Diagnostic::new(parser.span(&second), message));
        }
        if let Some(condition) = syntax.attrs.iter().find(|other| other.path().is_ident("cfg")) {
            let message = "`#[cfg]` can go on a whole workflow, or inside a step, but not here";
            errors.push(Diagnostic::new(parser.span(condition), message));
        }
        let take = |input: &mut syn::FnArg| match input {
            syn::FnArg::Typed(typed) => Some(take_attribute(&mut typed.attrs, &ON_PARAMETERS)?.1),
            syn::FnArg::Receiver(_) => None,
        };
        let parameter_attributes = syntax.sig.inputs.iter_mut().map(take).collect();
        Some(Self {
            kind,
            attribute,
            syntax,
            has_body,
            parameter_attributes,
            signature: None,
            is_forwarded: false,
            owner: None,
        })
    }

    /// Whether it is a group or `main`, which nothing calls.
    pub fn is_entry(&self) -> bool {
        ["group", "main"].contains(&self.kind)
    }

    /// Whether it stays in the module for rustc to compile.
    pub(super) fn is_kept(&self) -> bool {
        self.has_body && !["flow", "group", "main", "machine"].contains(&self.kind)
    }

    /// The spans of what rustc must not see of `item`, which this was parsed from.
    pub(super) fn removed(&self, item: &syn::Item) -> Vec<Span> {
        let parser = ExprParser::for_tokens();
        if !self.is_kept() {
            return vec![parser.span(item)];
        }
        let attributes = self.parameter_attributes.iter().flatten().chain([&self.attribute]);
        attributes.map(|attribute| parser.span(attribute)).collect()
    }

    pub fn parameters(&self) -> impl Iterator<Item = &syn::PatType> {
        self.syntax.sig.inputs.iter().filter_map(|input| match input {
            syn::FnArg::Typed(typed) => Some(typed),
            syn::FnArg::Receiver(_) => None,
        })
    }
}

fn take_attribute(
    attributes: &mut Vec<syn::Attribute>,
    known: &[&'static str],
) -> Option<(&'static str, syn::Attribute)> {
    let (at, word) = attributes.iter().enumerate().find_map(|(at, attribute)| {
        Some((at, *known.iter().find(|word| attribute.path().is_ident(word))?))
    })?;
    Some((word, attributes.remove(at)))
}
