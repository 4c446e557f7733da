//! One run of a task, whose items the journal may record or replay.

use super::capture::{self, Capture, CaptureMode, Part};
use super::failed::FailedItems;
use super::{Task, TaskKind, TaskOp};
use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status;
use crate::exec::speculation::KEEP_GOING;
use crate::journal::{self, Entry, Event, Key};
use crate::ops::step::Depth;
use crate::ops::table::RowId;
use crate::ordered_output::{self, Log};
use crate::value::{Reader, Writer};
use std::cell::OnceCell;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) struct TaskRun<'a> {
    pub task: &'static Task,
    pub captures: &'a [Capture],
    pub depth: Depth,
    /// The key of the whole fan, from which each item's key is made, if the journal records its
    /// items.
    pub key: Option<Key>,
    /// The fan's key in a journal of format 1, if that differs and there are earlier records.
    pub former_key: Option<Key>,
    pub failed: FailedItems,
    /// The file with the large arrays that members map. It is made when the first member starts.
    pub large_arrays: OnceLock<Option<OwnedFd>>,
}

impl<'a> TaskRun<'a> {
    pub(super) fn new(
        task: &'static Task,
        captures: &'a [Capture],
        depth: Depth,
        key: Option<Key>,
    ) -> Self {
        Self {
            task,
            captures,
            depth,
            key,
            former_key: None,
            failed: FailedItems::default(),
            large_arrays: OnceLock::new(),
        }
    }

    /// Sets up one run, and gives the outcome of all its `items`.
    pub(super) fn with(
        task: &'static Task,
        depth: Depth,
        captures: &[Capture],
        items: u64,
        run: impl FnOnce(&TaskRun) -> Outcome,
    ) -> Outcome {
        let mut task_run = TaskRun::new(task, captures, depth, None);
        task_run.depth.is_caught =
            ordered_output::is_caught() || (task_run.is_fan() && KEEP_GOING.load(Relaxed));
        let watched: Vec<_>;
        if task_run.is_fan() && !depth.is_in_item && journal::is_open() {
            let watch = |array: &Capture| Capture { is_watched: array.is_written, ..*array };
            watched = captures.iter().map(watch).collect();
            let [code, former] = task.code;
            task_run.former_key =
                (former != code && journal::has_entries()).then(|| task_run.fan_key(former));
            task_run.key = Some(task_run.fan_key(code));
            task_run.captures = &watched;
            task_run.depth.is_in_item = true;
            journal::begin_fan(items);
            task_run.note(Event::Fan, items as i64);
        }
        run(&task_run).and(task_run.failed.outcome())
    }

    fn is_fan(&self) -> bool {
        matches!(self.task.kind, TaskKind::Fan { .. } | TaskKind::Ensemble(_))
    }

    pub(super) fn call(&self, op: TaskOp) -> Outcome {
        // SAFETY: whoever makes a run pairs a task with the live captures that it was generated
        // for.
        unsafe { (self.task.run)(self.captures, self.depth, op) }
    }

    /// Runs `range` on this thread.
    pub(super) fn items(&self, mut range: Range<i64>) -> Outcome {
        if self.key.is_none() && !(self.is_fan() && KEEP_GOING.load(Relaxed)) {
            return self.call(TaskOp::Items(range));
        }
        let run = |item| self.naming_case(item, self.call(TaskOp::Items(item..item + 1)));
        range.try_for_each(|item| self.item(item, 1, || run(item)))
    }

    /// The ids of the rows, if the items are a table's. Another rank has only those of its own items.
    pub(super) fn row_ids(&self) -> &[u64] {
        let Some(ids) = self.task.row_ids.map(|number| &self.captures[number]) else { return &[] };
        // SAFETY: the generator has named a capture that is an array of this type, and outlives the run.
        unsafe { &*std::ptr::from_ref(ids.get_array::<u64>().items()) }
    }

