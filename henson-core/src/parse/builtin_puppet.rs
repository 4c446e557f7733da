//! Parses the arguments of the built-in puppets `send`, `receive` and `timer`.

use super::template::substitute_defaults;
use crate::diagnostic::{Diagnostic, Span, Spanned};
use crate::ir::{Binary, BuiltinCommand, BuiltinPuppet, Param, Puppet, TimerAction, Workflow};
use crate::types::Scalar;

/// Parses the arguments of each built-in puppet. They may use any param, so this runs last.
pub fn parse_all(workflow: &mut Workflow) {
    for puppet in &mut workflow.puppets {
        puppet.builtin = puppet.builtin_name().map(|tool| parse(tool, puppet, &workflow.params));
    }
}

fn parse(tool: &str, puppet: &Puppet, params: &[Param]) -> BuiltinPuppet {
    let words = &puppet.launch.words;
    let mut fixed = Vec::new();
    let line: Result<Vec<_>, _> =
        words.iter().map(|word| substitute_defaults(word, params, &mut fixed)).collect();
    let spans = words.iter().map(|word| word.span).filter(|span| span.end > span.start);
    let span = spans.reduce(Span::to).unwrap_or(puppet.name.span);
    let command = match line.map(|line| command(tool, &line.join(" "))) {
        Ok(Ok(command)) => Ok(Spanned::new(command, span)),
        Ok(Err(message)) => {
            Err(Diagnostic::new(span, message).help(format!("it is {}", usage(tool))))
        }
        Err(error) => Err(*error),
    };
    BuiltinPuppet { fixed, command }
}

fn usage(tool: &str) -> String {
    match tool {
        "timer" => "`timer start|reset|report NAME`, `timer stop [--increment] NAME` or `timer <|<=|>|>= A B [--root]`".into(),
        _ => format!("`{tool} [--async] GROUP NAME:TYPE…`, with the types int, size_t, float, double and array"),
    }
}

fn command(tool: &str, line: &str) -> Result<BuiltinCommand, String> {
    let (options, words): (Vec<_>, Vec<_>) =
        line.split_whitespace().partition(|word| word.starts_with('-'));
    let known: &[&str] =
        if tool == "timer" { &["-i", "--increment", "-r", "--root"] } else { &["-a", "--async"] };
    match options.iter().find(|option| !known.contains(option)) {
        Some(option) => Err(format!("`{tool}` has no option `{option}`")),
        None if tool == "timer" => timer(&words, &options),
        None => transfer(tool == "send", !options.is_empty(), &words),
    }
}

fn transfer(is_send: bool, is_async: bool, words: &[&str]) -> Result<BuiltinCommand, String> {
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
    Ok(BuiltinCommand::Transfer { is_send, is_async, group: (*group).into(), values })
}

fn timer(words: &[&str], options: &[&str]) -> Result<BuiltinCommand, String> {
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
    Ok(BuiltinCommand::Timer {
        action,
        names: words[1..].iter().map(|name| (*name).into()).collect(),
    })
}
