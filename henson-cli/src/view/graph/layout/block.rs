//! Arranges one block, whose children already have their sizes. Positions are relative to its top
//! left corner.

use super::channel::{self, LANE_PITCH, LaneRequest, Segment};
use super::shapes::{Point, Rect};
use henson_core::graph::{ArcKind, Graph, NodeId};
use std::collections::{BTreeMap, BTreeSet};

/// A row wider than this is wrapped.
pub const WIDEST_ROW: f64 = 1100.0;
const PADDING: f64 = 12.0;
const NODE_GAP: f64 = 16.0;
const TRACK_PITCH: f64 = 7.0;
/// The room above a row for the names on its arcs.
const LABEL_BAND: f64 = 11.0;
/// The distance from an arc to its names.
pub const LABEL_OFFSET: f64 = 6.0;

/// Identifies a wire, which carries all the arcs of one kind from one node.
pub type WireId = (NodeId, ArcKind);

/// An arc that ends at a node, with the width of its names.
#[derive(Clone)]
pub struct InputArc {
    pub arc: usize,
    pub wire: WireId,
    pub label: f64,
}

/// A wire's part in one block.
#[derive(Clone, Default)]
pub struct Wire {
    /// The child that it comes from, or `None` if it comes from outside or from the title.
    pub from: Option<NodeId>,
    /// The children that it goes to. `None` means that it leaves the block.
    pub to: BTreeSet<Option<NodeId>>,
    pub start: Point,
    /// The channel that it starts in. Each row has one above it, and the last is below all.
    first: usize,
    lane: Option<f64>,
    /// Its vertical position in each channel in which it runs horizontally.
    tracks: BTreeMap<usize, f64>,
}

impl Wire {
    /// Where it leaves the bottom of the block.
    pub fn exit(&self) -> f64 {
        self.lane.unwrap_or(self.start[0])
    }

    /// The corners on its way to `pin` in `channel`.
    pub fn corners_to(&self, channel: usize, pin: f64) -> impl Iterator<Item = Point> {
        let top = self.tracks[&self.first];
        let bottom = self.tracks[&channel];
        let lane = self.lane.filter(|_| channel != self.first).unwrap_or(pin);
        [self.start, [self.start[0], top], [lane, top], [lane, bottom], [pin, bottom]].into_iter()
    }
}

pub struct PlacedNode {
    /// Its bounds, which are relative to its parent until all blocks are arranged.
    pub rect: Rect,
    /// For a block, its title. For any other node, the whole node.
    pub face: Rect,
    /// Its row, after wide rows have been wrapped.
    pub row: usize,
    pub inputs: Vec<InputArc>,
    /// Where each input arrives at its top.
    pub ports: Vec<f64>,
    /// The number of rows inside it, if it is a block.
    pub rows: usize,
    pub wires: BTreeMap<WireId, Wire>,
}

impl InputArc {
    fn room(&self) -> f64 {
        self.label + 2.0 * LABEL_OFFSET
    }
}

impl PlacedNode {
    pub fn new((inputs, &[width, height]): (Vec<InputArc>, &Point)) -> Self {
        let width = width.max(inputs.iter().map(InputArc::room).sum::<f64>() + PADDING);
        let rect = Rect { x: 0.0, y: 0.0, width, height };
        Self {
            rect,
            face: rect,
            row: 0,
            inputs,
            ports: Vec::new(),
            rows: 0,
            wires: BTreeMap::new(),
        }
    }

    fn middle(&self) -> f64 {
        self.rect.x + self.rect.width / 2.0
    }

