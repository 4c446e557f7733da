//! An array in the store: lent by a puppet, or owned by the runtime.

use super::lease::{self, Lease, Owner};
use crate::abi::{Kind, Scalar};
use crate::failure::{Outcome, bail};
use crate::ops::array::expect_dense;
use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;

/// Where an array's elements are. `size` and `stride` are in bytes; a stride may wrap to go backwards.
#[derive(Clone, Copy, PartialEq)]
pub struct Layout {
    pub address: usize,
    pub kind: Kind,
    pub size: usize,
    pub count: usize,
    pub stride: usize,
}

impl Layout {
    pub fn of<T: Scalar>(items: &[T]) -> Self {
        let (address, size) = (items.as_ptr() as usize, size_of::<T>());
        Self { address, kind: T::KIND, size, count: items.len(), stride: size }
    }

    pub fn is_contiguous(&self) -> bool {
        self.stride == self.size || self.count <= 1
    }

    pub fn bytes(&self) -> usize {
        self.count * self.size
    }

    pub fn part(&self, range: Range<usize>) -> Self {
        let address = self.address.wrapping_add(range.start.wrapping_mul(self.stride));
        Self { address, count: range.len(), ..*self }
    }

    /// The same elements, side by side from `address`.
    pub fn packed_at(&self, address: usize) -> Self {
        Self { address, stride: self.size, ..*self }
    }

    /// Copies each element to its place in `to`.
    ///
    /// # Safety
    /// Both describe live memory with the same size and count, and they do not overlap.
    pub unsafe fn copy_to(&self, to: &Layout) {
        #[inline(always)]
        unsafe fn each(from: &Layout, to: &Layout, size: usize) {
            let (mut source, mut target) = (from.address, to.address);
            for _ in 0..from.count {
                // SAFETY: both addresses are of one element, as the caller promises.
                unsafe { (source as *const u8).copy_to_nonoverlapping(target as *mut u8, size) };
                source = source.wrapping_add(from.stride);
                target = target.wrapping_add(to.stride);
            }
        }
        // SAFETY: the caller's promise. A constant size makes each copy one move.
        unsafe {
            match self.size {
                _ if self.count == 0 => {}
                _ if self.is_contiguous() && to.is_contiguous() => {
                    each(&self.part(0..1), to, self.bytes())
                }
                4 => each(self, to, 4),
                8 => each(self, to, 8),
                size => each(self, to, size),
            }
        }
    }
}

/// Bytes that are aligned for any element, and kept from one use to the next.
#[derive(Default)]
pub struct Buffer(Vec<u128>);

impl Buffer {
    /// The address of at least `bytes` bytes. What they held may be lost.
    pub fn reserve(&mut self, bytes: usize) -> usize {
        let words = bytes.div_ceil(size_of::<u128>());
        if words > self.0.len() {
            lease::end(span(&self.0));
            self.0 = Vec::new();
            self.0 = vec![0; words];
            expect_dense(&mut self.0);
        }
        self.0.as_mut_ptr() as usize
    }
}

fn span<T>(items: &[T]) -> Range<usize> {
    let range = items.as_ptr_range();
    range.start as usize..range.end as usize
}

pub struct Array {
    pub layout: Layout,
    /// The extents of a Fortran array of several dimensions.
    pub shape: Vec<usize>,
    /// The stream that delivered it has ended: in the stop pass it is no new data.
    pub stale: bool,
    memory: Memory,
}

enum Memory {
    Lent(Lease),
    Owned(Box<dyn Any + Send + Sync>),
}

impl Array {
    pub fn lent(layout: Layout, owner: &'static Owner) -> Self {
        Self::new(layout, Memory::Lent(Lease::on(layout.address, owner)))
    }

    pub fn owned<T: Scalar>(items: Vec<T>) -> Self {
        Self::new(Layout::of(&items), Memory::Owned(Box::new(items)))
    }

