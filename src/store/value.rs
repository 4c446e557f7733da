//! One value in the store, and the rules for reading it as a given type.

use super::array::Array;
use super::blocks::{Blocks, SavedBlock};
use crate::diagnostics::failure::{Failure, Outcome, bail};
#[cfg(feature = "mpi")]
use crate::value::Grid;
use crate::value::{
    ElementClass, ElementType, Encode, Flat, Index, Output, Reader, ValueRef, Writer,
};
use std::fmt;

#[derive(Default)]
#[repr(u8)]
pub enum Value {
    #[default]
    Missing,
    Scalar(ElementType, u64),
    Text(Vec<u8>),
    /// It is boxed so that moving a value does not copy room for seven dimensions.
    Array(Box<Array>),
    /// A field, or an array with several strides.
    Blocks(Box<Blocks>),
    /// A pipe could not copy the value, or a stream never brought it. That is an error only if it is read.
    Unreadable(Failure),
}

impl Value {
    /// A dense `array`. With a `place`, which is a grid and a start, it is a field of that one block.
    #[cfg(feature = "mpi")]
    pub fn placed(array: Box<Array>, place: Option<(&Grid, Index)>) -> Self {
        match place {
            Some((grid, start)) => {
                Value::Blocks(Blocks::new(Some(grid.clone()), [(start, array)].into_iter()))
            }
            None => Value::Array(array),
        }
    }

    /// The array, or that of each block.
    pub fn arrays(&self) -> impl Iterator<Item = &Array> + Clone {
        let (array, blocks) = match self {
            Value::Array(array) => (Some(&**array), None),
            Value::Blocks(blocks) => (None, Some(blocks)),
            _ => (None, None),
        };
        array.into_iter().chain(blocks.into_iter().flat_map(|blocks| blocks.arrays()))
    }

    /// The arrays, unless they are blocks that a puppet has saved.
    pub(super) fn made_by_runtime(&self) -> impl Iterator<Item = &Array> {
        let is_saved = matches!(self, Value::Blocks(blocks) if blocks.is_from_puppet());
        (!is_saved).then(|| self.arrays()).into_iter().flatten()
    }

    pub(super) fn arrays_mut(&mut self) -> impl Iterator<Item = &mut Box<Array>> {
        let (array, blocks) = match self {
            Value::Array(array) => (Some(array), None),
            Value::Blocks(blocks) => (None, Some(blocks)),
            _ => (None, None),
        };
        array.into_iter().chain(blocks.into_iter().flat_map(|blocks| blocks.arrays_mut()))
    }

    /// Whether the memory of an array or of one of its blocks is gone. An empty block has none to lose.
    pub fn is_lost(&self) -> bool {
        match self {
            Value::Blocks(blocks) => {
                blocks.arrays().any(|array| !array.is_live() && array.descriptor().count() > 0)
            }
            other => other.arrays().any(|array| !array.is_live()),
        }
    }

    /// Returns the word of a scalar, as the type `wanted`.
    #[inline(always)]
    pub fn scalar(&self, name: &str, wanted: ElementType) -> Outcome<u64> {
        match self {
            Value::Scalar(saved, word) if *saved == wanted => Ok(*word),
            _ => self.converted(name, wanted),
        }
    }

    /// Converts between integer types, since `int` and `size_t` are the only ones that C can save and
    /// load. Reading one of those two as the other is taken for a mistake.
    #[cold]
    fn converted(&self, name: &str, wanted: ElementType) -> Outcome<u64> {
        let has_c_calls = |each| matches!(each, ElementType::I32 | ElementType::Usize);
        let range =
            |each: ElementType| if each == ElementType::Bool { Some(0..=1) } else { each.range() };
        match (self, range(wanted)) {
            (&Value::Scalar(saved, word), Some(allowed))
                if range(saved).is_some() && !(has_c_calls(saved) && has_c_calls(wanted)) =>
            {
                let number = match saved.class() {
                    ElementClass::Signed => i128::from(saved.sign_extended(word) as i64),
                    _ => i128::from(word),
                };
                if !allowed.contains(&number) {
                    bail!("`{name}` is {number}, which does not fit in {wanted}");
                }
                Ok(wanted.integer_word(number))
            }
            _ => Err(self.mismatch(name, &wanted)),
        }
    }

    #[inline(always)]
    pub fn array(&self, name: &str) -> Outcome<&Array> {
        match self {
            Value::Array(array) => Ok(array),
            _ => Err(self.mismatch(name, &"array")),
        }
    }

    /// For a value that is not an [`Value::Array`]: its blocks, or why it cannot be read as an array.
    pub fn blocks(&self, name: &str) -> Outcome<&Blocks> {
        match self {
            Value::Blocks(blocks) => Ok(blocks),
            _ => Err(self.mismatch(name, &"array")),
        }
    }

    /// The number of this rank's blocks that have cells. An array is one block.
    pub fn block_count(&self, name: &str) -> Outcome<usize> {
        match self {
            Value::Array(_) => Ok(1),
            other => Ok(other.blocks(name)?.count()),
        }
    }

