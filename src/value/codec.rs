//! Values as bytes, for other ranks and for the journal. Large arrays are not copied.

use super::element::Scalar;
use crate::diagnostics::failure::{Failure, Outcome};

/// An array of this many bytes travels from and to its own memory.
const BULK: usize = 32 << 10;

/// Bytes that are being put together.
#[derive(Default)]
pub struct Writer {
    pub(crate) bytes: Vec<u8>,
    /// The arrays that follow those bytes, unless all is copied.
    pub(crate) bulk: Option<Vec<*const [u8]>>,
}

impl Writer {
    /// A writer that leaves large arrays where they are.
    pub(crate) fn borrowing() -> Self {
        Self { bytes: Vec::new(), bulk: Some(Vec::new()) }
    }

    /// Adds a value.
    #[inline]
    pub fn put(&mut self, value: &impl Encode) {
        value.put(self);
    }

    pub(crate) fn put_bytes(&mut self, bytes: &[u8]) {
        self.put(&bytes.len());
        self.bytes.extend_from_slice(bytes);
    }

    /// Adds bytes whose count the reader knows. If this writer is borrowing, it is of use only while they live.
    pub(crate) fn lend(&mut self, bytes: &[u8]) {
        match &mut self.bulk {
            Some(bulk) if bytes.len() >= BULK => bulk.push(bytes),
            _ => self.bytes.extend_from_slice(bytes),
        }
    }

    /// # Safety
    /// What was lent is alive.
    pub(crate) unsafe fn digest(&self) -> u128 {
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        hasher.update(&self.bytes);
        // SAFETY: the caller's promise.
        self.bulk.iter().flatten().for_each(|&part| hasher.update(unsafe { &*part }));
        hasher.digest128()
    }
}

/// Fills in the next array that a borrowing writer left where it was.
type Fetch<'a> = &'a dyn Fn(&mut [u8]);

/// Reads what a [`Writer`] of the same code has written.
pub struct Reader<'a> {
    rest: &'a [u8],
    fetch: Option<Fetch<'a>>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8], fetch: Option<Fetch<'a>>) -> Self {
        Self { rest: bytes, fetch }
    }

    /// The next value.
    #[inline]
    pub fn take<T: Encode>(&mut self) -> T {
        T::take(self)
    }

    #[inline]
    pub(crate) fn next(&mut self, count: usize) -> &'a [u8] {
        self.rest.split_off(..count).expect("a reader follows its writer")
    }

    pub(crate) fn take_bytes(&mut self) -> &'a [u8] {
        let count = self.take();
        self.next(count)
    }

    /// The counterpart of [`Writer::lend`].
    pub(crate) fn fill(&mut self, bytes: &mut [u8]) {
        match self.fetch {
            Some(fetch) if bytes.len() >= BULK => fetch(bytes),
            _ => bytes.copy_from_slice(self.next(bytes.len())),
        }
    }
}

/// A value that another rank, or a later run, can have.
pub trait Encode: Sized {
    /// Writes it.
    fn put(&self, writer: &mut Writer);
    /// Reads it.
    fn take(reader: &mut Reader) -> Self;

    /// Writes several.
    fn put_all(values: &[Self], writer: &mut Writer) {
        values.iter().for_each(|value| value.put(writer));
    }

    /// Reads several.
    fn take_all(count: usize, reader: &mut Reader) -> Vec<Self> {
        (0..count).map(|_| reader.take()).collect()
    }
}

pub(crate) fn bytes_of<T: Scalar>(values: &[T]) -> &[u8] {
    // SAFETY: scalars have no padding.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

/// Only the bytes of the same type may be written to the result.
pub(crate) fn bytes_mut<T: Scalar>(values: &mut [T]) -> &mut [u8] {
    // SAFETY: scalars have no padding, and the rule above.
    unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values)) }
}

impl<T: Scalar> Encode for T {
    #[inline]
    fn put(&self, writer: &mut Writer) {
        Self::put_all(std::slice::from_ref(self), writer);
    }

    #[inline]
    fn take(reader: &mut Reader) -> Self {
        let mut word = [0; 8];
        word[..size_of::<T>()].copy_from_slice(reader.next(size_of::<T>()));
        T::from_word(u64::from_le_bytes(word))
    }

    #[inline]
    fn put_all(values: &[Self], writer: &mut Writer) {
        writer.bytes.extend_from_slice(bytes_of(values));
    }

    fn take_all(count: usize, reader: &mut Reader) -> Vec<Self> {
        let mut values = vec![T::default(); count];
        bytes_mut(&mut values).copy_from_slice(reader.next(count * size_of::<T>()));
        values
    }
}

impl Encode for String {
    fn put(&self, writer: &mut Writer) {
        writer.put_bytes(self.as_bytes());
    }

    fn take(reader: &mut Reader) -> Self {
        String::from_utf8_lossy(reader.take_bytes()).into_owned()
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.len());
        T::put_all(self, writer);
    }

    fn take(reader: &mut Reader) -> Self {
        T::take_all(reader.take(), reader)
    }
}

impl<T: Encode> Encode for Option<T> {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.is_some());
        self.iter().for_each(|value| value.put(writer));
    }

    fn take(reader: &mut Reader) -> Self {
        reader.take::<bool>().then(|| reader.take())
    }
}

impl<T: Encode> Encode for std::ops::Range<T> {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.start);
        writer.put(&self.end);
    }

    fn take(reader: &mut Reader) -> Self {
        reader.take()..reader.take()
    }
}

impl Encode for u128 {
    fn put(&self, writer: &mut Writer) {
        writer.put(&(*self as u64..(*self >> 64) as u64));
    }

    fn take(reader: &mut Reader) -> Self {
        u128::from(reader.take::<u64>()) | u128::from(reader.take::<u64>()) << 64
    }
}

impl Encode for Failure {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.to_string());
        writer.put(&self.line());
    }

    fn take(reader: &mut Reader) -> Self {
        let failure = Failure::new(reader.take::<String>());
        reader.take::<Option<u32>>().into_iter().fold(failure, Failure::on_line)
    }
}

impl Encode for Outcome {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.clone().err());
    }

    fn take(reader: &mut Reader) -> Self {
        reader.take::<Option<Failure>>().map_or(Ok(()), Err)
    }
}
