//! The shared window that holds a ring for each sender and receiver on this node.

use super::channel::Channel;
use super::chunk_ring::{ChunkRing, Shared};
use super::ring::Ring;
use super::route::{self, ranks_of};
use crate::comm;
use mpi::ffi;
use mpi::traits::*;
use std::collections::BTreeMap;

/// The bytes of all rings on a node, where its ranks are not too many for that; and the bounds for one pair.
const BUDGET: usize = 32 << 20;
const SIZES: [usize; 2] = [80 << 10, 5 << 20];

/// What MPI itself may come to touch of shared memory, for each rank of the node.
const LEFT_TO_MPI: usize = 8 << 20;

/// The bytes of shared memory that the rings may take on a node with so many ranks. MPI maps a window
/// that `/dev/shm` has no room for, and the first write to a missing page is then a bus error.
fn room(ranks: usize) -> usize {
    // SAFETY: a C string, and a valid place for the answer, which is plain numbers.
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
    /// Where each ring is, by its channel, its sender and its receiver.
    rings: BTreeMap<(i32, usize, usize), usize>,
    /// The bytes of a flume, which follows its ring. The ring has four times as many, so a step that
    /// needs the flume overfills it, and its sender waits for that very step to be taken.
    size: usize,
}

impl Window {
    /// Collective over the job. There is none if no partners are on this node, or it has too little memory to share.
    pub fn open(channels: &[&Channel]) -> Option<Self> {
        let job = &comm::split_groups().job;
        let node = job.split_shared(0);
        let mut ranks = vec![0_usize; node.size() as usize];
        node.all_gather_into(&(job.rank() as usize), &mut ranks);
        let mut pairs = Vec::new();
        for channel in channels {
            let (from, to) = (ranks_of(channel.from), ranks_of(channel.to));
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
        let best = BUDGET.checked_div(pairs.len())?.clamp(SIZES[0], SIZES[1]);
        let mut each = best.min(room(ranks.len()) / pairs.len());
        node.process_at_rank(0).broadcast_into(&mut each);
        if each < SIZES[0] {
            return None;
        }
        let size = each / 5 / 4096 * 4096;
        let wanted = if node.rank() == 0 { 5 * size * pairs.len() + 128 } else { 0 };
        // SAFETY: valid handles and places. Memory is written only by the rank that got it, before the others use it.
        unsafe {
            let (mut window, mut address) = (ffi::RSMPI_WIN_NULL, 0_usize);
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
            let rings: BTreeMap<_, _> =
                pairs.into_iter().zip((first..).step_by(5 * size)).collect();
            if node.rank() == 0 {
                let starts = rings.values().flat_map(|&ring| [ring, ring + 4 * size]);
                starts.for_each(|start| (start as *mut u8).write_bytes(0, Ring::CONTROL));
            }
            std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
            node.barrier();
            Some(Self { window, rings, size })
        }
    }

    /// # Safety
    /// It is asked for once on each of its two ranks, and not used after [`Window::close`].
    pub unsafe fn shared(
        &self,
        channel: &Channel,
        sender: usize,
        receiver: usize,
    ) -> Option<Shared> {
        let (start, size) = (*self.rings.get(&(channel.number, sender, receiver))?, self.size);
        // SAFETY: the caller's promise.
        let (ring, flume) =
            unsafe { (Ring::new(start, 4 * size), Ring::new(start + 4 * size, size)) };
        // Several receivers copy side by side through MPI, where their sender would copy for each in turn.
        let has_one_receiver = ranks_of(channel.from).len() >= ranks_of(channel.to).len();
        (ring.longest() > super::wire::capacity(channel.names.len())).then(|| Shared {
            ring: Some(ring),
            flume: has_one_receiver.then_some(ChunkRing(flume)),
        })
    }

    /// Collective over the node.
    pub fn close(mut self) {
        // SAFETY: a valid handle.
        unsafe { ffi::PMPI_Win_free(&mut self.window) };
    }
}
