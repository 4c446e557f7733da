//! The process set `mpi://WORLD` of a session, which has the ranks of the caller's world.

use super::invocation::Invocation;
use crate::comm::library::constant;
use crate::comm::team;
use crate::diagnostics::status;
use mpi::ffi::{self, MPI_Group, MPI_Info};
use mpi::traits::AsRaw;
use std::ffi::{CStr, CString, c_char, c_int};

/// Whether a call that has succeeded was about the world. Its second argument names the set.
fn names_world(call: &Invocation) -> bool {
    // SAFETY: MPI has just read it as a C string.
    let name = unsafe { CStr::from_ptr(call.arguments[1] as *const c_char) };
    name.to_bytes().eq_ignore_ascii_case(b"mpi://WORLD")
}

/// `MPI_Group_from_session_pset`.
pub(super) fn group_of_set(call: &Invocation) -> c_int {
    let error = call.forward();
    let Some(mut job) = call.read::<MPI_Group>(2).filter(|_| error == 0 && names_world(call))
    else {
        return error;
    };
    let size = status::size() as c_int;
    let ranks: Vec<_> = (0..size).collect();
    let mut in_job = ranks.clone();
    let [mut own, mut all, mut made] = [constant!(RSMPI_GROUP_NULL); 3];
    // SAFETY: both lists have a place for each rank, and every group is freed here but the one that is made.
    unsafe {
        ffi::PMPI_Comm_group(team().private.as_raw(), &mut own);
        ffi::PMPI_Comm_group(ffi::RSMPI_COMM_WORLD, &mut all);
        ffi::PMPI_Group_translate_ranks(own, size, ranks.as_ptr(), all, in_job.as_mut_ptr());
        // Made from the session's group, the result belongs to that session.
        ffi::PMPI_Group_incl(job, size, in_job.as_ptr(), &mut made);
        for group in [&mut own, &mut all, &mut job] {
            ffi::PMPI_Group_free(group);
        }
    }
    call.answer(2, made)
}

/// `MPI_Session_get_pset_info`.
pub(super) fn describe_set(call: &Invocation) -> c_int {
    let error = call.forward();
    if let Some(info) = call.read::<MPI_Info>(2).filter(|_| error == 0 && names_world(call)) {
        let size = CString::new(status::size().to_string()).expect("digits are no nulls");
        // SAFETY: MPI has just made the info, and both texts are C strings.
        unsafe { ffi::PMPI_Info_set(info, c"mpi_size".as_ptr(), size.as_ptr()) };
    }
    error
}
