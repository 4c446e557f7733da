//! The output of a task that cannot take effect yet.

use super::text::HeldText;
use crate::diagnostics::failure::Outcome;
use crate::value::Writer;
use std::mem::ManuallyDrop;
use std::ops::Range;

/// The text and the folds of one task, in the order made.
#[derive(Default)]
pub struct Log {
    pub text: HeldText,
    pub folds: Vec<Fold>,
    /// The addresses that it has written in arrays whose changes the journal or another rank needs.
    pub writes: Vec<Range<usize>>,
}

/// One operand of a reduction, waiting for its turn.
pub struct Fold {
    /// The address of the variable.
    pub target: usize,
    /// The address of the function that folds the operand into the variable.
    pub operation: usize,
    /// The operand itself if it fits, and else a pointer to its box.
    pub operand: u64,
    /// It alone knows the types behind the three fields above.
    pub handler: unsafe fn(&Fold, FoldAction) -> Outcome,
    /// Which of the workflow's reductions made it.
    pub number: u32,
    /// How many bytes of text came before it.
    pub position: usize,
}

/// What to do with a fold's operand.
pub enum FoldAction<'a> {
    /// Apply the operation to the target and to it.
    Apply,
    Drop,
    /// Encode it, and keep it.
    Put(&'a mut Writer),
}

impl Drop for Fold {
    fn drop(&mut self) {
        // SAFETY: `handler` was made for these fields, and `apply` forgets the fold.
        let _ = unsafe { (self.handler)(self, FoldAction::Drop) };
    }
}

impl Fold {
    pub(super) fn apply(self) -> Outcome {
        let fold = ManuallyDrop::new(self);
        // SAFETY: `handler` was made for these fields. The loop that owns the target is running,
        // and applies one operand at a time.
        unsafe { (fold.handler)(&fold, FoldAction::Apply) }
    }

    pub fn put_operand(&self, writer: &mut Writer) {
        // SAFETY: `handler` was made for these fields, and `Put` only reads the operand.
        let _ = unsafe { (self.handler)(self, FoldAction::Put(writer)) };
    }
}

impl Log {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.folds.is_empty() && self.writes.is_empty()
    }

    /// The bytes of memory that it takes.
    pub(super) fn footprint(&self) -> usize {
        self.text.footprint()
            + self.writes.capacity() * size_of::<Range<usize>>()
            + self.folds.capacity() * size_of::<Fold>()
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.folds.clear();
        self.writes.clear();
    }

    #[inline]
    pub(super) fn defer(&mut self, mut fold: Fold) {
        fold.position = self.text.len();
        self.folds.push(fold);
    }

    /// Records a write, merged with a recent one that it touches.
    pub(super) fn note_write(&mut self, addresses: Range<usize>) {
        /// How many arrays an item may write in turn, each still as one range.
        const RECENT: usize = 4;
        let writes = &mut self.writes;
        let mut recent = writes.iter_mut().rev().take(RECENT);
        match recent.find(|known| known.start <= addresses.end && addresses.start <= known.end) {
            Some(known) => *known = known.start.min(addresses.start)..known.end.max(addresses.end),
            None => {
                // An item that keeps writing the same scattered elements must not grow without end.
                if writes.len() == writes.capacity() {
                    writes.sort_unstable_by_key(|write| (write.start, write.end));
                    writes.dedup();
                    writes.reserve(writes.len());
                }
                writes.push(addresses);
            }
        }
    }

    /// Gives its text and its folds to `send`, as logs with at most `size` bytes of text each.
    #[cfg(feature = "mpi")]
    pub fn send_in_pieces(&mut self, size: usize, mut send: impl FnMut(&Log)) {
        let mut folds = self.folds.drain(..).peekable();
        let mut piece = Log::default();
        for start in (0..self.text.len().max(1)).step_by(size) {
            let end = self.text.len().min(start + size);
            self.text.read(start..end, |stream, text| piece.text.push(stream, text));
            while let Some(mut fold) = folds.next_if(|fold| fold.position <= end) {
                fold.position -= start;
                piece.folds.push(fold);
            }
            send(&piece);
            piece.clear();
        }
        self.text.clear();
    }

    /// Moves all that `later` has to the end of this log.
    pub(super) fn append(&mut self, later: &mut Log) {
        if self.is_empty() {
            return std::mem::swap(self, later);
        }
        later.writes.drain(..).for_each(|addresses| self.note_write(addresses));
        later.folds.iter_mut().for_each(|fold| fold.position += self.text.len());
        self.folds.append(&mut later.folds);
        later.text.read(0..later.text.len(), |stream, piece| self.text.push(stream, piece));
        later.text.clear();
    }
}
