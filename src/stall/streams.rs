//! Waits between groups, and the probes that find a cycle of them.
//!
//! A probe says which step its sender waits for. The receiver passes it on only if it is waiting
//! too, and has not done its part in that step. A slow transfer is therefore never taken for a
//! cycle.
//!
//! Senders of a field also wait for each other, in an *agreement*. A sender with a plain array under
//! that name never comes to it, so one that waits long sends a probe to the next rank of its group.

use super::probe::Probe;
use super::{AGREEMENT_TAG, DETECTOR, Detector, NOTIFY_AFTER, OUTBOX, PROBE_TAG};
use crate::comm::link::Link;
use crate::comm::{Backoff, activity};
use crate::diagnostics::status;
use crate::fatal;
use crate::system::sync::lock;
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// This rank's end of a channel.
pub(crate) struct StreamEnd {
    channel: u64,
    is_receiving: bool,
    /// The group at the other end.
    other: &'static str,
    /// The number of steps whose headers have all been sent, or have all arrived.
    steps: AtomicU64,
    /// The number of agreements that this rank has come to.
    agreements: AtomicU64,
}

static ENDS: Mutex<Vec<&'static StreamEnd>> = Mutex::new(Vec::new());
/// Counts the long waits of this rank.
static WAITS: AtomicU64 = AtomicU64::new(0);

/// This rank's end of the channel, if it still owes the step that the probe's sender waits for.
fn owed_end(probe: &Probe) -> Option<&'static StreamEnd> {
    let owes =
        |end: &&StreamEnd| end.channel == probe.channel && end.steps.load(Relaxed) < probe.step;
    lock(&ENDS).iter().copied().find(owes)
}

