//! Printed text that has to wait: in memory while it is short, and then in a file with no name.

use crate::output::{self, Stream};
use crate::value::{Reader, Writer};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};

/// The most bytes that stay in memory, and that are read back at once.
const IN_MEMORY: usize = 256 << 10;
/// A flag in an encoded length: a list of the ranges that go to standard error follows.
const HAS_ERRORS: usize = 1 << 63;

/// What was printed to both streams, in the order printed.
#[derive(Default)]
pub struct HeldText(Option<Box<TextStorage>>);

#[derive(Default)]
struct TextStorage {
    /// It has the first `spilled` bytes, and `recent` has the rest.
    file: Option<File>,
    spilled: usize,
    recent: Vec<u8>,
    /// The file could not be made or written, so memory has to do.
    is_disk_full: bool,
    /// The ranges that go to standard error.
    errors: Vec<Range<usize>>,
}

impl HeldText {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |storage| storage.spilled + storage.recent.len())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes of memory that it takes.
    pub fn footprint(&self) -> usize {
        let of =
            |storage: &TextStorage| storage.recent.capacity() + size_of_val(&storage.errors[..]);
        self.0.as_deref().map_or(0, of)
    }

    /// Encodes it for [`Printed::take`]. With no standard error, that is its length and its bytes.
    pub fn put(&self, writer: &mut Writer) {
        self.put_head(writer);
        self.read(0..self.len(), |_, piece| writer.bytes.extend_from_slice(piece));
    }

    /// Writes what [`Self::put`] writes before the bytes.
    pub fn put_head(&self, writer: &mut Writer) {
        match self.0.as_ref().map(|storage| &storage.errors).filter(|errors| !errors.is_empty()) {
            None => writer.put(&self.len()),
            Some(errors) => {
                writer.put(&(self.len() | HAS_ERRORS));
                writer.put(errors);
            }
        }
    }

    pub fn push(&mut self, stream: Stream, text: &[u8]) {
        let added = self.len()..self.len() + text.len();
        let storage = self.0.get_or_insert_default();
        if stream == Stream::Error {
            match storage.errors.last_mut() {
                Some(last) if last.end == added.start => last.end = added.end,
                _ => storage.errors.push(added),
            }
        }
        for piece in text.chunks(IN_MEMORY) {
            storage.recent.extend_from_slice(piece);
            if storage.recent.len() >= IN_MEMORY && !storage.is_disk_full {
                storage.is_disk_full = storage.spill().is_err();
            }
        }
    }

    /// Gives the bytes in `range` to `visit`, in pieces of one stream each.
    pub fn read(&self, range: Range<usize>, mut visit: impl FnMut(Stream, &[u8])) {
        if let Some(storage) = &self.0 {
            for (stream, part) in by_stream(range, &storage.errors) {
                storage.read(part, &mut |piece| visit(stream, piece));
            }
        }
    }

    /// Empties it, and keeps its memory.
    #[inline]
    pub fn clear(&mut self) {
        if let Some(storage) = &mut self.0 {
            storage.file = None;
            storage.spilled = 0;
            storage.recent.clear();
            storage.errors.clear();
        }
    }
}

/// A [`HeldText`] as another process or an earlier run has encoded it.
pub struct Printed<'a> {
    bytes: &'a [u8],
    errors: Vec<Range<usize>>,
}

impl<'a> Printed<'a> {
    pub fn take(reader: &mut Reader<'a>) -> Self {
        let length: usize = reader.take();
        let errors = if length & HAS_ERRORS == 0 { Vec::new() } else { reader.take() };
        Self { bytes: reader.next(length & !HAS_ERRORS), errors }
    }

    pub fn all(&self) -> Range<usize> {
        0..self.bytes.len()
    }

    /// Gives the bytes in `range` to `visit`, in pieces of one stream each.
    pub fn read(&self, range: Range<usize>, mut visit: impl FnMut(Stream, &[u8])) {
        by_stream(range, &self.errors).for_each(|(stream, part)| visit(stream, &self.bytes[part]));
    }
}

/// Cuts `range` where its stream changes. `errors` are sorted, and do not overlap.
fn by_stream(
    mut range: Range<usize>,
    errors: &[Range<usize>],
) -> impl Iterator<Item = (Stream, Range<usize>)> {
    std::iter::from_fn(move || {
        let next = errors.get(errors.partition_point(|error| error.end <= range.start));
        let (stream, end) = match next {
            _ if range.is_empty() => return None,
            Some(error) if error.start <= range.start => (Stream::Error, error.end),
            Some(error) => (Stream::Output, error.start),
            None => (Stream::Output, range.end),
        };
        let start = std::mem::replace(&mut range.start, end.min(range.end));
        Some((stream, start..range.start))
    })
}

impl TextStorage {
    fn spill(&mut self) -> std::io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                let mut options = File::options();
                options.read(true).write(true).mode(0o600).custom_flags(libc::O_TMPFILE);
                none.insert(options.open(std::env::temp_dir()).or_else(|_| options.open("/tmp"))?)
            }
        };
        file.write_all_at(&self.recent, self.spilled as u64)?;
        self.spilled += self.recent.len();
        self.recent.clear();
        Ok(())
    }

    fn read(&self, Range { mut start, end }: Range<usize>, visit: &mut dyn FnMut(&[u8])) {
        let mut piece = Vec::new();
        while let Some(file) = self.file.as_ref().filter(|_| start < end.min(self.spilled)) {
            piece.resize((end.min(self.spilled) - start).min(IN_MEMORY), 0);
            match file.read_exact_at(&mut piece, start as u64) {
                Ok(()) => visit(&piece),
                Err(_) => output::note_loss(),
            }
            start += piece.len();
        }
        if start < end {
            visit(&self.recent[start - self.spilled..end - self.spilled]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_of_a_long_text_comes_back_with_its_streams() {
        let mut text = HeldText::default();
        let mut expected = Vec::new();
        for number in 0..60_usize {
            let stream = if number % 5 < 2 { Stream::Error } else { Stream::Output };
            let bytes = vec![number as u8; number * number * 11];
            text.push(stream, &bytes);
            expected.extend(bytes.into_iter().map(|byte| (stream, byte)));
        }
        assert!(text.len() > 2 * IN_MEMORY && text.footprint() < 3 * IN_MEMORY);
        for range in [0..text.len(), 7..7, 100..IN_MEMORY + 9, text.len() - 50_000..text.len()] {
            let mut found = Vec::new();
            text.read(range.clone(), |stream, piece| {
                found.extend(piece.iter().map(|&byte| (stream, byte)));
            });
            assert!(found == expected[range]);
        }
    }
}
