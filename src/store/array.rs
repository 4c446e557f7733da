//! An array in the store, which a puppet has lent or the runtime owns.

use super::buffer::Buffer;
use super::lease::{self, Lease, Owner};
use super::mirror::Mirror;
use crate::diagnostics::failure::{Outcome, bail};
use crate::value::{Descriptor, Element, ElementType, Flat, Index};
use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

pub struct Array {
    /// Only that of a block may have several strides. Any other can be flattened.
    descriptor: Descriptor,
    /// The stream that delivered it has ended, so the stop pass must not take it for new data.
    pub is_stale: bool,
    memory: Memory,
}

enum Memory {
    Lent(Lease),
    Buffer(Buffer),
    /// A `Vec` of the elements, which is only kept alive.
    Vector {
        _items: Box<dyn Any + Send + Sync>,
    },
    Mirrored(Arc<Mirror>),
}

impl Array {
    fn new<const N: usize>(descriptor: &Descriptor<N>, memory: Memory) -> Box<Self> {
        Box::new(Self { descriptor: descriptor.resized(), is_stale: false, memory })
    }

    /// An array that stays in the memory of `owner`.
    #[inline(never)]
    pub fn lent<const N: usize>(descriptor: &Descriptor<N>, owner: &'static Owner) -> Box<Self> {
        Self::new(descriptor, Memory::Lent(Lease::on(descriptor.address, owner)))
    }

    pub fn owned<T: Element>(items: Vec<T>) -> Box<Self> {
        Self::new(&Flat::of(&items[..]), Memory::Vector { _items: Box::new(items) })
    }

    /// `items` has as many elements as the extents say.
    pub fn shaped<T: Element>(items: Vec<T>, extents: &Index) -> Box<Self> {
        let descriptor = Descriptor::dense_shaped(items.as_ptr() as usize, T::TYPE, extents);
        assert_eq!(descriptor.count(), items.len());
        Self::new(&descriptor, Memory::Vector { _items: Box::new(items) })
    }

    pub fn mirrored(mirror: Mirror) -> Box<Self> {
        let descriptor = mirror.descriptor;
        Self::new(&descriptor, Memory::Mirrored(mirror.into()))
    }

    /// A dense array with the type and extents of `like`, whose elements the caller is to fill in.
    /// It reuses `spare` if that was also made by this function.
    pub fn buffered<const N: usize>(like: &Descriptor<N>, spare: Option<Box<Self>>) -> Box<Self> {
        let mut array = spare
            .filter(|spare| matches!(spare.memory, Memory::Buffer(_)))
            .unwrap_or_else(|| Self::new(like, Memory::Buffer(Buffer::default())));
        if let Memory::Buffer(buffer) = &mut array.memory {
            array.descriptor.assign(&like.packed_at::<N>(buffer.reserve(like.bytes())));
        }
        array.is_stale = false;
        array
    }

    /// A packed copy of `source`.
    ///
    /// # Safety
    /// `source` describes live memory that is not that of `spare`.
    pub unsafe fn copied<const N: usize>(
        source: &Descriptor<N>,
        spare: Option<Box<Self>>,
    ) -> Box<Self> {
        let array = Self::buffered(source, spare);
        // SAFETY: the caller guarantees that `source` is alive and apart from the buffer, which was
        // sized for it.
        unsafe {
            if source.has_one_stride() {
                source.flattened().pack_into(array.descriptor.address);
            } else {
                source.resized().copy_into(&array.descriptor);
            }
        }
        array
    }

    /// A packed copy of this array, which reuses `spare` unless the array lies in it.
    ///
    /// # Safety
    /// The array is alive.
    #[inline(always)]
    pub unsafe fn duplicate(&self, spare: Option<Box<Self>>) -> Box<Self> {
        let (_kept, spare) = match spare {
            Some(own) if own.contains(self) => (Some(own), None),
            spare => (None, spare),
        };
        // SAFETY: the caller guarantees that the array is alive, and it does not lie in the spare.
        let mut copy = unsafe {
            match self.descriptor.dimensions() {
                // This is quicker, since it needs no loops over dimensions.
                [_] => Self::copied(&self.descriptor.flattened(), spare),
                _ => Self::copied(&self.descriptor, spare),
            }
        };
        copy.is_stale = self.is_stale;
        copy
    }

