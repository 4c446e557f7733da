//! The command line and the settings with which a puppet or a command starts.

use super::expr::ExprWriter;
use super::tokens::number;
use crate::plan::*;
use crate::types::Type;
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

/// Statements that fill in the `rt::Start` named `start`.
pub fn launch(exprs: &mut ExprWriter, launch: &Launch) -> TokenStream {
    let mut code = TokenStream::new();
    for (key, list) in &launch.lists {
        let key = format_ident!("{key}");
        code.extend(words(exprs, list));
        code.extend(quote! { start.#key = start.take_words(); });
    }
    code.extend(words(exprs, &launch.words));
    for (key, text) in launch.settings() {
        let key = format_ident!("{key}");
        let arguments = exprs.format(text, "");
        code.extend(quote! { start.#key = Some(format!(#arguments)); });
    }
    if !launch.templates.is_empty() {
        let files = launch.templates.iter().map(|file| written_file(exprs, file));
        code.extend(quote! { start.templates = vec![#(#files),*]; });
    }
    code
}

fn written_file(exprs: &mut ExprWriter, file: &FileTemplate) -> TokenStream {
    let name = exprs.format(&file.name, "");
    let text = Literal::byte_string(&file.text);
    let holes = file.holes.iter().map(|(range, value)| {
        let [start, end, value] = [range.start, range.end, *value].map(number);
        quote! { (#start..#end, #value) }
    });
    let values = file.values.iter().map(|value| exprs.format(value, ""));
    quote! {
        rt::WrittenFile::new(format!(#name), #text, const { &[#(#holes),*] }, &[#(format!(#values)),*])
    }
}

/// Whether `value` may hold blanks that must not split it. A `name=VALUE` from the command line is split.
fn stays_whole(value: &Expr) -> bool {
    let is_text = value.ty == Type::Str || value.ty.element() == Some(&Type::Str);
    is_text && !matches!(value.kind, ExprKind::Substitution(..))
}

/// Adds a string of arguments piece by piece.
fn line(exprs: &mut ExprWriter, format: &Format) -> TokenStream {
    let pieces = format.pieces.iter().map(|piece| match *piece {
        FormatPiece::Text(ref text) => quote! { .split(#text)? },
        FormatPiece::Spaced(index) => {
            let list = exprs.borrowed(&format.values[index]);
            quote! { .each(#list)? }
        }
        FormatPiece::Value(index, ref spec) => {
            let value = &format.values[index];
            let pieces = vec![FormatPiece::Value(0, spec.clone())];
            let arguments = exprs.format(&Format { pieces, values: vec![value.clone()] }, "");
            let add = if stays_whole(value) {
                quote! { whole }
            } else {
                quote! { split }
            };
            quote! { .#add(format_args!(#arguments))? }
        }
    });
    quote! { start.line() #(#pieces)* .end(); }
}

/// Statements that add `words` to `start`.
fn words(exprs: &mut ExprWriter, words: &[Word]) -> TokenStream {
    let mut code = TokenStream::new();
    // Consecutive constant words are passed as one string, each ended by a NUL.
    let mut constant = String::new();
    let flush = |constant: &mut String| {
        let words = std::mem::take(constant);
        (!words.is_empty()).then(|| quote! { start.fixed(#words); })
    };
    for word in words {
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
            Word::Split(format) if format.values.iter().any(stays_whole) => line(exprs, format),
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
    code
}
