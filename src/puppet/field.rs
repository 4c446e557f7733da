//! Shaped arrays and fields, for a puppet written in Rust.

use super::calls::{Loan, active, guard, viewing};
use crate::value::{Element, MAX_RANK};
use std::ffi::c_int;
use std::marker::PhantomData;

/// `struct henson_field` of `include/henson/field.h`, which describes its members.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Members {
    pub dims: c_int,
    /// C fills a list that is too short with zeros, and cannot tell that it has.
    pub uncounted: c_int,
    pub shape: [i64; MAX_RANK],
    pub stride: [i64; MAX_RANK],
    pub ghosts: [i64; MAX_RANK],
    pub start: [i64; MAX_RANK],
    pub whole: [i64; MAX_RANK],
    pub block: i64,
    pub origin: [f64; MAX_RANK],
    pub spacing: [f64; MAX_RANK],
}

/// As the first entry of `start` or `spacing`, this says that the member is not given.
pub(crate) const NOT_GIVEN: i64 = i64::MIN;

unsafe extern "C" {
    fn henson_save_layout(
        name: *const u8,
        length: usize,
        address: usize,
        code: c_int,
        members: &Members,
    );
    fn henson_load_layout(
        name: *const u8,
        length: usize,
        code: c_int,
        dims: c_int,
        index: i64,
        address: &mut usize,
        members: &mut Members,
    ) -> c_int;
}

#[inline]
fn padded<T: Copy + Default, const N: usize>(entries: [T; N]) -> [T; MAX_RANK] {
    const { assert!(1 <= N && N <= MAX_RANK, "an array has from 1 to 7 dimensions") };
    std::array::from_fn(|index| entries.get(index).copied().unwrap_or_default())
}

#[inline]
fn extents<const N: usize>(entries: [usize; N]) -> [i64; MAX_RANK] {
    padded(entries.map(|entry| entry as i64))
}

/// How a slice holds an array of `N` dimensions, of which the last varies fastest. With a
/// [`start`](Self::start) it is a block of a field.
#[derive(Clone, Copy, Debug)]
pub struct Layout<const N: usize>(Members);

impl<const N: usize> Layout<N> {
    /// `shape` has the extents of the memory, with the ghosts.
    pub fn new(shape: [usize; N]) -> Self {
        let (start, spacing) = (padded([NOT_GIVEN]), padded([NOT_GIVEN as f64]));
        Self(Members {
            dims: N as c_int,
            shape: extents(shape),
            start,
            spacing,
            ..Members::default()
        })
    }

    /// The cells that are left out on each side.
    pub fn ghosts(self, ghosts: [usize; N]) -> Self {
        Self(Members { ghosts: extents(ghosts), ..self.0 })
    }

    /// Where the first cell that is no ghost lies in the whole.
    pub fn start(self, start: [i64; N]) -> Self {
        Self(Members { start: padded(start), ..self.0 })
    }

    /// The extents of the whole, which is otherwise the box round all blocks.
    pub fn whole(self, whole: [usize; N]) -> Self {
        Self(Members { whole: extents(whole), ..self.0 })
    }

    /// The coordinates of the whole's lower corner.
    pub fn origin(self, origin: [f64; N]) -> Self {
        Self(Members { origin: padded(origin), ..self.0 })
    }

    /// The size of a cell.
    pub fn spacing(self, spacing: [f64; N]) -> Self {
        Self(Members { spacing: padded(spacing), ..self.0 })
    }

    /// Lends `items` as the block with this `number`, until the result is dropped.
    fn lend<'a, T: Element>(&self, name: &str, items: &'a mut [T], number: i64) -> Loan<'a> {
        let (shape, length) = (&self.0.shape[..N], items.len());
        let count =
            shape.iter().try_fold(1_usize, |count, &extent| count.checked_mul(extent as usize));
        assert!(count == Some(length), "`{name}` has {length} elements, but the shape {shape:?}");
        let loan = Loan::of(items);
        let members = Members { block: number, ..self.0 };
        guard(true);
        // SAFETY: the name has its length, the shape is that of the items, and the loan borrows them.
        unsafe {
            henson_save_layout(name.as_ptr(), name.len(), loan.address, T::TYPE as c_int, &members)
        };
        loan
    }
}

