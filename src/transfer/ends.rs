//! Opens a group's ends of its channels as it starts, and winds them up when it has finished.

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

/// Collective over the job: opens the ends that `group` has.
pub(crate) fn start(channels: &[&Channel], group: &str) {
    let window = (!channels.is_empty()).then(|| Window::open(channels)).flatten();
    for &channel @ &Channel { number, tags, from, to, names, may_drop, .. } in channels {
        let shared = |sender, receiver| {
            // SAFETY: each end is opened once, and `stop` comes after all statements.
            let found = |window: &Window| unsafe { window.shared(channel, sender, receiver) };
            window.as_ref().and_then(found).unwrap_or_default()
        };
        let own = comm::split_groups().job.rank() as usize;
        if from == group {
            let (end, shared) = (StreamEnd::new(number, false, to), |rank| shared(own, rank));
            channel
                .sender
                .get_or_init(|| Sender::new(tags, end, ranks_of(to), may_drop, shared).into());
        } else if to == group {
            let (end, shared) = (StreamEnd::new(number, true, from), |rank| shared(rank, own));
            let receiver = Receiver::new(tags, end, ranks_of(from), names, may_drop, shared);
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
            stall::advance_leaving();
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
