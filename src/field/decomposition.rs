//! Where the blocks of a field are, over all ranks of the team.

use super::box_tree::{BoxTree, meet};
use super::vote::{Vote, sum_over_ranks};
use crate::comm::collective::gather;
use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status::{rank, size};
use crate::system::sync::lock;
use crate::value::{
    Descriptor, ElementType, Encode, FieldRef, Grid, Index, Reader, Region, Writer,
};
use std::sync::{Arc, Mutex};

/// No block reaches further from 0, so sums and differences of positions fit an `i64`.
const FURTHEST: i64 = 1 << 60;

/// A block that has cells, and its owner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    /// Where it lies in the whole.
    pub region: Region,
    /// The rank that holds it.
    pub rank: usize,
    /// Its position among the blocks of that rank's [`FieldRef`].
    pub index: usize,
}

impl Placement {
    /// Describes the cells of `region`, which lies within this block. `field` is that of its owner.
    pub fn cells(&self, field: &FieldRef, region: &Region) -> Descriptor {
        field.blocks[self.index].cells.section(&region.relative_to(&self.region.start))
    }
}

/// The blocks of all ranks. They do not overlap, and they lie within the whole.
pub struct Decomposition {
    /// A digest of all the rest, which is the same on every rank. A plan holds while this and the
    /// rank's own number stay the same; the items of an ensemble number a process differently.
    pub id: u128,
    /// If this is false, they are arrays without a place, joined along the first dimension.
    pub is_field: bool,
    /// This is unknown if no rank has a block, not even an empty one, or if only a size was saved.
    pub element_type: Option<ElementType>,
    /// The whole that was given, or else the box round all blocks. It has no dimensions if there is neither.
    pub whole: Region,
    /// What the ranks have given.
    pub grid: Grid,
    /// In the order of their ranks, and then of their positions.
    pub blocks: Vec<Placement>,
    /// The number of cells in all blocks.
    pub cells: usize,
    tree: BoxTree,
}

/// The last decomposition under a name, with this rank's part in it.
struct Kept {
    name: String,
    rank: i64,
    size: i64,
    share: Share,
    decomposition: Arc<Decomposition>,
}

static KEPT: Mutex<Vec<Kept>> = Mutex::new(Vec::new());

impl Decomposition {
    /// Describes `field` over the team. It is collective, and has the same outcome on every rank.
    pub fn of(field: &FieldRef) -> Outcome<Arc<Self>> {
        Self::with_sums(field, &mut [0])
    }

    /// As [`Self::of`], and sums `words` over the ranks in the same message. The first word is for its own use.
    ///
    /// Each rank votes for the decomposition in which it last had the blocks that it has now. If all
    /// vote for the same one, that still holds, whichever teams the ranks have been in since.
    #[inline]
    pub(super) fn with_sums(field: &FieldRef, words: &mut [u64]) -> Outcome<Arc<Self>> {
        let last = Self::last(field);
        let vote = last.as_ref().map_or(Vote::AGAINST, |last| Vote::of(last.id as u64));
        words[0] = vote.word();
        sum_over_ranks(words);
        last.filter(|_| vote.is_unanimous(words[0])).map_or_else(|| Self::anew(field), Ok)
    }

    /// The last decomposition under this name, if this rank's part in it has not changed. It does not communicate.
    pub(crate) fn last(field: &FieldRef) -> Option<Arc<Self>> {
        let all = lock(&KEPT);
        let kept = all.iter().find(|kept| kept.name == field.name)?;
        let holds = kept.rank == rank() && kept.size == size() && kept.share.describes(field);
        holds.then(|| kept.decomposition.clone())
    }

