//! A bound on how deep Rust's syntax goes, found without recursion, since syn has none of its own.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The most tokens on the way from the top of a file to any one of them.
const MAX_DEPTH: usize = 4096;

/// Parses a Rust file, unless that could overflow the stack.
pub fn parse_file(text: &str) -> syn::Result<syn::File> {
    match text.parse::<TokenStream>() {
        Ok(tokens) => expect_shallow(tokens)?,
        // syn skips such a line, whatever it holds.
        Err(_) if text.starts_with("#!/") => {}
        Err(error) => {
            let message = "a bracket or a quote has no partner, or this character is not Rust";
            return Err(syn::Error::new(error.span(), message));
        }
    }
    syn::parse_file(text)
}

fn expect_shallow(tokens: TokenStream) -> syn::Result<()> {
    let mut open = vec![(tokens, 0)];
    while let Some((tokens, outer)) = open.pop() {
        let (mut depth, mut follows_block) = (outer, false);
        for token in tokens {
            let starts_anew = match &token {
                TokenTree::Punct(sign) => ",;#".contains(sign.as_char()),
                TokenTree::Ident(word) => follows_block && word != "else" && word != "as",
                TokenTree::Literal(_) => follows_block,
                TokenTree::Group(_) => false,
            };
            depth = if starts_anew { outer } else { depth + 1 };
            if depth > MAX_DEPTH {
                let message = format!(
                    "an expression, with those around it, has more than {MAX_DEPTH} tokens; use a variable for a part"
                );
                return Err(syn::Error::new(token.span(), message));
            }
            follows_block =
                matches!(&token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
            if let TokenTree::Group(group) = token {
                open.push((group.stream(), depth));
            }
        }
    }
    Ok(())
}
