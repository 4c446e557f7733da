//! The MPI handles that puppets make and free.

use crate::comm::activity;
use crate::comm::instance::{attributes, deferred_free};
use crate::comm::library::{Handle, constant, unwrapped};
use mpi::ffi;
use std::ffi::c_int;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum HandleKind {
    Communicator,
    Group,
    Datatype,
    Operation,
    Info,
    Handler,
    CommunicatorKey,
    DatatypeKey,
    WindowKey,
}

impl HandleKind {
    /// The handle of this kind at `address`.
    ///
    /// # Safety
    /// `address` points to an initialised handle of this kind.
    pub unsafe fn read(self, address: usize) -> Handle {
        let is_key = matches!(self, Self::CommunicatorKey | Self::DatatypeKey | Self::WindowKey);
        // SAFETY: keys are `int`s, and all other handles have one size.
        unsafe {
            if is_key || Handle::ARE_INTEGERS {
                Handle(*(address as *const u32) as usize)
            } else {
                Handle(*(address as *const usize))
            }
        }
    }

    /// Whether `handle` is a constant, which is never freed.
    pub fn is_predefined(self, handle: Handle) -> bool {
        match self {
            Self::Communicator => [
                constant!(RSMPI_COMM_NULL),
                constant!(RSMPI_COMM_WORLD),
                constant!(RSMPI_COMM_SELF),
            ]
            .contains(&handle.raw()),
            Self::Group => {
                [constant!(RSMPI_GROUP_NULL), constant!(RSMPI_GROUP_EMPTY)].contains(&handle.raw())
            }
            _ => false,
        }
    }

    /// Frees a handle that a program has left.
    ///
    /// # Safety
    /// Nothing has freed the handle, and nothing will use it.
    pub unsafe fn release(self, handle: Handle) {
        let mut key = handle.0 as c_int;
        // SAFETY: the handle is live and of this kind, and nothing uses it afterwards.
        let release = || unsafe {
            match self {
                Self::Communicator => {
                    activity::note_freeing(handle);
                    deferred_free::enqueue(handle);
                }
                Self::Group => _ = ffi::PMPI_Group_free(&mut handle.raw()),
                Self::Datatype => _ = ffi::PMPI_Type_free(&mut handle.raw()),
                Self::Operation => _ = ffi::PMPI_Op_free(&mut handle.raw()),
                Self::Info => _ = ffi::PMPI_Info_free(&mut handle.raw()),
                Self::Handler => _ = ffi::PMPI_Errhandler_free(&mut handle.raw()),
                Self::CommunicatorKey => _ = ffi::PMPI_Comm_free_keyval(&mut key),
                Self::DatatypeKey => _ = ffi::PMPI_Type_free_keyval(&mut key),
                Self::WindowKey => _ = ffi::PMPI_Win_free_keyval(&mut key),
            }
        };
        unwrapped(|| attributes::without_callbacks(release));
    }
}
