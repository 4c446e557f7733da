//! The values that cross between puppets and the runtime. `include/henson/value.h` is the same in C.

use std::fmt;

/// The type of a value, or of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
#[expect(missing_docs)]
pub enum Kind {
    /// An element of which only the size is known; in a request, any type.
    Unknown,
    Bool,
    U8,
    I32,
    I64,
    U32,
    U64,
    Usize,
    F32,
    F64,
    Ptr,
    Str,
}

impl Kind {
    /// The kind whose C enumerator is `code`.
    #[inline]
    pub fn from_code(code: i32) -> Self {
        use Kind::*;
        const ALL: [Kind; 12] = [Unknown, Bool, U8, I32, I64, U32, U64, Usize, F32, F64, Ptr, Str];
        ALL.get(code as usize).copied().unwrap_or(Unknown)
    }

    /// Whether elements of this kind can be read as `other`, given that their size is right.
    #[inline]
    pub fn may_be(self, other: Self) -> bool {
        let is_size = |kind| matches!(kind, Kind::U64 | Kind::Usize);
        self == other || self == Kind::Unknown || (is_size(self) && is_size(other))
    }

    /// The size of one number or pointer; 0 for the other kinds.
    #[inline]
    pub fn bytes(self) -> usize {
        match self {
            Kind::Unknown | Kind::Str => 0,
            Kind::Bool | Kind::U8 => 1,
            Kind::I32 | Kind::U32 | Kind::F32 => 4,
            Kind::I64 | Kind::U64 | Kind::Usize | Kind::F64 | Kind::Ptr => 8,
        }
    }

    /// The least and greatest value of an integer kind.
    pub fn range(self) -> Option<(i128, i128)> {
        Some(match self {
            Kind::Bool => (0, 1),
            Kind::U8 => (0, u8::MAX.into()),
            Kind::I32 => (i32::MIN.into(), i32::MAX.into()),
            Kind::I64 => (i64::MIN.into(), i64::MAX.into()),
            Kind::U32 => (0, u32::MAX.into()),
            Kind::U64 | Kind::Usize => (0, u64::MAX.into()),
            _ => return None,
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Kind::Unknown => "value",
            Kind::Bool => "bool",
            Kind::U8 => "u8",
            Kind::I32 => "int (i32)",
            Kind::I64 => "i64",
            Kind::U32 => "u32",
            Kind::U64 => "u64",
            Kind::Usize => "size_t (usize)",
            Kind::F32 => "float (f32)",
            Kind::F64 => "double (f64)",
            Kind::Ptr => "pointer",
            Kind::Str => "string",
        })
    }
}

/// The most dimensions that an array remembers.
pub const MAX_RANK: usize = 7;

/// A value on its way to or from a puppet.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RawValue {
    /// A [`Kind`].
    pub kind: i32,
    /// 0 for a scalar or a string, else the number of dimensions; -1 in a request for either.
    pub rank: i32,
    /// A scalar in its own representation, in the first bytes; or an address.
    pub bits: u64,
    pub size: usize,
    pub count: usize,
    pub stride: usize,
    /// `rank` extents, or null.
    pub shape: *const usize,
}

impl RawValue {
    /// A value of `kind` and `rank` with nothing in it yet.
    #[inline]
    pub fn new(kind: Kind, rank: i32) -> Self {
        let shape = std::ptr::null();
        Self { kind: kind as i32, rank, bits: 0, size: 0, count: 0, stride: 0, shape }
    }
}

/// An address that puppets and steps pass on and a workflow never follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Ptr(pub usize);

mod sealed {
    pub trait Sealed {}
}

/// A number, a `bool` or a [`Ptr`]: what puppets can save, alone or in arrays.
pub trait Scalar: sealed::Sealed + Copy + Default + Send + Sync + 'static {
    #[doc(hidden)]
    const KIND: Kind;
    #[doc(hidden)]
    fn to_word(self) -> u64;
    #[doc(hidden)]
    fn from_word(word: u64) -> Self;
}

// A narrow scalar lies in the low bytes of a word, which C sees as the first ones.
const _: () = assert!(cfg!(all(target_endian = "little", target_pointer_width = "64")));

macro_rules! scalars {
    ($($type:ty: $kind:ident, $to:expr, $from:expr;)*) => {$(
        impl sealed::Sealed for $type {}
        impl Scalar for $type {
            const KIND: Kind = Kind::$kind;
            #[inline(always)]
            fn to_word(self) -> u64 {
                $to(self)
            }
            #[inline(always)]
            fn from_word(word: u64) -> Self {
                $from(word)
            }
        }
    )*};
}

scalars! {
    bool: Bool, u64::from, |word| word as u8 != 0;
    u8: U8, u64::from, |word| word as u8;
    i32: I32, |x| u64::from(x as u32), |word| word as i32;
    i64: I64, |x| x as u64, |word| word as i64;
    u32: U32, u64::from, |word| word as u32;
    u64: U64, |x| x, |word| word;
    usize: Usize, |x| x as u64, |word| word as usize;
    f32: F32, |x: f32| u64::from(x.to_bits()), |word| f32::from_bits(word as u32);
    f64: F64, f64::to_bits, f64::from_bits;
    Ptr: Ptr, |x: Ptr| x.0 as u64, |word| Ptr(word as usize);
}
