//! OpenMP's threads, which puppets share. `henson-build/glue/gcc/openmp.h` calls these around each region.

use super::floating::FloatEnvironment;
use super::puppet::Puppet;

/// One thread's state for one puppet. It is all zeros until the thread first works for that puppet.
#[repr(C)]
struct ThreadState {
    puppet: Option<&'static Puppet>,
    /// Which of the puppet's fresh starts it belongs to.
    start: u64,
    floating: FloatEnvironment,
}

const _: () = assert!(size_of::<ThreadState>() <= 4 * size_of::<usize>());

#[unsafe(no_mangle)]
extern "C" fn henson_region_begins(master: &mut ThreadState) {
    let puppet = Puppet::calling();
    let start = puppet.map_or(0, Puppet::fresh_starts);
    *master = ThreadState { puppet, start, floating: FloatEnvironment::current() };
}

/// Makes a pooled thread look like a new one after a fresh start: it gets its master's
/// floating-point state, and the initial values of its thread-local data.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_worker_enters(own: *mut ThreadState, master: &ThreadState) {
    // SAFETY: the glue passes this thread's own state. `reset_thread` overwrites that state, so no
    // reference to it is held across the call.
    unsafe {
        if (*own).puppet.is_none() || (*own).start != master.start {
            (*own).puppet.inspect(|puppet| puppet.reset_thread());
            own.write(ThreadState { ..*master });
        }
        (*own).floating.install();
    }
}

#[unsafe(no_mangle)]
extern "C" fn henson_worker_leaves(own: &mut ThreadState) {
    own.floating = FloatEnvironment::INITIAL.install();
}
