//! The variables of one item, with their types erased.

use super::pipeline::Verdict;
use crate::diagnostics::failure::Outcome;

pub(super) trait Frame: Send {
    fn run(&self, stage: usize, item: u64) -> Outcome<Verdict>;
    /// The bytes of its arrays.
    fn bytes(&self) -> usize;
}

pub(super) type BoxedFrame<'f> = Box<dyn Frame + 'f>;

/// An item's `variables`, with the generated code that knows their types.
pub(super) struct TypedFrame<'a, V, Bytes, Body> {
    pub variables: V,
    pub bytes: &'a Bytes,
    pub body: &'a Body,
}

impl<V, Bytes, Body> Frame for TypedFrame<'_, V, Bytes, Body>
where
    V: Send,
    Bytes: Fn(&V) -> usize + Sync,
    Body: Fn(usize, i64, &V) -> Outcome<Verdict> + Sync,
{
    fn run(&self, stage: usize, item: u64) -> Outcome<Verdict> {
        (self.body)(stage, item as i64, &self.variables)
    }

    fn bytes(&self) -> usize {
        (self.bytes)(&self.variables)
    }
}