    #[cold]
    fn anew(field: &FieldRef) -> Outcome<Arc<Self>> {
        let share = Share::of(field);
        let mut writer = Writer::default();
        writer.put(&share);
        let bytes = if size() > 1 { gather(&writer.bytes) } else { writer.bytes };
        let id = xxhash_rust::xxh3::xxh3_128(&bytes);
        let mut all = lock(&KEPT);
        // Most of a simulation's fields have the same blocks.
        let decomposition = match all.iter().find(|kept| kept.decomposition.id == id) {
            Some(kept) => kept.decomposition.clone(),
            None => {
                let shares = Share::take_all(size() as usize, &mut Reader::new(&bytes, None));
                Arc::new(Self::join(field.name, id, &shares)?)
            }
        };
        all.retain(|kept| kept.name != field.name);
        let name = field.name.into();
        all.push(Kept {
            name,
            rank: rank(),
            size: size(),
            share,
            decomposition: decomposition.clone(),
        });
        Ok(decomposition)
    }

    fn join(name: &str, id: u128, shares: &[Share]) -> Outcome<Self> {
        let mut given: Vec<_> =
            shares.iter().enumerate().filter(|(_, share)| share.is_saved()).collect();
        if given.is_empty() {
            bail!("nothing has been saved as `{name}`");
        }
        let whole = agreed(
            name,
            "the whole",
            given.iter().filter_map(|(rank, share)| Some((*rank, share.grid.as_ref()?.whole?))),
        )?;
        // A rank without cells often has only a placeholder, so it counts only if all are like it.
        let has_cells = given.iter().any(|(_, share)| share.has_cells());
        given.retain(|(_, share)| share.has_cells() || !has_cells);
        let mut blocks = Vec::new();
        for &(rank, share) in &given {
            let placed = share.blocks.iter().enumerate();
            let placed = placed.map(|(index, &(region, _))| Placement { region, rank, index });
            blocks.extend(placed.filter(|block| block.region.count() > 0 || !has_cells));
        }

        let kinds = given
            .iter()
            .map(|(rank, share)| (*rank, share.grid.as_ref().map_or("none", |_| "one")));
        let is_field = agreed(name, "its place in a whole", kinds)? == Some("one");
        let type_of = |block: &Placement| shares[block.rank].blocks[block.index].1;
        let types = blocks.iter().filter_map(|block| Some((block.rank, type_of(block)?.name())));
        agreed(name, "the type of its elements", types)?;
        let element_type = blocks.iter().find_map(type_of);
        let dimensions = blocks.iter().map(|block| (block.rank, block.region.extents.len()));
        let dimensions = agreed(name, "the number of dimensions", dimensions)?.unwrap_or(0);
        let coordinates = |what, default: f64, get: fn(&Grid) -> &Vec<f64>| {
            let grids =
                given.iter().filter_map(|(rank, share)| Some((*rank, get(share.grid.as_ref()?))));
            let filled = |own: &Vec<f64>| {
                if own.is_empty() { vec![default; dimensions] } else { own.clone() }
            };
            let texts = grids
                .clone()
                .filter(|_| has_cells)
                .map(|(rank, own)| (rank, format!("{:?}", filled(own))));
            agreed(name, what, texts)
                .map(|_| grids.map(|(_, own)| own.clone()).next().unwrap_or_default())
        };
        let origin = coordinates("the origin of the whole", 0.0, |grid| &grid.origin)?;
        let spacing = coordinates("the spacing", 1.0, |grid| &grid.spacing)?;
        let grid = Grid { whole: whole.filter(|_| is_field), origin, spacing };

        if !is_field {
            stack(name, &mut blocks)?;
        }
        let whole = enclose(name, grid.whole, &blocks)?;
        blocks.retain(|block| block.region.count() > 0);
        let tree = BoxTree::new(blocks.len(), |number| &blocks[number].region);
        let cells = blocks.iter().map(|block| block.region.count()).sum();
        let this = Self { id, is_field, element_type, whole, grid, blocks, cells, tree };
        this.refuse_overlaps(name)?;
        Ok(this)
    }

    fn refuse_overlaps(&self, name: &str) -> Outcome {
        for block in &self.blocks {
            if let Some((other, both)) =
                self.meeting(&block.region).find(|(other, _)| *other != block)
            {
                bail!(
                    "the blocks of `{name}` overlap in {both}: rank {} has {} and rank {} has {}; a cell belongs to one block, so leave out ghost cells and halos",
                    block.rank,
                    block.region,
                    other.rank,
                    other.region
                );
            }
        }
        Ok(())
    }

