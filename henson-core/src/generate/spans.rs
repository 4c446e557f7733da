//! The spans that a trace and the progress meter hear of, each numbered as its node of the graph.

use super::tokens::{number, optional};
use crate::graph::{Graph, Kind, NodeId};
use crate::plan::{Plan, Statement, StatementKind};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::collections::HashMap;

pub struct Spans {
    graph: Graph,
    /// The statements that take time, and the loops around them.
    nodes: HashMap<*const Statement, NodeId>,
    /// The loops whose items may run at the same time.
    overlapping: Vec<bool>,
    /// The loop whose code is being made, if it has a span.
    pub current: Option<NodeId>,
}

impl Spans {
    pub fn new(plan: &Plan) -> Self {
        let (graph, statements) = Graph::of(plan);
        let mut nodes = HashMap::new();
        for timed in (0..graph.nodes.len()).filter(|&id| graph.nodes[id].is_timed()) {
            let loops = graph.around(timed).filter(|&block| graph.nodes[block].kind.is_loop());
            let key = |id: NodeId| Some((std::ptr::from_ref(statements[id]?), id));
            nodes.extend(loops.chain([timed]).filter_map(key));
        }
        let overlaps =
            |statement: &Option<&Statement>| match statement.map(|statement| &statement.kind) {
                Some(StatementKind::Each(each)) => {
                    each.spread.obstacle.is_none() && each.ensemble.is_none()
                }
                kind => matches!(kind, Some(StatementKind::Pipe(_))),
            };
        Self { overlapping: statements.iter().map(overlaps).collect(), graph, nodes, current: None }
    }

    fn loop_around(&self, node: NodeId) -> Option<NodeId> {
        self.graph.around(node).find(|&block| self.graph.nodes[block].kind.is_loop())
    }

    /// Many runs of a loop at once would only fight over the meter.
    fn is_watched(&self, node: NodeId) -> bool {
        self.graph.nodes[node].kind.is_loop()
            && !self.graph.around(node).any(|block| self.overlapping[block])
    }

    pub fn node(&self, statement: &Statement) -> Option<NodeId> {
        self.nodes.get(&std::ptr::from_ref(statement)).copied()
    }

    /// Begins the span of `node`, which lasts to the end of the block.
    pub fn begin(&self, node: NodeId) -> TokenStream {
        let item = match self.loop_around(node).map(|block| self.graph.nodes[block].kind) {
            Some(Kind::Pipe) => quote! { item as i64 },
            Some(Kind::While) => quote! { loop_pass },
            Some(_) => quote! { index },
            None => quote! { rt::NO_ITEM },
        };
        let begin = format_ident!("{}", if self.is_watched(node) { "watch" } else { "span" });
        let node = number(node);
        quote! { let traced_span = rt::#begin(#node, #item); }
    }

    /// Tells the meter the `range` of the loop at hand.
    pub fn expect_range(&self) -> Option<TokenStream> {
        self.current
            .filter(|&node| self.is_watched(node))
            .map(|_| quote! { traced_span.expect(&range); })
    }

    /// The workflow's `graph` and `nodes`.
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
                quote! { rt::Traced { category: #category, name: #name, within: #within } };
        }
        let graph = self.graph.to_json();
        quote! { graph: #graph, nodes: &[#(#entries),*], }
    }
}
