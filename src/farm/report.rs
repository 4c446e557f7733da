//! Encodes and replays a report: the text that some items have printed, the operands of their
//! reductions, and the elements that they have written.

use super::TaskOp;
use super::capture::{self, Part};
use super::task_run::TaskRun;
use crate::diagnostics::failure::Outcome;
use crate::ordered_output::{self, Log, Printed, Sink};
use crate::output::Stream;
use crate::value::{Reader, Writer};

impl TaskRun<'_> {
    pub(super) fn put_report(&self, log: &Log, writer: &mut Writer) {
        self.put_writes(log, writer);
        log.text.put(writer);
        self.put_folds(log, writer);
    }

    pub(super) fn put_writes(&self, log: &Log, writer: &mut Writer) {
        let mut parts: Vec<Part> = Vec::new();
        for (number, array) in
            self.captures.iter().enumerate().filter(|(_, array)| array.is_written)
        {
            let whole = array.addresses(0..array.length());
            let index =
                |at: usize| (at.clamp(whole.start, whole.end) - whole.start) / array.element_size();
            parts.extend(
                log.writes.iter().map(|write| (number, index(write.start)..index(write.end))),
            );
        }
        capture::merge(&mut parts);
        capture::put_parts(self.captures, &parts, writer);
    }

    pub(super) fn put_folds(&self, log: &Log, writer: &mut Writer) {
        writer.put(&log.folds.len());
        for fold in &log.folds {
            let number = self.task.folds.iter().position(|number| *number == fold.number);
            writer.put(&(number.expect("a task lists its reductions") as u32));
            if !log.text.is_empty() {
                writer.put(&fold.position);
            }
            fold.put_operand(writer);
        }
    }

    /// Does on this thread what the reported items did.
    pub(super) fn replay(&self, reader: &mut Reader) -> Outcome {
        self.replay_with(reader, ordered_output::write_to)
    }

    /// As [`Self::replay`], but their text goes to `print`.
    pub(super) fn replay_with(
        &self,
        reader: &mut Reader,
        print: impl Fn(Stream, &[u8]),
    ) -> Outcome {
        // SAFETY: the schedule gives these elements to the reported items alone, so nothing else
        // uses them.
        for (number, range) in unsafe { capture::take_parts(self.captures, reader) } {
            if self.captures[number].is_watched {
                Sink::current().note_write(self.captures[number].addresses(range));
            }
        }
        let text = Printed::take(reader);
        let mut written = 0;
        for _ in 0..reader.take::<usize>() {
            let number = reader.take::<u32>() as usize;
            if !text.all().is_empty() {
                let position = reader.take();
                text.read(std::mem::replace(&mut written, position)..position, &print);
            }
            self.call(TaskOp::Fold(number, reader))?;
        }
        text.read(written..text.all().end, &print);
        Ok(())
    }
}
