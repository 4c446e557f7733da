//! The Henson compiler. Text in, text out: no files, processes or MPI.
//!
//! [`parse`] lowers a spelling to the [`ir`]. [`compile`] checks that, and schedules it into a
//! [`plan`]. [`explain`], [`graph`] and [`generate`] read the plan.

pub mod builtins;
mod check;
pub mod diagnostic;
mod explain;
mod facts;
pub mod generate;
pub mod graph;
pub mod ir;
pub mod lower;
pub mod parse;
pub mod plan;
mod schedule;
pub mod source_map;
mod syntax;
pub mod types;

use diagnostic::Diagnostic;
pub use explain::explain;
pub use facts::{Facts, ProgramFacts, StepState};

/// Checks `workflow` and decides what runs side by side.
pub fn compile(workflow: &ir::Workflow, facts: &Facts) -> Result<plan::Plan, Vec<Diagnostic>> {
    let (plan, errors) = draft(workflow, facts);
    if errors.is_empty() { Ok(plan) } else { Err(errors) }
}

/// As [`compile`], with the plan of whatever is right in a workflow that has errors.
pub fn draft(workflow: &ir::Workflow, facts: &Facts) -> (plan::Plan, Vec<Diagnostic>) {
    let (mut plan, mut errors) = check::check(workflow);
    errors.extend(schedule::schedule(&mut plan, facts));
    (plan, errors)
}
