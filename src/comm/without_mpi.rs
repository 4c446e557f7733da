//! A job without MPI: one rank, for which every collective is already done.

use super::{Combine, Exit, GroupRanks, MpiUse};

pub const LIBRARY: Option<fn() -> String> = None;

/// This process's rank and the job's size.
pub fn start(_every_thread_calls: bool) -> (usize, usize) {
    (0, 1)
}

pub fn has_started() -> bool {
    false
}

pub fn nodes() -> Vec<u32> {
    vec![0]
}

pub fn split(_groups: Vec<GroupRanks>) {}

pub fn finish() {}

pub fn abort(_code: i32) {}

pub fn share_of_cores(cores: usize) -> usize {
    cores
}

pub fn combine<T>(_how: Combine, _values: &mut [T]) {}

pub fn broadcast(_bytes: &mut [u8]) {}

pub fn gather(own: &[u8], _counts: &[usize], all: &mut [u8]) {
    all.copy_from_slice(own);
}

pub fn exchange<'a>(
    _sends: impl Iterator<Item = (usize, &'a [u8])>,
    _receives: impl Iterator<Item = (usize, &'a mut [u8])>,
) {
}

pub fn gather_from_job(own: u32) -> Vec<u32> {
    vec![own]
}

pub fn broadcast_to_job(bytes: Vec<u8>) -> Vec<u8> {
    bytes
}

pub fn with_self_as_world<T>(run: impl FnOnce() -> T) -> T {
    run()
}

pub fn union_of_flags(own: u8, _give_up: Option<impl Fn()>) -> u8 {
    own
}

pub fn union_as_statement(own: u8) -> u8 {
    own
}

/// A puppet has no MPI to keep apart.
pub struct Instance;

impl Instance {
    pub const fn new() -> Self {
        Self
    }

    pub fn prepare(&self, _usage: MpiUse, _is_only_caller: bool) {}

    pub fn is_live(&self) -> bool {
        false
    }

    pub fn start(&self, _usage: MpiUse) {}

    pub fn end(&self, _exit: Exit) -> bool {
        false
    }

    pub fn assume_initialised(&self) {}

    pub fn enter(&self) {}

    pub fn leave(&self) {}
}
