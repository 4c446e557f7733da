//! The assignment that a rank sends to its member, and how the member runs it.

use super::attempts::{self, FailedAttempt};
use super::large;
use crate::diagnostics::status::{self, IDENTITY, LEVEL};
use crate::farm::copies::Copies;
use crate::farm::set_up::{self, ProcessSettings};
use crate::farm::task_run::TaskRun;
use crate::farm::{Task, capture};
use crate::ops::step::Depth;
use crate::ordered_output::Log;
use crate::process::parent::{self, Topic};
use crate::value::{Reader, Writer};
use crate::{exec, fatal, files, trace};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

pub(super) struct Assignment {
    pub bytes: Vec<u8>,
    /// The file with the large arrays, which the task's run holds open.
    pub arrays: Option<RawFd>,
}

/// What a member needs to know of its rank, beyond the command line that both have.
pub(crate) struct RankContext {
    pub task: usize,
    /// The number of the item's ranks.
    pub width: usize,
    /// Whether its first descriptor is the file with the large arrays.
    pub has_arrays: bool,
    pub group: String,
    pub rank: usize,
    pub level: u8,
    pub threads: usize,
    pub started: SystemTime,
    pub trace: Option<trace::RankTrace>,
}

impl RankContext {
    pub fn take(reader: &mut Reader) -> Self {
        Self {
            task: reader.take(),
            width: reader.take(),
            has_arrays: reader.take(),
            group: reader.take(),
            rank: reader.take(),
            level: reader.take(),
            threads: reader.take(),
            started: SystemTime::UNIX_EPOCH + Duration::from_nanos(reader.take()),
            trace: reader.take(),
        }
    }
}

impl TaskRun<'_> {
    /// Encodes a [`RankContext`], followed by the item and its values.
    pub(super) fn assignment(&self, item: i64, failed: &[FailedAttempt]) -> Assignment {
        let arrays = self.large_arrays.get_or_init(|| large::store(self.captures));
        let mut writer = Writer::default();
        let identity = IDENTITY.get().expect("set before statements");
        let started = status::started().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        writer.put(&self.task.number);
        writer.put(&(status::size() as usize));
        writer.put(&arrays.is_some());
        writer.put_bytes(identity.group.as_bytes());
        writer.put(&identity.rank);
        writer.put(&LEVEL.load(Relaxed));
        writer.put(&exec::pool::threads());
        writer.put(&(started.as_nanos() as u64));
        writer.put(&trace::of_this_rank());

        writer.put(&item);
        writer.put(&files::current_key());
        writer.put(&self.depth.calls);
        writer.put(&set_up::current());
        attempts::put(failed, &mut writer);
        let mut captures = self.captures.to_vec();
        writer.put(&arrays.as_ref().map_or_else(Vec::new, |_| large::leave_out(&mut captures)));
        Copies::put(&captures, &mut writer);
        capture::put_parts(self.captures, &self.parts(item..item + 1), &mut writer);
        Assignment { bytes: writer.bytes, arrays: arrays.as_ref().map(AsRawFd::as_raw_fd) }
    }
}

/// Runs, in a member, the item that follows the context, and reports to the rank. Returns true if
/// the item has succeeded.
pub(crate) fn run_assignment(
    task: &'static Task,
    assignment: &mut Reader,
    arrays: Option<OwnedFd>,
) -> bool {
    let item = assignment.take();
    let key = assignment.take();
    let depth = Depth { calls: assignment.take(), is_in_item: true, is_caught: false };
    if let Some(settings) = assignment.take::<Option<ProcessSettings>>() {
        settings.install();
    }
    attempts::take(assignment);
    let mapped: Vec<usize> = assignment.take();
    let mut copies = Copies::take(assignment);
    if let Some(Err(error)) = arrays.map(|file| large::map(&file, &mapped, &mut copies.captures)) {
        fatal::die(format_args!("cannot map its arrays: {error}"));
    }
    // SAFETY: the arrays were just allocated and no item runs yet, so nothing else uses them.
    unsafe { capture::take_parts(&copies.captures, assignment) };
    let task_run = TaskRun::new(task, &copies.captures, depth, None);

    let mut log = Log::default();
    let mut report = Writer::default();
    // The rank hears of each file as it is used, so none is left to collect.
    let (outcome, _) =
        files::collect(key, true, || log.capture_all_but_text(|| task_run.in_this_process(item)));
    report.put(&outcome);
    for puppet in task.members().puppets {
        report.put(&(puppet.total_time().as_nanos() as u64));
    }
    task_run.put_report(&log, &mut report);
    parent::tell(Topic::Report, &report.bytes);
    outcome.is_ok()
}
