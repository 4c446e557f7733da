//! Questions about Rust's patterns, conditions, loops and closures.

use crate::syntax::unwrapped;
use proc_macro2::Ident;
use syn::Expr as Rust;

use syn::punctuated::Punctuated;
use syn::visit::Visit;

/// The names that a pattern binds, each with whether it is `mut`.
pub fn bindings(pattern: &syn::Pat) -> Vec<(Ident, bool)> {
    struct Bindings(Vec<(Ident, bool)>);
    impl Visit<'_> for Bindings {
        fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
            if !pattern.ident.to_string().starts_with(char::is_uppercase) {
                self.0.push((pattern.ident.clone(), pattern.mutability.is_some()));
            }
            syn::visit::visit_pat_ident(self, pattern);
        }
    }
    let mut found = Bindings(Vec::new());
    found.visit_pat(pattern);
    found.0
}

/// Whether a condition has a `let`.
pub fn binds(condition: &Rust) -> bool {
    match condition {
        Rust::Binary(binary) => binds(&binary.left) || binds(&binary.right),
        other => matches!(other, Rust::Let(_)),
    }
}

/// Whether a loop's body has a `break` that leaves it, or a `continue` where it may not.
pub fn jumps(body: &syn::Block, may_continue: bool) -> bool {
    struct Jumps {
        may_continue: bool,
        inner_loops: usize,
        found: bool,
    }
    impl Visit<'_> for Jumps {
        fn visit_expr(&mut self, expr: &Rust) {
            let is_loop =
                usize::from(matches!(expr, Rust::ForLoop(_) | Rust::While(_) | Rust::Loop(_)));
            self.found |= match expr {
                Rust::Break(jump) => jump.label.is_some() || self.inner_loops == 0,
                Rust::Continue(jump) => {
                    jump.label.is_some() || self.inner_loops == 0 && !self.may_continue
                }
                _ => false,
            };
            self.inner_loops += is_loop;
            syn::visit::visit_expr(self, expr);
            self.inner_loops -= is_loop;
        }
    }
    let mut jumps = Jumps { may_continue, inner_loops: 0, found: false };
    jumps.visit_block(body);
    jumps.found
}

/// A copy of a loop in which each `break` that is a statement of its own, within only `if`s and
/// blocks, has become the name `r#break`. A `loop` becomes `while true`.
pub fn with_named_breaks(each: &Rust) -> Rust {
    fn in_block(block: &mut syn::Block) {
        for statement in &mut block.stmts {
            if let syn::Stmt::Expr(expr, _) = statement {
                in_statement(expr);
            }
        }
    }
    fn in_statement(expr: &mut Rust) {
        match expr {
            Rust::Break(syn::ExprBreak { label: None, expr: None, break_token, attrs }) => {
                let name = Ident::new_raw("break", break_token.span);
                *expr = syn::parse_quote! { #(#attrs)* #name };
            }
            Rust::If(branch) if !binds(&branch.cond) => {
                in_block(&mut branch.then_branch);
                branch.else_branch.iter_mut().for_each(|(_, otherwise)| in_statement(otherwise));
            }
            Rust::Block(block) if block.label.is_none() => in_block(&mut block.block),
            _ => {}
        }
    }
    let mut each = match each {
        Rust::Loop(syn::ExprLoop { label, loop_token, body, .. }) => {
            syn::parse_quote_spanned! { loop_token.span=> #label while true #body }
        }
        other => other.clone(),
    };
    if let Rust::While(syn::ExprWhile { body, .. }) | Rust::ForLoop(syn::ExprForLoop { body, .. }) =
        &mut each
    {
        in_block(body);
    }
    each
}

/// The names that a closure's body uses, apart from the closure's parameters.
pub fn free_names(closure: &syn::ExprClosure) -> Vec<Ident> {
    struct Names(Vec<Ident>);
    impl Visit<'_> for Names {
        fn visit_expr_path(&mut self, path: &syn::ExprPath) {
            self.0.extend(path.path.get_ident().filter(|name| !self.0.contains(name)).cloned());
        }
        fn visit_macro(&mut self, call: &syn::Macro) {
            macro_arguments(call).iter().flatten().for_each(|argument| self.visit_expr(argument));
        }
    }
    let mut names = Names(closure.inputs.iter().flat_map(bindings).map(|(name, _)| name).collect());
    let parameters = names.0.len();
    names.visit_expr(&closure.body);
    names.0.split_off(parameters)
}

/// `expr` without its `?`.
pub fn without_try(expr: &syn::Expr) -> &syn::Expr {
    if let syn::Expr::Try(tried) = unwrapped(expr) {
        unwrapped(&tried.expr)
    } else {
        unwrapped(expr)
    }
}

pub fn macro_arguments(call: &syn::Macro) -> Option<Vec<syn::Expr>> {
    call.parse_body_with(Punctuated::<_, syn::Token![,]>::parse_terminated).ok().map(Vec::from_iter)
}

pub fn attributes(statement: &syn::Stmt) -> Vec<syn::Attribute> {
    let leading = |input: syn::parse::ParseStream| {
        let attributes = input.call(syn::Attribute::parse_outer)?;
        input.parse::<proc_macro2::TokenStream>().map(|_| attributes)
    };
    syn::parse::Parser::parse2(leading, quote::quote! { #statement }).unwrap_or_default()
}

/// The name that a pattern binds and whether it is `mut`, if the pattern is only a name or `_`.
pub fn binding(pattern: &syn::Pat) -> Option<(Ident, bool)> {
    match pattern {
        syn::Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => {
            Some((name.ident.clone(), name.mutability.is_some()))
        }
        syn::Pat::Wild(wild) => Some((Ident::new("_", wild.underscore_token.span), false)),
        _ => None,
    }
}
