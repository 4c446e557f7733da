//! Arrays with a shape, and fields, which are arrays that also know their place in a whole.
//!
//! [`Shaped`] owns its elements, and is what a workflow's variable holds. [`FieldRef`] borrows them
//! from such a variable or from a puppet, and is what operations and transfers take.

use super::codec::{Encode, Reader, Writer};
use super::descriptor::Descriptor;
use super::element::Element;
use super::region::{Index, Region};
use crate::diagnostics::failure::{Failure, Outcome};
use std::mem::replace;

/// What all blocks of a field have in common.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grid {
    /// If it is not given, the whole is the box round all blocks of all ranks.
    pub whole: Option<Region>,
    /// The coordinates of the lower corner of the cell whose indices are all 0. If empty, they are 0.
    pub origin: Vec<f64>,
    /// The size of a cell in each dimension. If empty, it is 1.
    pub spacing: Vec<f64>,
}

/// One block of a field, without its ghost cells.
#[derive(Clone, Copy)]
pub struct Block {
    /// Its cells, with any strides.
    pub cells: Descriptor,
    /// Where its first cell lies in the whole.
    pub start: Index,
}

impl Block {
    /// Where it lies in the whole.
    #[inline]
    pub fn region(&self) -> Region {
        Region { start: self.start, extents: self.cells.extents() }
    }

    /// Describes its cells in `region`, which is counted in the whole and lies within the block.
    #[inline]
    pub fn part(&self, region: &Region) -> Descriptor {
        self.cells.section(&region.relative_to(&self.start))
    }
}

/// This rank's part of a field, or an array. Its cells stay alive and unchanged for `'a`.
pub struct FieldRef<'a> {
    /// Its name, for messages and files.
    pub name: &'a str,
    /// An array that has no place has none. Nor has a field that this rank has never saved.
    pub grid: Option<&'a Grid>,
    /// A field has any number, in the order of their numbers. An array has one, which starts at 0.
    pub blocks: Vec<Block>,
}

/// An array with a shape, or this rank's blocks of a field, which owns its elements.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shaped<T> {
    /// The elements, dense. Those of several blocks lie one block after another.
    pub items: Vec<T>,
    /// The extents of the array, or of the only block. With no block or several, they are all 0.
    pub extents: Index,
    /// Only a field has this.
    pub layout: Option<Box<FieldLayout>>,
}

/// Where the elements of a [`Shaped`] lie in a whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FieldLayout {
    /// What the blocks have in common.
    pub grid: Grid,
    /// This rank's blocks.
    pub blocks: Vec<Region>,
    /// How many elements come before each block.
    pub(crate) offsets: Vec<usize>,
}

impl FieldLayout {
    /// The blocks' elements lie one block after another.
    pub fn new(grid: Grid, blocks: Vec<Region>) -> Self {
        let offset = |end: &mut usize, block: &Region| Some(replace(end, *end + block.count()));
        Self { grid, offsets: blocks.iter().scan(0, offset).collect(), blocks }
    }
}

impl<T: Element> Shaped<T> {
    /// An array that has no place. `items` has as many elements as the extents say.
    pub fn new(items: Vec<T>, extents: Index) -> Self {
        assert_eq!(items.len(), Region::of(extents).count());
        Self { items, extents, layout: None }
    }

    /// A field of `rank` dimensions. `items` has the cells of each block in turn.
    pub fn placed(items: Vec<T>, rank: usize, layout: FieldLayout) -> Self {
        assert_eq!(items.len(), layout.blocks.iter().map(Region::count).sum::<usize>());
        let extents = match &layout.blocks[..] {
            [only] => only.extents,
            _ => Index::filled(rank, 0),
        };
        Self { items, extents, layout: Some(layout.into()) }
    }

    /// A copy of `field`, which has `rank` dimensions. One that was never saved has no blocks.
    ///
    /// # Safety
    /// Its cells are values of `T`.
    pub unsafe fn copied(field: &FieldRef, rank: usize) -> Self {
        let mut items = vec![T::default(); field.count()];
        let mut address = items.as_mut_ptr() as usize;
        for Block { cells, .. } in &field.blocks {
            // SAFETY: the cells are alive, and the new vector has room for those of all blocks.
            unsafe { cells.copy_into(&cells.packed_at(address)) };
            address += cells.bytes();
        }
        match field.layout() {
            Some(layout) => Self::placed(items, rank, *layout),
            None => Self::new(items, field.blocks[0].cells.extents()),
        }
    }

