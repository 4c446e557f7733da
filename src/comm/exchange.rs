//! MPI's collectives over the team, for any number of bytes.

use super::Combine;
use super::activity::collective;
use super::link::{Link, MAX_MESSAGE, Pending};
use super::team::{team, union_of_flags};
use crate::diagnostics::status;
use mpi::collective::SystemOperation;
use mpi::traits::*;

/// The tag of the messages between neighbours.
const EXCHANGE_TAG: i32 = 2;

pub fn combine<T: Equivalence + Clone>(how: Combine, values: &mut [T]) {
    let operation = match how {
        Combine::Sum => SystemOperation::sum(),
        Combine::Min => SystemOperation::min(),
        Combine::Max => SystemOperation::max(),
    };
    let group = &team().private;
    for part in values.chunks_mut(MAX_MESSAGE / size_of::<T>()) {
        collective(c"`allreduce` or `gather`", || {
            group.all_reduce_into(&part.to_vec(), part, operation)
        });
    }
}

/// Sums each word over the ranks, and wraps. A few ranks gather short lists and add them up themselves,
/// since MPICH's reduction of more words than ranks takes twice the rounds.
pub fn sum_words(words: &mut [u64]) {
    let mut all = [0; 256];
    let Some(all) = all.get_mut(..words.len() * status::size() as usize) else {
        return combine(Combine::Sum, words);
    };
    collective(c"a statement on a field", || team().private.all_gather_into(words, all));
    words.fill(0);
    for theirs in all.chunks_exact(words.len()) {
        words.iter_mut().zip(theirs).for_each(|(sum, word)| *sum = sum.wrapping_add(*word));
    }
}

/// The union of the ranks' flags, for a statement, whose wait the stall watcher can name.
pub fn union_as_statement(own: u8) -> u8 {
    collective(c"the start or end of a program", || union_of_flags(own, None::<fn()>))
}

pub fn broadcast(bytes: &mut [u8]) {
    broadcast_from(0, bytes);
}

fn broadcast_from(root: usize, bytes: &mut [u8]) {
    let root = team().private.process_at_rank(root as i32);
    bytes
        .chunks_mut(MAX_MESSAGE)
        .for_each(|part| collective(c"`broadcast`", || root.broadcast_into(part)));
}

/// Joins every rank's bytes, whose lengths are `counts`, on every rank.
pub fn gather(own: &[u8], counts: &[usize], all: &mut [u8]) {
    let group = &team().private;
    let starts = counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count)));
    // An empty slice has the address 1, which Open MPI takes for `MPI_IN_PLACE`.
    if (1..=MAX_MESSAGE).contains(&all.len()) {
        let starts: Vec<_> = starts.map(|start| start as i32).collect();
        let counts: Vec<_> = counts.iter().map(|&count| count as i32).collect();
        return group.all_gather_varcount_into(
            own,
            &mut mpi::datatype::PartitionMut::new(all, counts, starts),
        );
    }
    for (rank, (start, count)) in starts.zip(counts).enumerate() {
        let part = &mut all[start..start + count];
        if rank == group.rank() as usize {
            part.copy_from_slice(own);
        }
        broadcast_from(rank, part);
    }
}

/// Sends one message to each of some ranks, and receives one from each of some others. Both ends
/// know each message's length, and a collective lies between one call and the next.
pub fn exchange<'a>(
    sends: impl Iterator<Item = (usize, &'a [u8])>,
    receives: impl Iterator<Item = (usize, &'a mut [u8])>,
) {
    let link = |rank| Link::within(&team().private, rank, EXCHANGE_TAG);
    let mut pending = Vec::new();
    for (rank, message) in receives {
        for part in message.chunks_mut(MAX_MESSAGE) {
            // SAFETY: the message is borrowed until this function has waited for it.
            pending
                .push(unsafe { link(rank).start_receive(part.as_mut_ptr() as usize, part.len()) });
        }
    }
    for (rank, message) in sends {
        for part in message.chunks(MAX_MESSAGE) {
            // SAFETY: the message is borrowed until this function has waited for it.
            pending
                .push(unsafe { link(rank).start_send(part.as_ptr() as usize, part.len(), false) });
        }
    }
    pending.into_iter().for_each(Pending::wait);
}
