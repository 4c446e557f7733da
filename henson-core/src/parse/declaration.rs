//! The keys of puppets, steps and `[build]`, which TOML and HWL write alike.

use super::keys::Value;
use super::template::template;
use super::{Parsed, Reader, signature};
use crate::diagnostic::{Diagnostic, Spanned};
use crate::ir::{
    Abi, BuildKeys, BuildSystem, Cost, Expr, ExprKind, Launch, Machine, Name, OwnBuild, Puppet,
    Signature, Step,
};
use crate::types::Effect;

const BUILD: &[&str] = &["include", "define", "flags", "libs", "pkg_config", "openmp", "crates"];
const STREAMS: &[&str] = &["workdir", "stdout", "stderr"];
const COMMON: &[&str] = &["sources", "effect", "trust", "retry", "cost", "cmake", "make"];
const PUPPET: &[&str] = &["args", "reads", "writes", "globals", "stack", "ok_codes"];
const STEP: &[&str] = &["command", "symbol", "abi", "params", "returns"];

impl Reader<'_> {
    pub(super) fn workflow_name(&mut self, value: Value) -> Parsed<()> {
        self.workflow.name = value.text()?.name();
        Ok(())
    }

    pub(super) fn build_table(&mut self, table: Value) {
        self.keys(table, &[BUILD], |reader, key, value| {
            build_key(&mut reader.workflow.build, key, value)
        });
    }

    pub(super) fn add_machine(&mut self, name: Name, table: Option<Value>) {
        let mut machine = Machine { name, hosts: Vec::new() };
        let read =
            |_: &mut Self, _: &Name, value: Value| value.names().map(|hosts| machine.hosts = hosts);
        if table.is_none_or(|table| self.keys(table, &[&["hosts"]], read))
            && machine.hosts.is_empty()
        {
            let message = format!("the machine `{}` has no `hosts`", machine.name.value);
            let error = Diagnostic::new(machine.name.span, message);
            self.errors
                .push(error.help("give a pattern for their names, as in `hosts = \"gpu*\"`"));
        }
        self.workflow.machines.push(machine);
    }

    pub(super) fn add_puppet(&mut self, mut puppet: Puppet, table: Option<Value>) {
        let read = |_: &mut Self, key: &Name, value: Value| puppet_key(&mut puppet, key, value);
        if !table.is_none_or(|table| self.keys(table, &[COMMON, PUPPET, STREAMS, BUILD], read)) {
            self.workflow.broken.push(puppet.name.value.clone());
        }
        self.workflow.puppets.push(puppet);
    }

    pub(super) fn add_step(&mut self, mut step: Step, table: Option<Value>) {
        let (mut launch, mut stream) = (Launch::default(), None);
        let read = |_: &mut Self, key: &Name, value: Value| {
            if STREAMS.contains(&key.value.as_str()) {
                stream = Some(key.clone());
            }
            step_key(&mut step, &mut launch, key, value)
        };
        let is_whole =
            table.is_none_or(|table| self.keys(table, &[COMMON, STEP, STREAMS, BUILD], read));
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
        "args" => words(&mut puppet.launch, value)?,
        "effect" => puppet.pure = (value.one_of(&["pure", "global"])? == 0).then(|| value.span()),
        "trust" => puppet.trust = value.boolean()?,
        "reads" => puppet.reads = Some(value.each(signature::typed)?),
        "writes" => puppet.writes = Some(value.each(signature::typed)?),
        "globals" => puppet.keeps_globals = value.one_of(&["fresh", "keep"])? == 1,
        "stack" => puppet.stack = Some(stack_size(value)?),
        "ok_codes" => {
            let code = |item: Value| Ok(item.integer(i32::MIN.into()..=i32::MAX.into())? as i32);
            puppet.ok_codes = value.items().into_iter().map(code).collect::<Parsed<_>>()?;
        }
        "retry" => puppet.retry = retry(value)?,
        "cost" => puppet.cost = costs(value)?,
        "cmake" | "make" => puppet.own_build = Some(own_build(key, value)?),
        _ => other_key(&mut puppet.launch, &mut puppet.build, key, value)?,
    }
    Ok(())
}

