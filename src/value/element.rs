//! The Rust types of elements, and scalars as words.
//!
//! The runtime holds every scalar in a `u64`, called its word: the scalar's own bytes come first, and
//! the rest are zero.

use super::element_type::{ElementClass, ElementType, element_types};
use std::fmt;

// C sees the low bytes of a word as its first ones, and `usize` and pointers fill a word.
const _: () = assert!(cfg!(all(target_endian = "little", target_pointer_width = "64")));

/// An address that puppets and steps pass on and a workflow never follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Ptr(pub usize);

/// A complex number of two `f32`. It is `num_complex::Complex32`, under its name in workflows.
#[expect(non_camel_case_types)]
pub type c32 = num_complex::Complex32;

/// A complex number of two `f64`. It is `num_complex::Complex64`, under its name in workflows.
#[expect(non_camel_case_types)]
pub type c64 = num_complex::Complex64;

mod sealed {
    pub trait Sealed {}
}

/// A type of which puppets can save arrays. It has no padding, and its default is all zero bytes.
pub trait Element: sealed::Sealed + Copy + Default + Send + Sync + 'static {
    #[doc(hidden)]
    const TYPE: ElementType;
}

/// A real number, a `bool` or a [`Ptr`]: an element that puppets can also save by itself.
pub trait Scalar: Element {
    #[doc(hidden)]
    fn to_word(self) -> u64;
    #[doc(hidden)]
    fn from_word(word: u64) -> Self;
}

macro_rules! elements {
    ([] $(($variant:ident = $code:literal, $name:literal, $rust:ty, $($rest:tt)*))*) => {$(
        impl sealed::Sealed for $rust {}
        impl Element for $rust {
            const TYPE: ElementType = ElementType::$variant;
        }
        // Memory for elements whose type is erased is aligned for a word.
        const _: () = assert!(size_of::<$rust>() == <$rust>::TYPE.bytes() && align_of::<$rust>() <= 8);
    )*};
}
element_types!(elements);

/// `for_each_number!(integer, float)` calls the macro `integer` with each Rust integer type in the
/// table, and `float` with each floating-point type.
macro_rules! for_each_number {
    ($integer:ident, $float:ident) => {
        $crate::value::element_types!($crate::value::for_each_number, $integer, $float);
    };
    ([$integer:ident $float:ident] $(($variant:ident = $code:literal, $name:literal, $rust:ty, $class:ident, $($rest:tt)*))*) => {
        $($crate::value::for_each_number!($class $rust, $integer $float);)*
    };
    (Signed $rust:ty, $integer:ident $float:ident) => { $integer!($rust); };
    (Unsigned $rust:ty, $integer:ident $float:ident) => { $integer!($rust); };
    (Float $rust:ty, $integer:ident $float:ident) => { $float!($rust); };
    ($class:ident $rust:ty, $integer:ident $float:ident) => {};
}
pub(crate) use for_each_number;

macro_rules! number {
    ($rust:ty) => {
        impl Scalar for $rust {
            #[inline(always)]
            fn to_word(self) -> u64 {
                let mut bytes = [0; 8];
                bytes[..size_of::<Self>()].copy_from_slice(&self.to_le_bytes());
                u64::from_le_bytes(bytes)
            }
            #[inline(always)]
            fn from_word(word: u64) -> Self {
                let mut bytes = [0; size_of::<Self>()];
                bytes.copy_from_slice(&word.to_le_bytes()[..size_of::<Self>()]);
                Self::from_le_bytes(bytes)
            }
        }
    };
}
for_each_number!(number, number);

impl Scalar for bool {
    #[inline(always)]
    fn to_word(self) -> u64 {
        self.into()
    }
    #[inline(always)]
    fn from_word(word: u64) -> Self {
        word as u8 != 0
    }
}

impl Scalar for Ptr {
    #[inline(always)]
    fn to_word(self) -> u64 {
        self.0 as u64
    }
    #[inline(always)]
    fn from_word(word: u64) -> Self {
        Ptr(word as usize)
    }
}

impl ElementType {
    /// Whether elements of this type can be read as `other`. C does not tell `size_t` from `uint64_t`,
    /// and `signed char` and Fortran's `integer(1)` often hold plain bytes.
    #[inline]
    pub(crate) fn can_be_read_as(self, other: Self) -> bool {
        let is_size = |each| matches!(each, Self::U64 | Self::Usize);
        self == other || (is_size(self) && is_size(other)) || (self, other) == (Self::I8, Self::U8)
    }

    /// The bits of a word that a scalar of this type leaves zero.
    #[inline(always)]
    fn unused_bits(self) -> usize {
        64 - 8 * self.bytes()
    }

    /// Extends the sign of a signed integer's word to 64 bits. Any other word stays as it is.
    #[inline(always)]
    pub(crate) fn sign_extended(self, word: u64) -> u64 {
        match self.class() {
            ElementClass::Signed => {
                ((word << self.unused_bits()) as i64 >> self.unused_bits()) as u64
            }
            _ => word,
        }
    }

    /// The word of `number`, which is in this integer type's range.
    pub(crate) fn integer_word(self, number: i128) -> u64 {
        number as u64 & (u64::MAX >> self.unused_bits())
    }
}

/// Names the type in messages, with its C name if the C API has calls for it.
impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::I32 => "int (i32)",
            Self::Usize => "size_t (usize)",
            Self::F32 => "float (f32)",
            Self::F64 => "double (f64)",
            Self::Ptr => "pointer",
            other => other.name(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_codes_keep_their_values() {
        let names = ["bool", "u8", "i32", "i64", "u32", "u64", "usize", "f32", "f64", "ptr"];
        let later = (12..).zip(["i8", "i16", "u16", "c32", "c64"]);
        for (code, name) in (1..).zip(names).chain(later) {
            assert_eq!(ElementType::from_code(code).map(ElementType::name), Some(name));
        }
    }

    #[test]
    fn each_integer_type_has_the_range_and_words_of_its_rust_type() {
        macro_rules! integer {
            ($rust:ty) => {
                let own = <$rust>::TYPE;
                assert_eq!(own.range(), Some(<$rust>::MIN as i128..=<$rust>::MAX as i128));
                for number in [<$rust>::MIN, 1, <$rust>::MAX] {
                    assert_eq!(own.integer_word(number as i128), number.to_word());
                    assert_eq!(own.sign_extended(number.to_word()), number as i128 as u64);
                    assert_eq!(<$rust>::from_word(number.to_word()), number);
                }
            };
        }
        macro_rules! float {
            ($rust:ty) => {
                assert_eq!(<$rust>::TYPE.range(), None);
                assert_eq!(<$rust>::from_word(<$rust>::MIN.to_word()), <$rust>::MIN);
            };
        }
        for_each_number!(integer, float);
    }
}
