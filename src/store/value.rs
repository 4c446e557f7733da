//! One value in the store, and the rules for reading it as a given type.

use super::array::Array;
use super::layout::Layout;
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::value::{Encode, Kind, Reader, Writer};
use std::fmt;

#[derive(Default)]
#[repr(u8)]
pub enum Value {
    #[default]
    Missing,
    Scalar(Kind, u64),
    Text(Vec<u8>),
    Array(Array),
    /// A pipe could not copy the value, or a stream never brought it. That matters only if it is read.
    Unreadable(Failure),
}

impl Value {
    #[inline(always)]
    pub fn scalar(&self, name: &str, kind: Kind) -> Outcome<u64> {
        match self {
            Value::Scalar(saved, word) if *saved == kind => Ok(*word),
            _ => self.converted(name, kind),
        }
    }

    /// C saves and loads only `int` and `size_t`, so the other integers convert to and from those.
    /// Between the two, a mismatch is a mistake.
    #[cold]
    fn converted(&self, name: &str, kind: Kind) -> Outcome<u64> {
        let in_c = |kind| matches!(kind, Kind::I32 | Kind::Usize);
        match (self, kind.range()) {
            (&Value::Scalar(saved, word), Some((least, greatest)))
                if saved.range().is_some() && !(in_c(saved) && in_c(kind)) =>
            {
                let number = match saved {
                    Kind::I32 => i128::from(word as i32),
                    Kind::I64 => i128::from(word as i64),
                    _ => i128::from(word),
                };
                if !(least..=greatest).contains(&number) {
                    bail!("`{name}` is {number}, which does not fit in {kind}");
                }
                Ok(if kind == Kind::I32 { u64::from(number as u32) } else { number as u64 })
            }
            _ => Err(self.mismatch(name, &kind)),
        }
    }

    #[inline(always)]
    pub fn array(&self, name: &str) -> Outcome<&Array> {
        match self {
            Value::Array(array) => Ok(array),
            _ => Err(self.mismatch(name, &"array")),
        }
    }

    pub fn text(&self, name: &str) -> Outcome<&[u8]> {
        match self {
            Value::Text(text) => Ok(text),
            _ => Err(self.mismatch(name, &Kind::Str)),
        }
    }

    pub fn into_array(self) -> Option<Array> {
        match self {
            Value::Array(array) => Some(array),
            _ => None,
        }
    }

    #[cold]
    pub fn mismatch(&self, name: &str, wanted: &dyn fmt::Display) -> Failure {
        match self {
            Value::Missing => Failure::new(format_args!("nothing has been saved as `{name}`")),
            Value::Unreadable(failure) => failure.clone(),
            _ => {
                Failure::new(format_args!("`{name}` was saved as {self}, but is read as {wanted}"))
            }
        }
    }
}

impl Encode for Value {
    fn put(&self, writer: &mut Writer) {
        match self {
            Value::Scalar(kind, word) if *kind != Kind::Ptr => {
                writer.put(&1_u8);
                writer.put(&(*kind as i32));
                writer.put(word);
            }
            Value::Text(text) => {
                writer.put(&2_u8);
                writer.put(text);
            }
            Value::Array(array) if array.is_live() && array.layout.kind != Kind::Ptr => {
                let layout = array.layout;
                writer.put(&3_u8);
                writer.put(&(layout.kind as i32));
                writer.put(&layout.size);
                writer.put(&layout.count);
                writer.put(&array.shape);
                let start = writer.bytes.len();
                writer.bytes.resize(start + layout.bytes(), 0);
                // SAFETY: a live array, into the room that was just made.
                unsafe {
                    layout.copy_to(&layout.packed_at(writer.bytes[start..].as_mut_ptr() as usize))
                };
            }
            _ => writer.put(&0_u8),
        }
    }

    fn take(reader: &mut Reader) -> Self {
        match reader.take::<u8>() {
            1 => Value::Scalar(Kind::from_code(reader.take()), reader.take()),
            2 => Value::Text(reader.take()),
            3 => {
                let (kind, size, count) =
                    (Kind::from_code(reader.take()), reader.take(), reader.take());
                let mut array =
                    Array::buffered(&Layout { address: 0, kind, size, count, stride: size }, None);
                array.shape = reader.take();
                // SAFETY: the new array's own bytes.
                reader.fill(unsafe {
                    std::slice::from_raw_parts_mut(array.layout.address as *mut u8, size * count)
                });
                Value::Array(array)
            }
            _ => Value::Missing,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Value::Missing | Value::Unreadable(_) => f.write_str("nothing"),
            Value::Scalar(kind, _) => kind.fmt(f),
            Value::Text(_) => Kind::Str.fmt(f),
            Value::Array(_) => f.write_str("array"),
        }
    }
}
