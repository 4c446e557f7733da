//! Elements and sections of views, as a workflow writes them: `u[j, i]` and `u[a..b, i]`.

use super::descriptor::Descriptor;
use super::element::Element;
use super::region::{Index, Region};
use super::view::{Place, View, ViewMut};
use crate::diagnostics::failure::{Failure, Outcome, bail};
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

/// What a subscript takes of one dimension.
#[derive(Clone, Copy)]
pub enum Pick {
    /// One index, which drops the dimension.
    At(i64),
    /// The indices from the first up to the second, which is left out.
    Between(i64, i64),
}

impl Pick {
    #[inline(always)]
    fn bounds(self) -> (i64, i64) {
        match self {
            Pick::At(index) => (index, index.saturating_add(1)),
            Pick::Between(start, end) => (start, end),
        }
    }
}

impl fmt::Debug for Pick {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Pick::At(index) => write!(f, "{index}"),
            Pick::Between(start, end) => write!(f, "{start}..{end}"),
        }
    }
}

impl Region {
    /// The cells that `picks` take. They need not lie in any array.
    #[inline(always)]
    pub fn picked(picks: &[Pick]) -> Self {
        let bounds = picks.iter().map(|pick| pick.bounds());
        let extents = bounds.clone().map(|(start, end)| end.saturating_sub(start).max(0));
        Self { start: bounds.map(|(start, _)| start).collect(), extents: extents.collect() }
    }

    /// Its indices in one dimension.
    #[inline]
    pub fn along(&self, axis: usize) -> Range<i64> {
        self.start[axis]..self.start[axis].saturating_add(self.extents[axis])
    }

    /// Its rows, as ranges of the elements of a dense array of these `extents`. There are none unless
    /// it lies within that array.
    pub fn rows(self, extents: Index) -> impl Iterator<Item = Range<i64>> {
        let fits = |axis| self.start[axis] >= 0 && self.along(axis).end <= extents[axis];
        let last = extents.len() - 1;
        let width = self.extents[last];
        let count = if (0..=last).all(fits) && width > 0 { self.count() as i64 / width } else { 0 };
        (0..count).map(move |mut row| {
            let (mut first, mut stride) = (self.start[last], extents[last]);
            for axis in (0..last).rev() {
                first += (self.start[axis] + row % self.extents[axis]) * stride;
                row /= self.extents[axis];
                stride *= extents[axis];
            }
            first..first + width
        })
    }
}

/// `name[subscript]` is not within these `extents`. An array that is no variable has an empty name.
#[cold]
pub(crate) fn outside(name: &str, subscript: &dyn fmt::Debug, extents: &Index) -> Failure {
    Failure::new(format_args!(
        "`{name}{subscript:?}` is out of range: the array has the shape {extents}"
    ))
}

impl<'a, T: Element, const N: usize> View<'a, T, N> {
    #[inline(always)]
    fn cell_address(&self, name: &str, index: [i64; N]) -> Outcome<*mut T> {
        // A negative index becomes too large.
        #[cold]
        #[inline(never)]
        fn failure<const N: usize>(name: &str, index: [i64; N], shape: [usize; N]) -> Failure {
            outside(name, &index, &shape.iter().map(|&extent| extent as i64).collect())
        }
        match self.address(std::array::from_fn(|axis| index[axis] as usize)) {
            Some(element) => Ok(element),
            // These copies let the compiler keep the originals in registers.
            None => Err(failure::<N>(
                name,
                std::array::from_fn(|axis| index[axis]),
                std::array::from_fn(|axis| self.extents[axis]),
            )),
        }
    }

    /// The extents.
    #[doc(hidden)]
    #[inline(always)]
    pub fn extents(&self) -> Index {
        self.extents.iter().map(|&extent| extent as i64).collect()
    }

    /// `name[j, i]`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn at(&self, name: &str, index: [i64; N]) -> Outcome<&'a T> {
        // SAFETY: the index is in range, and the elements are alive and aligned.
        self.cell_address(name, index).map(|element| unsafe { &*element })
    }

    /// `name[a..b, i]`. `M` of the picks are ranges.
    #[doc(hidden)]
    #[inline(always)]
    pub fn part<const M: usize>(&self, name: &str, picks: [Pick; N]) -> Outcome<View<'a, T, M>> {
        let mut first = self.first;
        let mut kept = [(0, 0, 0); M];
        let mut free = kept.iter_mut();
        for (axis, pick) in picks.into_iter().enumerate() {
            let (start, end) = pick.bounds();
            if start < 0 || start > end || end > self.extents[axis] as i64 {
                return Err(outside(name, &{ picks }, &self.extents()));
            }
            first = first.wrapping_byte_offset(start as isize * self.strides[axis]);
            if let Pick::Between(..) = pick {
                *free.next().expect("the compiler has counted the ranges") = (axis, start, end);
            }
        }
        let place = self.place.map(|place| Place {
            grid: place.grid,
            start: kept.map(|(axis, start, _)| place.start[axis] + start),
            axes: kept.map(|(axis, ..)| place.axes[axis]),
            is_section: true,
        });
        Ok(View {
            first,
            extents: kept.map(|(_, start, end)| (end - start) as usize),
            strides: kept.map(|(axis, ..)| self.strides[axis]),
            place,
            items: PhantomData,
        })
    }
}

impl<'a, T: Element, const N: usize> ViewMut<'a, T, N> {
    /// The extents.
    #[doc(hidden)]
    #[inline(always)]
    pub fn extents(&self) -> Index {
        self.0.extents()
    }

    /// `name[j, i]`, to write.
    #[doc(hidden)]
    #[inline(always)]
    pub fn at(self, name: &str, index: [i64; N]) -> Outcome<&'a mut T> {
        // SAFETY: the index is in range, and the elements are alive, aligned and borrowed uniquely.
        self.0.cell_address(name, index).map(|element| unsafe { &mut *element })
    }

    /// `name[a..b, i]`, to write. `M` of the picks are ranges.
    #[doc(hidden)]
    #[inline(always)]
    pub fn part<const M: usize>(self, name: &str, picks: [Pick; N]) -> Outcome<ViewMut<'a, T, M>> {
        // SAFETY: the part is borrowed as the whole was, which is given up.
        self.0.part(name, picks).map(|part| unsafe { part.writable() })
    }

    /// `name[…] = source`. The two may overlap, since neither holds a reference to its elements.
    #[doc(hidden)]
    pub fn assign(self, name: &str, source: View<T, N>) -> Outcome {
        let [from, to] = [source.descriptor(), self.0.descriptor()];
        if source.extents != self.0.extents {
            let [found, wanted] = [from.extents(), to.extents()];
            bail!("an array of the shape {found} cannot be assigned to {wanted} of `{name}`");
        }
        let copy = may_overlap(&from, &to).then(|| source.flat().into_owned());
        let from = copy.as_ref().map_or(from, |items| from.packed_at(items.as_ptr() as usize));
        // SAFETY: both are alive and have the same extents, and a source that may overlap was copied.
        unsafe { from.copy_into(&to) };
        Ok(())
    }
}

/// Whether the spans of memory from the lowest element to the highest meet.
fn may_overlap(a: &Descriptor, b: &Descriptor) -> bool {
    let span = |array: &Descriptor| {
        let mut span = array.address..array.address + array.element_size;
        for dimension in array.dimensions() {
            let reach = (dimension.extent as isize - 1) * dimension.stride;
            let end = if reach < 0 { &mut span.start } else { &mut span.end };
            *end = end.wrapping_add_signed(reach);
        }
        span
    };
    a.count() > 0 && span(a).start < span(b).end && span(b).start < span(a).end
}
