//! What the threads of a graph share, and how each runs a task and finds its next.

use super::node::Task;
use super::seats::Seats;
use crate::diagnostics::failure::Outcome;
use crate::exec::task_scope::{END, TaskScope};
use crate::exec::unwind::abort_on_panic;
use crate::ordered_output::{Log, Sequencer};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::*};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long a helper waits for a task before it returns to the pool.
const LINGER: Duration = Duration::from_micros(5);

/// The position before which all tasks have ended. One thread at a time moves it.
#[repr(align(128))]
pub struct Oldest(pub AtomicI64);

/// A task's work, with the position that a queue's entry for its node may no longer have.
pub type Work<T> = (i64, T);

pub struct Graph<'a, T> {
    pub run: &'a (dyn Fn(&T) -> Outcome + Sync),
    pub seats: Seats<Work<T>>,
    pub oldest: &'a Oldest,
    /// The tasks after this position are ended without being run, since that one has failed. A
    /// successor sees the change through its node, and to other tasks it only saves work.
    pub last: AtomicI64,
    pub owner: Thread,
    /// While the owner waits: the position that the oldest must reach for it to go on. Else [`END`].
    pub awaited: AtomicI64,
    /// All tasks have ended, and no more will come. It only saves the helpers their wait.
    pub is_over: AtomicBool,
    pub sequencer: Sequencer<'a>,
}

/// A task that this thread is to run.
pub struct Taken<'a, T>(Task<Work<T>>, &'a T);

pub fn take<'a, T>(mut task: Task<Work<T>>, is_pinned: bool) -> Option<Taken<'a, T>> {
    let (position, work) = task.take(is_pinned)?;
    task.position = *position;
    Some(Taken(task, work))
}

impl<'a, T: Send + Sync> Graph<'a, T> {
    pub fn oldest(&self) -> i64 {
        self.oldest.0.load(SeqCst)
    }

    /// Wakes the owner if it waits for no more than `position`.
    fn wake_owner(&self, position: i64) {
        if self.awaited.load(SeqCst) <= position {
            self.owner.unpark();
        }
    }

    /// Queues a ready task, and sees that a thread comes for it.
    fn offer<'s>(&'s self, scope: TaskScope<'_, 's>, seat: usize, task: Task<Work<T>>) {
        self.seats.push(seat, task);
        self.wake_owner(END - 1);
        self.recruit(scope);
    }

    pub fn recruit<'s>(&'s self, scope: TaskScope<'_, 's>) {
        if let Some(seat) = self.seats.occupy() {
            scope.spawn(move |scope| self.help(scope, seat));
        }
    }

    pub fn pop(&self, seat: usize, limit: i64) -> Option<Taken<'a, T>> {
        std::iter::from_fn(|| self.seats.pop(seat, limit)).find_map(|task| take(task, false))
    }

    fn help<'s>(&'s self, scope: TaskScope<'_, 's>, seat: usize) {
        // The owner finds the same tasks in its own loop, which also adds new ones.
        if thread::current().id() == self.owner.id() {
            return self.seats.leave(seat);
        }
        let mut idle_since = Instant::now();
        while !self.is_over.load(Relaxed) && idle_since.elapsed() < LINGER {
            if self.work(scope, seat) {
                idle_since = Instant::now();
            }
        }
        self.seats.leave(seat);
        if !self.is_over.load(Relaxed) && self.seats.queued() > 0 {
            self.recruit(scope);
        }
    }

    /// Runs tasks until none is queued, and returns whether there were any.
    pub fn work<'s>(&'s self, scope: TaskScope<'_, 's>, seat: usize) -> bool {
        let mut next = self.pop(seat, END);
        let has_worked = next.is_some();
        while let Some(task) = next {
            next = self.perform(scope, seat, task, END, false).or_else(|| self.pop(seat, END));
        }
        has_worked
    }

    /// Runs and ends a task, and takes the one before `limit` that this thread should run next.
    /// With a limit, the caller must see to the oldest task before it takes any other.
    pub fn perform<'s>(
        &'s self,
        scope: TaskScope<'_, 's>,
        seat: usize,
        Taken(task, work): Taken<T>,
        limit: i64,
        is_in_turn: bool,
    ) -> Option<Taken<'a, T>> {
        let position = task.position;
        task.prefetch_successors();
        if position <= self.last.load(Relaxed) {
            let mut log = Log::default();
            let body = || abort_on_panic(|| (self.run)(work));
            let outcome = match is_in_turn {
                // SAFETY: the caller has seen all earlier tasks end, and has passed on their output.
                true => unsafe { self.sequencer.run_in_turn(body) },
                false => self.sequencer.run(position, false, &mut log, body),
            };
            if !self.sequencer.finish_if_needed(position, &mut log, outcome) {
                self.last.fetch_min(position, Relaxed);
            }
        }
        let mut kept = None;
        let oldest = task.end(|ready| match kept {
            _ if ready.is_pinned() => self.wake_owner(END - 1),
            None if ready.position < limit => kept = Some(ready),
            _ => self.offer(scope, seat, ready),
        });
        if let Some(oldest) = oldest {
            self.oldest.0.fetch_max(oldest.position, SeqCst);
            if self.sequencer.has_received() && self.sequencer.catch_up().is_err() {
                self.last.fetch_min(position, Relaxed);
            }
            self.wake_owner(oldest.position);
            if oldest.position < limit
                && let Some(taken) = take(oldest, false)
            {
                let other = kept.filter(|kept| kept.position != oldest.position);
                other.into_iter().for_each(|other| self.offer(scope, seat, other));
                return Some(taken);
            }
        }
        take(kept?, false)
    }
}
