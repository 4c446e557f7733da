//! Finds the functions that have an attribute of the workflow, and takes that off.

use super::parser::Parser;

const KINDS: [&str; 8] = ["pure", "local", "global", "puppet", "flow", "group", "main", "machine"];

const ON_PARAMETERS: [&str; 3] = ["param", "out", "computed"];

pub struct Declaration {
    pub kind: &'static str,
    pub attribute: syn::Attribute,
    /// Without the workflow's attributes.
    pub function: syn::ItemFn,
    pub has_body: bool,
    /// The workflow's attribute of each parameter.
    pub marks: Vec<Option<syn::Attribute>>,
}

impl Declaration {
    /// The function, if rustc is to compile it.
    pub fn kept(&self) -> Option<syn::Item> {
        self.is_kept().then(|| syn::Item::Fn(self.function.clone()))
    }

    fn is_kept(&self) -> bool {
        self.has_body && !["flow", "group", "main", "machine"].contains(&self.kind)
    }

    pub fn parameters(&self) -> impl Iterator<Item = &syn::PatType> {
        self.function.sig.inputs.iter().filter_map(|input| match input {
            syn::FnArg::Typed(typed) => Some(typed),
            syn::FnArg::Receiver(_) => None,
        })
    }
}

impl Parser {
    /// `item` as a declaration, unless it is plain Rust.
    pub(super) fn declaration(&mut self, item: &syn::Item) -> Option<Declaration> {
        let (mut function, has_body) = match item {
            syn::Item::Fn(function) => (function.clone(), true),
            syn::Item::Verbatim(tokens)
                if let Ok(syn::ForeignItemFn { attrs, vis, sig, .. }) =
                    syn::parse2(tokens.clone()) =>
            {
                (syn::parse_quote! { #(#attrs)* #vis #sig {} }, false)
            }
            _ => return None,
        };
        let (kind, attribute) = take_attribute(&mut function.attrs, &KINDS)?;
        while let Some((other, second)) = take_attribute(&mut function.attrs, &KINDS) {
            let message = format!("a function cannot be both `#[{kind}]` and `#[{other}]`");
            self.keep::<()>(self.lowering.error(&second, message));
        }
        if let Some(condition) = function.attrs.iter().find(|other| other.path().is_ident("cfg")) {
            self.keep::<()>(self.lowering.error(
                condition,
                "`#[cfg]` can go on a whole workflow, or inside a step, but not here",
            ));
        }
        let mark = |input: &mut syn::FnArg| match input {
            syn::FnArg::Typed(typed) => Some(take_attribute(&mut typed.attrs, &ON_PARAMETERS)?.1),
            syn::FnArg::Receiver(_) => None,
        };
        let marks = function.sig.inputs.iter_mut().map(mark).collect();
        let declaration = Declaration { kind, attribute, function, has_body, marks };
        if declaration.is_kept() {
            let attributes = declaration.marks.iter().flatten().chain([&declaration.attribute]);
            self.module.removed.extend(attributes.map(|attribute| self.lowering.span(attribute)));
        } else {
            self.module.removed.push(self.lowering.span(item));
        }
        Some(declaration)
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