    /// Puts the first text in a table's row before its failure, since people know their cases by name.
    pub(super) fn naming_case(&self, item: i64, outcome: Outcome) -> Outcome {
        outcome.map_err(|failure| {
            let parts =
                if self.task.row_ids.is_some() { self.reach(item..item + 1) } else { Vec::new() };
            let mut cells = parts.iter().filter(|(_, range)| range.start == item as usize);
            match cells.find_map(|(number, range)| self.captures[*number].string(range.start)) {
                Some(name) => failure.within(format_args!("case `{name}`")),
                None => failure,
            }
        })
    }

    /// Runs an item of `width` ranks and records it, unless the journal has it.
    pub(super) fn item(&self, item: i64, width: usize, run: impl FnOnce() -> Outcome) -> Outcome {
        self.failed.run(item, || match self.item_key(item, width) {
            None => run(),
            Some(key) => match self.find_record(key, item, width) {
                Some(entry) => self.noting_end(item, Event::Reused, self.replay_record(entry)),
                None => self.record(item, key, run),
            },
        })
    }

    /// Whether the journal says how this item ends.
    #[cfg(feature = "mpi")]
    pub(super) fn is_recorded(&self, item: i64, width: usize) -> bool {
        journal::has_entries()
            && self
                .item_key(item, width)
                .and_then(|key| self.find_record(key, item, width))
                .is_some()
    }

    /// Whether a rank that runs this for a leader reports the files that it has used. It does if it
    /// records no item itself.
    #[cfg(feature = "mpi")]
    pub(super) fn reports_files(&self) -> bool {
        crate::files::is_watching() && self.key.is_none()
    }

