//! Borrowed arrays whose number of dimensions is in their type. They may have any strides.
//!
//! A step's or a flow's shaped parameter is one of these, and so is every section of a shaped array.

use super::descriptor::{Descriptor, Dimension};
use super::element::Element;
use super::field::{Block, FieldLayout, FieldRef, Grid, Shaped, several_blocks};
use super::region::Index;
use crate::diagnostics::failure::{Failure, Outcome};
use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

/// An array of `N` dimensions, borrowed to read. The last index is the fastest.
///
/// ```
/// fn trace(a: henson::View<f64, 2>) -> f64 {
///     let [rows, _] = a.shape();
///     (0..rows).map(|k| a[[k, k]]).sum()
/// }
/// assert_eq!(trace(henson::View::new(&[1.0, 2.0, 3.0, 4.0], [2, 2])), 5.0);
/// ```
#[derive(Clone, Copy)]
pub struct View<'a, T, const N: usize> {
    /// Every element is alive for `'a`, and aligned.
    pub(super) first: *mut T,
    pub(super) extents: [usize; N],
    /// In bytes.
    pub(super) strides: [isize; N],
    pub(super) place: Option<Place<'a, N>>,
    pub(super) items: PhantomData<&'a [T]>,
}

/// An array of `N` dimensions, borrowed to write. The last index is the fastest.
///
/// ```
/// fn clear_edge(mut u: henson::ViewMut<f64, 2>) {
///     for j in 0..u.shape()[0] {
///         u[[j, 0]] = 0.0;
///     }
/// }
/// let mut items = [1.0; 4];
/// clear_edge(henson::ViewMut::new(&mut items, [2, 2]));
/// assert_eq!(items, [0.0, 1.0, 0.0, 1.0]);
/// ```
pub struct ViewMut<'a, T, const N: usize>(pub(super) View<'a, T, N>, PhantomData<&'a mut [T]>);

/// Where the block of a field, or a section of it, lies in the whole.
#[derive(Clone, Copy)]
pub(super) struct Place<'a, const N: usize> {
    pub grid: &'a Grid,
    pub start: [i64; N],
    /// Which of the grid's dimensions each of the view's is.
    pub axes: [u8; N],
    pub is_section: bool,
}

// SAFETY: a view stands for a `&[T]`, and a `ViewMut` for a `&mut [T]`.
unsafe impl<T: Send + Sync, const N: usize> Send for View<'_, T, N> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync, const N: usize> Sync for View<'_, T, N> {}

impl<'a, T: Element, const N: usize> View<'a, T, N> {
    /// Sees `items` with this `shape`.
    ///
    /// # Panics
    /// If the shape has another number of elements.
    #[inline]
    pub fn new(items: &'a [T], shape: [usize; N]) -> Self {
        // SAFETY: the slice is alive for `'a`.
        unsafe { Self::of_slice(items, shape) }
    }

    /// # Safety
    /// `items` is alive for `'a`.
    #[inline(always)]
    unsafe fn of_slice(items: *const [T], extents: [usize; N]) -> Self {
        let count = extents.iter().try_fold(1_usize, |count, &extent| count.checked_mul(extent));
        assert_eq!(count, Some(items.len()), "the shape {extents:?} does not fit the elements");
        let mut strides = [0; N];
        let mut stride = size_of::<T>();
        for axis in (0..N).rev() {
            strides[axis] = stride as isize;
            stride = stride.wrapping_mul(extents[axis]);
        }
        Self { first: items as *mut T, extents, strides, place: None, items: PhantomData }
    }

