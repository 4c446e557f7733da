//! The command lines of the built-in puppets `send`, `receive` and `timer`.

use super::expr::Binary;
use crate::diagnostic::{Diagnostic, Spanned};
use crate::types::Scalar;

/// A built-in puppet's arguments, which are read at build time.
#[derive(Clone, Debug)]
pub struct BuiltinPuppet {
    /// The `$name`s in the arguments, with the values that they got.
    pub fixed: Vec<(String, String)>,
    /// The checker reports an error here only if the workflow uses the puppet.
    pub command: Result<Spanned<BuiltinCommand>, Diagnostic>,
}

#[derive(Clone, Debug)]
pub enum BuiltinCommand {
    /// `send` or `receive`. A value with no type is an array.
    Transfer {
        is_send: bool,
        is_async: bool,
        group: String,
        values: Vec<(String, Option<Scalar>)>,
    },
    Timer {
        action: TimerAction,
        names: Vec<String>,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum TimerAction {
    Start,
    Stop { increment: bool },
    Reset,
    Report,
    Compare { operator: Binary, root: bool },
}