fn step_key(step: &mut Step, launch: &mut Launch, key: &Name, value: Value) -> Parsed<()> {
    match key.value.as_str() {
        "sources" => step.sources.extend(value.names()?),
        "command" => words(launch, value)?,
        "symbol" => step.symbol = Some(value.text()?.name()),
        "abi" => step.abi = Some([Abi::C, Abi::Fortran][value.one_of(&["c", "fortran"])?]),
        "effect" => step.effect = Some(effect(value)?),
        "trust" => step.trust = value.boolean()?,
        "retry" => step.retry = retry(value)?,
        "cost" => step.cost = costs(value)?,
        "cmake" | "make" => step.own_build = Some(own_build(key, value)?),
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

pub fn effect(value: Value) -> Parsed<Spanned<Effect>> {
    Ok(Spanned::new(Effect::ALL[value.one_of(&Effect::ALL.map(Effect::name))?], value.span()))
}

fn retry(value: Value) -> Parsed<u32> {
    Ok(value.integer(0..=1_000_000)? as u32)
}

fn costs(value: Value) -> Parsed<Vec<Cost>> {
    let cost = |(machine, value): (Name, Value)| {
        let milliseconds = match value.literal().map(|literal| literal.value) {
            Ok(ExprKind::Str(word)) if word == "never" => None,
            Ok(ExprKind::Int(number, _)) if number >= 0 => Some(number as f64),
            Ok(ExprKind::Float(number, _)) if (0.0..f64::INFINITY).contains(&number) => {
                Some(number)
            }
            _ => {
                let message = "a cost is a number of milliseconds, 0 or more, or \"never\"";
                return Err(Diagnostic::new(value.span(), message).into());
            }
        };
        Ok(Cost { machine, milliseconds })
    };
    value.entries()?.into_iter().map(cost).collect()
}

fn own_build(key: &Name, table: Value) -> Parsed<OwnBuild> {
    let (mut dir, mut target) = (None, None);
    for (key, value) in table.entries()? {
        match key.value.as_str() {
            "dir" => dir = Some(value.text()?.name()),
            "target" => target = Some(value.text()?.name()),
            other => {
                let error = Diagnostic::new(key.span, format!("unknown key `{other}`"));
                let error = error.help("the keys here are `dir` and `target`");
                return Err(error.suggest(other, ["dir", "target"]).into());
            }
        }
    }
    let message = format!("`{}` needs `dir`, the folder of the program's build file", key.value);
    let dir = dir.ok_or_else(|| Diagnostic::new(table.span(), message))?;
    let system = if key.value == "cmake" { BuildSystem::CMake } else { BuildSystem::Make };
    Ok(OwnBuild { system: Spanned::new(system, key.span), dir, target })
}

/// A fan's `ranks`: a number, or an expression in a string.
pub fn ranks(value: Value) -> Parsed<Expr> {
    match value.text() {
        Ok(text) => super::expression(text),
        Err(_) => value.integer(1..=super::toml::MAX_RANKS).and_then(|_| value.literal()),
    }
}

fn words(launch: &mut Launch, value: Value) -> Parsed<()> {
    launch.split = value.raw().is_str();
    let word = |item: Value| match item.raw().is_integer() || item.raw().is_float() {
        true => template(super::Text { value: &item.inline()?, span: item.span() }, false),
        false => template(item.text()?, false),
    };
    launch.words = value.items().into_iter().map(word).collect::<Parsed<_>>()?;
    Ok(())
}

fn other_key(launch: &mut Launch, build: &mut BuildKeys, key: &Name, value: Value) -> Parsed<()> {
    let path = || template(value.text()?, false).map(Some);
    match key.value.as_str() {
        "workdir" => launch.workdir = path()?,
        "stdout" => launch.stdout = path()?,
        "stderr" => launch.stderr = path()?,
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
                let text =
                    value.text().map(|text| text.value.to_owned()).or_else(|_| value.inline())?;
                build.define.push(Name::new(format!("{}={text}", name.value), name.span));
            }
        }
        "define" => build.define = value.names()?,
        _ => {
            for (name, value) in value.entries()? {
                build.crates.push((name, value.inline()?));
            }
        }
    }
    Ok(())
}

/// Bytes, or a string such as "256M".
fn stack_size(value: Value) -> Parsed<u64> {
    const SIZES: std::ops::RangeInclusive<i64> = 1 << 16..=1 << 40;
    let Ok(text) = value.text() else { return Ok(value.integer(SIZES)? as u64) };
    let digits = text.value.trim_end_matches(|letter: char| !letter.is_ascii_digit());
    let unit = text.value[digits.len()..].trim().to_uppercase();
    let power = ["", "K", "M", "G"]
        .iter()
        .position(|prefix| *prefix == unit.trim_end_matches("IB").trim_end_matches('B'));
    let bytes =
        power.and_then(|power| digits.trim().parse::<i64>().ok()?.checked_mul(1 << (10 * power)));
    match bytes.filter(|bytes| SIZES.contains(bytes)) {
        Some(bytes) => Ok(bytes as u64),
        None => text.error("expected a size from \"64K\" to \"1024G\", such as \"256M\""),
    }
}
