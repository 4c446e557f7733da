//! The messages for the errors that scheduling finds.

use super::reasons::Wording;
use crate::analysis::Violation;
use crate::diagnostic::Diagnostic;
use crate::plan::Plan;
use crate::schedule::{EnsembleSchedule, Isolation, Schedule};

/// The messages for `violations`, and for each ensemble that `schedule` has found no way to run.
pub fn scheduling_errors(
    plan: &Plan,
    schedule: &Schedule,
    violations: &[Violation],
) -> Vec<Diagnostic> {
    let mut errors: Vec<_> = violations.iter().map(|violation| message(plan, violation)).collect();
    let wording = Wording::new(plan, schedule);
    for (_, statement) in plan.ensembles() {
        let items = schedule.each(statement);
        if let Some(EnsembleSchedule { isolation: Isolation::Impossible(shared, reason), .. }) =
            &items.ensemble
        {
            let text = format!(
                "{}, but its items need processes of their own, since {}",
                wording.shared_state(shared),
                wording.isolation_reason(reason)
            );
            let help = wording.shared_state_remedy(shared)
                + "; `trust = true` says that a step's libraries keep no state";
            let error = Diagnostic::new(statement.span, text);
            errors.push(error.related(shared.outer_call, "the call outside").help(help));
        }
        if let Err(failure) = items.task {
            let reason = wording.capture_failure(failure);
            let text =
                format!("the items of this ensemble cannot go to ranks of their own: {reason}");
            errors.push(Diagnostic::new(statement.span, text));
        }
    }
    errors
}

fn message(plan: &Plan, violation: &Violation) -> Diagnostic {
    match *violation {
        Violation::GlobalEffect { flow, declared: (effect, span), statement } => {
            let name = &plan.routines[flow].name;
            let text =
                format!("`{name}` is declared {}, but it has a global effect", effect.name());
            Diagnostic::new(span, text)
                .related(statement, "this is global")
                .help("remove the `effect`, or set `trust = true`")
        }
        Violation::CollectiveInFan { fan, collective } => {
            let text = "each item of a plain fan has one rank, so it can hold no collective";
            Diagnostic::new(collective, text).related(fan, "in this fan").help(
                "reduce into a variable, and combine that after the fan; or use `for`, or give \
                 the fan `ranks`",
            )
        }
        Violation::TransferInEnsemble { ensemble, transfer } => {
            let text = "a whole group sends and receives, so an item of an ensemble cannot";
            Diagnostic::new(transfer, text)
                .related(ensemble, "in this ensemble")
                .help("collect the results in an array, and send that after the fan")
        }
        Violation::NotAReduction { variable, declared } => {
            let name = plan.show_variable(variable);
            Diagnostic::new(declared, format!("`{name}` is not a reduction of this loop")).help(
                format!(
                    "the loop may use it only as in `{name} += x` or `{name} = max({name}, x)`"
                ),
            )
        }
        Violation::ReadsReduction { variable, read, reduction } => {
            let name = plan.show_variable(variable);
            let text = format!("this reads `{name}` while the fan's other items reduce into it");
            Diagnostic::new(read, text)
                .related(reduction, "reduced here")
                .help("use it after the fan, or use `for`")
        }
        Violation::SharedWrite { variable, write } => {
            let name = plan.show_variable(variable);
            Diagnostic::new(write, format!("the items of this fan all write `{name}`")).help(
                format!(
                    "write an element of an array, or reduce as in `{name} += x`; a name that is \
                     first set inside the fan belongs to one item"
                ),
            )
        }
        Violation::Overlap { array, write, other, other_writes } => {
            let name = plan.show_variable(array);
            let verb = if other_writes { "writes" } else { "reads" };
            let text =
                format!("an item of this fan writes elements of `{name}` that another {verb}");
            let error = Diagnostic::new(write, text)
                .help("give each item elements of its own, or use `for`");
            if other == write {
                error
            } else {
                error.related(other, format!("another item {verb} them here"))
            }
        }
    }
}
