//! The types of values, and the effects of steps.

mod element_type;

pub use element_type::{ElementClass, ElementType as Scalar};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Scalar(Scalar),
    Str,
    /// A flat array of scalars or of strings.
    Array(Box<Type>),
    /// An array of scalars with this many dimensions. Whether it is a field is known only at run time.
    Shaped(Box<Type>, usize),
    /// Any other type of a Rust step, as written there. rustc checks its uses.
    Rust(String),
    /// The type is not known, because of an error that has been reported.
    Unknown,
}

impl Type {
    pub const BOOL: Type = Type::Scalar(Scalar::Bool);
    pub const I32: Type = Type::Scalar(Scalar::I32);
    pub const I64: Type = Type::Scalar(Scalar::I64);
    pub const F64: Type = Type::Scalar(Scalar::F64);

    /// The runtime's descriptors have room for this many.
    pub const MAX_DIMENSIONS: usize = 7;

    /// The type of a Rust expression inside a workflow, which only rustc can infer.
    pub fn inferred() -> Type {
        Type::Rust("_".into())
    }

    pub fn is_inferred(&self) -> bool {
        matches!(self, Type::Rust(text) if text == "_")
    }

    pub fn array(self) -> Type {
        Type::Array(Box::new(self))
    }

    pub fn shaped(self, dimensions: usize) -> Type {
        Type::Shaped(Box::new(self), dimensions)
    }

    /// The number of dimensions of a shaped array. A flat one has none.
    pub fn dimensions(&self) -> Option<usize> {
        if let Type::Shaped(_, count) = self { Some(*count) } else { None }
    }

    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Type::Scalar(scalar) => Some(*scalar),
            _ => None,
        }
    }

    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::Array(element) | Type::Shaped(element, _) => Some(element),
            _ => None,
        }
    }

    pub fn is_integer(&self) -> bool {
        self.scalar().is_some_and(|scalar| scalar.range().is_some())
    }

    pub fn is_float(&self) -> bool {
        self.scalar().is_some_and(|scalar| scalar.class() == ElementClass::Float)
    }

    /// Whether this is a complex number, which only an array can hold.
    pub fn is_complex(&self) -> bool {
        self.scalar().is_some_and(|scalar| !scalar.is_scalar())
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || self.is_float()
    }

    /// Whether a value of this type means the same in another process.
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
            Type::Shaped(element, count) => {
                write!(f, "[{element}; {}]", vec!["_"; *count].join(", "))
            }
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
