//! Keeps wires from overlapping. A wire runs vertically in a *lane* beside a block's rows, and
//! horizontally on a *track* in the *channel* between two rows.

use std::ops::Range;

pub const LANE_PITCH: f64 = 9.0;

/// A wire's need for a lane past some rows.
pub struct LaneRequest<Id> {
    pub id: Id,
    pub rows: Range<usize>,
    /// The least distance from the middle of the block.
    pub least: f64,
    /// Negative if the wire's ends are mostly on the left, and positive if on the right.
    pub bias: f64,
}

/// The distance of each lane from the middle, negative on the left, beside rows of these `widths`.
pub fn lanes<Id>(mut requests: Vec<LaneRequest<Id>>, widths: &[f64]) -> Vec<(Id, f64)> {
    // Short lanes are placed innermost, where long ones need not cross them.
    requests.sort_by_key(|request| (request.least > 0.0, request.rows.len()));
    // How far out each side is occupied, with an entry for each channel and one for the row below
    // it.
    let taken: Vec<_> =
        widths.iter().flat_map(|width| [0.0, width / 2.0 + 3.0]).chain([0.0]).collect();
    let mut sides = [taken.clone(), taken];
    let lane = |LaneRequest { id, rows, least, bias }| {
        let levels = 2 * rows.start..=2 * rows.end;
        let free = sides.each_ref().map(|taken| {
            taken[levels.clone()].iter().fold(least, |a, &b| f64::max(a, b)) + LANE_PITCH
        });
        let side = usize::from(if f64::abs(bias) < 1.0 { free[1] < free[0] } else { bias > 0.0 });
        sides[side][levels].fill(free[side]);
        (id, free[side] * [-1.0, 1.0][side])
    };
    requests.into_iter().map(lane).collect()
}

/// A wire's part in one channel: where it comes in from the row above, and goes into the row below.
#[derive(Clone, Default)]
pub struct Segment {
    pub top: Option<f64>,
    pub lane: Option<f64>,
    pub bottom: Vec<f64>,
}

impl Segment {
    fn extent(&self) -> [f64; 2] {
        let pins = self.top.iter().chain(&self.lane).chain(&self.bottom);
        pins.fold([f64::MAX, f64::MIN], |[left, right], &x| [left.min(x), right.max(x)])
    }

    /// A sort key, which is lower for a segment that crosses fewer others if it lies above them.
    fn precedence(&self) -> (u8, i64) {
        let [left, right] = self.extent();
        let entry = self.top.or(self.lane).unwrap_or(left);
        let class = u8::from(!self.bottom.is_empty()) + u8::from(self.top.is_none());
        (class, if entry - left < right - entry { -entry } else { entry } as i64)
    }

    /// Whether this must lie below `other`, because it would otherwise descend over the line by
    /// which `other` comes in.
    fn must_follow(&self, other: &Segment) -> bool {
        other.top.is_some_and(|top| self.bottom.iter().any(|pin| (pin - top).abs() < 4.0))
    }
}

/// Assigns each segment a track, counted from the top. Also returns the number of tracks.
pub fn tracks<Id>(segments: impl IntoIterator<Item = (Id, Segment)>) -> (Vec<(Id, usize)>, usize) {
    let is_straight =
        |(_, segment): &(Id, Segment)| segment.extent()[1] - segment.extent()[0] < 0.5;
    let (straight, mut rest): (Vec<_>, Vec<_>) = segments.into_iter().partition(is_straight);
    rest.sort_by_key(|(_, segment)| segment.precedence());
    let mut tracks: Vec<_> = straight.into_iter().map(|(id, _)| (id, 0)).collect();
    let mut taken: Vec<([f64; 2], usize)> = Vec::new();
    while !rest.is_empty() {
        let is_ready = |&index: &usize| {
            (0..rest.len())
                .all(|other| other == index || !rest[index].1.must_follow(&rest[other].1))
        };
        let (id, segment) = rest.remove((0..rest.len()).find(is_ready).unwrap_or(0));
        let [left, right] = segment.extent();
        let above = taken.iter().filter(|([from, to], _)| *from < right + 6.0 && left < *to + 6.0);
        let track = above.map(|(_, track)| track + 1).max().unwrap_or(0);
        taken.push(([left, right], track));
        tracks.push((id, track));
    }
    (tracks, taken.iter().map(|(_, track)| track + 1).max().unwrap_or(0))
}