    /// Finds an item's record. An item that ended an earlier run is tried again, except under
    /// `--keep-going` if it is not isolated, since it would end this run too.
    fn find_record(&self, key: Key, item: i64, width: usize) -> Option<&'static Entry> {
        let is_left_out = KEEP_GOING.load(Relaxed) && !self.is_isolated();
        let former = || self.former_key.map(|fan| self.key_within(fan, item, width));
        journal::recall(key, former).filter(|entry| entry.is_finished() || is_left_out)
    }

    fn replay_record(&self, entry: &Entry) -> Outcome {
        let content = entry.read();
        if !entry.is_finished() {
            let cause = String::from_utf8_lossy(&content);
            bail!("it was left out, since it ended an earlier run: {cause}");
        }
        journal::reuse(entry);
        self.replay_with(&mut Reader::new(&content, None), |stream, text| {
            content.stream(text, |piece| ordered_output::write_to(stream, piece));
        })
    }

    fn note(&self, event: Event, number: i64) {
        self.key.inspect(|&fan| journal::note(event, fan, number));
    }

    /// Notes that `item` has ended with `success`, or why not. One that SIGTERM has stopped has not failed.
    fn noting_end(&self, item: i64, success: Event, outcome: Outcome) -> Outcome {
        match &outcome {
            Ok(()) => self.note(success, item),
            Err(_) if status::TERMINATING.load(Relaxed) => {}
            Err(failure) => self.note(Event::Failed(&failure.to_string()), item),
        }
        outcome
    }

    pub(super) fn record(&self, item: i64, key: Key, run: impl FnOnce() -> Outcome) -> Outcome {
        self.note(Event::Start, item);
        let run = || {
            run().and_then(|()| fail_if_terminating())?;
            if self.task.is_global {
                crate::ops::step::flush();
            }
            Ok(())
        };
        let fan = self.key.expect("an item has a key only if its fan has one");
        let footprint = OnceCell::new();
        let watch = || {
            journal::watch(fan, key, self.task.is_global, run).map(|found| _ = footprint.set(found))
        };
        let outcome = Log::echo(watch, |log| {
            let footprint = footprint.get().expect("the item has succeeded");
            // The text may be too long for memory, so it is not put into a writer.
            let mut before = Writer::default();
            self.put_writes(log, &mut before);
            log.text.put_head(&mut before);
            let mut after = Writer::default();
            self.put_folds(log, &mut after);
            journal::append(key, footprint, &before.bytes, log, &after.bytes);
        });
        self.noting_end(item, Event::Done, outcome)
    }

    fn fan_key(&self, code: u128) -> Key {
        let mut writer = Writer::borrowing();
        writer.put(&code);
        self.task.params.iter().for_each(|&param| writer.put(&crate::params::text(param)));
        if let TaskKind::Fan { .. } = self.task.kind {
            writer.put(&(status::rank()..status::size()));
        }
        for value in self.captures {
            match value.mode {
                CaptureMode::Value => writer.put(&value.word()),
                CaptureMode::Measured => writer.put(&value.length()),
                CaptureMode::Whole => {
                    writer.put(&value.length());
                    value.put_part(0..value.length(), &mut writer);
                }
                CaptureMode::Sliced | CaptureMode::Reduced => {}
            }
        }
        // SAFETY: the writer borrows only from the captures, which outlive this run.
        let key = unsafe { writer.digest() };
        // A fan that runs again on the same values must have its effects again.
        if self.task.is_global { key.wrapping_add(journal::count_run(key)) } else { key }
    }

    pub(super) fn item_key(&self, item: i64, width: usize) -> Option<Key> {
        self.key.map(|fan| self.key_within(fan, item, width))
    }

    fn key_within(&self, fan: Key, item: i64, width: usize) -> Key {
        let mut writer = Writer::borrowing();
        writer.put(&fan);
        let parts = self.reach(item..item + 1);
        if let Some(ids) = self.task.row_ids {
            // A row is known by its cells, so it is found again when others are added or removed.
            writer.put(&width);
            writer.put(&RowId(self.row_ids()[item as usize]).earlier_copies());
            for (number, range) in parts.into_iter().filter(|(number, _)| *number != ids) {
                writer.put(&range.len());
                self.captures[number].put_part(range, &mut writer);
            }
        } else {
            writer.put(&item);
            writer.put(&width);
            capture::put_parts(self.captures, &parts, &mut writer);
        }
        // SAFETY: the writer borrows only from the captures, which outlive this run.
        unsafe { writer.digest() }
    }

    /// The parts of arrays that another process must be sent in order to run `items`.
    pub(super) fn parts(&self, items: Range<i64>) -> Vec<Part> {
        let mut parts = self.reach(items);
        parts.retain(|(number, range)| !self.captures[*number].is_blank(range.clone()));
        parts
    }

    /// The parts of sliced arrays that `items` may use. Each bound is monotonic in the index, so
    /// the first and the last item give the whole range.
    pub(super) fn reach(&self, items: Range<i64>) -> Vec<Part> {
        let sliced = self.captures.iter().enumerate().filter(|(_, array)| array.is_sliced());
        if items.is_empty() || sliced.clone().next().is_none() {
            return Vec::new();
        }
        let mut first = Vec::new();
        let mut last = Vec::new();
        let listed = self.call(TaskOp::Reach(items.start, &mut first));
        if listed.and_then(|()| self.call(TaskOp::Reach(items.end - 1, &mut last))).is_err() {
            return sliced.map(|(number, array)| (number, 0..array.length())).collect();
        }
        let span = |((number, a), (_, b)): ((usize, Range<i64>), (usize, Range<i64>))| {
            let inside = |index: i64| (index.max(0) as usize).min(self.captures[number].length());
            (number, inside(a.start.min(b.start))..inside(a.end.max(b.end)))
        };
        let mut parts = first.into_iter().zip(last).map(span).collect();
        capture::merge(&mut parts);
        parts
    }
}

/// Fails after SIGTERM: a puppet that was told to stop has left only part of a result.
pub(super) fn fail_if_terminating() -> Outcome {
    if status::TERMINATING.load(Relaxed) {
        bail!("stopped early by SIGTERM");
    }
    Ok(())
}
