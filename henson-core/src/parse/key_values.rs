//! Parsers for the values of keys that are more than a string, a number or a list of those.

use super::duration;
use super::template::{self, template};
use super::text::{Parsed, Text};
use super::value::{Entries, Value, given_twice};
use crate::diagnostic::Diagnostic;
use crate::ir::{Cost, ExprKind, FileTemplate, Launch, Name, Piece, Template};
use std::ops::RangeInclusive;

/// The sizes that a puppet's stack may have.
pub const STACKS: RangeInclusive<i64> = 1 << 16..=1 << 40;
/// The cost of a step on a machine where it must not run.
pub const NEVER: &str = "never";

pub fn costs(value: Value) -> Parsed<Vec<Cost>> {
    let cost = |(machine, value): (Name, Value)| {
        let milliseconds = match value.literal().map(|literal| literal.value) {
            Ok(ExprKind::Str(word)) if word == NEVER => None,
            Ok(ExprKind::Int(number, _)) if number >= 0 => Some(number as f64),
            Ok(ExprKind::Float(number, _)) if number >= 0.0 => Some(number),
            _ => {
                let message = "a cost is a number of milliseconds, 0 or more, or \"never\"";
                return Err(Diagnostic::new(value.span(), message).into());
            }
        };
        Ok(Cost { machine, milliseconds })
    };
    let entries = value.entries().map_err(|error| {
        error.help("give one for each machine, as in `{ gpu = 0.5, cpu = 10 }`")
    })?;
    entries.into_iter().map(cost).collect()
}

/// A puppet's `args`. One string is split into words at each start, since a `name=VALUE` from the
/// command line may hold several, as in the original Henson.
pub fn arguments(launch: &mut Launch, key: &Name, value: Value) -> Parsed<()> {
    if !launch.words.is_empty() {
        return Err(given_twice(key));
    }
    launch.words = words(value)?;
    if value.raw().is_str() {
        launch.words.retain(|line| !line.value.is_empty());
        launch.split = !launch.words.is_empty();
    }
    Ok(())
}

/// A step's `command`, or a `launcher`. One string is split before substitution, so that a value with a blank stays
/// one argument.
pub fn command(key: &Name, value: Value) -> Parsed<Vec<Template>> {
    let Ok(line) = value.text() else { return words(value) };
    let is_for_a_shell = |word: &str| {
        word.starts_with(['"', '\'', '<', '>', '|', '&'])
            || word.starts_with("2>")
            || word.ends_with(['"', '\'', ';'])
    };
    if let Some(word) = line.value.split_whitespace().find(|word| is_for_a_shell(word)) {
        let error = Diagnostic::new(
            line.span,
            format!("no shell reads a `{}`, so `{word}` would be passed as it is", key.value),
        );
        return Err(error.help("list the words, as in `[\"grep\", \"two words\", \"$file\"]`; `stdout` names a file for the output").into());
    }
    Ok(template::words(template(line, false)?))
}

fn word(value: Value) -> Parsed<Template> {
    match value.raw().is_integer() || value.raw().is_float() {
        true => template(Text { value: &value.inline(), span: value.span() }, false),
        false => template(value.text()?, false),
    }
}

fn words(value: Value) -> Parsed<Vec<Template>> {
    value.items().into_iter().map(word).collect()
}

/// A time limit. One that holds a `$name` can only be checked when the program starts.
pub fn timeout(value: Value) -> Parsed<Template> {
    let limit = word(value)?;
    let constant = match &limit.value[..] {
        [] => "",
        [Piece::Text(text)] => text,
        _ => return Ok(limit),
    };
    duration::parse(constant).map_err(|message| Diagnostic::new(limit.span, message))?;
    Ok(limit)
}

pub fn path(value: Value) -> Parsed<Template> {
    template(value.text()?, false)
}

pub fn paths(value: Value) -> Parsed<Vec<Template>> {
    value.items().into_iter().map(path).collect()
}

