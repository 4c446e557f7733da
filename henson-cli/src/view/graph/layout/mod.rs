//! Places nodes and routes arcs, in time that grows with the size of the picture.
//!
//! The schedule has already put each block's nodes in rows, so no layering is needed. Arcs from
//! one node share a wire, which runs across in the channel between two rows, and down a lane at
//! the block's side. A general layout library makes the same graph several times as wide, and
//! moves a block's title about.

mod block;
mod channel;
mod gaps;
mod shapes;

pub use shapes::{Point, Rect, Route};

use block::{PlacedNode, Wire, WireId};
use gaps::Gaps;
use henson_core::graph::{Arc, ArcKind, Graph, NodeId};
use std::collections::BTreeMap;

pub struct Layout {
    pub size: Point,
    pub nodes: Vec<Rect>,
    /// Where each block's title is. For any other node, the node.
    pub faces: Vec<Rect>,
    pub routes: Vec<Route>,
}

/// `faces` are the sizes of the nodes or their titles, and `labels` the widths of the arcs' names.
pub fn lay_out(graph: &Graph, faces: &[Point], labels: &[f64]) -> Layout {
    let children = graph.children();
    let mut wires = wires(graph);
    let mut inputs = vec![Vec::new(); graph.nodes.len()];
    for (id, arc) in graph.arcs.iter().enumerate().filter(|(_, arc)| arc.kind != ArcKind::Transfer)
    {
        inputs[arc.to].push(block::InputArc { arc: id, wire: wire_of(arc), label: labels[id] });
    }
    let mut placed: Vec<_> = inputs.into_iter().zip(faces).map(PlacedNode::new).collect();
    for id in (0..placed.len()).rev().filter(|&id| graph.nodes[id].kind.is_block()) {
        block::arrange(graph, id, &children[id], std::mem::take(&mut wires[id]), &mut placed);
    }
    let mut gaps = Gaps::new(graph, labels);
    let size = gaps.place_outermost(graph, &mut placed);
    for (id, node) in graph.nodes.iter().enumerate() {
        let Rect { x, y, .. } = node.parent.map_or(Rect::default(), |parent| placed[parent].rect);
        placed[id].rect.x += x;
        placed[id].rect.y += y;
    }
    let route = |(id, arc): (usize, &Arc)| match arc.kind {
        ArcKind::Transfer => gaps.route(graph, arc, &placed),
        _ => route(graph, id, &placed),
    };
    let face = |PlacedNode { rect, face, .. }: &PlacedNode| Rect {
        x: rect.x + face.x,
        y: rect.y + face.y,
        ..*face
    };
    Layout {
        size,
        routes: graph.arcs.iter().enumerate().map(route).collect(),
        nodes: placed.iter().map(|node| node.rect).collect(),
        faces: placed.iter().map(face).collect(),
    }
}

fn wire_of(arc: &Arc) -> WireId {
    (arc.from, arc.kind)
}

/// The part of an arc inside one block, with the children at which it starts and ends there, if
/// any.
struct Leg {
    block: NodeId,
    from: Option<NodeId>,
    to: Option<NodeId>,
}

/// An arc leaves the blocks around its start, crosses one that holds both ends, and enters the rest.
fn legs(graph: &Graph, arc: &Arc) -> Vec<Leg> {
    let chain = |node| [node].into_iter().chain(graph.around(node)).collect::<Vec<_>>();
    let mut up = chain(arc.from);
    let mut down = chain(arc.to);
    let mut common = None;
    while let Some(block) = up.pop_if(|block| Some(&*block) == down.last()) {
        down.pop();
        common = Some(block);
    }
    let out = up.windows(2).map(|pair| Leg { block: pair[1], from: Some(pair[0]), to: None });
    let across =
        common.map(|block| Leg { block, from: up.last().copied(), to: down.last().copied() });
    let into =
        down.windows(2).rev().map(|pair| Leg { block: pair[1], from: None, to: Some(pair[0]) });
    out.chain(across).chain(into).collect()
}

/// For each block, the wires in it.
fn wires(graph: &Graph) -> Vec<BTreeMap<WireId, Wire>> {
    let mut wires = vec![BTreeMap::<_, Wire>::new(); graph.nodes.len()];
    for arc in graph.arcs.iter().filter(|arc| arc.kind != ArcKind::Transfer) {
        for Leg { block, from, to } in legs(graph, arc) {
            let wire = wires[block].entry(wire_of(arc)).or_default();
            wire.from = from;
            wire.to.insert(to);
        }
    }
    wires
}

fn route(graph: &Graph, id: usize, placed: &[PlacedNode]) -> Route {
    let arc = &graph.arcs[id];
    let mut points = Vec::new();
    let PlacedNode { rect: target, inputs, .. } = &placed[arc.to];
    let port = inputs.iter().position(|input| input.arc == id);
    let end = [target.x + port.map_or(0.0, |port| placed[arc.to].ports[port]), target.y];
    for Leg { block, to, .. } in legs(graph, arc) {
        let Rect { x, y, .. } = placed[block].rect;
        let wire = &placed[block].wires[&wire_of(arc)];
        let pin = match to {
            Some(to) if to == arc.to => end[0] - x,
            Some(to) => placed[to].rect.x - x + placed[to].wires[&wire_of(arc)].start[0],
            None => wire.exit(),
        };
        let channel = to.map_or(placed[block].rows, |to| placed[to].row);
        points.extend(wire.corners_to(channel, pin).map(|point| [x + point[0], y + point[1]]));
    }
    points.push(end);
    Route { points, label: [end[0] + block::LABEL_OFFSET, end[1] - 5.0] }
}
