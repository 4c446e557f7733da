//! The nodes of the workflow's graph, and whether the trace or the progress bar observes them.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// How the trace and the progress bar describe one node of the workflow's graph.
pub struct NodeInfo {
    /// The kind of node, such as "step".
    pub category: &'static str,
    /// The name that the node calls, or the first line of a loop.
    pub name: &'static str,
    /// The innermost loop around it.
    pub within: Option<u32>,
}

/// A node that has no events.
pub const UNTRACED: NodeInfo = NodeInfo { category: "", name: "", within: None };

/// A bit for each [`SpanObserver`] that is enabled. While none is, a span costs one test of this.
static OBSERVERS: AtomicU8 = AtomicU8::new(0);

/// A consumer of spans.
#[derive(Clone, Copy)]
pub(crate) enum SpanObserver {
    Trace = 1,
    Progress = 2,
}

impl SpanObserver {
    #[inline(always)]
    pub(crate) fn any() -> bool {
        OBSERVERS.load(Relaxed) != 0
    }

    pub(crate) fn set_enabled(self, is_enabled: bool) {
        match is_enabled {
            true => OBSERVERS.fetch_or(self as u8, Relaxed),
            false => OBSERVERS.fetch_and(!(self as u8), Relaxed),
        };
    }

    #[inline(always)]
    pub(crate) fn is_enabled(self) -> bool {
        OBSERVERS.load(Relaxed) & self as u8 != 0
    }
}

/// The item number of a statement that is in no loop.
pub const NO_ITEM: i64 = i64::MIN;
