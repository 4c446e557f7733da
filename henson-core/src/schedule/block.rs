//! The dependences among a block's statements, and the stretches of it that run side by side.

use super::access::conflicts;
use super::scheduler::Scheduler;
use crate::plan::timing::{EffectSummary, Hold, Reason, Runner, Segment, Shape};
use crate::plan::{Block, Statement, StatementKind, traits};
use crate::types::{Effect, Type};
use std::ops::Range;

/// A block is scheduled in windows of this many statements: the runtime has one bit for each,
/// and the time to compare each with each stays linear in the block's length.
const WINDOW: usize = 64;

/// The statements of one window, and which follow which.
struct Dependences {
    traits: Vec<EffectSummary>,
    /// For each statement, those that it follows through no other.
    direct: Vec<Vec<usize>>,
    /// For each statement, a bit for each that it follows, directly or not.
    follows: Vec<u64>,
    is_relaxed: bool,
}

impl Scheduler<'_> {
    pub(super) fn segments(&self, block: &mut Block, arcs: Option<&[(usize, usize)]>) {
        block.segments.clear();
        // For each statement, a bit for each of its window that an arc puts before it.
        let mut after = vec![0; block.statements.len()];
        for &(from, to) in arcs.into_iter().flatten().filter(|arc| arc.0 / WINDOW == arc.1 / WINDOW)
        {
            after[to] |= 1 << (from % WINDOW);
        }
        for (statements, start) in block.statements.chunks_mut(WINDOW).zip((0..).step_by(WINDOW)) {
            if let [alone] = statements {
                alone.hold = Hold::default();
                continue;
            }
            let dependences = self.dependences(statements, arcs.map(|_| &after[start..]));
            block.segments.extend(dependences.segments(start));
        }
    }

    /// Whether `statement` reads a value of one of Rust's other types; and if so, whether it may
    /// change one through a shared reference, as a global effect can.
    fn hidden_state(&self, statement: &Statement) -> Option<bool> {
        let mut found = None;
        statement.walk(&mut |inner| {
            let mut variables = inner.variables().into_iter();
            if variables.any(|variable| matches!(self.plan.variables[variable].ty, Type::Rust(_))) {
                found = found.max(Some(traits::own(self.plan, inner).effect == Effect::Global));
            }
        });
        found
    }

    /// It also notes in each statement why that waits.
    fn dependences(&self, statements: &mut [Statement], arcs: Option<&[u64]>) -> Dependences {
        let (prover, is_relaxed) = (self.prover(statements.iter(), false), arcs.is_some());
        let accesses: Vec<_> =
            statements.iter().map(|statement| self.accesses([statement], &prover)).collect();
        let hidden: Vec<_> =
            statements.iter().map(|statement| self.hidden_state(statement)).collect();
        let traits: Vec<_> =
            statements.iter().map(|statement| traits::of(self.plan, [statement])).collect();
        let (mut direct, mut follows) = (vec![Vec::new(); traits.len()], vec![0; traits.len()]);
        for (later, second) in traits.iter().enumerate() {
            let (is_global, mut reasons) = (second.effect == Effect::Global, Vec::new());
            let waits_for_all = !is_relaxed && is_global;
            for (earlier, first) in traits[..later].iter().enumerate().rev() {
                if follows[later] & 1 << earlier != 0 {
                    continue;
                }
                let may_be_changed = hidden[earlier] == Some(true) && hidden[later].is_some();
                let rules = [
                    (Reason::Hidden, may_be_changed && !is_relaxed && !is_global),
                    (
                        Reason::Ensemble,
                        (first.has_ensemble || second.has_ensemble) && !waits_for_all,
                    ),
                    (Reason::SetUp, (first.sets_up || second.sets_up) && !waits_for_all),
                    (Reason::Guard, first.is_guard),
                    (Reason::Arc, arcs.is_some_and(|after| after[later] & 1 << earlier != 0)),
                    (Reason::MainThread, is_relaxed && first.is_pinned && second.is_pinned),
                ];
                let before = reasons.len();
                reasons
                    .extend(conflicts(&accesses[earlier], &accesses[later]).map(|found| found.1));
                reasons.extend(rules.into_iter().filter(|rule| rule.1).map(|rule| rule.0));
                // What a drop closes or deletes, a global effect before it may still need.
                let closes = matches!(statements[later].kind, StatementKind::Drop(_))
                    && first.effect == Effect::Global;
                if reasons.len() > before
                    || closes
                    || waits_for_all
                    || !is_relaxed && second.is_pinned
                {
                    direct[later].push(earlier);
                    follows[later] |= follows[earlier] | 1 << earlier;
                }
            }
            reasons.sort();
            reasons.dedup();
            statements[later].hold = Hold { is_global: later > 0 && waits_for_all, reasons };
        }
        Dependences { traits, direct, follows, is_relaxed }
    }
}

/// A bit for each statement in `range`.
fn mask(range: Range<usize>) -> u64 {
    range.map(|index| 1 << index).sum()
}

impl Dependences {
    fn heavy(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = usize> + Clone {
        range.filter(|&index| self.traits[index].is_heavy)
    }

    /// The stretches in which heavy statements do not all follow one another.
    fn segments(&self, offset: usize) -> Vec<Segment> {
        let mut stretches: Vec<Range<usize>> = Vec::new();
        for later in self.heavy(0..self.follows.len()) {
            if let Some(mut start) =
                self.heavy(0..later).find(|earlier| self.follows[later] & 1 << earlier == 0)
            {
                while let Some(overlapped) = stretches.pop_if(|last| last.end > start) {
                    start = start.min(overlapped.start);
                }
                stretches.push(start..later + 1);
            }
        }
        let segment = |stretch: Range<usize>| Segment {
            is_recursive: stretch.clone().any(|index| self.traits[index].is_recursive),
            is_explicit: self.is_relaxed,
            shape: self
                .row(stretch.clone(), offset)
                .map_or_else(|| self.graph(stretch.clone()), Shape::Row),
            statements: offset + stretch.start..offset + stretch.end,
        };
        stretches.into_iter().map(segment).collect()
    }

    /// `stretch` as independent runs, if each is a chain that any thread may take.
    fn row(&self, stretch: Range<usize>, offset: usize) -> Option<Vec<Range<usize>>> {
        if stretch.clone().any(|index| self.traits[index].runner(self.is_relaxed) == Runner::Owner)
        {
            return None;
        }
        let is_cut = |&at: &usize| {
            (at..stretch.end).all(|later| self.follows[later] & mask(stretch.start..at) == 0)
        };
        let mut runs: Vec<Range<usize>> = Vec::new();
        let mut start = stretch.start;
        for end in (stretch.start + 1..=stretch.end).filter(is_cut) {
            if self.heavy(start..end).next().is_some() {
                runs.push(std::mem::replace(&mut start, end)..end);
            }
        }
        let is_chain = |run: &Range<usize>| {
            let heavy = self.heavy(run.clone());
            heavy
                .clone()
                .zip(heavy.skip(1))
                .all(|(earlier, later)| self.follows[later] & 1 << earlier != 0)
        };
        runs.iter()
            .all(is_chain)
            .then(|| runs.iter().map(|run| offset + run.start..offset + run.end).collect())
    }

    fn graph(&self, stretch: Range<usize>) -> Shape {
        let node = |index: usize| {
            let after = self.direct[index].iter().rev();
            let after = after.filter_map(|earlier| earlier.checked_sub(stretch.start)).collect();
            (self.traits[index].runner(self.is_relaxed), after)
        };
        Shape::Graph(stretch.clone().map(node).collect())
    }
}
