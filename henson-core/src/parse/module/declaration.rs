//! Adds the declaration of each function to the IR: everything but the statements in its body.

use super::attribute::with_keys;
use super::function::{Function, Owner};
use crate::diagnostic::{Diagnostic, Span, Spanned};
use crate::ir::{self, Mode, Name, Passing, Piece, RustFunction, Signature, Template};
use crate::parse::expr::ExprParser;
use crate::parse::keys;
use crate::parse::reader::Reader;
use crate::parse::rust::items::ItemIndex;
use crate::parse::rust::lint::{IMPURE_HELP, lint};
use crate::parse::rust::signature::{self, RustError, merge_signature};
use crate::parse::text::Parsed;
use crate::parse::value::Value;
use crate::source_map::{relocate, span_of};
use crate::syntax::{as_name, macro_name, unwrapped};
use crate::types::{Effect, Type};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::punctuated::Punctuated;

pub struct Declarations<'a> {
    pub reader: Reader<'static>,
    pub parser: ExprParser<'static>,
    /// The items that rustc compiles.
    pub items: &'a ItemIndex,
    /// A function for each step whose `symbol` names one elsewhere.
    pub forwarders: TokenStream,
}

pub fn located(problem: RustError) -> Box<Diagnostic> {
    Diagnostic::new(span_of(problem.span), problem.message).into()
}

