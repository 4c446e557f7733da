//! The built-in puppets: `send`, `receive` and `timer`.

use crate::comm::collective::broadcast;
use crate::diagnostics::failure::{Outcome, bail};
use crate::ordered_output;
use crate::store::Slot;
#[cfg(feature = "mpi")]
use crate::transfer::{Channel, Parcel};
use std::cmp::Ordering;
use std::sync::LazyLock;
use std::time::Instant;

/// The return code of a built-in puppet, or `None` if it yields.
type BuiltinResult = Outcome<Option<i32>>;

/// `send` sends one step for each call. When told to stop, it ends the stream if it is the `last`
/// puppet to use it.
#[cfg(feature = "mpi")]
#[inline]
pub fn send<const N: usize>(
    channel: &Channel,
    [stop, last, optional]: [bool; 3],
    parcels: impl FnOnce() -> Outcome<[Parcel<'static>; N]>,
) -> BuiltinResult {
    if stop && last {
        channel.close();
    } else if !stop && channel.wants(optional) {
        channel.send(&parcels()?)?;
    }
    Ok(Some(0))
}

/// `receive` yields after each step, and returns when the stream has ended.
#[cfg(feature = "mpi")]
#[inline]
pub fn receive(channel: &Channel, stop: bool, slots: &[Option<&Slot>]) -> BuiltinResult {
    if stop {
        slots.iter().flatten().for_each(|slot| slot.mark_stale());
    }
    Ok((stop || !channel.receive(slots, true)?).then_some(0))
}

/// A timer's total and its start, in nanoseconds. Puppets can load them as `timer_NAME` and
/// `timer_start_NAME`.
pub struct Timer(pub &'static Slot, pub &'static Slot);

fn now() -> usize {
    static EPOCH: LazyLock<(Instant, usize)> = LazyLock::new(|| {
        let since_1970 = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        (Instant::now(), since_1970.as_nanos() as usize)
    });
    EPOCH.1 + EPOCH.0.elapsed().as_nanos() as usize
}

impl Timer {
    fn value(&self) -> Outcome<usize> {
        if self.0.exists() { self.0.get() } else { Ok(0) }
    }

    fn elapsed(&self) -> Outcome<usize> {
        if !self.1.exists() {
            bail!(
                "the timer `{}` has not been started",
                self.0.name().trim_start_matches("timer_")
            );
        }
        Ok(now().saturating_sub(self.1.get()?))
    }

    /// `timer start`.
    pub fn start(&self) -> BuiltinResult {
        self.1.set(now());
        Ok(Some(0))
    }

    /// `timer stop`.
    pub fn stop(&self, increment: bool) -> BuiltinResult {
        self.0.set(self.elapsed()? + if increment { self.value()? } else { 0 });
        Ok(Some(0))
    }

    /// `timer reset`.
    pub fn reset(&self) -> BuiltinResult {
        self.0.set(0_usize);
        Ok(Some(0))
    }

    /// `timer report`.
    pub fn report(&self) -> BuiltinResult {
        ordered_output::print(format_args!("Elapsed: {}\n", clock(self.elapsed()? as u64)));
        Ok(Some(0))
    }

    /// `timer <` and the other comparisons. Returns 0 if the comparison `holds`: on this rank, or
    /// with `root` on rank 0.
    pub fn compare(&self, other: &Timer, holds: fn(Ordering) -> bool, root: bool) -> BuiltinResult {
        let holds = holds(self.value()?.cmp(&other.value()?));
        Ok(Some(i32::from(!if root { broadcast(holds) } else { holds })))
    }
}

/// Formats nanoseconds as `HH:MM:SS.microseconds`.
pub(crate) fn clock(nanos: u64) -> String {
    let seconds = nanos / 1_000_000_000;
    let micros = nanos / 1000 % 1_000_000;
    format!("{:02}:{:02}:{:02}.{micros:06}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
