//! The values that a task captures from the code around it, with their types erased.

use crate::exec::cells::PassedShaped;
use crate::exec::elements::{Elements, Passed};
use crate::exec::var::Var;
use crate::value::{
    Element, ElementType, FieldRef, Flat, Index, Ptr, Reader, Scalar, ValueRef, Writer,
};
use std::ops::Range;

/// One value that a task captures. A captured array outlives every use of its capture.
#[derive(Clone, Copy)]
pub struct Capture {
    pub(super) mode: CaptureMode,
    /// A scalar, a pointer to a variable that is reduced into, or a dense array. An array whose
    /// elements have no type holds `String`s.
    pub(super) value: ValueRef<1>,
    pub(super) is_written: bool,
    /// The task's log records which of its elements are written.
    pub(super) is_watched: bool,
}

/// How a task uses a value.
#[derive(Clone, Copy, PartialEq)]
pub enum CaptureMode {
    /// The value is a scalar.
    Value,
    /// Any item may read any element of the array.
    Whole,
    /// Each item uses only sections of the array, which the task can list.
    Sliced,
    /// Like `Sliced`, but the items also use the array's length.
    Measured,
    /// The task only reduces into the variable.
    Reduced,
}

/// A type of which a task can capture arrays.
pub trait Capturable: Sized {
    /// The element type, which strings do not have.
    const ELEMENT_TYPE: Option<ElementType>;
}

impl<T: Element> Capturable for T {
    const ELEMENT_TYPE: Option<ElementType> = Some(T::TYPE);
}

impl Capturable for String {
    const ELEMENT_TYPE: Option<ElementType> = None;
}

impl Capture {
    #[inline(always)]
    fn new(mode: CaptureMode, value: ValueRef<1>) -> Self {
        Self { mode, value, is_written: false, is_watched: false }
    }

    #[inline(always)]
    fn of_array<T: Capturable>(mode: CaptureMode, first: *const T, length: usize) -> Self {
        let array = Flat::dense(first as usize, T::ELEMENT_TYPE, size_of::<T>(), length);
        Self::new(mode, ValueRef::Array(array))
    }

    /// Captures a scalar.
    #[inline(always)]
    pub fn value<T: Scalar>(value: T) -> Self {
        Self::new(CaptureMode::Value, ValueRef::scalar(value))
    }

    /// Captures an array that is only read.
    #[inline(always)]
    pub fn items<T: Capturable>(items: &[T], mode: CaptureMode) -> Self {
        Self::of_array(mode, items.as_ptr(), items.len())
    }

    /// Captures a string, as an array of its bytes.
    #[inline(always)]
    pub fn text(text: &str) -> Self {
        Self::items(text.as_bytes(), CaptureMode::Whole)
    }

    /// Captures an array that a step may write.
    #[inline(always)]
    pub fn output<T: Capturable>(items: &mut [T]) -> Self {
        let capture = Self::of_array(CaptureMode::Whole, items.as_mut_ptr(), items.len());
        Self { is_written: true, ..capture }
    }

    /// Captures a variable's array, of which other tasks may be using other parts.
    #[inline(always)]
    pub fn array<A: Elements<Item: Capturable>>(
        array: &Var<A>,
        mode: CaptureMode,
        is_written: bool,
    ) -> Self {
        let (first, length) = array.get().raw();
        let capture = Self::of_array(mode, first, length);
        Self { is_written, is_watched: array.get().is_watched(), ..capture }
    }

    /// Captures a variable that the task reduces into.
    #[inline(always)]
    pub fn reduced<T>(variable: &Var<T>) -> Self {
        let pointer = Ptr(std::ptr::from_ref(variable) as usize);
        Self::new(CaptureMode::Reduced, ValueRef::scalar(pointer))
    }

    /// Returns the captured scalar.
    #[inline(always)]
    pub fn get<T: Scalar>(&self) -> T {
        T::from_word(self.word())
    }

