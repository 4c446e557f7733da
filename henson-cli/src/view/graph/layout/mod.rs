//! Places nodes and routes arcs, in time that grows with the size of the picture.
//!
//! The schedule has already put each block's nodes in rows, so no ranks need to be found. Arcs from
//! one node share a wire, which runs across in the channel between two rows, and down a lane at
//! the block's side. A general layout library makes the same graph several times as wide, and
//! moves a block's title about.

mod block;
mod channel;

use block::{Placed, Wire, WireId};
use henson_core::graph::{Arc, ArcKind, Graph, Kind, NodeId};
use std::collections::BTreeMap;

pub type Point = [f64; 2];

const MARGIN: f64 = 16.0;
/// A row wider than this goes on below.
const WIDEST_ROW: f64 = 1100.0;
/// The distance between two transfers that run side by side.
const TRANSFER_PITCH: f64 = 10.0;

#[derive(Clone, Copy, Default)]
pub struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

pub struct Layout {
    pub size: Point,
    pub nodes: Vec<Rect>,
    /// Where each block's title is. For any other node, the node.
    pub faces: Vec<Rect>,
    pub routes: Vec<Route>,
}

pub struct Route {
    pub points: Vec<Point>,
    /// The start of the baseline of its names.
    pub label: Point,
}

