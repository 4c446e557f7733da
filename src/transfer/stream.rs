//! What both ends of a channel know of it in this job.

use super::ring::Ring;
use super::route::Route;
use super::wire::Tags;
use std::collections::BTreeMap;

pub struct Stream {
    pub number: usize,
    pub tags: Tags,
    pub names: &'static [&'static str],
    pub route: Route,
    pub may_drop: bool,
    /// The most steps that may have been sent and not received, if the receiving group limits that.
    pub ahead: Option<u64>,
    /// How many steps a sender may leave in buffers. It is 0 unless the receivers send back to the
    /// senders, at once or through other groups.
    pub copies: usize,
}

/// The rings that one rank shares with those of the other group on its node, by their ranks in that group.
#[derive(Default)]
pub struct Rings {
    pub headers: BTreeMap<usize, Ring>,
    pub pieces: Vec<(usize, Ring)>,
}
