//! Builds the graph of a plan: a node for each of the user's statements, in rows that follow the
//! schedule, and an arc from each node that sets a name to each that may use that value.

use super::label::{self, Labels};
use super::writers::{Changes, Location, Writers};
use super::{Arc, ArcKind, Graph, Kind, Node, NodeId};
use crate::plan::*;
use crate::schedule::{GraphNode, Runner, Schedule, Stretch};
use crate::types::Effect;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

impl Graph {
    /// The graph of `plan`, and for each node the statement that it shows.
    pub fn of<'a>(plan: &'a Plan, schedule: &'a Schedule) -> (Self, Vec<Option<&'a Statement>>) {
        let mut builder = Builder {
            plan,
            schedule,
            nodes: Vec::new(),
            statements: Vec::new(),
            labels: Labels::default(),
            slots: plan.slots.iter().map(String::as_str).zip(plan.slots.ids()).collect(),
            writers: Writers::default(),
            arcs: BTreeMap::new(),
            channels: BTreeMap::new(),
        };
        let groups = plan
            .groups
            .iter()
            .map(|group| (Kind::Group, &group.name, plan.describe_keys(group), &group.body));
        let flows = plan
            .routines
            .iter()
            .filter_map(|flow| Some((Kind::Flow, &flow.name, String::new(), flow.body()?)));
        for (kind, name, keys, body) in groups.chain(flows) {
            let label = match (name.as_str(), keys.as_str()) {
                ("", _) => "run".into(),
                (_, "") => format!("{} {name}", kind.name()),
                _ => format!("{} {name}: {keys}", kind.name()),
            };
            let node = builder.add_block(kind, label, None, 0);
            builder.nodes[node].name = name.clone();
            builder.writers = Writers::default();
            builder.block(body, node, 0);
        }
        builder.add_transfer_arcs();
        let arc = |((from, to, kind), names): (_, BTreeSet<String>)| Arc {
            from,
            to,
            kind,
            names: names.into_iter().filter(|name| !name.is_empty()).collect(),
        };
        let arcs = builder.arcs.into_iter().map(arc).collect();
        (Graph { name: plan.name.clone(), nodes: builder.nodes, arcs }, builder.statements)
    }
}

/// Each method that takes a `row` adds its nodes from that row on, and returns the first free row.
struct Builder<'a> {
    plan: &'a Plan,
    schedule: &'a Schedule,
    nodes: Vec<Node>,
    statements: Vec<Option<&'a Statement>>,
    labels: Labels,
    slots: HashMap<&'a str, SlotId>,
    writers: Writers,
    arcs: BTreeMap<(NodeId, NodeId, ArcKind), BTreeSet<String>>,
    channels: BTreeMap<ChannelId, ChannelEnds>,
}

#[derive(Default)]
struct ChannelEnds {
    senders: Vec<NodeId>,
    receivers: Vec<NodeId>,
}

impl<'a> Builder<'a> {
    /// Adds a block that is no statement, such as an `else`.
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

    fn add_statement(&mut self, statement: &'a Statement, parent: NodeId, row: usize) -> NodeId {
        let (kind, name) = label::kind(self.plan, statement);
        let effect = match statement.kind {
            StatementKind::Set { .. } => Effect::Local,
            _ => self.schedule.effects.own(statement).effect,
        };
        let label = self.labels.of(self.plan, statement);
        self.nodes.push(Node { name, effect, ..Node::new(kind, label, Some(parent), row) });
        self.statements.push(Some(statement));
        self.nodes.len() - 1
    }

    fn block(&mut self, block: &'a Block, parent: NodeId, row: usize) -> usize {
        self.schedule.stretches(block).into_iter().fold(row, |row, stretch| match stretch {
            Stretch::InOrder(statements) => self.in_order(statements, parent, row),
            Stretch::SideBySide(statements, segment) => match &segment.chains {
                Some(chains) => self.chains(statements, chains, parent, row),
                None => self.by_dependences(statements, &segment.nodes, parent, row),
            },
        })
    }

    fn in_order(&mut self, statements: &'a [Statement], parent: NodeId, row: usize) -> usize {
        statements.iter().fold(row, |row, statement| self.statement(statement, parent, row))
    }

