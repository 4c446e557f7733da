//! Makes tasks of a loop's statements, and finds from their indices which earlier ones each follows.

use super::interval::Interval;
use super::site::Site;
use super::uses::{Part, Uses};
use crate::diagnostics::failure::Outcome;
use crate::exec::batch_queue::count;
use crate::exec::task_graph::Owner;
use std::ops::Range;
use std::time::Instant;

/// One task in this many is timed, once its time is known.
const SAMPLE_PERIOD: i64 = 13;

/// A task of fewer nanoseconds takes about as long to make and to hand over as to run.
pub(super) const WORTH_A_TASK: u64 = 1_000;

/// What the tasks so far are expected to take.
#[derive(Clone, Copy, Default)]
pub(super) struct Expected {
    nanos: u64,
    /// The tasks whose times that is the sum of, and those whose times were not known.
    known: u64,
    unknown: u64,
}

impl Expected {
    /// The mean nanoseconds of the tasks since `earlier`, if that of the `fewest` is known.
    pub fn mean_since(self, earlier: Self, fewest: u64) -> Option<u64> {
        let known = self.known - earlier.known;
        (known >= fewest).then(|| self.nanos.wrapping_sub(earlier.nanos) / known)
    }
}

/// Some statements, or some items of a loop.
pub(super) struct Task<'env> {
    run: Box<dyn Fn() -> Outcome + Send + Sync + 'env>,
    /// If it is timed, its site and its number of items.
    timed: Option<(&'static Site, u64)>,
}

impl Task<'_> {
    pub fn run(&self) -> Outcome {
        let Some((site, count)) = self.timed else { return (self.run)() };
        let start = Instant::now();
        (self.run)().map(|()| site.record(start.elapsed().as_nanos() as u64, count))
    }
}

/// How the items of an inner loop may be put together.
#[derive(Clone, Copy, PartialEq)]
pub enum Items {
    /// No item depends on another of the same run.
    Independent,
    /// They may, but the body holds no loop of tasks.
    Innermost,
    /// They may, and the body holds loops. Those overlap best if each item makes tasks of its own.
    Outer,
}

/// The tasks of a running loop. `'env` is that of the variables outside it.
pub struct Tasks<'a, 'b, 'scope, 'env> {
    owner: &'a mut Owner<'b, 'scope, Task<'env>>,
    threads: u64,
    /// For each array that the loop writes, its reads and its writes.
    arrays: Vec<[Uses; 2]>,
    /// The tasks with a `fail`, which later ones may rely on as a guard.
    guards: Uses,
    /// The array, the part and whether it is written, for each use by the next task.
    next_uses: Vec<(usize, Part, bool)>,
    next_is_guard: bool,
    /// The tasks that the compiler has proved the next one not to depend on.
    independent: Vec<Range<i64>>,
    /// The buffer for a task's predecessors.
    after: Vec<i64>,
    pub(super) expected: Expected,
}

impl<'a, 'b, 'scope, 'env> Tasks<'a, 'b, 'scope, 'env> {
    pub(super) fn new(
        owner: &'a mut Owner<'b, 'scope, Task<'env>>,
        threads: usize,
        arrays: usize,
    ) -> Self {
        Self {
            owner,
            threads: threads as u64,
            arrays: (0..arrays).map(|_| Default::default()).collect(),
            guards: Uses::default(),
            next_uses: Vec::new(),
            next_is_guard: false,
            independent: Vec::new(),
            after: Vec::new(),
            expected: Expected::default(),
        }
    }

    /// The most tasks that exist at once. A wavefront needs a row for each thread, each in several
    /// pieces for each thread.
    fn window(&self) -> u64 {
        (32 * self.threads * self.threads).clamp(1 << 10, 1 << 17)
    }

    /// The nanoseconds that a task should take, for one thread to keep all others supplied.
    pub(super) fn grain(&self) -> u64 {
        (1000 * self.threads).max(20_000)
    }

    /// Whether a task has failed, so that no more are needed.
    pub(super) fn has_failed(&self) -> bool {
        self.owner.has_failed()
    }

    /// Says that the next task reads, or `writes`, these `indices` of an array.
    #[inline(always)]
    pub fn uses(&mut self, array: usize, writes: bool, indices: &[Interval]) {
        self.add_use(array, Part::new(indices), writes);
    }

