//! The thread that looks at a main thread which stands still in one MPI call. It calls no MPI itself.

use super::{ENDED, Notice, Watch};
use crate::comm::activity::{
    self, COLLECTIVE, FROM_THEM, KIND, LINE, PRIVATE, PROBES, RECEIVES, SENDS, SERIAL, TO_THEM,
    WAITS, WORLD,
};
use crate::fatal;
use crate::status;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const PERIOD: Duration = Duration::from_millis(500);
/// After this many looks that saw the same, whatever was on its way has arrived.
const SURE: u32 = 3;
/// After this many, a wait that may be for a rank which has ended is worth a word.
const SUSPICIOUS: u32 = 40;

impl Watch {
    pub(super) fn watch(&self) {
        let (mut before, mut looks, mut has_warned) = (None, 0, false);
        while !fatal::LEAVING.load(Relaxed) {
            std::thread::sleep(PERIOD);
            let notices: Vec<_> = self.groups.iter().map(|(_, inbox)| inbox.peek()).collect();
            let ring = self.ring.as_ref().and_then(|ring| ring.peek());
            let ring = ring.filter(|notice| notice.meeting > self.meetings.load(Relaxed));
            let now = activity::call()
                .map(|call| (SERIAL.load(Relaxed), call, ring, notices, self.starved_group()));
            looks = if now.is_some() && now == before { looks + 1 } else { 0 };
            before = now;
            let Some((_, call, ring, notices, starved)) = before.as_ref().filter(|_| looks >= SURE)
            else {
                continue;
            };

            if let Some(cause) = self.group_is_gone(notices, *starved) {
                fatal::die(format_args!("it waits for ever in {call}: {cause}"));
            }
            let Some(notice) = ring else { continue };
            let (other, pass) =
                ((self.rank + self.own.ranks.len() - 1) % self.own.ranks.len(), notice.pass);
            let has = if notice.meeting == ENDED { "has ended" } else { "has left its loop" };
            let when = if pass > 0 { format!(" in pass {pass}") } else { String::new() };
            if needs_rank(notice) && status::TERMINATING.load(Relaxed) {
                fatal::die_with(
                    128 + libc::SIGTERM,
                    format_args!(
                        "stopped early by SIGTERM in {call}, since rank {other} {has}{when}"
                    ),
                );
            } else if needs_rank(notice) {
                let help = "A loop's controller must return on every rank that communicates, in the same pass";
                let help = if pass > 0 { format!(". {help}") } else { String::new() };
                fatal::die(format_args!(
                    "it waits for ever in {call}: rank {other} {has}{when} without its part in that{help}"
                ));
            } else if looks >= SUSPICIOUS && !std::mem::replace(&mut has_warned, true) {
                status::warn(format_args!(
                    "this rank has been in {call} for {} s, and rank {other} {has}{when}",
                    (PERIOD * looks).as_secs()
                ));
            }
        }
    }

    /// Why the call at hand cannot end, if it needs another group.
    fn group_is_gone(
        &self,
        notices: &[Option<Notice>],
        starved: Option<(usize, bool)>,
    ) -> Option<String> {
        let kind = KIND.load(Relaxed);
        let is_between = kind & FROM_THEM != 0 && kind & SENDS == 0 || kind & TO_THEM != 0;
        let cause = |(index, (line, notice)): (usize, (&activity::Line, &Option<Notice>))| {
            let is_here = LINE.load(Relaxed) == index + 2;
            let is_awaited = kind & WAITS != 0 && activity::awaits(line.request.load(Relaxed));
            let is_unmatched = |theirs| {
                is_here && kind & COLLECTIVE != 0 && line.collectives.load(Relaxed) > theirs
            };
            let (has_asked, what) = match (notice, starved) {
                (Some(notice), _)
                    if is_unmatched(notice.collectives[0])
                        || is_here && is_between
                        || is_awaited && notice.has_asked == 0 =>
                {
                    (notice.has_asked != 0, "has ended")
                }
                (None, Some((group, is_alone)))
                    if group == index
                        && (is_unmatched(0)
                            || is_alone && (is_here && is_between || is_awaited)) =>
                {
                    (false, "waits for this group to send or receive")
                }
                _ => return None,
            };
            let never =
                if has_asked { "" } else { ", and has never asked for the communicator with it" };
            Some(format!("the group `{}` {what}{never}", self.groups[index].0.name))
        };
        activity::pair_lines().iter().zip(notices).enumerate().find_map(cause)
    }
}

/// Whether the call at hand needs more of the rank before this one than its `notice` says that it has done.
fn needs_rank(notice: &Notice) -> bool {
    let (kind, line, lines) = (KIND.load(Relaxed), LINE.load(Relaxed), activity::lines());
    let received = lines[WORLD].received.load(Relaxed);
    match line {
        WORLD | PRIVATE if kind & COLLECTIVE != 0 => {
            lines[line].collectives.load(Relaxed) > notice.collectives[line]
        }
        WORLD if kind & FROM_THEM != 0 => received + u64::from(kind & PROBES != 0) > notice.sent,
        WORLD => kind & TO_THEM != 0 && kind & RECEIVES == 0 && notice.meeting == ENDED,
        _ => {
            kind & WAITS != 0
                && received > notice.sent
                && activity::awaits(lines[WORLD].request.load(Relaxed))
        }
    }
}
