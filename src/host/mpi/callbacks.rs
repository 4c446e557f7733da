//! The functions that MPI gets in place of a program's callbacks.
//!
//! Each calls one callback, with `MPI_COMM_WORLD` or `MPI_COMM_SELF` in place of its stand-in, and
//! with the wrappers back in force. An error handler gets no argument that could say which
//! callback is meant, so there is a fixed pool of these functions.

use super::calling::instance;
use super::libraries;
use super::signature::Convention;
use crate::comm::activity;
use crate::comm::instance::attributes;
use crate::comm::library::{self, Handle};
use crate::fatal;
use crate::system::sync::lock;
use mpi::ffi::{self, MPI_Comm};
use std::ffi::c_int;
use std::sync::{Mutex, OnceLock};

/// MPICH's proxy for a copy callback has the most arguments. Each argument is a word.
type Callback =
    unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize) -> c_int;

struct RegisteredCallback {
    function: usize,
    convention: Convention,
    is_in_library: bool,
}

const COUNT: usize = 256;

static TARGETS: [OnceLock<RegisteredCallback>; COUNT] = [const { OnceLock::new() }; COUNT];

macro_rules! trampolines {
    ($($digit:literal)*) => { trampolines!([$($digit)*] $($digit)*) };
    ($lows:tt $($high:literal)*) => { [$(trampolines!(@row $high $lows)),*] };
    (@row $high:literal [$($low:literal)*]) => { [$(trampoline::<{ $high * 16 + $low }>),*] };
}
static TRAMPOLINES: [[Callback; 16]; 16] = trampolines!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

/// The keys of attributes whose delete callbacks are in shared libraries.
static SHARED_KEYS: Mutex<Vec<c_int>> = Mutex::new(Vec::new());

/// The function to give MPI for `function`, which may be null.
pub(super) fn wrap(function: usize, convention: Convention) -> usize {
    if function == 0 {
        return 0;
    }
    let new =
        || RegisteredCallback { function, convention, is_in_library: is_in_library(function) };
    let index = TARGETS.iter().position(|target| {
        let target = target.get_or_init(new);
        (target.function, target.convention) == (function, convention)
    });
    match index {
        Some(index) => TRAMPOLINES.as_flattened()[index] as usize,
        None => fatal::die(format_args!("it gives MPI more than {COUNT} different callbacks")),
    }
}

fn target_of(trampoline: usize) -> Option<&'static RegisteredCallback> {
    let index = TRAMPOLINES.as_flattened().iter().position(|&each| each as usize == trampoline)?;
    TARGETS[index].get()
}

/// Whether a callback is in a shared library. MPI's own do not count, since its predefined callbacks have no state.
fn is_in_library(function: usize) -> bool {
    libraries::name_of(function).is_some_and(|name| !name.starts_with("libmpi"))
}

/// Notes a new key, whose delete callback is what [`wrap`] has given.
pub(super) fn note_key(key: c_int, delete: usize) {
    let mut keys = lock(&SHARED_KEYS);
    keys.retain(|&known| known != key);
    keys.extend(target_of(delete).filter(|target| target.is_in_library).map(|_| key));
}

pub(super) fn is_shared_key(key: c_int) -> bool {
    lock(&SHARED_KEYS).contains(&key)
}

unsafe extern "C" fn trampoline<const INDEX: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    g: usize,
    h: usize,
) -> c_int {
    // SAFETY: MPI passes what the callback in this place expects.
    unsafe { call(INDEX, [a, b, c, d, e, f, g, h]) }
}

#[inline(never)]
unsafe fn call(index: usize, mut arguments: [usize; 8]) -> c_int {
    let target = TARGETS[index].get().expect("MPI has only those that `wrap` has filled");
    let program =
        if target.convention == Convention::Proxy { target_of(arguments[0]) } else { Some(target) };
    if attributes::are_callbacks_off() && program.is_some_and(|program| !program.is_in_library) {
        if matches!(target.convention, Convention::Fortran | Convention::OtherFortran) {
            // SAFETY: only delete callbacks run during clean-up, and their fifth argument points to the error code.
            unsafe { *(arguments[4] as *mut c_int) = 0 };
        }
        return 0;
    }
    let back = |communicator| instance().translate_back(communicator);
    let back_in_word = |word: usize| match back(Handle::in_word(word)) {
        // Under a proxy the word may be a pointer, so an unchanged one keeps its upper half.
        same if same == Handle::in_word(word) => word,
        predefined => predefined.0,
    };
    let (mut in_c, mut in_fortran): (MPI_Comm, c_int);
    // SAFETY: the convention says what the first arguments are, and the callback takes no more than eight.
    unsafe {
        match target.convention {
            Convention::NoCommunicator | Convention::OtherFortran => {}
            Convention::Value => arguments[0] = back_in_word(arguments[0]),
            Convention::Proxy => arguments[1] = back_in_word(arguments[1]),
            Convention::Pointer => {
                let given = Handle::of(*(arguments[0] as *const MPI_Comm));
                in_c = back(given).raw();
                if Handle::of(in_c) != given {
                    arguments[0] = &raw mut in_c as usize;
                }
            }
            Convention::Fortran => {
                let given = Handle::of(ffi::RSMPI_Comm_f2c(*(arguments[0] as *const c_int)));
                if back(given) != given {
                    in_fortran = ffi::RSMPI_Comm_c2f(back(given).raw());
                    arguments[0] = &raw mut in_fortran as usize;
                }
            }
        }
        let function = std::mem::transmute::<usize, Callback>(target.function);
        let [a, b, c, d, e, f, g, h] = arguments;
        activity::in_callback(|| library::wrapped(|| function(a, b, c, d, e, f, g, h)))
    }
}
