//! Labels, which say whether an event belongs to a node or to a wait.

use crate::diagnostics::nodes::NO_ITEM;
use crate::value::{Encode, Reader, Writer};

/// One run of a node, for an item or a pass of the loop around it.
#[derive(Clone, Copy)]
pub(crate) struct Label {
    pub(super) node: u32,
    pub(super) item: i64,
}

/// What a thread waits for. Waits take node numbers from `u32::MAX` down, which no graph uses.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "mpi"), expect(dead_code))]
pub(crate) enum Wait {
    Threads,
    Ranks,
    Sender,
    Receiver,
}

pub(super) const WAITS: [&str; 4] =
    ["wait for threads", "wait for ranks", "wait for the sender", "wait for the receiver"];

impl Wait {
    pub(super) fn label(self) -> Label {
        Label { node: u32::MAX - self as u32, item: NO_ITEM }
    }
}

impl Encode for Label {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.node);
        writer.put(&self.item);
    }

    fn take(reader: &mut Reader) -> Self {
        Self { node: reader.take(), item: reader.take() }
    }
}
