//! The state of lowering one function.

use super::scopes::Scopes;
use super::symbols::Symbols;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{ExprKind, Snippet};
use crate::parse::expr::ExprParser;
use crate::parse::text::Parsed;
use std::collections::HashMap;

pub struct Lowerer<'a> {
    pub symbols: &'a Symbols,
    pub snippets: &'a mut Snippets,
    pub errors: &'a mut Vec<Diagnostic>,
    pub parser: ExprParser<'static>,
    pub scopes: Scopes<'a>,
    /// The calls of the current statement that have been lowered. An expression is tried in the IR
    /// before it becomes a snippet, so without this, nested calls would take exponential time.
    pub lowered_calls: HashMap<(Span, String), Option<ExprKind>>,
    /// Whether the function returns a `Result`.
    pub returns_result: bool,
    pub block_depth: usize,
    pub expr_depth: usize,
}

/// The snippets of the whole module.
#[derive(Default)]
pub struct Snippets {
    pub all: Vec<Snippet>,
    /// The id of each snippet that uses no variable, by its text, so that equal constants share
    /// one.
    pub constants: HashMap<String, usize>,
}

impl<'a> Lowerer<'a> {
    pub fn new(
        symbols: &'a Symbols,
        snippets: &'a mut Snippets,
        errors: &'a mut Vec<Diagnostic>,
    ) -> Self {
        Self {
            symbols,
            snippets,
            errors,
            parser: ExprParser::for_tokens(),
            scopes: Scopes::new(symbols),
            lowered_calls: HashMap::new(),
            returns_result: false,
            block_depth: 0,
            expr_depth: 0,
        }
    }

    /// Records the error, if `parsed` is one.
    pub fn keep<T>(&mut self, parsed: Parsed<T>) -> Option<T> {
        parsed.map_err(|error| self.errors.push(*error)).ok()
    }
}
