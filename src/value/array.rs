//! The shaped array that Rust steps return, and that plain Rust in a workflow sees in a variable.

use super::element::Element;
use super::field::Shaped;
use super::view::{View, ViewMut};
use std::fmt;

/// An array of `N` dimensions that owns its elements. The last index is the fastest.
///
/// ```
/// fn identity(n: usize) -> henson::Array<f64, 2> {
///     let mut a = henson::Array::zeros([n, n]);
///     (0..n).for_each(|k| a[[k, k]] = 1.0);
///     a
/// }
/// assert_eq!(identity(2).as_slice(), [1.0, 0.0, 0.0, 1.0]);
/// ```
#[derive(Clone, PartialEq)]
#[repr(transparent)]
pub struct Array<T, const N: usize>(Shaped<T>);

impl<T: Element, const N: usize> Array<T, N> {
    /// Gives `items` this `shape`.
    ///
    /// # Panics
    /// If the shape has another number of elements.
    pub fn new(items: Vec<T>, shape: [usize; N]) -> Self {
        let extents = View::new(&items, shape).extents();
        Self(Shaped::new(items, extents))
    }

    /// An array of zeros.
    pub fn zeros(shape: [usize; N]) -> Self {
        let count = shape.iter().fold(1_usize, |count, &extent| count.saturating_mul(extent));
        Self::new(vec![T::default(); count], shape)
    }

    /// Borrows it to read.
    ///
    /// # Panics
    /// If it is a field of which this rank has several blocks, as do the other methods that need a shape.
    #[inline]
    #[track_caller]
    pub fn view(&self) -> View<'_, T, N> {
        self.0.view("array").unwrap_or_else(|failure| panic!("{failure}"))
    }

    /// Borrows it to write.
    #[inline]
    #[track_caller]
    pub fn view_mut(&mut self) -> ViewMut<'_, T, N> {
        let first = self.0.items.as_mut_ptr();
        // SAFETY: the view starts at the first of the elements, which are borrowed uniquely with `self`.
        unsafe { View { first, ..self.view() }.writable() }
    }

    /// The number of elements along each dimension.
    #[inline]
    pub fn shape(&self) -> [usize; N] {
        self.view().shape()
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.items.len()
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.items.is_empty()
    }

    /// The elements, with the last index the fastest.
    #[inline]
    pub fn iter(&self) -> std::slice::Iter<'_, T> {
        self.0.items.iter()
    }

    /// The elements as one slice.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        &self.0.items
    }

    /// The elements as one slice, to write.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.0.items
    }

    /// Gives up the shape.
    pub fn into_vec(self) -> Vec<T> {
        self.0.items
    }

    /// What a workflow's variable holds.
    #[doc(hidden)]
    #[inline]
    pub fn into_shaped(self) -> Shaped<T> {
        self.0
    }
}

/// These conversions are for an array that has `N` dimensions.
impl<T: Element> Shaped<T> {
    /// This array, owned.
    #[inline]
    pub fn into_array<const N: usize>(self) -> Array<T, N> {
        Array(self)
    }

    /// This array, borrowed.
    #[inline]
    pub fn as_array<const N: usize>(&self) -> &Array<T, N> {
        // SAFETY: `Array` is a transparent wrapper of this type.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    /// This array, to change or replace.
    #[inline]
    pub fn as_array_mut<const N: usize>(&mut self) -> &mut Array<T, N> {
        // SAFETY: `Array` is a transparent wrapper of this type.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }
}

impl<T: Element, const N: usize> View<'_, T, N> {
    /// A copy. That of a field's block has the same place.
    pub fn to_array(&self) -> Array<T, N> {
        Array(self.to_shaped())
    }
}

impl<T: Element, const N: usize> std::ops::Index<[usize; N]> for Array<T, N> {
    type Output = T;
    #[inline]
    #[track_caller]
    fn index(&self, index: [usize; N]) -> &T {
        // SAFETY: the address is that of an element, which is borrowed with `self`.
        unsafe { &*self.view().checked_address(index) }
    }
}

impl<T: Element, const N: usize> std::ops::IndexMut<[usize; N]> for Array<T, N> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: [usize; N]) -> &mut T {
        // SAFETY: the address is that of an element, which is borrowed uniquely with `self`.
        unsafe { &mut *self.view_mut().0.checked_address(index) }
    }
}

impl<T: Element + fmt::Debug, const N: usize> fmt::Debug for Array<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.view().fmt(f)
    }
}
