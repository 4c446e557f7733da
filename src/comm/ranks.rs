//! Sets of ranks, kept as ranges of consecutive ranks, so that a large set costs no more than a small one.

use std::collections::BTreeMap;
use std::ops::Range;

/// Ranks in an order, in which each has a position.
#[derive(Clone, Default)]
pub struct RankSet(pub Vec<Range<usize>>);

impl RankSet {
    pub fn of(run: Range<usize>) -> Self {
        Self(vec![run])
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(Range::clone)
    }

    pub fn position(&self, rank: usize) -> Option<usize> {
        let at = self.0.iter().position(|run| run.contains(&rank))?;
        Some(self.0[..at].iter().map(Range::len).sum::<usize>() + rank - self.0[at].start)
    }

    /// The children of a node in a binomial broadcast tree over these ranks. The root is outside the
    /// set and passes 0 for `informed`; the rank at position `p` passes `p + 1`.
    pub fn next_after(&self, informed: usize) -> impl Iterator<Item = usize> {
        let steps =
            std::iter::successors(Some((informed + 1).next_power_of_two()), |step| Some(2 * step));
        steps.map_while(move |step| self.iter().nth(informed + step - 1))
    }
}

/// Ranks that have nothing to do.
#[derive(Default)]
pub struct IdleRanks {
    /// The end of each range, by its start.
    runs: BTreeMap<usize, usize>,
    pub count: usize,
}

impl IdleRanks {
    pub fn give(&mut self, mut run: Range<usize>) {
        self.count += run.len();
        run.end = self.runs.remove(&run.end).unwrap_or(run.end);
        match self.runs.range_mut(..run.start).next_back() {
            Some((_, end)) if *end == run.start => *end = run.end,
            _ => drop(self.runs.insert(run.start, run.end)),
        }
    }

    /// Removes and returns the lowest ranks, `count` at most.
    pub fn take(&mut self, mut count: usize) -> RankSet {
        let mut taken = Vec::new();
        while count > 0
            && let Some((start, end)) = self.runs.pop_first()
        {
            let run = start..end.min(start + count);
            self.runs.extend((run.end < end).then_some((run.end, end)));
            count -= run.len();
            self.count -= run.len();
            taken.push(run);
        }
        RankSet(taken)
    }
}
