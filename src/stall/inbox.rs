//! Small messages that arrive while this rank is busy in other MPI calls.

use crate::comm::link::{Link, Pending};
use std::cell::UnsafeCell;

/// A receive that is always posted. `T` must consist of plain numbers, and no message may equal its
/// default.
pub(super) struct Inbox<T> {
    link: Link,
    message: Box<UnsafeCell<T>>,
    request: UnsafeCell<Option<Pending>>,
}

// SAFETY: other threads than the main one call only `peek`, which does not touch the request.
unsafe impl<T> Sync for Inbox<T> {}
// SAFETY: the request is used only on the main thread, and the message is plain numbers.
unsafe impl<T> Send for Inbox<T> {}

impl<T: Copy + Default + PartialEq> Inbox<T> {
    pub fn new(link: Link) -> Self {
        let inbox = Self { link, message: Box::default(), request: None.into() };
        inbox.post();
        inbox
    }

    fn post(&self) {
        // SAFETY: only the main thread posts, and no receive is pending. The box lives until
        // `close`.
        unsafe {
            self.message.get().write_volatile(T::default());
            *self.request.get() =
                Some(self.link.start_receive(self.message.get() as usize, size_of::<T>()));
        }
    }

    /// Reads what has arrived so far, without calling MPI. MPI does not promise that the buffer is
    /// filled before the receive is completed, but every library that we know fills it as soon as
    /// it matches a small message.
    pub fn peek(&self) -> Option<T> {
        // SAFETY: the box is alive, and holds plain numbers, for which a torn read is harmless.
        Some(unsafe { self.message.get().read_volatile() })
            .filter(|message| *message != T::default())
    }

    /// Whether a message has begun to arrive. Its first word is never zero.
    #[inline(always)]
    pub fn has_message(&self) -> bool {
        // SAFETY: the box is alive, and every message starts with a `u64`, for which a torn read is
        // harmless.
        unsafe { self.message.get().cast::<u64>().read_volatile() != 0 }
    }

    /// The next message, if it has arrived.
    pub fn take(&self) -> Option<T> {
        // SAFETY: only the main thread uses the request.
        _ = unsafe { &mut *self.request.get() }.take_if(Pending::is_done)?;
        let message = self.peek();
        self.post();
        message
    }

    pub fn close(&self) {
        // SAFETY: only the main thread uses the request.
        if let Some(request) = unsafe { &mut *self.request.get() }.take() {
            request.cancel();
        }
    }
}

/// The synchronous sends that no receive has matched yet, each with its buffer.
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
