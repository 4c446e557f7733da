//! The shared window that holds the rings of each sender and receiver on this node.

use super::ring::Ring;
use super::stream::{Rings, Stream};
use crate::comm;
use mpi::ffi;
use mpi::traits::*;
use std::ops::Range;

/// The bytes that the rings of all partners on a node share, unless that leaves a pair less than its
/// minimum. The rings of other pairs, which only fields use, share as many again.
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
    first: usize,
    /// By the numbers of the streams.
    streams: Vec<Neighbours>,
    /// The bytes of the partners' ring of pieces. Their ring of headers before it is four times as large.
    size: usize,
    /// The bytes of the ring of pieces that other pairs have, or 0 if they have none.
    other_size: usize,
}

/// The ranks of a stream that are on this node, by their ranks in their groups.
struct Neighbours {
    senders: Vec<usize>,
    receivers: Vec<usize>,
    /// Each sender with each receiver that is its partner, in order.
    partners: Vec<(usize, usize)>,
}

impl Neighbours {
    /// `ranks` are those of this node in the job, in order.
    fn new(Stream { route, .. }: &Stream, ranks: &[usize]) -> Self {
        let within = |group: &Range<usize>| -> Vec<_> {
            ranks
                .iter()
                .filter(|rank| group.contains(rank))
                .map(|rank| rank - group.start)
                .collect()
        };
        let (senders, receivers) = (within(&route.senders), within(&route.receivers));
        let pairs = senders.iter().flat_map(|&i| route.receivers_of(i).map(move |j| (i, j)));
        let partners = pairs.filter(|(_, j)| receivers.binary_search(j).is_ok()).collect();
        Self { senders, receivers, partners }
    }

    /// The number of pairs that are not partners.
    fn others(&self) -> usize {
        self.senders.len() * self.receivers.len() - self.partners.len()
    }
}

impl Window {
    /// Allocates the window, which is collective over the job. Returns none if this node has no sender
    /// with a receiver, or too little shared memory.
    pub fn open(streams: &[Stream]) -> Option<Self> {
        let job = &comm::split_groups().job;
        let node = job.split_shared(0);
        let mut ranks = vec![0_usize; node.size() as usize];
        node.all_gather_into(&(job.rank() as usize), &mut ranks);
        let neighbours: Vec<_> = streams.iter().map(|it| Neighbours::new(it, &ranks)).collect();
        let partners: usize = neighbours.iter().map(|it| it.partners.len()).sum();
        let others: usize = neighbours.iter().map(Neighbours::others).sum();

        let mut room = room(ranks.len());
        node.process_at_rank(0).broadcast_into(&mut room);
        let best = (BUDGET / partners.max(1)).clamp(MIN_PER_PAIR, MAX_PER_PAIR);
        let usable = |bytes: usize| if bytes < MIN_PER_PAIR / 5 { 0 } else { bytes / 4096 * 4096 };
        let size = usable(best.min(room / partners.max(1)) / 5);
        let other_size = usable(size.min(BUDGET.min(room - 5 * size * partners) / others.max(1)));
        let bytes = 5 * size * partners + other_size * others;
        if bytes == 0 {
            return None;
        }
        // SAFETY: `node` is a valid communicator, and each output points to a local variable.
        let (window, first) = unsafe {
            let mut window = ffi::RSMPI_WIN_NULL;
            let mut address = 0_usize;
            ffi::PMPI_Comm_set_errhandler(node.as_raw(), ffi::RSMPI_ERRORS_RETURN);
            let place = (&raw mut address).cast();
            if ffi::PMPI_Win_allocate_shared(
                if node.rank() == 0 { (bytes + 128) as _ } else { 0 },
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
            (window, place.cast::<usize>().read().next_multiple_of(128))
        };
        let this = Self { window, first, streams: neighbours, size, other_size };
        let own = job.rank() as usize;
        for stream in streams.iter().filter(|stream| stream.route.receivers.contains(&own)) {
            for (_, headers, pieces) in this.places(stream, own) {
                for start in headers.into_iter().chain([pieces]).map(|bytes| bytes.start) {
                    // SAFETY: these bytes lie in the window, only this receiver writes to them now, and the
                    // barrier comes before any other use.
                    unsafe { (start as *mut u8).write_bytes(0, Ring::CONTROL) };
                }
            }
        }
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        node.barrier();
        Some(this)
    }

    /// For each rank of the stream's other group that shares rings with the job's rank `own`: its rank in
    /// that group, and the addresses of their ring of headers and their ring of pieces.
    fn places(
        &self,
        stream: &Stream,
        own: usize,
    ) -> impl Iterator<Item = (usize, Option<Range<usize>>, Range<usize>)> {
        let bytes =
            |partners: usize, others: usize| 5 * self.size * partners + self.other_size * others;
        let before =
            self.streams[..stream.number].iter().map(|it| bytes(it.partners.len(), it.others()));
        let first = self.first + before.sum::<usize>();
        let Neighbours { senders, receivers, partners } = &self.streams[stream.number];
        let is_sender = stream.route.senders.contains(&own);
        let (ours, theirs, group) = match is_sender {
            true => (senders, receivers, &stream.route.senders),
            false => (receivers, senders, &stream.route.receivers),
        };
        let own = ours.binary_search(&(own - group.start)).expect("a rank is on its own node");
        theirs.iter().enumerate().filter_map(move |(other, &rank)| {
            let (i, j) = if is_sender { (own, other) } else { (other, own) };
            let found = partners.binary_search(&(senders[i], receivers[j]));
            let (Ok(earlier) | Err(earlier)) = found;
            let start = first + bytes(earlier, i * receivers.len() + j - earlier);
            let middle = start + 4 * self.size;
            match found {
                Ok(_) => Some((rank, Some(start..middle), middle..middle + self.size)),
                Err(_) => {
                    (self.other_size > 0).then(|| (rank, None, start..start + self.other_size))
                }
            }
        })
    }

    /// Returns the rings of `stream` that the job's rank `own` has, which is one of its senders or receivers.
    ///
    /// # Safety
    /// Each rank asks for its own once, and does not use them after [`Window::close`].
    pub unsafe fn rings(&self, stream: &Stream, own: usize) -> Rings {
        // SAFETY: `open` set these aligned bytes aside for one pair, and the caller guarantees one writer
        // and one reader for as long as the window lives.
        let ring = |bytes: Range<usize>| unsafe { Ring::new(bytes.start, bytes.len()) };
        let has_room = |ring: &Ring| {
            ring.longest_of(stream.copies) > super::wire::capacity(stream.names.len())
        };
        let mut rings = Rings::default();
        for (rank, headers, pieces) in self.places(stream, own) {
            rings.headers.extend(headers.map(ring).filter(has_room).map(|ring| (rank, ring)));
            rings.pieces.push((rank, ring(pieces)));
        }
        rings
    }

    /// Frees the window, which is collective over the node.
    pub fn close(mut self) {
        // SAFETY: the window was allocated by `open`, and is freed only here.
        unsafe { ffi::PMPI_Win_free(&mut self.window) };
    }
}
