//! One value in the store, and the rules for reading it as a given type.

use super::array::Array;
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::value::{ElementClass, ElementType, Encode, Flat, Output, Reader, ValueRef, Writer};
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
    /// A pipe could not copy the value, or a stream never brought it. That is an error only if it is read.
    Unreadable(Failure),
}

impl Value {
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

    /// This value, if it would mean the same in another process. Pointers would not.
    fn portable(&self) -> Option<ValueRef> {
        match self {
            Value::Scalar(ElementType::Ptr, _) | Value::Missing | Value::Unreadable(_) => None,
            Value::Scalar(element_type, word) => Some(ValueRef::Scalar(*element_type, *word)),
            Value::Text(text) => Some(ValueRef::Text(Flat::of(&text[..]))),
            Value::Array(array) => {
                let holds_pointers = array.descriptor().element_type() == Some(ElementType::Ptr);
                (array.is_live() && !holds_pointers).then(|| ValueRef::Array(*array.descriptor()))
            }
        }
    }
}

/// The elements follow the description at once. A value that is not portable arrives as missing.
impl Encode for Value {
    fn put(&self, writer: &mut Writer) {
        let Some(value) = self.portable() else { return <ValueRef>::describe_absent(writer) };
        value.describe(writer);
        if let Some(elements) = value.elements() {
            // SAFETY: `portable` returns only live memory.
            unsafe { writer.put_elements(&elements) };
        }
    }

    fn take(reader: &mut Reader) -> Self {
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
            Value::Array(_) => f.write_str("array"),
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
