//! Steps, puppets, flows, groups and `main`, from their functions.

use super::item::Declaration;
use super::names::{Callable, Sent};
use super::parser::Parser;
use super::places::{self, place};
use super::shape::word;
use crate::diagnostic::{Diagnostic, Span, Spanned};
use crate::ir;
use crate::ir::{Mode, Name, Passing, Piece, RustFunction, Signature, Template};
use crate::parse::declaration::flow_key;
use crate::parse::keys::{Document, Value};
use crate::parse::rust::items::Items;
use crate::parse::rust::lint::{IMPURE, lint};
use crate::parse::rust::signature::{self, Problem, adopt};
use crate::parse::text::Parsed;
use crate::parse::vocabulary;
use crate::types::{Effect, Type};
use quote::{ToTokens, format_ident, quote};
use syn::visit::Visit;

/// What a function's statements belong to. Flows and groups are by their places in the IR.
pub enum Owner {
    Flow(usize),
    Group(usize),
    Run,
}

/// The keys in a text from [`places::as_table`].
pub fn keys_of((text, start): &(String, usize)) -> Parsed<Document<'_>> {
    Document::parse(text, *start, false)
        .map_err(|error| Diagnostic::new(error.span, "expected `key = value`, as in TOML").into())
}

pub fn located(problem: Problem) -> Box<Diagnostic> {
    Diagnostic::new(place(problem.span), problem.message).into()
}

impl Parser {
    /// Adds all of a declaration but its statements. `items` are those that rustc compiles.
    pub(super) fn declare(&mut self, declaration: &Declaration, items: &Items) -> Option<Owner> {
        let workflow = &self.reader.workflow;
        let (flows, groups, had_run) =
            (workflow.flows.len(), workflow.groups.len(), workflow.run.is_some());
        let name = self.lowering.name(&declaration.function.sig.ident);
        let declared = self.try_declare(declaration, name.clone(), items);
        if self.keep(declared).is_none() {
            self.names.callables.entry(name.value.clone()).or_default();
            self.reader.workflow.broken.push(name.value);
        }
        let workflow = &self.reader.workflow;
        let flow = (workflow.flows.len() > flows).then_some(Owner::Flow(flows));
        let group = (workflow.groups.len() > groups).then_some(Owner::Group(groups));
        flow.or(group).or((workflow.run.is_some() && !had_run).then_some(Owner::Run))
    }

    fn try_declare(&mut self, what: &Declaration, name: Name, items: &Items) -> Parsed<()> {
        let text = match &what.attribute.meta {
            syn::Meta::Path(_) => None,
            syn::Meta::List(arguments) => Some(places::as_table(arguments)),
            other => return self.lowering.error(other, "keys go in brackets, as `(retry = 2)`"),
        };
        let document = text.as_ref().map(keys_of).transpose()?;
        let keys = document.as_ref().map(Document::root);
        if what.kind == "machine" {
            self.reader.add_machine(name, keys);
            return Ok(());
        }
        let (mut signature, mut function) =
            signature::read(&what.function.sig, &place).map_err(located)?;
        function.path = vec!["self".into(), name.value.clone()];
        // Its calls are no further errors, whatever is wrong with its attributes.
        let mut marked = signature.params.iter_mut().zip(&what.marks);
        let marked =
            marked.try_for_each(|(parameter, mark)| self.mark(what, parameter, mark.as_ref()));
        let passed = || signature.params.iter().filter(|parameter| parameter.computed.is_none());
        let callable = Callable {
            is_puppet: what.kind == "puppet",
            is_function: what.has_body && Effect::named(what.kind).is_some(),
            returns_result: function.returns_result,
            takes: passed().map(|parameter| parameter.ty.clone()).collect(),
            returns: signature.returns.iter().map(|result| result.ty.clone()).collect(),
            by_name: passed().map(|parameter| parameter.name.value.clone()).collect(),
        };
        if !["group", "main"].contains(&what.kind) {
            self.names.callables.insert(name.value.clone(), callable);
        }
        marked?;
        match what.kind {
            "puppet" => self.puppet(what, name, keys, &signature, items),
            "flow" => self.flow(name, keys, signature, &function),
            "group" | "main" => self.entry(what, name, keys),
            _ => self.step(what, name, keys, (signature, function), items),
        }
    }

