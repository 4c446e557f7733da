//! Shares with members the large arrays that any item may read. A rank writes them once to a file in
//! memory, and each member maps that file, so an item pays only for the pages that it touches.

use crate::farm::capture::{Capture, CaptureMode};
use crate::value::ValueRef;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

/// Below this many bytes, copying an array is quicker than mapping it.
const LARGE: usize = 256 << 10;

fn is_large(capture: &Capture) -> bool {
    capture.mode == CaptureMode::Whole && !capture.holds_strings() && capture.bytes() >= LARGE
}

/// The bytes that an array takes in the file, with the padding that aligns the next one.
fn padded_bytes(capture: &Capture) -> usize {
    capture.bytes().next_multiple_of(size_of::<u64>())
}

/// Writes the large arrays among `captures` to a new file. Returns none if there are no such arrays
/// or the file cannot be made, and they are then sent to each member like any other.
pub(super) fn store(captures: &[Capture]) -> Option<OwnedFd> {
    if !captures.iter().any(is_large) {
        return None;
    }
    // SAFETY: the name is a C string, and nothing else owns the new file descriptor.
    let mut file = unsafe {
        let descriptor = libc::memfd_create(c"henson-arrays".as_ptr(), libc::MFD_CLOEXEC);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?
    };
    for capture in captures.iter().filter(|capture| is_large(capture)) {
        // SAFETY: a captured array is dense, and outlives its capture.
        file.write_all(unsafe { &*capture.elements().memory() }).ok()?;
        file.write_all(&[0; 8][..padded_bytes(capture) - capture.bytes()]).ok()?;
    }
    Some(file.into())
}

/// Marks the large arrays as sliced, so that only their descriptions are sent. Returns their numbers.
pub(super) fn leave_out(captures: &mut [Capture]) -> Vec<usize> {
    let numbers: Vec<_> = (0..captures.len()).filter(|&at| is_large(&captures[at])).collect();
    for &number in &numbers {
        captures[number].mode = CaptureMode::Sliced;
    }
    numbers
}

/// In a member: maps `file`, and points the captures with these `numbers` into it. The mapping is
/// private, so no other process sees what the member writes.
pub(super) fn map(file: &OwnedFd, numbers: &[usize], captures: &mut [Capture]) -> io::Result<()> {
    let size = numbers.iter().map(|&number| padded_bytes(&captures[number])).sum();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the system chooses a free address, and the file has this size. It is never unmapped.
    let start = unsafe {
        libc::mmap(std::ptr::null_mut(), size, access, libc::MAP_PRIVATE, file.as_raw_fd(), 0)
    };
    if start == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    let mut address = start as usize;
    for &number in numbers {
        let capture = &mut captures[number];
        capture.mode = CaptureMode::Whole;
        capture.value = ValueRef::Array(capture.elements().packed_at(address));
        address += padded_bytes(capture);
    }
    Ok(())
}
