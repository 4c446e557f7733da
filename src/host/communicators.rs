//! The communicators that puppets ask for.

use super::puppet::fail_puppet;
use crate::comm::instance::STEPS;
use crate::comm::{self, Groups};
use crate::diagnostics::failure::Failure;
use crate::diagnostics::status;
use mpi::ffi::{self, MPI_Comm};
use mpi::traits::AsRaw;
use std::ffi::{CStr, c_char, c_int};

/// Stores in `found` the caller's world if `group` is null, and else the communicator with that group.
/// Outside a workflow it leaves `found` as it is.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_find_comm(group: *const c_char, merged: c_int, found: &mut MPI_Comm) {
    match comm::groups() {
        Some(_) if group.is_null() => *found = super::mpi::instance().world().raw(),
        // SAFETY: the header demands a C string, and null is handled above.
        Some(groups) => *found = with_group(groups, unsafe { CStr::from_ptr(group) }, merged != 0),
        None => {}
    }
}

fn with_group(groups: &Groups, name: &CStr, merged: bool) -> MPI_Comm {
    let name = name.to_string_lossy();
    if merged && status::IDENTITY.get().is_some_and(|place| place.group == name) {
        return STEPS.world().raw();
    }
    let Some(pair) = groups.pairs.iter().position(|pair| pair.0 == name) else {
        if crate::process::parent::exists() {
            fail_puppet(Failure::new(format_args!(
                "it asked for the group `{name}`, which an item in processes of its own cannot reach; set `isolate = false` on the fan"
            )));
        }
        let others: Vec<_> = groups.pairs.iter().map(|pair| format!("`{}`", pair.0)).collect();
        let others = if others.is_empty() { "none".into() } else { others.join(", ") };
        let message = format!("it asked for the group `{name}`; the other groups are: {others}");
        fail_puppet(Failure::new(message))
    };
    crate::comm::activity::note_asked_for(pair);
    let (_, between, both) = &groups.pairs[pair];
    if merged { both.as_raw() } else { between.as_raw() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_fortran_comm(group: *const c_char, merged: c_int) -> c_int {
    // SAFETY: the module passes a C string or null, and the handle is valid.
    unsafe { ffi::RSMPI_Comm_c2f(find(group, merged)) }
}

unsafe fn find(group: *const c_char, merged: c_int) -> MPI_Comm {
    // SAFETY: `RSMPI_COMM_NULL` is a constant, and the caller passes a C string or null.
    unsafe {
        let mut found = ffi::RSMPI_COMM_NULL;
        henson_find_comm(group, merged, &mut found);
        found
    }
}

// Our header has these inline. Objects that were built with the original's header call them.

#[unsafe(no_mangle)]
extern "C" fn henson_get_world() -> MPI_Comm {
    // SAFETY: `find` takes null for the caller's own group.
    unsafe { find(std::ptr::null(), 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_get_intercomm(group: *const c_char) -> MPI_Comm {
    // SAFETY: the header demands that `group` is a C string.
    unsafe { find(group, 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_get_intracomm(group: *const c_char) -> MPI_Comm {
    // SAFETY: the header demands that `group` is a C string.
    unsafe { find(group, 1) }
}
