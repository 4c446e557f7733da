//! The types of values, and the effects of steps.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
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
}

impl Scalar {
    pub const ALL: [Scalar; 10] = {
        use Scalar::*;
        [Bool, U8, I32, I64, U32, U64, Usize, F32, F64, Ptr]
    };

    pub fn name(self) -> &'static str {
        ["bool", "u8", "i32", "i64", "u32", "u64", "usize", "f32", "f64", "ptr"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|scalar| scalar.name() == name)
    }

    /// The values of an integer type.
    pub fn range(self) -> Option<std::ops::RangeInclusive<i128>> {
        Some(match self {
            Scalar::U8 => 0..=u8::MAX.into(),
            Scalar::I32 => i32::MIN.into()..=i32::MAX.into(),
            Scalar::I64 => i64::MIN.into()..=i64::MAX.into(),
            Scalar::U32 => 0..=u32::MAX.into(),
            Scalar::U64 | Scalar::Usize => 0..=u64::MAX.into(),
            _ => return None,
        })
    }

    pub fn bytes(self) -> usize {
        match self {
            Scalar::Bool | Scalar::U8 => 1,
            Scalar::I32 | Scalar::U32 | Scalar::F32 => 4,
            _ => 8,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Scalar(Scalar),
    Str,
    /// Of scalars or strings.
    Array(Box<Type>),
    /// Any other type of a Rust step, as written there. rustc checks its uses.
    Rust(String),
    /// Not known, because of an error that has been reported.
    Unknown,
}

impl Type {
    pub const BOOL: Type = Type::Scalar(Scalar::Bool);
    pub const I32: Type = Type::Scalar(Scalar::I32);
    pub const I64: Type = Type::Scalar(Scalar::I64);
    pub const F64: Type = Type::Scalar(Scalar::F64);

    /// The type of Rust in place, which only rustc knows.
    pub fn inferred() -> Type {
        Type::Rust("_".into())
    }

    pub fn is_inferred(&self) -> bool {
        matches!(self, Type::Rust(text) if text == "_")
    }

    pub fn array(self) -> Type {
        Type::Array(Box::new(self))
    }

    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Type::Scalar(scalar) => Some(*scalar),
            _ => None,
        }
    }

    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::Array(element) => Some(element),
            _ => None,
        }
    }

    pub fn is_integer(&self) -> bool {
        self.scalar().is_some_and(|scalar| scalar.range().is_some())
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Type::Scalar(Scalar::F32 | Scalar::F64))
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || self.is_float()
    }

    /// Whether it means the same in another process.
    pub fn travels(&self) -> bool {
        match self.element().unwrap_or(self) {
            Type::Scalar(scalar) => *scalar != Scalar::Ptr,
            ty => *ty == Type::Str,
        }
    }

    /// Whether puppets and other ranks can have it: a scalar, a string or an array of scalars.
    pub fn is_plain(&self) -> bool {
        *self == Type::Str || self.element().unwrap_or(self).scalar().is_some()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Scalar(scalar) => f.write_str(scalar.name()),
            Type::Str => f.write_str("str"),
            Type::Array(element) => write!(f, "[{element}]"),
            Type::Rust(text) => f.write_str(text),
            Type::Unknown => f.write_str("?"),
        }
    }
}

/// What a step may do, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    #[default]
    Pure,
    Local,
    Global,
}

impl Effect {
    pub const ALL: [Effect; 3] = [Effect::Pure, Effect::Local, Effect::Global];
    pub const NAMES: [&str; 3] = ["pure", "local", "global"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|effect| effect.name() == name)
    }
}
