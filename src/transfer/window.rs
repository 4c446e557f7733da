//! The shared window that holds the rings of each sender and receiver on this node.

use super::channel::Channel;
use super::chunk_ring::{ChunkRing, Rings};
use super::ring::Ring;
use super::route::{self, ranks_of};
use crate::comm;
use mpi::ffi;
use mpi::traits::*;
use std::collections::BTreeMap;

/// The bytes that all rings on a node share, unless that leaves a pair of ranks less than its minimum.
const BUDGET: usize = 32 << 20;
const MIN_PER_PAIR: usize = 80 << 10;
const MAX_PER_PAIR: usize = 5 << 20;

/// The shared memory that MPI itself may use for each rank of the node.
const LEFT_TO_MPI: usize = 8 << 20;

/// The bytes of shared memory that the rings may take on a node with so many ranks. MPI maps a window
/// that `/dev/shm` has no room for, and the first write to a missing page is then a bus error.
fn room(ranks: usize) -> usize {
    // SAFETY: the path is a C string, and `statvfs` holds only numbers, so zeros are a valid one.
    let status = unsafe {
        let mut status: libc::statvfs = std::mem::zeroed();
        if libc::statvfs(c"/dev/shm".as_ptr(), &mut status) != 0 {
            return 0;
        }
        status
    };
    // A file system with no limit counts no blocks.
    if status.f_blocks == 0 {
        return usize::MAX;
    }
    // Half of it stays for the puppets and for other jobs.
    (status.f_bavail as usize * status.f_frsize as usize).saturating_sub(ranks * LEFT_TO_MPI) / 2
}

pub struct Window {
    window: ffi::MPI_Win,
    /// The address of each pair's rings, by its channel, its sender and its receiver.
    addresses: BTreeMap<(i32, usize, usize), usize>,
    /// The bytes of a ring of chunks. The ring of headers before it is four times as large, and a header
    /// can fill a third of that. A step that needs chunks thus overfills their ring, so its sender waits
    /// for the receiver to reach that very step.
    size: usize,
}

impl Window {
    /// Allocates the window, which is collective over the job. Returns none if this node has no pair of
    /// partners, or too little shared memory.
    pub fn open(channels: &[&Channel]) -> Option<Self> {
        let job = &comm::split_groups().job;
        let node = job.split_shared(0);
        let mut ranks = vec![0_usize; node.size() as usize];
        node.all_gather_into(&(job.rank() as usize), &mut ranks);
        let mut pairs = Vec::new();
        for channel in channels {
            let from = ranks_of(channel.from);
            let to = ranks_of(channel.to);
            for &sender in ranks.iter().filter(|rank| from.contains(rank)) {
                let receivers = route::partners(sender - from.start, from.len(), to.len())
                    .map(|rank| to.start + rank);
                pairs.extend(
                    receivers
                        .filter(|rank| ranks.binary_search(rank).is_ok())
                        .map(|receiver| (channel.number, sender, receiver)),
                );
            }
        }
        let best = BUDGET.checked_div(pairs.len())?.clamp(MIN_PER_PAIR, MAX_PER_PAIR);
        let mut each = best.min(room(ranks.len()) / pairs.len());
        node.process_at_rank(0).broadcast_into(&mut each);
        if each < MIN_PER_PAIR {
            return None;
        }
        let size = each / 5 / 4096 * 4096;
        let wanted = if node.rank() == 0 { 5 * size * pairs.len() + 128 } else { 0 };
        // SAFETY: `node` is a valid communicator, and each output points to a local variable. Only rank 0
        // writes to the window, within the `wanted` bytes, and the barrier comes before any other use.
        unsafe {
            let mut window = ffi::RSMPI_WIN_NULL;
            let mut address = 0_usize;
            ffi::PMPI_Comm_set_errhandler(node.as_raw(), ffi::RSMPI_ERRORS_RETURN);
            let place = (&raw mut address).cast();
            if ffi::PMPI_Win_allocate_shared(
                wanted as _,
                1,
                ffi::RSMPI_INFO_NULL,
                node.as_raw(),
                place,
                &mut window,
            ) != 0
            {
                return None;
            }
            ffi::PMPI_Win_shared_query(window, 0, &mut 0, &mut 0, place);
            let first = place.cast::<usize>().read().next_multiple_of(128);
            let addresses: BTreeMap<_, _> =
                pairs.into_iter().zip((first..).step_by(5 * size)).collect();
            if node.rank() == 0 {
                let starts = addresses.values().flat_map(|&ring| [ring, ring + 4 * size]);
                starts.for_each(|start| (start as *mut u8).write_bytes(0, Ring::CONTROL));
            }
            std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
            node.barrier();
            Some(Self { window, addresses, size })
        }
    }

    /// Returns the rings between `sender` and `receiver`, if they have any.
    ///
    /// # Safety
    /// Each of the two ranks asks for them once, and does not use them after [`Window::close`].
    pub unsafe fn rings(&self, channel: &Channel, sender: usize, receiver: usize) -> Option<Rings> {
        let start = *self.addresses.get(&(channel.number, sender, receiver))?;
        // SAFETY: `open` set these aligned bytes aside for this pair, and the caller guarantees one
        // writer and one reader for as long as the window lives.
        let headers = unsafe { Ring::new(start, 4 * self.size) };
        // SAFETY: the next `size` bytes are this pair's too, with the same one writer and one reader.
        let chunks = unsafe { Ring::new(start + 4 * self.size, self.size) };
        // With chunks a sender copies for each receiver in turn. Through MPI they all copy at once.
        let has_one_receiver = ranks_of(channel.from).len() >= ranks_of(channel.to).len();
        (headers.longest() > super::wire::capacity(channel.names.len())).then(|| Rings {
            headers: Some(headers),
            chunks: has_one_receiver.then_some(ChunkRing(chunks)),
        })
    }

    /// Frees the window, which is collective over the node.
    pub fn close(mut self) {
        // SAFETY: the window was allocated by `open`, and is freed only here.
        unsafe { ffi::PMPI_Win_free(&mut self.window) };
    }
}
