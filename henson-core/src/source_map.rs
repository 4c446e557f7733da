//! Maps between the spans of Rust's tokens and the compiler's byte offsets. A macro does not know
//! the byte offsets of its input, so there they are made up from lines and columns.

use crate::diagnostic::{Diagnostic, Span};
use crate::syntax::leaves;
use proc_macro2::{Group, LineColumn, TokenStream, TokenTree};

/// The length that each line is taken to have, where only lines and columns are known.
const LINE: usize = 1 << 10;

pub(crate) fn span_of(span: proc_macro2::Span) -> Span {
    let offset = |at: LineColumn| at.line * LINE + at.column.min(LINE - 1);
    match span.byte_range() {
        bytes if bytes.is_empty() => (offset(span.start())..offset(span.end())).into(),
        bytes => bytes.into(),
    }
}

/// The span of every token of a module, sorted by offset.
pub struct SourceMap(Vec<(usize, proc_macro2::Span)>);

impl SourceMap {
    pub fn of(tokens: TokenStream) -> Self {
        let mut spans = Vec::new();
        leaves(tokens, &mut |span, _| spans.push((span_of(span).start, span)));
        spans.sort_by_key(|(start, _)| *start);
        Self(spans)
    }

    /// The token that holds `offset`, or the last before it.
    pub fn token(&self, offset: usize) -> proc_macro2::Span {
        let after = self.0.partition_point(|(start, _)| *start <= offset);
        self.0.get(after.saturating_sub(1)).map_or_else(proc_macro2::Span::call_site, |at| at.1)
    }

    /// A `compile_error!` for `error`, which rustc shows at the tokens that it is about.
    pub fn report(&self, error: &Diagnostic) -> TokenStream {
        let ends = [error.span.start, error.span.end.saturating_sub(1).max(error.span.start)];
        let ends = ends.map(|offset| proc_macro2::Ident::new("_", self.token(offset)));
        let related = error.related.iter().map(|(span, label)| {
            format!("\nnote: line {}: {label}", self.token(span.start).start().line)
        });
        let notes = error.note.iter().map(|note| format!("\nnote: {note}"));
        let helps = error.help.iter().map(|help| format!("\nhelp: {help}"));
        let message =
            error.message.clone() + &related.chain(notes).chain(helps).collect::<String>();
        syn::Error::new_spanned(quote::quote! { #(#ends)* }, message).into_compile_error()
    }
}

/// Moves the generated tokens among `tokens` to `place`, so that rustc reports their errors there.
pub(crate) fn relocate(tokens: TokenStream, place: proc_macro2::Span) -> TokenStream {
    fn moved(tokens: TokenStream, from: LineColumn, to: proc_macro2::Span) -> TokenStream {
        let relocate = |mut token: TokenTree| {
            let span = token.span();
            if let TokenTree::Group(group) = &token {
                token = Group::new(group.delimiter(), moved(group.stream(), from, to)).into();
            }
            token.set_span(if span.start() == from { span.located_at(to) } else { span });
            token
        };
        tokens.into_iter().map(relocate).collect()
    }
    moved(tokens, proc_macro2::Span::call_site().start(), place)
}
