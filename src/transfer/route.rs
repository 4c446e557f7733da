//! Which ranks of two groups are partners, and how an array is shared among them.

use crate::comm::GroupRanks;
use std::ops::Range;

/// The ranks of a sending and a receiving group.
#[derive(Clone)]
pub struct Route {
    /// Their ranks in the job's communicator.
    pub senders: Range<usize>,
    pub receivers: Range<usize>,
    /// Partners are in the same section. If the groups are known to be on the same nodes in the same
    /// order, each node is a section. Else there is only one.
    pub sections: Vec<Section>,
}

/// Consecutive senders and receivers, by their ranks in their groups.
#[derive(Clone)]
pub struct Section {
    pub senders: Range<usize>,
    pub receivers: Range<usize>,
}

impl Route {
    pub fn new(from: &GroupRanks, to: &GroupRanks) -> Self {
        let nodes = |group: &GroupRanks| Vec::from_iter(group.nodes.iter().map(|on| on.node));
        let sections = if !from.nodes.is_empty() && nodes(from) == nodes(to) {
            let pairs = from.nodes.iter().zip(&to.nodes);
            pairs
                .map(|(a, b)| Section { senders: a.ranks.clone(), receivers: b.ranks.clone() })
                .collect()
        } else {
            vec![Section { senders: 0..from.ranks.len(), receivers: 0..to.ranks.len() }]
        };
        Self { senders: from.ranks.clone(), receivers: to.ranks.clone(), sections }
    }

    /// The partners of a sender.
    pub fn receivers_of(&self, sender: usize) -> Range<usize> {
        let section = &self.sections[self.sections.partition_point(|it| it.senders.end <= sender)];
        partners(sender, &section.senders, &section.receivers)
    }

    /// The partners of a receiver.
    pub fn senders_of(&self, receiver: usize) -> Range<usize> {
        let index = self.sections.partition_point(|it| it.receivers.end <= receiver);
        partners(receiver, &self.sections[index].receivers, &self.sections[index].senders)
    }
}

/// Returns the partners that `rank`, which is one of `ours`, has among `theirs`. Each rank of the larger
/// side has one partner, and partners keep rank order.
fn partners(rank: usize, ours: &Range<usize>, theirs: &Range<usize>) -> Range<usize> {
    let (first, rank) = (theirs.start, rank - ours.start);
    let (ours, theirs) = (ours.len(), theirs.len());
    if ours >= theirs {
        let partner = first + rank * theirs / ours;
        partner..partner + 1
    } else {
        first + (rank * theirs).div_ceil(ours)..first + ((rank + 1) * theirs).div_ceil(ours)
    }
}

/// Returns which of `count` elements or rows go to the partner with this `index`. The last gets the remainder.
pub fn share(count: usize, index: usize, partners: usize) -> Range<usize> {
    let each = count / partners;
    index * each..if index + 1 == partners { count } else { (index + 1) * each }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_agree_and_nobody_is_left_out() {
        for (m, n) in (1..12).flat_map(|m| (1..12).map(move |n| (m, n))) {
            let sections = vec![
                Section { senders: 0..m, receivers: 0..n },
                Section { senders: m..m + 3, receivers: n..n + 2 },
            ];
            let route = Route { senders: 0..m + 3, receivers: m + 3..m + n + 5, sections };
            for (i, j) in (0..m + 3).flat_map(|i| (0..n + 2).map(move |j| (i, j))) {
                assert_eq!(route.receivers_of(i).contains(&j), route.senders_of(j).contains(&i));
                assert!(!route.receivers_of(i).is_empty() && !route.senders_of(j).is_empty());
                assert!(!route.receivers_of(i).contains(&j) || (i < m) == (j < n));
            }
        }
    }

    #[test]
    fn the_last_gets_the_remainder() {
        assert_eq!([0, 1, 2].map(|index| share(11, index, 3)), [0..3, 3..6, 6..11]);
    }
}
