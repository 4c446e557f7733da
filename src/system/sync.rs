//! Locks that ignore poisoning, and on which the crash handler does not block.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;

thread_local! {
    /// On a thread that has crashed, the function that ends the process without taking a lock.
    pub(crate) static CRASHED: Cell<Option<fn() -> !>> = const { Cell::new(None) };
}

/// Locks `mutex`. Poisoning is ignored, since a step's panic is caught before it can unwind past a
/// lock.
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
    // Another thread will release the lock in a moment, but the crashed thread may hold it itself.
    let again = |_| {
        std::thread::sleep(Duration::from_millis(1));
        try_lock(mutex)
    };
    (0..200).find_map(again).unwrap_or_else(|| end())
}
