//! Positions in the plan's lists.

pub type VariableId = usize;
pub type RoutineId = usize;
pub type PuppetId = usize;
pub type SlotId = usize;
pub type ChannelId = usize;
