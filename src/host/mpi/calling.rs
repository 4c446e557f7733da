//! Whose MPI a call belongs to.

use super::invocation::Invocation;
use super::libraries;
use crate::comm::instance::{Instance, STEPS};
use crate::host::puppet::Puppet;
use std::cell::Cell;
use std::ffi::{c_int, c_void};

thread_local! {
    /// The instance of the puppet that started this thread, which may go on while other puppets run.
    static CREATOR: Cell<Option<&'static Instance>> = const { Cell::new(None) };
}

/// The instance of the puppet that this thread works for, or else that of the steps.
#[inline(always)]
pub(in crate::host) fn instance() -> &'static Instance {
    let own = Puppet::current().map(|puppet| &puppet.mpi).or_else(instance_of_other_thread);
    own.filter(|instance| instance.is_live()).unwrap_or(&STEPS)
}

fn instance_of_other_thread() -> Option<&'static Instance> {
    let running = Puppet::calling();
    // All puppets share OpenMP's threads.
    let in_parallel = running.and_then(|puppet| puppet.program()?.in_parallel);
    // SAFETY: any thread may call `omp_in_parallel`.
    let is_openmp_worker = in_parallel.is_some_and(|in_parallel| unsafe { in_parallel() } != 0);
    let creator = CREATOR.get().filter(|creator| creator.is_live() && !is_openmp_worker);
    creator.or(running.map(|puppet| &puppet.mpi))
}

/// A thread's start routine, through which `pthread_exit` and cancellation unwind.
type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

struct ThreadStart {
    routine: Routine,
    argument: *mut c_void,
    creator: &'static Instance,
}

/// `pthread_create`, whose thread is to use the MPI of `creator`.
pub(super) fn create_thread(call: &mut Invocation, creator: &'static Instance) -> c_int {
    unsafe extern "C-unwind" fn run(start: *mut ThreadStart) -> *mut c_void {
        // SAFETY: the box is this thread's, and holds what the program gave `pthread_create`.
        unsafe {
            let ThreadStart { routine, argument, creator } = take(start);
            CREATOR.set(Some(creator));
            routine(argument)
        }
    }
    unsafe fn take(start: *mut ThreadStart) -> ThreadStart {
        // SAFETY: `start` comes from `Box::into_raw`, and is taken only once.
        *unsafe { Box::from_raw(start) }
    }

    if !creator.is_live() || is_in_shared_pool(call.arguments[2]) {
        return call.forward();
    }
    // SAFETY: the third argument is the thread's routine.
    let routine = unsafe { std::mem::transmute::<usize, Routine>(call.arguments[2]) };
    let argument = call.arguments[3] as *mut c_void;
    let start = Box::into_raw(Box::new(ThreadStart { routine, argument, creator }));
    call.arguments[2..4].copy_from_slice(&[run as *const () as usize, start as usize]);
    let error = call.forward();
    if error != 0 {
        // SAFETY: no thread was started, so nothing else takes the box.
        unsafe { take(start) };
    }
    error
}

/// Whether `routine` is in a shared library whose threads work for whichever puppet is running.
fn is_in_shared_pool(routine: usize) -> bool {
    let pools = ["libgomp", "libomp.", "libiomp", "libtbb"];
    libraries::name_of(routine).is_some_and(|name| pools.iter().any(|pool| name.starts_with(pool)))
}
