//! Stacks for puppets and for the workflow itself.

use crate::failure::{Outcome, bail};
use corosensei::stack::valgrind::ValgrindStackRegistration;
use corosensei::stack::{Stack, StackPointer};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Wide enough that a large frame of a prebuilt object lands in it, and not beyond.
pub(crate) const GUARD: usize = 256 << 20;
const LEAST: usize = 64 << 20;
const UNLIMITED: usize = 1 << 30;
/// A page and five cache lines.
const STAGGER: usize = 4096 + 5 * 64;

/// What `ulimit -s` allows, within bounds. Only the pages that are touched take memory.
pub(crate) fn default_size() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: a valid place for the answer.
    unsafe { libc::getrlimit(libc::RLIMIT_STACK, &mut limit) };
    (limit.rlim_cur as usize).clamp(LEAST, UNLIMITED)
}

/// A stack that is never unmapped, since a puppet's arrays may be on it.
pub(crate) struct GuardedStack {
    usable: Range<usize>,
    _known_to_valgrind: ValgrindStackRegistration,
}

impl GuardedStack {
    pub fn new(size: usize) -> Outcome<Self> {
        // Tops that were all aligned alike would fight for the same few places in the cache.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let size = size.next_multiple_of(1 << 16) + MADE.fetch_add(1, Relaxed) % 256 * STAGGER;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        // SAFETY: a new mapping, of which the upper part is opened.
        let start = unsafe {
            let guard = libc::mmap(null_mut(), GUARD + size, libc::PROT_NONE, flags, -1, 0);
            let start = guard.wrapping_byte_add(GUARD);
            let access = libc::PROT_READ | libc::PROT_WRITE;
            if guard == libc::MAP_FAILED || libc::mprotect(start, size, access) != 0 {
                bail!(
                    "cannot map a stack of {} MiB: {}",
                    size >> 20,
                    std::io::Error::last_os_error()
                );
            }
            start
        };
        let _known_to_valgrind = ValgrindStackRegistration::new(start.cast(), size);
        Ok(Self { usable: start as usize..start as usize + size, _known_to_valgrind })
    }

    /// The part of this stack below `address`, if that has at least `size` bytes.
    pub fn below(mut self, address: usize, size: usize) -> Option<Self> {
        self.usable.end = address / 64 * 64;
        (self.usable.len() >= size).then_some(self)
    }

    pub fn usable(&self) -> Range<usize> {
        self.usable.clone()
    }
}

// SAFETY: the aligned bounds of a mapping that starts with a guard.
unsafe impl Stack for GuardedStack {
    #[inline]
    fn base(&self) -> StackPointer {
        StackPointer::new(self.usable.end).expect("a mapping is not at 0")
    }

    #[inline]
    fn limit(&self) -> StackPointer {
        StackPointer::new(self.usable.start - GUARD).expect("a mapping is not at 0")
    }
}
