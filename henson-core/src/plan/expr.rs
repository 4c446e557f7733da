//! Typed expressions. They may fail, but change nothing.

use super::ids::{ParamId, PuppetId, SnippetId, VariableId};
use crate::builtins::Builtin;
use crate::ir::Binary;
use crate::types::Type;

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// A number is `loose` while it may still take the type that its use asks for.
    Int {
        value: i128,
        loose: bool,
    },
    Float {
        value: f64,
        loose: bool,
    },
    Bool(bool),
    Str(String),
    Variable(VariableId),
    /// A `$name` that is not a declared param, with the default that this use gives it.
    Substitution(ParamId, String),
    Puppet(PuppetId, PuppetQuery),
    /// The number of a pipe's item, from 0.
    Item,
    Format(Format),
    Apply(Operation, Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Negate,
    Not,
    /// Only integers that are compared or shifted may differ in type.
    Binary(Binary),
    /// Converts to the expression's type. An array is converted element by element.
    Convert,
    /// Takes the value of a variable at its last use.
    Move,
    Element,
    Section,
    List,
    Len,
    Zeros,
    Concat,
    /// `Min` and `Max` take two numbers or one array.
    Min,
    Max,
    /// A built-in function that its row of the table defines.
    Call(Builtin),
    Rank,
    Size,
    /// Inline Rust that only reads its operands. If it `is_place`, it names a part of one of them.
    Rust {
        code: SnippetId,
        is_place: bool,
    },
}

impl Operation {
    /// The built-in function that it is written as.
    pub fn builtin(self) -> Option<Builtin> {
        Some(match self {
            Self::Len => Builtin::Len,
            Self::Zeros => Builtin::Zeros,
            Self::Concat => Builtin::Concat,
            Self::Min => Builtin::Min,
            Self::Max => Builtin::Max,
            Self::Call(builtin) => builtin,
            _ => return None,
        })
    }
}

/// What a statement can ask about a puppet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PuppetQuery {
    Status,
    Running,
    TotalTime,
}

impl PuppetQuery {
    pub fn name(self) -> &'static str {
        [Builtin::Status, Builtin::Running, Builtin::TotalTime][self as usize].name()
    }
}

/// Text with values in it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Format {
    pub pieces: Vec<FormatPiece>,
    pub values: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FormatPiece {
    Text(String),
    /// The position of a value, and its format specification in Rust's syntax, in which `N$`
    /// refers to another value.
    Value(usize, String),
    /// The position of an array, which is written with blanks between its elements.
    Spaced(usize),
}

/// What a statement writes.
#[derive(Clone, Debug)]
pub struct Place {
    pub variable: VariableId,
    pub subscript: Subscript,
}

#[derive(Clone, Debug)]
pub enum Subscript {
    Whole,
    Element(Expr),
    Section(Expr, Expr),
}

impl Subscript {
    pub fn indices(&self) -> Vec<&Expr> {
        match self {
            Subscript::Whole => vec![],
            Subscript::Element(index) => vec![index],
            Subscript::Section(start, end) => vec![start, end],
        }
    }
}

impl Place {
    pub fn whole(variable: VariableId) -> Self {
        Self { variable, subscript: Subscript::Whole }
    }
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Type) -> Self {
        Self { kind, ty }
    }

    pub fn apply(operation: Operation, operands: impl Into<Vec<Expr>>, ty: Type) -> Self {
        Self::new(ExprKind::Apply(operation, operands.into()), ty)
    }

    pub fn int(value: i128) -> Self {
        Self::new(ExprKind::Int { value, loose: false }, Type::I64)
    }

    pub fn bool(value: bool) -> Self {
        Self::new(ExprKind::Bool(value), Type::BOOL)
    }

    pub fn flag(variable: VariableId) -> Self {
        Self::new(ExprKind::Variable(variable), Type::BOOL)
    }

    pub fn negated(self) -> Self {
        Self::apply(Operation::Not, [self], Type::BOOL)
    }

    /// A comparison, or `&&` or `||`.
    pub fn test(self, operator: Binary, other: Expr) -> Self {
        Self::apply(Operation::Binary(operator), [self, other], Type::BOOL)
    }

    pub fn variable(&self) -> Option<VariableId> {
        match self.kind {
            ExprKind::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    pub fn is_literal(&self) -> bool {
        matches!(
            self.kind,
            ExprKind::Int { .. } | ExprKind::Float { .. } | ExprKind::Bool(_) | ExprKind::Str(_)
        )
    }

    pub fn operands(&self) -> &[Expr] {
        match &self.kind {
            ExprKind::Apply(_, operands) | ExprKind::Format(Format { values: operands, .. }) => {
                operands
            }
            _ => &[],
        }
    }

    /// Calls `visit` on this expression and all within it.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        visit(self);
        self.operands().iter().for_each(|operand| operand.walk(visit));
    }

    pub fn variables(&self) -> Vec<VariableId> {
        let mut found = Vec::new();
        self.walk(&mut |expr| found.extend(expr.variable()));
        found
    }

    /// The place that this expression reads, if it is a variable or an element or section of one.
    pub fn place(&self) -> Option<Place> {
        let (array, subscript) = match (&self.kind, self.operands()) {
            (ExprKind::Apply(Operation::Element, _), [array, index]) => {
                (array, Subscript::Element(index.clone()))
            }
            (ExprKind::Apply(Operation::Section, _), [array, start, end]) => {
                (array, Subscript::Section(start.clone(), end.clone()))
            }
            _ => (self, Subscript::Whole),
        };
        Some(Place { variable: array.variable()?, subscript })
    }
}

impl Format {
    /// The text, if it has no values in it.
    pub fn constant(&self) -> Option<String> {
        let text = |piece: &FormatPiece| {
            if let FormatPiece::Text(text) = piece { Some(text.clone()) } else { None }
        };
        self.pieces.iter().map(text).collect()
    }
}
