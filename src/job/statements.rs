//! What a process needs before and around its statements, whether it is a rank or a member.

use super::options::Options;
use super::workflow::Workflow;
use crate::diagnostics::failure::{Failure, Outcome};
use crate::exec::speculation::KEEP_GOING;
use crate::exec::unwind::abort_on_panic;
use crate::host::crash;
use crate::host::puppet::{SHARED_NAMES, TIMED};
use crate::store::Names;
use crate::system::stack::{self, GuardedStack};
use crate::{farm, fatal, journal, ops, ordered_output, output, params};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

static WORKFLOW: OnceLock<&Workflow> = OnceLock::new();

/// Makes this process ready for statements.
pub(super) fn prepare(workflow: &'static Workflow, options: Options) {
    if let Some(journal) = options.journal.as_deref() {
        journal::start_watching(journal, options.trace.as_deref());
    }
    params::install(workflow.params, options.params);
    ops::step::FLUSH.get_or_init(|| workflow.flush_steps);
    output::WRITE_ROWS.get_or_init(|| ops::record::write_rows);
    KEEP_GOING.store(options.keep_going, Relaxed);
    farm::items::NEEDS_SLOW_PATH.fetch_or(options.keep_going, Relaxed);
    SHARED_NAMES.store(Box::leak(Box::new(Names::new(workflow.slots))), Relaxed);
    TIMED.store(options.show_times || workflow.times_puppets, Relaxed);
    #[cfg(feature = "mpi")]
    crate::comm::instance::buffer::HAS_ONE_USER.store(
        workflow.puppets.iter().filter(|puppet| puppet.attaches_buffer()).count() == 1,
        Relaxed,
    );
    WORKFLOW.get_or_init(|| workflow);
    ordered_output::ON_FATAL_FAILURE.get_or_init(|| {
        |failure| {
            let failure = failure.clone();
            fatal::end_soon(move || end_with(&failure));
        }
    });
    ops::step::capture_step_panics();
    crash::install_handlers(workflow.puppets, workflow.has_children());
}

/// Calls `run` on a stack as large as a worker thread's, so that a step has the same room on the
/// main thread.
pub(super) fn on_large_stack<T>(run: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    GuardedStack::new(stack::default_size())
        .and_then(|stack| corosensei::on_stack(stack, || abort_on_panic(run)))
}

/// Ends the job with a failure that nothing has caught.
pub(super) fn end_with(failure: &Failure) -> ! {
    // Two threads may arrive with the same failure. The second blocks here until the process ends.
    static FIRST: Mutex<()> = Mutex::new(());
    let _first = FIRST.lock();
    journal::close_after_failure();
    drop(ops::record::close());
    fatal::report(failure);
    // The alarm ends the process if a step that is still running never releases a file's lock.
    crate::system::signals::set_alarm(60, libc::SIG_DFL);
    // Suspended puppets are left as they are: their destructors might wait for other ranks.
    WORKFLOW.get().iter().flat_map(|workflow| workflow.puppets).for_each(|puppet| puppet.flush());
    ops::step::flush();
    fatal::abort(1)
}
