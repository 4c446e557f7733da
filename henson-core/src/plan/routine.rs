//! Steps and flows.

use super::cost::Costs;
use super::expr::Expr;
use super::ids::{StateId, VariableId};
use super::statement::Block;
use super::timing::EffectSummary;
use crate::diagnostic::Span;
use crate::ir::{Mode, Passing, RustFunction};
use crate::types::{Effect, Type};
use std::collections::BTreeMap;

#[derive(Debug)]
pub struct Routine {
    pub name: String,
    pub span: Span,
    pub declared: Option<(Effect, Span)>,
    pub is_trusted: bool,
    pub parameters: Vec<Parameter>,
    /// The parameters, in an order in which each one's value and length can be worked out.
    pub order: Vec<usize>,
    pub returns: Vec<(String, Type)>,
    pub implementation: Implementation,
    pub traits: EffectSummary,
    /// The plan's states that it uses, itself or through its calls, each with whether it may change that.
    pub states: BTreeMap<StateId, bool>,
    pub cost: Costs,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    pub variable: VariableId,
    pub mode: Mode,
    pub ty: Type,
    pub length: Option<Expr>,
    pub computed: Option<Expr>,
}

impl Parameter {
    /// Whether the routine's caller gets its new value back, and need not lend it a place.
    pub fn is_returned(&self) -> bool {
        self.mode != Mode::In && !matches!(self.ty, Type::Array(_) | Type::Rust(_))
    }

    /// Whether a call may leave it out. An `out` array with no length is written where it is.
    pub fn may_be_omitted(&self) -> bool {
        self.mode == Mode::Out && (self.is_returned() || self.length.is_some())
    }

    /// Whether a call has an [`Argument`] for it.
    pub fn is_passed(&self) -> bool {
        self.computed.is_none() && !(self.mode == Mode::Out && self.is_returned())
    }
}

#[derive(Debug)]
pub enum Implementation {
    Native,
    Rust(RustFunction),
    /// Each call is a [`StatementKind::Command`].
    Command,
    Flow {
        body: Block,
        /// The variables that hold what is returned, then the returned parameters.
        outputs: Vec<VariableId>,
        /// Each variable that is [`Storage::Passed`] or takes its argument as its own, with that argument.
        passed: Vec<(VariableId, VariableId)>,
    },
}

impl Routine {
    /// A routine with no parameters, results or keys.
    pub fn new(name: String, span: Span, implementation: Implementation) -> Self {
        Self {
            name,
            span,
            declared: None,
            is_trusted: false,
            parameters: Vec::new(),
            order: Vec::new(),
            returns: Vec::new(),
            implementation,
            traits: EffectSummary::default(),
            states: BTreeMap::new(),
            cost: Vec::new(),
        }
    }

    pub fn is_flow(&self) -> bool {
        self.body().is_some()
    }

    pub fn body(&self) -> Option<&Block> {
        if let Implementation::Flow { body, .. } = &self.implementation { Some(body) } else { None }
    }

    /// Whether it takes its parameter number `index` as its own, or borrows it.
    pub fn passing(&self, index: usize) -> Passing {
        match &self.implementation {
            Implementation::Rust(function) if function.passing[index] == Passing::Value => {
                Passing::Value
            }
            Implementation::Flow { passed, .. }
                if self.parameters[index].mode == Mode::In
                    && passed
                        .iter()
                        .any(|(_, argument)| *argument == self.parameters[index].variable) =>
            {
                Passing::Value
            }
            _ => Passing::Reference,
        }
    }

    /// The types of what a call gets back: the results, then the returned parameters.
    pub fn outputs(&self) -> impl Iterator<Item = &Type> {
        let returned = self.parameters.iter().filter(|parameter| parameter.is_returned());
        self.returns.iter().map(|(_, ty)| ty).chain(returned.map(|parameter| &parameter.ty))
    }

    /// Whether one call of it can go to another rank.
    pub fn travels(&self) -> bool {
        let mut types = self.parameters.iter().map(|parameter| &parameter.ty).chain(self.outputs());
        !self.is_flow()
            && !self.traits.is_pinned
            && !self.traits.is_resident
            && types.all(Type::travels)
    }
}
