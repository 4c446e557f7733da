//! The built-ins that have a global effect.

use super::field::FieldAction;
use super::ids::{ChannelId, PuppetId, SlotId, VariableId};
use crate::builtins::Builtin;

#[derive(Clone, Debug)]
pub enum Action {
    Allreduce(ReduceOp),
    Gather,
    Broadcast,
    Field(FieldAction),
    /// A built-in that its row of the table defines.
    Call(Builtin),
    /// Its result has an element for each row.
    Table(Table),
    /// It holds the header. The operands are the path and the values, and with no values it only begins
    /// the file. As printed text is, a row is put in order without being a global effect.
    Record(String),
    CreateQueue(SlotId),
    Push(SlotId),
    Pop(SlotId),
    IsEmpty(SlotId),
    Stop(PuppetId),
    /// `names` holds the position of each operand among the channel's values.
    Send {
        channel: ChannelId,
        optional: bool,
        names: Vec<usize>,
    },
    /// Its result is whether a step arrived.
    Receive {
        channel: ChannelId,
        slots: Vec<SlotId>,
    },
    Close(ChannelId),
}

/// What a loop reads from a table.
#[derive(Clone, Debug)]
pub struct Table {
    /// The names of the columns, with commas between them.
    pub header: String,
    /// The array that gets each column.
    pub columns: Vec<VariableId>,
    /// Only the first rank hands out an ensemble's items, so only that one reads.
    pub is_for_ensemble: bool,
}

impl Action {
    /// Whether all ranks of the group must do it together.
    pub fn is_collective(&self) -> bool {
        use Action::*;
        matches!(self, Allreduce(_) | Gather | Broadcast | Field(_) | Send { .. } | Receive { .. })
            && !matches!(self, Field(FieldAction::Write { is_alone: true, .. }))
    }

    /// The name of its built-in. Digests hold it too.
    pub fn name(&self) -> &'static str {
        let builtin = match self {
            Self::Allreduce(_) => Builtin::Allreduce,
            Self::Gather => Builtin::Gather,
            Self::Broadcast => Builtin::Broadcast,
            Self::Field(action) => action.builtin(),
            Self::Call(builtin) => *builtin,
            Self::Table(_) => Builtin::Table,
            Self::Record(_) => Builtin::Record,
            Self::CreateQueue(_) => Builtin::Queue,
            Self::Push(_) => Builtin::Push,
            Self::Pop(_) => Builtin::Pop,
            Self::IsEmpty(_) => Builtin::Empty,
            Self::Stop(_) => Builtin::Stop,
            Self::Send { optional: true, .. } => Builtin::SendAsync,
            Self::Send { .. } => Builtin::Send,
            Self::Receive { .. } => Builtin::Receive,
            Self::Close(_) => return "close",
        };
        builtin.name()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReduceOp {
    Sum,
    Min,
    Max,
}
