//! Stacks for puppets and for the workflow itself.

use crate::diagnostics::failure::{Outcome, bail};
use corosensei::stack::valgrind::ValgrindStackRegistration;
use corosensei::stack::{Stack, StackPointer};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*};

/// The size of the guard region. It is wide enough that a large frame lands in it and not beyond,
/// even in a prebuilt object that has no stack probes.
const GUARD: usize = 256 << 20;
const MIN_SIZE: usize = 64 << 20;
const MAX_SIZE: usize = 1 << 30;
/// The offset between the tops of successive stacks: a page and five cache lines.
const STAGGER: usize = 4096 + 5 * 64;

/// The size that `ulimit -s` allows, within bounds. Only the pages that are touched take memory.
pub(crate) fn default_size() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for the write.
    unsafe { libc::getrlimit(libc::RLIMIT_STACK, &mut limit) };
    (limit.rlim_cur as usize).clamp(MIN_SIZE, MAX_SIZE)
}

/// The addresses of one stack. These form a list that only grows, so a signal handler can read it.
struct StackBounds {
    guard: Range<usize>,
    #[cfg_attr(not(feature = "python"), expect(dead_code))]
    usable: Range<usize>,
    next: *const StackBounds,
}

static STACKS: AtomicPtr<StackBounds> = AtomicPtr::new(null_mut());

fn add(guard: Range<usize>, usable: Range<usize>) {
    let new = Box::into_raw(Box::new(StackBounds { guard, usable, next: null_mut() }));
    let _ = STACKS.fetch_update(Release, Relaxed, |first| {
        // SAFETY: no other thread sees the new entry until this update succeeds.
        unsafe { (*new).next = first };
        Some(new)
    });
}

fn all_stacks() -> impl Iterator<Item = &'static StackBounds> {
    // SAFETY: entries are never freed, nor changed once they are in the list.
    let entry = |entry: *const StackBounds| unsafe { entry.as_ref() };
    std::iter::successors(entry(STACKS.load(Acquire)), move |stack| entry(stack.next))
}

/// Adds the stack that the system has given to this thread, which never ends.
pub(crate) fn add_this_thread() {
    let mut start = null_mut();
    let mut size = 0;
    let mut guard = 0;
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

/// Whether a fault at `address` is a stack overflow. A signal handler may call this.
pub(crate) fn is_in_guard(address: usize) -> bool {
    all_stacks().any(|stack| stack.guard.contains(&address))
}

/// The stack that the caller is on.
#[cfg(feature = "python")]
pub(crate) fn current() -> Option<Range<usize>> {
    let here = 0_u8;
    let here = std::hint::black_box(&raw const here) as usize;
    all_stacks().map(|stack| stack.usable.clone()).find(|usable| usable.contains(&here))
}

/// A stack that is never unmapped, since a puppet's arrays may be on it.
pub(crate) struct GuardedStack {
    usable: Range<usize>,
    _known_to_valgrind: ValgrindStackRegistration,
}

impl GuardedStack {
    pub fn new(size: usize) -> Outcome<Self> {
        // The sizes are staggered, since equally aligned stack tops would compete for the same
        // cache sets.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let size = size.next_multiple_of(1 << 16) + MADE.fetch_add(1, Relaxed) % 256 * STAGGER;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        // SAFETY: the mapping is new, and only its part above the guard is made accessible.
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

// SAFETY: `base` and `limit` are aligned, and bound a permanent mapping that starts with a guard.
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
