//! A lock for data that MPI calls share. Below `MPI_THREAD_MULTIPLE` it costs nothing, since threads
//! then take turns in MPI anyway.

use crate::system::sync::lock;
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

/// Whether the job has `MPI_THREAD_MULTIPLE`. It is set before any other thread calls MPI.
pub(super) static ARE_CALLS_CONCURRENT: AtomicBool = AtomicBool::new(true);

#[derive(Default)]
pub(super) struct CallLock<T> {
    mutex: Mutex<()>,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached under the mutex, or else by one thread at a time, as MPI demands.
unsafe impl<T: Send> Sync for CallLock<T> {}

pub(super) struct CallGuard<'a, T> {
    value: &'a mut T,
    _held: Option<MutexGuard<'a, ()>>,
}

impl<T> CallLock<T> {
    pub fn new(value: T) -> Self {
        Self { mutex: Mutex::new(()), value: UnsafeCell::new(value) }
    }

    /// # Safety
    /// This thread may call MPI now, and holds no other guard of this lock.
    #[inline(always)]
    pub unsafe fn lock(&self) -> CallGuard<'_, T> {
        let held = ARE_CALLS_CONCURRENT.load(Relaxed).then(|| lock(&self.mutex));
        // SAFETY: other threads wait for the mutex or may not call MPI now, and this one has no guard.
        CallGuard { value: unsafe { &mut *self.value.get() }, _held: held }
    }
}

impl<T> Deref for CallGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for CallGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value
    }
}
