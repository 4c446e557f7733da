//! Lowers Rust's statements. One that has no counterpart in the IR becomes a snippet.

use super::lowerer::Lowerer;
use super::patterns::{self, attributes, binding, macro_arguments, without_try};
use super::scan::NO_RETURN;
use super::scopes::Variable;
use super::snippet::SnippetValue;
use super::symbols::SentNames;
use crate::builtins::Builtin;
use crate::diagnostic::Span;
use crate::ir::{Block, Expr, ExprKind, Name, Statement, StatementKind, Typed};
use crate::parse::expr::{call_of, operator};
use crate::parse::limits::MAX_NESTING;
use crate::parse::module::attribute::fits_any_statement;
use crate::parse::module::function::Function;
use crate::parse::rust::signature::{self, shaped, ungrouped, value_type};
use crate::parse::text::Parsed;
use crate::source_map::span_of;
use crate::syntax::{as_name, compact, macro_name};
use crate::types::Type;
use syn::parse_quote;
use syn::visit::Visit;

/// Where the value of a block goes.
#[derive(Clone, Copy, Default)]
pub struct Destination<'a> {
    targets: &'a [Expr],
    /// The block ends the function, so it may `return`.
    is_last: bool,
}

impl Lowerer<'_> {
    /// The statements of a flow, a group or `main`. A flow's statements set the variables of its
    /// `results`.
    pub(super) fn function(mut self, function: &Function, results: &[Typed]) -> Block {
        let syn::ItemFn { sig, block, .. } = &function.syntax;
        let (written, returns_result) = signature::results(&sig.output);
        self.returns_result = returns_result;
        if function.is_entry() && !written.is_empty() {
            let message = "`#[main]` and groups return nothing, or a `Result` of nothing";
            self.keep::<()>(self.parser.error(&sig.output, message));
        }
        function.parameters().for_each(|parameter| self.parameter(parameter));
        let target = |(result, ty): (&Typed, &syn::Type)| {
            let is_plain = Some(!matches!(result.ty, Type::Rust(_)));
            self.scopes.add(
                &result.name.value,
                Variable { is_plain, written: Some(ty.clone()), ..Variable::default() },
            );
            Expr::new(ExprKind::Name(result.name.value.clone()), result.name.span)
        };
        let targets: Vec<_> = results.iter().zip(written).map(target).collect();
        SentNames(&mut self.scopes.sent).visit_block(block);
        self.block(&block.stmts, Destination { targets: &targets, is_last: true })
    }

    fn parameter(&mut self, parameter: &syn::PatType) {
        let Some((name, is_mutable)) = binding(&parameter.pat) else { return };
        let (ty, is_mutable, is_reference) = match ungrouped(&parameter.ty) {
            syn::Type::Reference(reference) => {
                (&*reference.elem, reference.mutability.is_some(), true)
            }
            ty => (ty, is_mutable || shaped(ty).is_some_and(|(name, _)| name == "ViewMut"), false),
        };
        let is_plain = Some(!matches!(value_type(ty), Type::Rust(_)));
        let variable = Variable { is_plain, is_mutable, is_reference, ..Variable::default() };
        self.scopes.add_parameter(self.parser.name(&name).value, variable);
    }

    pub(super) fn block(&mut self, statements: &[syn::Stmt], destination: Destination) -> Block {
        let outer = self.scopes.declared.len();
        let mut block: Block =
            self.each_statement(statements, destination).into_iter().flatten().collect();
        // A value such as a file must be dropped where Rust would drop it. At the end of the
        // function that happens anyway.
        let span = block.last().map(|last| last.span).unwrap_or_default();
        let declared = self.scopes.declared.split_off(outer).into_iter().rev();
        let may_have_drop = |name: &String| self.scopes.variables[name].is_plain == Some(false);
        let dropped = declared.filter(may_have_drop).filter(|_| !destination.is_last);
        block.extend(dropped.map(|name| Statement::new(StatementKind::Drop(name), span)));
        block
    }

    pub(super) fn each_statement(
        &mut self,
        statements: &[syn::Stmt],
        destination: Destination,
    ) -> Vec<Block> {
        // The function's own braces do not count towards the limit.
        let is_too_deep = self.block_depth > MAX_NESTING;
        self.block_depth += 1;
        let mut lowered = Vec::new();
        self.scopes.enter_block();
        for (index, statement) in statements.iter().enumerate() {
            let rest = &statements[index + 1..];
            let early = early_return(statement).filter(|_| destination.is_last && !rest.is_empty());
            let block = match early {
                _ if is_too_deep => {
                    let message = format!("blocks are nested more than {MAX_NESTING} deep");
                    self.parser.error(statement, message)
                }
                Some(branch) => self.branch(branch, Some(rest), destination),
                None if rest.is_empty() => self.statement(statement, destination),
                None => self.statement(statement, Destination::default()),
            };
            let broken = || {
                let names = destination.targets.iter().filter_map(Expr::name).map(String::from);
                vec![Statement::new(StatementKind::Broken(names.collect()), Span::default())]
            };
            lowered.push(self.keep(block).unwrap_or_else(broken));
            if early.is_some() || is_too_deep {
                break;
            }
        }
        self.scopes.leave_block();
        self.block_depth -= 1;
        lowered
    }

    fn statement(&mut self, statement: &syn::Stmt, destination: Destination) -> Parsed<Block> {
        self.lowered_calls.clear();
        let takes_attributes = matches!(
            statement,
            syn::Stmt::Item(_)
                | syn::Stmt::Expr(
                    syn::Expr::Block(_) | syn::Expr::ForLoop(_) | syn::Expr::While(_),
                    _
                )
        );
        if let Some(stray) = attributes(statement)
            .iter()
            .find(|attribute| !takes_attributes && !fits_any_statement(attribute))
        {
            self.keep::<()>(
                self.parser.error(stray, "a workflow has no such attribute for this statement"),
            );
        }
        match statement {
            syn::Stmt::Local(local) => self.local(local),
            syn::Stmt::Item(item) => {
                self.parser.error(item, "an item belongs in the module, outside this function")
            }
            syn::Stmt::Macro(call) => {
                let expr =
                    syn::Expr::Macro(syn::ExprMacro { attrs: Vec::new(), mac: call.mac.clone() });
                let is_value = call.semi_token.is_none();
                self.evaluate_into(
                    &expr,
                    if is_value { destination } else { Destination::default() },
                )
            }
            syn::Stmt::Expr(expr @ (syn::Expr::Return(_) | syn::Expr::If(_)), _)
            | syn::Stmt::Expr(expr, None) => self.evaluate_into(expr, destination),
            syn::Stmt::Expr(expr, Some(_)) => self.evaluate_into(expr, Destination::default()),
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
        let names = simple.clone().unwrap_or_else(|| patterns::bindings(pattern));
        let written = written.filter(|_| simple.is_some()).cloned();
        let fresh = |(name, is_mutable): &(_, bool)| {
            let is_mutable = *is_mutable || local.init.is_none();
            self.scopes.fresh(
                self.parser.name(name),
                Variable { is_mutable, written: written.clone(), ..Variable::default() },
            )
        };
        let targets: Vec<_> = names.iter().map(fresh).collect();
        let lowered = match &local.init {
            None => Ok(Vec::new()),
            Some(init) if simple.is_some() => {
                self.evaluate_into(&init.expr, Destination { targets: &targets, is_last: false })
            }
            Some(_) => {
                let names = names.iter().map(|(name, _)| name);
                let value =
                    self.snippet(&parse_quote! {{ #local (#(#names),*) }}, SnippetValue::Several);
                value.map(|value| self.assign(&targets, value))
            }
        };
        for ((name, _), target) in names.iter().zip(&targets) {
            self.scopes.bind(self.parser.name(name), target);
        }
        let names = targets.iter().filter_map(Expr::name).map(String::from).collect();
        let broken = Statement::new(StatementKind::Broken(names), Span::default());
        Ok(self.keep(lowered).unwrap_or_else(|| vec![broken]))
    }

    /// The statements that evaluate `expr`, and assign its value to `destination`.
    fn evaluate_into(&mut self, expr: &syn::Expr, destination: Destination) -> Parsed<Block> {
        let inner = Destination { is_last: false, ..destination };
        match expr {
            syn::Expr::Group(group) => self.evaluate_into(&group.expr, destination),
            syn::Expr::If(branch) if !patterns::binds(&branch.cond) => {
                self.branch(branch, None, destination)
            }
            syn::Expr::Block(block) if block.label.is_none() => self.block_expr(block, destination),
            // A loop with `break` runs in order anyway, so it stays Rust's own loop if it can.
            syn::Expr::ForLoop(_) | syn::Expr::While(_) | syn::Expr::Loop(_)
                if destination.targets.is_empty() && self.needs_workflow(expr) =>
            {
                self.loop_expr(&patterns::with_named_breaks(expr))
            }
            syn::Expr::ForLoop(_) | syn::Expr::While(_) => self.loop_expr(expr),
            syn::Expr::Path(_) if let Some(name) = as_name(expr).filter(|name| name == "break") => {
                let span = self.parser.span(expr);
                Ok(single(StatementKind::Call(Expr::new(ExprKind::Name(name), span)), span))
            }
            syn::Expr::Return(exit) => match exit.expr.as_deref() {
                Some(value) if let Some(error) = wrapped_in(value, "Err") => self.failure(error),
                Some(value) if destination.is_last => self.evaluate_into(value, destination),
                None if destination.is_last => Ok(Vec::new()),
                _ => self.parser.error(exit, NO_RETURN),
            },
            syn::Expr::Continue(skip) => {
                let span = self.parser.span(skip);
                Ok(single(
                    StatementKind::Call(Expr::new(
                        ExprKind::Name(Builtin::Skip.name().into()),
                        span,
                    )),
                    span,
                ))
            }
            syn::Expr::Macro(call) if let Some(statements) = self.known_macro(&call.mac)? => {
                Ok(statements)
            }
            _ if destination.is_last && self.returns_result => {
                match (wrapped_in(expr, "Ok"), wrapped_in(expr, "Err")) {
                    (Some(value), _) => self.evaluate_into(value, inner),
                    (_, Some(error)) => self.failure(error),
                    _ => self.evaluate_into(&parse_quote! { (#expr)? }, inner),
                }
            }
            syn::Expr::Tuple(tuple) if tuple.elems.len() == destination.targets.len() => {
                let part = |(value, targets)| {
                    self.evaluate_into(value, Destination { targets, is_last: false })
                };
                let parts = tuple.elems.iter().zip(destination.targets.chunks(1)).map(part);
                Ok(parts.collect::<Parsed<Vec<_>>>()?.into_iter().flatten().collect())
            }
            _ if destination.targets.is_empty() => self.expression_statement(expr),
            _ => self.store(destination.targets, expr),
        }
    }

    /// Whether a loop calls a flow, a puppet or a built-in in its passes, which plain Rust cannot.
    fn needs_workflow(&self, each: &syn::Expr) -> bool {
        struct Search<'a, 'b>(&'a Lowerer<'b>, bool);
        impl Visit<'_> for Search<'_, '_> {
            fn visit_expr(&mut self, expr: &syn::Expr) {
                let is_function = matches!(expr, syn::Expr::Call(call) if as_name(&call.func)
                    .and_then(|name| self.0.symbols.callables.get(&name))
                    .is_some_and(|callable| callable.is_function));
                self.1 |= self.0.is_workflow_call(expr) && !is_function;
                syn::visit::visit_expr(self, expr);
            }
        }
        let mut search = Search(self, false);
        match each {
            syn::Expr::ForLoop(each) => search.visit_block(&each.body),
            each => search.visit_expr(each),
        }
        search.1
    }

    fn failure(&mut self, error: &syn::Expr) -> Parsed<Block> {
        let span = self.parser.span(error);
        let error = match error {
            syn::Expr::MethodCall(call) if call.method == "into" => &call.receiver,
            error => error,
        };
        let arguments = vec![Expr::new(ExprKind::Str("{}".into()), span), self.expr(error)?];
        Ok(builtin_call(Builtin::Fail, arguments, span))
    }

    /// Lowers `println!`, `panic!` and `assert!` to the built-ins `print` and `fail`.
    fn known_macro(&mut self, call: &syn::Macro) -> Parsed<Option<Block>> {
        let span = self.parser.span(call);
        let Some(arguments) = macro_arguments(call) else { return Ok(None) };
        Ok(match (macro_name(call).as_str(), &arguments[..]) {
            ("println", _) => {
                self.format(&arguments, span)?.map(|all| builtin_call(Builtin::Print, all, span))
            }
            ("panic", [_, ..]) => {
                self.format(&arguments, span)?.map(|all| builtin_call(Builtin::Fail, all, span))
            }
            ("assert", [holds, message @ ..]) => {
                let text = format!("assertion failed: {}", compact(holds));
                let default = [parse_quote! { "{}" }, parse_quote! { #text }];
                let message =
                    self.format(if message.is_empty() { &default } else { message }, span)?;
                let condition = Expr::new(ExprKind::Not(self.expr(holds)?.into()), span);
                message.map(|message| {
                    let then = builtin_call(Builtin::Fail, message, span);
                    single(StatementKind::If { condition, then, otherwise: Vec::new() }, span)
                })
            }
            _ => None,
        })
    }

    /// Lowers an `if`. If it ends by returning, the `rest` of its block becomes its `else`.
    fn branch(
        &mut self,
        branch: &syn::ExprIf,
        rest: Option<&[syn::Stmt]>,
        destination: Destination,
    ) -> Parsed<Block> {
        self.lowered_calls.clear();
        let condition = self.expr(&branch.cond)?;
        let span = span_of(branch.if_token.span).to(condition.span);
        let then = self.block(&branch.then_branch.stmts, destination);
        let otherwise = match &branch.else_branch {
            Some((_, otherwise)) => {
                self.block(&[syn::Stmt::Expr(*otherwise.clone(), None)], destination)
            }
            None => self.block(rest.unwrap_or_default(), destination),
        };
        Ok(single(StatementKind::If { condition, then, otherwise }, span))
    }

    /// Lowers an expression whose value is not used.
    pub(super) fn expression_statement(&mut self, expr: &syn::Expr) -> Parsed<Block> {
        let span = self.parser.span(expr);
        match expr {
            syn::Expr::Assign(assign) => {
                let targets = match &*assign.left {
                    // A tuple stays a snippet: assigned one by one, an early target could change a
                    // later value.
                    syn::Expr::Tuple(_) if !self.is_workflow_call(without_try(&assign.right)) => {
                        None
                    }
                    syn::Expr::Tuple(tuple) => tuple
                        .elems
                        .iter()
                        .map(|target| self.target(target))
                        .collect::<Parsed<_>>()?,
                    target => self.target(target)?.map(|target| vec![target]),
                };
                if let Some(targets) = targets {
                    return self.evaluate_into(
                        &assign.right,
                        Destination { targets: &targets, is_last: false },
                    );
                }
            }
            syn::Expr::Binary(binary)
                if let Some((operator, true)) = operator(binary.op)
                    && let Some(target) = self
                        .target(&binary.left)?
                        .filter(|target| self.scopes.is_plain(target))
                    && !matches!(
                        *binary.right,
                        syn::Expr::Reference(_)
                            | syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(_), .. })
                    ) =>
            {
                let value = self.expr(&binary.right)?;
                return Ok(single(
                    StatementKind::Assign {
                        targets: vec![target],
                        operator: Some(operator),
                        value,
                    },
                    span,
                ));
            }
            syn::Expr::MethodCall(call)
                if call.method == "proceed" && self.is_puppet(&call.receiver) =>
            {
                return Ok(single(StatementKind::Call(self.expr(&call.receiver)?), span));
            }
            syn::Expr::Binary(_) => {}
            _ if let Some(call) = self.try_expr(expr)? => {
                return Ok(single(StatementKind::Call(call), span));
            }
            _ => {}
        }
        Ok(single(StatementKind::Call(self.snippet(expr, SnippetValue::Nothing)?), span))
    }

    /// Lowers `targets = expr`.
    fn store(&mut self, targets: &[Expr], expr: &syn::Expr) -> Parsed<Block> {
        let variable = targets[0].name().and_then(|name| self.scopes.variables.get(name));
        let Variable { written, is_plain, .. } =
            variable.filter(|_| targets.len() == 1).cloned().unwrap_or_default();
        let ty = written.as_ref().map(value_type);
        let lowered = self.try_expr_as(expr, ty.as_ref())?;
        let is_call = |value: &Expr| matches!(&value.value, ExprKind::Call(name, _) if self.symbols.callables.contains_key(&name.value));
        let value = match (lowered, ty) {
            (Some(value), _) if is_call(&value) => value,
            _ if targets.len() > 1 => self.snippet(expr, SnippetValue::Several)?,
            (Some(value), Some(Type::Rust(_))) if !self.scopes.is_plain(&value) => value,
            (Some(value), None) if is_plain == Some(false) && self.scopes.is_plain(&value) => {
                self.snippet(expr, SnippetValue::One(None))?
            }
            (None, _) | (_, Some(Type::Rust(_))) => {
                self.snippet(expr, SnippetValue::One(written.as_ref()))?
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
            let is_plain = self.scopes.is_plain_result(&value, index);
            let is_count =
                matches!(value.value, ExprKind::Int(_, None)) || self.scopes.is_count(&value);
            let variable = self.scopes.variables.entry(name.into()).or_default();
            if variable.is_plain.is_none() {
                variable.is_plain = Some(is_plain);
                variable.is_count = is_count;
            }
        }
        let span = value.span;
        single(StatementKind::Assign { targets: targets.to_vec(), operator: None, value }, span)
    }
}

pub fn single(kind: StatementKind, span: Span) -> Block {
    vec![Statement::new(kind, span)]
}

fn builtin_call(builtin: Builtin, arguments: Vec<Expr>, span: Span) -> Block {
    single(
        StatementKind::Call(Expr::new(call_of(Name::new(builtin.name(), span), arguments), span)),
        span,
    )
}

/// The argument `x`, if `expr` is `name(x)`.
fn wrapped_in<'a>(expr: &'a syn::Expr, name: &str) -> Option<&'a syn::Expr> {
    let syn::Expr::Call(call) = expr else { return None };
    call.args.first().filter(|_| as_name(&call.func).is_some_and(|called| called == name))
}

/// `statement`, if it is an `if` with no `else` that ends by returning a result.
fn early_return(statement: &syn::Stmt) -> Option<&syn::ExprIf> {
    let syn::Stmt::Expr(syn::Expr::If(branch), _) = statement else { return None };
    let Some(syn::Stmt::Expr(syn::Expr::Return(exit), _)) = branch.then_branch.stmts.last() else {
        return None;
    };
    let fails = exit.expr.as_deref().is_some_and(|value| wrapped_in(value, "Err").is_some());
    let is_bare = branch.attrs.iter().all(fits_any_statement);
    (is_bare && branch.else_branch.is_none() && !fails && !patterns::binds(&branch.cond))
        .then_some(branch)
}
