//! The keys of puppets, steps and `[build]`, which TOML and HWL write alike.

use super::duration;
use super::expr::expression;
use super::keys::{Value, expect_known, given_twice};
use super::reader::Reader;
use super::signature;
use super::template::{self, template};
use super::text::{Parsed, Text};
use super::vocabulary::{self, BUILD, LAUNCH, MACHINE, PUPPET, STEP};
use crate::diagnostic::{Diagnostic, Spanned};
use crate::ir::{
    Abi, BuildKeys, BuildSystem, Cost, Expr, ExprKind, Flow, Launch, Machine, Name, OwnBuild,
    Piece, Puppet, Signature, Step, Template,
};
use crate::types::Effect;

impl Reader<'_> {
    pub(super) fn build_table(&mut self, table: Value) {
        self.keys(table, &[BUILD], |reader, key, value| {
            build_key(&mut reader.workflow.build, key, value)
        });
    }

    pub(super) fn add_machine(&mut self, name: Name, table: Option<Value>) {
        let mut machine = Machine { name, hosts: Vec::new() };
        let read =
            |_: &mut Self, _: &Name, value: Value| value.names().map(|hosts| machine.hosts = hosts);
        if table.is_none_or(|table| self.keys(table, MACHINE, read)) && machine.hosts.is_empty() {
            let message = format!("the machine `{}` has no `hosts`", machine.name.value);
            let error = Diagnostic::new(machine.name.span, message);
            self.errors
                .push(error.help("give a pattern for their names, as in `hosts = \"gpu*\"`"));
        }
        self.workflow.machines.push(machine);
    }

    pub(super) fn add_puppet(&mut self, mut puppet: Puppet, table: Option<Value>) {
        let read = |_: &mut Self, key: &Name, value: Value| puppet_key(&mut puppet, key, value);
        if !table.is_none_or(|table| self.keys(table, PUPPET, read)) {
            self.workflow.broken.push(puppet.name.value.clone());
        }
        self.workflow.puppets.push(puppet);
    }

    pub(super) fn add_step(&mut self, mut step: Step, table: Option<Value>) {
        let (mut launch, mut stream) = (Launch::default(), None);
        let read = |_: &mut Self, key: &Name, value: Value| {
            if LAUNCH.iter().any(|known| known.name == key.value) {
                stream = Some(key.clone());
            }
            step_key(&mut step, &mut launch, key, value)
        };
        let is_whole = table.is_none_or(|table| self.keys(table, STEP, read));
        if !launch.words.is_empty() {
            step.command = Some(launch);
        } else if let Some(key) = stream.filter(|_| is_whole) {
            self.errors.push(Diagnostic::new(
                key.span,
                format!("only a `command` step has `{}`", key.value),
            ));
        }
        if is_whole {
            self.workflow.steps.push(step)
        } else {
            self.workflow.broken.push(step.name.value)
        }
    }
}

fn puppet_key(puppet: &mut Puppet, key: &Name, value: Value) -> Parsed<()> {
    match key.value.as_str() {
        "sources" => puppet.sources.extend(value.names()?),
        "args" if !puppet.launch.words.is_empty() => return Err(given_twice(key)),
        "args" => arguments(&mut puppet.launch, value)?,
        "effect" => {
            puppet.pure = (value.one_of(vocabulary::PUPPET_EFFECTS)? == 0).then(|| value.span())
        }
        "trust" => puppet.trust = value.boolean()?,
        "reads" => puppet.reads = Some(value.each(signature::typed)?),
        "writes" => puppet.writes = Some(value.each(signature::typed)?),
        "globals" => puppet.keeps_globals = value.one_of(vocabulary::GLOBALS)? == 1,
        "stack" => puppet.stack = Some(stack_size(value)?),
        "ok_codes" => {
            let code = |item: Value| Ok(item.integer(vocabulary::CODES)? as i32);
            puppet.ok_codes = value.items().into_iter().map(code).collect::<Parsed<_>>()?;
        }
        "retry" => puppet.retry = retry(value)?,
        "cost" => puppet.cost = costs(value)?,
        "cmake" | "make" if puppet.own_build.is_some() => return Err(two_builds(key)),
        "cmake" | "make" => puppet.own_build = Some(own_build(key, value)?),
        _ => other_key(&mut puppet.launch, &mut puppet.build, key, value)?,
    }
    Ok(())
}

