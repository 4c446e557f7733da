//! Snippets of Rust. rustc checks their types, so the plan needs only their variables and their
//! effect.

use super::checker::ExprChecker;
use crate::check::typing::settled;
use crate::ir;
use crate::ir::{RustCode, Usage};
use crate::plan::{Expr, Id, InlineRust, Operation, SnippetId, StatementKind, Storage, VariableId};
use crate::types::Type;

impl ExprChecker<'_, '_> {
    /// The value of `code`: an expression if it only reads, and otherwise the result of a
    /// statement.
    pub(super) fn rust_value(&mut self, code: &RustCode) -> Option<Expr> {
        let uses = self.rust_uses(code)?;
        if code.is_global || uses.iter().any(|(_, usage)| *usage != Usage::Reads) {
            let result = self.body.temporary(code.ty.clone());
            self.emit_rust(code, uses, vec![result]);
            return Some(self.body.read(result));
        }
        let operands: Vec<_> = uses.into_iter().map(|(value, _)| value).collect();
        let operation = Operation::Rust { code: SnippetId::new(code.id), is_place: code.is_place };
        self.body
            .builder
            .plan
            .snippet_texts
            .entry(SnippetId::new(code.id))
            .or_insert(code.text.clone());
        Some(Expr::apply(operation, operands, code.ty.clone()))
    }

    /// Emits `code` as a statement, whose values go to `targets`.
    pub(super) fn rust_statement(&mut self, code: &RustCode, targets: &[ir::Expr]) -> Option<()> {
        let Some(uses) = self.rust_uses(code) else {
            self.body.set_unknown(targets.iter().filter_map(ir::Expr::name));
            return None;
        };
        let results: Vec<_> =
            targets.iter().map(|_| self.body.temporary(code.ty.clone())).collect();
        self.emit_rust(code, uses, results.clone());
        self.store_outputs(targets.iter().cloned().map(Some).zip(results).collect()).map(drop)
    }

    /// The values that `code` uses, each with a usage that their types have made definite.
    fn rust_uses(&mut self, code: &RustCode) -> Option<Vec<(Expr, Usage)>> {
        let values = self.operands(code.uses.iter().map(|(value, _)| value))?;
        let settle = |(value, (_, usage)): (Expr, &(_, Usage))| {
            let usage = match (*usage, &value.ty) {
                (Usage::Takes | Usage::MayChange, Type::Scalar(_)) => Usage::Reads,
                (Usage::MayChange, _) => Usage::Changes,
                (usage, _) => usage,
            };
            (settled(value), usage)
        };
        let uses: Vec<_> = values.into_iter().zip(&code.uses).map(settle).collect();
        for ((value, usage), (written, _)) in uses.iter().zip(&code.uses) {
            let Some(variable) = value.variable().filter(|_| *usage == Usage::Changes) else {
                continue;
            };
            let name = self.body.variable(variable).name.clone();
            self.body.errors.require(!self.body.shared.contains(&name), written.span, || {
                format!("puppets or other groups share `{name}`, so plain Rust cannot change it; assign to it")
            })?;
            let is_view = value.ty.dimensions().is_some()
                && self.body.variable(variable).storage == Storage::Passed;
            self.body.errors.require(!is_view, written.span, || {
                format!("`{name}` is the caller's array, so plain Rust cannot change it; assign to its elements, or pass it to a step")
            })?;
            self.body.scopes.written.insert(variable);
        }
        Some(uses)
    }

    fn emit_rust(&mut self, code: &RustCode, uses: Vec<(Expr, Usage)>, results: Vec<VariableId>) {
        self.body
            .builder
            .plan
            .snippet_texts
            .entry(SnippetId::new(code.id))
            .or_insert(code.text.clone());
        let &RustCode { id, is_global, uses_mpi, tries, .. } = code;
        self.body.code.emit(StatementKind::Rust(InlineRust {
            code: SnippetId::new(id),
            uses,
            results,
            is_global,
            uses_mpi,
            tries,
        }));
    }
}
