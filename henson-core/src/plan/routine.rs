//! Steps and flows.

use super::cost::Costs;
use super::expr::Expr;
use super::ids::VariableId;
use super::statement::Block;

use crate::diagnostic::Span;
use crate::ir::{Mode, Passing, RustFunction};
use crate::types::{Effect, Type};

#[derive(Debug)]
pub struct Routine {
    pub name: String,
    pub span: Span,
    /// The effect that the user has declared, and where.
    pub declared: Option<(Effect, Span)>,
    /// It has `trust = true`, so its effect is taken on trust and not checked.
    pub is_trusted: bool,
    pub parameters: Vec<Parameter>,
    /// The positions of the parameters, each after those that its value and length depend on.
    pub order: Vec<usize>,
    pub returns: Vec<(String, Type)>,
    pub implementation: Implementation,

    pub cost: Costs,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    pub variable: VariableId,
    pub mode: Mode,
    pub ty: Type,
    /// The length of a flat array, or the extents of a shaped one, where they are declared.
    pub extents: Vec<Option<Expr>>,
    /// The value that the routine works out itself, so that calls do not pass one.
    pub computed: Option<Expr>,
}

impl Parameter {
    /// Whether its new value is returned to the caller, and not written through a reference.
    pub fn is_returned(&self) -> bool {
        self.mode != Mode::In
            && !matches!(self.ty, Type::Array(_) | Type::Shaped(..) | Type::Rust(_))
    }

    /// Whether a call may leave it out. An `out` array needs its extents for that, to be allocated.
    pub fn may_be_omitted(&self) -> bool {
        self.mode == Mode::Out && (self.is_returned() || self.is_sized())
    }

    /// Whether it is an array of which every extent is declared.
    pub fn is_sized(&self) -> bool {
        !self.extents.is_empty() && self.extents.iter().all(Option::is_some)
    }

    /// The expressions of its extents and of its computed value.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.extents.iter().flatten().chain(&self.computed)
    }

    /// Whether a call has an [`Argument`](super::Argument) for it.
    pub fn is_passed(&self) -> bool {
        self.computed.is_none() && !(self.mode == Mode::Out && self.is_returned())
    }
}

#[derive(Debug)]
pub enum Implementation {
    /// A routine in C, C++ or Fortran.
    Native,
    Rust(RustFunction),
    Python {
        module: String,
        function: String,
    },
    /// An external command. Each call of it holds its own command line.
    Command,
    Flow {
        body: Block,
        /// The variables that hold what is returned, then the returned parameters.
        outputs: Vec<VariableId>,
        /// The variables that borrow an argument to write it, or take one by value, each with
        /// that argument.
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

            cost: Vec::new(),
        }
    }

    pub fn is_flow(&self) -> bool {
        self.body().is_some()
    }

    pub fn body(&self) -> Option<&Block> {
        if let Implementation::Flow { body, .. } = &self.implementation { Some(body) } else { None }
    }

    pub fn body_mut(&mut self) -> Option<&mut Block> {
        if let Implementation::Flow { body, .. } = &mut self.implementation {
            Some(body)
        } else {
            None
        }
    }

    /// The parameters for which a call has an argument, each with how that is passed.
    pub fn passed_parameters(&self) -> impl Iterator<Item = (&Parameter, Passing)> {
        let passed =
            self.parameters.iter().enumerate().filter(|(_, parameter)| parameter.is_passed());
        passed.map(|(index, parameter)| (parameter, self.passing(index)))
    }

    /// Whether the routine takes the parameter at `index` by value or by reference.
    pub fn passing(&self, index: usize) -> Passing {
        match &self.implementation {
            // A step that takes an `Array` gets a copy of the view that it is passed.
            Implementation::Rust(_) if self.parameters[index].ty.dimensions().is_some() => {
                Passing::Reference
            }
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

    /// The types of the parameters and the outputs.
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.parameters.iter().map(|parameter| &parameter.ty).chain(self.outputs())
    }
}
