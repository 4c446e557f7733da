//! Which variable each name means, and which variables certainly have a value.

use crate::diagnostic::Span;
use crate::plan::VariableId;
use std::collections::{HashMap, HashSet};

/// The body has one scope, and each open loop one more. An `if` has none.
pub struct Scopes {
    stack: Vec<Scope>,
    assigned: HashSet<VariableId>,
    /// The order in which variables were assigned, so that a branch's assignments can be undone.
    trail: Vec<VariableId>,
    /// The flags of `break`. One counts as assigned where its `break` is certain to have been reached.
    exits: HashSet<VariableId>,
    /// The names of variables whose loop has ended, each with the span of that loop.
    expired: HashMap<String, Span>,
    pub written: HashSet<VariableId>,
    pub read: HashSet<VariableId>,
    /// The params and arguments that the body uses. One that it writes starts as a copy.
    pub inputs: Vec<VariableId>,
    /// What a flow returns. Wherever it sets those names, it means these variables.
    pub outputs: HashSet<VariableId>,
}

#[derive(Default)]
pub struct Scope {
    pub names: HashMap<String, VariableId>,
    /// The variables that its block declares.
    pub declares: Vec<VariableId>,
}

impl Scopes {
    pub fn new() -> Self {
        Self {
            stack: vec![Scope::default()],
            assigned: HashSet::new(),
            trail: Vec::new(),
            exits: HashSet::new(),
            expired: HashMap::new(),
            written: HashSet::new(),
            read: HashSet::new(),
            inputs: Vec::new(),
            outputs: HashSet::new(),
        }
    }

    /// The scope of the loop at `level`, where 0 is the body itself.
    pub fn at(&mut self, level: usize) -> &mut Scope {
        &mut self.stack[level]
    }

    pub fn innermost(&mut self) -> &mut Scope {
        self.stack.last_mut().expect("the body's own scope stays")
    }

    pub fn is_in_loop(&self) -> bool {
        self.stack.len() > 1
    }

    pub fn enter_loop(&mut self) {
        self.stack.push(Scope::default());
    }

    /// Ends the scope of the loop at `span`, and returns the variables that it declares.
    pub fn leave_loop(&mut self, span: Span) -> Vec<VariableId> {
        let scope = self.stack.pop().expect("the loop has been entered");
        self.expired.extend(scope.names.into_keys().map(|name| (name, span)));
        scope.declares
    }

    pub fn get(&self, name: &str) -> Option<VariableId> {
        self.stack.iter().rev().find_map(|scope| scope.names.get(name)).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.stack.iter().flat_map(|scope| scope.names.keys()).map(String::as_str)
    }

    /// The loop that had a variable `name`, if one has ended.
    pub fn expired_in(&self, name: &str) -> Option<Span> {
        self.expired.get(name).copied()
    }

    /// Adds a param or an argument, which has its value from the start on every path.
    pub fn add_input(&mut self, variable: VariableId) {
        self.inputs.push(variable);
        self.assigned.insert(variable);
    }

    pub fn is_assigned(&self, variable: VariableId) -> bool {
        self.assigned.contains(&variable)
    }

    pub fn mark_assigned(&mut self, variable: VariableId) {
        if self.assigned.insert(variable) {
            self.trail.push(variable);
        }
    }

    /// Records that this path has left its loop, with the `break` that sets `flag`.
    pub fn mark_left(&mut self, flag: VariableId) {
        self.exits.insert(flag);
        self.mark_assigned(flag);
    }

    /// Marks the start of statements that may not run, for [`Self::undo_assignments`].
    pub fn checkpoint(&self) -> usize {
        self.trail.len()
    }

    /// Forgets the variables that were first assigned after `checkpoint`, and returns them.
    pub fn undo_assignments(&mut self, checkpoint: usize) -> HashSet<VariableId> {
        let undone: HashSet<_> = self.trail.drain(checkpoint..).collect();
        for variable in &undone {
            self.assigned.remove(variable);
        }
        undone
    }

    /// Marks what all of some branches assign, since one of them has run. A branch that always
    /// fails is `None`, and one that always leaves its loop does not count either.
    pub fn join(&mut self, branches: Vec<Option<HashSet<VariableId>>>) {
        let common = branches
            .into_iter()
            .flatten()
            .filter(|set| set.is_disjoint(&self.exits))
            .reduce(|a, b| &a & &b);
        for variable in common.unwrap_or_default() {
            self.mark_assigned(variable);
        }
    }
}
