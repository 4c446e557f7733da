//! The MPI library itself, below the wrappers that the build puts around its functions.

use crate::system::flag::with_flag;
use mpi::ffi::{self, MPI_Comm, MPI_Status};
use std::cell::Cell;
use std::ffi::c_int;
use std::mem::MaybeUninit;

/// Reads a constant of the MPI library, such as `RSMPI_COMM_WORLD`.
macro_rules! constant {
    ($name:ident) => {{
        #[allow(unused_unsafe)]
        // SAFETY: the mpi crate's C code defines it as `const`.
        let value = unsafe { mpi::ffi::$name };
        value
    }};
}
pub(crate) use constant;

thread_local! {
    static IS_UNWRAPPED: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread's MPI calls go straight to the library. They do if they come from the
/// runtime, or from a profiler or MPI itself in the middle of another call.
#[inline(always)]
pub(crate) fn is_unwrapped() -> bool {
    IS_UNWRAPPED.get()
}

/// Runs code whose MPI calls go straight to the library.
#[inline(always)]
pub(crate) fn unwrapped<T>(run: impl FnOnce() -> T) -> T {
    with_flag(&IS_UNWRAPPED, true, run)
}

/// Runs a program's callback, whose MPI calls are the program's.
pub(crate) fn wrapped<T>(run: impl FnOnce() -> T) -> T {
    with_flag(&IS_UNWRAPPED, false, run)
}

/// Turns the wrappers back on, since a program may end inside an MPI call that it never returns from.
pub(super) fn abandon_call() {
    IS_UNWRAPPED.set(false);
}

/// Any MPI handle, which is an `int` in some MPIs and a pointer in others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Handle(pub usize);

/// The type of an MPI handle.
pub(crate) trait RawHandle: Copy {}
impl RawHandle for MPI_Comm {}
impl RawHandle for ffi::MPI_Datatype {}
impl RawHandle for ffi::MPI_Errhandler {}
impl RawHandle for ffi::MPI_Group {}
impl RawHandle for ffi::MPI_Info {}
impl RawHandle for ffi::MPI_Op {}
impl RawHandle for ffi::MPI_Request {}

impl Handle {
    /// Whether handles are `int`s, as in MPICH and the MPIs that derive from it.
    pub const ARE_INTEGERS: bool = size_of::<MPI_Comm>() == 4;

    #[inline(always)]
    pub fn of<T: RawHandle>(raw: T) -> Self {
        // SAFETY: the integer that is read has the handle's size.
        Self(unsafe {
            match size_of::<T>() {
                4 => std::mem::transmute_copy::<T, u32>(&raw) as usize,
                _ => std::mem::transmute_copy::<T, usize>(&raw),
            }
        })
    }

    /// Reads a handle from a register, whose upper half is undefined if it holds an `int`.
    #[inline(always)]
    pub fn in_word(word: usize) -> Self {
        Self(if Self::ARE_INTEGERS { word as u32 as usize } else { word })
    }

    #[inline(always)]
    pub fn raw<T: RawHandle>(self) -> T {
        // SAFETY: the sizes agree, and any bits are a value of an `int` or a raw pointer.
        unsafe {
            match size_of::<T>() {
                4 => std::mem::transmute_copy(&(self.0 as u32)),
                _ => std::mem::transmute_copy(&self.0),
            }
        }
    }
}

/// The status of a message from `source` with `tag` that no receive has matched, if one has arrived.
pub(super) fn probe(communicator: MPI_Comm, source: c_int, tag: c_int) -> Option<MPI_Status> {
    let mut is_found = 0;
    let mut status = MaybeUninit::uninit();
    // SAFETY: the answers have valid places, and the status is read only if MPI has filled it.
    unsafe {
        ffi::PMPI_Iprobe(source, tag, communicator, &mut is_found, status.as_mut_ptr());
        (is_found != 0).then(|| status.assume_init())
    }
}

/// Receives the message that [`probe`] has found, whatever its type.
pub(super) fn take(communicator: MPI_Comm, status: &MPI_Status) -> Vec<u8> {
    let byte = constant!(RSMPI_UINT8_T);
    let mut length = 0;
    // SAFETY: the buffer has room for the whole message, in a type whose count fits an `int`.
    unsafe {
        ffi::PMPI_Get_elements_x(status, byte, &mut length);
        let width = (length as usize >> 30) + 1;
        let count = (length as usize).div_ceil(width);
        let mut bytes = vec![0_u8; count * width];
        let mut element = byte;
        if width > 1 {
            ffi::PMPI_Type_contiguous(width as c_int, byte, &mut element);
            ffi::PMPI_Type_commit(&mut element);
        }
        ffi::PMPI_Recv(
            bytes.as_mut_ptr().cast(),
            count as c_int,
            element,
            status.MPI_SOURCE,
            status.MPI_TAG,
            communicator,
            constant!(RSMPI_STATUS_IGNORE),
        );
        if width > 1 {
            ffi::PMPI_Type_free(&mut element);
        }
        bytes
    }
}

/// The request of a nonblocking call that the runtime has made.
#[must_use]
pub struct Pending(pub(super) ffi::MPI_Request);

impl Pending {
    #[inline]
    pub fn is_done(&mut self) -> bool {
        let mut is_done = 0;
        // SAFETY: the request is live, or is the null one that it becomes.
        unwrapped(|| unsafe {
            ffi::PMPI_Test(&mut self.0, &mut is_done, ffi::RSMPI_STATUS_IGNORE)
        });
        is_done != 0
    }

    /// Cancels a receive, which no message may ever match.
    pub fn cancel(mut self) {
        // SAFETY: the request is live.
        unwrapped(|| unsafe { ffi::PMPI_Cancel(&mut self.0) });
        self.wait();
    }

    pub fn wait(mut self) {
        // SAFETY: the request is live, and this ends it.
        unwrapped(|| unsafe { ffi::PMPI_Wait(&mut self.0, ffi::RSMPI_STATUS_IGNORE) });
    }
}
