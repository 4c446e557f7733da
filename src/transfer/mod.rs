//! Passes values from the ranks of one group to those of another.
//!
//! A step is one header to each partner, then its large arrays, straight from where they are.
//! The end of the stream takes the way of the headers, so it cannot overtake a step. On one node
//! that way is a ring in shared memory, where a header has room for much larger arrays.

mod receiver;
mod ring;
mod route;
mod sender;
mod window;
mod wire;

use crate::abi::{Kind, Scalar};
use crate::comm;
use crate::comm::link::Link;
use crate::failure::Outcome;
use crate::stall::{self, streams::End};
use crate::status;
use crate::store::{Layout, Slot, Value};
use mpi::traits::Communicator;
use receiver::Receiver;
use sender::Sender;
use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::marker::PhantomData;
use window::Window;
use wire::{Content, Tags};

/// The stream from one group to another.
pub struct Channel {
    number: i32,
    tags: Tags,
    from: &'static str,
    to: &'static str,
    /// The names that may travel here. A value is known by its place in this list.
    names: &'static [&'static str],
    may_drop: bool,
    sender: OnceCell<RefCell<Sender>>,
    receiver: OnceCell<RefCell<Receiver>>,
}

// SAFETY: the contract of `Channel::new`.
unsafe impl Sync for Channel {}

/// A value to send.
pub struct Parcel<'a> {
    name: u32,
    content: Content,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Parcel<'a> {
    fn new(name: u32, content: Content) -> Self {
        Self { name, content, borrowed: PhantomData }
    }

    /// A scalar.
    #[inline]
    pub fn scalar<T: Scalar>(name: u32, value: T) -> Self {
        Self::new(name, Content::Scalar(T::KIND, value.to_word()))
    }

    /// A string.
    pub fn text(name: u32, text: &'a str) -> Self {
        Self::new(name, Content::Text(Layout::of(text.as_bytes())))
    }

    /// An array.
    pub fn array<T: Scalar>(name: u32, items: &'a [T]) -> Self {
        Self::new(name, Content::Array(Layout::of(items)))
    }

    /// What a load from `slot` gives: a scalar of `kind`, or an array if that is unknown.
    #[inline]
    pub fn saved(name: u32, slot: &'a Slot, kind: Kind) -> Outcome<Self> {
        let value: &Value = slot.load()?;
        Ok(Self::new(
            name,
            match kind {
                Kind::Unknown => Content::Array(value.array(slot.name())?.live(slot.name())?),
                _ => Content::Scalar(kind, value.scalar(slot.name(), kind)?),
            },
        ))
    }
}

impl Channel {
    /// The stream with this `number`. If it `may_drop` steps, the receiver asks for each.
    ///
    /// # Safety
    /// Only the main thread uses it.
    pub const unsafe fn new(
        number: i32,
        [from, to]: [&'static str; 2],
        names: &'static [&'static str],
        may_drop: bool,
    ) -> Self {
        Self {
            number,
            tags: Tags::of(number),
            from,
            to,
            names,
            may_drop,
            sender: OnceCell::new(),
            receiver: OnceCell::new(),
        }
    }

    #[inline]
    fn sender(&self) -> RefMut<'_, Sender> {
        self.sender.get().expect("a group opens its ends as it starts").borrow_mut()
    }

    #[inline]
    fn receiver(&self) -> RefMut<'_, Receiver> {
        self.receiver.get().expect("a group opens its ends as it starts").borrow_mut()
    }

    /// Whether to send this step: always, unless it is `optional` and nobody has asked for it.
    #[inline]
    pub fn wants(&self, optional: bool) -> bool {
        self.sender().wants(optional)
    }

    /// Sends one step. On return its arrays may be changed.
    #[inline]
    pub fn send(&self, parcels: &[Parcel]) {
        self.sender().send(parcels);
    }

    /// Ends the stream.
    pub fn close(&self) {
        self.sender().close();
    }

    /// Waits for a step and saves its values in `slots`, which follow the channel's names.
    /// False once the stream has ended. If `all` is set, a slot that gets no value is a failure.
    #[inline]
    pub fn receive(&self, slots: &[Option<&Slot>], all: bool) -> Outcome<bool> {
        self.receiver().receive(slots, all)
    }
}