    /// Whether a puppet has saved a part of the memory that this array owns.
    pub fn is_lent_on(&self) -> bool {
        let start = self.descriptor.address;
        self.is_owned() && lease::covers(start..start + self.descriptor.bytes())
    }

    /// Whether this array owns the memory in which `other` starts.
    #[inline(always)]
    pub fn contains(&self, other: &Self) -> bool {
        !other.is_owned() && self.owns(other.descriptor.address)
    }

    #[inline(always)]
    pub fn owns(&self, address: usize) -> bool {
        self.is_owned() && address.wrapping_sub(self.descriptor.address) < self.descriptor.bytes()
    }

    /// Takes `descriptor` as its own if `owner` is lending the same address again, as a time loop
    /// does in every pass. Returns whether it did.
    #[inline(always)]
    pub fn renew<const N: usize>(&mut self, descriptor: &Descriptor<N>, owner: &Owner) -> bool {
        let is_same = self.descriptor.address == descriptor.address
            && matches!(&self.memory, Memory::Lent(lease) if lease.renew(owner));
        if is_same {
            self.descriptor.assign(descriptor);
        }
        is_same
    }

    /// The descriptor, whose memory may be gone. [`Self::live`] checks that.
    #[inline(always)]
    pub fn descriptor(&self) -> &Descriptor {
        &self.descriptor
    }

    /// Whether dropping the array frees its memory.
    pub fn is_owned(&self) -> bool {
        !matches!(self.memory, Memory::Lent(_))
    }

    /// Whether a write to it is meant to reach the puppet that saved it.
    pub fn belongs_to_puppet(&self) -> bool {
        matches!(self.memory, Memory::Lent(_) | Memory::Mirrored(_))
    }

    #[inline(always)]
    pub fn is_mirrored(&self) -> bool {
        matches!(self.memory, Memory::Mirrored(_))
    }

    /// Must be called before the array's address is given to code that may write there.
    #[inline(always)]
    pub fn expect_writes(&self) {
        if let Memory::Mirrored(mirror) = &self.memory {
            mirror.watch();
        }
    }

    /// Whether its memory is still there.
    #[inline(always)]
    pub fn is_live(&self) -> bool {
        !matches!(&self.memory, Memory::Lent(lease) if !lease.holds())
    }

    /// Returns the descriptor, or fails if the elements are gone.
    #[inline(always)]
    pub fn live(&self, name: &str) -> Outcome<&Descriptor> {
        match &self.memory {
            Memory::Lent(lease) if !lease.holds() && self.descriptor.count() > 0 => {
                Err(lease.why_ended(name))
            }
            _ => Ok(&self.descriptor),
        }
    }

    /// Checks that the elements can be read as `wanted`.
    #[inline(always)]
    pub fn expect(&self, name: &str, wanted: ElementType) -> Outcome {
        if self.descriptor.holds(wanted) { Ok(()) } else { self.expect_compatible(name, wanted) }
    }

    #[inline(never)]
    fn expect_compatible(&self, name: &str, wanted: ElementType) -> Outcome {
        if let Some(saved) = self.descriptor.element_type()
            && !saved.can_be_read_as(wanted)
        {
            bail!("`{name}` is an array of {saved}, not of {wanted}");
        }
        let found = self.descriptor.element_size;
        if found != wanted.bytes() {
            bail!("`{name}` has elements of {found} bytes, but {wanted} takes {}", wanted.bytes());
        }
        Ok(())
    }

    /// Returns the elements in place, or a packed copy if they are strided.
    pub fn view<T: Element>(&self, name: &str) -> Outcome<Cow<'_, [T]>> {
        self.expect(name, T::TYPE)?;
        let elements = self.live(name)?.flattened();
        // SAFETY: the type and the lease were just checked, and no puppet resumes to change or free
        // the memory while a step runs.
        Ok(unsafe { elements.view() })
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        // A puppet may have saved this memory again under another name.
        if self.is_owned() {
            let start = self.descriptor.address;
            lease::end(start..start + self.descriptor.bytes());
        }
    }
}
