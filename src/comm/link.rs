//! Point-to-point messages of bytes between ranks of the job. They use MPI's C functions directly,
//! because the mpi crate's checks and our own wrappers would cost more than a small transfer does.

use super::groups::split_groups;
pub use super::library::Pending;
use super::library::{self, constant, unwrapped};
use mpi::ffi::{self, MPI_Comm};
use mpi::topology::SimpleCommunicator;
use mpi::traits::AsRaw;
use std::ffi::c_void;

/// The most bytes in one message, whose count is an `int`.
pub const MAX_MESSAGE: usize = 1 << 30;

/// The other end of messages: a communicator, a rank in it and a tag.
#[derive(Clone, Copy)]
pub struct Link {
    communicator: MPI_Comm,
    pub rank: i32,
    pub tag: i32,
}

// SAFETY: a link owns nothing, and other threads than the main one use it only under `MPI_THREAD_MULTIPLE`.
unsafe impl Send for Link {}
// SAFETY: a link never changes, and threads make calls on it at once only under `MPI_THREAD_MULTIPLE`.
unsafe impl Sync for Link {}

impl Link {
    pub fn new(rank: usize, tag: i32) -> Self {
        Self::within(&split_groups().job, rank, tag)
    }

    /// The link must not be used after `communicator` is dropped.
    pub fn within(communicator: &SimpleCommunicator, rank: usize, tag: i32) -> Self {
        Self { communicator: communicator.as_raw(), rank: rank as i32, tag }
    }

    pub fn communicator(self) -> MPI_Comm {
        self.communicator
    }

    pub fn own_rank(self) -> usize {
        let mut rank = 0;
        // SAFETY: the communicator is live, and the answer has a valid place.
        unwrapped(|| unsafe { ffi::PMPI_Comm_rank(self.communicator, &mut rank) });
        rank as usize
    }

    /// Waits for every rank of its communicator.
    pub fn barrier(self) {
        let mut barrier = self.start_barrier();
        super::poll_with_backoff(|| barrier.is_done().then_some(()));
    }

    pub fn start_barrier(self) -> Pending {
        // SAFETY: the communicator is live, and the answer has a valid place.
        unwrapped(|| unsafe {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            ffi::PMPI_Ibarrier(self.communicator, &mut request);
            Pending(request)
        })
    }

    /// Starts to fill the second half of `flags` with the union of all ranks' first halves.
    ///
    /// # Safety
    /// The flags stay in place, untouched, until the result has ended.
    pub unsafe fn start_any(self, flags: &mut [u8]) -> Pending {
        // SAFETY: the halves do not overlap, and the caller keeps both in place until the request ends.
        unwrapped(|| unsafe {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            let (own, all) = flags.split_at_mut(flags.len() / 2);
            ffi::PMPI_Iallreduce(
                own.as_ptr().cast(),
                all.as_mut_ptr().cast(),
                own.len() as i32,
                ffi::RSMPI_UINT8_T,
                ffi::RSMPI_BOR,
                self.communicator,
                &mut request,
            );
            Pending(request)
        })
    }

    pub fn to(self, rank: usize) -> Self {
        Self { rank: rank as i32, ..self }
    }

    /// This link with `MPI_ANY_SOURCE` for its rank, for probes and receives.
    pub fn anyone(self) -> Self {
        Self { rank: constant!(RSMPI_ANY_SOURCE), ..self }
    }

    pub fn with_tag(self, tag: i32) -> Self {
        Self { tag, ..self }
    }

    #[inline]
    pub fn send(self, words: &[u64]) {
        let start = words.as_ptr().cast();
        let bytes = size_of_val(words) as i32;
        // SAFETY: the slice has that many bytes, and MPI is done with them when the call returns.
        unwrapped(|| unsafe {
            ffi::PMPI_Send(start, bytes, ffi::RSMPI_UINT8_T, self.rank, self.tag, self.communicator)
        });
    }

    /// Starts a send. A `confirmed` one is synchronous: it ends only once a receive has matched it.
    ///
    /// # Safety
    /// The bytes stay as they are until the result is waited for.
    #[inline]
    pub unsafe fn start_send(self, address: usize, bytes: usize, confirmed: bool) -> Pending {
        let send = if confirmed { ffi::PMPI_Issend } else { ffi::PMPI_Isend };
        // SAFETY: the caller keeps the bytes valid and unchanged until the request ends.
        unwrapped(|| unsafe {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            send(
                address as *const c_void,
                bytes as i32,
                ffi::RSMPI_UINT8_T,
                self.rank,
                self.tag,
                self.communicator,
                &mut request,
            );
            Pending(request)
        })
    }

    /// # Safety
    /// There is room for `bytes` at `address`.
    #[inline]
    pub unsafe fn receive_at(self, address: usize, bytes: usize) {
        // SAFETY: the caller has room for `bytes` at `address`, and MPI writes no more.
        unwrapped(|| unsafe {
            ffi::PMPI_Recv(
                address as *mut c_void,
                bytes as i32,
                ffi::RSMPI_UINT8_T,
                self.rank,
                self.tag,
                self.communicator,
                ffi::RSMPI_STATUS_IGNORE,
            );
        })
    }

    /// # Safety
    /// There is room for `bytes` at `address` until the result has ended.
    #[inline]
    pub unsafe fn start_receive(self, address: usize, bytes: usize) -> Pending {
        // SAFETY: the caller keeps room for `bytes` at `address` until the request ends.
        unwrapped(|| unsafe {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            ffi::PMPI_Irecv(
                address as *mut c_void,
                bytes as i32,
                ffi::RSMPI_UINT8_T,
                self.rank,
                self.tag,
                self.communicator,
                &mut request,
            );
            Pending(request)
        })
    }

    #[inline]
    pub fn receive(self, words: &mut [u64]) {
        // SAFETY: the address and the length are those of `words`.
        unsafe { self.receive_at(words.as_mut_ptr() as usize, size_of_val(words)) }
    }

    /// The sender, tag and bytes of a message that has arrived on this link.
    pub fn probe(self) -> Option<(Link, usize)> {
        unwrapped(|| {
            let status = library::probe(self.communicator, self.rank, self.tag)?;
            let mut bytes = 0;
            // SAFETY: MPI has filled the status, and the answer has a valid place.
            unsafe { ffi::PMPI_Get_count(&status, ffi::RSMPI_UINT8_T, &mut bytes) };
            Some((Link { rank: status.MPI_SOURCE, tag: status.MPI_TAG, ..self }, bytes as usize))
        })
    }

    /// A link that matches every rank of the job and every tag, for probes.
    pub fn any() -> Self {
        Self::new(0, constant!(RSMPI_ANY_TAG)).anyone()
    }
}
