//! A value that one stride cannot describe: a strided array of several dimensions, or this rank's
//! blocks of a field.

use super::array::Array;
use super::lease::{Owner, Round};
use super::packed::{self, PackedCopy};
use super::place::Place;
use crate::diagnostics::failure::{Outcome, bail};
use crate::value::{Block, Descriptor, FieldRef, Flat, Grid, Index, Region};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::mem::take;
use std::sync::OnceLock;

#[derive(Default)]
pub struct Blocks {
    /// An array that has no place has none, and one part.
    grid: Option<Grid>,
    /// The blocks by their numbers. Only those of `round` count, and there is at least one of
    /// those, which may have no cells. The others stay for one more round, so that a time loop which
    /// saves them again allocates nothing.
    parts: BTreeMap<i64, Part>,
    round: Round,
    /// The number of the first block that was saved in `round`, and whether another has followed.
    first: (i64, bool),
    /// The numbers of the blocks that a puppet can load, once one has asked for them.
    loadable: OnceLock<Vec<i64>>,
    packed: Option<PackedCopy>,
}

/// One block, as a puppet loads it.
pub struct SavedBlock<'a> {
    pub array: &'a Array,
    pub start: Index,
    pub grid: Option<&'a Grid>,
}

impl SavedBlock<'_> {
    /// The extents of the whole, if it is known and starts at 0, as one that a puppet gives does.
    pub fn whole(&self) -> Option<Index> {
        let whole = self.grid?.whole?;
        (whole == Region::of(whole.extents)).then_some(whole.extents)
    }
}

struct Part {
    array: Box<Array>,
    start: Index,
    round: Round,
}

fn current(parts: &BTreeMap<i64, Part>, round: Round) -> impl Iterator<Item = &Part> + Clone {
    parts.values().filter(move |part| part.round == round)
}

impl Blocks {
    /// Blocks that the runtime has made, each with its start. There must be at least one.
    pub fn new(grid: Option<Grid>, blocks: impl Iterator<Item = (Index, Box<Array>)>) -> Box<Self> {
        let round = Round::default();
        let parts = (0..).zip(blocks.map(|(start, array)| Part { array, start, round })).collect();
        Box::new(Self {
            grid,
            parts,
            round,
            first: (0, false),
            loadable: OnceLock::new(),
            packed: None,
        })
    }

    /// Takes out the arrays, so that their memory can be reused.
    pub fn into_arrays(mut self) -> impl Iterator<Item = Box<Array>> {
        self.write_back();
        self.packed = None;
        take(&mut self.parts).into_values().map(|part| part.array)
    }

    #[cold]
    pub fn into_first_array(self: Box<Self>) -> Option<Box<Array>> {
        self.into_arrays().next()
    }

    pub fn grid(&self) -> Option<&Grid> {
        self.grid.as_ref()
    }

    /// The start and the array of each block, also of those that have no cells.
    pub fn placed(&self) -> impl Iterator<Item = (Index, &Array)> + Clone {
        current(&self.parts, self.round).map(|part| (part.start, &*part.array))
    }

    pub fn arrays(&self) -> impl Iterator<Item = &Array> + Clone {
        current(&self.parts, self.round).map(|part| &*part.array)
    }

    /// The start and the array of the block, if only one has been saved.
    #[inline(always)]
    pub fn single(&self) -> Option<(Index, &Array)> {
        let (_, part) = self.parts.first_key_value().filter(|_| self.parts.len() == 1)?;
        Some((part.start, &part.array))
    }

    /// An array with the element type and the number of dimensions that all blocks have.
    pub fn first(&self) -> &Array {
        &self.parts[&self.first.0].array
    }

    /// The arrays, also those that no longer count. The caller keeps their types and extents.
    pub fn arrays_mut(&mut self) -> impl Iterator<Item = &mut Box<Array>> {
        self.parts.values_mut().map(|part| &mut part.array)
    }

    /// Whether dropping it frees memory that a puppet may have loaded.
    pub fn owns_memory(&self) -> bool {
        self.packed.is_some() || self.arrays().any(Array::is_owned)
    }

    /// Borrows the blocks, or fails if the cells of one are gone.
    pub fn field<'a>(&'a self, name: &'a str) -> Outcome<FieldRef<'a>> {
        let mut blocks = Vec::new();
        for (start, array) in self.placed() {
            let cells = *array.live(name).map_err(|failure| match self.grid {
                Some(_) => failure.noting("a rank that has no block left saves one with no cells"),
                None => failure,
            })?;
            if cells.count() > 0 || self.grid.is_none() {
                blocks.push(Block { cells, start });
            }
        }
        Ok(FieldRef { name, grid: self.grid(), blocks })
    }

    /// The numbers of a field's blocks that have cells, or of an array's one part.
    fn loadable(&self) -> &[i64] {
        let counts = |part: &Part| {
            part.round == self.round && (self.grid.is_none() || part.array.descriptor().count() > 0)
        };
        let number = |(number, part): (&i64, &Part)| counts(part).then_some(*number);
        self.loadable.get_or_init(|| self.parts.iter().filter_map(number).collect())
    }

