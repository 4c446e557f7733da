//! What a loop's items need, to run on other ranks.

use super::expr::Expr;
use super::ids::VariableId;

/// What makes a fan an ensemble.
#[derive(Clone, Debug)]
pub struct Ensemble {
    /// The ranks of every item, or an array with those of each.
    pub widths: Expr,
    /// What `explain` calls them.
    pub shown: String,
    /// The fan's `isolate`.
    pub isolate: Option<bool>,
}

/// A value that a loop's body takes from outside.
#[derive(Clone, Debug)]
pub struct Capture {
    pub variable: VariableId,
    /// The variable, as an expression.
    pub value: Expr,
    pub is_written: bool,
    pub form: CaptureMode,
}

#[derive(Clone, Debug)]
pub enum CaptureMode {
    Whole,
    /// Each item keeps within these bounds, which only rise or only fall with its index.
    Sliced {
        bounds: Vec<[Expr; 2]>,
        is_measured: bool,
    },
    Reduced,
}
