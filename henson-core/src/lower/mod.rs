//! Lowers the bodies of a Rust workflow's functions to the IR's statements.
//!
//! The IR has no `let` and only a few types, so this stage resolves Rust's scopes and infers which
//! values have one of those types. Rust that the IR cannot express becomes a snippet: its tokens
//! are kept for rustc, and the IR holds only the variables that it uses and its effect.

mod body;
mod call;
mod captures;
mod constructs;
mod expr;
mod lowerer;
mod patterns;
mod scan;
mod scopes;
mod snippet;
mod symbols;
mod table;

use crate::diagnostic::Diagnostic;
use crate::ir::{Module, Workflow};
use crate::parse::module::ParsedModule;
use crate::parse::module::function::Owner;
use lowerer::{Lowerer, Snippets};
use symbols::Symbols;

/// Completes the IR of a parsed module. The errors include those of the parser.
pub fn lower(parsed: ParsedModule) -> (Workflow, Module, Vec<Diagnostic>) {
    let symbols = Symbols::of(&parsed);
    let ParsedModule { mut workflow, module, functions, mut errors, .. } = parsed;
    let mut snippets = Snippets::default();
    for function in &functions {
        let Some(owner) = function.owner else { continue };
        let (body, results) = match owner {
            Owner::Flow(flow) => {
                let flow = &mut workflow.flows[flow];
                (&mut flow.body, &flow.signature.returns[..])
            }
            Owner::Group(group) => (&mut workflow.groups[group].body, &[][..]),
            Owner::Run => (&mut workflow.run.get_or_insert_default().value, &[][..]),
        };
        *body = Lowerer::new(&symbols, &mut snippets, &mut errors).function(function, results);
    }
    (workflow, Module { snippets: snippets.all, ..module }, errors)
}
