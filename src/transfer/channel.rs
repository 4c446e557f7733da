//! A stream between two groups, as statements and the built-in puppets use it.

use super::parcel::Parcel;
use super::receiver::Receiver;
use super::sender::Sender;
use crate::diagnostics::failure::Outcome;
use crate::store::Slot;
use std::cell::{OnceCell, RefCell, RefMut};

/// The stream from one group to another.
pub struct Channel {
    pub(super) number: i32,
    pub(super) from: &'static str,
    pub(super) to: &'static str,
    /// The names of the values that it may carry. A header identifies a value by its index in this list.
    pub(super) names: &'static [&'static str],
    /// Whether steps may be dropped. The receiver then asks for each.
    pub(super) may_drop: bool,
    /// The number of statements and puppets that send on it.
    pub(super) sends: usize,
    /// The most steps that may have been sent and not received, if the receiving group limits that.
    pub(super) ahead: Option<u64>,
    pub(super) sender: OnceCell<RefCell<Sender>>,
    pub(super) receiver: OnceCell<RefCell<Receiver>>,
}

// SAFETY: `Channel::new` requires that only the main thread uses a channel.
unsafe impl Sync for Channel {}

impl Channel {
    /// The stream with this `number`.
    ///
    /// # Safety
    /// Only the main thread uses it.
    pub const unsafe fn new(
        number: i32,
        [from, to]: [&'static str; 2],
        names: &'static [&'static str],
        may_drop: bool,
        sends: usize,
        ahead: Option<u64>,
    ) -> Self {
        Self {
            number,
            from,
            to,
            names,
            may_drop,
            sends,
            ahead,
            sender: OnceCell::new(),
            receiver: OnceCell::new(),
        }
    }

    #[inline]
    pub(super) fn sender(&self) -> RefMut<'_, Sender> {
        self.sender.get().expect("a group opens its ends as it starts").borrow_mut()
    }

    #[inline]
    pub(super) fn receiver(&self) -> RefMut<'_, Receiver> {
        self.receiver.get().expect("a group opens its ends as it starts").borrow_mut()
    }

    /// Whether to send this step: always, unless it is `optional` and nobody has asked for it.
    #[inline]
    pub fn wants(&self, optional: bool) -> bool {
        self.sender().wants(optional)
    }

    /// Sends one step. Its arrays may be changed as soon as this returns. With a field, it is collective
    /// over the senders.
    #[inline]
    pub fn send(&self, parcels: &[Parcel]) -> Outcome {
        self.sender().send(parcels)
    }

    /// Ends the stream.
    pub fn close(&self) {
        self.sender().close();
    }

    /// Waits for a step and saves its values in `slots`, which are in the order of the channel's names.
    /// Returns false once the stream has ended. With `needs_all`, a slot that gets no value is a failure.
    #[inline]
    pub fn receive(&self, slots: &[Option<&Slot>], needs_all: bool) -> Outcome<bool> {
        self.receiver().receive(slots, needs_all)
    }
}