    /// Returns the captured array.
    ///
    /// # Safety
    /// This captures an array of `T` that is still alive.
    #[inline(always)]
    pub unsafe fn get_array<T>(&self) -> Var<Passed<T>> {
        let first = self.elements().address as *mut T;
        // SAFETY: the caller guarantees the type and the lifetime. The schedule that keeps uses of the
        // array apart around the task also does so inside it.
        unsafe {
            let items = std::ptr::slice_from_raw_parts_mut(first, self.length());
            let variable = Var::new();
            variable.set(Passed::new(items).watched(self.is_watched));
            variable
        }
    }

    /// Returns the captured array, with its `outline`.
    ///
    /// # Safety
    /// This captures an array of `T`, and `outline` the [`Outline`] of that array. Both are still alive.
    pub unsafe fn get_shaped<T>(&self, outline: &Capture) -> Var<PassedShaped<T>> {
        // SAFETY: the caller guarantees the types and the lifetimes. The schedule that keeps uses of
        // the array apart around the task also does so inside it.
        unsafe {
            let mut reader = Reader::new(&*outline.elements().memory(), None);
            let mut extents: Index = reader.take();
            if extents[0] == Outline::IMPLIED {
                extents[0] = self.length() as i64 / extents[1..].iter().product::<i64>();
            }
            let layout = reader.take::<Option<_>>().map(Box::new);
            let variable = Var::new();
            variable.set(PassedShaped { items: self.get_array().take(), extents, layout });
            variable
        }
    }

    /// Returns the captured string.
    ///
    /// # Safety
    /// This captures a string that is still alive.
    #[inline(always)]
    pub unsafe fn get_text(&self) -> &str {
        // SAFETY: the caller guarantees that these are the live bytes of a `str`.
        unsafe { str::from_utf8_unchecked(&*self.elements().memory()) }
    }

    /// Returns the variable to reduce into. Another rank does not have it and only sends its operands
    /// back, so there this returns `spare`.
    ///
    /// # Safety
    /// This captures a variable of type `T` that is still alive.
    #[inline(always)]
    pub unsafe fn get_reduced<'a, T>(&self, spare: &'a Var<T>) -> &'a Var<T> {
        // SAFETY: the pointer is null on another rank, and here the caller guarantees that it is valid.
        unsafe { (self.word() as *const Var<T>).as_ref() }.unwrap_or(spare)
    }

    /// The word of a scalar or a pointer.
    #[inline(always)]
    pub(super) fn word(&self) -> u64 {
        match self.value {
            ValueRef::Scalar(_, word) => word,
            _ => unreachable!("an array is not read as a scalar"),
        }
    }

    /// The elements of an array. Any other capture has none.
    #[inline(always)]
    pub(super) fn elements(&self) -> Flat {
        self.value.elements().unwrap_or(Flat::of::<u8>(&[]))
    }

    #[inline(always)]
    pub(super) fn length(&self) -> usize {
        self.elements().count()
    }

    pub(super) fn element_size(&self) -> usize {
        self.elements().element_size
    }

    pub(super) fn bytes(&self) -> usize {
        self.elements().bytes()
    }

    pub(super) fn holds_strings(&self) -> bool {
        self.elements().element_type().is_none()
    }

    pub(super) fn is_sliced(&self) -> bool {
        matches!(self.mode, CaptureMode::Sliced | CaptureMode::Measured)
    }

    fn part(&self, range: Range<usize>) -> Flat {
        assert!(range.start <= range.end && range.end <= self.length());
        self.elements().part(range)
    }

    /// The addresses of the elements in `range`.
    pub(super) fn addresses(&self, range: Range<usize>) -> Range<usize> {
        let part = self.part(range);
        part.address..part.address + part.bytes()
    }

    fn strings(&self, range: Range<usize>) -> *mut [String] {
        let part = self.part(range);
        std::ptr::slice_from_raw_parts_mut(part.address as *mut String, part.count())
    }

    /// The element at `index`, if this is an array of strings.
    pub(super) fn string(&self, index: usize) -> Option<&str> {
        // SAFETY: a captured array outlives its capture, and `holds_strings` gives its type.
        self.holds_strings().then(|| unsafe { &*self.strings(index..index + 1) }[0].as_str())
    }

    /// Whether the elements in `range` are all zero. Another process then need not be sent them.
    pub(super) fn is_blank(&self, range: Range<usize>) -> bool {
        // SAFETY: a captured array outlives its capture.
        let mut blocks = unsafe { &*self.part(range).memory() }.chunks(256);
        // The compiler vectorises a fold over a block, which it cannot do for a test of each byte.
        !self.holds_strings() && blocks.all(|block| block.iter().fold(0, |a, b| a | b) == 0)
    }

    /// Writes the elements in `range`, without their number.
    pub(super) fn put_part(&self, range: Range<usize>, writer: &mut Writer) {
        // SAFETY: a captured array outlives its capture, and `holds_strings` gives its type.
        unsafe {
            if self.holds_strings() {
                (*self.strings(range)).iter().for_each(|text| writer.put(text));
            } else {
                writer.lend(&*self.part(range).memory());
            }
        }
    }

    /// Reads what [`Self::put_part`] wrote into the elements in `range`.
    ///
    /// # Safety
    /// Nothing else uses those elements.
    unsafe fn take_part(&self, range: Range<usize>, reader: &mut Reader) {
        // SAFETY: a captured array outlives its capture, `holds_strings` gives its type, and the caller
        // guarantees sole use.
        unsafe {
            if self.holds_strings() {
                (*self.strings(range)).fill_with(|| reader.take());
            } else {
                reader.fill(&mut *self.part(range).memory());
            }
        }
    }
}

