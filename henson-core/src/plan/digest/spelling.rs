//! How a fan's digest writes each value. Stored journals depend on every character here, so nothing
//! is taken from the names in this crate's code, or from text that is meant for people.
//!
//! | Value | Written |
//! |---|---|
//! | Text | In double quotes, with `\` before `"` and `\`, and escapes for control characters |
//! | A whole number, a truth value | In decimal; `true` or `false` |
//! | A list, a tuple | `[a, b]`, `(a, b)` |
//! | What may be missing | `Some(a)` or `None` |
//! | A choice among kinds | The name that is given below |

use crate::ir::{Binary, Mode};
use crate::plan::expr::{FormatPiece, Operation};
use crate::plan::puppet::TimerAction;
use crate::plan::statement::SnapshotOp;

pub(super) trait Spelled {
    fn spelled(&self) -> String;
}

impl<T: Spelled + ?Sized> Spelled for &T {
    fn spelled(&self) -> String {
        T::spelled(self)
    }
}

impl Spelled for str {
    fn spelled(&self) -> String {
        let escaped = self.chars().map(|letter| match letter {
            '"' | '\\' => format!("\\{letter}"),
            '\n' => "\\n".into(),
            '\r' => "\\r".into(),
            '\t' => "\\t".into(),
            '\0' => "\\0".into(),
            _ if letter.is_control() => format!("\\u{{{:x}}}", u32::from(letter)),
            _ => letter.into(),
        });
        format!("\"{}\"", escaped.collect::<String>())
    }
}

impl Spelled for String {
    fn spelled(&self) -> String {
        self.as_str().spelled()
    }
}

macro_rules! spelled_as_displayed {
    ($($ty:ty),*) => {$(
        impl Spelled for $ty {
            fn spelled(&self) -> String {
                self.to_string()
            }
        }
    )*};
}
spelled_as_displayed!(bool, i32, u32, u64, usize);

impl<T: Spelled> Spelled for Vec<T> {
    fn spelled(&self) -> String {
        format!("[{}]", self.iter().map(T::spelled).collect::<Vec<_>>().join(", "))
    }
}

impl<T: Spelled> Spelled for Option<T> {
    fn spelled(&self) -> String {
        self.as_ref().map_or("None".into(), |value| format!("Some({})", value.spelled()))
    }
}

macro_rules! tuple {
    ($($index:tt $ty:ident),*) => {
        impl<$($ty: Spelled),*> Spelled for ($($ty),*) {
            fn spelled(&self) -> String {
                format!("({})", [$(self.$index.spelled()),*].join(", "))
            }
        }
    };
}
tuple!(0 A, 1 B);
tuple!(0 A, 1 B, 2 C);
tuple!(0 A, 1 B, 2 C, 3 D);

impl Spelled for FormatPiece {
    fn spelled(&self) -> String {
        match self {
            Self::Text(text) => format!("Text({})", text.spelled()),
            Self::Value(index, spec) => format!("Value({index}, {})", spec.spelled()),
            Self::Spaced(index) => format!("Spaced({index})"),
        }
    }
}

impl Spelled for Operation {
    fn spelled(&self) -> String {
        match self {
            Self::Binary(operator) => return format!("Binary({})", operator.spelled()),
            Self::Pick(ranges) => return format!("Pick({})", ranges.0),
            Self::Extent(axis) => return format!("Extent({axis})"),
            Self::ExpectShape(axes) => return format!("ExpectShape({})", axes.0),
            Self::Reshape => "Reshape",
            Self::Negate => "Negate",
            Self::Not => "Not",
            Self::Convert => "Convert",
            Self::Element => "Element",
            Self::Section => "Section",
            Self::List => "List",
            Self::Len
            | Self::Shape
            | Self::Zeros
            | Self::Concat
            | Self::Min
            | Self::Max
            | Self::Call(_) => {
                let digest = self.builtin().and_then(|builtin| builtin.definition().digest);
                digest.expect("a built-in that is an operation has a spelling")
            }
            Self::Field(operation) => operation.name(),
            Self::Rank => "Rank",
            Self::Size => "Size",
            Self::Move | Self::Rust { .. } => {
                unreachable!("the digest writes what these stand for")
            }
        }
        .into()
    }
}

impl Spelled for Binary {
    fn spelled(&self) -> String {
        match self {
            Self::Add => "Add",
            Self::Sub => "Sub",
            Self::Mul => "Mul",
            Self::Div => "Div",
            Self::Rem => "Rem",
            Self::BitAnd => "BitAnd",
            Self::BitOr => "BitOr",
            Self::BitXor => "BitXor",
            Self::Shl => "Shl",
            Self::Shr => "Shr",
            Self::Eq => "Eq",
            Self::Ne => "Ne",
            Self::Lt => "Lt",
            Self::Le => "Le",
            Self::Gt => "Gt",
            Self::Ge => "Ge",
            Self::And => "And",
            Self::Or => "Or",
        }
        .into()
    }
}

impl Spelled for Mode {
    fn spelled(&self) -> String {
        match self {
            Self::In => "In",
            Self::Out => "Out",
            Self::InOut => "InOut",
        }
        .into()
    }
}

impl Spelled for SnapshotOp {
    fn spelled(&self) -> String {
        match self {
            Self::Copy => "Take",
            Self::Swap => "Swap",
            Self::SwapBack => "SwapBack",
        }
        .into()
    }
}

impl Spelled for TimerAction {
    fn spelled(&self) -> String {
        match self {
            Self::Start => "Start".into(),
            Self::Stop { increment } => format!("Stop {{ increment: {increment} }}"),
            Self::Reset => "Reset".into(),
            Self::Report => "Report".into(),
            Self::Compare { operator, root } => {
                format!("Compare {{ operator: {}, root: {root} }}", operator.spelled())
            }
        }
    }
}
