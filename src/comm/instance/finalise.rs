//! How a start of a puppet ends for MPI: by `MPI_Finalize`, or by a return or failure without that.

use super::attributes::{self, Holder};
use super::requests::{self, IncompleteSends};
use super::{
    HAS_FINALISED, HAS_HANDLERS, HAS_LEFT_SENDS, HAS_REQUESTS, HAS_SETTINGS, HAS_SYNCHRONISED,
    IS_IN_START, IS_INITIALISED, Instance, LIBRARY_USERS, buffer, handlers,
};
use crate::comm::activity::{self, Dependency};
use crate::comm::fence::Fence;
use crate::comm::library::{self, unwrapped};
use crate::comm::stand_in::StandIn;
use crate::comm::{Exit, MpiUse, poll_with_backoff};
use crate::system::sync::lock;
use mpi::ffi;
use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

impl Instance {
    /// Does the work of `MPI_Finalize`, and returns its error code.
    pub fn finalise(&self) -> c_int {
        if !self.is_live() || self.is_finalised() {
            return 0;
        }
        // A library's callback ends that library, which another puppet may be in the middle of using.
        let is_last_user = LIBRARY_USERS.load(Relaxed) <= self.may(MpiUse::LIBRARIES).into();
        let error = self.delete_attributes(is_last_user);
        self.end_messages(true);
        self.set(IS_INITIALISED | HAS_FINALISED);
        error
    }

    /// Joins the barrier that ends `MPI_Finalize`, if this start has one. A rank that ends without
    /// that call joins too, and does not wait.
    pub fn join_last_barrier(&self) -> Option<&StandIn> {
        let world = self.world_if_any().filter(|_| self.is(HAS_SYNCHRONISED))?;
        activity::note_meeting();
        self.state.fetch_and(!HAS_SYNCHRONISED, Relaxed);
        world.join_barrier();
        Some(world)
    }

    /// Deletes the attributes on the program's `MPI_COMM_SELF` and world. Those that shared libraries
    /// have put on `MPI_COMM_SELF` stay, unless `ends_libraries` is set.
    fn delete_attributes(&self, ends_libraries: bool) -> c_int {
        let delete = |stand_in: Option<&StandIn>, includes_shared: bool| {
            let Some(stand_in) = stand_in.filter(|_| self.is(HAS_SETTINGS)) else { return 0 };
            attributes::delete(|attribute| {
                attribute.holder == Holder::Communicator(stand_in.handle())
                    && (includes_shared || !attribute.is_shared)
            })
        };
        let errors = [delete(self.own.get(), ends_libraries), delete(self.world_if_any(), true)];
        errors.into_iter().find(|&error| error != 0).unwrap_or(0)
    }

    /// Cancels the program's receives. With `may_wait`, also waits until its sends have left its memory.
    fn end_messages(&self, may_wait: bool) {
        let unfinished = (self.is(HAS_REQUESTS))
            .then(|| IncompleteSends::collect(self.id(), self.may(MpiUse::LIBRARIES)));
        self.reach_fences(false);
        if let Some(mut unfinished) = unfinished {
            // What is left when all ranks have ended will never be received by the program.
            let have_all_ended = || {
                let world = self.world_if_any();
                world.and_then(|world| world.with_fence(Fence::have_all_ended)).unwrap_or(true)
            };
            if may_wait && !unfinished.is_empty() {
                activity::waiting(c"MPI_Finalize", Dependency::Unknown, || {
                    poll_with_backoff(|| (unfinished.is_empty() || have_all_ended()).then_some(()))
                });
            }
            if !unfinished.is_empty() {
                self.set(HAS_LEFT_SENDS);
                unfinished.abandon();
            }
        }
        if self.is(HAS_SETTINGS) {
            activity::waiting(c"MPI_Finalize", Dependency::Unknown, || {
                buffer::detach(self.id(), may_wait)
            });
        }
    }

    /// Tells the fences that this start has ended. With `goes_on`, the next start keeps the program's
    /// requests, so their messages are not discarded.
    fn reach_fences(&self, goes_on: bool) {
        if !self.is(IS_IN_START) {
            return;
        }
        self.state.fetch_and(!IS_IN_START, Relaxed);
        let end = |stand_in: &StandIn| {
            let has_requests = self.is(HAS_REQUESTS) && requests::are_on(stand_in.handle());
            stand_in.with_fence(|fence| {
                fence.end_start(self.is(IS_INITIALISED), goes_on && has_requests)
            })
        };
        if let Some(own) = self.own.get() {
            end(own);
        }
        if let Some(count) = self.world_if_any().and_then(end) {
            activity::note_ended_starts(self.number.load(Relaxed), count);
        }
    }

    /// Ends a start of the program, on its stack. Returns whether MPI may still read the program's memory.
    pub fn end(&self, exit: Exit) -> bool {
        library::abandon_call();
        activity::abandon_call();
        unwrapped(|| {
            self.join_last_barrier();
            if exit.keeps_globals && !exit.has_failed && !self.is_finalised() {
                self.reach_fences(true);
                return false;
            }
            if self.is(HAS_SETTINGS) {
                attributes::without_callbacks(|| {
                    self.delete_attributes(false);
                    attributes::delete(|left| left.owner == self.id() && !left.is_shared)
                });
            }
            self.end_messages(!exit.has_failed);
            self.restore_stand_ins();
            self.world.store(std::ptr::null_mut(), Relaxed);
            LIBRARY_USERS.fetch_sub(self.may(MpiUse::LIBRARIES).into(), Relaxed);
            self.state.swap(0, Relaxed) & HAS_LEFT_SENDS != 0
        })
    }

    fn restore_stand_ins(&self) {
        if self.is(HAS_HANDLERS) {
            lock(&self.handlers).clear();
            self.stand_ins().for_each(|stand_in| handlers::reset(stand_in.raw()));
        }
        if self.is(HAS_SETTINGS) {
            self.stand_ins().for_each(StandIn::restore_name);
            for (communicator, info) in lock(&self.hints).drain(..) {
                // SAFETY: the communicator is live, and the hints are this instance's own copy.
                unsafe {
                    ffi::PMPI_Comm_set_info(communicator.raw(), info.raw());
                    ffi::PMPI_Info_free(&mut info.raw());
                }
            }
        }
    }
}