    /// The extents of the whole, for a workflow that declares this many `dimensions`.
    pub(super) fn extents(&self, name: &str, dimensions: usize) -> Outcome<Index> {
        match self.whole.extents.len() {
            found if found == dimensions => Ok(self.whole.extents),
            _ if self.whole.extents.iter().all(|&extent| extent == 0) => {
                Ok(Index::filled(dimensions, 0))
            }
            found => {
                bail!("`{name}` has {found} dimensions, but the workflow declares {dimensions}")
            }
        }
    }

    /// The blocks of `rank`.
    pub fn blocks_of(&self, rank: usize) -> &[Placement] {
        let before = |rank| self.blocks.partition_point(|block| block.rank < rank);
        &self.blocks[before(rank)..before(rank + 1)]
    }

    /// The blocks that meet `region`, in their order, each with the cells that it has there.
    pub fn meeting(&self, region: &Region) -> impl Iterator<Item = (&Placement, Region)> + use<'_> {
        let mut found = Vec::new();
        self.tree.near(region, &mut |number| {
            found.extend(meet(&self.blocks[number].region, region).then_some(number));
        });
        found.sort_unstable();
        let region = *region;
        let blocks = found.into_iter().map(|number| &self.blocks[number]);
        blocks.filter_map(move |block| Some((block, block.region.intersection(&region)?)))
    }

    /// The first cell of `region` that no block covers.
    pub fn hole(&self, region: &Region) -> Option<Index> {
        let count = |region: &Region| {
            region
                .extents
                .iter()
                .fold(1_usize, |cells, &extent| cells.saturating_mul(extent as usize))
        };
        let is_covered = |region: &Region| {
            let covered = match *region == self.whole {
                true => self.cells,
                false => self.meeting(region).map(|(_, part)| part.count()).sum(),
            };
            covered == count(region)
        };
        if region.extents.is_empty() || is_covered(region) {
            return None;
        }
        let mut rest = *region;
        while let Some(dimension) = rest.extents.iter().position(|&extent| extent > 1) {
            let mut half = rest;
            half.extents[dimension] /= 2;
            if is_covered(&half) {
                rest.start[dimension] += half.extents[dimension];
                rest.extents[dimension] -= half.extents[dimension];
            } else {
                rest = half;
            }
        }
        Some(rest.start)
    }

    /// Fails if no block covers some cell of `region`. It does not communicate.
    pub fn require(&self, name: &str, region: &Region) -> Outcome {
        let Some(cell) = self.hole(region) else { return Ok(()) };
        let around = Region {
            start: cell.iter().map(|at| at - 1).collect(),
            extents: Index::filled(cell.len(), 3),
        };
        let mut ranks: Vec<_> =
            self.meeting(&around).map(|(block, _)| block.rank.to_string()).collect();
        ranks.dedup();
        let beside = match &ranks[..] {
            [] => String::new(),
            [only] => format!(", which is beside a block of rank {only}"),
            [others @ .., last] => {
                format!(", which is beside blocks of ranks {} and {last}", others.join(", "))
            }
        };
        bail!("no block of `{name}` covers the cell {cell}{beside}; the whole is {}", self.whole)
    }
}

/// The value that all these ranks have, if there are any.
fn agreed<T: PartialEq + std::fmt::Display>(
    name: &str,
    what: &str,
    mut values: impl Iterator<Item = (usize, T)>,
) -> Outcome<Option<T>> {
    let Some((rank, value)) = values.next() else { return Ok(None) };
    if let Some((other, theirs)) = values.find(|(_, theirs)| *theirs != value) {
        bail!(
            "the ranks disagree about `{name}`, in {what}: rank {rank} has {value}, but rank {other} has {theirs}"
        );
    }
    Ok(Some(value))
}

