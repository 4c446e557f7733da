//! The values that a task takes from outside itself, with their types erased.

use crate::exec::elements::{Elements, Passed};
use crate::exec::var::Var;
use crate::value::{Kind, Reader, Scalar, Writer};
use std::ops::Range;

/// One value of a task.
#[derive(Clone, Copy)]
pub struct Capture {
    pub(super) mode: CaptureMode,
    /// Of an array's elements.
    pub(super) kind: Kind,
    /// A scalar, or an address.
    pub(super) word: u64,
    pub(super) length: usize,
    pub(super) is_written: bool,
    /// Its writes are noted in the log.
    pub(super) is_watched: bool,
}

/// How a task uses a value.
#[derive(Clone, Copy, PartialEq)]
pub enum CaptureMode {
    /// It is a scalar.
    Value,
    /// Any item may read any element.
    Whole,
    /// Each item reaches elements that the task can list.
    Sliced,
    /// The same, and it asks for the length.
    Measured,
    /// It only reduces into it.
    Reduced,
}

/// A type of which arrays can be cargo.
pub trait Element {
    /// What the runtime calls it.
    const KIND: Kind;
}

impl<T: Scalar> Element for T {
    const KIND: Kind = T::KIND;
}

impl Element for String {
    const KIND: Kind = Kind::Str;
}

impl Capture {
    #[inline(always)]
    pub(super) fn new(mode: CaptureMode, kind: Kind, word: u64, length: usize) -> Self {
        Self { mode, kind, word, length, is_written: false, is_watched: false }
    }

    /// A scalar.
    #[inline(always)]
    pub fn value<T: Scalar>(value: T) -> Self {
        Self::new(CaptureMode::Value, T::KIND, value.to_word(), 0)
    }

    /// An array that is only read.
    #[inline(always)]
    pub fn items<T: Element>(items: &[T], mode: CaptureMode) -> Self {
        Self::new(mode, T::KIND, items.as_ptr() as u64, items.len())
    }

    /// A string.
    #[inline(always)]
    pub fn text(text: &str) -> Self {
        Self::items(text.as_bytes(), CaptureMode::Whole)
    }

    /// An array that a step may write.
    #[inline(always)]
    pub fn output<T: Element>(items: &mut [T]) -> Self {
        let captures =
            Self::new(CaptureMode::Whole, T::KIND, items.as_mut_ptr() as u64, items.len());
        Self { is_written: true, ..captures }
    }

    /// A variable's array, of which other tasks may be using other parts.
    #[inline(always)]
    pub fn array<A: Elements<Item: Element>>(
        array: &Var<A>,
        mode: CaptureMode,
        is_written: bool,
    ) -> Self {
        let (first, length) = array.get().raw();
        let captures = Self::new(mode, A::Item::KIND, first as u64, length);
        Self { is_written, is_watched: array.get().is_watched(), ..captures }
    }

    /// A variable that the task reduces into.
    #[inline(always)]
    pub fn reduced<T>(variable: &Var<T>) -> Self {
        Self::new(CaptureMode::Reduced, Kind::Unknown, std::ptr::from_ref(variable) as u64, 0)
    }

    /// The scalar.
    #[inline(always)]
    pub fn get<T: Scalar>(&self) -> T {
        T::from_word(self.word)
    }

    /// The array.
    ///
    /// # Safety
    /// It was made from an array of `T` that is still there.
    #[inline(always)]
    pub unsafe fn get_array<T>(&self) -> Var<Passed<T>> {
        // SAFETY: the caller's promise; the schedule that held where the task was written holds in it.
        unsafe {
            let items = std::ptr::slice_from_raw_parts_mut(self.word as *mut T, self.length);
            let variable = Var::new();
            variable.set(Passed::new(items).watched(self.is_watched));
            variable
        }
    }

    /// The string.
    ///
    /// # Safety
    /// It was made from a string that is still there.
    #[inline(always)]
    pub unsafe fn get_text(&self) -> &str {
        // SAFETY: the caller's promise.
        unsafe { str::from_utf8_unchecked(&*self.memory(0..self.length)) }
    }

