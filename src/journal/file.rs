//! A file of records, to which one process only ever appends.
//!
//! A record is its length (8 bytes), a key (16), its kind (1), its content, and a
//! checksum of all that (8). Numbers are little-endian. Whatever follows the last whole record is
//! the work of a run that was killed, and is never read.

use crate::files::Key;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

/// Stored journals hold these numbers, so they must not change.
#[derive(Clone, Copy, PartialEq)]
pub enum RecordKind {
    /// The item has ended the job. The content is the cause.
    Fatal = 0,
    /// The item has finished. The content is its report.
    Finished = 1,
    /// The item has finished. The content is the length of its footprint (8), that footprint and its report.
    FinishedWithFiles = 2,
    /// The content is the length (8) and the footprint of statements outside fans.
    Statements = 3,
    /// This run has reused the item.
    Reused = 4,
    /// This run has reused the item, though later items had read and changed what it wrote.
    ReusedOnTrust = 5,
}

impl RecordKind {
    const ALL: [Self; 6] = [
        Self::Fatal,
        Self::Finished,
        Self::FinishedWithFiles,
        Self::Statements,
        Self::Reused,
        Self::ReusedOnTrust,
    ];

    pub fn has_footprint(self) -> bool {
        matches!(self, Self::FinishedWithFiles | Self::Statements)
    }
}

/// The bytes before and after a record's content.
pub const HEAD: usize = 25;
pub const TAIL: usize = 8;

/// A longer record is written in pieces of about this size.
const PIECE: usize = 256 << 10;

fn head(length: usize, key: Key, kind: RecordKind) -> [u8; HEAD] {
    let mut head = [kind as u8; HEAD];
    head[..8].copy_from_slice(&(length as u64).to_le_bytes());
    head[8..24].copy_from_slice(&key.to_le_bytes());
    head
}

/// Fills in both ends of `record`, whose content is in place. It takes no memory.
pub fn seal(record: &mut [u8], key: Key, kind: RecordKind) {
    let (sealed, checksum) = record.split_at_mut(record.len() - TAIL);
    let head = head(sealed.len() - HEAD, key, kind);
    sealed[..HEAD].copy_from_slice(&head);
    checksum.copy_from_slice(&xxh3_64(sealed).to_le_bytes());
}

/// Appends one record to a file: a short one in a single write, and a long one in pieces.
pub struct RecordWriter<'a> {
    file: &'a File,
    unwritten: Vec<u8>,
    /// It has seen all that has been written, once anything has.
    hasher: Option<Box<Xxh3Default>>,
    outcome: io::Result<()>,
}

impl<'a> RecordWriter<'a> {
    /// Exactly `length` bytes of content must follow.
    pub fn new(file: &'a File, key: Key, kind: RecordKind, length: usize) -> Self {
        let mut unwritten = Vec::with_capacity(HEAD + length.min(PIECE) + TAIL);
        unwritten.extend(head(length, key, kind));
        Self { file, unwritten, hasher: None, outcome: Ok(()) }
    }

    pub fn add(&mut self, content: &[u8]) {
        for piece in content.chunks(PIECE) {
            self.unwritten.extend_from_slice(piece);
            if self.unwritten.len() >= PIECE {
                self.hasher.get_or_insert_default().update(&self.unwritten);
                if self.outcome.is_ok() {
                    self.outcome = self.file.write_all(&self.unwritten);
                }
                self.unwritten.clear();
            }
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        let checksum = match &mut self.hasher {
            Some(hasher) => {
                hasher.update(&self.unwritten);
                hasher.digest()
            }
            None => xxh3_64(&self.unwritten),
        };
        self.unwritten.extend(checksum.to_le_bytes());
        self.outcome.and_then(|()| self.file.write_all(&self.unwritten))
    }
}

/// Calls `visit` with the key, the kind and the place of the content of each whole record.
/// Returns how many bytes follow them.
pub fn scan(file: File, mut visit: impl FnMut(Key, RecordKind, Range<u64>)) -> io::Result<u64> {
    let size = file.metadata()?.len();
    let mut reader = BufReader::with_capacity(PIECE, file);
    let mut block = vec![0; 1 << 16];
    let mut start = 0;
    while let Some(room) = (size - start).checked_sub((HEAD + TAIL) as u64) {
        let mut length = [0; 8];
        let mut key = [0; 16];
        let mut kind = [0];
        let mut checksum = [0; TAIL];
        let mut hasher = Xxh3Default::new();
        let mut read = |part: &mut [u8]| reader.read_exact(part).map(|()| hasher.update(part));
        [&mut length[..], &mut key, &mut kind].into_iter().try_for_each(&mut read)?;
        let length = u64::from_le_bytes(length);
        if length > room {
            break;
        }
        for done in (0..length).step_by(block.len()) {
            let count = block.len().min((length - done) as usize);
            read(&mut block[..count])?;
        }
        reader.read_exact(&mut checksum)?;
        if hasher.digest() != u64::from_le_bytes(checksum) {
            break;
        }
        let Some(&kind) = RecordKind::ALL.get(usize::from(kind[0])) else { break };
        let content = start + HEAD as u64..start + HEAD as u64 + length;
        start = content.end + TAIL as u64;
        visit(Key::from_le_bytes(key), kind, content);
    }
    Ok(size - start)
}
