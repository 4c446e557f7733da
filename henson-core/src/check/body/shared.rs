//! The names that a body shares with its puppets, or receives from other groups.

use crate::check::diagnostics::Diagnostics;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{self, BuiltinCommand};
use crate::types::Type;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct SharedNames(BTreeMap<String, SharedName>);

#[derive(Clone)]
pub struct SharedName {
    /// The type is unknown for an array that only `send` or `receive` lists.
    pub ty: Option<Type>,
    /// A puppet saves it, or it is received.
    pub is_saved: bool,
    pub span: Span,
    /// The type comes from a puppet's `reads` or `writes`.
    is_declared: bool,
}

impl SharedNames {
    pub fn get(&self, name: &str) -> Option<&SharedName> {
        self.0.get(name)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn type_of(&self, name: &str) -> Option<Type> {
        self.get(name)?.ty.clone()
    }

    pub fn is_saved(&self, name: &str) -> bool {
        self.get(name).is_some_and(|shared| shared.is_saved)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Gives `name` the type of a value that is assigned to it, if it has none yet.
    pub fn infer(&mut self, name: &str, ty: &Type) {
        if let Some(shared) = self.0.get_mut(name).filter(|_| ty.is_plain()) {
            shared.ty.get_or_insert_with(|| ty.clone());
        }
    }

    /// Adds the names in the `reads` and `writes` of `puppet`.
    pub fn add_declared(&mut self, puppet: &ir::Puppet, errors: &Diagnostics) {
        for (list, is_saved) in [(&puppet.reads, false), (&puppet.writes, true)] {
            for ir::Typed { name, ty, .. } in list.iter().flatten() {
                let span = name.span;
                let known = self.add(
                    &name.value,
                    SharedName { ty: Some(ty.clone()), is_saved, span, is_declared: true },
                );
                if let Some(first) = known.ty.as_ref().filter(|first| *first != ty) {
                    let error = Diagnostic::new(
                        span,
                        format!("`{}` is declared as `{ty}` here", name.value),
                    );
                    errors.push(error.related(known.span, format!("and as `{first}` here")));
                }
            }
        }
    }

    /// Adds the names that a `send` or `receive` puppet lists. `sent_by` tells what a group sends
    /// to this one.
    pub fn add_transferred(
        &mut self,
        command: &BuiltinCommand,
        span: Span,
        sent_by: impl Fn(&str) -> Vec<(String, Type)>,
    ) {
        let BuiltinCommand::Transfer { is_send, group, values, .. } = command else { return };
        let arriving = if *is_send { Vec::new() } else { sent_by(group) };
        for (name, scalar) in values {
            let sent = arriving.iter().find(|(known, ty)| known == name && ty.is_plain());
            let ty = scalar.map(Type::Scalar).or(sent.map(|(_, ty)| ty.clone()));
            self.add(name, SharedName { ty, is_saved: !is_send, span, is_declared: false });
        }
    }

    /// Adds the names that the `receive(…)` at `span` binds.
    pub fn add_received(&mut self, values: Vec<(String, Type)>, span: Span) {
        for (name, ty) in values {
            let ty = ty.is_plain().then_some(ty);
            self.add(&name, SharedName { ty, is_saved: true, span, is_declared: false });
        }
    }

    /// The first declared type holds. Until there is one, the latest known type does.
    fn add(&mut self, name: &str, new: SharedName) -> &SharedName {
        let known = self.0.entry(name.into()).or_insert(new.clone());
        known.is_saved |= new.is_saved;
        if new.ty.is_some() && !known.is_declared {
            *known = SharedName { is_saved: known.is_saved, ..new };
        }
        known
    }
}