    /// Room for the elements of `like`, in the memory of `spare` where that is a buffer.
    pub fn buffered(like: &Layout, spare: Option<Array>) -> Self {
        let reusable =
            |array: &Array| matches!(&array.memory, Memory::Owned(x) if x.is::<Buffer>());
        let mut array = spare
            .filter(reusable)
            .unwrap_or_else(|| Self::new(*like, Memory::Owned(Box::<Buffer>::default())));
        if let Memory::Owned(memory) = &mut array.memory
            && let Some(buffer) = memory.downcast_mut::<Buffer>()
        {
            array.layout = like.packed_at(buffer.reserve(like.bytes()));
        }
        array.shape.clear();
        array.stale = false;
        array
    }

    /// A packed copy of `from`.
    ///
    /// # Safety
    /// `from` describes live memory that is not `spare`'s.
    pub unsafe fn copied(from: &Layout, spare: Option<Array>) -> Self {
        let array = Self::buffered(from, spare);
        // SAFETY: the caller's promise, and the buffer was sized for `from`.
        unsafe { from.copy_to(&array.layout) };
        array
    }

    fn new(layout: Layout, memory: Memory) -> Self {
        Self { layout, shape: Vec::new(), stale: false, memory }
    }

    /// Takes over `layout` if it is the same loan again, which is what a time loop saves.
    #[inline(always)]
    pub fn renew(&mut self, layout: Layout, owner: &Owner) -> bool {
        let same = self.layout.address == layout.address
            && matches!(&self.memory, Memory::Lent(lease) if lease.renew(owner));
        if same {
            self.layout = layout;
            self.shape.clear();
        }
        same
    }

    pub fn is_owned(&self) -> bool {
        matches!(self.memory, Memory::Owned(_))
    }

    #[inline(always)]
    pub fn is_live(&self) -> bool {
        !matches!(&self.memory, Memory::Lent(lease) if !lease.holds())
    }

    /// The layout, if the memory is still there.
    #[inline(always)]
    pub fn live(&self, name: &str) -> Outcome<Layout> {
        match &self.memory {
            Memory::Lent(lease) if !lease.holds() && self.layout.count > 0 => {
                Err(lease.lapse(name))
            }
            _ => Ok(self.layout),
        }
    }

    /// Checks that the elements can be read as `kind`, of `size` bytes.
    pub fn expect(&self, name: &str, kind: Kind, size: usize) -> Outcome {
        let saved = &self.layout;
        let unsigned = |kind| matches!(kind, Kind::U64 | Kind::Usize);
        if saved.kind == Kind::Unknown {
            if saved.size != size {
                let found = saved.size;
                bail!("`{name}` has elements of {found} bytes, but {kind} takes {size}");
            }
        } else if saved.kind != kind && !(unsigned(saved.kind) && unsigned(kind)) {
            bail!("`{name}` is an array of {}, not of {kind}", saved.kind);
        }
        Ok(())
    }

    /// The elements: in place, or packed if they are strided.
    pub fn view<T: Scalar>(&self, name: &str) -> Outcome<Cow<'_, [T]>> {
        self.expect(name, T::KIND, size_of::<T>())?;
        let layout = self.live(name)?;
        if layout.count == 0 {
            return Ok(Cow::Borrowed(&[]));
        }
        let first = layout.address as *const T;
        if layout.is_contiguous() && first.is_aligned() {
            // SAFETY: the lease holds and the type fits; no puppet resumes while a step runs.
            return Ok(Cow::Borrowed(unsafe { std::slice::from_raw_parts(first, layout.count) }));
        }
        let mut items = vec![T::default(); layout.count];
        // SAFETY: as above, into a new vector of the same count.
        unsafe { layout.copy_to(&layout.packed_at(items.as_mut_ptr() as usize)) };
        Ok(Cow::Owned(items))
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        // A puppet may have saved our memory again under another name.
        if self.is_owned() {
            lease::end(self.layout.address..self.layout.address + self.layout.bytes());
        }
    }
}
