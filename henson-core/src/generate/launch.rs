//! The command line and the settings with which a puppet or a command starts.

use super::expr::ExprWriter;
use crate::plan::*;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// Statements that fill in the `rt::Start` named `start`.
pub fn launch(exprs: &mut ExprWriter, launch: &Launch) -> TokenStream {
    let mut code = TokenStream::new();
    // Consecutive constant words are passed as one string, each ended by a NUL.
    let mut constant = String::new();
    let flush = |constant: &mut String| {
        let words = std::mem::take(constant);
        (!words.is_empty()).then(|| quote! { start.fixed(#words); })
    };
    for word in &launch.words {
        let computed = match word {
            Word::One(format) if let Some(text) = format.constant() => {
                constant.extend([&text, "\0"]);
                continue;
            }
            Word::Split(format) if let Some(text) = format.constant() => {
                constant.extend(text.split_ascii_whitespace().flat_map(|word| [word, "\0"]));
                continue;
            }
            Word::One(format) => {
                let arguments = exprs.format(format, "");
                quote! { start.word(format_args!(#arguments))?; }
            }
            Word::Split(format) => {
                let arguments = exprs.format(format, "");
                quote! { start.split(format_args!(#arguments))?; }
            }
            Word::Each(list) => {
                let list = exprs.borrowed(list);
                quote! { for word in #list { start.word(word)?; } }
            }
        };
        code.extend(flush(&mut constant));
        code.extend(computed);
    }
    code.extend(flush(&mut constant));
    for (key, text) in launch.settings() {
        let key = format_ident!("{key}");
        let arguments = exprs.format(text, "");
        code.extend(quote! { start.#key = Some(format!(#arguments)); });
    }
    code
}
