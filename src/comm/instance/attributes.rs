//! The attributes that programs have put on their `MPI_COMM_WORLD` and `MPI_COMM_SELF`.

use crate::comm::library::Handle;
use crate::sync::lock;
use mpi::ffi;
use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Mutex;

#[derive(Clone, Copy)]
pub(crate) struct Attribute {
    pub communicator: Handle,
    pub key: c_int,
    /// Its delete callback is in a shared library, whose state all puppets share.
    pub is_shared: bool,
}

/// In the order in which they were set.
static ATTRIBUTES: Mutex<Vec<Attribute>> = Mutex::new(Vec::new());

thread_local! {
    static IS_MUTED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn note_set(attribute: Attribute) {
    note_deleted(attribute.communicator, attribute.key);
    lock(&ATTRIBUTES).push(attribute);
}

pub(crate) fn note_deleted(communicator: Handle, key: c_int) {
    lock(&ATTRIBUTES).retain(|set| (set.communicator, set.key) != (communicator, key));
}

/// Deletes those that `is_due` picks, the latest first. Their callbacks may set or delete others.
pub(super) fn delete(is_due: impl Fn(&Attribute) -> bool) -> c_int {
    let next = || {
        let mut attributes = lock(&ATTRIBUTES);
        let latest = attributes.iter().rposition(&is_due)?;
        Some(attributes.remove(latest))
    };
    let mut first_error = 0;
    while let Some(Attribute { communicator, key, .. }) = next() {
        // SAFETY: the attribute is set, which keeps its key alive.
        let error = unsafe { ffi::PMPI_Comm_delete_attr(communicator.raw(), key) };
        first_error = if first_error == 0 { error } else { first_error };
    }
    first_error
}

/// Cleans up after a program that has ended, and whose own callbacks must not run any more.
pub(crate) fn muted<T>(run: impl FnOnce() -> T) -> T {
    let outer = IS_MUTED.replace(true);
    let result = run();
    IS_MUTED.set(outer);
    result
}

pub(crate) fn is_muted() -> bool {
    IS_MUTED.get()
}
