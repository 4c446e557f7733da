//! The thread that looks at a main thread which stands still in one MPI call. It calls no MPI itself.

use super::{ENDED, Notice, Watch};
use crate::comm::activity::{self, Need, PAIRS, PRIVATE, WORLD};
use crate::diagnostics::status;
use crate::fatal;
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
            let ring = ring.filter(|notice| notice.meeting > activity::meetings());
            let now = activity::call()
                .map(|call| (activity::need(), call, ring, notices, self.starved_group()));
            looks = if now.is_some() && now == before { looks + 1 } else { 0 };
            before = now;
            let Some(((_, need), call, ring, notices, starved)) =
                before.as_ref().filter(|_| looks >= SURE)
            else {
                continue;
            };

            // Counts that cannot be trusted may still give a warning.
            let need = if activity::is_miscounted() { Need::Unknown } else { *need };
            if let Some(cause) = self.group_is_gone(need, notices, *starved) {
                fatal::die(format_args!("it waits for ever in {call}: {cause}"));
            }
            let Some(notice) = ring else { continue };
            let (other, pass) =
                ((self.rank + self.own.ranks.len() - 1) % self.own.ranks.len(), notice.pass);
            let has = match notice {
                Notice { meeting: ENDED, .. } => "has ended",
                Notice { is_finalising: 0, .. } => "has left its loop",
                _ => "has called MPI_Finalize",
            };
            let when = if pass > 0 { format!(" in pass {pass}") } else { String::new() };
            if needs_rank(need, notice) && status::TERMINATING.load(Relaxed) {
                fatal::die_with(
                    128 + libc::SIGTERM,
                    format_args!(
                        "stopped early by SIGTERM in {call}, since rank {other} {has}{when}"
                    ),
                );
            } else if needs_rank(need, notice) {
                let help = "A loop's controller must return on every rank that communicates, in the same pass";
                let is_in_loop = pass > 0 && notice.is_finalising == 0;
                let help = if is_in_loop { format!(". {help}") } else { String::new() };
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
        need: Need,
        notices: &[Option<Notice>],
        starved: Option<(usize, bool)>,
    ) -> Option<String> {
        let (Need::Collective(line) | Need::Messages { line, .. } | Need::Receiver(line)) = need
        else {
            return None;
        };
        let pair = line.checked_sub(PAIRS)?;
        let collectives = activity::lines()[line].collectives.load(Relaxed);
        let (has_asked, what) = match (notices[pair], starved) {
            (Some(notice), _) => {
                let is_stuck = match need {
                    Need::Collective(_) => collectives > notice.collectives[0],
                    // Among other requests, the group's message may have come long ago.
                    Need::Messages { is_all, .. } => {
                        notice.has_asked == 0 || is_all && notice.sent == 0
                    }
                    _ => true,
                };
                is_stuck.then_some((notice.has_asked != 0, "has ended"))?
            }
            (None, Some((group, is_alone)))
                if group == pair && (is_alone || matches!(need, Need::Collective(_))) =>
            {
                (false, "waits for this group to send or receive")
            }
            _ => return None,
        };
        let never =
            if has_asked { "" } else { ", and has never asked for the communicator with it" };
        Some(format!("the group `{}` {what}{never}", self.groups[pair].0.name))
    }
}

/// Whether `need` is for more of the rank before this one than its `notice` says that it has done.
fn needs_rank(need: Need, notice: &Notice) -> bool {
    let lines = activity::lines();
    match need {
        Need::Collective(line @ (WORLD | PRIVATE)) => {
            lines[line].collectives.load(Relaxed) > notice.collectives[line]
        }
        Need::Messages { line: WORLD, count, .. } => {
            lines[WORLD].received.load(Relaxed) + u64::from(count) > notice.sent
        }
        Need::Receiver(WORLD) => notice.meeting == ENDED,
        // A rank that has ended stands in for the starts that it has not made.
        Need::Fence(number) => {
            notice.meeting != ENDED && activity::ended_starts()[number] > notice.starts[number]
        }
        _ => false,
    }
}
