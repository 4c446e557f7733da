//! How a construct calls for helpers, and what its thread does while it waits for them.
//!
//! A thread that waits helps only with work that comes before its own next statement. Later work
//! might never end, and would then keep that statement from running and from failing first.

use super::pool::{self, nested, nesting};
use crate::ordered_output::Order;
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
    order: *const Order<'static>,
    position: i64,
    /// The loop that waits is ours and rests by itself, which rayon's does only if it finds no job.
    is_polling: bool,
}

thread_local! {
    static AWAITED: Cell<Option<Awaited>> = const { Cell::new(None) };
    static HAS_HELPED: Cell<bool> = const { Cell::new(false) };
}

fn awaiting<T>(order: &Order, position: i64, is_polling: bool, wait: impl FnOnce() -> T) -> T {
    let order = std::ptr::from_ref(order).cast();
    let outer = AWAITED.replace(Some(Awaited { order, position, is_polling }));
    let result = wait();
    AWAITED.set(outer);
    result
}

/// Whether this thread may take any task of `order`.
fn may_help(order: &Order) -> bool {
    AWAITED.get().is_none_or(|awaited| match std::ptr::addr_eq(order, awaited.order) {
        true => awaited.position == END,
        false => order.is_within(awaited.order, awaited.position),
    })
}

/// Whether this thread may take any task at all.
pub(super) fn may_help_anyone() -> bool {
    // SAFETY: `awaiting` has borrowed the order, further down this thread's stack.
    let is_outermost = |awaited: Awaited| unsafe { &*awaited.order }.is_outermost();
    AWAITED.get().is_none_or(|awaited| awaited.position == END && is_outermost(awaited))
}

/// The means to call for helpers while a construct runs.
#[derive(Clone, Copy)]
pub(super) struct TaskScope<'a, 'scope>(Option<(&'a Scope<'scope>, &'a Calls<'scope>)>);

/// A construct, and how many of its calls for a helper are open.
#[derive(Clone)]
struct Calls<'scope> {
    order: &'scope Order<'scope>,
    open: Arc<AtomicUsize>,
}

impl<'scope> TaskScope<'_, 'scope> {
    /// Nobody to call.
    pub const ALONE: Self = Self(None);

    /// Lets a worker run `help`. If none does, the owner will, at the end of [`with_task_scope`].
    pub fn recruit(self, help: impl FnOnce(TaskScope<'_, 'scope>) + Send + 'scope) {
        if let Some((scope, calls)) = self.0 {
            calls.open.fetch_add(1, Relaxed);
            calls.clone().post(scope, (rayon_core::current_thread_index(), nesting()), help);
        }
    }
}

impl<'scope> Calls<'scope> {
    /// `origin` is the thread that called, and its nesting.
    fn post(
        self,
        scope: &Scope<'scope>,
        origin: (Option<usize>, u32),
        help: impl FnOnce(TaskScope<'_, 'scope>) + Send + 'scope,
    ) {
        scope.spawn(move |scope| {
            if !may_help(self.order) {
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
            self.open.fetch_sub(1, Relaxed);
            HAS_HELPED.set(true);
        });
    }
}

/// Runs `owner` on this thread, then waits for every helper that was recruited for `order`.
pub(super) fn with_task_scope<'scope>(
    order: &'scope Order,
    owner: impl FnOnce(TaskScope<'_, 'scope>),
) {
    let Some(pool) = pool::pool() else { return owner(TaskScope::ALONE) };
    let lead = |scope: &Scope<'scope>| {
        let calls = Calls { order, open: Arc::default() };
        owner(TaskScope(Some((scope, &calls))));
        // It is returned, to last through the scope's own wait.
        let wait = (calls.open.load(Relaxed) > 0).then(|| trace::wait(Wait::Threads));
        // rayon would sleep at once. By the time it woke, the helpers would have gone to sleep too.
        let start = Instant::now();
        awaiting(order, END, true, || {
            while calls.open.load(Relaxed) > 0 && start.elapsed() < SPIN {
                rayon_core::yield_now();
            }
        });
        wait
    };
    nested(nesting() + 1, || awaiting(order, END, false, || drop(pool.in_place_scope(lead))));
}

/// If the spare thread is free, runs `help` on it and `owner` here, and waits for both.
pub(super) fn with_spare(help: impl FnOnce() + Send, owner: impl FnOnce()) -> bool {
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

/// Waits for a condition whose maker unparks this thread, and meanwhile helps the tasks of `order`
/// before `position`. rayon has no such wait, and does not unpark us for new work; hence the time limit.
pub(crate) fn help_until(
    what: Wait,
    order: &Order,
    position: i64,
    mut condition: impl FnMut() -> bool,
) {
    let _wait = trace::wait(what);
    let mut idle_since = Instant::now();
    while !condition() {
        HAS_HELPED.set(false);
        awaiting(order, position, true, rayon_core::yield_now);
        if HAS_HELPED.get() {
            idle_since = Instant::now();
        } else if idle_since.elapsed() > SPIN {
            std::thread::park_timeout((idle_since.elapsed() / 8).min(Duration::from_millis(20)));
        }
    }
}
