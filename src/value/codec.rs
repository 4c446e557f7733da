//! Turns values into bytes and back, for other processes and for the journal.
//!
//! The bytes carry no types, so a reader must take exactly what its writer has put, in the same order.
//! Numbers are little-endian, and a list is its length followed by its items.

use super::descriptor::Flat;
use super::element::{Element, Scalar};
use crate::diagnostics::failure::{Failure, Outcome};

/// A borrowing writer does not copy an array of this many bytes or more.
const BULK: usize = 32 << 10;

/// Collects encoded values.
#[derive(Default)]
pub struct Writer {
    pub(crate) bytes: Vec<u8>,
    /// For a borrowing writer, the large arrays, which are sent after `bytes` from where they lie.
    pub(crate) bulk: Option<Vec<*const [u8]>>,
}

impl Writer {
    /// A writer that refers to large arrays instead of copying them.
    pub(crate) fn borrowing() -> Self {
        Self { bytes: Vec::new(), bulk: Some(Vec::new()) }
    }

    /// Adds a value.
    #[inline]
    pub fn put(&mut self, value: &impl Encode) {
        value.put(self);
    }

    /// Adds bytes after their count.
    pub(crate) fn put_bytes(&mut self, bytes: &[u8]) {
        self.put(&bytes.len());
        self.bytes.extend_from_slice(bytes);
    }

    /// Adds bytes whose count the reader knows. A borrowing writer may only be used while they are alive.
    pub(crate) fn lend(&mut self, bytes: &[u8]) {
        match &mut self.bulk {
            Some(bulk) if bytes.len() >= BULK => bulk.push(bytes),
            _ => self.bytes.extend_from_slice(bytes),
        }
    }

    /// Hashes all that has been added.
    ///
    /// # Safety
    /// The bytes that were lent are still alive.
    pub(crate) unsafe fn digest(&self) -> u128 {
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        hasher.update(&self.bytes);
        for &part in self.bulk.iter().flatten() {
            // SAFETY: the caller guarantees that each lent part is alive.
            hasher.update(unsafe { &*part });
        }
        hasher.digest128()
    }
}

/// Where the encoding of a value goes: a [`Writer`], or fixed memory such as a record in a shared ring.
pub(crate) trait Output {
    /// Appends `count` bytes, and returns them for the caller to fill.
    fn room(&mut self, count: usize) -> &mut [u8];

    #[inline(always)]
    fn put_scalar<T: Scalar>(&mut self, value: T) {
        self.room(size_of::<T>()).copy_from_slice(bytes_of(&[value]));
    }

    /// Appends the elements of `array`, packed.
    ///
    /// # Safety
    /// They are alive.
    #[inline(always)]
    unsafe fn put_elements(&mut self, array: &Flat) {
        let room = self.room(array.bytes());
        // SAFETY: the caller guarantees that the elements are alive, and the room was made for them.
        unsafe { array.pack_into(room.as_mut_ptr() as usize) };
    }
}

impl Output for Writer {
    fn room(&mut self, count: usize) -> &mut [u8] {
        let start = self.bytes.len();
        self.bytes.resize(start + count, 0);
        &mut self.bytes[start..]
    }
}

/// The slice is the room that is left, and shrinks from its start.
impl Output for &mut [u8] {
    #[inline(always)]
    fn room(&mut self, count: usize) -> &mut [u8] {
        self.split_off_mut(..count).expect("the memory was sized for what is written")
    }
}

/// Receives the next large array that a borrowing writer did not copy.
type Fetch<'a> = &'a dyn Fn(&mut [u8]);

/// Decodes what a [`Writer`] has collected.
pub struct Reader<'a> {
    rest: &'a [u8],
    fetch: Option<Fetch<'a>>,
}

impl<'a> Reader<'a> {
    /// There must be a `fetch` exactly if the writer was borrowing.
    #[inline(always)]
    pub(crate) fn new(bytes: &'a [u8], fetch: Option<Fetch<'a>>) -> Self {
        Self { rest: bytes, fetch }
    }

    /// Reads the next value.
    #[inline]
    pub fn take<T: Encode>(&mut self) -> T {
        T::take(self)
    }

    /// Reads the next `count` bytes.
    #[inline]
    pub(crate) fn next(&mut self, count: usize) -> &'a [u8] {
        self.rest.split_off(..count).expect("a reader takes only what its writer has put")
    }

    /// Reads the next byte if it is `tag`, and returns whether it was.
    pub(crate) fn skips(&mut self, tag: u8) -> bool {
        self.rest.strip_prefix(&[tag]).inspect(|rest| self.rest = rest).is_some()
    }

    /// The number of bytes that have not been read.
    #[cfg(feature = "mpi")]
    #[inline(always)]
    pub(crate) fn remaining(&self) -> usize {
        self.rest.len()
    }

    /// Reads what [`Writer::put_bytes`] added.
    pub(crate) fn take_bytes(&mut self) -> &'a [u8] {
        let count = self.take();
        self.next(count)
    }

    /// Reads what [`Writer::lend`] added into `bytes`.
    pub(crate) fn fill(&mut self, bytes: &mut [u8]) {
        match self.fetch {
            Some(fetch) if bytes.len() >= BULK => fetch(bytes),
            _ => bytes.copy_from_slice(self.next(bytes.len())),
        }
    }
}

/// A type that can be sent to another process, or stored for a later run.
pub trait Encode: Sized {
    /// Encodes this value.
    fn put(&self, writer: &mut Writer);
    /// Decodes a value.
    fn take(reader: &mut Reader) -> Self;

    /// Encodes several values, without their count.
    fn put_all(values: &[Self], writer: &mut Writer) {
        values.iter().for_each(|value| value.put(writer));
    }

    /// Decodes `count` values.
    fn take_all(count: usize, reader: &mut Reader) -> Vec<Self> {
        (0..count).map(|_| reader.take()).collect()
    }
}

#[inline(always)]
pub(crate) fn bytes_of<T: Element>(values: &[T]) -> &[u8] {
    // SAFETY: elements have no padding, so all their bytes are initialised.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

/// The caller may only write bytes that form values of `T`, which matters for `bool`.
#[inline(always)]
pub(crate) fn bytes_mut<T: Element>(values: &mut [T]) -> &mut [u8] {
    // SAFETY: elements have no padding, and callers write only the bytes of valid values.
    unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values)) }
}

impl<T: Element> Encode for T {
    #[inline]
    fn put(&self, writer: &mut Writer) {
        Self::put_all(std::slice::from_ref(self), writer);
    }

    #[inline]
    fn take(reader: &mut Reader) -> Self {
        let mut values = [T::default()];
        bytes_mut(&mut values).copy_from_slice(reader.next(size_of::<T>()));
        values[0]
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
        if let Some(value) = self {
            value.put(writer);
        }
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
        writer.put(&(*self as u64));
        writer.put(&((*self >> 64) as u64));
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
        match reader.take() {
            Some(line) => failure.on_line(line),
            None => failure,
        }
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
