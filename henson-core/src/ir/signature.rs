//! The parameters and results of a step or a flow.

use super::expr::{Expr, ExprKind};
use super::name::Name;
use crate::types::Type;

#[derive(Clone, Debug)]
pub struct Typed {
    pub name: Name,
    pub ty: Type,
    /// As [`Parameter::extents`].
    pub extents: Vec<Option<Expr>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    In,
    Out,
    InOut,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Name,
    pub mode: Mode,
    pub ty: Type,
    /// The length of a flat array, or the extents of a shaped one. `None` stands for `_`.
    pub extents: Vec<Option<Expr>>,
    pub computed: Option<Expr>,
}

impl Parameter {
    /// The name of the array and the dimension, if this is computed as `stride(a)` or `stride(a, 1)`.
    pub fn stride(&self) -> Option<(&str, usize)> {
        let ExprKind::Call(function, arguments) = &self.computed.as_ref()?.value else {
            return None;
        };
        match (function.value.as_str(), &arguments[..]) {
            ("stride", [array]) => Some((array.name()?, 0)),
            ("stride", [array, Expr { value: ExprKind::Int(axis, _), .. }]) => {
                Some((array.name()?, usize::try_from(*axis).ok()?))
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub params: Vec<Parameter>,
    /// Whether the parameters were written down. A Rust step may leave them to its source.
    pub lists_params: bool,
    /// A result's name is empty if it has none.
    pub returns: Vec<Typed>,
}

/// How a Rust step is called.
#[derive(Clone, Debug)]
pub struct RustFunction {
    /// Its path from the generated code.
    pub path: Vec<String>,
    pub passing: Vec<Passing>,
    pub returns_result: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Value,
    Reference,
    /// `&Vec<T>`, `&String` or `&Array<T, N>`.
    OwnerReference,
    Mutable,
}