impl Declarations<'_> {
    pub fn add(&mut self, function: &mut Function) {
        let name = self.parser.name(&function.syntax.sig.ident);
        let attribute = function.attribute.clone();
        let added = match &attribute.meta {
            syn::Meta::NameValue(meta) => {
                self.parser.error(meta, "keys go in brackets, as `(retry = 2)`")
            }
            _ => with_keys(&attribute, |table| self.try_add(function, name.clone(), table)),
        };
        if self.reader.keep(added).is_none() {
            self.reader.workflow.broken.push(name.value);
        }
    }

    fn try_add(&mut self, function: &mut Function, name: Name, table: Option<Value>) -> Parsed<()> {
        if function.kind == "machine" {
            self.reader.add_machine(name, table);
            return Ok(());
        }
        let (mut signature, mut call) =
            signature::read(&function.syntax.sig, &span_of).map_err(located)?;
        call.path = vec!["self".into(), name.value.clone()];
        let mut parameters = signature.params.iter_mut().zip(&function.parameter_attributes);
        let outcome = parameters.try_for_each(|(parameter, attribute)| {
            self.parameter(function, parameter, attribute.as_ref())
        });
        // The signature is kept even after an error, so that calls of the function give no more.
        function.signature = Some(signature.clone());
        outcome?;
        match function.kind {
            "puppet" => self.puppet(function, name, table, &signature)?,
            "flow" => function.owner = Some(self.flow(name, table, signature, &call)),
            "group" => function.owner = Some(self.group(name, table)),
            "main" => function.owner = Some(self.main(function, name, table)?),
            _ => self.step(function, name, table, signature, call)?,
        }
        Ok(())
    }

    /// Applies `#[param]`, `#[out]` or `#[computed]` to a parameter.
    fn parameter(
        &mut self,
        function: &Function,
        parameter: &mut ir::Parameter,
        attribute: Option<&syn::Attribute>,
    ) -> Parsed<()> {
        let is_entry = function.is_entry();
        let usage = "a param is declared as in `#[param(default = 64)] count: u64`";
        let Some(attribute) = attribute else {
            let mut params = self.reader.workflow.params.iter();
            return match !is_entry || params.any(|param| param.name.value == parameter.name.value) {
                true => Ok(()),
                false => Err(Diagnostic::new(parameter.name.span, usage).into()),
            };
        };
        if attribute.path().is_ident("param") != is_entry || function.kind == "puppet" {
            let message = "`#[param]` is for `#[main]` and groups; `#[out]` and `#[computed]`, for steps and flows";
            return self.parser.error(attribute, message);
        } else if is_entry {
            let default = attribute.parse_args::<syn::ExprAssign>().ok();
            let default =
                default.filter(|key| as_name(&key.left).is_some_and(|key| key == "default"));
            let Some(default) = default else { return self.parser.error(attribute, usage) };
            let default = self.default_value(&default.right).ok();
            let Some(default) = default
                .filter(|default| default.is_literal() && !matches!(parameter.ty, Type::Rust(_)))
            else {
                let message = "a param is a number, a `bool`, a string or a list of one of them, and its default is a literal";
                return self.parser.error(attribute, message);
            };
            let name = parameter.name.clone();
            let ty = Some(parameter.ty.clone());
            self.reader.workflow.params.push(ir::Param { name, default, ty });
        } else if attribute.path().is_ident("computed") {
            let Ok(value) = attribute.parse_args() else {
                return self
                    .parser
                    .error(attribute, "expected a value, as in `#[computed(len(x))]`");
            };
            parameter.computed = Some(self.parser.expr(&value)?);
        } else if parameter.mode == Mode::In || matches!(parameter.ty, Type::Rust(_)) {
            let message = "an `#[out]` parameter is a `&mut` to a number or to a slice of numbers";
            return self.parser.error(attribute, message);
        } else {
            parameter.mode = Mode::Out;
            if !matches!(attribute.meta, syn::Meta::Path(_)) {
                let extents =
                    attribute.parse_args_with(Punctuated::<_, syn::Token![,]>::parse_terminated);
                let wanted = parameter.ty.dimensions().unwrap_or(1);
                let Some(extents) = extents.ok().filter(|extents| extents.len() == wanted) else {
                    let message = match wanted {
                        1 => "expected a length, as in `#[out(bins)]`",
                        _ => "expected an extent for each dimension, as in `#[out(ny, nx)]`",
                    };
                    return self.parser.error(attribute, message);
                };
                let extents = extents.iter().map(|extent| self.parser.expr(extent).map(Some));
                parameter.extents = extents.collect::<Parsed<_>>()?;
            }
        }
        Ok(())
    }

    fn step(
        &mut self,
        function: &mut Function,
        name: Name,
        table: Option<Value>,
        signature: Signature,
        call: RustFunction,
    ) -> Parsed<()> {
        let span = self.parser.span(function.attribute.path());
        let effect = Effect::named(function.kind).map(|effect| Spanned::new(effect, span));
        let count = self.reader.workflow.steps.len();
        self.reader.add_step(ir::Step { name, effect, ..ir::Step::default() }, table);
        let Some(mut step) = self.reader.workflow.steps.drain(count..).next() else {
            return Ok(());
        };
        let is_external = step.has_code() || step.command.is_some() || step.abi.is_some();
        let symbol = step.symbol.clone().filter(|_| !is_external);
        if function.has_body == (is_external || symbol.is_some()) {
            let message = "a step has either a body, or one of `symbol`, `sources` and `command`";
            return Err(Diagnostic::new(step.name.span, message).into());
        }
        if let Some(rust) = step.sources.iter().find(|source| source.value.ends_with(".rs")) {
            let message =
                "a Rust step from elsewhere is named as in `symbol = \"crate::io::write\"`";
            return Err(Diagnostic::new(rust.span, message).into());
        }
        if let Some(symbol) = symbol {
            self.forward(function, &symbol)?;
            function.is_forwarded = true;
        }
        merge_signature(&mut step, signature)?;
        step.rust = (!is_external).then_some(call);
        if !is_external && step.effect() != Effect::Global && !step.trust {
            let linted = lint(&function.syntax, self.items, step.effect(), false);
            self.reader.keep(linted.map_err(|problem| located(problem).help(IMPURE_HELP).into()));
        }
        self.reader.workflow.steps.push(step);
        Ok(())
    }

    /// Defines a step that has no body as a call of `symbol`, so that rustc compares their
    /// signatures.
    fn forward(&mut self, function: &Function, symbol: &Name) -> Parsed<()> {
        let Ok(path) = syn::parse_str::<syn::ExprPath>(&symbol.value) else {
            let message = "expected a path, such as `crate::physics::energy`";
            return Err(Diagnostic::new(symbol.span, message).into());
        };
        let syn::Signature { ident, generics, output, .. } = &function.syntax.sig;
        let types: Vec<_> = function.parameters().map(|parameter| &parameter.ty).collect();
        let names: Vec<_> =
            (0..types.len()).map(|index| format_ident!("argument{index}")).collect();
        let forwarder = quote! {
            #[inline]
            fn #ident #generics(#(#names: #types),*) #output { #path(#(#names),*) }
        };
        self.forwarders.extend(relocate(forwarder, ident.span()));

        Ok(())
    }

    fn puppet(
        &mut self,
        function: &Function,
        name: Name,
        table: Option<Value>,
        signature: &Signature,
    ) -> Parsed<()> {
        let span = name.span;
        let parameter_count = function.has_body.then_some(signature.params.len());
        self.reader.add_puppet(
            ir::Puppet { name, function: parameter_count, ..ir::Puppet::default() },
            table,
        );
        let puppet = self.reader.workflow.puppets.last_mut().expect("it has just been added");
        let error = |span: Span, message| Err(Diagnostic::new(span, message).into());
        if function.has_body && !(puppet.sources.is_empty() && puppet.launch.words.is_empty()) {
            return error(
                span,
                "a puppet with a body has no `sources` or `args`; for a program, end the declaration with `;`",
            );
        }
        // Each parameter is passed as an argument `$name`.
        for parameter in &signature.params {
            let Name { value: name, span } = parameter.name.clone();
            if parameter.mode != Mode::In
                || parameter.ty.scalar().is_none() && parameter.ty != Type::Str
            {
                return error(
                    span,
                    "a puppet's parameter is a number, a `bool` or a string; it loads anything else",
                );
            }
            let word = vec![Piece::Variable { name, default: None }];
            puppet.launch.words.push(Template::new(word, span));
        }
        if puppet.pure.is_some() && !puppet.trust {
            lint(&function.syntax, self.items, Effect::Pure, true).map_err(located)?;
        }
        Ok(())
    }

    fn flow(
        &mut self,
        name: Name,
        table: Option<Value>,
        mut signature: Signature,
        call: &RustFunction,
    ) -> Owner {
        let is_single = signature.returns.len() == 1;
        for (result, number) in signature.returns.iter_mut().zip(1..) {
            result.name.value = if is_single { "result".into() } else { format!("result{number}") };
            while signature.params.iter().any(|other| other.name.value == result.name.value) {
                result.name.value.push('_');
            }
        }
        let owns = |(index, parameter): (usize, &ir::Parameter)| {
            let is_owned = call.passing[index] == Passing::Value;
            (is_owned && parameter.ty.scalar().is_none()).then_some(index)
        };
        let owns = signature.params.iter().enumerate().filter_map(owns).collect();
        let mut flow = ir::Flow { name, signature, owns, ..ir::Flow::default() };
        self.reader.read_keys(table, keys::FLOW_OPTIONS, &mut flow);
        self.reader.workflow.flows.push(flow);
        Owner::Flow(self.reader.workflow.flows.len() - 1)
    }

    fn group(&mut self, name: Name, table: Option<Value>) -> Owner {
        let mut group = ir::Group { name, ..ir::Group::default() };
        self.reader.read_keys(table, keys::GROUP_OPTIONS, &mut group);
        self.reader.workflow.groups.push(group);
        Owner::Group(self.reader.workflow.groups.len() - 1)
    }

    fn main(&mut self, function: &Function, name: Name, table: Option<Value>) -> Parsed<Owner> {
        if table.is_some() {
            return self.parser.error(&function.attribute, "`#[main]` has no keys");
        }
        if self.reader.workflow.run.is_some() {
            return Err(Diagnostic::new(name.span, "a workflow has one `#[main]`").into());
        }
        self.reader.workflow.run = Some(Spanned::new(Vec::new(), name.span));
        Ok(Owner::Run)
    }

    /// A param's default. A list may be an array or a `vec!`, and any literal may be borrowed or
    /// copied.
    fn default_value(&self, written: &syn::Expr) -> Parsed<ir::Expr> {
        let value = match unwrapped(written) {
            syn::Expr::MethodCall(call)
                if ["clone", "to_vec", "to_owned"].iter().any(|copy| call.method == copy) =>
            {
                self.default_value(&call.receiver)?
            }
            syn::Expr::Macro(syn::ExprMacro { mac, .. })
                if macro_name(mac) == "vec"
                    && let tokens = &mac.tokens
                    && !tokens.is_empty()
                    && let Ok(list) = syn::parse2(quote! { [#tokens] }) =>
            {
                self.default_value(&list)?
            }
            other => self.parser.node(other, &mut |operand| self.default_value(operand))?,
        };
        Ok(ir::Expr { span: self.parser.span(written), ..value })
    }
}
