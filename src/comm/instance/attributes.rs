//! The attributes that programs have put on `MPI_COMM_WORLD`, `MPI_COMM_SELF` and predefined datatypes.

use crate::comm::library::Handle;
use crate::system::flag::with_flag;
use crate::system::sync::lock;
use mpi::ffi;
use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Mutex;

/// The MPI object that an attribute is set on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Holder {
    Communicator(Handle),
    Datatype(Handle),
}

#[derive(Clone, Copy)]
pub(crate) struct Attribute {
    /// The address of the instance that set it.
    pub owner: usize,
    pub holder: Holder,
    pub key: c_int,
    /// Its delete callback is in a shared library, whose state all puppets share.
    pub is_shared: bool,
}

/// The attributes are listed in the order in which they were set.
static ATTRIBUTES: Mutex<Vec<Attribute>> = Mutex::new(Vec::new());

thread_local! {
    static ARE_CALLBACKS_OFF: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn note_set(attribute: Attribute) {
    note_deleted(attribute.holder, attribute.key);
    lock(&ATTRIBUTES).push(attribute);
}

pub(crate) fn note_deleted(holder: Holder, key: c_int) {
    lock(&ATTRIBUTES).retain(|set| (set.holder, set.key) != (holder, key));
}

/// Deletes the attributes that `is_due` picks, the latest first, and returns the first error code.
/// Their callbacks may set or delete others.
pub(super) fn delete(is_due: impl Fn(&Attribute) -> bool) -> c_int {
    let next = || {
        let mut attributes = lock(&ATTRIBUTES);
        let latest = attributes.iter().rposition(&is_due)?;
        Some(attributes.remove(latest))
    };
    let mut first_error = 0;
    while let Some(Attribute { holder, key, .. }) = next() {
        // SAFETY: the attribute is set, which keeps its key alive.
        let error = unsafe {
            match holder {
                Holder::Communicator(handle) => ffi::PMPI_Comm_delete_attr(handle.raw(), key),
                Holder::Datatype(handle) => ffi::PMPI_Type_delete_attr(handle.raw(), key),
            }
        };
        first_error = if first_error == 0 { error } else { first_error };
    }
    first_error
}

pub(super) fn is_predefined(datatype: Handle) -> bool {
    let mut name = [0_u8; 256];
    let [mut length, mut integers, mut addresses, mut parts, mut combiner] = [0; 5];
    // SAFETY: the datatype is live, no MPI has longer names, and the answers have valid places.
    unsafe {
        ffi::PMPI_Type_get_name(datatype.raw(), name.as_mut_ptr().cast(), &mut length);
        // The name is tested first, since it is an error to ask for the envelope of a type with large counts.
        name.starts_with(b"MPI_") && {
            let raw = datatype.raw();
            ffi::PMPI_Type_get_envelope(
                raw,
                &mut integers,
                &mut addresses,
                &mut parts,
                &mut combiner,
            );
            parts == 0
        }
    }
}

/// Calls `run` with programs' own callbacks turned off, for cleaning up after one that has ended.
pub(crate) fn without_callbacks<T>(run: impl FnOnce() -> T) -> T {
    with_flag(&ARE_CALLBACKS_OFF, true, run)
}

pub(crate) fn are_callbacks_off() -> bool {
    ARE_CALLBACKS_OFF.get()
}
