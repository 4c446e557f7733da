//! Copies of a slot's value, which pipes and attempts keep while its puppet goes on.

use super::array::Array;
use super::blocks::Blocks;
use super::slot::Slot;
use super::value::Value;
use crate::diagnostics::failure::Outcome;
use crate::value::Descriptor;

impl Slot {
    /// The bytes of the arrays that it holds.
    pub fn array_bytes(&self) -> usize {
        self.value().arrays().map(|array| array.descriptor().bytes()).sum()
    }

    /// Saves a copy of what `source` holds. An array reuses the memory of the previous copy.
    pub fn copy_from(&self, source: &Slot) {
        let copy = match source.value() {
            Value::Missing => Value::Missing,
            Value::Scalar(element_type, word) => Value::Scalar(*element_type, *word),
            Value::Text(text) => Value::Text(text.clone()),
            Value::Unreadable(failure) => Value::Unreadable(failure.clone()),
            Value::Array(array) => match array.live(source.name()) {
                // SAFETY: the array is alive.
                Ok(_) => Value::Array(unsafe { array.duplicate(self.take_spare()) }),
                Err(failure) => Value::Unreadable(failure),
            },
            Value::Blocks(blocks) => {
                self.copy_blocks(source.name(), blocks).unwrap_or_else(Value::Unreadable)
            }
        };
        self.save(copy);
    }

    #[inline(never)]
    fn copy_blocks(&self, name: &str, blocks: &Blocks) -> Outcome<Value> {
        blocks.field(name)?;
        // A spare that a puppet has lent again may be the memory of any block, so it must outlive the copying.
        let (_lent, spares): (Vec<_>, Vec<_>) =
            self.take_spares().partition(|spare| spare.is_lent_on());
        let mut spares = spares.into_iter();
        // SAFETY: all blocks were just found alive.
        let copy = |(start, array): (_, &Array)| (start, unsafe { array.duplicate(spares.next()) });
        let mut copies = blocks.placed().map(copy);
        Ok(match blocks.grid() {
            Some(grid) => Value::Blocks(Blocks::new(Some(grid.clone()), copies)),
            None => Value::Array(copies.next().expect("an array is one block").1),
        })
    }

    /// Replaces a puppet's array by a copy of it.
    pub fn detach(&self) {
        if self.value().arrays().any(Array::belongs_to_puppet) {
            let lent = self.namesake();
            lent.swap(self);
            self.copy_from(&lent);
        }
    }

    /// Takes a snapshot for [`Slot::restore`]: a copy of the value, and where a puppet's arrays lie.
    pub(crate) fn keep(&self) -> (Slot, Vec<Descriptor>) {
        let copy = self.namesake();
        copy.copy_from(self);
        (copy, self.puppet_arrays().copied().collect())
    }

    /// Goes back to a snapshot. If the slot still holds the same arrays of a puppet, the elements are
    /// restored in that puppet's memory.
    pub(crate) fn restore(&self, (copy, originals): (Slot, Vec<Descriptor>)) {
        let kept = copy.value().arrays().filter(|array| array.descriptor().count() > 0);
        let is_whole = !originals.is_empty() && originals.len() == kept.clone().count();
        if !is_whole || !self.puppet_arrays().eq(&originals) {
            return self.swap(&copy);
        }
        for (kept, original) in kept.zip(&originals) {
            // SAFETY: the original is still alive, and `kept` is a separate copy of it.
            unsafe { kept.descriptor().copy_into(original) };
        }
    }

    /// The arrays that are a puppet's, are alive and have cells.
    fn puppet_arrays(&self) -> impl Iterator<Item = &Descriptor> {
        let is_lent = |array: &&Array| {
            array.belongs_to_puppet() && array.is_live() && array.descriptor().count() > 0
        };
        self.value().arrays().filter(is_lent).map(Array::descriptor)
    }
}
