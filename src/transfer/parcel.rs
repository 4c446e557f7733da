//! A value to send.

use super::wire::Content;
use crate::diagnostics::failure::Outcome;
use crate::store::{Layout, Slot, Value};
use crate::value::{Kind, Scalar};
use std::marker::PhantomData;

/// One value of a step, which it borrows.
pub struct Parcel<'a> {
    pub(super) name: u32,
    pub(super) content: Content,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Parcel<'a> {
    fn new(name: u32, content: Content) -> Self {
        Self { name, content, borrowed: PhantomData }
    }

    /// A scalar.
    #[inline]
    pub fn scalar<T: Scalar>(name: u32, value: T) -> Self {
        Self::new(name, Content::Scalar(T::KIND, value.to_word()))
    }

    /// A string.
    pub fn text(name: u32, text: &'a str) -> Self {
        Self::new(name, Content::Text(Layout::of(text.as_bytes())))
    }

    /// An array.
    pub fn array<T: Scalar>(name: u32, items: &'a [T]) -> Self {
        Self::new(name, Content::Array(Layout::of(items)))
    }

    /// What a load from `slot` gives: a scalar of `kind`, or an array if that is unknown.
    #[inline]
    pub fn saved(name: u32, slot: &'a Slot, kind: Kind) -> Outcome<Self> {
        let value: &Value = slot.load()?;
        Ok(Self::new(
            name,
            match kind {
                Kind::Unknown => Content::Array(value.array(slot.name())?.live(slot.name())?),
                _ => Content::Scalar(kind, value.scalar(slot.name(), kind)?),
            },
        ))
    }
}