impl StreamEnd {
    pub fn new(channel: i32, is_receiving: bool, other: &'static str) -> &'static Self {
        let end = Box::leak(Box::new(Self {
            channel: channel as u64,
            is_receiving,
            other,
            steps: 0.into(),
            agreements: 0.into(),
        }));
        lock(&ENDS).push(end);
        end
    }

    /// The number of the next step, from 1.
    #[inline(always)]
    pub fn next_step(&self) -> u64 {
        self.steps.load(Relaxed) + 1
    }

    /// Counts a finished step, and discards any probe, which that step has made stale.
    #[inline(always)]
    pub fn advance(&self) {
        self.steps.store(self.next_step(), Relaxed);
        if let Some(detector) = DETECTOR.get().filter(|detector| detector.probes.has_message()) {
            detector.probes.take();
        }
    }

    /// Polls `awaited` until it gives `None`. Until then, it gives the step that `partner` has yet
    /// to reach.
    #[inline(always)]
    pub fn wait(&'static self, partner: Link, mut awaited: impl FnMut() -> Option<u64>) {
        if (0..1 << 8).all(|_| awaited().inspect(|_| std::hint::spin_loop()).is_some()) {
            self.wait_long(partner.with_tag(PROBE_TAG), &mut awaited);
        }
    }

    /// Returns the union of the `flags` of all `senders`, before the next step. `describe` says why this
    /// rank takes part.
    pub fn agree(&self, senders: Link, flags: &[u8], describe: impl Fn() -> String) -> Vec<u8> {
        let detector = DETECTOR.get().expect("a job with groups has it");
        let wait = self.agreements.fetch_add(1, Relaxed) + 1;
        let mut both = flags.repeat(2);
        activity::collective(c"`send`", || {
            // SAFETY: nothing touches `both` until the request has ended below.
            let mut request = unsafe { senders.start_any(&mut both) };
            let mut backoff = Some(Backoff::new());
            while !request.is_done() {
                std::thread::yield_now();
                if backoff.take_if(|backoff| backoff.length() > NOTIFY_AFTER).is_some() {
                    let (channel, step) = (self.channel, self.next_step());
                    let mut probe = Probe { wait, channel, step, ..Probe::default() };
                    let _ = probe.description.as_mut_slice().write_all(describe().as_bytes());
                    let next = detector.next_rank(AGREEMENT_TAG);
                    OUTBOX.with_borrow_mut(|outbox| outbox.send(next, probe));
                }
            }
        });
        if detector.agreements.has_message() {
            detector.agreements.take();
        }
        both.split_off(flags.len())
    }

    #[cold]
    fn wait_long(&'static self, partner: Link, awaited: &mut dyn FnMut() -> Option<u64>) {
        let detector = DETECTOR.get().expect("a job with groups has it");
        let wait = WAITS.fetch_add(1, Relaxed) + 1;
        let origin = (detector.group_span.ranks.start + detector.rank) as u64;
        let mut backoff = Backoff::new();
        let mut has_probed = false;
        let verb = if self.is_receiving { "to receive from" } else { "to send to" };
        let pass_on = |probe: &Probe, step| {
            let pair = detector.pair_of(self.other);
            let has_asked = activity::pair_domains()[pair].is_asked_for.load(Relaxed).into();
            let mut next = Probe { channel: self.channel, step, has_asked, ..*probe };
            let which = if probe.description().is_empty() { "" } else { ", which" };
            let _ = write!(
                &mut next.description[probe.description().len()..],
                "{which} waits {verb} `{}`",
                self.other
            );
            // At most one probe is pending for each partner, so they do not pile up at a busy rank.
            OUTBOX.with_borrow_mut(|outbox| {
                (!outbox.has_any_for(partner)).then(|| outbox.send(partner, next))
            });
        };
        status::while_waiting([verb, self.other], || {
            while let Some(step) = awaited() {
                std::thread::yield_now();
                if backoff.length() > NOTIFY_AFTER {
                    pass_on(&Probe { wait, origin, ..Probe::default() }, step);
                    backoff = Backoff::new();
                    has_probed = true;
                }
                // `take` calls MPI, which also makes progress on the requests that puppets have
                // left pending.
                match detector.probes.take().filter(|probe| has_probed && owed_end(probe).is_some())
                {
                    Some(probe) if (probe.origin, probe.wait) == (origin, wait) => {
                        let group_span = detector.group_span.name;
                        let description = String::from_utf8_lossy(probe.description());
                        fatal::die(format_args!(
                            "groups wait for each other for ever: `{group_span}`{description}"
                        ));
                    }
                    // Only the probe of the lowest rank goes round a cycle, so only that rank
                    // reports it.
                    Some(probe) if probe.origin < origin => pass_on(&probe, step),
                    _ => {}
                }
            }
        });
    }
}

impl Detector {
    fn pair_of(&self, group: &str) -> usize {
        self.groups
            .iter()
            .position(|(other, _)| other.name == group)
            .expect("the checker knows every group")
    }

    /// Says why the previous rank waits for ever, if it is in an agreement that this rank has passed by.
    pub(super) fn missed_agreement(&self) -> Option<String> {
        let probe = self.agreements.peek()?;
        let end = *lock(&ENDS).iter().find(|end| end.channel == probe.channel)?;
        (end.steps.load(Relaxed) >= probe.step && end.agreements.load(Relaxed) < probe.wait).then(
            || {
                format!(
                    "{}, but rank {} has sent `{}` an array with no place, or nothing, in step {}",
                    String::from_utf8_lossy(probe.description()),
                    self.rank,
                    end.other,
                    probe.step
                )
            },
        )
    }

    /// Finds a group with a rank that waits for a step from this one, and has not asked for the
    /// communicator between the two. Gives the group's index, and whether it has only one rank.
    pub(super) fn starved_group(&self) -> Option<(usize, bool)> {
        let pair = self
            .pair_of(owed_end(&self.probes.peek().filter(|probe| probe.has_asked == 0)?)?.other);
        Some((pair, self.groups[pair].0.ranks.len() == 1))
    }
}
