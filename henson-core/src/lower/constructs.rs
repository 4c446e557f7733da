//! Lowers loops and blocks, which an attribute may make a `fan`, a `pipe`, a `parallel` or a
//! `choice`.

use super::body::{Destination, single};
use super::lowerer::Lowerer;
use super::patterns::{self, attributes, binding};
use super::scopes::Variable;
use super::table::RustColumn;
use crate::diagnostic::Diagnostic;
use crate::ir::{
    Block, Column, Expr, Items, Name, Node, Pattern, PipeHead, Statement, StatementKind,
};
use crate::parse::module::attribute::{BlockAttribute, read_node};
use crate::parse::text::Parsed;
use crate::source_map::span_of;
use crate::syntax::{as_name, unwrapped};

/// The variables of a loop, before they are declared.
enum LoopVariable {
    One(proc_macro2::Ident, Box<Variable>),
    Columns(Vec<RustColumn>),
}

impl Lowerer<'_> {
    /// Lowers a block, which may be a `parallel` or a `choice`.
    pub(super) fn block_expr(
        &mut self,
        block: &syn::ExprBlock,
        destination: Destination,
    ) -> Parsed<Block> {
        let attribute = BlockAttribute::parse(&block.attrs, &["parallel", "choice"], self.errors)?;
        let Some(kind) = &attribute.kind else {
            return Ok(self.block(&block.block.stmts, destination));
        };
        let parts = self.parts(&block.block);
        if attribute.is("choice") {
            return Ok(single(
                StatementKind::Choice(parts.into_iter().flatten().collect()),
                kind.span,
            ));
        }
        let mut nodes = Vec::new();
        for (written, part) in block.block.stmts.iter().zip(parts) {
            let Some(mut node) = part.map(Node::new) else { continue };
            read_node(&attributes(written), &mut node, self.errors)?;
            nodes.push(node);
        }
        Ok(single(StatementKind::Parallel(nodes), kind.span))
    }

    /// Lowers a `for` or a `while`, which may be a `fan` or a `pipe`.
    pub(super) fn loop_expr(&mut self, expr: &syn::Expr) -> Parsed<Block> {
        let (attribute, body, keyword) = match expr {
            syn::Expr::ForLoop(each) => (
                BlockAttribute::parse(&each.attrs, &["pipe", "fan"], self.errors)?,
                &each.body,
                each.for_token.span,
            ),
            syn::Expr::While(each) => (
                BlockAttribute::parse(&each.attrs, &["pipe"], self.errors)?,
                &each.body,
                each.while_token.span,
            ),
            _ => return self.expression_statement(expr),
        };
        let head = match expr {
            _ if patterns::jumps(body, attribute.is("pipe")) => None,
            syn::Expr::While(each) if !patterns::binds(&each.cond) => {
                Some((None, self.expr(&each.cond)?))
            }
            syn::Expr::ForLoop(each) => self.items(each)?,
            _ => None,
        };
        let Some((variable, over)) = head else {
            let Some(kind) = attribute.kind else { return self.expression_statement(expr) };
            let message = format!(
                "a `{}` goes over a range or an array of numbers or strings, with one variable and no `break`",
                kind.value
            );
            let error = Diagnostic::new(kind.span, message);
            return Err(error
                .help("for other items, write `for i in 0..items.len()`, and pass `&items[i]`")
                .into());
        };
        let span = span_of(keyword).to(over.span);
        let outer = self.scopes.declared.len();
        self.scopes.enter_loop();
        let kind = self.loop_statement(attribute, variable, over, body);
        self.scopes.leave_loop();
        self.scopes.declared.truncate(outer);
        Ok(single(kind, span))
    }

    /// A loop of `variable` through `over`. With no variable, `over` is its condition.
    fn loop_statement(
        &mut self,
        attribute: BlockAttribute,
        variable: Option<LoopVariable>,
        over: Expr,
        body: &syn::Block,
    ) -> StatementKind {
        let mut declare = |name: &proc_macro2::Ident, variable| {
            let name = self.parser.name(name);
            let variable = self.scopes.fresh(name.clone(), variable);
            self.scopes.bind(name.clone(), &variable);
            (name.value, Name::new(variable.name().unwrap_or_default(), variable.span))
        };
        let head = match variable {
            Some(LoopVariable::One(name, variable)) => PipeHead::Items(Items {
                pattern: Pattern::Variable(declare(&name, *variable).1),
                over,
            }),
            Some(LoopVariable::Columns(columns)) => {
                let column = |(name, is_mutable, ty)| {
                    let known =
                        Variable { is_plain: Some(true), is_mutable, ..Variable::default() };
                    let (name, variable) = declare(&name, known);
                    Column { name, variable, ty }
                };
                let pattern = Pattern::Columns(columns.into_iter().map(column).collect());
                PipeHead::Items(Items { pattern, over })
            }
            None => PipeHead::While(over),
        };
        if attribute.is("pipe") {
            let body = self.parts(body).into_iter().flatten().collect();
            return StatementKind::Pipe { head, options: attribute.options, body };
        }
        let ranks = attribute.ranks.as_ref().map(|ranks| self.expr(ranks));
        let ranks = ranks.and_then(|ranks| self.keep(ranks));
        let body = self.block(&body.stmts, Destination::default());
        match head {
            PipeHead::Items(items) => StatementKind::For {
                items,
                is_fan: attribute.is("fan"),
                ranks,
                options: attribute.options,
                body,
            },
            PipeHead::While(condition) => StatementKind::While { condition, body },
        }
    }

    /// A loop's variable and what it goes over, if the IR can express both.
    fn items(&mut self, each: &syn::ExprForLoop) -> Parsed<Option<(Option<LoopVariable>, Expr)>> {
        if let Some((columns, over)) = self.table(each)? {
            return Ok(Some((Some(LoopVariable::Columns(columns)), over)));
        }
        let (pattern, is_copied) = match &*each.pat {
            syn::Pat::Reference(reference) => (&*reference.pat, true),
            pattern => (pattern, false),
        };
        let (list, is_borrowed) = match &*each.expr {
            syn::Expr::MethodCall(call) if call.method == "iter" => (&*call.receiver, true),
            syn::Expr::Reference(reference) if reference.mutability.is_some() => return Ok(None),
            list => (list, matches!(list, syn::Expr::Reference(_))),
        };
        let is_count = matches!(unwrapped(list), syn::Expr::Range(_));
        let over = if is_count { Some(self.range(unwrapped(list))?) } else { self.try_expr(list)? };
        let over = over.filter(|over| is_count || self.scopes.is_plain(over));
        let is_reference = !is_copied
            && (is_borrowed
                || as_name(list)
                    .and_then(|name| self.scopes.variable(&name))
                    .is_some_and(|list| list.1.is_reference));
        Ok(binding(pattern).zip(over).map(|((name, is_mutable), over)| {
            let is_plain = Some(true);
            let variable = Variable { is_plain, is_mutable, is_reference, is_count, written: None };
            (Some(LoopVariable::One(name, variable.into())), over)
        }))
    }

    /// Lowers each statement of `block` to one stage, node or alternative. A bare `let` gives none.
    fn parts(&mut self, block: &syn::Block) -> Vec<Option<Statement>> {
        let part = |mut lowered: Block| match &lowered[..] {
            [first, .., last] => {
                let span = first.span.to(last.span);
                Some(Statement::new(StatementKind::Sequence(lowered), span))
            }
            _ => lowered.pop(),
        };
        let outer = self.scopes.declared.len();
        let parts = self.each_statement(&block.stmts, Destination::default());
        self.scopes.declared.truncate(outer);
        parts.into_iter().map(part).collect()
    }
}
