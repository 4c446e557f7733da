//! The plan as a graph, in DOT or Mermaid: blocks are nested boxes, and arcs carry the names that they pass.

use crate::plan::*;
use crate::schedule::traits;
use crate::types::Effect;
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Clone, Copy)]
pub enum Notation {
    Dot,
    Mermaid,
}

/// The graph of `plan`. Pure statements are round, local steps hexagons, and global ones square.
pub fn graph(plan: &Plan, notation: Notation) -> String {
    let mut drawing = Drawing {
        plan,
        notation,
        lines: Vec::new(),
        depth: 1,
        nodes: 0,
        writers: HashMap::new(),
        arcs: BTreeMap::new(),
        ends: BTreeMap::new(),
    };
    let groups = plan.groups.iter().map(|group| {
        (
            if group.name.is_empty() { "run".into() } else { format!("group {}", group.name) },
            &group.body,
        )
    });
    let flows = plan
        .routines
        .iter()
        .filter_map(|routine| Some((format!("flow {}", routine.name), routine.body()?)));
    for (title, body) in groups.chain(flows) {
        drawing.boxed(&title, |drawing| drawing.block(body));
    }
    for (channel, [senders, receivers]) in std::mem::take(&mut drawing.ends) {
        let names: BTreeSet<_> =
            plan.channels[channel].values.iter().map(|(name, _)| name.clone()).collect();
        for &from in &senders {
            drawing.arcs.extend(receivers.iter().map(|&to| ((from, to), names.clone())));
        }
    }
    for ((from, to), names) in std::mem::take(&mut drawing.arcs) {
        let label = drawing.quoted(&Vec::from_iter(names).join(", "));
        drawing.line(match notation {
            Notation::Dot => format!("n{from} -> n{to} [label={label}]"),
            Notation::Mermaid if label == "\"\"" => format!("n{from} --> n{to}"),
            Notation::Mermaid => format!("n{from} -->|{label}| n{to}"),
        });
    }
    let body = drawing.lines.concat();
    match notation {
        Notation::Dot => format!("digraph {{\n{body}}}\n"),
        Notation::Mermaid => format!("flowchart TB\n{body}"),
    }
}

struct Drawing<'a> {
    plan: &'a Plan,
    notation: Notation,
    lines: Vec<String>,
    depth: usize,
    nodes: usize,
    /// The nodes whose value each variable may have, at the statement at hand.
    writers: HashMap<Source, BTreeSet<usize>>,
    arcs: BTreeMap<(usize, usize), BTreeSet<String>>,
    /// The nodes that send on each channel, and those that receive.
    ends: BTreeMap<ChannelId, [Vec<usize>; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Variable(VariableId),
    Slot(SlotId),
}

