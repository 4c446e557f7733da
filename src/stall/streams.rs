//! Waits between groups, and the probes that find a circle of them.
//!
//! A probe says which step its sender waits for. The rank that gets it passes it on only if it is
//! waiting too and has not done its part in that step, so a slow transfer is never taken for a circle.

use super::probe::Probe;
use super::{OUTBOX, PROBE, QUIET, WATCH, Watch};
use crate::comm::link::Link;
use crate::comm::{Backoff, activity};
use crate::diagnostics::status;
use crate::fatal;
use crate::system::sync::lock;
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// This rank's end of a channel.
pub(crate) struct End {
    channel: u64,
    is_receiving: bool,
    /// The group at the other end.
    other: &'static str,
    /// The steps whose headers have all left, or have all arrived.
    steps: AtomicU64,
}

static ENDS: Mutex<Vec<&'static End>> = Mutex::new(Vec::new());
/// Counts the long waits of this rank.
static WAITS: AtomicU64 = AtomicU64::new(0);

/// This rank's end of the channel, if it still owes the step that the probe's sender waits for.
fn owed(probe: &Probe) -> Option<&'static End> {
    let owes = |end: &&End| end.channel == probe.channel && end.steps.load(Relaxed) < probe.step;
    lock(&ENDS).iter().copied().find(owes)
}

impl End {
    pub fn new(channel: i32, is_receiving: bool, other: &'static str) -> &'static Self {
        let end = Box::leak(Box::new(Self {
            channel: channel as u64,
            is_receiving,
            other,
            steps: 0.into(),
        }));
        lock(&ENDS).push(end);
        end
    }

    /// The number of the next step, from 1.
    #[inline(always)]
    pub fn next_step(&self) -> u64 {
        self.steps.load(Relaxed) + 1
    }

    /// Counts that step. A probe that has waited for it is of no more use.
    #[inline(always)]
    pub fn advance(&self) {
        self.steps.store(self.next_step(), Relaxed);
        if let Some(watch) = WATCH.get().filter(|watch| watch.probes.is_full()) {
            watch.probes.take();
        }
    }

    /// Waits until `awaited` is none. Till then it is the step that `partner` has yet to come to.
    #[inline(always)]
    pub fn wait(&'static self, partner: Link, mut awaited: impl FnMut() -> Option<u64>) {
        if (0..1 << 8).all(|_| awaited().inspect(|_| std::hint::spin_loop()).is_some()) {
            self.wait_long(partner.with_tag(PROBE), &mut awaited);
        }
    }

    #[cold]
    fn wait_long(&'static self, partner: Link, awaited: &mut dyn FnMut() -> Option<u64>) {
        let (watch, wait) =
            (WATCH.get().expect("a job with groups has it"), WAITS.fetch_add(1, Relaxed) + 1);
        let (origin, mut lull, mut has_probed) =
            ((watch.own.ranks.start + watch.rank) as u64, Backoff::new(), false);
        let verb = if self.is_receiving { "to receive from" } else { "to send to" };
        let pass_on = |probe: &Probe, step| {
            let pair = watch.pair_of(self.other);
            let has_asked = activity::pair_lines()[pair].is_asked_for.load(Relaxed).into();
            let mut next = Probe { channel: self.channel, step, has_asked, ..*probe };
            let which = if probe.trail().is_empty() { "" } else { ", which" };
            let _ = write!(
                &mut next.trail[probe.trail().len()..],
                "{which} waits {verb} `{}`",
                self.other
            );
            // A rank that is busy is left with one probe at most.
            OUTBOX.with_borrow_mut(|outbox| {
                (!outbox.has_any_for(partner)).then(|| outbox.send(partner, next))
            });
        };
        status::while_waiting([verb, self.other], || {
            while let Some(step) = awaited() {
                std::thread::yield_now();
                if lull.length() > QUIET {
                    pass_on(&Probe { wait, origin, ..Probe::default() }, step);
                    (lull, has_probed) = (Backoff::new(), true);
                }
                // Taking also lets MPI move what puppets have left under way.
                match watch.probes.take().filter(|probe| has_probed && owed(probe).is_some()) {
                    Some(probe) if (probe.origin, probe.wait) == (origin, wait) => {
                        let (own, trail) = (watch.own.name, String::from_utf8_lossy(probe.trail()));
                        fatal::die(format_args!(
                            "groups wait for each other for ever: `{own}`{trail}"
                        ));
                    }
                    // Only the lowest rank of a circle gets its probe back, so one speaks for all.
                    Some(probe) if probe.origin < origin => pass_on(&probe, step),
                    _ => {}
                }
            }
        });
    }
}

impl Watch {
    fn pair_of(&self, group: &str) -> usize {
        self.groups
            .iter()
            .position(|(other, _)| other.name == group)
            .expect("the checker knows every group")
    }

    /// A group with a rank that waits for a step of this one's and has not asked for their
    /// communicator; and whether that is its only rank.
    pub(super) fn starved_group(&self) -> Option<(usize, bool)> {
        let pair =
            self.pair_of(owed(&self.probes.peek().filter(|probe| probe.has_asked == 0)?)?.other);
        Some((pair, self.groups[pair].0.ranks.len() == 1))
    }
}
