//! The state of the C library's `getopt`.

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    static mut optarg: *mut c_char;
    static mut optind: c_int;
    static mut opterr: c_int;
    static mut optopt: c_int;
}

#[derive(Clone, Copy)]
pub struct Options(*mut c_char, [c_int; 3]);

impl Options {
    /// An index of 0 makes the next call forget what else it knows.
    pub const INITIAL: Self = Self(std::ptr::null_mut(), [0, 1, b'?' as c_int]);

    /// Makes this the state, and returns the one before.
    #[inline(always)]
    pub fn install(self) -> Self {
        // SAFETY: only the puppet on this thread parses options.
        unsafe {
            let before = Self(optarg, [optind, opterr, optopt]);
            Self(optarg, [optind, opterr, optopt]) = self;
            before
        }
    }
}
