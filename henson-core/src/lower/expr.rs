//! Lowers Rust's expressions. One becomes a snippet unless the IR has its operator and the types of
//! its operands. Those types are called *plain* here.

use super::lowerer::Lowerer;

use super::snippet::SnippetValue;
use crate::ir::{Expr, ExprKind};
use crate::parse::expr::{ExprParser, operator};
use crate::parse::limits::MAX_OPERATORS;
use crate::parse::text::Parsed;
use crate::syntax::{as_name, compact, unwrapped};
use crate::types::Type;

impl Lowerer<'_> {
    /// Lowers `expr`, as a snippet if the IR cannot express it.
    pub(super) fn expr(&mut self, expr: &syn::Expr) -> Parsed<Expr> {
        self.try_expr(expr)?.map_or_else(|| self.operand(expr), Ok)
    }

    /// Lowers `expr` where a plain type is wanted, or where another is. If the value is of the
    /// other kind, it becomes a snippet, so that rustc judges the types.
    pub(super) fn expr_for(&mut self, expr: &syn::Expr, is_plain: bool) -> Parsed<Expr> {
        let lowered = self.try_expr(expr)?.filter(|value| self.scopes.is_plain(value) == is_plain);
        lowered.map_or_else(|| self.operand(expr), Ok)
    }

    fn operand(&mut self, expr: &syn::Expr) -> Parsed<Expr> {
        let is_lent = matches!(expr, syn::Expr::Reference(_));
        self.snippet(
            unwrapped(expr),
            if is_lent { SnippetValue::Lent } else { SnippetValue::One(None) },
        )
    }

    pub(super) fn try_expr(&mut self, expr: &syn::Expr) -> Parsed<Option<Expr>> {
        self.try_expr_as(expr, None)
    }

    /// Lowers `expr`, or returns `None` if the IR cannot express it. `wanted` is the type in its
    /// `let`.
    pub(super) fn try_expr_as(
        &mut self,
        expr: &syn::Expr,
        wanted: Option<&Type>,
    ) -> Parsed<Option<Expr>> {
        if self.expr_depth >= MAX_OPERATORS {
            let message =
                format!("this is nested more than {MAX_OPERATORS} deep; use a variable for a part");
            return self.parser.error(expr, message);
        }
        self.expr_depth += 1;
        let kind = self.try_expr_kind(unwrapped(expr), wanted);
        self.expr_depth -= 1;
        Ok(kind?.map(|kind| Expr::new(kind, self.parser.span(expr))))
    }

    pub(super) fn try_expr_kind(
        &mut self,
        expr: &syn::Expr,
        wanted: Option<&Type>,
    ) -> Parsed<Option<ExprKind>> {
        if as_name(expr).is_some_and(|name| self.scopes.variable(&name).is_none()) {
            self.expect_unshadowed(expr)?;
        }
        Ok(match expr {
            syn::Expr::Path(_) => {
                as_name(expr).and_then(|name| match self.scopes.variable(&name) {
                    Some((ir_name, _)) => Some(ExprKind::Name(ir_name)),
                    None if self.symbols.callables.contains_key(&name) => {
                        Some(ExprKind::Name(name))
                    }
                    None if name.starts_with(char::is_uppercase)
                        || self.symbols.items.contains(&name) =>
                    {
                        None
                    }
                    None => Some(ExprKind::Name(name)),
                })
            }
            syn::Expr::Unary(unary) if matches!(unary.op, syn::UnOp::Deref(_)) => {
                let variable = as_name(&unary.expr).and_then(|name| self.scopes.variable(&name));
                variable
                    .filter(|(_, variable)| variable.is_reference)
                    .map(|(ir_name, _)| ExprKind::Name(ir_name))
            }
            syn::Expr::Try(tried) if self.is_workflow_call(unwrapped(&tried.expr)) => {
                self.try_expr_kind(unwrapped(&tried.expr), wanted)?
            }
            syn::Expr::Call(call) => {
                let key = (self.parser.span(call), compact(call));
                if !self.lowered_calls.contains_key(&key) {
                    let lowered = self.call(call)?;
                    self.lowered_calls.insert(key.clone(), lowered);
                }
                self.lowered_calls[&key].clone()
            }
            syn::Expr::MethodCall(call) => self.method(call)?,
            syn::Expr::Macro(call) => self.macro_value(&call.mac, wanted)?,
            syn::Expr::Index(index) => {
                let Some(array) =
                    self.try_expr(&index.expr)?.filter(|array| self.scopes.is_plain(array))
                else {
                    return Ok(None);
                };
                let at = match unwrapped(&index.index) {
                    syn::Expr::Array(syn::ExprArray { elems, .. })
                    | syn::Expr::Tuple(syn::ExprTuple { elems, .. }) => {
                        let axes = elems.iter().map(|axis| self.subscript(axis));
                        let axes = axes.collect::<Parsed<_>>()?;
                        Expr::new(ExprKind::List(axes), self.parser.span(&index.index))
                    }
                    _ => self.subscript(&index.index)?,
                };
                Some(ExprKind::Index(array.into(), at.into()))
            }
            syn::Expr::Binary(binary) if operator(binary.op).is_none_or(|(_, assigns)| assigns) => {
                None
            }
            syn::Expr::Cast(cast) if self.parser.cast_type(&cast.ty).is_err() => None,
            syn::Expr::Lit(_) => self.parser.expr(expr).ok().map(|literal| literal.value),
            syn::Expr::Unary(_)
            | syn::Expr::Binary(_)
            | syn::Expr::Cast(_)
            | syn::Expr::Array(_) => {
                let is_logical = matches!(expr, syn::Expr::Binary(binary) if matches!(binary.op, syn::BinOp::And(_) | syn::BinOp::Or(_)));
                let mut is_plain = true;
                let mut has_count = false;
                let lowered = ExprParser::for_tokens().node(expr, &mut |operand| {
                    let operand = self.expr(operand)?;
                    is_plain &= is_logical || self.scopes.is_plain(&operand);
                    has_count |= self.scopes.is_count(&operand);
                    Ok(operand)
                })?;
                // The other operand of a count must be an integer too, and the IR converts between
                // integers.
                (is_plain || has_count && matches!(expr, syn::Expr::Binary(_)))
                    .then_some(lowered.value)
            }
            _ => None,
        })
    }

    /// An index or a range, for one dimension.
    fn subscript(&mut self, subscript: &syn::Expr) -> Parsed<Expr> {
        match unwrapped(subscript) {
            range @ syn::Expr::Range(_) => self.range(range),
            _ => self.expr(subscript),
        }
    }

    pub(super) fn range(&mut self, range: &syn::Expr) -> Parsed<Expr> {
        ExprParser::for_tokens().node(range, &mut |end| self.expr_for(end, true))
    }

    /// Lowers the target of an assignment, or returns `None` if the IR cannot express it.
    pub(super) fn target(&mut self, expr: &syn::Expr) -> Parsed<Option<Expr>> {
        if let syn::Expr::Infer(_) = expr {
            return self.parser.expr(expr).map(Some);
        }
        let mut root = unwrapped(expr);
        while let syn::Expr::Index(syn::ExprIndex { expr, .. })
        | syn::Expr::Unary(syn::ExprUnary { expr, .. }) = root
        {
            root = unwrapped(expr);
        }
        match as_name(root).map(|name| (self.scopes.variable(&name), name)) {
            Some((Some((_, variable)), name))
                if !variable.is_mutable && !self.symbols.shared.contains(&name) =>
            {
                self.parser.error(root, format!("`{name}` is changed here, so declare it `mut`"))
            }
            Some((Some(_), _)) => self.try_expr(expr),
            _ => Ok(None),
        }
    }

    /// Refuses a call that takes a variable by its name, where that name has been shadowed.
    pub(super) fn expect_unshadowed(&self, callable: &syn::Expr) -> Parsed<()> {
        let inputs = as_name(callable).and_then(|name| self.symbols.callables.get(&name));
        let is_shadowed = |name: &&String| {
            self.scopes.variable(name).is_some_and(|(ir_name, _)| ir_name != **name)
        };
        match inputs.and_then(|callable| callable.by_name.iter().find(is_shadowed)) {
            Some(name) => self.parser.error(
                callable,
                format!("this takes `{name}` by its name, and two variables have that; rename one"),
            ),
            None => Ok(()),
        }
    }
}
