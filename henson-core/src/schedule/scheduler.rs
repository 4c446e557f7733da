//! What the scheduler knows of the body at hand.

use super::prover::Origin;
use crate::diagnostic::Diagnostic;
use crate::plan::*;
use std::collections::HashMap;

pub struct Scheduler<'a> {
    pub plan: &'a mut Plan,
    pub errors: Vec<Diagnostic>,
    /// How each variable of the body at hand gets its value.
    pub history: HashMap<VariableId, Origin>,
    /// The variables before this one are older than a `choice` around the statement at hand.
    pub newer: VariableId,
}
