//! The graph as text, for Graphviz and Mermaid. A block is a box. Its first line is the box's title,
//! or a node in it if arcs start or end there.

use crate::view::text::printable;
use henson_core::graph::{Arc, ArcKind, Graph, Node, NodeId};
use henson_core::types::Effect;
use std::collections::HashSet;

pub fn dot(graph: &Graph) -> String {
    let quoted = |text: &str| {
        let escape = |letter: char| match letter {
            '"' | '\\' => format!("\\{letter}"),
            '&' => "&amp;".into(),
            _ => letter.into(),
        };
        quote(text, escape)
    };
    let node = |id, node: &Node| {
        let shape = match node.effect {
            _ if node.kind.is_block() => "plain",
            Effect::Pure => "box, style=rounded",
            Effect::Local => "hexagon",
            Effect::Global => "box, penwidth=2",
        };
        format!("n{id} [label={}, shape={shape}]", quoted(&node.label))
    };
    let arc = |Arc { from, to, kind, names }: &Arc| {
        let style = match kind {
            ArcKind::Data => "",
            ArcKind::Order => ", style=dotted",
            ArcKind::Transfer => ", style=\"bold,dashed\"",
        };
        format!("n{from} -> n{to} [label={}{style}]", quoted(&names.join(", ")))
    };
    let frame =
        |id, title: &str| [format!("subgraph cluster{id} {{ label={}", quoted(title)), "}".into()];
    format!("digraph {{\n{}}}\n", lines(graph, frame, node, arc))
}

pub fn mermaid(graph: &Graph) -> String {
    let quoted = |text: &str| {
        quote(text, |letter| match "\"#&<>`|%$\\*:".contains(letter) {
            true => format!("#{};", letter as u32),
            false => letter.into(),
        })
    };
    let node = |id, node: &Node| {
        let [open, close] = match node.effect {
            _ if node.kind.is_block() => ["[/", "\\]"],
            Effect::Pure => ["([", "])"],
            Effect::Local => ["{{", "}}"],
            Effect::Global => ["[", "]"],
        };
        format!("n{id}{open}{}{close}", quoted(&node.label))
    };
    let arc = |Arc { from, to, kind, names }: &Arc| {
        let arrow = match kind {
            ArcKind::Data => "-->",
            ArcKind::Order => "-.->",
            ArcKind::Transfer => "==>",
        };
        match names.is_empty() {
            true => format!("n{from} {arrow} n{to}"),
            false => format!("n{from} {arrow}|{}| n{to}", quoted(&names.join(", "))),
        }
    };
    let frame = |id, title: &str| [format!("subgraph b{id} [{}]", quoted(title)), "end".into()];
    format!("flowchart TB\n{}", lines(graph, frame, node, arc))
}

fn quote(text: &str, escape: impl Fn(char) -> String) -> String {
    format!("\"{}\"", printable(text).map(escape).collect::<String>())
}

fn lines(
    graph: &Graph,
    frame: impl Fn(NodeId, &str) -> [String; 2],
    node: impl Fn(NodeId, &Node) -> String,
    arc: impl Fn(&Arc) -> String,
) -> String {
    let ends: HashSet<_> = graph.arcs.iter().flat_map(|arc| [arc.from, arc.to]).collect();
    let mut text = String::new();
    let mut open = Vec::new();
    let mut line =
        |depth: usize, line: &str| text += &format!("{}{line}\n", "  ".repeat(depth + 1));
    for id in 0..=graph.nodes.len() {
        let next = graph.nodes.get(id);
        while let Some(block) =
            open.pop_if(|block| Some(*block) != next.and_then(|next| next.parent))
        {
            line(open.len(), &frame(block, "")[1]);
        }
        let Some(next) = next else { break };
        let is_title = next.kind.is_block() && !ends.contains(&id);
        if next.kind.is_block() {
            line(open.len(), &frame(id, if is_title { &next.label } else { " " })[0]);
            open.push(id);
        }
        if !is_title {
            line(open.len(), &node(id, next));
        }
    }
    graph.arcs.iter().for_each(|each| line(0, &arc(each)));
    text
}
