//! Finds the variables that one of Rust's format strings captures.

use proc_macro2::Ident;
use std::ops::Range;

/// The ranges of the names in `{name}` and `name$`.
pub fn captures(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(open) = text[at..].find('{').map(|open| at + open + 1) {
        at = open + usize::from(text[open..].starts_with('{'));
        let inside =
            if at > open { "" } else { text[open..].split('}').next().unwrap_or_default() };
        let mut start = open;
        for piece in
            inside.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_')
        {
            let name = if start == open {
                piece.strip_suffix(':').or(Some(piece).filter(|_| piece == inside))
            } else {
                piece.strip_suffix('$')
            };
            let name = name.filter(|name| {
                name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            });
            found.extend(name.map(|name| start..start + name.len()));
            start += piece.len();
        }
    }
    found
}

/// An identifier for `name`, with the span of the string `literal` that holds it.
pub fn captured(name: &str, literal: &syn::LitStr) -> Option<Ident> {
    let mut ident: Ident = syn::parse_str(name).ok()?;
    ident.set_span(literal.span());
    Some(ident)
}
