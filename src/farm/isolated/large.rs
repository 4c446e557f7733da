//! The large arrays that any item may read. A rank puts them in one file in memory, which each of its
//! members maps, so an item pays only for the pages that it touches.

use crate::farm::capture::{Capture, CaptureMode};
use crate::value::{Kind, Writer};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

/// A smaller array is copied sooner than it is mapped.
const LARGE: usize = 256 << 10;

fn is_large(array: &Capture) -> bool {
    array.mode == CaptureMode::Whole && array.kind != Kind::Str && array.bytes() >= LARGE
}

/// The bytes that `array` takes in the file, in which the next one is aligned for any element.
fn room(array: &Capture) -> usize {
    array.bytes().next_multiple_of(size_of::<u64>())
}

/// The file for `captures`. None if it has no such array, or if the system gives no file.
pub(super) fn store(captures: &[Capture]) -> Option<OwnedFd> {
    captures.iter().any(is_large).then_some(())?;
    // SAFETY: a C string, and a descriptor that is new.
    let mut file = unsafe {
        let descriptor = libc::memfd_create(c"henson-arrays".as_ptr(), libc::MFD_CLOEXEC);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?
    };
    for array in captures.iter().filter(|array| is_large(array)) {
        let mut writer = Writer::borrowing();
        array.put_part(0..array.length, &mut writer);
        // SAFETY: the captures outlive this call.
        let bytes = unsafe { &*writer.bulk?.pop()? };
        file.write_all(bytes)
            .and_then(|()| file.write_all(&[0; 8][..room(array) - bytes.len()]))
            .ok()?;
    }
    Some(file.into())
}

/// Takes the arrays that are in the file out of `captures`, all but their lengths, and gives their numbers.
pub(super) fn leave_out(captures: &mut [Capture]) -> Vec<usize> {
    let large = captures.iter_mut().enumerate().filter(|(_, array)| is_large(array));
    large.map(|(number, array)| (array.mode = CaptureMode::Sliced, number).1).collect()
}

/// In a member: puts those arrays back. What it writes to them stays its own.
pub(super) fn map(file: &OwnedFd, numbers: &[usize], captures: &mut [Capture]) -> io::Result<()> {
    let size = numbers.iter().map(|&number| room(&captures[number])).sum();
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE);
    // SAFETY: a new mapping of a file that has this size, which lives as long as the process.
    let start =
        unsafe { libc::mmap(std::ptr::null_mut(), size, access, flags, file.as_raw_fd(), 0) };
    if start == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    let mut address = start as usize;
    for &number in numbers {
        (captures[number].mode, captures[number].word) = (CaptureMode::Whole, address as u64);
        address += room(&captures[number]);
    }
    Ok(())
}
