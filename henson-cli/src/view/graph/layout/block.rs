//! Arranges one block, whose children have their sizes. All is measured from its top left corner.

use super::channel::{self, LANE_PITCH, Run, Stretch};
use super::shapes::{Point, Rect};
use henson_core::graph::{ArcKind, Graph, NodeId};
use std::collections::{BTreeMap, BTreeSet};

/// A row wider than this goes on below.
pub const WIDEST_ROW: f64 = 1100.0;
const PADDING: f64 = 12.0;
const NODE_GAP: f64 = 16.0;
const TRACK_PITCH: f64 = 7.0;
/// The room above a row for the names on its arcs.
const LABEL_BAND: f64 = 11.0;
/// From an arc to its names.
pub const LABEL_OFFSET: f64 = 6.0;

/// The arcs of one kind from one node.
pub type WireId = (NodeId, ArcKind);

/// An arc that ends at a node, with the width of its names.
#[derive(Clone)]
pub struct Input {
    pub arc: usize,
    pub wire: WireId,
    pub label: f64,
}

/// A wire's part in one block.
#[derive(Clone, Default)]
pub struct Wire {
    /// The child that it comes from. With none, it comes from outside or from the title.
    pub from: Option<NodeId>,
    /// The children that it goes to. None is the way out.
    pub to: BTreeSet<Option<NodeId>>,
    pub start: Point,
    /// The channel that it starts in. Each row has one above it, and the last is below all.
    first: usize,
    lane: Option<f64>,
    /// Its height in each channel in which it runs across.
    tracks: BTreeMap<usize, f64>,
}

impl Wire {
    /// Where it leaves the bottom of the block.
    pub fn exit(&self) -> f64 {
        self.lane.unwrap_or(self.start[0])
    }

    /// The corners on its way to `pin` in `channel`.
    pub fn way_to(&self, channel: usize, pin: f64) -> impl Iterator<Item = Point> {
        let (top, bottom) = (self.tracks[&self.first], self.tracks[&channel]);
        let lane = self.lane.filter(|_| channel != self.first).unwrap_or(pin);
        [self.start, [self.start[0], top], [lane, top], [lane, bottom], [pin, bottom]].into_iter()
    }
}

pub struct Placed {
    /// In its parent, until all blocks are arranged.
    pub rect: Rect,
    pub face: Rect,
    /// Its row, once wide ones are broken.
    pub row: usize,
    pub inputs: Vec<Input>,
    /// Where each input arrives at its top.
    pub ports: Vec<f64>,
    /// Of a block.
    pub rows: usize,
    pub wires: BTreeMap<WireId, Wire>,
}

impl Input {
    fn room(&self) -> f64 {
        self.label + 2.0 * LABEL_OFFSET
    }
}

impl Placed {
    pub fn new((inputs, &[width, height]): (Vec<Input>, &Point)) -> Self {
        let width = width.max(inputs.iter().map(Input::room).sum::<f64>() + PADDING);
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

    /// Spreads the inputs over its face in the order of where they come from: one of them straight
    /// below its source if that fits, and else about the middle.
    fn place_ports(&mut self, source: impl Fn(WireId) -> f64) {
        self.inputs.sort_by(|a, b| source(a.wire).total_cmp(&source(b.wire)));
        let offset = |x: &mut f64, input: &Input| Some(std::mem::replace(x, *x + input.room()));
        let offsets: Vec<_> = self.inputs.iter().scan(0.0, offset).collect();
        let most = self.face.width - self.inputs.iter().map(Input::room).sum::<f64>();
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

    /// Where `wire` meets its top, in its parent.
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
    placed: &mut [Placed],
) {
    let rows = rows(graph, children, placed);
    let mut inside = Inside { block, rows, wires, placed };
    inside.place_across();
    inside.place_starts();
    let channels = inside.channels();
    inside.place_down(channels);
    let Inside { rows, wires, .. } = inside;
    (placed[block].rows, placed[block].wires) = (rows.len(), wires);
}

struct Inside<'a> {
    block: NodeId,
    rows: Vec<Vec<NodeId>>,
    wires: BTreeMap<WireId, Wire>,
    placed: &'a mut [Placed],
}

impl Inside<'_> {
    /// Centres the rows and the title, with lanes around them.
    fn place_across(&mut self) {
        let mut widths = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            let width =
                row.iter().map(|&child| self.placed[child].rect.width + NODE_GAP).sum::<f64>()
                    - NODE_GAP;
            let mut x = -width / 2.0;
            for &child in row {
                (self.placed[child].rect.x, self.placed[child].row) = (x, index);
                x += self.placed[child].rect.width + NODE_GAP;
            }
            widths.push(width);
        }
        let title = self.placed[self.block].face.width / 2.0;
        let mut stretches = Vec::new();
        for (&id, wire) in &mut self.wires {
            wire.first = wire.from.map_or(0, |from| self.placed[from].row + 1);
            let channels =
                wire.to.iter().map(|to| to.map_or(widths.len(), |to| self.placed[to].row));
            let rows = channels.fold(wire.first..wire.first, |rows, channel| {
                rows.start.min(channel)..rows.end.max(channel)
            });
            let enters = wire.from.is_none() && id.0 != self.block;
            if enters || !rows.is_empty() {
                let lean = wire
                    .to
                    .iter()
                    .flatten()
                    .chain(&wire.from)
                    .map(|&end| self.placed[end].middle())
                    .sum();
                stretches.push(Stretch { id, rows, least: if enters { title } else { 0.0 }, lean });
            }
        }
        let lanes = channel::lanes(stretches, &widths);
        let half = widths.iter().fold(title, |half, width| half.max(width / 2.0));
        let [left, right] =
            lanes.iter().fold([-half, half], |[left, right], (_, x)| [x.min(left), x.max(right)]);
        let middle = PADDING - left;
        self.rows.iter().flatten().for_each(|&child| self.placed[child].rect.x += middle);
        lanes
            .into_iter()
            .for_each(|(id, x)| self.wires.entry(id).or_default().lane = Some(middle + x));
        let block = &mut self.placed[self.block];
        (block.face.x, block.rect.width) = (middle - title, middle + right + PADDING);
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
    fn channels(&mut self) -> Vec<BTreeMap<WireId, Run>> {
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
            let run = Run { lane: wire.lane, ..Run::default() };
            channels[wire.first].insert(id, Run { top: Some(wire.start[0]), ..run.clone() });
            for to in &wire.to {
                let channel = &mut channels[to.map_or(self.rows.len(), |to| self.placed[to].row)];
                let pins = to.iter().flat_map(|&to| self.placed[to].pins(id));
                channel.entry(id).or_insert(run.clone()).bottom.extend(pins);
            }
        }
        channels
    }

    /// Stacks the title, the channels and the rows.
    fn place_down(&mut self, channels: Vec<BTreeMap<WireId, Run>>) {
        let title = self.placed[self.block].face.height;
        let mut y = title;
        for (index, runs) in channels.into_iter().enumerate() {
            let (tracks, count) = channel::tracks(runs);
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

fn rows(graph: &Graph, children: &[NodeId], placed: &[Placed]) -> Vec<Vec<NodeId>> {
    let (mut children, mut rows) = (children.to_vec(), Vec::<Vec<NodeId>>::new());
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
