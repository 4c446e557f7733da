//! Params and variables.

use super::expr::Expr;
use super::ids::{ParamId, SlotId, VariableId};
use crate::builtins::Builtin;
use crate::types::Type;

#[derive(Debug)]
pub struct Param {
    pub name: String,
    pub role: ParamRole,
    /// The value that the build has used in a path or for a built-in puppet. A run cannot change
    /// it.
    pub fixed: Option<String>,
}

#[derive(Debug)]
pub enum ParamRole {
    /// The workflow declares it. `shown` is the default as `--help` prints it.
    Declared { default: Expr, shown: String },
    /// It is not declared, and appears only as `$name` in command lines.
    Substituted { required: bool },
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// The name is empty for a temporary.
    pub name: String,
    pub ty: Type,
    pub storage: Storage,
}

/// Where the value of a variable is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A block declares it.
    Local,
    /// A flag that the compiler has added to a block, as for the stop pass, a revisit or `skip`.
    Flag,
    Param(ParamId),
    /// A routine's parameter, as it was passed.
    Argument,
    /// The name by which a flow's body reads this argument.
    Alias(VariableId),
    /// A mutable reference to a value that belongs to the flow's caller.
    Passed,
    /// A value in the slot where puppets load and save it.
    Shared(SlotId),
    /// A pipe item's own copy of a shared value.
    Snapshot(SlotId),
    /// The record of which item of a fan uses which elements of an array.
    Claims,
}

impl Storage {
    /// Whether the value is in a slot, whose type is known only at run time.
    pub fn is_slot(self) -> bool {
        matches!(self, Self::Shared(_) | Self::Snapshot(_))
    }
}

impl Variable {
    pub fn is_break_flag(&self) -> bool {
        self.storage == Storage::Flag && self.name == Builtin::Break.name()
    }
}
