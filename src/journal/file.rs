//! A file of records, to which one process only ever appends.
//!
//! A record is its length (8 bytes), a key (16), its kind (1), its content, and a
//! checksum of all that (8). Numbers are little-endian. Whatever follows the last whole record is
//! the work of a run that was killed, and is never read.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

/// A digest of an item's code and inputs.
pub type Key = u128;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// The item has ended the job. The content is the cause.
    Fatal = 0,
    /// The item has finished. The content is its report.
    Finished = 1,
    /// The same, with a footprint and its length (8) before the report.
    FinishedWithFiles = 2,
    /// The footprint of statements outside fans, after its length.
    Statements = 3,
    /// This run has reused the item.
    Reused = 4,
    /// The same, though later items have read and changed what it wrote.
    ReusedOnTrust = 5,
}

impl Kind {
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

/// Fills in both ends of `record`, whose content is in place.
pub fn seal(record: &mut [u8], key: Key, kind: Kind) {
    let (sealed, checksum) = record.split_at_mut(record.len() - TAIL);
    let length = (sealed.len() - HEAD) as u64;
    sealed[..8].copy_from_slice(&length.to_le_bytes());
    sealed[8..24].copy_from_slice(&key.to_le_bytes());
    sealed[24] = kind as u8;
    checksum.copy_from_slice(&xxh3_64(sealed).to_le_bytes());
}

/// Calls `visit` with the key, the kind and the place of the content of each whole record.
/// Returns how many bytes follow them.
pub fn scan(file: File, mut visit: impl FnMut(Key, Kind, Range<u64>)) -> io::Result<u64> {
    let (size, mut start) = (file.metadata()?.len(), 0);
    let (mut reader, mut block) = (BufReader::with_capacity(1 << 18, file), vec![0; 1 << 16]);
    while let Some(room) = (size - start).checked_sub((HEAD + TAIL) as u64) {
        let (mut length, mut key, mut flag, mut checksum) = ([0; 8], [0; 16], [0], [0; TAIL]);
        let mut hasher = Xxh3Default::new();
        let mut read = |part: &mut [u8]| reader.read_exact(part).map(|()| hasher.update(part));
        [&mut length[..], &mut key, &mut flag].into_iter().try_for_each(&mut read)?;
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
        let Some(&kind) = Kind::ALL.get(usize::from(flag[0])) else { break };
        let content = start + HEAD as u64..start + HEAD as u64 + length;
        start = content.end + TAIL as u64;
        visit(Key::from_le_bytes(key), kind, content);
    }
    Ok(size - start)
}