    fn numbered(&self, number: i64) -> SavedBlock<'_> {
        let part = &self.parts[&number];
        SavedBlock { array: &part.array, start: part.start, grid: self.grid() }
    }

    pub fn count(&self) -> usize {
        self.loadable().len()
    }

    pub fn nth(&self, index: usize) -> Option<SavedBlock<'_>> {
        self.loadable().get(index).map(|&number| self.numbered(number))
    }

    /// The one block that has cells, or else one that has none.
    pub fn only(&self, name: &str) -> Outcome<SavedBlock<'_>> {
        match if self.parts.len() == 1 { &[] } else { self.loadable() } {
            [] => Ok(self.numbered(self.first.0)),
            [only] => Ok(self.numbered(*only)),
            several => {
                bail!("`{name}` has {} blocks on this rank; load them one by one", several.len())
            }
        }
    }

    pub fn is_from_puppet(&self) -> bool {
        self.round != Round::default()
    }

    #[cfg(feature = "python")]
    pub fn has_several_numbers(&self) -> bool {
        self.first.1
    }

    /// Fails if a block with these `cells` cannot join those that `owner` has saved since its resume.
    pub fn expect_room(
        &self,
        name: &str,
        cells: &Descriptor,
        place: &Place,
        owner: &Owner,
    ) -> Outcome {
        let round = owner.round();
        let Some(grid) = self.grid().filter(|_| round == self.round) else { return Ok(()) };
        let number = place.block;
        if let Some(part) = self.parts.get(&number).filter(|part| part.round == round) {
            // A block that has only been resized still meets its former self.
            let before = Region { start: part.start, extents: part.array.descriptor().extents() };
            let now = Region { start: place.start, extents: cells.extents() };
            if before.count() > 0 && now.count() > 0 && before.intersection(&now).is_none() {
                bail!(
                    "it saved two blocks of `{name}` under one number, at {before} and at {now}; \
                     give each its own number with `block`"
                );
            }
        }
        if self.first == (number, false) {
            return Ok(());
        }
        let first = self.first().descriptor();
        let kind = |cells: &Descriptor| (cells.element_type(), cells.element_size);
        let difference = if kind(first) != kind(cells) {
            "element type"
        } else if first.dimensions().len() != cells.dimensions().len() {
            "number of dimensions"
        } else if let Some(difference) = place.difference_from(grid) {
            difference
        } else {
            return Ok(());
        };
        bail!("block {number} of `{name}` has another {difference} than the blocks saved before it")
    }

    /// Saves a block, or an array if there is no `place`. It is lent unless a `copy` is given. The
    /// first block that `owner` saves after a resume replaces all earlier ones.
    pub fn save(
        &mut self,
        cells: &Descriptor,
        copy: Option<Box<Array>>,
        place: Option<&Place>,
        owner: &'static Owner,
    ) {
        self.write_back();
        self.loadable.take();
        let round = owner.round();
        let number = place.map_or(0, |place| place.block);
        if round != self.round || place.is_none() || self.grid.is_none() {
            let previous = std::mem::replace(&mut self.round, round);
            self.parts.retain(|_, part| take(&mut part.round) == previous);
            self.first = (number, false);
        }
        self.first.1 |= number != self.first.0;
        match place {
            Some(place) => place.describe(self.grid.get_or_insert_default()),
            None => self.grid = None,
        }
        let start = place.map_or_else(|| Index::filled(cells.dimensions().len(), 0), |at| at.start);
        let lent = || Array::lent(cells, owner);
        match self.parts.entry(number) {
            Entry::Vacant(entry) => {
                entry.insert(Part { array: copy.unwrap_or_else(lent), start, round });
            }
            Entry::Occupied(entry) => {
                let part = entry.into_mut();
                if copy.is_some() || !part.array.renew(cells, owner) {
                    part.array = copy.unwrap_or_else(lent);
                }
                (part.start, part.round, part.array.is_stale) = (start, round, false);
            }
        }
    }

    /// Describes the cells with one dimension, if they lie so.
    pub fn flat_in_place(&self) -> Option<Flat> {
        let mut filled = self.arrays().map(Array::descriptor).filter(|cells| cells.count() > 0);
        match (filled.next(), filled.next()) {
            (None, _) => Some(self.first().descriptor().flattened()),
            (Some(only), None) if only.has_forward_stride() => Some(only.flattened()),
            _ => None,
        }
    }

    /// Returns a packed copy of the cells, for a puppet that loads them flat. They must be alive.
    pub fn pack(&mut self) -> Flat {
        self.write_back();
        let arrays = current(&self.parts, self.round).map(|part| &*part.array);
        let copy = PackedCopy::of(arrays, self.packed.take());
        self.packed.insert(copy).elements()
    }

    /// Brings the packed copy up to date, if there is one.
    pub fn refresh_packed(&mut self) {
        let bytes = packed::bytes(self.arrays());
        // A copy of another size would have to move, and a puppet may still point to this one.
        let fits = self.packed.as_ref().is_some_and(|copy| bytes <= copy.elements().bytes());
        if fits && self.arrays().all(Array::is_live) {
            self.pack();
        }
    }

    /// Writes back what puppets have changed in the packed copy.
    pub fn write_back(&mut self) {
        if let Some(copy) = &mut self.packed {
            copy.write_back(current(&self.parts, self.round).map(|part| &*part.array));
        }
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        self.write_back();
    }
}
