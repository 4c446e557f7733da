//! Helpers for Rust's tokens and syntax trees, which the parser and the later stages share.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;

/// Calls `visit` with each token and bracket, and its text.
pub fn leaves(tokens: TokenStream, visit: &mut dyn FnMut(proc_macro2::Span, &dyn ToString)) {
    for token in tokens {
        let TokenTree::Group(group) = &token else {
            visit(token.span(), &token);
            continue;
        };
        let [open, close] = match group.delimiter() {
            Delimiter::Parenthesis => ["(", ")"],
            Delimiter::Brace => ["{", "}"],
            Delimiter::Bracket => ["[", "]"],
            Delimiter::None => ["", ""],
        };
        visit(group.span_open(), &open);
        leaves(group.stream(), visit);
        visit(group.span_close(), &close);
    }
}

/// `node` as one line of text, which is the same whether it came from a file or through a macro.
pub fn compact(node: &impl ToTokens) -> String {
    let is_word = |letter: char| letter.is_alphanumeric() || "_\"".contains(letter);
    let mut text = String::new();
    leaves(node.to_token_stream(), &mut |_, word| {
        let word = word.to_string().replace(char::is_control, " ");
        let is_apart = text.ends_with(is_word) && word.starts_with(is_word)
            || text.ends_with([',', ';', '{']) && !word.starts_with([')', ']'])
            || ["{", "}"].contains(&word.as_str()) && !text.is_empty();
        text += if is_apart { " " } else { "" };
        text += &word;
    });
    text
}

/// The name, if `expr` is nothing but one.
pub fn as_name(expr: &syn::Expr) -> Option<String> {
    let syn::Expr::Path(path) = expr else { return None };
    Some(path.path.get_ident().filter(|_| path.qself.is_none())?.unraw().to_string())
}

/// `expr` without the brackets and `&` around it, which mean nothing in the IR.
pub fn unwrapped(expr: &syn::Expr) -> &syn::Expr {
    match expr {
        syn::Expr::Paren(syn::ExprParen { expr, .. })
        | syn::Expr::Group(syn::ExprGroup { expr, .. })
        | syn::Expr::Reference(syn::ExprReference { expr, mutability: None, .. }) => {
            unwrapped(expr)
        }
        expr => expr,
    }
}

pub fn macro_name(call: &syn::Macro) -> String {
    call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
}
