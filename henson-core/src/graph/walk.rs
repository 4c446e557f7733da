//! Goes through a plan in order, and keeps track of which nodes may have set each name.

use super::label::{self, Labels};
use super::{Arc, ArcKind, Graph, Kind, Node, NodeId};
use crate::plan::timing::{Runner, Segment, Shape};
use crate::plan::{traits, *};
use crate::types::Effect;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
use std::ops::Range;

/// A name that more nodes than this may have set has arcs from the latest only.
const MOST_WRITERS: usize = 8;

impl Graph {
    /// The graph of `plan`, and for each node the statement that it shows.
    pub fn of(plan: &Plan) -> (Self, Vec<Option<&Statement>>) {
        let mut walk = Walk {
            plan,
            nodes: Vec::new(),
            statements: Vec::new(),
            labels: Labels::default(),
            slots: plan.slots.iter().map(String::as_str).zip(plan.slots.ids()).collect(),
            writers: HashMap::new(),
            replaced: Vec::new(),
            arcs: BTreeMap::new(),
            ends: BTreeMap::new(),
        };
        let groups = plan.groups.iter().map(|group| (Kind::Group, &group.name, &group.body));
        let flows =
            plan.routines.iter().filter_map(|flow| Some((Kind::Flow, &flow.name, flow.body()?)));
        for (kind, name, body) in groups.chain(flows) {
            let label =
                if name.is_empty() { "run".into() } else { format!("{} {name}", kind.name()) };
            let node = walk.add_block(kind, label, None, 0);
            walk.nodes[node].name = name.clone();
            walk.writers.clear();
            walk.block(body, node, 0);
        }
        for (channel, [senders, receivers]) in take(&mut walk.ends) {
            for (from, to) in
                senders.iter().flat_map(|from| receivers.iter().map(move |to| (from, to)))
            {
                let values = &plan.channels[channel].values;
                let sent = match walk.statements[*from].map(|statement| &statement.kind) {
                    Some(StatementKind::Action { action: Action::Send { names, .. }, .. }) => {
                        names.clone()
                    }
                    _ => (0..values.len()).collect(),
                };
                let names = sent.into_iter().map(|value| values[value].0.clone());
                walk.arcs.insert((*from, *to, ArcKind::Transfer), names.collect());
            }
        }
        let arc = |((from, to, kind), names): (_, BTreeSet<String>)| Arc {
            from,
            to,
            kind,
            names: names.into_iter().filter(|name| !name.is_empty()).collect(),
        };
        let arcs = walk.arcs.into_iter().map(arc).collect();
        (Graph { name: plan.name.clone(), nodes: walk.nodes, arcs }, walk.statements)
    }
}

struct Walk<'a> {
    plan: &'a Plan,
    nodes: Vec<Node>,
    statements: Vec<Option<&'a Statement>>,
    labels: Labels,
    slots: HashMap<&'a str, SlotId>,
    /// The nodes whose value each name may have, at the statement at hand.
    writers: HashMap<Source, BTreeSet<NodeId>>,
    /// What each change to `writers` replaced, so that a branch can be taken back.
    replaced: Vec<Writers>,
    arcs: BTreeMap<(NodeId, NodeId, ArcKind), BTreeSet<String>>,
    /// The nodes that send on each channel, and those that receive.
    ends: BTreeMap<ChannelId, [Vec<NodeId>; 2]>,
}

type Writers = (Source, BTreeSet<NodeId>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Variable(VariableId),
    Slot(SlotId),
}

impl<'a> Walk<'a> {
    fn add_block(
        &mut self,
        kind: Kind,
        label: String,
        parent: Option<NodeId>,
        row: usize,
    ) -> NodeId {
        self.nodes.push(Node::new(kind, label, parent, row));
        self.statements.push(None);
        self.nodes.len() - 1
    }

    fn add(&mut self, statement: &'a Statement, parent: NodeId, row: usize) -> NodeId {
        let (kind, name) = label::kind(self.plan, statement);
        let effect = match statement.kind {
            StatementKind::Set { .. } => Effect::Local,
            _ => traits::own(self.plan, statement).effect,
        };
        let label = self.labels.of(self.plan, statement);
        self.nodes.push(Node { name, effect, ..Node::new(kind, label, Some(parent), row) });
        self.statements.push(Some(statement));
        self.nodes.len() - 1
    }

