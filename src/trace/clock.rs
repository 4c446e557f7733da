//! Cheap timestamps, and their conversion to times on the clock of rank 0.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether stamps come from the processor's cycle counter, which takes a third of the time to read.
static COUNTS_CYCLES: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(super) fn stamp() -> u64 {
    #[cfg(target_arch = "x86_64")]
    if COUNTS_CYCLES.load(Relaxed) {
        // SAFETY: every x86-64 processor has this instruction.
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
    /// Reads both clocks a few times and keeps the tightest pair, since an attempt may be
    /// interrupted.
    fn take() -> Self {
        let attempt = |_| {
            let before = stamp() as i64;
            let nanos = now() as i64;
            let after = stamp() as i64;
            (after - before, Self { stamp: before.midpoint(after), nanos })
        };
        (1..4)
            .map(attempt)
            .fold(attempt(0), |best, next| if next.0 < best.0 { next } else { best })
            .1
    }
}

impl Clock {
    /// Starts a clock that agrees with rank 0's. Collective over the job.
    pub fn start() -> Self {
        Self::since(origin())
    }

    /// Makes the clock of a trace that began at `origin` on this host's clock.
    pub fn since(origin: i64) -> Self {
        // Linux uses the cycle counter as its clock source only if it is steady and equal on all
        // cores.
        let source =
            std::fs::read("/sys/devices/system/clocksource/clocksource0/current_clocksource");
        COUNTS_CYCLES.store(source.is_ok_and(|name| name == b"tsc\n"), Relaxed);
        let first = Reading::take();
        Self { first, latest: first, nanos_per_stamp: 1.0, origin }
    }

    /// Calibrates the conversion for recent stamps, and returns the current time.
    pub fn calibrate(&mut self) -> u64 {
        self.latest = Reading::take();
        let nanos = self.latest.nanos - self.first.nanos;
        let stamps = self.latest.stamp - self.first.stamp;
        self.nanos_per_stamp = nanos as f64 / stamps.max(1) as f64;
        self.time(self.latest.stamp as u64)
    }

    #[inline(always)]
    pub fn time(&self, stamp: u64) -> u64 {
        let since = (stamp as i64 - self.latest.stamp) as f64 * self.nanos_per_stamp;
        (self.latest.nanos + since as i64 - self.origin).max(0) as u64
    }
}

/// Reads the monotonic clock, in nanoseconds. NTP corrects its rate, but never makes it jump.
#[inline(always)]
fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[cfg(not(feature = "mpi"))]
fn origin() -> i64 {
    now() as i64
}

/// Finds what this rank's clock showed when rank 0 started the trace. Collective over the job.
///
/// Rank 0 reads its clock between this rank's request and the reply, which bounds the clocks'
/// offset.
#[cfg(feature = "mpi")]
fn origin() -> i64 {
    use mpi::traits::*;
    const ROUNDS: usize = 8;

    let job = mpi::topology::SimpleCommunicator::world();
    let read = || now() as i64;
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
            least = least.max(asked - theirs);
            most = most.min(read() - theirs);
        }
    }
    let mut start = read();
    first.broadcast_into(&mut start);
    // If the bounds allow an offset of zero, the ranks probably share a clock, and zero is exact.
    start + if (least..=most).contains(&0) { 0 } else { least.midpoint(most) }
}