/// A number of devices. One that holds a `$name` can only be checked when the program starts.
pub fn gpus(value: Value) -> Parsed<Template> {
    let count = word(value)?;
    match &count.value[..] {
        [Piece::Text(text)] if text.parse::<u16>().is_ok() => Ok(count),
        [] | [Piece::Text(_)] => {
            Err(Diagnostic::new(count.span, "expected a whole number of GPUs, or a `$name`").into())
        }
        _ => Ok(count),
    }
}

/// The variables of `env` as `NAME=VALUE`, in the order of their names.
pub fn environment(value: Value) -> Parsed<Vec<Template>> {
    let variable = |(name, value): (Name, Value)| {
        if name.value.is_empty() || name.value.contains(['=', '\0']) {
            return Err(Diagnostic::new(name.span, "this is no name of a variable").into());
        }
        let start = Piece::Text(format!("{}=", name.value));
        Ok(Template::new([vec![start], word(value)?.value].concat(), name.span))
    };
    sorted_entries(value, "{ OMP_NUM_THREADS = \"4\" }")?.into_iter().map(variable).collect()
}

pub fn file_templates(value: Value) -> Parsed<Vec<FileTemplate>> {
    let file = |(name, source): (Name, Value)| {
        if source.raw().is_table() {
            let error = Diagnostic::new(name.span, "a file's name with a dot needs quotes");
            return Err(error.help("write it as `{ \"deck.in\" = \"deck.tpl\" }`").into());
        }
        let name = template(Text { value: &name.value, span: name.span }, false)?;
        Ok(FileTemplate { name, source: path(source)?, ..FileTemplate::default() })
    };
    sorted_entries(value, "{ \"deck.in\" = \"deck.tpl\" }")?.into_iter().map(file).collect()
}

/// A table's entries, in an order that does not depend on how they are written.
fn sorted_entries<'a>(table: Value<'a>, example: &str) -> Parsed<Entries<'a>> {
    let mut entries =
        table.entries().map_err(|error| error.help(format!("write it as `{example}`")))?;
    entries.sort_by(|(first, _), (second, _)| first.value.cmp(&second.value));
    Ok(entries)
}

/// A list of words, or one string that is split at its blanks.
pub fn flags(value: Value) -> Parsed<Vec<Name>> {
    match value.text() {
        Ok(text) => {
            Ok(text.value.split_whitespace().map(|word| Name::new(word, text.span)).collect())
        }
        Err(_) => value.names(),
    }
}

/// Preprocessor macros as `NAME=VALUE`, from a list of those or from a table.
pub fn defines(value: Value) -> Parsed<Vec<Name>> {
    let Ok(entries) = value.entries() else { return value.names() };
    let define = |(name, value): (Name, Value)| {
        let text = value.text().map_or_else(|_| value.inline(), |text| text.value.into());
        Name::new(format!("{}={text}", name.value), name.span)
    };
    Ok(entries.into_iter().map(define).collect())
}

/// The name of each crate, with its dependency line in TOML.
pub fn crates(value: Value) -> Parsed<Vec<(Name, String)>> {
    Ok(value.entries()?.into_iter().map(|(name, line)| (name, line.inline())).collect())
}

/// A number of bytes, or a string such as "256M".
pub fn stack_size(value: Value) -> Parsed<u64> {
    let Ok(text) = value.text() else { return value.integer(STACKS) };
    let digits = text.value.trim_end_matches(|letter: char| !letter.is_ascii_digit());
    let unit = text.value[digits.len()..].trim().to_uppercase();
    let power = ["", "K", "M", "G"]
        .iter()
        .position(|prefix| *prefix == unit.trim_end_matches("IB").trim_end_matches('B'));
    let bytes =
        power.and_then(|power| digits.trim().parse::<i64>().ok()?.checked_mul(1 << (10 * power)));
    match bytes.filter(|bytes| STACKS.contains(bytes)) {
        Some(bytes) => Ok(bytes as u64),
        None => text.error("expected a size from \"64K\" to \"1024G\", such as \"256M\""),
    }
}
