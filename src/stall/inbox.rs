//! Small messages that arrive while this rank is busy in other MPI calls.

use crate::comm::link::{Link, Pending};
use std::cell::UnsafeCell;

/// A receive that is always posted. `T` is plain numbers, and no message equals its default.
pub(super) struct Inbox<T> {
    link: Link,
    message: Box<UnsafeCell<T>>,
    request: UnsafeCell<Option<Pending>>,
}

// SAFETY: only `peek` is for other threads than the main one.
unsafe impl<T> Sync for Inbox<T> {}
// SAFETY: as above.
unsafe impl<T> Send for Inbox<T> {}

impl<T: Copy + Default + PartialEq> Inbox<T> {
    pub fn new(link: Link) -> Self {
        let inbox = Self { link, message: Box::default(), request: None.into() };
        inbox.post();
        inbox
    }

    fn post(&self) {
        // SAFETY: on the main thread, with no receive pending; the box stays until `close`.
        unsafe {
            self.message.get().write_volatile(T::default());
            *self.request.get() =
                Some(self.link.start_receive(self.message.get() as usize, size_of::<T>()));
        }
    }

    /// What has arrived, whole or in part. MPI does not promise that this shows before the receive
    /// is completed, but every library that we know writes a small message as it matches it.
    pub fn peek(&self) -> Option<T> {
        // SAFETY: plain numbers, of which a torn copy is harmless.
        Some(unsafe { self.message.get().read_volatile() })
            .filter(|message| *message != T::default())
    }

    /// Whether a message has begun to arrive, by its first word.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        // SAFETY: as in `peek`.
        unsafe { self.message.get().cast::<u64>().read_volatile() != 0 }
    }

    /// The next message, if it has arrived.
    pub fn take(&self) -> Option<T> {
        // SAFETY: on the main thread.
        _ = unsafe { &mut *self.request.get() }.take_if(Pending::is_done)?;
        let message = self.peek();
        self.post();
        message
    }

    pub fn close(&self) {
        // SAFETY: on the main thread.
        unsafe { &mut *self.request.get() }.take().into_iter().for_each(Pending::cancel);
    }
}

/// Messages that no receive has matched yet.
#[derive(Default)]
pub(super) struct Outbox(Vec<(Link, Pending, Box<dyn std::any::Any>)>);

impl Outbox {
    pub fn send<T: 'static>(&mut self, link: Link, message: T) {
        let message = Box::new(message);
        // SAFETY: the box is kept until the send has ended.
        let pending =
            unsafe { link.start_send(&raw const *message as usize, size_of::<T>(), true) };
        self.0.push((link, pending, message));
    }

    pub fn is_empty(&mut self) -> bool {
        self.0.retain_mut(|(_, pending, _)| !pending.is_done());
        self.0.is_empty()
    }

    pub fn has_any_for(&mut self, link: Link) -> bool {
        !self.is_empty() && self.0.iter().any(|(to, ..)| (to.rank, to.tag) == (link.rank, link.tag))
    }
}
