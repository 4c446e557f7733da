//! A value that is about to be sent.

use crate::diagnostics::failure::Outcome;
use crate::store::{Slot, Value};
use crate::value::{
    Block, Descriptor, Element, ElementType, FieldRef, Flat, Index, Scalar, ValueRef,
};

/// One value of a step, with the index of its name in the channel. It borrows the value's elements.
pub struct Parcel<'a> {
    pub(super) name: u32,
    pub(super) content: Content<'a>,
}

pub(super) enum Content<'a> {
    /// A scalar, a string, or an array of one dimension.
    Plain(ValueRef<1>),
    /// An array of several dimensions that has no place.
    Shaped(Box<Descriptor>),
    /// A field, or a name under which this rank has saved nothing.
    Field(Box<FieldRef<'a>>),
}

impl<'a> Parcel<'a> {
    #[inline(always)]
    fn plain(name: u32, value: ValueRef<1>) -> Self {
        Self { name, content: Content::Plain(value) }
    }

    /// A scalar.
    #[inline]
    pub fn scalar<T: Scalar>(name: u32, value: T) -> Self {
        Self::plain(name, ValueRef::scalar(value))
    }

    /// A string.
    pub fn text(name: u32, text: &'a str) -> Self {
        Self::plain(name, ValueRef::Text(Flat::of(text.as_bytes())))
    }

    /// An array.
    pub fn array<T: Element>(name: u32, items: &'a [T]) -> Self {
        Self::plain(name, ValueRef::Array(Flat::of(items)))
    }

    /// A shaped array or a field of `T`, which has so many `dimensions`.
    pub fn shaped<T: Element>(name: u32, field: FieldRef<'a>, dimensions: usize) -> Self {
        Self::of_field(name, field, Some((T::TYPE, dimensions)))
    }

    /// Loads from `slot` a scalar of the type `scalar`, or an array or a field if there is no such type.
    #[inline]
    pub fn saved(name: u32, slot: &'a Slot, scalar: Option<ElementType>) -> Outcome<Self> {
        let value = match (slot.load()?, scalar) {
            (saved, Some(wanted)) => ValueRef::Scalar(wanted, saved.scalar(slot.name(), wanted)?),
            (Value::Array(array), None) if array.descriptor().dimensions().len() == 1 => {
                ValueRef::Array(array.live(slot.name())?.flattened())
            }
            _ => return Self::saved_shaped(name, slot),
        };
        Ok(Self::plain(name, value))
    }

    fn saved_shaped(name: u32, slot: &'a Slot) -> Outcome<Self> {
        let kind = slot.pattern().and_then(|it| Some((it.element_type()?, it.dimensions().len())));
        Ok(Self::of_field(name, slot.untyped_field()?, kind))
    }

    /// `kind` is the element type and the number of dimensions.
    fn of_field(name: u32, mut field: FieldRef<'a>, kind: Option<(ElementType, usize)>) -> Self {
        let content = match (field.grid, &field.blocks[..], kind) {
            (None, [Block { cells, .. }], _) if cells.dimensions().len() == 1 => {
                Content::Plain(ValueRef::Array(cells.flattened()))
            }
            (None, [Block { cells, .. }], _) => Content::Shaped(Box::new(*cells)),
            // Even if no rank has cells, the receivers learn the type and the number of dimensions.
            (Some(_), [], Some((element_type, dimensions))) => {
                let start = Index::filled(dimensions, 0);
                let cells = Descriptor::dense_shaped(0, element_type, &start);
                field.blocks.push(Block { cells, start });
                Content::Field(field.into())
            }
            _ => Content::Field(field.into()),
        };
        Self { name, content }
    }
}
