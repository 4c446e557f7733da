//! The table of element types. The compiler has a link to this file, the build generates the C and
//! Fortran declarations from it, and Python puppets get it from the runtime.

use std::ops::RangeInclusive;

/// Calls the macro `$then` with its arguments in brackets, followed by a row for each type.
///
/// A row has the variant and its code, the name in workflows, the Rust type, the class, the size in
/// bytes, and the C types that hold one. Journals and compiled puppets contain the codes, so a code
/// never changes. 0 and 11 are taken: see [`ElementType::UNKNOWN_CODE`] and [`ElementType::TEXT_CODE`].
macro_rules! element_types {
    ($then:path $(, $argument:ident)*) => {
        $then! {
            [$($argument)*]
            (Bool = 1, "bool", bool, Logical, 1, ["unsigned char"])
            (U8 = 2, "u8", u8, Unsigned, 1, ["unsigned char", "char"])
            (I32 = 3, "i32", i32, Signed, 4, ["int"])
            (I64 = 4, "i64", i64, Signed, 8, ["long", "long long"])
            (U32 = 5, "u32", u32, Unsigned, 4, ["unsigned"])
            (U64 = 6, "u64", u64, Unsigned, 8, ["unsigned long long"])
            (Usize = 7, "usize", usize, Unsigned, 8, ["unsigned long"])
            (F32 = 8, "f32", f32, Float, 4, ["float"])
            (F64 = 9, "f64", f64, Float, 8, ["double"])
            (Ptr = 10, "ptr", Ptr, Pointer, 8, ["void*"])
            (I8 = 12, "i8", i8, Signed, 1, ["signed char"])
            (I16 = 13, "i16", i16, Signed, 2, ["short"])
            (U16 = 14, "u16", u16, Unsigned, 2, ["unsigned short"])
            (C32 = 15, "c32", c32, Complex, 8, ["float _Complex"])
            (C64 = 16, "c64", c64, Complex, 16, ["double _Complex"])
        }
    };
}
pub(crate) use element_types;

/// What an element's bytes mean. With the size, this gives its type in Fortran, NumPy and DWARF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementClass {
    /// True or false.
    Logical,
    /// A signed integer.
    Signed,
    /// An unsigned integer.
    Unsigned,
    /// A real number.
    Float,
    /// A pair of real numbers. Only arrays hold these, because a scalar is passed in one word.
    Complex,
    /// An address.
    Pointer,
}

macro_rules! define {
    ([] $(($variant:ident = $code:literal, $name:literal, $rust:ty, $class:ident, $bytes:literal, $c:expr))*) => {
        /// The type of a scalar, or of an array's elements. The discriminant is its code.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(i32)]
        pub enum ElementType {
            $(#[doc = $name] $variant = $code,)*
        }

        impl ElementType {
            /// Every type, in the table's order.
            pub const ALL: [Self; [$($code),*].len()] = [$(Self::$variant),*];

            /// Returns the type that has `code`.
            #[inline(always)]
            pub const fn from_code(code: i32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The name in workflows.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The type as the runtime spells it in Rust.
            pub const fn rust_type(self) -> &'static str {
                match self { $(Self::$variant => stringify!($rust),)* }
            }

            /// The C types that hold one element. Generated C uses the first.
            pub const fn c_types(self) -> &'static [&'static str] {
                match self { $(Self::$variant => &$c,)* }
            }

            /// What an element's bytes mean.
            #[inline(always)]
            pub const fn class(self) -> ElementClass {
                match self { $(Self::$variant => ElementClass::$class,)* }
            }

            /// The size of one element.
            #[inline(always)]
            pub const fn bytes(self) -> usize {
                match self { $(Self::$variant => $bytes,)* }
            }
        }
    };
}
self::element_types!(define);

const _: () = assert!(ElementType::from_code(ElementType::UNKNOWN_CODE).is_none());
const _: () = assert!(ElementType::from_code(ElementType::TEXT_CODE).is_none());

impl ElementType {
    /// The code for elements of which only the size is known.
    pub const UNKNOWN_CODE: i32 = 0;
    /// The code by which the C API marks a string.
    pub const TEXT_CODE: i32 = 11;

    /// Returns the type that workflows call `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|each| each.name() == name)
    }

    /// Whether a value of this type can stand by itself, outside an array.
    #[inline(always)]
    pub fn is_scalar(self) -> bool {
        self.class() != ElementClass::Complex
    }

    /// The values of an integer type.
    pub fn range(self) -> Option<RangeInclusive<i128>> {
        let bits = 8 * self.bytes();
        match self.class() {
            ElementClass::Signed => Some(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1),
            ElementClass::Unsigned => Some(0..=(1 << bits) - 1),
            _ => None,
        }
    }
}