    fn chains(
        &mut self,
        statements: &'a [Statement],
        chains: &[Range<usize>],
        parent: NodeId,
        row: usize,
    ) -> usize {
        let mut end = row;
        let mut changes = Changes::new();
        // No chain sees what another sets, but what follows them sees all of it.
        for chain in chains {
            let mark = self.writers.mark();
            end = end.max(self.in_order(&statements[chain.clone()], parent, row));
            for (name, nodes) in self.writers.rewind(mark) {
                changes.entry(name).or_default().extend(nodes);
            }
        }
        self.writers.join(&[changes]);
        end
    }

    fn by_dependences(
        &mut self,
        statements: &'a [Statement],
        nodes: &[GraphNode],
        parent: NodeId,
        row: usize,
    ) -> usize {
        let mut ends = Vec::new();
        // A light statement that waits for nothing is drawn just above its first use. This holds
        // the node of each such statement, and the highest row above a use so far.
        let mut light = HashMap::<usize, (NodeId, usize)>::new();
        for (statement, GraphNode { runner, after }) in statements.iter().zip(nodes) {
            let start = after.iter().map(|&earlier| ends[earlier]).max().unwrap_or(row);
            for earlier in after {
                if let Some((node, row)) = light.get_mut(earlier) {
                    *row = (start - 1).min(*row);
                    self.nodes[*node].row = *row;
                }
            }
            let node = self.nodes.len();
            ends.push(self.statement(statement, parent, start));
            if *runner == Runner::Finder && after.is_empty() && self.nodes.len() == node + 1 {
                light.insert(ends.len() - 1, (node, usize::MAX));
            }
        }
        ends.into_iter().max().unwrap_or(row)
    }

    /// Adds a block that may not run, and returns its first free row and the names that it sets.
    fn branch(&mut self, block: &'a Block, parent: NodeId, row: usize) -> (usize, Changes) {
        let mark = self.writers.mark();
        let end = self.block(block, parent, row);
        (end, self.writers.rewind(mark))
    }

    fn blocks(&mut self, statement: &'a Statement, parent: NodeId, row: usize) -> usize {
        statement.blocks().into_iter().fold(row, |row, block| self.block(block, parent, row))
    }

    fn statement(&mut self, statement: &'a Statement, parent: NodeId, row: usize) -> usize {
        if statement.is_internal {
            return self.blocks(statement, parent, row);
        }
        let node = self.add_statement(statement, parent, row);
        let mut body_row = 0;
        if let StatementKind::While(inner) = &statement.kind {
            // The label shows the calls of the test, which are known only after their nodes.
            body_row = self.block(&inner.test, node, 0);
            self.nodes[node].label = self.labels.of(self.plan, statement);
        }
        self.connect(statement, node);
        match &statement.kind {
            StatementKind::If { then, otherwise, .. } => {
                let (else_row, then) = self.branch(then, node, 0);
                let mut changes = [then, Changes::new()];
                if !otherwise.statements.is_empty() {
                    let inner = self.add_block(Kind::Else, "else".into(), Some(node), else_row);
                    changes[1] = self.branch(otherwise, inner, 0).1;
                }
                self.writers.join(&changes);
            }
            StatementKind::Choice { alternatives, attempts: 1, .. } => {
                let alternative = |(row, block)| {
                    let label = if row == 0 { "try" } else { "else try" };
                    let inner = self.add_block(Kind::Sequence, label.into(), Some(node), row);
                    self.branch(block, inner, 0).1
                };
                let changes: Vec<_> = alternatives.iter().enumerate().map(alternative).collect();
                self.writers.join(&changes);
            }
            StatementKind::While(While { body, .. }) => {
                let (_, changes) = self.branch(body, node, body_row);
                self.writers.join(&[changes, Changes::new()]);
            }
            StatementKind::Parallel { nodes, arcs } => {
                self.block(nodes, node, 0);
                self.add_order_arcs(nodes, arcs, node);
            }
            _ => _ = self.blocks(statement, node, 0),
        }
        row + 1
    }

    /// Draws the `arcs` of the `parallel` at `node`.
    fn add_order_arcs(&mut self, nodes: &Block, arcs: &[(usize, usize)], node: NodeId) {
        // An internal statement has no node, so the first one with its span stands for it.
        let mut shown = HashMap::new();
        for inner in (node + 1..self.nodes.len()).rev() {
            shown.extend(self.statements[inner].map(|statement| (statement.span, inner)));
        }
        let find = |index: usize| shown.get(&nodes.statements[index].span).copied();
        for (from, to) in arcs.iter().filter_map(|&(from, to)| find(from).zip(find(to))) {
            self.arcs.entry((from, to, ArcKind::Order)).or_default();
        }
    }

