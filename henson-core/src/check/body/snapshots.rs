//! Gives each item of a pipe its own copy, or *snapshot*, of the values that puppets share.

use super::builder::BodyBuilder;
use crate::plan::{SnapshotOp, StatementKind, Storage};
use crate::types::Type;
use std::collections::BTreeSet;

/// Emits `statement`, which loads `reads` and saves `writes`. In a pipe it loads its own item's
/// values, and what it saves is copied for the stages that follow.
pub fn emit_exchange(
    body: &mut BodyBuilder,
    reads: &[String],
    writes: &[String],
    statement: StatementKind,
) {
    let reads = BTreeSet::from_iter(reads);
    let writes = BTreeSet::from_iter(writes);
    let mut after = Vec::new();
    for &name in reads.union(&writes) {
        if reads.contains(name) {
            body.use_shared(name);
        }
        let visible = body
            .find(name)
            .filter(|&variable| matches!(body.variable(variable).storage, Storage::Snapshot(_)));
        let (snapshot, op) = match visible {
            Some(snapshot) if writes.contains(name) => (snapshot, SnapshotOp::SwapBack),
            Some(snapshot) => (snapshot, SnapshotOp::Swap),
            None if body.frames.may_be_private(name) => (body.snapshot(name), SnapshotOp::Copy),
            None => {
                body.use_shared(name);
                if body.frames.innermost_pipe().is_some() {
                    let shared = body.shared_variable(name, Type::Unknown);
                    body.code.emit_internal(StatementKind::Uses {
                        shared,
                        writes: writes.contains(name),
                    });
                }
                continue;
            }
        };
        let shared = body.shared_variable(name, Type::Unknown);
        if op != SnapshotOp::Copy {
            body.read(snapshot);
            body.code.emit_internal(StatementKind::Snapshot {
                snapshot,
                shared,
                op: SnapshotOp::Swap,
            });
        }
        after.push(StatementKind::Snapshot { snapshot, shared, op });
    }
    body.puppet_has_run = true;
    body.code.emit(statement);
    for snapshot in after {
        body.code.emit_internal(snapshot);
    }
}