/// The encoded extents and place of a shaped array. A task captures its elements as those of a flat
/// one, and this as a second array, which so travels and enters a journal's keys as any bytes do.
pub struct Outline(Vec<u8>);

impl Outline {
    /// Stands for the first extent where the number of elements gives it. An item that uses some rows
    /// thus keeps its key when others are added.
    const IMPLIED: i64 = -1;

    /// The outline of `field`, which has this many `dimensions`.
    pub fn of(field: &FieldRef, dimensions: usize) -> Self {
        let mut extents = match &field.blocks[..] {
            [only] => only.cells.extents(),
            _ => Index::filled(dimensions, 0),
        };
        if !extents.contains(&0) {
            extents[0] = Self::IMPLIED;
        }
        let mut writer = Writer::default();
        writer.put(&extents);
        writer.put(&field.layout().map(|layout| *layout));
        Self(writer.bytes)
    }

    /// Its capture, which must not outlive it.
    pub fn capture(&self) -> Capture {
        Capture::items(&self.0, CaptureMode::Whole)
    }
}

/// A section of a captured array: the number of the capture, and a range of its elements.
pub(super) type Part = (usize, Range<usize>);

/// Sorts `parts`, drops the empty ones, and joins those that touch or overlap.
pub(super) fn merge(parts: &mut Vec<Part>) {
    parts.retain(|(_, range)| !range.is_empty());
    parts.sort_unstable_by_key(|(number, range)| (*number, range.start));
    parts.dedup_by(|(number, range), (last_number, last)| {
        let touches = number == last_number && range.start <= last.end;
        if touches {
            last.end = last.end.max(range.end);
        }
        touches
    });
}

/// Writes `parts` with their elements. Journals store these bytes, so they must not change.
pub(super) fn put_parts(captures: &[Capture], parts: &[Part], writer: &mut Writer) {
    writer.put(&parts.len());
    for (number, range) in parts {
        writer.put(number);
        writer.put(range);
        captures[*number].put_part(range.clone(), writer);
    }
}

/// Reads what [`put_parts`] wrote into the arrays of `captures`, and returns which parts those were.
///
/// # Safety
/// Nothing else uses those elements.
pub(super) unsafe fn take_parts(captures: &[Capture], reader: &mut Reader) -> Vec<Part> {
    let count: usize = reader.take();
    let part = |_| {
        let number: usize = reader.take();
        let range: Range<usize> = reader.take();
        // SAFETY: the caller guarantees that nothing else uses these elements.
        unsafe { captures[number].take_part(range.clone(), reader) };
        (number, range)
    };
    (0..count).map(part).collect()
}
