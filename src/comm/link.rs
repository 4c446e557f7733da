//! Point-to-point messages of bytes between ranks of the job. Raw calls, because transfers of a
//! few bytes cost less than the mpi crate's checks and our own wrappers around them.

use super::groups::split_groups;
pub use super::library::Pending;
use super::library::unwrapped;
use mpi::ffi::{self, MPI_Comm};
use mpi::topology::SimpleCommunicator;
use mpi::traits::AsRaw;
use std::ffi::c_void;
use std::mem::MaybeUninit;

/// The most bytes in one message, whose count is an `int`.
pub const MAX_MESSAGE: usize = 1 << 30;

/// One rank and one tag.
#[derive(Clone, Copy)]
pub struct Link {
    communicator: MPI_Comm,
    pub rank: i32,
    pub tag: i32,
}

// SAFETY: a handle. Threads other than the main one use it only where MPI was asked to allow that.
unsafe impl Send for Link {}
// SAFETY: as above.
unsafe impl Sync for Link {}

impl Link {
    pub fn new(rank: usize, tag: i32) -> Self {
        Self::within(&split_groups().job, rank, tag)
    }

    /// It is of use as long as `communicator` lives.
    pub fn within(communicator: &SimpleCommunicator, rank: usize, tag: i32) -> Self {
        Self { communicator: communicator.as_raw(), rank: rank as i32, tag }
    }

    pub fn communicator(self) -> MPI_Comm {
        self.communicator
    }

    pub fn own_rank(self) -> usize {
        let mut rank = 0;
        // SAFETY: a valid handle and place.
        unwrapped(|| unsafe { ffi::PMPI_Comm_rank(self.communicator, &mut rank) });
        rank as usize
    }

    /// Waits for every rank of its communicator.
    pub fn barrier(self) {
        let mut barrier = self.start_barrier();
        super::wait_gently(|| barrier.is_done().then_some(()));
    }

    pub fn start_barrier(self) -> Pending {
        // SAFETY: a valid handle and place.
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
        // SAFETY: the caller's promise.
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

    /// Every rank, to probe.
    pub fn anyone(self) -> Self {
        // SAFETY: a constant of the library.
        Self { rank: unsafe { ffi::RSMPI_ANY_SOURCE }, ..self }
    }

    pub fn with_tag(self, tag: i32) -> Self {
        Self { tag, ..self }
    }

    #[inline]
    pub fn send(self, words: &[u64]) {
        let (start, bytes) = (words.as_ptr().cast(), size_of_val(words) as i32);
        // SAFETY: a valid buffer, which MPI is done with on return.
        unwrapped(|| unsafe {
            ffi::PMPI_Send(start, bytes, ffi::RSMPI_UINT8_T, self.rank, self.tag, self.communicator)
        });
    }

    /// Starts a send. A `confirmed` one ends only when the receiver has come to it.
    ///
    /// # Safety
    /// The bytes stay as they are until the result is waited for.
    #[inline]
    pub unsafe fn start_send(self, address: usize, bytes: usize, confirmed: bool) -> Pending {
        let send = if confirmed { ffi::PMPI_Issend } else { ffi::PMPI_Isend };
        // SAFETY: the caller's promise.
        unwrapped(|| unsafe {
            let (mut request, byte) = (ffi::RSMPI_REQUEST_NULL, ffi::RSMPI_UINT8_T);
            send(
                address as *const c_void,
                bytes as i32,
                byte,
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
        // SAFETY: the caller's promise.
        unwrapped(|| unsafe {
            let (byte, status) = (ffi::RSMPI_UINT8_T, ffi::RSMPI_STATUS_IGNORE);
            ffi::PMPI_Recv(
                address as *mut c_void,
                bytes as i32,
                byte,
                self.rank,
                self.tag,
                self.communicator,
                status,
            );
        })
    }

    /// # Safety
    /// There is room for `bytes` at `address` until the result has ended.
    #[inline]
    pub unsafe fn start_receive(self, address: usize, bytes: usize) -> Pending {
        // SAFETY: the caller's promise.
        unwrapped(|| unsafe {
            let (mut request, byte) = (ffi::RSMPI_REQUEST_NULL, ffi::RSMPI_UINT8_T);
            ffi::PMPI_Irecv(
                address as *mut c_void,
                bytes as i32,
                byte,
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
        // SAFETY: the room is the slice's.
        unsafe { self.receive_at(words.as_mut_ptr() as usize, size_of_val(words)) }
    }

    /// The sender, tag and bytes of a message that has arrived on this link.
    pub fn probe(self) -> Option<(Link, usize)> {
        let (mut found, mut bytes, mut status) = (0, 0, MaybeUninit::uninit());
        // SAFETY: valid places for the answers; the status is read only if it was filled.
        unwrapped(|| unsafe {
            ffi::PMPI_Iprobe(
                self.rank,
                self.tag,
                self.communicator,
                &mut found,
                status.as_mut_ptr(),
            );
            (found != 0).then(|| {
                let status = status.assume_init();
                ffi::PMPI_Get_count(&status, ffi::RSMPI_UINT8_T, &mut bytes);
                (Link { rank: status.MPI_SOURCE, tag: status.MPI_TAG, ..self }, bytes as usize)
            })
        })
    }

    /// Every rank and tag, to probe.
    pub fn any() -> Self {
        // SAFETY: a constant of the library.
        Self::new(0, unsafe { ffi::RSMPI_ANY_TAG }).anyone()
    }
}
