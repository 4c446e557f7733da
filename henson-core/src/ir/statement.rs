//! Statements, as written.

use super::expr::{Binary, Expr};
use super::name::Name;
use crate::diagnostic::Spanned;
use crate::types::Type;

pub type Block = Vec<Statement>;

pub type Statement = Spanned<StatementKind>;

#[derive(Debug)]
pub enum StatementKind {
    /// A call, or the name of something to call.
    Call(Expr),
    /// A revisit, which is written `*puppet`.
    Revisit(Name),
    Assign {
        targets: Vec<Expr>,
        operator: Option<Binary>,
        value: Expr,
    },
    If {
        condition: Expr,
        then: Block,
        otherwise: Block,
    },
    While {
        condition: Expr,
        body: Block,
    },
    For {
        items: Items,
        is_fan: bool,
        /// The ranks of each item, which make a fan an ensemble.
        ranks: Option<Expr>,
        options: LoopOptions,
        body: Block,
    },
    Pipe {
        head: PipeHead,
        options: LoopOptions,
        body: Block,
    },
    Parallel(Vec<Node>),
    Choice(Block),
    /// Several statements as one node, stage or alternative.
    Sequence(Block),
    /// The end of a Rust variable's scope.
    Drop(String),
    /// A statement that could not be parsed, with the names that it may have set.
    Broken(Vec<String>),
}

/// The keys of a `for`, a `fan` or a `pipe`.
#[derive(Debug, Default)]
pub struct LoopOptions {
    pub commutative: Vec<Name>,
    pub isolate: Option<Spanned<bool>>,
    pub depth: Option<u64>,
}

#[derive(Debug)]
pub struct Items {
    pub pattern: Pattern,
    /// A range, an array or a table.
    pub over: Expr,
}

/// What a loop sets for each item.
#[derive(Debug)]
pub enum Pattern {
    Variable(Name),
    Columns(Vec<Column>),
}

/// A column of a table.
#[derive(Debug)]
pub struct Column {
    /// Its name in the header. A Rust workflow's variable may have another in the IR.
    pub name: String,
    pub variable: Name,
    pub ty: Type,
}

impl Pattern {
    pub fn variables(&self) -> Vec<&Name> {
        match self {
            Self::Variable(name) => vec![name],
            Self::Columns(columns) => columns.iter().map(|column| &column.variable).collect(),
        }
    }
}

#[derive(Debug)]
pub enum PipeHead {
    Items(Items),
    While(Expr),
}

#[derive(Debug)]
pub struct Node {
    pub id: Option<Name>,
    pub after: Vec<Name>,
    pub statement: Statement,
}

impl Node {
    /// A node with no id and no arcs.
    pub fn new(statement: Statement) -> Self {
        Self { id: None, after: Vec::new(), statement }
    }
}

impl Statement {
    /// Calls `visit` on this statement and all within it.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Statement)) {
        use StatementKind::*;
        visit(self);
        match &self.value {
            Call(_) | Revisit(_) | Assign { .. } | Drop(_) | Broken(_) => {}
            If { then, otherwise, .. } => {
                then.iter().chain(otherwise).for_each(|inner| inner.walk(visit))
            }
            While { body, .. }
            | For { body, .. }
            | Pipe { body, .. }
            | Choice(body)
            | Sequence(body) => {
                body.iter().for_each(|inner| inner.walk(visit));
            }
            Parallel(nodes) => nodes.iter().for_each(|node| node.statement.walk(visit)),
        }
    }

    /// The expression that this statement itself evaluates.
    pub fn expr(&self) -> Option<&Expr> {
        use StatementKind::*;
        match &self.value {
            Call(expr)
            | Assign { value: expr, .. }
            | If { condition: expr, .. }
            | While { condition: expr, .. } => Some(expr),
            For { items, .. } | Pipe { head: PipeHead::Items(items), .. } => Some(&items.over),
            Pipe { head: PipeHead::While(expr), .. } => Some(expr),
            _ => None,
        }
    }
}
