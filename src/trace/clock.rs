//! Cheap stamps, and the times that they stand for on the clock of rank 0.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether stamps are the processor's own count, which is read in a third of the time.
static COUNTS_CYCLES: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(super) fn stamp() -> u64 {
    #[cfg(target_arch = "x86_64")]
    if COUNTS_CYCLES.load(Relaxed) {
        // SAFETY: every such processor has this instruction.
        return unsafe { std::arch::x86_64::_rdtsc() } & u64::MAX >> 2;
    }
    now()
}

/// Turns stamps into nanoseconds since the trace began.
pub(super) struct Clock {
    first: Reading,
    latest: Reading,
    nanos_per_stamp: f64,
    pub origin: i64,
}

#[derive(Clone, Copy)]
struct Reading {
    stamp: i64,
    nanos: i64,
}

impl Reading {
    /// The closest of a few, since one may be interrupted.
    fn take() -> Self {
        let attempt = |_| {
            let (before, nanos, after) = (stamp() as i64, now() as i64, stamp() as i64);
            (after - before, Self { stamp: before.midpoint(after), nanos })
        };
        (1..4)
            .map(attempt)
            .fold(attempt(0), |best, next| if next.0 < best.0 { next } else { best })
            .1
    }
}

impl Clock {
    /// Collective over the job.
    pub fn start() -> Self {
        Self::since(origin())
    }

    /// For a trace that began at `origin` on this host's clock.
    pub fn since(origin: i64) -> Self {
        // Linux keeps time by that count only if it is steady, and the same on all cores.
        let source =
            std::fs::read("/sys/devices/system/clocksource/clocksource0/current_clocksource");
        COUNTS_CYCLES.store(source.is_ok_and(|name| name == b"tsc\n"), Relaxed);
        let first = Reading::take();
        Self { first, latest: first, nanos_per_stamp: 1.0, origin }
    }

    /// Makes ready for recent stamps, and gives the time.
    pub fn adjust(&mut self) -> u64 {
        self.latest = Reading::take();
        let (nanos, stamps) =
            (self.latest.nanos - self.first.nanos, self.latest.stamp - self.first.stamp);
        self.nanos_per_stamp = nanos as f64 / stamps.max(1) as f64;
        self.time(self.latest.stamp as u64)
    }

    #[inline(always)]
    pub fn time(&self, stamp: u64) -> u64 {
        let since = (stamp as i64 - self.latest.stamp) as f64 * self.nanos_per_stamp;
        (self.latest.nanos + since as i64 - self.origin).max(0) as u64
    }
}

/// Nanoseconds. NTP keeps the pace of this clock right, but never makes it jump.
#[inline(always)]
fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: room for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[cfg(not(feature = "mpi"))]
fn origin() -> i64 {
    now() as i64
}

/// Collective: what this rank's clock showed when rank 0 started the trace.
///
/// Rank 0 reads its clock between our question and its answer, which bounds the difference.
#[cfg(feature = "mpi")]
fn origin() -> i64 {
    use mpi::traits::*;
    const ROUNDS: usize = 8;

    let (job, read) = (mpi::topology::SimpleCommunicator::world(), || now() as i64);
    let first = job.process_at_rank(0);
    let [mut least, mut most] = [i64::MIN, i64::MAX];
    if job.rank() == 0 {
        for other in
            (1..job.size()).flat_map(|rank| [rank; ROUNDS]).map(|rank| job.process_at_rank(rank))
        {
            other.receive::<u8>();
            other.send(&read());
        }
    } else {
        for _ in 0..ROUNDS {
            let asked = read();
            first.send(&0_u8);
            let (theirs, _) = first.receive::<i64>();
            (least, most) = (least.max(asked - theirs), most.min(read() - theirs));
        }
    }
    let mut start = read();
    first.broadcast_into(&mut start);
    // Ranks on one host share a clock, which no estimate could better.
    start + if (least..=most).contains(&0) { 0 } else { least.midpoint(most) }
}
