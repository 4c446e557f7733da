//! What some items have left, as bytes: their text, their operands and the elements that they wrote.

use super::TaskOp;
use super::capture::{self, Part};
use super::work::Work;
use crate::diagnostics::failure::Outcome;
use crate::ordered_output::{self, Log, Printed, Sink};
use crate::value::{Reader, Writer};

impl Work<'_> {
    pub(super) fn put_report(&self, log: &Log, writer: &mut Writer) {
        let mut parts: Vec<Part> = Vec::new();
        for (number, array) in self.cargo.iter().enumerate().filter(|(_, array)| array.is_written) {
            let whole = array.addresses(0..array.length());
            let index =
                |at: usize| (at.clamp(whole.start, whole.end) - whole.start) / array.element_size();
            parts.extend(
                log.writes.iter().map(|write| (number, index(write.start)..index(write.end))),
            );
        }
        capture::merge(&mut parts);
        capture::put_parts(self.cargo, &parts, writer);

        log.text.put(writer);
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
        // SAFETY: those items had these elements to themselves.
        for (number, range) in unsafe { capture::take_parts(self.cargo, reader) } {
            if self.cargo[number].is_watched {
                Sink::current().note_write(self.cargo[number].addresses(range));
            }
        }
        let (text, mut written) = (Printed::take(reader), 0);
        for _ in 0..reader.take::<usize>() {
            let number = reader.take::<u32>() as usize;
            if !text.all().is_empty() {
                let position = reader.take();
                text.read(
                    std::mem::replace(&mut written, position)..position,
                    ordered_output::write_to,
                );
            }
            self.ask(TaskOp::Fold(number, reader))?;
        }
        text.read(written..text.all().end, ordered_output::write_to);
        Ok(())
    }
}
