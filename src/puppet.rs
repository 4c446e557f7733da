//! What a puppet written in Rust calls.
//!
//! A puppet is a program with an ordinary `fn main`. Run by itself, outside any workflow, it still
//! works: yields and saves do nothing, and loads give `None`.
//!
//! ```
//! use henson::puppet;
//!
//! let mut field = vec![0.0_f64; 100];
//! for t in 0..10 {
//!     field.iter_mut().for_each(|x| *x += 1.0);
//!     puppet::save("t", t);
//!     puppet::lend("field", &mut field, puppet::yield_now);
//!     if puppet::stop() {
//!         break;
//!     }
//! }
//! assert_eq!(field[0], 10.0);
//! ```
//!
//! Inside a workflow, a load of a missing name or of another type ends the puppet and fails the run.

// A Rust puppet is sealed with its own standard library and without this crate's objects. So all
// of this module is inlined into it, keeps no state, and reaches the runtime as C puppets do.

use crate::value::{Kind, RawValue, Scalar};
use std::ffi::{CString, c_char, c_int};

unsafe extern "C" {
    safe fn henson_active() -> c_int;
    safe fn henson_stop() -> c_int;
    safe fn henson_yield();
    safe fn henson_release(address: usize, bytes: usize);
    fn henson_save_value(name: *const c_char, length: usize, value: &RawValue, copy: c_int);
    fn henson_load_value(name: *const c_char, length: usize, value: &mut RawValue) -> c_int;
    fn henson_exists(name: *const c_char) -> c_int;
    fn henson_create_queue(name: *const c_char);
    fn henson_queue_empty(name: *const c_char) -> c_int;
    safe fn henson_guard(changes_arrays: bool, views: c_int);
}

/// Whether this program runs inside a workflow.
#[inline]
pub fn active() -> bool {
    henson_active() != 0
}

/// Whether the workflow wants this puppet to finish.
#[inline]
pub fn stop() -> bool {
    henson_stop() != 0
}

/// Lets the workflow go on, until it resumes this puppet.
#[inline]
pub fn yield_now() {
    henson_guard(true, 0);
    henson_yield();
}

/// Runs `read` with arrays held in place: meanwhile the runtime refuses whatever could move them.
#[inline]
fn viewing<T>(read: impl FnOnce() -> T) -> T {
    struct View;
    impl Drop for View {
        #[inline]
        fn drop(&mut self) {
            henson_guard(false, -1);
        }
    }
    henson_guard(false, 1);
    let _view = View;
    read()
}

#[inline]
fn save_value(name: &str, value: RawValue, copy: bool) {
    henson_guard(true, 0);
    // SAFETY: a name with its length, and a value that describes live memory.
    unsafe { henson_save_value(name.as_ptr().cast(), name.len(), &value, copy.into()) };
}

#[inline]
fn load_value(name: &str, mut value: RawValue) -> Option<RawValue> {
    henson_guard(false, 0);
    // SAFETY: a name with its length.
    (unsafe { henson_load_value(name.as_ptr().cast(), name.len(), &mut value) } != 0)
        .then_some(value)
}

#[inline]
fn describe<T: Scalar>(items: *const [T]) -> RawValue {
    let (bits, size) = (items.cast::<T>() as u64, size_of::<T>());
    RawValue { bits, size, count: items.len(), stride: size, ..RawValue::new(T::KIND, 1) }
}

/// Saves a number under `name`, or pushes it if that is a queue.
#[inline]
pub fn save<T: Scalar>(name: &str, value: T) {
    save_value(name, RawValue { bits: value.to_word(), ..RawValue::new(T::KIND, 0) }, false);
}

/// Loads a number, or pops it if `name` is a queue.
#[inline]
pub fn load<T: Scalar>(name: &str) -> Option<T> {
    load_value(name, RawValue::new(T::KIND, 0)).map(|value| T::from_word(value.bits))
}

/// Saves a copy of a string.
#[inline]
pub fn save_str(name: &str, text: &str) {
    let value =
        RawValue { bits: text.as_ptr() as u64, count: text.len(), ..RawValue::new(Kind::Str, 0) };
    save_value(name, value, true);
}

/// Loads a string.
#[inline]
pub fn load_string(name: &str) -> Option<String> {
    let value = load_value(name, RawValue::new(Kind::Str, 0))?;
    // SAFETY: the runtime's own bytes, which nothing replaces before they are copied.
    let bytes = unsafe { std::slice::from_raw_parts(value.bits as *const u8, value.count) };
    Some(String::from_utf8_lossy(bytes).into_owned())
}

