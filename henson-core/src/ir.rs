//! What every spelling is lowered to: the workflow as written, with nothing resolved or checked.

use crate::diagnostic::{Span, Spanned};
use crate::types::{Effect, Scalar, Type};

pub type Name = Spanned<String>;

#[derive(Debug, Default)]
pub struct Workflow {
    pub name: Name,
    pub params: Vec<Param>,
    pub puppets: Vec<Puppet>,
    pub steps: Vec<Step>,
    pub flows: Vec<Flow>,
    pub groups: Vec<Group>,
    pub machines: Vec<Machine>,
    pub run: Option<Spanned<Block>>,
    pub build: BuildKeys,
    /// The `$name`s in paths, with the values that they got.
    pub fixed: Vec<(String, String)>,
    /// Declarations that could not be parsed. Their uses are no further errors.
    pub broken: Vec<String>,
}

#[derive(Debug)]
pub struct Param {
    pub name: Name,
    pub default: Expr,
    pub ty: Option<Type>,
}

/// One row of the cost matrix.
#[derive(Debug, Default)]
pub struct Machine {
    pub name: Name,
    /// Patterns for the names of its hosts.
    pub hosts: Vec<Name>,
}

/// A step's or puppet's milliseconds on one machine; none where it may never run.
#[derive(Clone, Debug)]
pub struct Cost {
    pub machine: Name,
    pub milliseconds: Option<f64>,
}

/// A target of a program's own build.
#[derive(Clone, Debug)]
pub struct OwnBuild {
    pub system: Spanned<BuildSystem>,
    pub dir: Name,
    pub target: Option<Name>,
    /// More arguments for `cmake` or `make`.
    pub options: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildSystem {
    CMake,
    Make,
}

/// How to compile and link some sources.
#[derive(Clone, Debug, Default)]
pub struct BuildKeys {
    pub include: Vec<Name>,
    pub define: Vec<Name>,
    pub flags: Vec<Name>,
    pub libs: Vec<Name>,
    pub pkg_config: Vec<Name>,
    pub openmp: Option<bool>,
    /// A crate's name, and its dependency line in TOML.
    pub crates: Vec<(Name, String)>,
}

/// How a puppet or a command starts.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub words: Vec<Template>,
    /// Blanks in the words separate arguments, after substitution.
    pub split: bool,
    pub workdir: Option<Template>,
    pub stdout: Option<Template>,
    pub stderr: Option<Template>,
}

/// Text with `$name`s in it.
pub type Template = Spanned<Vec<Piece>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    Variable { name: String, default: Option<String> },
}

#[derive(Debug, Default)]
pub struct Puppet {
    pub name: Name,
    /// Files, folders, globs, or paths without their extension.
    pub sources: Vec<Name>,
    /// If it is a function of the workflow's module: the number of its parameters.
    pub function: Option<usize>,
    pub launch: Launch,
    /// Where it is declared pure.
    pub pure: Option<Span>,
    pub trust: bool,
    pub reads: Option<Vec<Typed>>,
    pub writes: Option<Vec<Typed>>,
    pub keeps_globals: bool,
    pub stack: Option<u64>,
    pub ok_codes: Vec<i32>,
    pub retry: u32,
    pub cost: Vec<Cost>,
    pub own_build: Option<OwnBuild>,
    pub build: BuildKeys,
}

impl Puppet {
    /// `send`, `receive` or `timer`, if that is what its one source names.
    pub fn builtin(&self) -> Option<&str> {
        let [source] = &self.sources[..] else { return None };
        let mut parts = source.value.rsplit('/');
        let name = parts.next().filter(|name| ["send", "receive", "timer"].contains(name))?;
        parts.next().is_none_or(|folder| folder == "tools").then_some(name)
    }
}

#[derive(Clone, Debug)]
pub struct Typed {
    pub name: Name,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    In,
    Out,
    InOut,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Name,
    pub mode: Mode,
    pub ty: Type,
    pub length: Option<Expr>,
    pub computed: Option<Expr>,
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub params: Vec<Parameter>,
    /// A result's name is empty if it has none.
    pub returns: Vec<Typed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    C,
    Fortran,
}

#[derive(Debug, Default)]
pub struct Step {
    pub name: Name,
    pub sources: Vec<Name>,
    pub command: Option<Launch>,
    pub symbol: Option<Name>,
    pub abi: Option<Abi>,
    pub effect: Option<Spanned<Effect>>,
    pub trust: bool,
    pub signature: Signature,
    /// Whether `params` was written. A Rust step may leave it to its source.
    pub lists_params: bool,
    pub rust: Option<RustFunction>,
    pub retry: u32,
    pub cost: Vec<Cost>,
    pub own_build: Option<OwnBuild>,
    pub build: BuildKeys,
}

impl Step {
    /// Whether it names sources, or a build that has them.
    pub fn has_code(&self) -> bool {
        !self.sources.is_empty() || self.own_build.is_some()
    }

    pub fn symbol(&self) -> &Name {
        self.symbol.as_ref().unwrap_or(&self.name)
    }

    pub fn effect(&self) -> Effect {
        self.effect.as_ref().map_or(Effect::Global, |effect| effect.value)
    }
}

/// How a Rust step is called.
#[derive(Clone, Debug)]
pub struct RustFunction {
    /// Its path from the generated code.
    pub path: Vec<String>,
    pub passing: Vec<Passing>,
    pub returns_result: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Value,
    Reference,
    /// `&Vec<T>` or `&String`.
    OwnerReference,
    Mutable,
}

#[derive(Debug, Default)]
pub struct Flow {
    pub name: Name,
    pub signature: Signature,
    /// The parameters, other than numbers, that it takes as its own.
    pub owns: Vec<usize>,
    pub effect: Option<Spanned<Effect>>,
    pub trust: bool,
    pub body: Block,
}

#[derive(Debug, Default)]
pub struct Group {
    pub name: Name,
    pub ranks: Option<u64>,
    pub body: Block,
}

pub type Block = Vec<Statement>;
pub type Statement = Spanned<StatementKind>;

#[derive(Debug)]
pub enum StatementKind {
    /// A call, or the name of something to call.
    Call(Expr),
    /// `*puppet`.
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
        commutative: Vec<Name>,
        body: Block,
    },
    Pipe {
        head: PipeHead,
        depth: Option<u64>,
        body: Block,
    },
    Parallel(Vec<Node>),
    Choice(Block),
    /// Several statements as one node, stage or alternative.
    Sequence(Block),
    /// The end of a Rust variable's scope.
    Drop(String),
    /// It could not be parsed. It may have set these names.
    Broken(Vec<String>),
}

#[derive(Debug)]
pub struct Items {
    pub variable: Name,
    /// A range, or an array.
    pub over: Expr,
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
