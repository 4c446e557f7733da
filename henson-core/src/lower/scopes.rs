//! The variables of one function: Rust's scopes, and what can be inferred of each variable's type.
//!
//! The IR has no `let`, so a variable that shadows another gets a new name there, such as `x_2`.

use super::symbols::Symbols;
use crate::builtins::{self, Builtin};
use crate::ir::{Expr, ExprKind, Name};
use crate::types::Type;
use std::collections::{HashMap, HashSet};

pub struct Scopes<'a> {
    symbols: &'a Symbols,
    /// For each open block, the IR's name for each Rust name that it binds.
    blocks: Vec<HashMap<String, String>>,
    /// The IR names that are in use, for the function and for each open loop.
    taken: Vec<TakenNames>,
    /// The IR names of the variables in the open blocks, oldest first.
    pub declared: Vec<String>,
    /// Every variable, by its IR name.
    pub variables: HashMap<String, Variable>,
    /// The names that the function sends to other groups.
    pub sent: HashSet<String>,
}

#[derive(Default)]
struct TakenNames {
    names: HashSet<String>,
    /// For each Rust name, the highest number that has been appended to it.
    numbers: HashMap<String, usize>,
}

#[derive(Clone, Default)]
pub struct Variable {
    /// Whether its type is one of the workflow language's. That is unknown until it is first set.
    pub is_plain: Option<bool>,
    /// The type that its `let` gives it.
    pub written: Option<syn::Type>,
    pub is_mutable: bool,
    /// It is a reference in Rust, although the IR sees only values.
    pub is_reference: bool,
    /// It is an index, a length or a bare literal: an `i64` in the IR, where Rust would infer a
    /// type.
    pub is_count: bool,
}

impl<'a> Scopes<'a> {
    pub fn new(symbols: &'a Symbols) -> Self {
        Self {
            symbols,
            blocks: vec![HashMap::new()],
            taken: vec![TakenNames::default()],
            declared: Vec::new(),
            variables: HashMap::new(),
            sent: HashSet::new(),
        }
    }

    pub fn enter_block(&mut self) {
        self.blocks.push(HashMap::new());
    }

    pub fn leave_block(&mut self) {
        self.blocks.pop();
    }

    /// Opens the scope of a loop. Its variables end with it in the IR too, so their names can be
    /// used again.
    pub fn enter_loop(&mut self) {
        self.taken.push(TakenNames::default());
        self.enter_block();
    }

    pub fn leave_loop(&mut self) {
        self.leave_block();
        self.taken.pop();
    }

    fn innermost_taken(&mut self) -> &mut TakenNames {
        self.taken.last_mut().expect("the function's own entry stays")
    }

    /// Adds a variable with the IR name `name`, which no Rust name means yet.
    pub fn add(&mut self, name: &str, variable: Variable) {
        self.variables.insert(name.into(), variable);
        self.innermost_taken().names.insert(name.into());
    }

    /// Adds a parameter of the function, which has the same name in Rust and in the IR.
    pub fn add_parameter(&mut self, name: String, variable: Variable) {
        self.add(&name, variable);
        self.blocks[0].insert(name.clone(), name);
    }

    /// Adds a variable for the Rust name `name`, which refers to it only after [`Self::bind`].
    pub fn fresh(&mut self, name: Name, variable: Variable) -> Expr {
        let Name { value: written, span } = name;
        let is_free = |name: &String| {
            self.taken.iter().all(|taken| !taken.names.contains(name))
                && !self.symbols.params.contains(name)
                && !self.symbols.callables.contains_key(name)
                && !self.symbols.shared.contains(name)
        };
        // Puppets and other groups find a variable by its name, so it keeps that unless it shadows
        // an outer one.
        let is_found_by_name =
            self.sent.contains(&written) || self.symbols.passed_to_puppets.contains(&written);
        let shadows = self.blocks.iter().rev().skip(1).any(|block| block.contains_key(&written));
        let mut ir_name = written.clone();
        if written != "_" && (!is_found_by_name || shadows) {
            let numbers = self.taken.iter().filter_map(|taken| taken.numbers.get(&written));
            let mut number = numbers.copied().max().unwrap_or(1);
            while !is_free(&ir_name) {
                number += 1;
                ir_name = format!("{written}_{number}");
            }
            self.innermost_taken().numbers.insert(written, number);
        }
        self.add(&ir_name, variable);
        Expr::new(ExprKind::Name(ir_name), span)
    }

    /// Makes the Rust name `name` refer to `variable` for the rest of the block.
    pub fn bind(&mut self, name: Name, variable: &Expr) {
        if let (Some(block), Some(ir_name)) = (self.blocks.last_mut(), variable.name()) {
            block.insert(name.value, ir_name.into());
            self.declared.push(ir_name.into());
        }
    }

    /// The IR name of the variable that the Rust name `name` refers to, and what is known of it.
    pub fn variable(&self, name: &str) -> Option<(String, Variable)> {
        if let Some(ir_name) = self.blocks.iter().rev().find_map(|block| block.get(name)) {
            return Some((ir_name.clone(), self.variables.get(ir_name)?.clone()));
        }
        let is_builtin = builtins::VARIABLES.contains(&name) && !self.symbols.items.contains(name);
        let given = Variable { is_plain: Some(true), is_count: is_builtin, ..Variable::default() };
        (is_builtin || self.symbols.shared.contains(name)).then(|| (name.into(), given))
    }

    /// Whether `value` has one of the language's types.
    pub fn is_plain(&self, value: &Expr) -> bool {
        self.is_plain_result(value, 0)
    }

    /// See [`Variable::is_count`].
    pub fn is_count(&self, value: &Expr) -> bool {
        match &value.value {
            ExprKind::Name(name) => {
                self.variables.get(name).is_some_and(|variable| variable.is_count)
            }
            ExprKind::Call(name, _) => name.value == Builtin::Len.name(),
            ExprKind::Index(array, _) => {
                matches!(&array.value, ExprKind::Call(name, _) if name.value == Builtin::Shape.name())
            }
            ExprKind::Binary(operator, left, right) if !operator.is_comparison() => {
                self.is_count(left) || self.is_count(right)
            }
            _ => false,
        }
    }

    /// Whether the result of `value` at `index` has one of the workflow language's types.
    pub fn is_plain_result(&self, value: &Expr, index: usize) -> bool {
        let returned = |name: &str| {
            let result =
                self.symbols.callables.get(name).and_then(|callable| callable.returns.get(index));
            !matches!(result, Some(Type::Rust(_)))
        };
        match &value.value {
            ExprKind::Name(name) => self
                .variables
                .get(name)
                .and_then(|variable| variable.is_plain)
                .unwrap_or_else(|| returned(name)),
            ExprKind::Call(name, _) => returned(&name.value),
            ExprKind::Rust(code) => !matches!(code.ty, Type::Rust(_)),
            _ => true,
        }
    }
}
