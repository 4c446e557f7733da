//! The ranks that statements and puppets take for their world: a group, or an item of an ensemble.

use super::fence::Fence;
use super::library::unwrapped;
use super::poll_with_backoff;
use super::ranks::RankSet;
use super::stand_in::{self, StandIn};
use crate::diagnostics::status;
use crate::system::sync::lock;
use mpi::collective::SystemOperation;
use mpi::ffi::{self, MPI_Comm};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// The tag of `MPI_Comm_create_group`. No packet has it, since some MPIs send with it on the parent communicator.
pub(crate) const CREATE_GROUP_TAG: i32 = 1;

pub(crate) struct Team {
    /// The runtime's own communicator, on which it never receives a puppet's messages.
    pub private: SimpleCommunicator,
    /// What steps see as `MPI_COMM_WORLD`.
    steps: OnceLock<Arc<StandIn>>,
    /// What each puppet sees as `MPI_COMM_WORLD`, by the address of its instance.
    worlds: Mutex<Vec<(usize, Arc<StandIn>)>>,
}

static TEAM: AtomicPtr<Team> = AtomicPtr::new(std::ptr::null_mut());

/// The current team. The caller must not keep the result past the current statement.
pub(crate) fn team() -> &'static Team {
    // SAFETY: a group's team lives for ever, and an item's until its statements have ended.
    unsafe { TEAM.load(Relaxed).as_ref() }.expect("statements run after the job is split")
}

impl Team {
    pub(super) fn new(private: SimpleCommunicator) -> Self {
        let team = Self { private, steps: OnceLock::new(), worlds: Mutex::default() };
        // Making the steps' world is collective, so only a team of one rank can wait until it is needed.
        if team.private.size() > 1 {
            team.steps_world();
        }
        team
    }

    pub(super) fn install(&self) {
        TEAM.store(std::ptr::from_ref(self).cast_mut(), Relaxed);
        status::set_rank(self.private.rank() as usize, self.private.size() as usize);
    }

    pub(super) fn steps_world(&self) -> &Arc<StandIn> {
        self.steps.get_or_init(|| Arc::new(StandIn::new(&self.private, stand_in::WORLD, false)))
    }

    /// The world of the puppet `owner`, and its number in this team. The first call makes it with `make`.
    pub(super) fn world_of(
        &self,
        owner: usize,
        make: impl FnOnce() -> Arc<StandIn>,
    ) -> (usize, Arc<StandIn>) {
        let mut worlds = lock(&self.worlds);
        let index = worlds.iter().position(|world| world.0 == owner).unwrap_or_else(|| {
            worlds.push((owner, make()));
            worlds.len() - 1
        });
        (index, worlds[index].1.clone())
    }

    /// Does this rank's part in the puppets' fences, for a rank that waits for others.
    pub fn advance_fences(&self) {
        lock(&self.worlds).iter().for_each(|(_, world)| _ = world.with_fence(Fence::advance));
    }

    /// Polled by a rank that starts no more puppets in this team. Returns true once no rank does.
    pub fn poll_close(&self) -> bool {
        lock(&self.worlds).iter().filter(|(_, world)| !world.poll_close()).count() == 0
    }

    pub(super) fn close(&self) {
        if !self.poll_close() {
            poll_with_backoff(|| self.poll_close().then_some(()));
        }
    }

    fn enter<T>(self, run: impl FnOnce() -> T) -> T {
        let outer = team();
        self.install();
        let result = run();
        self.close();
        outer.install();
        unwrapped(|| drop(self));
        result
    }
}

/// Runs `run` with this rank as a world of its own.
pub fn with_self_as_world<T>(run: impl FnOnce() -> T) -> T {
    Team::new(unwrapped(|| SimpleCommunicator::self_comm().duplicate())).enter(run)
}

/// Runs `run` with the ranks of `ranks` as the world. Only those ranks of `parent` take part.
pub(crate) fn with_ranks_as_world<T>(
    parent: MPI_Comm,
    ranks: &RankSet,
    run: impl FnOnce() -> T,
) -> T {
    let mut runs: Vec<_> =
        ranks.0.iter().map(|run| [run.start as i32, run.end as i32 - 1, 1]).collect();
    // SAFETY: the parent is live, the groups are freed here, and the result owns the communicator.
    let private = unsafe {
        let [mut all, mut ours] = [ffi::RSMPI_GROUP_NULL; 2];
        let mut made = ffi::RSMPI_COMM_NULL;
        ffi::MPI_Comm_group(parent, &mut all);
        ffi::MPI_Group_range_incl(all, runs.len() as i32, runs.as_mut_ptr(), &mut ours);
        ffi::MPI_Comm_create_group(parent, ours, CREATE_GROUP_TAG, &mut made);
        ffi::MPI_Group_free(&mut all);
        ffi::MPI_Group_free(&mut ours);
        SimpleCommunicator::from_raw(made)
    };
    Team::new(private).enter(run)
}

/// How long a rank that has failed waits for the others of its item.
const PATIENCE: Duration = Duration::from_secs(3);

/// Waits for all ranks of the team, and returns the union of their flags. Calls `give_up` if they
/// have not come within [`PATIENCE`].
pub fn union_of_flags(own: u8, give_up: Option<impl Fn()>) -> u8 {
    let start = Instant::now();
    let mut any = 0_u8;
    mpi::request::scope(|scope| {
        let or = SystemOperation::bitwise_or();
        let mut request = Some(team().private.immediate_all_reduce_into(scope, &own, &mut any, or));
        poll_with_backoff(|| {
            if let Some(give_up) = &give_up
                && start.elapsed() > PATIENCE
            {
                give_up();
            }
            team().advance_fences();
            request = request.take().and_then(|request| request.test().err());
            request.is_none().then_some(())
        });
    });
    any
}
