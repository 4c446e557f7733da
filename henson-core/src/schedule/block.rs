//! The dependences among a block's statements, and the segments of it that run side by side.

use crate::analysis::{Analysis, Dependence, EffectSummary, Resource, Runner, conflicts};
use crate::plan::{Block, Statement, StatementId, StatementKind};
use crate::types::Type;
use fixedbitset::FixedBitSet;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

/// A block is scheduled in windows of this many statements, one after another. Comparing all pairs
/// within windows takes time linear in the block.
const WINDOW: usize = 1024;

/// Consecutive statements of one block that run side by side.
#[derive(Debug)]
pub struct Segment {
    /// Their positions in the block.
    pub statements: Range<usize>,
    /// One for each statement. Positions in these and in `chains` count from the first.
    pub nodes: Vec<GraphNode>,
    /// If the statements form chains that are independent of each other, they are shown as those.
    pub chains: Option<Vec<Range<usize>>>,
    /// One of them calls a recursive flow.
    pub is_recursive: bool,
    /// The block is a `parallel`, so the user has asked for the overlap.
    pub is_explicit: bool,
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
    let arcs: Option<HashSet<_>> = arcs.map(|arcs| arcs.iter().copied().collect());
    let mut segments = Vec::new();
    for (statements, start) in block.statements.chunks(WINDOW).zip((0..).step_by(WINDOW)) {
        if statements.len() > 1 {
            // Windows run in order, so the arcs between them hold anyway.
            let has_arc =
                |from, to| arcs.as_ref().map(|arcs| arcs.contains(&(start + from, start + to)));
            let window = Window::of(analysis, statements, has_arc, waits);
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
    ancestors: Vec<FixedBitSet>,
    is_explicit: bool,
}

impl Window {
    /// `has_arc` answers only in a `parallel`.
    fn of(
        analysis: Analysis,
        statements: &[Statement],
        has_arc: impl Fn(usize, usize) -> Option<bool>,
        waits: &mut HashMap<StatementId, Wait>,
    ) -> Self {
        let is_explicit = has_arc(0, 0).is_some();
        let accesses = analysis.statement_accesses(statements);
        let rust_uses: Vec<_> =
            statements.iter().map(|statement| RustValueUse::of(analysis, statement)).collect();
        let summaries: Vec<_> =
            statements.iter().map(|statement| analysis.effects.of([statement])).collect();
        let mut predecessors = vec![Vec::new(); statements.len()];
        let mut ancestors = Vec::<FixedBitSet>::new();
        // For each resource, the statements so far that use it, and those that write it.
        let mut users = HashMap::<Resource, [Vec<usize>; 2]>::new();
        for (later, second) in summaries.iter().enumerate() {
            let waits_for_all = !is_explicit && second.is_global();
            let mut reasons = Vec::new();
            let mut followed = FixedBitSet::with_capacity(statements.len());
            let mut may_conflict = followed.clone();
            for (&resource, own) in &accesses[later] {
                let writes = own.iter().any(|access| access.writes);
                let users = users.entry(resource).or_default();
                may_conflict.extend(users[usize::from(!writes)].iter().copied());
                users[..=usize::from(writes)].iter_mut().for_each(|users| users.push(later));
            }
            for (earlier, first) in summaries[..later].iter().enumerate().rev() {
                if followed[earlier] {
                    continue;
                }
                let may_be_mutated = rust_uses[earlier] == RustValueUse::MayMutate
                    && rust_uses[later] != RustValueUse::None;
                let rules = [
                    (WaitReason::InteriorMutation, may_be_mutated && !is_explicit),
                    (WaitReason::Ensemble, first.has_ensemble || second.has_ensemble),
                    (WaitReason::SetUp, first.sets_up_process || second.sets_up_process),
                    (WaitReason::Guard, first.has_fail),
                    (WaitReason::Arc, has_arc(earlier, later) == Some(true)),
                    (
                        WaitReason::MainThread,
                        is_explicit && first.needs_main_thread && second.needs_main_thread,
                    ),
                ];
                let known = reasons.len();
                if may_conflict[earlier] {
                    let data = conflicts(&accesses[earlier], &accesses[later]);
                    reasons.extend(data.map(|(_, dependence)| WaitReason::Data(dependence)));
                }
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
                    followed.union_with(&ancestors[earlier]);
                    followed.insert(earlier);
                }
            }
            ancestors.push(followed);
            if waits_for_all && later > 0 {
                waits.insert(statements[later].id, Wait::ForAll);
            } else if !reasons.is_empty() {
                waits.insert(statements[later].id, Wait::ForSome(reasons.into_iter().collect()));
            }
        }
        Self { summaries, predecessors, ancestors, is_explicit }
    }

    fn follows(&self, later: usize, earlier: usize) -> bool {
        self.ancestors[later][earlier]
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
            nodes: self.graph(range.clone()),
            chains: self.chains(range.clone()),
            statements: offset + range.start..offset + range.end,
        };
        ranges.into_iter().map(segment).collect()
    }

    /// The statements in `range` as chains that any thread may run, if they form such.
    fn chains(&self, range: Range<usize>) -> Option<Vec<Range<usize>>> {
        if range.clone().any(|index| self.runner(index) == Runner::Owner) {
            return None;
        }
        let is_cut = |&at: &usize| {
            let mut arcs = (at..range.end).flat_map(|later| &self.predecessors[later]);
            arcs.all(|earlier| !(range.start..at).contains(earlier))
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
        Some(chains)
    }

    fn graph(&self, range: Range<usize>) -> Vec<GraphNode> {
        let node = |index: usize| {
            let after = self.predecessors[index].iter().rev();
            let after = after.filter_map(|earlier| earlier.checked_sub(range.start)).collect();
            GraphNode { runner: self.runner(index), after }
        };
        range.clone().map(node).collect()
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
