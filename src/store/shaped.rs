//! Saves and reads shaped arrays and fields.

use super::array::Array;
use super::blocks::Blocks;
use super::lease::Owner;
use super::place::Place;
use super::slot::Slot;
use super::value::Value;
use crate::diagnostics::failure::Outcome;
use crate::value::{Block, Descriptor, Element, FieldRef, Flat, Index, Region, Shaped};

impl Slot {
    /// Borrows an array or this rank's blocks of a field, in place. A slot in which nothing has been
    /// saved has no blocks, since a rank need not have any.
    pub fn field<T: Element>(&self) -> Outcome<FieldRef<'_>> {
        if let Some(array) = self.value().arrays().next() {
            array.expect(self.name(), T::TYPE)?;
        }
        self.untyped_field()
    }

    /// As [`Self::field`], whatever the type of the elements.
    pub fn untyped_field(&self) -> Outcome<FieldRef<'_>> {
        let name = self.name();
        let blocks = match self.value() {
            Value::Blocks(blocks) => return blocks.field(name),
            Value::Missing => Vec::new(),
            other => {
                let cells = *other.array(name)?.live(name)?;
                vec![Block { cells, start: Index::filled(cells.dimensions().len(), 0) }]
            }
        };
        Ok(FieldRef { name, grid: None, blocks })
    }

    /// Describes an array with the element type and the number of dimensions of what has been saved.
    /// A field has those even on a rank whose block has no cells. The memory may be gone.
    pub fn pattern(&self) -> Option<&Descriptor> {
        self.value().arrays().next().map(Array::descriptor)
    }

    /// Saves a shaped array or a field, which the slot then owns.
    pub fn set_shaped<T: Element>(&self, Shaped { mut items, extents, layout }: Shaped<T>) {
        let Some(mut layout) = layout else {
            return self.save(Value::Array(Array::shaped(items, &extents)));
        };
        if layout.blocks.is_empty() {
            layout.blocks.push(Region::of(extents));
        }
        let mut rest = 0;
        let blocks = layout.blocks.iter().map(|region| {
            let own = match layout.blocks.len() {
                1 => std::mem::take(&mut items),
                _ => items[rest..][..region.count()].to_vec(),
            };
            rest += own.len();
            (region.start, Array::shaped(own, &region.extents))
        });
        self.save(Value::Blocks(Blocks::new(Some(layout.grid.clone()), blocks)));
    }

    /// Describes the cells of a field or of an array with several strides with one dimension, for a
    /// puppet. Also returns whether that is a packed copy, which must then be kept in step.
    pub(crate) fn flatten_blocks(&self) -> Outcome<(Flat, bool)> {
        self.value().blocks(self.name())?.field(self.name())?;
        let blocks = self.blocks_mut().expect("the value was just found to have blocks");
        Ok(blocks.flat_in_place().map_or_else(|| (blocks.pack(), true), |flat| (flat, false)))
    }

    /// Whether the last save has replaced all that the slot held, and not added a block to others.
    #[cfg(feature = "python")]
    pub(crate) fn holds_one_save(&self) -> bool {
        !matches!(self.value(), Value::Blocks(blocks) if blocks.has_several_numbers())
    }

    /// Saves `cells`, which have any strides, as an array or as a block at `place`. They stay in the
    /// memory of `owner`, unless a `copy` of them is given. On a queue each save pushes one value.
    pub(crate) fn save_shaped(
        &self,
        cells: &Descriptor,
        copy: Option<Box<Array>>,
        place: Option<&Place>,
        owner: &'static Owner,
    ) -> Outcome {
        // Cells that were loaded from this name would be freed by the save.
        let is_own =
            !self.is_queue() && self.value().made_by_runtime().any(|own| own.owns(cells.address));
        // SAFETY: the cells lie in an array that this slot still holds.
        let copy = copy.or_else(|| is_own.then(|| unsafe { Array::copied(cells, None) }));
        match (place, copy) {
            (None, Some(copy)) => self.save(Value::Array(copy)),
            (None, None) if cells.has_forward_stride() => self.lend(cells, owner),
            (_, copy) => {
                place.map_or(Ok(()), |place| place.check(self.name(), cells))?;
                if let Some(blocks) = self.blocks_mut().filter(|_| !self.is_queue()) {
                    place.map_or(Ok(()), |at| blocks.expect_room(self.name(), cells, at, owner))?;
                    blocks.save(cells, copy, place, owner);
                } else {
                    let mut blocks = Box::<Blocks>::default();
                    blocks.save(cells, copy, place, owner);
                    self.save(Value::Blocks(blocks));
                }
            }
        }
        Ok(())
    }
}
