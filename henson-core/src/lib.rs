//! The Henson compiler. Text in, text out: no files, processes or MPI.
//!
//! [`parse`] turns TOML or HWL into the [`ir`]. Of a Rust module it reads the declarations, and
//! [`lower`] adds the bodies. [`compile`] checks the IR, which gives a [`plan`], and makes a
//! [`schedule`] for it. [`explain`], [`graph`] and [`generate`] read the two.

mod analysis;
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
mod rewrite;
pub mod schedule;
pub mod source_map;
mod syntax;
pub mod types;

use diagnostic::Diagnostic;
pub use explain::explain;
pub use facts::{Facts, ProgramFacts, StepState};
use plan::Plan;
use schedule::{Effects, Schedule};

/// Checks `workflow`, and decides what runs side by side and where.
pub fn compile(
    workflow: &ir::Workflow,
    facts: &Facts,
) -> Result<(Plan, Schedule), Vec<Diagnostic>> {
    let (plan, schedule, errors) = draft(workflow, facts);
    if errors.is_empty() { Ok((plan, schedule)) } else { Err(errors) }
}

/// As [`compile`], but a workflow that has errors still gets a plan and a schedule for the rest.
pub fn draft(workflow: &ir::Workflow, facts: &Facts) -> (Plan, Schedule, Vec<Diagnostic>) {
    let (checked, mut errors) = check::check(workflow);
    let mut violations = Vec::new();
    let effects = Effects::infer(&checked, facts, &mut violations);
    let plan = rewrite::rewrite(checked, &effects);
    let schedule = Schedule::of(&plan, effects, facts, &mut violations);
    errors.extend(explain::scheduling_errors(&plan, &schedule, &violations));
    (plan, schedule, errors)
}
