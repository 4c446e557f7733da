//! Expressions, as written.

use super::name::Name;
use crate::diagnostic::{Diagnostic, Span, Spanned};
use crate::types::{Scalar, Type};

pub type Expr = Spanned<ExprKind>;

#[derive(Clone, Debug)]
pub enum ExprKind {
    Int(i128, Option<Scalar>),
    Float(f64, Option<Scalar>),
    Bool(bool),
    Str(String),
    /// A string in which a built-in takes `{name}`, such as the first argument of `print`.
    Format(Box<FormatString>),
    Name(String),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary(Binary, Box<Expr>, Box<Expr>),
    Cast(Box<Expr>, Type),
    Index(Box<Expr>, Box<Expr>),
    /// A range that excludes its end.
    Range(Option<Box<Expr>>, Option<Box<Expr>>),
    List(Vec<Expr>),
    Call(Name, Vec<Expr>),
    /// `name = value`, as an argument of `record`.
    Named(Name, Box<Expr>),
    /// The value of a `let` with a type.
    Typed(Box<Expr>, Type),
    Rust(Box<RustCode>),
}

/// A format string in Rust's syntax, whose placeholders may hold any expression.
///
/// A workflow may give a step the name of a built-in, and the string is then only `text`. Syntax
/// errors are therefore kept here, for the checker to report once it has resolved the call.
#[derive(Clone)]
pub struct FormatString {
    pub text: String,
    pub parts: Vec<FormatPart>,
}

/// Shows only the text, since the parts follow from it and hold spans.
impl std::fmt::Debug for FormatString {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.text.fmt(f)
    }
}

#[derive(Clone)]
pub enum FormatPart {
    Text(String),
    Placeholder(Box<Placeholder>),
    /// A syntax error that ends the string.
    Invalid(Diagnostic),
}

/// `{value:spec}`, where the spec is `flags`, `width`, `.precision` and `kind` in that order.
#[derive(Clone)]
pub struct Placeholder {
    pub value: FormatArgument,
    pub spec: Spanned<String>,
    /// The fill, the alignment, the sign, `#` and `0`.
    pub flags: String,
    pub width: Count,
    pub precision: Option<Count>,
    pub kind: String,
}

/// The value that a placeholder, a width or a precision refers to.
#[derive(Clone)]
pub enum FormatArgument {
    Next,
    Position(usize),
    Expr(Expr),
    Invalid(Diagnostic),
}

/// A width or a precision.
#[derive(Clone)]
pub enum Count {
    /// The digits, which are empty if none was written.
    Digits(Spanned<String>),
    /// `name$`.
    Argument(FormatArgument, Span),
}

/// A snippet of Rust that runs as it is written. Its tokens are in [`super::Module::snippets`].
#[derive(Clone, Debug)]
pub struct RustCode {
    pub id: usize,
    pub text: String,
    pub ty: Type,
    pub uses: Vec<(Expr, Usage)>,
    /// It is a field or an element of a variable, so it can be borrowed.
    pub is_place: bool,
    pub is_global: bool,
    pub uses_mpi: bool,
    /// It has a `?`.
    pub tries: bool,
}

/// What a snippet does with a value, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    Reads,
    Takes,
    /// It calls a method, which may take `&mut self`.
    MayChange,
    Changes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    And,
    Or,
}

impl Binary {
    pub fn sign(self) -> &'static str {
        const SIGNS: [&str; 18] = [
            "+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "==", "!=", "<", "<=", ">", ">=",
            "&&", "||",
        ];
        SIGNS[self as usize]
    }

    pub fn is_comparison(self) -> bool {
        use Binary::*;
        matches!(self, Eq | Ne | Lt | Le | Gt | Ge)
    }
}

impl Expr {
    pub fn name(&self) -> Option<&str> {
        match &self.value {
            ExprKind::Name(name) => Some(name),
            _ => None,
        }
    }

    /// The name that this spells, if its minus signs are read as hyphens.
    pub fn hyphenated(&self) -> Option<String> {
        match &self.value {
            ExprKind::Name(name) => Some(name.clone()),
            ExprKind::Binary(Binary::Sub, left, right) => match right.value {
                ExprKind::Int(number, None) => Some(format!("{}-{number}", left.hyphenated()?)),
                _ => Some(format!("{}-{}", left.hyphenated()?, right.name()?)),
            },
            _ => None,
        }
    }

    /// The name that this may call, with its arguments. A bare name has none, and passes variables
    /// by name.
    pub fn callee(&self) -> Option<(Name, Option<&[Expr]>)> {
        match &self.value {
            ExprKind::Name(name) => Some((Name::new(name, self.span), None)),
            ExprKind::Call(name, arguments) => Some((name.clone(), Some(arguments))),
            _ => None,
        }
    }

    pub fn is_literal(&self) -> bool {
        use ExprKind::*;
        match &self.value {
            List(items) => items.iter().all(Expr::is_literal),
            other => matches!(other, Int(..) | Float(..) | Bool(_) | Str(_)),
        }
    }

    /// A literal as it would be written on a command line, where a list has commas between its
    /// items.
    pub fn as_argument(&self) -> String {
        match &self.value {
            ExprKind::Int(value, _) => value.to_string(),
            ExprKind::Float(value, _) => format!("{value:?}"),
            ExprKind::Bool(value) => value.to_string(),
            ExprKind::Str(value) => value.clone(),
            ExprKind::List(items) => {
                items.iter().map(Expr::as_argument).collect::<Vec<_>>().join(",")
            }
            _ => String::new(),
        }
    }

    /// The expressions in the placeholders, if this is a format string.
    pub fn placeholders(&self) -> impl Iterator<Item = &Expr> {
        let parts = match &self.value {
            ExprKind::Format(format) => &format.parts[..],
            _ => &[],
        };
        parts.iter().filter_map(|part| match part {
            FormatPart::Placeholder(placeholder)
                if let FormatArgument::Expr(expr) = &placeholder.value =>
            {
                Some(expr)
            }
            _ => None,
        })
    }

    /// Calls `visit` on this expression and all within it, apart from [`Self::placeholders`].
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        use ExprKind::*;
        visit(self);
        match &self.value {
            Int(..) | Float(..) | Bool(_) | Str(_) | Format(_) | Name(_) => {}
            Negate(inner) | Not(inner) | Cast(inner, _) | Typed(inner, _) | Named(_, inner) => {
                inner.walk(visit)
            }
            Rust(code) => code.uses.iter().for_each(|(inner, _)| inner.walk(visit)),
            Binary(_, a, b) | Index(a, b) => [a, b].into_iter().for_each(|inner| inner.walk(visit)),
            Range(a, b) => a.iter().chain(b).for_each(|inner| inner.walk(visit)),
            List(items) | Call(_, items) => items.iter().for_each(|inner| inner.walk(visit)),
        }
    }
}
