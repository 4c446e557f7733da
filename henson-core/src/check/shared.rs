//! The names that a body shares with its puppets, and a pipe item's copies of them.

use super::checker::Checker;
use super::mentions::Mentions;
use super::state::SharedName;
use crate::diagnostic::Diagnostic;
use crate::ir::BuiltinCommand;
use crate::plan::*;
use crate::types::Type;
use std::collections::BTreeSet;

impl Checker<'_> {
    /// Finds the puppets that a body reaches, and the names that they or a `receive` bring.
    pub(super) fn find_shared_names(&mut self, mentions: &Mentions) {
        let workflow = self.workflow;
        self.body.puppets = self.resumed(mentions);
        for index in self.body.puppets.clone() {
            let puppet = &workflow.puppets[index];
            for (list, is_saved) in [(&puppet.reads, false), (&puppet.writes, true)] {
                for typed in list.iter().flatten() {
                    self.share(
                        &typed.name.value,
                        SharedName {
                            ty: Some(typed.ty.clone()),
                            is_saved,
                            span: typed.name.span,
                            is_declared: true,
                        },
                    );
                }
            }
            if let Some(BuiltinCommand::Transfer { is_send, group, values, .. }) =
                self.builtin_command(index).map(|command| command.value)
            {
                let sent = self.arriving_from(&group);
                for (name, scalar) in values {
                    let typed =
                        sent.iter().find(|(known, ty)| !is_send && *known == name && ty.is_plain());
                    let ty = scalar.map(Type::Scalar).or(typed.map(|(_, ty)| ty.clone()));
                    self.share(
                        &name,
                        SharedName {
                            ty,
                            is_saved: !is_send,
                            span: puppet.name.span,
                            is_declared: false,
                        },
                    );
                }
            }
        }
        for sender in &mentions.senders {
            for (name, ty) in self.arriving_from(&sender.hyphenated().unwrap_or_default()) {
                let ty = ty.is_plain().then_some(ty);
                self.share(
                    &name,
                    SharedName { ty, is_saved: true, span: sender.span, is_declared: false },
                );
            }
        }
    }

    fn share(&mut self, name: &str, new: SharedName) {
        let known = self.body.shared.entry(name.into()).or_insert(new.clone());
        known.is_saved |= new.is_saved;
        match (&known.ty, &new.ty) {
            (Some(first), Some(second))
                if known.is_declared && new.is_declared && first != second =>
            {
                let error =
                    Diagnostic::new(new.span, format!("`{name}` is declared as `{second}` here"));
                self.errors.push(error.related(known.span, format!("and as `{first}` here")));
            }
            (_, Some(_)) if !known.is_declared => {
                *known = SharedName { is_saved: known.is_saved, ..new }
            }
            _ => {}
        }
    }

    /// A variable for what puppets have saved as `name`.
    pub(super) fn shared_variable(&mut self, name: &str, ty: Type) -> VariableId {
        let storage = Storage::Shared(self.slot(name));
        self.new_variable(name, ty, storage)
    }

    /// Notes that the pipes around here use `name` as the item before has left it.
    pub(super) fn touch(&mut self, name: &str) {
        if self.body.shared.contains_key(name) {
            self.body
                .frames
                .iter_mut()
                .filter_map(|frame| frame.touched.as_mut())
                .for_each(|touched| touched.extend([name.into()]));
        }
    }

    /// Whether each item of the pipe at hand can have a `name` of its own from here on: this
    /// statement runs for every item, and nothing before it has used the name.
    fn may_be_private(&self, name: &str) -> bool {
        self.body.frames.last().is_some_and(|frame| {
            frame.nesting == 0
                && frame.touched.as_ref().is_some_and(|touched| !touched.contains(name))
        })
    }

    fn snapshot(&mut self, name: &str) -> VariableId {
        let ty = self
            .body
            .shared
            .get(name)
            .and_then(|shared| shared.ty.clone())
            .unwrap_or(Type::Unknown);
        let storage = Storage::Snapshot(self.slot(name));
        let snapshot = self.declare(name, ty, storage);
        self.mark_assigned(snapshot);
        snapshot
    }

    /// What an assignment to `variable` writes: in a pipe, a shared name that is first set there is the item's.
    pub(super) fn private_in_pipe(&mut self, name: &str, variable: VariableId) -> VariableId {
        let is_shared = matches!(self.plan.variables[variable].storage, Storage::Shared(_));
        if is_shared && !self.body.assigned.contains(&variable) && self.may_be_private(name) {
            self.snapshot(name)
        } else {
            variable
        }
    }

    /// Emits `statement`, which loads `reads` and saves `writes`. In a pipe it loads its own item's
    /// values, and what it saves is copied for the stages that follow.
    pub(super) fn exchanging(
        &mut self,
        reads: &[String],
        writes: &[String],
        statement: StatementKind,
    ) {
        let mut after = Vec::new();
        let (reads, writes) = (BTreeSet::from_iter(reads), BTreeSet::from_iter(writes));
        for &name in reads.union(&writes) {
            if reads.contains(name) {
                self.touch(name);
            }
            let visible = self.find(name).filter(|&variable| {
                matches!(self.plan.variables[variable].storage, Storage::Snapshot(_))
            });
            let (snapshot, op) = match visible {
                Some(snapshot) if writes.contains(name) => (snapshot, SnapshotOp::SwapBack),
                Some(snapshot) => (snapshot, SnapshotOp::Swap),
                None if self.may_be_private(name) => (self.snapshot(name), SnapshotOp::Copy),
                None => {
                    self.touch(name);
                    if self.body.frames.iter().any(|frame| frame.touched.is_some()) {
                        let shared = self.shared_variable(name, Type::Unknown);
                        self.emit_internal(StatementKind::Uses {
                            shared,
                            writes: writes.contains(name),
                        });
                    }
                    continue;
                }
            };
            let shared = self.shared_variable(name, Type::Unknown);
            if op != SnapshotOp::Copy {
                self.read(snapshot);
                self.emit_internal(StatementKind::Snapshot {
                    snapshot,
                    shared,
                    op: SnapshotOp::Swap,
                });
            }
            after.push(StatementKind::Snapshot { snapshot, shared, op });
        }
        self.body.puppet_has_run = true;
        self.emit(statement);
        after.into_iter().for_each(|snapshot| self.emit_internal(snapshot));
    }
}
