//! What a member's process is told, and how it runs its item.

use super::attempts::{self, Failed};
use super::large;
use crate::diagnostics::status::{self, LEVEL, PLACE};
use crate::farm::copies::Copies;
use crate::farm::set_up::{self, SetUp};
use crate::farm::work::Work;
use crate::farm::{Task, capture};
use crate::ops::step::Depth;
use crate::ordered_output::Log;
use crate::process::parent::{self, Topic};
use crate::value::{Reader, Writer};
use crate::{exec, fatal, files, trace};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

pub(super) struct Order {
    pub bytes: Vec<u8>,
    /// The file with the large arrays, which the work holds open.
    pub arrays: Option<RawFd>,
}

/// What the process needs to know of its rank, beyond the command line that both have.
pub(crate) struct Context {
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

impl Context {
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

impl Work<'_> {
    /// A [`Context`], and then the item.
    pub(super) fn order(&self, item: i64, failed: &[Failed]) -> Order {
        let arrays = self.large_arrays.get_or_init(|| large::store(self.cargo));
        let (mut writer, place) = (Writer::default(), PLACE.get().expect("set before statements"));
        let started = status::started().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        writer.put(&self.task.number);
        writer.put(&(status::size() as usize));
        writer.put(&arrays.is_some());
        writer.put_bytes(place.group.as_bytes());
        writer.put(&place.rank);
        writer.put(&LEVEL.load(Relaxed));
        writer.put(&exec::pool::threads());
        writer.put(&(started.as_nanos() as u64));
        writer.put(&trace::of_this_rank());

        writer.put(&item);
        writer.put(&self.depth.calls);
        writer.put(&set_up::current());
        attempts::put(failed, &mut writer);
        let mut cargo = self.cargo.to_vec();
        writer.put(&arrays.as_ref().map_or_else(Vec::new, |_| large::leave_out(&mut cargo)));
        Copies::put(&cargo, &mut writer);
        capture::put_parts(self.cargo, &self.parts(item..item + 1), &mut writer);
        Order { bytes: writer.bytes, arrays: arrays.as_ref().map(AsRawFd::as_raw_fd) }
    }
}

/// In a member's process: runs the item that follows the context, and reports. True if it has succeeded.
pub(crate) fn obey(task: &'static Task, order: &mut Reader, arrays: Option<OwnedFd>) -> bool {
    let (item, depth) =
        (order.take(), Depth { calls: order.take(), is_in_item: true, is_caught: false });
    order.take::<Option<SetUp>>().into_iter().for_each(SetUp::install);
    attempts::take(order);
    let (mapped, mut copies): (Vec<usize>, _) = (order.take(), Copies::take(order));
    if let Some(Err(error)) = arrays.map(|file| large::map(&file, &mapped, &mut copies.captures)) {
        fatal::die(format_args!("cannot map its arrays: {error}"));
    }
    // SAFETY: the memory is new, and nothing runs yet.
    unsafe { capture::take_parts(&copies.captures, order) };
    let work = Work::new(task, &copies.captures, depth, None);

    let (mut log, mut report) = (Log::default(), Writer::default());
    let outcome = log.capture_all_but_text(|| work.in_this_process(item));
    files::note_libraries();
    report.put(&outcome);
    for puppet in task.members().puppets {
        report.put(&(puppet.total_time().as_nanos() as u64));
    }
    work.put_report(&log, &mut report);
    parent::tell(Topic::Report, &report.bytes);
    outcome.is_ok()
}
