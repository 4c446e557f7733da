//! Resolves names, checks types, and lowers the IR to a plan that is not yet scheduled.
//!
//! Errors are gathered. What an error leaves unknown gives no further errors: a function that
//! returns `None` has reported why.

mod arguments;
mod block;
mod body;
mod builtin;
mod builtin_puppet;
mod call;
mod checker;
mod command_line;
mod conversion;
mod declarations;
mod ensemble;
mod expr;
mod flow;
mod format;
mod frame;
mod launch;
mod loops;
mod order;
mod parallel;
mod pipe;
mod puppet;
mod routine;
mod rust;
mod scope;
mod shared;
mod state;
mod transfer;

use crate::diagnostic::Diagnostic;
use crate::ir;
use crate::plan::{Channel, Plan};
use checker::Checker;

pub fn check(workflow: &ir::Workflow) -> (Plan, Vec<Diagnostic>) {
    // What `receive` binds has the types that another group sends, which that group may itself
    // have received. Each round starts with what the last has learnt.
    let mut known = Vec::new();
    for _ in 0..workflow.groups.len() {
        let checker = round(workflow, known.clone());
        if checker.plan.channels == known || checker.receives.is_empty() {
            return (checker.plan, checker.errors);
        }
        known = checker.plan.channels;
    }
    let checker = round(workflow, known);
    (checker.plan, checker.errors)
}

fn round(workflow: &ir::Workflow, known_channels: Vec<Channel>) -> Checker<'_> {
    let mut checker = Checker::new(workflow, known_channels);
    checker.declarations();
    checker.routines();
    checker.groups();
    checker.match_channels();
    checker
}
