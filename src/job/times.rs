//! The report of `-t`: each group's and puppet's largest time over its ranks.

use super::workflow::Group;
use crate::comm::{Combine, combine};
use crate::diagnostics::status;
use crate::host::builtin::clock;
use crate::ordered_output;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

struct Times {
    group: &'static Group,
    start_up: i64,
    verbose: bool,
}

static TIMES: OnceLock<Times> = OnceLock::new();
static EVERY_PASS: AtomicBool = AtomicBool::new(false);

fn elapsed() -> i64 {
    status::launched().elapsed().unwrap_or_default().as_nanos() as i64
}

pub(super) fn start(group: &'static Group, every_pass: bool, verbose: bool) {
    TIMES.get_or_init(|| Times { group, start_up: elapsed(), verbose });
    EVERY_PASS.store(every_pass, Relaxed);
}

/// Counts a pass of a group's outermost loop.
#[inline(always)]
pub fn begin_pass() {
    status::next_pass();
}

/// Ends a pass of a group's outermost loop, and reports the times if `--every-iteration` asks.
#[inline(always)]
pub fn end_pass() {
    if EVERY_PASS.load(Relaxed) {
        report_pass(status::pass() - 1);
    }
}

/// Reports the times at the end of a group. Collective over the group.
pub(super) fn report() {
    #[cfg(feature = "mpi")]
    TIMES.get().inspect(|_| crate::stall::meet());
    report_pass(status::pass());
}

#[cold]
fn report_pass(pass: u64) {
    let Some(Times { group, start_up, verbose }) = TIMES.get() else { return };
    let mut puppets = group.puppets.to_vec();
    puppets.sort_by_key(|puppet| puppet.name());
    let own: Vec<_> = puppets.iter().map(|puppet| puppet.total_time().as_nanos() as i64).collect();
    let total = elapsed();
    let in_puppets = own.iter().sum::<i64>();
    let mut times =
        [&[*start_up, (total - in_puppets - start_up).max(0), in_puppets, total], &own[..]]
            .concat();
    if *verbose {
        for (puppet, &time) in puppets.iter().zip(&own) {
            ordered_output::print(format_args!(
                "[{}]: {} took {}\n",
                status::rank(),
                puppet.name(),
                clock(time as u64)
            ));
        }
    }
    combine(Combine::Max, &mut times);
    if status::rank() != 0 {
        return;
    }
    let shown: Vec<_> = times
        .iter()
        .map(|&time| format!("{} ({:.2})", clock(time as u64), time as f64 / 1e9))
        .collect();
    let name = if group.name.is_empty() { "run" } else { group.name };
    let mut text = format!("Max times (iter={pass}) for group {name}:\n");
    text += &format!(
        "  init = {}, other = {}; puppet = {}; total = {}\n",
        shown[0], shown[1], shown[2], shown[3]
    );
    for (puppet, time) in puppets.iter().zip(&shown[4..]) {
        text += &format!(
            "  Max time (iter={pass}) for {:<12} in group {name}: {time}\n",
            puppet.name()
        );
    }
    ordered_output::print(format_args!("{text}"));
}
