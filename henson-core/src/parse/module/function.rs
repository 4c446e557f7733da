//! The function whose body is being lowered.

use crate::diagnostic::Span;
use crate::ir::ExprKind;
use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub struct Function {
    /// For each block, the IR's name for each of Rust's.
    pub scopes: Vec<HashMap<String, String>>,
    /// For the function and each loop in it, the IR's names that it has used.
    pub taken: Vec<Taken>,
    /// The variables of the open blocks, oldest first.
    pub declared: Vec<String>,
    /// By the IR's names.
    pub variables: HashMap<String, Variable>,
    /// The names that it sends to other groups.
    pub sent: HashSet<String>,
    /// The calls of the statement at hand, so that one within Rust within a call is lowered once.
    pub calls: HashMap<(Span, String), Option<ExprKind>>,
    pub returns_result: bool,
    /// How deep the block and the expression at hand are.
    pub blocks: usize,
    pub depth: usize,
}

#[derive(Default)]
pub struct Taken {
    pub names: HashSet<String>,
    /// For each of Rust's names, the highest number that was put after it.
    pub numbers: HashMap<String, usize>,
}

#[derive(Clone, Default)]
pub struct Variable {
    /// Whether it has one of the language's types; not known until it is set.
    pub is_plain: Option<bool>,
    /// The type that its `let` gives it.
    pub written: Option<syn::Type>,
    pub is_mutable: bool,
    /// In Rust it is a reference, though the IR sees only values.
    pub is_reference: bool,
    /// It is an `i64` where Rust would infer some integer type: an index, a length, or a bare literal.
    pub is_count: bool,
}
