//! The communicators that programs get in place of `MPI_COMM_WORLD` and `MPI_COMM_SELF`.

use super::call_lock::CallLock;
use super::fence::Fence;
use super::library::{Handle, Pending, constant, unwrapped};
use crate::system::sync::lock;
use mpi::ffi::{self, MPI_Comm};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{AsRaw, Communicator};
use std::ffi::{CStr, c_int, c_void};
use std::sync::{LazyLock, Mutex};

pub(super) const WORLD: &CStr = c"MPI_COMM_WORLD";
pub(super) const SELF: &CStr = c"MPI_COMM_SELF";

pub(crate) struct StandIn {
    /// Only a program that may send messages has a fence. That uses the communicator, so it is dropped first.
    pub(super) fence: Option<CallLock<Fence>>,
    communicator: SimpleCommunicator,
    name: &'static CStr,
    /// The barriers that this rank has joined and not waited for.
    barriers: Mutex<Vec<Pending>>,
}

// SAFETY: a program's threads call MPI only as its thread level allows, and all that changes has a lock.
unsafe impl Send for StandIn {}
// SAFETY: the handle and the name never change, and all that changes has a lock.
unsafe impl Sync for StandIn {}

impl StandIn {
    /// Duplicates `ranks`, which is collective over them.
    pub(super) fn new(ranks: &SimpleCommunicator, name: &'static CStr, may_send: bool) -> Self {
        unwrapped(|| {
            let communicator = ranks.duplicate();
            let fence = may_send.then(|| CallLock::new(Fence::new(&communicator)));
            let this = Self { fence, communicator, name, barriers: Mutex::default() };
            this.restore_name();
            if let Some(key) = WORLD_KEY.filter(|_| name == WORLD) {
                // SAFETY: the communicator and the key are live.
                unsafe { ffi::PMPI_Comm_set_attr(this.raw(), key, std::ptr::null_mut()) };
            }
            this
        })
    }

    #[inline]
    pub fn raw(&self) -> MPI_Comm {
        self.communicator.as_raw()
    }

    #[inline]
    pub fn handle(&self) -> Handle {
        Handle::of(self.raw())
    }

    pub(super) fn restore_name(&self) {
        // SAFETY: the communicator is live, and the name is a C string.
        unsafe { ffi::PMPI_Comm_set_name(self.raw(), self.name.as_ptr()) };
    }

    pub(super) fn join_barrier(&self) {
        let mut request = constant!(RSMPI_REQUEST_NULL);
        // SAFETY: the communicator is live, and the request has a valid place.
        unsafe { ffi::PMPI_Ibarrier(self.raw(), &mut request) };
        lock(&self.barriers).push(Pending(request));
        self.has_passed_barriers();
    }

    pub fn has_passed_barriers(&self) -> bool {
        let mut barriers = lock(&self.barriers);
        barriers.retain_mut(|barrier| !barrier.is_done());
        barriers.is_empty()
    }

    /// Polled by a rank that will not start the puppet again. Returns true once nothing is under way.
    pub(super) fn poll_close(&self) -> bool {
        self.with_fence(Fence::poll_close).unwrap_or(true) && self.has_passed_barriers()
    }

    /// Applies `act` to the fence, if there is one.
    #[inline]
    pub(super) fn with_fence<T>(&self, act: impl FnOnce(&mut Fence) -> T) -> Option<T> {
        // SAFETY: only code that may call MPI comes here, and a fence runs no program's code.
        let mut fence = unsafe { self.fence.as_ref()?.lock() };
        Some(unwrapped(|| act(&mut fence)))
    }
}

/// In Open MPI, only the real world and its copies have the predefined attributes, such as
/// `MPI_TAG_UB`. An attribute with this key then marks the stand-ins for the world, and their copies.
static WORLD_KEY: LazyLock<Option<c_int>> = LazyLock::new(|| {
    unsafe extern "C" fn copy(
        _: MPI_Comm,
        _: c_int,
        _: *mut c_void,
        value: *mut c_void,
        copied: *mut c_void,
        is_kept: *mut c_int,
    ) -> c_int {
        // SAFETY: MPI passes the places of the copy's value and flag.
        unsafe {
            *copied.cast() = value;
            *is_kept = 1;
        }
        0
    }
    extern "C" fn delete(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        0
    }
    (!has_attribute(constant!(RSMPI_COMM_SELF), ffi::MPI_TAG_UB as c_int)).then(|| {
        let mut key = 0;
        // SAFETY: the callbacks are static, and the key has a valid place.
        unsafe {
            ffi::PMPI_Comm_create_keyval(Some(copy), Some(delete), &mut key, std::ptr::null_mut())
        };
        key
    })
});

fn has_attribute(communicator: MPI_Comm, key: c_int) -> bool {
    let mut value = 0_usize;
    let mut is_found = 0;
    // SAFETY: the answers have valid places, and MPI checks the rest.
    unsafe { ffi::PMPI_Comm_get_attr(communicator, key, (&raw mut value).cast(), &mut is_found) };
    is_found != 0
}

/// Whether `communicator` lacks predefined attributes that it would have if it came from the real world.
pub(crate) fn lacks_world_attributes(communicator: MPI_Comm) -> bool {
    WORLD_KEY.is_some_and(|key| has_attribute(communicator, key))
}
