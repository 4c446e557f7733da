//! The nodes of the workflow's graph, and who wants to hear when they run.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// What events say of one node of the workflow's graph.
pub struct Traced {
    /// Such as "step".
    pub category: &'static str,
    /// What it calls, or a loop's first line.
    pub name: &'static str,
    /// The innermost loop around it.
    pub within: Option<u32>,
}

/// A node that has no events.
pub const UNTRACED: Traced = Traced { category: "", name: "", within: None };

/// Who wants to hear of spans. While nobody does, a span costs one test of this.
static LISTENERS: AtomicU8 = AtomicU8::new(0);

#[derive(Clone, Copy)]
pub(crate) enum Listener {
    Trace = 1,
    Meter = 2,
}

impl Listener {
    #[inline(always)]
    pub(crate) fn any() -> bool {
        LISTENERS.load(Relaxed) != 0
    }

    pub(crate) fn listen(self, listens: bool) {
        match listens {
            true => LISTENERS.fetch_or(self as u8, Relaxed),
            false => LISTENERS.fetch_and(!(self as u8), Relaxed),
        };
    }

    #[inline(always)]
    pub(crate) fn listens(self) -> bool {
        LISTENERS.load(Relaxed) & self as u8 != 0
    }
}

/// The item of a statement that is in no loop.
pub const NO_ITEM: i64 = i64::MIN;
