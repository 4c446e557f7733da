//! The built-ins that have a global effect.

use super::ids::{ChannelId, PuppetId, SlotId};

#[derive(Clone, Debug)]
pub enum Action {
    Allreduce(ReduceOp),
    Gather,
    Broadcast,
    Lines,
    CreateQueue(SlotId),
    Push(SlotId),
    Pop(SlotId),
    IsEmpty(SlotId),
    Stop(PuppetId),
    /// `names` are the operands' places among the channel's values.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReduceOp {
    Sum,
    Min,
    Max,
}
