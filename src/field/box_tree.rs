//! Finds the boxes that meet a region, without looking at the others.

use crate::value::Region;

/// A node with no more boxes than this is not split.
const LEAF: usize = 8;

/// A bounding volume hierarchy. Each node holds a run of `order`, and its children hold the halves.
#[derive(Default)]
pub struct BoxTree {
    /// The numbers of the boxes.
    order: Vec<usize>,
    /// The box round each node's boxes. The children of node `n` are `2n + 1` and `2n + 2`.
    bounds: Vec<Region>,
}

impl BoxTree {
    /// Indexes the boxes that `region` gives for the numbers below `count`.
    pub fn new<'a>(count: usize, region: impl Fn(usize) -> &'a Region) -> Self {
        let mut order: Vec<_> = (0..count).collect();
        let mut bounds = vec![Region::default(); 2 * count.div_ceil(LEAF).next_power_of_two()];
        let mut pending = vec![(0, &mut order[..])];
        while let Some((node, boxes)) = pending.pop() {
            let Some(&first) = boxes.first() else { continue };
            let centre = |number: usize, dimension: usize| {
                region(number).start[dimension] + region(number).extents[dimension] / 2
            };
            let hull = &mut bounds[node];
            *hull = *region(first);
            let mut widest = (0, 0);
            for dimension in 0..hull.start.len() {
                let [mut start, mut low, mut end, mut high] =
                    [i64::MAX, i64::MAX, i64::MIN, i64::MIN];
                for &number in &*boxes {
                    let Region { start: own, extents } = region(number);
                    start = start.min(own[dimension]);
                    end = end.max(own[dimension] + extents[dimension]);
                    low = low.min(centre(number, dimension));
                    high = high.max(centre(number, dimension));
                }
                hull.start[dimension] = start;
                hull.extents[dimension] = end - start;
                widest = widest.max((high - low, dimension));
            }
            if boxes.len() > LEAF {
                let half = boxes.len() / 2;
                boxes.select_nth_unstable_by_key(half, |&number| centre(number, widest.1));
                let (left, right) = boxes.split_at_mut(half);
                pending.extend([(2 * node + 1, left), (2 * node + 2, right)]);
            }
        }
        Self { order, bounds }
    }

    /// Calls `visit` with the number of every box that meets `region`, and of a few beside them.
    pub fn near(&self, region: &Region, visit: &mut impl FnMut(usize)) {
        self.search(0, &self.order, region, visit);
    }

    fn search(&self, node: usize, boxes: &[usize], region: &Region, visit: &mut impl FnMut(usize)) {
        if !meet(&self.bounds[node], region) {
            return;
        }
        if boxes.len() <= LEAF {
            return boxes.iter().copied().for_each(visit);
        }
        let (left, right) = boxes.split_at(boxes.len() / 2);
        self.search(2 * node + 1, left, region, visit);
        self.search(2 * node + 2, right, region, visit);
    }
}

/// Whether the two have a cell in common. Their numbers of cells need not fit an integer.
pub fn meet(a: &Region, b: &Region) -> bool {
    (0..a.start.len().min(b.start.len())).all(|d| {
        a.start[d].max(b.start[d]) < (a.start[d] + a.extents[d]).min(b.start[d] + b.extents[d])
    })
}