fn step_key(step: &mut Step, launch: &mut Launch, key: &Name, value: Value) -> Parsed<()> {
    match key.value.as_str() {
        "sources" => step.sources.extend(value.names()?),
        "command" => launch.words = command(value)?,
        "symbol" => step.symbol = Some(value.text()?.name()),
        "abi" => step.abi = Some([Abi::C, Abi::Fortran][value.one_of(vocabulary::ABIS)?]),
        "effect" => effect(&mut step.effect, key, value)?,
        "trust" => step.trust = value.boolean()?,
        "retry" => step.retry = retry(value)?,
        "cost" => step.cost = costs(value)?,
        "cmake" | "make" if step.own_build.is_some() => return Err(two_builds(key)),
        "cmake" | "make" => step.own_build = Some(own_build(key, value)?),
        "params" if step.lists_params => return Err(given_twice(key)),
        "returns" if !step.signature.returns.is_empty() => return Err(given_twice(key)),
        "params" | "returns" => {
            step.lists_params |= key.value == "params";
            signature_key(&mut step.signature, key, value)?;
        }
        _ => other_key(launch, &mut step.build, key, value)?,
    }
    Ok(())
}

pub fn signature_key(signature: &mut Signature, key: &Name, value: Value) -> Parsed<()> {
    match key.value.as_str() {
        "params" => signature.params = value.each(signature::parameter)?,
        _ => signature.returns = value.each(signature::results)?.concat(),
    }
    Ok(())
}

/// A flow's `effect` or `trust`.
pub fn flow_key(flow: &mut Flow, key: &Name, value: Value) -> Parsed<()> {
    match key.value.as_str() {
        "trust" => value.boolean().map(|trust| flow.trust = trust),
        _ => effect(&mut flow.effect, key, value),
    }
}

fn effect(effect: &mut Option<Spanned<Effect>>, key: &Name, value: Value) -> Parsed<()> {
    let given = Spanned::new(Effect::ALL[value.one_of(&Effect::NAMES)?], value.span());
    effect.replace(given).map_or(Ok(()), |_| Err(given_twice(key)))
}

fn retry(value: Value) -> Parsed<u32> {
    Ok(value.integer(vocabulary::RETRIES)? as u32)
}

