//! A puppet's `argv`. The program may change it, so each start gets a copy; a restart allocates nothing.

use std::ffi::{c_char, c_int};

pub struct Arguments {
    text: Vec<u8>,
    /// The start of each word in `text`, and then null. `argv` is the program's copy of these.
    pointers: Vec<*mut c_char>,
    argv: Vec<*mut c_char>,
}

impl Arguments {
    pub const fn new() -> Self {
        Self { text: Vec::new(), pointers: Vec::new(), argv: Vec::new() }
    }

    /// Takes `words`, each of which ends with a NUL.
    pub fn set(&mut self, words: &[u8]) {
        words.clone_into(&mut self.text);
        let first = self.text.as_mut_ptr().cast::<c_char>();
        let ends = words
            .iter()
            .enumerate()
            .filter(|(_, byte)| **byte == 0)
            .map(|(at, _)| first.wrapping_add(at + 1));
        self.pointers.clear();
        self.pointers.extend([first].into_iter().chain(ends));
        self.pointers.pop();
        self.pointers.push(std::ptr::null_mut());
        self.pointers.clone_into(&mut self.argv);
    }

    /// `argc` and `argv` for the `words` that were set.
    #[inline(always)]
    pub fn restored(&mut self, words: &[u8]) -> (c_int, *mut *mut c_char) {
        self.text.copy_from_slice(words);
        self.argv.copy_from_slice(&self.pointers);
        (self.argv.len() as c_int - 1, self.argv.as_mut_ptr())
    }
}
