//! How a construct spawns helpers, and what its thread does while it waits for them.
//!
//! A thread that waits helps only with work that comes before its own next statement. Later work
//! might never end, and would then keep that statement from running and from failing first.

use super::pool::{self, nested, nesting};
use crate::ordered_output::Sequencer;
use crate::trace::{self, Wait};
use rayon_core::{Scope, Yield};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::time::{Duration, Instant};

/// How long a thread that waits for a helper stays awake.
const SPIN: Duration = Duration::from_micros(100);
/// The position after every task.
pub(crate) const END: i64 = i64::MAX;

/// What a thread waits for: the tasks of a construct before a position.
#[derive(Clone, Copy)]
struct Awaited {
    sequencer: *const Sequencer<'static>,
    position: i64,
    /// Whether it waits in a loop of this module, which sleeps when it has nothing to do. rayon's own
    /// wait would spin on a job that this thread keeps declining.
    is_polling: bool,
}

thread_local! {
    static AWAITED: Cell<Option<Awaited>> = const { Cell::new(None) };
    /// Set whenever this thread has run a helper's job.
    static HAS_HELPED: Cell<bool> = const { Cell::new(false) };
}

fn awaiting<T>(
    sequencer: &Sequencer,
    position: i64,
    is_polling: bool,
    wait: impl FnOnce() -> T,
) -> T {
    let sequencer = std::ptr::from_ref(sequencer).cast();
    let outer = AWAITED.replace(Some(Awaited { sequencer, position, is_polling }));
    let result = wait();
    AWAITED.set(outer);
    result
}

/// Whether this thread may take any task of `sequencer`.
fn may_help(sequencer: &Sequencer) -> bool {
    AWAITED.get().is_none_or(|awaited| match std::ptr::addr_eq(sequencer, awaited.sequencer) {
        true => awaited.position == END,
        false => sequencer.is_within(awaited.sequencer, awaited.position),
    })
}

/// Whether this thread may take any task at all.
pub(super) fn may_help_anyone() -> bool {
    // SAFETY: `awaiting` has borrowed the sequencer, further down this thread's stack.
    let is_outermost = |awaited: Awaited| unsafe { &*awaited.sequencer }.is_outermost();
    AWAITED.get().is_none_or(|awaited| awaited.position == END && is_outermost(awaited))
}

/// Spawns helpers for a construct while it runs.
#[derive(Clone, Copy)]
pub(super) struct TaskScope<'a, 'scope>(Option<(&'a Scope<'scope>, &'a PendingJobs<'scope>)>);

/// A construct, and how many of its helpers' jobs have not ended. The count only decides how long the
/// owner spins, and rayon's scope does the joining, so it is `Relaxed`.
#[derive(Clone)]
struct PendingJobs<'scope> {
    sequencer: &'scope Sequencer<'scope>,
    count: Arc<AtomicUsize>,
}

impl<'scope> TaskScope<'_, 'scope> {
    /// A scope with no helpers, whose owner does all the work.
    pub const ALONE: Self = Self(None);

    pub fn is_alone(self) -> bool {
        self.0.is_none()
    }

    /// Lets a worker run `help`. If none does, the owner will, at the end of [`with_task_scope`].
    pub fn spawn(self, help: impl FnOnce(TaskScope<'_, 'scope>) + Send + 'scope) {
        if let Some((scope, jobs)) = self.0 {
            jobs.count.fetch_add(1, Relaxed);
            jobs.clone().post(scope, (rayon_core::current_thread_index(), nesting()), help);
        }
    }
}

impl<'scope> PendingJobs<'scope> {
    /// Queues `help` for a thread that may run it. `origin` is the thread that spawned it, and its nesting.
    fn post(
        self,
        scope: &Scope<'scope>,
        origin: (Option<usize>, u32),
        help: impl FnOnce(TaskScope<'_, 'scope>) + Send + 'scope,
    ) {
        scope.spawn(move |scope| {
            if !may_help(self.sequencer) {
                // rayon would give this thread the same job again, so it looks for another first.
                let is_idle = rayon_core::yield_now() != Some(Yield::Executed);
                self.post(scope, origin, help);
                if is_idle && AWAITED.get().is_some_and(|awaited| !awaited.is_polling) {
                    std::thread::sleep(SPIN);
                }
                return;
            }
            // A task that another thread took is a new root, to be divided again.
            let has_moved = origin.0 != rayon_core::current_thread_index();
            nested(if has_moved { 1 } else { origin.1 }, || help(TaskScope(Some((scope, &self)))));
            self.count.fetch_sub(1, Relaxed);
            HAS_HELPED.set(true);
        });
    }
}

/// Runs `owner` on this thread, then waits for every helper that was spawned for `sequencer`.
pub(super) fn with_task_scope<'scope>(
    sequencer: &'scope Sequencer,
    owner: impl FnOnce(TaskScope<'_, 'scope>),
) {
    let Some(pool) = pool::pool() else { return owner(TaskScope::ALONE) };
    let run_owner = |scope: &Scope<'scope>| {
        let jobs = PendingJobs { sequencer, count: Arc::default() };
        owner(TaskScope(Some((scope, &jobs))));
        // This trace event is returned, so that it also covers rayon's wait at the end of the scope.
        let wait = (jobs.count.load(Relaxed) > 0).then(|| trace::wait(Wait::Threads));
        // rayon would sleep at once. By the time it woke, the helpers would have gone to sleep too.
        let start = Instant::now();
        awaiting(sequencer, END, true, || {
            while jobs.count.load(Relaxed) > 0 && start.elapsed() < SPIN {
                rayon_core::yield_now();
            }
        });
        wait
    };
    nested(nesting() + 1, || {
        awaiting(sequencer, END, false, || drop(pool.in_place_scope(run_owner)))
    });
}

/// If the spare thread is free, runs `help` on it and `owner` here, and waits for both.
pub(super) fn with_spare(help: impl FnOnce() + Send, owner: impl FnOnce()) -> bool {
    // This is a lock: `Acquire` and `Release` order one use of the thread before the next.
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    let Some(spare) = pool::spare().filter(|_| !IS_TAKEN.swap(true, Acquire)) else { return false };
    spare.in_place_scope(|scope| {
        scope.spawn(|_| {
            nested(1, help);
            IS_TAKEN.store(false, Release);
        });
        owner();
    });
    true
}

/// Waits for `condition`, and meanwhile helps the tasks of `sequencer` before `position`. The thread
/// that makes it true unparks this one. rayon does not do that for new jobs, so each park has a time limit.
pub(crate) fn help_until(
    what: Wait,
    sequencer: &Sequencer,
    position: i64,
    mut condition: impl FnMut() -> bool,
) {
    let _wait = trace::wait(what);
    let mut idle_since = Instant::now();
    while !condition() {
        HAS_HELPED.set(false);
        awaiting(sequencer, position, true, rayon_core::yield_now);
        if HAS_HELPED.get() {
            idle_since = Instant::now();
        } else if idle_since.elapsed() > SPIN {
            std::thread::park_timeout((idle_since.elapsed() / 8).min(Duration::from_millis(20)));
        }
    }
}
