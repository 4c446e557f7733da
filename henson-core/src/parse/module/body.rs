//! Rust's statements as the language's. One that has no counterpart runs in place.

use super::places::{self, place};
use super::snippet::{self, Output};
use super::value::{bare, macro_arguments, macro_name, untried};
use super::variables::{Variable, binding};
use super::{Parsed, Parser, word};
use crate::diagnostic::Span;
use crate::ir::{Block, Expr, ExprKind, Items, Name, Node, PipeHead, Statement, StatementKind};
use crate::parse::MAX_NESTING;
use crate::parse::expr::operator;
use crate::parse::keys::Document;
use crate::parse::rust::value_type;
use crate::types::Type;
use syn::parse_quote;

/// Where the value of a block goes.
#[derive(Clone, Copy, Default)]
struct Destination<'a> {
    targets: &'a [Expr],
    /// Nothing of the function comes after it.
    is_last: bool,
}

/// What `#[fan]`, `#[pipe]`, `#[parallel]`, `#[choice]` or `#[node]` says.
#[derive(Default)]
struct Marks {
    kind: Option<Name>,
    commutative: Vec<Name>,
    depth: Option<u64>,
    id: Option<Name>,
    after: Vec<Name>,
}

impl Marks {
    fn is(&self, kind: &str) -> bool {
        self.kind.as_ref().is_some_and(|own| own.value == kind)
    }
}

impl Parser {
    pub(super) fn function_body(&mut self, body: &syn::Block, targets: &[Expr]) -> Block {
        self.block(&body.stmts, Destination { targets, is_last: true })
    }

    fn block(&mut self, statements: &[syn::Stmt], destination: Destination) -> Block {
        self.each_statement(statements, destination).into_iter().flatten().collect()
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
        self.each_statement(&block.stmts, Destination::default()).into_iter().map(part).collect()
    }

    fn each_statement(&mut self, statements: &[syn::Stmt], destination: Destination) -> Vec<Block> {
        self.function.blocks += 1;
        let mut lowered = Vec::new();
        self.scoped(|parser| {
            for (index, statement) in statements.iter().enumerate() {
                let rest = &statements[index + 1..];
                let early =
                    early_return(statement).filter(|_| destination.is_last && !rest.is_empty());
                let block = match early {
                    _ if parser.function.blocks > MAX_NESTING => {
                        let message = format!("blocks are nested more than {MAX_NESTING} deep");
                        parser.lowering.error(statement, message)
                    }
                    Some(branch) => parser.branch(branch, Some(rest), destination),
                    None if rest.is_empty() => parser.statement(statement, destination),
                    None => parser.statement(statement, Destination::default()),
                };
                let broken = || {
                    let names = destination.targets.iter().filter_map(Expr::name).map(String::from);
                    vec![Statement::new(StatementKind::Broken(names.collect()), Span::default())]
                };
                lowered.push(parser.keep(block).unwrap_or_else(broken));
                if early.is_some() || parser.function.blocks > MAX_NESTING {
                    break;
                }
            }
        });
        self.function.blocks -= 1;
        lowered
    }

    fn statement(&mut self, statement: &syn::Stmt, destination: Destination) -> Parsed<Block> {
        match statement {
            syn::Stmt::Local(local) => self.local(local),
            syn::Stmt::Item(item) => {
                self.lowering.error(item, "an item belongs in the module, outside this function")
            }
            syn::Stmt::Macro(call) => {
                let expr =
                    syn::Expr::Macro(syn::ExprMacro { attrs: Vec::new(), mac: call.mac.clone() });
                let is_value = call.semi_token.is_none();
                self.deliver(&expr, if is_value { destination } else { Destination::default() })
            }
            syn::Stmt::Expr(expr @ (syn::Expr::Return(_) | syn::Expr::If(_)), _)
            | syn::Stmt::Expr(expr, None) => self.deliver(expr, destination),
            syn::Stmt::Expr(expr, Some(_)) => self.deliver(expr, Destination::default()),
        }
    }