impl Drawing<'_> {
    fn line(&mut self, text: String) {
        self.lines.push(format!("{}{text}\n", "  ".repeat(self.depth)));
    }

    /// `text` as a label, whatever it holds. Temporaries have their ids.
    fn quoted(&self, text: &str) -> String {
        let part =
            |(index, part)| if index % 2 == 0 { String::from(part) } else { format!("%{part}") };
        let text: String = text.split(TEMPORARY).enumerate().map(part).collect();
        let escape = |letter: char| match self.notation {
            Notation::Dot if "\"\\".contains(letter) => format!("\\{letter}"),
            Notation::Dot if letter == '&' => "&amp;".into(),
            Notation::Mermaid if "\"#&<>`|%$".contains(letter) => format!("#{};", letter as u32),
            _ => letter.into(),
        };
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    }

    fn boxed(&mut self, title: &str, inside: impl FnOnce(&mut Self)) {
        let (title, id) = (self.quoted(title), self.lines.len());
        let [start, end] = match self.notation {
            Notation::Dot => [format!("subgraph cluster{id} {{ label={title}"), "}".into()],
            Notation::Mermaid => [format!("subgraph b{id} [{title}]"), "end".into()],
        };
        self.line(start);
        self.depth += 1;
        inside(self);
        self.depth -= 1;
        self.line(end);
    }

    fn source(&self, variable: VariableId) -> Source {
        match self.plan.variables[variable].home {
            Home::Shared(slot) | Home::Snapshot(slot) => Source::Slot(slot),
            _ => Source::Variable(variable),
        }
    }

    fn block(&mut self, block: &Block) {
        block.statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        let mut blocks = statement.blocks();
        if statement.is_internal {
            return blocks.into_iter().for_each(|block| self.block(block));
        } else if blocks.is_empty() {
            self.node(statement);
            return;
        }
        let word = self.plan.show_statement(statement);
        let before = self.writers.clone();
        self.boxed(word.split(' ').next().unwrap_or_default(), |drawing| {
            if let StatementKind::While(_) = statement.kind {
                drawing.block(blocks.remove(0));
            }
            let head = drawing.node(statement);
            let index = match &statement.kind {
                StatementKind::Each(each) => Some(each.index),
                StatementKind::Pipe(pipe) => pipe.index,
                _ => None,
            };
            drawing.writers.extend(index.map(|index| (Source::Variable(index), [head].into())));
            match &statement.kind {
                StatementKind::If { then, otherwise, .. } if !otherwise.statements.is_empty() => {
                    drawing.block(then);
                    let first = std::mem::replace(&mut drawing.writers, before.clone());
                    drawing.boxed("else", |drawing| drawing.block(otherwise));
                    drawing.merge(first);
                }
                _ => {
                    blocks.into_iter().for_each(|block| drawing.block(block));
                    drawing.merge(before);
                }
            }
        });
    }

    fn merge(&mut self, writers: HashMap<Source, BTreeSet<usize>>) {
        writers
            .into_iter()
            .for_each(|(source, nodes)| self.writers.entry(source).or_default().extend(nodes));
    }

    fn node(&mut self, statement: &Statement) -> usize {
        self.nodes += 1;
        let (node, label) = (self.nodes, self.quoted(&self.plan.show_statement(statement)));
        let effect = traits::own(self.plan, statement).effect;
        let (shape, [open, close]) = match effect {
            Effect::Pure => ("box, style=rounded", ["(", ")"]),
            Effect::Local => ("hexagon", ["{{", "}}"]),
            Effect::Global => ("box", ["[", "]"]),
        };
        self.line(match self.notation {
            Notation::Dot => format!("n{node} [label={label}, shape={shape}]"),
            Notation::Mermaid => format!("n{node}{open}{label}{close}"),
        });

        let writes = statement.writes();
        let changed =
            writes.iter().filter(|(_, in_place)| *in_place).map(|(place, _)| place.variable);
        let read = statement.exprs().into_iter().flat_map(Expr::variables).chain(changed);
        let named =
            |variable: VariableId| (self.source(variable), self.plan.show_variable(variable));
        let mut read: Vec<_> = read.map(named).collect();
        let mut written: Vec<_> =
            writes.iter().map(|(place, _)| self.source(place.variable)).collect();
        let (loads, saves, transfer) = self.shared(statement);
        read.extend(
            loads.into_iter().map(|slot| (Source::Slot(slot), self.plan.slots[slot].clone())),
        );
        written.extend(saves.into_iter().map(Source::Slot));
        for (source, name) in read {
            for &writer in self.writers.get(&source).into_iter().flatten() {
                self.arcs.entry((writer, node)).or_default().insert(name.clone());
            }
        }
        self.writers.extend(written.into_iter().map(|source| (source, [node].into())));
        if let Some((channel, is_receiver)) = transfer {
            self.ends.entry(channel).or_default()[usize::from(is_receiver)].push(node);
        }
        node
    }

    /// The slots that a statement is declared to load and to save, and the channel that it sends or receives on.
    fn shared(
        &self,
        statement: &Statement,
    ) -> (Vec<SlotId>, Vec<SlotId>, Option<(ChannelId, bool)>) {
        match &statement.kind {
            StatementKind::Action { action: Action::Send { channel, .. }, .. } => {
                (vec![], vec![], Some((*channel, false)))
            }
            StatementKind::Action { action: Action::Receive { channel, slots }, .. } => {
                (vec![], slots.clone(), Some((*channel, true)))
            }
            StatementKind::Resume(resume) => match &self.plan.puppets[resume.puppet] {
                Puppet { body: PuppetBody::Send { channel, values, .. }, .. } => {
                    (values.iter().map(|value| value.0).collect(), vec![], Some((*channel, false)))
                }
                Puppet { body: PuppetBody::Receive { channel, slots }, .. } => {
                    (vec![], slots.clone(), Some((*channel, true)))
                }
                Puppet { reads, writes, .. } => {
                    let slots = |names: &[String]| {
                        (0..self.plan.slots.len())
                            .filter(|&slot| names.contains(&self.plan.slots[slot]))
                            .collect()
                    };
                    (slots(reads), slots(writes), None)
                }
            },
            _ => (vec![], vec![], None),
        }
    }
}