    /// The same shape and place, with the elements that `convert` makes of these.
    pub fn converted<U>(self, convert: impl FnOnce(&[T]) -> Outcome<Vec<U>>) -> Outcome<Shaped<U>> {
        Ok(Shaped { items: convert(&self.items)?, extents: self.extents, layout: self.layout })
    }

    /// Borrows it under `name`.
    pub fn field<'a>(&'a self, name: &'a str) -> FieldRef<'a> {
        FieldRef::dense(name, self.items.as_ptr(), &self.extents, self.layout.as_deref())
    }
}

impl<'a> FieldRef<'a> {
    /// Borrows the elements at `first`, which lie as those of a [`Shaped`] do.
    pub(crate) fn dense<T: Element>(
        name: &'a str,
        first: *const T,
        extents: &Index,
        layout: Option<&'a FieldLayout>,
    ) -> Self {
        let unplaced = [Region::of(*extents)];
        let regions = layout.map_or(&unplaced[..], |layout| &layout.blocks);
        let mut address = first as usize;
        let block = |region: &Region| {
            let cells = Descriptor::dense_shaped(address, T::TYPE, &region.extents);
            address += cells.bytes();
            Block { cells, start: region.start }
        };
        let grid = layout.map(|layout| &layout.grid);
        Self { name, grid, blocks: regions.iter().map(block).collect() }
    }

    /// The number of cells in all of this rank's blocks.
    pub fn count(&self) -> usize {
        self.blocks.iter().map(|block| block.cells.count()).sum()
    }

    /// This rank's block, if it has one. It fails if it has several.
    pub fn only_block(&self) -> Outcome<Option<&Block>> {
        match self.blocks.len() {
            0 | 1 => Ok(self.blocks.first()),
            count => Err(several_blocks(self.name, count)),
        }
    }

    /// The extents of this rank's block. With none, it is an empty array of one dimension.
    pub fn extents(&self) -> Outcome<Index> {
        Ok(self.only_block()?.map_or(Index::filled(1, 0), |block| block.cells.extents()))
    }

    /// Where its blocks lie, unless it is an array that has no place.
    pub(crate) fn layout(&self) -> Option<Box<FieldLayout>> {
        (self.grid.is_some() || self.blocks.is_empty()).then(|| {
            let blocks = self.blocks.iter().map(Block::region).collect();
            Box::new(FieldLayout::new(self.grid.cloned().unwrap_or_default(), blocks))
        })
    }

    /// Borrows a flat array under `name`.
    pub fn flat<T: Element>(name: &'a str, items: &'a [T]) -> Self {
        let extents = Index::filled(1, items.len() as i64);
        let cells = Descriptor::dense_shaped(items.as_ptr() as usize, T::TYPE, &extents);
        Self { name, grid: None, blocks: vec![Block { cells, start: Index::filled(1, 0) }] }
    }
}

/// The field `name` has `count` blocks on this rank, where one array is needed.
#[cold]
pub(crate) fn several_blocks(name: &str, count: usize) -> Failure {
    Failure::new(format_args!(
        "`{name}` has {count} blocks on this rank, so it is not one array; \
         use `for b in blocks({name})`"
    ))
}

impl Encode for FieldLayout {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.grid);
        writer.put(&self.blocks);
    }

    fn take(reader: &mut Reader) -> Self {
        Self::new(reader.take(), reader.take())
    }
}

impl<T: Element> Encode for Shaped<T> {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.items);
        writer.put(&self.extents);
        writer.put(&self.layout.as_deref().cloned());
    }

    fn take(reader: &mut Reader) -> Self {
        let (items, extents) = (reader.take(), reader.take());
        Self { items, extents, layout: reader.take::<Option<_>>().map(Box::new) }
    }
}

impl Encode for Grid {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.whole);
        writer.put(&self.origin);
        writer.put(&self.spacing);
    }

    fn take(reader: &mut Reader) -> Self {
        Self { whole: reader.take(), origin: reader.take(), spacing: reader.take() }
    }
}
