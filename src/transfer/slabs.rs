//! Cuts a field's whole into one slab for each receiver, and finds the parts of blocks that fill each.

use super::route::Route;
use crate::field::Placement;
use crate::value::{ElementType, Encode, Grid, Reader, Region, Writer};
use std::collections::BTreeMap;
use std::ops::Range;

/// Where a whole is cut along its first dimension.
pub struct Cuts {
    whole: Region,
    /// The first row of each receiver, and then the end of the last one's.
    rows: Vec<i64>,
}

impl Cuts {
    /// `blocks` are in rank order, and cover `whole`. If the blocks of each section of `route` form a
    /// slab, and those are in order, a section's receivers share its own. Else all share the whole.
    pub fn new(whole: Region, blocks: &[Placement], route: &Route) -> Self {
        let mut rows = vec![whole.start[0]];
        let share = |rows: &mut Vec<i64>, end: i64, receivers: usize| {
            let first = rows[rows.len() - 1];
            let cut = |index| i128::from(end - first) * index as i128 / receivers as i128;
            rows.extend((1..=receivers).map(|index| first + cut(index) as i64));
        };
        let mut rest = blocks;
        let is_in_order = route.sections.iter().all(|section| {
            let own;
            (own, rest) = rest.split_at(rest.partition_point(|it| it.rank < section.senders.end));
            let first = rows[rows.len() - 1];
            let end = own.iter().map(|block| rows_of(&block.region).end).fold(first, i64::max);
            share(&mut rows, end, section.receivers.len());
            own.iter().all(|block| block.region.start[0] >= first)
        });
        if !is_in_order || blocks.is_empty() {
            rows.truncate(1);
            share(&mut rows, rows_of(&whole).end, route.receivers.len());
        }
        Self { whole, rows }
    }

    /// The slab of `receiver`, which may have no rows.
    pub fn slab(&self, receiver: usize) -> Region {
        let mut slab = self.whole;
        slab.start[0] = self.rows[receiver];
        slab.extents[0] = self.rows[receiver + 1] - self.rows[receiver];
        slab
    }

    /// For each of the `receivers` that needs cells of these `blocks`: each such block, in their order,
    /// with those cells.
    pub fn parts<'a>(
        &self,
        blocks: &'a [Placement],
        receivers: Range<usize>,
    ) -> BTreeMap<usize, Vec<(&'a Placement, Region)>> {
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        let starts = &self.rows[receivers.clone()];
        for block in blocks {
            let rows = rows_of(&block.region);
            let first = starts.partition_point(|&start| start <= rows.start).saturating_sub(1);
            for index in first..starts.partition_point(|&start| start < rows.end) {
                let receiver = receivers.start + index;
                if let Some(cells) = block.region.intersection(&self.slab(receiver)) {
                    parts.entry(receiver).or_default().push((block, cells));
                }
            }
        }
        parts
    }
}

fn rows_of(region: &Region) -> Range<i64> {
    region.start[0]..region.start[0] + region.extents[0]
}

/// What a receiver knows of a field. Its first partner tells it whenever the blocks have changed.
pub struct Slab {
    pub element_type: ElementType,
    pub grid: Grid,
    pub region: Region,
    /// The cells that each sender has of it, with that sender's rank, in the order in which they come.
    pub parts: Vec<(usize, Region)>,
}

impl Encode for Slab {
    fn put(&self, writer: &mut Writer) {
        writer.put(&(self.element_type as i32));
        writer.put(&self.grid);
        writer.put(&self.region);
        writer.put(&self.parts.len());
        for (sender, cells) in &self.parts {
            writer.put(sender);
            writer.put(cells);
        }
    }

    fn take(reader: &mut Reader) -> Self {
        let element_type = ElementType::from_code(reader.take()).expect("a type was written");
        let (grid, region) = (reader.take(), reader.take());
        let parts = (0..reader.take::<usize>()).map(|_| (reader.take(), reader.take())).collect();
        Self { element_type, grid, region, parts }
    }
}

#[cfg(test)]
mod tests {
    use super::super::route::Section;
    use super::*;
    use crate::value::Index;

