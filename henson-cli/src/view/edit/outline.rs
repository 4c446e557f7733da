//! The editor's graph. It has one node for each statement of the text, valid or not, in the text's
//! order. Its effects and arcs come from whatever the compiler could plan.

use super::change::{DocumentPath, PathStep};
use henson_core::graph::{Arc, ArcKind, Graph, Kind, Node, NodeId};
use henson_core::plan::Plan;
use henson_core::schedule::Schedule;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use toml_edit::Item;

const BLOCKS: [Kind; 7] =
    [Kind::If, Kind::While, Kind::For, Kind::Fan, Kind::Pipe, Kind::Parallel, Kind::Choice];

#[derive(Default)]
pub struct Outline {
    pub graph: Graph,
    /// For each node, where it is in the document, and where a block's statements are.
    pub paths: Vec<(DocumentPath, Option<DocumentPath>)>,
    /// Maps the start of a node's own text to the end of that text, and the node.
    texts: BTreeMap<usize, (usize, NodeId)>,
}

pub fn is_list(item: &Item) -> bool {
    item.is_array() || item.is_array_of_tables()
}

pub fn elements(list: &Item) -> impl Iterator<Item = &Item> {
    (0..).map_while(|index: usize| list.get(index))
}

fn under(path: &[PathStep], key: &str) -> DocumentPath {
    [path, &[PathStep::Key(key.into())]].concat()
}

