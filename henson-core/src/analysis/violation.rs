//! The errors that only the analysis of effects and dependences can find.

use crate::diagnostic::Span;
use crate::plan::{RoutineId, VariableId};
use crate::types::Effect;

#[derive(Debug)]
pub enum Violation {
    /// A flow is declared pure or local, but has a statement with a global effect.
    GlobalEffect { flow: RoutineId, declared: (Effect, Span), statement: Span },
    /// A fan that is no ensemble contains a collective.
    CollectiveInFan { fan: Span, collective: Span },
    /// An ensemble contains a `send` or a `receive`.
    TransferInEnsemble { ensemble: Span, transfer: Span },
    /// A variable is declared `commutative`, but the loop does not just reduce into it.
    NotAReduction { variable: VariableId, declared: Span },
    /// An item of a fan reads a variable into which the items reduce.
    ReadsReduction { variable: VariableId, read: Span, reduction: Span },
    /// Every item of a fan replaces the same variable.
    SharedWrite { variable: VariableId, write: Span },
    /// An item of a fan is certain to write elements that another item uses.
    Overlap { array: VariableId, write: Span, other: Span, other_writes: bool },
}