    fn mark(
        &mut self,
        what: &Declaration,
        parameter: &mut ir::Parameter,
        mark: Option<&syn::Attribute>,
    ) -> Parsed<()> {
        let is_entry = ["group", "main"].contains(&what.kind);

        let usage = "a param is declared as in `#[param(default = 64)] count: u64`";
        let Some(mark) = mark else {
            return match !is_entry || self.names.params.contains(&parameter.name.value) {
                true => Ok(()),
                false => Err(Diagnostic::new(parameter.name.span, usage).into()),
            };
        };
        if mark.path().is_ident("param") != is_entry || what.kind == "puppet" {
            let message = "`#[param]` is for `#[main]` and groups; `#[out]` and `#[computed]`, for steps and flows";
            return self.lowering.error(mark, message);
        } else if is_entry {
            let default = mark.parse_args::<syn::ExprAssign>().ok();
            let default = default.filter(|key| word(&key.left).is_some_and(|key| key == "default"));
            let Some(default) = default else { return self.lowering.error(mark, usage) };
            let default = self.expr(&default.right)?;
            if matches!(parameter.ty, Type::Rust(_)) || !default.is_literal() {
                let message = "a param is a number, a `bool`, a string or a list of one of them, and its default is a literal";
                return self.lowering.error(mark, message);
            }
            let (name, ty) = (parameter.name.clone(), Some(parameter.ty.clone()));
            self.names.params.insert(name.value.clone());
            self.reader.workflow.params.push(ir::Param { name, default, ty });
        } else if mark.path().is_ident("computed") {
            let Ok(value) = mark.parse_args() else {
                return self.lowering.error(mark, "expected a value, as in `#[computed(len(x))]`");
            };
            parameter.computed = Some(self.lowering.expr(&value)?);
        } else if parameter.mode == Mode::In || matches!(parameter.ty, Type::Rust(_)) {
            let message = "an `#[out]` parameter is a `&mut` to a number or to a slice of numbers";
            return self.lowering.error(mark, message);
        } else {
            parameter.mode = Mode::Out;
            if !matches!(mark.meta, syn::Meta::Path(_)) {
                let Ok(length) = mark.parse_args() else {
                    return self.lowering.error(mark, "expected a length, as in `#[out(bins)]`");
                };
                parameter.length = Some(self.lowering.expr(&length)?);
            }
        }
        Ok(())
    }

    fn step(
        &mut self,
        what: &Declaration,
        name: Name,
        keys: Option<Value>,
        (signature, function): (Signature, RustFunction),
        items: &Items,
    ) -> Parsed<()> {
        let span = self.lowering.span(what.attribute.path());
        let effect = Effect::named(what.kind).map(|effect| Spanned::new(effect, span));
        let count = self.reader.workflow.steps.len();
        self.reader.add_step(ir::Step { name, effect, ..ir::Step::default() }, keys);
        let Some(mut step) = self.reader.workflow.steps.drain(count..).next() else {
            return Ok(());
        };
        let is_outside = step.has_code() || step.command.is_some() || step.abi.is_some();
        let symbol = step.symbol.clone().filter(|_| !is_outside);
        if what.has_body == (is_outside || symbol.is_some()) {
            let message = "a step has either a body, or one of `symbol`, `sources` and `command`";
            return Err(Diagnostic::new(step.name.span, message).into());
        }
        if let Some(rust) = step.sources.iter().find(|source| source.value.ends_with(".rs")) {
            let message =
                "a Rust step from elsewhere is named as in `symbol = \"crate::io::write\"`";
            return Err(Diagnostic::new(rust.span, message).into());
        }
        if let Some(symbol) = symbol {
            self.forward(what, &symbol)?;
        }
        adopt(&mut step, signature)?;
        step.rust = (!is_outside).then_some(function);
        if !is_outside && step.effect() != Effect::Global && !step.trust {
            let linted = lint(&what.function, items, step.effect(), false);
            self.keep(linted.map_err(|problem| located(problem).help(IMPURE).into()));
        }
        self.reader.workflow.steps.push(step);
        Ok(())
    }

    /// Defines a step that has no body as a call of `symbol`, so that rustc compares their signatures.
    fn forward(&mut self, what: &Declaration, symbol: &Name) -> Parsed<()> {
        let Ok(path) = syn::parse_str::<syn::ExprPath>(&symbol.value) else {
            let message = "expected a path, such as `crate::physics::energy`";
            return Err(Diagnostic::new(symbol.span, message).into());
        };
        let syn::Signature { ident, generics, output, .. } = &what.function.sig;
        let types: Vec<_> = what.parameters().map(|parameter| &parameter.ty).collect();
        let names: Vec<_> =
            (0..types.len()).map(|index| format_ident!("argument{index}")).collect();
        let function = quote! {
            #[inline]
            fn #ident #generics(#(#names: #types),*) #output { #path(#(#names),*) }
        };
        self.module.forwarders.extend(places::located(function, ident.span()));
        self.names.callables.entry(ident.to_string()).or_default().is_function = true;
        Ok(())
    }

