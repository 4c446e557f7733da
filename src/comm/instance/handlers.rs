//! A puppet's error handlers for errors that belong to no communicator or open file.
//!
//! MPI looks for those on the real `MPI_COMM_WORLD`, `MPI_COMM_SELF` and `MPI_FILE_NULL`, so they
//! are put there while the puppet runs.

use crate::comm::library::{Handle, constant, unwrapped};
use mpi::ffi::{self, MPI_Comm, MPI_Errhandler};
use std::cell::Cell;
use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether the real `MPI_COMM_SELF` has been given a handler. MPICH then no longer falls back to the world's.
static HAS_SELF_CHANGED: AtomicBool = AtomicBool::new(false);

/// In MPICH a new communicator has no handler, and its errors go to that of the real
/// `MPI_COMM_SELF` or world. No call takes a handler away again, so this one does the same.
static FALLBACK: OnceLock<Handle> = OnceLock::new();

thread_local! {
    /// The error that the fallback has handled in the current call.
    static HANDLED: Cell<c_int> = const { Cell::new(0) };
}

/// Makes an MPI call, and gives its error code. MPICH 5 reports success once the fallback has returned.
#[inline(always)]
pub(crate) fn keeping_error(call: impl FnOnce() -> c_int) -> c_int {
    HANDLED.set(0);
    match call() {
        0 => HANDLED.replace(0),
        error => error,
    }
}

/// The handlers of a puppet's world, `MPI_COMM_SELF` and files. This owns a reference to each.
pub(super) struct ErrorHandlers {
    world: Option<Handle>,
    own: Option<Handle>,
    files: Option<Handle>,
}

impl ErrorHandlers {
    pub const NONE: Self = Self { world: None, own: None, files: None };

    /// Takes the handler that the program has just set on its world.
    pub fn copy_world(&mut self, world: MPI_Comm) {
        release(self.world.replace(handler_of(world)));
    }

    /// Takes the handler that the program has just set on its `MPI_COMM_SELF`.
    pub fn copy_self(&mut self, own: MPI_Comm) {
        release(self.own.replace(handler_of(own)));
    }

    /// Takes the handler that the program has just set on `MPI_FILE_NULL`.
    pub fn copy_files(&mut self) {
        let mut handler = constant!(RSMPI_ERRORS_RETURN);
        // SAFETY: the answer has a valid place.
        unsafe { ffi::PMPI_File_get_errhandler(ffi::RSMPI_FILE_NULL, &mut handler) };
        release(self.files.replace(Handle::of(handler)));
    }

    pub fn install(&self) {
        self.set(|own, _| own.raw());
    }

    pub fn uninstall(&self) {
        self.set(|_, default| default);
    }

    /// Wherever the puppet has a handler, sets either that or the default, as `choose` picks.
    fn set(&self, choose: impl Fn(Handle, MPI_Errhandler) -> MPI_Errhandler) {
        let fatal = constant!(RSMPI_ERRORS_ARE_FATAL);
        let fallback =
            self.world.filter(|_| Handle::ARE_INTEGERS && HAS_SELF_CHANGED.load(Relaxed));
        // SAFETY: the handlers are live, since this holds a reference to each.
        unwrapped(|| unsafe {
            if let Some(handler) = self.world {
                ffi::PMPI_Comm_set_errhandler(ffi::RSMPI_COMM_WORLD, choose(handler, fatal));
            }
            if let Some(handler) = self.own.or(fallback) {
                HAS_SELF_CHANGED.store(true, Relaxed);
                ffi::PMPI_Comm_set_errhandler(ffi::RSMPI_COMM_SELF, choose(handler, fatal));
            }
            if let Some(handler) = self.files {
                let handler = choose(handler, ffi::RSMPI_ERRORS_RETURN);
                ffi::PMPI_File_set_errhandler(ffi::RSMPI_FILE_NULL, handler);
            }
        });
    }

    pub fn clear(&mut self) {
        self.uninstall();
        [self.world.take(), self.own.take(), self.files.take()].into_iter().for_each(release);
    }
}

/// Makes a stand-in handle errors as it did when it was new.
pub(super) fn reset(communicator: MPI_Comm) {
    unsafe extern "C" fn fall_back(_: *mut MPI_Comm, code: *mut c_int) {
        let has_self = HAS_SELF_CHANGED.load(Relaxed);
        let real = if has_self { constant!(RSMPI_COMM_SELF) } else { constant!(RSMPI_COMM_WORLD) };
        // SAFETY: MPI passes the place of the error's code.
        let code = unsafe { *code };
        // SAFETY: the communicator is predefined.
        unwrapped(|| unsafe { ffi::PMPI_Comm_call_errhandler(real, code) });
        HANDLED.set(code);
    }
    type Fixed = unsafe extern "C" fn(*mut MPI_Comm, *mut c_int);
    type Variadic = unsafe extern "C" fn(*mut MPI_Comm, *mut c_int, ...);
    let mut handler = constant!(RSMPI_ERRORS_ARE_FATAL);
    // SAFETY: a function may ignore its variadic arguments, and the communicator is live.
    unsafe {
        if Handle::ARE_INTEGERS {
            let function = std::mem::transmute::<Fixed, Variadic>(fall_back);
            let create = || {
                ffi::PMPI_Comm_create_errhandler(Some(function), &mut handler);
                Handle::of(handler)
            };
            handler = FALLBACK.get_or_init(create).raw();
        }
        ffi::PMPI_Comm_set_errhandler(communicator, handler);
    }
}

/// Hides the fallback from programs: returns the default handler in its place, and any other as it is.
/// `handler` is a reference that MPI has just given out.
pub(crate) fn shown(handler: MPI_Errhandler) -> MPI_Errhandler {
    if FALLBACK.get() != Some(&Handle::of(handler)) {
        return handler;
    }
    release(Some(Handle::of(handler)));
    constant!(RSMPI_ERRORS_ARE_FATAL)
}

fn handler_of(communicator: MPI_Comm) -> Handle {
    let mut handler = constant!(RSMPI_ERRORS_ARE_FATAL);
    // SAFETY: the communicator is live, and the answer has a valid place.
    unsafe { ffi::PMPI_Comm_get_errhandler(communicator, &mut handler) };
    Handle::of(handler)
}

fn release(handler: Option<Handle>) {
    if let Some(handler) = handler {
        // SAFETY: the reference is the caller's to give up.
        unsafe { ffi::PMPI_Errhandler_free(&mut handler.raw()) };
    }
}
