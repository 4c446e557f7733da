//! The dependences among a block's statements, and the segments of it that run side by side.

use crate::analysis::{Analysis, Dependence, EffectSummary, Runner, conflicts};
use crate::plan::{Block, Statement, StatementId, StatementKind};
use crate::types::Type;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

/// A block is scheduled in windows of this many statements. The runtime has one bit for each
/// statement of a window, and comparing all pairs within windows takes time linear in the block.
const WINDOW: usize = 64;

/// Consecutive statements of one block that run side by side.
#[derive(Debug)]
pub struct Segment {
    /// Their positions in the block.
    pub statements: Range<usize>,
    pub shape: Shape,
    /// One of them calls a recursive flow.
    pub is_recursive: bool,
    /// The block is a `parallel`, so the user has asked for the overlap.
    pub is_explicit: bool,
}

/// Positions in a shape count from the segment's first statement.
#[derive(Debug)]
pub enum Shape {
    /// Chains of statements that are independent of each other, and that any thread may run.
    Row(Vec<Range<usize>>),
    /// A dependence graph, with one node for each statement.
    Graph(Vec<GraphNode>),
}

#[derive(Debug)]
pub struct GraphNode {
    pub runner: Runner,
    /// The nodes that must finish first.
    pub after: Vec<usize>,
}

/// Consecutive statements of a block.
pub enum Stretch<'a> {
    InOrder(&'a [Statement]),
    SideBySide(&'a [Statement], &'a Segment),
}

