//! Rust's expressions as the language's, where it has them and their operands have its types.

use super::parser::Parser;
use super::places::place;
use super::shape::{bare, word};
use super::snippet::Output;
use crate::ir::{Expr, ExprKind};
use crate::parse::expr::{Lowering, operator};
use crate::parse::limits::MAX_OPERATORS;
use crate::parse::text::Parsed;
use crate::parse::tokens::compact;
use crate::types::Type;

impl Parser {
    pub(super) fn expr(&mut self, expr: &syn::Expr) -> Parsed<Expr> {
        self.native(expr)?.map_or_else(|| self.operand(expr), Ok)
    }

    /// `expr` where one of the language's types is wanted, or else one of Rust's others. Across the two, rustc decides.
    pub(super) fn expr_for(&mut self, expr: &syn::Expr, is_plain: bool) -> Parsed<Expr> {
        let native = self.native(expr)?.filter(|value| self.is_plain(value) == is_plain);
        native.map_or_else(|| self.operand(expr), Ok)
    }

    fn operand(&mut self, expr: &syn::Expr) -> Parsed<Expr> {
        let is_lent = matches!(expr, syn::Expr::Reference(_));
        self.snippet(bare(expr), if is_lent { Output::Lent } else { Output::One(None) })
    }

    pub(super) fn native(&mut self, expr: &syn::Expr) -> Parsed<Option<Expr>> {
        self.native_as(expr, None)
    }

    /// `expr` in the language, if it can be said there. Its `let` may say that it is a `wanted`.
    pub(super) fn native_as(
        &mut self,
        expr: &syn::Expr,
        wanted: Option<&Type>,
    ) -> Parsed<Option<Expr>> {
        if self.function.depth >= MAX_OPERATORS {
            let message =
                format!("this is nested more than {MAX_OPERATORS} deep; use a variable for a part");
            return self.lowering.error(expr, message);
        }
        self.function.depth += 1;
        let kind = self.kind(bare(expr), wanted);
        self.function.depth -= 1;
        Ok(kind?.map(|kind| Expr::new(kind, self.lowering.span(expr))))
    }

    pub(super) fn kind(
        &mut self,
        expr: &syn::Expr,
        wanted: Option<&Type>,
    ) -> Parsed<Option<ExprKind>> {
        if word(expr).is_some_and(|name| self.variable(&name).is_none()) {
            self.expect_unhidden(expr)?;
        }
        Ok(match expr {
            syn::Expr::Path(_) => word(expr).and_then(|name| match self.variable(&name) {
                Some((own, _)) => Some(ExprKind::Name(own)),
                None if self.names.callables.contains_key(&name) => Some(ExprKind::Name(name)),
                None if name.starts_with(char::is_uppercase)
                    || self.names.items.contains(&name) =>
                {
                    None
                }
                None => Some(ExprKind::Name(name)),
            }),
            syn::Expr::Unary(unary) if matches!(unary.op, syn::UnOp::Deref(_)) => {
                let variable = word(&unary.expr).and_then(|name| self.variable(&name));
                variable
                    .filter(|(_, variable)| variable.is_reference)
                    .map(|(own, _)| ExprKind::Name(own))
            }
            syn::Expr::Try(tried) if self.is_workflow_call(bare(&tried.expr)) => {
                self.kind(bare(&tried.expr), wanted)?
            }
            syn::Expr::Call(call) => {
                let key = (self.lowering.span(call), compact(call));
                if !self.function.calls.contains_key(&key) {
                    let lowered = self.call(call)?;
                    self.function.calls.insert(key.clone(), lowered);
                }
                self.function.calls[&key].clone()
            }
            syn::Expr::MethodCall(call) => self.method(call)?,
            syn::Expr::Macro(call) => self.macro_value(&call.mac, wanted)?,
            syn::Expr::Index(index) => {
                let Some(array) = self.native(&index.expr)?.filter(|array| self.is_plain(array))
                else {
                    return Ok(None);
                };
                let is_range = matches!(bare(&index.index), syn::Expr::Range(_));
                let at = if is_range {
                    self.range(bare(&index.index))?
                } else {
                    self.expr(&index.index)?
                };
                Some(ExprKind::Index(array.into(), at.into()))
            }
            syn::Expr::Binary(binary) if operator(binary.op).is_none_or(|(_, assigns)| assigns) => {
                None
            }
            syn::Expr::Cast(cast) if self.lowering.cast_type(&cast.ty).is_err() => None,
            syn::Expr::Lit(_) => self.lowering.expr(expr).ok().map(|literal| literal.value),
            syn::Expr::Unary(_)
            | syn::Expr::Binary(_)
            | syn::Expr::Cast(_)
            | syn::Expr::Array(_) => {
                let is_logical = matches!(expr, syn::Expr::Binary(binary) if matches!(binary.op, syn::BinOp::And(_) | syn::BinOp::Or(_)));
                let (mut is_plain, mut has_count) = (true, false);
                let lowered = Lowering::new(place).node(expr, &mut |operand| {
                    let operand = self.expr(operand)?;
                    is_plain &= is_logical || self.is_plain(&operand);
                    has_count |= self.is_count(&operand);
                    Ok(operand)
                })?;
                // What meets a count is an integer too, and the language converts between those.
                (is_plain || has_count && matches!(expr, syn::Expr::Binary(_)))
                    .then_some(lowered.value)
            }
            _ => None,
        })
    }