    /// The one of those blocks that has `index`. With no index it is what [`Blocks::only`] gives.
    pub fn block(&self, name: &str, index: Option<usize>) -> Outcome<Option<SavedBlock<'_>>> {
        Ok(match (self, index) {
            (Value::Array(array), None | Some(0)) => {
                let start = Index::filled(array.descriptor().dimensions().len(), 0);
                Some(SavedBlock { array, start, grid: None })
            }
            (Value::Array(_), _) => None,
            (other, None) => Some(other.blocks(name)?.only(name)?),
            (other, Some(index)) => other.blocks(name)?.nth(index),
        })
    }

    pub fn text(&self, name: &str) -> Outcome<&[u8]> {
        match self {
            Value::Text(text) => Ok(text),
            _ => Err(self.mismatch(name, &"string")),
        }
    }

    /// Says why this value cannot be read as `wanted`.
    #[cold]
    fn mismatch(&self, name: &str, wanted: &dyn fmt::Display) -> Failure {
        match self {
            Value::Missing => Failure::new(format_args!("nothing has been saved as `{name}`")),
            Value::Unreadable(failure) => failure.clone(),
            _ => {
                Failure::new(format_args!("`{name}` was saved as {self}, but is read as {wanted}"))
            }
        }
    }

    /// Whether this value would mean the same in another process. Pointers would not.
    fn is_portable(&self) -> bool {
        let holds_pointers =
            |array: &Array| array.descriptor().element_type() == Some(ElementType::Ptr);
        !matches!(self, Value::Scalar(ElementType::Ptr, _) | Value::Missing | Value::Unreadable(_))
            && !self.is_lost()
            && !self.arrays().any(holds_pointers)
    }
}

/// The tag of a field, which no [`ValueRef`] has. Its grid and its number of blocks follow, and then
/// each block's start and array.
const FIELD: u8 = 4;

/// The elements follow the description at once. A value that is not portable arrives as missing.
impl Encode for Value {
    fn put(&self, writer: &mut Writer) {
        let put_array = |array: &Array, writer: &mut Writer| {
            <ValueRef>::Array(*array.descriptor()).describe(writer);
            let room = writer.room(array.descriptor().bytes()).as_mut_ptr() as usize;
            // SAFETY: a portable value is alive, and the room was made for its elements.
            unsafe { array.descriptor().copy_into(&array.descriptor().packed_at(room)) };
        };
        match self {
            _ if !self.is_portable() => <ValueRef>::describe_absent(writer),
            Value::Scalar(element_type, word) => {
                <ValueRef>::Scalar(*element_type, *word).describe(writer)
            }
            Value::Text(text) => {
                let text = Flat::of(&text[..]);
                <ValueRef>::Text(text).describe(writer);
                // SAFETY: the string is borrowed.
                unsafe { writer.put_elements(&text) };
            }
            Value::Blocks(blocks) if blocks.grid().is_some() => {
                writer.put(&FIELD);
                writer.put(&blocks.grid().cloned());
                writer.put(&blocks.arrays().count());
                for (start, array) in blocks.placed() {
                    writer.put(&start);
                    put_array(array, writer);
                }
            }
            _ => self.arrays().for_each(|array| put_array(array, writer)),
        }
    }

    fn take(reader: &mut Reader) -> Self {
        if reader.skips(FIELD) {
            let grid = reader.take();
            let blocks =
                (0..reader.take::<usize>()).map(|_| match (reader.take(), reader.take()) {
                    (start, Value::Array(array)) => (start, array),
                    _ => unreachable!("each block is written as an array"),
                });
            return Value::Blocks(Blocks::new(grid, blocks));
        }
        match <ValueRef>::read_description(reader) {
            None => Value::Missing,
            Some(ValueRef::Scalar(element_type, word)) => Value::Scalar(element_type, word),
            Some(ValueRef::Text(text)) => Value::Text(reader.next(text.bytes()).to_vec()),
            Some(ValueRef::Array(mut descriptor)) => {
                descriptor.address = reader.next(descriptor.bytes()).as_ptr() as usize;
                // SAFETY: the descriptor is dense, and the reader has just lent all its bytes.
                Value::Array(unsafe { Array::copied(&descriptor, None) })
            }
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Value::Missing | Value::Unreadable(_) => f.write_str("nothing"),
            Value::Scalar(element_type, _) => element_type.fmt(f),
            Value::Text(_) => f.write_str("string"),
            Value::Blocks(blocks) if blocks.grid().is_some() => f.write_str("field"),
            Value::Array(_) | Value::Blocks(_) => f.write_str("array"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{Descriptor, Dimension, bytes_of};

    fn encoded(value: &Value) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.put(value);
        writer.bytes
    }

    /// The keys of an ensemble's items are digests of these bytes.
    #[test]
    fn values_keep_the_bytes_that_stored_journals_depend_on() {
        let items = [1_u8, 2, 3, 4, 5, 6];
        let array = |element_type, dimensions: &[(usize, isize)]| {
            let dimensions =
                dimensions.iter().map(|&(extent, stride)| Dimension { extent, stride });
            let source = <Descriptor>::new(items.as_ptr() as usize, element_type, 1, dimensions);
            // SAFETY: each array below lies within `items`.
            Value::Array(unsafe { Array::copied(&source, None) })
        };
        let cases: [(Value, &[&[u8]]); 5] = [
            (Value::Scalar(ElementType::Ptr, 64), &[&[0]]),
            (Value::Scalar(ElementType::I32, 7), &[&[1, 3, 0, 0, 0], bytes_of(&[7_u64])]),
            (Value::Text(b"ab".into()), &[&[2], bytes_of(&[2_u64]), b"ab"]),
            (array(None, &[(3, 2)]), &[&[3, 0, 0, 0, 0], bytes_of(&[1_u64, 3, 0]), &[1, 3, 5]]),
            (
                array(Some(ElementType::U8), &[(2, 3), (3, 1)]),
                &[&[3, 2, 0, 0, 0], bytes_of(&[1_u64, 6, 2, 3, 2]), &items],
            ),
        ];
        for (value, parts) in cases {
            let bytes = parts.concat();
            assert_eq!(encoded(&value), bytes);
            assert_eq!(encoded(&Reader::new(&bytes, None).take()), bytes);
        }
    }
}