/// Why a statement waits for earlier ones of its block.
#[derive(Debug)]
pub enum Wait {
    /// It has a global effect, so it waits for all of them.
    ForAll,
    ForSome(BTreeSet<WaitReason>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitReason {
    Data(Dependence),
    /// It reads a Rust value that an earlier global effect may change through a shared reference.
    InteriorMutation,
    /// An earlier `fail` may be there to guard it.
    Guard,
    /// An arc of its `parallel` leads to it.
    Arc,
    /// Nothing runs beside an ensemble.
    Ensemble,
    /// Nothing runs beside a step that sets up its process.
    SetUp,
    /// An earlier node of its `parallel` needs the main thread too.
    MainThread,
}

/// The segments of `block`, which has `arcs` if it is a `parallel`. Adds its statements to `waits`.
pub fn segments(
    analysis: Analysis,
    block: &Block,
    arcs: Option<&[(usize, usize)]>,
    waits: &mut HashMap<StatementId, Wait>,
) -> Vec<Segment> {
    // Each statement gets a bit for every one of its window from which an arc leads to it. Windows
    // run in order, so the other arcs hold anyway.
    let mut arc_masks = vec![0; block.statements.len()];
    for &(from, to) in arcs.into_iter().flatten().filter(|arc| arc.0 / WINDOW == arc.1 / WINDOW) {
        arc_masks[to] |= 1 << (from % WINDOW);
    }
    let mut segments = Vec::new();
    for (statements, start) in block.statements.chunks(WINDOW).zip((0..).step_by(WINDOW)) {
        if statements.len() > 1 {
            let window = Window::of(analysis, statements, arcs.map(|_| &arc_masks[start..]), waits);
            segments.extend(window.segments(start));
        }
    }
    segments
}

pub fn stretches<'a>(block: &'a Block, segments: &'a [Segment]) -> Vec<Stretch<'a>> {
    let mut stretches = Vec::new();
    let mut next = 0;
    for segment in segments {
        stretches.push(Stretch::InOrder(&block.statements[next..segment.statements.start]));
        stretches.push(Stretch::SideBySide(&block.statements[segment.statements.clone()], segment));
        next = segment.statements.end;
    }
    stretches.push(Stretch::InOrder(&block.statements[next..]));
    stretches
}

/// The dependence graph of one window's statements.
struct Window {
    summaries: Vec<EffectSummary>,
    /// For each statement, its direct predecessors, the latest first.
    predecessors: Vec<Vec<usize>>,
    /// For each statement, a bit for every one that it follows, directly or not.
    ancestors: Vec<u64>,
    is_explicit: bool,
}

impl Window {
    fn of(
        analysis: Analysis,
        statements: &[Statement],
        arc_masks: Option<&[u64]>,
        waits: &mut HashMap<StatementId, Wait>,
    ) -> Self {
        let is_explicit = arc_masks.is_some();
        let accesses = analysis.statement_accesses(statements);
        let rust_uses: Vec<_> =
            statements.iter().map(|statement| RustValueUse::of(analysis, statement)).collect();
        let summaries: Vec<_> =
            statements.iter().map(|statement| analysis.effects.of([statement])).collect();
        let mut predecessors = vec![Vec::new(); statements.len()];
        let mut ancestors = vec![0; statements.len()];
        for (later, second) in summaries.iter().enumerate() {
            let waits_for_all = !is_explicit && second.is_global();
            let mut reasons = Vec::new();
            for (earlier, first) in summaries[..later].iter().enumerate().rev() {
                if ancestors[later] & 1 << earlier != 0 {
                    continue;
                }
                let may_be_mutated = rust_uses[earlier] == RustValueUse::MayMutate
                    && rust_uses[later] != RustValueUse::None;
                let rules = [
                    (WaitReason::InteriorMutation, may_be_mutated && !is_explicit),
                    (WaitReason::Ensemble, first.has_ensemble || second.has_ensemble),
                    (WaitReason::SetUp, first.sets_up_process || second.sets_up_process),
                    (WaitReason::Guard, first.has_fail),
                    (
                        WaitReason::Arc,
                        arc_masks.is_some_and(|arcs| arcs[later] & 1 << earlier != 0),
                    ),
                    (
                        WaitReason::MainThread,
                        is_explicit && first.needs_main_thread && second.needs_main_thread,
                    ),
                ];
                let known = reasons.len();
                let data = conflicts(&accesses[earlier], &accesses[later]);
                reasons.extend(data.map(|(_, dependence)| WaitReason::Data(dependence)));
                reasons.extend(rules.into_iter().filter(|rule| rule.1).map(|rule| rule.0));
                // A drop may close or delete something that an earlier global effect still needs.
                let drops_too_early =
                    matches!(statements[later].kind, StatementKind::Drop(_)) && first.is_global();
                if reasons.len() > known
                    || drops_too_early
                    || waits_for_all
                    || !is_explicit && second.needs_main_thread
                {
                    predecessors[later].push(earlier);
                    ancestors[later] |= ancestors[earlier] | 1 << earlier;
                }
            }
            if waits_for_all && later > 0 {
                waits.insert(statements[later].id, Wait::ForAll);
            } else if !reasons.is_empty() {
                waits.insert(statements[later].id, Wait::ForSome(reasons.into_iter().collect()));
            }
        }
        Self { summaries, predecessors, ancestors, is_explicit }
    }

    fn follows(&self, later: usize, earlier: usize) -> bool {
        self.ancestors[later] & 1 << earlier != 0
    }

    fn heavy(&self, range: Range<usize>) -> impl Iterator<Item = usize> + Clone {
        range.filter(|&index| self.summaries[index].is_heavy)
    }

    /// A segment reaches from a heavy statement to a later one that does not follow it. Segments
    /// that overlap are merged. The window starts at `offset` in its block.
    fn segments(&self, offset: usize) -> Vec<Segment> {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for later in self.heavy(0..self.summaries.len()) {
            if let Some(mut start) =
                self.heavy(0..later).find(|&earlier| !self.follows(later, earlier))
            {
                while let Some(overlapped) = ranges.pop_if(|last| last.end > start) {
                    start = start.min(overlapped.start);
                }
                ranges.push(start..later + 1);
            }
        }
        let segment = |range: Range<usize>| Segment {
            is_recursive: self.summaries[range.clone()].iter().any(|summary| summary.is_recursive),
            is_explicit: self.is_explicit,
            shape: self.row(range.clone()).unwrap_or_else(|| self.graph(range.clone())),
            statements: offset + range.start..offset + range.end,
        };
        ranges.into_iter().map(segment).collect()
    }

    /// The statements in `range` as a row, which costs less to run than a graph, if they form one.
    fn row(&self, range: Range<usize>) -> Option<Shape> {
        if range.clone().any(|index| self.runner(index) == Runner::Owner) {
            return None;
        }
        let is_cut = |&at: &usize| {
            let before: u64 = (range.start..at).map(|index| 1 << index).sum();
            (at..range.end).all(|later| self.ancestors[later] & before == 0)
        };
        let mut chains = Vec::new();
        let mut start = range.start;
        for end in (range.start + 1..=range.end).filter(is_cut) {
            let heavy = self.heavy(start..end);
            let mut pairs = heavy.clone().zip(heavy.clone().skip(1));
            if !pairs.all(|(earlier, later)| self.follows(later, earlier)) {
                return None;
            }
            // Light statements are not worth a chain of their own, so they join the next.
            if heavy.count() > 0 {
                chains.push(start - range.start..end - range.start);
                start = end;
            }
        }
        Some(Shape::Row(chains))
    }

    fn graph(&self, range: Range<usize>) -> Shape {
        let node = |index: usize| {
            let after = self.predecessors[index].iter().rev();
            let after = after.filter_map(|earlier| earlier.checked_sub(range.start)).collect();
            GraphNode { runner: self.runner(index), after }
        };
        Shape::Graph(range.clone().map(node).collect())
    }

    fn runner(&self, index: usize) -> Runner {
        self.summaries[index].runner(self.is_explicit)
    }
}

/// How a statement uses values of the user's own Rust types.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RustValueUse {
    None,
    Reads,
    /// A global effect gets one, and may change it even through a shared reference.
    MayMutate,
}

impl RustValueUse {
    fn of(Analysis { plan, effects, .. }: Analysis, statement: &Statement) -> Self {
        let mut found = Self::None;
        statement.walk(&mut |inner| {
            let mut variables = inner.variables().into_iter();
            if variables.any(|variable| matches!(plan.variables[variable].ty, Type::Rust(_))) {
                let is_global = effects.own(inner).is_global();
                found = found.max(if is_global { Self::MayMutate } else { Self::Reads });
            }
        });
        found
    }
}