    fn add_use(&mut self, array: usize, part: Part, writes: bool) {
        let mut alike = self.next_uses.iter_mut().filter(|it| (it.0, it.2) == (array, writes));
        match alike.find_map(|(_, known, _)| Some((known.joined(&part)?, known))) {
            Some((joined, known)) => *known = joined,
            None => self.next_uses.push((array, part, writes)),
        }
    }

    /// Says that the next task has a `fail`.
    pub fn guards(&mut self) {
        self.next_is_guard = true;
    }

    /// Adds a task that runs `count` items of `site`.
    #[inline(always)]
    pub fn add(
        &mut self,
        site: &'static Site,
        count: u64,
        run: impl Fn() -> Outcome + Send + Sync + 'env,
    ) {
        self.add_boxed(site, count, Box::new(run));
    }

    fn add_boxed(
        &mut self,
        site: &'static Site,
        count: u64,
        run: Box<dyn Fn() -> Outcome + Send + Sync + 'env>,
    ) {
        let window = self.window() as i64;
        let position = self.owner.position();
        if position - self.owner.ended_before() >= window {
            self.owner.work_until(position - window + window / 16);
        }
        self.find_predecessors(position);
        let nanos = site.nanos(count);
        self.expected.nanos = self.expected.nanos.wrapping_add(nanos.unwrap_or(0));
        self.expected.known += u64::from(nanos.is_some());
        self.expected.unknown += u64::from(nanos.is_none());
        let is_timed = nanos.is_none() || position % SAMPLE_PERIOD == 0;
        let task = Task { run, timed: is_timed.then_some((site, count)) };
        self.owner.add(task, false, self.after.drain(..));
    }

    /// Fills `after` for the task at `position`, and records its uses for later ones.
    fn find_predecessors(&mut self, position: i64) {
        let Self { arrays, guards, next_uses, independent, after, .. } = self;
        let ended_before = self.owner.ended_before();
        let mut follow = |task: i64, writes: bool| {
            let is_needed = !independent.iter().any(|tasks| tasks.contains(&task));
            after.extend(is_needed.then_some(task));
            is_needed && writes
        };
        let all = Part::new(&[]);
        let is_guard = std::mem::take(&mut self.next_is_guard);
        guards.overlapping(&all, &mut |task| follow(task, is_guard));
        for &(array, part, writes) in next_uses.iter() {
            for uses in &mut arrays[array][usize::from(!writes)..] {
                uses.overlapping(&part, &mut |task| follow(task, writes));
            }
        }
        if is_guard {
            guards.add(all, position, ended_before);
        }
        for (array, part, writes) in next_uses.drain(..) {
            arrays[array][usize::from(writes)].add(part, position, ended_before);
        }
        after.sort_unstable();
        after.dedup();
    }

    /// Adds the tasks of an inner loop. `add` gets some items, and whether to make one task of them.
    /// If not, they are one item, and it adds the tasks of that one's statements.
    pub fn each(
        &mut self,
        site: &'static Site,
        mut range: Range<i64>,
        items: Items,
        add: &mut dyn FnMut(&mut Self, Range<i64>, bool) -> Outcome,
    ) -> Outcome {
        let total = count(&range);
        let (first, depth, at_first) =
            (self.owner.position(), self.independent.len(), self.expected);
        while !range.is_empty() && !self.has_failed() {
            if items == Items::Independent {
                self.independent.push(first..self.owner.position());
            }
            let together = match items {
                Items::Outer => (self.expected.mean_since(at_first, 64))
                    .and_then(|mean| (mean < 2 * WORTH_A_TASK).then_some(total)),
                _ => self.items_in_task(site, total),
            };
            let start = range.start;
            range.start = start.wrapping_add_unsigned(together.unwrap_or(1).min(count(&range)));
            let before = self.expected;
            add(self, start..range.start, together.is_some())?;
            if together.is_none() && self.expected.unknown == before.unknown {
                site.record(self.expected.nanos.wrapping_sub(before.nanos), 1);
            }
            self.independent.truncate(depth);
        }
        Ok(())
    }

    /// How many items of a run of `total` to make one task of, unless one is long enough for several.
    fn items_in_task(&self, site: &Site, total: u64) -> Option<u64> {
        // Several runs must fit into the window.
        let least = total / (self.window() / (2 * self.threads)).max(1);
        // A run is cut into four pieces for each thread, or into one if those would be very short.
        let fitting = site.items_in(self.grain());
        let few = site.items_in(6 * WORTH_A_TASK).min(total.div_ceil(self.threads));
        let size = fitting.min(total / (4 * self.threads)).max(few).max(least);
        (fitting > 0 || least > 1).then_some(size.max(1))
    }
}
