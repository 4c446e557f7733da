//! The worker threads: a rayon pool that includes the main thread, started at first need.

use rayon_core::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use std::cell::Cell;
use std::os::unix::thread::JoinHandleExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

// Both counts are set before any worker starts, so they need no ordering.
/// The threads that compute, the main one included.
static THREADS: AtomicUsize = AtomicUsize::new(1);
/// The computing threads, and those that only wait for steps on other ranks.
static POOL_SIZE: AtomicUsize = AtomicUsize::new(1);
static POOL: OnceLock<Option<ThreadPool>> = OnceLock::new();
static SPARE: OnceLock<Option<ThreadPool>> = OnceLock::new();

/// Work shorter than this, in nanoseconds, is done before a sleeping worker could help.
pub(super) const WORTH_WAKING: u64 = 10_000;
/// A step shorter than this is done before another rank could help.
const WORTH_SENDING: u64 = 200_000;
/// The most single steps that run on other ranks at once.
const MAX_REMOTE_STEPS: usize = 64;
/// Constructs nested deeper than this in one task run in place: idle workers find enough above them.
const MAX_NESTING: u32 = 6;
/// The nesting that marks work under [`in_order`], which may not even go to other ranks.
const IN_ORDER: u32 = 1 << 16;

thread_local! {
    static NESTING: Cell<u32> = const { Cell::new(0) };
}

/// Sets the number of threads, the main one included, and of the ranks that take steps.
pub(crate) fn configure(threads: usize, ranks: usize) {
    THREADS.store(threads, Relaxed);
    POOL_SIZE.store(threads + ranks.min(MAX_REMOTE_STEPS), Relaxed);
}

/// How many threads are of use to steps that take `nanos` each, and can move.
pub(super) fn width(nanos: u64) -> usize {
    match nanos {
        _ if NESTING.get() >= MAX_NESTING => 1,
        WORTH_SENDING.. => POOL_SIZE.load(Relaxed),
        _ => threads(),
    }
}

#[inline(always)]
pub(crate) fn threads() -> usize {
    THREADS.load(Relaxed)
}

/// Whether a construct that starts here may use other threads.
#[inline(always)]
pub(super) fn may_spread() -> bool {
    POOL_SIZE.load(Relaxed) > 1 && NESTING.get() < MAX_NESTING
}

/// How many constructs with helpers this thread is in.
pub(super) fn nesting() -> u32 {
    NESTING.get()
}

fn start(threads: usize, includes_this: bool) -> Result<ThreadPool, ThreadPoolBuildError> {
    let builder = ThreadPoolBuilder::new().num_threads(threads);
    if includes_this { builder.use_current_thread() } else { builder }
        .start_handler(|_| crate::system::signals::register_thread())
        .spawn_handler(|worker| {
            let builder =
                std::thread::Builder::new().stack_size(crate::system::stack::default_size());
            builder.spawn(|| worker.run()).map(|thread| move_off_this_core(thread.as_pthread_t()))
        })
        .build()
}

/// The pool, or none if its threads cannot be started.
pub(super) fn pool() -> Option<&'static ThreadPool> {
    let build = || {
        start(POOL_SIZE.load(Relaxed), true)
            .inspect_err(|error| {
                crate::diagnostics::status::warn(format_args!("running on one thread: {error}"));
                configure(1, 0);
            })
            .ok()
    };
    POOL.get_or_init(build).as_ref()
}

/// One more thread. It runs while the owner of a graph has to stay free for a pinned statement.
pub(super) fn spare() -> Option<&'static ThreadPool> {
    SPARE.get_or_init(|| start(1, false).ok()).as_ref()
}

/// Lets the main thread change its working directory without changing that of the workers.
pub(crate) fn unshare_working_directory() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        // A thread that started later would share the main thread's directory.
        if POOL_SIZE.load(Relaxed) > 1 && pool().is_some() {
            spare();
        }
        // SAFETY: `unshare` takes no pointer, and affects only the calling thread.
        on_every_worker(|| _ = unsafe { libc::unshare(libc::CLONE_FS) });
    });
}

/// Has each worker that exists run `change`. Later ones inherit what the main thread has.
pub(crate) fn on_every_worker(change: impl Fn() + Sync) {
    if let Some(Some(pool)) = POOL.get() {
        pool.broadcast(|worker| (worker.index() > 0).then(&change));
    }
    if let Some(Some(spare)) = SPARE.get() {
        spare.broadcast(|_| change());
    }
}

/// Moves a new thread off this core, where Linux may leave it waiting for milliseconds. It stays free to run anywhere.
fn move_off_this_core(thread: libc::pthread_t) {
    const SIZE: usize = size_of::<libc::cpu_set_t>();
    // SAFETY: each set has the size given, and a worker never ends, so `thread` stays valid. A call
    // that fails changes nothing.
    unsafe {
        let mut allowed = std::mem::zeroed();
        let here = libc::sched_getcpu() as usize;
        if libc::sched_getaffinity(0, SIZE, &mut allowed) == 0 && here < 8 * SIZE {
            let mut others = allowed;
            libc::CPU_CLR(here, &mut others);
            libc::pthread_setaffinity_np(thread, SIZE, &others);
            libc::pthread_setaffinity_np(thread, SIZE, &allowed);
        }
    }
}

/// Runs `task` as if inside so many constructs.
#[inline(always)]
pub(super) fn nested<T>(nesting: u32, task: impl FnOnce() -> T) -> T {
    let outer = NESTING.replace(nesting);
    let result = task();
    NESTING.set(outer);
    result
}

/// Runs `task` with every construct in it on this thread, one item after another.
pub(super) fn in_order<T>(task: impl FnOnce() -> T) -> T {
    nested(IN_ORDER, task)
}

#[inline(always)]
pub(crate) fn is_in_order() -> bool {
    NESTING.get() >= IN_ORDER
}
