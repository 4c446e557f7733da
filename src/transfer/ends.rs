//! Opens a group's ends of its channels as it starts, and closes them when it has finished.

use super::channel::Channel;
use super::receiver::Receiver;
use super::route::Route;
use super::sender::Sender;
use super::stream::{Rings, Stream};
use super::window::Window;
use super::wire::Tags;
use crate::comm;
use crate::comm::link::Link;
use crate::diagnostics::status;
use crate::stall::{self, streams::StreamEnd};
use mpi::traits::Communicator;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

thread_local! {
    static WINDOW: Cell<Option<Window>> = const { Cell::new(None) };
    /// The channels on which this rank receives.
    static INCOMING: RefCell<Vec<&'static Channel>> = const { RefCell::new(Vec::new()) };
}

/// Opens the ends that `group` has. This is collective over the job.
pub(crate) fn start(channels: &[&'static Channel], group: &str) {
    let streams: Vec<_> = channels.iter().map(|channel| stream(channel, channels)).collect();
    let window = (!channels.is_empty()).then(|| Window::open(&streams)).flatten();
    let own = comm::split_groups().job.rank() as usize;
    for (&channel @ &Channel { number, from, to, .. }, stream) in channels.iter().zip(&streams) {
        // SAFETY: each end of a channel is opened once, and `stop` closes the window only after all statements.
        let rings =
            || window.as_ref().map_or_else(Rings::default, |it| unsafe { it.rings(stream, own) });
        if from == group {
            let end = StreamEnd::new(number, false, to);
            // The communicator lives until MPI ends.
            let senders = (status::size() > 1)
                .then(|| Link::within(&ManuallyDrop::new(comm::team().private.duplicate()), 0, 0));
            channel
                .sender
                .get_or_init(|| Sender::new(stream, end, rings(), senders, has_incoming).into());
        } else if to == group {
            let end = StreamEnd::new(number, true, from);
            channel.receiver.get_or_init(|| Receiver::new(stream, end, rings()).into());
            INCOMING.with_borrow_mut(|incoming| incoming.push(channel));
        }
    }
    WINDOW.set(window);
}

fn stream(channel: &Channel, all: &[&Channel]) -> Stream {
    let mut reached = vec![channel.to];
    while let Some(next) =
        all.iter().find(|it| reached.contains(&it.from) && !reached.contains(&it.to))
    {
        reached.push(next.to);
    }
    let [from, to] = [channel.from, channel.to].map(|name| {
        let mut groups = comm::split_groups().spans.iter();
        groups.find(|group| group.name == name).expect("the checker knows every group")
    });
    Stream {
        number: channel.number as usize,
        tags: Tags::of(channel.number),
        names: channel.names,
        route: Route::new(from, to),
        may_drop: channel.may_drop,
        ahead: channel.ahead,
        copies: if reached.contains(&channel.from) { channel.sends } else { 0 },
    }
}

fn has_incoming() -> bool {
    INCOMING.with_borrow(|all| all.iter().any(|channel| channel.receiver().has_step_waiting()))
}

/// Frees the shared memory, once every group has finished. This is collective over the job.
pub(crate) fn stop() {
    if let Some(window) = WINDOW.take() {
        window.close();
    }
}

/// Ends the streams of `group`, and discards what is still sent to it, so that no rank waits for ever.
/// This is collective over the job.
pub(crate) fn finish(channels: &[&Channel], group: &str) {
    if channels.is_empty() {
        return;
    }
    let outgoing: Vec<_> =
        channels.iter().copied().filter(|channel| channel.from == group).collect();
    let incoming: Vec<_> = channels.iter().copied().filter(|channel| channel.to == group).collect();
    outgoing.iter().for_each(|channel| channel.close());
    incoming.iter().for_each(|channel| channel.receiver().end_requests());

    discard_until(&outgoing, &incoming, || {
        outgoing.iter().all(|channel| channel.sender().has_ended())
            && incoming.iter().all(|channel| channel.receiver().has_ended())
    });
    report(&outgoing, &incoming);
    // Cells of a field may still come from senders that are not this rank's partners.
    let mut barrier = Link::new(0, 0).start_barrier();
    discard_until(&outgoing, &incoming, || barrier.is_done());
}

fn discard_until(outgoing: &[&Channel], incoming: &[&Channel], mut is_over: impl FnMut() -> bool) {
    let mut scratch = Vec::new();
    let mut has_ended = false;
    while !has_ended {
        let message = comm::poll_with_backoff(|| {
            stall::advance_leaving();
            has_ended = is_over();
            let has_discarded =
                incoming.iter().filter(|channel| channel.receiver().discard_from_rings()).count()
                    > 0;
            Some(Link::any().probe())
                .filter(|message| has_ended || has_discarded || message.is_some())
        });
        let Some((link, bytes)) = message else { continue };
        scratch.resize(scratch.len().max(bytes.div_ceil(8)), 0);
        link.receive(&mut scratch);
        if let Some(channel) = incoming.iter().find(|it| Tags::of(it.number).header == link.tag) {
            channel.receiver().discard(link, &scratch);
        } else if let Some(channel) =
            outgoing.iter().find(|it| Tags::of(it.number).request == link.tag)
        {
            channel.sender().note_request(scratch[0]);
        }
    }
}

/// Says how many steps were dropped or never received.
fn report(outgoing: &[&Channel], incoming: &[&Channel]) {
    for channel in outgoing {
        let (dropped, offered) = channel.sender().dropped();
        if dropped > 0 && status::rank() == 0 {
            let to = channel.to;
            status::say(format_args!(
                "dropped {dropped} of {offered} steps that `{to}` was too busy to take"
            ));
        }
    }
    for channel in incoming {
        let unread = channel.receiver().unread();
        if unread > 0 && status::rank() == 0 {
            let Channel { from, to, .. } = channel;
            status::say(format_args!(
                "`{from}` finished, but `{to}` had ended first: {unread} of its steps were not received"
            ));
        }
    }
}