/// Shares `items` under `name`, with no copy, while `during` runs. That is where the puppet yields.
#[inline]
pub fn lend<T: Scalar, R>(name: &str, items: &mut [T], during: impl FnOnce() -> R) -> R {
    struct Loan(usize, usize);
    impl Drop for Loan {
        #[inline]
        fn drop(&mut self) {
            henson_release(self.0, self.1);
        }
    }
    let _loan = Loan(items.as_ptr() as usize, size_of_val(items));
    save_value(name, describe(std::ptr::from_mut(items)), false);
    during()
}

/// Saves a copy of an array, which outlives this run of the puppet.
#[inline]
pub fn save_array<T: Scalar>(name: &str, items: &[T]) {
    save_value(name, describe(items), true);
}

/// Calls `read` on an array: in place, unless it is strided. `read` may not yield or save.
#[inline]
pub fn with_array<T: Scalar, R>(name: &str, read: impl FnOnce(&[T]) -> R) -> Option<R> {
    let value = load_value(name, describe::<T>(&[]))?;
    let first = value.bits as *const T;
    Some(viewing(|| {
        if value.count > 0 && value.stride == value.size && first.is_aligned() {
            // SAFETY: the runtime checked the type and the loan, which no one ends while we view.
            return read(unsafe { std::slice::from_raw_parts(first, value.count) });
        }
        // SAFETY: as above, element by element.
        let element = |index: usize| unsafe {
            first.wrapping_byte_add(index.wrapping_mul(value.stride)).read_unaligned()
        };
        read(&(0..value.count).map(element).collect::<Vec<_>>())
    }))
}

/// Loads a copy of an array.
#[inline]
pub fn load_array<T: Scalar>(name: &str) -> Option<Vec<T>> {
    with_array(name, <[T]>::to_vec)
}

#[inline]
fn with_c_name<T>(name: &str, call: impl FnOnce(*const c_char) -> T) -> T {
    let name = CString::new(name).expect("a name holds no NUL");
    henson_guard(false, 0);
    call(name.as_ptr())
}

/// Whether something has been saved as `name`.
#[inline]
pub fn exists(name: &str) -> bool {
    // SAFETY: a C string.
    with_c_name(name, |name| unsafe { henson_exists(name) }) != 0
}

/// Makes `name` a queue: saves then push, and loads pop.
#[inline]
pub fn create_queue(name: &str) {
    // SAFETY: a C string.
    with_c_name(name, |name| unsafe { henson_create_queue(name) });
}

/// Whether the queue `name` is empty.
#[inline]
pub fn queue_empty(name: &str) -> bool {
    // SAFETY: a C string.
    with_c_name(name, |name| unsafe { henson_queue_empty(name) }) != 0
}

#[cfg(feature = "mpi")]
pub use communicators::*;

#[cfg(feature = "mpi")]
mod communicators {
    use super::*;
    use mpi::ffi::MPI_Comm;
    use mpi::topology::{InterCommunicator, SimpleCommunicator};
    use mpi::traits::FromRaw;
    use std::mem::ManuallyDrop;

    unsafe extern "C" {
        safe fn henson_get_world() -> MPI_Comm;
        fn henson_get_intercomm(group: *const c_char) -> MPI_Comm;
        fn henson_get_intracomm(group: *const c_char) -> MPI_Comm;
    }

    /// The ranks of this group, for a puppet or a global step. Alone, a program must initialise MPI first.
    #[inline]
    pub fn world() -> ManuallyDrop<SimpleCommunicator> {
        let group = henson_get_world();
        // SAFETY: a constant of the library; and a handle that the runtime owns, so it is never dropped.
        ManuallyDrop::new(unsafe {
            if group == mpi::ffi::RSMPI_COMM_NULL {
                SimpleCommunicator::world()
            } else {
                SimpleCommunicator::from_raw(group)
            }
        })
    }

    /// The intercommunicator with another group.
    #[inline]
    pub fn intercomm(group: &str) -> Option<ManuallyDrop<InterCommunicator>> {
        let get = |name| {
            // SAFETY: a C string; the runtime owns the handle, so it is never dropped.
            ManuallyDrop::new(unsafe { InterCommunicator::from_raw(henson_get_intercomm(name)) })
        };
        active().then(|| with_c_name(group, get))
    }

    /// This group and another as one communicator, the lower ranks first.
    #[inline]
    pub fn intracomm(group: &str) -> Option<ManuallyDrop<SimpleCommunicator>> {
        let get = |name| {
            // SAFETY: as for `intercomm`.
            ManuallyDrop::new(unsafe { SimpleCommunicator::from_raw(henson_get_intracomm(name)) })
        };
        active().then(|| with_c_name(group, get))
    }
}