    pub(super) fn range(&mut self, range: &syn::Expr) -> Parsed<Expr> {
        Lowering::new(place).node(range, &mut |end| self.expr_for(end, true))
    }

    /// `expr` as something that the language can assign to.
    pub(super) fn target(&mut self, expr: &syn::Expr) -> Parsed<Option<Expr>> {
        if let syn::Expr::Infer(_) = expr {
            return self.lowering.expr(expr).map(Some);
        }
        let mut root = bare(expr);
        while let syn::Expr::Index(syn::ExprIndex { expr, .. })
        | syn::Expr::Unary(syn::ExprUnary { expr, .. }) = root
        {
            root = bare(expr);
        }
        match word(root).map(|name| (self.variable(&name), name)) {
            Some((Some((_, variable)), name))
                if !variable.is_mutable && !self.names.shared.contains(&name) =>
            {
                self.lowering.error(root, format!("`{name}` is changed here, so declare it `mut`"))
            }
            Some((Some(_), _)) => self.native(expr),
            _ => Ok(None),
        }
    }

    /// Whether `value` has one of the language's types.
    pub(super) fn is_plain(&self, value: &Expr) -> bool {
        self.is_plain_result(value, 0)
    }

    /// See [`super::function::Variable::is_count`].
    pub(super) fn is_count(&self, value: &Expr) -> bool {
        match &value.value {
            ExprKind::Name(name) => {
                self.function.variables.get(name).is_some_and(|variable| variable.is_count)
            }
            ExprKind::Call(name, _) => name.value == "len",
            ExprKind::Binary(operator, left, right) if !operator.is_comparison() => {
                self.is_count(left) || self.is_count(right)
            }
            _ => false,
        }
    }

    /// Whether that holds for its result number `index`.
    pub(super) fn is_plain_result(&self, value: &Expr, index: usize) -> bool {
        let returned = |name: &str| {
            let result =
                self.names.callables.get(name).and_then(|callable| callable.returns.get(index));
            !matches!(result, Some(Type::Rust(_)))
        };
        match &value.value {
            ExprKind::Name(name) => self
                .function
                .variables
                .get(name)
                .and_then(|variable| variable.is_plain)
                .unwrap_or_else(|| returned(name)),
            ExprKind::Call(name, _) => returned(&name.value),
            ExprKind::Rust(code) => !matches!(code.ty, Type::Rust(_)),
            _ => true,
        }
    }
}
