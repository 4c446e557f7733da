//! Lets a part of the job use partitioned communication under Open MPI.
//!
//! At the first partitioned call, Open MPI copies the real `MPI_COMM_WORLD`. That waits for every
//! rank of the job, also for those in other groups. So all ranks make such a call as the job starts.

use super::library::{Handle, Pending, constant};
use mpi::ffi::{self, MPI_Comm, MPI_Count, MPI_Datatype, MPI_Info, MPI_Request};
use std::ffi::{CStr, c_int, c_void};

/// `MPI_Psend_init` and `MPI_Precv_init`.
type Init = unsafe extern "C" fn(
    *mut u8,
    c_int,
    MPI_Count,
    MPI_Datatype,
    c_int,
    c_int,
    MPI_Comm,
    MPI_Info,
    *mut MPI_Request,
) -> c_int;
type Ready = unsafe extern "C" fn(c_int, MPI_Request) -> c_int;

/// These functions are looked up by name, since MPIs before version 4 do not declare them.
fn find(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is a C string.
    Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }).filter(|found| !found.is_null())
}

/// Sends one byte from `rank` to itself in a partition. This is collective over the job.
pub(crate) fn set_up(rank: usize) {
    if Handle::ARE_INTEGERS {
        return;
    }
    let [Some(send), Some(receive), Some(ready)] =
        [c"PMPI_Psend_init", c"PMPI_Precv_init", c"PMPI_Pready"].map(find)
    else {
        return;
    };
    let mut bytes = [0_u8; 2];
    let mut requests = [constant!(RSMPI_REQUEST_NULL); 2];
    // SAFETY: the functions have the standard's signatures, and the bytes outlive both requests.
    unsafe {
        for (index, init) in [send, receive].into_iter().enumerate() {
            std::mem::transmute::<*mut c_void, Init>(init)(
                &raw mut bytes[index],
                1,
                1,
                ffi::RSMPI_UINT8_T,
                rank as c_int,
                0,
                ffi::RSMPI_COMM_WORLD,
                ffi::RSMPI_INFO_NULL,
                &raw mut requests[index],
            );
            ffi::PMPI_Start(&raw mut requests[index]);
        }
        std::mem::transmute::<*mut c_void, Ready>(ready)(0, requests[0]);
        for mut request in requests {
            Pending(request).wait();
            ffi::PMPI_Request_free(&mut request);
        }
    }
}
