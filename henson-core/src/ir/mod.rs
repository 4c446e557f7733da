//! What every spelling is lowered to: the workflow as written, with nothing resolved or checked.

mod build;
mod expr;
mod launch;
mod signature;
mod statement;
mod workflow;

pub use build::{BuildKeys, BuildSystem, OwnBuild};
pub use expr::{Binary, Expr, ExprKind, Name, RustCode, Usage};
pub use launch::{Launch, Piece, Template};
pub use signature::{Mode, Parameter, Passing, RustFunction, Signature, Typed};
pub use statement::{Block, Items, Node, PipeHead, Statement, StatementKind};
pub use workflow::{Abi, Cost, Flow, Group, Machine, Param, Puppet, Step, Workflow};
