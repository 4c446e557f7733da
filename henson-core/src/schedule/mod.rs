//! Decides what runs side by side, from the effects of statements and the variables that they use.

mod access;
mod block;
mod bounds;
mod claims;
mod each;
mod effects;
mod moves;
mod pipe;
mod polynomial;
mod prover;
mod scheduler;
mod sharing;
mod task;

use crate::Facts;
use crate::diagnostic::Diagnostic;
use crate::plan::*;
use prover::Origin;
use scheduler::Scheduler;
use std::collections::HashMap;
use std::mem::take;

pub fn schedule(plan: &mut Plan, facts: &Facts) -> Vec<Diagnostic> {
    plan.facts = facts.clone();
    let mut errors = effects::infer(plan, facts);
    for (each, _, span) in plan.ensembles() {
        if let Isolation::Impossible(shared, reason) = plan.isolation(each) {
            errors.push(shared.refusal(span, &reason));
        }
    }
    let mut scheduler =
        Scheduler { plan, errors, history: HashMap::new(), newer: VariableId::default() };
    for index in 0..scheduler.plan.groups.len() {
        let body = take(&mut scheduler.plan.groups[index].body);
        scheduler.plan.groups[index].body = scheduler.body(body, &[], &[]);
    }
    for index in scheduler.plan.routines.ids() {
        let Implementation::Flow { body, outputs, passed } =
            &mut scheduler.plan.routines[index].implementation
        else {
            continue;
        };
        let given: Vec<_> = passed.iter().map(|(variable, _)| *variable).collect();
        let (body, outputs) = (take(body), outputs.clone());
        let scheduled = scheduler.body(body, &given, &outputs);
        if let Implementation::Flow { body, .. } =
            &mut scheduler.plan.routines[index].implementation
        {
            *body = scheduled;
        }
    }
    scheduler.errors
}

impl Scheduler<'_> {
    fn body(&mut self, mut body: Block, given: &[VariableId], outputs: &[VariableId]) -> Block {
        moves::mark(self.plan, &mut body, given, outputs);
        self.history.clear();
        body.walk(&mut |statement| {
            let origin = || match &statement.kind {
                StatementKind::Set { value, .. } => Origin::Defined(value.clone()),
                _ => Origin::Once,
            };
            if let StatementKind::Each(each) = &statement.kind {
                self.history.insert(each.index, Origin::Counts(each.range.clone()));
            }
            for variable in statement.replaced() {
                self.history
                    .entry(variable)
                    .and_modify(|known| *known = Origin::Many)
                    .or_insert_with(origin);
            }
        });
        self.block(&mut body, None);
        body
    }

    /// Schedules `block` and all in it. It is a `parallel` if it has `arcs`.
    fn block(&mut self, block: &mut Block, arcs: Option<&[(usize, usize)]>) {
        for statement in &mut block.statements {
            let outer = self.newer;
            match &mut statement.kind {
                StatementKind::Choice { newer, .. } => self.newer = *newer,
                StatementKind::Each(each) => self.each(each, statement.span),
                StatementKind::Pipe(pipe) => self.pipe(pipe),
                StatementKind::Parallel { nodes, arcs } => {
                    self.block(nodes, Some(arcs));
                    continue;
                }
                _ => {}
            }
            statement.blocks_mut().into_iter().for_each(|inner| self.block(inner, None));
            self.newer = outer;
        }
        self.segments(block, arcs);
    }
}
