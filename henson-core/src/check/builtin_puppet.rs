//! The command lines of `send`, `receive` and `timer`, which are read at build time.

use super::Checker;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::Binary;
use crate::parse::fix;
use crate::plan::{PuppetBody, TimerAction};
use crate::types::{Scalar, Type};

#[derive(Clone)]
pub enum Builtin {
    /// A value with no type is an array.
    Transfer {
        is_send: bool,
        is_async: bool,
        group: String,
        values: Vec<(String, Option<Scalar>)>,
    },
    Timer {
        action: TimerAction,
        names: Vec<String>,
    },
}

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

fn transfer(is_send: bool, is_async: bool, words: &[&str]) -> Result<Builtin, String> {
    let Some((group, words)) = words.split_first().filter(|(group, _)| !group.contains(':')) else {
        return Err("the other group's name is missing".into());
    };
    let mut values: Vec<(String, _)> = Vec::new();
    for word in words {
        let (names, ty) = word.rsplit_once(':').ok_or_else(|| format!("`{word}` has no type"))?;
        let scalar = match ty {
            "int" => Some(Scalar::I32),
            "size_t" => Some(Scalar::Usize),
            "float" => Some(Scalar::F32),
            "double" => Some(Scalar::F64),
            "array" => None,
            _ => return Err(format!("`{ty}` is not a type that can be sent")),
        };
        for name in names.split(',') {
            if name.is_empty() || values.iter().any(|(known, _)| known == name) {
                return Err(format!("`{word}` has a name that is empty, or is there twice"));
            }
            values.push((name.into(), scalar));
        }
    }
    Ok(Builtin::Transfer { is_send, is_async, group: (*group).into(), values })
}

fn timer(words: &[&str], options: &[&str]) -> Result<Builtin, String> {
    let has =
        |letter| options.iter().any(|option| option.trim_start_matches('-').starts_with(letter));
    let comparison = |sign: &str| {
        [Binary::Lt, Binary::Le, Binary::Gt, Binary::Ge]
            .into_iter()
            .find(|operator| operator.sign() == sign)
    };
    let action = match words {
        ["start", _] => TimerAction::Start,
        ["stop", _] => TimerAction::Stop { increment: has('i') },
        ["reset", _] => TimerAction::Reset,
        ["report", _] => TimerAction::Report,
        [sign, _, _] if let Some(operator) = comparison(sign) => {
            TimerAction::Compare { operator, root: has('r') }
        }
        _ => return Err("`timer` does not take these arguments".into()),
    };
    Ok(Builtin::Timer { action, names: words[1..].iter().map(|name| (*name).into()).collect() })
}
