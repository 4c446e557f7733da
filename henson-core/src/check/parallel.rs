//! `parallel`: nodes, put in an order that follows their arcs and the names that they pass.

use super::checker::{Callable, Checker};
use super::mentions::names_in;
use crate::diagnostic::{Diagnostic, list};
use crate::ir;
use crate::ir::Mode;
use crate::plan::{Block, Routine, Statement, StatementKind};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

impl<'a> Checker<'a> {
    pub(super) fn parallel(&mut self, nodes: &'a [ir::Node]) {
        let span = self.body.span;
        self.distinct(nodes.iter().filter_map(|node| node.id.as_ref()));
        let arcs = self.arcs(nodes);
        let mut graph: DiGraphMap<usize, ()> =
            arcs.iter().copied().chain(self.forward_names(nodes)).collect();
        for node in 0..nodes.len() {
            graph.add_node(node);
        }
        let mut cycles = kosaraju_scc(&graph);
        cycles.retain(|nodes| nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0]));
        for mut cycle in cycles {
            cycle.sort();
            let name =
                |&node: &usize| id(&nodes[node]).unwrap_or_else(|| format!("node {}", node + 1));
            let first = &nodes[cycle[0]];
            let error = Diagnostic::new(
                first.id.as_ref().map_or(first.statement.span, |id| id.span),
                "the nodes of this `parallel` form a cycle",
            );
            self.errors.push(error.note(format!(
                "{} each wait for another of them",
                list(cycle.iter().map(name), "and")
            )));
            for &node in &cycle {
                self.set_unknown(
                    self.names_of(&nodes[node].statement).1.iter().map(String::as_str),
                );
                graph.remove_node(node);
            }
        }
        let order = stable_order(&graph);
        let node = |&node: &usize| {
            let (mut statements, ()) = self.collect(|checker| {
                checker.statements(std::slice::from_ref(&nodes[node].statement))
            });
            match statements.len() {
                1 => statements.remove(0),
                _ => Statement::new(
                    nodes[node].statement.span,
                    StatementKind::Sequence(Block::of(statements)),
                ),
            }
        };
        let block = Block::of(order.iter().map(node).collect());
        let position: HashMap<_, _> = order.iter().zip(0..).collect();
        let arcs = arcs
            .iter()
            .filter_map(|(from, to)| Some((*position.get(from)?, *position.get(to)?)))
            .collect();
        self.body.span = span;
        self.emit(StatementKind::Parallel { nodes: block, arcs });
    }

    fn arcs(&mut self, nodes: &[ir::Node]) -> Vec<(usize, usize)> {
        let mut named: HashMap<String, Vec<usize>> = HashMap::new();
        nodes.iter().enumerate().for_each(|(index, node)| {
            id(node).into_iter().for_each(|id| named.entry(id).or_default().push(index))
        });
        let mut arcs = Vec::new();
        for (to, after) in nodes
            .iter()
            .enumerate()
            .flat_map(|(to, node)| node.after.iter().map(move |after| (to, after)))
        {
            match named.get(&after.value) {
                Some(found) => arcs.extend(found.iter().map(|&from| (from, to))),
                None => {
                    let error = Diagnostic::new(
                        after.span,
                        format!("no node of this `parallel` has the id `{}`", after.value),
                    );
                    self.errors.push(self.suggest(
                        error,
                        &after.value,
                        named.keys().map(String::as_str),
                    ));
                }
            }
        }
        arcs
    }

    /// An arc to each node that uses a name which has no value yet, from the first node that sets it.
    fn forward_names(&mut self, nodes: &[ir::Node]) -> Vec<(usize, usize)> {
        let names: Vec<_> = nodes.iter().map(|node| self.names_of(&node.statement)).collect();
        let mut setters = HashMap::new();
        for (index, (_, set)) in names.iter().enumerate().rev() {
            setters.extend(set.iter().map(|name| (name, index)));
        }
        let mut arcs = Vec::new();
        for (to, (used, set)) in names.iter().enumerate() {
            let set: HashSet<_> = set.iter().collect();
            for name in used.iter().filter(|name| !set.contains(name)) {
                if let Some(&from) = setters.get(name)
                    && !self.find(name).is_some_and(|variable| self.has_value(variable))
                {
                    arcs.push((from, to));
                }
            }
        }
        arcs
    }

    /// The names that a statement seems to use, and to set.
    fn names_of(&self, statement: &ir::Statement) -> (Vec<String>, Vec<String>) {
        let (mut used, mut set) = (Vec::new(), Vec::new());
        statement.walk(&mut |statement| {
            match &statement.value {
                ir::StatementKind::Assign { targets, operator: None, .. } => {
                    set.extend(targets.iter().filter_map(ir::Expr::name).map(String::from))
                }
                ir::StatementKind::For { items, .. } => set.push(items.variable.value.clone()),
                ir::StatementKind::Call(call)
                    if let Some(routine) =
                        call.callee().and_then(|(name, _)| self.routine_named(&name.value)) =>
                {
                    let outputs = routine
                        .parameters
                        .iter()
                        .filter(|parameter| parameter.mode == Mode::Out)
                        .map(|parameter| &parameter.name);
                    set.extend(
                        outputs.chain(routine.returns.iter().map(|(name, _)| name)).cloned(),
                    );
                }
                _ => {}
            }
            statement.expr().into_iter().for_each(|expr| {
                expr.walk(&mut |expr| {
                    for name in
                        expr.name().into_iter().chain(expr.placeholders().flat_map(names_in))
                    {
                        let inputs = self
                            .routine_named(name)
                            .into_iter()
                            .flat_map(|routine| &routine.parameters);
                        let inputs = inputs.filter(|parameter| {
                            parameter.mode != Mode::Out && parameter.computed.is_none()
                        });
                        used.extend(
                            inputs.map(|parameter| parameter.name.clone()).chain([name.into()]),
                        );
                    }
                });
            });
        });
        (used, set)
    }

    fn routine_named(&self, name: &str) -> Option<&Routine> {
        if let Some(Callable::Routine(routine)) = self.callables.get(name) {
            self.plan.routines.get(*routine)
        } else {
            None
        }
    }
}

/// A node's `id`, or else the name of the one thing that it calls.
fn id(node: &ir::Node) -> Option<String> {
    let called = match &node.statement.value {
        ir::StatementKind::Call(call) | ir::StatementKind::Assign { value: call, .. } => {
            call.callee().map(|(name, _)| name)
        }
        _ => None,
    };
    node.id.clone().or(called).map(|name| name.value)
}

/// The nodes in an order that follows the edges, and else the order written.
fn stable_order(graph: &DiGraphMap<usize, ()>) -> Vec<usize> {
    let mut waiting: HashMap<_, _> = graph
        .nodes()
        .map(|node| (node, graph.neighbors_directed(node, petgraph::Incoming).count()))
        .collect();
    let mut ready: BinaryHeap<_> =
        graph.nodes().filter(|node| waiting[node] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(node)) = ready.pop() {
        order.push(node);
        for next in graph.neighbors(node) {
            if *waiting.entry(next).and_modify(|count| *count -= 1).or_default() == 0 {
                ready.push(Reverse(next));
            }
        }
    }
    order
}
