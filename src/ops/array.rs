//! The built-ins on arrays, with their checks of indices and lengths.

use super::number::Number;
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::value::{Element, Region};
use std::alloc::{Layout, alloc_zeroed};
use std::borrow::Cow;
use std::ops::Range;

/// Checks that `index` is within `length` elements.
#[inline(always)]
pub fn position(index: i64, length: usize) -> Outcome<usize> {
    #[cold]
    fn outside(index: i64, length: usize) -> Failure {
        Failure::new(format_args!("index {index} is out of range: the array has {length} elements"))
    }
    if (index as usize) < length { Ok(index as usize) } else { Err(outside(index, length)) }
}

/// Checks that `range` is within `length` elements.
#[inline(always)]
pub fn positions(range: Range<i64>, length: usize) -> Outcome<Range<usize>> {
    // A negative bound becomes too large.
    let start = range.start as usize;
    let end = range.end as usize;
    if start > end || end > length {
        bail!("the section {range:?} is out of range: the array has {length} elements");
    }
    Ok(start..end)
}

/// `items[index]`.
#[inline(always)]
pub fn element<T>(items: &[T], index: i64) -> Outcome<&T> {
    Ok(&items[position(index, items.len())?])
}

/// `items[index]`, to write.
#[inline(always)]
pub fn element_mut<T>(items: &mut [T], index: i64) -> Outcome<&mut T> {
    Ok(&mut items[position(index, items.len())?])
}

/// `items[range]`.
#[inline(always)]
pub fn section<T>(items: &[T], range: Range<i64>) -> Outcome<&[T]> {
    Ok(&items[positions(range, items.len())?])
}

/// `items[range]`, to write.
#[inline(always)]
pub fn section_mut<T>(items: &mut [T], range: Range<i64>) -> Outcome<&mut [T]> {
    let range = positions(range, items.len())?;
    Ok(&mut items[range])
}

/// `length` zeros. The system hands out their pages when they are first touched.
pub fn zeros<T: Element>(length: i64) -> Outcome<Vec<T>> {
    let Ok(count) = usize::try_from(length) else {
        bail!("an array cannot have {length} elements");
    };
    if count == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: `count` is not zero and every element has a size, so the layout is not empty.
    let memory = Layout::array::<T>(count).map(|layout| unsafe { alloc_zeroed(layout) });
    match memory {
        // SAFETY: the global allocator gave this memory for `count` of `T`, and zero bytes are a value of every element type.
        Ok(at) if !at.is_null() => Ok(unsafe { Vec::from_raw_parts(at.cast(), count, count) }),
        _ => bail!("there is not enough memory for an array of {length} elements"),
    }
}

/// `target[..] = source`.
pub fn assign<T: Clone>(target: &mut [T], source: &[T]) -> Outcome {
    if target.len() != source.len() {
        bail!("{} elements cannot be assigned to a section of {}", source.len(), target.len());
    }
    target.clone_from_slice(source);
    Ok(())
}

/// The sum, from the first element to the last.
pub fn sum<T: Number>(items: &[T]) -> Outcome<T> {
    items.iter().try_fold(T::default(), |total, &item| total.plus(item))
}

/// The least or greatest element, as `pick` chooses.
pub fn extreme<T: Number>(items: &[T], pick: impl Fn(T, T) -> T) -> Outcome<T> {
    let empty = || Failure::new("an empty array has no least or greatest element");
    items.iter().copied().reduce(pick).ok_or_else(empty)
}

/// Checks the length that a parameter declares.
#[inline]
pub fn expect_length(name: &str, found: usize, length: i64) -> Outcome {
    if found as i64 != length {
        bail!("`{name}` must have {length} elements, but has {found}");
    }
    Ok(())
}

/// Where an `out` array goes.
pub enum Out<'a, T> {
    /// A variable, which gets a new array.
    New(&'a mut Vec<T>),
    /// An existing array or section, which is overwritten.
    Place(&'a mut [T]),
}

impl<'a, T: Element> Out<'a, T> {
    /// Returns the `length` elements that the routine is to write.
    #[inline]
    pub fn sized(self, name: &str, length: i64) -> Outcome<&'a mut [T]> {
        match self {
            Out::Place(items) => expect_length(name, items.len(), length).map(|()| items),
            Out::New(items) => {
                if items.len() as i64 == length {
                    items.fill(T::default());
                } else {
                    *items = zeros(length)?;
                    advise_huge_pages(items);
                }
                Ok(items)
            }
        }
    }
}

/// Asks for huge pages for a large array that is about to be filled. With small pages, the faults would
/// take longer than the filling.
pub(crate) fn advise_huge_pages<T>(items: &mut [T]) {
    const HUGE: usize = 2 << 20;
    let start = items.as_mut_ptr() as usize;
    let bytes = size_of_val(items);
    if bytes >= 2 * HUGE {
        let first = start.next_multiple_of(HUGE);
        // SAFETY: the range lies within the array, and this advice does not change its contents.
        unsafe {
            libc::madvise(first as _, (start + bytes) / HUGE * HUGE - first, libc::MADV_HUGEPAGE)
        };
    }
}

/// Returns `input`, which is the part `read` of an array. It is copied if the same call writes any of it.
pub fn unaliased<'a, T: Clone, R: Overlap>(input: &'a [T], read: R, written: &[R]) -> Cow<'a, [T]> {
    match written.iter().any(|part| part.overlaps(&read)) {
        true => Cow::Owned(input.to_vec()),
        false => Cow::Borrowed(input),
    }
}

/// Checks that one call writes no element of `name` through two arguments.
pub fn expect_disjoint<R: Overlap>(name: &str, written: &[R]) -> Outcome {
    for (index, part) in written.iter().enumerate() {
        if written[..index].iter().any(|earlier| earlier.overlaps(part)) {
            bail!("one call writes the same elements of `{name}` through two arguments");
        }
    }
    Ok(())
}

/// The positions of a part of an array: a range if that is flat, and else a region.
pub trait Overlap {
    /// Whether the two have an element in common.
    fn overlaps(&self, other: &Self) -> bool;
}

impl Overlap for Range<i64> {
    #[inline]
    fn overlaps(&self, other: &Self) -> bool {
        self.start.max(other.start) < self.end.min(other.end)
    }
}

impl Overlap for Region {
    #[inline(always)]
    fn overlaps(&self, other: &Self) -> bool {
        let meets = |axis| self.along(axis).overlaps(&other.along(axis));
        (0..self.start.len()).fold(true, |all, axis| all & meets(axis))
    }
}
