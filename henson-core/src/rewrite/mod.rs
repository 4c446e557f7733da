//! Turns the checked plan into the one that is scheduled and generated.
//!
//! It begins the files of `record` ahead of loops, has ranks wait for each other before they read files,
//! marks the last use of a value as a move, cuts the
//! stages of pipes where their threads change and around what they carry, and adds run-time checks to the fans whose items cannot
//! be proved independent. Last, it gives every statement and block its id. No later stage changes the plan.

mod barriers;
mod claims;
mod moves;
mod records;
mod stages;

use crate::analysis::{Analysis, Definitions, Effects, ItemDependences};
use crate::plan::*;
use std::mem::take;

pub fn rewrite(mut plan: Plan, effects: &Effects) -> Plan {
    let mut numbering = Numbering::default();
    // Each body is taken out while it is rewritten, since that reads the plan and adds variables.
    let mut rewrite_body = |plan: &mut Plan, mut body, inputs: &[_], outputs: &[_]| {
        records::begin_files(plan, &mut body);
        moves::mark(plan, &mut body, inputs, outputs);
        rewrite_loops(plan, effects, &Definitions::of(&body), &mut body);
        numbering.number(&mut body);
        body
    };
    for index in 0..plan.groups.len() {
        let mut body = take(&mut plan.groups[index].body);
        barriers::add(&plan, effects, &mut body, !plan.runs_once());
        plan.groups[index].body = rewrite_body(&mut plan, body, &[], &[]);
    }
    for id in plan.routines.ids() {
        let Implementation::Flow { body, outputs, passed } = &mut plan.routines[id].implementation
        else {
            continue;
        };
        let inputs: Vec<_> = passed.iter().map(|(variable, _)| *variable).collect();
        let outputs = outputs.clone();
        let mut body = take(body);
        barriers::add(&plan, effects, &mut body, false);
        let body = rewrite_body(&mut plan, body, &inputs, &outputs);
        *plan.routines[id].body_mut().expect("it is a flow") = body;
    }
    plan
}

/// Outer loops come first, so that an inner fan is analysed with the claims that those have put in
/// it.
fn rewrite_loops(plan: &mut Plan, effects: &Effects, definitions: &Definitions, block: &mut Block) {
    for statement in &mut block.statements {
        match &mut statement.kind {
            StatementKind::Each(each) if each.is_fan => {
                let items = ItemDependences::of(Analysis { plan, effects, definitions }, each);
                claims::add(&mut plan.variables, each, &items);
            }
            StatementKind::Pipe(pipe) => stages::split_by_thread(plan, effects, pipe),
            _ => {}
        }
        for inner in statement.blocks_mut() {
            rewrite_loops(plan, effects, definitions, inner);
        }
        if let StatementKind::Pipe(pipe) = &mut statement.kind {
            stages::split_around_carried(plan, effects, definitions, pipe);
        }
    }
}

/// Hands out the ids of blocks and statements.
#[derive(Default)]
struct Numbering {
    blocks: IndexVec<BlockId, ()>,
    statements: IndexVec<StatementId, ()>,
}

impl Numbering {
    fn number(&mut self, block: &mut Block) {
        block.id = self.blocks.push(());
        for statement in &mut block.statements {
            statement.id = self.statements.push(());
            if let StatementKind::Each(each) = &mut statement.kind
                && let Some(inspector) = &mut each.inspector
            {
                self.number(inspector);
            }
            statement.blocks_mut().into_iter().for_each(|inner| self.number(inner));
        }
    }
}