    /// Sees the array `name`, whose `items` lie as those of a [`Shaped`] do. It fails if that has
    /// several blocks.
    ///
    /// # Safety
    /// `items` is alive for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn of_dense(
        name: &str,
        items: *const [T],
        extents: &Index,
        layout: Option<&'a FieldLayout>,
    ) -> Outcome<Self> {
        let grid = match layout {
            None => None,
            Some(FieldLayout { grid, blocks, .. }) => match &blocks[..] {
                [] => Some((grid, Index::default())),
                [only] => Some((grid, only.start)),
                several => return Err(several_blocks(name, several.len())),
            },
        };
        let extents = extents.leading().map(|extent| extent as usize);
        // SAFETY: the caller guarantees the lifetime.
        Ok(unsafe { Self::of_slice(items, extents) }.placed(grid))
    }

    /// What a rank that has no block of a field sees.
    pub(crate) fn empty(grid: &'a Grid) -> Self {
        Self::new(&[], [0; N]).placed(Some((grid, Index::default())))
    }

    /// Sees the array `name`, if it has `N` dimensions. With a `grid`, it is the block of a field
    /// that begins at that position.
    ///
    /// # Safety
    /// `cells` describes elements of `T` that are alive for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn of_cells(
        name: &str,
        cells: &Descriptor,
        grid: Option<(&'a Grid, Index)>,
    ) -> Outcome<Self> {
        let Ok(dimensions) = <&[Dimension; N]>::try_from(cells.dimensions()) else {
            return Err(wrong_dimensions(name, &cells.extents(), N));
        };
        let view = Self {
            first: cells.address as *mut T,
            extents: dimensions.map(|dimension| dimension.extent),
            strides: dimensions.map(|dimension| dimension.stride),
            place: None,
            items: PhantomData,
        };
        let bits = view.strides.iter().fold(cells.address, |bits, &stride| bits | stride as usize);
        if !bits.is_multiple_of(align_of::<T>()) && !view.is_empty() {
            return Err(misaligned(name));
        }
        Ok(view.placed(grid))
    }

    #[inline(always)]
    fn placed(self, grid: Option<(&'a Grid, Index)>) -> Self {
        let axes = std::array::from_fn(|axis| axis as u8);
        let place = |(grid, start): (_, Index)| Place {
            grid,
            start: start.leading(),
            axes,
            is_section: false,
        };
        Self { place: grid.map(place), ..self }
    }

    /// A copy of this view, so that code reads a [`ViewMut`] and this alike.
    #[doc(hidden)]
    #[inline(always)]
    pub fn view(&self) -> Self {
        *self
    }

    /// The number of elements along each dimension.
    #[inline]
    pub fn shape(&self) -> [usize; N] {
        self.extents
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.extents.iter().product()
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.extents.contains(&0)
    }

    /// The address of the element whose indices are all 0.
    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self.first
    }

    /// Where its first cell lies in the whole, if it is a part of a field.
    #[inline]
    pub fn start(&self) -> Option<[i64; N]> {
        self.place.map(|place| place.start)
    }

    #[inline(always)]
    pub(super) fn address(&self, index: [usize; N]) -> Option<*mut T> {
        let mut element = self.first;
        for (axis, index) in index.into_iter().enumerate() {
            if index >= self.extents[axis] {
                return None;
            }
            element = element.wrapping_byte_offset(index as isize * self.strides[axis]);
        }
        Some(element)
    }

    /// The address of the element at `index`. It panics if that is out of range.
    #[inline]
    #[track_caller]
    pub(super) fn checked_address(&self, index: [usize; N]) -> *mut T {
        let Some(element) = self.address(index) else { out_of_range(index, self.extents) };
        element
    }

    /// The element at `index`, unless that is out of range.
    #[inline]
    pub fn get(&self, index: [usize; N]) -> Option<&'a T> {
        // SAFETY: the index is in range, and the elements are alive and aligned.
        self.address(index).map(|element| unsafe { &*element })
    }

    /// The elements, with the last index the fastest.
    pub fn iter(&self) -> impl Iterator<Item = &'a T> + use<'a, T, N> {
        let view = *self;
        let mut next = [0; N];
        std::iter::from_fn(move || {
            let element = view.get(next)?;
            for axis in (0..N).rev() {
                next[axis] += 1;
                if axis == 0 || next[axis] < view.extents[axis] {
                    break;
                }
                next[axis] = 0;
            }
            Some(element)
        })
    }

    /// The elements as one slice: in place if they lie side by side, and else as a copy.
    #[inline]
    pub fn flat(&self) -> Cow<'a, [T]> {
        let cells = self.descriptor();
        if self.is_empty() {
            return Cow::Borrowed(&[]);
        }
        if cells.is_dense() {
            // SAFETY: the elements are alive and aligned, and lie side by side.
            return Cow::Borrowed(unsafe { std::slice::from_raw_parts(self.first, self.len()) });
        }
        let mut items = vec![T::default(); self.len()];
        // SAFETY: the elements are alive, and the new vector has room for all of them.
        unsafe { cells.copy_into(&cells.packed_at(items.as_mut_ptr() as usize)) };
        Cow::Owned(items)
    }

    /// Describes the elements.
    #[inline(always)]
    pub(crate) fn descriptor(&self) -> Descriptor {
        let dimension =
            |axis: usize| Dimension { extent: self.extents[axis], stride: self.strides[axis] };
        Descriptor::new(self.first as usize, Some(T::TYPE), size_of::<T>(), (0..N).map(dimension))
    }

    /// Its cells and their place, from which a [`FieldRef`] can be borrowed.
    #[doc(hidden)]
    pub fn located(&self) -> Located {
        let cells = self.descriptor();
        match &self.place {
            Some(Place { grid, start, axes, is_section }) => Located {
                grid: Some(if *is_section { grid.of_section(axes) } else { Grid::clone(grid) }),
                block: Block { cells, start: start.iter().copied().collect() },
            },
            None => Located { grid: None, block: Block { cells, start: Index::filled(N, 0) } },
        }
    }

    /// A copy, which keeps the place.
    #[doc(hidden)]
    pub fn to_shaped(&self) -> Shaped<T> {
        // SAFETY: the cells are this view's elements.
        unsafe { Shaped::copied(&self.located().field(""), N) }
    }

    /// # Safety
    /// The elements are writable, and nothing else uses them for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn writable(self) -> ViewMut<'a, T, N> {
        ViewMut(self, PhantomData)
    }
}

