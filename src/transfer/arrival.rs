//! Puts together what a receiver's senders have sent under one name.

use super::inlets::Inlets;
use super::pieces::Carriage;
use super::slabs::Slab;
use super::wire::{Form, HeaderEntry};
use crate::diagnostics::failure::{Outcome, bail};
use crate::store::{Array, Slot, Value};
use crate::value::{Block, Descriptor, Dimension, Flat, Index, Reader, ValueRef};

/// What has arrived of the current step for one name.
#[derive(Default)]
pub struct Arrival {
    kind: Kind,
    /// The type and the number of an array's elements, of all senders together.
    total: Option<Flat>,
    /// The extents of that array, and the first sender that has rows, if it has several dimensions.
    shape: Option<Box<(Index, usize)>>,
    /// How many of its elements have been given room.
    filled: usize,
    /// The array or the slab that is being received. If no slot takes it, it stays for its memory.
    array: Option<Box<Array>>,
    /// Each sender's string, or its news of a field.
    texts: Vec<Vec<u8>>,
    /// What was last told of the field.
    slab: Option<Box<Slab>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Absent,
    Scalar,
    Text,
    Array,
    Field,
}

impl Arrival {
    /// Adds the `entry` of the sender with this `rank` to what is expected.
    #[inline(always)]
    pub fn measure(&mut self, name: &str, rank: usize, entry: &HeaderEntry) -> Outcome {
        self.kind = match (entry.value, entry.form) {
            (_, Form::Field) => Kind::Field,
            (ValueRef::Scalar(..), _) => Kind::Scalar,
            (ValueRef::Text(_), _) => Kind::Text,
            (ValueRef::Array(part), form) => {
                if matches!(form, Form::Shaped(_)) || self.shape.is_some() {
                    self.join_rows(
                        name,
                        rank,
                        form.extents().unwrap_or(Index::filled(1, part.count() as i64)),
                    )?;
                }
                self.total = Some(self.total.map_or(Ok(part), |total| joined(name, total, part))?);
                Kind::Array
            }
        };
        Ok(())
    }

    /// Adds a sender's rows to the shape. A part without rows may have any shape.
    fn join_rows(&mut self, name: &str, rank: usize, part: Index) -> Outcome {
        let flat = Index::filled(1, self.total.map_or(0, |total| total.count() as i64));
        let (total, first) =
            self.shape.as_deref().copied().unwrap_or((flat, rank.saturating_sub(1)));
        let shape = match (total[0], part[0]) {
            (0, 0) if part.len() <= total.len() => (total, first),
            (0, _) => (part, rank),
            (_, 0) => (total, first),
            _ if total[1..] != part[1..] => {
                let row = |extents: Index| match &extents[1..] {
                    [] => "one dimension".into(),
                    rest => format!("rows of the shape {rest:?}"),
                };
                bail!(
                    "the senders of `{name}` disagree: rank {first} has {}, but rank {rank} has {}; \
                     arrays are joined along their first dimension, and blocks of a grid need a `start`",
                    row(total),
                    row(part)
                );
            }
            (rows, more) => ([rows + more].into_iter().chain(part[1..].to_vec()).collect(), first),
        };
        self.shape = Some(shape.into());
        Ok(())
    }

    /// Returns room for a sender's string, or for its news of a field.
    pub fn room_for_text(&mut self, length: usize) -> Flat {
        self.texts.push(vec![0; length]);
        Flat::of(std::ptr::from_mut::<[u8]>(self.texts.last_mut().expect("it was just pushed")))
    }

    /// Returns room for the next `count` elements of the array. Its memory is that of the previous step,
    /// which is in `slot`, or still here if there is no slot.
    #[inline(always)]
    pub fn room_for_part(&mut self, count: usize, slot: Option<&Slot>) -> Flat {
        let array = match self.array.take() {
            Some(array) if self.filled > 0 => array,
            spare => {
                let spare = spare.or_else(|| slot?.take_spare());
                let total = self.total.as_ref().expect("`measure` has seen this part");
                match &self.shape {
                    None => Array::buffered(total, spare),
                    Some(shape) => Array::buffered(&shaped_like(total, &shape.0), spare),
                }
            }
        };
        let room = array.descriptor().flattened().part(self.filled..self.filled + count);
        self.filled += count;
        self.array = Some(array);
        room
    }

    /// If a field is arriving, makes room for its slab, and tells `inlets` where each sender's cells go.
    pub fn expect_cells(&mut self, slot: Option<&Slot>, inlets: &mut Inlets) {
        if self.kind != Kind::Field {
            return;
        }
        if let Some(news) = self.texts.drain(..).find(|news| !news.is_empty()) {
            self.slab = Some(Box::new(Reader::new(&news, None).take()));
        }
        let Slab { element_type, region, parts, .. } =
            self.slab.as_deref().expect("a field starts with news");
        let like = Descriptor::dense_shaped(0, *element_type, &region.extents);
        let array = Array::buffered(&like, self.array.take().or_else(|| slot?.take_spare()));
        let slab = Block { cells: *array.descriptor(), start: region.start };
        self.array = Some(array);
        for own in parts.chunk_by(|a, b| a.0 == b.0) {
            inlets.push(
                own[0].0,
                own.iter().map(|(_, cells)| slab.part(cells)),
                Carriage::OF_FIELDS,
            );
        }
    }

    /// Ends the step. Saves in `slot` what has arrived, unless that is a scalar, and returns whether
    /// anything has. A string is the last sender's.
    #[inline(always)]
    pub fn finish(&mut self, slot: Option<&Slot>) -> bool {
        let kind = self.kind;
        let mut array = || self.array.take().expect("its elements have been given room");
        match (kind, slot) {
            (Kind::Absent | Kind::Scalar, _) | (_, None) => {}
            (Kind::Text, Some(slot)) => {
                slot.save(Value::Text(self.texts.pop().unwrap_or_default()))
            }
            (Kind::Array, Some(slot)) => slot.save(Value::Array(array())),
            (Kind::Field, Some(slot)) => {
                let place = self.slab.as_ref().map(|slab| (&slab.grid, slab.region.start));
                slot.save(Value::placed(array(), place));
            }
        }
        self.clear();
        kind != Kind::Absent
    }

    /// Forgets the current step.
    #[inline(always)]
    pub fn clear(&mut self) {
        (self.kind, self.total, self.shape, self.filled) = (Kind::Absent, None, None, 0);
        self.texts.clear();
    }
}

/// Describes elements of the type of `flat` with these `extents`. It has no memory yet.
fn shaped_like(flat: &Flat, extents: &Index) -> Descriptor {
    let dimensions = extents.iter().map(|&extent| Dimension { extent: extent as usize, stride: 0 });
    Descriptor::new(0, flat.element_type(), flat.element_size, dimensions)
}

/// Describes the array `name` after another sender's `part` is added to the `total` so far. An empty
/// part may have any type.
fn joined(name: &str, total: Flat, part: Flat) -> Outcome<Flat> {
    match (total.count(), part.count()) {
        (0, _) => return Ok(part),
        (_, 0) => return Ok(total),
        _ => {}
    }
    let size = total.element_size;
    if part.element_size != size {
        let other = part.element_size;
        bail!("the senders of `{name}` disagree: its elements have {size} and {other} bytes");
    }
    if let (Some(first), Some(other)) = (total.element_type(), part.element_type())
        && !other.can_be_read_as(first)
    {
        bail!("the senders of `{name}` disagree: its elements are {first} and {other}");
    }
    let element_type = total.element_type().or(part.element_type());
    Ok(Flat::dense(0, element_type, size, total.count() + part.count()))
}