    /// The variable to reduce into: `spare`, on a rank that only passes its operands on.
    ///
    /// # Safety
    /// It was made from a variable of this type that is still there.
    #[inline(always)]
    pub unsafe fn get_reduced<'a, T>(&self, spare: &'a Var<T>) -> &'a Var<T> {
        // SAFETY: the caller's promise.
        unsafe { (self.word as *const Var<T>).as_ref() }.unwrap_or(spare)
    }

    pub(super) fn is_sliced(&self) -> bool {
        matches!(self.mode, CaptureMode::Sliced | CaptureMode::Measured)
    }

    pub(super) fn word(&self) -> u64 {
        self.word
    }

    pub(super) fn length(&self) -> usize {
        self.length
    }

    pub(super) fn bytes(&self) -> usize {
        self.length * self.element_size()
    }

    #[cfg(feature = "mpi")]
    pub(super) fn holds_strings(&self) -> bool {
        self.kind == Kind::Str
    }

    /// The bytes of one element.
    pub(super) fn element_size(&self) -> usize {
        match self.kind {
            Kind::Bool | Kind::U8 => 1,
            Kind::I32 | Kind::U32 | Kind::F32 => 4,
            Kind::Str => size_of::<String>(),
            _ => 8,
        }
    }

    pub(super) fn addresses(&self, range: Range<usize>) -> Range<usize> {
        assert!(range.start <= range.end && range.end <= self.length);
        let address = |index: usize| self.word as usize + index * self.element_size();
        address(range.start)..address(range.end)
    }

    fn memory(&self, range: Range<usize>) -> *mut [u8] {
        let addresses = self.addresses(range);
        std::ptr::slice_from_raw_parts_mut(addresses.start as *mut u8, addresses.len())
    }

    fn strings(&self, range: Range<usize>) -> *mut [String] {
        std::ptr::slice_from_raw_parts_mut(self.memory(range.clone()).cast(), range.len())
    }

    /// Whether these elements are what a new array has.
    pub(super) fn is_blank(&self, range: Range<usize>) -> bool {
        // SAFETY: cargo is used only while its array is there.
        let mut blocks = unsafe { &*self.memory(range) }.chunks(256);
        self.kind != Kind::Str && blocks.all(|block| block.iter().fold(0, |a, b| a | b) == 0)
    }

    pub(super) fn put_part(&self, range: Range<usize>, writer: &mut Writer) {
        // SAFETY: cargo is used only while its array is there.
        unsafe {
            match self.kind {
                Kind::Str => (*self.strings(range)).iter().for_each(|text| writer.put(text)),
                _ => writer.lend(&*self.memory(range)),
            }
        }
    }

    /// # Safety
    /// Nothing else uses these elements.
    pub(super) unsafe fn take_part(&self, range: Range<usize>, reader: &mut Reader) {
        // SAFETY: as for `put_part`, and the caller's promise.
        unsafe {
            match self.kind {
                Kind::Str => (*self.strings(range)).fill_with(|| reader.take()),
                _ => reader.fill(&mut *self.memory(range)),
            }
        }
    }
}

/// Some elements of the cargo with this number.
pub(super) type Part = (usize, Range<usize>);

/// Sorts `parts`, and joins those that touch.
pub(super) fn merge(parts: &mut Vec<Part>) {
    parts.retain(|(_, range)| !range.is_empty());
    parts.sort_unstable_by_key(|(number, range)| (*number, range.start));
    parts.dedup_by(|next, last| {
        let touches = next.0 == last.0 && next.1.start <= last.1.end;
        last.1.end = if touches { last.1.end.max(next.1.end) } else { last.1.end };
        touches
    });
}

pub(super) fn put_parts(captures: &[Capture], parts: &[Part], writer: &mut Writer) {
    writer.put(&parts.len());
    for (number, range) in parts {
        writer.put(number);
        writer.put(range);
        captures[*number].put_part(range.clone(), writer);
    }
}

/// Reads what [`put_parts`] wrote into `captures`, and says which parts those were.
///
/// # Safety
/// Nothing else uses those elements.
pub(super) unsafe fn take_parts(captures: &[Capture], reader: &mut Reader) -> Vec<Part> {
    let count: usize = reader.take();
    let part = |_| {
        let (number, range): Part = (reader.take(), reader.take());
        // SAFETY: the caller's promise.
        unsafe { captures[number].take_part(range.clone(), reader) };
        (number, range)
    };
    (0..count).map(part).collect()
}
