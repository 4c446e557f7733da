//! Parses simple statements and the heads of blocks, which are the same text in TOML and HWL.

use super::expr::{ExprParser, expression, operator, syntax};
use super::line::split_items;
use super::reader::Reader;
use super::signature::typed;
use super::text::{Parsed, Text};
use crate::diagnostic::Diagnostic;
use crate::ir::{
    Column, Expr, ExprKind, Items, Pattern, PipeHead, Statement, StatementKind, Typed,
};

impl Reader<'_> {
    pub(super) fn statement(&mut self, text: Text) -> Statement {
        let text = text.trim();
        let kind = self.keep(simple(text)).unwrap_or_else(|| {
            let targets = text.split_once("=").map_or("", |(targets, _)| targets.value);
            let names = targets.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            StatementKind::Broken(names.filter(|name| !name.is_empty()).map(String::from).collect())
        });
        Statement::new(kind, text.span)
    }
}

fn simple(text: Text) -> Parsed<StatementKind> {
    if let Some(name) = text.after("*").filter(|name| name.is_name()) {
        return Ok(StatementKind::Revisit(name.name()));
    }
    if text.is_name() {
        return Ok(StatementKind::Call(Expr::new(ExprKind::Name(text.value.into()), text.span)));
    }
    if let Some((word, rest)) = text.split_name()
        && ["if", "while", "for", "fan", "pipe"].contains(&word.value)
        && rest.split_name().is_some()
    {
        let help = format!(
            "in HWL a block's first line ends with `:`; in TOML it is `{{ {} = \"…\", run = […] }}`",
            word.value
        );
        return Err(Diagnostic::new(
            text.span,
            format!("`{}` starts a block, but this is a plain statement", word.value),
        )
        .help(help)
        .into());
    }
    ExprParser::for_text(text).statement(&syntax(text)?)
}

impl ExprParser<'_> {
    pub fn statement(&self, statement: &syn::Expr) -> Parsed<StatementKind> {
        let (left, operator, right) = match statement {
            syn::Expr::Assign(assign) => (&assign.left, None, &assign.right),
            syn::Expr::Binary(binary) if let Some((operator, true)) = operator(binary.op) => {
                (&binary.left, Some(operator), &binary.right)
            }
            expr => return Ok(StatementKind::Call(self.expr(expr)?)),
        };
        let targets = match &**left {
            syn::Expr::Tuple(tuple) if operator.is_none() => {
                tuple.elems.iter().map(|target| self.expr(target)).collect::<Parsed<_>>()?
            }
            target => vec![self.expr(target)?],
        };
        Ok(StatementKind::Assign { targets, operator, value: self.expr(right)? })
    }
}

/// The condition of an `if` or a `while`, which may be a puppet's name with hyphens.
pub fn condition(text: Text) -> Parsed<Expr> {
    let text = text.trim();
    match text.is_name() && !["true", "false"].contains(&text.value) {
        true => Ok(Expr::new(ExprKind::Name(text.value.into()), text.span)),
        false => expression(text),
    }
}

/// Parses `i in a..b`, `x in list` or `(a: T, b: U) in table(path)`.
pub fn items(text: Text) -> Parsed<Items> {
    let Some((pattern, over)) = split_items(text) else {
        return text.error("expected `NAME in START..END` or `NAME in LIST`");
    };
    let column = |text| {
        let Typed { name, ty, .. } = typed(text)?;
        Parsed::Ok(Column { name: name.value.clone(), variable: name, ty })
    };
    let pattern = match pattern.inside('(', ')').map(Text::items) {
        None => Pattern::Variable(pattern.name()),
        Some(columns) if columns.is_empty() => {
            return pattern.error("name a column: `(NAME: TYPE)`");
        }
        Some(columns) => Pattern::Columns(columns.into_iter().map(column).collect::<Parsed<_>>()?),
    };
    Ok(Items { pattern, over: expression(over)? })
}

pub fn pipe_head(text: Text) -> Parsed<PipeHead> {
    match text.trim().after_word("while") {
        Some(rest) => condition(rest).map(PipeHead::While),
        None => items(text).map(PipeHead::Items),
    }
}
