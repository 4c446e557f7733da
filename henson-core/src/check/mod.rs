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

mod conversion;
mod declarations;
mod ensemble;
mod expr;
mod flow;
mod format;
mod frame;
mod launch;
mod loops;
mod mentions;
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
use crate::plan::{Channel, ChannelId, IndexVec, Plan};
use checker::{Checker, Sent};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use std::collections::HashMap;

pub fn check(workflow: &ir::Workflow) -> (Plan, Vec<Diagnostic>) {
    // What `receive` binds has the types that another group sends, which that group may itself
    // have received. Each round starts with what the last has learnt.
    let declared = Vec::from_iter(0..workflow.groups.len());
    let mut checker = round(workflow, Sent::new(), &declared);
    for _ in &workflow.groups {
        if !checker.is_stale {
            break;
        }
        let order = senders_first(workflow, &checker.plan.channels);
        checker = round(workflow, round(workflow, checker.sent, &order).sent, &declared);
    }
    (checker.plan, checker.errors)
}

fn round<'a>(workflow: &'a ir::Workflow, sent: Sent, groups: &[usize]) -> Checker<'a> {
    let mut checker = Checker::new(workflow, sent);
    checker.declarations();
    checker.routines();
    checker.groups(groups);
    checker.match_channels();
    checker
}

/// The order in which one round follows a value through any number of groups.
fn senders_first(workflow: &ir::Workflow, channels: &IndexVec<ChannelId, Channel>) -> Vec<usize> {
    let places: HashMap<_, _> =
        workflow.groups.iter().map(|group| &group.name.value).zip(0..).collect();
    let ends = |channel: &Channel| (places[&channel.to], places[&channel.from]);
    let graph: DiGraphMap<usize, ()> = channels.iter().map(ends).collect();
    kosaraju_scc(&graph).concat()
}
