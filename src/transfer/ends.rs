//! Opens a group's ends of its channels as it starts, and closes them when it has finished.

use super::channel::Channel;
use super::receiver::Receiver;
use super::route::ranks_of;
use super::sender::Sender;
use super::window::Window;
use crate::comm;
use crate::comm::link::Link;
use crate::diagnostics::status;
use crate::stall::{self, streams::StreamEnd};
use mpi::traits::Communicator;
use std::cell::Cell;

thread_local! {
    static WINDOW: Cell<Option<Window>> = const { Cell::new(None) };
}

/// Opens the ends that `group` has. This is collective over the job.
pub(crate) fn start(channels: &[&Channel], group: &str) {
    let window = (!channels.is_empty()).then(|| Window::open(channels)).flatten();
    for &channel @ &Channel { number, tags, from, to, names, may_drop, .. } in channels {
        let rings = |sender, receiver| {
            // SAFETY: each end of a channel is opened once, and `stop` closes the window only after all statements.
            let found = |window: &Window| unsafe { window.rings(channel, sender, receiver) };
            window.as_ref().and_then(found).unwrap_or_default()
        };
        let own = comm::split_groups().job.rank() as usize;
        if from == group {
            let end = StreamEnd::new(number, false, to);
            let rings = |receiver| rings(own, receiver);
            channel
                .sender
                .get_or_init(|| Sender::new(tags, end, ranks_of(to), may_drop, rings).into());
        } else if to == group {
            let end = StreamEnd::new(number, true, from);
            let rings = |sender| rings(sender, own);
            let receiver = Receiver::new(tags, end, ranks_of(from), names, may_drop, rings);
            channel.receiver.get_or_init(|| receiver.into());
        }
    }
    WINDOW.set(window);
}

/// Frees the shared memory, once every group has finished. This is collective over the job.
pub(crate) fn stop() {
    if let Some(window) = WINDOW.take() {
        window.close();
    }
}

/// Ends the streams of `group`, and discards what is still sent to it, so that no rank waits for ever.
pub(crate) fn finish(channels: &[&Channel], group: &str) {
    let outgoing: Vec<_> = channels.iter().filter(|channel| channel.from == group).collect();
    let incoming: Vec<_> = channels.iter().filter(|channel| channel.to == group).collect();
    outgoing.iter().for_each(|channel| channel.close());
    incoming.iter().for_each(|channel| channel.receiver().end_requests());

    let mut scratch = Vec::new();
    while !(outgoing.iter().all(|channel| channel.sender().have_requests_ended())
        && incoming.iter().all(|channel| channel.receiver().has_ended()))
    {
        let message = comm::poll_with_backoff(|| {
            stall::advance_leaving();
            let has_discarded =
                incoming.iter().filter(|channel| channel.receiver().discard_from_rings()).count()
                    > 0;
            Some(Link::any().probe()).filter(|message| has_discarded || message.is_some())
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
        let unread = channel.receiver().unread();
        if unread > 0 && status::rank() == 0 {
            let Channel { from, to, .. } = channel;
            status::say(format_args!(
                "`{from}` finished, but `{to}` had ended first: {unread} of its steps were not received"
            ));
        }
    }
}
