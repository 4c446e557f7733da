//! Limits how deeply Rust's syntax nests, since syn recurses without a limit of its own.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The most tokens that may enclose or precede a token within its expression.
const MAX_DEPTH: usize = 4096;

/// Parses a Rust file, unless that could overflow the stack.
pub fn parse_file(text: &str) -> syn::Result<syn::File> {
    match text.parse::<TokenStream>() {
        Ok(tokens) => expect_shallow(tokens)?,
        // syn skips a shebang line, even one that is not made of Rust's tokens.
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
        let mut depth = outer;
        let mut follows_block = false;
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
