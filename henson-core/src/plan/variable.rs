//! Params and variables.

use super::expr::Expr;
use super::ids::{ParamId, SlotId, VariableId};
use crate::types::Type;

#[derive(Debug)]
pub struct Param {
    pub name: String,
    pub role: ParamRole,
    /// The value that the build has used, in a path or for a built-in puppet.
    pub fixed: Option<String>,
}

#[derive(Debug)]
pub enum ParamRole {
    Declared {
        default: Expr,
        shown: String,
    },
    /// Only `$name` mentions it.
    Substituted {
        required: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// Empty for a temporary.
    pub name: String,
    pub ty: Type,
    pub storage: Storage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Declared by a block.
    Local,
    /// A flag of the stop pass, a revisit or `skip`, declared by a block.
    Flag,
    Param(ParamId),
    /// A routine's parameter, as it was passed.
    Argument,
    /// The same as that argument, in a flow's body.
    Alias(VariableId),
    /// An array that a flow was passed to write.
    Passed,
    /// Where puppets load and save it.
    Shared(SlotId),
    /// A pipe item's own copy of a shared value.
    Snapshot(SlotId),
    /// The record of a fan's uses of an array.
    Claims,
}
