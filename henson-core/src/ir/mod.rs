//! The intermediate representation (IR): a workflow as it was written in any of the three
//! languages. All of its text has been parsed, but no name is resolved and no rule is checked.

mod build;
mod builtin_puppet;
mod expr;
mod launch;
mod module;
mod name;
mod signature;
mod statement;
mod workflow;

pub use build::{BuildKeys, BuildSystem, OwnBuild};
pub use builtin_puppet::{BuiltinCommand, BuiltinPuppet, TimerAction};
pub use expr::{
    Binary, Count, Expr, ExprKind, FormatArgument, FormatPart, FormatString, Placeholder, RustCode,
    Usage,
};
pub use launch::{FileTemplate, Hole, Launch, Piece, Template};
pub use module::{Module, Snippet};
pub use name::{Name, is_name, name_length};
pub use signature::{Mode, Parameter, Passing, RustFunction, Signature, Typed};
pub use statement::{
    Block, Column, Items, LoopOptions, Node, Pattern, PipeHead, Statement, StatementKind,
};
pub use workflow::{Abi, Cost, Flow, Group, Machine, Param, Puppet, Step, Workflow};
