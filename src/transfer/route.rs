//! Which ranks of two groups are partners, and how an array is shared among them.

use std::ops::Range;

/// The ranks that `group` has in the job.
pub fn ranks_of(group: &str) -> Range<usize> {
    let span = crate::comm::split_groups().spans.iter().find(|span| span.name == group);
    span.expect("the checker knows every group").ranks.clone()
}

/// Returns the partners that `rank`, in a group of `ours` ranks, has in a group of `theirs` ranks.
/// Each rank of the larger group has one partner, and partners keep rank order.
pub fn partners(rank: usize, ours: usize, theirs: usize) -> Range<usize> {
    if ours >= theirs {
        let partner = rank * theirs / ours;
        partner..partner + 1
    } else {
        (rank * theirs).div_ceil(ours)..((rank + 1) * theirs).div_ceil(ours)
    }
}

/// Returns which of `count` elements go to the partner with this `index`. The last gets the remainder.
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
            for (i, j) in (0..m).flat_map(|i| (0..n).map(move |j| (i, j))) {
                assert_eq!(partners(i, m, n).contains(&j), partners(j, n, m).contains(&i));
                assert!(!partners(i, m, n).is_empty());
            }
        }
    }

    #[test]
    fn the_last_gets_the_remainder() {
        assert_eq!([0, 1, 2].map(|index| share(11, index, 3)), [0..3, 3..6, 6..11]);
    }
}
