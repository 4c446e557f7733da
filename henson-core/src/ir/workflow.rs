//! A workflow and its declarations.

use super::build::{BuildKeys, OwnBuild};
use super::builtin_puppet::BuiltinPuppet;
use super::expr::Expr;
use super::launch::Launch;
use super::name::Name;
use super::signature::{RustFunction, Signature, Typed};
use super::statement::Block;
use crate::diagnostic::{Span, Spanned};
use crate::types::{Effect, Type};

#[derive(Debug, Default)]
pub struct Workflow {
    pub name: Name,
    pub params: Vec<Param>,
    pub puppets: Vec<Puppet>,
    pub steps: Vec<Step>,
    pub flows: Vec<Flow>,
    pub groups: Vec<Group>,
    pub machines: Vec<Machine>,
    pub run: Option<Spanned<Block>>,
    pub build: BuildKeys,
    /// The `$name`s in paths, with the values that they got.
    pub fixed: Vec<(String, String)>,
    /// The names of declarations that could not be parsed. Their uses give no further errors.
    pub broken: Vec<String>,
}

impl Workflow {
    /// How each of its puppets and commands starts.
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        let commands = self.steps.iter().filter_map(|step| step.command.as_ref());
        self.puppets.iter().map(|puppet| &puppet.launch).chain(commands)
    }
}

#[derive(Debug)]
pub struct Param {
    pub name: Name,
    pub default: Expr,
    pub ty: Option<Type>,
}

/// A kind of host, which is one row of the cost matrix.
#[derive(Debug, Default)]
pub struct Machine {
    pub name: Name,
    /// Patterns for the names of its hosts.
    pub hosts: Vec<Name>,
}

/// How long a step or a puppet takes on one machine. It has no time where it must never run.
#[derive(Clone, Debug)]
pub struct Cost {
    pub machine: Name,
    pub milliseconds: Option<f64>,
}

#[derive(Debug, Default)]
pub struct Puppet {
    pub name: Name,
    /// Files, folders, globs, or paths without their extension.
    pub sources: Vec<Name>,
    /// The number of its parameters, if it is a function of the workflow's module.
    pub function: Option<usize>,
    pub launch: Launch,
    /// Its parsed arguments, if it is built in.
    pub builtin: Option<BuiltinPuppet>,
    /// Where it is declared pure.
    pub pure: Option<Span>,
    pub trust: bool,
    pub reads: Option<Vec<Typed>>,
    pub writes: Option<Vec<Typed>>,
    pub keeps_globals: bool,
    pub stack: Option<u64>,
    pub ok_codes: Vec<i32>,
    pub retry: u32,
    pub cost: Vec<Cost>,
    pub own_build: Option<OwnBuild>,
    pub build: BuildKeys,
}

impl Puppet {
    /// `send`, `receive` or `timer`, if that is what its one source names.
    pub fn builtin_name(&self) -> Option<&str> {
        let [source] = &self.sources[..] else { return None };
        let mut parts = source.value.rsplit('/');
        let name = parts.next().filter(|name| ["send", "receive", "timer"].contains(name))?;
        parts.next().is_none_or(|folder| folder == "tools").then_some(name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    C,
    Fortran,
}

#[derive(Debug, Default)]
pub struct Step {
    pub name: Name,
    pub sources: Vec<Name>,
    pub command: Option<Launch>,
    pub symbol: Option<Name>,
    pub abi: Option<Abi>,
    pub effect: Option<Spanned<Effect>>,
    pub trust: bool,
    pub signature: Signature,
    pub rust: Option<RustFunction>,
    pub retry: u32,
    pub cost: Vec<Cost>,
    pub own_build: Option<OwnBuild>,
    pub build: BuildKeys,
}

impl Step {
    /// Whether it names sources, or a build that has them.
    pub fn has_code(&self) -> bool {
        !self.sources.is_empty() || self.own_build.is_some()
    }

    /// The module that has its function, if it is in Python.
    pub fn python_module(&self) -> Option<&str> {
        let module = self.sources.first()?.value.rsplit('/').next()?.strip_suffix(".py")?;
        Some(module).filter(|module| !module.contains(['*', '?', '[', '.']))
    }

    pub fn symbol(&self) -> &Name {
        self.symbol.as_ref().unwrap_or(&self.name)
    }

    pub fn effect(&self) -> Effect {
        self.effect.as_ref().map_or(Effect::Global, |effect| effect.value)
    }
}

#[derive(Debug, Default)]
pub struct Flow {
    pub name: Name,
    pub signature: Signature,
    /// The indices of the parameters that it takes by value, apart from numbers.
    pub owns: Vec<usize>,
    pub effect: Option<Spanned<Effect>>,
    pub trust: bool,
    pub body: Block,
}

#[derive(Debug, Default)]
pub struct Group {
    pub name: Name,
    pub ranks: Option<u64>,
    pub per_node: Option<Spanned<u64>>,
    pub ahead: Option<Spanned<u64>>,
    pub body: Block,
}
