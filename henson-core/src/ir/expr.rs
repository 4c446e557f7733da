//! Expressions, as written.

use crate::diagnostic::Spanned;
use crate::types::{Scalar, Type};

pub type Name = Spanned<String>;

pub type Expr = Spanned<ExprKind>;

#[derive(Clone, Debug)]
pub enum ExprKind {
    Int(i128, Option<Scalar>),
    Float(f64, Option<Scalar>),
    Bool(bool),
    Str(String),
    Name(String),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary(Binary, Box<Expr>, Box<Expr>),
    Cast(Box<Expr>, Type),
    Index(Box<Expr>, Box<Expr>),
    /// Half open.
    Range(Option<Box<Expr>>, Option<Box<Expr>>),
    List(Vec<Expr>),
    Call(Name, Vec<Expr>),
    /// The value of a `let` with a type.
    Typed(Box<Expr>, Type),
    Rust(Box<RustCode>),
}

/// Rust that runs in place. Its tokens are in [`crate::parse::module::Module::snippets`].
#[derive(Clone, Debug)]
pub struct RustCode {
    pub id: usize,
    pub text: String,
    pub ty: Type,
    pub uses: Vec<(Expr, Usage)>,
    /// It is a part of a variable, which can be lent.
    pub is_place: bool,
    pub is_global: bool,
    pub uses_mpi: bool,
    /// It has a `?`.
    pub tries: bool,
}

/// What Rust in place does with a value, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    Reads,
    Takes,
    /// It calls a method of it.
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

    /// The name that it spells, where a hyphen has been read as a minus.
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

    /// The name that it calls, and its arguments unless they are passed by name.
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

    /// Calls `visit` on this expression and all within it.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        use ExprKind::*;
        visit(self);
        match &self.value {
            Int(..) | Float(..) | Bool(_) | Str(_) | Name(_) => {}
            Negate(inner) | Not(inner) | Cast(inner, _) | Typed(inner, _) => inner.walk(visit),
            Rust(code) => code.uses.iter().for_each(|(inner, _)| inner.walk(visit)),
            Binary(_, a, b) | Index(a, b) => [a, b].into_iter().for_each(|inner| inner.walk(visit)),
            Range(a, b) => a.iter().chain(b).for_each(|inner| inner.walk(visit)),
            List(items) | Call(_, items) => items.iter().for_each(|inner| inner.walk(visit)),
        }
    }
}