    /// Like the others that take a `row`: adds nodes from that row on, and returns the first free one.
    fn block(&mut self, block: &'a Block, parent: NodeId, mut row: usize) -> usize {
        let mut next = 0;
        for segment in &block.segments {
            row = self.in_order(&block.statements[next..segment.statements.start], parent, row);
            row = self.side_by_side(block, segment, parent, row);
            next = segment.statements.end;
        }
        self.in_order(&block.statements[next..], parent, row)
    }

    fn in_order(&mut self, statements: &'a [Statement], parent: NodeId, row: usize) -> usize {
        statements.iter().fold(row, |row, statement| self.statement(statement, parent, row))
    }

    fn side_by_side(
        &mut self,
        block: &'a Block,
        segment: &Segment,
        parent: NodeId,
        row: usize,
    ) -> usize {
        let mut ends = Vec::new();
        match &segment.shape {
            Shape::Row(runs) => {
                let run = |run: &Range<usize>| {
                    self.branch(|walk| {
                        ends.push(walk.in_order(&block.statements[run.clone()], parent, row))
                    })
                };
                let changes: Vec<_> = runs.iter().flat_map(run).collect();
                self.join(&[changes]);
            }
            Shape::Graph(nodes) => {
                // A light statement that waits for nothing is drawn just above its first use.
                let mut early = HashMap::<usize, (NodeId, usize)>::new();
                for (statement, (runner, after)) in
                    block.statements[segment.statements.clone()].iter().zip(nodes)
                {
                    let (start, next) = (
                        after.iter().map(|&earlier| ends[earlier]).max().unwrap_or(row),
                        self.nodes.len(),
                    );
                    for (node, row) in early
                        .iter_mut()
                        .filter(|(index, _)| after.contains(*index))
                        .map(|(_, found)| found)
                    {
                        *row = (start - 1).min(*row);
                        self.nodes[*node].row = *row;
                    }
                    ends.push(self.statement(statement, parent, start));
                    if *runner == Runner::Finder && after.is_empty() && self.nodes.len() == next + 1
                    {
                        early.insert(ends.len() - 1, (next, usize::MAX));
                    }
                }
            }
        }
        ends.into_iter().max().unwrap_or(row)
    }

    fn statement(&mut self, statement: &'a Statement, parent: NodeId, row: usize) -> usize {
        let blocks = statement.blocks();
        if statement.is_internal {
            return blocks.into_iter().fold(row, |row, block| self.block(block, parent, row));
        }
        let node = self.add(statement, parent, row);
        let mut first = 0;
        if let StatementKind::While(inner) = &statement.kind {
            first = self.block(&inner.test, node, 0);
            self.nodes[node].label = self.labels.of(self.plan, statement);
        }
        self.connect(statement, node);
        let all =
            |walk: &mut Self| blocks.iter().fold(0, |row, block| walk.block(block, node, row));
        match &statement.kind {
            StatementKind::If { then, otherwise, .. } => {
                let mut changes =
                    [self.branch(|walk| first = walk.block(then, node, 0)), Vec::new()];
                if !otherwise.statements.is_empty() {
                    let other = self.add_block(Kind::Else, "else".into(), Some(node), first);
                    changes[1] = self.branch(|walk| _ = walk.block(otherwise, other, 0));
                }
                self.join(&changes);
            }
            StatementKind::Choice { alternatives, attempts: 1, .. } => {
                let alternative = |(row, block)| {
                    let label = if row == 0 { "try" } else { "else try" };
                    let inner = self.add_block(Kind::Sequence, label.into(), Some(node), row);
                    self.branch(|walk| _ = walk.block(block, inner, 0))
                };
                let changes: Vec<_> = alternatives.iter().enumerate().map(alternative).collect();
                self.join(&changes);
            }
            StatementKind::While(While { body, .. }) => {
                let changes = self.branch(|walk| _ = walk.block(body, node, first));
                self.join(&[changes, Vec::new()]);
            }
            StatementKind::Parallel { nodes, arcs } => {
                all(self);
                self.order(nodes, arcs, node);
            }
            _ => _ = all(self),
        }
        row + 1
    }

    /// Draws the `arcs` of the `parallel` at `node`.
    fn order(&mut self, nodes: &Block, arcs: &[(usize, usize)], node: NodeId) {
        let mut shown = HashMap::new();
        for inner in (node + 1..self.nodes.len()).rev() {
            shown.extend(self.statements[inner].map(|statement| (statement.span, inner)));
        }
        let find = |index: usize| shown.get(&nodes.statements[index].span).copied();
        for (from, to) in arcs.iter().filter_map(|&(from, to)| find(from).zip(find(to))) {
            self.arcs.entry((from, to, ArcKind::Order)).or_default();
        }
    }