fn costs(value: Value) -> Parsed<Vec<Cost>> {
    let cost = |(machine, value): (Name, Value)| {
        let milliseconds = match value.literal().map(|literal| literal.value) {
            Ok(ExprKind::Str(word)) if word == vocabulary::NEVER => None,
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

fn own_build(key: &Name, table: Value) -> Parsed<OwnBuild> {
    let entries = table
        .entries()
        .map_err(|error| error.help("write it as `{ dir = \"app\", target = \"sim\" }`"))?;
    entries.iter().try_for_each(|(key, _)| expect_known(key, vocabulary::OWN_BUILD))?;
    let text =
        |name| table.get(name).map(|(_, value)| value.text().map(|text| text.name())).transpose();
    let (dir, target) = (text("dir")?, text("target")?);
    let options = table.get("options").map_or(Ok(Vec::new()), |(_, value)| value.names())?;
    let message = format!("`{}` needs `dir`, the folder of the program's build file", key.value);
    let dir = dir.ok_or_else(|| Diagnostic::new(table.span(), message))?;
    let system = if key.value == "cmake" { BuildSystem::CMake } else { BuildSystem::Make };
    Ok(OwnBuild { system: Spanned::new(system, key.span), dir, target, options })
}

fn two_builds(key: &Name) -> Box<Diagnostic> {
    Diagnostic::new(key.span, "a program is built with `cmake` or with `make`, not both").into()
}

/// A fan's `ranks`: a number, or an expression in a string.
pub fn ranks(value: Value) -> Parsed<Expr> {
    match value.text() {
        Ok(text) => expression(text),
        Err(_) => value.integer(vocabulary::RANKS).and_then(|_| value.literal()),
    }
}

fn arguments(launch: &mut Launch, value: Value) -> Parsed<()> {
    launch.words = words(value)?;
    if value.raw().is_str() {
        launch.words.retain(|line| !line.value.is_empty());
        launch.split = !launch.words.is_empty();
    }
    Ok(())
}

/// A string is split before substitution, so that a file's name with a blank stays one argument.
fn command(value: Value) -> Parsed<Vec<Template>> {
    let Ok(line) = value.text() else { return words(value) };
    let is_for_a_shell = |word: &str| {
        word.starts_with(['"', '\'', '<', '>', '|', '&'])
            || word.starts_with("2>")
            || word.ends_with(['"', '\'', ';'])
    };
    if let Some(word) = line.value.split_whitespace().find(|word| is_for_a_shell(word)) {
        let error = Diagnostic::new(
            line.span,
            format!("no shell reads a `command`, so `{word}` would be passed as it is"),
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

/// One that holds a `$name` is checked when the program starts.
fn timeout(value: Value) -> Parsed<Template> {
    let limit = word(value)?;
    let constant = match &limit.value[..] {
        [] => "",
        [Piece::Text(text)] => text,
        _ => return Ok(limit),
    };
    duration::parse(constant).map_err(|message| Diagnostic::new(limit.span, message))?;
    Ok(limit)
}

/// A fan's `isolate`.
pub fn isolate(value: Value) -> Parsed<Spanned<bool>> {
    Ok(Spanned::new(value.boolean()?, value.span()))
}

fn other_key(launch: &mut Launch, build: &mut BuildKeys, key: &Name, value: Value) -> Parsed<()> {
    let path = || template(value.text()?, false).map(Some);
    match key.value.as_str() {
        "workdir" => launch.workdir = path()?,
        "stdout" => launch.stdout = path()?,
        "stderr" => launch.stderr = path()?,
        "stdin" => launch.stdin = path()?,
        "timeout" => launch.timeout = Some(timeout(value)?),
        _ => build_key(build, key, value)?,
    }
    Ok(())
}

fn build_key(build: &mut BuildKeys, key: &Name, value: Value) -> Parsed<()> {
    // One string is a command line's worth of words; a list has them one by one.
    let words = || match value.text() {
        Ok(text) => {
            Ok(text.value.split_whitespace().map(|word| Name::new(word, text.span)).collect())
        }
        Err(_) => value.names(),
    };
    match key.value.as_str() {
        "include" => build.include = value.names()?,
        "flags" => build.flags = words()?,
        "libs" => build.libs = words()?,
        "pkg_config" => build.pkg_config = words()?,
        "openmp" => build.openmp = Some(value.boolean()?),
        "define" if value.raw().is_table() => {
            for (name, value) in value.entries()? {
                let text = value.text().map_or_else(|_| value.inline(), |text| text.value.into());
                build.define.push(Name::new(format!("{}={text}", name.value), name.span));
            }
        }
        "define" => build.define = value.names()?,
        _ => {
            for (name, value) in value.entries()? {
                build.crates.push((name, value.inline()));
            }
        }
    }
    Ok(())
}

/// Bytes, or a string such as "256M".
fn stack_size(value: Value) -> Parsed<u64> {
    let Ok(text) = value.text() else { return value.count(vocabulary::STACKS) };
    let digits = text.value.trim_end_matches(|letter: char| !letter.is_ascii_digit());
    let unit = text.value[digits.len()..].trim().to_uppercase();
    let power = ["", "K", "M", "G"]
        .iter()
        .position(|prefix| *prefix == unit.trim_end_matches("IB").trim_end_matches('B'));
    let bytes =
        power.and_then(|power| digits.trim().parse::<i64>().ok()?.checked_mul(1 << (10 * power)));
    match bytes.filter(|bytes| vocabulary::STACKS.contains(bytes)) {
        Some(bytes) => Ok(bytes as u64),
        None => text.error("expected a size from \"64K\" to \"1024G\", such as \"256M\""),
    }
}
