//! A value that does not own its memory, and the one encoding of values.
//!
//! A value is encoded as a description, which starts with a tag:
//!
//! | Tag | Then |
//! |---|---|
//! | 0, no value | Nothing |
//! | 1, a scalar | The type's code and the word |
//! | 2, a string | The length |
//! | 3, an array | The type's code, the element size, the count, and a list of the extents, the fastest first, which is empty for one dimension |
//!
//! The packed elements of a string or an array follow wherever the carrier puts them: at once, or in
//! messages of their own. The journal's keys are digests of these bytes, so they must not change.

use super::codec::{Output, Reader};
use super::descriptor::{Descriptor, Dimension, Flat, MAX_RANK};
use super::element::Scalar;
use super::element_type::ElementType;

const ABSENT: u8 = 0;
const SCALAR: u8 = 1;
const TEXT: u8 = 2;
const ARRAY: u8 = 3;

/// A scalar, or where the elements of a string or of an array of up to `N` dimensions are.
#[derive(Clone, Copy)]
pub enum ValueRef<const N: usize = MAX_RANK> {
    Scalar(ElementType, u64),
    Text(Flat),
    Array(Descriptor<N>),
}

impl<const N: usize> ValueRef<N> {
    /// The most bytes in a description: those of an array with all `N` dimensions.
    #[cfg(feature = "mpi")]
    pub const MAX_DESCRIPTION: usize = 1 + 4 + 3 * 8 + if N > 1 { N * 8 } else { 0 };

    #[inline(always)]
    pub fn scalar<T: Scalar>(value: T) -> Self {
        Self::Scalar(T::TYPE, value.to_word())
    }

    /// The elements of a string or an array, with one dimension.
    #[inline(always)]
    pub fn elements(&self) -> Option<Flat> {
        match self {
            Self::Scalar(..) => None,
            Self::Text(text) => Some(*text),
            Self::Array(array) => Some(array.flattened()),
        }
    }

    /// Writes the description of no value.
    pub fn describe_absent(output: &mut impl Output) {
        output.put_scalar(ABSENT);
    }

    /// Writes this value's description, without its elements.
    #[inline(always)]
    pub fn describe(&self, output: &mut impl Output) {
        match self {
            Self::Scalar(element_type, word) => {
                output.put_scalar(SCALAR);
                output.put_scalar(*element_type as i32);
                output.put_scalar(*word);
            }
            Self::Text(text) => {
                output.put_scalar(TEXT);
                output.put_scalar(text.count());
            }
            Self::Array(array) => {
                let code = array.element_type().map(|known| known as i32);
                let listed = if array.dimensions().len() > 1 { array.dimensions() } else { &[] };
                output.put_scalar(ARRAY);
                output.put_scalar(code.unwrap_or(ElementType::UNKNOWN_CODE));
                output.put_scalar(array.element_size);
                output.put_scalar(array.count());
                output.put_scalar(listed.len());
                listed.iter().rev().for_each(|dimension| output.put_scalar(dimension.extent));
            }
        }
    }

    /// Reads a description. A string or an array is dense, and has the address 0 until the caller
    /// gives it memory.
    #[inline(always)]
    pub fn read_description(reader: &mut Reader) -> Option<Self> {
        match reader.take() {
            SCALAR => {
                let element_type = ElementType::from_code(reader.take());
                Some(Self::Scalar(element_type.expect("a scalar has a type"), reader.take()))
            }
            TEXT => Some(Self::Text(Flat::dense(0, Some(ElementType::U8), 1, reader.take()))),
            ARRAY => {
                let element_type = ElementType::from_code(reader.take());
                let flat = Flat::dense(0, element_type, reader.take(), reader.take());
                Some(Self::Array(match reader.take() {
                    0 => flat.resized(),
                    rank => read_extents(flat, rank, reader),
                }))
            }
            _ => None,
        }
    }
}

/// Reads `rank` extents, and describes the elements of `flat` with them.
#[cold]
fn read_extents<const N: usize>(flat: Flat, rank: usize, reader: &mut Reader) -> Descriptor<N> {
    let extents: Vec<usize> = (0..rank).map(|_| reader.take()).collect();
    let dimensions = extents.into_iter().rev().map(|extent| Dimension { extent, stride: 0 });
    Descriptor::<MAX_RANK>::new(0, flat.element_type(), flat.element_size, dimensions).packed_at(0)
}
