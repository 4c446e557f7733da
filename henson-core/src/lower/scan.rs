//! Finds which variables a snippet uses, and how. It rewrites each use to go through a pointer of
//! the same name, which the generated code provides.

use super::captures::{captured, captures};
use super::lowerer::Lowerer;
use super::patterns;
use super::scopes::Variable;
use crate::diagnostic::Diagnostic;
use crate::ir::{Expr, ExprKind, Usage};
use crate::parse::expr::operator;
use crate::parse::text::Parsed;
use crate::syntax::{as_name, macro_name, unwrapped};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr as Rust, parse_quote, parse_quote_spanned};

pub const NO_RETURN: &str =
    "here `return` can only end the function's last `if`, or an `if` of its own; to fail, use `?`";

/// Methods that are taken to have no effect, whatever the type of their receiver.
const QUERIES: [&str; 3] = ["len", "is_empty", "clone"];

/// More methods that do not change their receiver.
const READERS: [&str; 8] =
    ["iter", "get", "first", "last", "contains", "contains_key", "to_vec", "to_string"];

/// Those of the runtime's shaped arrays.
const SHAPE_READERS: [&str; 4] = ["shape", "view", "as_slice", "to_array"];

#[derive(Default)]
pub struct ScanResult {
    pub uses: Vec<(Ident, Expr, Usage)>,
    pub is_global: bool,
    pub tries: bool,
    pub error: Option<Box<Diagnostic>>,
}

/// Scans and rewrites `code`, whose own value has this `usage`.
pub fn scan(lowerer: &mut Lowerer, code: &mut Rust, usage: Usage) -> ScanResult {
    let mut scan = Scan {
        lowerer,
        found: ScanResult::default(),
        bound: Vec::new(),
        is_certain: true,
        in_closure: false,
    };
    scan.expr(code, usage);
    scan.found
}

struct Scan<'a, 'b> {
    lowerer: &'a mut Lowerer<'b>,
    found: ScanResult,
    /// The names that the code itself has bound.
    bound: Vec<String>,
    /// The current expression is evaluated exactly once.
    is_certain: bool,
    in_closure: bool,
}

impl Scan<'_, '_> {
    fn keep<T>(&mut self, parsed: Parsed<T>) -> Option<T> {
        parsed.map_err(|error| _ = self.found.error.get_or_insert(error)).ok()
    }

    fn variable(&self, expr: &Rust) -> Option<Variable> {
        Some(
            self.lowerer
                .scopes
                .variable(&as_name(expr).filter(|name| !self.bound.contains(name))?)?
                .1,
        )
    }

    /// Records a use of `name`, and returns whether the code must go through a pointer for it.
    fn name(&mut self, name: &Ident, usage: Usage) -> bool {
        let written = name.unraw().to_string();
        if self.bound.contains(&written) {
            return false;
        }
        let Some((ir_name, variable)) = self.lowerer.scopes.variable(&written) else {
            self.found.is_global |= self.lowerer.symbols.statics.contains(&written);
            if self
                .lowerer
                .symbols
                .callables
                .get(&written)
                .is_some_and(|callable| !callable.is_function)
            {
                let message = format!(
                    "only the workflow's own statements can use `{written}`, and this is plain Rust"
                );
                let error = Diagnostic::new(self.lowerer.parser.span(name), message);
                self.keep::<()>(Err(error.help("give it a statement of its own, outside any `match`, closure or loop with `break`").into()));
            }
            return false;
        };
        let usage = match usage {
            _ if variable.is_reference => {
                if variable.is_mutable {
                    Usage::Changes
                } else {
                    Usage::Reads
                }
            }
            Usage::MayChange | Usage::Changes if !variable.is_mutable => Usage::Reads,
            usage => usage,
        };
        match self.found.uses.iter_mut().find(|(known, ..)| known == name) {
            Some((.., known)) => *known = usage.max(*known),
            None => {
                let value = Expr::new(ExprKind::Name(ir_name), self.lowerer.parser.span(name));
                self.found.uses.push((name.clone(), value, usage));
            }
        }
        !variable.is_reference
    }

