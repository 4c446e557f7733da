//! Printed text that has to wait: in memory while it is short, and then in a file with no name.

use crate::output::{self, Stream};
use crate::value::{Reader, Writer};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};

/// The most bytes that stay in memory, and that are read back at once.
const IN_MEMORY: usize = 256 << 10;
/// The streams other than standard output. Each has a flag in an encoded length, which says that a
/// list of its ranges follows.
const MARKED: [(Stream, usize); 2] = [(Stream::Error, 1 << 63), (Stream::Rows, 1 << 62)];

/// For each of the [`MARKED`] streams, its ranges. They are sorted, and do not overlap.
type Marks = [Vec<Range<usize>>; MARKED.len()];

/// What was printed to all streams, in the order printed.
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
    marks: Marks,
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
        let of = |storage: &TextStorage| {
            let marks = storage.marks.iter().map(|ranges| size_of_val(&ranges[..]));
            storage.recent.capacity() + marks.sum::<usize>()
        };
        self.0.as_deref().map_or(0, of)
    }

    /// Encodes it for [`Printed::take`]. With only standard output, that is its length and its bytes.
    pub fn put(&self, writer: &mut Writer) {
        self.put_head(writer);
        self.read(0..self.len(), |_, piece| writer.bytes.extend_from_slice(piece));
    }

    /// Writes what [`Self::put`] writes before the bytes.
    pub fn put_head(&self, writer: &mut Writer) {
        let marks = self.0.iter().flat_map(|storage| storage.marks.iter().zip(MARKED));
        let used = marks.filter(|(ranges, _)| !ranges.is_empty());
        writer.put(&used.clone().fold(self.len(), |length, (_, (_, flag))| length | flag));
        used.for_each(|(ranges, _)| writer.put(ranges));
    }

    pub fn push(&mut self, stream: Stream, text: &[u8]) {
        let added = self.len()..self.len() + text.len();
        let storage = self.0.get_or_insert_default();
        if let Some(marked) = MARKED.iter().position(|(marked, _)| *marked == stream) {
            match storage.marks[marked].last_mut() {
                Some(last) if last.end == added.start => last.end = added.end,
                _ => storage.marks[marked].push(added),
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
            for (stream, part) in by_stream(range, &storage.marks) {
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
            storage.marks.iter_mut().for_each(Vec::clear);
        }
    }
}

/// A [`HeldText`] as another process or an earlier run has encoded it.
pub struct Printed<'a> {
    bytes: &'a [u8],
    marks: Marks,
}

impl<'a> Printed<'a> {
    pub fn take(reader: &mut Reader<'a>) -> Self {
        let length: usize = reader.take();
        let marks =
            MARKED.map(|(_, flag)| if length & flag == 0 { Vec::new() } else { reader.take() });
        let length = MARKED.iter().fold(length, |length, (_, flag)| length & !flag);
        Self { bytes: reader.next(length), marks }
    }

    pub fn all(&self) -> Range<usize> {
        0..self.bytes.len()
    }

    /// Gives the bytes in `range` to `visit`, in pieces of one stream each.
    pub fn read(&self, range: Range<usize>, mut visit: impl FnMut(Stream, &[u8])) {
        by_stream(range, &self.marks).for_each(|(stream, part)| visit(stream, &self.bytes[part]));
    }
}

/// Cuts `range` where its stream changes.
fn by_stream(
    mut range: Range<usize>,
    marks: &Marks,
) -> impl Iterator<Item = (Stream, Range<usize>)> {
    std::iter::from_fn(move || {
        let next_of_each = marks.iter().zip(MARKED).filter_map(|(ranges, (stream, _))| {
            Some((stream, ranges.get(ranges.partition_point(|mark| mark.end <= range.start))?))
        });
        let (stream, end) = match next_of_each.min_by_key(|(_, mark)| mark.start) {
            _ if range.is_empty() => return None,
            Some((stream, mark)) if mark.start <= range.start => (stream, mark.end),
            Some((_, mark)) => (Stream::Output, mark.start),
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
            let stream = [Stream::Error, Stream::Rows, Stream::Output][number % 5 / 2];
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
