//! The built-ins that have a global effect.

use super::field::FieldAction;
use super::ids::{ChannelId, PuppetId, SlotId};
use crate::builtins::Builtin;

#[derive(Clone, Debug)]
pub enum Action {
    Allreduce(ReduceOp),
    Gather,
    Broadcast,
    Field(FieldAction),
    /// A built-in that its row of the table defines.
    Call(Builtin),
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