    /// Spreads the inputs over its face, in the order of their sources. One of them is put straight
    /// below its source if that fits, and otherwise they are centred.
    fn place_ports(&mut self, source: impl Fn(WireId) -> f64) {
        self.inputs.sort_by(|a, b| source(a.wire).total_cmp(&source(b.wire)));
        let offset = |x: &mut f64, input: &InputArc| Some(std::mem::replace(x, *x + input.room()));
        let offsets: Vec<_> = self.inputs.iter().scan(0.0, offset).collect();
        let most = self.face.width - self.inputs.iter().map(InputArc::room).sum::<f64>();
        let centred = most.min((self.face.width - offsets.last().unwrap_or(&0.0)) / 2.0);
        let straight = self
            .inputs
            .iter()
            .zip(&offsets)
            .map(|(input, offset)| source(input.wire) - self.rect.x - self.face.x - offset);
        let first = straight
            .filter(|first| (PADDING..=most).contains(first))
            .min_by_key(|first| (first - centred).abs() as u64)
            .unwrap_or(centred);
        self.ports = offsets.iter().map(|offset| self.face.x + first + offset).collect();
    }

    /// The horizontal positions, relative to its parent, at which `wire` meets its top.
    fn pins(&self, wire: WireId) -> impl Iterator<Item = f64> {
        let own = self.inputs.iter().zip(&self.ports).filter(move |(input, _)| input.wire == wire);
        let through = self.wires.get(&wire).map(|wire| wire.start[0]);
        own.map(|(_, port)| *port).chain(through).map(|x| self.rect.x + x)
    }
}

pub fn arrange(
    graph: &Graph,
    block: NodeId,
    children: &[NodeId],
    wires: BTreeMap<WireId, Wire>,
    placed: &mut [PlacedNode],
) {
    let rows = rows(graph, children, placed);
    let mut layout = BlockLayout { block, rows, wires, placed };
    layout.place_across();
    layout.place_starts();
    let channels = layout.channels();
    layout.place_down(channels);
    let BlockLayout { rows, wires, .. } = layout;
    placed[block].rows = rows.len();
    placed[block].wires = wires;
}

struct BlockLayout<'a> {
    block: NodeId,
    rows: Vec<Vec<NodeId>>,
    wires: BTreeMap<WireId, Wire>,
    placed: &'a mut [PlacedNode],
}

