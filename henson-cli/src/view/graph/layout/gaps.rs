//! Places the outermost blocks, and routes the transfers between them.

use super::block::{self, PlacedNode, WIDEST_ROW};
use super::shapes::{Point, Route};
use henson_core::graph::{Arc, ArcKind, Graph, Kind, NodeId};
use std::collections::BTreeMap;

const MARGIN: f64 = 16.0;
/// The distance between two transfers that run side by side.
const TRANSFER_PITCH: f64 = 10.0;

/// The space after each outermost block, where transfers run.
pub struct Gaps {
    /// The gap after each outermost block.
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
    /// The position of the last lane. The arcs' names are drawn beyond it.
    last: f64,
}

impl Gaps {
    pub fn new(graph: &Graph, labels: &[f64]) -> Self {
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
                gap.lanes += 1.0;
                gap.label = gap.label.max(*label);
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

    /// Places the groups in one row, with the flows after them. Returns the total size.
    pub fn place_outermost(&mut self, graph: &Graph, placed: &mut [PlacedNode]) -> Point {
        let [mut x, mut y] = [MARGIN, MARGIN + self.overhead[0] * TRANSFER_PITCH];
        let mut size = [0.0_f64; 2];
        for (&id, gap) in &mut self.gaps {
            let rect = &mut placed[id].rect;
            if graph.nodes[id].kind == Kind::Flow
                && x > MARGIN
                && x + rect.width > size[0].max(1.3 * WIDEST_ROW)
            {
                x = MARGIN;
                y = size[1] + MARGIN;
            }
            rect.x = x;
            rect.y = y;
            gap.first = x + rect.width + MARGIN;
            gap.last = gap.first + (gap.lanes - 1.0) * TRANSFER_PITCH;
            x = gap.first + gap.lanes * TRANSFER_PITCH + gap.label + MARGIN / 2.0;
            size = [size[0].max(x - MARGIN / 2.0), size[1].max(y + rect.height + MARGIN)];
        }
        size
    }

    /// A transfer goes from the side of one node to the side of the other.
    pub fn route(&mut self, graph: &Graph, arc: &Arc, placed: &[PlacedNode]) -> Route {
        let passed = self.passed(graph, arc);
        let lane = |block: &NodeId| {
            let gap = self.gaps.entry(*block).or_default();
            gap.lanes -= 1.0;
            gap.first + gap.lanes * TRANSFER_PITCH
        };
        let lanes: Vec<_> = passed.iter().map(lane).collect();
        let side = |node: NodeId, lane: f64| {
            let PlacedNode { rect, face, .. } = &placed[node];
            [if lane > rect.x { rect.x + rect.width } else { rect.x }, rect.y + face.height / 2.0]
        };
        let first = lanes[0];
        let last = lanes[lanes.len() - 1];
        let start = side(arc.from, first);
        let end = side(arc.to, last);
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
