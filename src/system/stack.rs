//! Stacks for puppets and for the workflow itself.

use crate::diagnostics::failure::{Outcome, bail};
use corosensei::stack::valgrind::ValgrindStackRegistration;
use corosensei::stack::{Stack, StackPointer};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*};

/// Wide enough that a large frame of a prebuilt object lands in it, and not beyond.
const GUARD: usize = 256 << 20;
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

/// A stack that we know of. They form a list that only grows, so a signal handler can read it.
struct Known {
    guard: Range<usize>,
    #[cfg_attr(not(feature = "python"), expect(dead_code))]
    usable: Range<usize>,
    next: *const Known,
}

static KNOWN: AtomicPtr<Known> = AtomicPtr::new(null_mut());

fn add(guard: Range<usize>, usable: Range<usize>) {
    let new = Box::into_raw(Box::new(Known { guard, usable, next: null_mut() }));
    let _ = KNOWN.fetch_update(Release, Relaxed, |first| {
        // SAFETY: no other thread sees the new entry until this update succeeds.
        unsafe { (*new).next = first };
        Some(new)
    });
}

fn known() -> impl Iterator<Item = &'static Known> {
    // SAFETY: entries are never freed, nor changed once they are in the list.
    let entry = |entry: *const Known| unsafe { entry.as_ref() };
    std::iter::successors(entry(KNOWN.load(Acquire)), move |known| entry(known.next))
}

/// Adds the stack that the system has given to this thread, which never ends.
pub(crate) fn add_this_thread() {
    let (mut start, mut size, mut guard) = (null_mut(), 0, 0);
    // SAFETY: the attributes are read only if they were filled in, and then destroyed.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) != 0 {
            return;
        }
        libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
        libc::pthread_attr_getguardsize(&attributes, &mut guard);
        libc::pthread_attr_destroy(&mut attributes);
    }
    let start = start as usize;
    add(start - guard..start, start..start + size);
}

/// Whether a fault at `address` is a stack overflow. A signal handler may ask.
pub(crate) fn is_in_guard(address: usize) -> bool {
    known().any(|stack| stack.guard.contains(&address))
}

/// The stack that the caller is on.
#[cfg(feature = "python")]
pub(crate) fn current() -> Option<Range<usize>> {
    let here = 0_u8;
    let here = std::hint::black_box(&raw const here) as usize;
    known().map(|stack| stack.usable.clone()).find(|usable| usable.contains(&here))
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
        let usable = start as usize..start as usize + size;
        add(usable.start - GUARD..usable.start, usable.clone());
        Ok(Self { usable, _known_to_valgrind })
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
