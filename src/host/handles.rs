//! The MPI handles that puppets make and free, as Fortran numbers them.

use crate::comm::activity;
use mpi::ffi;
use std::ffi::c_int;

// `henson-build/src/toolchain/wrappers.rs` has the kinds in the same order.
pub(super) const COMMUNICATOR: c_int = 0;
const GROUP: c_int = 1;
const DATATYPE: c_int = 2;
const OPERATION: c_int = 3;
const INFO: c_int = 4;
/// The buffer of `MPI_Bsend`.
const BUFFER: c_int = 5;

/// Whether MPI has given out a constant, which is never freed.
pub(super) fn is_predefined(kind: c_int, handle: c_int) -> bool {
    // SAFETY: a handle that MPI has just given out, and constants of the library.
    unsafe {
        match kind {
            COMMUNICATOR => ffi::RSMPI_Comm_f2c(handle) == ffi::RSMPI_COMM_NULL,
            GROUP => [ffi::RSMPI_GROUP_NULL, ffi::RSMPI_GROUP_EMPTY]
                .contains(&ffi::RSMPI_Group_f2c(handle)),
            _ => false,
        }
    }
}

/// # Safety
/// Nothing has freed the handle, and nothing will use it.
pub(super) unsafe fn release(kind: c_int, handle: c_int) {
    // SAFETY: the caller's promise.
    unsafe {
        match kind {
            COMMUNICATOR => {
                activity::note_freeing(ffi::RSMPI_Comm_f2c(handle));
                ffi::PMPI_Comm_free(&mut ffi::RSMPI_Comm_f2c(handle))
            }
            GROUP => ffi::PMPI_Group_free(&mut ffi::RSMPI_Group_f2c(handle)),
            DATATYPE => ffi::PMPI_Type_free(&mut ffi::RSMPI_Type_f2c(handle)),
            OPERATION => ffi::PMPI_Op_free(&mut ffi::RSMPI_Op_f2c(handle)),
            INFO => ffi::PMPI_Info_free(&mut ffi::RSMPI_Info_f2c(handle)),
            BUFFER => ffi::PMPI_Buffer_detach(std::ptr::from_mut(&mut 0_usize).cast(), &mut 0),
            _ => unreachable!("the wrappers report these kinds"),
        }
    };
}
