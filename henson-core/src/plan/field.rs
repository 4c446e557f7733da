//! The built-ins on fields.

use crate::builtins::Builtin;

/// What a rank works out from its own blocks. The field is the first operand, except where noted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldOperation {
    Start,
    BlockCount,
    /// A copy of the block whose position follows.
    Block,
    /// The operands are a position and a block. As the value of an assignment to a field, it changes
    /// only that block's cells, in place.
    IntoBlock,
}

impl FieldOperation {
    /// Digests hold this text too.
    pub fn name(self) -> &'static str {
        match self {
            Self::Start => Builtin::Start.name(),
            Self::BlockCount => Builtin::Blocks.name(),
            Self::Block => "block",
            Self::IntoBlock => "into_block",
        }
    }
}

/// What all ranks work out together. The field is the first operand, except where noted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldAction {
    Whole,
    Halo,
    Histogram,
    /// It has one of [`Self::REDUCTIONS`].
    Reduce(&'static str),
    /// The operands are the path, and then a name and an array for each field. A step of a series
    /// has one more pair: the path with a NUL on each side of the step's number, and that number.
    Write {
        /// No other rank takes part.
        is_alone: bool,
        /// There is no other rank, since it is in no group or ensemble.
        is_only_rank: bool,
        is_step: bool,
    },
}

impl FieldAction {
    /// Each is also the name of a function in the runtime.
    pub const REDUCTIONS: [&str; 4] = ["sum", "min", "max", "mean"];

    pub fn builtin(self) -> Builtin {
        match self {
            Self::Whole => Builtin::Whole,
            Self::Halo => Builtin::Halo,
            Self::Histogram => Builtin::Histogram,
            Self::Reduce(_) => Builtin::Reduce,
            Self::Write { .. } => Builtin::Write,
        }
    }
}
