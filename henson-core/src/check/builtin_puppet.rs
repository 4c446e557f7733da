//! The built-in puppets, whose arguments are read at build time.

use super::checker::Checker;
use super::command_line::{Builtin, timer, transfer};
use crate::diagnostic::{Diagnostic, Span};
use crate::parse::fix;
use crate::plan::PuppetBody;
use crate::types::{Scalar, Type};

impl Checker<'_> {
    fn arguments_span(&self, index: usize) -> Span {
        let puppet = &self.workflow.puppets[index];
        let words =
            puppet.launch.words.iter().map(|word| word.span).filter(|span| span.end > span.start);
        words.reduce(Span::to).unwrap_or(puppet.name.span)
    }

    /// What the puppet at `index` does, if it is built in and its arguments are right.
    pub(super) fn builtin(&mut self, index: usize) -> Option<Builtin> {
        if !self.builtins.contains_key(&index) {
            let parsed = self.parse_builtin(index);
            self.builtins.insert(index, parsed);
        }
        self.builtins[&index].clone()
    }

    fn parse_builtin(&mut self, index: usize) -> Option<Builtin> {
        let puppet = &self.workflow.puppets[index];
        let (tool, mut fixed, mut line) = (puppet.builtin()?, Vec::new(), String::new());
        for word in &puppet.launch.words {
            line += &fix(word, &self.workflow.params, &mut fixed)
                .map_err(|error| self.errors.push(*error))
                .ok()?;
            line.push(' ');
        }
        fixed.iter().for_each(|(name, value)| self.fix_param(name, value));
        let (options, words): (Vec<_>, Vec<_>) =
            line.split_whitespace().partition(|word| word.starts_with('-'));
        let known: &[&str] = if tool == "timer" {
            &["-i", "--increment", "-r", "--root"]
        } else {
            &["-a", "--async"]
        };
        let parsed = match options.iter().find(|option| !known.contains(option)) {
            Some(option) => Err(format!("`{tool}` has no option `{option}`")),
            None if tool == "timer" => timer(&words, &options),
            None => transfer(tool == "send", !options.is_empty(), &words),
        };
        let usage = match tool {
            "timer" => "`timer start|reset|report NAME`, `timer stop [--increment] NAME` or `timer <|<=|>|>= A B [--root]`".into(),
            _ => format!("`{tool} [--async] GROUP NAME:TYPE…`, with the types int, size_t, float, double and array"),
        };
        let span = self.arguments_span(index);
        parsed
            .map_err(|message| {
                self.errors.push(Diagnostic::new(span, message).help(format!("it is {usage}")))
            })
            .ok()
    }

    pub(super) fn builtin_body(&mut self, index: usize) -> Option<PuppetBody> {
        let span = self.arguments_span(index);
        Some(match self.builtin(index)? {
            Builtin::Timer { action, names } => {
                let slots = |name: &String| {
                    [self.slot(&format!("timer_{name}")), self.slot(&format!("timer_start_{name}"))]
                };
                PuppetBody::Timer { action, timers: names.iter().map(slots).collect() }
            }
            Builtin::Transfer { is_send, is_async, group, values } => {
                let channel = self.channel(&group, is_send, span)?;
                let typed = |(name, scalar): &(String, Option<Scalar>)| {
                    let declared = self
                        .body
                        .shared
                        .get(name)
                        .and_then(|shared| shared.ty.clone())
                        .filter(|ty| ty.element().is_some());
                    (
                        name.clone(),
                        scalar.map(Type::Scalar).or(declared).unwrap_or(Type::Unknown.array()),
                    )
                };
                let types: Vec<_> = values.iter().map(typed).collect();
                let slots: Vec<_> = values.iter().map(|(name, _)| self.slot(name)).collect();
                if is_send {
                    self.note_send(channel, types, is_async, span);
                    let values =
                        slots.into_iter().zip(values.iter().map(|value| value.1)).collect();
                    PuppetBody::Send {
                        channel,
                        optional: is_async,
                        last: self.body.is_one_loop,
                        values,
                    }
                } else {
                    self.note_receive(channel, types, span);
                    PuppetBody::Receive { channel, slots }
                }
            }
        })
    }
}
