//! The worker threads: a rayon pool that includes the main thread, started at first need.

use crate::trace::{self, Wait};
use rayon_core::{Scope, ThreadPool, ThreadPoolBuilder, Yield};
use std::cell::Cell;
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

static THREADS: AtomicUsize = AtomicUsize::new(1);
/// Those, and the threads that only wait for steps on other ranks.
static REACH: AtomicUsize = AtomicUsize::new(1);
static POOL: OnceLock<Option<ThreadPool>> = OnceLock::new();

/// Work shorter than this, in nanoseconds, is done before a sleeping worker could help.
pub(super) const WORTH_WAKING: u64 = 10_000;
/// A step shorter than this is done before another rank could help.
const WORTH_SENDING: u64 = 200_000;
/// The most single steps that run on other ranks at once.
const MAX_AWAITED: usize = 64;
/// How long a thread that waits for a helper stays awake.
const SPIN: Duration = Duration::from_micros(100);
/// Constructs nested deeper than this in one task run in place: idle workers find enough above them.
const MAX_NESTING: u32 = 6;

thread_local! {
    static NESTING: Cell<u32> = const { Cell::new(0) };
}

/// Sets the number of threads, the main one included, and of the ranks that take steps.
pub(crate) fn configure(threads: usize, ranks: usize) {
    THREADS.store(threads, Relaxed);
    REACH.store(threads + ranks.min(MAX_AWAITED), Relaxed);
}

/// How many threads are of use to steps that take `nanos` each, and can move.
pub(super) fn width(nanos: u64) -> usize {
    match nanos {
        _ if NESTING.get() >= MAX_NESTING => 1,
        WORTH_SENDING.. => REACH.load(Relaxed),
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
    REACH.load(Relaxed) > 1 && NESTING.get() < MAX_NESTING
}

/// Whether this thread is in a construct that has called for helpers, so that the others may all be busy.
pub(super) fn is_nested() -> bool {
    NESTING.get() > 0
}

pub(super) fn pool() -> Option<&'static ThreadPool> {
    let start = || {
        let built = ThreadPoolBuilder::new()
            .num_threads(REACH.load(Relaxed))
            .use_current_thread()
            .start_handler(|_| crate::signals::enrol())
            .spawn_handler(|worker| {
                let builder = std::thread::Builder::new().stack_size(crate::stack::default_size());
                builder.spawn(|| worker.run()).map(|thread| nudge(thread.as_pthread_t()))
            })
            .build();
        built
            .inspect_err(|error| {
                crate::status::warn(format_args!("running on one thread: {error}"));
                configure(1, 0);
            })
            .ok()
    };
    POOL.get_or_init(start).as_ref()
}

/// Lets the main thread change its working directory without changing that of the workers.
pub(crate) fn keep_folder_apart() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    let leave = |worker: rayon_core::BroadcastContext| {
        // SAFETY: no precondition.
        (worker.index() > 0).then(|| unsafe { libc::unshare(libc::CLONE_FS) })
    };
    ONCE.call_once(|| {
        drop((REACH.load(Relaxed) > 1).then(pool).flatten().map(|pool| pool.broadcast(leave)))
    });
}

/// Moves a new thread off this core, where Linux may leave it waiting for milliseconds. It stays free to run anywhere.
fn nudge(thread: libc::pthread_t) {
    const SIZE: usize = size_of::<libc::cpu_set_t>();
    // SAFETY: sets of the size given, and a thread that never ends. A call that fails changes nothing.
    unsafe {
        let (mut allowed, here) = (std::mem::zeroed(), libc::sched_getcpu() as usize);
        if libc::sched_getaffinity(0, SIZE, &mut allowed) == 0 && here < 8 * SIZE {
            let mut others = allowed;
            libc::CPU_CLR(here, &mut others);
            libc::pthread_setaffinity_np(thread, SIZE, &others);
            libc::pthread_setaffinity_np(thread, SIZE, &allowed);
        }
    }
}

/// The means to call for helpers while a construct runs.
#[derive(Clone, Copy)]
pub(super) struct Crew<'a, 'scope>(Option<(&'a Scope<'scope>, &'a Arc<AtomicUsize>)>);

impl<'scope> Crew<'_, 'scope> {
    /// Nobody to call.
    pub const ALONE: Self = Self(None);

    /// Lets a worker run `help`. If none does, the owner will, at the end of [`with_crew`].
    pub fn recruit(self, help: impl FnOnce(Crew<'_, 'scope>) + Send + 'scope) {
        if let Some((scope, out)) = self.0 {
            let out = out.clone();
            out.fetch_add(1, Relaxed);
            // A task that another thread took is a new root, to be divided again.
            let (from, nesting) = (rayon_core::current_thread_index(), NESTING.get());
            scope.spawn(move |scope| {
                let moved = from != rayon_core::current_thread_index();
                nested(if moved { 1 } else { nesting }, || help(Crew(Some((scope, &out)))));
                out.fetch_sub(1, Relaxed);
            });
        }
    }
}

/// Runs `owner` on this thread, then waits for every helper that was recruited.
pub(super) fn with_crew<'scope>(owner: impl FnOnce(Crew<'_, 'scope>)) {
    nested(NESTING.get() + 1, || match pool() {
        Some(pool) => drop(pool.in_place_scope(|scope| {
            let out = Arc::default();
            owner(Crew(Some((scope, &out))));
            // It is returned, to last through the scope's own wait.
            let wait = (out.load(Relaxed) > 0).then(|| trace::wait(Wait::Threads));
            // rayon would sleep at once. By the time it woke, the helpers would have gone to sleep too.
            let start = Instant::now();
            while out.load(Relaxed) > 0 && start.elapsed() < SPIN {
                rayon_core::yield_now();
            }
            wait
        })),
        None => owner(Crew::ALONE),
    });
}

#[inline(always)]
fn nested<T>(nesting: u32, task: impl FnOnce() -> T) -> T {
    let outer = NESTING.replace(nesting);
    let result = task();
    NESTING.set(outer);
    result
}

/// Waits for a condition whose maker unparks this thread, and does others' work meanwhile.
/// rayon has no such wait, and does not unpark us for new work; hence the time limit.
pub(crate) fn help_until(what: Wait, mut condition: impl FnMut() -> bool) {
    let _wait = trace::wait(what);
    let mut idle_since = Instant::now();
    while !condition() {
        if rayon_core::yield_now() == Some(Yield::Executed) {
            idle_since = Instant::now();
        } else if idle_since.elapsed() > SPIN {
            std::thread::park_timeout((idle_since.elapsed() / 8).min(Duration::from_millis(20)));
        }
    }
}
