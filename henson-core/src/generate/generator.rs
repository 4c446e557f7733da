//! What the generator knows at the statement at hand.

use super::inlining::Inlining;
use super::names::{item, plain};
use super::spans::Spans;
use super::tokens::number;
use crate::diagnostic::Span;
use crate::ir::Snippet;
use crate::plan::*;
use crate::source_map::SourceMap;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use std::collections::{BTreeMap, HashMap, HashSet};

/// What the plan does not know of its surroundings.
pub struct Setting<'a> {
    /// The workflow's file, for messages.
    pub file: &'a str,
    pub line_of: &'a dyn Fn(Span) -> u32,
    /// Whether the runtime has its `mpi` feature.
    pub has_mpi: bool,
    /// The code of the plan's Rust in place.
    pub snippets: &'a [Snippet],
    /// In a macro: the tokens at which rustc is to report errors.
    pub places: Option<&'a SourceMap>,
}

pub struct Generator<'a> {
    pub plan: &'a Plan,
    pub setting: &'a Setting<'a>,
    pub locals: Locals,
    /// The statement at hand, whose line its failures get.
    pub span: Option<Span>,
    /// For each `choice` or `retry` around it, the first variable that is newer than that.
    pub attempts: Vec<VariableId>,
    /// The variables that the closure at hand holds as plain values.
    pub copies: HashSet<VariableId>,
    pub varying_puppets: HashSet<PuppetId>,
    /// In a reduction's operation: its variable and its operand.
    pub folding: Option<(VariableId, &'a Expr)>,
    /// The variables that the loops around it reduce into.
    pub reduced: HashSet<VariableId>,
    /// Those of them for which a `choice` inside that loop would catch a failure here.
    pub caught: HashSet<VariableId>,
    pub is_parallel: bool,
    /// In a task: where the variables from outside it are.
    pub storages: HashMap<VariableId, Storage>,
    /// The reductions so far, by their numbers.
    pub folds: Vec<Fold>,
    /// The static of each task, with its definition.
    pub tasks: Vec<(Ident, TokenStream)>,
    pub placed: Placed,
    pub spans: Spans,
    pub inlining: Inlining,
}

impl Generator<'_> {
    pub fn line(&self) -> Option<Literal> {
        self.span.map(|span| number((self.setting.line_of)(span)))
    }

    /// Passes on the failure of `call`.
    pub fn tried(&self, call: TokenStream) -> TokenStream {
        match self.line() {
            Some(line) => quote! { #call.at(#line)? },
            None => quote! { #call? },
        }
    }

    pub fn slot(&self, slot: SlotId) -> Ident {
        item("SLOT", slot, &self.plan.slots[slot])
    }

    pub fn param_static(&self, param: ParamId) -> Ident {
        item("PARAM", param, &self.plan.params[param].name)
    }

    pub fn puppet(&self, puppet: PuppetId) -> Ident {
        item("PUPPET", puppet, &self.plan.puppets[puppet].name)
    }

    /// Where a variable is for the function at hand.
    pub fn storage(&self, variable: VariableId) -> Storage {
        self.storages.get(&variable).copied().unwrap_or(self.plan.variables[variable].storage)
    }

    /// What holds a variable, wherever that is.
    pub fn holder(&mut self, variable: VariableId) -> Ident {
        let name = &self.plan.variables[variable].name;
        let name = match self.storage(variable) {
            Storage::Shared(slot) => return self.slot(slot),
            Storage::Param(param) => return self.param_static(param),
            Storage::Alias(argument) => return self.holder(argument),
            Storage::Claims => "claims".into(),
            _ if name.is_empty() => "temporary".into(),
            _ => plain(name),
        };
        let Locals { known, uses } = &mut self.locals;
        let fresh = || match *uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1)
        {
            1 => format_ident!("v_{name}"),
            count => format_ident!("v{count}_{name}"),
        };
        known.entry(variable).or_insert_with(fresh).clone()
    }
}

/// The names of one function's variables.
#[derive(Default)]
pub struct Locals {
    known: HashMap<VariableId, Ident>,
    uses: HashMap<String, usize>,
}

/// What may run while a statement does.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Concurrency {
    #[default]
    Nothing,
    /// Other statements, unless it is global.
    Pure,
    Anything,
}

#[derive(Default)]
pub struct Placed {
    pub beside: Concurrency,
    /// The steps with a call that may move; a command's with its task.
    pub steps: BTreeMap<RoutineId, Option<Ident>>,
    /// What goes to other ranks with a loop's items.
    pub carried: Reachable,
    /// Whether anything uses other ranks.
    pub spreads: bool,
}

/// A reduction that has been generated.
pub struct Fold {
    pub variable: VariableId,
    pub operand: TokenStream,
    pub operation: TokenStream,
}
