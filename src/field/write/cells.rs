//! Puts a rank's cells at their places in a file that holds the whole as one dense array.

use super::source::Source;
use crate::value::{Block, Descriptor, Flat, Index, Region, for_each_run};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// The most bytes that are collected for one write.
const BUFFER: usize = 1 << 20;

/// Writes this rank's cells of `source`, whose first cell lies at `offset`. They go in the file's
/// order, so that the rows of blocks which lie side by side become one write.
pub fn write(file: &File, offset: u64, source: &Source) -> io::Result<()> {
    let whole = &source.all.whole.extents;
    let blocks: Vec<_> = source.blocks.iter().map(|block| Runs::of(block, whole)).collect();
    let entry = |block: usize, number| Reverse((blocks[block].position(number), block, number));
    let mut next: BinaryHeap<_> = (0..blocks.len()).map(|block| entry(block, 0)).collect();
    let mut output = Output { file, offset, buffer: Vec::new() };
    while let Some(Reverse((position, block, number))) = next.pop() {
        output.seek(offset + position * source.element_type.bytes() as u64)?;
        let mut outcome = Ok(());
        for_each_run([&blocks[block].cells(number)], |[run]| {
            if outcome.is_ok() {
                outcome = output.put(run);
            }
        });
        outcome?;
        next.extend((number + 1 < blocks[block].count).then(|| entry(block, number + 1)));
    }
    output.flush()
}

/// A block, cut into the longest parts that are contiguous in the file.
struct Runs<'a> {
    block: &'a Block,
    whole: &'a Index,
    /// A run has one index in each of these first dimensions, and all of the block in the others.
    outer: usize,
    count: i64,
}

impl<'a> Runs<'a> {
    fn of(block: &'a Block, whole: &'a Index) -> Self {
        let extents = block.cells.extents();
        let outer = (0..whole.len()).rfind(|&at| extents[at] != whole[at]).unwrap_or(0);
        Self { block, whole, outer, count: extents[..outer].iter().product() }
    }

    /// Where the run with this `number` lies in the block.
    fn region(&self, mut number: i64) -> Region {
        let mut region = Region::of(self.block.cells.extents());
        for at in (0..self.outer).rev() {
            region.start[at] = number % region.extents[at];
            number /= std::mem::replace(&mut region.extents[at], 1);
        }
        region
    }

    fn cells(&self, number: i64) -> Descriptor {
        self.block.cells.section(&self.region(number))
    }

    /// How many cells of the whole come before that run.
    fn position(&self, number: i64) -> u64 {
        let start = self.region(number).start.zip_with(&self.block.start, |a, b| a + b);
        start.iter().zip(self.whole.iter()).fold(0, |sum, (at, extent)| sum * extent + at) as u64
    }
}

/// Collects bytes that follow each other in the file.
struct Output<'a> {
    file: &'a File,
    /// Where the buffer's first byte belongs.
    offset: u64,
    buffer: Vec<u8>,
}

impl Output<'_> {
    fn seek(&mut self, offset: u64) -> io::Result<()> {
        if offset != self.offset + self.buffer.len() as u64 {
            self.flush()?;
            self.offset = offset;
        }
        Ok(())
    }

    fn put(&mut self, mut run: Flat) -> io::Result<()> {
        if run.is_dense() && run.bytes() >= BUFFER / 4 {
            self.flush()?;
            // SAFETY: the run is part of a `FieldRef`, whose cells stay alive and unchanged.
            self.file.write_all_at(unsafe { &*run.memory() }, self.offset)?;
            self.offset += run.bytes() as u64;
            return Ok(());
        }
        while run.count() > 0 {
            if self.buffer.len() + run.element_size > BUFFER {
                self.flush()?;
            }
            let used = self.buffer.len();
            let part = run.part(0..run.count().min((BUFFER - used) / run.element_size));
            self.buffer.reserve(part.bytes());
            // SAFETY: the run is alive, and it fills the bytes that have just been reserved.
            unsafe {
                part.pack_into(self.buffer.as_mut_ptr().add(used) as usize);
                self.buffer.set_len(used + part.bytes());
            }
            run = run.part(part.count()..run.count());
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all_at(&self.buffer, self.offset)?;
        self.offset += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}
