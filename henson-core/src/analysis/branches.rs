//! Finds the statements in which a team's ranks part, since a condition or a range depends on `rank`.
//! There each rank starts programs by itself, and elsewhere they do so together.

use crate::plan::*;
use std::collections::HashSet;

/// The outermost such statements that start a program which the ranks would otherwise start together,
/// or a pipe on whose depth they would agree.
pub fn branches_on_rank(plan: &Plan) -> HashSet<StatementId> {
    let ensembles = plan.ensembles().into_iter().map(|(each, _)| &each.body);
    let mut found = HashSet::new();
    // An item starts with rank 0's values, so each team's body is followed by itself.
    for body in plan.groups.iter().map(|group| &group.body).chain(ensembles) {
        if starts_together(plan, body) {
            let mut search = Search { plan, varying: HashSet::new(), flows: HashSet::new(), found };
            while {
                let known = search.varying.len();
                search.flows.clear();
                search.block(body, false);
                search.varying.len() > known
            } {}
            found = search.found;
        }
    }
    found
}

fn starts_together(plan: &Plan, block: &Block) -> bool {
    let test = |statement: &Statement| match &statement.kind {
        StatementKind::Command { .. } => Some(()),
        StatementKind::Pipe(pipe) => pipe.stages.iter().find_map(|stage| {
            stage.find_map(|inner| match &inner.kind {
                StatementKind::Action { action, .. } => action.is_collective().then_some(()),
                _ => None,
            })
        }),
        StatementKind::Resume(Resume { puppet, launch, .. }) => {
            let is_executable = matches!(plan.puppets[*puppet].body, PuppetBody::Executable { .. });
            (is_executable || launch.is_prepared_together()).then_some(())
        }
        _ => None,
    };
    plan.find_reachable(block, test).is_some()
}

struct Search<'a> {
    plan: &'a Plan,
    /// The variables whose values may depend on `rank`.
    varying: HashSet<VariableId>,
    /// The flows that this pass has entered.
    flows: HashSet<RoutineId>,
    found: HashSet<StatementId>,
}

impl Search<'_> {
    fn varies(&self, expr: &Expr) -> bool {
        let mut varies = false;
        expr.walk(&mut |inner| {
            varies |= matches!(inner.kind, ExprKind::Apply(Operation::Rank, _))
                || inner.variable().is_some_and(|variable| self.is_varying(variable));
        });
        varies
    }

    fn is_varying(&self, variable: VariableId) -> bool {
        self.varying.contains(&variable)
            || matches!(self.plan.variables[variable].storage,
                Storage::Alias(argument) if self.varying.contains(&argument))
    }

    /// The ranks `have_parted` if only some of them may be in this block.
    fn block(&mut self, block: &Block, have_parted: bool) {
        for statement in block.statements.iter().filter(|own| own.ensemble().is_none()) {
            self.statement(statement, have_parted);
        }
    }

    fn statement(&mut self, statement: &Statement, have_parted: bool) {
        let mut varies = statement.exprs().into_iter().any(|expr| self.varies(expr));
        match &statement.kind {
            StatementKind::Action {
                action: Action::Allreduce(_) | Action::Gather | Action::Broadcast,
                ..
            } => varies = false,
            StatementKind::Call { routine, arguments, .. } => {
                varies |= self.flow(*routine, arguments)
            }
            StatementKind::Each(each) if varies => _ = self.varying.insert(each.index),
            _ => {}
        }
        if varies || have_parted {
            self.varying.extend(statement.writes().into_iter().map(|(place, _)| place.variable));
        }
        for block in statement.blocks() {
            if varies && !have_parted && starts_together(self.plan, block) {
                self.found.insert(statement.id);
            }
            self.block(block, have_parted || varies);
        }
    }

    /// Follows a call, if it is of a flow. Returns whether that flow's results may vary.
    fn flow(&mut self, id: RoutineId, arguments: &[Argument]) -> bool {
        let routine = &self.plan.routines[id];
        let Implementation::Flow { body, outputs, passed } = &routine.implementation else {
            return false;
        };
        for ((parameter, _), argument) in routine.passed_parameters().zip(arguments) {
            let varies = match argument {
                Argument::In(value) => self.varies(value),
                Argument::InPlace(place) => self.is_varying(place.variable),
                Argument::Fresh(_) => false,
            };
            let copies =
                passed.iter().filter(|pair| pair.1 == parameter.variable).map(|pair| pair.0);
            self.varying.extend(copies.chain([parameter.variable]).filter(|_| varies));
        }
        if self.flows.insert(id) {
            self.block(body, false);
        }
        outputs.iter().chain(passed.iter().map(|pair| &pair.0)).any(|&own| self.is_varying(own))
    }
}
