//! Typed expressions. They may fail, but change nothing.

use super::field::FieldOperation;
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
    /// An element or a section of a shaped array, which keeps these dimensions. The array is
    /// followed by the index, or the two ends of the range, of each dimension.
    Pick(AxisSet),
    /// Sees a shaped array flat, or a flat one with the expression's shape.
    Reshape,
    List,
    Len,
    /// All the extents of an array.
    Shape,
    /// The extent of a shaped array in this dimension.
    Extent(u8),
    /// Fails unless a shaped array has the extents that follow it, in these dimensions.
    ExpectShape(AxisSet),
    Zeros,
    Concat,
    /// `Min` and `Max` take two numbers or one array.
    Min,
    Max,
    /// A built-in function that its row of the table defines.
    Call(Builtin),
    Field(FieldOperation),
    Rank,
    Size,
    /// Inline Rust that only reads its operands. If it `is_place`, it names a part of one of them.
    Rust {
        code: SnippetId,
        is_place: bool,
    },
}

/// Some of the dimensions of an array: a bit for each, the first lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AxisSet(pub u8);

impl FromIterator<bool> for AxisSet {
    fn from_iter<I: IntoIterator<Item = bool>>(members: I) -> Self {
        Self(members.into_iter().zip(0..).map(|(is_member, at)| u8::from(is_member) << at).sum())
    }
}

impl AxisSet {
    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Groups `indices` into a subscript for each dimension, which is a range for these.
    pub fn axes(self, indices: &[Expr]) -> Vec<Subscript> {
        let mut indices = indices.iter().cloned();
        let axis = |at| {
            let start = indices.next()?;
            Some(match self.contains(at) {
                false => Subscript::Element(start),
                true => Subscript::Section(start, indices.next()?),
            })
        };
        (0..).map_while(axis).collect()
    }
}

impl Operation {
    /// The built-in function that it is written as.
    pub fn builtin(self) -> Option<Builtin> {
        Some(match self {
            Self::Len => Builtin::Len,
            Self::Shape => Builtin::Shape,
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
    /// For each dimension of a shaped array, an `Element` or a `Section`.
    Axes(Vec<Subscript>),
}

impl Subscript {
    pub fn indices(&self) -> Vec<&Expr> {
        match self {
            Subscript::Whole => vec![],
            Subscript::Element(index) => vec![index],
            Subscript::Section(start, end) => vec![start, end],
            Subscript::Axes(axes) => axes.iter().flat_map(Subscript::indices).collect(),
        }
    }

    /// Whether it has a range.
    pub fn is_section(&self) -> bool {
        match self {
            Subscript::Axes(axes) => axes.iter().any(Subscript::is_section),
            other => matches!(other, Subscript::Section(..)),
        }
    }

    /// Which dimensions it keeps, if it is for a shaped array.
    pub fn ranges(&self) -> Option<AxisSet> {
        let Subscript::Axes(axes) = self else { return None };
        Some(axes.iter().map(|axis| matches!(axis, Subscript::Section(..))).collect())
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

    /// The extent of this array in one dimension. That of a flat array is its length.
    pub fn extent(self, axis: usize) -> Self {
        let is_shaped = self.ty.dimensions().is_some();
        let operation = if is_shaped { Operation::Extent(axis as u8) } else { Operation::Len };
        Self::apply(operation, [self], Type::I64)
    }

    /// The array that this sees with another shape, or else this itself.
    pub fn without_reshape(&self) -> &Self {
        match &self.kind {
            ExprKind::Apply(Operation::Reshape, operands) => operands[0].without_reshape(),
            _ => self,
        }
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

    pub fn field_operation(&self) -> Option<FieldOperation> {
        match self.kind {
            ExprKind::Apply(Operation::Field(operation), _) => Some(operation),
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
            (ExprKind::Apply(Operation::Pick(ranges), _), [array, indices @ ..]) => {
                (array, Subscript::Axes(ranges.axes(indices)))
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
