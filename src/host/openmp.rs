//! OpenMP's threads, which puppets share. `henson-build/glue/openmp.h` calls these around each region.

use super::floating::Environment;
use super::puppet::Puppet;

/// What one thread has for one puppet. It is all zeros until the thread first works for that.
#[repr(C)]
struct ThreadState {
    puppet: Option<&'static Puppet>,
    /// Which of the puppet's fresh starts it belongs to.
    start: u64,
    floating: Environment,
}

const _: () = assert!(size_of::<ThreadState>() <= 4 * size_of::<usize>());

#[unsafe(no_mangle)]
extern "C" fn henson_region_begins(master: &mut ThreadState) {
    let puppet = Puppet::calling();
    let start = puppet.map_or(0, Puppet::fresh_starts);
    *master = ThreadState { puppet, start, floating: Environment::current() };
}

/// A new thread would have its master's floating-point state, and the first values of its own data.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_worker_enters(own: *mut ThreadState, master: &ThreadState) {
    // SAFETY: the glue passes this thread's own state. That is among the data that is reset, so no
    // reference to it is held meanwhile.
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
    own.floating = Environment::INITIAL.install();
}