impl<'a, T: Element> View<'a, T, 1> {
    /// Sees a flat array.
    #[doc(hidden)]
    #[inline]
    pub fn of_flat(items: &'a [T]) -> Self {
        Self::new(items, [items.len()])
    }
}

impl<'a, T: Element> ViewMut<'a, T, 1> {
    /// Sees a flat array.
    #[doc(hidden)]
    #[inline]
    pub fn of_flat(items: &'a mut [T]) -> Self {
        let length = items.len();
        Self::new(items, [length])
    }
}

impl<T: Element> Shaped<T> {
    /// The array `name`, which has `N` dimensions. It fails if there are several blocks.
    #[inline]
    pub fn view<const N: usize>(&self, name: &str) -> Outcome<View<'_, T, N>> {
        // SAFETY: the elements are borrowed with `self`.
        unsafe {
            View::of_dense(name, &raw const self.items[..], &self.extents, self.layout.as_deref())
        }
    }
}

/// The cells of a [`View`], with the grid that they have.
pub struct Located {
    grid: Option<Grid>,
    block: Block,
}

impl Located {
    /// Borrows them under `name`. A part of a field that has no cells is no block.
    pub fn field<'a>(&'a self, name: &'a str) -> FieldRef<'a> {
        let is_block = self.grid.is_none() || self.block.cells.count() > 0;
        let blocks = Vec::from_iter(is_block.then_some(self.block));
        FieldRef { name, grid: self.grid.as_ref(), blocks }
    }
}

impl Grid {
    /// The grid of a section that keeps these `axes`. Its whole is the box round all ranks' sections.
    fn of_section(&self, axes: &[u8]) -> Self {
        let kept = |numbers: &[f64]| {
            axes.iter().filter_map(|&axis| numbers.get(usize::from(axis)).copied()).collect()
        };
        Self { whole: None, origin: kept(&self.origin), spacing: kept(&self.spacing) }
    }
}

impl<'a, T: Element, const N: usize> ViewMut<'a, T, N> {
    /// Sees `items` with this `shape`.
    ///
    /// # Panics
    /// If the shape has another number of elements.
    #[inline]
    pub fn new(items: &'a mut [T], shape: [usize; N]) -> Self {
        // SAFETY: the slice is alive, and borrowed uniquely, for `'a`.
        unsafe { View::of_slice(std::ptr::from_mut(items), shape).writable() }
    }

    /// The same elements, to read.
    #[inline]
    pub fn view(&self) -> View<'_, T, N> {
        self.0
    }

    /// The same elements, for a shorter time.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, T, N> {
        ViewMut(self.0, PhantomData)
    }

    /// The number of elements along each dimension.
    #[inline]
    pub fn shape(&self) -> [usize; N] {
        self.0.extents
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The address of the element whose indices are all 0.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.0.first
    }

    /// The element at `index`, unless that is out of range.
    #[inline]
    pub fn get_mut(&mut self, index: [usize; N]) -> Option<&mut T> {
        // SAFETY: the index is in range, and the elements are alive, aligned and borrowed uniquely.
        self.0.address(index).map(|element| unsafe { &mut *element })
    }

    /// Sets every element to `value`.
    pub fn fill(&mut self, value: T) {
        let same = View { first: (&raw const value).cast_mut(), strides: [0; N], ..self.0 };
        // SAFETY: every element of `same` is `value`, which is apart from these writable ones.
        unsafe { same.descriptor().copy_into(&self.0.descriptor()) };
    }

    /// The elements as one slice. Unless they lie side by side, that is a copy, which is written back
    /// when it is dropped.
    #[inline]
    pub fn flat(self) -> FlatMut<'a, T> {
        let copy = match self.0.flat() {
            Cow::Owned(items) => Some(items),
            Cow::Borrowed(_) => None,
        };
        FlatMut { original: self.0.descriptor(), copy, items: PhantomData }
    }
}

