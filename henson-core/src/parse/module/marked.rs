//! Loops and blocks, which an attribute may make a `fan`, a `pipe`, a `parallel` or a `choice`.

use super::body::{Destination, one};
use super::declaration::keys_of;
use super::function::Variable;
use super::parser::Parser;
use super::places::{self, place};
use super::shape::{self, attributes, bare, binding, is_harmless, word};
use crate::diagnostic::{Diagnostic, Spanned};
use crate::ir::{Block, Expr, Items, Name, Node, PipeHead, Statement, StatementKind};
use crate::parse::declaration::isolate;
use crate::parse::keys::Value;
use crate::parse::text::Parsed;
use crate::parse::vocabulary::{self, COMMUTATIVE, DEPTH, ENSEMBLE, ISOLATE, Keys, NODE};

type LoopVariable = (proc_macro2::Ident, Variable);

/// What `#[fan]`, `#[pipe]`, `#[parallel]`, `#[choice]` or `#[node]` says.
#[derive(Default)]
struct Marks {
    kind: Option<Name>,
    commutative: Vec<Name>,
    depth: Option<u64>,
    ranks: Option<syn::Expr>,
    isolate: Option<Spanned<bool>>,
    id: Option<Name>,
    after: Vec<Name>,
}

impl Marks {
    fn is(&self, kind: &str) -> bool {
        self.kind.as_ref().is_some_and(|own| own.value == kind)
    }
}

impl Parser {
    fn marks(&mut self, attributes: &[syn::Attribute], kinds: &[(&str, Keys)]) -> Parsed<Marks> {
        let mut marks = Marks::default();
        for attribute in attributes {
            let kind = attribute.path().get_ident().map(|kind| self.lowering.name(kind));
            let is = |word: &str| kind.as_ref().is_some_and(|kind| kind.value == word);
            let Some((_, keys)) = kinds.iter().find(|(word, _)| is(word) && marks.kind.is_none())
            else {
                if is_harmless(attribute) || kinds[0].0 == "node" {
                    continue;
                }
                let known = kinds.iter().map(|(word, _)| format!("#[{word}]"));
                let message = format!(
                    "this can have one attribute: {}",
                    crate::diagnostic::list(known, "or")
                );
                return self.lowering.error(attribute, message);
            };
            if let syn::Meta::List(arguments) = &attribute.meta {
                let text = places::as_table(arguments);
                self.reader.keys(keys_of(&text)?.root(), keys, |_, key, value| {
                    match key.value.as_str() {
                        "commutative" => marks.commutative = value.names()?,
                        "depth" => marks.depth = Some(value.count(vocabulary::DEPTHS)?),
                        "ranks" => marks.ranks = Some(ranks(value, attribute)?),
                        "isolate" => marks.isolate = Some(isolate(value)?),
                        "id" => marks.id = Some(value.text()?.name()),
                        _ => marks.after = value.names()?,
                    }
                    Ok(())
                });
            }
            marks.kind = kind;
        }
        Ok(marks)
    }

    /// A block, which may be a `parallel` or a `choice`.
    pub(super) fn marked(
        &mut self,
        block: &syn::ExprBlock,
        destination: Destination,
    ) -> Parsed<Block> {
        let marks = self.marks(&block.attrs, &[("parallel", &[]), ("choice", &[])])?;
        let Some(kind) = &marks.kind else {
            return Ok(self.block(&block.block.stmts, destination));
        };
        let parts = self.parts(&block.block);
        if marks.is("choice") {
            return Ok(one(
                StatementKind::Choice(parts.into_iter().flatten().collect()),
                kind.span,
            ));
        }
        let mut nodes = Vec::new();
        for (written, part) in block.block.stmts.iter().zip(parts) {
            let Marks { id, after, .. } = self.marks(&attributes(written), &[("node", &[NODE])])?;
            nodes.extend(part.map(|statement| Node { id, after, statement }));
        }
        Ok(one(StatementKind::Parallel(nodes), kind.span))
    }

