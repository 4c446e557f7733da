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
// of this module is inlined into it, keeps no state, and reaches the runtime through the C functions
// of `include/henson/`.

mod calls;
pub(crate) mod field;

pub use calls::active;
pub use field::{Block, Layout, lend_blocks, lend_field, with_blocks};

use crate::value::{Element, Flat, Scalar};
use calls::{Loan, guard, viewing};
use std::ffi::{CString, c_char, c_int};
use std::mem::MaybeUninit;

unsafe extern "C" {
    safe fn henson_stop() -> c_int;
    safe fn henson_yield();
    fn henson_save_scalar(name: *const u8, length: usize, code: c_int, word: u64);
    fn henson_load_scalar(name: *const u8, length: usize, code: c_int, word: &mut u64) -> c_int;
    fn henson_save_text(name: *const u8, length: usize, text: *const u8, text_length: usize);
    fn henson_load_text(name: *const u8, length: usize, text: *mut Flat) -> c_int;
    fn henson_save_elements(name: *const u8, length: usize, array: &Flat, copy: c_int);
    fn henson_load_elements(
        name: *const u8,
        length: usize,
        code: c_int,
        rank: c_int,
        array: *mut Flat,
    ) -> c_int;
    fn henson_exists(name: *const c_char) -> c_int;
    fn henson_create_queue(name: *const c_char);
    fn henson_queue_empty(name: *const c_char) -> c_int;
}

/// Whether the workflow wants this puppet to finish.
#[inline]
pub fn stop() -> bool {
    henson_stop() != 0
}

/// Lets the workflow go on, until it resumes this puppet.
#[inline]
pub fn yield_now() {
    guard(true);
    henson_yield();
}

#[inline]
fn save_elements<T: Element>(name: &str, items: *const [T], copy: bool) {
    guard(true);
    // SAFETY: the name has its length, and both callers hold a borrow of the items.
    unsafe { henson_save_elements(name.as_ptr(), name.len(), &Flat::of(items), copy.into()) };
}

/// Saves a number under `name`, or pushes it if that is a queue.
#[inline]
pub fn save<T: Scalar>(name: &str, value: T) {
    guard(true);
    // SAFETY: the pointer and the length are those of `name`.
    unsafe { henson_save_scalar(name.as_ptr(), name.len(), T::TYPE as c_int, value.to_word()) };
}

/// Loads a number, or pops it if `name` is a queue.
#[inline]
pub fn load<T: Scalar>(name: &str) -> Option<T> {
    guard(false);
    let mut word = 0;
    // SAFETY: the pointer and the length are those of `name`.
    let found =
        unsafe { henson_load_scalar(name.as_ptr(), name.len(), T::TYPE as c_int, &mut word) };
    (found != 0).then(|| T::from_word(word))
}

/// Saves a copy of a string.
#[inline]
pub fn save_str(name: &str, text: &str) {
    guard(true);
    // SAFETY: the name and the text have their lengths.
    unsafe { henson_save_text(name.as_ptr(), name.len(), text.as_ptr(), text.len()) };
}

/// Loads a string.
#[inline]
pub fn load_string(name: &str) -> Option<String> {
    guard(false);
    let mut text = MaybeUninit::uninit();
    // SAFETY: the pointer and the length are those of `name`. A load that succeeds describes the store's bytes, and nothing
    // replaces those before they are copied.
    unsafe {
        let found = henson_load_text(name.as_ptr(), name.len(), text.as_mut_ptr());
        (found != 0).then(|| String::from_utf8_lossy(&*text.assume_init().memory()).into_owned())
    }
}

/// Shares `items` under `name`, with no copy, while `during` runs. That is where the puppet yields.
#[inline]
pub fn lend<T: Element, R>(name: &str, items: &mut [T], during: impl FnOnce() -> R) -> R {
    let length = items.len();
    let loan = Loan::of(items);
    save_elements(name, std::ptr::slice_from_raw_parts(loan.address as *const T, length), false);
    during()
}

/// Saves a copy of an array, which outlives this run of the puppet.
#[inline]
pub fn save_array<T: Element>(name: &str, items: &[T]) {
    save_elements(name, items, true);
}

/// Calls `read` on an array: in place, unless it is strided. `read` may not yield or save.
#[inline]
pub fn with_array<T: Element, R>(name: &str, read: impl FnOnce(&[T]) -> R) -> Option<R> {
    guard(false);
    let mut array = MaybeUninit::uninit();
    // SAFETY: the name has its length, and there is room for the one dimension that is asked for.
    let found = unsafe {
        henson_load_elements(name.as_ptr(), name.len(), T::TYPE as c_int, 1, array.as_mut_ptr())
    };
    // SAFETY: a load that succeeds describes live elements of `T`, and `viewing` keeps them unchanged.
    (found != 0).then(|| viewing(|| read(&unsafe { array.assume_init().view() })))
}

/// Loads a copy of an array.
#[inline]
pub fn load_array<T: Element>(name: &str) -> Option<Vec<T>> {
    with_array(name, <[T]>::to_vec)
}

#[inline]
fn with_c_name<T>(name: &str, call: impl FnOnce(*const c_char) -> T) -> T {
    let name = CString::new(name).expect("a name holds no NUL");
    guard(false);
    call(name.as_ptr())
}

/// Whether something has been saved as `name`.
#[inline]
pub fn exists(name: &str) -> bool {
    // SAFETY: `with_c_name` passes a C string.
    with_c_name(name, |name| unsafe { henson_exists(name) }) != 0
}

/// Makes `name` a queue: saves then push, and loads pop.
#[inline]
pub fn create_queue(name: &str) {
    // SAFETY: `with_c_name` passes a C string.
    with_c_name(name, |name| unsafe { henson_create_queue(name) });
}

/// Whether the queue `name` is empty.
#[inline]
pub fn queue_empty(name: &str) -> bool {
    // SAFETY: `with_c_name` passes a C string.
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

    /// The ranks of this group, for a puppet or a global step. A program that runs by itself must
    /// initialise MPI first.
    #[inline]
    pub fn world() -> ManuallyDrop<SimpleCommunicator> {
        let group = henson_get_world();
        // SAFETY: the null handle is a constant of the library. Any other handle is valid and belongs
        // to the runtime, and `ManuallyDrop` keeps it from being freed.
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
            // SAFETY: the name is a C string. The handle is the runtime's, and is never freed here.
            ManuallyDrop::new(unsafe { InterCommunicator::from_raw(henson_get_intercomm(name)) })
        };
        active().then(|| with_c_name(group, get))
    }

    /// This group and another as one communicator, the lower ranks first.
    #[inline]
    pub fn intracomm(group: &str) -> Option<ManuallyDrop<SimpleCommunicator>> {
        let get = |name| {
            // SAFETY: the name is a C string. The handle is the runtime's, and is never freed here.
            ManuallyDrop::new(unsafe { SimpleCommunicator::from_raw(henson_get_intracomm(name)) })
        };
        active().then(|| with_c_name(group, get))
    }
}
