//! An array in the store: lent by a puppet, or owned by the runtime.

use super::layout::{Buffer, Layout};
use super::lease::{self, Lease, Owner};
use super::mirror::Mirror;
use crate::diagnostics::failure::{Outcome, bail};
use crate::value::{Kind, Scalar};
use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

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
    Mirrored(Arc<Mirror>),
}

impl Array {
    pub fn lent(layout: Layout, owner: &'static Owner) -> Self {
        Self::new(layout, Memory::Lent(Lease::on(layout.address, owner)))
    }

    pub fn owned<T: Scalar>(items: Vec<T>) -> Self {
        Self::new(Layout::of(&items), Memory::Owned(Box::new(items)))
    }

    pub fn mirrored(mirror: Mirror) -> Self {
        Self::new(mirror.layout, Memory::Mirrored(mirror.into()))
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

    /// Whether its memory goes when it does.
    pub fn is_owned(&self) -> bool {
        !matches!(self.memory, Memory::Lent(_))
    }

    /// Whether a write to it is meant for the puppet that saved it.
    pub fn is_puppets(&self) -> bool {
        !matches!(self.memory, Memory::Owned(_))
    }

    /// Must come before the array's address is given to code that may write there.
    #[inline(always)]
    pub fn expect_writes(&self) {
        if let Memory::Mirrored(mirror) = &self.memory {
            mirror.watch();
        }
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
        if saved.kind == Kind::Unknown {
            if saved.size != size {
                let found = saved.size;
                bail!("`{name}` has elements of {found} bytes, but {kind} takes {size}");
            }
        } else if !saved.kind.may_be(kind) {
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
