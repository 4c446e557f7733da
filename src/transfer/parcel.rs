//! A value that is about to be sent.

use crate::diagnostics::failure::Outcome;
use crate::store::Slot;
use crate::value::{Element, ElementType, Flat, Scalar, ValueRef};
use std::marker::PhantomData;

/// One value of a step, with the index of its name in the channel. It borrows the value's elements.
pub struct Parcel<'a> {
    pub(super) name: u32,
    pub(super) value: ValueRef<1>,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Parcel<'a> {
    #[inline(always)]
    fn new(name: u32, value: ValueRef<1>) -> Self {
        Self { name, value, borrowed: PhantomData }
    }

    /// A scalar.
    #[inline]
    pub fn scalar<T: Scalar>(name: u32, value: T) -> Self {
        Self::new(name, ValueRef::scalar(value))
    }

    /// A string.
    pub fn text(name: u32, text: &'a str) -> Self {
        Self::new(name, ValueRef::Text(Flat::of(text.as_bytes())))
    }

    /// An array.
    pub fn array<T: Element>(name: u32, items: &'a [T]) -> Self {
        Self::new(name, ValueRef::Array(Flat::of(items)))
    }

    /// Loads from `slot` a scalar of the type `scalar`, or an array if there is no such type.
    #[inline]
    pub fn saved(name: u32, slot: &'a Slot, scalar: Option<ElementType>) -> Outcome<Self> {
        let saved = slot.load()?;
        let value = match scalar {
            Some(wanted) => ValueRef::Scalar(wanted, saved.scalar(slot.name(), wanted)?),
            None => ValueRef::Array(saved.array(slot.name())?.live(slot.name())?.flattened()),
        };
        Ok(Self::new(name, value))
    }
}
