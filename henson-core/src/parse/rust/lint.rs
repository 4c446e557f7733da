//! Checks a Rust step against its declared effect, as far as its text shows.

use super::items::{ItemIndex, thread_locals};
use super::signature::RustError;
use crate::types::Effect;
use quote::ToTokens;
use std::collections::HashSet;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

pub const IMPURE_HELP: &str = "declare the step `global`, or set `trust = true`";

/// Looks for plainly impure code in `step`, and in the functions among `items` that it reaches.
pub fn lint(
    step: &syn::ItemFn,
    items: &ItemIndex,
    effect: Effect,
    is_puppet: bool,
) -> Result<(), RustError> {
    let mut lint = Lint {
        items,
        is_puppet,
        chain: vec![step.sig.ident.to_string()],
        seen: HashSet::new(),
        found: None,
    };
    if let Some(shared) =
        step.sig.inputs.iter().find(|input| names_shared_state(input.to_token_stream()))
    {
        lint.report(shared, "takes state that threads share");
    }
    lint.visit_block(&step.block);
    let Some((span, what)) = lint.found else { return Ok(()) };
    Err(RustError {
        span,
        message: format!("`{}` is declared {}, but it {what}", step.sig.ident, effect.name()),
    })
}

fn names_shared_state(tokens: proc_macro2::TokenStream) -> bool {
    const TYPES: [&str; 6] = ["Mutex", "RwLock", "Cell", "RefCell", "UnsafeCell", "Sender"];
    let text = tokens.to_string();
    text.split(|letter: char| !letter.is_alphanumeric())
        .any(|word| TYPES.contains(&word) || word.starts_with("Atomic"))
}

struct Lint<'a> {
    items: &'a ItemIndex,
    /// A puppet may use `henson::puppet` to load and save values.
    is_puppet: bool,
    chain: Vec<String>,
    seen: HashSet<String>,
    found: Option<(proc_macro2::Span, String)>,
}

impl Lint<'_> {
    fn report(&mut self, node: &impl Spanned, what: &str) {
        let through = if self.chain.len() > 1 {
            format!(", through {}", self.chain.join(" → "))
        } else {
            String::new()
        };
        self.found.get_or_insert((node.span(), format!("{what}{through}")));
    }
}

fn is_writable(item: &syn::ItemStatic) -> bool {
    matches!(item.mutability, syn::StaticMutability::Mut(_))
        || names_shared_state(item.ty.to_token_stream())
}

impl<'ast> Visit<'ast> for Lint<'_> {
    fn visit_item_static(&mut self, item: &'ast syn::ItemStatic) {
        if is_writable(item) {
            self.report(&item.ident, &format!("keeps the writable variable `{}`", item.ident));
        }
    }

    fn visit_macro(&mut self, call: &'ast syn::Macro) {
        if let Some(name) = thread_locals(call).first() {
            self.report(&call.path, &format!("keeps the thread-local variable `{name}`"));
        }
        // Most macros take expressions, as `println!` and `assert!` do.
        let arguments =
            call.parse_body_with(Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated);
        arguments.iter().flatten().for_each(|argument| Visit::visit_expr(self, argument));
    }

    fn visit_expr_path(&mut self, expr: &'ast syn::ExprPath) {
        const OUTSIDE: [&str; 14] = [
            "fs",
            "File",
            "OpenOptions",
            "net",
            "TcpStream",
            "TcpListener",
            "UdpSocket",
            "Command",
            "stdin",
            "env",
            "SystemTime",
            "thread_rng",
            "mpi",
            "puppet",
        ];
        let words: Vec<_> =
            expr.path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        let text = words.join("::");
        if words.len() > 1
            && (words.iter().any(|word| {
                OUTSIDE.contains(&word.as_str()) && !(self.is_puppet && word == "puppet")
            }) || ["rand::random", "rand::rng"].contains(&text.as_str()))
        {
            self.report(expr, &format!("uses `{text}`"));
        }
        if self.seen.insert(text.clone()) {
            for item in self.items.named(text.trim_start_matches("self::").trim_start_matches("r#"))
            {
                match item {
                    syn::Item::Static(item) if is_writable(item) => {
                        self.report(expr, &format!("reaches the writable variable `{text}`"));
                    }
                    syn::Item::Macro(_) => {
                        self.report(expr, &format!("reaches the thread-local variable `{text}`"));
                    }
                    syn::Item::Fn(function) => {
                        self.chain.push(text.clone());
                        self.visit_block(&function.block);
                        self.chain.pop();
                    }
                    _ => {}
                }
            }
        }
        visit::visit_expr_path(self, expr);
    }
}

/// Refuses `items` that ask MPI for its own world. Rust steps call MPI without a wrapper, so they
/// would get the whole job and not their group.
pub fn check_no_world(items: &[syn::Item]) -> Result<(), RustError> {
    struct Search(Option<proc_macro2::Span>);
    impl Visit<'_> for Search {
        fn visit_path(&mut self, path: &syn::Path) {
            let names: Vec<_> =
                path.segments.iter().map(|segment| segment.ident.to_string()).collect();
            if names.ends_with(&["SimpleCommunicator".into(), "world".into()])
                || names.last().is_some_and(|last| last == "RSMPI_COMM_WORLD")
            {
                self.0.get_or_insert(path.span());
            }
        }
    }
    let mut search = Search(None);
    items.iter().for_each(|item| search.visit_item(item));
    let message = "in a Rust step, MPI's own world is the whole job; for the group, call `henson::puppet::world()`";
    search.0.map_or(Ok(()), |span| Err(RustError { span, message: message.into() }))
}
