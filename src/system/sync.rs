//! Locks that no panic poisons, and for which the handler of a crash does not wait.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;

thread_local! {
    /// On a thread that has crashed: how to end the process with no lock.
    pub(crate) static CRASHED: Cell<Option<fn() -> !>> = const { Cell::new(None) };
}

/// Locks. Steps' panics are caught before they could poison anything.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    try_lock(mutex).unwrap_or_else(|| wait_for(mutex))
}

#[inline]
fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        attempt => attempt.ok(),
    }
}

#[cold]
fn wait_for<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let Some(end) = CRASHED.get() else {
        return mutex.lock().unwrap_or_else(PoisonError::into_inner);
    };
    // A healthy thread lets go in a moment. The crashed one may be the holder itself.
    let again = |_| (std::thread::sleep(Duration::from_millis(1)), try_lock(mutex)).1;
    (0..200).find_map(again).unwrap_or_else(|| end())
}
