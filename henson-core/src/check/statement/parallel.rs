//! `parallel`, whose nodes are put in an order that follows their arcs and the names that they
//! pass.

use crate::check::body::{BodyBuilder, CheckBlock};
use crate::check::diagnostics::Diagnostics;
use crate::check::mentions::names_in;
use crate::check::rules;
use crate::diagnostic::{Diagnostic, list};
use crate::ir::{self, Mode};
use crate::plan::{Block, Statement, StatementKind};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

/// The names that a node appears to use and to set, before it is checked.
#[derive(Default)]
struct NodeNames {
    used: Vec<String>,
    set: Vec<String>,
}

pub fn check(body: &mut BodyBuilder, nodes: &[ir::Node], check_block: CheckBlock) {
    rules::names_are_distinct(nodes.iter().filter_map(|node| node.id.as_ref()), body.errors);
    let arcs = written_arcs(nodes, body.errors);
    let names: Vec<_> = nodes.iter().map(|node| NodeNames::of(body, &node.statement)).collect();
    let mut graph: DiGraphMap<usize, ()> =
        arcs.iter().copied().chain(implied_arcs(body, &names)).collect();
    for node in 0..nodes.len() {
        graph.add_node(node);
    }
    let mut cycles = kosaraju_scc(&graph);
    cycles.retain(|nodes| nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0]));
    for mut cycle in cycles {
        cycle.sort();
        body.errors.push(cycle_error(&cycle, nodes));
        for node in cycle {
            body.set_unknown(names[node].set.iter().map(String::as_str));
            graph.remove_node(node);
        }
    }
    let order = stable_order(&graph);
    body.frames.innermost().parallels += 1;
    let check_node = |&node: &usize| {
        let written = &nodes[node].statement;
        let (mut statements, ()) =
            body.collect(|body| check_block(body, std::slice::from_ref(written)));
        match statements.len() {
            1 => statements.remove(0),
            _ => Statement::new(written.span, StatementKind::Sequence(Block::of(statements))),
        }
    };
    let block = Block::of(order.iter().map(check_node).collect());
    body.frames.innermost().parallels -= 1;
    let position: HashMap<_, _> = order.iter().zip(0..).collect();
    let arcs = arcs
        .iter()
        .filter_map(|(from, to)| Some((*position.get(from)?, *position.get(to)?)))
        .collect();
    body.code.emit(StatementKind::Parallel { nodes: block, arcs });
}

fn cycle_error(cycle: &[usize], nodes: &[ir::Node]) -> Diagnostic {
    let name = |&node: &usize| id(&nodes[node]).unwrap_or_else(|| format!("node {}", node + 1));
    let first = &nodes[cycle[0]];
    let span = first.id.as_ref().map_or(first.statement.span, |id| id.span);
    let note = format!("{} each wait for another of them", list(cycle.iter().map(name), "and"));
    Diagnostic::new(span, "the nodes of this `parallel` form a cycle").note(note)
}

/// The arcs that `after` gives.
fn written_arcs(nodes: &[ir::Node], errors: &Diagnostics) -> Vec<(usize, usize)> {
    let mut named: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        if let Some(id) = id(node) {
            named.entry(id).or_default().push(index);
        }
    }
    let mut arcs = Vec::new();
    for (to, node) in nodes.iter().enumerate() {
        for ir::Name { value: name, span } in &node.after {
            let Some(found) = named.get(name) else {
                let error = Diagnostic::new(
                    *span,
                    format!("no node of this `parallel` has the id `{name}`"),
                );
                errors.misspelt::<()>(error, name, named.keys().map(String::as_str));
                continue;
            };
            arcs.extend(found.iter().map(|&from| (from, to)));
        }
    }
    arcs
}

/// An arc to each node that uses a name which has no value yet, from the first node that sets it.
fn implied_arcs(body: &mut BodyBuilder, names: &[NodeNames]) -> Vec<(usize, usize)> {
    let mut setters = HashMap::new();
    for (index, node) in names.iter().enumerate().rev() {
        setters.extend(node.set.iter().map(|name| (name, index)));
    }
    let mut arcs = Vec::new();
    for (to, node) in names.iter().enumerate() {
        let set: HashSet<_> = node.set.iter().collect();
        for name in node.used.iter().filter(|name| !set.contains(name)) {
            if let Some(&from) = setters.get(name)
                && body.find_set(name).is_none()
            {
                arcs.push((from, to));
            }
        }
    }
    arcs
}

impl NodeNames {
    fn of(body: &BodyBuilder, node: &ir::Statement) -> Self {
        let mut names = Self::default();
        node.walk(&mut |statement| {
            names.add_set(body, statement);
            if let Some(expr) = statement.expr() {
                expr.walk(&mut |inner| names.add_used(body, inner));
            }
        });
        names
    }

    fn add_set(&mut self, body: &BodyBuilder, statement: &ir::Statement) {
        match &statement.value {
            ir::StatementKind::Assign { targets, operator: None, .. } => {
                self.set.extend(targets.iter().filter_map(ir::Expr::name).map(String::from))
            }
            ir::StatementKind::For { items, .. } => {
                self.set.extend(items.pattern.variables().iter().map(|name| name.value.clone()))
            }
            ir::StatementKind::Call(call)
                if let Some((name, _)) = call.callee()
                    && let Some(routine) = body.declarations.routine(&name.value) =>
            {
                let routine = &body.builder.plan.routines[routine];
                let outputs =
                    routine.parameters.iter().filter(|parameter| parameter.mode == Mode::Out);
                self.set.extend(outputs.map(|parameter| parameter.name.clone()));
                self.set.extend(routine.returns.iter().map(|(name, _)| name.clone()));
            }
            _ => {}
        }
    }

    /// The bare name of a routine uses the variables that are named as its inputs are.
    fn add_used(&mut self, body: &BodyBuilder, expr: &ir::Expr) {
        for name in expr.name().into_iter().chain(expr.placeholders().flat_map(names_in)) {
            if let Some(routine) = body.declarations.routine(name) {
                let parameters = body.builder.plan.routines[routine].parameters.iter();
                let inputs = parameters.filter(|parameter| {
                    parameter.mode != Mode::Out && parameter.computed.is_none()
                });
                self.used.extend(inputs.map(|parameter| parameter.name.clone()));
            }
            self.used.push(name.into());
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
