//! The dependences among a block's statements, and the stretches of it that run side by side.

use super::access::conflicts;
use super::scheduler::Scheduler;
use crate::plan::timing::{Hold, Reason, Runner, Segment, Shape, Traits};
use crate::plan::{Block, Expr, Statement, StatementKind, traits};
use crate::types::{Effect, Type};
use petgraph::Direction::Incoming;
use petgraph::algo::tred::{dag_to_toposorted_adjacency_list, dag_transitive_reduction_closure};
use petgraph::graph::{DiGraph, NodeIndex};
use std::ops::Range;

/// A block is scheduled in windows of this many statements: the runtime has one bit for each,
/// and the time to compare each with each stays linear in the block's length.
const WINDOW: usize = 64;

/// The statements of one window, each with the reasons why it follows another.
struct Dependences {
    graph: DiGraph<Traits, Vec<Reason>>,
    /// For each statement, a bit for each that it follows, directly or not.
    follows: Vec<u64>,
    is_relaxed: bool,
}

impl Scheduler<'_> {
    pub(super) fn segments(&self, block: &mut Block, arcs: Option<&[(usize, usize)]>) {
        block.segments.clear();
        for (statements, start) in block.statements.chunks_mut(WINDOW).zip((0..).step_by(WINDOW)) {
            let local = |&(from, to): &(usize, usize)| {
                Some((from.checked_sub(start)?, to - start)).filter(|arc| arc.1 < WINDOW)
            };
            let arcs: Option<Vec<_>> = arcs.map(|arcs| arcs.iter().filter_map(local).collect());
            let dependences = self.dependences(statements, arcs.as_deref());
            for (index, statement) in statements.iter_mut().enumerate() {
                statement.hold = dependences.hold(index);
            }
            block.segments.extend(dependences.segments(start));
        }
    }

    /// Whether `statement` reads a value of one of Rust's other types; and if so, whether it may
    /// change one through a shared reference, as a global effect can.
    fn hidden_state(&self, statement: &Statement) -> Option<bool> {
        let mut found = None;
        statement.walk(&mut |inner| {
            let mut variables = inner.exprs().into_iter().flat_map(Expr::variables);
            if variables.any(|variable| matches!(self.plan.variables[variable].ty, Type::Rust(_))) {
                found = found.max(Some(traits::own(self.plan, inner).effect == Effect::Global));
            }
        });
        found
    }

    fn dependences(
        &self,
        statements: &[Statement],
        arcs: Option<&[(usize, usize)]>,
    ) -> Dependences {
        let prover = self.prover(statements.iter(), false);
        let accesses: Vec<_> =
            statements.iter().map(|statement| self.accesses([statement], &prover)).collect();
        let hidden: Vec<_> =
            statements.iter().map(|statement| self.hidden_state(statement)).collect();
        let mut graph = DiGraph::new();
        let nodes: Vec<_> = statements
            .iter()
            .map(|statement| graph.add_node(traits::of(self.plan, [statement])))
            .collect();
        for (earlier, later) in
            (0..nodes.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)))
        {
            let (first, second): (Traits, Traits) = (graph[nodes[earlier]], graph[nodes[later]]);
            let mut reasons: Vec<_> =
                conflicts(&accesses[earlier], &accesses[later]).map(|(_, reason)| reason).collect();
            let may_be_changed =
                arcs.is_none() && hidden[earlier] == Some(true) && hidden[later].is_some();
            reasons.extend(
                (may_be_changed && second.effect != Effect::Global).then_some(Reason::Hidden),
            );
            let follows_anyway = arcs.is_none() && second.effect == Effect::Global;
            reasons.extend(
                ((first.has_ensemble || second.has_ensemble) && !follows_anyway)
                    .then_some(Reason::Ensemble),
            );
            reasons.extend(first.is_guard.then_some(Reason::Guard));
            reasons.extend(
                arcs.is_some_and(|arcs| arcs.contains(&(earlier, later))).then_some(Reason::Arc),
            );
            reasons.extend(
                (arcs.is_some() && first.is_pinned && second.is_pinned)
                    .then_some(Reason::MainThread),
            );
            // What a drop closes or deletes, a global effect before it may still need.
            let closes = matches!(statements[later].kind, StatementKind::Drop(_))
                && first.effect == Effect::Global;
            if !reasons.is_empty()
                || closes
                || (arcs.is_none() && (second.effect == Effect::Global || second.is_pinned))
            {
                graph.add_edge(nodes[earlier], nodes[later], reasons);
            }
        }
        let (sorted, _) = dag_to_toposorted_adjacency_list::<_, u32>(&graph, &nodes);
        let (reduction, closure) = dag_transitive_reduction_closure(&sorted);
        graph.retain_edges(|graph, edge| {
            graph.edge_endpoints(edge).is_some_and(|(from, to)| {
                reduction.contains_edge(from.index() as u32, to.index() as u32)
            })
        });
        let mut follows = vec![0; nodes.len()];
        for (from, to) in closure.edge_indices().filter_map(|edge| closure.edge_endpoints(edge)) {
            follows[to as usize] |= 1 << from;
        }
        Dependences { graph, follows, is_relaxed: arcs.is_some() }
    }
}

/// A bit for each statement in `range`.
fn mask(range: Range<usize>) -> u64 {
    range.map(|index| 1 << index).sum()
}

impl Dependences {
    fn traits(&self, index: usize) -> Traits {
        self.graph[NodeIndex::new(index)]
    }

    fn hold(&self, index: usize) -> Hold {
        let mut reasons: Vec<_> = self
            .graph
            .edges_directed(NodeIndex::new(index), Incoming)
            .flat_map(|edge| edge.weight().clone())
            .collect();
        reasons.sort();
        reasons.dedup();
        Hold {
            is_global: index > 0 && !self.is_relaxed && self.traits(index).effect == Effect::Global,
            reasons,
        }
    }

    fn heavy(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = usize> + Clone {
        range.filter(|&index| self.traits(index).is_heavy)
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
            is_recursive: stretch.clone().any(|index| self.traits(index).is_recursive),
            shape: self
                .row(stretch.clone(), offset)
                .map_or_else(|| self.graph(stretch.clone()), Shape::Row),
            statements: offset + stretch.start..offset + stretch.end,
        };
        stretches.into_iter().map(segment).collect()
    }

    /// `stretch` as independent runs, if each is a chain that any thread may take.
    fn row(&self, stretch: Range<usize>, offset: usize) -> Option<Vec<Range<usize>>> {
        if stretch.clone().any(|index| self.traits(index).runner(self.is_relaxed) == Runner::Owner)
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
        let node = |index| {
            let before = self.graph.neighbors_directed(NodeIndex::new(index), Incoming);
            let mut after: Vec<_> =
                before.filter_map(|earlier| earlier.index().checked_sub(stretch.start)).collect();
            after.sort();
            (self.traits(index).runner(self.is_relaxed), after)
        };
        Shape::Graph(stretch.clone().map(node).collect())
    }
}
