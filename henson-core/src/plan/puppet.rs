//! Puppets, and the channels between groups.

use super::cost::Costs;
use super::ids::{ChannelId, SlotId};
pub use crate::ir::TimerAction;
use crate::types::{Scalar, Type};

#[derive(Debug)]
pub struct Puppet {
    pub name: String,
    /// Its position among the IR's puppets.
    pub declaration: usize,
    pub body: PuppetBody,
    /// The shared names that it is declared to load and to save.
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// The number of its parameters, if it is a Rust function.
    pub function: Option<usize>,
    pub stack: Option<u64>,
    pub ok_codes: Vec<i32>,
    pub keeps_globals: bool,
    pub cost: Costs,
}

#[derive(Debug)]
pub enum PuppetBody {
    Program {
        is_pure: bool,
    },
    /// An installed program. If it `is_trusted`, nothing checks that its processes are one job.
    Executable {
        is_trusted: bool,
    },
    /// A value with no scalar type is an array. With `last`, nothing is sent once the puppet has
    /// been told to stop.
    Send {
        channel: ChannelId,
        optional: bool,
        last: bool,
        values: Vec<(SlotId, Option<Scalar>)>,
    },
    Receive {
        channel: ChannelId,
        slots: Vec<SlotId>,
    },
    /// Each timer has two slots, for its value and for the time at which it was started.
    Timer {
        action: TimerAction,
        timers: Vec<[SlotId; 2]>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Channel {
    pub from: String,
    pub to: String,
    /// The names that may be sent. An array whose element type is declared nowhere has
    /// [`Type::Unknown`] elements.
    pub values: Vec<(String, Type)>,
    /// A step may be dropped when the receiver is not ready for it.
    pub may_drop: bool,
    /// The number of statements and puppets that send on it.
    pub sends: usize,
    /// The most steps that may have been sent and not received, if the receiving group limits that.
    pub ahead: Option<u64>,
}

impl Puppet {
    /// Whether it is a program with sources of its own.
    pub fn is_native(&self) -> bool {
        matches!(self.body, PuppetBody::Program { .. }) && self.function.is_none()
    }
}