    /// Numbers below `bound`, which are the same in every run.
    fn numbers(mut seed: u64) -> impl FnMut(usize) -> usize {
        move |bound| {
            seed += 1;
            (xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) % bound as u64) as usize
        }
    }

    /// The route between nodes with these numbers of senders and receivers.
    fn route(nodes: &[(usize, usize)]) -> Route {
        let (mut m, mut n) = (0, 0);
        let section = |&(senders, receivers): &(usize, usize)| {
            (m, n) = (m + senders, n + receivers);
            Section { senders: m - senders..m, receivers: n - receivers..n }
        };
        let sections = nodes.iter().map(section).collect();
        Route { senders: 0..m, receivers: m..m + n, sections }
    }

    fn cells(region: Region) -> impl Iterator<Item = Index> {
        (0..region.count() as i64).map(move |mut number| {
            let mut cell = region.start;
            for (at, extent) in cell.iter_mut().zip(region.extents.iter()).rev() {
                *at += number % extent;
                number /= extent;
            }
            cell
        })
    }

    #[test]
    fn the_slabs_of_random_blocks_make_up_the_whole() {
        for seed in 0..500 {
            let mut below = numbers(seed << 32);
            let nodes: Vec<_> = (0..=below(3)).map(|_| (1 + below(4), 1 + below(4))).collect();
            let route = route(&nodes);
            let dimensions = 1 + below(4);
            let whole = Region {
                start: (0..dimensions).map(|_| below(9) as i64 - 4).collect(),
                extents: (0..dimensions).map(|_| 1 + below(16 / dimensions) as i64).collect(),
            };
            let mut regions = vec![whole];
            for _ in 0..below(20) {
                let (index, along) = (below(regions.len()), below(dimensions));
                let cut = below(regions[index].extents[along] as usize) as i64;
                let mut low = regions[index];
                low.extents[along] = cut;
                regions[index].start[along] += cut;
                regions[index].extents[along] -= cut;
                regions.extend((cut > 0).then_some(low));
            }
            let mut owners: Vec<_> = regions.iter().map(|_| below(route.senders.len())).collect();
            owners.sort();
            if below(2) == 0 {
                regions.sort_by_key(|region| region.start);
            }
            let place = |(region, rank)| Placement { region, rank, index: 0 };
            let blocks: Vec<_> = regions.into_iter().zip(owners).map(place).collect();

            let cuts = Cuts::new(whole, &blocks, &route);
            let all = 0..route.receivers.len();
            let mut assembled = Vec::new();
            for receiver in all.clone() {
                let expected = cuts.parts(&blocks, receiver..receiver + 1).remove(&receiver);
                let senders = blocks.chunk_by(|a, b| a.rank == b.rank);
                let sent = senders.flat_map(|own| cuts.parts(own, all.clone()).remove(&receiver));
                let sent: Vec<_> = sent.flatten().collect();
                assert_eq!(sent, expected.unwrap_or_default(), "seed {seed}");
                assert!(sent.iter().all(|(block, part)| block.region.hull(part) == block.region));
                let mut arrived: Vec<_> = sent.iter().flat_map(|&(_, part)| cells(part)).collect();
                arrived.sort();
                assert!(arrived.iter().copied().eq(cells(cuts.slab(receiver))), "seed {seed}");
                assembled.extend(arrived);
            }
            assert!(assembled.into_iter().eq(cells(whole)), "seed {seed}");
        }
    }

    #[test]
    fn slabs_follow_the_nodes_only_if_those_have_their_rows_in_order() {
        let rows = |nodes: &[(usize, usize)], starts: [i64; 4]| {
            let region = |start, rows| Region {
                start: Index::from_iter([start, 0]),
                extents: Index::from_iter([rows, 5]),
            };
            let place = |(rank, start)| Placement { region: region(start, 3), rank, index: 0 };
            let blocks: Vec<_> = starts.into_iter().enumerate().map(place).collect();
            Cuts::new(region(0, 12), &blocks, &route(nodes)).rows
        };
        assert_eq!(rows(&[(4, 5)], [0, 3, 6, 9]), [0, 2, 4, 7, 9, 12]);
        assert_eq!(rows(&[(3, 1), (1, 1)], [3, 0, 6, 9]), [0, 9, 12]);
        assert_eq!(rows(&[(3, 2), (1, 2)], [0, 3, 6, 9]), [0, 4, 9, 10, 12]);
        assert_eq!(rows(&[(3, 1), (1, 1)], [0, 3, 9, 6]), [0, 6, 12]);
    }
}
