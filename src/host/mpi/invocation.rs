//! One call of an MPI function, with its arguments.

use crate::comm::instance::handlers;
use crate::comm::library::Handle;
use mpi::ffi::{self, MPI_Comm};
use std::ffi::c_int;

/// No wrapped function has more arguments, and each argument fits a word. `mpi_wrappers.h` has the same number.
pub(super) type Arguments = [usize; 14];

pub(super) struct Invocation<'a> {
    /// The address of a profiler's function, or else of the library's.
    pub next: usize,
    pub arguments: &'a mut Arguments,
    /// The index of a Fortran routine's error code. None for a C function.
    pub fortran_error: Option<usize>,
}

impl Invocation<'_> {
    /// Makes the call, and gives MPI's error code.
    #[inline(always)]
    pub fn forward(&self) -> c_int {
        type W = usize;
        type Function = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> c_int;
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = *self.arguments;
        // SAFETY: the arguments are the program's own for this function, which ignores those beyond its own.
        let result = handlers::keeping_error(|| unsafe {
            std::mem::transmute::<usize, Function>(self.next)(
                a, b, c, d, e, f, g, h, i, j, k, l, m, n,
            )
        });
        self.fortran_error.map_or(result, |place| self.read(place).unwrap_or(0))
    }

    /// What the argument at `place` points to, unless it is null.
    #[inline(always)]
    pub fn read<T: Copy>(&self, place: usize) -> Option<T> {
        // SAFETY: the signature says that the argument is null or points to a `T`.
        unsafe { (self.arguments[place] as *const T).as_ref().copied() }
    }

    /// Stores `value` through the argument at `place`. If that is null, forwards the call so that MPI reports the error.
    pub fn answer<T>(&self, place: usize, value: T) -> c_int {
        // SAFETY: the signature says that the argument is null or points to a `T`.
        match unsafe { (self.arguments[place] as *mut T).as_mut() } {
            Some(answer) => {
                *answer = value;
                0
            }
            None => self.forward(),
        }
    }

    #[inline(always)]
    pub fn int(&self, place: usize) -> c_int {
        match self.fortran_error {
            Some(_) => self.read(place).unwrap_or(0),
            None => self.arguments[place] as c_int,
        }
    }

    #[inline(always)]
    pub fn communicator(&self, place: usize) -> Handle {
        match self.fortran_error {
            // SAFETY: MPI checks the handle as it converts it.
            Some(_) => Handle::of(unsafe { ffi::RSMPI_Comm_f2c(self.int(place)) }),
            None => Handle::in_word(self.arguments[place]),
        }
    }

    /// Passes `communicator` at `place`. Fortran's handle is kept in `storage`, which must outlive the call.
    #[inline(always)]
    pub fn set_communicator(&mut self, place: usize, communicator: Handle, storage: &mut c_int) {
        self.arguments[place] = match self.fortran_error {
            Some(_) => {
                // SAFETY: the communicator is live.
                *storage = unsafe { ffi::RSMPI_Comm_c2f(communicator.raw::<MPI_Comm>()) };
                std::ptr::from_mut(storage) as usize
            }
            None => communicator.0,
        };
    }
}
