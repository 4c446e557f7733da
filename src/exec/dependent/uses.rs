//! Which earlier tasks have used a part of an array.
//!
//! Uses are listed in the order of their tasks. Neighbours in that order lie close together in the
//! array, so a search skips whole runs of them by the box around each run.

use super::interval::Interval;
use std::array::from_fn;

/// Only the first dimensions tell parts apart, and only indices below 2^31. That may order tasks
/// without need, but it makes a comparison a few instructions.
const AXES: usize = 4;
/// The uses in a run, and the runs in a run of the next level.
const RUN: usize = 16;
const LEVELS: usize = 4;

/// A box of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    start: [i32; AXES],
    end: [i32; AXES],
}

impl Part {
    /// It overlaps nothing, and adds nothing to the box around it.
    const NONE: Self = Self { start: [i32::MAX; _], end: [0; _] };

    /// The elements with these indices in the first dimensions.
    #[inline(always)]
    pub fn new(indices: &[Interval]) -> Self {
        let clamp = |index: i64| index.clamp(0, i64::from(i32::MAX - 1)) as i32;
        let axis = |axis: usize| indices.get(axis).unwrap_or(&Interval::ANY);
        Self {
            start: from_fn(|at| clamp(axis(at).least)),
            end: from_fn(|at| clamp(axis(at).most) + 1),
        }
    }

    #[inline(always)]
    pub fn overlaps(&self, other: &Self) -> bool {
        let meets = |at: usize| (self.start[at] < other.end[at]) & (other.start[at] < self.end[at]);
        (0..AXES).fold(true, |all, at| all & meets(at))
    }

    #[inline(always)]
    fn around(&self, other: &Self) -> Self {
        Self {
            start: from_fn(|at| self.start[at].min(other.start[at])),
            end: from_fn(|at| self.end[at].max(other.end[at])),
        }
    }

    /// The union of the two, if that is plainly a box.
    #[inline(always)]
    pub fn joined(&self, other: &Self) -> Option<Self> {
        let differs =
            |&at: &usize| self.start[at] != other.start[at] || self.end[at] != other.end[at];
        let touches =
            |at: usize| self.start[at] <= other.end[at] && other.start[at] <= self.end[at];
        let mut differing = (0..AXES).filter(differs);
        (differing.next().is_none_or(touches) && differing.next().is_none())
            .then(|| self.around(other))
    }

    /// Takes away the overlapping part `written`, if what is left is a box.
    fn cut(&mut self, written: &Self) {
        let sticks_out =
            |&at: &usize| self.start[at] < written.start[at] || written.end[at] < self.end[at];
        let mut axes = (0..AXES).filter(sticks_out);
        match (axes.next(), axes.next()) {
            (None, _) => *self = Self::NONE,
            (Some(at), None) if written.start[at] <= self.start[at] => {
                self.start[at] = written.end[at]
            }
            (Some(at), None) if self.end[at] <= written.end[at] => self.end[at] = written.start[at],
            _ => {}
        }
    }
}

/// The reads, or the writes, of one array.
#[derive(Default)]
pub struct Uses {
    /// The parts, and then the boxes around the runs of each level.
    levels: [Vec<Part>; LEVELS],
    /// The task of each part.
    tasks: Vec<i64>,
    /// How many were left when those that no longer count were last dropped.
    kept: usize,
}

impl Uses {
    /// Adds a use by `task`. The tasks before `ended_before` no longer count.
    pub fn add(&mut self, part: Part, task: i64, ended_before: i64) {
        if self.tasks.len() >= 2 * self.kept + RUN {
            let mut tasks = std::mem::take(&mut self.tasks);
            self.levels[1..].iter_mut().for_each(Vec::clear);
            self.kept = 0;
            for at in 0..tasks.len() {
                let part = self.levels[0][at];
                if tasks[at] >= ended_before && part != Part::NONE {
                    (self.levels[0][self.kept], tasks[self.kept]) = (part, tasks[at]);
                    self.enclose(self.kept);
                    self.kept += 1;
                }
            }
            self.levels[0].truncate(self.kept);
            tasks.truncate(self.kept);
            self.tasks = tasks;
        }
        self.levels[0].push(part);
        self.enclose(self.tasks.len());
        self.tasks.push(task);
    }

    /// Grows the boxes of the runs that hold the last part, which is at `index`.
    fn enclose(&mut self, mut index: usize) {
        let part = self.levels[0][index];
        for level in &mut self.levels[1..] {
            index /= RUN;
            match level.get_mut(index) {
                Some(around) => *around = around.around(&part),
                None => level.push(part),
            }
        }
    }

    /// Tells `follow` each task that uses some of `part`. If it answers true, then the new task
    /// writes `part` after that one, so later tasks need only look at the new one there.
    #[inline]
    pub fn overlapping(&mut self, part: &Part, follow: &mut impl FnMut(i64) -> bool) {
        let top = self.levels.iter().position(|level| level.len() <= RUN).unwrap_or(LEVELS - 1);
        self.search(top, 0..self.levels[top].len(), part, follow);
    }

    fn search(
        &mut self,
        level: usize,
        run: std::ops::Range<usize>,
        part: &Part,
        follow: &mut impl FnMut(i64) -> bool,
    ) {
        if level == 0 {
            for (used, &task) in self.levels[0][run.clone()].iter_mut().zip(&self.tasks[run]) {
                if used.overlaps(part) && follow(task) {
                    used.cut(part);
                }
            }
            return;
        }
        for index in run {
            if self.levels[level][index].overlaps(part) {
                let end = self.levels[level - 1].len().min((index + 1) * RUN);
                self.search(level - 1, index * RUN..end, part, follow);
            }
        }
    }
}