    fn add_transfer_arcs(&mut self) {
        for (&channel, ChannelEnds { senders, receivers }) in &self.channels {
            let values = &self.plan.channels[channel].values;
            for &from in senders {
                let names: BTreeSet<_> = match self.statements[from].map(|own| &own.kind) {
                    Some(StatementKind::Action { action: Action::Send { names, .. }, .. }) => {
                        names.iter().map(|&position| values[position].0.clone()).collect()
                    }
                    _ => values.iter().map(|(name, _)| name.clone()).collect(),
                };
                for &to in receivers {
                    self.arcs.insert((from, to, ArcKind::Transfer), names.clone());
                }
            }
        }
    }

    /// Draws an arc to `node` for each name that its statement uses, and records those that it
    /// sets.
    fn connect(&mut self, statement: &Statement, node: NodeId) {
        let plan = self.plan;
        let slot = |slot: SlotId| (Location::Slot(slot), &plan.slots[slot]);
        let variable = |id: VariableId| match plan.variables[id].storage {
            Storage::Flag => None,
            Storage::Shared(shared) | Storage::Snapshot(shared) => Some(slot(shared)),
            _ => Some((Location::Variable(id), &plan.variables[id].name)),
        };
        let mut read = statement.variables();
        read.extend(statement.changed());
        let mut written: Vec<_> = statement.writes().iter().map(|(own, _)| own.variable).collect();
        match &statement.kind {
            StatementKind::Each(each) => {
                let array = each.over.iter().filter(|over| over.row_ids.is_none());
                read.extend(array.flat_map(|over| over.source.variables()));
                written
                    .extend(each.over.as_ref().map_or(&[each.index][..], |over| &over.variables));
            }
            StatementKind::Pipe(pipe) => written.extend(pipe.index),
            _ => {}
        }
        let (loaded, saved) = self.record_sharing(statement, node);

        for (name, text) in
            read.into_iter().filter_map(variable).chain(loaded.into_iter().map(slot))
        {
            // A `while` is drawn around the calls in its condition, so it needs no arc from those.
            for writer in self.writers.of(name).filter(|&writer| writer < node) {
                self.arcs.entry((writer, node, ArcKind::Data)).or_default().insert(text.clone());
            }
        }
        for (name, text) in
            written.into_iter().filter_map(variable).chain(saved.into_iter().map(slot))
        {
            self.writers.set(name, [node].into());
            if !text.is_empty() {
                self.nodes[node].sets.push(text.clone());
            }
        }
    }

    /// Records `node` as an end of its channel, if its statement sends or receives. Returns the
    /// slots that the statement is declared to load, and those that it is declared to save.
    fn record_sharing(
        &mut self,
        statement: &Statement,
        node: NodeId,
    ) -> (Vec<SlotId>, Vec<SlotId>) {
        let (channel, loaded, saved) = match &statement.kind {
            StatementKind::Action { action: Action::Send { channel, .. }, .. } => {
                (channel, Vec::new(), None)
            }
            StatementKind::Action { action: Action::Receive { channel, slots }, .. } => {
                (channel, Vec::new(), Some(slots))
            }
            StatementKind::Resume(resume) => match &self.plan.puppets[resume.puppet] {
                Puppet { body: PuppetBody::Send { channel, values, .. }, .. } => {
                    (channel, values.iter().map(|(slot, _)| *slot).collect(), None)
                }
                Puppet { body: PuppetBody::Receive { channel, slots }, .. } => {
                    (channel, Vec::new(), Some(slots))
                }
                Puppet { reads, writes, .. } => {
                    let slots = |names: &[String]| {
                        names
                            .iter()
                            .filter_map(|name| self.slots.get(name.as_str()))
                            .copied()
                            .collect()
                    };
                    return (slots(reads), slots(writes));
                }
            },
            _ => return Default::default(),
        };
        let ends = self.channels.entry(*channel).or_default();
        match saved {
            Some(_) => ends.receivers.push(node),
            None => ends.senders.push(node),
        }
        (loaded, saved.cloned().unwrap_or_default())
    }
}