    /// Moves a call of a step or a built-in out of the snippet, so that the scheduler sees it. That
    /// is done only where it keeps the order of evaluation. Returns the name that stands for its
    /// value.
    fn hoist_call(&mut self, expr: &Rust) -> Option<Ident> {
        let (call, is_tried) = if let Rust::Try(tried) = expr {
            (unwrapped(&tried.expr), true)
        } else {
            (expr, false)
        };
        let callable = if let Rust::Call(call) = call {
            as_name(&call.func).and_then(|name| self.lowerer.symbols.callables.get(&name))
        } else {
            None
        };
        let is_one_value = callable.is_none_or(|callable| {
            callable.returns.len() == 1 && (is_tried || !callable.returns_result)
        });
        let is_first = !self.found.is_global
            && self.found.uses.iter().all(|(.., usage)| *usage < Usage::MayChange);
        if !(self.is_certain && is_first && is_one_value && self.lowerer.is_workflow_call(call)) {
            return None;
        }
        let value = self.lowerer.try_expr(call);
        let name = format_ident!("henson_value{}", self.found.uses.len());
        let value = self.keep(value)??;
        self.found.uses.push((name.clone(), value, Usage::Takes));
        Some(name)
    }

    fn expr(&mut self, expr: &mut Rust, usage: Usage) {
        if let Some(name) = self.hoist_call(expr) {
            return *expr = parse_quote! { (*#name) };
        }
        let mut moved = Vec::new();
        let part = if usage == Usage::Takes { Usage::Reads } else { usage };
        match expr {
            Rust::Path(path) if let Some(name) = path.path.get_ident().cloned() => {
                if self.name(&name, usage) {
                    *expr = parse_quote_spanned! { name.span()=> (*#name) };
                }
            }
            Rust::Paren(syn::ExprParen { expr, .. }) | Rust::Group(syn::ExprGroup { expr, .. }) => {
                self.expr(expr, usage)
            }
            Rust::Field(field) => self.expr(&mut field.base, part),
            Rust::Unary(unary) if matches!(unary.op, syn::UnOp::Deref(_)) => {
                self.expr(&mut unary.expr, part)
            }
            Rust::Index(index) => {
                let is_standard = self.is_standard(&index.expr);
                self.expr(&mut index.expr, part);
                match &mut *index.index {
                    Rust::Array(axes) if is_standard => {
                        axes.elems.iter_mut().for_each(|at| self.index(at))
                    }
                    at => self.index(at),
                }
            }
            Rust::Reference(lent) => self.expr(
                &mut lent.expr,
                if lent.mutability.is_some() { Usage::Changes } else { Usage::Reads },
            ),
            Rust::Tuple(tuple) => tuple.elems.iter_mut().for_each(|item| self.expr(item, usage)),
            Rust::Assign(assign) => {
                self.expr(&mut assign.right, Usage::Takes);
                self.expr(&mut assign.left, Usage::Changes);
            }
            Rust::Binary(binary) => match operator(binary.op) {
                Some((_, true)) => {
                    self.expr(&mut binary.right, Usage::Takes);
                    self.expr(&mut binary.left, Usage::Changes);
                }
                sign => {
                    let compares = sign.is_some_and(|(sign, _)| sign.is_comparison());
                    let usage = if compares { Usage::Reads } else { Usage::Takes };
                    self.expr(&mut binary.left, usage);
                    self.is_certain &= !matches!(binary.op, syn::BinOp::And(_) | syn::BinOp::Or(_));
                    self.expr(&mut binary.right, usage);
                }
            },
            Rust::MethodCall(call) => self.method(call),
            Rust::Call(call) => {
                let Rust::Path(path) = &*call.func else {
                    visit_mut::visit_expr_call_mut(self, call);
                    return self.found.is_global = true;
                };
                let constructs = path
                    .path
                    .segments
                    .last()
                    .is_some_and(|last| last.ident.to_string().starts_with(char::is_uppercase));
                self.expr(&mut call.func, Usage::MayChange);
                call.args.iter_mut().for_each(|argument| self.expr(argument, Usage::Takes));
                self.found.is_global |= !constructs;
            }
            Rust::Let(test) => {
                self.expr(&mut test.expr, Usage::Takes);
                self.visit_pat_mut(&mut test.pat);
            }
            Rust::Return(exit) if !self.in_closure => {
                _ = self.keep::<()>(self.lowerer.parser.error(exit, NO_RETURN))
            }
            Rust::Try(tried) => {
                self.expr(&mut tried.expr, Usage::Takes);
                self.found.tries |= !self.in_closure;
                self.found.is_global = true;
            }
            Rust::Array(_)
            | Rust::Cast(_)
            | Rust::Lit(_)
            | Rust::Macro(_)
            | Rust::Path(_)
            | Rust::Range(_)
            | Rust::Repeat(_)
            | Rust::Struct(_)
            | Rust::Unary(_) => visit_mut::visit_expr_mut(self, expr),
            Rust::Closure(closure) if closure.capture.is_some() => self.scoped(|scan| {
                // A `move` closure must capture the values, and not the pointers to them.
                let names = patterns::free_names(closure)
                    .into_iter()
                    .filter(|name| scan.name(name, Usage::Takes));
                let names: Vec<_> = names.collect();
                scan.bound.extend(names.iter().map(|name| name.unraw().to_string()));
                let mut inner =
                    Rust::Closure(syn::ExprClosure { capture: None, ..closure.clone() });
                scan.expr(&mut inner, usage);
                if let Rust::Closure(scanned) = inner {
                    closure.body = scanned.body;
                }
                moved = names;
            }),
            _ => self.scoped(|scan| {
                let outer = scan.in_closure;
                scan.found.is_global |= matches!(
                    expr,
                    Rust::Unsafe(_) | Rust::Closure(_) | Rust::Loop(_) | Rust::While(_)
                );
                scan.in_closure |= matches!(expr, Rust::Closure(_));
                visit_mut::visit_expr_mut(scan, expr);
                scan.in_closure = outer;
            }),
        }
        if !moved.is_empty() {
            *expr = parse_quote! {{ #(let mut #moved = *#moved;)* #expr }};
        }
    }

    fn scoped(&mut self, scan: impl FnOnce(&mut Self)) {
        let outer = self.bound.len();
        self.is_certain = false;
        scan(self);
        self.bound.truncate(outer);
    }

    /// Scans an index, and casts it if it is a count, since those are `i64` in the IR.
    fn index(&mut self, index: &mut Rust) {
        if let Rust::Range(range) = index {
            return range.start.iter_mut().chain(&mut range.end).for_each(|end| self.index(end));
        }
        let counts = self.counts(index);
        self.expr(index, Usage::Takes);
        if counts {
            *index = parse_quote! { (#index) as usize };
        }
    }

    fn counts(&self, expr: &Rust) -> bool {
        match expr {
            Rust::Paren(paren) => self.counts(&paren.expr),
            Rust::Binary(binary) => self.counts(&binary.left) || self.counts(&binary.right),
            _ => self.variable(expr).is_some_and(|variable| variable.is_count),
        }
    }

    fn method(&mut self, call: &mut syn::ExprMethodCall) {
        let name = call.method.to_string();
        let is_query = QUERIES.contains(&name.as_str());
        let is_standard = self.is_standard(&call.receiver);
        let consumes = name.starts_with("into")
            || name.starts_with("unwrap")
            || name == "expect"
            || name == "join" && call.args.is_empty();
        let usage = match () {
            () if is_query || READERS.contains(&name.as_str()) => Usage::Reads,
            () if is_standard && SHAPE_READERS.contains(&name.as_str()) => Usage::Reads,
            () if consumes => Usage::Takes,
            () => Usage::MayChange,
        };
        self.expr(&mut call.receiver, usage);
        call.args.iter_mut().for_each(|argument| self.expr(argument, Usage::Takes));
        // A function that is passed by name may do anything.
        let passes_function = call
            .args
            .iter()
            .any(|argument| matches!(argument, Rust::Path(_)) && self.variable(argument).is_none());
        self.found.is_global |= !is_query && (!is_standard || passes_function);
    }

    /// Whether `expr` is built only from plain values and their methods. Those are the standard
    /// library's, which have no other effect.
    fn is_standard(&self, expr: &Rust) -> bool {
        match unwrapped(expr) {
            Rust::Lit(_) | Rust::Cast(_) => true,
            Rust::MethodCall(syn::ExprMethodCall { receiver: inner, .. })
            | Rust::Index(syn::ExprIndex { expr: inner, .. })
            | Rust::Unary(syn::ExprUnary { expr: inner, .. }) => self.is_standard(inner),
            Rust::Binary(binary) => {
                self.is_standard(&binary.left) && self.is_standard(&binary.right)
            }
            other => self.variable(other).is_some_and(|variable| variable.is_plain == Some(true)),
        }
    }

    /// Records the variables that `tokens` name, in format strings too, as read. The code sees them
    /// as references.
    fn mentions(&mut self, tokens: TokenStream, in_strings_only: bool) {
        for token in tokens {
            match token {
                TokenTree::Group(group) if !in_strings_only => self.mentions(group.stream(), false),
                TokenTree::Ident(name) if !in_strings_only => _ = self.name(&name, Usage::Reads),
                TokenTree::Literal(literal)
                    if let syn::Lit::Str(literal) = syn::Lit::new(literal.clone()) =>
                {
                    let text = literal.value();
                    for name in captures(&text)
                        .into_iter()
                        .filter_map(|range| captured(&text[range], &literal))
                    {
                        self.name(&name, Usage::Reads);
                    }
                }
                _ => {}
            }
        }
    }
}

impl VisitMut for Scan<'_, '_> {
    fn visit_expr_mut(&mut self, expr: &mut Rust) {
        self.expr(expr, Usage::Takes);
    }

    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        self.bound.push(pattern.ident.unraw().to_string());
        visit_mut::visit_pat_ident_mut(self, pattern);
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        local.init.iter_mut().for_each(|init| self.visit_local_init_mut(init));
        self.visit_pat_mut(&mut local.pat);
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.scoped(|scan| visit_mut::visit_block_mut(scan, block));
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(|scan| visit_mut::visit_arm_mut(scan, arm));
    }

    fn visit_expr_if_mut(&mut self, branch: &mut syn::ExprIf) {
        self.scoped(|scan| {
            scan.visit_expr_mut(&mut branch.cond);
            scan.visit_block_mut(&mut branch.then_branch);
        });
        branch.else_branch.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
    }

    fn visit_expr_for_loop_mut(&mut self, each: &mut syn::ExprForLoop) {
        self.visit_expr_mut(&mut each.expr);
        self.visit_pat_mut(&mut each.pat);
        self.visit_block_mut(&mut each.body);
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        field.colon_token.get_or_insert_default();
        self.visit_expr_mut(&mut field.expr);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let name = macro_name(call);
        let tokens = call.tokens.clone();
        let is_list = name == "vec";
        self.is_certain &= is_list;
        match syn::parse2(quote! { [#tokens] }) {
            Ok(Rust::Repeat(syn::ExprRepeat { mut expr, mut len, .. })) => {
                self.visit_expr_mut(&mut expr);
                self.visit_expr_mut(&mut len);
                call.tokens = if is_list {
                    quote! { #expr; (#len) as usize }
                } else {
                    quote! { #expr; #len }
                };
            }
            Ok(Rust::Array(mut arguments)) if name != "matches" => {
                for (index, argument) in arguments.elems.iter_mut().enumerate() {
                    match argument {
                        Rust::Assign(named) => self.expr(&mut named.right, Usage::Reads),
                        _ if is_list => self.expr(argument, Usage::Takes),
                        _ if index == 0 && name.starts_with("write") => {
                            self.expr(argument, Usage::MayChange)
                        }
                        _ => self.expr(argument, Usage::Reads),
                    }
                }
                call.tokens = arguments.elems.into_token_stream();
                self.mentions(tokens, true);
            }
            _ => self.mentions(tokens, false),
        }
        self.found.is_global |= !is_list && name != "format" && name != "matches";
    }
}