    /// A `for` or a `while`, which may be a `fan` or a `pipe`.
    pub(super) fn repetition(&mut self, expr: &syn::Expr) -> Parsed<Block> {
        const KINDS: [(&str, Keys); 2] =
            [("pipe", &[COMMUTATIVE, DEPTH]), ("fan", &[COMMUTATIVE, ENSEMBLE, ISOLATE])];
        let (marks, body, keyword) = match expr {
            syn::Expr::ForLoop(each) => {
                (self.marks(&each.attrs, &KINDS)?, &each.body, each.for_token.span)
            }
            syn::Expr::While(each) => {
                (self.marks(&each.attrs, &KINDS[..1])?, &each.body, each.while_token.span)
            }
            _ => return self.effect(expr),
        };
        let head = match expr {
            _ if shape::jumps(body, marks.is("pipe")) => None,
            syn::Expr::While(each) if !shape::binds(&each.cond) => {
                Some((None, self.expr(&each.cond)?))
            }
            syn::Expr::ForLoop(each) => self.items(each)?,
            _ => None,
        };
        let Some((variable, over)) = head else {
            let Some(kind) = marks.kind else { return self.effect(expr) };
            let message = format!(
                "a `{}` goes over a range or an array of numbers or strings, with one variable and no `break`",
                kind.value
            );
            let error = Diagnostic::new(kind.span, message);
            return Err(error
                .help("for other items, write `for i in 0..items.len()`, and pass `&items[i]`")
                .into());
        };
        let span = place(keyword).to(over.span);
        let kind = self.looping(|parser| {
            let head = match variable {
                Some((name, variable)) => {
                    let own = parser.fresh(&name, variable);
                    parser.bind(&name, &own);
                    let variable = Name::new(own.name().unwrap_or_default(), own.span);
                    PipeHead::Items(Items { variable, over })
                }
                None => PipeHead::While(over),
            };
            if marks.is("pipe") {
                let body = parser.parts(body).into_iter().flatten().collect();
                return StatementKind::Pipe { head, depth: marks.depth, body };
            }
            let ranks = marks.ranks.as_ref().map(|ranks| parser.expr(ranks));
            let ranks = ranks.and_then(|ranks| parser.keep(ranks));
            let (is_fan, body) =
                (marks.is("fan"), parser.block(&body.stmts, Destination::default()));
            match head {
                PipeHead::Items(items) => StatementKind::For {
                    items,
                    is_fan,
                    ranks,
                    isolate: marks.isolate,
                    commutative: marks.commutative,
                    body,
                },
                PipeHead::While(condition) => StatementKind::While { condition, body },
            }
        });
        Ok(one(kind, span))
    }

    /// A loop's variable and what it goes over, if the language has that.
    fn items(&mut self, each: &syn::ExprForLoop) -> Parsed<Option<(Option<LoopVariable>, Expr)>> {
        let (pattern, is_copied) = match &*each.pat {
            syn::Pat::Reference(reference) => (&*reference.pat, true),
            pattern => (pattern, false),
        };
        let (list, is_borrowed) = match &*each.expr {
            syn::Expr::MethodCall(call) if call.method == "iter" => (&*call.receiver, true),
            syn::Expr::Reference(reference) if reference.mutability.is_some() => return Ok(None),
            list => (list, matches!(list, syn::Expr::Reference(_))),
        };
        let is_count = matches!(bare(list), syn::Expr::Range(_));
        let over = if is_count { Some(self.range(bare(list))?) } else { self.native(list)? };
        let over = over.filter(|over| is_count || self.is_plain(over));
        let is_reference = !is_copied
            && (is_borrowed
                || word(list)
                    .and_then(|name| self.variable(&name))
                    .is_some_and(|list| list.1.is_reference));
        Ok(binding(pattern).zip(over).map(|((name, is_mutable), over)| {
            let is_plain = Some(true);
            (
                Some((
                    name,
                    Variable { is_plain, is_mutable, is_reference, is_count, written: None },
                )),
                over,
            )
        }))
    }

    /// Each of Rust's statements as one stage, node or alternative.
    fn parts(&mut self, block: &syn::Block) -> Vec<Option<Statement>> {
        let part = |mut lowered: Block| match &lowered[..] {
            [first, .., last] => {
                let span = first.span.to(last.span);
                Some(Statement::new(StatementKind::Sequence(lowered), span))
            }
            _ => lowered.pop(),
        };
        let outer = self.function.declared.len();
        let parts = self.each_statement(&block.stmts, Destination::default());
        self.function.declared.truncate(outer);
        parts.into_iter().map(part).collect()
    }
}

/// A fan's `ranks`: a number, or Rust in a string.
fn ranks(value: Value, attribute: &syn::Attribute) -> Parsed<syn::Expr> {
    let text = match value.text() {
        Ok(text) => text.value.to_owned(),
        Err(_) => value.integer(vocabulary::RANKS)?.to_string(),
    };
    syn::LitStr::new(&text, attribute.bracket_token.span.join()).parse().map_err(|_| {
        Diagnostic::new(value.span(), "expected a number, or an expression in quotes").into()
    })
}
