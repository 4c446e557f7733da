//! A task's captures in another process. What all items share is sent once, and each array gets
//! memory of its own there.

use super::capture::{self, Capture, CaptureMode};
use crate::fatal;
use crate::ops::array::zeros;
use crate::value::{Ptr, Reader, ValueRef, Writer};
use std::any::Any;

pub(super) struct Copies {
    pub captures: Vec<Capture>,
    _memory: Vec<Box<dyn Any>>,
}

impl Copies {
    /// Writes the description of each capture, and the elements of the arrays that any item may read.
    pub fn put(captures: &[Capture], writer: &mut Writer) {
        writer.put(&captures.len());
        let mut parts = Vec::new();
        for (number, capture) in captures.iter().enumerate() {
            writer.put(&(capture.mode as u8));
            writer.put(&capture.is_written);
            match capture.mode {
                // The variable's address would mean nothing there.
                CaptureMode::Reduced => ValueRef::<1>::scalar(Ptr(0)).describe(writer),
                _ => capture.value.describe(writer),
            }
            if capture.mode == CaptureMode::Whole && !capture.is_blank(0..capture.length()) {
                parts.push((number, 0..capture.length()));
            }
        }
        capture::put_parts(captures, &parts, writer);
    }

    /// Reads what [`Self::put`] wrote.
    pub fn take(reader: &mut Reader) -> Self {
        let count: usize = reader.take();
        let mut captures: Vec<_> = (0..count).map(|_| read_capture(reader)).collect();
        let _memory = captures.iter_mut().filter_map(allocate).collect();
        // SAFETY: the memory is new, so nothing else uses it.
        unsafe { capture::take_parts(&captures, reader) };
        Self { captures, _memory }
    }
}

/// Reads a capture's description. An array has no memory yet.
fn read_capture(reader: &mut Reader) -> Capture {
    use CaptureMode::*;
    let mode = [Value, Whole, Sliced, Measured, Reduced][usize::from(reader.take::<u8>())];
    let is_written = reader.take();
    let value = ValueRef::read_description(reader).expect("a capture has a value");
    Capture { mode, value, is_written, is_watched: is_written }
}

/// Gives an array zeroed memory, and returns its owner. The array gets its full length, so that indices
/// mean the same in both processes, but only the pages that are touched take any room.
fn allocate(capture: &mut Capture) -> Option<Box<dyn Any>> {
    fn erased<T: 'static>(mut items: Vec<T>) -> (usize, Box<dyn Any>) {
        (items.as_mut_ptr() as usize, Box::new(items))
    }
    let holds_strings = capture.holds_strings();
    let ValueRef::Array(array) = &mut capture.value else { return None };
    let (address, memory) = if holds_strings {
        erased(vec![String::new(); array.count()])
    } else if let Ok(words) = zeros::<u64>(array.bytes().div_ceil(size_of::<u64>()) as i64) {
        erased(words)
    } else {
        let count = array.count();
        fatal::die(format_args!("there is not enough memory for an array of {count} elements"))
    };
    array.address = address;
    Some(memory)
}
