//! A task's captures in another process: what all its items share is sent once, and gets memory there.

use super::capture::{self, Capture, CaptureMode};
use crate::fatal;
use crate::ops::array::zeros;
use crate::value::{Kind, Reader, Writer};
use std::any::Any;

pub(super) struct Copies {
    pub captures: Vec<Capture>,
    _memory: Vec<Box<dyn Any>>,
}

impl Copies {
    /// Writes the scalars, the arrays that any item may read, and the lengths of the others.
    pub fn put(captures: &[Capture], writer: &mut Writer) {
        writer.put(&captures.len());
        let mut parts = Vec::new();
        for (number, value) in captures.iter().enumerate() {
            writer.put(&(value.mode as u8));
            writer.put(&(value.kind as i32));
            writer.put(&value.is_written);
            writer.put(&if value.mode == CaptureMode::Value {
                value.word
            } else {
                value.length as u64
            });
            let is_needed = value.mode == CaptureMode::Whole && !value.is_blank(0..value.length);
            parts.extend(is_needed.then_some((number, 0..value.length)));
        }
        capture::put_parts(captures, &parts, writer);
    }

    pub fn take(reader: &mut Reader) -> Self {
        let mut captures: Vec<_> = (0..reader.take::<usize>()).map(|_| take_one(reader)).collect();
        let _memory = captures.iter_mut().filter_map(allocate).collect();
        // SAFETY: the memory is new, so nothing else uses it.
        unsafe { capture::take_parts(&captures, reader) };
        Self { captures, _memory }
    }
}

/// An array has no memory yet.
fn take_one(reader: &mut Reader) -> Capture {
    use CaptureMode::*;
    let mode = [Value, Whole, Sliced, Measured, Reduced][usize::from(reader.take::<u8>())];
    let (kind, is_written, word) = (Kind::from_code(reader.take()), reader.take(), reader.take());
    let (word, length) = if mode == Value { (word, 0) } else { (0, word as usize) };
    Capture { mode, kind, word, length, is_written, is_watched: is_written }
}

/// Gives an array its full length, so that indices mean the same. Only the pages that are used take memory.
fn allocate(array: &mut Capture) -> Option<Box<dyn Any>> {
    fn hold<T: 'static>(mut items: Vec<T>) -> (u64, Box<dyn Any>) {
        (items.as_mut_ptr() as u64, Box::new(items))
    }
    let (address, memory) = match (array.mode, array.kind) {
        (CaptureMode::Value | CaptureMode::Reduced, _) => return None,
        (_, Kind::Str) => hold(vec![String::new(); array.length]),
        _ => match zeros::<u64>(array.bytes().div_ceil(8) as i64) {
            Ok(words) => hold(words),
            Err(_) => fatal::die(format_args!(
                "there is not enough memory for an array of {} elements",
                array.length
            )),
        },
    };
    array.word = address;
    Some(memory)
}