impl Outline {
    pub fn of(root: &Item) -> Self {
        let mut outline = Self::default();
        let tables = |name| {
            root.get(name).and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter())
        };
        let run = root.get("workflow").and_then(|workflow| workflow.get("run"));
        if run.is_some() || tables("groups").next().is_none() {
            let node = Node::new(Kind::Group, "run".into(), None, 0);
            outline.block(node, under(&[], "workflow"), Some("run"), run, None);
        }
        for (table, kind) in [("groups", Kind::Group), ("flows", Kind::Flow)] {
            for (name, keys) in tables(table) {
                let condition = keys.get("while");
                let rest = condition.and_then(Item::as_str).map(|text| format!(" while {text}"));
                let node = Node::new(
                    kind,
                    format!("{} {name}{}", kind.name(), rest.unwrap_or_default()),
                    None,
                    0,
                );
                outline.block(
                    node,
                    under(&under(&[], table), name),
                    Some("run"),
                    keys.get("run"),
                    condition.and_then(Item::span),
                );
            }
        }
        outline
    }

    fn add(
        &mut self,
        node: Node,
        paths: (DocumentPath, Option<DocumentPath>),
        text: Option<Range<usize>>,
    ) -> NodeId {
        self.texts.extend(text.map(|text| (text.start, (text.end, self.paths.len()))));
        self.graph.nodes.push(node);
        self.paths.push(paths);
        self.paths.len() - 1
    }

    /// Adds a block whose `body` is at its `key`, or is the block itself.
    fn block(
        &mut self,
        node: Node,
        path: DocumentPath,
        key: Option<&str>,
        body: Option<&Item>,
        text: Option<Range<usize>>,
    ) -> NodeId {
        let list = key.map_or(path.clone(), |key| under(&path, key));
        let id = self.add(node, (path, Some(list.clone())), text);
        let items: Vec<_> = match body {
            Some(body) if is_list(body) => elements(body).collect(),
            one => one.into_iter().collect(),
        };
        for (index, item) in items.into_iter().enumerate() {
            self.statement(item, [&list[..], &[PathStep::Index(index)]].concat(), id, index);
        }
        id
    }

    fn statement(&mut self, item: &Item, path: DocumentPath, parent: NodeId, row: usize) {
        let node = |kind, label: &str| Node::new(kind, label.into(), Some(parent), row);
        let Some(table) = item.as_table_like() else {
            match item.is_array() {
                true => self.block(node(Kind::Sequence, "sequence"), path, None, Some(item), None),
                false => self.add(
                    node(Kind::Statement, item.as_str().unwrap_or("?")),
                    (path, None),
                    item.span(),
                ),
            };
            return;
        };
        let kind = BLOCKS
            .into_iter()
            .find(|kind| table.contains_key(&kind.name()))
            .unwrap_or(Kind::Sequence);
        let word = kind.name();
        let head = table.get_key_value(&kind.name());
        let text =
            head.and_then(|(key, value)| if value.is_str() { value.span() } else { key.span() });
        let label = match (
            head.and_then(|(_, value)| value.as_str()),
            table.get("id").and_then(Item::as_str),
        ) {
            (Some(rest), _) => format!("{word} {rest}"),
            (None, Some(id)) if kind == Kind::Sequence => format!("node {id}"),
            _ => word.clone(),
        };
        let key = if matches!(kind, Kind::Parallel | Kind::Choice) { &word } else { "run" };
        let id = self.block(node(kind, &label), path.clone(), Some(key), table.get(key), text);
        if let Some(otherwise) = table.get("else") {
            let node = Node::new(Kind::Else, "else".into(), Some(id), usize::MAX);
            self.block(node, under(&path, "else"), None, Some(otherwise), None);
        }
    }

    pub fn add_plan(&mut self, plan: &Plan, schedule: &Schedule) {
        let (planned, statements) = Graph::of(plan, schedule);
        let find = |at: usize| {
            self.texts
                .range(..=at)
                .next_back()
                .filter(|(_, (end, _))| at < *end)
                .map(|(_, (_, id))| *id)
        };
        let ids: Vec<_> =
            statements.iter().map(|statement| find((*statement)?.span.start)).collect();
        for (planned, id) in planned.nodes.into_iter().zip(&ids) {
            let Some(node) = id.map(|id| &mut self.graph.nodes[id]) else { continue };
            node.sets.extend(planned.sets.iter().cloned());
            node.effect = node.effect.max(planned.effect);
            if planned.is_timed() && !node.kind.is_block() {
                node.kind = planned.kind;
                node.name = planned.name;
            }
        }
        let mut arcs = BTreeMap::<_, BTreeSet<_>>::new();
        let is_in_parallel = |node: &Node| {
            node.parent.is_some_and(|parent| self.graph.nodes[parent].kind == Kind::Parallel)
        };
        let mut rows: Vec<_> = self
            .graph
            .nodes
            .iter()
            .map(|node| if is_in_parallel(node) { 0 } else { node.row })
            .collect();
        // The arcs are in topological order, so one pass finds the rows of a `parallel`.
        for Arc { from, to, kind, names } in planned.arcs {
            let Some((from, to)) = ids[from].zip(ids[to]) else { continue };
            let siblings = self.siblings(from, to);
            if let Some((first, second)) =
                siblings.filter(|(first, _)| is_in_parallel(&self.graph.nodes[*first]))
            {
                rows[second] = rows[second].max(rows[first] + 1);
            }
            let (from, to) = siblings.filter(|_| kind == ArcKind::Order).unwrap_or((from, to));
            if from != to && !self.graph.around(from).any(|block| block == to) {
                arcs.entry((from, to, kind)).or_default().extend(names);
            }
        }
        self.graph.nodes.iter_mut().zip(rows).for_each(|(node, row)| node.row = row);
        let arc = |((from, to, kind), names)| Arc { from, to, kind, names: Vec::from_iter(names) };
        self.graph.arcs = arcs.into_iter().map(arc).collect();
    }

    /// Finds the two siblings that are, or contain, `first` and `second`.
    fn siblings(&self, first: NodeId, second: NodeId) -> Option<(NodeId, NodeId)> {
        let from_top = |node| {
            [node].into_iter().chain(self.graph.around(node)).collect::<Vec<_>>().into_iter().rev()
        };
        from_top(first).zip(from_top(second)).find(|(first, second)| first != second)
    }
}