/// As [`lend`](super::lend), for a shaped array or this rank's only block of a field.
///
/// ```
/// use henson::puppet::{self, Layout};
///
/// let mut u = vec![0.0_f64; 12 * 24];
/// let layout = Layout::new([12, 24]).ghosts([2, 2]).start([8, 0]);
/// puppet::lend_field("rho", &mut u, layout, puppet::yield_now);
/// ```
pub fn lend_field<T: Element, const N: usize, R>(
    name: &str,
    items: &mut [T],
    layout: Layout<N>,
    during: impl FnOnce() -> R,
) -> R {
    let _loan = layout.lend(name, items, 0);
    during()
}

/// As [`lend_field`], for any number of blocks.
pub fn lend_blocks<'a, T: Element, const N: usize, R>(
    name: &str,
    blocks: impl IntoIterator<Item = (&'a mut [T], Layout<N>)>,
    during: impl FnOnce() -> R,
) -> R {
    let lend = |((items, layout), number): ((_, Layout<N>), _)| layout.lend(name, items, number);
    let loans: Vec<_> = blocks.into_iter().zip(0..).map(lend).collect();
    if loans.is_empty() {
        Layout::new([0; N]).start([0; N]).lend::<T>(name, &mut [], 0);
    }
    during()
}

/// An array or a block of a field, in place. `block[[j, i]]` is a cell, counted from its first.
pub struct Block<'a, T, const N: usize> {
    address: usize,
    members: Members,
    cells: PhantomData<&'a [T]>,
}

impl<T, const N: usize> Block<'_, T, N> {
    /// Its extents.
    pub fn shape(&self) -> [usize; N] {
        std::array::from_fn(|index| self.members.shape[index] as usize)
    }

    /// Where its first cell lies in the whole.
    pub fn start(&self) -> [i64; N] {
        std::array::from_fn(|index| self.members.start[index])
    }

    /// The extents of the whole, if those are known.
    pub fn whole(&self) -> Option<[usize; N]> {
        let whole = std::array::from_fn(|index| self.members.whole[index] as usize);
        (whole != [0; N]).then_some(whole)
    }

    /// The coordinates of the whole's lower corner.
    pub fn origin(&self) -> [f64; N] {
        std::array::from_fn(|index| self.members.origin[index])
    }

    /// The size of a cell.
    pub fn spacing(&self) -> [f64; N] {
        std::array::from_fn(|index| self.members.spacing[index])
    }
}

impl<T, const N: usize> std::ops::Index<[usize; N]> for Block<'_, T, N> {
    type Output = T;

    fn index(&self, position: [usize; N]) -> &T {
        let shape = self.shape();
        let mut offset = 0;
        for ((index, extent), stride) in position.into_iter().zip(shape).zip(self.members.stride) {
            assert!(index < extent, "{position:?} lies outside the shape {shape:?}");
            offset += index as isize * stride as isize;
        }
        // SAFETY: the position is that of a cell, which the runtime found alive, aligned and of this
        // type, and which stays unchanged for as long as the block is borrowed.
        unsafe { &*(self.address as *const T).offset(offset) }
    }
}

/// Calls `read` on this rank's blocks of a field, or on an array as one block. `read` may not yield or save.
pub fn with_blocks<T: Element, const N: usize, R>(
    name: &str,
    read: impl FnOnce(&[Block<T, N>]) -> R,
) -> Option<R> {
    guard(false);
    let load = |index| {
        let mut block = Block { address: 0, members: Members::default(), cells: PhantomData };
        let Block { address, members, .. } = &mut block;
        // SAFETY: the pointer and the length are those of `name`.
        let found = unsafe {
            henson_load_layout(
                name.as_ptr(),
                name.len(),
                T::TYPE as c_int,
                N as c_int,
                index,
                address,
                members,
            )
        };
        (found != 0).then_some(block)
    };
    let blocks: Vec<_> = (0..).map_while(load).collect();
    active().then(|| viewing(|| read(&blocks)))
}