    fn set(&mut self, source: Source, nodes: BTreeSet<NodeId>) {
        self.replaced.push((source, self.writers.insert(source, nodes).unwrap_or_default()));
    }

    /// Walks what may not run. Its changes to `writers` are taken back, and returned.
    fn branch(&mut self, walk: impl FnOnce(&mut Self)) -> Vec<Writers> {
        let start = self.replaced.len();
        walk(self);
        let mut changes = HashMap::new();
        for (source, before) in self.replaced.split_off(start).into_iter().rev() {
            changes
                .entry(source)
                .or_insert(self.writers.insert(source, before).unwrap_or_default());
        }
        changes.into_iter().collect()
    }

    /// Goes on after one of `branches` has run.
    fn join(&mut self, branches: &[Vec<Writers>]) {
        let mut joined = HashMap::<Source, (usize, BTreeSet<NodeId>)>::new();
        for (source, nodes) in branches.iter().flatten() {
            let (count, all) = joined.entry(*source).or_default();
            *count += 1;
            all.extend(nodes);
        }
        for (source, (count, mut nodes)) in joined {
            nodes.extend(
                self.writers.get(&source).filter(|_| count < branches.len()).into_iter().flatten(),
            );
            self.set(source, nodes.into_iter().rev().take(MOST_WRITERS).collect());
        }
    }

    /// Draws an arc to `node` for each name that its statement uses, and notes those that it sets.
    fn connect(&mut self, statement: &Statement, node: NodeId) {
        let plan = self.plan;
        let slot = |slot: SlotId| (Source::Slot(slot), &plan.slots[slot]);
        let variable = |id: VariableId| match plan.variables[id].storage {
            Storage::Flag => None,
            Storage::Shared(shared) | Storage::Snapshot(shared) => Some(slot(shared)),
            _ => Some((Source::Variable(id), &plan.variables[id].name)),
        };
        let (writes, (loads, saves, transfer)) =
            (statement.writes(), shared(plan, &self.slots, statement));

        let (mut exprs, mut item) = (statement.exprs(), None);
        match &statement.kind {
            StatementKind::Each(each) => {
                exprs.extend(each.over.iter().map(|(_, array)| array));
                item = Some(each.over.as_ref().map_or(each.index, |(element, _)| *element));
            }
            StatementKind::Pipe(pipe) => item = pipe.index,
            _ => {}
        }
        let read = exprs.into_iter().flat_map(Expr::variables).chain(statement.changed());
        for (source, name) in read.filter_map(variable).chain(loads.into_iter().map(slot)) {
            // A `while` stands around the call in its condition, which says enough.
            for &writer in
                self.writers.get(&source).into_iter().flatten().filter(|&&writer| writer < node)
            {
                self.arcs.entry((writer, node, ArcKind::Data)).or_default().insert(name.clone());
            }
        }
        let written =
            writes.iter().map(|(place, _)| place.variable).chain(item).filter_map(variable);
        for (source, name) in written.chain(saves.into_iter().map(slot)) {
            self.set(source, [node].into());
            self.nodes[node].sets.extend(Some(name.clone()).filter(|name| !name.is_empty()));
        }
        if let Some((channel, is_receiver)) = transfer {
            self.ends.entry(channel).or_default()[usize::from(is_receiver)].push(node);
        }
    }
}

/// The slots that a statement is declared to load and to save, and the channel that it sends or receives on.
fn shared(
    plan: &Plan,
    slots: &HashMap<&str, SlotId>,
    statement: &Statement,
) -> (Vec<SlotId>, Vec<SlotId>, Option<(ChannelId, bool)>) {
    match &statement.kind {
        StatementKind::Action { action, .. } => match action {
            Action::Send { channel, .. } => (vec![], vec![], Some((*channel, false))),
            Action::Receive { channel, slots } => (vec![], slots.clone(), Some((*channel, true))),
            _ => (vec![], vec![], None),
        },
        StatementKind::Resume(resume) => match &plan.puppets[resume.puppet] {
            Puppet { body: PuppetBody::Send { channel, values, .. }, .. } => {
                (values.iter().map(|value| value.0).collect(), vec![], Some((*channel, false)))
            }
            Puppet { body: PuppetBody::Receive { channel, slots }, .. } => {
                (vec![], slots.clone(), Some((*channel, true)))
            }
            Puppet { reads, writes, .. } => {
                let slots = |names: &[String]| {
                    names.iter().filter_map(|name| slots.get(name.as_str()).copied()).collect()
                };
                (slots(reads), slots(writes), None)
            }
        },
        _ => (vec![], vec![], None),
    }
}