fn ranks_of(group: &str) -> std::ops::Range<usize> {
    let span = comm::split_groups().spans.iter().find(|span| span.name == group);
    span.expect("the checker knows every group").ranks.clone()
}

thread_local! {
    static WINDOW: Cell<Option<Window>> = const { Cell::new(None) };
}

/// Collective over the job: opens the ends that `group` has.
pub(crate) fn start(channels: &[&Channel], group: &str) {
    let window = (!channels.is_empty()).then(|| Window::open(channels)).flatten();
    for &channel @ &Channel { number, tags, from, to, names, may_drop, .. } in channels {
        // SAFETY: each end is opened once, and `stop` comes after all statements.
        let ring = |sender, receiver| unsafe { window.as_ref()?.ring(channel, sender, receiver) };
        let own = comm::split_groups().job.rank() as usize;
        if from == group {
            let sender =
                Sender::new(tags, End::new(number, false, to), ranks_of(to), may_drop, |rank| {
                    ring(own, rank)
                });
            channel.sender.get_or_init(|| sender.into());
        } else if to == group {
            let receiver = Receiver::new(
                tags,
                End::new(number, true, from),
                ranks_of(from),
                names,
                may_drop,
                |rank| ring(rank, own),
            );
            channel.receiver.get_or_init(|| receiver.into());
        }
    }
    WINDOW.set(window);
}

/// Collective over the job, once every group has finished.
pub(crate) fn stop() {
    WINDOW.take().into_iter().for_each(Window::close);
}

/// Ends the streams of `group`, and takes what is still sent to it, so that no rank waits for ever.
pub(crate) fn finish(channels: &[&Channel], group: &str) {
    let outgoing: Vec<_> = channels.iter().filter(|channel| channel.from == group).collect();
    let incoming: Vec<_> = channels.iter().filter(|channel| channel.to == group).collect();
    outgoing.iter().for_each(|channel| channel.close());
    incoming.iter().for_each(|channel| channel.receiver().sign_off());

    let mut scratch = Vec::new();
    while !(outgoing.iter().all(|channel| channel.sender().is_released())
        && incoming.iter().all(|channel| channel.receiver().has_ended()))
    {
        let message = comm::wait_gently(|| {
            stall::keep_leaving();
            let has_shared =
                incoming.iter().filter(|channel| channel.receiver().discard_shared()).count() > 0;
            Some(Link::any().probe()).filter(|message| has_shared || message.is_some())
        });
        let Some((link, bytes)) = message else { continue };
        scratch.resize(scratch.len().max(bytes.div_ceil(8)), 0);
        link.receive(&mut scratch);
        if let Some(channel) = incoming.iter().find(|channel| channel.tags.header == link.tag) {
            channel.receiver().discard(link, &scratch);
        } else if let Some(channel) =
            outgoing.iter().find(|channel| channel.tags.request == link.tag)
        {
            channel.sender().note_request(scratch[0]);
        }
    }

    for channel in outgoing {
        let (dropped, offered) = channel.sender().finish();
        if dropped > 0 && status::rank() == 0 {
            let to = channel.to;
            status::say(format_args!(
                "dropped {dropped} of {offered} steps that `{to}` was too busy to take"
            ));
        }
    }
    for channel in incoming {
        let unread = channel.receiver().finish();
        if unread > 0 && status::rank() == 0 {
            let (from, to) = (channel.from, channel.to);
            status::say(format_args!(
                "`{from}` finished, but `{to}` had ended first: {unread} of its steps were not received"
            ));
        }
    }
}