    fn puppet(
        &mut self,
        what: &Declaration,
        name: Name,
        keys: Option<Value>,
        signature: &Signature,
        items: &Items,
    ) -> Parsed<()> {
        let (span, function) = (name.span, what.has_body.then_some(signature.params.len()));
        self.reader.add_puppet(ir::Puppet { name, function, ..ir::Puppet::default() }, keys);
        let puppet = self.reader.workflow.puppets.last_mut().expect("it has just been added");
        let lists = [&puppet.reads, &puppet.writes].into_iter().flatten().flatten();
        self.names.shared.extend(lists.map(|typed| typed.name.value.clone()));
        let error = |span: Span, message| Err(Diagnostic::new(span, message).into());
        if what.has_body && !(puppet.sources.is_empty() && puppet.launch.words.is_empty()) {
            return error(
                span,
                "a puppet with a body has no `sources` or `args`; for a program, end the declaration with `;`",
            );
        }
        // Each parameter is passed as `$name` is.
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
        let launch = &puppet.launch;
        let pieces =
            launch.words.iter().chain(launch.settings()).flat_map(|template| &template.value);
        let substituted = pieces.filter_map(|piece| {
            if let Piece::Variable { name, .. } = piece { Some(name) } else { None }
        });
        let loaded = puppet.reads.iter().flatten().map(|typed| &typed.name.value);
        let by_name: Vec<_> = substituted.chain(loaded).cloned().collect();
        self.names.passed_to_puppets.extend(by_name.clone());
        self.names.callables.entry(puppet.name.value.clone()).or_default().by_name = by_name;
        if puppet.pure.is_some() && !puppet.trust {
            lint(&what.function, items, Effect::Pure, true).map_err(located)?;
        }
        Ok(())
    }

    fn flow(
        &mut self,
        name: Name,
        keys: Option<Value>,
        mut signature: Signature,
        function: &RustFunction,
    ) -> Parsed<()> {
        let is_single = signature.returns.len() == 1;
        for (result, number) in signature.returns.iter_mut().zip(1..) {
            result.name.value = if is_single { "result".into() } else { format!("result{number}") };
            while signature.params.iter().any(|other| other.name.value == result.name.value) {
                result.name.value.push('_');
            }
        }
        let owns = |(index, parameter): (usize, &ir::Parameter)| {
            let is_owned = function.passing[index] == Passing::Value;
            (is_owned && parameter.ty.scalar().is_none()).then_some(index)
        };
        let owns = signature.params.iter().enumerate().filter_map(owns).collect();
        let mut flow = ir::Flow { name, signature, owns, ..ir::Flow::default() };
        if let Some(keys) = keys {
            self.reader
                .keys(keys, &[vocabulary::EFFECT], |_, key, value| flow_key(&mut flow, key, value));
        }
        self.reader.workflow.flows.push(flow);
        Ok(())
    }

    fn entry(&mut self, what: &Declaration, name: Name, keys: Option<Value>) -> Parsed<()> {
        if what.kind == "main" {
            if keys.is_some() {
                return self.lowering.error(&what.attribute, "`#[main]` has no keys");
            }
            let run = self.reader.workflow.run.get_or_insert(Spanned::new(Vec::new(), name.span));
            return match run.span == name.span {
                true => Ok(()),
                false => Err(Diagnostic::new(name.span, "a workflow has one `#[main]`").into()),
            };
        }
        let mut group = ir::Group { name, ..ir::Group::default() };
        if let Some(keys) = keys {
            self.reader.keys(keys, &[vocabulary::SIZE], |_, _, value| {
                group.ranks = Some(value.count(vocabulary::RANKS)?);
                Ok(())
            });
        }
        self.reader.workflow.groups.push(group);
        Ok(())
    }

    /// Gives a flow, a group or `main` its statements.
    pub(super) fn define(&mut self, what: &Declaration, owner: Owner) {
        let sig = &what.function.sig;
        let results = match owner {
            Owner::Flow(flow) => Some(self.reader.workflow.flows[flow].signature.returns.clone()),
            _ => None,
        };
        let written = signature::results(&sig.output);
        if results.is_none() && !written.0.is_empty() {
            let message = "`#[main]` and groups return nothing, or a `Result` of nothing";
            self.keep::<()>(self.lowering.error(&sig.output.to_token_stream(), message));
        }
        let targets = self.begin_function(what.parameters(), results.unwrap_or_default(), written);
        Sent(&mut self.function.sent).visit_block(&what.function.block);
        let body = self.function_body(&what.function.block, &targets);
        let workflow = &mut self.reader.workflow;
        match owner {
            Owner::Flow(flow) => workflow.flows[flow].body = body,
            Owner::Group(group) => workflow.groups[group].body = body,
            Owner::Run => workflow.run = Some(Spanned::new(body, place(sig.ident.span()))),
        }
    }
}
