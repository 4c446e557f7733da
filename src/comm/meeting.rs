//! What the ranks of a team do together around a program: wait for each other, and do a thing once for all.
//!
//! Every such wait is the same collective, and so is the end of an item. A rank that has failed or
//! taken another branch is therefore noticed, and leaves no other waiting.

use super::collective::gather;
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::diagnostics::status;
use crate::system::host;
use crate::value::{Encode, Reader, Writer};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// Where a rank is when it comes to that collective. Each place is one flag.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    ItemEnd = 1,
    Command = 2,
    #[cfg(feature = "mpi")]
    Executable = 4,
    Other = 8,
}

/// The other flags, which a rank may raise at its item's end.
const HAS_FAILED: u8 = 16;
const HAS_REPORT: u8 = 32;

/// The number of [`Apart`]s.
static APART: AtomicUsize = AtomicUsize::new(0);
/// Whether a meeting of this item has found that another rank has failed.
static FOLLOWS_FAILURE: AtomicBool = AtomicBool::new(false);

/// While this lives, the rank is in a branch that depends on `rank`, so it starts programs by itself.
pub struct Apart(());

impl Apart {
    /// Enters such a branch.
    pub fn begin() -> Self {
        APART.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Apart {
    fn drop(&mut self) {
        APART.fetch_sub(1, Relaxed);
    }
}

/// Runs the items of an ensemble, which are in no branch of the ranks around them.
pub(crate) fn outside_branches<T>(items: impl FnOnce() -> T) -> T {
    let outer = APART.swap(0, Relaxed);
    let result = items();
    APART.store(outer, Relaxed);
    result
}

/// Whether the team has other ranks, and they run the same statements as this one.
pub(crate) fn is_together() -> bool {
    status::size() > 1 && APART.load(Relaxed) == 0
}

/// Sleeps until all ranks of the team have come.
pub(crate) fn meet() -> Outcome {
    meet_at(Place::Other)
}

/// The same, and fails unless all have come to this kind of `place`.
pub(crate) fn meet_at(place: Place) -> Outcome {
    let flags = super::union_as_statement(place as u8);
    if flags & HAS_FAILED != 0 {
        FOLLOWS_FAILURE.store(true, Relaxed);
        bail!("another rank of the item has failed");
    } else if flags != place as u8 {
        bail!(
            "only some of the ranks have come to it; to run it on those alone, put it under a condition on `rank`"
        );
    }
    Ok(())
}

/// Waits until all ranks have ended their item, and returns whether any `has_report`. A rank that has
/// failed passes `give_up`, which is called if the others do not come.
pub(crate) fn end_item(has_report: bool, has_failed: bool, give_up: Option<impl Fn()>) -> bool {
    let own = Place::ItemEnd as u8
        | (HAS_FAILED * u8::from(has_failed))
        | (HAS_REPORT * u8::from(has_report));
    loop {
        let flags = super::union_of_flags(own, give_up.as_ref());
        if flags & !(HAS_FAILED | HAS_REPORT) == Place::ItemEnd as u8 {
            return flags & HAS_REPORT != 0;
        }
    }
}

/// Whether this rank's item has failed only because it has on another rank. This resets the answer.
pub(crate) fn follows_failure() -> bool {
    FOLLOWS_FAILURE.swap(false, Relaxed)
}

/// Gives every rank the values of all. Collective over the team.
pub(crate) fn all_gather<T: Encode>(own: &T) -> Vec<T> {
    let mut writer = Writer::default();
    writer.put(own);
    T::take_all(status::size() as usize, &mut Reader::new(&gather(&writer.bytes), None))
}

/// Gives every rank the first failure of any. Collective over the team.
pub(crate) fn agree<T>(own: Outcome<T>) -> Outcome<T> {
    meet()?;
    let failures: Vec<Option<Failure>> = all_gather(&own.as_ref().err().cloned());
    failures.into_iter().flatten().next().map_or(own, Err)
}

/// The first of the ranks that pass this `key`. Collective over the team.
pub(crate) fn first_with(key: &[u8]) -> Outcome<usize> {
    meet()?;
    let own = xxhash_rust::xxh3::xxh3_64(key);
    Ok(gather(&[own]).into_iter().position(|key| key == own).expect("this rank has passed it"))
}

/// Calls `run` on the first of the ranks that pass this `key`, and gives its result to all of them.
/// Collective over the team.
pub(crate) fn once<T: Encode>(key: &[u8], run: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let first = first_with(key)?;
    let own = agree((first == status::rank() as usize).then(run).transpose())?;
    Ok(all_gather(&own).swap_remove(first).expect("that rank has run it"))
}

/// The affinity mask with the cores of all the team's ranks on this host. Collective over the team.
pub(crate) fn cores_on_host() -> Vec<u8> {
    let here = xxhash_rust::xxh3::xxh3_64(host::name().as_bytes());
    let mut union = host::cores();
    for (host, mask) in gather(&[here]).into_iter().zip(all_gather(&union)) {
        if host == here {
            union.iter_mut().zip(mask).for_each(|(all, own)| *all |= own);
        }
    }
    union
}