/// Places arrays one after another along the first dimension.
fn stack(name: &str, blocks: &mut [Placement]) -> Outcome {
    let row = |block: &Placement| Index::from_iter(block.region.extents[1..].iter().copied());
    let rows = blocks
        .iter()
        .filter(|block| block.region.count() > 0)
        .map(|block| (block.rank, row(block)));
    agreed(name, "the extents after the first", rows)?;
    let mut rows = 0;
    for block in blocks {
        block.region.start[0] = rows;
        rows += block.region.extents[0];
    }
    Ok(())
}

/// Returns the whole, once it is known to hold every block.
fn enclose(name: &str, given: Option<Region>, blocks: &[Placement]) -> Outcome<Region> {
    let is_far = |region: &Region| {
        region
            .start
            .iter()
            .chain(region.extents.iter())
            .any(|number| !(-FURTHEST..=FURTHEST).contains(number))
    };
    if given.iter().chain(blocks.iter().map(|block| &block.region)).any(is_far) {
        bail!("`{name}` has a start or an extent beyond 2^60");
    }
    let Some(whole) = given else {
        return Ok(blocks
            .iter()
            .map(|block| block.region)
            .reduce(|a, b| a.hull(&b))
            .unwrap_or_default());
    };
    let is_outside = |Placement { region, .. }: &&Placement| {
        region.count() > 0
            && (region.start.len() != whole.start.len() || whole.hull(region) != whole)
    };
    if let Some(Placement { region, rank, .. }) = blocks.iter().find(is_outside) {
        bail!(
            "rank {rank} has the block {region} of `{name}`, which does not lie within the whole, {whole}"
        );
    }
    Ok(whole)
}

/// What one rank tells the others.
struct Share {
    grid: Option<Grid>,
    blocks: Vec<(Region, Option<ElementType>)>,
}

impl Share {
    fn of(field: &FieldRef) -> Self {
        let blocks = field.blocks.iter().map(|block| (block.region(), block.cells.element_type()));
        Self { grid: field.grid.cloned(), blocks: blocks.collect() }
    }

    fn describes(&self, field: &FieldRef) -> bool {
        let blocks = field.blocks.iter().map(|block| (block.region(), block.cells.element_type()));
        self.grid.as_ref() == field.grid && blocks.eq(self.blocks.iter().copied())
    }

    fn is_saved(&self) -> bool {
        self.grid.is_some() || !self.blocks.is_empty()
    }

    fn has_cells(&self) -> bool {
        self.blocks.iter().any(|(region, _)| region.count() > 0)
    }
}

