//! Puppets, and the channels between groups.

use super::cost::Costs;
use super::ids::{ChannelId, SlotId};
pub use crate::ir::TimerAction;
use crate::types::{Scalar, Type};

#[derive(Debug)]
pub struct Puppet {
    pub name: String,
    /// Its place among the IR's puppets.
    pub declaration: usize,
    pub body: PuppetBody,
    /// The names that it declares.
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// If it is a Rust function: the number of its parameters.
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
    /// A value with no type is an array. If it is `last`, nothing is sent after it has been told to stop.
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
    /// Each timer is the slots of its value and of its start.
    Timer {
        action: TimerAction,
        timers: Vec<[SlotId; 2]>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Channel {
    pub from: String,
    pub to: String,
    /// What may be sent. An array whose elements no declaration types is of `Unknown`.
    pub values: Vec<(String, Type)>,
    pub may_drop: bool,
}

impl Puppet {
    /// Whether it is a program with sources of its own.
    pub fn is_native(&self) -> bool {
        matches!(self.body, PuppetBody::Program { .. }) && self.function.is_none()
    }
}