/// `faces` are the sizes of the nodes or their titles, and `labels` the widths of the arcs' names.
pub fn lay_out(graph: &Graph, faces: &[Point], labels: &[f64]) -> Layout {
    let (children, mut wires) = (graph.children(), wires(graph));
    let mut inputs = vec![Vec::new(); graph.nodes.len()];
    for (id, arc) in graph.arcs.iter().enumerate().filter(|(_, arc)| arc.kind != ArcKind::Transfer)
    {
        inputs[arc.to].push(block::Input { arc: id, wire: wire_of(arc), label: labels[id] });
    }
    let mut placed: Vec<_> = inputs.into_iter().zip(faces).map(Placed::new).collect();
    for id in (0..placed.len()).rev().filter(|&id| graph.nodes[id].kind.is_block()) {
        block::arrange(graph, id, &children[id], std::mem::take(&mut wires[id]), &mut placed);
    }
    let mut gaps = Gaps::new(graph, labels);
    let size = gaps.place_outermost(graph, &mut placed);
    for (id, node) in graph.nodes.iter().enumerate() {
        let Rect { x, y, .. } = node.parent.map_or(Rect::default(), |parent| placed[parent].rect);
        (placed[id].rect.x, placed[id].rect.y) = (placed[id].rect.x + x, placed[id].rect.y + y);
    }
    let route = |(id, arc): (usize, &Arc)| match arc.kind {
        ArcKind::Transfer => gaps.route(graph, arc, &placed),
        _ => route(graph, id, &placed),
    };
    let face = |Placed { rect, face, .. }: &Placed| Rect {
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

/// The way of an arc through one block: from the child and to the child that it has there, if any.
struct Leg {
    block: NodeId,
    from: Option<NodeId>,
    to: Option<NodeId>,
}

/// An arc leaves the blocks around its start, crosses one that holds both ends, and enters the rest.
fn legs(graph: &Graph, arc: &Arc) -> Vec<Leg> {
    let chain = |node| [node].into_iter().chain(graph.around(node)).collect::<Vec<_>>();
    let (mut up, mut down, mut common) = (chain(arc.from), chain(arc.to), None);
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

fn route(graph: &Graph, id: usize, placed: &[Placed]) -> Route {
    let (arc, mut points) = (&graph.arcs[id], Vec::new());
    let Placed { rect: target, inputs, .. } = &placed[arc.to];
    let port = inputs.iter().position(|input| input.arc == id);
    let end = [target.x + port.map_or(0.0, |port| placed[arc.to].ports[port]), target.y];
    for Leg { block, to, .. } in legs(graph, arc) {
        let (Rect { x, y, .. }, wire) = (placed[block].rect, &placed[block].wires[&wire_of(arc)]);
        let pin = match to {
            Some(to) if to == arc.to => end[0] - x,
            Some(to) => placed[to].rect.x - x + placed[to].wires[&wire_of(arc)].start[0],
            None => wire.exit(),
        };
        let channel = to.map_or(placed[block].rows, |to| placed[to].row);
        points.extend(wire.way_to(channel, pin).map(|point| [x + point[0], y + point[1]]));
    }
    points.push(end);
    Route { points, label: [end[0] + block::LABEL_OFFSET, end[1] - 5.0] }
}

/// The space after each outermost block, where transfers run.
struct Gaps {
    /// By the block before it.
    gaps: BTreeMap<NodeId, Gap>,
    /// How many transfers pass over a group, and how many of them have been routed.
    overhead: [f64; 2],
}

#[derive(Default)]
struct Gap {
    /// The number of its lanes that are still free.
    lanes: f64,
    label: f64,
    first: f64,
    /// Names stand beyond this, the last lane.
    last: f64,
}

impl Gaps {
    fn new(graph: &Graph, labels: &[f64]) -> Self {
        let outermost = (0..graph.nodes.len()).filter(|&id| graph.nodes[id].parent.is_none());
        let mut all =
            Self { gaps: outermost.map(|id| (id, Gap::default())).collect(), overhead: [0.0; 2] };
        for (arc, label) in
            graph.arcs.iter().zip(labels).filter(|(arc, _)| arc.kind == ArcKind::Transfer)
        {
            let passed = all.passed(graph, arc);
            all.overhead[0] += (passed.len() - 1) as f64;
            for gap in passed {
                let gap = all.gaps.entry(gap).or_default();
                (gap.lanes, gap.label) = (gap.lanes + 1.0, gap.label.max(*label));
            }
        }
        all
    }

    /// The gap by which a transfer leaves its group and, if that is another, the one by which it arrives.
    fn passed(&self, graph: &Graph, arc: &Arc) -> Vec<NodeId> {
        let [from, to] = [arc.from, arc.to].map(|node| graph.around(node).last().unwrap_or(node));
        let before = |block| self.gaps.range(..block).next_back().map_or(block, |(id, _)| *id);
        let mut passed =
            if from <= to { vec![from, before(to).max(from)] } else { vec![before(from), to] };
        passed.dedup();
        passed
    }

    /// Groups stand in one line, and flows follow them. Returns the size of all.
    fn place_outermost(&mut self, graph: &Graph, placed: &mut [Placed]) -> Point {
        let ([mut x, mut y], mut size) =
            ([MARGIN, MARGIN + self.overhead[0] * TRANSFER_PITCH], [0.0_f64; 2]);
        for (&id, gap) in &mut self.gaps {
            let rect = &mut placed[id].rect;
            if graph.nodes[id].kind == Kind::Flow
                && x > MARGIN
                && x + rect.width > size[0].max(1.3 * WIDEST_ROW)
            {
                (x, y) = (MARGIN, size[1] + MARGIN);
            }
            (rect.x, rect.y) = (x, y);
            gap.first = x + rect.width + MARGIN;
            gap.last = gap.first + (gap.lanes - 1.0) * TRANSFER_PITCH;
            x = gap.first + gap.lanes * TRANSFER_PITCH + gap.label + MARGIN / 2.0;
            size = [size[0].max(x - MARGIN / 2.0), size[1].max(y + rect.height + MARGIN)];
        }
        size
    }

    /// A transfer goes from the side of one node to the side of the other.
    fn route(&mut self, graph: &Graph, arc: &Arc, placed: &[Placed]) -> Route {
        let passed = self.passed(graph, arc);
        let lane = |block: &NodeId| {
            let gap = self.gaps.entry(*block).or_default();
            gap.lanes -= 1.0;
            gap.first + gap.lanes * TRANSFER_PITCH
        };
        let lanes: Vec<_> = passed.iter().map(lane).collect();
        let side = |node: NodeId, lane: f64| {
            let Placed { rect, face, .. } = &placed[node];
            [if lane > rect.x { rect.x + rect.width } else { rect.x }, rect.y + face.height / 2.0]
        };
        let (first, last) = (lanes[0], lanes[lanes.len() - 1]);
        let (start, end) = (side(arc.from, first), side(arc.to, last));
        let mut points = vec![start, [first, start[1]]];
        if lanes.len() > 1 {
            let y = MARGIN + self.overhead[1] * TRANSFER_PITCH;
            self.overhead[1] += 1.0;
            points.extend([[first, y], [last, y]]);
        }
        points.extend([[last, end[1]], end]);
        let beyond = self.gaps[&passed[passed.len() - 1]].last;
        Route { points, label: [beyond + block::LABEL_OFFSET, end[1] - 6.0] }
    }
}
