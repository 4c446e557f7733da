//! What a loop over a field's blocks may contain. It is checked once all flows are known.
//!
//! The loop's variable is a copy of one block. If that may change, each pass ends by writing it back.

use super::diagnostics::Diagnostics;
use crate::diagnostic::Diagnostic;
use crate::plan::{
    Block, Each, FieldOperation, Plan, Statement, StatementKind, Storage, VariableId,
};
use std::collections::HashSet;

pub fn check_loops(plan: &Plan, errors: &Diagnostics) {
    let flows = plan.routines.iter().filter_map(|routine| routine.body());
    for body in flows.chain(plan.groups.iter().map(|group| &group.body)) {
        body.walk(&mut |statement| {
            if let StatementKind::Each(each) = &statement.kind
                && each.range[1].field_operation() == Some(FieldOperation::BlockCount)
                && let Some(field) = each.range[1].operands()[0].variable()
                && let Some(error) = first_error(plan, each, field)
            {
                errors.push(error.related(statement.span, "in this loop over blocks"));
            }
        });
    }
}

fn first_error(plan: &Plan, each: &Each, field: VariableId) -> Option<Diagnostic> {
    // Only the statements that copy this loop's block and write it back can use its index.
    let operation = |statement: &Statement| match &statement.kind {
        StatementKind::Set { value, .. } if value.variables().contains(&each.index) => {
            value.field_operation()
        }
        _ => None,
    };
    let writes_back = each
        .body
        .find_map(|own| {
            (operation(own) == Some(FieldOperation::IntoBlock)
                && own.changed().any(|changed| changed == field))
            .then_some(())
        })
        .is_some();
    let name = &plan.variables[field].name;
    let storage = plan.variables[field].storage;
    let is_shared = matches!(storage, Storage::Shared(_));
    let is_field = |variable: VariableId| {
        variable == field || is_shared && plan.variables[variable].storage == storage
    };
    let error = |statement: &Statement| {
        let mut is_read = statement.variables().into_iter().any(is_field);
        let mut is_changed = statement.writes().iter().any(|(place, _)| is_field(place.variable));
        let is_collective = match &statement.kind {
            StatementKind::Action { action, .. } => action.is_collective(),
            StatementKind::Each(inner) => inner.ensemble.is_some(),
            StatementKind::Resume(resume) if is_shared => {
                is_read |= plan.puppets[resume.puppet].reads.contains(name);
                is_changed |= plan.puppets[resume.puppet].writes.contains(name);
                false
            }
            _ => false,
        };
        let (message, help) = if is_collective {
            (
                "all ranks must do this together, but they may have different numbers of blocks"
                    .into(),
                "do it before or after the loop; `reduce`, `halo` and `send` take all of a field's blocks at once",
            )
        } else if operation(statement).is_some() {
            return None;
        } else if is_changed {
            (
                format!("this changes `{name}` during a loop over its blocks"),
                "change the loop's variable instead, which is written back",
            )
        } else if is_read && writes_back {
            (
                format!(
                    "this reads `{name}`, which does not have a block's changes until the pass ends"
                ),
                "read the loop's variable instead, or read this before the loop",
            )
        } else {
            return None;
        };
        Some(Diagnostic::new(statement.span, message).help(help))
    };

    let mut called = HashSet::new();
    let mut pending: Vec<&Block> = vec![&each.body];
    while let Some(block) = pending.pop() {
        let found = block.find_map(|statement| {
            if let StatementKind::Call { routine, .. } = statement.kind
                && called.insert(routine)
            {
                pending.extend(plan.routines[routine].body());
            }
            error(statement)
        });
        if found.is_some() {
            return found;
        }
    }
    None
}
