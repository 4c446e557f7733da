//! The watcher thread, which finds out whether the main thread is stuck in an MPI call. It calls no
//! MPI itself.

use super::{Detector, ENDED, Notice};
use crate::comm::activity::{self, Dependency, PAIRS, PRIVATE, WORLD};
use crate::diagnostics::status;
use crate::fatal;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const PERIOD: Duration = Duration::from_millis(500);
/// After this many polls with no change, every message that was in flight has arrived.
const CERTAIN_AFTER: u32 = 3;
/// After this many polls, a call that may be waiting for an ended rank gets a warning.
const WARN_AFTER: u32 = 40;

impl Detector {
    pub(super) fn run_watcher(&self) {
        let mut before = None;
        let mut polls = 0;
        let mut has_warned = false;
        let mut missed = None;
        while !fatal::IS_EXITING.load(Relaxed) {
            std::thread::sleep(PERIOD);
            // It is read twice, since a probe may be only half there.
            let earlier = std::mem::replace(&mut missed, self.missed_agreement());
            if let Some(cause) = earlier.filter(|cause| missed.as_ref() == Some(cause)) {
                fatal::die(format_args!("{cause}"));
            }
            let notices: Vec<_> = self.groups.iter().map(|(_, inbox)| inbox.peek()).collect();
            let ring = self.ring.as_ref().and_then(|ring| ring.peek());
            let ring = ring.filter(|notice| notice.meeting > activity::meetings());
            let now = activity::call()
                .map(|call| (activity::need(), call, ring, notices, self.starved_group()));
            polls = if now.is_some() && now == before { polls + 1 } else { 0 };
            before = now;
            let Some(((_, need), call, ring, notices, starved)) =
                before.as_ref().filter(|_| polls >= CERTAIN_AFTER)
            else {
                continue;
            };

            // Counts that cannot be trusted may still give a warning.
            let need = if activity::is_miscounted() { Dependency::Unknown } else { *need };
            if let Some(cause) = self.group_is_gone(need, notices, *starved) {
                fatal::die(format_args!("it waits for ever in {call}: {cause}"));
            }
            let Some(notice) = ring else { continue };
            let other = (self.rank + self.group_span.ranks.len() - 1) % self.group_span.ranks.len();
            let pass = notice.pass;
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
            } else if polls >= WARN_AFTER && !std::mem::replace(&mut has_warned, true) {
                status::warn(format_args!(
                    "this rank has been in {call} for {} s, and rank {other} {has}{when}",
                    (PERIOD * polls).as_secs()
                ));
            }
        }
    }

    /// Says why the current call cannot return, if the cause is in another group.
    fn group_is_gone(
        &self,
        need: Dependency,
        notices: &[Option<Notice>],
        starved: Option<(usize, bool)>,
    ) -> Option<String> {
        let (Dependency::Collective(domain)
        | Dependency::Messages { domain, .. }
        | Dependency::Receiver(domain)) = need
        else {
            return None;
        };
        let pair = domain.checked_sub(PAIRS)?;
        let collectives = activity::domains()[domain].collectives.load(Relaxed);
        let (has_asked, what) = match (notices[pair], starved) {
            (Some(notice), _) => {
                let is_stuck = match need {
                    Dependency::Collective(_) => collectives > notice.collectives[0],
                    // If the call also waits for other requests, the group's message may have
                    // arrived long ago.
                    Dependency::Messages { is_all, .. } => {
                        notice.has_asked == 0 || is_all && notice.sent == 0
                    }
                    _ => true,
                };
                is_stuck.then_some((notice.has_asked != 0, "has ended"))?
            }
            (None, Some((group, is_alone)))
                if group == pair && (is_alone || matches!(need, Dependency::Collective(_))) =>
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

/// Whether the current call needs more from the previous rank than its `notice` says that it has
/// done.
fn needs_rank(need: Dependency, notice: &Notice) -> bool {
    let domains = activity::domains();
    match need {
        Dependency::Collective(domain @ (WORLD | PRIVATE)) => {
            domains[domain].collectives.load(Relaxed) > notice.collectives[domain]
        }
        Dependency::Messages { domain: WORLD, count, .. } => {
            domains[WORLD].received.load(Relaxed) + u64::from(count) > notice.sent
        }
        Dependency::Receiver(WORLD) => notice.meeting == ENDED,
        // A rank that has ended still takes part in the fences of the starts that it has not made.
        Dependency::Fence(number) => {
            notice.meeting != ENDED && activity::ended_starts()[number] > notice.starts[number]
        }
        _ => false,
    }
}
