//! The variables of one item, with their types erased.

use super::pipeline::Verdict;
use crate::diagnostics::failure::Outcome;
use std::ops::RangeInclusive;

pub(super) trait Frame: Send {
    fn run(&self, stage: usize, item: u64) -> Outcome<Verdict>;
    /// The bytes of its arrays.
    fn bytes(&self) -> usize;

    /// Takes `items` through all `stages`, until a verdict is not `Next`. Gives the last stage and item
    /// that it has run, with their verdict. It is here so that no stage costs a call through `dyn`.
    fn run_items(
        &self,
        stages: usize,
        items: RangeInclusive<u64>,
    ) -> (usize, u64, Outcome<Verdict>) {
        let (mut stage, (mut item, last_item)) = (0, items.into_inner());
        loop {
            let verdict = self.run(stage, item);
            if !matches!(verdict, Ok(Verdict::Next)) || (stage + 1, item) == (stages, last_item) {
                return (stage, item, verdict);
            }
            (stage, item) = if stage + 1 < stages { (stage + 1, item) } else { (0, item + 1) };
        }
    }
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