impl BlockLayout<'_> {
    /// Centres the rows and the title, with lanes around them.
    fn place_across(&mut self) {
        let mut widths = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            let width =
                row.iter().map(|&child| self.placed[child].rect.width + NODE_GAP).sum::<f64>()
                    - NODE_GAP;
            let mut x = -width / 2.0;
            for &child in row {
                self.placed[child].rect.x = x;
                self.placed[child].row = index;
                x += self.placed[child].rect.width + NODE_GAP;
            }
            widths.push(width);
        }
        let title = self.placed[self.block].face.width / 2.0;
        let mut requests = Vec::new();
        for (&id, wire) in &mut self.wires {
            wire.first = wire.from.map_or(0, |from| self.placed[from].row + 1);
            let channels =
                wire.to.iter().map(|to| to.map_or(widths.len(), |to| self.placed[to].row));
            let rows = channels.fold(wire.first..wire.first, |rows, channel| {
                rows.start.min(channel)..rows.end.max(channel)
            });
            let enters = wire.from.is_none() && id.0 != self.block;
            if enters || !rows.is_empty() {
                let bias = wire
                    .to
                    .iter()
                    .flatten()
                    .chain(&wire.from)
                    .map(|&end| self.placed[end].middle())
                    .sum();
                requests.push(LaneRequest {
                    id,
                    rows,
                    least: if enters { title } else { 0.0 },
                    bias,
                });
            }
        }
        let lanes = channel::lanes(requests, &widths);
        let half = widths.iter().fold(title, |half, width| half.max(width / 2.0));
        let [left, right] =
            lanes.iter().fold([-half, half], |[left, right], (_, x)| [x.min(left), x.max(right)]);
        let middle = PADDING - left;
        self.rows.iter().flatten().for_each(|&child| self.placed[child].rect.x += middle);
        lanes
            .into_iter()
            .for_each(|(id, x)| self.wires.entry(id).or_default().lane = Some(middle + x));
        let block = &mut self.placed[self.block];
        block.face.x = middle - title;
        block.rect.width = middle + right + PADDING;
    }

    fn place_starts(&mut self) {
        let title = self.placed[self.block].face;
        for (id, wire) in &mut self.wires {
            wire.start[0] = match wire.from.map(|from| (from, &self.placed[from])) {
                Some((from, child)) if from != id.0 => child.rect.x + child.wires[id].exit(),
                Some((_, child)) if id.1 == ArcKind::Order => child.middle() - LANE_PITCH,
                Some((_, child)) => child.middle(),
                None if id.0 == self.block => title.x + title.width / 2.0,
                None => wire.exit(),
            };
        }
    }

    /// Places the children's ports, and says what runs through each channel.
    fn channels(&mut self) -> Vec<BTreeMap<WireId, Segment>> {
        for (channel, &child) in self
            .rows
            .iter()
            .enumerate()
            .flat_map(|(index, row)| row.iter().map(move |child| (index, child)))
        {
            self.placed[child].place_ports(|id| match &self.wires[&id] {
                wire if wire.first == channel => wire.start[0],
                wire => wire.exit(),
            });
        }
        let mut channels = vec![BTreeMap::new(); self.rows.len() + 1];
        for (&id, wire) in &self.wires {
            let segment = Segment { lane: wire.lane, ..Segment::default() };
            channels[wire.first]
                .insert(id, Segment { top: Some(wire.start[0]), ..segment.clone() });
            for to in &wire.to {
                let channel = &mut channels[to.map_or(self.rows.len(), |to| self.placed[to].row)];
                let pins = to.iter().flat_map(|&to| self.placed[to].pins(id));
                channel.entry(id).or_insert(segment.clone()).bottom.extend(pins);
            }
        }
        channels
    }

    /// Stacks the title, the channels and the rows.
    fn place_down(&mut self, channels: Vec<BTreeMap<WireId, Segment>>) {
        let title = self.placed[self.block].face.height;
        let mut y = title;
        for (index, segments) in channels.into_iter().enumerate() {
            let (tracks, count) = channel::tracks(segments);
            for (id, track) in tracks {
                self.wires
                    .entry(id)
                    .or_default()
                    .tracks
                    .insert(index, y + PADDING - 2.0 + track as f64 * TRACK_PITCH);
            }
            let row = self.rows.get(index).map_or(&[][..], |row| row);
            let has_labels = row.iter().any(|&child| !self.placed[child].inputs.is_empty());
            y += PADDING + count as f64 * TRACK_PITCH + if has_labels { LABEL_BAND } else { 0.0 };
            row.iter().for_each(|&child| self.placed[child].rect.y = y);
            y += row.iter().map(|&child| self.placed[child].rect.height).fold(0.0, f64::max);
        }
        for (id, wire) in &mut self.wires {
            wire.start[1] = match wire.from {
                Some(from) => self.placed[from].rect.y + self.placed[from].rect.height,
                None if id.0 == self.block => title,
                None => 0.0,
            };
        }
        self.placed[self.block].rect.height =
            if self.rows.is_empty() { y + 2.0 * PADDING } else { y };
    }
}

fn rows(graph: &Graph, children: &[NodeId], placed: &[PlacedNode]) -> Vec<Vec<NodeId>> {
    let mut children = children.to_vec();
    let mut rows = Vec::<Vec<NodeId>>::new();
    children.sort_by_key(|&child| graph.nodes[child].row);
    let mut width = 0.0;
    for child in children {
        width += placed[child].rect.width + NODE_GAP;
        match rows.last_mut() {
            Some(row)
                if graph.nodes[row[0]].row == graph.nodes[child].row && width <= WIDEST_ROW =>
            {
                row.push(child)
            }
            _ => {
                rows.push(vec![child]);
                width = placed[child].rect.width;
            }
        }
    }
    rows
}
