//! All that the generator reads.

use crate::diagnostic::Span;
use crate::explain::Wording;
use crate::ir::Snippet;
use crate::plan::{Plan, PuppetId};
use crate::schedule::{Placement, Schedule};
use crate::source_map::SourceMap;
use std::collections::HashSet;

/// What the generator must know about the workflow's source and its build.
pub struct Setting<'a> {
    /// The workflow's file, for messages.
    pub file: &'a str,
    pub line_of: &'a dyn Fn(Span) -> u32,
    /// Whether the runtime has its `mpi` feature.
    pub has_mpi: bool,
    /// The code of the plan's inline Rust.
    pub snippets: &'a [Snippet],
    /// In a macro, the tokens at which rustc is to report errors.
    pub places: Option<&'a SourceMap>,
}

pub struct Input<'a> {
    pub plan: &'a Plan,
    pub schedule: &'a Schedule,
    pub placement: &'a Placement,
    pub setting: &'a Setting<'a>,
    /// The executable quotes some of the schedule's reasons in its warnings.
    pub wording: Wording<'a>,
    /// The puppets whose command line may differ from one start to the next.
    pub varying_puppets: HashSet<PuppetId>,
}

impl<'a> Input<'a> {
    pub fn new(plan: &'a Plan, schedule: &'a Schedule, setting: &'a Setting<'a>) -> Self {
        Self {
            plan,
            schedule,
            placement: schedule.placement(setting.has_mpi),
            setting,
            wording: Wording::new(plan, schedule),
            varying_puppets: plan.puppets_with_varying_arguments(),
        }
    }
}