impl Encode for Share {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.grid);
        writer.put(&self.blocks.len());
        for (region, element_type) in &self.blocks {
            writer.put(region);
            writer.put(&element_type.map_or(ElementType::UNKNOWN_CODE, |known| known as i32));
        }
    }

    fn take(reader: &mut Reader) -> Self {
        let grid = reader.take();
        let blocks = (0..reader.take::<usize>())
            .map(|_| (reader.take(), ElementType::from_code(reader.take())));
        Self { grid, blocks: blocks.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn region(start: &[i64], extents: &[i64]) -> Region {
        Region {
            start: start.iter().copied().collect(),
            extents: extents.iter().copied().collect(),
        }
    }

    fn share(regions: impl IntoIterator<Item = Region>) -> Share {
        let blocks = regions.into_iter().map(|region| (region, Some(ElementType::F64)));
        Share { grid: Some(Grid::default()), blocks: blocks.collect() }
    }

    fn failure(shares: &[Share]) -> String {
        Decomposition::join("u", 0, shares).err().expect("it is refused").to_string()
    }

    #[test]
    fn a_hundred_thousand_blocks_are_checked_and_searched() {
        // Cubes, and then slabs and pencils, which defeat a sweep along one dimension.
        for (counts, extents) in [
            ([40, 50, 50], [4, 4, 4]),
            ([1, 1, 100_000], [900, 900, 1]),
            ([250, 1, 400], [2, 5000, 2]),
        ] {
            let block = |number: i64| {
                let at = [
                    number / counts[2] / counts[1],
                    number / counts[2] % counts[1],
                    number % counts[2],
                ];
                region(&[0, 1, 2].map(|d| at[d] * extents[d]), &extents)
            };
            let mut shares: Vec<_> =
                (0..1000).map(|rank| share((rank..100_000).step_by(1000).map(block))).collect();
            let all = Decomposition::join("u", 0, &shares).unwrap();
            assert_eq!(all.whole.extents[..], [0, 1, 2].map(|d| counts[d] * extents[d]));
            assert_eq!(all.hole(&all.whole), None);
            assert_eq!(all.blocks_of(7).len(), 100);
            let asked = region(&[3, 3, 3], &[9, 2, 30]);
            let expected = all
                .blocks
                .iter()
                .filter_map(|block| Some((block, block.region.intersection(&asked)?)));
            assert!(all.meeting(&asked).eq(expected));

            let (moved, _) = shares[777].blocks.remove(55);
            let holed = Decomposition::join("u", 0, &shares).unwrap();
            assert_eq!(holed.hole(&holed.whole), Some(moved.start));
            shares[777].blocks.push((block(55_776), Some(ElementType::F64)));
            let message = failure(&shares);
            assert!(
                message.contains("rank 776 has") && message.contains("rank 777 has"),
                "{message}"
            );
        }
    }

    #[test]
    fn a_hole_is_named_with_the_ranks_beside_it() {
        let shares =
            [share([region(&[0, 0], &[2, 4])]), share([]), share([region(&[2, 0], &[2, 3])])];
        let all = Decomposition::join("u", 0, &shares).unwrap();
        assert_eq!(all.require("u", &region(&[0, 0], &[4, 3])), Ok(()));
        assert_eq!(
            all.require("u", &all.whole).unwrap_err().to_string(),
            "no block of `u` covers the cell [2, 3], which is beside blocks of ranks 0 and 2; the whole is [0..4, 0..4]"
        );
    }

    #[test]
    fn arrays_without_a_place_are_joined_along_the_first_dimension() {
        let array = |extents: &[i64]| Share { grid: None, ..share([region(&[0, 0], extents)]) };
        let all =
            Decomposition::join("u", 0, &[array(&[2, 3]), array(&[0, 0]), array(&[4, 3])]).unwrap();
        assert_eq!(all.whole, region(&[0, 0], &[6, 3]));
        assert_eq!(
            all.blocks[1],
            Placement { region: region(&[2, 0], &[4, 3]), rank: 2, index: 0 }
        );
        assert!(
            failure(&[array(&[2, 3]), array(&[2, 4])])
                .contains("rank 0 has [3], but rank 1 has [4]")
        );
        assert!(
            failure(&[array(&[2, 3]), share([region(&[2, 0], &[2, 3])])]).contains("its place")
        );
    }

    #[test]
    fn ranks_that_disagree_are_named() {
        let at = |start| share([region(&[start], &[2])]);
        let with = |grid| Share { grid: Some(grid), ..at(2) };
        let whole = |extent| with(Grid { whole: Some(region(&[0], &[extent])), ..Grid::default() });
        let single = Share { blocks: vec![(region(&[2], &[2]), Some(ElementType::F32))], ..at(2) };
        for (shares, expected) in [
            ([at(0), single], "rank 0 has f64, but rank 1 has f32"),
            (
                [at(0), share([region(&[2, 0], &[1, 1])])],
                "dimensions: rank 0 has 1, but rank 1 has 2",
            ),
            ([whole(4), whole(5)], "rank 0 has [0..4], but rank 1 has [0..5]"),
            ([at(0), whole(3)], "rank 1 has the block [2..4] of `u`, which does not lie within"),
            (
                [at(0), with(Grid { origin: vec![0.5], ..Grid::default() })],
                "has [0.0], but rank 1 has [0.5]",
            ),
            ([at(0), at(i64::MAX)], "beyond 2^60"),
        ] {
            assert!(failure(&shares).contains(expected), "{}", failure(&shares));
        }
    }
}