/// The elements of a [`ViewMut`] as one slice.
pub struct FlatMut<'a, T> {
    original: Descriptor,
    /// The elements, packed, unless the original is dense.
    copy: Option<Vec<T>>,
    items: PhantomData<&'a mut [T]>,
}

impl<T> FlatMut<'_, T> {
    /// The elements of an original that is dense.
    #[inline]
    fn in_place(&self) -> *mut [T] {
        let count = self.original.count();
        let first = if count == 0 { std::ptr::dangling_mut() } else { self.original.address as _ };
        std::ptr::slice_from_raw_parts_mut(first, count)
    }
}

impl<T> std::ops::Deref for FlatMut<'_, T> {
    type Target = [T];
    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: without a copy the original is dense, and it is borrowed uniquely.
        self.copy.as_deref().unwrap_or_else(|| unsafe { &*self.in_place() })
    }
}

impl<T> std::ops::DerefMut for FlatMut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        let in_place = self.in_place();
        // SAFETY: without a copy the original is dense, and it is borrowed uniquely.
        self.copy.as_deref_mut().unwrap_or_else(|| unsafe { &mut *in_place })
    }
}

impl<T> Drop for FlatMut<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(items) = &self.copy {
            let packed: Descriptor = self.original.packed_at(items.as_ptr() as usize);
            // SAFETY: `items` is a packed copy of the original, which is still borrowed.
            unsafe { packed.copy_into(&self.original) };
        }
    }
}

impl<T: Element, const N: usize> std::ops::Index<[usize; N]> for View<'_, T, N> {
    type Output = T;
    #[inline]
    #[track_caller]
    fn index(&self, index: [usize; N]) -> &T {
        // SAFETY: the address is that of an element, which is alive and aligned.
        unsafe { &*self.checked_address(index) }
    }
}

impl<T: Element, const N: usize> std::ops::Index<[usize; N]> for ViewMut<'_, T, N> {
    type Output = T;
    #[inline]
    #[track_caller]
    fn index(&self, index: [usize; N]) -> &T {
        &self.0[index]
    }
}

impl<T: Element, const N: usize> std::ops::IndexMut<[usize; N]> for ViewMut<'_, T, N> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: [usize; N]) -> &mut T {
        // SAFETY: the address is that of an element, which is borrowed uniquely.
        unsafe { &mut *self.0.checked_address(index) }
    }
}

#[cold]
#[track_caller]
fn out_of_range<const N: usize>(index: [usize; N], shape: [usize; N]) -> ! {
    panic!("the index {index:?} is out of range: the array has the shape {shape:?}")
}

/// It is shown as nested lists, such as `[[1, 2], [3, 4]]`.
impl<T: Element + fmt::Debug, const N: usize> fmt::Debug for View<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fn nested<T: fmt::Debug>(
            items: &[T],
            shape: &[usize],
            f: &mut fmt::Formatter,
        ) -> fmt::Result {
            let [rows, inner @ ..] = shape else { return items[0].fmt(f) };
            let width = inner.iter().product::<usize>();
            let row = |row| fmt::from_fn(move |f| nested(&items[row * width..], inner, f));
            f.debug_list().entries((0..*rows).map(row)).finish()
        }
        nested(&self.flat(), &self.extents, f)
    }
}

impl<T: Element + fmt::Debug, const N: usize> fmt::Debug for ViewMut<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The array `name` has these `extents`, where `wanted` dimensions are declared.
#[cold]
pub(crate) fn wrong_dimensions(name: &str, extents: &Index, wanted: usize) -> Failure {
    let plural = if wanted == 1 { "" } else { "s" };
    Failure::new(format_args!(
        "`{name}` must have {wanted} dimension{plural}, but has the shape {extents}"
    ))
}

#[cold]
fn misaligned(name: &str) -> Failure {
    Failure::new(format_args!(
        "the elements of `{name}` are not aligned for their type; save an aligned copy of it"
    ))
}
