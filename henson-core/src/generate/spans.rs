//! The spans that a trace and the progress display record. Each has the number of its node in the
//! workflow's graph, by which `henson trace` finds it in the drawing.

use super::tokens::{number, optional};
use crate::graph::{Graph, Kind, NodeId};
use crate::plan::{Plan, Statement, StatementId, StatementKind};
use crate::schedule::Schedule;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::collections::HashMap;

pub struct Spans {
    graph: Graph,
    /// The nodes of the statements that take time, and of the loops around those.
    nodes: HashMap<StatementId, NodeId>,
    /// For each node, whether it is a loop whose items may run at the same time in one process.
    overlaps: Vec<bool>,
}

impl Spans {
    pub fn new(plan: &Plan, schedule: &Schedule) -> Self {
        let (graph, statements) = Graph::of(plan, schedule);
        let mut nodes = HashMap::new();
        for timed in (0..graph.nodes.len()).filter(|&id| graph.nodes[id].is_timed()) {
            let loops = graph.around(timed).filter(|&block| graph.nodes[block].kind.is_loop());
            nodes
                .extend(loops.chain([timed]).filter_map(|node| Some((statements[node]?.id, node))));
        }
        let overlaps = |statement: &Statement| match &statement.kind {
            StatementKind::Each(each) => {
                schedule.items_overlap(statement) && each.ensemble.is_none()
            }
            kind => matches!(kind, StatementKind::Pipe(_)),
        };
        let overlaps = statements.iter().map(|statement| statement.is_some_and(overlaps)).collect();
        Self { graph, nodes, overlaps }
    }

    /// The node of `statement`, if it has a span.
    pub fn node(&self, statement: &Statement) -> Option<NodeId> {
        self.nodes.get(&statement.id).copied()
    }

    fn loop_around(&self, node: NodeId) -> Option<NodeId> {
        self.graph.around(node).find(|&block| self.graph.nodes[block].kind.is_loop())
    }

    /// A loop inside a parallel one shows no progress, since its many runs would share one counter.
    fn shows_progress(&self, node: NodeId) -> bool {
        self.graph.nodes[node].kind.is_loop()
            && !self.graph.around(node).any(|block| self.overlaps[block])
    }

    /// Puts the `code` of `statement` inside its span, if it has one.
    pub fn around(&self, statement: &Statement, code: TokenStream) -> TokenStream {
        let Some(node) = self.node(statement) else { return code };
        let item = match self.loop_around(node).map(|block| self.graph.nodes[block].kind) {
            Some(Kind::Pipe) => quote! { item as i64 },
            Some(Kind::While) => quote! { loop_pass },
            Some(_) => quote! { index },
            None => quote! { rt::NO_ITEM },
        };
        let begin =
            format_ident!("{}", if self.shows_progress(node) { "loop_span" } else { "span" });
        let node = number(node);
        quote! {{ let traced_span = rt::#begin(#node, #item); #code }}
    }

    /// Tells the progress display the `range` of the loop `statement`.
    pub fn report_range(&self, statement: &Statement) -> Option<TokenStream> {
        let node = self.node(statement)?;
        self.shows_progress(node).then(|| quote! { traced_span.set_range(&range); })
    }

    /// The fields `graph` and `nodes` of the `rt::Workflow`.
    pub fn fields(&self) -> TokenStream {
        let mut entries = vec![quote! { rt::UNTRACED }; self.graph.nodes.len()];
        for &id in self.nodes.values() {
            let node = &self.graph.nodes[id];
            let (category, name) = match node.kind {
                Kind::Call => ("flow", &node.name),
                Kind::Puppet => ("resume", &node.name),
                Kind::Send | Kind::Receive => ("transfer", &node.name),
                Kind::Collective => ("collective", &node.name),
                kind if kind.is_loop() => ("loop", &node.label),
                _ => ("step", &node.name),
            };
            let within = optional(self.loop_around(id));
            entries[id] =
                quote! { rt::NodeInfo { category: #category, name: #name, within: #within } };
        }
        let graph = self.graph.to_json();
        quote! { graph: #graph, nodes: &[#(#entries),*], }
    }
}