    fn local(&mut self, local: &syn::Local) -> Parsed<Block> {
        let (pattern, written) = match &local.pat {
            syn::Pat::Type(typed) => (&*typed.pat, Some(&*typed.ty)),
            pattern => (pattern, None),
        };
        let simple = match pattern {
            syn::Pat::Tuple(tuple) if written.is_none() => {
                tuple.elems.iter().map(binding).collect()
            }
            pattern => binding(pattern).map(|name| vec![name]),
        };
        let simple =
            simple.filter(|_| local.init.as_ref().is_none_or(|init| init.diverge.is_none()));
        let names = simple.clone().unwrap_or_else(|| snippet::bindings(pattern));
        let written = written.filter(|_| simple.is_some()).cloned();
        let fresh = |(name, is_mutable): &(_, bool)| {
            let is_mutable = *is_mutable || local.init.is_none();
            self.fresh(
                name,
                Variable { is_mutable, written: written.clone(), ..Variable::default() },
            )
        };
        let targets: Vec<_> = names.iter().map(fresh).collect();
        let lowered = match &local.init {
            None => Ok(Vec::new()),
            Some(init) if simple.is_some() => {
                self.deliver(&init.expr, Destination { targets: &targets, is_last: false })
            }
            Some(_) => {
                let names = names.iter().map(|(name, _)| name);
                let value = self.snippet(&parse_quote! {{ #local (#(#names),*) }}, Output::Several);
                value.map(|value| self.assign(&targets, value))
            }
        };
        names.iter().zip(&targets).for_each(|((name, _), target)| self.bind(name, target));
        let names = targets.iter().filter_map(Expr::name).map(String::from).collect();
        let broken = Statement::new(StatementKind::Broken(names), Span::default());
        Ok(self.keep(lowered).unwrap_or_else(|| vec![broken]))
    }

    /// The statements that evaluate `expr`, and put its value where it goes.
    fn deliver(&mut self, expr: &syn::Expr, destination: Destination) -> Parsed<Block> {
        let inner = Destination { is_last: false, ..destination };
        match expr {
            syn::Expr::Group(group) => self.deliver(&group.expr, destination),
            syn::Expr::If(branch) if !snippet::binds(&branch.cond) => {
                self.branch(branch, None, destination)
            }
            syn::Expr::Block(block) if block.label.is_none() => self.marked(block, destination),
            syn::Expr::ForLoop(_) | syn::Expr::While(_) => self.repetition(expr),
            syn::Expr::Return(exit) => match exit.expr.as_deref() {
                Some(value) if let Some(error) = inside(value, "Err") => self.failure(error),
                Some(value) if destination.is_last => self.deliver(value, destination),
                None if destination.is_last => Ok(Vec::new()),
                _ => self.lowering.error(exit, snippet::NO_RETURN),
            },
            syn::Expr::Continue(skip) => {
                let span = self.lowering.span(skip);
                Ok(one(StatementKind::Call(Expr::new(ExprKind::Name("skip".into()), span)), span))
            }
            syn::Expr::Macro(call) if let Some(statements) = self.known_macro(&call.mac)? => {
                Ok(statements)
            }
            _ if destination.is_last && self.function.returns_result => {
                match (inside(expr, "Ok"), inside(expr, "Err")) {
                    (Some(value), _) => self.deliver(value, inner),
                    (_, Some(error)) => self.failure(error),
                    _ => self.deliver(&parse_quote! { (#expr)? }, inner),
                }
            }
            syn::Expr::Tuple(tuple) if tuple.elems.len() == destination.targets.len() => {
                let part =
                    |(value, targets)| self.deliver(value, Destination { targets, is_last: false });
                let parts = tuple.elems.iter().zip(destination.targets.chunks(1)).map(part);
                Ok(parts.collect::<Parsed<Vec<_>>>()?.into_iter().flatten().collect())
            }
            _ if destination.targets.is_empty() => self.effect(expr),
            _ => self.store(destination.targets, expr),
        }
    }

    fn failure(&mut self, error: &syn::Expr) -> Parsed<Block> {
        let span = self.lowering.span(error);
        let error = match error {
            syn::Expr::MethodCall(call) if call.method == "into" => &call.receiver,
            error => error,
        };
        let arguments = vec![Expr::new(ExprKind::Str("{}".into()), span), self.expr(error)?];
        Ok(calling("fail", arguments, span))
    }

    /// The statements for a macro of the standard library's that the language has a word for.
    fn known_macro(&mut self, call: &syn::Macro) -> Parsed<Option<Block>> {
        let span = self.lowering.span(call);
        let Some(arguments) = macro_arguments(call) else { return Ok(None) };
        Ok(match (macro_name(call).as_str(), &arguments[..]) {
            ("println", _) => self.format(&arguments, span)?.map(|all| calling("print", all, span)),
            ("panic", [_, ..]) => {
                self.format(&arguments, span)?.map(|all| calling("fail", all, span))
            }
            ("assert", [holds, message @ ..]) => {
                let text = format!("assertion failed: {}", places::compact(holds));
                let default = [parse_quote! { "{}" }, parse_quote! { #text }];
                let message =
                    self.format(if message.is_empty() { &default } else { message }, span)?;
                let condition = Expr::new(ExprKind::Not(self.expr(holds)?.into()), span);
                message.map(|message| {
                    let then = calling("fail", message, span);
                    one(StatementKind::If { condition, then, otherwise: Vec::new() }, span)
                })
            }
            _ => None,
        })
    }

    /// An `if`. `rest` is what follows one that returns.
    fn branch(
        &mut self,
        branch: &syn::ExprIf,
        rest: Option<&[syn::Stmt]>,
        destination: Destination,
    ) -> Parsed<Block> {
        let condition = self.expr(&branch.cond)?;
        let span = place(branch.if_token.span).to(condition.span);
        let then = self.block(&branch.then_branch.stmts, destination);
        let otherwise = match &branch.else_branch {
            Some((_, otherwise)) => {
                self.block(&[syn::Stmt::Expr(*otherwise.clone(), None)], destination)
            }
            None => self.block(rest.unwrap_or_default(), destination),
        };
        Ok(one(StatementKind::If { condition, then, otherwise }, span))
    }

    fn marks(&mut self, attributes: &[syn::Attribute], kinds: &[(&str, &[&str])]) -> Parsed<Marks> {
        let mut marks = Marks::default();
        for attribute in attributes {
            let kind = attribute.path().get_ident().map(|kind| self.lowering.name(kind));
            let is = |word: &str| kind.as_ref().is_some_and(|kind| kind.value == word);
            let Some((_, keys)) = kinds.iter().find(|(word, _)| is(word) && marks.kind.is_none())
            else {
                if ["node", "allow", "expect", "doc"].into_iter().any(is) || kinds[0].0 == "node" {
                    continue;
                }
                let known = kinds.iter().map(|(word, _)| format!("#[{word}]"));
                let message =
                    format!("this takes one of {}", crate::diagnostic::list(known, "and"));
                return self.lowering.error(attribute, message);
            };
            if let syn::Meta::List(arguments) = &attribute.meta {
                let (text, start) = places::as_table(arguments);
                self.reader.keys(
                    Document::parse(&text, start, false)?.root(),
                    &[keys],
                    |_, key, value| {
                        match key.value.as_str() {
                            "commutative" => marks.commutative = value.names()?,
                            "depth" => {
                                marks.depth = Some(value.integer(crate::parse::DEPTHS)? as u64)
                            }
                            "id" => marks.id = Some(value.text()?.name()),
                            _ => marks.after = value.names()?,
                        }
                        Ok(())
                    },
                );
            }
            marks.kind = kind;
        }
        Ok(marks)
    }

    /// A block, which may be a `parallel` or a `choice`.
    fn marked(&mut self, block: &syn::ExprBlock, destination: Destination) -> Parsed<Block> {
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
            let attributes = |input: syn::parse::ParseStream| {
                let attributes = input.call(syn::Attribute::parse_outer)?;
                input.parse::<proc_macro2::TokenStream>().map(|_| attributes)
            };
            let attributes = syn::parse::Parser::parse2(attributes, quote::quote! { #written });
            let Marks { id, after, .. } =
                self.marks(&attributes.unwrap_or_default(), &[("node", &["id", "after"])])?;
            nodes.extend(part.map(|statement| Node { id, after, statement }));
        }
        Ok(one(StatementKind::Parallel(nodes), kind.span))
    }

    /// A `for` or a `while`, which may be a `fan` or a `pipe`.
    fn repetition(&mut self, expr: &syn::Expr) -> Parsed<Block> {
        const KINDS: [(&str, &[&str]); 2] = [("pipe", &["depth"]), ("fan", &["commutative"])];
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
            _ if snippet::jumps(body, marks.is("pipe")) => None,
            syn::Expr::While(each) if !snippet::binds(&each.cond) => {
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
            let error = crate::diagnostic::Diagnostic::new(kind.span, message);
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
            let (is_fan, body) =
                (marks.is("fan"), parser.block(&body.stmts, Destination::default()));
            match head {
                PipeHead::Items(items) => {
                    StatementKind::For { items, is_fan, commutative: marks.commutative, body }
                }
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

    /// A statement whose value is not used.
    fn effect(&mut self, expr: &syn::Expr) -> Parsed<Block> {
        let span = self.lowering.span(expr);
        match expr {
            syn::Expr::Assign(assign) => {
                let targets = match &*assign.left {
                    // One by one, an assignment could change the next value.
                    syn::Expr::Tuple(_) if !self.is_workflow_call(untried(&assign.right)) => None,
                    syn::Expr::Tuple(tuple) => tuple
                        .elems
                        .iter()
                        .map(|target| self.target(target))
                        .collect::<Parsed<_>>()?,
                    target => self.target(target)?.map(|target| vec![target]),
                };
                if let Some(targets) = targets {
                    return self
                        .deliver(&assign.right, Destination { targets: &targets, is_last: false });
                }
            }
            syn::Expr::Binary(binary)
                if let Some((operator, true)) = operator(binary.op)
                    && let Some(target) =
                        self.target(&binary.left)?.filter(|target| self.is_plain(target))
                    && !matches!(
                        *binary.right,
                        syn::Expr::Reference(_)
                            | syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(_), .. })
                    ) =>
            {
                let (targets, value) = (vec![target], self.expr(&binary.right)?);
                return Ok(one(
                    StatementKind::Assign { targets, operator: Some(operator), value },
                    span,
                ));
            }
            syn::Expr::MethodCall(call)
                if call.method == "proceed" && self.is_puppet(&call.receiver) =>
            {
                return Ok(one(StatementKind::Call(self.lowering.expr(&call.receiver)?), span));
            }
            syn::Expr::Binary(_) => {}
            _ if let Some(call) = self.native(expr)? => {
                return Ok(one(StatementKind::Call(call), span));
            }
            _ => {}
        }
        Ok(one(StatementKind::Call(self.snippet(expr, Output::Nothing)?), span))
    }

    /// `targets = expr`.
    fn store(&mut self, targets: &[Expr], expr: &syn::Expr) -> Parsed<Block> {
        let variable = targets[0].name().and_then(|name| self.function.variables.get(name));
        let Variable { written, is_plain, .. } =
            variable.filter(|_| targets.len() == 1).cloned().unwrap_or_default();
        let ty = written.as_ref().map(value_type);
        let native = self.native_as(expr, ty.as_ref())?;
        let is_call = |value: &Expr| matches!(&value.value, ExprKind::Call(name, _) if self.names.callables.contains_key(&name.value));
        let value = match (native, ty) {
            (Some(value), _) if is_call(&value) => value,
            _ if targets.len() > 1 => self.snippet(expr, Output::Several)?,
            (Some(value), Some(Type::Rust(_))) if !self.is_plain(&value) => value,
            (None, _) | (_, Some(Type::Rust(_))) => {
                self.snippet(expr, Output::One(written.as_ref()))?
            }
            (Some(value), Some(ty)) if is_plain.is_none() => {
                Expr { span: value.span, value: ExprKind::Typed(value.into(), ty) }
            }
            (Some(value), _) => value,
        };
        Ok(self.assign(targets, value))
    }

    fn assign(&mut self, targets: &[Expr], value: Expr) -> Block {
        for (index, name) in
            targets.iter().enumerate().filter_map(|(index, target)| Some((index, target.name()?)))
        {
            let is_plain = self.is_plain_result(&value, index);
            let is_count = matches!(value.value, ExprKind::Int(_, None)) || self.is_count(&value);
            let variable = self.function.variables.entry(name.into()).or_default();
            if variable.is_plain.is_none() {
                (variable.is_plain, variable.is_count) = (Some(is_plain), is_count);
            }
        }
        let span = value.span;
        one(StatementKind::Assign { targets: targets.to_vec(), operator: None, value }, span)
    }
}

type LoopVariable = (proc_macro2::Ident, Variable);

fn one(kind: StatementKind, span: Span) -> Block {
    vec![Statement::new(kind, span)]
}

fn calling(name: &str, arguments: Vec<Expr>, span: Span) -> Block {
    one(
        StatementKind::Call(Expr::new(ExprKind::Call(Name::new(name, span), arguments), span)),
        span,
    )
}

/// The `x` of `name(x)`.
fn inside<'a>(expr: &'a syn::Expr, name: &str) -> Option<&'a syn::Expr> {
    let syn::Expr::Call(call) = expr else { return None };
    call.args.first().filter(|_| word(&call.func).is_some_and(|called| called == name))
}

/// `statement`, if it is an `if` with no `else` that ends by returning a result.
fn early_return(statement: &syn::Stmt) -> Option<&syn::ExprIf> {
    let syn::Stmt::Expr(syn::Expr::If(branch), _) = statement else { return None };
    let Some(syn::Stmt::Expr(syn::Expr::Return(exit), _)) = branch.then_branch.stmts.last() else {
        return None;
    };
    let fails = exit.expr.as_deref().is_some_and(|value| inside(value, "Err").is_some());
    (branch.else_branch.is_none() && !fails && !snippet::binds(&branch.cond)).then_some(branch)
}
