//! The state of the C library's `getopt`.

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    static mut optarg: *mut c_char;
    static mut optind: c_int;
    static mut opterr: c_int;
    static mut optopt: c_int;
}

/// Whether this run has called `getopt`. At the first call, the glue resets the library's hidden
/// state.
#[unsafe(export_name = "henson_getopt_has_begun")]
static mut HAS_BEGUN: c_int = 0;

#[derive(Clone, Copy)]
pub struct GetoptState(*mut c_char, [c_int; 4]);

impl GetoptState {
    pub const INITIAL: Self = Self(std::ptr::null_mut(), [1, 1, b'?' as c_int, 0]);

    /// Makes this the library's state, and returns the previous one.
    #[inline(always)]
    pub fn install(self) -> Self {
        // SAFETY: only the puppet on this thread parses options, so nothing else uses these
        // variables.
        unsafe {
            let before = Self(optarg, [optind, opterr, optopt, HAS_BEGUN]);
            Self(optarg, [optind, opterr, optopt, HAS_BEGUN]) = self;
            before
        }
    }
}
